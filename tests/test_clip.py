"""`clip=` of `vl.reduce` and `vl.regions` against astropy's `sigma_clip`."""

import math
import pickle

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from astropy.io import fits
from astropy.stats import sigma_clip
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal
from oracles import STATS, TYPES

import voxlane as vl

pytestmark = pytest.mark.filterwarnings(
    "ignore:Input data contains invalid", "ignore:invalid value .* _sigma_clip_fast"
)

CLIPS = [
    {"clip": 3},
    {"clip": 1.7, "clip_rounds": None},
    {"clip": (1.45, 0.95), "clip_rounds": 2},
    {"clip": (math.inf, 2.1), "clip_rounds": 1},
    {"clip": 3, "clip_spread": "mad"},
    {"clip": (1.1, 2), "clip_spread": "mad", "clip_rounds": None},
]


def frames(shape, dtype="f4"):
    """A sky with cosmic rays and dead pixels."""
    random = np.random.default_rng(0)
    values = random.normal(50, 4, shape) + (random.random(shape) < 0.04) * random.uniform(-45, 60, shape)
    return (values > 57 if np.dtype(dtype) == bool else values).astype(dtype)


STACK = frames((31, 24, 40))
LABELS = np.random.default_rng(1).choice([0, 3, 3, 3, 7, 900], STACK.shape[1:])


def kept_by_astropy(values, axis, clip, clip_spread="std", clip_rounds=5, mask=True):
    lower, upper = np.broadcast_to(clip, 2).tolist()
    values = np.ma.array(values.astype("f8"), mask=~np.broadcast_to(mask, values.shape))
    spread = {"std": "std", "mad": "mad_std"}[clip_spread]
    clipped = sigma_clip(values, sigma_lower=lower, sigma_upper=upper, maxiters=clip_rounds, stdfunc=spread, axis=axis)
    return ~np.ma.getmaskarray(clipped)


def assert_same(ours, theirs):
    assert list(ours) == list(theirs)
    for name in ours:
        assert_array_equal(np.asarray(ours[name]), theirs[name], err_msg=name, strict=True)


def test_the_default_is_astropys(device):
    theirs = sigma_clip(STACK.astype("f8"), axis=0)
    ours = vl.reduce(STACK, ["mean", "median", "std", "count"], 0, clip=3, device=device)
    assert ours["count"].min() < 29
    assert_array_equal(ours["count"], theirs.count(0))
    for stat in ["mean", "median", "std"]:
        assert_allclose(ours[stat], getattr(np.ma, stat)(theirs, 0), 1e-6)
    assert_array_equal(vl.reduce(STACK, "mean", 0, clip=3, device=device), ours["mean"])


@pytest.mark.parametrize("dtype", TYPES)
def test_every_statistic_is_that_of_astropys_mask(dtype, device):
    for shape, axis in [((31, 200), 0), ((6, 200), 0), ((301, 19), 0), ((5, 700), 1), ((400, 400), None)]:
        values = frames(shape, dtype)
        for clip in CLIPS[:: 4 if axis is None else 1]:
            expected = vl.reduce(values, STATS, axis, mask=kept_by_astropy(values, axis, **clip), device=device)
            assert_same(vl.reduce(values, STATS, axis, **clip, device=device), expected)


@pytest.mark.parametrize("clip", CLIPS)
def test_masks_nan_and_infinities(clip, device):
    random, values = np.random.default_rng(2), STACK.copy()
    is_odd = random.random(values.shape) < 0.03
    values[is_odd] = random.choice([np.nan, np.inf, -np.inf], is_odd.sum())
    values[:, 0, :3] = np.nan, np.inf, 7
    mask = random.random(values.shape) < 0.8
    for axis in [0, (1, 2)]:
        kept = kept_by_astropy(values, axis, mask=mask, **clip)
        expected = vl.reduce(values, STATS, axis, mask=kept, device=device)
        assert_same(vl.reduce(values, STATS, axis, mask=mask, **clip, device=device), expected)
        masked = vl.reduce(np.ma.array(values, mask=~mask), "mean", axis, **clip, device=device)
        assert_array_equal(masked, expected["mean"])
        expected = vl.reduce(values, STATS, axis, mask=kept | (mask & np.isnan(values)), nan="propagate", device=device)
        assert_same(vl.reduce(values, STATS, axis, mask=mask, nan="propagate", **clip, device=device), expected)


@pytest.mark.parametrize("clip", CLIPS[::4])
def test_regions_are_clipped_one_by_one(clip, device):
    windows = np.arange(24)[:, None] // 8 * 4 + np.arange(40) // 10 + 1
    cuts = [
        ({"labels": LABELS}, LABELS),
        ({"grid": (8, 10)}, windows),
        ({"boxes": [[0, 0, 8, 10], [16, 30, 24, 40]]}, np.where(np.isin(windows, [1, 12]), windows, 0)),
    ]
    stack, stats = STACK[:3], [*STATS, "centroid", "volume"]
    for cut, labels in cuts:
        kept = np.zeros(stack.shape, bool)
        for label in np.unique(labels):
            kept[:, labels == label] = kept_by_astropy(stack[:, labels == label], 1, **clip)
        expected = vl.regions(stack, stats, mask=kept, **cut, device=device)
        assert_same(vl.regions(stack, stats, **cut, **clip, device=device), expected)
        lazy = da.from_array(stack, chunks=(2, 12, 25))
        assert_same(vl.regions(lazy, stats, **cut, **clip, device=device), expected)
        alone = vl.regions(stack[0], "mean", **cut, **clip, device=device)["mean"]
        assert_array_equal(alone, expected["mean"][: len(alone)])


@pytest.mark.parametrize("clip", CLIPS[::4])
def test_files_larger_than_the_budget(clip, tmp_path, device):
    values, stats = frames((40, 90, 100)), ["count", "mean", "median", "argmax"]
    vl.write(tmp_path / "in.npy", values)
    lazy, labels = vl.open(tmp_path / "in.npy"), np.arange(values.size).reshape(values.shape) % 3
    limits = {"memory": "256K", "device": device, **clip}
    for axis in [0, (0, 1), None]:
        assert_same(vl.reduce(lazy, stats, axis, **limits), vl.reduce(values, stats, axis, **clip, threads=1))
    for cut in [{"labels": labels}, {"boxes": [[0, 0, 0, 39, 90, 100]]}]:
        assert_same(vl.regions(lazy, stats, **cut, **limits), vl.regions(values, stats, **cut, **clip))


def test_chains_xarray_and_dask(device):
    arguments = {"clip": (2, 1.5), "clip_spread": "mad", "device": device}
    expected = vl.reduce(STACK, "mean", 0, **arguments)
    chain = STACK[0] - vl.reduce(vl.defer(STACK) * 1, "mean", 0, **arguments)
    assert_array_equal(pickle.loads(pickle.dumps(chain)).compute(), STACK[0] - expected)
    labelled = vl.reduce(xr.DataArray(STACK, dims=["time", "y", "x"]), "mean", "time", **arguments)
    assert labelled.dims == ("y", "x")
    assert_array_equal(labelled, expected)
    lazy = da.from_array(STACK, chunks=(7, 10, 25))
    assert_array_equal(vl.reduce(lazy, "mean", 0, **arguments).compute(), expected)
    assert vl.reduce(lazy, "count", **arguments).compute() == vl.reduce(STACK, "count", **arguments)


def test_a_kept_plan_knows_its_clipping(device):
    for clip in [*CLIPS, *CLIPS]:
        expected = kept_by_astropy(STACK, 0, **clip).sum(0)
        assert_array_equal(vl.reduce(STACK, "count", 0, **clip, device=device), expected)
    assert (vl.reduce(STACK, "count", 0, clip=None, device=device) == 31).all()


def test_a_job_resumes_only_with_the_same_clipping(tmp_path, device):
    vl.write(tmp_path / "in.npy", STACK)
    lazy = vl.open(tmp_path / "in.npy")
    arguments = {"stat": "mean", "axis": 0, "out": tmp_path / "out.zarr", "device": device}
    with pytest.raises(ZeroDivisionError):
        vl.reduce(lazy, clip=3, **arguments, progress=lambda done, total: done < total or 1 / 0)
    for other in [{}, {"clip": (3, 2)}, {"clip": 3, "clip_rounds": 4}, {"clip": 3, "clip_spread": "mad"}]:
        with pytest.raises(ValueError, match=r"resume: .*clip"):
            vl.reduce(lazy, **other, **arguments, resume=True)
    assert_array_equal(vl.reduce(lazy, clip=3, **arguments, resume=True), vl.reduce(STACK, "mean", 0, clip=3))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"clip": 0}, ValueError, "clip: 0 will not do"),
        ({"clip": (-3, 3)}, ValueError, "clip: -3 will not do"),
        ({"clip": math.nan}, ValueError, "clip: NaN will not do"),
        ({"clip": (1, 2, 3)}, ValueError, "clip: .* is no pair"),
        ({"clip": True}, TypeError, "clip: True is of the wrong type"),
        ({"clip": "3"}, TypeError, "clip: '3' is not a real number"),
        ({"clip": 3, "clip_rounds": 0}, ValueError, "clip_rounds: 0 is out of range"),
        ({"clip": 3, "clip_spread": "iqr"}, ValueError, "clip_spread: .* use one of std, mad"),
        ({"clip_spread": "mad"}, TypeError, "clip_spread: 'mad' was given without clip="),
    ],
)
def test_wrong_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        vl.reduce(STACK, "mean", **arguments)
    with pytest.raises(error, match=message):
        vl.regions(STACK, "mean", labels=LABELS, **arguments)


def test_what_is_not_clipped_is_refused():
    with pytest.raises(ValueError, match="clip: glcm_contrast cannot be clipped"):
        vl.regions(STACK, ["mean", "glcm_contrast"], labels=LABELS, bins=8, clip=3)
    with pytest.raises(ValueError, match="clip: weighted_centroid cannot be clipped"):
        vl.regions(STACK, ["mean", "weighted_centroid"], labels=LABELS, clip=3)
    with pytest.raises(ValueError, match="clip: it would have no effect"):
        vl.regions(STACK, "volume", labels=LABELS, clip=3)
    with pytest.raises(TypeError, match="clip: there is no such keyword"):
        vl.local(STACK, "mean", 1, clip=3)


def test_the_command(tmp_path):
    fits.writeto(tmp_path / "darks.fits", STACK)
    voxlane(tmp_path, "reduce darks.fits --axis 0 --stat mean --clip 3 -o master.npy")
    assert_array_equal(np.load(tmp_path / "master.npy"), vl.reduce(STACK, "mean", 0, clip=3))
    line = "regions darks.fits --grid 12,20 --stat count --clip inf,1.5 --clip-spread mad --clip-rounds all -o -"
    counts = [int(row.split(",")[-1]) for row in voxlane(tmp_path, line).stdout.splitlines()[1:]]
    expected = vl.regions(STACK, "count", grid=(12, 20), clip=(math.inf, 1.5), clip_spread="mad", clip_rounds=None)
    assert counts == expected["count"].tolist()
    for flags, phrase in [
        ("--clip -3", "--clip: -3 will not do"),
        ("--clip 1,2,3", "as in 4,2.5"),
        ("--clip 3 --clip-rounds 0", "--clip-rounds: 0 would clip nothing"),
        ("--clip-spread mad", "--clip <SIGMA>"),
    ]:
        refused(tmp_path, f"reduce darks.fits --stat mean {flags}", 2, phrase)
