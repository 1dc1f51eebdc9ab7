"""Statistics of the columns of a matrix, and of a stack with sigma clipping."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

import numpy as np

import voxlane as vl

from . import samples
from .timing import Backend, Contender, Row, Wanted, on_host, optional

MEDIANS: dict[str, list[tuple[tuple[int, ...], str]]] = {
    "cpu": [(shape, dtype) for shape in [(16384, 2048), (64, 524288), (2**25,)] for dtype in samples.TYPES],
    "cuda": [
        ((65536, 4096), "f32"),
        ((65536, 4096), "i16"),
        ((1024, 262144), "f32"),
        ((64, 4194304), "f32"),
        ((2**28,), "f32"),
    ],
}
OTHERS = [("mean", "f32"), ("mean", "i16"), ("max", "f32"), ("std", "f32")]
CLIPPED: list[tuple[tuple[int, ...], str, Literal["std", "mad"]]] = [
    ((31, 2048, 2048), "f32", "std"),
    ((31, 2048, 2048), "f32", "mad"),
    ((31, 2048, 2048), "i16", "std"),
    ((500, 512, 512), "f32", "std"),
    ((2**24,), "f32", "std"),
]


def title(shape: tuple[int, ...], dtype: str) -> str:
    return f"{' x '.join(map(str, shape))}, {dtype}"


def sorted_median(xp: Any, lines: Any) -> Any:
    """The median along the last axis of an array in C order, which is sorted in place."""
    count = lines.shape[-1]
    lines.sort(axis=-1)
    return (lines[..., (count - 1) // 2].astype(xp.float64) + lines[..., count // 2].astype(xp.float64)) / 2


def cpu_peers(stat: str) -> Iterator[Contender]:
    yield Contender("NumPy", partial(getattr(np, stat), axis=0))
    if stat == "median":
        yield Contender("NumPy sort", lambda values: sorted_median(np, values.T.copy()))
    if reducers := optional("reducers"):
        yield Contender("reducers", lambda values: getattr(reducers, stat)(values, axis=0 if values.ndim > 1 else None))
    if bottleneck := optional("bottleneck"):
        yield Contender("Bottleneck", partial(getattr(bottleneck, stat if stat == "median" else f"nan{stat}"), axis=0))


def gpu_peers(xp: Any, stat: str, shape: tuple[int, ...]) -> Iterator[Contender]:
    if stat == "median":
        part = (slice(None), slice(shape[1] // 8)) if len(shape) > 1 else ()
        yield Contender("CuPy sort", lambda values: sorted_median(xp, values.T.copy()), part)
    else:
        yield Contender("CuPy", partial(getattr(xp, stat), axis=0))
    if torch := optional("torch"):
        ways: dict[str, Callable[[Any], Any]] = {
            "median": lambda tensor: torch.median(tensor, 0).values if tensor.ndim > 1 else torch.median(tensor),
            "mean": lambda tensor: torch.mean(tensor, 0, dtype=torch.float32),
            "max": lambda tensor: torch.amax(tensor, 0),
            "std": lambda tensor: torch.std(tensor, 0, correction=0),
        }
        # Its median is the lower of the two in the middle.
        lower = partial(vl.reduce, stat=stat, axis=0, method="lower")
        yield Contender("PyTorch", lambda values: ways[stat](torch.from_dlpack(values)), reference=lower)


def agrees(stat: str, theirs: Any, ours: Any) -> bool:
    # Peers sum in f32, and round a median of two values in their own way.
    relative, absolute = {"median": (2e-7, 0.0), "max": (0.0, 0.0), "clipped": (2e-6, 0.0)}.get(stat, (1e-3, 1e-2))
    return bool(np.allclose(on_host(theirs), on_host(ours), relative, absolute))


def exposures(xp: Any, shape: tuple[int, ...], dtype: str) -> Any:
    """A noisy sky, with a cosmic ray in one pixel of a hundred."""
    noise = samples.noise(xp, shape, "f32")
    is_hit = xp.random.default_rng(1).random(shape, dtype=xp.float32) < 0.01
    return (1000 + 20 * noise + is_hit * 2000 * abs(noise)).astype(samples.TYPES[dtype])


def clipping_peers(shape: tuple[int, ...], spread: str) -> Iterator[Contender]:
    if stats := optional("astropy.stats"):
        clip = partial(stats.sigma_clip, stdfunc={"std": "std", "mad": "mad_std"}[spread], axis=0)
        part = (slice(None), slice(shape[1] // 8)) if len(shape) > 1 else ()
        yield Contender("astropy", lambda values: np.ma.filled(clip(values).mean(0)), part)
        if bottleneck := optional("bottleneck"):
            nanmean = bottleneck.nanmean if len(shape) > 1 else np.nanmean
            yield Contender("astropy, Bottleneck", lambda values: nanmean(clip(values, masked=False), 0), part)


def clipped_rows(backend: Backend, wanted: Wanted) -> Iterator[Row]:
    for shape, dtype, spread in CLIPPED:
        if wanted(name := f"reduce mean, clipped by {spread}, {title(shape, dtype)}"):
            stack = exposures(backend.xp, shape, dtype)
            ours = partial(vl.reduce, stat="mean", axis=0, clip=3, clip_spread=spread, device=backend.name)
            peers = list(clipping_peers(shape, spread)) if backend.name == "cpu" else []
            moved = stack.itemsize + 4 / shape[0]
            yield Row(name, [stack], Contender("Voxlane", ours), peers, partial(agrees, "clipped"), moved)


def rows(backend: Backend, wanted: Wanted) -> Iterator[Row]:
    medians = MEDIANS[backend.name]
    work = [("median", *matrix) for matrix in medians] + [(stat, medians[0][0], dtype) for stat, dtype in OTHERS]
    for stat, shape, dtype in work:
        if wanted(name := f"reduce {stat}, {title(shape, dtype)}"):
            inputs = samples.both(backend.xp, shape, dtype)
            yield Row(
                name,
                inputs,
                Contender("Voxlane", partial(vl.reduce, stat=stat, axis=0, device=backend.name)),
                list(cpu_peers(stat) if backend.name == "cpu" else gpu_peers(backend.xp, stat, shape)),
                partial(agrees, stat),
                inputs[0].itemsize + 4 / shape[0],
            )
    yield from clipped_rows(backend, wanted)
