"""Groups, pyramids, ZIP archives and the codecs of numcodecs, with zarr-python as the reference."""

import json
import lzma
import multiprocessing
import os
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numcodecs
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from test_zarr import V2, edit, info, noise, ome_image, refused, save

import voxlane as vl

pytestmark = pytest.mark.filterwarnings("ignore:Numcodecs codecs", "ignore:Duplicate name")
VALUES = noise((2, 3, 4, 6))

COMPRESSORS = [
    *[{"id": name} for name in ["zlib", "gzip", "bz2", "lzma", "lz4", "zstd", "blosc"]],
    *[{"id": name} for name in ["crc32", "crc32c", "adler32", "fletcher32", "jenkins_lookup3"]],
    *[{"id": "shuffle", "elementsize": size} for size in [1, 2, 3, 4, 8]],
    {"id": "lzma", "format": lzma.FORMAT_ALONE},
    {"id": "lzma", "check": lzma.CHECK_SHA256, "preset": 1},
    {"id": "crc32", "location": "end"},
    {"id": "jenkins_lookup3", "initval": 7},
]
FILTERS = [
    ("i4", {"id": "delta", "dtype": "<i4", "astype": "<i2"}),
    ("u1", {"id": "delta", "dtype": "|u1"}),
    ("u8", {"id": "delta", "dtype": "<u8"}),
    ("f4", {"id": "delta", "dtype": "<f4"}),
    ("f8", {"id": "fixedscaleoffset", "offset": 0.3, "scale": 10, "dtype": "<f8", "astype": "<i2"}),
    ("f4", {"id": "fixedscaleoffset", "offset": -1000, "scale": 7.7, "dtype": "<f4", "astype": "<u2"}),
    ("f4", {"id": "fixedscaleoffset", "offset": 0.1, "scale": 7.7, "dtype": "<f4"}),
    ("i2", {"id": "fixedscaleoffset", "offset": 5, "scale": 0.3, "dtype": "<i2", "astype": "|i1"}),
    ("f8", {"id": "quantize", "digits": 1, "dtype": "<f8"}),
    ("f4", {"id": "bitround", "keepbits": 4}),
    ("f8", {"id": "astype", "encode_dtype": "<f2", "decode_dtype": "<f8"}),
    ("u2", {"id": "astype", "encode_dtype": "<i8", "decode_dtype": "<u2"}),
    ("?", {"id": "packbits"}),
]


def codec(settings, version):
    if version == 2:
        return numcodecs.get_codec(settings)
    return {"name": f"numcodecs.{settings['id']}", "configuration": {k: v for k, v in settings.items() if k != "id"}}


def assert_as_zarr(path):
    expected = zarr.open_array(path, mode="r")[...]
    assert_array_equal(vl.read(path).data, expected.astype(expected.dtype.newbyteorder("=")), strict=True)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("settings", COMPRESSORS, ids=str)
def test_compressors_and_checksums(tmp_path, settings, version):
    save(tmp_path, noise((50, 31), "i4"), chunks=(24, 9), compressors=[codec(settings, version)], zarr_format=version)
    assert_as_zarr(tmp_path)
    chunk = tmp_path / ("0.0" if version == 2 else "c/0/0")
    for content in [chunk.read_bytes()[:-9], b"", bytes(numcodecs.get_codec(settings).encode(bytes(3 << 14)))]:
        chunk.write_bytes(content)
        with pytest.raises((OSError, ValueError), match="should decode to 864 bytes"):
            vl.read(tmp_path)


@pytest.mark.parametrize("name", ["crc32", "crc32c", "adler32", "fletcher32", "jenkins_lookup3"])
def test_checksums_of_any_length(tmp_path, name):
    for length in [1, 11, 12, 13, 24, 70001]:
        save(path := tmp_path / str(length), 255 - noise(length, "u1"), compressors=codec({"id": name}, 2), **V2)
        assert_as_zarr(path)
        (path / "0").write_bytes(bytes(byte ^ (at == 4) for at, byte in enumerate((path / "0").read_bytes())))
        with pytest.raises((OSError, ValueError), match="checksum"):
            vl.read(path)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(("dtype", "settings"), FILTERS, ids=str)
def test_filters(tmp_path, dtype, settings, version):
    values = noise((70, 75), dtype) if dtype == "?" else (noise((70, 75)) * 1.01).astype(dtype)
    save(tmp_path, values, chunks=(61, 37), filters=[codec(settings, version)], zarr_format=version)
    assert_as_zarr(tmp_path)


def test_chains_of_filters(tmp_path):
    packing = numcodecs.FixedScaleOffset(3, 10, ">f4", ">i2")
    chain = [packing, numcodecs.Delta(">i2"), numcodecs.Shuffle(2), numcodecs.Fletcher32()]
    save(tmp_path / "a", noise((9, 8), ">f4"), filters=chain, compressors=numcodecs.BZ2(), order="F", **V2)
    chain = [zarr.codecs.TransposeCodec(order=(1, 2, 0)), codec(FILTERS[0][1], 3)]
    options = {"serializer": zarr.codecs.BytesCodec(endian="big"), "chunks": (2, 3, 4), "shards": (4, 6, 4)}
    save(tmp_path / "b", noise((5, 6, 7), "i4"), filters=chain, **options)
    assert_as_zarr(tmp_path / "a")
    assert_array_equal(vl.read(tmp_path / "b").data, noise((5, 6, 7), "i4"), strict=True)


@pytest.mark.parametrize("settings", [{"id": "zfpy"}, {"id": "lzma", "format": 3}, {"id": "delta", "dtype": "<c8"}])
def test_other_codecs_are_refused_by_name(tmp_path, settings):
    save(tmp_path, noise((4, 4)), **V2)
    edit(tmp_path / ".zarray", compressor=settings)
    with pytest.raises((OSError, ValueError), match=f"{settings['id']}.* is not supported"):
        vl.open(tmp_path)


@pytest.mark.parametrize("version", [2, 3])
def test_levels_and_labels(tmp_path, version, monkeypatch):
    ome_image(path := tmp_path / "a.ome.zarr", version, VALUES)
    zarr.create_group(path / "labels", zarr_format=version)
    ome_image(path / "labels/cells", version, VALUES % 3)
    assert_array_equal(vl.read(path).data, VALUES)
    assert_array_equal(vl.read(path, series="labels/cells", level=1).data, VALUES[..., ::2, ::2] % 3)
    series, levels = info(tmp_path, "a.ome.zarr", "series", "levels")
    assert ([own["name"] for own in series], levels) == (["", "labels/cells"], [[2, 3, 4, 6], [2, 3, 2, 3]])
    monkeypatch.chdir(path / "coarse")
    for coarse in [vl.read(path, level=1), vl.read(path / "coarse"), vl.read(".")]:
        assert_array_equal(coarse.data, VALUES[..., ::2, ::2])
        assert (coarse.axes, tuple(coarse.spacing), coarse.unit) == ("tzyx", (40, 2, 1, 0.5), "um")
    with pytest.raises(ValueError, match="levels 0 to 1"):
        vl.open(path, level=2)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(path / "coarse")
    assert_array_equal(vl.read(path).data, VALUES)
    with pytest.raises((OSError, ValueError), match="coarse"):
        vl.open(path, level=1)


def test_a_level_has_its_own_transformations_and_then_those_of_its_image(tmp_path):
    def steps(scale, shift):
        return [{"type": "scale", "scale": scale}, {"type": "translation", "translation": shift}]

    levels = [{"path": f"s{n}/image", "coordinateTransformations": steps([1 + n, 2 + n], [n, 5])} for n in (0, 1)]
    axes = [{"name": name, "type": "space", "unit": unit} for name, unit in [("y", "nanometer"), ("x", "Å")]]
    image = {"axes": axes, "datasets": levels, "coordinateTransformations": steps([2, 3], [1, 1])}
    group = zarr.create_group(tmp_path, attributes={"multiscales": [image]}, **V2)
    for level in levels:
        group.create_array(level["path"], data=noise((4, 4)) % 2, attributes={"_ARRAY_DIMENSIONS": ["y", "x"]})
    for read in [vl.read(tmp_path, level=1), vl.read(tmp_path / "s1/image")]:
        assert_array_equal(read.data, noise((4, 4)) % 2, strict=True)
        assert (tuple(read.spacing), read.unit, list(read.affine[:2, 3])) == ((40, 9), "angstrom", [16, 30])


def test_plates_and_series(tmp_path):
    plate = zarr.create_group(tmp_path / "a.zarr")
    for number, field in enumerate(fields := ["A/2/0", "A/10/0", "A/10/1", "B/1/0"]):
        plate.require_group(field[:-2])
        ome_image(tmp_path / "a.zarr" / field, 3, VALUES + number)
    assert [own["name"] for own in info(tmp_path, "a.zarr", "series")[0]] == fields
    with pytest.raises(ValueError, match=r'(?s)4 images.*"A/10/1" \(2 x 3 x 4 x 6 of u16\)'):
        vl.open(tmp_path / "a.zarr")
    (tmp_path / "a.zarr/A/2/0/zarr.json").write_text("{")
    for series in [2, "A/10/1"]:
        assert_array_equal(vl.read(tmp_path / "a.zarr", series=series).data, VALUES + 2)


@pytest.mark.parametrize("name", ["b.zarr", "b.ome.zarr"])
@pytest.mark.parametrize(("axes", "unit"), [("yx", "Å"), ("yx", "km"), ("tzyx", "um"), ("czyx", "mm")])
def test_geometry_survives(tmp_path, name, axes, unit):
    affine = np.array([[0, -2, 0, 10], [0.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])
    values, spacing = noise((2, 3, 4, 5)[-len(axes) :]), (7, 3, 2, 0.5)[-len(axes) :]
    vl.write(tmp_path / name, image := vl.Image(values, axes=axes, spacing=spacing, unit=unit, affine=affine))
    again = vl.read(tmp_path / name)
    assert (again.axes, again.spacing, again.unit) == (axes, image.spacing, unit.replace("Å", "angstrom"))
    assert_array_equal(again.affine, affine)


def zipped(folder, path, top="", compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, f"{top}{file.relative_to(folder)}")
    return path


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("top", ["", "data/a.zarr/"])
@pytest.mark.parametrize("options", [V2, {"compressors": None}, {"shards": (8, 12, 12)}], ids=str)
def test_zipped_arrays(tmp_path, options, top, compression):
    array = zarr.create_array(
        tmp_path / "a", shape=(13, 14, 15), chunks=(4, 6, 6), dtype="i2", fill_value=-7, **options
    )
    array[5:, :11] = noise((8, 11, 15))
    image, values = vl.open(zipped(tmp_path / "a", tmp_path / "a.zip", top, compression)), array[...]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(lambda z: np.asarray(image[z, 3:]), range(13))), values[:, 3:], strict=True)


def test_zip_stores_with_rewritten_entries_and_several_images(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    with zarr.storage.ZipStore(tmp_path / "a.zarr.zip", mode="w") as store:
        group = zarr.create_group(store)
        group.create_array("mask", data=VALUES % 2)
        group.create_array("raw", data=VALUES)[1] = 7
        group["raw"].attrs["add_offset"] = 0.5
    assert_array_equal(
        vl.read(tmp_path / "a.zarr.zip", series="raw").data, np.stack([VALUES[0], 0 * VALUES[0] + 7]) + 0.5
    )
    assert [own["name"] for own in info(tmp_path, "a.zarr.zip", "series")[0]] == ["mask", "raw"]
    ome_image(tmp_path / "b", 3, VALUES)
    assert tuple(vl.open(zipped(tmp_path / "b", tmp_path / "b.ozx"), level=1).spacing) == (40, 2, 1, 0.5)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_an_archive(tmp_path):
    save(tmp_path / "a", values := noise((8, 8)), chunks=(2, 8), shards=(4, 8))
    image = vl.open(zipped(tmp_path / "a", tmp_path / "a.zip", "", zipfile.ZIP_DEFLATED))
    assert_array_equal(image[0], values[0])
    child = multiprocessing.get_context("fork").Process(target=lambda: assert_array_equal(image[2:], values[2:]))
    child.start()
    assert_array_equal(image[1:], values[1:])
    child.join(60)
    assert child.exitcode == 0


def test_damaged_and_changed_archives(tmp_path):
    save(tmp_path / "a", values := noise((8, 8)), compressors=None)
    image = vl.open(path := zipped(tmp_path / "a", tmp_path / "a.zip"))
    path.write_bytes(path.read_bytes().replace(values.tobytes(), values[::-1].tobytes()))
    os.utime(path, (1000, 1000))
    with pytest.raises((OSError, ValueError), match="changed"):
        image[0]
    refused(tmp_path, "convert a.zip b.npy", 1, "a.zip", "checksum")
    zipped(tmp_path / "a", path, "", zipfile.ZIP_LZMA)
    refused(tmp_path, "info a.zip", 1, "a.zip", "neither stored nor deflated")


def test_outputs_spare_the_store_that_is_read(tmp_path):
    ome_image(tmp_path / "a.zarr", 3, VALUES)
    zipped(tmp_path / "a.zarr", tmp_path / "z.zarr")
    lines = ["a.zarr/coarse a.zarr", "a.zarr a.zarr --level 1", "a.zarr a.zarr/coarse/b.npy", "z.zarr z.zarr"]
    for line in lines:
        refused(tmp_path, f"convert -f {line}", 2, "would replace an input")
    with pytest.raises(ValueError, match="would replace an input"):
        vl.local(vl.open(tmp_path / "a.zarr/coarse"), "max", size=3, out=tmp_path / "a.zarr", overwrite=True)
    assert "multiscales" in json.loads((tmp_path / "a.zarr/zarr.json").read_text())["attributes"]["ome"]
