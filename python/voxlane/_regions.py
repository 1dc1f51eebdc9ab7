"""Tables of statistics in labelled regions, boxes and windows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _clip, _dispatch, _native, _options, _scans, _texture
from ._arguments import Path
from ._arrays import ArrayLike, to_host
from ._call import Call
from ._job import Plan
from ._meta import Outline
from ._options import Measuring, Rules


class _Options(Measuring, _clip.Keywords, _texture.Keywords, total=False):
    pass


class RegionsJob(NamedTuple):
    stats: list[str]
    rules: Rules
    clip: _clip.Clip | None
    texture: _texture.Texture
    spacing: list[float] | None
    boxes: tuple[NDArray[Any], str | None] | None
    """Their corners, and the letters of their axes."""
    grid: tuple[int | list[int], int | list[int] | None] | None
    """Its size and its step."""
    lattice: Any = None
    """For a part of an image, that of the whole's plan."""

    def plan(self, outlines: dict[str, Outline], settings: _native.Settings, /) -> Plan:
        return _native.regions_job(*self).plan(outlines, settings)


def _sides(name: str, value: Any) -> int | list[int]:
    sides = _arguments.integers(name, value, 1, 2**63)
    return sides if _arguments.is_sequence(value) else sides[0]


def regions(
    array: ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike],
    stat: str | Sequence[str],
    *,
    labels: ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike] | None = None,
    boxes: ArrayLike | Path | None = None,
    grid: int | Sequence[int] | None = None,
    step: int | Sequence[int] | None = None,
    spacing: float | Sequence[float] | None = None,
    **options: Unpack[_Options],
) -> dict[str, NDArray[Any]]:
    """Compute a table of statistics, with a row for each labelled region, box or window.

    Give one of ``labels``, ``boxes`` and ``grid``. They span the last axes of an array, and the spatial ones of an
    image. Any other axes, such as channels and time, count frames, and each frame gets its own rows.

    Args:
        array: As in :func:`reduce`. For an array on a GPU the call waits, as the table is in host memory. Several scans
            are a list of paths or a dict by names; ``labels`` and ``mask`` are then one for all, or one for each.
        stat: A statistic of :func:`reduce`; a feature or a family of texture, as in :func:`local`;
            ``weighted_centroid``; or a shape, which describes the region itself
            whatever the mask and the values: ``centroid``, ``centroid_world``, ``bbox``, ``touches_edge``, ``volume``,
            ``mesh_volume``, ``surface``, ``sphericity``, ``axis_lengths``, ``axis_directions``, and in a plane
            ``perimeter`` and ``circularity``. Or a list of them.
        labels: Integers, bool, or floats that are whole numbers, aligned with the input as a mask is. Each value but 0
            and NaN is a region. If they have channels or times, each frame has its own.
        boxes: An array ``(n, 2 * ndim)`` of all starts and then all stops, or the path of a CSV file of them. Boxes
            may overlap, differ in size and be empty, but must lie inside the array.
        grid: The size of a window along each of the last axes. One number serves the spatial axes of an image, and
            the last three axes of an array, or all if it has fewer: for each frame of a stack give ``(32, 32)``.
            Windows at the far edges are clipped.
        step: The distance between the starts of windows, as one number or one for each axis; by default their size.
        spacing: The distance between voxels, for the shapes: one value, one for each axis of the array, or one for
            each axis of the regions. By default the image's geometry counts, else a label image's, else 1.
        axes: The axes that the regions span.
        mask, nan, ddof, method, fill, bin_width, channel_axis, ignore_geometry, device, threads, memory, progress:
            As in :func:`reduce`.
        clip, clip_spread, clip_rounds: As in :func:`reduce`, for each region of each frame. Shapes stay as they are;
            texture and ``weighted_centroid`` are refused.
        bin_start, bins, distance, merge_directions: As in :func:`local`. Each region's levels start at its own least
            value.

    Returns:
        A dict of equally long NumPy arrays, also for one statistic. The first are ``file`` for several scans;
        ``frame``, which counts through any leading axes in C order, and for an image ``t`` and ``c``; then ``label``,
        ``box``, or ``window`` with its ``start_y``,
        ``start_x`` and so on. The statistics follow under their names, real ones as float64. ``centroid`` gives
        ``centroid_y`` and so on, in indices, and ``bbox`` gives ``start_y`` to ``stop_x``. ``argmin`` and ``argmax``
        are flat indices into a frame. Rows come frame by frame, and are sorted by label.
        The frames of a video get a last column ``time``, in seconds.

    Raises:
        ValueError, TypeError: An argument is wrong, such as a box outside the array or a fractional label.
        OSError: The file of boxes cannot be read.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, _Options)
    if (labels is None) + (boxes is None) + (grid is None) != 2:
        given = [name for name, value in (("labels", labels), ("boxes", boxes), ("grid", grid)) if value is not None]
        raise TypeError(f"regions: got {' and '.join(given) or 'none'}; give one of labels=, boxes= and grid=")
    if step is not None and grid is None:
        raise TypeError(f"step: {step!r} was given without a grid; give grid= too, or leave it out")
    listed, letters, named = None, None, None
    if boxes is not None and _arguments.is_path(boxes):
        corners, letters, named = _native.read_boxes(_arguments.path("boxes", boxes))
        listed = np.asarray(corners)
    elif boxes is not None:
        listed = to_host("boxes", boxes)
    job = RegionsJob(
        _texture.names(stat),
        _options.rules(options),
        _clip.of(options),
        _texture.Texture.of(options),
        None if spacing is None else _arguments.numbers("spacing", spacing),
        None if listed is None else (listed, letters),
        None if grid is None else (_sides("grid", grid), None if step is None else _sides("step", step)),
    )

    def measured(scan: Any, own_labels: Any, mask: Any) -> dict[str, NDArray[Any]]:
        call = Call(job, options if mask is None else {**options, "mask": mask})
        table: dict[str, NDArray[Any]] = _dispatch.run(call, scan, labels=own_labels)
        if named is None:
            return table
        columns = list(table.items())
        columns.insert(list(table).index("box") + 1, (named[0], np.array(named[1], str)[table["box"]]))
        return dict(columns)

    if (scans := _scans.named(array, labels)) is None:
        return measured(array, labels, None)
    each = zip(
        scans,
        _scans.one_each("labels", labels, scans),
        _scans.one_each("mask", options.get("mask"), scans),
        strict=True,
    )
    return _scans.joined([(name, _scans.about(name, measured, scan, *others)) for (name, scan), *others in each])
