"""The sweep: job, type, window, layout, size and interface."""

import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import voxlane as vl
import voxlane.ndimage

from ..timing import Backend, optional
from . import peers
from .peers import Work


def _same(value: Any) -> Any:
    return value


@dataclass
class Call:
    title: str
    shape: tuple[int, ...]
    dtype: str
    ours: Work
    peers: Mapping[str, Work]
    margin: tuple[slice, ...] = ()
    """Where the peers' border does not show."""
    part: tuple[slice, ...] = ()
    """What a slow peer is timed on."""
    slack: float = 1e-3
    prepare: Work = _same
    """From an array to what the calls take."""
    result: Work = _same
    """From what they give to an array."""
    compared: Work = _same
    """From that to what must agree."""

    @property
    def name(self) -> str:
        return f"{self.title}, {np.dtype(self.dtype).name}"


def about(*sides: int) -> tuple[int, ...]:
    chance = np.random.default_rng()
    return tuple(side if side <= 4 else int(side * chance.uniform(0.85, 1.15)) for side in sides)


def _window(backend: Backend, stat: str, kind: str, side: int, dtype: str, layout: str, whole: tuple[int, ...]) -> Call:
    axes, shape = {"line": 1, "square": 2, "disc": 2}.get(kind, 3), about(*whole)
    is_round = kind in ("disc", "ball")
    window = ((np.indices((side,) * axes) - side // 2) ** 2).sum(0) <= (side // 2 if is_round else side) ** 2
    keywords: dict[str, Any] = {"radius": side // 2} if is_round else {"size": side}
    keywords |= {"method": "lower"} if stat == "median" else {}
    ours = partial(vl.local, stat=stat, axes=list(range(axes)), device=backend.name, **keywords)
    others = peers.of_window(backend.name, stat, window, dtype, len(shape))
    is_slow = window.sum() > 200 and (is_round or (stat == "median" and "OpenCV" not in others))
    part = (slice(3 * side),) * axes if backend.name == "cpu" else (slice(512 if axes == 2 else 96),) * axes
    margin = (slice(side, -side),) if axes > 1 else (slice(side, shape[0] - side),)
    title = f"{stat} in a {kind} of {side}{layout}"
    return Call(title, shape, dtype, ours, others, margin * axes, part if is_slow else ())


def _windows(backend: Backend) -> Iterator[Call]:
    scale = 1 if backend.name == "cpu" else 2
    picture, volume, every = (2048 * scale,) * 2, (192 * scale,) * 3, ["median", "mean", "max"]
    sweep = [
        (["median"], "square", [3, 5, 9], ["u1", "u2", "f4"], "", picture),
        (["median"], "square", [25, 75], ["u1", "f4"], "", (1024 * scale,) * 2),
        (["mean", "max"], "square", [3, 15, 101], ["u1", "f4"], "", picture),
        (every, "disc", [7, 31], ["u2"], "", picture),
        (every, "square", [3, 5], ["u1"], ", RGB", (1080 * scale, 1920 * scale, 3)),
        (every, "square", [3], ["u1"], ", small", (480, 640)),
        (every, "square", [3], ["u1"], ", tiny", (64, 64)),
        (["max"], "square", [5], ["u2"], ", 1 GB", (23000, 23000)),
        (["median"], "cube", [3], ["u2"], "", (96 * scale, 192, 192)),
        (["mean", "max"], "cube", [3, 51], ["f4"], "", volume),
        (every, "ball", [5], ["u2"], "", (96 * scale, 192, 192)),
        (["mean", "std", "max"], "line", [11, 501], ["f4"], ", along time", (2000, 96 * scale, 96 * scale)),
        (["mean", "std", "max"], "line", [5001], ["f8"], "", (scale << 22,)),
    ]
    for stats, kind, sides, dtypes, layout, whole in sweep:
        for stat, side, dtype in itertools.product(stats, sides, dtypes):
            yield _window(backend, stat, kind, side, dtype, layout, whole)


def _reductions(backend: Backend) -> Iterator[Call]:
    xp, torch = backend.xp, optional("torch") if backend.name != "cpu" else None
    for stat, (dtype, axis) in itertools.product(["mean", "std", "max", "argmax"], [("f4", 0), ("f8", 1), ("u2", 0)]):
        others: dict[str, Work] = {"NumPy" if xp is np else "CuPy": partial(getattr(xp, stat), axis=axis)}
        if torch and dtype != "u2":
            own = (
                partial(torch.std, correction=0) if stat == "std" else getattr(torch, "amax" if stat == "max" else stat)
            )
            others["PyTorch"] = partial(lambda own, axis, values: own(torch.from_dlpack(values), axis), own, axis)
        ours = partial(vl.reduce, stat=stat, axis=axis, device=backend.name)
        yield Call(f"{stat} along axis {axis}", about(*(4096 if xp is np else 8192,) * 2), dtype, ours, others)

    shape = about(*(256 if xp is np else 356,) * 3)
    z, y, x = xp.ogrid[: shape[0], : shape[1], : shape[2]]
    labels = (1 + (z * 39 // shape[0] * 39 + y * 39 // shape[1]) * 39 + x * 39 // shape[2]).astype("i4")

    def by_counting(values: Any) -> Any:
        return xp.bincount(labels.ravel(), values.ravel())[1:] / xp.bincount(labels.ravel())[1:]

    def means(values: Any) -> Any:
        return vl.regions(values, "mean", labels=labels, device=backend.name)["mean"]

    yield Call("means of 60,000 labels", shape, "f4", means, {"bincount": by_counting})


def _gaussian(backend: Backend) -> Call:
    others = dict[str, Work]()
    if backend.name != "cpu":
        others["CuPy"] = partial(optional("cupyx.scipy.ndimage").gaussian_filter, sigma=(2, 2, 0), output="f4")
    elif cv2 := optional("cv2"):
        others["OpenCV"] = lambda values: cv2.GaussianBlur(values.astype("f4"), (17, 17), 2)
    ours = partial(vl.gaussian, sigma=2, device=backend.name)
    return Call("Gaussian of sigma 2, RGB", about(1080, 1920, 3), "u1", ours, others, (slice(9, -9),) * 2)


def _interfaces(folder: Path) -> Iterator[Call]:
    """The same windows through ``ndimage``, Dask and the command, on the CPU."""
    if (scipy := optional("scipy.ndimage")) is None:
        return
    for name in peers.FILTERS.values():
        ours, theirs = (partial(getattr(module, name), size=5) for module in (voxlane.ndimage, scipy))
        yield Call(f"ndimage.{name} of 5", about(1024, 1024), "f4", ours, {"SciPy": theirs})
    median = partial(scipy.median_filter, size=3)
    lazily: Work = partial(vl.local, stat="median", size=3, method="lower", device="cpu")
    if dask := optional("dask.array"):
        yield Call(
            "median in a cube of 3, on Dask",
            about(64, 256, 256),
            "u2",
            lambda values: lazily(values).compute(),
            {"SciPy": lambda values: values.map_overlap(median, 1, "none", dtype=values.dtype).compute()},
            (slice(1, -1),) * 3,
            prepare=partial(dask.from_array, chunks=(32, 128, -1)),
        )
    source, target = folder / "in.npy", folder / "out.npy"
    script = (
        "import sys, numpy, scipy.ndimage as n; numpy.save(sys.argv[2], n.median_filter(numpy.load(sys.argv[1]), 3))"
    )
    flags = ["--stat", "median", "--size", "3", "--method", "lower", "--device", "cpu", "--force"]
    run = partial(subprocess.run, check=True, capture_output=True)
    yield Call(
        "median in a cube of 3, as a command",
        about(64, 256, 256),
        "u2",
        lambda _: run([sys.executable, "-m", "voxlane", "local", source, "-o", target, *flags]),
        {"SciPy": lambda _: run([sys.executable, "-c", script, source, target])},
        (slice(1, -1),) * 3,
        prepare=partial(np.save, source),
        result=lambda _: np.load(target),
    )


def calls(backend: Backend) -> Iterator[Call]:
    yield from _windows(backend)
    yield from _reductions(backend)
    yield _gaussian(backend)
    if backend.name == "cpu":
        with tempfile.TemporaryDirectory() as folder:
            yield from _interfaces(Path(folder))
