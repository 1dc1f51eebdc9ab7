"""Scatter and gather between grids."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

from . import samples
from .timing import Backend, Contender, Row, Wanted, on_host, optional

SWEEP, PICTURE = (64, 512), (150, 150)


def agrees(theirs: Any, ours: Any, tolerance: float = 1e-4) -> bool:
    """Compare the cells that Voxlane fills, to a share of the largest value."""
    ours = on_host(ours)
    is_filled = np.isfinite(ours)
    errors = on_host(theirs).reshape(ours.shape)[is_filled] - ours[is_filled]
    return bool(abs(errors).max() <= tolerance * abs(ours[is_filled]).max())


def scatter_peers(backend: Backend, index: Any, size: int, stat: str) -> Iterator[Contender]:
    empty = -np.inf if stat == "max" else 0.0
    if backend.name == "cpu":

        def ufunc_at(values: Any) -> Any:
            frames = values.reshape(-1, index.size)
            cells = np.full((len(frames), size), empty, values.dtype)
            for own, frame in zip(cells, frames, strict=True):
                (np.maximum if stat == "max" else np.add).at(own, index, frame)
            return cells

        yield Contender("NumPy ufunc.at", ufunc_at)
    elif torch := optional("torch"):

        def scatter_reduce(values: Any) -> Any:
            frames = torch.from_dlpack(values).reshape(-1, index.size)
            cells, where = torch.full((len(frames), size), empty, device="cuda"), torch.from_dlpack(index)
            return cells.scatter_reduce_(1, where.expand_as(frames), frames, "amax" if stat == "max" else stat)

        yield Contender("PyTorch", scatter_reduce)


def gather_peers(backend: Backend, plan: vl.Remap, how: str) -> Iterator[Contender]:
    y, x = np.nan_to_num(np.asarray(plan.inverse, "f4"))
    if backend.name == "cpu" and (cv2 := optional("cv2")):
        flag = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}[how]

        def remap(frames: Any) -> Any:
            pictures = np.empty((len(frames), *plan.target), frames.dtype)
            for frame, picture in zip(frames, pictures, strict=True):
                cv2.remap(frame, x, y, flag, picture, cv2.BORDER_REPLICATE)
            return pictures

        yield Contender("OpenCV", remap)
    elif backend.name == "cuda" and (torch := optional("torch")):
        grid = np.stack([2 * x / (plan.source[1] - 1) - 1, 2 * y / (plan.source[0] - 1) - 1], -1)
        where, mode = torch.as_tensor(grid, device="cuda")[None], f"bi{how}"
        sample = partial(torch.nn.functional.grid_sample, mode=mode, padding_mode="border", align_corners=True)
        yield Contender("PyTorch", lambda a: sample(torch.from_dlpack(a)[:, None], where.expand(len(a), -1, -1, -1)))
        yield Contender("PyTorch on channels", lambda frames: sample(torch.from_dlpack(frames)[None], where))


def rows(backend: Backend, wanted: Wanted) -> Iterator[Row]:
    xp, device, scale = backend.xp, backend.name, 1 if backend.name == "cpu" else 32
    polar = vl.Remap.polar(SWEEP, PICTURE)
    ours: Callable[[Any], Any]
    for stat in ["max", "sum"]:
        if wanted(name := f"remap scatter {stat}, {256 * scale} sweeps"):
            size, ours = math.prod(PICTURE), partial(polar.scatter, stat=stat, device=device)
            peers = list(scatter_peers(backend, xp.asarray(polar.cells, "i8").ravel(), size, stat))
            inputs = samples.both(xp, (256 * scale, *SWEEP), "f32")
            yield Row(name, inputs, Contender("Voxlane", ours), peers, agrees, 4 + 4 * size / math.prod(SWEEP))

    count = 2**22 * scale
    for size, cells in [(2**16, "65536 cells"), (2**22, "2^22 cells"), (1, "one cell")]:
        if wanted(name := f"remap fresh index, max, 2^{count.bit_length() - 1} samples, {cells}"):
            index = xp.random.default_rng(1).integers(0, size + 1, count) % size
            ours = partial(vl.scatter, index=index, size=size, stat="max", device=device)
            peers, inputs = list(scatter_peers(backend, index, size, "max")), [samples.noise(xp, (count,), "f32")]
            yield Row(name, inputs, Contender("Voxlane", ours), peers, agrees, 12 + 4 * size / count)

    # The peers cannot wrap around one axis alone, so they and Voxlane read the sweep without doing so.
    fan = vl.Remap(SWEEP, PICTURE, inverse=np.asarray(polar.inverse).clip(0, [[[63]], [[511]]]).astype("f4"))
    turn = vl.Remap.affine((1080, 1920), (1080, 1920), [[1.04, 0.07, -90], [-0.07, 1.04, 0]])
    for what, plan, frames in [("sweeps", fan, 256 * scale), ("frames of 1920x1080", turn, 4 * scale)]:
        for how in ("linear", "cubic"):
            if wanted(name := f"remap gather {how}, {frames} {what}"):
                ours = partial(plan.gather, interpolation=how, device=device)
                # OpenCV rounds positions to 1/32 pixel, and the peers' cubic has a = -3/4.
                check = partial(agrees, tolerance=0.05 if how == "linear" else 0.15)
                inputs = [samples.noise(xp, (frames, *plan.source), "f32")]
                moved = 4 + 4 * math.prod(plan.target) / math.prod(plan.source)
                yield Row(
                    name, inputs, Contender("Voxlane", ours), list(gather_peers(backend, plan, how)), check, moved
                )


def report_plan(backend: Backend) -> None:
    sweep = backend.xp.zeros(SWEEP, "f4")
    built = backend.seconds(lambda: vl.Remap.polar(SWEEP, PICTURE))
    used = backend.seconds(lambda: vl.Remap.polar(SWEEP, PICTURE).resample(sweep, "max", device=backend.name))
    print(f"\nThe polar plan is built in {1e3 * built:.2f} ms, or {1e3 * used:.2f} ms with its first use.")
