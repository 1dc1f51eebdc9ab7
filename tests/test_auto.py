"""The choice of device, its explanation, and other processes. Each process starts with CUDA cold."""

import multiprocessing
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from command import voxlane
from numpy.testing import assert_array_equal

import voxlane as vl

VOLUME = np.random.default_rng(0).integers(-999, 999, (24, 40, 50)).astype("i2")
PRELUDE = """
import ctypes, warnings, numpy as np, voxlane as vl
volume = np.random.default_rng(0).integers(-999, 999, (40, 64, 64)).astype("i2")
def is_started():
    return "libcuda" in open("/proc/self/maps").read()
def move(work):
    for _ in range(5000):
        work()
        if vl.explain().device != "cpu":
            return
    raise AssertionError(vl.explain())
"""


def run_alone(script, cache):
    environment = os.environ | {"VOXLANE_CACHE": str(cache), "VOXLANE_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", PRELUDE + script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_call_is_explained(device, tmp_path):
    np.save(tmp_path / "in.npy", VOLUME)
    for job in (lambda a, **rest: vl.local(a, "median", 3, **rest), lambda a, **rest: vl.reduce(a, "mad", 0, **rest)):
        job(VOLUME, device=device)
        job(vl.open(tmp_path / "in.npy"), out=tmp_path / "out.npy", device=device)
        told = vl.explain()
        assert (told.device.partition(":")[0], told.reason, told.estimates) == (device, "it was asked for", {})
        assert list(told.times) == ["start", "read", "upload", "kernel", "download", "write"]
        busy = {name for name, seconds in told.times.items() if seconds > 0} - {"start"}
        assert busy == {"read", "kernel", "write"} | ({"upload", "download"} if device == "cuda" else set())
    vl.gaussian(VOLUME, 1)
    assert vl.explain().estimates.keys() == {"cpu", "gpu", "start"}
    assert str(vl.explain()).startswith("gaussian ran on ")
    others = []
    (thread := threading.Thread(target=lambda: others.append(vl.explain()))).start()
    thread.join()
    assert others == [None]

    told = voxlane(tmp_path, "local in.npy -r 1 -s max -o max.npy --explain --quiet").stderr
    assert all(word in told for word in ("local ran on cpu", "estimated: cpu", "read", "kernel", "write"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_small_jobs_never_start_cuda(tmp_path):
    script = """
for _ in range(2000):
    vl.local(volume[0, :32, :32], "max", 2)
vl.local(volume, "median", 2), vl.reduce(volume, "median", 0), vl.sift(volume[0].astype("u1"))
print(is_started(), vl.explain().device)
"""
    assert run_alone(script, tmp_path) == "False cpu\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.gpu
def test_repeated_calls_move_to_the_gpu_unless_it_is_slow(tmp_path):
    script = "move(lambda: vl.local(volume, 'median', 5)); print(vl.explain().reason)"
    assert "GPU" in run_alone(script, tmp_path)
    (path,) = (tmp_path / "machines").iterdir()
    lines = [line if "gpu_speed" not in line else "gpu_speed = 1e-5" for line in path.read_text().splitlines()]
    path.write_text("\n".join(lines))
    script = "[vl.local(volume, 'median', 5) for _ in range(100)]; print(is_started(), vl.explain().reason)"
    assert run_alone(script, tmp_path) == "False the CPU is faster\n"


@pytest.mark.gpu
def test_a_full_gpu_gives_one_warning_and_the_right_result(tmp_path):
    if os.environ.get("PYTEST_XDIST_WORKER"):
        pytest.skip("it would take the GPU's memory from the tests beside it")
    script = """
move(lambda: vl.local(volume, "median", 5))
large = np.tile(volume, (4, 4, 3))
expected = vl.local(large, "median", 5, device="cpu")
cuda, context, address, taken = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64(), []
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxPushCurrent_v2(context)
for power in range(36, 15, -1):
    while cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(1 << power)) == 0:
        pass
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    assert np.array_equal(vl.local(large, "median", 5), expected)
    frames, reasons = np.tile(volume[0].astype("u1"), (32, 32)), []
    for _ in range(60):
        found = vl.sift(frames)
        reasons.append(vl.explain().reason)
        if "failed" in reasons[-1]:
            break
    assert np.array_equal(found.descriptors, vl.sift(frames, device="cpu").descriptors)
    vl.sift(frames)
print(*[(own.category.__name__, "the CPU took over" in str(own.message)) for own in caught])
"""
    assert run_alone(script, tmp_path) == "('RuntimeWarning', True)\n"


def every_job(device="auto"):
    picture = vl.gaussian(VOLUME[0].repeat(4, 0).repeat(4, 1) // 8 + 128, 1, dtype="uint8", device=device)
    return [
        vl.local(np.tile(VOLUME, (2, 2, 2)), "median", 2, device=device),
        vl.local(VOLUME, "max", 2, threads=1, device=device),
        vl.reduce(np.tile(VOLUME, (20, 2, 2)), "mode", device=device),
        vl.regions(VOLUME, "median", labels=VOLUME % 7, device=device)["median"],
        vl.Remap.polar((40, 50), (30, 30)).scatter(VOLUME, "max", device=device),
        vl.Pipeline().threshold(900).blobs().run(VOLUME, device=device)["area"],
        vl.scale_space(picture, device=device).dog[0],
        vl.sift(picture, device=device).response,
    ]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_run_after_the_parent_has(device, method):
    expected, stop = every_job(device), threading.Event()
    (busy := threading.Thread(target=lambda: [vl.local(VOLUME, "max", 1) for _ in iter(stop.is_set, True)])).start()
    try:
        with multiprocessing.get_context(method).Pool(2) as pool:
            found = pool.map_async(every_job, ["auto", "cpu"]).get(100)
    finally:
        stop.set(), busy.join()
    for results in found:
        for ours, theirs in zip(results, expected, strict=True):
            assert_array_equal(ours, theirs)
