"""Means and medians of windows and of labels. Voxlane's table ends in host memory; peers leave theirs on the GPU."""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import voxlane as vl

from . import samples
from .reduce import sorted_median
from .timing import Backend, Contender, Row, Wanted, on_host, optional

SIDE, WINDOWS, LABELS = 32, 100_000, 10_000
TILED, SCATTERED, VOLUME = (250 * SIDE, 400 * SIDE), (4096, 4096), (256, 256, 256)
WORK = [["mean"], ["median"], ["mean", "median"]]

Ways: TypeAlias = dict[str, Callable[[Any], Any]]
"""How a peer computes each statistic that it has."""


def peer(name: str, stats: list[str], prepare: Callable[[Any], Any], ways: Ways, **more: Any) -> list[Contender]:
    """The peer, if it has all of ``stats``. They share what ``prepare`` makes of the input."""

    def run(values: Any) -> dict[str, Any]:
        prepared = prepare(values)
        return {stat: ways[stat](prepared) for stat in stats}

    return [Contender(name, run, **more)] if set(stats) <= set(ways) else []


def lines(windows: Any) -> Any:
    """A window in each row. They share no memory with the image."""
    return windows.reshape(-1, SIDE * SIDE)


def summed_area_means(xp: Any, y: Any, x: Any, values: Any) -> Any:
    table = xp.zeros((values.shape[0] + 1, values.shape[1] + 1), xp.int64)
    table[1:, 1:] = values.cumsum(1, dtype=xp.int64).cumsum(0)
    return (table[y + SIDE, x + SIDE] - table[y + SIDE, x] - table[y, x + SIDE] + table[y, x]) / SIDE**2


def window_peers(backend: Backend, stats: list[str], starts: Any, ours: Callable[..., Any]) -> Iterator[Contender]:
    """Peers for the boxes at ``starts``, or for the grid if that is None."""
    xp = backend.xp
    y, x = (None, None) if starts is None else (xp.asarray(column.copy()) for column in starts.T)

    def tiles(values: Any) -> Any:
        return values.reshape(-1, SIDE, values.shape[1] // SIDE, SIDE).swapaxes(1, 2)

    def cut(values: Any) -> Any:
        return tiles(values) if starts is None else sliding_window_view(values, (SIDE, SIDE))[y, x]

    def mean(windows: Any) -> Any:
        return windows.sum((-2, -1), dtype=xp.int32).reshape(-1) / SIDE**2

    if starts is not None:
        library = "NumPy" if xp is np else "CuPy"
        yield from peer(f"{library} summed areas", stats, xp.asarray, {"mean": partial(summed_area_means, xp, y, x)})
    if xp is np:
        name = "NumPy sort" if "median" in stats else "NumPy"
        yield from peer(name, stats, cut, {"mean": mean, "median": lambda windows: sorted_median(np, lines(windows))})
        if reducers := optional("reducers"):
            ways: Ways = {stat: partial(getattr(reducers, stat), axis=-1) for stat in stats}
            yield from peer("reducers", stats, lambda values: lines(cut(values)), ways)
        return
    if starts is None:
        yield from peer("CuPy", stats, tiles, {"mean": mean})
    if torch := optional("torch"):
        index = None if starts is None else (torch.from_dlpack(y), torch.from_dlpack(x))

        def unfold(values: Any) -> Any:
            step = SIDE if index is None else 1
            windows = torch.from_dlpack(values).unfold(0, SIDE, step).unfold(1, SIDE, step)
            return windows if index is None else windows[index]

        ways = {
            "mean": lambda windows: windows.mean((-2, -1), dtype=torch.float32).reshape(-1),
            "median": lambda windows: lines(windows).median(1).values,
        }
        # Its median is the lower of the two in the middle.
        yield from peer("PyTorch", stats, unfold, ways, reference=partial(ours, method="lower"))


def blobs() -> Any:
    """20 x 20 x 25 cells with wavy walls."""
    z, y, x = (axis.astype("f4") for axis in np.ogrid[: VOLUME[0], : VOLUME[1], : VOLUME[2]])

    def cells(along: Any, first: Any, second: Any, count: int) -> Any:
        moved = along + 4 * np.sin(first / 5) * np.cos(second / 7)
        return (moved * (count / VOLUME[0])).astype("i4").clip(0, count - 1)

    return 1 + (cells(z, y, x, 20) * 20 + cells(y, x, z, 20)) * 25 + cells(x, z, y, 25)


def scattered_labels() -> Any:
    return np.random.default_rng(0).integers(1, LABELS + 1, VOLUME, "i4")


def label_peers(backend: Backend, stats: list[str], labels: Any) -> Iterator[Contender]:
    xp, flat = backend.xp, labels.reshape(-1)
    library, package = ("NumPy", "scipy") if xp is np else ("CuPy", "cupyx.scipy")

    def mean(counted: tuple[Any, Any]) -> Any:
        return xp.bincount(flat, counted[0])[1:] / counted[1]

    def median(counted: tuple[Any, Any]) -> Any:
        """One sort of 32-bit keys, which hold the label above the value."""
        values, counts = counted
        keys = (flat << 16) + values + 2**15
        keys.sort()
        first = counts.cumsum() - counts
        return ((keys[first + (counts - 1) // 2] & 0xFFFF) + (keys[first + counts // 2] & 0xFFFF)) / 2 - 2**15

    name = f"{library} sort of packed keys" if "median" in stats else f"{library} bincount"
    ways: Ways = {"mean": mean, "median": median}
    yield from peer(name, stats, lambda values: (values.reshape(-1), xp.bincount(flat)[1:]), ways)

    if ndimage := optional(f"{package}.ndimage"):
        slab = labels[:32]
        index = xp.asarray(np.unique(on_host(slab)))

        def measure(stat: str, values: Any) -> Any:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return getattr(ndimage, stat)(values, slab, index)

        ways = {stat: partial(measure, stat) for stat in stats}
        # In i16, the sum of the two values in the middle would wrap.
        yield from peer(f"{package}.ndimage", stats, lambda values: values.astype("f4"), ways, part=(slice(32),))
    if xp is np and (dip := optional("diplib")):

        def measured(values: Any) -> Any:
            # A column does not keep its table alive.
            table = dip.MeasurementTool.Measure(labels.view("u4"), values, ["Mean"])
            return np.array(table["Mean"])[:, 0]

        yield from peer("DIPlib", stats, np.asarray, {"mean": measured})


def agrees(theirs: dict[str, Any], ours: dict[str, Any]) -> bool:
    # Some peers sum in f32.
    slack = {"mean": 0.05, "median": 0.0}
    return all(np.allclose(on_host(column), ours[stat], 0, slack[stat]) for stat, column in theirs.items())


def window_rows(backend: Backend, wanted: Wanted) -> Iterator[Row]:
    inputs = cache(lambda shape: samples.both(backend.xp, shape, "i16"))
    scattered = np.random.default_rng(0).integers(0, SCATTERED[0] - SIDE + 1, (WINDOWS, 2))
    for kind, shape, starts in [("as a grid", TILED, None), ("as boxes in 4096^2", SCATTERED, scattered)]:
        by: dict[str, Any] = {"grid": SIDE} if starts is None else {"boxes": np.hstack([starts, starts + SIDE])}
        for stats in WORK:
            if wanted(name := f"regions {' and '.join(stats)}, {WINDOWS} windows of {SIDE}x{SIDE} i16 {kind}"):
                ours = partial(vl.regions, stat=stats, device=backend.name, **by)
                peers = list(window_peers(backend, stats, starts, ours))
                visits = WINDOWS * SIDE**2 / (shape[0] * shape[1])
                yield Row(name, inputs(shape), Contender("Voxlane", ours), peers, agrees, 2, visits)


def label_rows(backend: Backend, wanted: Wanted) -> Iterator[Row]:
    inputs = cache(lambda: samples.both(backend.xp, VOLUME, "i16"))
    made = cache(lambda make: backend.xp.asarray(make()))

    def ours(stats: list[str], labels: Any, values: Any) -> Any:
        return vl.regions(values, stats, labels=labels[: len(values)], device=backend.name)

    for kind, make in [("blobs", blobs), ("noise", scattered_labels)]:
        for stats in WORK:
            if wanted(name := f"regions {' and '.join(stats)}, {LABELS} labels as {kind} in 256^3 i16"):
                peers = list(label_peers(backend, stats, made(make)))
                yield Row(name, inputs(), Contender("Voxlane", partial(ours, stats, made(make))), peers, agrees, 2 + 4)


def rows(backend: Backend, wanted: Wanted) -> Iterator[Row]:
    yield from window_rows(backend, wanted)
    yield from label_rows(backend, wanted)
