"""Working memory and waiting times, each measured in a new process."""

import os
import subprocess
import sys
import tempfile

MEMORY = """
import os, threading
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
values = np.random.default_rng(0).integers(0, 4096, ({depth}, 512, 512), "i2")
out = {{stat: np.ones(values.shape, "f4") for stat in {stats}}}
vl.local(values[:1, :1], "max", radius=0, device="{device}")
job = threading.Thread(target=lambda: vl.local(values, {stats}, radius={radius}, out=out, device="{device}"))
samples = [resident()]
job.start()
while job.is_alive():
    job.join(0.002)
    samples.append(resident())
print(f"{{max(samples) - samples[0]:.0f}} MiB")
"""
TINY_CALL = """
import timeit
values = __import__("{library}").zeros((8, 8), "u1")
call = lambda: vl.local(values, "max", size=3)
print(f"{{1e3 * min(timeit.repeat(call, number=1000, repeat=50)):.1f}} us")
"""
FIRST_CALL = """
values = np.zeros((128,) * 3, "i2")
vl.local(values[:1, :1], "max", radius=0, device="cuda")
start = time.perf_counter()
vl.local(values, ["mean", "std", "max", "median"], radius={radius}, device="cuda")
print(f"{{time.perf_counter() - start:.2f}} s")
"""
INFO = """
import os, shutil, statistics, subprocess, sysconfig, timeit
vl.write(path := os.path.join(os.environ["VOXLANE_CACHE"], "scan.nii.gz"), np.zeros((64, 256, 256), "i2"))
command = [shutil.which("voxlane", path=sysconfig.get_path("scripts")), "info", path]
times = timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=30)
print(f"{1e3 * statistics.median(times):.0f} ms")
"""


def _python(code: str, cache: str) -> str:
    start = "import time, numpy as np\nstart = time.perf_counter()\nimport voxlane as vl\nvl.local\n"
    # NVRTC has a cache of its own, which would hide the cost of compiling.
    environment = {**os.environ, "VOXLANE_CACHE": cache, "CUDA_CACHE_DISABLE": "1"}
    return subprocess.check_output([sys.executable, "-c", start + code], env=environment, text=True).strip()


def report(device: str) -> None:
    print("\n| Cost | Measured |\n| --- | ---: |")
    with tempfile.TemporaryDirectory() as cache:
        rows = [("importing Voxlane's functions after NumPy", "print(f'{1e3 * (time.perf_counter() - start):.0f} ms')")]
        rows.append(("a call on 8x8 pixels", TINY_CALL.format(library="cupy" if device == "cuda" else "numpy")))
        rows += [("`voxlane info` on a NIfTI file, as pip installs the command", INFO)] * (device == "cpu")
        for radius in (5, 10, 20) if device == "cuda" else ():
            code = FIRST_CALL.format(radius=radius)
            rows += [(f"first mean, std, max and median, r = {radius}", code), ("the same in a later process", code)]
        for depth, stats, radius in [(256, ["median", "std"], 3), (128, ["mean"], 30)] * (sys.platform == "linux"):
            code = MEMORY.format(depth=depth, stats=stats, radius=radius, device=device)
            rows.append((f"host memory for {' and '.join(stats)} of {depth}x512x512, r = {radius}", code))
        for name, code in rows:
            print(f"| {name} | {_python(code, cache)} |", flush=True)
