"""How the time of ``local`` grows with the radius, and changes with the type, a mask and the shape."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import voxlane as vl

from . import local
from .plot import Panel
from .timing import Backend

RADII = [1, 2, 2.5, 3, 4, 5, 6, 8, 10, 11, 12, 14, 17, 20, 23, 27, 32]
SWEEPS = [("max", "i16"), ("mean", "i16"), ("std", "f32"), ("median", "i16"), ("median", "f32"), ("entropy", "u8")]
TYPES = ["u1", "i2", "i4", "f4", "f8"]


def nanoseconds(backend: Backend, works: list[tuple[Any, str, float, dict[str, Any]]]) -> list[float]:
    """For each voxel. A GPU's kernels are first compiled side by side."""
    calls = [partial(vl.local, a, stat, radius, device=backend.name, **rest) for a, stat, radius, rest in works]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda call: call() is None, calls if backend.name == "cuda" else []))
    return [1e9 * backend.seconds(call, 0.01) / work[0].size for call, work in zip(calls, works, strict=True)]


def print_table(title: str, columns: list[str], rows: dict[str, list[float]]) -> None:
    print(f"\n| {title}, ns a voxel | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{one:.3g}' for one in row)} |", flush=True)


def smooth_cubes(backend: Backend) -> dict[str, Any]:
    return {name: both[1] for name, both in local.volumes(backend.xp, 96 if backend.name == "cpu" else 256).items()}


def report_radii(backend: Backend) -> Panel:
    inputs = smooth_cubes(backend)
    side = len(inputs["i16"])

    def part(stat: str, dtype: str, radius: float) -> Any:
        return inputs[dtype][:, : side // 2, : side // 2] if stat == "median" and radius > 10 else inputs[dtype]

    times = nanoseconds(backend, [(part(*own, r), own[0], r, {}) for own in SWEEPS for r in RADII])
    rows = {", ".join(own): times[i * len(RADII) :][: len(RADII)] for i, own in enumerate(SWEEPS)}
    print_table("Radius", list(map(str, RADII)), rows)
    for name, row in rows.items():
        steps = zip(itertools.pairwise(RADII), itertools.pairwise(row), strict=True)
        jump, radius = max((b / a / (local.ball(s).sum() / local.ball(r).sum()), s) for (r, s), (a, b) in steps)
        print(f"{name}: the time grows at most {jump:.1f} times as fast as the window, up to r = {radius}")
    return {name: [(r, 1e9 / time) for r, time in zip(RADII, row, strict=True)] for name, row in rows.items()}


def report_shapes(backend: Backend) -> None:
    cube = smooth_cubes(backend)["i16"]
    side, count = len(cube), cube.size
    shapes = [(side - 3, side - 1, side - 5), (4, side // 4 * side, side), (side * side // 4, side, 4), (count,)]
    cases: dict[str, tuple[Any, dict[str, Any]]] = {name: ((cube // 16 + 120).astype(name), {}) for name in TYPES}
    cases |= {
        "half masked": (cube, {"mask": cube > 0}),
        "a corner": (cube, {"mask": backend.xp.zeros(cube.shape, "?")}),
    }
    cases["a corner"][1]["mask"][local.cube(side // 4)] = True
    for shape in shapes:
        cases["x".join(map(str, shape))] = (
            cube.ravel()[: math.prod(shape)].reshape(shape),
            {"axes": [*range(len(shape))]},
        )
    stats = ["max", "std", "median", "entropy", "mad", "skew"]
    times = nanoseconds(backend, [(a, stat, 4, rest) for stat in stats for a, rest in cases.values()])
    print_table("r = 4", list(cases), {stat: times[i * len(cases) :][: len(cases)] for i, stat in enumerate(stats)})
