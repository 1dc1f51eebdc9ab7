"""Running out of memory or threads, Ctrl-C, the bounds on memory and threads, and forks beside busy threads."""

import os
import subprocess
import sys
import time
from signal import SIGINT

import numpy as np
import pytest
from command import BINARY, COMMAND, refused, voxlane
from process import peak_mib, python
from scipy import ndimage

import voxlane as vl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and limits the address space")

STATUS = """
def status(name):
    return int(open("/proc/self/status").read().split(name + ":")[1].split()[0])
def leave(mib):
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (int(1024 * (status("VmSize") + 1024 * mib)), resource.RLIM_INFINITY))
rng = np.random.default_rng(0)
"""

# The inputs, and a call that needs some tens of MiB beside them.
HUNGRY = {
    "mode": ("a = rng.random((1500, 1500), 'f4')", "vl.reduce(a, 'mode')"),
    "window": ("a = rng.random((8, 8), 'f4')", "vl.local(a, 'entropy', size=700, border='reflect')"),
    "pyramid": ("a = np.ones((800, 800), 'f4')", "vl.scale_space(a).gaussian[0]"),
    "labels": ("a = np.arange(500_000) << 22", "vl.regions(a, ['max', 'centroid'], labels=a)['max']"),
    "plan": ("a = rng.random((900, 900), 'f4')", "vl.Remap.affine(a.shape, a.shape, np.eye(2)).resample(a, 'max')"),
    "index": ("a = rng.integers(0, 10**6, 10**6)", "vl.scatter(a, a, 10**6, 'median')"),
    "blobs": ("a = np.zeros((1000, 1000), 'u1'); a[::2, ::2] = 1", "vl.Pipeline().blobs().run(a)['area']"),
    "sift": ("a = rng.integers(0, 256, (400, 400), 'u1')", "vl.sift(a).descriptors"),
    "match": ("a = rng.integers(0, 256, (200_000, 128), 'u1')", "vl.match(a[:9], a, ratio=None)['b']"),
    "beads": ("a = np.ones((2, 1, 3))", "vl.simulate_beads((1400, 1400), a, photons=None)"),
}


@pytest.mark.parametrize("name", HUNGRY)
def test_a_call_under_any_limit_gives_its_result_or_a_memory_error(name):
    inputs, call = HUNGRY[name]
    code = f"""{STATUS}
import os
{inputs}
wanted = None
for mib in [4000, 0.5, 3, 9, 20, 36, 45, 60, 80, 110]:
    reader, writer = os.pipe()
    if os.fork() == 0:
        leave(mib)
        try:
            os.write(writer, repr(float(np.nansum({call}, dtype='f8'))).encode())
        except MemoryError:
            os.write(writer, b"none")
        os._exit(0)
    os.close(writer)
    got = os.read(reader, 99).decode()
    wanted = wanted or got
    assert os.wait()[1] == 0 and got in (wanted, "none"), (mib, got)
print(wanted)
"""
    assert float(python(code, VOXLANE_THREADS="2")) > 0


def test_a_plan_beyond_the_address_space_is_a_memory_error():
    code = f"{STATUS}\nleave(3072)\ntry: vl.Remap.polar((10**9, 1), (4, 4))\nexcept MemoryError as error: print(error)"
    assert python(code).startswith("no memory for")


def test_a_file_is_read_without_room_for_a_thread_and_jobs_recover(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((2048, 2048), "u1", order="F"))
    code = f"""{STATUS}
leave(200)
try:
    print(np.asarray(vl.read({str(tmp_path / "a.npy")!r})).sum())
    vl.reduce(np.ones(9), "sum")
except MemoryError as error:
    print(error)
leave(4000)
print(vl.reduce(np.ones((2048, 2048), "u1"), "median", threads=2))
"""
    read, refusal, recovered = python(code, VOXLANE_THREADS="1000").splitlines()
    assert (read, recovered) == (str(2048**2), "1.0")
    assert refusal.startswith("cannot start a thread")


@pytest.mark.skipif(BINARY is not None, reason="sets the limit once the package is loaded")
@pytest.mark.parametrize("mib", [9, 40, 120])
def test_the_command_under_a_limit_says_one_line_and_leaves_nothing(tmp_path, mib):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random((1500, 1500), "f4"))
    words = ["voxlane", "reduce", "a.npy", "--stat", "mode", "--axis", "y", "-o", "b.npy", "--threads", "2", "-q"]
    code = f"import numpy as np, voxlane._native as native{STATUS}leave({mib})\nexit(native.command({words}))"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    if done.returncode == 0:
        assert sorted(os.listdir(tmp_path)) == ["a.npy", "b.npy"]
    else:
        assert (done.returncode, os.listdir(tmp_path)) == (1, ["a.npy"]), done.stderr
        assert done.stderr.startswith("error: ")
        assert done.stderr.count("\n") == 1


ENDLESS = {
    "gaussian": "vl.gaussian(np.ones(4_000_000, 'f4'), 2e5)",
    "taps": "vl.gaussian(np.ones((4, 4, 5)), 1.6e7, order=1)",
    "polar": "vl.Remap.polar((360, 100), (14000, 14000))",
    "affine": "vl.Remap.affine((1000, 1000, 1000), (4, 4, 4), np.eye(3)).dropped",
    "forward": "vl.Remap((10**9,), (4,), np.broadcast_to(np.uint8(1), (10**9,)))",
    "skew": "vl.local(np.ones((2, 20000), 'f4'), 'skew', size=(1, 2_000_000), border='wrap')",
    "beads": "vl.simulate_beads((500, 500), np.full((1, 20000, 3), 9.0))",
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_is_heard_within_one_long_step(name):
    code = f"""
import signal, time
signal.signal(signal.SIGALRM, signal.default_int_handler)
start = time.monotonic()
signal.setitimer(signal.ITIMER_REAL, 0.2)
try:
    {ENDLESS[name]}
except KeyboardInterrupt:
    print(time.monotonic() - start < 2.5)
"""
    assert python(code) == "True"


def test_ctrl_c_stops_the_command_while_it_builds_a_plan(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((360, 100), "u1"))
    line = "remap a.npy --polar --size 14000,14000 --gather linear -o b.npy"
    with subprocess.Popen([*COMMAND, *line.split()], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and resident_mib(process.pid) < 100:
            time.sleep(0.01)
        process.send_signal(SIGINT)
        try:
            assert process.wait(2.5) == 130
        finally:
            process.kill()
    assert os.listdir(tmp_path) == ["a.npy"]


def resident_mib(pid):
    with open(f"/proc/{pid}/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def test_a_long_kernel_in_pieces_is_still_scipys():
    values = np.random.default_rng(0).random(20_011)
    np.testing.assert_allclose(vl.gaussian(values, 1100), ndimage.gaussian_filter1d(values, 1100), rtol=1e-12)


def test_beads_are_drawn_alike_in_every_band_of_a_large_frame():
    frame = vl.simulate_beads((300, 1024), [[[128.25, 100.5, 3.0]]], photons=None)[0]
    alone = vl.simulate_beads((256, 200), [[[128.25, 100.5, 3.0]]], photons=None)[0]
    np.testing.assert_array_equal(frame[:256, :200], alone)


def test_building_and_loading_a_plan_take_no_copy_of_it(tmp_path):
    path, idle = str(tmp_path / "plan.npz"), peak_mib("")
    size = (16 * 3000**2 + 4 * 360 * 100) / 2**20
    assert peak_mib(f"vl.Remap.polar((360, 100), (3000, 3000)).save({path!r})") < idle + size + 40
    assert peak_mib(f"vl.Remap.load({path!r})") < idle + size + 40


def command_peak_mib(folder, line):
    """Through a small parent, as a child's peak starts at that of the process that it was forked from."""
    code = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    code += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    words = [sys.executable, "-c", code, *COMMAND, *line.split()]
    return int(subprocess.run(words, cwd=folder, capture_output=True, check=True, timeout=120).stdout) / 1024


def test_a_plan_beyond_the_budget_is_refused_with_a_budget_that_holds_it(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((360, 100), "u1"))
    line = "remap a.npy --polar --size 2500,2500 --gather linear -o b.npy --memory"
    refused(tmp_path, f"{line} 32M", 2, "--memory: too little for the plan")
    needed = int(voxlane(tmp_path, f"{line} 32M", status=2).stderr.split("allow ")[1].split("M")[0])
    assert command_peak_mib(tmp_path, f"{line} {needed}M") < needed + 150
    assert np.load(tmp_path / "b.npy")[1250, 1000] == 1


def test_the_chart_of_a_long_result_keeps_the_budget(tmp_path):
    values = np.zeros((2, 7_000_000), "u1")
    values[:, 1_234_567] = 9
    np.save(tmp_path / "a.npy", values)
    line = "reduce a.npy --stat mean --axis y --memory 16M -o"
    assert command_peak_mib(tmp_path, f"{line} b.npy --preview b.png") < 16 + 150
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), values[0])
    refused(tmp_path, f"{line} b.csv", 2, "--memory: too little for the table")


def test_idle_pools_make_way_for_new_ones():
    code = f"""{STATUS}
import time
before = status("Threads")
for threads in range(1, 60):
    assert vl.reduce(np.arange(9), "sum", threads=threads) == 36
time.sleep(0.1)
print(status("Threads") - before)
"""
    assert int(python(code)) <= max(59, os.cpu_count() + 16)


def test_a_child_uses_a_plan_whose_tables_another_thread_is_making():
    code = """
import os, signal, threading, time
a, plan = np.ones((2000, 2000), "f4"), vl.Remap.affine((2000, 2000), (2000, 2000), np.eye(2))
busy = threading.Thread(target=plan.gather, args=[a])
busy.start()
time.sleep(0.02)
if os.fork() == 0:
    signal.alarm(20)
    os._exit(int(plan.gather(a).min() != 1))
print(os.wait()[1], plan.gather(a).min())
"""
    assert python(code) == "0 1.0"


def test_a_child_compiles_the_c_code_that_another_thread_is_compiling():
    code = """
import os, signal, threading, time
chain = vl.Pipeline().c("float pixel(float value, int y, int x, const float *params) { return value + 1; }")
a = np.ones((1, 4, 5), "f4")
busy = threading.Thread(target=chain.run, args=[a], kwargs={"device": "cpu"})
busy.start()
time.sleep(0.015)
if (child := os.fork()) == 0:
    signal.alarm(20)
    os._exit(int(chain.run(a, device="cpu").min() != 2))
print(os.waitpid(child, 0)[1], chain.run(a, device="cpu").min())
"""
    assert python(code) == "0 2.0"


def test_matching_takes_many_candidates_in_parts():
    candidates = np.full((300_000, 128), 200, "u1")
    candidates[[5, 140_000, 299_999], :] = [[12], [10], [10]]
    candidates[270_000] = 50
    queries = np.repeat(np.array([[10], [13], [52]], "u1"), 128, axis=1)
    assert vl.match(queries, candidates, ratio=None)["b"].tolist() == [140_000, 5, 270_000]
    # The second nearest of each lies in another part, and is as near, 3 times as far, and 20 times as far.
    assert vl.match(queries, candidates, ratio=0.3)["a"].tolist() == [2]
    many = "b = np.ones((1_500_000, 128), 'u1')"
    assert peak_mib(f"{many}; vl.match(b[:1], b, device='cpu')") < peak_mib(many) + 256
