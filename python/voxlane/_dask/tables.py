"""Jobs whose results are tables. They are computed at once, as their length is not known before."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, _regions
from .._arrays import describe, to_host
from .._foreign import Call
from .._pulled import Pulled
from .._reduce import reduce
from .._steps import Step
from . import arrays
from .tasks import Box, chunk_boxes, in_task, lazy, on_boxes, spread, whole

Table: TypeAlias = dict[str, NDArray[Any]]
_PIXEL = np.zeros((1, 1))


def _moved(flat: NDArray[Any], box: Box, shape: Sequence[int]) -> Any:
    """Flat indices into a box as those into the whole; -1 stays."""
    if not (flat >= 0).any() or not len(shape):
        return flat
    within = np.unravel_index(flat.clip(0), np.subtract(box[1], box[0]))
    return np.where(flat < 0, flat, np.ravel_multi_index(tuple(map(np.add, within, box[0])), shape))


def _joined(tables: Sequence[Table], keys: Sequence[str]) -> Table:
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    order = np.lexsort([columns[key] for key in keys[::-1] if key in columns])
    return {name: column[order] for name, column in columns.items()}


def _frames_of(call: Call, box: Box, leading: Sequence[int], frames: Any) -> Table:
    table: Table = in_task(call, frames)
    return table | {"frame": _moved(table["frame"], (box[0][:-2], box[1][:-2]), leading)}


def frames(call: Call, array: Any) -> Any:
    pipeline = call.given.get("self")
    if array.ndim < 2:
        raise ValueError(f"frames: its shape is {array.shape}; pass an array whose last two axes are y and x")
    # A single frame keeps the step, which then refuses it.
    if pipeline and math.prod(array.shape[:-2]) != 1 and pipeline._chain.with_median(describe(_PIXEL)):
        settings = {name: call.given[name] for name in ("device", "threads", "memory") if name in call.given}
        median = to_host("frames", reduce(array, "median", range(array.ndim - 2), **settings).compute())
        call = call.having(self=pipeline._then(Step("with_median", (median,), "...")))
    if pipeline and not pipeline._chain.has_measurements:
        return arrays.framed(call, array, 2)
    array = whole(array, [array.ndim - 2, array.ndim - 1])
    works = [(functools.partial(_frames_of, call, box, array.shape[:-2]), box) for box in chunk_boxes(array.chunks)]
    return _joined(on_boxes(works, [array]), ["frame"])


def _bounds_in(box: Box, labels: Any) -> Any:
    names, *corners = _regions.regions(labels, "bbox", labels=labels, threads=1).values()
    return names, np.stack(corners, 1) + np.tile(box[0], 2)


def _label_bounds(labels: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The labels, and the box of each."""
    parts = on_boxes([(functools.partial(_bounds_in, box), box) for box in chunk_boxes(labels.chunks)], [labels])
    names, boxes = map(np.concatenate, zip(*parts, strict=True))
    names, firsts, rows = np.unique(names, return_index=True, return_inverse=True)
    bounds = boxes[firsts]
    np.minimum.at(bounds[:, : labels.ndim], rows, boxes[:, : labels.ndim])
    np.maximum.at(bounds[:, labels.ndim :], rows, boxes[:, labels.ndim :])
    return names, bounds


def _only(labels: Any, names: NDArray[Any]) -> Any:
    return labels * np.isin(labels, np.asarray(names.astype(labels.dtype), like=labels))


def _regions_in(
    call: Call, own: Any, box: Box, shape: Sequence[int], kinds: list[str], array: Any, *more: Any
) -> Table:
    """The rows of the regions ``own`` from a box that holds them, with positions in the whole array."""
    others, (names, bounds) = dict(zip(kinds, more, strict=True)), own
    kept = len(shape) - bounds.shape[1] // 2
    if "labels" in others:
        table: Table = in_task(call, array, **others | {"labels": _only(others["labels"], names)})
    else:
        table = in_task(call, array, boxes=bounds - np.tile(box[0][kept:], 2), **others)
        table["box"] = names[table["box"]]
    for prefix in ("centroid_", "start_", "stop_"):
        for name, offset in zip([name for name in table if name.startswith(prefix)], box[0][kept:], strict=False):
            table[name] = table[name] + offset
    for name in {"frame", "argmin", "argmax"} & table.keys():
        part = slice(kept) if name == "frame" else slice(kept, None)
        table[name] = _moved(table[name], (box[0][part], box[1][part]), shape[part])
    return table


def _box_bounds(call: Call, array: Any) -> tuple[Table, NDArray[Any]]:
    """The table without rows, and the box of each region, from a run that reads no voxel of the array."""
    given: dict[str, Any] = {name: call.given.get(name) for name in ("boxes", "grid", "step")}
    if given["grid"] is None:
        given["boxes"] = _regions.listed_boxes(given["boxes"], array)
        count = given["boxes"].shape[-1] // 2 if given["boxes"].ndim else 1
    else:
        given["grid"], given["step"] = _regions.grid_sides(given["grid"], given["step"], array)
        count = len(given["grid"])
    nothing = np.broadcast_to(array.dtype.type(0), array.shape[max(array.ndim - count, 0) :])
    _, *corners = _regions.regions(nothing, "bbox", device="cpu", **given).values()
    empty = np.broadcast_to(nothing, (0, *array.shape[1:]) if count < array.ndim else (0, *array.shape))
    return call(empty, mask=None, device="cpu", **given), np.stack(corners, 1)


def regions(call: Call, array: Any) -> Table:
    """A region no larger than a chunk is a task's, with those that start in the same chunk. The rest are streamed."""
    given, others = call.given, {}
    _regions.check_one_kind(*map(given.get, ("labels", "boxes", "grid", "step")))
    if given.get("mask") is not None:
        others["mask"] = spread("mask", given["mask"], array.shape, array.chunks)
    if given.get("labels") is None:
        blank, bounds = _box_bounds(call, array)
        key, names = "box", np.arange(len(bounds))
    else:
        labels = others["labels"] = lazy("labels", given["labels"], array.chunks)
        if not labels.ndim or labels.shape != array.shape[-labels.ndim :]:
            raise ValueError(f"labels: its shape is {labels.shape}; give one of the last axes of {array.shape}")
        spacing = _regions.spacing_for(given.get("spacing"), _arguments.stats(given["stat"]), None, given["labels"])
        call, voxel = call.having(spacing=spacing), np.zeros([1] * array.ndim, array.dtype)
        blank = call(voxel, mask=None, device="cpu", labels=np.zeros([1] * labels.ndim, labels.dtype))
        key, (names, bounds) = "label", _label_bounds(labels)
    call, (starts, stops) = call.without("mask", "labels", "boxes", "grid", "step"), np.split(bounds, 2, 1)
    kept = array.ndim - starts.shape[1]

    is_small = (stops - starts <= array.chunksize[kept:]).all(1)
    homes = [
        np.searchsorted(np.cumsum(own), at, "right") for own, at in zip(array.chunks[kept:], starts.T, strict=True)
    ]
    home = np.ravel_multi_index(homes, np.add(array.numblocks[kept:], 1))
    rows = np.flatnonzero(is_small)[np.argsort(home[is_small], kind="stable")]
    groups, works = np.split(rows, np.flatnonzero(np.diff(home[rows])) + 1) if rows.size else [], []
    for first, stop in chunk_boxes(array.chunks[:kept]):
        for own in groups:
            box = [*first, *starts[own].min(0)], [*stop, *stops[own].max(0)]
            work = functools.partial(_regions_in, call, (names[own], bounds[own]), box, array.shape, list(others))
            works.append((work, box))
    tables = on_boxes(works, [array, *others.values()])
    if not is_small.all():
        large, mask = names[~is_small], others.get("mask")
        by = (
            {"labels": labels.map_blocks(functools.partial(_only, names=large), meta=labels._meta)}
            if key == "label"
            else {"boxes": bounds[large]}
        )
        tables.append(call(Pulled("array", array), mask=mask, **by))
        if key == "box":
            tables[-1]["box"] = large[tables[-1]["box"]]

    blank = {name: column for name, column in blank.items() if kept or name != "frame"}
    if not tables:
        return blank
    table = _joined(tables, ["frame", key])
    if "window" in blank:
        corner = zip([name for name in blank if name.startswith("start_")], starts[table["box"]].T, strict=True)
        table |= {"window": table["box"], **dict(corner)}
    return {name: table[name] for name in blank}
