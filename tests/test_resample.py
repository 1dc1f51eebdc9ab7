"""`resample` against SimpleITK."""

import dataclasses

import dask.array as da
import numpy as np
import pytest
import SimpleITK as sitk
from command import refused, voxlane
from scipy.spatial.transform import Rotation

import voxlane as vl

METHODS = {"nearest": sitk.sitkNearestNeighbor, "linear": sitk.sitkLinear}


def placed(data, spacing, degrees, origin):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing[::-1]
    affine[:3, 3] = origin
    return vl.Image(data, "zyx", spacing, "mm", affine=affine)


SCAN = placed(np.random.default_rng(0).integers(0, 999, (11, 14, 17), "i2"), (2, 1, 0.8), (10, 0, 20), (1, 2, 3))
LIKE = placed(np.zeros((15, 13, 12), "u1"), (1.3, 1.1, 1.2), (-5, 15, 0), (-2.03, 3.01, 4.02))


def by_simpleitk(scan, like, how):
    scan, like = sitk.ReadImage(scan), sitk.ReadImage(like)
    return sitk.GetArrayFromImage(sitk.Resample(scan, like, sitk.Transform(), METHODS[how], -1, sitk.sitkFloat64))


@pytest.mark.parametrize("how", METHODS)
@pytest.mark.parametrize("memory", [None, "1M"])
def test_it_agrees_with_simpleitk(how, memory, device, tmp_path):
    for name, image in (("scan.nrrd", SCAN), ("like.nrrd", LIKE)):
        vl.write(tmp_path / name, image)
    wanted = by_simpleitk(tmp_path / "scan.nrrd", tmp_path / "like.nrrd", how)
    result = vl.resample(tmp_path / "scan.nrrd", like=LIKE, interpolation=how, fill=-1, device=device, memory=memory)
    assert 0.2 < (wanted == -1).mean() < 0.8
    assert (result.dtype, result.spacing) == ("i2" if how == "nearest" else "f4", LIKE.spacing)
    np.testing.assert_array_equal(result.affine, LIKE.affine)
    np.testing.assert_allclose(result, wanted, atol=1e-3)
    voxlane(tmp_path, f"resample scan.nrrd --like like.nrrd --interpolation {how} --fill -1 -o out.nrrd")
    np.testing.assert_allclose(vl.read(tmp_path / "out.nrrd"), wanted, atol=1e-3)


@pytest.mark.parametrize("how", METHODS)
def test_a_real_scan_agrees_with_simpleitk(how, data_dir, tmp_path):
    scan = data_dir / "real/mri_tumour.nrrd"
    voxlane(tmp_path, f"resample --spacing 2.3mm --interpolation {how} --fill -1 -o even.nrrd", scan)
    even = vl.read(tmp_path / "even.nrrd")
    assert even.spacing == pytest.approx((2.3, 2.3, 2.3))
    np.testing.assert_allclose(even, by_simpleitk(scan, tmp_path / "even.nrrd", how), atol=1e-2)


def test_cubic_interpolation_keeps_a_parabola():
    parabola = vl.Image(np.arange(20.0) ** 2, "x", (1,), "mm")
    finer = vl.resample(parabola, spacing="250um", interpolation="cubic")
    places = finer.affine[0, 3] + 0.25 * np.arange(80)
    np.testing.assert_allclose(finer[8:-8], places[8:-8] ** 2)
    assert places[0] == -0.375


@pytest.mark.parametrize("how", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", ">u2", "i4", "i8", "f2", "f4", "f8"])
def test_masks_budgets_and_gaps_change_no_other_bit(how, dtype):
    for image in (SCAN.astype(dtype), SCAN.sel(z=3).astype(dtype), SCAN.sel(z=3, y=2).astype(dtype)):
        grid = {"like": LIKE} if image.ndim == 3 else {"spacing": 0.37}
        wanted = vl.resample(image, interpolation=how, fill=1, **grid)
        turned = dataclasses.replace(image, data=np.asfortranarray(image.data))
        for given, more in [(image, {"mask": np.ones(image.shape, bool)}), (turned, {"memory": "1M"})]:
            assert np.array_equal(vl.resample(given, interpolation=how, fill=1, **grid, **more), wanted)


def test_nan_takes_no_part():
    line = vl.Image(np.float32([0, 4, np.nan, 8]), "x", (1,))
    assert vl.resample(line, spacing=0.5).tolist() == [0, 1, 3, 4, 4, 8, 8, 8]


def test_its_own_grid_gives_the_image_back():
    for how in ("nearest", "linear", "cubic"):
        assert np.array_equal(vl.resample(SCAN.sel(y=slice(None, None, -1)), SCAN, interpolation=how), SCAN)


def test_time_points_are_resampled_lazily():
    run = vl.Image(np.stack([SCAN.data, SCAN.data // 2]), "tzyx", (1, *SCAN.spacing), "mm", affine=SCAN.affine)
    lazy = vl.resample(dataclasses.replace(run, data=da.from_array(run.data, (1, 5, 5, 5))), LIKE).data
    np.testing.assert_array_equal(lazy.compute(), vl.resample(run, LIKE))


def test_what_has_no_place_is_refused(tmp_path):
    far = placed(LIKE.data, LIKE.spacing, (0, 0, 0), (900, 0, 0))
    for wrong, error, cause in [
        (lambda: vl.resample(SCAN.data, like=LIKE), TypeError, "no place in the world"),
        (lambda: vl.resample(SCAN), TypeError, "like= or spacing="),
        (lambda: vl.resample(SCAN, like=far), ValueError, "wholly outside"),
        (lambda: vl.resample(SCAN, spacing=(1, 2)), ValueError, "does not fit the spatial axes"),
        (lambda: vl.resample(SCAN, spacing=0), ValueError, "^spacing"),
        (lambda: vl.resample(SCAN, spacing="1km"), ValueError, "^spacing: 1km"),
    ]:
        with pytest.raises(error, match=cause):
            wrong()
    vl.write(tmp_path / "a.nii", SCAN)
    np.save(tmp_path / "b.npy", LIKE.data)
    refused(tmp_path, "resample a.nii -o c.nii", 2, "--like", "--spacing")
    refused(tmp_path, "resample a.nii --like b.npy -o c.nii", 2, "--like", "neither a spacing nor an affine")
