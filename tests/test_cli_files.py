"""`voxlane info` and `voxlane convert`, with nibabel and NumPy as the reference readers and writers."""

import gzip
import json
import struct

import nibabel as nib
import numpy as np
import pytest
from command import refused, voxlane

AFFINE = np.array([[0, -1.5, 0, 10], [0.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


def noise(shape, dtype):
    return np.random.default_rng(0).uniform(0, 120, shape).astype(dtype)


def assert_copies_match(folder, source):
    """Check what Voxlane reads from a NIfTI file, and what it writes again, against nibabel."""
    original = nib.load(source)
    voxlane(folder, "convert --force", source, "copy.npy")
    values = np.load(folder / "copy.npy").T
    np.testing.assert_array_equal(values, np.asarray(original.dataobj).astype(values.dtype))

    info = json.loads(voxlane(folder, "info --json", source).stdout)
    assert info["shape"] == list(original.shape[::-1])
    np.testing.assert_allclose(info["spacing"], original.header.get_zooms()[::-1])
    if info["affine"] is not None:
        np.testing.assert_allclose(info["affine"], original.affine, atol=1e-6)

    for name in ["copy.nii.gz", "copy.hdr"]:
        voxlane(folder, "convert --force", source, name)
        copy = nib.load(folder / name, mmap=False)
        np.testing.assert_array_equal(copy.dataobj, values)
        np.testing.assert_array_equal(copy.affine, original.affine)
        np.testing.assert_array_equal(copy.get_qform(), original.get_qform())
        for field in ["sizeof_hdr", "qform_code", "sform_code", "xyzt_units"]:
            assert copy.header[field] == original.header[field], field
    return values


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nib.Nifti1Image, "a.nii"),
        (nib.Nifti1Image, "a.nii.gz"),
        (nib.Nifti1Pair, "a.hdr"),
        (nib.Nifti1Pair, "a.img.gz"),
        (nib.Nifti2Image, "a.nii.gz"),
        (nib.Nifti2Pair, "a.img"),
    ],
)
@pytest.mark.parametrize("scaled", [False, True])
def test_every_kind_of_nifti(tmp_path, kind, name, order, scaled):
    image = kind(noise((5, 6, 7, 2), "f8" if scaled else "i2"), AFFINE, kind.header_class(endianness=order))
    image.set_data_dtype("i2")
    image.header.set_xyzt_units("micron", "msec")
    image.to_filename(tmp_path / name)
    stored = nib.load(tmp_path / name)
    assert (stored.header.endianness, stored.dataobj.slope != 1) == (order, scaled)
    assert assert_copies_match(tmp_path, tmp_path / name).dtype == ("f4" if scaled else "i2")


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_of_nifti_placed_by_its_qform(tmp_path, dtype):
    image = nib.Nifti1Image(noise((3, 4, 5), dtype), None, dtype=dtype)
    image.set_qform(AFFINE @ np.diag([1, 1, -1, 1]), code=1)
    image.to_filename(tmp_path / "a.nii")
    assert assert_copies_match(tmp_path, tmp_path / "a.nii").dtype == dtype


@pytest.mark.parametrize(
    "name",
    [
        "formats/big_endian_i16.nii",
        "formats/f32_be_nan.nii",
        "formats/nifti1_extension.nii",
        "formats/nifti2_extensions.nii.gz",
        "formats/pair.hdr",
        "formats/pair.img",
        "formats/scl_slope_4d.nii",
        "real/fmri_crop_4d.nii.gz",
    ],
)
def test_files_from_other_programs(tmp_path, data_dir, name):
    assert_copies_match(tmp_path, data_dir.resolve() / name)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "<f2", ">f4", "<u8", ">f8"])
def test_npy_in_small_pieces(tmp_path, dtype, order):
    array = np.asarray(noise((30, 50, 70), "u1").astype(dtype), order=order)
    np.save(tmp_path / "a.npy", array)
    voxlane(tmp_path, "convert a.npy b.npy --memory 64K --threads 1")
    copy = np.load(tmp_path / "b.npy")
    assert copy.dtype == array.dtype.newbyteorder("=")
    np.testing.assert_array_equal(copy, array)


def test_info_for_people(tmp_path):
    image = nib.Nifti1Image(noise((5, 6, 7, 2), "i2"), AFFINE)
    image.header.set_xyzt_units("mm", "sec")
    image.to_filename(tmp_path / "a.nii")
    shown = voxlane(tmp_path, "info a.nii").stdout
    for phrase in ["NIfTI-1", "t, z, y, x", "2 x 7 x 6 x 5", "1 s x 3 mm x 1.5 mm x 0.5 mm", "i16", "-20"]:
        assert phrase in shown


def claiming_terabytes(whole):
    return whole[:42] + struct.pack("=3h", 30000, 30000, 30000) + whole[48:]


@pytest.mark.parametrize("line", ["convert bad.nii out.npy", "local bad.nii -r 1 -s mean -o out.nii --preview out.png"])
@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda whole: whole[:-1], "truncated"),
        (lambda whole: whole[:100], "truncated"),
        (lambda whole: gzip.compress(whole)[:-100], "truncated"),
        (claiming_terabytes, "54000000000352 bytes"),
        (lambda whole: gzip.compress(claiming_terabytes(whole)), "54000000000352 bytes"),
        (lambda whole: b"", "empty"),
        (lambda whole: b"<html>Not found</html>", "no known format"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, line, damage, phrase):
    whole = nib.Nifti1Image(noise((20, 20, 20), "i2"), AFFINE).to_bytes()
    (tmp_path / "bad.nii").write_bytes(damage(whole))
    refused(tmp_path, line, 1, "bad.nii", phrase)


def test_outputs_replace_only_what_they_may(tmp_path):
    nib.Nifti1Pair(noise((3, 4, 5), "u1"), AFFINE).to_filename(tmp_path / "a.hdr")
    (tmp_path / "b.npy").write_text("precious")
    refused(tmp_path, "convert a.hdr b.npy", 1, "b.npy", "--force")
    for name in ["a.hdr", "./a.img", f"../{tmp_path.name}/a.hdr"]:
        refused(tmp_path, f"convert a.hdr {name} --force", 2, "would replace an input")
    refused(tmp_path, "convert a.hdr b.doc", 2, "b.doc", ".nii.gz")
    refused(tmp_path, "convert a.hdr missing/b.npy", 1, "folder does not exist")
    refused(tmp_path, "convert missing.nii c.npy", 1, "missing.nii", "no such file")
    done = voxlane(tmp_path, "convert a.hdr b.npy --force --quiet")
    assert done.stdout + done.stderr == ""
    assert np.load(tmp_path / "b.npy").shape == (5, 4, 3)
