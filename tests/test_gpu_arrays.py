"""Arrays that are on the GPU already."""

import os

import numpy as np
import pytest
from frame_samples import CLEANED, LARGEST, VIDEO, same_tables
from numpy.testing import assert_array_equal

import voxlane as vl

pytestmark = pytest.mark.gpu

VALUES = np.random.default_rng(0).integers(-999, 999, (3, 12, 20, 70)).astype("i2")
MASK = VALUES[0] > -500
STATS = ["count", "max", "median"]


@pytest.fixture(params=["cupy", "torch", "jax.numpy"])
def library(request):
    """A function that uploads, and one that downloads."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    module = pytest.importorskip(request.param)
    if request.param == "torch":
        return lambda array: module.as_tensor(array, device="cuda"), lambda tensor: tensor.cpu().numpy()
    return module.asarray, module.asnumpy if request.param == "cupy" else np.asarray


def test_results_stay_on_the_gpu_as_the_same_kind(library):
    up, down = library
    values, expected = up(VALUES), vl.local(VALUES, STATS, radius=2, mask=MASK, device="cpu")
    for mask in [up(MASK), MASK]:
        for stat, result in vl.local(values, STATS, radius=2, mask=mask).items():
            assert type(result) is type(values)
            assert result.__dlpack_device__() == values.__dlpack_device__()
            assert_array_equal(down(result), expected[stat])
    assert tuple(vl.local(values[:0], "max", radius=1).shape) == VALUES[:0].shape


def test_views_are_read_and_written_in_place():
    cupy = pytest.importorskip("cupy")
    for view in [lambda a: a[::-1, :, ::2, ::-1], lambda a: a.transpose(3, 1, 0, 2)]:
        values, out = view(cupy.asarray(VALUES)), view(cupy.zeros(VALUES.shape, "f4"))
        pool = cupy.get_default_memory_pool()
        pool.free_all_blocks()
        before = pool.total_bytes()
        assert vl.local(values, "median", radius=3, out=out) is out
        assert pool.total_bytes() == before
        assert_array_equal(out.get(), vl.local(view(VALUES), "median", radius=3, device="cpu"))


def test_work_is_queued_behind_the_current_stream():
    torch = pytest.importorskip("torch")
    values = torch.zeros((40, 40, 40), device="cuda", requires_grad=True)
    vl.local(values, "min", radius=1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        assert (vl.local(values + 5, "min", radius=1) == 5).all()


def test_wrong_gpu_arguments():
    cupy = pytest.importorskip("cupy")
    values = cupy.asarray(VALUES)
    for error, words, arguments in [
        (ValueError, "device: cpu", {"device": "cpu"}),
        (ValueError, "out: it shares", {"out": values}),
        (ValueError, "out: it is not on cuda:0", {"out": VALUES.copy()}),
        (ValueError, "mask: it is on cuda:0", {"array": VALUES, "mask": values}),
        (TypeError, "complex64", {"array": values.astype("c8")}),
    ]:
        with pytest.raises(error, match=words):
            vl.local(**{"array": values, "stat": "max", "radius": 1, **arguments})


def test_reduced_results_stay_on_the_gpu(library):
    up, down = library
    values = up(VALUES)
    for axis, keepdims, mask in [(0, False, None), ((1, 3), True, up(MASK)), (None, False, MASK[::-1][0])]:
        on_host = mask if mask is None or isinstance(mask, np.ndarray) else MASK
        expected = vl.reduce(VALUES, STATS, axis, keepdims=keepdims, mask=on_host, device="cpu")
        for stat, result in vl.reduce(values, STATS, axis, keepdims=keepdims, mask=mask).items():
            assert type(result) is type(values)
            assert down(result).shape == expected[stat].shape
            assert_array_equal(down(result), expected[stat])


@pytest.mark.parametrize("library", ["cupy", "torch"], indirect=True)
def test_reduce_reads_and_writes_views(library):
    up, down = library
    values, expected = up(VALUES).swapaxes(0, 2)[..., ::2], vl.reduce(VALUES.swapaxes(0, 2)[..., ::2], "median", 2)
    for out in [up(np.zeros((20, 12, 35), "f4")), up(np.zeros((35, 12, 40), "f4")).swapaxes(0, 2)[::2]]:
        assert vl.reduce(values, "median", 2, out=out) is out
        assert_array_equal(down(out), expected)
    with pytest.raises(ValueError, match="out: "):
        vl.reduce(values, "max", 2, out=out)
    with pytest.raises(ValueError, match="out: a path"):
        vl.reduce(values, "max", 2, out="a.npy")


def test_tables_of_gpu_arrays_are_on_the_host(library):
    up, _ = library
    values, labels, boxes = up(VALUES), VALUES[1] // 100, np.array([[0, 0, 20, 70], [3, 4, 9, 33]], "i4")
    stats = [*STATS, "centroid", "bbox"]
    for name, given, forms in [
        ("labels", labels, [up(labels), labels.astype(">f4"), labels[::-1].copy()[::-1], labels.astype("i8")]),
        ("boxes", boxes, [up(boxes), boxes]),
        ("grid", (8, 32), [(8, 32)]),
    ]:
        expected = vl.regions(VALUES, stats, mask=MASK, device="cpu", **{name: given})
        for form in forms:
            table = vl.regions(values, stats, mask=MASK, **{name: form})
            assert all(type(column) is np.ndarray for column in table.values())
            assert list(table) == list(expected)
            for column in table:
                assert_array_equal(table[column], expected[column], column)
    with pytest.raises(ValueError, match="labels: it is on cuda:0"):
        vl.regions(VALUES, "max", labels=up(labels))


def test_pipelines_read_frames_in_place(library):
    up, down = library
    frames = up(VIDEO)
    same_tables(LARGEST.run(frames), LARGEST.run(VIDEO, device="cuda"))
    result = CLEANED.run(frames)
    assert type(result) is type(frames)
    assert_array_equal(down(result), CLEANED.run(VIDEO, device="cuda"))


@pytest.mark.parametrize("library", ["cupy", "torch"], indirect=True)
def test_pipelines_read_and_write_views(library):
    up, down = library
    frames, expected = up(VIDEO.swapaxes(1, 2).copy()).swapaxes(1, 2)[::2], CLEANED.run(VIDEO[::2], device="cuda")
    for out in [up(np.zeros_like(expected)), up(np.zeros(expected.shape, "f4").repeat(2, 0))[::2]]:
        assert CLEANED.run(frames, out=out) is out
        assert_array_equal(down(out), expected)


def test_beads_on_the_gpu(library):
    up, _ = library
    frames = vl.simulate_beads((128, 128), [[(64.2, 63.1, 4)], [(66, 62.5, 5)]], None)
    same_tables(vl.track_beads(up(frames), up(np.array([[64, 64]]))), vl.track_beads(frames, (64, 64), device="cuda"))


def test_remapping_on_the_gpu(library):
    up, down = library
    plan, index = vl.Remap.polar((20, 70), (31, 33)), VALUES[0, 0] % 50
    for call in [lambda a: plan.resample(a, "max", "nearest"), lambda a: plan.scatter(a, "median", mask=MASK)]:
        assert_array_equal(down(call(up(VALUES))), call(VALUES))
    for given in [index, up(index)]:
        assert_array_equal(down(vl.scatter(up(VALUES), given, 40, "sum")), vl.scatter(VALUES, index, 40, "sum"))


@pytest.mark.large
def test_more_rows_than_32_bits_count():
    cupy = pytest.importorskip("cupy")
    values = cupy.zeros(2**32 + 9, "u1")
    values[2**31 :], values[-2] = 5, 9
    results = vl.reduce(values, ["count", "median", "argmax", "mode"])
    assert [result.item() for result in results.values()] == [2**32 + 9, 5, 2**32 + 7, 5]


@pytest.mark.large
@pytest.mark.parametrize("shape", [(5000, 768, 768), (2**31 + 999,)])
def test_offsets_beyond_32_bits(shape):
    cupy = pytest.importorskip("cupy")
    values = cupy.zeros(shape, "u1")
    values[(-5,) * len(shape)] = 9
    for stat, radius in [("max", 1), ("p100", 1), ("p100", 40 if len(shape) == 1 else 3)]:
        result = vl.local(values, stat, radius=radius, method="lower")
        assert int(result.sum()) == 9 * {1: 2 * len(shape) + 1, 3: 123, 40: 45}[radius]
        assert result[(-4,) + (-5,) * (len(shape) - 1)] == 9
