"""The median of a large picture against the side of its window."""

from functools import partial

import numpy as np

import voxlane as vl

from .timing import Backend

SIDES = (3, 5, 7, 9, 11, 15, 21, 31, 51, 75, 101)
TYPES = ("u1", "u2", "f4")


def report(backend: Backend) -> None:
    length = 1024 if backend.name == "cpu" else 8192
    print(f"\n| Median of {length}^2, {backend.unit}pixel/s | {' | '.join(map(str, SIDES))} |")
    print("| --- |" + " ---: |" * len(SIDES))
    noise = backend.xp.random.default_rng(0).random((length, length), dtype=np.float32)
    for dtype in TYPES:
        values = (noise * (1 if dtype == "f4" else np.iinfo(dtype).max)).astype(dtype)
        median = partial(vl.local, values, "median", method="lower", device=backend.name)
        rates = [values.size / backend.seconds(partial(median, size=side), 0.1, 200) / backend.scale for side in SIDES]
        print(f"| {np.dtype(dtype).name} | {' | '.join(f'{rate:.3g}' for rate in rates)} |", flush=True)
