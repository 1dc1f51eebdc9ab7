"""Connected components of a Dask array whose frames cross its chunks.

Each chunk is labelled twice. In between, one task for each frame joins the components at the cuts, and ranks them by
their first voxels.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from .._arrays import to_host
from .._job import Plan
from .._objects import LabelJob
from .._regions import regions
from .tasks import Box, Parts, Task, chunk_boxes, fresh


class _Survey(NamedTuple):
    """Of a chunk, without the axes of the batch."""

    box: Box
    firsts: NDArray[Any]
    """The number of each component's first voxel in the frame."""
    sizes: NDArray[Any]
    faces: list[list[tuple[NDArray[Any], NDArray[Any]]]]
    """For each axis, the labels and the values of the first slice and of the last."""


def _survey(task: Task, box: Box, frame: Sequence[int], spanned: Sequence[int], chunk: Any) -> _Survey:
    first, stop = (np.take(corner, spanned) for corner in box)
    labels, values = task(chunk)[0].reshape(stop - first), chunk.reshape(stop - first)
    table = regions(
        labels, ["argmax", "count"], labels=labels, threads=1, device=task.call.options.get("device", "auto")
    )
    places = np.unravel_index(table["argmax"], labels.shape)
    faces = [
        [(to_host("array", labels.take([end], axis)), to_host("array", values.take([end], axis))) for end in (0, -1)]
        for axis in range(labels.ndim)
    ]
    return _Survey(
        (first.tolist(), stop.tolist()),
        np.ravel_multi_index(tuple(map(np.add, places, first)), frame),
        table["count"],
        faces,
    )


def _links(job: LabelJob, frame: Sequence[int], surveys: Sequence[_Survey], bases: Any, cut: tuple[int, int]) -> Any:
    """The pairs of components that touch across a cut, counted from 1 through all chunks."""
    axis, place = cut
    shape = [1 if own == axis else length + 2 for own, length in enumerate(frame)]
    numbers, values = np.zeros([2, *shape], np.int64), np.zeros([2, *shape], surveys[0].faces[0][0][1].dtype)
    for ((first, stop), *_, faces), base in zip(surveys, bases, strict=False):
        if place in (first[axis], stop[axis]):
            side = int(first[axis] == place)
            at = (
                side,
                *(slice(None) if own == axis else slice(first[own] + 1, stop[own] + 1) for own in range(len(frame))),
            )
            labels, values[at] = faces[axis][1 - side]
            numbers[at] = np.where(labels > 0, labels + base, 0)
    pairs = []
    for offset in itertools.product(*([0] if own == axis else [-1, 0, 1] for own in range(len(frame)))):
        if 1 + np.count_nonzero(offset) <= cast(int, job.touching or len(frame)):
            after, its_values = (np.roll(own[1], offset, range(len(frame))) for own in (numbers, values))
            touches = (numbers[0] > 0) & (after > 0) & (job.is_binary | (values[0] == its_values))
            pair = np.stack([numbers[0][touches], after[touches]])
            pairs.append(pair[:, np.diff(pair, prepend=0).any(0)])
    return np.concatenate(pairs, 1)


def _tables(job: LabelJob, frame: Sequence[int], surveys: Sequence[_Survey]) -> list[NDArray[Any]]:
    """For each chunk, the final label of each of its own."""
    bases = np.cumsum([0, *(len(own.sizes) for own in surveys)])
    ranks = np.argsort(np.argsort(np.concatenate([[-1], *(own.firsts for own in surveys)])))
    cuts = {(axis, int(at)) for own in surveys for axis, at in enumerate(own.box[0]) if at}
    pairs = ranks[np.concatenate([_links(job, frame, surveys, bases, cut) for cut in cuts], 1)]
    roots = np.arange(len(ranks))
    while pairs.size:
        np.minimum.at(roots, pairs.max(0), pairs.min(0))
        while ((above := roots[roots]) != roots).any():
            roots = above
        pairs = roots[pairs]
        pairs = pairs[:, pairs[0] != pairs[1]]
    sizes = np.bincount(roots[ranks], np.concatenate([[0], *(own.sizes for own in surveys)]), len(ranks))
    is_kept = sizes >= max(job.min_size, 1)
    if (count := int(is_kept.sum())) > np.iinfo(job.dtype).max:
        raise ValueError(f"dtype: there are {count} objects, more than {job.dtype} holds; use int64")
    labels = (np.cumsum(is_kept) * is_kept).astype(job.dtype)[roots[ranks]]
    return [np.insert(own, 0, 0) for own in np.split(labels[1:], bases[1:-1])]


def _pick(number: int, tables: list[NDArray[Any]]) -> NDArray[Any]:
    return tables[number]


def _paint(task: Task, chunk: Any, table: NDArray[Any]) -> Any:
    labels = task(chunk)[0]
    return np.asarray(table, like=labels)[labels]


def lazy_labels(parts: Parts, plan: Plan) -> Any:
    spanned, job = [axis for axis, halo in enumerate(plan.halo) if halo is None], cast(LabelJob, parts.task.call.job)
    chunks = [tuple(filter(None, own)) if axis in spanned else 1 for axis, own in enumerate(parts.array.chunks)]
    task, array, _ = parts.rechunked(chunks)
    task = task._replace(call=task.call._replace(job=job._replace(min_size=1, dtype="int32")))
    frame, (surveys, joins, picks, name) = (
        [array.shape[axis] for axis in spanned],
        map(fresh, ["survey", "join", "pick", "label"]),
    )
    graph: dict[Any, Any] = {}
    frames: dict[tuple[int, ...], list[Any]] = {}
    for block, box in zip(np.ndindex(array.numblocks), chunk_boxes(array.chunks), strict=True):
        place = tuple(own for axis, own in enumerate(block) if axis not in spanned)
        graph[surveys, *block] = (functools.partial(_survey, task, box, frame, spanned), (array.name, *block))
        graph[picks, *block] = (functools.partial(_pick, len(frames.setdefault(place, []))), (joins, 0, *place))
        graph[name, *block] = (functools.partial(_paint, task), (array.name, *block), (picks, *block))
        frames[place].append((surveys, *block))
    graph |= {(joins, 0, *place): (functools.partial(_tables, job, frame), keys) for place, keys in frames.items()}
    meta = np.empty_like(array._meta, job.dtype, shape=[0] * array.ndim)
    return da.Array(HighLevelGraph.from_collections(name, graph, [array]), name, array.chunks, meta=meta)


def is_cut(array: Any, plan: Plan) -> bool:
    """Whether a frame has several chunks."""
    counts = [np.count_nonzero(own) for own, halo in zip(array.chunks, plan.halo, strict=True) if halo is None]
    return bool(array.size and math.prod(counts) > 1)
