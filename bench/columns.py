"""How the time of a column's median depends on its values and on its length."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import voxlane as vl

from . import samples
from .plot import Panel
from .reduce import MEDIANS, agrees, sorted_median, title
from .timing import Backend

LENGTHS = [3, 8, 25, 64, 128, 256, 1000, 2**12, 2**14, 2**16, 2**18, 2**20, 2**23]

# Each makes a flat array from flat noise of its type.
PATTERNS: dict[str, Callable[[Any, Any], Any]] = {
    "Sorted": lambda xp, noise: xp.sort(noise),
    "Constant": lambda xp, noise: xp.full(noise.shape, 1000, noise.dtype),
    "Two values": lambda xp, noise: (noise > 0).astype(noise.dtype),
    "Narrow range": lambda xp, noise: noise / 1000 + 1000 if noise.dtype.kind == "f" else (noise >> 12) + 1000,
}


def _measure(backend: Backend, name: str, values: Any) -> tuple[float, bool]:
    """The seconds for the medians along axis 0, and whether a few of them agree with a sort."""
    work = partial(vl.reduce, values, "median", 0, device=backend.name)
    medians, matrix = work().reshape(-1), values.reshape(len(values), -1)
    picks = {(matrix.shape[1] - 1) * i // 7 for i in range(8)}
    exact = all(agrees("median", sorted_median(backend.xp, matrix[:, i].copy()), medians[i]) for i in picks)
    if not exact:
        print(f"{name}: a sort DISAGREES with Voxlane")
    return backend.seconds(work, 0.3 if backend.name == "cpu" else 0.1), exact


def report_patterns(backend: Backend) -> bool:
    """Print each pattern's time over that of noise, and tell whether all were exact."""
    print(f"\n| reduce median, time over that of noise | Noise, ms | {' | '.join(PATTERNS)} |")
    print("| --- |" + " ---: |" * (1 + len(PATTERNS)))
    agreed = True
    for shape, dtype in MEDIANS[backend.name]:
        name, noise = title(shape, dtype), samples.noise(backend.xp, (math.prod(shape),), dtype)
        measured = [_measure(backend, name, noise.reshape(shape))]
        for pattern, make in PATTERNS.items():
            measured.append(_measure(backend, f"{name}, {pattern}", make(backend.xp, noise).reshape(shape)))
        usual, *others = (seconds for seconds, _ in measured)
        print(f"| {name} | {1e3 * usual:.4g} | {' | '.join(f'{own / usual:.2f}' for own in others)} |", flush=True)
        agreed &= all(exact for _, exact in measured)
    return agreed


def report_lengths(backend: Backend) -> tuple[Panel, bool]:
    """Print and give the throughput for each column length at one total size, and tell whether all were exact."""
    size = math.prod(MEDIANS[backend.name][0][0])
    noises = {dtype: samples.noise(backend.xp, (size,), dtype) for dtype in samples.TYPES}
    heads = " | ".join(f"{dtype}, {backend.unit}voxel/s" for dtype in noises)
    print(f"\n| reduce median of {size} values, column length | {heads} |\n| ---: |{' ---: |' * len(noises)}")
    panel: Panel = {dtype: [] for dtype in noises}
    agreed = True
    for length in [*LENGTHS, size]:
        for dtype, noise in noises.items():
            values = noise[: size // length * length].reshape(length, -1)
            seconds, exact = _measure(backend, title(values.shape, dtype), values)
            panel[dtype].append((length, values.size / seconds))
            agreed &= exact
        rates = " | ".join(f"{points[-1][1] / backend.scale:.4g}" for points in panel.values())
        print(f"| {length} | {rates} |", flush=True)
    return panel, agreed
