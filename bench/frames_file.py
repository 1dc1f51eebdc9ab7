"""The blob chain on a long raw video, end to end through the command, beside the time to read its windows."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import voxlane as vl

from .frames import spots

COUNT, SIDE, START, WINDOW = 60_000, 512, 192, 128
CHAIN = f"""version = 1
step = [
    {{ op = "crop", y = {START}, x = {START}, height = {WINDOW}, width = {WINDOW} }},
    {{ op = "subtract", value = 32 }},
    {{ op = "gaussian", sigma = 1 }},
    {{ op = "threshold", value = 30 }},
    {{ op = "blobs", keep = 1 }},
]
"""
# A small process starts the command, as a child begins with its parent's peak memory.
WATCH = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.check_call(sys.argv[1:])
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


def _write(path: Path) -> None:
    after = SIDE - START - WINDOW
    block = np.pad(spots(500, WINDOW), ((0, 0), (START, after), (START, after)), constant_values=20)
    with path.open("wb") as file:
        for start in range(0, COUNT, len(block)):
            file.write(block[: COUNT - start].data)


def _seconds_to_read(path: Path) -> float:
    """With one read a frame, of the rows that hold its window."""
    rows, start = bytearray(WINDOW * SIDE), time.perf_counter()
    with path.open("rb", buffering=0) as file:
        for frame in range(COUNT):
            file.seek((frame * SIDE + START) * SIDE)
            file.readinto(rows)
    return time.perf_counter() - start


def _command(folder: Path, device: str) -> tuple[float, float]:
    """Its seconds, and its peak memory in MiB."""
    line = f"frames video.raw --shape {SIDE},{SIDE} --dtype u8 --pipeline chain.toml -o table.csv --force --quiet"
    words = [sys.executable, "-c", WATCH, sys.executable, "-m", "voxlane", *line.split(), "--device", device]
    seconds, peak = map(float, subprocess.check_output(words, cwd=folder).split())
    return seconds, peak


def report(device: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, size = Path(name), COUNT * SIDE**2
        if shutil.disk_usage(folder).free < size + 2**30:
            raise SystemExit(f"frames file: {folder} lacks {size / 2**30 + 1:.0f} GiB; name another folder in TMPDIR")
        _write(video := folder / "video.raw")
        (folder / "chain.toml").write_text(CHAIN)
        # The first runs compile the kernel, and fill the file cache as far as it goes.
        reading = min(_seconds_to_read(video) for _ in range(2))
        seconds, peak = min(_command(folder, device) for _ in range(2))

        areas = np.loadtxt(folder / "table.csv", delimiter=",", skiprows=1, usecols=3)
        with vl.open(video, shape=(SIDE, SIDE), dtype="uint8") as file:
            expected = vl.Pipeline.load(folder / "chain.toml").run(file[-100:], device=device)["area"]
        if len(areas) != COUNT or (areas[-100:] != expected).any():
            raise SystemExit("frames file: the command's table DISAGREES with that from memory")
    print(f"\n| {COUNT} frames of {SIDE}x{SIDE} u8 in a raw file | Time, s | Frames/s | Peak memory, MiB |")
    print("| --- | ---: | ---: | ---: |")
    print(f"| reading the windows alone, in one thread | {reading:.2f} | {COUNT / reading:,.0f} | |")
    print(f"| `voxlane frames`: the blob chain to CSV | {seconds:.2f} | {COUNT / seconds:,.0f} | {peak:.0f} |")
