"""What the numbers of a TIFF stand for, and the codecs of scans and photographs."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import voxlane as vl


def noise(*shape, dtype="u1"):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def assert_reads(path, expected, **choice):
    image = vl.read(path, **choice)
    assert_array_equal(image.data, expected, strict=True)
    return image


def calibrated(path, values, lines):
    tifffile.imwrite(path, values, description="ImageJ=1.54f\n" + lines.replace(" ", "\n"), metadata=None)
    return path


def test_imagej_signed(tmp_path):
    values = np.array([[-1000, 40], [-32768, 32767]], "i2")
    stored = (values.astype(int) + 32768).astype("u2")
    for numbers in (stored, values):
        assert_reads(calibrated(tmp_path / "a.tif", numbers, "cf=0 c0=-32768.0 c1=1.0"), values)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize(
    ("lines", "function"),
    [
        ("cf=0 c0=-3 c1=0.5", lambda x: x / 2 - 3),
        ("cf=1 c0=1 c1=2 c2=0.25", lambda x: 1 + 2 * x + x * x / 4),
        ("cf=4 c0=2 c1=1E-4", lambda x: 2 * np.exp(x * 1e-4)),
    ],
)
def test_imagej_functions(tmp_path, dtype, lines, function):
    values = noise(6, 7, dtype=dtype)
    assert_reads(calibrated(tmp_path / "a.tif", values, lines), function(values.astype(float)).astype("f4"))


def test_other_imagej_functions_are_refused(tmp_path):
    with pytest.raises(ValueError, match="calibration function cf=21"):
        vl.open(calibrated(tmp_path / "a.tif", noise(6, 7), "cf=21"))


@pytest.mark.parametrize("kind", [2, 128])
def test_gels(tmp_path, kind):
    tags = [(33445, "I", 1, kind), (33446, "2I", 1, (1, 4))]
    tifffile.imwrite(tmp_path / "a.gel", noise(6, 7, dtype="u2") // 16, extratags=tags, metadata=None)
    assert_reads(tmp_path / "a.gel", (noise(6, 7, dtype="u2") // 16).astype("f4") ** (1 + (kind == 2)) / 4)


def raster(path, values, scales=None, window=None, **options):
    rasterio = pytest.importorskip("rasterio")
    options = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -20, 4e6), **options}
    with rasterio.open(path, "w", "GTiff", *values.shape[::-1], dtype=values.dtype, **options) as file:
        file.write(values[:, :16, :16] if window else values, window=window)
        if scales:
            file.scales, file.offsets = scales, [-5] * len(scales)
    with rasterio.open(path) as file:
        return (file.read(masked=True).astype(float) * file.scales[0] + file.offsets[0]).filled(np.nan)


@pytest.mark.parametrize(("dtype", "nodata"), [("i2", -9999), ("u1", 0), ("f4", np.finfo("f4").min), ("f4", np.nan)])
@pytest.mark.parametrize("scales", [None, [0.5, 0.5]])
def test_gdal_no_data_and_scale(tmp_path, dtype, nodata, scales):
    values = noise(2, 6, 7).astype(dtype)
    values[:, 2] = nodata
    expected = raster(tmp_path / "a.tif", values, scales, nodata=nodata, interleave="band")
    image = assert_reads(tmp_path / "a.tif", expected.astype("f4"))
    assert (image.axes, image.spacing, image.unit) == ("cyx", (1, 20, 10), "m")


@pytest.mark.parametrize("layout", [{"tiled": True, "blockxsize": 16}, {}])
def test_what_gdal_leaves_out_is_no_data(tmp_path, layout):
    options = {"nodata": 9, "sparse_ok": True, "blockysize": 16, "window": ((0, 16), (0, 16)), "crs": "EPSG:4326"}
    expected = raster(tmp_path / "a.tif", noise(1, 40, 40), **options, **layout)[0]
    assert assert_reads(tmp_path / "a.tif", expected.astype("f4")).unit == "degree"
    assert_reads(tmp_path / "a.tif", np.nan_to_num(expected).astype("u1"), labels=True)


def test_bands_of_different_scales_are_refused(tmp_path):
    raster(tmp_path / "a.tif", noise(2, 6, 7), [2, 1])
    with pytest.raises(ValueError, match="bands differ in GDAL's scale"):
        vl.open(tmp_path / "a.tif")


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_palettes(tmp_path, dtype):
    indices, path = noise(2, 6, 7, dtype=dtype), tmp_path / "a.tif"
    colours = noise(3, np.iinfo(dtype).max + 1, dtype="u2")
    tifffile.imwrite(path, indices, photometric="palette", colormap=colours)
    assert assert_reads(path, colours.T[indices]).axes == "zyxc"
    assert_array_equal(vl.open(path)[1:, 2:5, 3:, 1:], colours.T[indices][1:, 2:5, 3:, 1:])
    assert_reads(path, indices, labels=True)


def test_a_palette_for_each_page(tmp_path):
    first, second = (Image.fromarray(picture).quantize(9) for picture in noise(2, 6, 7, 3))
    first.save(tmp_path / "a.tif")
    assert_reads(tmp_path / "a.tif", np.asarray(first.convert("RGB")))
    first.save(tmp_path / "a.tif", save_all=True, append_images=[second])
    assert_reads(tmp_path / "a.tif", np.stack([first, second]), labels=True)
    with pytest.raises(ValueError, match="different palettes"):
        vl.open(tmp_path / "a.tif")


def test_palettes_that_only_show_numbers(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(6, 7), imagej=True, colormap=noise(3, 256, dtype="u2"))
    assert_reads(tmp_path / "a.tif", noise(6, 7))
    tifffile.imwrite(tmp_path / "a.tif", noise(6, 7), colormap=np.tile(np.arange(256, dtype="u2") * 257, (3, 1)))
    assert_reads(tmp_path / "a.tif", noise(6, 7))


@pytest.mark.parametrize("mode", ["YCbCr", "CMYK"])
def test_other_colours_become_rgb(tmp_path, mode):
    picture = Image.frombytes(mode, (7, 6), noise(6, 7, 4).tobytes())
    picture.save(tmp_path / "a.tif")
    # Pillow rounds YCbCr down.
    tolerance = int(mode == "YCbCr")
    assert_allclose(vl.read(tmp_path / "a.tif").data, np.asarray(picture.convert("RGB"), int), atol=tolerance)


def test_lab_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(6, 7, 3), photometric="cielab")
    with pytest.raises(ValueError, match="Lab colours"):
        vl.open(tmp_path / "a.tif")


@pytest.mark.parametrize("layout", [{"rowsperstrip": 16}, {"tile": (32, 48)}])
@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "minisblack"},
        {"photometric": "rgb"},
        {"photometric": "rgb", "subsampling": (1, 1)},
        {"photometric": "rgb", "compressionargs": {"outcolorspace": "rgb"}},
        {"photometric": "rgb", "planarconfig": "separate"},
    ],
)
def test_jpeg(tmp_path, layout, options):
    values = np.asarray(Image.fromarray(noise(5, 6, 3)).resize((70, 50)))
    if options["photometric"] != "rgb" or "planarconfig" in options:
        values = values.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.tif", values, compression="jpeg", **layout, **options)
    assert_reads(tmp_path / "a.tif", tifffile.imread(tmp_path / "a.tif"))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "YCbCr"])
def test_jpeg_with_shared_tables(tmp_path, mode):
    picture = Image.fromarray(noise(5, 6, 3)).resize((70, 50)).convert(mode)
    picture.save(tmp_path / "a.tif", compression="jpeg", strip_size=2000)
    assert_reads(tmp_path / "a.tif", imagecodecs.tiff_decode((tmp_path / "a.tif").read_bytes()))


@pytest.mark.parametrize("fill_order", [1, 2])
@pytest.mark.parametrize(
    ("compression", "options"), [("tiff_ccitt", 0), ("group3", 0), ("group3", 1), ("group3", 5), ("group4", 0)]
)
def test_ccitt(tmp_path, compression, options, fill_order):
    blobs = np.asarray(Image.fromarray(noise(9, 40)).resize((3001, 60))) > 128
    values = np.vstack([blobs, noise(20, 3001) > 128, np.ones((2, 3001), bool), np.zeros((2, 3001), bool), blobs[:1]])
    tags = {266: fill_order, **({292: options} if options else {})}
    Image.fromarray(values).save(tmp_path / "a.tif", compression=compression, tiffinfo=tags, strip_size=20000)
    assert_reads(tmp_path / "a.tif", values)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        lengths = file.pages[0].tags["StripByteCounts"]
        lengths.overwrite([length // 2 for length in lengths.value])
    with pytest.raises(ValueError, match="no valid CCITT code"):
        vl.read(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
@pytest.mark.parametrize("axes", ["yx", "tzyx", "czyx"])
@pytest.mark.parametrize("unit", ["angstrom", "um"])
def test_geometry_and_units_come_back(tmp_path, name, axes, unit):
    shape, spacing = (2, 5, 6, 7)[-len(axes) :], (1, 3, 0.3, 0.7)[-len(axes) :]
    source = vl.Image(noise(*shape), axes=axes, spacing=spacing, unit=unit).sel(
        y=slice(1, None), x=slice(None, None, -1)
    )
    vl.write(tmp_path / name, source)
    image = vl.read(tmp_path / name)
    assert (dict(zip(image.axes, image.spacing, strict=True)), image.unit) == (
        dict(zip(axes, spacing, strict=True)),
        unit,
    )
    assert image.affine[1, 3] != 0
    assert_array_equal(image.affine, source.affine)
    with tifffile.TiffFile(tmp_path / name) as file:
        if unit == "angstrom":
            assert "unit=\\u00C5" in file.pages[0].description or 'Unit="&#197;"' in file.pages[0].description


@pytest.mark.parametrize("unit", ["\\u00C5", "\u00c5", "\u212b"])
def test_angstrom(tmp_path, unit):
    tifffile.imwrite(tmp_path / "a.tif", noise(6, 7), description=f"ImageJ=1\nunit={unit}".encode(), metadata=None)
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(6, 7), metadata={"PhysicalSizeX": 2, "PhysicalSizeXUnit": "\u00c5"})
    assert vl.open(tmp_path / "a.tif").unit == vl.open(tmp_path / "a.ome.tif").unit == "angstrom"


@pytest.mark.parametrize("compress", ["ccittrle", "ccittfax3", "ccittfax4"])
def test_ccitt_in_tiles(tmp_path, compress):
    values = noise(1, 40, 50) >> 7
    raster(tmp_path / "a.tif", values, compress=compress, nbits=1, tiled=True, blockxsize=32, blockysize=16)
    assert_reads(tmp_path / "a.tif", values[0] == 1)
