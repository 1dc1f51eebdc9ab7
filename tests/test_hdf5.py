"""HDF5's datasets, layouts, filters and links, against h5py."""

import ctypes
import gzip
import json
import os
import pickle

import numpy as np
import pytest
from command import voxlane
from numpy.testing import assert_array_equal
from process import python

import voxlane as vl

h5py = pytest.importorskip("h5py")

VERSIONS = ["earliest", "v108", "v110", "latest"]
SHAPE = (7, 33, 41)


def numbers(dtype="u2", shape=SHAPE):
    """Values that compress, and that use every byte."""
    return (np.random.default_rng(0).integers(-3, 9, shape) * 0x0102030405060709 % 1000003 - 5000).astype(dtype)


def save(path, libver=None, userblock_size=None, **dataset):
    with h5py.File(path, "w", libver=libver, userblock_size=userblock_size) as file:
        file.create_dataset("group/image", **dataset)
    return path


def check(path, name="group/image"):
    """Compare the whole and a box with h5py's."""
    with h5py.File(path) as file:
        expected = file[name][()]
    image = vl.open(path, series=name)
    assert image.dtype == expected.dtype.newbyteorder("=")
    assert_array_equal(image.read().data, expected)
    box = tuple(slice(size // 3, size - size // 5) for size in expected.shape)
    assert_array_equal(image[box], expected[box])


def listed(path):
    return [series["name"] for series in json.loads(voxlane(path.parent, f"info --json {path.name}").stdout)["series"]]


def with_settings(file, settings, values, kind=None):
    kind = kind or h5py.h5t.py_create(values.dtype)
    h5py.h5d.create(file.id, b"image", kind, h5py.h5s.create_simple(values.shape), settings)
    file["image"][...] = values


@pytest.mark.parametrize("chunks", [None, (2, 16, 16)])
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "u2", "i4", ">u4", ">i8", "u8", "f2", ">f2", ">f4", "f8"])
def test_types(tmp_path, dtype, chunks):
    check(save(tmp_path / "a.h5", data=(numbers("i8") % 20011 - 900).astype(dtype), chunks=chunks))


def test_one_image_opens_without_a_name_and_its_axes_are_guessed(tmp_path):
    image = vl.read(save(tmp_path / "no ending", data=numbers(shape=(2, *SHAPE))))
    assert (image.axes, image.spacing, image.unit) == ("qzyx", (1, 1, 1, 1), None)
    assert "HDF5" in voxlane(tmp_path, "info", "no ending").stdout


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_enumerations_and_named_types_are_integers(tmp_path, libver):
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        file["kind"] = h5py.enum_dtype({"air": 0, "bone": 300}, ">i2")
        file.create_dataset("image", data=300 * np.eye(4, dtype="i2"), dtype=file["kind"])
        file["image"].attrs.create("usual", 300, dtype=file["kind"])
        file["image"].attrs["rare"] = np.array([1j])
        file["image"].attrs["nothing"] = h5py.Empty("f4")
    assert_array_equal(vl.read(tmp_path / "a.h5").data, 300 * np.eye(4, dtype="i2"), strict=True)


@pytest.mark.parametrize("libver", VERSIONS)
@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(
    ("chunks", "maxshape"),
    [
        (SHAPE, None),
        ((2, 8, 16), None),
        ((1, 2, 2), None),
        ((2, 8, 16), (9, 70, 100)),
        ((1, 2, 2), (None, 33, 41)),
        ((2, 8, 16), (20, None, 90)),
        ((1, 2, 3), (None, None, 41)),
        ((9, 40, 50), (9, 40, 50)),
    ],
)
def test_chunk_indices_with_unwritten_chunks(tmp_path, libver, compression, chunks, maxshape):
    settings = {"chunks": chunks, "maxshape": maxshape, "compression": compression, "fillvalue": 513}
    path = save(tmp_path / "a.h5", libver, shape=SHAPE, dtype=">u2", **settings)
    for box in [np.s_[:0], np.s_[5:, 9:20, 30:], np.s_[:]]:
        with h5py.File(path, "a", libver=libver) as file:
            file["group/image"][box] = numbers()[box]
        check(path)


def test_an_extensible_array_with_pages(tmp_path):
    path = save(tmp_path / "a.h5", "latest", shape=(3000, 100), dtype="u2", chunks=(1, 1), maxshape=(None, 100))
    with h5py.File(path, "a") as file:
        for row in [0, 1, 50, 1400, 2700, 2999]:
            file["group/image"][row] = numbers(shape=100)
    check(path)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("layout", ["compact", "implicit", "unwritten", "shrunk"])
def test_other_layouts(tmp_path, libver, layout):
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        if layout == "compact":
            settings.set_layout(h5py.h5d.COMPACT)
            with_settings(file, settings, numbers(">u2"))
        elif layout == "implicit":
            settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            file.create_dataset("image", data=numbers(), chunks=(2, 8, 8), maxshape=(9, 50, 60), dcpl=settings)
        elif layout == "unwritten":
            file.create_dataset("image", (3, 1100, 1000), "i1", fillvalue=-2)
        else:
            file.create_dataset("image", data=numbers(), chunks=(2, 8, 8)).resize((4, 20, 9))
    check(tmp_path / "a.h5", "image")


@pytest.mark.skipif(os.name == "nt", reason="the library's functions are found through h5py's")
def test_edge_chunks_without_filters(tmp_path):
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_chunk((2, 8, 8))
    settings.set_shuffle()
    assert ctypes.CDLL(h5py.h5p.__file__).H5Pset_chunk_opts(ctypes.c_int64(settings.id), 2) == 0
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        with_settings(file, settings, numbers())
    check(tmp_path / "a.h5", "image")


@pytest.mark.parametrize("chunks", [None, True])
@pytest.mark.parametrize(("libver", "size"), [("earliest", 512), ("latest", 8192)])
def test_user_blocks(tmp_path, libver, size, chunks):
    path = save(tmp_path / "a.h5", libver, size, data=numbers(), chunks=chunks)
    with path.open("r+b") as file:
        file.write(b"1 2 3\n" * (size // 6))
    check(path)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "i4", "f4", ">f8"])
@pytest.mark.parametrize(
    "filters",
    [
        {"shuffle": True},
        {"fletcher32": True},
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "lzf"},
        {"compression": "lzf", "shuffle": True},
        {"compression": "szip"},
        {"scaleoffset": 0, "compression": "gzip"},
    ],
    ids=str,
)
def test_filters(tmp_path, dtype, filters):
    if filters.get("compression") == "szip" and "szip" not in h5py.filters.encode:
        pytest.skip("this h5py cannot write szip")
    values = numbers(dtype)
    values[0] = 0
    # These chunks do not shrink, and skip the compressor.
    values[6] = np.random.default_rng(1).integers(0, 256, SHAPE[1:])
    check(save(tmp_path / "a.h5", data=values, chunks=(3, 15, 21), **filters))


@pytest.mark.parametrize("dtype", ["u1", "u2", ">f4", "f8"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Zstd", {}),
        ("BZip2", {}),
        ("LZ4", {}),
        ("LZ4", {"nbytes": 1000}),
        ("Blosc", {}),
        ("Blosc", {"cname": "zstd", "shuffle": 2}),
        ("Bitshuffle", {}),
        ("Bitshuffle", {"cname": "none"}),
        ("Bitshuffle", {"cname": "zstd", "nelems": 64}),
    ],
    ids=str,
)
def test_plugins(tmp_path, dtype, name, settings):
    plugin = getattr(pytest.importorskip("hdf5plugin"), name)(**settings)
    check(save(tmp_path / "a.h5", data=numbers(dtype), chunks=(7, 31, 41), **plugin))


def test_other_plugins_are_refused_by_name(tmp_path):
    path = save(tmp_path / "a.h5", data=numbers("f4"), **pytest.importorskip("hdf5plugin").Zfp(reversible=True))
    with pytest.raises(ValueError, match=r"(?i)a\.h5.*filter 32013.*zfp.*hdf5plugin"):
        vl.open(path)


def test_what_is_not_read_is_listed_and_refused_by_name(tmp_path):
    brain = h5py.h5t.IEEE_F32LE.copy()
    brain.set_fields(15, 7, 8, 0, 7)
    brain.set_size(2)
    narrow = h5py.h5t.STD_I16LE.copy()
    narrow.set_precision(12)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["plain"], file["complex"], file["words"], file["one"] = numbers(), numbers("c8"), [[b"a"] * 2] * 2, 1
        layout = h5py.VirtualLayout(SHAPE, "u2")
        layout[...] = h5py.VirtualSource(file["plain"])
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("external", data=numbers(), external=tmp_path / "a.raw")
        for name, kind in [(b"brain", brain), (b"narrow", narrow)]:
            h5py.h5d.create(file.id, name, kind, h5py.h5s.create_simple((2, 2)))
    assert listed(path) == ["/brain", "/complex", "/external", "/narrow", "/plain", "/virtual"]
    check(path, "plain")
    reasons = {"complex": "complex", "virtual": "a virtual dataset", "external": "external storage", "words": "text"}
    for name, reason in {**reasons, "brain": "floats other", "narrow": "integers of other", "one": "single"}.items():
        with pytest.raises(ValueError, match=rf'a\.h5.*"/{name}" .*{reason}'):
            vl.open(path, series=name)


def test_relatives_are_refused_by_name(tmp_path):
    (tmp_path / "a.hdf").write_bytes(b"\x0e\x03\x13\x01" + bytes(99))
    (tmp_path / "a.h5.gz").write_bytes(gzip.compress(save(tmp_path / "a.h5", data=numbers()).read_bytes()))
    with h5py.File(tmp_path / "a.mnc", "w") as file:
        file["minc-2.0/image/0/image"] = numbers()
    for name, words in {"a.hdf": "HDF4.*h4toh5", "a.h5.gz": "gunzip", "a.mnc": "MINC 2.*nibabel"}.items():
        with pytest.raises(ValueError, match=words):
            vl.open(tmp_path / name)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_series_among_many_objects(tmp_path, libver):
    with h5py.File(path := tmp_path / "a.h5", "w", libver=libver) as file:
        for number in range(1500):
            file[f"frames/µ{number:04}"] = np.full((2, 3), number)
        file["list"], file["note"], file["table"] = np.arange(5), "text", np.zeros(3, "i4,f8")
        file["empty"] = np.zeros((0, 3))
        file["frames/µ0007"].attrs.update({f"a{n}": "x" * n for n in range(300)}, element_size_um=[2, 3])
        file["frames/µ0007"].attrs["long"] = np.zeros(5000 if libver == "earliest" else 50000)
    assert listed(path) == [f"/frames/µ{number:04}" for number in range(1500)]
    with pytest.raises(ValueError, match=r'holds 1500 images(?s:.*)1: "/frames/µ0001" \(2 x 3 of i64\)'):
        vl.open(path)
    with pytest.raises(ValueError, match='"frames" is not in'):
        vl.open(path, series="frames")
    assert vl.read(path, series=1234).data[0, 0] == 1234
    assert vl.open(path, series="frames/µ0007").spacing == (2, 3)
    assert pickle.loads(pickle.dumps(vl.open(path, series="/frames/µ0042")))[0, 0] == 42
    check(path, "list")
    voxlane(tmp_path, "convert a.h5 a.npy --series frames/µ0009")
    assert_array_equal(np.load(tmp_path / "a.npy"), np.full((2, 3), 9))


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_links_to_one_image_and_in_circles(tmp_path, libver):
    path = save(tmp_path / "a.h5", libver, data=numbers())
    with h5py.File(path, "a", libver=libver) as file:
        file["alias"], file["group/near"] = h5py.SoftLink("/group/image"), h5py.SoftLink("image")
        file["ping"], file["pong"], file["lost"] = map(h5py.SoftLink, ["/pong", "/ping", "/nowhere"])
        file["group/up"], file["twin"] = file["/"], file["group/image"]
        file["self"] = h5py.ExternalLink("a.h5", "/")
    assert_array_equal(vl.read(path).data, numbers())
    for name in ["alias", "group/near", "group/up/group/up/twin", "self/alias"]:
        check(path, name)
    with pytest.raises(ValueError, match='"ping" is not in'):
        vl.open(path, series="ping")


def test_external_links_stay_in_the_folder(tmp_path):
    (tmp_path / "home/below").mkdir(parents=True)
    outside = save(tmp_path / "outside.h5", data=numbers())
    inside = save(tmp_path / "home/below/b.h5", data=numbers(), chunks=True)
    save(tmp_path / "home/c.h5", data=numbers())
    save(tmp_path / "home/d.h5", data=numbers())
    (tmp_path / "home/door.h5").symlink_to(outside)
    targets = {"inside": "below/b.h5", "moved": "/former/place/c.h5", "gone": "gone.h5"}
    targets["from_windows"] = r"D:\former\place\d.h5"
    beyond = {"up": "../outside.h5", "absolute": str(outside), "door": "door.h5"}
    with h5py.File(path := tmp_path / "home/a.h5", "w") as file:
        file.update({name: h5py.ExternalLink(target, "/group/image") for name, target in (targets | beyond).items()})
    assert listed(path) == sorted(f"/{name}" for name in targets | beyond)
    check(path, "inside")
    check(path, "moved")
    # h5py finds this one only on Windows.
    assert_array_equal(vl.read(path, series="from_windows").data, numbers())
    for name in [*beyond, "gone"]:
        with pytest.raises(ValueError, match="outside its folder" if name in beyond else r"gone\.h5.*is missing"):
            vl.open(path, series=name)
    image = vl.open(path, series="inside")
    os.truncate(inside, 3000)
    with pytest.raises((ValueError, OSError), match=r"b\.h5.*changed"):
        image.read()


def test_damage_is_noticed(tmp_path):
    path = save(tmp_path / "a.h5", data=numbers(), chunks=SHAPE, fletcher32=True)
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    with pytest.raises(ValueError, match=r"a\.h5.*truncated"):
        vl.open(path)
    path.write_bytes(whole[:-99] + b"wrong" + whole[-94:])
    with pytest.raises(ValueError, match=r"a\.h5.*checksum"):
        vl.read(path)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the system cannot fork")
def test_threads_and_forked_children_share_a_huge_sparse_image(tmp_path):
    path = save(tmp_path / "a.h5", shape=(10**5,) * 3, dtype="u2", chunks=(1, 64, 64), compression="gzip")
    with h5py.File(path, "a") as file:
        for k in range(100):
            file["group/image"][999 * k, 60:70, 60:70] = k
    code = f"""
import multiprocessing, multiprocessing.pool
image = vl.open({str(path)!r})
def total(k):
    return int(np.sum(image[999 * k, :99, :99]))
for make in [multiprocessing.get_context("fork").Pool, multiprocessing.pool.ThreadPool] * 2:
    with make(3) as pool:
        assert pool.map(total, range(100)) == list(range(0, 10000, 100))
print("right")
"""
    assert python(code) == "right"
