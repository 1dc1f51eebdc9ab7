"""Tables of the regions of a Dask array, which may cross its chunks."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from .._job import Plan
from .._meta import Dimension, Meta
from .._options import DEFAULT_RULES, Part
from .._pulled import of_dask
from .._regions import RegionsJob, regions
from .._texture import Texture
from .tables import Table, joined, moved, of_frames
from .tasks import Box, Parts, Task, chunk_boxes, on_boxes


class _Regions(NamedTuple):
    names: NDArray[Any]
    """Their labels, or their numbers."""
    bounds: NDArray[Any]
    """The starts and then the stops of each."""


def _bounds_in(box: Box, labels: Any) -> _Regions:
    names, *corners = regions(labels, "bbox", labels=labels, threads=1).values()
    return _Regions(names, np.stack(corners, 1) + np.tile(box[0], 2))


def _label_bounds(labels: Any) -> _Regions:
    parts = on_boxes([(functools.partial(_bounds_in, box), box) for box in chunk_boxes(labels.chunks)], [labels])
    names, boxes = map(np.concatenate, zip(*parts, strict=True))
    names, firsts, rows = np.unique(names, return_index=True, return_inverse=True)
    bounds = boxes[firsts]
    np.minimum.at(bounds[:, : labels.ndim], rows, boxes[:, : labels.ndim])
    np.maximum.at(bounds[:, labels.ndim :], rows, boxes[:, labels.ndim :])
    return _Regions(names, bounds)


def _only(labels: Any, names: NDArray[Any]) -> Any:
    whole = np.rint(labels) if labels.dtype.kind == "f" else labels
    return np.where(np.isin(whole, np.asarray(names.astype(labels.dtype), like=labels)), labels, labels.dtype.type(0))


def _changed(task: Task, **arguments: Any) -> Task:
    return task._replace(call=task.call._replace(job=cast(RegionsJob, task.call.job)._replace(**arguments)))


def _of_boxes(task: Task, own: _Regions, corner: Sequence[int], *arrays: Any) -> Table:
    table: Table = _changed(task, boxes=(own.bounds - np.tile(corner, 2), None), grid=None)(*arrays)
    return table | {"box": own.names[table["box"]]}


def _regions_in(task: Task, own: _Regions, box: Box, shape: Sequence[int], array: Any, *others: Any) -> Table:
    """The rows of some regions from a box that holds them, with positions in the whole array."""
    kept = len(shape) - own.bounds.shape[1] // 2
    task = task._replace(call=task.call._replace(part=Part(shape, [int(at) for at in box[0]])))
    if "labels" in task.spans:
        named = zip(task.spans, others, strict=True)
        table: Table = task(array, *(_only(other, own.names) if name == "labels" else other for name, other in named))
    else:
        table = _of_boxes(task, own, box[0][kept:], array, *others)
    indices = [name for name in table if not name.startswith("centroid_world_")]
    for prefix in ("centroid_", "weighted_centroid_", "start_", "stop_"):
        for name, offset in zip([name for name in indices if name.startswith(prefix)], box[0][kept:], strict=False):
            table[name] = table[name] + offset
    for name in {"frame", "argmin", "argmax"} & table.keys():
        table[name] = moved(table[name], box, shape, range(kept) if name == "frame" else range(kept, len(shape)))
    return table


def _regions_last(parts: Parts, plan: Plan, kept: int) -> Parts:
    """The call with its axes in the plan's order, and nothing else known of them."""
    (call, _, spans), ndim = parts.task, len(plan.order)
    options = {**call.options, "axis": None, "axes": list(range(kept, ndim))}
    meta = Meta("q" * ndim, [1.0] * ndim, dimensions=[Dimension(str(axis)) for axis in range(ndim)])
    spans = {name: [place for place, axis in enumerate(plan.order) if axis in own] for name, own in spans.items()}
    task = _changed(Task(call._replace(options=options), meta, spans), spacing=None, lattice=plan.lattice)
    return Parts(task, parts.array.transpose(plan.order), [other.transpose(plan.order) for other in parts.others])


def _find(parts: Parts, kept: int) -> tuple[_Regions, Table]:
    """The regions, and a table of the right columns, from runs that read no voxel of the array."""
    task, array, others = parts
    job, zero = cast(RegionsJob, task.call.job), array.dtype.type(0)
    if "labels" in task.spans:
        voxels = [np.zeros([1] * array.ndim, own.dtype) for own in (array, *others)]
        return _label_bounds(others[list(task.spans).index("labels")][(0,) * kept]), task(*voxels)
    bare = _changed(task._replace(spans={}), boxes=job.boxes and (job.boxes[0], None))
    frame = np.broadcast_to(zero, [1] * kept + list(array.shape[kept:]))
    boxes = _changed(bare, stats=["bbox"], rules=DEFAULT_RULES, clip=None, texture=Texture())(frame)
    corners = list(boxes.values())[-2 * (array.ndim - kept) :]
    # A batch of no frames has no rows.
    meta = Meta("q" * (array.ndim + 1), [1.0] * (array.ndim + 1))
    call = bare.call._replace(options={**bare.call.options, "axes": list(range(kept - array.ndim, 0))})
    blank = Task(call, meta, {})(np.broadcast_to(frame, [0, *frame.shape]))
    found = _Regions(np.arange(len(corners[0])), np.stack(corners, 1))
    return found, {name: column for name, column in blank.items() if kept or name != "frame"}


def table(parts: Parts, plan: Plan) -> Table:
    """A region no larger than a chunk is a task's, with those that start in the same chunk. The rest are streamed."""
    kept = sum(halo is not None for halo in plan.halo)
    task, array, others = parts = _regions_last(parts, plan, kept)
    if any(axis < kept and array.shape[axis] > 1 for axis in task.spans.get("labels", [])):
        return of_frames(parts, range(kept))
    (names, bounds), blank = _find(parts, kept)
    starts, stops = np.split(bounds, 2, 1)

    is_small = (stops - starts <= array.chunksize[kept:]).all(1)
    homes = [
        np.searchsorted(np.cumsum(own), at, "right") for own, at in zip(array.chunks[kept:], starts.T, strict=True)
    ]
    home = np.ravel_multi_index(homes, np.add(array.numblocks[kept:], 1))
    rows = np.flatnonzero(is_small)[np.argsort(home[is_small], kind="stable")]
    groups = np.split(rows, np.flatnonzero(np.diff(home[rows])) + 1) if rows.size else []
    works = []
    for first, stop in chunk_boxes(array.chunks[:kept]):
        for own in groups:
            box = [*first, *starts[own].min(0)], [*stop, *stops[own].max(0)]
            works.append(
                (functools.partial(_regions_in, task, _Regions(names[own], bounds[own]), box, array.shape), box)
            )
    tables = on_boxes(works, [array, *others])

    if not is_small.all():
        large = _Regions(names[~is_small], bounds[~is_small])
        only = functools.partial(_only, names=large.names)
        named = zip(task.spans, others, strict=True)
        pulled = [of_dask("array", array)]
        pulled += [
            of_dask(name, own.map_blocks(only, meta=own._meta) if name == "labels" else own) for name, own in named
        ]
        alone = task._replace(call=task.call._replace(options={**task.call.options, "threads": None}))
        is_labelled = "labels" in task.spans
        tables.append(alone(*pulled) if is_labelled else _of_boxes(alone, large, [0] * starts.shape[1], *pulled))
    if not tables:
        return blank
    found = joined(tables, ["frame", "label", "box"])
    if "window" in blank:
        corner = zip([name for name in blank if name.startswith("start_")], starts[found["box"]].T, strict=True)
        found |= {"window": found["box"], **dict(corner)}
    return {name: found[name] for name in blank}
