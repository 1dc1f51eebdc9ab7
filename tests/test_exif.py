"""A JPEG is turned as viewers turn it."""

import numpy as np
import pytest
from command import voxlane
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import voxlane as vl


def photograph(path, orientation, mode="RGB", endian=">"):
    exif = Image.Exif()
    exif.endian, exif[0x0112] = endian, orientation
    pixels = np.random.default_rng(0).integers(0, 256, (70, 90, 3), "u1")
    Image.fromarray(pixels).convert(mode).save(path, exif=exif, subsampling=0)
    return np.asarray(ImageOps.exif_transpose(Image.open(path)))


@pytest.mark.parametrize(("mode", "endian"), [("L", "<"), ("RGB", ">")])
@pytest.mark.parametrize("orientation", range(10))
def test_each_orientation(tmp_path, orientation, mode, endian):
    shown = photograph(tmp_path / "a.jpg", orientation, mode, endian)
    # Decoders round differently.
    assert_allclose(vl.read(tmp_path / "a.jpg").data, shown.astype(int), atol=3)


def test_the_command_and_folders(tmp_path):
    (tmp_path / "frames").mkdir()
    shown = photograph(tmp_path / "frames/a.jpg", 6)
    voxlane(tmp_path, "convert frames a.npy")
    assert_allclose(np.load(tmp_path / "a.npy")[0], shown.astype(int), atol=3)


def test_damaged_exif_data_leaves_the_picture_as_stored(tmp_path):
    photograph(tmp_path / "a.jpg", 1)
    photograph(tmp_path / "b.jpg", 6)
    (tmp_path / "b.jpg").write_bytes((tmp_path / "b.jpg").read_bytes().replace(b"Exif\0\0MM", b"Exif\0\0??"))
    assert_array_equal(vl.read(tmp_path / "b.jpg").data, vl.read(tmp_path / "a.jpg").data, strict=True)
