"""The calls that people try first, on shapes that are drawn afresh, beside the strongest peers, worst first."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

from .timing import Backend, Wanted, on_host, optional

Work = Callable[[Any], Any]


@dataclass
class Call:
    name: str
    shape: tuple[int, ...]
    dtype: str
    ours: Work
    peers: Mapping[str, Work]
    margin: tuple[slice, ...] = ()
    """Where the peers' border does not show."""


def _about(*sides: int) -> tuple[int, ...]:
    chance = np.random.default_rng()
    return tuple(side if side <= 4 else int(side * chance.uniform(0.85, 1.15)) for side in sides)


def _window_peers(backend: Backend, stat: str, sides: tuple[int, ...], dtype: str, ndim: int) -> dict[str, Work]:
    size = sides + (1,) * (ndim - len(sides))
    if backend.name != "cpu":
        filters = optional("cupyx.scipy.ndimage")
        if stat == "std":
            return {}
        if stat == "mean":
            return {"CuPy": partial(filters.uniform_filter, size=size, output="f4")}
        return {"CuPy": partial(filters.median_filter if stat == "median" else filters.maximum_filter, size=size)}
    peers: dict[str, Work] = {}
    if len(sides) == 2 and (cv2 := optional("cv2")):
        if stat == "mean":
            peers["OpenCV"] = partial(cv2.boxFilter, ddepth=cv2.CV_32F, ksize=sides)
        elif stat == "max":
            peers["OpenCV"] = partial(cv2.dilate, kernel=np.ones(sides, "u1"))
        elif stat == "median" and (dtype == "u1" or sides[0] <= 5):
            peers["OpenCV"] = partial(cv2.medianBlur, ksize=sides[0])
    if len(sides) == 1 and (bottleneck := optional("bottleneck")):
        moving = partial(getattr(bottleneck, f"move_{stat}"), window=sides[0], axis=0)
        # Its windows end at their result.
        peers["Bottleneck"] = lambda values: moving(values)[sides[0] // 2 :]
    if len(sides) > 1 and not peers and (dip := optional("diplib")):
        run = {"mean": dip.Uniform, "max": dip.Dilation, "median": dip.MedianFilter}[stat]
        window = (dip.SE if stat == "max" else dip.Kernel)(list(size[::-1]), "rectangular")
        peers["DIPlib"] = lambda values: np.asarray(run(dip.Image(values, None), window))
    return peers


def _windows(backend: Backend) -> Iterator[Call]:
    scale = 1 if backend.name == "cpu" else 2
    picture, colour, small = (2048 * scale,) * 2, (1080 * scale, 1920 * scale, 3), (480, 640)
    volume, film, series = (192 * scale,) * 3, (2000, 96 * scale, 96 * scale), (scale << 22,)
    sweep = [
        ("median", 2, [3, 5, 9], ["u1", "u2", "f4"], picture),
        ("median", 2, [25, 75], ["u1"], (1024, 1024)),
        ("median", 3, [3], ["u2"], (96, 192, 192)),
        *((stat, 2, [3, 15, 101], ["u1", "f4"], picture) for stat in ("mean", "max")),
        *((stat, 2, [3, 5], ["u1"], colour) for stat in ("median", "mean", "max")),
        *((stat, 2, [3], ["u1"], small) for stat in ("median", "mean", "max")),
        *((stat, 3, [3, 51], ["f4"], volume) for stat in ("mean", "max")),
        *((stat, 1, [11, 501], ["f4"], film) for stat in ("mean", "std", "max")),
        *((stat, 1, [5001], ["f8"], series) for stat in ("mean", "std")),
    ]
    for stat, axes, sides, dtypes, whole in sweep:
        for side, dtype in ((side, dtype) for side in sides for dtype in dtypes):
            shape, box = _about(*whole), (side,) * axes
            ours = partial(vl.local, stat=stat, size=box, axes=list(range(axes)), device=backend.name)
            ours = partial(ours, method="lower") if stat == "median" else ours
            margin = tuple(slice(side, length - side) for length in shape[:axes])
            name = f"{stat} in {'x'.join(map(str, box))}"
            yield Call(name, shape, dtype, ours, _window_peers(backend, stat, box, dtype, len(shape)), margin)


def _others(backend: Backend) -> Iterator[Call]:
    xp, on = backend.xp, {"device": backend.name}
    library = "NumPy" if xp is np else "CuPy"
    for stat in ("mean", "std", "max", "argmax"):
        for dtype, axis in [("f4", 0), ("f8", 1), ("u2", 0)]:
            ours, peer = partial(vl.reduce, stat=stat, axis=axis, **on), partial(getattr(xp, stat), axis=axis)
            yield Call(f"{stat} along axis {axis}", _about(4096, 4096), dtype, ours, {library: peer})
    if xp is np and (cv2 := optional("cv2")):
        blur = {"OpenCV": lambda values: cv2.GaussianBlur(values.astype("f4"), (17, 17), 2)}
        yield Call(
            "Gaussian of sigma 2",
            _about(1080, 1920, 3),
            "u1",
            partial(vl.gaussian, sigma=2, **on),
            blur,
            (slice(9, -9),) * 2,
        )
        shape, matrix = _about(2048, 2048), np.array([[0.98, 0.1, -80], [-0.1, 0.98, 120]])

        def warp(values: Any) -> Any:
            return vl.Remap.affine(shape, shape, matrix).gather(values, device="cpu")

        peers = {"OpenCV": partial(cv2.warpAffine, M=matrix[::-1][:, [1, 0, 2]], dsize=shape[::-1])}
        yield Call("one affine warp", shape, "f4", warp, peers, (slice(600, 1200),) * 2)


def _values(backend: Backend, call: Call) -> Any:
    noise = np.random.default_rng().random(call.shape, "f4")
    return backend.xp.asarray((noise * (1 if call.dtype[0] == "f" else np.iinfo(call.dtype).max)).astype(call.dtype))


def report(backend: Backend, wanted: Wanted) -> bool:
    """Print the rows by their ratio, and tell whether every peer agreed."""
    rows, agreed = [], True
    for call in [*_windows(backend), *_others(backend)]:
        name = f"{call.name}, {np.dtype(call.dtype).name}"
        if not call.peers or not wanted(f"everyday {name}"):
            continue
        values, times = _values(backend, call), {}
        result = on_host(call.ours(values))
        # First, as the threads of some peers spin on after their work.
        ours = backend.seconds(partial(call.ours, values), 0.1)
        for peer, work in call.peers.items():
            if np.allclose(
                on_host(work(values))[call.margin], result[call.margin], 2e-3, 0.04 * ("warp" in name) + 1e-3
            ):
                times[peer] = backend.seconds(partial(work, values), 0.1)
            else:
                print(f"{name}: {peer} DISAGREES with Voxlane")
                agreed = False
        if times:
            best = min(times, key=times.__getitem__)
            floor = (math.prod(call.shape) * values.itemsize + result.nbytes) / backend.copy_rate
            cells = [name, "x".join(map(str, call.shape)), f"{1e3 * ours:.3g}", best]
            rows.append((times[best] / ours, cells, f"{floor / ours:.0%}"))
    if rows:
        print("\n| Call | Shape | Time, ms | Best peer | Ratio | Share of the floor |")
        print("| --- | --- | ---: | --- | ---: | ---: |")
    for ratio, cells, share in sorted(rows):
        print(f"| {' | '.join(cells)} | {ratio:.2f} | {share} |", flush=True)
    return agreed
