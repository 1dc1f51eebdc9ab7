"""FITS, with astropy as the reference."""

import gzip

import numpy as np
import pytest
from command import voxlane
from numpy.testing import assert_allclose, assert_array_equal
from test_scans import check, refuses

import voxlane as vl

fits = pytest.importorskip("astropy.io.fits")

SHAPE = (3, 37, 70)


def noise(dtype, shape=SHAPE):
    """Values of the whole range, with a smooth and a flat part, as codecs treat each in their own way."""
    chance, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind == "f":
        values = chance.normal(100, 20, shape).astype(dtype)
    else:
        values = np.frombuffer(chance.bytes(np.prod(shape) * dtype.itemsize), dtype).reshape(shape).copy()
    values[..., 10:20, :] = chance.poisson(50, values[..., 10:20, :].shape)
    values[..., 15, 7] = 127
    values[..., 20:30, :] = 3
    return values


def by_astropy(path, index):
    array = fits.getdata(path, index, memmap=False)
    return array.astype(array.dtype.newbyteorder("="))


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_every_type(dtype, name, tmp_path):
    fits.writeto(tmp_path / name, noise(dtype))
    image = check(tmp_path / name, noise(dtype), "zyx")
    assert (image.spacing, image.unit, image.affine) == ((1, 1, 1), None, None)


@pytest.mark.parametrize("cards", [{"BSCALE": 0.25, "BZERO": -8}, {"BLANK": 3}, {"BLANK": 3, "BSCALE": 2, "BZERO": 1}])
@pytest.mark.parametrize("dtype", ["i2", "i4"])
def test_scale_and_blank(dtype, cards, tmp_path):
    image = fits.PrimaryHDU(noise(dtype))
    image.header.update(cards)
    image.writeto(tmp_path / "a.fits")
    assert np.isnan(check(tmp_path / "a.fits", by_astropy(tmp_path / "a.fits", 0)).data).any() == ("BLANK" in cards)


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
def test_each_image_is_a_series(name, tmp_path):
    table = fits.BinTableHDU.from_columns([fits.Column("a", "PJ()", array=[[1, 2], [3] * 999])])
    images = [noise("i2", (30, 9)), noise("f4"), noise("u1")]
    named = [fits.ImageHDU(images[0], name="SCI"), fits.ImageHDU(images[1], name="SCI", ver=2)]
    fits.HDUList([fits.PrimaryHDU(), table, *named, fits.CompImageHDU(images[2], name="DQ")]).writeto(tmp_path / name)
    refuses(tmp_path / name, '"SCI,2" (3 x 37 x 70 of f32 in HDU 3)')
    for series, expected in [(0, images[0]), ("SCI,2", images[1]), ("DQ", images[2])]:
        check(tmp_path / name, expected, series=series)
    voxlane(tmp_path, f"convert {name} b.npy --series DQ")
    assert_array_equal(np.load(tmp_path / "b.npy"), images[2])


@pytest.mark.parametrize("tile", [None, (2, 16, 33)])
@pytest.mark.parametrize("codec", ["RICE_1", "GZIP_1", "GZIP_2", "NOCOMPRESS"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "u4"])
def test_tiles_of_integers(dtype, codec, tile, tmp_path):
    fits.CompImageHDU(noise(dtype), compression_type=codec, tile_shape=tile).writeto(tmp_path / "a.fits")
    check(tmp_path / "a.fits", noise(dtype))


@pytest.mark.parametrize(("method", "level"), [(-1, 16), (1, 16), (2, 4), (-1, 0)])
@pytest.mark.parametrize("codec", ["RICE_1", "GZIP_1", "GZIP_2"])
@pytest.mark.parametrize(("dtype", "tile"), [("f4", None), ("f8", None), ("f4", (110, 210))])
def test_tiles_of_floats(dtype, tile, codec, method, level, tmp_path):
    values = noise(dtype, (120, 210))
    values[1, 2:4] = np.nan, 0
    options = {"quantize_method": method, "quantize_level": level, "dither_seed": 9990, "tile_shape": tile}
    codec = "GZIP_2" if level == 0 and codec == "RICE_1" else codec
    fits.CompImageHDU(values, compression_type=codec, **options).writeto(tmp_path / "a.fits")
    check(tmp_path / "a.fits", by_astropy(tmp_path / "a.fits", 1))


def test_a_blank_in_tiles(tmp_path):
    image = fits.CompImageHDU(noise("i2"))
    image.header["BLANK"] = 3
    image.writeto(tmp_path / "a.fits")
    check(tmp_path / "a.fits", np.where(noise("i2") == 3, np.nan, noise("i2")).astype("f4"))


SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN"}
STEPS = {"CDELT1": -2, "CDELT2": 3}


@pytest.mark.parametrize(
    ("cards", "axes", "spacing", "unit"),
    [
        ({**SKY, **STEPS, "CTYPE3": "FREQ", "CDELT3": 1e6, "CUNIT3": "Hz"}, "cyx", (1, 3, 2), "deg"),
        ({**SKY, "CD1_1": -3, "CD2_1": 4, "CD1_2": 8, "CD2_2": 6, "CDELT1": 7}, "zyx", (1, 10, 5), "deg"),
        ({**STEPS, "PC1_1": 0, "PC1_2": 1, "PC2_1": 1, "PC2_2": 0}, "zyx", (1, 2, 3), None),
        (
            {**STEPS, "CDELT3": 0.5, "CUNIT1": "Angstrom", "CUNIT2": "Angstrom", "CUNIT3": "nm"},
            "zyx",
            (5, 3, 2),
            "angstrom",
        ),
        ({**STEPS, "CTYPE3": "TIME", "CDELT3": 4}, "tyx", (4, 3, 2), None),
        ({**STEPS, "CUNIT1": "nm", "CUNIT2": "arcsec"}, "zyx", (1, 1, 1), None),
        ({**SKY, "CDELT1": 0, "CDELT2": 3}, "zyx", (1, 1, 1), None),
        (SKY, "zyx", (1, 1, 1), None),
    ],
)
def test_axes_and_spacing(cards, axes, spacing, unit, tmp_path):
    fits.writeto(tmp_path / "a.fits", noise("u1"), fits.Header(cards))
    image = vl.open(tmp_path / "a.fits")
    assert (image.axes, image.unit, image.time_unit) == (axes, unit, "s" if "t" in axes else None)
    assert_allclose(image.spacing, spacing)


def test_what_is_refused(tmp_path):
    for codec in ["HCOMPRESS_1", "PLIO_1"]:
        fits.CompImageHDU(noise("u1", (40, 40)), compression_type=codec).writeto(tmp_path / f"{codec}.fits")
        refuses(tmp_path / f"{codec}.fits", f'"{codec}" is not supported')
    groups = fits.GroupData(noise("f4"), parnames=["u"], pardata=[np.arange(3.0)], bitpix=-32)
    fits.GroupsHDU(groups).writeto(tmp_path / "groups.fits")
    refuses(tmp_path / "groups.fits", "random groups")
    fits.BinTableHDU.from_columns([fits.Column("a", "J", array=[1])]).writeto(tmp_path / "table.fits")
    refuses(tmp_path / "table.fits", "without an image")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_damaged_file_is_refused(pack, tmp_path):
    fits.HDUList([fits.PrimaryHDU(noise("u1")), fits.ImageHDU(noise("u1"))]).writeto(path := tmp_path / "a.fits")
    whole = path.read_bytes()
    for damaged in [whole[:400], whole[:5000], whole[:11600], whole.replace(b"            70", b"70000000000000")]:
        path.write_bytes(pack(damaged))
        refuses(path, "truncated or damaged")
