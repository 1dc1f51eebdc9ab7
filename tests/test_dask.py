import os
import signal
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from process import python

import voxlane as vl

dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
distributed, xarray = pytest.importorskip("distributed"), pytest.importorskip("xarray")

RNG = np.random.default_rng(0)
VOLUME = RNG.normal(100, 30, (14, 30, 33)).astype("f4")
VOLUME[3, 4, 5] = np.nan
MASK = RNG.random(VOLUME.shape) < 0.8
CHUNKS = ((5, 1, 8), (11, 19), (9, 2, 10, 12))
STATS = ["count", "mean", "std", "median", "mad", "mode", "argmax", "last"]


def check(job, array=VOLUME, chunks=CHUNKS, is_lazy=True):
    """The job on a Dask array gives what it does on the whole array."""
    ours, theirs = job(da.from_array(array, chunks)), job(array)
    ours, theirs = (own if isinstance(own, dict) else {"": own} for own in (ours, theirs))
    assert list(ours) == list(theirs)
    for name, found in zip(ours, dask.compute(*ours.values()), strict=True):
        assert isinstance(ours[name], da.Array) == is_lazy
        assert (ours[name].dtype, ours[name].shape) == (found.dtype, found.shape) == (theirs[name].dtype, found.shape)
        if name.startswith("centroid"):
            assert_allclose(found, theirs[name], rtol=1e-15)
        else:
            assert_array_equal(found, theirs[name], name, strict=True)


@pytest.mark.parametrize("border", ["drop", "reflect", "mirror", "nearest", "wrap", "constant"])
def test_windows_have_their_halos(border):
    check(lambda a: vl.local(a, ["count", "std", "median"], 2.5, border=border, cval=9, mask=MASK))
    check(lambda a: vl.local(a, "max", size=(20, 4), axes=(2, 0), border=border, mask=da.from_array(MASK[:, 0], 5)))
    check(lambda a: vl.gaussian(a, (5, 0.7, 2), order=(0, 1, 0), border=border))


@pytest.mark.parametrize("longest", [1 << 30, 0])
def test_medians_are_exact_across_chunks(monkeypatch, longest):
    monkeypatch.setattr("voxlane._dask.arrays.LONGEST_COLUMN", longest)
    check(lambda a: vl.reduce(a, STATS, 0, mask=da.from_array(MASK[0], 7)))
    check(lambda a: vl.reduce(a, "median", (-1, 0), keepdims=True))
    check(lambda a: vl.reduce(a, STATS, mask=MASK))


def test_regions_cross_chunks():
    z, y, x = np.indices(VOLUME.shape)
    labels = np.where(y == 7, 2**40, (z + 1) // 4 * 1000 + (y + x // 9) // 6 * 30 + x // 7)
    stats, boxes = (
        [*STATS, "centroid", "bbox", "volume"],
        [[0, 0, 30, 33], [9, 8, 13, 14], [30, 5, 30, 9], [1, 1, 2, 2]],
    )
    for given in [
        {"labels": labels, "mask": MASK, "spacing": (2, 1, 1)},
        {"labels": da.from_array(labels[0].astype(float), 8)},
        {"labels": np.zeros(33, bool)},
        {"boxes": boxes, "mask": MASK[0]},
        {"boxes": []},
        {"grid": 6},
        {"grid": (25, 4), "step": (7, 5)},
    ]:
        check(lambda a, given=given: vl.regions(a, stats, **given), is_lazy=False)


def test_plans_and_pipelines_take_whole_frames():
    plan, film = vl.Remap.polar((30, 33), (20, 21)), np.nan_to_num(VOLUME).reshape(2, 7, 30, 33)
    check(lambda a: plan.scatter(a, ["max", "argmax"], mask=MASK))
    check(lambda a: plan.scatter(a, "mean", weights=np.arange(33.0)))
    check(lambda a: plan.gather(a, "cubic"))
    check(lambda a: plan.resample(a, "max"), VOLUME[0], 9)
    check(lambda a: vl.scatter(a, np.arange(33) % 6, (2, 3), "median"))
    pipeline, chunks = vl.Pipeline().crop([0, 9], [3, 11], 20, 20).subtract("median").gaussian(1), (1, 3, 30, 20)
    check(pipeline.run, film, chunks)
    check(pipeline.threshold(8).blobs().run, film, chunks, is_lazy=False)
    beads = vl.simulate_beads((64, 64), np.tile([31.3, 32.6, 3], (6, 1, 1)))
    check(lambda a: vl.track_beads(a, [(32, 32)], 64), beads, (2, 64, 64), is_lazy=False)


def test_other_calls_stream_and_errors_come_at_once(tmp_path):
    lazy = da.from_array(VOLUME, CHUNKS)
    assert_array_equal(vl.local(lazy, "max", 2, out=tmp_path / "a.npy", memory="1M")[...], vl.local(VOLUME, "max", 2))
    with pytest.raises(ZeroDivisionError):
        vl.gaussian(lazy.map_blocks(lambda _: 1 // 0, meta=VOLUME), 1, out=tmp_path / "b.npy")
    assert [path.name for path in tmp_path.iterdir()] == ["a.npy"]
    for call, message in [
        (lambda: vl.local(lazy, "medain", 1), "stat"),
        (lambda: vl.local(lazy, "max", 1, mask=MASK[..., 0]), "mask"),
        (lambda: vl.reduce(lazy, "max", 3), "axis"),
        (lambda: vl.reduce(lazy[lazy > 0], "max"), "array: .* not known"),
        (lambda: vl.regions(lazy, "max", boxes=[[0, 0, 5, 5], [0, 0, 31, 5]]), "boxes"),
        (lambda: vl.regions(lazy, "max", labels=MASK[:, 0]), "labels"),
    ]:
        with pytest.raises(ValueError, match=f"^{message}"):
            call()


@pytest.mark.parametrize("is_lazy", [False, True])
def test_xarray_keeps_dimensions_and_coordinates(is_lazy):
    coords = {"time": np.arange(14) / 2, "y": np.arange(30) * 3, "x": np.arange(33), "site": "A"}
    array = xarray.DataArray(VOLUME, coords, ("time", "y", "x"), "echo", {"units": "dB"})
    array, mask = array.chunk(9) if is_lazy else array, xarray.DataArray(MASK[0].T, dims=("x", "y"))

    def same(ours, theirs):
        assert (ours.chunks is not None) == is_lazy
        xarray.testing.assert_identical(ours.compute(), theirs.compute())

    expected = vl.local(VOLUME, "median", 2, axes=(1, 2), mask=MASK[0])
    same(vl.local(array, "median", 2, axes="yx", mask=mask), array.copy(data=expected))
    same(vl.gaussian(array, 1, axes="time"), array.copy(data=vl.gaussian(VOLUME, 1, axes=0)))
    same(vl.reduce(array, ["max"], ["time", "x"])["max"], array.max(["time", "x"], keep_attrs=True).rename("max"))
    same(vl.Pipeline().crop(2, 3, 10, 12).run(array), array[:, 2:12, 3:15])
    picture = vl.Remap.polar((30, 33), (8, 9)).gather(array)
    assert (picture.dims, set(picture.coords)) == (("time", "y", "x"), {"time", "site"})
    assert vl.regions(array, "count", labels=mask)["count"][0] == MASK[0].sum()
    with pytest.raises(ValueError, match=r"^axis: 'depth'"):
        vl.reduce(array, "max", "depth")
    with pytest.raises(ValueError, match=r"^mask: its coordinates"):
        vl.reduce(array, "max", mask=mask.assign_coords(x=np.arange(33) + 1))


@pytest.fixture
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        yield client


def dying(block, token, block_id=None):
    """Kills the first worker that comes to a chunk in the middle."""
    if block_id == (1, 1, 1) and os.path.exists(token):
        os.remove(token)
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGKILL)
    return block


def test_a_killed_worker_changes_nothing(client, tmp_path, monkeypatch):
    token, labels = tmp_path / "token", np.indices(VOLUME.shape).sum(0) // 9
    monkeypatch.setattr("voxlane._dask.arrays.LONGEST_COLUMN", 1000)
    for job, is_lazy in [
        (lambda a: vl.local(a, ["median", "mean"], 2), True),
        (lambda a: vl.reduce(a, "median", 0), True),
        (lambda a: vl.reduce(a, "median"), True),
        (lambda a: vl.regions(a, "median", labels=labels), False),
    ]:
        token.touch()
        client.wait_for_workers(2, 60)
        doomed = lambda a: a.map_blocks(dying, str(token), meta=VOLUME) if isinstance(a, da.Array) else a  # noqa: E731
        check(lambda a, job=job, doomed=doomed: job(doomed(a)), is_lazy=is_lazy)
        assert not token.exists()


def test_a_cluster_runs_from_zarr_to_zarr(client, tmp_path):
    da.from_array(VOLUME, 8).to_zarr(tmp_path / "in.zarr")
    vl.local(da.from_zarr(tmp_path / "in.zarr"), "median", 3).rechunk(8).to_zarr(tmp_path / "out.zarr")
    assert_array_equal(vl.read(tmp_path / "out.zarr").data, vl.local(VOLUME, "median", 3))
    check(vl.Pipeline().subtract("median").threshold(50).blobs().run, np.nan_to_num(VOLUME), is_lazy=False)


@pytest.mark.large
def test_workers_take_no_more_memory_for_ten_times_the_data(client):
    resource, peaks = pytest.importorskip("resource"), []
    for depth in (1024, 10240):
        volume = da.random.default_rng(0).integers(0, 999, (depth, 512, 512), "i2", chunks=(64, 256, 256))
        assert vl.local(volume, "max", 2).max().compute() == 998
        assert vl.regions(volume, "count", grid=50)["count"].sum() == volume.size
        peaks.append(max(client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10).values()))
    print("peaks in MiB:", peaks)
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.parametrize("border", ["reflect", "wrap", "drop"])
def test_small_chunks_add_in_the_order_of_the_whole(border, device):
    for shape, chunks in [((40, 40), 10), ((20, 40, 9), (3, 10, 9)), ((33, 12, 12), 4)]:
        values = np.random.default_rng(1).random(shape)
        check(lambda a: vl.gaussian(a, 0.7, border=border, device=device), values.astype("f4"), chunks)
        check(lambda a: vl.local(a, ["mean", "std"], 2, border=border, device=device), values, chunks)
        check(lambda a: vl.local(a, "mean", size=3, axes=(-2, -1), border=border, device=device), values, chunks)
    long = np.random.default_rng(2).random((500, 40))
    check(lambda a: vl.local(a, "mean", size=(101, 3), border=border, device=device), long, (130, 40))


def test_arguments_are_taken_as_they_are_at_the_call(monkeypatch):
    monkeypatch.setattr("voxlane._dask.arrays.LONGEST_COLUMN", 0)
    size, footprint, index, mask = [1, 1, 3], np.ones((3, 3), bool), np.arange(33) % 5, MASK.copy()

    def jobs(array):
        return [
            vl.local(array, "max", size=size),
            vl.local(array, "max", footprint=footprint, mask=mask),
            vl.scatter(array, index, 5, "max"),
            vl.reduce(array, "mean", mask=mask),
        ]

    expected, lazy = jobs(VOLUME), jobs(da.from_array(VOLUME, CHUNKS))
    size[2], footprint[0], index[:], mask[::2] = 5, False, 0, False
    for found, wanted in zip(dask.compute(*lazy), expected, strict=True):
        assert_array_equal(found, wanted)


@pytest.mark.parametrize("setting", ["scheduler", "pool"])
def test_a_streamed_column_needs_no_second_worker(setting):
    code = f"""
import concurrent.futures, faulthandler, dask, dask.array as da, voxlane._dask.arrays
faulthandler.dump_traceback_later(60, exit=True)
voxlane._dask.arrays.LONGEST_COLUMN = 0
with dask.config.set({setting}=concurrent.futures.ThreadPoolExecutor(1)):
    print(vl.reduce(da.arange(101, chunks=10), "median").compute())
"""
    assert python(code) == "50.0"
