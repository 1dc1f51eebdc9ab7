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
    """Compute a table of statistics and shapes, with a row for each labelled region, box or window of a grid.

    Give one of ``labels``, ``boxes`` and ``grid``. The regions span the last axes of an array, or the spatial axes of
    an image. Each index along the other axes, such as channels and time, is a frame that gets its own rows.

    Args:
        array: The input: an array, an image or a path. For an array on a GPU the call waits, as the table is in host
            memory. For several scans, give a list of paths or a dict of images by name. ``labels`` and ``mask`` are
            then one for all scans, or one for each.
        stat: The name of a column to compute, or a list of names. It may be a statistic of :func:`reduce`, a texture
            feature or family as in :func:`local`, ``weighted_centroid``, or a shape. The shapes are ``centroid``,
            ``centroid_world``, ``bbox``, ``touches_edge``, ``volume``, ``mesh_volume``, ``surface``, ``sphericity``,
            ``axis_lengths``, ``axis_directions``, and in 2D ``perimeter`` and ``circularity``. They describe the whole
            region, whatever the mask and the values.
        labels: An array or image in which each value other than 0 and NaN is a region. It holds integers, bool, or
            floats that are whole numbers, and is aligned with the input as a mask is. If it has channels or time
            points, each frame has its own regions.
        boxes: An array ``(n, 2 * ndim)`` in which each row has a box's starts and then its stops, or the path of a CSV
            file of boxes. Boxes may overlap, differ in size and be empty, but must lie inside the array.
        grid: The size of the windows of a regular grid, along each of the last axes. A single number applies to all
            spatial axes, which in a plain array are the last three. To tile each frame of a stack, give two, as in
            ``(32, 32)``. Windows at the far edges are cut short.
        step: The distance between the starts of the grid's windows, or one for each axis. The default is their size.
        spacing: The distance between voxels, for the shapes: one value, one for each axis of the array, or one for each
            axis of the regions. The default is the image's geometry, or else that of the labels, or else 1.

    Keyword Args:
        clip: Sigma clipping in each region of each frame, with ``clip_spread`` and ``clip_rounds`` as in
            :func:`reduce`. It does not change the shapes, and cannot be combined with texture or ``weighted_centroid``.
        bin_start: For texture, the value whose bin is grey level 1. The default is each region's own lowest value.
            ``bins``, ``distance`` and ``merge_directions`` are as in :func:`local`.

    Shared keywords:
        ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``nan``, ``fill``, ``ddof``, ``method``,
        ``bin_width``, ``device``, ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.

    Returns:
        A table, also for one statistic. The rows come frame by frame, sorted by label.

        The first columns say which region a row describes. They are ``file`` for several scans; ``frame``, which counts
        through the other axes in C order; ``t`` and ``c`` for an image; and then ``label``, ``box``, or ``window`` with
        ``start_y``, ``start_x`` and so on.

        The statistics follow under their names, with floats as float64. ``centroid`` gives ``centroid_y`` and so on, as
        indices, and ``bbox`` gives ``start_y`` to ``stop_x``. ``argmin`` and ``argmax`` are flat indices into a frame.
        For a video the last column is ``time``, in seconds.

    Raises:
        ValueError: An argument has a wrong value, such as a box outside the array or a fractional label.
        TypeError: An argument has a wrong type.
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
