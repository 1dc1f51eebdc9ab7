"""Ball statistics. Voxlane drops the border, as by default, so results are compared away from it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

from .timing import Backend, Contender, Row, Wanted, optional

TEXTURE = ["entropy", "mode", "mad", "skew,kurtosis"]
WORK = [
    *[(stat, radius, "i16") for stat in ("mean", "max", "median") for radius in (2, 5, 10)],
    ("std", 5, "i16"),
    ("mean,std", 5, "i16"),
    ("median", 5, "f32"),
    ("median", 4, "i16"),
    ("median", 7.5, "i16"),
    ("entropy", 5, "u8"),
    *[(stat, 5, "i16") for stat in TEXTURE],
]


def volumes(xp: Any, side: int) -> dict[str, list[Any]]:
    """Noise over the whole range of i16, and smooth waves with a little noise."""
    random = np.random.default_rng(0)
    noise = xp.asarray(random.integers(-(2**15), 2**15, (side,) * 3, "i2"))
    z, y, x = (xp.arange(side, dtype="f4").reshape(shape) for shape in [(-1, 1, 1), (-1, 1), (-1,)])
    smooth = 900 * xp.sin(z / 17) * xp.cos(y / 23) + 700 * xp.sin(x / 29) + noise / xp.float32(1000)
    wide = xp.asarray(random.standard_normal(noise.shape, "f4"))
    narrow = [noise.astype("u1"), (smooth / 14 + 128).astype("u1")]
    return {"u8": narrow, "i16": [noise, smooth.astype("i2")], "f32": [wide, smooth.astype("f4")]}


def ball(radius: float) -> Any:
    squares = np.arange(-int(radius), int(radius) + 1) ** 2
    return squares[:, None, None] + squares[:, None] + squares <= radius**2


def cube(side: int) -> tuple[slice, ...]:
    return (slice(side),) * 3


def moments(stat: str, convolve: Callable[[Any], Any], values: Any) -> dict[str, Any]:
    """The mean and the spread from convolutions in f32."""
    values = values.astype("f4")
    results = {"mean": convolve(values)}
    if "std" in stat:
        results["std"] = abs(convolve(values * values) - results["mean"] ** 2) ** 0.5
    return results


def peers(backend: Backend, stat: str, radius: float, dtype: str) -> Iterator[Contender]:
    on_cpu = backend.name == "cpu"
    label, package = ("SciPy", "scipy") if on_cpu else ("CuPy", "cupyx.scipy")
    footprint = backend.xp.asarray(ball(radius))
    if stat in TEXTURE:
        if dtype == "u8" and on_cpu and (rank := optional("skimage.filters.rank")):
            yield Contender("scikit-image", lambda values: {stat: rank.entropy(values, footprint)}, cube(48))
        return
    if stat in ("max", "median") and (ndimage := optional(f"{package}.ndimage")):
        rank = ndimage.maximum_filter if stat == "max" else ndimage.median_filter
        side = 32 if on_cpu else 256 if stat == "max" or radius <= 2 else 128 if radius <= 5 else 64
        yield Contender(label, lambda values: {stat: rank(values, footprint=footprint)}, cube(side))
    elif signal := optional(f"{package}.signal"):
        weights = (footprint / footprint.sum()).astype("f4")

        def convolve(values: Any) -> Any:
            with optional("scipy.fft").set_workers(-1):
                return signal.fftconvolve(values, weights, "same")

        yield Contender(f"{label} FFT", partial(moments, stat, convolve), cube(128 if on_cpu else 256))
    if on_cpu and (dip := optional("diplib")):
        kernel, element = dip.Kernel(dip.Image(footprint)), dip.SE(dip.Image(footprint))
        filters = {
            "mean": lambda values: dip.Uniform(values, kernel),
            "std": lambda values: dip.Sqrt(dip.VarianceFilter(values, kernel)),
            "max": lambda values: dip.Dilation(values, element),
            "median": lambda values: dip.MedianFilter(values, kernel),
        }
        side = 128 if stat != "median" or radius <= 2 else 64 if radius <= 5 else 40
        yield Contender(
            "DIPlib", lambda a: {name: np.asarray(filters[name](a)) for name in stat.split(",")}, cube(side)
        )


def agrees(radius: float, theirs: dict[str, Any], ours: dict[str, Any]) -> bool:
    inner = (slice(int(radius), -int(radius)),) * 3
    # Peers sum in f32, and DIPlib's variance divides by one less than the count.
    slack = {"mean": (0.1, 0.0), "entropy": (1e-5, 0.0), "std": (1.0, 1 / ball(radius).sum())}
    return all(
        bool((abs(theirs[stat][inner].astype("f8") - result[inner]) <= absolute + relative * abs(result[inner])).all())
        for stat, result in ours.items()
        for absolute, relative in [slack.get(stat, (0.0, 0.0))]
    )


def rows(backend: Backend, wanted: Wanted) -> Iterator[Row]:
    inputs: dict[str, list[Any]] = {}
    for stat, radius, dtype in WORK:
        stats = stat.split(",")
        title = f"{' and '.join(stats)}, {dtype}, r = {radius}"
        if not wanted(f"local {title}"):
            continue
        inputs = inputs or volumes(backend.xp, 256 if backend.name == "cpu" else 512)
        size, part = (
            inputs[dtype][0].itemsize,
            cube(len(inputs[dtype][0]) // (2 if stat in TEXTURE and dtype != "u8" else 1)),
        )
        yield Row(
            title,
            inputs[dtype],
            Contender("Voxlane", partial(vl.local, stat=stats, radius=radius, device=backend.name), part),
            list(peers(backend, stat, radius, dtype)),
            partial(agrees, radius),
            size + sum(size if name in ("max", "mode") else 4 for name in stats),
        )
