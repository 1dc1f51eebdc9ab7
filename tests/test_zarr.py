"""Zarr and OME-Zarr through the command, with zarr-python as the reference reader and writer."""

import json
import os
import signal
import struct
import subprocess
import time

import nibabel as nib
import numcodecs
import numpy as np
import pytest
import zarr
from command import COMMAND, voxlane
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, ShardingCodec, TransposeCodec, ZstdCodec

TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def noise(shape, dtype="u2"):
    return np.random.default_rng(0).integers(0, 2 if dtype == "?" else 120, shape).astype(dtype)


def save(path, values, **options):
    zarr.create_array(path, shape=values.shape, dtype=values.dtype, **options)[...] = values


def load(path):
    return zarr.open_array(path, mode="r")[...]


def read(folder, name):
    voxlane(folder, f"convert --force {name} read.npy")
    return np.load(folder / "read.npy")


def info(folder, name, *fields):
    described = json.loads(voxlane(folder, f"info --json {name}").stdout)
    return [described[field] for field in fields]


def tree(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def refused(folder, line, status, *phrases):
    """Check that `line` fails with a message that holds `phrases`, and changes nothing at any depth."""
    before = tree(folder)
    message = voxlane(folder, line, status=status).stderr
    assert all(phrase in message for phrase in phrases), message
    assert tree(folder) == before


def edit(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def grid(*chunk):
    return {"name": "regular", "configuration": {"chunk_shape": chunk}}


V2 = {"zarr_format": 2}
INDEX_FIRST = ShardingCodec(chunk_shape=(2, 2, 3), index_location="start", index_codecs=[BytesCodec()])
LAYOUTS = {
    "v2 blosc": V2 | {"compressors": numcodecs.Blosc("lz4")},
    "v2 bitshuffle": V2 | {"compressors": numcodecs.Blosc("zstd", shuffle=2)},
    "v2 zstd": V2 | {"compressors": numcodecs.Zstd()},
    "v2 gzip": V2 | {"compressors": numcodecs.GZip()},
    "v2 zlib F": V2 | {"compressors": numcodecs.Zlib(), "order": "F"},
    "v2 big-endian": V2 | {"compressors": None, "dtype": ">i2"},
    "v2 slashes": V2 | {"chunk_key_encoding": {"name": "v2", "separator": "/"}},
    "zstd": {},
    "blosc": {"compressors": BloscCodec()},
    "gzip crc32c": {"compressors": [GzipCodec(), Crc32cCodec()]},
    "big-endian": {"compressors": None, "serializer": BytesCodec(endian="big")},
    "transposed": {"filters": [TransposeCodec(order=(1, 2, 0))]},
    "dots": {"chunk_key_encoding": {"name": "default", "separator": "."}},
    "v2 keys": {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    "shards": {"shards": (8, 12, 12)},
    "index first": {"serializer": INDEX_FIRST, "compressors": None},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reads_every_layout_with_missing_chunks(tmp_path, layout):
    options = {"shape": (13, 14, 15), "chunks": (4, 6, 6), "dtype": "i2", "fill_value": -7} | LAYOUTS[layout]
    array = zarr.create_array(tmp_path / "a.zarr", **options)
    array[5:, :11] = noise((8, 11, 15))
    np.testing.assert_array_equal(read(tmp_path, "a.zarr"), array[...].astype("i2"), strict=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_in_and_out(tmp_path, dtype):
    kind = np.dtype(dtype).kind
    fill = {"b": True, "f": np.nan}[kind] if kind in "bf" else np.iinfo(dtype).max
    for version in (2, 3):
        options = {"shape": (5, 7), "chunks": (2, 4), "dtype": dtype, "fill_value": fill, "zarr_format": version}
        array = zarr.create_array(tmp_path / f"{version}.zarr", **options)
        array[:3] = noise((3, 7), dtype)
        voxlane(tmp_path, f"convert -f {version}.zarr out.zarr")
        np.testing.assert_array_equal(load(tmp_path / "out.zarr"), array[...], strict=True)


def test_names_of_axes(tmp_path):
    save(tmp_path / "a.zarr", noise((2, 3, 4)), dimension_names=["Y", "X", "channel"])
    save(tmp_path / "b.zarr", noise((2, 3, 4)), attributes={"_ARRAY_DIMENSIONS": ["time", "lat", "lon"]}, **V2)
    edit(tmp_path / "b.zarr/.zattrs", missing=np.nan, note='say "NaN"')
    assert info(tmp_path, "a.zarr", "format", "axes") == ["Zarr", "yxc"]
    assert info(tmp_path, "b.zarr", "axes") == ["tyx"]


def ome_image(path, version, values):
    axes = [{"name": "t", "type": "time", "unit": "millisecond"}, {"name": "z", "type": "space", "unit": "nanometer"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    steps = [{"type": "scale", "scale": [1, 2000, 0.5, 0.25]}, {"type": "translation", "translation": [0, 3000, 2, 1]}]
    levels = [{"path": "fine", "coordinateTransformations": steps}, {"path": "coarse"}]
    image = {"axes": axes, "datasets": levels, "coordinateTransformations": [{"type": "scale", "scale": [40, 1, 1, 1]}]}
    attributes = {"multiscales": [image]} if version == 2 else {"ome": {"version": "0.5", "multiscales": [image]}}
    zarr.create_group(path, zarr_format=version, attributes=attributes)
    save(path / "fine", values, zarr_format=version)
    save(path / "coarse", values[..., ::2, ::2], zarr_format=version)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_images_and_series(tmp_path, version):
    values = noise((2, 3, 4, 6))
    zarr.create_group(tmp_path / "a.zarr", zarr_format=version, attributes={"bioformats2raw.layout": 3})
    zarr.create_group(tmp_path / "a.zarr/OME", zarr_format=version)
    ome_image(tmp_path / "a.zarr/0", version, values)
    for name in ["a.zarr", "a.zarr/0"]:
        np.testing.assert_array_equal(read(tmp_path, name), values)
        described = info(tmp_path, name, "format", "axes", "spacing", "unit", "time_unit")
        assert described == ["OME-Zarr", "tzyx", [40, 2, 0.5, 0.25], "um", "ms"]
    assert info(tmp_path, "a.zarr", "affine") == [[[0.25, 0, 0, 1], [0, 0.5, 0, 2], [0, 0, 2, 3], [0, 0, 0, 1]]]
    ome_image(tmp_path / "a.zarr/1", version, values)
    refused(tmp_path, "convert a.zarr b.npy", 2, "2 images", '0: "0"', '1: "1"')


def test_plain_groups(tmp_path):
    group = zarr.create_group(tmp_path / "a.zarr")
    refused(tmp_path, "info a.zarr", 1, "no array")
    group.create_array("scans/raw", data=noise((3, 4)))
    np.testing.assert_array_equal(read(tmp_path, "a.zarr"), noise((3, 4)))
    refused(tmp_path, "convert -f a.zarr/scans/raw a.zarr", 2, "would replace an input")
    group.create_array("mask", data=noise((3, 4)))
    refused(tmp_path, "convert a.zarr b.npy", 2, '"mask"', '"scans/raw"', "--series")


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({"shape": [2**40, 2**40]}, "cannot be right"),
        ({"shape": [-1, 4]}, "shape cannot be [-1,4]"),
        ({"chunk_grid": grid(0, 4)}, "chunk_shape cannot be [0,4]"),
        ({"chunk_grid": grid(30000, 30000)}, "far larger than the shape"),
        ({"shape": [10**6] * 2, "chunk_grid": grid(10**6, 10**6)}, "2 GiB"),
        ({"chunk_grid": grid(8, 8)}, "128 bytes (it holds 32)"),
        ({"data_type": "complex64"}, "complex64"),
        ({"fill_value": -1}, "fill_value of u16 cannot be -1"),
        ({"codecs": [{"name": "bytes"}, {"name": "numcodecs.pcodec"}]}, "pcodec"),
        ({"codecs": [{"name": "transpose", "configuration": {"order": [0, 2]}}]}, "[0,2]"),
        ({"attributes": {"voxlane": {"version": 99}}}, "upgrade"),
        ({"zarr_format": 4}, "zarr_format 4"),
    ],
)
def test_bad_metadata(tmp_path, fields, phrase):
    save(tmp_path / "a.zarr", noise((4, 4)))
    edit(tmp_path / "a.zarr/zarr.json", **fields)
    refused(tmp_path, "convert a.zarr out.npy", 1, "a.zarr", phrase)


@pytest.mark.parametrize("codec", [numcodecs.Zstd(), numcodecs.GZip(), numcodecs.Zlib(), numcodecs.Blosc("zstd")])
def test_bombs_and_torn_chunks(tmp_path, codec):
    save(tmp_path / "a.zarr", noise((20, 20)), compressors=codec, **V2)
    chunk = tmp_path / "a.zarr/0.0"
    for content, phrase in [(chunk.read_bytes()[:-20], ""), (b"", ""), (codec.encode(bytes(8 << 20)), "(it ")]:
        chunk.write_bytes(content)
        refused(tmp_path, "convert a.zarr out.zarr", 1, "0.0", "800 bytes", phrase)


def test_damaged_shards(tmp_path):
    save(tmp_path / "a.zarr", noise((4, 4)), chunks=(2, 2), shards=(4, 4))
    shard = tmp_path / "a.zarr/c/0/0"
    shard.write_bytes(shard.read_bytes()[:-1])
    refused(tmp_path, "convert a.zarr out.npy", 1, "index is wrong")
    save(tmp_path / "b.zarr", noise((2, 2, 3)), serializer=INDEX_FIRST, compressors=None)
    for entry, phrase in [((16, 2**60), "encoded"), ((2**64 - 2, 24), "beyond")]:
        (tmp_path / "b.zarr/c/0/0/0").write_bytes(struct.pack("<2Q", *entry) + bytes(24))
        refused(tmp_path, "convert b.zarr out.npy", 1, phrase)


@pytest.mark.parametrize(("name", "level"), [("out.zarr", ""), ("out.ome.zarr", "0")])
def test_geometry_comes_back(tmp_path, name, level):
    affine = np.array([[0, -1.5, 0, 10], [0.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])
    image = nib.Nifti1Image(noise((5, 6, 7, 2)), affine)
    image.header.set_xyzt_units("micron", "msec")
    image.to_filename(tmp_path / "a.nii")
    voxlane(tmp_path, f"convert a.nii {name}/")
    np.testing.assert_array_equal(load(tmp_path / name / level), noise((5, 6, 7, 2)).T)
    fields = ["axes", "spacing", "unit", "time_unit", "affine"]
    assert info(tmp_path, name, *fields) == info(tmp_path, "a.nii", *fields)
    assert names(tmp_path) == ["a.nii", name]


def test_ome_output(tmp_path):
    save(tmp_path / "a.zarr", noise((5, 6, 3)), dimension_names=list("yxc"))
    voxlane(tmp_path, "convert a.zarr a.ome.zarr")
    array = zarr.open_group(tmp_path / "a.ome.zarr")["0"]
    assert array.metadata.dimension_names == tuple("cyx")
    np.testing.assert_array_equal(array[...], noise((5, 6, 3)).transpose(2, 0, 1))

    ome_image(tmp_path / "b.zarr", 2, noise((2, 3, 4, 6)))
    voxlane(tmp_path, "convert b.zarr b.ome.zarr")
    group = zarr.open_group(tmp_path / "b.ome.zarr")
    ome = group.attrs["ome"]
    (image,) = ome["multiscales"]
    assert (ome["version"], [axis["unit"] for axis in image["axes"]]) == ("0.5", ["millisecond"] + ["micrometer"] * 3)
    scale, translation = image["datasets"][0]["coordinateTransformations"]
    assert (scale["scale"], translation["translation"]) == ([40, 2, 0.5, 0.25], [0, 3, 2, 1])
    scale["scale"][1] = 9
    group.attrs["ome"] = ome
    assert info(tmp_path, "b.ome.zarr", "spacing") == [[40, 9, 0.5, 0.25]]


@pytest.mark.parametrize(
    ("shape", "chunk"), [((70, 65, 130), (64, 64, 64)), ((600, 1100), (512, 512)), ((3,), (4,)), ((0, 3), (1, 4))]
)
def test_chunks_do_not_depend_on_type_or_compression(tmp_path, shape, chunk):
    np.save(tmp_path / "a.npy", noise(shape, "u1"))
    for flags, codecs in [("", (ZstdCodec(level=1, checksum=True),)), ("--compress=false --output-dtype f32", ())]:
        voxlane(tmp_path, f"convert -f a.npy out.zarr {flags}")
        array = zarr.open_array(tmp_path / "out.zarr")
        assert (array.chunks, array.compressors) == (chunk, codecs)
        np.testing.assert_array_equal(array[...], noise(shape, "u1"))


def test_a_tiny_budget_gives_the_same_files(tmp_path):
    np.save(tmp_path / "a.npy", noise((67, 70, 75), "u1"))
    voxlane(tmp_path, "local a.npy --size 1,1,3 -s max -o whole.npy")
    voxlane(tmp_path, "convert whole.npy whole.zarr")
    voxlane(tmp_path, "local a.npy --size 1,1,3 -s max -o cut.zarr --memory 1M")
    assert tree(tmp_path / "cut.zarr") == tree(tmp_path / "whole.zarr")
    np.testing.assert_array_equal(load(tmp_path / "cut.zarr"), np.load(tmp_path / "whole.npy"))


def test_only_zarr_is_replaced_and_only_on_request(tmp_path):
    np.save(tmp_path / "a.npy", noise((3, 4)))
    save(tmp_path / "old.zarr", noise((9, 9)), **V2)
    refused(tmp_path, "convert a.npy old.zarr", 1, "--force")
    voxlane(tmp_path, "convert -f a.npy old.zarr")
    assert (names(tmp_path), names(tmp_path / "old.zarr")) == (["a.npy", "old.zarr"], ["c", "zarr.json"])
    for folder in ["notes.zarr", "new.zarr.unfinished"]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "thesis.txt").write_text("the only copy")
    refused(tmp_path, "convert -f a.npy notes.zarr", 1, "not a Zarr folder")
    refused(tmp_path, "convert -f a.npy new.zarr", 1, "new.zarr.unfinished", "taken")
    refused(tmp_path, "convert a.npy nowhere/new.zarr", 1, "create it first")


def fill_the_disk(folder, line):
    """Run `line` on a.npy, of whose four chunks only the last is too large to be written. Returns the values."""
    import resource

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    values = np.ones((256, 64, 64), "u1")
    values[192:] = noise((64, 64, 64))
    np.save(folder / "a.npy", values)
    words = [*COMMAND, *line.split()]
    done = subprocess.run(words, cwd=folder, preexec_fn=limit, capture_output=True, timeout=120, check=False)
    assert (done.returncode, b"too large" in done.stderr) == (1, True), done.stderr
    return values


@posix
def test_a_failed_write_spares_the_earlier_output_and_can_be_resumed(tmp_path):
    save(tmp_path / "out.zarr", noise((9, 9)))
    earlier = tree(tmp_path / "out.zarr")
    values = fill_the_disk(tmp_path, "convert -f a.npy out.zarr")
    assert tree(tmp_path / "out.zarr") == earlier
    assert not list((tmp_path / "out.zarr.unfinished").rglob("zarr.json"))

    chunks = tmp_path / "out.zarr.unfinished/chunks/c"
    os.utime(chunks / "0/0/0", (1000, 1000))
    (chunks / "1/0/0").write_bytes((chunks / "1/0/0").read_bytes()[::-1])
    (chunks / "2/0/0").unlink()
    with (tmp_path / "out.zarr.unfinished/voxlane-journal").open("ab") as journal:
        journal.write(b"\n3 17\xff")
    voxlane(tmp_path, "convert -f a.npy out.zarr --resume")
    np.testing.assert_array_equal(load(tmp_path / "out.zarr"), values)
    assert (tmp_path / "out.zarr/c/0/0/0").stat().st_mtime == 1000
    assert names(tmp_path) == ["a.npy", "out.zarr"]


@posix
def test_unfinished_work_is_not_mixed_or_lost(tmp_path):
    import fcntl

    values = fill_the_disk(tmp_path, "convert a.npy out.zarr")
    refused(tmp_path, "convert a.npy out.zarr", 2, "--resume", "--force")
    refused(tmp_path, "convert a.npy out.zarr --resume --output-dtype u16", 2, "type: u8", "type: u16")
    refused(tmp_path, "convert a.npy out.zarr --resume --compress=false -f", 2, "compress: false")
    with (tmp_path / "out.zarr.unfinished/voxlane-journal").open() as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        refused(tmp_path, "convert -f a.npy out.zarr", 1, "another job")
    np.save(tmp_path / "a.npy", values + 1)
    os.utime(tmp_path / "a.npy", (1000, 1000))
    refused(tmp_path, "convert a.npy out.zarr --resume", 2, "--resume", "input: ")
    voxlane(tmp_path, "convert -f a.npy out.zarr")
    np.testing.assert_array_equal(load(tmp_path / "out.zarr"), values + 1)
    assert names(tmp_path) == ["a.npy", "out.zarr"]


@posix
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_an_interrupted_job_resumes_to_the_same_bits(tmp_path, how):
    np.save(tmp_path / "a.npy", noise((1024, 64, 64), "u1"))
    line = "local a.npy --size 1,1,3 -s max --memory 2M --threads 1 --device cpu --resume -o"
    journal = tmp_path / "out.zarr.unfinished/voxlane-journal"
    with subprocess.Popen([*COMMAND, *line.split(), "out.zarr"], cwd=tmp_path, stderr=subprocess.DEVNULL) as job:
        try:
            # The job runs only in short steps, so that it cannot end while this process is kept waiting.
            while not (journal.exists() and b"\n" in journal.read_bytes()):
                assert job.poll() is None
                job.send_signal(signal.SIGCONT)
                time.sleep(0.001)
                job.send_signal(signal.SIGSTOP)
            job.send_signal(getattr(signal, how))
        finally:
            job.send_signal(signal.SIGCONT)
    assert names(tmp_path) == ["a.npy", "out.zarr.unfinished"]
    assert not list(tmp_path.rglob("zarr.json"))
    refused(tmp_path, line.replace("1,1,3", "1,1,5") + " out.zarr", 2, "--resume", "run the job as it was")
    voxlane(tmp_path, line, "out.zarr")
    voxlane(tmp_path, line, "whole.zarr")
    assert tree(tmp_path / "out.zarr") == tree(tmp_path / "whole.zarr")
    assert names(tmp_path) == ["a.npy", "out.zarr", "whole.zarr"]
