"""Scatter and gather against NumPy and SciPy."""

import pickle

import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats

import voxlane as vl

RNG = np.random.default_rng(6)
SWEEPS = RNG.normal(size=(21, 64, 512)).astype("f4")
POLAR = vl.Remap.polar((64, 512), (150, 150))


def test_known_cells(device):
    assert_array_equal(vl.scatter([11, 12, 13, 14, 15], [0, 1, 1, 1, 2], 3, "last", device=device), [11, 14, 15])
    found = vl.scatter([-5.0, -2, -2, 7], [0, 0, 0, 2], 3, ["max", "argmax"], device=device)
    assert_array_equal([found["max"], found["argmax"]], [[-2, np.nan, 7], [1, -1, 3]])
    for nan, expected in [("omit", [1, 3]), ("propagate", [np.nan] * 2)]:
        found = vl.scatter([1, np.nan, 3], [0, 0, 0], 1, ["min", "max"], nan=nan, device=device)
        assert_array_equal([found["min"][0], found["max"][0]], expected)
    assert_array_equal(vl.scatter([], [], 2, "count", device=device), [0, 0])


@pytest.mark.parametrize("dtype", ["u1", "i2", ">i4", "f4", "f8"])
def test_an_index_agrees_with_ufunc_at(device, dtype):
    values, index = RNG.integers(1, 120, (3, 40, 50)).astype(dtype), RNG.integers(-20, 320, (40, 50))
    found = vl.scatter(values, index, (15, 20), ["max", "sum", "count"], fill=0, device=device)
    is_kept = (index >= 0) & (index < 300)
    for stat, ufunc, terms in [("max", np.maximum, values), ("sum", np.add, values), ("count", np.add, values > 0)]:
        expected = np.zeros((3, 300))
        ufunc.at(expected, (slice(None), index[is_kept]), terms[:, is_kept])
        assert_array_equal(found[stat], expected.reshape(3, 15, 20))
    assert found["max"].dtype == np.dtype(dtype).newbyteorder("=")


def test_threads_share_one_frame_of_many_cells():
    random, size = np.random.default_rng(0), 150_001
    values, index = random.integers(1, 999, 300_005, "i2"), random.integers(0, size, 300_005)
    expected = np.zeros(size, "i2")
    np.maximum.at(expected, index, values)
    found = vl.scatter(values, index, size, ["max", "count"], fill=0, device="cpu", threads=4)
    assert_array_equal(found["max"], expected)
    assert_array_equal(found["count"], np.bincount(index, minlength=size))


def test_a_plan_agrees_with_binned_statistic(device):
    forward, values = RNG.uniform(-2, 14, (2, 5000)), RNG.normal(size=5000)
    plan, edges = vl.Remap(5000, (12, 9), forward), [np.arange(13) - 0.5, np.arange(10) - 0.5]
    names = ["count", "mean", "std", "median", "min", "max"]
    found = plan.scatter(values, names, device=device)
    for stat in names:
        assert_allclose(found[stat], stats.binned_statistic_2d(*forward, values, stat, edges).statistic, atol=1e-13)
    assert plan.dropped == 5000 - found["count"].sum()
    weights = RNG.uniform(size=5000)
    sums = [np.histogram2d(*forward, edges, weights=terms)[0] for terms in (values * weights, weights)]
    assert_allclose(plan.scatter(values, "mean", weights=weights, device=device), sums[0] / sums[1], atol=1e-13)


def test_halves_go_upward_and_lost_samples_are_counted():
    plan = vl.Remap(7, 3, [[-0.5, 0.5, 1.49, 2.5, np.nan, np.inf, -0.51]])
    assert (plan.cells.tolist(), plan.dropped) == ([0, 1, 1, -1, -1, -1, -1], 4)


@pytest.mark.parametrize("source", [(30,), (13, 17), (7, 9, 11)])
def test_gather_agrees_with_map_coordinates(device, source):
    inverse = np.stack([RNG.uniform(-0.4, side - 0.6, (20, 15)) for side in source])
    values, plan = RNG.normal(size=(5, *source)), vl.Remap(source, (20, 15), inverse=inverse)
    for order, how in enumerate(["nearest", "linear"]):
        expected = [ndimage.map_coordinates(frame, inverse, order=order, mode="nearest") for frame in values]
        assert_allclose(plan.gather(values, how, device=device), expected, atol=1e-13)


def test_cubic_reproduces_a_parabola_and_nears_scipys_spline(device):
    inverse, (y, x) = RNG.uniform(8, 31, (2, 500)), np.mgrid[:40, :40].astype(float)
    plan = vl.Remap((40, 40), 500, inverse=inverse)
    assert_allclose(plan.gather(y * y - x * y, "cubic", device=device), inverse[0] * np.subtract(*inverse), atol=1e-10)
    wave = np.sin(y / 4) * np.cos(x / 5)
    assert_allclose(plan.gather(wave, "cubic", device=device), ndimage.map_coordinates(wave, inverse), atol=5e-4)


def test_affine_agrees_with_scipy(device):
    matrix, values = np.array([[0.9, 0.3, 2], [-0.2, 1.1, 5], [0, 0, 1]]), RNG.normal(size=(30, 40))
    found = vl.Remap.affine((30, 40), (45, 50), matrix).gather(values, device=device)
    expected = ndimage.affine_transform(values, np.linalg.inv(matrix), output_shape=(45, 50), order=1, cval=np.nan)
    assert_allclose(found[np.isfinite(expected)], expected[np.isfinite(expected)], atol=1e-12)


@pytest.mark.parametrize("how", ["nearest", "linear", "cubic"])
def test_a_constant_fills_the_disc(device, how):
    picture = POLAR.gather(np.full((64, 512), 200, "u1"), how, device=device)
    radius = np.hypot(*(np.mgrid[:150, :150] - 74.5))
    assert (picture[radius < 74.5] == 200).all()
    assert not (picture[radius > 75.5] > 0).any()


def test_resample_keeps_peaks_and_leaves_no_holes(device):
    found, peaks = (way(SWEEPS, "max", device=device) for way in (POLAR.resample, POLAR.scatter))
    assert_array_equal(found, np.where(np.isnan(peaks), POLAR.gather(SWEEPS, device=device), peaks))
    assert_array_equal(np.nanmax(found, (1, 2)), SWEEPS.max((1, 2)))


def test_polar_and_back(device):
    geometry = {"start": -40, "span": 80, "ranges": (5, 60), "center": (70, 50), "cell_size": 1}
    y, x = np.mgrid[:80, :100]
    sweep = vl.Remap.polar((80, 100), (41, 56), to_polar=True, **geometry).gather(2.0 * y + x, device=device)
    angle, distance = np.radians(np.linspace(-40, 40, 41))[:, None], np.arange(5, 61)
    assert_allclose(sweep, 2 * (70 - distance * np.cos(angle)) + 50 + distance * np.sin(angle), atol=1e-4)
    picture = vl.Remap.polar((41, 56), (80, 100), **geometry).gather(sweep, device=device)
    assert np.isfinite(picture).sum() > 2400
    assert np.nanmax(abs(picture - 2 * y - x)[15:60, 45:55]) < 0.05


def test_the_budget_and_the_threads_change_no_bit(device, tmp_path):
    names = ["mean", "median", "argmax"]
    expected = POLAR.scatter(SWEEPS, names, device=device)
    np.save(tmp_path / "sweeps.npy", SWEEPS)
    with vl.open(tmp_path / "sweeps.npy") as lazy:
        for array in [lazy, np.asfortranarray(SWEEPS)]:
            found = POLAR.scatter(array, names, memory="12M", threads=1, device=device)
            for stat in names:
                assert_array_equal(found[stat], expected[stat])


def test_plans_are_stored_whole(tmp_path):
    POLAR.save(tmp_path / "plan.npz")
    assert np.load(tmp_path / "plan.npz")["version"] == 1
    for plan in [pickle.loads(pickle.dumps(POLAR)), vl.Remap.load(tmp_path / "plan.npz")]:
        assert (plan.source, plan.target, plan.dropped) == (POLAR.source, POLAR.target, POLAR.dropped)
        assert_array_equal(plan.resample(SWEEPS[0], "mean", "cubic"), POLAR.resample(SWEEPS[0], "mean", "cubic"))


def test_a_plan_of_version_1_opens(tmp_path):
    arrays = {"source": [3], "target": [2], "periodic": [0], "cells": np.int32([1, -1, 1]), "inverse": [[2.5, 1.0]]}
    np.savez(tmp_path / "plan.npz", version=1, **arrays)
    assert_array_equal(vl.Remap.load(tmp_path / "plan.npz").resample([2.0, 9, 4], "sum"), [3, 6])


def test_damaged_plans_are_refused(tmp_path):
    POLAR.save(path := tmp_path / "plan.npz")
    arrays, whole = dict(np.load(path)), path.read_bytes()
    for change in [{"version": 2}, {"cells": arrays["cells"] + 30000}, {"target": [150, 149]}, {"source": [0, 1]}]:
        np.savez(path, **{**arrays, **change})
        with pytest.raises((OSError, ValueError), match=r"plan\.npz"):
            vl.Remap.load(path)
    for damaged in [whole[:5000], whole[:5000] + b"x" + whole[5001:]]:
        path.write_bytes(damaged)
        with pytest.raises((OSError, ValueError), match=r"plan\.npz"):
            vl.Remap.load(path)


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda: POLAR.scatter(SWEEPS[:, :, 1:], "max"), "511"),
        (lambda: POLAR.gather(SWEEPS, "spline"), "spline"),
        (lambda: POLAR.gather(SWEEPS, ddof=1), "ddof"),
        (lambda: POLAR.scatter(SWEEPS, "median", weights=SWEEPS), "weights"),
        (lambda: POLAR.resample(SWEEPS, "argmax"), "argmax"),
        (lambda: vl.Remap.polar((64, 512), (0, 150)), "target"),
        (lambda: vl.Remap.polar((3, 5), (9, 9), angles=[0, 50]), "angles"),
        (lambda: vl.Remap(4, 4), "forward"),
        (lambda: vl.Remap(4, 4, np.zeros((1, 5))), "forward"),
        (lambda: vl.Remap(4, 4, np.zeros((1, 4))).gather(np.zeros(4)), "inverse"),
        (lambda: vl.scatter([1, 2], [0.5, 1], 2, "max"), "index"),
        (lambda: vl.scatter([1, 2], [0, 1], 0, "max"), "size"),
    ],
)
def test_wrong_calls(call, phrase):
    with pytest.raises((ValueError, TypeError), match=phrase):
        call()


def test_the_command_matches_python(tmp_path, device):
    np.save(tmp_path / "in.npy", SWEEPS)
    np.save(tmp_path / "inverse.npy", POLAR.inverse)
    first = "remap in.npy --polar --size 150,150 --resample max -o a.tif --save-plan p.npz --preview a.png"
    voxlane(tmp_path, first, "--device", device)
    assert_array_equal(vl.read(tmp_path / "a.tif").data, POLAR.resample(SWEEPS, "max", device=device))
    assert (tmp_path / "a.png").stat().st_size > 5000
    voxlane(tmp_path, "remap in.npy --plan p.npz --scatter median,count -o {stat}.npy --device", device)
    assert_array_equal(np.load(tmp_path / "median.npy"), POLAR.scatter(SWEEPS, "median"))
    voxlane(tmp_path, "remap in.npy --inverse inverse.npy --periodic 0 --gather cubic -o c.npy --device", device)
    assert_array_equal(np.load(tmp_path / "c.npy"), POLAR.gather(SWEEPS, "cubic", device=device))
    refused(tmp_path, "remap in.npy --polar --size 0,9 --gather linear -o x.npy", 2, "--size")
    refused(tmp_path, "remap c.npy --plan p.npz --scatter max -o x.npy", 2, "150")
    refused(tmp_path, "remap in.npy --plan in.npy --scatter max -o x.npy", 1, "in.npy")


def test_a_radar_sweep_becomes_a_north_up_picture(tmp_path, data_dir):
    path = data_dir / "real/radar_polar_dbz.txt.gz"
    voxlane(tmp_path, "remap --polar --size 256,256 --resample max -o radar.npy", path)
    sweep, picture = np.loadtxt(path), np.load(tmp_path / "radar.npy")
    assert np.nanmax(picture) == sweep.max()
    beam, distance = np.unravel_index(sweep.argmax(), sweep.shape)
    expected = 127.5 + distance * np.array([-np.cos(np.radians(beam)), np.sin(np.radians(beam))])
    assert_allclose(np.unravel_index(np.nanargmax(picture), picture.shape), expected, atol=1.2)
