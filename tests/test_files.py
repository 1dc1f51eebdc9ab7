"""`vl.read` and `vl.write`. The formats themselves are tested through the command."""

import pickle

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl

AFFINE = np.array([[0, -0.5, 0, 10], [0.25, 0, 0, -3], [0, 0, 2, 7], [0, 0, 0, 1]])
VALUES = np.arange(2 * 3 * 4 * 5, dtype="i2").reshape(2, 3, 4, 5)


@pytest.fixture
def image(tmp_path):
    scan = nibabel.Nifti1Image(VALUES.T, AFFINE)
    scan.header.set_xyzt_units("mm", "sec")
    nibabel.save(scan, tmp_path / "scan.nii.gz")
    return vl.read(tmp_path / "scan.nii.gz")


def test_read(image):
    assert (image.axes, image.spacing, image.unit, image.time_unit) == ("tzyx", (1, 2, 0.5, 0.25), "mm", "s")
    assert image.data.flags.c_contiguous and image.data.flags.writeable
    assert_array_equal(image.data, VALUES, strict=True)
    assert_array_equal(image.affine, AFFINE)
    assert_array_equal(vl.local(image, "max", radius=1), vl.local(VALUES, "max", radius=1))


def test_geometry_is_carried_to_results(image, tmp_path):
    image = pickle.loads(pickle.dumps(image))
    for result in [VALUES / 3, VALUES[0], VALUES[:1, :, :, ::-1]]:
        vl.write(tmp_path / "out.nii", result, like=image)
        written = nibabel.load(tmp_path / "out.nii")
        assert_array_equal(written.affine, AFFINE)
        assert_array_equal(np.asarray(written.dataobj).T, result)


def test_spacing_without_a_model(tmp_path, image):
    vl.write(tmp_path / "a.nii", VALUES[0], spacing=(3, 0.5, 0.25), unit="um")
    written = nibabel.load(tmp_path / "a.nii").header
    assert (written.get_zooms(), written.get_xyzt_units()[0]) == ((0.25, 0.5, 3), "micron")
    vl.write(tmp_path / "b.nii", image, spacing=(1, 4, 1, 0.5))
    assert_allclose(nibabel.load(tmp_path / "b.nii").affine, AFFINE * [2, 2, 2, 1])
    assert_allclose(vl.read(tmp_path / "b.nii").spacing, (1, 4, 1, 0.5))


def test_npy(tmp_path):
    vl.write(str(tmp_path / "a.npy"), VALUES.astype(">f4").T)
    assert_array_equal(np.load(tmp_path / "a.npy"), VALUES.T)
    assert vl.read(tmp_path / "a.npy").axes == "qzyx"


def test_failures_name_the_file_and_leave_nothing(image, tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        vl.read(tmp_path / "missing.nii")
    (tmp_path / "cut.nii.gz").write_bytes((tmp_path / "scan.nii.gz").read_bytes()[:-30])
    with pytest.raises(ValueError, match="cut"):
        vl.read(tmp_path / "cut.nii.gz")
    with pytest.raises(ValueError, match=r"like: .*\(2, 3, 4, 5\)"):
        vl.write(tmp_path / "out.nii", VALUES.T, like=image)
    with pytest.raises(ValueError, match="doc"):
        vl.write(tmp_path / "out.doc", VALUES)
    with pytest.raises(FileExistsError, match="scan"):
        vl.write(tmp_path / "scan.nii.gz", VALUES, overwrite=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.nii.gz", "scan.nii.gz"]
