"""Arrays that are on the GPU already."""

import os

import numpy as np
import pytest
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
