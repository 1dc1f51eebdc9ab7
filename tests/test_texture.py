"""Texture in windows and regions, beside the IBSI's values, PyRadiomics and scikit-image."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import voxlane as vl

FAMILIES = ["glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
FIRST_ORDER = ["min", "max", "var", "p10", "p90", "iqr", "skew", "rms", "mean", "median", "range", "energy", "entropy"]
FIRST_ORDER += ["uniformity", "mean_absolute_deviation", "robust_mean_absolute_deviation"]
VALUES = (ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(12, 30, 34)), 1) * 900).astype("i2")
MASK = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=VALUES.shape), 3) > 0.01
LABELS = ndimage.label(MASK)[0]
SOME = ["glcm_autocorrelation", "glcm_joint_entropy", "glrlm_high_levels", "glszm_entropy", "ngtdm_busyness"]


def assert_same(results, expected):
    assert list(results) == list(expected)
    for name, own in expected.items():
        assert_array_equal(results[name], own, name)


def test_the_ibsi_phantom_has_the_reference_values(data_dir, device):
    phantom, mask = vl.read(data_dir / "ibsi/phantom.nii.gz"), vl.read(data_dir / "ibsi/mask.nii.gz")
    with open(data_dir / "ibsi/reference.csv") as file:
        reference = {row["name"]: float(row["value"]) for row in csv.DictReader(file) if row["name"]}
    table = vl.regions(phantom, FAMILIES, labels=mask, bin_width=1, device=device)
    maps = vl.local(phantom.data.astype("f8"), FAMILIES, size=9, mask=mask.data, bin_width=1, device=device)
    assert list(maps) == list(table)[1:] == list(reference)
    for name, value in reference.items():
        last_digit = 10 ** (np.floor(np.log10(abs(value))) - 2)
        assert abs(table[name][0] - value) <= 0.5001 * last_digit, name
        assert_allclose(maps[name][mask.data > 0], table[name][0], 1e-10, err_msg=name)


class _Silent:
    def __init__(self, *_, **__):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def update(self, _):
        pass


def pyradiomics(image, mask, classes, **settings):
    """Its features under our names, by the manual's table."""
    radiomics, sitk = pytest.importorskip("radiomics"), pytest.importorskip("SimpleITK")
    manual = (Path(__file__).parents[1] / "docs/texture.md").read_text()
    names = {
        (kind, theirs): ours for kind, theirs, ours in re.findall(r"(?m)^\| (\w+) \| (\w+) \| `(\w+)` \|$", manual)
    }
    found = {}
    for kind in classes:
        images = sitk.GetImageFromArray(image), sitk.GetImageFromArray(mask.astype("u1"))
        calculator = radiomics.getFeatureClasses()[kind](*images, **settings)
        calculator.progressReporter = _Silent
        calculator.enableAllFeatures()
        for name in ["MCC", "TotalEnergy", "Kurtosis"]:
            calculator.enabledFeatures.pop(name, None)
        for name, value in calculator.execute().items():
            plain = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
            ours = names.get((kind, name), plain if kind == "firstorder" else f"{kind}_{plain}")
            found[ours] = sitk.GetArrayFromImage(value) if settings.get("voxelBased") else value
    return found


@pytest.fixture
def tumour(data_dir):
    mask = vl.read(data_dir / "real/mri_tumour_label.nrrd").data > 0
    box = ndimage.find_objects(mask.astype("u1"))[0]
    return vl.read(data_dir / "real/mri_tumour.nrrd").data[box], mask[box]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"bin_width": 25}, {"binWidth": 25}),
        ({"bins": 32}, {"binCount": 32}),
        ({"bin_width": 25, "merge_directions": True}, {"binWidth": 25, "weightingNorm": "no_weighting"}),
    ],
)
def test_a_tumour_agrees_with_pyradiomics(tumour, device, ours, theirs):
    expected = pyradiomics(*tumour, ["firstorder", "glcm", "glrlm", "glszm", "ngtdm", "gldm"], **theirs)
    table = vl.regions(tumour[0], FAMILIES + FIRST_ORDER, labels=tumour[1], device=device, **ours)
    assert len(expected) == 90
    for name, value in expected.items():
        assert_allclose(table[name][0], value, 1e-6, err_msg=name)


def _has_lone_voxel(window):
    window = window.reshape(5, 5, 5)
    return (window * ndimage.convolve(window, np.ones((3, 3, 3)), mode="constant") == 1).any()


def test_maps_of_a_tumour_agree_with_pyradiomics(tumour, device):
    image, mask = (own[:, 10:24, 20:34] for own in tumour)
    classes = ["glcm", "glrlm", "glszm", "ngtdm", "gldm"]
    expected = pyradiomics(image, mask, classes, binWidth=25, voxelBased=True, kernelRadius=2)
    maps = vl.local(image, FAMILIES, size=5, mask=mask, bin_width=25, fill=0, device=device)
    has_lone_voxel = ndimage.generic_filter(mask, _has_lone_voxel, 5, mode="constant")
    for name in expected.keys() - {"glcm_inverse_difference_normalized", "glcm_inverse_difference_moment_normalized"}:
        is_alike = ~has_lone_voxel if name.startswith("ngtdm") else ~np.isnan(expected[name])
        assert (mask & is_alike).sum() > 300
        assert_allclose(maps[name][is_alike], expected[name][is_alike], 1e-6, 1e-9, err_msg=name)


@pytest.mark.parametrize("distance", [1, 3])
def test_a_picture_agrees_with_scikit_image(device, distance):
    feature = pytest.importorskip("skimage.feature")
    picture = (VALUES[0] - VALUES[0].min()) // 40
    lengths = [distance, distance * np.sqrt(2)] * 2
    matrices = [
        feature.graycomatrix(picture.astype("u1"), [own], [np.pi / 4 * i], 256, True) for i, own in enumerate(lengths)
    ]
    table = vl.regions(picture, "glcm", grid=100, distance=distance, device=device)
    names = {"contrast": "contrast", "correlation": "correlation", "ASM": "energy"}
    for theirs, ours in (names | {"homogeneity": "inverse_difference_moment"}).items():
        assert_allclose(table[f"glcm_{ours}"], np.mean([feature.graycoprops(own, theirs) for own in matrices]), 1e-10)


def test_undefined_features_have_the_stated_values(device):
    flat = vl.regions(np.full((4, 4), 7), FAMILIES, grid=4, device=device)
    names = ["glcm_correlation", "glcm_information_correlation_1", "glcm_information_correlation_2", "ngtdm_coarseness"]
    assert [flat[name][0] for name in [*names, "ngtdm_contrast", "ngtdm_busyness", "ngtdm_strength"]] == [
        1,
        0,
        0,
        1e6,
        0,
        0,
        0,
    ]
    assert np.isfinite(list(flat.values())).all()
    lone = vl.regions(np.full((1, 1), 7), FAMILIES, grid=4, device=device)
    assert all(np.isnan(own[0]) == name.startswith(("glcm", "ngtdm")) for name, own in lone.items())
    assert lone["glrlm_run_percentage"][0] == 1


@pytest.mark.parametrize("levels", [{}, {"bin_start": -2000}])
def test_files_chains_and_dask_give_the_same_maps(tmp_path, device, levels):
    da = pytest.importorskip("dask.array")
    values, mask = np.tile(VALUES, (2, 2, 3)), np.tile(MASK, (2, 2, 3))
    values[0, 0, 0], mask[0, 0, 0] = -1900, True
    keywords = {"radius": 1.5, "bin_width": 25, "device": device, **levels}
    expected = vl.local(values, [*SOME, "mean"], mask=mask, **keywords)
    vl.write(tmp_path / "scan.npy", values)
    streamed = vl.local(
        tmp_path / "scan.npy", list(expected), mask=mask, memory="1500K", out=tmp_path / "{stat}.npy", **keywords
    )
    assert_same({name: np.asarray(own) for name, own in streamed.items()}, expected)
    lazy = vl.local(da.from_array(values, 20), list(expected), mask=da.from_array(mask, 30), **keywords)
    assert lazy["mean"].numblocks == (2, 3, 6)
    assert_same({name: own.compute() for name, own in lazy.items()}, expected)
    chained = vl.local(vl.defer(values) + 0, SOME[0], mask=mask, **keywords) * 2
    assert_allclose(chained.compute(memory="3M"), 2 * expected[SOME[0]], 1e-6)
    masked = vl.local(np.ma.masked_array(values, ~mask), SOME[0], **keywords)
    assert_array_equal(masked.filled(np.nan), expected[SOME[0]])


@pytest.mark.parametrize("by", [{"labels": LABELS}, {"grid": 9}])
def test_files_and_dask_give_the_same_table(tmp_path, device, by):
    da = pytest.importorskip("dask.array")
    stats, film = [SOME[0], "mean", "centroid", *SOME[1:], "entropy"], np.stack([VALUES, VALUES[::-1]])
    keywords = {"bins": 16, "device": device, **by}
    expected = vl.regions(film, stats, **keywords)
    assert [name for name in expected if name in stats] == [name for name in stats if name != "centroid"]
    vl.write(tmp_path / "film.npy", film)
    assert_same(vl.regions(np.load(tmp_path / "film.npy", mmap_mode="r"), stats, memory="1M", **keywords), expected)
    for name, column in vl.regions(da.from_array(film, (1, 6, 16, 16)), stats, **keywords).items():
        assert_allclose(column, expected[name], 1e-12, err_msg=name)


def test_dask_takes_a_start_above_zero_and_an_empty_mask(device):
    da = pytest.importorskip("dask.array")
    values, keywords = VALUES + 2000, {"bin_width": 25, "device": device}
    table = vl.regions(da.from_array(values, 10), SOME, labels=LABELS, bin_start=1000, **keywords)
    assert_same(table, vl.regions(values, SOME, labels=LABELS, bin_start=1000, **keywords))
    assert np.isnan(vl.local(da.from_array(values, 20), SOME[0], 1, mask=MASK & False, **keywords).compute()).all()


@pytest.mark.gpu
@pytest.mark.parametrize("levels", [{}, {"bin_start": -2000}])
def test_arrays_on_a_gpu_stay_there(levels):
    cupy = pytest.importorskip("cupy")
    values, keywords = cupy.asarray(VALUES), {"bin_width": 25, **levels}
    maps = vl.local(values, FAMILIES, 2, mask=cupy.asarray(MASK), **keywords)
    for name, expected in vl.local(VALUES, FAMILIES, 2, mask=MASK, device="cpu", **keywords).items():
        assert_allclose(maps[name].get(), expected, 1e-6, 1e-6, err_msg=name)
    table = vl.regions(values, FAMILIES, labels=cupy.asarray(LABELS), **keywords)
    for name, expected in vl.regions(VALUES, FAMILIES, labels=LABELS, device="cpu", **keywords).items():
        assert_allclose(table[name], expected, 1e-9, 1e-7, err_msg=name)


@pytest.mark.parametrize(
    ("message", "values", "keywords"),
    [
        ("bin_width: texture of f32 needs grey levels; give a width", VALUES.astype("f4"), {}),
        (r"bin_width: 0.0001 makes \d{7,} grey levels .* give a wider one", VALUES, {"bin_width": 1e-4}),
        (r"bin_start: 0 lies above the value -\d+; lower it", VALUES, {"bin_start": 0}),
        ("bins: 8 was given beside bin_width 25", VALUES, {"bins": 8, "bin_width": 25}),
        ("bin_width: 1 is too narrow", VALUES.astype("i8") + 2**60, {}),
        ("array: its values from .* to inf have no grey levels", np.where(MASK, np.inf, VALUES), {"bins": 8}),
    ],
)
def test_values_without_levels_are_refused(message, values, keywords):
    with pytest.raises(ValueError, match=f"^{message}"):
        vl.local(values, "glcm", 2, **keywords)
    with pytest.raises(ValueError, match=f"^{message}"):
        vl.regions(values, "glcm", grid=100, **keywords)


def test_jobs_without_neighbours_name_those_with():
    for stat in ["glcm", "glcm_contrast"]:
        with pytest.raises(ValueError, match=r"^stat: .*local .*regions"):
            vl.reduce(VALUES, stat, 0)
        with pytest.raises(ValueError, match=r"^stat: .*local .*regions"):
            vl.scatter(VALUES, MASK.astype("i4"), 2, stat)


def test_the_command_makes_maps_over_the_scan_and_a_table(tmp_path, device):
    mask = np.zeros(VALUES.shape, "u1")
    mask[1:4, 2:7, 24:30] = 1
    vl.write(tmp_path / "scan.nii", VALUES)
    vl.write(tmp_path / "mask.nii", mask)
    flags = f"--bin-width 25 --distance 2 --device {device}"
    voxlane(tmp_path, f"local scan.nii --mask mask.nii --size 5 -s ngtdm {flags} -o {{stat}}.npy --preview maps.png")
    maps = vl.local(VALUES, "ngtdm", size=5, mask=mask, bin_width=25, distance=2, device=device)
    assert_same({name: np.load(tmp_path / f"{name}.npy") for name in maps}, maps)
    first_map = vl.read(tmp_path / "maps.png").data[56:330, 352:672].astype(int)
    is_coloured = np.ptp(first_map, axis=2) > 20
    assert 0.2 < is_coloured.mean() < 0.6
    assert len(np.unique(first_map[~is_coloured])) > 20

    voxlane(tmp_path, f"regions scan.nii --labels mask.nii -s mean,glcm --merge-directions {flags} -o table.csv")
    table = vl.regions(
        VALUES, ["mean", "glcm"], labels=mask, bin_width=25, distance=2, merge_directions=True, device=device
    )
    with open(tmp_path / "table.csv") as file:
        assert_same({name: [float(own)] for name, own in next(csv.DictReader(file)).items()}, table)
    refused(tmp_path, "local scan.nii -r 1 -s glcm_energy --bin-start 0 -o wrong.nii", 2, "--bin-start")
