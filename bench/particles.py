"""Locating particles and linking them, beside trackpy with numba."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

from .frames import Race, repeated, run_all
from .timing import Backend, Contender, Wanted, on_host, optional


def _film(shape: tuple[int, int], dtype: str) -> Any:
    """Eight frames with a faint particle in every 500 pixels, on noise."""
    random = np.random.default_rng(0)
    points = (random.random((8, *shape)) < 1 / 500) * random.uniform(200, 900, (8, *shape))
    return random.normal(110 + vl.gaussian(points, 2, axes=(1, 2), device="cpu"), 2).astype(dtype)


def _locate(backend: Backend, name: str, frames: Any, part: int) -> Race:
    def agrees(theirs: Any, ours: Any) -> bool:
        tree = optional("scipy.spatial").KDTree(np.c_[99 * ours["frame"], ours["y"], ours["x"]])
        return bool((tree.query(theirs[["frame", "y", "x"]] * [99, 1, 1])[0] < 0.1).mean() > 0.95)

    peers = []
    if trackpy := optional("trackpy"):
        trackpy.quiet()

        def batch(processes: int | str, some: Any) -> Any:
            return trackpy.batch(on_host(some), 11, minmass=100, processes=processes)

        ways: dict[str, int | str] = {"trackpy": 1, "trackpy, a process a core": "auto"}
        peers = [Contender(way, partial(batch, processes), (slice(part),)) for way, processes in ways.items()]
    chain = vl.Pipeline().bandpass(1, 11).peaks(11, 100)
    return Race(name, frames, partial(chain.run, device=backend.name), peers, agrees)


def _link(name: str, frames: int, count: int, axes: str, spacing: float) -> Race:
    random = np.random.default_rng(0)
    starts = random.uniform(0, spacing * count ** (1 / len(axes)), (count, len(axes)))
    walks = starts + random.normal(0, 1, (frames, count, len(axes))).cumsum(0)

    def table(some: Any) -> dict[str, Any]:
        columns = dict(zip(axes, some.reshape(-1, len(axes)).T, strict=True))
        return {"frame": np.arange(len(some)).repeat(count), **columns}

    def agrees(theirs: Any, ours: Any) -> bool:
        first_rows = [np.unique(own, return_index=True, return_inverse=True) for own in (theirs, ours["particle"])]
        their_starts, our_starts = (first[inverse] for _, first, inverse in first_rows)
        return bool(np.array_equal(their_starts, our_starts))

    peers = []
    if trackpy := optional("trackpy"):
        trackpy.quiet()

        def theirs(some: Any) -> Any:
            return trackpy.link(optional("pandas").DataFrame(table(some)), 4, memory=3).sort_index()["particle"]

        peers = [Contender("trackpy", theirs, (slice(max(8, 40_000 // count)),))]
    return Race(name, walks, lambda some: vl.link(table(some), 4, gap=3), peers, agrees)


def _races(backend: Backend, wanted: Wanted) -> Iterator[Race]:
    for count, shape, dtype, part in [(480, (424, 640), "uint8", 96), (32, (2048, 2048), "uint16", 8)]:
        if wanted(name := f"particles bandpass and peaks, {count} of {shape[1]}x{shape[0]} {dtype}"):
            yield _locate(backend, name, repeated(backend.xp, _film(shape, dtype), count), part)
    for frames, count, axes, spacing in [(2000, 500, "yx", 20), (100, 20_000, "yx", 10), (200, 5000, "zyx", 10)]:
        name = f"particles link, {frames} frames of {count} in {len(axes)}D, {spacing} steps apart"
        if backend.name == "cpu" and wanted(name):
            yield _link(name, frames, count, axes, spacing)


def report(backend: Backend, wanted: Wanted) -> bool:
    return run_all(backend, _races(backend, wanted))
