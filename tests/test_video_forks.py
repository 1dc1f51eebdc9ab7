"""A video across forks, and when its file changes."""

import os
import subprocess
import sys

import numpy as np
import pytest
from videos import matroska, noise

import voxlane as vl

pytestmark = pytest.mark.usefixtures("each_ffmpeg")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
# Far more than ffmpeg decodes ahead.
SHAPE = 120, 256, 256
PRELUDE = """
import multiprocessing, os, signal, threading, time
import numpy as np
import voxlane as vl

frames, video = np.load("a.npy"), vl.open("a.mkv")

def fork(work):
    if (child := os.fork()) == 0:
        signal.alarm(50)
        os._exit(0 if work() else 1)
    return child

def succeeds(child):
    return os.waitpid(child, 0)[1] == 0
"""


def run(folder, program):
    np.save(folder / "a.npy", noise(*SHAPE))
    matroska(folder / "a.mkv", noise(*SHAPE))
    subprocess.run([sys.executable, "-W", "ignore", "-c", PRELUDE + program], cwd=folder, timeout=60, check=True)


@needs_fork
def test_a_forked_pool_reads_random_patches(tmp_path):
    program = """
def is_right(corner):
    t, y, x = corner
    return np.array_equal(video[t, y : y + 32, x : x + 32], frames[t, y : y + 32, x : x + 32])

assert is_right((0, 0, 0))
corners = np.random.default_rng(0).integers(0, (120, 224, 224), (1000, 3)).tolist()
with multiprocessing.get_context("fork").Pool(3) as pool:
    assert all(pool.map_async(is_right, corners, 10).get(50))
assert all(map(is_right, corners))
"""
    run(tmp_path, program)


@needs_fork
def test_a_child_that_drops_the_video_harms_nothing(tmp_path):
    program = """
video[0]
assert succeeds(fork(lambda: video.close() is None))
assert np.array_equal(video, frames)
"""
    run(tmp_path, program)


@needs_fork
def test_forks_beside_a_thread_that_opens_and_decodes(tmp_path):
    # The children outlive the thread, which must not wait for what they have inherited.
    program = """
def busy():
    global video
    for _ in range(2):
        video = vl.open("a.mkv")
        results.append(np.array_equal(video, frames))

def later(checks):
    os.close(writing)
    os.read(reading, 1)
    return not checks or np.array_equal(video[-1], frames[-1])

results, children, (reading, writing) = [], [], os.pipe()
thread = threading.Thread(target=busy)
thread.start()
while thread.is_alive() and len(children) < 100:
    children.append(fork(lambda: later(len(children) % 25 == 24)))
    time.sleep(0.003)
thread.join()
os.close(writing)
assert results == [True, True]
assert all(map(succeeds, children))
"""
    run(tmp_path, program)


@pytest.mark.parametrize("has_started", [False, True])
def test_a_rewritten_video_gives_no_new_values(tmp_path, has_started):
    path = matroska(tmp_path / "a.mkv", noise(*SHAPE))
    video = vl.open(path)
    if has_started:
        video[0]
    matroska(path, noise(*SHAPE, seed=1))
    with pytest.raises((ValueError, OSError), match="changed"):
        video[-1]
