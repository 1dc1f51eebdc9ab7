"""The inputs and results of jobs that treat each frame alone."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _call, _native
from ._arrays import describe, gpu_of, on_host
from ._carried import is_dask
from ._image import Image
from ._lazy import LazyImage
from ._places import Host, place_of
from ._targets import Target, geometry


def checked(name: str, frames: Any) -> Any:
    """``frames``, unless it is no array, or an image whose last two axes are something other than rows and columns."""
    if isinstance(frames, Image | LazyImage):
        axes = frames.axes
        if "c" in axes[-2:]:
            raise ValueError(
                f"{name}: its axes are {axes}, so the last two are not y and x; pass one channel, such as "
                f"numpy.take(image, 0, axis={axes.index('c')}), or a grey copy"
            )
        if {"y", "x"} <= set(axes) and not axes.endswith("yx"):
            raise ValueError(f"{name}: its axes are {axes}; transpose its data so that the last two are y and x")
        return frames
    if gpu_of(frames) is not None or is_dask(frames):
        return frames
    array = on_host(name, frames)
    # A memory map must stay one, for its file to be recognised.
    return frames if isinstance(frames, np.memmap) else array


def timed(columns: dict[str, NDArray[Any]], image: Any, frames: int) -> dict[str, NDArray[Any]]:
    """A table of so many ``frames`` of ``image``, with the column ``time`` if that is a video."""
    if not isinstance(image, Image | LazyImage) or image.times is None:
        return columns
    # An image that was made from a video's may have other frames.
    if not image.axes.startswith("t") or len(image.times) != image.shape[0]:
        return columns
    described = [(name, describe(column)) for name, column in columns.items()]
    time = _native.time_column(described, np.asarray(image.times, float).tolist(), frames)
    return columns | {name: np.asarray(column) for name, column in time}


def table(job: _native.Chain | _native.BeadsJob, frames: Any, settings: _native.Settings) -> dict[str, NDArray[Any]]:
    """Run ``job`` where ``frames`` lives."""
    place = place_of(frames)
    if isinstance(place, Host):
        columns = job.run(place.input("frames", frames), settings)
    else:
        # Describing the input decides whether the queue is waited for.
        source = place.input("frames", frames)
        columns = job.run_on_gpu(place.queue, source, settings)
    count = math.prod(getattr(frames, "shape", ())[:-2])
    return timed({name: np.asarray(column) for name, column in columns}, frames, count)


class _WindowsOut(_call.Out):
    """Where the processed windows go. A file keeps the input's spacing, and a single window its place in the world."""

    starts: Sequence[Sequence[int]]

    def target(self, path: str, shape: Sequence[int], array: Any) -> Target:
        if not (self.starts and isinstance(array, Image | LazyImage)):
            return super().target(path, shape, array)
        axes, spacing, unit, time_unit, affine, _ = geometry(array.shape, array)
        if len(self.starts) > 1:
            axes, spacing, affine = f"{axes[:-2]}q{axes[-2:]}", [*spacing[:-2], 1.0, *spacing[-2:]], None
        elif affine is not None:
            ((y, x),) = self.starts
            affine = [[*row[:3], row[3] + x * row[0] + y * row[1]] for row in affine]
        return Target(path, (axes, spacing, unit, time_unit, affine, None), bool(self.overwrite))


def processed(chain: _native.Chain, frames: Any, out: Any, overwrite: bool, settings: _native.Settings) -> Any:
    """Run a chain without measurements where ``frames`` lives."""
    wanted = _WindowsOut(out, True, overwrite)
    wanted.starts = chain.starts
    return _call.run(chain.job(), ["frames"], frames, None, wanted, settings, needs_c_order=True)["frames"]
