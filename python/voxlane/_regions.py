"""Tables of statistics in labelled regions, boxes and windows."""

import os
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _frames, _native
from ._alignment import check_alignment, check_last_axes
from ._arguments import Method, Progress
from ._arrays import ArrayLike, describe, on_host, to_host
from ._foreign import takes_foreign
from ._image import Image
from ._lazy import LazyImage
from ._places import Host, place_of


def check_one_kind(labels: Any, boxes: Any, grid: Any, step: Any) -> None:
    given = [name for name, value in (("labels", labels), ("boxes", boxes), ("grid", grid)) if value is not None]
    if len(given) != 1:
        raise TypeError(f"regions: got {' and '.join(given) or 'none'}; give one of labels=, boxes= and grid=")
    if step is not None and grid is None:
        raise TypeError(f"step: {step!r} was given without a grid; give grid= too, or leave it out")


def listed_boxes(boxes: Any, array: Any) -> NDArray[Any]:
    if _arguments.is_path(boxes):
        return np.asarray(_native.read_boxes(_arguments.path("boxes", boxes)))
    listed = to_host("boxes", boxes)
    return listed.reshape(0, 2 * _spanned(array, 1)) if listed.shape == (0,) else listed


def _spanned(array: Any, size: int) -> int:
    """How many of the last axes a grid spans that is given as one number."""
    letters = array.axes if isinstance(array, (Image, LazyImage)) else ""
    spatial = sum(letter in "zyx" for letter in letters)
    if not spatial:
        return min(len(array.shape if hasattr(array, "shape") else on_host("array", array).shape), 3)
    if any(letter in "zyx" for letter in letters[:-spatial]):
        raise ValueError(
            f"grid: {size} spans the spatial axes, but those of {letters} are not the last; give a size for each axis "
            "from the first spatial one on"
        )
    return spatial


def grid_sides(grid: Any, step: Any, array: Any) -> tuple[list[int], list[int]]:
    """A size and a step for each axis."""
    sizes = _arguments.integers("grid", grid, 1, 2**63)
    steps = sizes if step is None else _arguments.integers("step", step, 1, 2**63)
    if not _arguments.is_sequence(grid):
        sizes = sizes * (len(steps) if _arguments.is_sequence(step) else _spanned(array, sizes[0]))
    return sizes, sizes if step is None else steps if _arguments.is_sequence(step) else steps * len(sizes)


def spacing_for(spacing: Any, names: list[str], array: Any, labels: Any) -> list[float] | None:
    if spacing is not None:
        return _arguments.numbers("spacing", spacing)
    images = [value for value in (array, labels) if isinstance(value, (Image, LazyImage))]
    return list(images[0].spacing) if images and "volume" in names else None


@takes_foreign("regions")
def regions(
    array: ArrayLike,
    stat: str | Sequence[str],
    *,
    labels: ArrayLike | None = None,
    boxes: ArrayLike | str | os.PathLike[str] | None = None,
    grid: int | Sequence[int] | None = None,
    step: int | Sequence[int] | None = None,
    spacing: float | Sequence[float] | None = None,
    mask: ArrayLike | None = None,
    nan: Literal["omit", "propagate"] = "omit",
    ddof: int = 0,
    method: Method = "linear",
    fill: float | None = None,
    bin_width: float | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> dict[str, NDArray[Any]]:
    """Compute a table of statistics, with a row for each labelled region, box or window.

    Give one of ``labels``, ``boxes`` and ``grid``. They span the last axes of the array. Any axes before those are
    frames, and each frame gets its own rows.

    Args:
        array: As in :func:`reduce`. For an array on a GPU the call waits, as the table is in host memory.
        stat: A statistic of :func:`reduce`, ``centroid``, ``bbox`` or ``volume``; or a list of them. The last three
            describe the region itself, whatever the mask and the values.
        labels: An array or image of the shape of the last axes, of integers, bool, or floats that are whole numbers.
            Each value but 0 is a region.
        boxes: An array ``(n, 2 * ndim)`` of all starts and then all stops, or the path of a CSV file of them. Boxes
            may overlap, differ in size and be empty, but must lie inside the array.
        grid: The size of a window along each of the last axes. One number serves the spatial axes of an image, and
            the last three axes of an array, or all if it has fewer: for each frame of a stack give ``(32, 32)``.
            Windows at the far edges are clipped.
        step: The distance between the starts of windows, as one number or one for each axis; by default their size.
        spacing: The distance between voxels, for ``volume``: one value, one for each axis of the array, or one for
            each axis of the regions. By default it is that of the image, else that of a label image, else 1.
        mask, nan, ddof, method, fill, bin_width, device, threads, memory, progress: As in :func:`reduce`.

    Returns:
        A dict of equally long NumPy arrays, also for one statistic. The first are ``frame``, which counts through the
        leading axes in C order, if there are any; then ``label``, ``box``, or ``window`` with its ``start_y``,
        ``start_x`` and so on. The statistics follow under their names, real ones as float64. ``centroid`` gives
        ``centroid_y`` and so on, in indices, and ``bbox`` gives ``start_y`` to ``stop_x``. ``argmin`` and ``argmax``
        are flat indices into a frame. Rows come frame by frame, and are sorted by label.
        The frames of a video get a last column ``time``, in seconds.

    Raises:
        ValueError, TypeError: An argument is wrong, such as a box outside the array or a fractional label.
        OSError: The file of boxes cannot be read.
        RuntimeError: The device is missing or has failed.
    """
    check_one_kind(labels, boxes, grid, step)
    names, rules = _arguments.stats(stat), _arguments.rules(nan, ddof, method, fill, bin_width)
    job = _native.RegionsJob(names, spacing_for(spacing, names, array, labels), rules)
    settings = _arguments.settings(device, threads, memory, progress)
    for name, other in (("labels", labels), ("mask", mask)):
        check_alignment(name, other, array)
        check_last_axes(name, other, array)
    listed = None if boxes is None else listed_boxes(boxes, array)
    windows = describe(listed) if listed is not None else None if grid is None else grid_sides(grid, step, array)

    place = place_of(array)
    if isinstance(place, Host):
        source, where = place.input("array", array), place.mask(mask)
        columns = job.run(source, where, (None if labels is None else place.input("labels", labels), windows), settings)
    else:
        source, where = place.input("array", array), place.mask(mask)
        by = None if labels is None else place.input("labels", labels), windows
        columns = job.run_on_gpu(place.queue, source, where, by, settings)
    table = {name: np.asarray(column) for name, column in columns}
    # Every frame has the same rows.
    frames = int(table["frame"][-1]) + 1 if len(table.get("frame", ())) else 0
    return _frames.timed(table, array, frames)
