"""TIFF through the command, with tifffile as the reference reader and writer."""

import json
import struct
import zlib

import nibabel as nib
import numpy as np
import pytest
import tifffile
from command import refused, voxlane

TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
GREY = {"photometric": "minisblack"}
RGB = {"photometric": "rgb"}


def noise(shape, dtype="u2"):
    return np.random.default_rng(0).uniform(0, 120 if np.dtype(dtype).itemsize == 1 else 30000, shape).astype(dtype)


def info(folder, name="a.tif"):
    return json.loads(voxlane(folder, "info --json", name).stdout)


def assert_reads(folder, expected, name="a.tif", flags=""):
    voxlane(folder, f"convert --force {flags}", name, "out.npy")
    np.testing.assert_array_equal(np.load(folder / "out.npy"), expected, strict=True)


def overwrite(path, **tags):
    with tifffile.TiffFile(path, mode="r+") as file:
        for name, value in tags.items():
            file.pages[0].tags[name].overwrite(value)


def test_real_files(tmp_path, data_dir):
    paths = sorted(data_dir.rglob("*.tif"))
    assert paths
    for path in paths:
        with tifffile.TiffFile(path) as file:
            assert_reads(tmp_path, file.asarray(), path)
            assert info(tmp_path, path)["axes"] == file.series[0].axes.replace("S", "C").replace("I", "Z").lower()
    cells = info(tmp_path, data_dir / "real/fluor_brain_cells.tif")
    assert (cells["spacing"], cells["unit"]) == ([5, 2, 2], "um")


@pytest.mark.parametrize("layout", [{"rowsperstrip": 7}, {"tile": (16, 32), "byteorder": ">", "bigtiff": True}])
@pytest.mark.parametrize(
    ("dtype", "compression", "predictor"),
    [
        ("i8", None, None),
        ("u2", "packbits", None),
        ("u1", "lzw", 2),
        ("i2", "zlib", 2),
        ("u4", "zstd", 2),
        ("f4", "lzw", 3),
        ("f8", "zlib", 3),
    ],
)
def test_codecs(tmp_path, layout, dtype, compression, predictor):
    values = noise((2, 37, 45, 3), dtype)
    tifffile.imwrite(tmp_path / "a.tif", values, compression=compression, predictor=predictor, **layout, **RGB)
    assert_reads(tmp_path, values)


@pytest.mark.parametrize(
    ("shape", "options", "axes"),
    [
        ((5, 6, 7), {"metadata": None}, "zyx"),
        ((2, 5, 6, 7), {}, "qzyx"),
        ((1, 5, 1, 7), {}, "qzyx"),
        ((5, 6, 7), {"metadata": {"axes": "TYX"}}, "tyx"),
        ((2, 3, 20, 40), {**RGB, "planarconfig": "separate", "tile": (16, 16)}, "zcyx"),
        ((20, 1), {"tile": (16, 16)}, "yx"),
        ((9,), {"photometric": None}, "x"),
        ((2, 5, 4, 6, 7), {"imagej": True}, "tzcyx"),
        ((2, 6, 7, 3), {**RGB, "imagej": True}, "cyxq"),
        ((2, 1, 5, 6, 7), {"ome": True, "metadata": {"axes": "CTZYX"}}, "czyx"),
        ((2, 5, 6, 7, 3), {**RGB, "ome": True, "metadata": {"axes": "ZTYXS"}}, "ztyxc"),
    ],
)
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_shapes_and_axes(tmp_path, shape, options, axes, compression):
    tifffile.imwrite(tmp_path / "a.tif", noise(shape, "u1"), compression=compression, **{**GREY, **options})
    assert_reads(tmp_path, tifffile.imread(tmp_path / "a.tif"))
    assert info(tmp_path)["axes"] == axes


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (noise((9, 13)) > 15000, {}),
        *[(noise((9, 13)) % 2**bits, {"bitspersample": bits}) for bits in (10, 12, 14)],
        (noise((9, 13), "u1") % 16, {"bitspersample": 4}),
        (noise((9, 13), "u1"), {"photometric": "miniswhite"}),
    ],
)
def test_values_are_the_stored_ones(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    assert_reads(tmp_path, values)


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_pages_between_thumbnails_in_small_boxes(tmp_path, compression):
    values = noise((4, 400, 500))
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for page in values:
            file.write(page[::8, ::8], subfiletype=1, metadata=None)
            file.write(page, metadata=None, compression=compression)
    assert_reads(tmp_path, values, flags="--memory 1M")


def test_imagej_stack_with_one_directory(tmp_path):
    values, metadata = noise((2, 5, 6, 7)), {"axes": "TZYX", "spacing": 3, "unit": "micron", "finterval": 0.25}
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, values, imagej=True, truncate=True, byteorder=">", resolution=(4, 2), metadata=metadata)
    assert_reads(tmp_path, values)
    found = info(tmp_path)
    assert (found["spacing"], found["unit"], found["time_unit"]) == ([0.25, 3, 0.5, 0.25], "um", "s")
    path.write_bytes(path.read_bytes()[:-100])
    refused(tmp_path, "info a.tif", 1, "a.tif", "[2, 5, 6, 7]", "truncated")


def write_ome(folder, planes, inside):
    sizes = 'SizeX="7" SizeY="6" SizeZ="2" SizeC="1" SizeT="1" PhysicalSizeX="0.5" PhysicalSizeZ="2000"'
    pixels = f'<Pixels DimensionOrder="XYZCT" Type="uint16" {sizes} PhysicalSizeZUnit="nm">{inside}</Pixels>'
    xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:1"><Image>{pixels}</Image></OME>'
    tifffile.imwrite(folder / "a.tif", planes, description=xml, metadata=None, **GREY)


def test_ome_planes_and_units(tmp_path):
    planes = noise((3, 6, 7))
    write_ome(tmp_path, planes, '<TiffData IFD="2"/><TiffData IFD="0" FirstZ="1"><UUID>urn:uuid:1</UUID></TiffData>')
    assert_reads(tmp_path, planes[[2, 0]])
    found = info(tmp_path)
    assert (found["spacing"], found["unit"]) == ([2, 1, 0.5], "um")


@pytest.mark.parametrize(
    ("inside", "phrase"),
    [
        ('<TiffData FirstZ="1"><UUID FileName="b.tif">urn:uuid:2</UUID></TiffData>', 'set of files, with "b.tif"'),
        ('<TiffData IFD="0"/>', "plane 1 of 2 no page"),
        ('<a b="/>">' * 50000, "nested"),
    ],
    ids=["set", "gap", "deep"],
)
def test_ome_refusals(tmp_path, inside, phrase):
    write_ome(tmp_path, noise((2, 6, 7)), inside)
    refused(tmp_path, "convert a.tif b.npy --series 0", 1, "a.tif", phrase)


@pytest.mark.parametrize(
    ("tags", "phrase"),
    [
        ({"ImageWidth": 4_000_000_000}, "cannot hold"),
        ({"ImageLength": 4_000_000_000}, "but lists 1"),
        ({"ImageWidth": 0}, "claims"),
        ({"Compression": 7}, "16-bit JPEG compression"),
        ({"Compression": 34712}, "JPEG 2000 compression"),
        ({"Compression": 5}, "cannot be decoded"),
        ({"ImageDescription": "ImageJ=1\nslices=9"}, "needs 9 pages"),
    ],
)
def test_wrong_tags(tmp_path, tags, phrase):
    tifffile.imwrite(tmp_path / "a.tif", noise((6, 7)), compression="zlib")
    overwrite(tmp_path / "a.tif", **tags)
    refused(tmp_path, "convert a.tif b.npy", 1, "a.tif", phrase)


def test_a_loop_of_directories(tmp_path):
    (tmp_path / "a.tif").write_bytes(b"II*\0" + struct.pack("<IHHHIII", 8, 1, 256, 4, 1, 5, 8))
    refused(tmp_path, "info a.tif", 1, "loop")


def test_a_strip_is_inflated_no_further_than_its_page(tmp_path):
    bomb = zlib.compress(bytes(20 << 20))
    tifffile.imwrite(tmp_path / "a.tif", iter([bomb]), shape=(6, 7), dtype="u1", compression="zlib")
    assert_reads(tmp_path, np.zeros((6, 7), "u1"))


@pytest.mark.parametrize(("dtype", "flags"), [(dtype, ["", "--compress"][i % 2]) for i, dtype in enumerate(TYPES)])
def test_every_type_is_written(tmp_path, dtype, flags):
    values = noise((3, 300, 250), dtype)
    np.save(tmp_path / "a.npy", values)
    voxlane(tmp_path, f"convert a.npy a.tif --memory 1M {flags}")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.is_imagej, file.series[0].axes, file.pages[0].compression) == (True, "ZYX", 8 if flags else 1)
        np.testing.assert_array_equal(file.asarray(), values, strict=True)
    assert_reads(tmp_path, values)


@pytest.mark.parametrize("shape", [(), (9,), (1, 6, 7), (5, 6, 1), (2, 5, 6, 7), (2, 1, 3, 5, 6, 7)])
def test_every_shape_comes_back(tmp_path, shape):
    values = noise(shape)
    np.save(tmp_path / "a.npy", values)
    voxlane(tmp_path, "convert a.npy a.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif").squeeze(), values.squeeze())
    assert_reads(tmp_path, values)
    assert info(tmp_path)["axes"] == info(tmp_path, "a.npy")["axes"]


@pytest.mark.parametrize(
    ("axes", "name", "written"),
    [
        ("CZYX", "b.tif", "ZCYX"),
        ("TYXS", "b.tif", "TYXS"),
        ("CZYX", "b.ome.tif", "CZYX"),
        ("TYXS", "b.ome.tif", "TYXS"),
    ],
)
def test_channels_are_written(tmp_path, axes, name, written):
    values = noise((2, 5, 6, 3), "u1")
    tifffile.imwrite(tmp_path / "a.tif", values, metadata={"axes": axes}, **(RGB if "S" in axes else GREY))
    voxlane(tmp_path, "convert a.tif", name)
    with tifffile.TiffFile(tmp_path / name) as file:
        assert (file.series[0].axes, file.is_ome) == (written, "ome" in name)
        np.testing.assert_array_equal(file.asarray(), values.transpose([axes.index(axis) for axis in written]))


def test_geometry_survives_until_another_program_changes_it(tmp_path):
    affine = np.array([[0, -0.3, 0, 10], [0.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])
    image = nib.Nifti1Image(noise((5, 6, 7)), affine)
    image.header.set_xyzt_units("micron")
    image.to_filename(tmp_path / "a.nii")
    for name in ["a.tif", "a.ome.tif"]:
        voxlane(tmp_path, "convert a.nii", name)
        voxlane(tmp_path, "convert --force", name, "b.nii")
        np.testing.assert_array_equal(nib.load(tmp_path / "b.nii").affine, nib.load(tmp_path / "a.nii").affine)
        assert info(tmp_path, name)["spacing"] == info(tmp_path, "a.nii")["spacing"]
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (3, "um")
        np.testing.assert_allclose(file.pages[0].resolution, [2, 1 / 0.3], rtol=1e-6)
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (pixels["PhysicalSizeZ"], pixels["PhysicalSizeX"], pixels["PhysicalSizeXUnit"]) == (3, 0.5, "\xb5m")

    overwrite(tmp_path / "a.tif", XResolution=(4, 1))
    found = info(tmp_path)
    assert (found["affine"], found["spacing"][2]) == (None, 0.25)


@pytest.mark.large
def test_bigtiff_is_written_when_needed(tmp_path):
    values = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "u1", (1025, 2048, 2048))
    values[-1] = last = noise((2048, 2048), "u1")
    values.flush()
    voxlane(tmp_path, "convert a.npy a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.is_bigtiff, file.series[0].shape) == (True, values.shape)
        np.testing.assert_array_equal(file.pages[-1].asarray(), last)
    assert info(tmp_path)["shape"] == list(values.shape)


@pytest.mark.parametrize("shape", [(5, 6, 7), (3, 2, 6, 7)])
def test_frames_written_in_a_loop_are_all_read(tmp_path, shape):
    values = np.arange(np.prod(shape), dtype="u2").reshape(shape)
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for frame in values:
            file.write(frame)
    assert_reads(tmp_path, values)
