"""`vl.reduce` against NumPy and SciPy."""

import sys

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from oracles import INDICES, LAYOUTS, PICKED, STATS, TYPES, assert_same_bits, check, noise, statistics
from process import peak_mib, stops_on_ctrl_c

import voxlane as vl

VALUES = noise((6, 11, 37))


def expected_rows(values, axis, mask=True, **rules):
    axes = range(values.ndim) if axis is None else sorted(np.atleast_1d(axis).astype(int) % values.ndim)
    length = int(np.prod([values.shape[axis] for axis in axes]))
    lines = [
        np.moveaxis(array, axes, range(values.ndim - len(axes), values.ndim)).reshape(-1, length)
        for array in np.broadcast_arrays(values, mask)
    ]
    return [statistics(line, np.flatnonzero(inside), **rules) for line, inside in zip(*lines, strict=True)]


@pytest.mark.parametrize("dtype", TYPES)
def test_every_statistic_of_every_type(dtype, device):
    for shape, axis in [((6, 37), 0), ((301, 19), 0), ((3, 5000), 1)]:
        values = noise(shape, dtype)
        results = vl.reduce(values, STATS, axis, device=device)
        assert list(results) == STATS
        check(results, expected_rows(values, axis))

    kept = np.dtype("f4" if dtype == "f2" else dtype)
    real = "f4" if kept == "f4" or kept.itemsize <= 2 else "f8"
    types = dict.fromkeys(["count", *INDICES], "i8") | dict.fromkeys(PICKED, kept)
    types["sum"] = {"u": "u8", "f": real}.get(kept.kind, "i8")
    assert [result.dtype for result in results.values()] == [np.dtype(types.get(stat, real)) for stat in STATS]


@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 1), (2, 0), (-1, -2), (0, 1, 2)])
def test_any_axes(axis, device):
    values = VALUES // 3000
    results = vl.reduce(values, STATS, axis, device=device)
    check(results, expected_rows(values, axis))
    assert {result.shape for result in results.values()} == {values.max(axis).shape}
    kept = vl.reduce(values, "max", axis, keepdims=True, device=device)
    assert_array_equal(kept, values.max(axis, keepdims=True), strict=True)


def test_no_axes_and_empty_axes(device):
    assert type(vl.reduce([[1, 2], [3, 5]], "median", device=device)) is np.float64
    assert vl.reduce([[1, 2], [3, 5]], "max", keepdims=True, device=device).tolist() == [[5]]
    assert_array_equal(vl.reduce(VALUES, "median", (), device=device), VALUES)
    assert vl.reduce(VALUES[:, :0], "median", 0, device=device).shape == (0, 37)
    check(vl.reduce(VALUES[:0, 0], STATS, 0, device=device), [statistics(VALUES[0, 0], np.arange(0))] * 37)


def test_scipys_definitions(device):
    values = np.random.default_rng(0).poisson(4, (200, 9)).astype("u1")
    results = vl.reduce(values, ["skew", "kurtosis", "mad", "iqr", "mode", "entropy"], 0, device=device)
    real = values.astype("f8")
    expected = [
        *(f(real, axis=0) for f in (scipy.stats.skew, scipy.stats.kurtosis, scipy.stats.median_abs_deviation)),
        scipy.stats.iqr(real, axis=0),
        scipy.stats.mode(real).mode,
        [scipy.stats.entropy(np.bincount(column), base=2) for column in values.T],
    ]
    assert_allclose(list(results.values()), expected, 1e-5)


@pytest.mark.parametrize("length", [1, 2, 3, 4, 16, 17, 64, 65, 128, 257, 1024, 4097, 70001, 600000])
def test_quantiles_at_any_length_and_of_any_pattern(length, device):
    for dtype in ["i2", "f4"]:
        plain = noise((length, max(min(67, 1200000 // length), 1)), dtype)
        for values in [plain, np.sort(plain, 0), plain * 0 + 7, (plain > 0).astype(dtype), plain // 4096 + 1000]:
            results = vl.reduce(values, ["median", "p1", "p75"], 0, method="lower", device=device)
            ordered = np.sort(values, 0)
            assert_array_equal(list(results.values()), ordered[[(length - 1) * p // 100 for p in (50, 1, 75)]])
            middle = (ordered[(length - 1) // 2].astype("f8") + ordered[length // 2]) / 2
            assert_array_equal(vl.reduce(values, "median", 0, device=device), middle.astype("f4"))


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest", "midpoint"])
def test_methods_ddof_and_bins(method, device):
    values, rules = noise((12, 23), "f8"), {"method": method, "ddof": 1, "bin_width": 50.0}
    check(vl.reduce(values, STATS, 0, device=device, **rules), expected_rows(values, 0, **rules))


@pytest.mark.parametrize("nan", ["omit", "propagate"])
@pytest.mark.parametrize("shape", [(5, 3, 21), (400, 2, 9)])
def test_masks_and_nan(shape, nan, device):
    values, random = noise(shape, "f4"), np.random.default_rng(1)
    values[random.random(shape) < 0.7 / shape[0]] = np.nan
    values[:, 0, 0] = np.nan
    for mask_shape, fill in [(shape, None), (shape[1:], -5), ((shape[0], 1, 1), None)]:
        mask = random.random(mask_shape) < 0.7
        results = vl.reduce(values, STATS, 0, mask=mask, nan=nan, fill=fill, device=device)
        check(results, expected_rows(values, 0, mask, nan=nan, fill=fill))


def test_infinities_and_zeros(device):
    results = vl.reduce([np.inf, -np.inf, 1, np.inf, np.inf], ["min", "median", "mode", "argmax"], device=device)
    assert list(results.values()) == [-np.inf, np.inf, np.inf, 0]
    results = vl.reduce([0.0, -0.0, 1, 1], ["mode", "entropy", "argmin"], device=device)
    assert list(results.values()) == [0, 1, 0]


def test_what_other_tools_get_wrong(device):
    assert vl.reduce(np.array([32767, -1], "i2"), "p50", device=device) == 16383
    assert vl.reduce(np.array([2**31 - 1, 2**31 - 3], "i4"), "median", device=device) == 2**31 - 2
    assert vl.reduce(np.full(150000, 271.46, "f4"), "std", device=device) == 0
    assert vl.reduce(np.arange(17_000_000, dtype="i4"), "median", device=device) == 8499999.5
    assert vl.reduce(np.array([1, 2, 6]) + 1e9, "var", ddof=1, device=device) == pytest.approx(7, rel=1e-6)
    assert vl.reduce(np.array([2**62 + 1, 2**62 + 3, -2]), "median", method="lower", device=device) == 2**62 + 1
    with pytest.raises(ValueError, match="sum"):
        vl.reduce(np.array([2**62] * 2), "sum", device=device)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_bits(layout, device):
    values, mask = LAYOUTS[layout](VALUES.astype("f4") / 7), LAYOUTS[layout](VALUES // 9000)
    for axis in [0, 2, (0, 2), None]:
        plain = vl.reduce(np.array(values, "=f4", order="C"), STATS, axis, mask=mask != 0, device="cpu", threads=1)
        assert_same_bits(vl.reduce(values, STATS, axis, mask=mask, device=device), plain)


@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize("axis", [0, (1, 2), None])
def test_files_and_a_tiny_budget_give_the_same_bits(axis, dtype, tmp_path, device):
    values = noise((40, 100, 160), dtype)
    values = values.round(1) if dtype == "f4" else values
    vl.write(tmp_path / "a.npy", values)
    vl.write(tmp_path / "mask.tif", values > -50)
    expected = vl.reduce(values, STATS, axis, mask=values > -50, device="cpu")
    for array, mask in [(values, values > -50), (vl.open(tmp_path / "a.npy"), vl.open(tmp_path / "mask.tif"))]:
        assert_same_bits(vl.reduce(array, STATS, axis, mask=mask, memory="2M", device=device), expected)


def test_out(device):
    for out in [np.empty((6, 37), "f4", order="F"), np.empty((6, 74), ">f4")[:, ::2]]:
        assert vl.reduce(VALUES, "median", 1, out=out, device=device) is out
        assert_array_equal(out, np.median(VALUES, 1))
    values, single = VALUES.copy(), np.empty((), "i2")
    results = vl.reduce(values, ["max", "min"], 0, keepdims=True, out={"max": values[:1]}, device=device)
    assert_array_equal([values[:1], results["min"]], [VALUES.max(0, keepdims=True), VALUES.min(0, keepdims=True)])
    assert vl.reduce(VALUES, "max", out=single, device=device) is single
    assert single == VALUES.max()


def test_files_get_the_geometry_of_the_axes_that_are_left(tmp_path):
    affine = np.array([[0.25, 0, 0, 4], [0, 0.5, 0, 5], [0, 0, 2, 6], [0, 0, 0, 1]])
    image = vl.Image(noise((4, 5, 6, 7)), "tzyx", (3, 2, 0.5, 0.25), "mm", time_unit="s", affine=affine)
    results = vl.reduce(image, ["median", "max"], "t", out=tmp_path / "{stat}.nii")
    assert (results["max"].axes, results["max"].spacing, results["max"].unit) == ("zyx", (2, 0.5, 0.25), "mm")
    assert_array_equal(results["max"].affine, affine)
    assert_array_equal(results["median"], np.median(image, 0))

    vl.write(tmp_path / "in.zarr", image)
    for axis, keepdims, ending, axes, spacing in [
        ("tz", False, ".tif", "yx", (0.5, 0.25)),
        ((0, -2), False, ".zarr", "zx", (2, 0.25)),
        ((0, -2), True, ".zarr", "tzyx", image.spacing),
    ]:
        result = vl.reduce(vl.open(tmp_path / "in.zarr"), "max", axis, keepdims=keepdims, out=tmp_path / f"a{ending}")
        assert (result.axes, result.spacing) == (axes, pytest.approx(spacing))
        assert_array_equal(result, image.data.max((0, 1) if axis == "tz" else axis, keepdims=keepdims), strict=True)
    assert_array_equal(vl.reduce(VALUES, "min", 1, out=tmp_path / "a.npy"), VALUES.min(1))


def test_a_real_time_series(data_dir, device):
    with vl.open(data_dir / "real/fmri_crop_4d.nii.gz") as scan:
        values, results = scan.read().data, vl.reduce(scan, STATS, "t", device=device)
    assert_array_equal(results["median"], np.median(values, 0))
    assert_allclose(results["kurtosis"], scipy.stats.kurtosis(values.astype("f8")), 1e-5, 1e-5)
    check({stat: result[9] for stat, result in results.items()}, expected_rows(values[:, 9], 0))


@pytest.mark.parametrize(
    ("error", "words", "arguments"),
    [
        (ValueError, "axis: .*3", {"axis": 3}),
        (ValueError, "axis: .*-4", {"axis": (0, -4), "keepdims": True}),
        (ValueError, "axis: ", {"axis": (0, -3)}),
        (TypeError, "axis: 0.5", {"axis": 0.5}),
        (ValueError, "axis: 't'.*no letters", {"axis": "t"}),
        (ValueError, "axis: 't'.*zyx", {"axis": "t", "array": vl.Image(VALUES, "zyx", (1, 1, 1))}),
        (ValueError, 'stat: "centroid"', {"stat": "centroid"}),
        (ValueError, "stat: ", {"stat": []}),
        (ValueError, r"mask: .*\(6, 11\)", {"mask": VALUES[..., 0]}),
        (ValueError, "bin_width: .*entropy", {"bin_width": 2}),
        (ValueError, "bin_width: 0", {"stat": "entropy", "bin_width": 0}),
        (TypeError, "bin_width: '2'", {"stat": "entropy", "bin_width": "2"}),
        (ValueError, "fill: 0.5", {"fill": 0.5}),
        (ValueError, r"out: .*\(11, 37\)", {"out": VALUES.copy()}),
        (ValueError, r"out: .*needs \(1, 11, 37\)", {"out": VALUES[0].copy(), "keepdims": True}),
        (ValueError, r"out: .*needs \(1, 11, 37\)", {"out": VALUES.copy(), "keepdims": True}),
        (ValueError, "out: .*one number", {"out": "a.npy", "axis": None}),
    ],
)
def test_wrong_arguments(error, words, arguments):
    with pytest.raises(error, match=words):
        vl.reduce(**{"array": VALUES, "stat": "max", "axis": 0, **arguments})


def test_progress_ends_complete_and_cancels(device):
    calls = []
    vl.reduce(VALUES, ["mean", "median"], 0, device=device, progress=lambda *done: calls.append(done))
    assert calls[-1][0] == calls[-1][1] > 0
    with pytest.raises(ZeroDivisionError):
        vl.reduce(VALUES, "median", device=device, progress=lambda *_: 1 / 0)


@pytest.mark.parametrize(("stat", "axis"), [("median", 0), ("median", None), ("std", 1)])
def test_ctrl_c(stat, axis):
    values = "np.broadcast_to(np.arange(10**6, dtype='f4'), (10**6, 10**6))"
    assert stops_on_ctrl_c(f"vl.reduce({values}, {stat!r}, {axis}, device='cpu')")


@pytest.mark.large
def test_more_rows_than_32_bits_count(device):
    frames = np.full((2**16 + 1, 1), 5, "u1")
    frames[: 2**15], frames[-1] = 3, 9
    values = np.broadcast_to(frames, (2**16 + 1, 2**16))
    results = vl.reduce(values, ["count", "sum", "median", "argmax", "mode", "mad"], device=device)
    assert list(results.values()) == [values.size, int(frames.sum()) << 16, 5, 2**32, 3, 2]


@pytest.mark.large
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("axis", [0, None])
def test_a_file_larger_than_the_budget(axis, tmp_path):
    values = noise((512, 512, 512), "f4")
    np.save(tmp_path / "a.npy", values)
    call = f"vl.reduce(vl.open({str(tmp_path / 'a.npy')!r}), ['median', 'std'], {axis}, memory='32M', device='cpu')"
    assert peak_mib(f"np.savez({str(tmp_path / 'out.npz')!r}, **{call})") < 32 + 150
    assert_same_bits(np.load(tmp_path / "out.npz"), vl.reduce(values, ["median", "std"], axis, device="cpu"))
