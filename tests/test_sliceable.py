"""Any array that can be sliced streams through every job, and through write."""

import subprocess
import sys

import numpy as np
import pytest

import voxlane as vl

VALUES = np.random.default_rng(0).integers(0, 250, (12, 200, 240)).astype("i2")
LABELS = np.arange(12, dtype="u1")[:, None, None] // 4 + np.zeros(VALUES.shape, "u1")


class Slices:
    """Nothing but a shape and slices, of which it notes the largest."""

    def __init__(self, values):
        self._values, self.shape, self.largest = values, values.shape, 0

    def __getitem__(self, box):
        self.largest = max(self.largest, self._values[box].size)
        return self._values[box]


def with_zarr(folder):
    return pytest.importorskip("zarr").create_array(folder / "a.zarr", data=VALUES, chunks=(5, 64, 64))


def with_h5py(folder):
    file = pytest.importorskip("h5py").File(folder / "a.h5", "w")
    return file.create_dataset("a", data=VALUES.astype(">i2"), chunks=(5, 64, 64), compression="gzip")


def with_nibabel(folder):
    nibabel = pytest.importorskip("nibabel")
    image = nibabel.Nifti1Image(VALUES, np.eye(4))
    image.header.set_slope_inter(0.5, 3)
    nibabel.save(image, folder / "a.nii")
    return nibabel.load(folder / "a.nii").dataobj


def with_tensorstore(folder):
    with_zarr(folder)
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(folder / "a.zarr")}}
    # Its indices then start at 2.
    return pytest.importorskip("tensorstore").open(spec).result()[2:]


def with_netcdf(folder):
    file = pytest.importorskip("netCDF4").Dataset(folder / "a.nc", "w")
    names = [file.createDimension(name, length) for name, length in zip("zyx", VALUES.shape, strict=True)]
    (variable := file.createVariable("a", "i2", names))[:] = VALUES
    return variable


def with_dask(folder):
    return pytest.importorskip("dask.array").from_zarr(with_zarr(folder))


MAKERS = [with_zarr, with_h5py, with_nibabel, with_tensorstore, with_netcdf, with_dask]
JOBS = {
    "local": lambda a, **k: vl.local(a, "median", 1, **k),
    "gaussian": lambda a, **k: vl.gaussian(a, 1, **k),
    "reduce": lambda a, **k: vl.reduce(a, "median", axis=0, **k),
    "regions": lambda a, **k: vl.regions(a, "median", grid=50, **k)["median"],
    "frames": lambda a, **k: vl.Pipeline().threshold(240).blobs().run(a, **k)["area"],
    "remap": lambda a, **k: vl.Remap.affine((200, 240), (20, 24), np.eye(2) / 10).scatter(a, "max", **k),
}


@pytest.mark.parametrize("make", MAKERS)
def test_each_library_gives_what_its_whole_array_does(make, tmp_path):
    lazy = make(tmp_path)
    whole = np.asarray(lazy)
    for job in JOBS.values():
        np.testing.assert_array_equal(job(lazy, memory="8M"), job(whole), strict=True)
    vl.write(tmp_path / "b.npy", lazy, memory="1M")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), whole)


@pytest.mark.parametrize("job", [*JOBS, "write"])
def test_no_job_asks_for_the_whole(job, tmp_path):
    values = np.tile(VALUES, (20, 1, 1))
    lazy = Slices(values)
    if job == "write":
        vl.write(tmp_path / "b.zarr", lazy, memory="8M")
        np.testing.assert_array_equal(vl.read(tmp_path / "b.zarr"), values)
    else:
        np.testing.assert_array_equal(JOBS[job](lazy, memory="8M"), JOBS[job](values))
    assert 0 < lazy.largest * values.itemsize <= 8 << 20


def test_masks_and_labels_are_sliced_too():
    table = vl.regions(Slices(VALUES), "mean", labels=Slices(LABELS), mask=Slices(VALUES > 9))
    assert table["mean"].tolist() == vl.regions(VALUES, "mean", labels=LABELS, mask=VALUES > 9)["mean"].tolist()


def test_masked_slices_take_no_part(tmp_path):
    variable = with_netcdf(tmp_path)
    assert vl.reduce(variable, "max").dtype == "i2"
    variable[-1, -1, -1] = np.ma.masked
    assert vl.reduce(variable, ["min", "count"]) == {"min": 0, "count": VALUES.size - 1}


def test_a_data_array_stays_in_its_file(tmp_path):
    xarray = pytest.importorskip("xarray")
    xarray.Dataset({"a": (list("zyx"), VALUES)}).to_zarr(tmp_path / "a.zarr", consolidated=False)
    lazy = xarray.open_zarr(tmp_path / "a.zarr", chunks=None, consolidated=False)["a"]
    np.testing.assert_array_equal(vl.reduce(lazy, "max", axis="z"), VALUES.max(0))
    vl.write(tmp_path / "b.npy", lazy)
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), VALUES)
    assert not lazy.variable._in_memory


def test_an_output_behind_the_slices_is_copied_first():
    values = VALUES.copy()
    vl.local(Slices(values), "max", 2, out=values, memory="1M")
    np.testing.assert_array_equal(values, vl.local(VALUES, "max", 2))


def test_the_store_is_spared(tmp_path):
    with pytest.raises(ValueError, match=r"a\.zarr"):
        vl.write(tmp_path / "a.zarr", with_tensorstore(tmp_path))


def test_a_failing_slice_is_the_error_and_leaves_no_file(tmp_path):
    class Failing(Slices):
        def __getitem__(self, box):
            if box[0].stop == self.shape[0]:
                raise ConnectionError("the server has gone")
            return super().__getitem__(box)

    with pytest.raises(ConnectionError, match="has gone"):
        vl.write(tmp_path / "b.npy", Failing(VALUES), memory="1M")
    assert not list(tmp_path.iterdir())


PEAK = """
import re, sys, zarr, dask.array, voxlane as vl
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
layout = {"shape": (128, 1024, 2048), "chunks": (16, 256, 256), "dtype": "u2", "fill_value": 7}
lazy = zarr.create_array(sys.argv[1] + "/a.zarr", **layout)
before = peak()
assert vl.reduce(lazy, "sum", memory="50M") == 7 << 28
vl.write(sys.argv[1] + "/b.zarr", dask.array.from_zarr(lazy), memory="50M")
assert vl.local(lazy, "max", 1, out=sys.argv[1] + "/c.zarr", memory="50M")[-1, -1, -1] == 7
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_half_a_gigabyte_keeps_to_the_budget(tmp_path):
    grown = subprocess.run([sys.executable, "-c", PEAK, tmp_path], capture_output=True, text=True, check=True).stdout
    assert int(grown) < 50 + 150
