"""Whether ``device="auto"`` keeps within 20% and 50 us of the faster device, cold and warm.

Each device is timed in a process of its own, so that ``auto`` learns nothing from the other two.
"""

import json
import math
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

DEVICES = ["cpu", "cuda", "auto"]
SHAPES = [(1, 32, 32), (1, 256, 256), (4, 512, 512), (64, 512, 512), (2048, 512, 512)]
COLD = [("local max", 0), ("local median", 2), ("local median", 3), ("gaussian", 3), ("local max", 4)]
WARM_SECONDS = 0.06
"""How long a brief call is repeated before it is timed."""


def jobs(values: Any) -> dict[str, Callable[..., object]]:
    frames, blobs = values[:64], vl.Pipeline().gaussian(1).threshold(150).blobs(keep=1)
    plan = vl.Remap.polar(values.shape[1:], (150, 150))
    every: dict[str, Callable[..., object]] = {
        "local max": partial(vl.local, values, "max", 2),
        "local median": partial(vl.local, frames, "median", 4),
        "gaussian": partial(vl.gaussian, frames, 1.6, axes=(1, 2)),
        "reduce median": partial(vl.reduce, values, "median", 1),
        "regions": partial(vl.regions, values, ["mean", "median"], grid=(32, 32)),
        "remap": partial(plan.scatter, values, "max"),
        "frames": partial(blobs.run, frames),
        "sift": partial(vl.sift, values[:4], intensity_range=(0, 255)),
    }
    return every if len(values) <= 64 else {name: every[name] for name in ("local max", "reduce median", "remap")}


def volume(shape: tuple[int, ...]) -> Any:
    blocks = np.random.default_rng(0).integers(0, 200, (min(shape[0], 8), shape[1] // 8, shape[2] // 8), "i2")
    noise = np.random.default_rng(1).integers(0, 32, shape[1:], "i2")
    return np.tile(blocks.repeat(8, 1).repeat(8, 2) + noise, (max(shape[0] // 8, 1), 1, 1))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def warm(device: str, threads: int | None) -> dict[str, Any]:
    """The median time once the job has been repeated a little, in a process that has used the GPU for each job."""
    times = {}
    for work in jobs(volume(SHAPES[2])).values() if device != "cpu" else []:
        work(device="cuda")
    if device == "auto":
        # A job that is long enough to have the machine measured, which happens once.
        jobs(volume(SHAPES[3]))["local median"](threads=1)
    for shape in SHAPES[: 5 if threads is None else 4]:
        for name, work in jobs(volume(shape)).items():
            call, spent = partial(work, device=device, threads=threads), 0.0
            runs: list[tuple[float, Any]] = []
            while len(runs) < 3 or spent < 2 * WARM_SECONDS:
                runs.append((seconds(call), vl.explain()))
                spent += runs[-1][0]
            late = sorted(runs[len(runs) // 2 :], key=lambda run: run[0])
            taken, told = late[(len(late) - 1) // 2]
            times[f"{name}, {'x'.join(map(str, shape))}"] = taken, told.device, told.estimates
    return times


def cold(device: str, threads: int | None, name: str, size: int) -> dict[str, Any]:
    """The first call of a process, with the kernels on the disk."""
    taken, told = seconds(partial(jobs(volume(SHAPES[size]))[name], device=device, threads=threads)), vl.explain()
    return {f"{name}, {'x'.join(map(str, SHAPES[size]))}, cold": (taken, told and told.device, told and told.estimates)}


def apart(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "bench.auto", json.dumps(arguments)]
    found: dict[str, Any] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return found


def report() -> None:
    print("\n| Work | Threads | CPU, ms | GPU, ms | auto, ms | Its device | Over the faster | Expected |")
    print("| --- | --- | ---: | ---: | ---: | --- | ---: | --- |")
    verdicts = []
    for threads in (None, 1):
        times = {device: apart("warm", device, threads) for device in DEVICES}
        for name, size in COLD[: 5 if threads is None else 4]:
            for device in DEVICES:
                times[device] |= apart("cold", device, threads, name, size)
        for work, (taken, chosen, expected) in times["auto"].items():
            cpu, gpu = (times[device][work][0] for device in DEVICES[:2])
            limit = 1.2 * min(cpu, gpu) + 50e-6
            verdicts.append((taken <= limit, (cpu if chosen == "cpu" else gpu) <= limit))
            figures = " | ".join(f"{1e3 * one:.3g}" for one in (cpu, gpu, taken))
            ratio = f"{taken / min(cpu, gpu):.2f}" + " MISSED" * (taken > limit)
            guess = " ".join(f"{1e3 * expected.get(name, math.nan):.3g}" for name in ("cpu", "gpu", "start"))
            print(f"| {work} | {threads or 'all'} | {figures} | {chosen} | {ratio} | {guess} |", flush=True)
    timed, chosen = np.sum(verdicts, 0)
    print(
        f"\nOf {len(verdicts)}, {timed} are within the limit as timed, and {chosen} by the time of the device chosen."
    )


if __name__ == "__main__":
    kind, *rest = json.loads(sys.argv[1])
    print(json.dumps(warm(*rest) if kind == "warm" else cold(*rest)))
