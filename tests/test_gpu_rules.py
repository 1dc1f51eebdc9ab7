"""The rules of PyTorch, JAX and CUDA for ownership, 64-bit types and graphs."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from process import python

import voxlane as vl

VALUES = np.random.default_rng(0).random((6, 40, 50), "f4")
PLAN = vl.Remap.polar((40, 50), (30, 30))
OWN_C = "void frame(const float *p, int h, int w, const float *params, float *out) { out[0] = p[h * w / 2]; }"
JOBS = {
    "local": lambda a: vl.local(a, "median", 1),
    "reduce": lambda a: vl.reduce(a, "median", 0),
    "regions": lambda a: vl.regions(a, "mean", grid=8),
    "pipeline": vl.Pipeline().gaussian(1).run,
    "gaussian": lambda a: vl.gaussian(a, 20, nan="propagate"),
    "scale_space": lambda a: vl.scale_space(a[0]),
    "remap": lambda a: PLAN.resample(a, "max"),
    "sift": lambda a: vl.sift(a[0]),
}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jnp():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    return pytest.importorskip("jax.numpy")


def test_a_sharded_array_on_the_host_is_ordinary_input():
    pytest.importorskip("jax")
    code = """
import jax
sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "all"), jax.sharding.PartitionSpec("all"))
values = jax.device_put(np.arange(8), sharding)
print(len(values.devices()), vl.reduce(values, "sum", mask=values > 5), vl.local(values, "max", 1).tolist())
"""
    environment = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    assert python(code, **environment) == "2 13 [1, 2, 3, 4, 5, 6, 7, 7]"


@pytest.mark.gpu
def test_jax_never_gets_a_wrapped_integer(jnp):
    for value, dtype in [(30000, "int16"), (-30000, "int16"), (60000, "uint16")]:
        with pytest.raises(ValueError, match="x64"):
            vl.reduce(jnp.full(2**17, value, dtype), "sum")
        assert vl.reduce(jnp.full(2**16, value, dtype), "sum").item() == value * 2**16
    with pytest.importorskip("jax").enable_x64(True):
        assert vl.reduce(jnp.full(2**17, 30000, "int16"), "sum").item() == 3932160000


@pytest.mark.gpu
def test_a_jax_array_is_never_written(jnp, torch):
    out = jnp.zeros(VALUES.shape)
    for values in (jnp.asarray(VALUES), torch.tensor(VALUES, device="cuda")):
        with pytest.raises(TypeError, match=r"out: .* must never change"):
            vl.local(values, "max", 1, out=out)
    assert not out.any()


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_autograd_knows_that_an_output_changed(torch, library):
    values = torch.tensor(VALUES, device="cuda") if library == "torch" else pytest.importorskip("cupy").asarray(VALUES)
    leaf, saved = (torch.ones(VALUES.shape, device="cuda", requires_grad=needs) for needs in (True, False))
    loss = (leaf * saved).sum()
    vl.local(values, "max", 1, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises((RuntimeError, ValueError), match=r"leaf Variable|autograd tracks"):
        vl.local(values, "max", 1, out=leaf)
    assert (leaf == 1).all()


@pytest.mark.gpu
def test_no_gradient_flows_through_what_was_overwritten(torch):
    values, leaf = torch.tensor(VALUES, device="cuda"), torch.ones(VALUES.shape, device="cuda", requires_grad=True)
    doubled = vl.local(values, "max", 1, out=2 * leaf)
    assert_array_equal(doubled.detach().cpu(), vl.local(VALUES, "max", 1))
    doubled.sum().backward()
    assert not leaf.grad.any()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        vl.local(values, "max", 1, out=leaf.exp()).sum().backward()


@pytest.mark.gpu
@pytest.mark.parametrize("job", JOBS)
def test_a_job_is_refused_in_a_capture_and_leaves_it_whole(torch, job):
    values, graph = torch.tensor(VALUES, device="cuda"), torch.cuda.CUDAGraph()
    JOBS[job](values)
    # Threads of other libraries must not break it.
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        with pytest.raises(RuntimeError, match="captured into a CUDA graph"):
            JOBS[job](values)
        result = values + 1
    graph.replay()
    assert_array_equal(result.cpu(), VALUES + 1)


@pytest.mark.gpu
@pytest.mark.usefixtures("torch")
def test_the_users_own_capture_is_unharmed():
    # In a process of its own, as a thread of JAX's now and then asks the driver what no capture allows.
    code = f"""
import time, torch
host = np.random.default_rng(0).random((6, 40, 50), "f4")
values, graph = torch.tensor(host, device="cuda"), torch.cuda.CUDAGraph()
plan = vl.Remap.polar((40, 50), (31, 31))
plan.resample(values, "max")
vl.Pipeline().c({OWN_C!r}, ["middle"]).run(values)
with torch.cuda.graph(graph):
    # The memory of the C is given back meanwhile. Each sum fails if the step before it broke the capture.
    time.sleep(2.5)
    result = values + 1
    del plan
    result += 1
    on_its_own_stream = vl.local(host, "p30", 2, device="cuda")
    result += 1
graph.replay()
print(np.array_equal(result.cpu(), host + 1 + 1 + 1))
print(np.array_equal(on_its_own_stream, vl.local(host, "p30", 2, device="cpu")))
"""
    assert python(code).split() == ["True", "True"]


@pytest.mark.gpu
def test_a_plan_is_dropped_without_waiting_and_outlasts_its_work(torch):
    values, stream = torch.tensor(VALUES, device="cuda"), torch.cuda.Stream()
    plan = vl.Remap.polar((40, 50), (30, 30))
    expected = plan.scatter(values, "max").cpu()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(2_000_000_000)
        result = plan.scatter(values, "max")
    del plan
    assert not stream.query()
    # This one would take the memory of the first, if that were free.
    vl.Remap.polar((40, 50), (30, 30), start=90).scatter(values, "max")
    stream.synchronize()
    assert_array_equal(result.cpu(), expected)
