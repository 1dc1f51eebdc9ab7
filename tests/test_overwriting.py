"""Writing replaces only the image that it names."""

import os
import pickle
import stat

import dask
import dask.array as da
import nibabel as nib
import numpy as np
import pytest
import tifffile
import xarray as xr
import zarr
from command import voxlane
from process import python

import voxlane as vl

DATA = np.arange(2 * 8 * 8, dtype="f4").reshape(2, 8, 8)
posix = pytest.mark.skipif(os.name != "posix", reason="it needs modes and links")


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", DATA)


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refused_everywhere(folder, name, phrase):
    before = tree(folder)
    with pytest.raises(OSError, match=phrase):
        vl.write(name, DATA)
    with pytest.raises(OSError, match=phrase):
        vl.gaussian(vl.open("in.npy"), 1, out=name)
    assert phrase in voxlane(folder, f"convert --force in.npy {name}", status=1).stderr
    assert tree(folder) == before


def spared(folder, call):
    before = tree(folder)
    with pytest.raises(ValueError, match="would replace an input"):
        call()
    assert tree(folder) == before


@pytest.mark.parametrize(("version", "members"), [(2, ["raw", "labels"]), (3, ["raw", "labels"]), (3, ["0"])])
def test_a_zarr_group_is_not_replaced(tmp_path, version, members):
    group = zarr.open_group("g.zarr", zarr_format=version)
    for name in members:
        group.create_array(name, data=DATA)
    refused_everywhere(tmp_path, "g.zarr", "would also delete")


@pytest.mark.parametrize(
    ("name", "foreign"),
    [("a.ome.zarr", "labels/cells/zarr.json"), ("a.ome.zarr", "0/notes.txt"), ("a.zarr", "c/0/notes.txt")],
)
def test_a_zarr_image_with_more_in_it_is_not_replaced(tmp_path, name, foreign):
    vl.write(name, DATA)
    (tmp_path / name / foreign).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name / foreign).write_text("{}")
    refused_everywhere(tmp_path, name, "would also delete")


def test_what_joins_a_zarr_during_the_job_is_kept(tmp_path):
    vl.write("a.zarr", DATA)
    with pytest.raises(OSError, match="would also delete"):
        vl.gaussian(DATA, 1, out="a.zarr", progress=lambda *_: (tmp_path / "a.zarr/notes.txt").touch())
    np.testing.assert_array_equal(zarr.open_array("a.zarr"), DATA)


def test_arrays_and_pyramids_of_other_programs_are_replaced():
    zarr.create_array("a.zarr", data=DATA, chunks=(1, 4, 4), zarr_format=2, attributes={"a": 1})
    levels = {"multiscales": [{"datasets": [{"path": "s0/image"}, {"path": "s1"}]}]}
    group = zarr.open_group("a.ome.zarr", attributes=levels)
    group.create_array("s0/image", data=DATA), group.create_array("s1", data=DATA[:, ::2, ::2])
    for name in ["a.zarr", "a.ome.zarr"]:
        vl.write(name, DATA + 1)
        np.testing.assert_array_equal(vl.read(name), DATA + 1)


@pytest.mark.parametrize(("name", "other"), [("s.nhdr", "s.raw"), ("s.hdr", "s.img"), ("s.img", "s.hdr")])
def test_a_stranger_with_the_name_of_the_other_half(tmp_path, name, other):
    (tmp_path / other).write_text("the only copy")
    refused_everywhere(tmp_path, name, "no part of that image")
    (tmp_path / name).write_text("NRRD0004\ndata file: in.npy\n")
    refused_everywhere(tmp_path, name, "no part of that image")
    (tmp_path / other).unlink()
    for data in (DATA, DATA + 1):
        vl.write(name, data)
    np.testing.assert_array_equal(vl.read(name), DATA + 1)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix
@pytest.mark.parametrize("name", ["a.npy", "a.nii.gz", "a.nhdr", "a.csv", "a.ome.zarr"])
def test_modes_stay_and_nothing_is_more_open_meanwhile(tmp_path, name):
    folder = tmp_path / "out"
    folder.mkdir()
    vl.write(folder / name, DATA[0])
    for path in folder.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    seen = []
    vl.write(folder / name, DATA[1], progress=lambda *_: seen.append([mode(path) & 0o77 for path in folder.iterdir()]))
    assert len(seen[0]) > len(list(folder.iterdir()))
    assert not np.any(seen)
    np.save("in.npy", DATA[0])
    voxlane(tmp_path, f"convert --force in.npy out/{name}")
    assert all(mode(path) == (0o700 if path.is_dir() else 0o600) for path in folder.rglob("*"))


@posix
def test_a_shared_file_stays_shared(tmp_path):
    vl.write("t.csv", {"a": [1]})
    (tmp_path / "t.csv").chmod(0o666)
    vl.write("t.csv", {"a": [2]})
    assert mode(tmp_path / "t.csv") == 0o666


@posix
def test_a_write_protected_file_is_not_replaced():
    code = """
import os, tempfile
with tempfile.TemporaryDirectory() as folder:
    os.chmod(folder, 0o777)
    np.save(path := f"{folder}/a.npy", [1])
    os.chmod(path, 0o444)
    if not os.fork():
        os.getuid() or os.setuid(65534)
        try:
            vl.write(path, np.zeros(1))
        except PermissionError as error:
            print("write-protected" in str(error), flush=True)
        finally:
            os._exit(0)
    os.wait()
    print(np.load(path))
"""
    assert python(code).split() == ["True", "[1]"]


@posix
def test_links_and_pipes(tmp_path):
    os.symlink("in.npy", "soft.npy"), os.link("in.npy", "hard.npy"), os.mkfifo("pipe.npy")
    for name in ["soft.npy", "hard.npy"]:
        spared(tmp_path, lambda name=name: vl.gaussian(vl.read("in.npy"), 1, out=name))
        vl.write(name, DATA + 1)
    np.testing.assert_array_equal(np.load("in.npy"), DATA)
    refused_everywhere(tmp_path, "pipe.npy", "pipe or device")


LAZY = {
    "memory map": ("in.npy", lambda: np.asarray(np.load("in.npy", mmap_mode="r"))[::-1]),
    "open": ("in.npy", lambda: vl.open("in.npy")),
    "Dask of open": ("in.npy", lambda: da.from_array(vl.open("in.npy"), chunks=4) + 1),
    "Dask of a name": ("in.npy", lambda: da.from_delayed(dask.delayed(np.load)("in.npy"), DATA.shape, "f4")),
    "Dask of Zarr": ("a.zarr", lambda: da.from_zarr("a.zarr").rechunk(4) + 1),
    "Dask of nibabel": ("a.nii", lambda: da.from_array(nib.load("a.nii").dataobj, chunks=4)),
    "Dask of tifffile": ("a.tif", lambda: da.from_zarr(tifffile.imread("a.tif", aszarr=True))),
    "Zarr": ("a.zarr", lambda: zarr.open_array("a.zarr")),
    "xarray of Dask": ("a.zarr", lambda: xr.DataArray(da.from_zarr("a.zarr"))),
    "list": ("in.npy", lambda: [vl.open("in.npy")]),
}


@pytest.mark.parametrize("kind", LAZY)
def test_the_file_of_a_lazy_array_is_spared(tmp_path, kind):
    name, make = LAZY[kind]
    vl.write(name, DATA)
    array = make()
    spared(tmp_path, lambda: vl.gaussian(array, 1, out=name))
    spared(tmp_path, lambda: vl.write(name, array))
    np.testing.assert_array_equal(vl.gaussian(array, 1, out="b.zarr"), vl.gaussian(np.asarray(array), 1))


def test_a_store_is_not_written_into_but_its_group_is(tmp_path):
    zarr.open_group("g.zarr").create_array("raw", data=DATA)
    raw = da.from_zarr("g.zarr", component="raw")
    spared(tmp_path, lambda: vl.gaussian(raw, 1, out="g.zarr/raw/b.zarr"))
    spared(tmp_path, lambda: vl.gaussian(raw, 1, out="g.zarr"))
    np.testing.assert_array_equal(vl.gaussian(raw, 1, out="g.zarr/smooth.zarr"), vl.gaussian(DATA, 1))


def test_the_file_of_an_image_in_memory_is_spared_by_jobs_only(tmp_path):
    vl.write("max.hdr", np.ones(DATA.shape, "u1"))
    image, index = vl.read("max.hdr"), np.zeros(DATA.shape, int)
    spared(tmp_path, lambda: vl.local(image, ["min", "max"], radius=1, out="{stat}.img"))
    spared(tmp_path, lambda: vl.reduce(DATA, "max", axis=0, mask=image, out="max.hdr"))
    spared(tmp_path, lambda: vl.scatter(DATA, index, 2, "sum", weights=image, out="max.hdr"))
    spared(tmp_path, lambda: vl.scatter(DATA, image, 2, "sum", out="max.hdr"))
    image.data[...] = 7
    vl.write("max.hdr", image)
    assert (vl.read("max.hdr").data == 7).all()


def test_a_memory_map_as_out_spares_a_lazy_input(tmp_path):
    mapped = np.load("in.npy", mmap_mode="r+")
    spared(tmp_path, lambda: vl.gaussian(vl.open("in.npy"), 1, out=mapped))
    np.testing.assert_array_equal(vl.gaussian(mapped, 1, out=mapped), vl.gaussian(DATA, 1))


def test_the_files_of_pipelines_and_plans_are_spared(tmp_path):
    np.save("dark.npy", DATA[0])
    (tmp_path / "p.txt").write_text("version = 1\n[[step]]\nop = 'subtract'\nimage = 'dark.npy'\n")
    (tmp_path / "c.txt").write_text("float pixel(float value, int y, int x, const float *params) { return value; }")
    loaded, built = vl.Pipeline.load("p.txt").abs(), vl.Pipeline().divide(vl.open("dark.npy")).c(tmp_path / "c.txt")
    for pipeline, text in [(loaded, "p.txt"), (built, "c.txt"), (pickle.loads(pickle.dumps(built)), "c.txt")]:
        for name in ["dark.npy", text]:
            spared(tmp_path, lambda pipeline=pipeline, name=name: pipeline.run(DATA[0], out=name))
    plan = vl.Remap((8, 8), (8, 8), inverse=vl.read("in.npy"))
    spared(tmp_path, lambda: plan.gather(DATA, out="in.npy"))


def test_the_command_spares_the_frames_of_a_map(tmp_path):
    (tmp_path / "map").mkdir()
    for axis in range(2):
        np.save(f"map/{axis}.npy", DATA[axis])
    before = tree(tmp_path)
    assert (
        "replace an input"
        in voxlane(tmp_path, "remap in.npy --inverse map --gather linear -o map/1.npy -f", status=2).stderr
    )
    assert tree(tmp_path) == before


@pytest.mark.parametrize("names", [("a.npy", "./a.npy"), ("a.hdr", "a.img"), ("a.zarr", "a.zarr/")])
def test_two_results_of_one_name(tmp_path, names):
    before = tree(tmp_path)
    with pytest.raises(ValueError, match="two outputs"):
        vl.local(DATA, ["min", "max"], radius=1, out=dict(zip(["min", "max"], names, strict=True)))
    assert tree(tmp_path) == before
