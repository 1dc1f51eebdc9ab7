"""The kinds of NIfTI, NRRD, MetaImage and MRC that other programs write, and the formats that are refused by name."""

import bz2
import gzip
import json
import re
import struct
import zlib

import mrcfile
import nibabel as nib
import nrrd
import numpy as np
import pytest
import scipy.io
from command import voxlane
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl

VALUES = np.random.default_rng(0).integers(0, 30000, (4, 5, 7)).astype("i2")


def check(path, expected, axes=None, **options):
    """Check the whole image and a box of it."""
    image = vl.read(path, **options)
    assert_array_equal(image.data, expected, strict=True)
    box = (slice(1, None),) * expected.ndim
    assert_array_equal(np.asarray(vl.open(path, **options)[box]), expected[box])
    assert axes in (None, image.axes)
    return image


def refuses(path, phrase, **options):
    with pytest.raises(ValueError, match=re.escape(phrase)) as caught:
        vl.read(path, **options)
    assert path.name in str(caught.value)


def colours(image):
    array = np.asarray(image.dataobj).T
    return np.stack([array[name] for name in array.dtype.names], -1)


def test_real_rgb_nifti(data_dir):
    check(data_dir / "formats/rgb24.nii", colours(nib.load(data_dir / "formats/rgb24.nii")), "zyxc")


@pytest.mark.parametrize(("names", "shape", "axes"), [("RGB", (4, 5), "yxc"), ("RGBA", (4, 5, 6, 2), "tzyxc")])
def test_colour_nifti(names, shape, axes, tmp_path):
    cells = np.random.default_rng(0).integers(0, 256, (*shape, len(names)), "u1")
    image = nib.Nifti1Image(cells.view([(name, "u1") for name in names])[..., 0], np.diag([2, 3, 4, 1]))
    image.to_filename(tmp_path / "a.nii.gz")
    assert check(tmp_path / "a.nii.gz", colours(image), axes).spacing[-3:] == (3, 2, 1)


def test_vector_nifti(tmp_path):
    image = nib.Nifti1Image(VALUES.reshape(2, 2, 5, 1, 7), np.eye(4))
    image.header.set_intent("vector")
    image.to_filename(tmp_path / "a.nii")
    check(tmp_path / "a.nii", np.asarray(image.dataobj).T, "ctzyx")


def test_nrrd_in_bzip2(tmp_path):
    for name in ["a.nrrd", "a.nhdr"]:
        nrrd.write(str(tmp_path / name), VALUES, {"encoding": "bzip2"}, index_order="C")
        check(tmp_path / name, VALUES)
    header = b"NRRD0004\ntype: uchar\ndimension: 1\nsizes: %d\nencoding: bz2\n\n"
    (tmp_path / "b.nrrd").write_bytes(header % 10**12 + bz2.compress(b"12"))
    refuses(tmp_path / "b.nrrd", "bzip2 cannot hold")
    (tmp_path / "b.nrrd").write_bytes(header % 3 + bz2.compress(b"12"))
    refuses(tmp_path / "b.nrrd", "ends early")


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ("s%02d.gz 3 0 -1", 4),
        ("s%02d.gz 19 0 -1 1", 20),
        ("LIST\ns03.gz\ns02.gz\ns01.gz\ns00.gz", 4),
        ("LIST 3\ns01.gz\ns00.gz", 2),
    ],
)
def test_nrrd_in_several_files(files, count, tmp_path):
    for number, part in enumerate(VALUES.reshape(count, -1)[::-1]):
        (tmp_path / f"s{number:02}.gz").write_bytes(gzip.compress(part.astype(">i2").tobytes()))
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 7 5 {}\nendian: big\nencoding: gzip\ndata file: " + files
    (tmp_path / "a.nhdr").write_text(header.format(4))
    check(tmp_path / "a.nhdr", VALUES)
    (tmp_path / "b.nhdr").write_text(header.format(3))
    refuses(tmp_path / "b.nhdr", "data files for")
    image = vl.open(tmp_path / "a.nhdr")
    (tmp_path / "s00.gz").write_bytes(gzip.compress(bytes(VALUES.nbytes)))
    with pytest.raises(ValueError, match="has changed"):
        np.asarray(image)


def test_nrrd_placed_by_its_axes(tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    header = {"spacings": [2, -3, 4], "axis mins": [10, 20, 30], "centerings": ["cell", "node", "cell"]}
    nrrd.write(str(tmp_path / "a.nrrd"), VALUES, {**header, "old min": -1, "old max": 1}, index_order="C")
    corner = sitk.ReadImage(tmp_path / "a.nrrd").TransformIndexToPhysicalPoint([1, 2, 3])
    assert_allclose(check(tmp_path / "a.nrrd", VALUES).affine @ [1, 2, 3, 1] * [-1, -1, 1, 1], [*corner, 1])


def save_segments(path, layers, segments, axis=-1):
    """Write `layers` as Slicer does. A segment is its name, and in newer files its layer and value."""
    directions, kinds = list(np.eye(3)), ["domain"] * 3
    if len(layers) > 1:
        directions.insert(3 * (axis == 0), np.full(3, np.nan))
        kinds.insert(3 * (axis == 0), "list")
    header = {"space": "left-posterior-superior", "space directions": np.array(directions), "kinds": kinds}
    for number, segment in enumerate(segments):
        header |= {
            f"Segment{number}_{key}": str(v) for key, v in zip(["Name", "Layer", "LabelValue"], segment, strict=False)
        }
    nrrd.write(str(path), np.stack(layers, axis).squeeze(), header, index_order="C")


LABELS = (VALUES % 4).astype("u1")


@pytest.mark.parametrize("axis", [0, -1])
def test_layers_become_one_image_of_labels(axis, tmp_path):
    layers = [np.array([0, 1, 0, 2], "u1")[LABELS], (LABELS == 2).astype("u1")]
    save_segments(path := tmp_path / "a.seg.nrrd", layers, [("liver", 0, 1), ("cyst", 1, 1), ("rib", 0, 2)], axis)
    check(path, np.stack(layers, axis))
    check(path, LABELS, "zyx", labels=True)
    check(path, LABELS * (LABELS != 2), series=0)
    check(path, LABELS * (LABELS == 3), series="rib")
    vl.write(tmp_path / "scan.nii", VALUES, like=vl.open(path, labels=True))
    table = vl.regions(tmp_path / "scan.nii", "sum", labels=path)
    assert list(table["sum"]) == [VALUES[label == LABELS].sum() for label in (1, 2, 3)]
    assert "cyst" in voxlane(tmp_path, "info --json a.seg.nrrd").stdout


def test_segments_keep_values_that_differ(tmp_path):
    layers = [(LABELS == 1) * np.int16(300), (LABELS == 2) * np.int16(7)]
    save_segments(tmp_path / "a.seg.nrrd", layers, [("a", 0, 300), ("b", 1, 7)])
    check(tmp_path / "a.seg.nrrd", sum(layers).astype("u2"), labels=True)
    save_segments(tmp_path / "b.seg.nrrd", [LABELS], [("a", 0, 3), ("b", 0, 1), ("c", 0, 2)])
    check(tmp_path / "b.seg.nrrd", LABELS, labels=True)
    check(tmp_path / "b.seg.nrrd", LABELS * (LABELS == 3), series="a")


def test_older_segmentations_have_a_layer_for_each_segment(tmp_path):
    save_segments(tmp_path / "a.seg.nrrd", [(n == LABELS) * np.uint8(255) for n in (1, 2, 3)], ["a", "b", "c"])
    check(tmp_path / "a.seg.nrrd", LABELS, labels=True)


def test_overlapping_segments_are_never_merged(tmp_path):
    layers = [(least < LABELS).astype("u1") for least in (0, 2)]
    save_segments(tmp_path / "a.seg.nrrd", layers, [("liver", 0, 1), ("tumour", 1, 1)])
    refuses(tmp_path / "a.seg.nrrd", '"liver" and "tumour"', labels=True)
    check(tmp_path / "a.seg.nrrd", 2 * layers[1], series="layer 1")


@pytest.mark.parametrize("name", ["a.mha", "a.mhd"])
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_metaimage_from_itk(dtype, compress, name, tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    sitk.WriteImage(sitk.GetImageFromArray(VALUES.astype(dtype)), tmp_path / name, compress)
    check(tmp_path / name, VALUES.astype(dtype), "zyx")


def save_metaimage(folder, fields, files):
    header = f"NDims = 3\nDimSize = 7 5 4\nElementType = MET_SHORT\n{fields}\n".replace("\n", "\r\n").encode()
    (folder / "a.mhd").write_bytes(header + files.get("", b""))
    for name in files.keys() - {""}:
        (folder / name).write_bytes(files[name])
    return folder / "a.mhd"


STORED = VALUES.astype("<i2").tobytes()
SLICES = {f"s{number + 1}.raw": part.astype("<i2").tobytes() for number, part in enumerate(VALUES)}


@pytest.mark.parametrize(
    ("fields", "files"),
    [
        ("ElementByteOrderMSB = True\nElementDataFile = LOCAL", {"": VALUES.astype(">i2").tobytes()}),
        ("HeaderSize = 3\nElementDataFile = my data.raw", {"my data.raw": b"abc" + STORED}),
        ("HeaderSize = -1\nElementSize = 2 3 4\nElementDataFile = a.raw", {"a.raw": b"abc" + STORED}),
        ("CompressedData = True\nElementDataFile = a.gz", {"a.gz": gzip.compress(STORED)}),
        ("ElementDataFile = LIST 2D\n" + "\n".join(SLICES), SLICES),
        ("ElementDataFile = s%d.raw 1 4 1", SLICES),
        ("Position = 1 2 3\nOrientation = 0 1 0 0 0 1 1 0 0\nElementDataFile = LOCAL", {"": STORED}),
        ("Origin = 1 2 3\nOffset = 4 5 6\nElementSpacing = 1 -2 3\nElementDataFile = LOCAL", {"": STORED}),
        ("ElementToIntensityFunctionSlope = 2\nElementDataFile = LOCAL", {"": STORED}),
    ],
    ids=range(9),
)
def test_metaimage_as_itk_reads_it(fields, files, tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    reference = sitk.ReadImage(path := save_metaimage(tmp_path, fields, files))
    image = check(path, sitk.GetArrayFromImage(reference))
    assert_array_equal(image.data, VALUES)
    assert (image.spacing, image.unit) == (reference.GetSpacing()[::-1], "mm")
    assert_allclose((image.affine @ [1, 2, 3, 1])[:3] * [-1, -1, 1], reference.TransformIndexToPhysicalPoint([1, 2, 3]))


def test_metaimage_as_text(tmp_path):
    text = " ".join(map(str, VALUES.ravel())).encode()
    path = save_metaimage(tmp_path, "BinaryData = False\nDistanceUnits = um\nElementDataFile = LOCAL", {"": text})
    assert check(path, VALUES).unit == "um"


@pytest.mark.parametrize(
    ("fields", "files", "phrase"),
    [
        ("ElementDataFile = LOCAL", {"": STORED[:-1]}, "truncated"),
        ("CompressedData = True\nElementDataFile = LOCAL", {"": zlib.compress(STORED)[:-1] + b"?"}, "damaged"),
        ("ElementDataFile = gone.raw", {}, "gone.raw"),
        ("ElementDataFile = .", {}, "no file"),
        ("ElementDataFile = s%d.raw 1 3 1", SLICES, "3 data files for 4"),
        ("ElementDataFile = s%d.raw 1 4 0", SLICES, "ElementDataFile"),
        ("ObjectType = Tube", {}, "Tube"),
        ("TransformMatrix = 1 0 0\nElementDataFile = LOCAL", {"": STORED}, "TransformMatrix"),
        ("Offset = 0 0 0", {}, "ElementDataFile"),
    ],
    ids=range(9),
)
def test_a_bad_metaimage_is_refused(fields, files, phrase, tmp_path):
    refuses(save_metaimage(tmp_path, fields, files), phrase)


def test_the_data_file_of_a_metaimage_is_spared_and_watched(tmp_path):
    image = vl.open(save_metaimage(tmp_path, "ElementDataFile = data.npy", {"data.npy": STORED}))
    assert "would replace an input" in voxlane(tmp_path, "convert --force a.mhd data.npy", status=2).stderr
    (tmp_path / "data.npy").write_bytes(STORED * 2)
    with pytest.raises(ValueError, match="has changed"):
        np.asarray(image)


def save_mrc(path, stored, **fields):
    """Write bytes as mode 0, and then set fields of the header, which are named by their offsets."""
    mrcfile.write(path, stored.view("i1"), voxel_size=2, overwrite=True)
    whole = bytearray(path.read_bytes())
    for name, packed in fields.items():
        whole[int(name[2:]) : int(name[2:]) + len(packed)] = packed
    path.write_bytes(whole)
    return path


def imod(flags):
    return b"IMOD" + struct.pack("<i", flags)


@pytest.mark.parametrize(
    ("fields", "dtype"),
    [({}, "i1"), ({"at152": imod(0)}, "u1"), ({"at152": imod(1)}, "i1"), ({"at76": struct.pack("<2f", 0, 255)}, "u1")],
)
def test_the_sign_of_mrc_bytes(fields, dtype, tmp_path):
    stored = np.array([[1, 2], [100, 200]], "u1")
    check(save_mrc(tmp_path / "a.mrc", stored, **fields), stored.view(dtype))


@pytest.mark.parametrize(("flags", "version", "sign"), [(0, 0, -1), (4, 0, 1), (0, 20140, 1)])
def test_the_sign_of_imods_origin(flags, version, sign, tmp_path):
    fields = {"at108": struct.pack("<i", version), "at152": imod(flags), "at196": struct.pack("<3f", 1, 2, 3)}
    assert_array_equal(vl.open(save_mrc(tmp_path / "a.mrc", LABELS, **fields)).affine[:3, 3], sign * np.arange(1, 4))


def test_mrc_of_four_bits_and_of_colours(tmp_path):
    pixels = (VALUES[..., :6] % 16).astype("u1")
    packed = pixels[..., ::2] | pixels[..., 1::2] << 4
    check(save_mrc(tmp_path / "a.mrc", packed, at0=struct.pack("<4i", 5, 5, 4, 101)), pixels[..., :5])
    check(save_mrc(tmp_path / "a.mrc", packed, at152=imod(16)), pixels)
    check(save_mrc(tmp_path / "a.mrc", pixels, at0=struct.pack("<4i", 2, 5, 4, 16)), pixels.reshape(4, 5, 2, 3), "zyxc")


def test_a_cell_with_oblique_angles(tmp_path):
    steps = vl.open(save_mrc(tmp_path / "a.mrc", LABELS, at52=struct.pack("<3f", 80, 100, 120))).affine[:3, :3]
    assert_allclose((steps.T @ steps)[[1, 0, 0], [2, 2, 1]], 4 * np.cos(np.radians([80, 100, 120])))


def test_real_deltavision(data_dir):
    path = data_dir / "formats/deltavision.dv"
    image = check(path, pytest.importorskip("mrc").imread(str(path)), "czyx")
    assert (image.spacing, image.unit) == (pytest.approx([1, 0.3, 0.13262, 0.13262]), "um")


@pytest.mark.parametrize(("sequence", "order"), [(0, "<"), (1, ">"), (2, "<")])
def test_deltavision_sequences(sequence, order, tmp_path):
    mrc = pytest.importorskip("mrc")
    axes = ["ctz", "tzc", "tcz"][sequence]
    shape = [{"t": 3, "c": 2, "z": 4}[letter] for letter in axes]
    extended = np.zeros((*shape, 40), f"{order}f4")
    extended[..., 9] = np.array([0, 2, 5])[np.indices(shape)[axes.index("t")]]
    header = bytearray(1024)
    struct.pack_into(f"{order}10i6f3i", header, 0, 6, 5, 24, 0, 0, 0, 0, 1, 1, 1, 0.25, 0.5, 2, 90, 90, 90, 1, 2, 3)
    struct.pack_into(f"{order}ih", header, 92, extended.nbytes, -16224)
    for offset, numbers in {128: (8, 32), 180: (3, sequence), 196: (2, 525)}.items():
        struct.pack_into(f"{order}2h", header, offset, *numbers)
    (tmp_path / "a.dv").write_bytes(header + extended.tobytes() + np.random.default_rng(0).bytes(720))
    image = check(tmp_path / "a.dv", mrc.imread(str(tmp_path / "a.dv")), axes + "yx")
    assert dict(zip(image.axes, image.spacing, strict=True)) == {"t": 2.5, "c": 1, "z": 2, "y": 0.5, "x": 0.25}
    assert (list(image.times), image.time_unit) == ([0, 2, 5], "s")
    assert json.loads(voxlane(tmp_path, "info --json a.dv").stdout)["unit"] == "um"


NUMBERS = b"1 2 3\n4 5 6\n"


@pytest.mark.parametrize(
    ("name", "start", "phrase"),
    [
        ("a.PAR", b"# === DATA DESCRIPTION FILE ======\n", "Philips PAR/REC"),
        ("a.hv", b"!INTERFILE  :=\n", "Interfile"),
        ("a+orig.HEAD", b"\ntype = integer-attribute\nname = DATASET_RANK\n", "AFNI"),
        ("a.v", b"MATRIX72v\0", "ECAT"),
        ("a.vtk", b"# vtk DataFile Version 3.0\n", "VTK"),
        ("a.vti", b'<?xml version="1.0"?>\n<VTKFile type="ImageData">', "VTK"),
        ("a.am", b"# AmiraMesh 3D ASCII 2.0\n", "Amira"),
        ("a.hdr", b"ENVI\nsamples = 3\n", "ENVI"),
        ("visu_pars", b"##TITLE=Parameter List\n", "Bruker"),
        ("2dseq", b"", "Bruker"),
        ("a.nd2", b"\xda\xce\xbe\x0a", "ND2"),
        ("a.czi", b"ZISRAWFILE\0\0", "CZI"),
        ("a.lif", struct.pack("<2iBi", 0x70, 99, 0x2A, 47) + "<LMS".encode("utf-16-le"), "LIF"),
        ("a.oib", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "OIB"),
        ("a.dm3", struct.pack(">3i2BiB", 3, 999, 1, 1, 0, 14, 20), "DM3"),
        ("a.dm4", struct.pack(">iqi2BqB", 4, 999, 1, 1, 0, 14, 21), "DM4"),
        ("a.mrc.bz2", bz2.compress(NUMBERS), "bzip2 -d"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(name, start, phrase, tmp_path):
    (tmp_path / name).write_bytes(start + NUMBERS)
    refuses(tmp_path / name, phrase)
    if data := {"a.PAR": "a.REC", "a+orig.HEAD": "a+orig.BRIK", "a.hdr": "a.img", "a.hv": "a.v"}.get(name):
        (tmp_path / data).write_bytes(NUMBERS)
        refuses(tmp_path / data, phrase)


def test_other_formats_from_their_writers_are_refused_by_name(tmp_path):
    nib.MGHImage(VALUES, np.eye(4)).to_filename(tmp_path / "a.mgz")
    nib.AnalyzeImage(VALUES, np.eye(4)).to_filename(tmp_path / "a.img")
    axes = nib.cifti2.SeriesAxis(0, 1, 2), nib.cifti2.BrainModelAxis.from_mask(np.ones(3), "CORTEX_LEFT")
    nib.Cifti2Image(np.zeros((2, 3), "f4"), axes).to_filename(tmp_path / "a.dtseries.nii")
    scipy.io.savemat(tmp_path / "a.mat", {"a": VALUES})
    with scipy.io.netcdf_file(tmp_path / "a.mnc", "w") as file:
        file.createDimension("xspace", 3)
    for name, phrase in {
        "mgz": "MGH",
        "hdr": "Analyze",
        "dtseries.nii": "CIFTI",
        "mat": "MAT 5",
        "mnc": "MINC",
    }.items():
        refuses(tmp_path / f"a.{name}", phrase)
