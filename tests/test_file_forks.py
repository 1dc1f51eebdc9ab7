"""Lazy images and outputs across a fork."""

import os

import pytest
from process import python
from stacks import numbered, save

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the system cannot fork")

NAMES = ["deflate.tif", "a.zarr", "sharded.zarr", "frames", "a.nii.gz", "deflate.dcm"]
PRELUDE = """
import multiprocessing, os, signal, threading
import numpy.random  # A child would wait for ever on a thread that was importing it.
signal.alarm(60)
places = np.arange(256 * 256).reshape(256, 256) % 251

def is_right(seed):
    k, y, x = np.random.default_rng(seed).integers([len(image), 240, 240])
    return np.array_equal(image[k, y : y + 16, x : x + 16], places[y : y + 16, x : x + 16] + 256 * k)

def in_child(work):
    if not (child := os.fork()):
        try:
            signal.alarm(20)
            os._exit(not work())
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0
"""


def run(path, code):
    return python(f"{PRELUDE}\npath = {str(path)!r}\n{code}")


@pytest.mark.parametrize("name", NAMES)
def test_a_forked_pool_and_its_parent_read_random_patches(tmp_path, name):
    code = """
image = vl.open(path)
assert is_right(0)
with multiprocessing.get_context("fork").Pool(3) as pool:
    pending = pool.map_async(is_right, range(1000), 10)
    beside = sum(map(is_right, range(2000, 2050)))
    print(sum(pending.get()), beside, sum(map(is_right, range(1000, 1100))))
"""
    assert run(save(tmp_path / name, numbered(16)), code) == "1000 50 100"


def test_a_child_leaves_the_parents_frames_alone(tmp_path):
    code = """
image = vl.open(path)
first = lambda k: image[k, 0, 0] // 256
go, wait = os.pipe()[::-1]
first(0)
if not (child := os.fork()):
    os.read(wait, 1)
    os._exit(int(first(2)))
first(1)
os.write(go, b"!")
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), first(1))
"""
    assert run(save(tmp_path / "deflate.tif", numbered(3)), code) == "2 1"


@pytest.mark.parametrize("name", ["deflate.tif", "sharded.zarr", "a.nii.gz", "deflate.dcm"])
def test_a_fork_beside_threads_that_are_reading(tmp_path, name):
    code = """
image, busy = vl.open(path), True
def read():
    global image
    while busy:
        image = vl.open(path)
        is_right(1), is_right(2)
threads = [threading.Thread(target=read) for _ in range(2)]
[thread.start() for thread in threads]
print(all(in_child(lambda: is_right(seed)) for seed in range(12)))
busy = False
"""
    assert run(save(tmp_path / name, numbered(16)), code) == "True"


def test_a_child_does_not_keep_an_interrupted_job_locked(tmp_path):
    code = """
children = []
def fork_and_stop(done, total):
    if not (child := os.fork()):
        signal.pause()
    children.append(child)
    raise KeyboardInterrupt
image, out = vl.open(path), path + ".zarr"
def once_chunks_exist(done, total):
    if done:
        fork_and_stop(done, total)
try:
    vl.local(image, "median", radius=3, out=out, memory="8M", progress=once_chunks_exist, device="cpu")
except KeyboardInterrupt:
    pass
try:
    print(len(children), np.array_equal(vl.local(image, "max", radius=1, out=out), vl.local(image, "max", radius=1)))
finally:
    [os.kill(child, signal.SIGKILL) for child in children]
"""
    assert run(save(tmp_path / "a.npy", numbered(16)), code) == "1 True"
