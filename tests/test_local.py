"""`vl.local` against NumPy, SciPy and scikit-image."""

import warnings

import numpy as np
import oracles
import pytest
import scipy.ndimage as ndi
import skimage.filters.rank
import skimage.morphology
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from oracles import noise

import voxlane as vl

STATS = ["count", "sum", "mean", "var", "std", "min", "max", "range", "median", "p2.5", "iqr"]
TYPES = ["bool", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def ball(radius, spacing=(1, 1, 1)):
    grids = np.meshgrid(*[np.arange(-int(radius / s), int(radius / s) + 1) * s for s in spacing], indexing="ij")
    return sum(grid**2 for grid in grids) <= radius**2 * (1 + 1e-6)


def windows(values, footprint):
    """Every window along a last axis, with NaN outside the array."""
    padded = np.pad(values.astype(float), [(n // 2, (n - 1) // 2) for n in footprint.shape], constant_values=np.nan)
    return sliding_window_view(padded, footprint.shape)[..., footprint]


def numpy_statistics(held, ddof=0, method="linear"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        low, p25, median, p75 = np.nanquantile(held, [0.025, 0.25, 0.5, 0.75], axis=-1, method=method)
        least, most, var = np.nanmin(held, -1), np.nanmax(held, -1), np.nanvar(held, -1, ddof=ddof)
        moments = [np.sum(~np.isnan(held), -1), np.nansum(held, -1), np.nanmean(held, -1), var, np.sqrt(var)]
    return dict(zip(STATS, [*moments, least, most, most - least, median, low, p75 - p25], strict=True))


@pytest.fixture(params=["avx512", "avx2", "baseline"])
def each_vector_level(request, monkeypatch):
    monkeypatch.setenv("VOXLANE_SIMD", request.param)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_statistic_of_every_type(dtype, device):
    values, spacing = noise((5, 9, 37), dtype), (2.0, 1.0, 0.7)
    results = vl.local(values, STATS, radius=2.5, spacing=spacing, device=device)
    assert list(results) == STATS
    for stat, expected in numpy_statistics(windows(values, ball(2.5, spacing))).items():
        assert_allclose(results[stat], expected, rtol=1e-6, err_msg=stat)

    kept = np.dtype("f4" if dtype == "f2" else dtype)
    real = "f4" if kept == "f4" or kept.itemsize <= 2 else "f8"
    types = {"count": "i8", "sum": {"u": "u8", "f": real}.get(kept.kind, "i8"), "min": kept, "max": kept}
    assert [result.dtype for result in results.values()] == [np.dtype(types.get(stat, real)) for stat in STATS]


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_quantiles_of_windows_with_more_voxels_than_a_vector_has_bits(dtype, each_vector_level):
    values, mask = noise((12, 13, 41), dtype), noise((12, 13, 41), "u1", 1) > 30
    held = windows(np.where(mask, values, np.nan), ball(6))[mask]
    for stat, q in [("median", 0.5), ("p90", 0.9)]:
        result = vl.local(values, stat, radius=6, mask=mask, method="higher", device="cpu")
        ranks = np.ceil((np.sum(~np.isnan(held), -1) - 1) * q).astype(int)
        assert_array_equal(result[mask], np.sort(held)[np.arange(len(held)), ranks], stat)


@pytest.mark.parametrize("size", [(1, 3, 3), (1, 5, 5), (1, 7, 7), (3, 3, 3)])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_medians_of_small_boxes_beside_masked_voxels(dtype, size, each_vector_level):
    values, mask = noise((3, 27, 600), dtype), noise((3, 27, 600), "u1", 1) > 100
    # Some rows, and the first stretch of some others, have only full windows.
    mask[:, 10:21], mask[:, :10, :300] = True, True
    held = np.sort(windows(np.where(mask, values, np.nan), np.ones(size, bool))[mask])
    counts = np.sum(~np.isnan(held), -1)
    low, high = (held[np.arange(len(held)), rank] for rank in [(counts - 1) // 2, counts // 2])
    for method, expected in [("lower", low), ("higher", high), ("linear", (low + high) / 2)]:
        result = vl.local(values, "median", size=size, mask=mask, method=method, device="cpu")
        assert_array_equal(result[mask], expected.astype(result.dtype), method)


@pytest.mark.parametrize("size", [(17, 16), (255, 3), (256, 3), (2, 255)])
def test_quantiles_of_bytes_that_jump_between_neighbours(size, each_vector_level):
    y, x = np.indices((60, 70))
    tones = np.array([0, 255, 16, 224, 17, 128, 31, 32, 223], "u1")
    for values in [tones[(x + y) % 2], tones[x // 9], tones[noise(x.shape, "u1") % 9], (4 * x + y).astype("u1")]:
        held = sliding_window_view(np.pad(values, [(n // 2, (n - 1) // 2) for n in size], "edge"), size)
        results = vl.local(values, ["p0", "median", "p100"], size=size, border="nearest", device="cpu")
        assert_array_equal(list(results.values()), np.quantile(held, [0, 0.5, 1], axis=(2, 3)))


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest", "midpoint"])
def test_mask_nan_ddof_and_method(method, device):
    values, mask = noise((6, 7, 20), "f4"), noise((6, 7, 20), "u1", 1) > 60
    values[noise(values.shape, "u1", 2) < 50] = np.nan
    results = vl.local(values, STATS, radius=3, mask=mask, ddof=1, method=method, fill=-7, device=device)
    for stat, expected in numpy_statistics(windows(np.where(mask, values, np.nan), ball(3)), 1, method).items():
        assert_allclose(results[stat], np.where(mask, expected, 0 if stat == "count" else -7), rtol=1e-6, err_msg=stat)


@pytest.mark.parametrize("border", ["reflect", "mirror", "nearest", "wrap", "constant"])
def test_borders_and_footprints_are_scipys(border, device):
    values, footprint = noise((9, 8, 33)), noise((4, 3, 5), "bool")
    ours = {"footprint": footprint, "border": border, "cval": 77, "method": "higher", "device": device}
    theirs = {"footprint": footprint, "mode": border, "cval": 77}
    results = vl.local(values, ["median", "min", "sum"], **ours)
    assert_array_equal(results["median"], ndi.median_filter(values, **theirs))
    assert_array_equal(results["min"], ndi.minimum_filter(values, **theirs))
    assert_array_equal(results["sum"], ndi.correlate(values.astype("i8"), footprint, mode=border, cval=77))


@pytest.mark.parametrize(
    ("border", "mode"), [("reflect", "symmetric"), ("mirror", "reflect"), ("nearest", "edge"), ("wrap", "wrap")]
)
def test_a_window_wider_than_the_array(border, mode, device):
    values = noise((2, 3))
    expected = sliding_window_view(np.pad(values, 8, mode), (17, 17)).sum((2, 3))
    assert_array_equal(vl.local(values, "sum", size=17, border=border, device=device), expected)


def test_a_dropped_border_is_scikit_images(device):
    values, footprint = noise((20, 30, 40), "u1"), skimage.morphology.ball(3)
    results = vl.local(values, ["max", "count", "median"], radius=3, method="higher", device=device)
    assert_array_equal(results["max"], skimage.filters.rank.maximum(values, footprint))
    assert_array_equal(results["count"], skimage.filters.rank.pop(values, footprint))
    assert_array_equal(results["median"], skimage.filters.rank.median(values, footprint))


@pytest.mark.parametrize("axes", [(0,), (3,), (1, 2), (3, 0), (0, 1, 2), None])
def test_the_other_axes_are_a_batch(axes, device):
    values, used = noise((5, 18, 6, 3 if axes else 2)), axes or (1, 2, 3)
    sizes = [3, 5, 2][: len(used)]
    expected = ndi.maximum_filter(values, [sizes[used.index(i)] if i in used else 1 for i in range(4)], mode="wrap")
    assert_array_equal(vl.local(values, "max", size=sizes, axes=axes, border="wrap", device=device), expected)


def test_one_mask_serves_the_whole_batch(device):
    values, mask = noise((3, 6, 7, 8)), noise((6, 7, 8), "bool")
    expected = [vl.local(frame, "median", radius=1, mask=mask, device="cpu") for frame in values]
    assert_array_equal(vl.local(values, "median", radius=1, mask=mask, device=device), expected)


@pytest.mark.parametrize("radius", [13, 24, 40])
def test_large_radii(radius, device):
    values = noise((30, 40, 50))
    results = vl.local(values, ["median", "std", "max"], radius=radius, device=device)
    for centre in [(0, 0, 0), (15, 20, 25), (29, 3, 41)]:
        held = values[
            sum((grid - at) ** 2 for grid, at in zip(np.indices(values.shape), centre, strict=True)) <= radius**2
        ]
        found = [results[stat][centre] for stat in results]
        assert found == [np.median(held), pytest.approx(held.std(), rel=1e-6), held.max()]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("radius", "dtype", "options"),
    [
        (10, "i2", {}),
        (11.5, "f4", {"nan": "propagate", "border": "wrap"}),
        (12, "u1", {"border": "constant", "cval": 7}),
        (13, "f4", {"mask": True}),
        (16, "i2", {"mask": True, "border": "reflect"}),
        (19, "f4", {"nan": "propagate"}),
        (23, "i2", {}),
        (29, "i2", {"border": "mirror"}),
        (42, "u1", {"border": "nearest"}),
    ],
)
def test_large_windows_give_the_cpus_results_everywhere(radius, dtype, options):
    values = noise((26, 45, 139), dtype)
    if dtype == "f4":
        values[3, 4, 5] = np.nan
    options = options | {"mask": noise(values.shape, "u1") > 60} if "mask" in options else options
    stats = ["min", "max", "mean", "std", *["median", "p10"] * (radius < 30)]
    found, expected = (vl.local(values, stats, radius=radius, device=own, **options) for own in ("cuda", "cpu"))
    for stat in stats:
        slack = 1e-6 * np.nanmax(np.abs(values.astype(float))) if stat in ("mean", "std") else 0
        assert_allclose(found[stat], expected[stat], rtol=0, atol=slack, err_msg=stat)


@pytest.mark.parametrize(
    ("shape", "radii"), [((300, 310), (200, 200)), ((9000, 17), (4000, 0)), ((90, 99, 16), (40, 40, 0))]
)
def test_large_flat_windows(shape, radii, device):
    values, centre = noise(shape, "f4"), tuple(n // 3 for n in shape)
    results = vl.local(values, ["median", "std", "max"], radius=radii, device=device)
    terms = zip(np.indices(shape), centre, radii, strict=True)
    held = values[sum(((grid - at) / max(radius, 0.5)) ** 2 for grid, at, radius in terms) <= 1 + 1e-6].astype(float)
    assert [result[centre] for result in results.values()] == pytest.approx([np.median(held), held.std(), held.max()])


def test_a_value_affects_only_its_own_windows(device):
    values = np.ones((9, 9, 40), "f4")
    values[4, 4, [5, 15, 25]] = np.nan, np.inf, 1e20
    touched = ndi.binary_dilation(values != 1, ball(2))
    results = vl.local(values, ["mean", "std", "max"], radius=2, nan="propagate", device=device)
    for stat, clean in [("mean", 1), ("std", 0), ("max", 1)]:
        assert_array_equal(results[stat] != clean, touched, err_msg=stat)
    assert_array_equal(np.isnan(results["mean"]), ndi.binary_dilation(np.isnan(values), ball(2)))


@pytest.mark.large
def test_more_than_two_billion_voxels(device):
    values = np.zeros((5000, 768, 768), "u1")
    values[4998, 700, 700] = 9
    result = vl.local(values, "max", radius=1, device=device)
    assert np.count_nonzero(result) == 7
    assert_array_equal(result[4997:, 699:702, 699:702], 9 * ball(1))


TEXTURE = ["mad", "skew", "kurtosis", "mode", "entropy"]
FIRST_ORDER = [*TEXTURE, "uniformity", "energy", "rms", "mean_absolute_deviation", "robust_mean_absolute_deviation"]


@pytest.mark.parametrize(("dtype", "bin_width"), [("u1", None), ("i2", 25), ("i4", None), ("f4", None), ("f8", 0.5)])
def test_texture_agrees_with_numpy(device, dtype, bin_width):
    values = (noise((5, 9, 21), "f8") / (1 if bin_width else 8)).round(dtype[0] == "f").astype("f8").clip(-999)
    values, spacing = (abs(values) if dtype == "u1" else values).astype(dtype), (2.0, 1.0, 0.7)
    mask = noise(values.shape, "f4", 1) > -80
    results = vl.local(values, FIRST_ORDER, 2.5, spacing=spacing, mask=mask, bin_width=bin_width, device=device)
    held = windows(np.where(mask, values, np.nan), ball(2.5, spacing))[mask]
    expected = [oracles.statistics(own, np.arange(own.size), bin_width=bin_width) for own in held]
    for stat in FIRST_ORDER:
        assert_allclose(results[stat][mask], [own[stat] for own in expected], 1e-6, 1e-9, err_msg=stat)
        assert_array_equal(results[stat][~mask], 0 if results[stat].dtype.kind != "f" else np.nan)


def test_entropy_agrees_with_scikit_image(device):
    values = noise((14, 20, 45), "u1") // 3
    expected = skimage.filters.rank.entropy(values, ball(5))
    assert_allclose(vl.local(values, "entropy", 5, device=device), expected, rtol=1e-6)


def test_texture_survives_extremes(device):
    values = noise((6, 30), "f8")
    plain = vl.local(values, ["skew", "kurtosis"], 3, device=device)
    for factor in (1e-140, 1e150):
        for stat, result in vl.local(values * factor, ["skew", "kurtosis"], 3, device=device).items():
            assert_allclose(result, plain[stat], atol=1e-10)
    for stat, result in vl.local(np.full((6, 30), 0.1), TEXTURE, 3, device=device).items():
        assert_array_equal(result, 0.1 if stat == "mode" else 0)
    with pytest.raises(ValueError, match=r"^bin_width: 0 "):
        vl.local(values, "entropy", 3, bin_width=0)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["i2", "f4", "i8"])
def test_large_windows_follow_a_slope_on_both_devices(dtype):
    values = (noise((70, 30, 40), "f4") / 9 + 150 * np.arange(70)[:, None, None] - 3000).astype(dtype)
    for stats, radius in [(["median", "iqr"], 12), (["max", "count"], 23)]:
        ours, theirs = (vl.local(values, stats, radius, device=device) for device in ("cuda", "cpu"))
        assert_array_equal(list(ours.values()), list(theirs.values()))
