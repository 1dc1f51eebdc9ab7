"""TIFFs of several images, levels or files, against tifffile and GDAL."""

import json
import os

import numpy as np
import pytest
import tifffile
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl

GREY = {"photometric": "minisblack"}


def noise(*shape, dtype="u2"):
    return np.random.default_rng(0).integers(0, 250, shape, dtype)


def assert_reads(path, expected, **choice):
    image = vl.read(path, **choice)
    assert_array_equal(image.data, expected, strict=True)
    return image


def test_ome_positions(tmp_path):
    values, path = noise(3, 2, 6, 7), tmp_path / "a.ome.tif"
    with tifffile.TiffWriter(path) as file:
        for number, stack in enumerate(values):
            file.write(stack, metadata={"axes": "ZYX", "Name": f"well {number}", "PhysicalSizeZ": number + 1}, **GREY)
        file.write(values[0, 0, :3, :3], metadata={"Name": "thumbnail"})
    refused(tmp_path, "convert a.ome.tif b.npy", 2, "3 images", '2: "well 2" (2 x 6 x 7 of u16)')
    assert len(json.loads(voxlane(tmp_path, "info --json a.ome.tif --series 0").stdout)["series"]) == 3
    for number in range(3):
        assert assert_reads(path, values[number], series=f"well {number}").spacing[0] == number + 1


@pytest.mark.parametrize("first", [{}, {"imagej": True}, {"metadata": None}, {"tile": (16, 16), "compression": "lzw"}])
def test_appended_frames(tmp_path, first):
    values, path = noise(8, 20, 30), tmp_path / "a.tif"
    tifffile.imwrite(path, values[:5], **first, **GREY)
    tifffile.imwrite(path, values[5:7], append="force", **GREY)
    assert_reads(path, values[:7])
    tifffile.imwrite(path, values[7], append="force", rowsperstrip=3, compression="zlib")
    assert_reads(path, values)
    assert_array_equal(vl.open(path)[4:, 3:19, 5:], values[4:, 3:19, 5:])


def test_pages_added_to_an_ome_tiff_are_offered(tmp_path):
    values, path = noise(7, 6, 8), tmp_path / "a.ome.tif"
    tifffile.imwrite(path, values[:5], **GREY)
    tifffile.imwrite(path, values[5:], append="force", ome=False, **GREY)
    assert_reads(path, values[:5], series=0)
    assert_reads(path, values[5:], series=1)


@pytest.mark.parametrize("metadata", [{}, None])
def test_pages_of_other_kinds_are_series(tmp_path, metadata):
    parts, path = [noise(2, 6, 8), noise(3, 4), noise(6, 8, dtype="u1")], tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as file:
        for part in parts:
            file.write(part, metadata=metadata, **GREY)
        file.write(noise(2, 2), subfiletype=1, metadata=metadata)
    with pytest.raises(ValueError, match="holds 3 images"):
        vl.read(path)
    for number, part in enumerate(parts):
        assert_reads(path, part, series=number)


def test_stacks_that_do_not_continue_each_other_are_series(tmp_path):
    parts, path = [noise(2, 5, 6, 7), noise(3, 2, 6, 7), noise(5, 6, 7)], tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as file:
        for number, part in enumerate(parts):
            file.write(part, truncate=number == 2, **GREY)
    for number, part in enumerate(parts):
        assert_reads(path, part, series=number)


@pytest.mark.parametrize(("name", "subifds"), [("a.ome.tif", 2), ("a.tif", 2), ("a.tif", None)])
def test_pyramids(tmp_path, name, subifds):
    values, path = noise(2, 64, 96), tmp_path / name
    options = {"tile": (16, 16), "resolution": (2e4, 2e4), "resolutionunit": 3, **GREY}
    with tifffile.TiffWriter(path) as file:
        file.write(values, subifds=subifds, metadata={"axes": "CYX", "PhysicalSizeX": 3, "PhysicalSizeY": 3}, **options)
        for step in (2, 4):
            file.write(values[:, ::step, ::step], subfiletype=1, **options)
    finest = assert_reads(path, values)
    for level in (1, 2):
        image = assert_reads(path, values[:, :: 2**level, :: 2**level], level=level)
        assert (image.axes, image.unit) == ("cyx", finest.unit)
        assert_allclose(image.spacing, np.multiply(finest.spacing, [1, 2**level, 2**level]))
    with pytest.raises(ValueError, match="the levels 0 to 2"):
        vl.read(path, level=3)


def test_aperio_slide(tmp_path):
    values, path = noise(128, 192, 3, dtype="u1"), tmp_path / "a.svs"
    options = {"description": "Aperio Image Library\n192x128|AppMag = 20|MPP = 0.5|Left = 1", "metadata": None}
    with tifffile.TiffWriter(path) as file:
        file.write(values, tile=(32, 32), **options)
        file.write(values[::8, ::8], **options)
        file.write(values[::4, ::4], tile=(32, 32), **options)
        file.write(values[:20, :20], subfiletype=1, **options)
    assert assert_reads(path, values).spacing == (0.5, 0.5, 1)
    assert assert_reads(path, tifffile.imread(path, level=1), level=1).spacing == (2, 2, 1)


def test_gdal_overviews(tmp_path):
    rasterio, path = pytest.importorskip("rasterio"), tmp_path / "a.tif"
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -20, 4e6)}
    with rasterio.open(path, "w", "GTiff", 301, 203, 1, dtype="uint16", nodata=7, **place) as file:
        file.write(noise(1, 203, 301))
        file.build_overviews([2, 4])
    for level in (1, 2):
        with rasterio.open(path, overview_level=level - 1) as file:
            image = assert_reads(path, file.read(1, masked=True).astype("f4").filled(np.nan), level=level)
            assert_allclose(image.spacing, file.res[::-1])


def ome(inside, own=""):
    return f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" {own}>{inside}</OME>'


def write_set(folder, values, kind="each"):
    """A file for each time, which all hold the description, or point to the first or to a companion."""
    times, depths, height, width = values.shape
    data = (
        '<TiffData FirstT="{0}" IFD="0" PlaneCount="{1}"><UUID FileName="t{0}.ome.tif">urn:uuid:{0}</UUID></TiffData>'
    )
    sizes = f'SizeX="{width}" SizeY="{height}" SizeZ="{depths}" SizeC="1" SizeT="{times}" PhysicalSizeX="0.5"'
    runs = "".join(data.format(t, depths) for t in range(times))
    image = f'<Image><Pixels DimensionOrder="XYZCT" Type="uint16" {sizes}>{runs}</Pixels></Image>'
    holder = "a.companion.ome" if kind == "companion" else "t0.ome.tif"
    if kind == "companion":
        (folder / holder).write_text(ome(image, 'UUID="urn:uuid:x"'))
    for t, stack in enumerate(values):
        name = f"t{t}.ome.tif"
        inside = image if kind == "each" or name == holder else f'<BinaryOnly MetadataFile="{holder}"/>'
        options = {"compression": "zlib", "byteorder": ">"} if t == 1 else {}
        tifffile.imwrite(
            folder / name, stack, description=ome(inside, f'UUID="urn:uuid:{t}"'), metadata=None, **options, **GREY
        )


@pytest.mark.parametrize("kind", ["each", "first", "companion"])
def test_a_set_opens_from_any_of_its_files(tmp_path, kind):
    values = noise(3, 2, 6, 7)
    write_set(tmp_path, values, kind)
    if kind != "companion":
        assert_array_equal(tifffile.imread(tmp_path / "t0.ome.tif"), values)
    for path in [*tmp_path.iterdir(), tmp_path, tmp_path / "*.tif"]:
        image = assert_reads(path, values)
        assert (image.axes, image.spacing[-1]) == ("tzyx", 0.5)
    refused(tmp_path, "info t[12].ome.tif", 1, "one of a set")
    (tmp_path / "t1.ome.tif").unlink()
    refused(tmp_path, "info t2.ome.tif", 1, '"t1.ome.tif"', "not in its folder")


def test_the_files_of_a_set_are_spared_and_watched(tmp_path):
    values = noise(3, 2, 6, 7)
    write_set(tmp_path, values)
    refused(tmp_path, "gaussian t0.ome.tif --sigma 1 --force -o t2.ome.tif", 2, "t2.ome.tif")
    image = vl.open(tmp_path / "t0.ome.tif")
    tifffile.imwrite(tmp_path / "t2.ome.tif", values[0], **GREY)
    with pytest.raises(ValueError, match=r"t2\.ome\.tif.*has changed"):
        image.read()
    with pytest.raises(ValueError, match=r"t2\.ome\.tif.*UUID"):
        vl.open(tmp_path / "t0.ome.tif")


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files as Linux lists them")
def test_the_files_of_a_set_are_not_held_open(tmp_path):
    write_set(tmp_path, noise(40, 1, 6, 7), "first")
    before = len(os.listdir("/proc/self/fd"))
    image = vl.open(tmp_path / "t0.ome.tif")
    assert_array_equal(image.read().data, noise(40, 6, 7))
    assert len(os.listdir("/proc/self/fd")) <= before + 1


@pytest.mark.parametrize(("axes", "letters"), [("THYX", "tqyx"), ("ZEYX", "zqyx"), ("AZYX", "qzyx")])
def test_ome_modulo_axes(tmp_path, axes, letters):
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(2, 5, 6, 7), metadata={"axes": axes}, **GREY)
    assert assert_reads(tmp_path / "a.ome.tif", tifffile.imread(tmp_path / "a.ome.tif")).axes == letters
