"""NRRD, MRC and NIfTI's axes through the command, with pynrrd, mrcfile and nibabel as the references."""

import gzip
import io
import json
import struct

import mrcfile
import nibabel as nib
import nrrd
import numpy as np
import pytest
from command import refused, voxlane

AFFINE = np.array([[0, -1.5, 0, 10], [0.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])
LPS = np.diag([-1, -1, 1, 1])


def noise(shape, dtype):
    return np.random.default_rng(0).uniform(0, 120, shape).astype(dtype)


def check(folder, source, expected):
    """Check the elements and type that Voxlane reads, and return its `info`."""
    voxlane(folder, "convert --force", source, "out.npy")
    native = expected.astype(expected.dtype.newbyteorder("="))
    np.testing.assert_array_equal(np.load(folder / "out.npy"), native, strict=True)
    return json.loads(voxlane(folder, "info --json", source).stdout)


def nrrd_affine(header):
    affine = np.eye(4)
    directions = np.array(header["space directions"], float)
    affine[:3, :3] = directions[~np.isnan(directions[:, 0])].T
    affine[:3, 3] = header["space origin"]
    assert header["space"] == "left-posterior-superior"
    return LPS @ affine


def save_labelled(path, array, axes):
    header = {"labels": list(axes[::-1]), "spacings": ["xyztc".index(letter) + 2 for letter in axes[::-1]]}
    nrrd.write(str(path), array, header, index_order="C")


@pytest.mark.parametrize(
    "name",
    [
        "formats/ascii_2d.nrrd",
        "formats/ball_detached.nhdr",
        "formats/ball_gzip.nrrd",
        "real/mri_tumour.nrrd",
        "real/mri_tumour_label.nrrd",
    ],
)
def test_nrrd_from_other_programs(tmp_path, data_dir, name):
    array, header = nrrd.read(str(data_dir / name), index_order="C")
    info = check(tmp_path, data_dir.resolve() / name, array)
    if "space" in header:
        np.testing.assert_array_equal(info["affine"], nrrd_affine(header))
        assert info["unit"] == "mm"
    else:
        assert info["spacing"] == list(header["spacings"][::-1])


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
@pytest.mark.parametrize(("encoding", "dtype"), [("raw", ">i2"), ("gzip", "<f8"), ("gzip", "i1"), ("ascii", "u8")])
def test_nrrd_encodings(tmp_path, name, encoding, dtype):
    array = noise((40, 50, 30), dtype)
    nrrd.write(str(tmp_path / name), array, {"encoding": encoding, "own": "a: b"}, index_order="C")
    assert check(tmp_path, name, array)["shape"] == [40, 50, 30]
    voxlane(tmp_path, f"convert {name} small.npy --memory 64K")
    np.testing.assert_array_equal(np.load(tmp_path / "small.npy"), array)


@pytest.mark.parametrize(
    ("fields", "pack"),
    [
        ("encoding: raw\nline skip: 2\nbyte skip: 3", lambda data: b"one\ntwo\nabc" + data),
        ("encoding: raw\nbyte skip: -1", lambda data: b"anything" + data),
        ("encoding: gz\nlineskip: 1\nbyteskip: 3", lambda data: b"one\n" + gzip.compress(b"abc" + data)),
    ],
)
def test_nrrd_skips(tmp_path, fields, pack):
    array = noise((2, 3), "u1")
    header = f"NRRD0005\ntype: uchar\ndimension: 2\nsizes: 3 2\n{fields}\n".replace("\n", "\r\n").encode()
    (tmp_path / "a.nrrd").write_bytes(header + b"\r\n" + pack(array.tobytes()))
    (tmp_path / "b.nhdr").write_bytes(header + b"data file: the data.npy")
    (tmp_path / "the data.npy").write_bytes(pack(array.tobytes()))
    check(tmp_path, "a.nrrd", array)
    check(tmp_path, "b.nhdr", array)
    assert "would replace an input" in voxlane(tmp_path, "convert --force b.nhdr", "the data.npy", status=2).stderr


@pytest.mark.parametrize(("space", "signs"), [("RAS", [1, 1]), ("left-anterior-superior", [-1, 1]), ("LPS", [-1, -1])])
def test_nrrd_spaces_reach_nifti(tmp_path, space, signs):
    array, own = noise((3, 4, 5, 2), "f4"), np.diag([*signs, 1, 1]) @ AFFINE
    header = {
        "space": space,
        "kinds": ["2-vector", "domain", "domain", "domain"],
        "space directions": np.vstack([np.full(3, np.nan), own[:3, :3].T]),
        "space origin": own[:3, 3],
    }
    nrrd.write(str(tmp_path / "a.nrrd"), array, header, index_order="C")
    voxlane(tmp_path, "convert a.nrrd b.nii")
    image = nib.load(tmp_path / "b.nii")
    np.testing.assert_array_equal(image.affine, AFFINE)
    np.testing.assert_array_equal(image.dataobj, array.transpose(2, 1, 0, 3)[:, :, :, None])


@pytest.mark.parametrize("name", ["b.nrrd", "b.nhdr"])
@pytest.mark.parametrize(("flag", "encoding"), [("", "raw"), ("--compress", "gzip")])
def test_nifti_to_nrrd_and_back(tmp_path, name, flag, encoding):
    array = noise((5, 6, 7, 2), "i2")
    image = nib.Nifti1Image(array, AFFINE)
    image.header.set_xyzt_units("micron", "msec")
    image.header.set_zooms([0.5, 1.5, 3, 40])
    image.to_filename(tmp_path / "a.nii")
    voxlane(tmp_path, f"convert a.nii {name} {flag}")
    copy, header = nrrd.read(str(tmp_path / name))
    np.testing.assert_array_equal(copy, array, strict=True)
    np.testing.assert_array_equal(nrrd_affine(header), AFFINE)
    assert header["encoding"] == encoding
    voxlane(tmp_path, f"convert {name} c.nii")
    back = nib.load(tmp_path / "c.nii")
    np.testing.assert_array_equal(back.dataobj, array)
    np.testing.assert_array_equal(back.affine, AFFINE)
    assert (back.header.get_zooms(), back.header.get_xyzt_units()) == ((0.5, 1.5, 3, 40), ("micron", "msec"))


@pytest.mark.parametrize("axes", ["tyx", "zcyx", "tzcyx", "yxc", "xyz"])
def test_nifti_puts_each_axis_in_its_place(tmp_path, axes):
    array = noise(range(2, 2 + len(axes)), "u1")
    save_labelled(tmp_path / "a.nrrd", array, axes)
    voxlane(tmp_path, "convert a.nrrd b.nii")
    image = nib.load(tmp_path / "b.nii")
    letters = "xyztc"[: max(map("xyztc".index, axes)) + 1]
    assert image.shape == tuple(array.shape[axes.index(letter)] if letter in axes else 1 for letter in letters)
    assert image.header.get_zooms() == tuple(i + 2 if letter in axes else 1 for i, letter in enumerate(letters))
    expected = array.transpose([axes.index(letter) for letter in letters if letter in axes])
    np.testing.assert_array_equal(np.squeeze(image.dataobj), expected)


@pytest.mark.parametrize(
    ("fields", "data", "phrase"),
    [
        ("sizes: 3 2\nencoding: raw", b"12345", "truncated"),
        ("sizes: 3000000 2000000\nencoding: gzip", gzip.compress(b"123456"), "6000000000000 bytes"),
        ("sizes: 3 2\nencoding: gzip", gzip.compress(b"123456")[:-9], "truncated"),
        ("sizes: 99999999999999 99999999999999\nencoding: ascii", b"1", "truncated"),
        ("sizes: 3 2\nencoding: ascii", b"1 2 3 4 5 300", '"300", is no u8'),
        ("sizes: 3 2\nencoding: ascii", b"100 200 100 200", "4 of its 6"),
        ("sizes: 3 2\nencoding: hex", b"", '"hex" is not supported'),
        ("sizes: 3\nencoding: raw", b"123", '"sizes"'),
        ("sizes: 3 2\nencoding: raw\nline skip: 99999999999", b"123456", "99999999999 lines"),
        ("sizes: 3 2\nencoding: raw\ndata file: gone.raw", b"", "gone.raw"),
    ],
    ids=range(10),
)
def test_a_bad_nrrd_is_refused(tmp_path, fields, data, phrase):
    (tmp_path / "bad.nrrd").write_bytes(f"NRRD0004\ntype: uint8\ndimension: 2\n{fields}\n\n".encode() + data)
    refused(tmp_path, "convert bad.nrrd out.npy", 1, "bad.nrrd", phrase)


def test_mrc_from_emdb(tmp_path, data_dir):
    source = data_dir.resolve() / "formats/emd3197.map"
    info = check(tmp_path, source, mrcfile.read(source))
    assert (info["spacing"], info["unit"]) == ([11.4] * 3, "angstrom")
    assert info["affine"][0] == [11.4, 0, 0, -22.8]


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("i1", (4, 5)), (">i2", (3, 4, 5)), (">f4", (3, 4, 5)), ("u2", (2, 3, 4, 5)), ("f2", (3, 4, 5))],
)
def test_mrc_modes(tmp_path, dtype, shape):
    array = noise(shape, dtype)
    with mrcfile.new(tmp_path / "a.mrc", array) as file:
        file.set_extended_header(np.zeros(24, "V1"))
        file.voxel_size = (2, 3, 4)
    assert check(tmp_path, "a.mrc", array)["spacing"] == [1, 4, 3, 2][-len(shape) :]
    whole = (tmp_path / "a.mrc").read_bytes()
    (tmp_path / "old").write_bytes(gzip.compress(whole[:208] + bytes(8) + whole[216:]))
    check(tmp_path, "old", array)


def test_mrc_with_other_axes_reaches_every_format(tmp_path):
    array = noise((3, 4, 5), "f4")
    with mrcfile.new(tmp_path / "a.map", array) as file:
        header = file.header
        header.mapc, header.mapr, header.maps = 3, 1, 2
        header.mx, header.my, header.mz = 4, 3, 5
        header.nxstart, header.nystart, header.nzstart = 1, 2, 3
        file.voxel_size = (2, 3, 4)
    assert check(tmp_path, "a.map", array)["spacing"] == [3, 2, 4]
    affine = np.array([[2, 0, 0, 4], [0, 3, 0, 9], [0, 0, 4, 4], [0, 0, 0, 1]])
    for name in ["b.nii", "b.nrrd", "b.mrc"]:
        voxlane(tmp_path, "convert a.map", name)
        info = check(tmp_path, name, array.transpose(2, 0, 1))
        scale, unit = (1e-4, "um") if name == "b.nii" else (1, "angstrom")
        np.testing.assert_allclose(info["affine"][:3], affine[:3] * scale, rtol=1e-6)
        assert info["unit"] == unit


@pytest.mark.parametrize(
    ("axes", "dtype", "stored"), [("yx", "u1", "u2"), ("zyx", "f4", "f4"), ("tyx", "i1", "i1"), ("tzyx", "i4", "f4")]
)
def test_written_mrc_is_valid(tmp_path, axes, dtype, stored):
    array = noise((2, 30, 40, 50)[-len(axes) :], dtype)
    save_labelled(tmp_path / "a.nrrd", array, axes)
    voxlane(tmp_path, "convert a.nrrd b.mrc --memory 64K")
    assert mrcfile.validate(tmp_path / "b.mrc", report := io.StringIO()), report.getvalue()
    with mrcfile.open(tmp_path / "b.mrc") as file:
        np.testing.assert_array_equal(file.data, array.astype(stored), strict=True)
        assert file.voxel_size.item()[:2] == (2, 3)
        assert file.is_volume() == (axes == "zyx")
        statistics = [file.header[name] for name in ["dmin", "dmax", "dmean", "rms"]]
        np.testing.assert_allclose(statistics, [array.min(), array.max(), array.mean(), array.std()], rtol=1e-5)


def test_mrc_refuses_what_it_cannot_hold(tmp_path):
    np.save(tmp_path / "a.npy", np.full((2, 3), 0.1))
    save_labelled(tmp_path / "a.nrrd", noise((2, 2, 2, 2), "i2"), "tcyx")
    assert "lossy" in voxlane(tmp_path, "convert a.npy b.mrc", status=2).stderr
    refused(tmp_path, "convert a.nrrd b.mrc", 2, "no place for the axis")


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda whole: whole[:-1], "truncated"),
        (lambda whole: whole[:500], "truncated"),
        (lambda whole: struct.pack("=3i", *[2**31 - 1] * 3) + whole[12:], "2147483647"),
        (lambda whole: struct.pack("=i", -5) + whole[4:], "-5"),
        (lambda whole: whole[:12] + struct.pack("=i", 4) + whole[16:], "mode 4 (complex)"),
        (lambda whole: bytes(len(whole)), "no known format"),
    ],
)
def test_a_bad_mrc_is_refused(tmp_path, damage, phrase):
    mrcfile.write(tmp_path / "bad.mrc", noise((3, 4, 5), "f4"))
    (tmp_path / "bad.mrc").write_bytes(damage((tmp_path / "bad.mrc").read_bytes()))
    refused(tmp_path, "convert bad.mrc out.npy", 1, "bad.mrc", phrase)
