"""What the jobs on Dask arrays share."""

import functools
import itertools
import os
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from .._arrays import to_host
from .._carried import as_numpy, filled, is_dask, is_masked
from .._foreign import Call
from .._pulled import check_chunks

Box: TypeAlias = tuple[Sequence[int], Sequence[int]]
"""The first and the stopping index along each axis."""


def fresh(prefix: str) -> str:
    return f"voxlane-{prefix}-{uuid.uuid4().hex}"


def in_task(call: Call, array: Any, **changed: Any) -> Any:
    """Dask has a thread for each core already, so a task takes one unless it is told otherwise."""
    if call.given.get("threads") is None and not os.environ.get("VOXLANE_THREADS"):
        changed["threads"] = 1
    return call(array, **changed)


def spread(name: str, value: Any, shape: tuple[int, ...], chunks: Any) -> Any:
    """A mask or its kin, repeated to ``shape`` by NumPy's rule."""
    value = lazy(name, value, chunks)
    value = value.rechunk({axis: -1 for axis, length in enumerate(value.shape) if length == 1})
    try:
        return da.broadcast_to(value, shape).rechunk(chunks)
    except ValueError:
        raise ValueError(f"{name}: its shape is {value.shape}; give one that broadcasts to {shape}") from None


def _unmasked(name: str, chunk: Any) -> Any:
    return filled(name, as_numpy(name, chunk)) if is_masked(chunk) else chunk


def lazy(name: str, value: Any, chunks: Any) -> Any:
    """A mask or its kin as a Dask array without masked elements. A new one is a copy, in the last of these chunks."""
    if is_dask(value):
        check_chunks(name, value)
        meta = np.asarray(value._meta) if is_masked(value) else value._meta
        return value.map_blocks(functools.partial(_unmasked, name), meta=meta)
    value = to_host(name, value)
    pairs = itertools.zip_longest(value.shape[::-1], chunks[::-1][: value.ndim], fillvalue=())
    return da.from_array(value, [own if sum(own or ()) == length else -1 for length, own in pairs][::-1], name=False)


def whole(array: Any, axes: Sequence[int]) -> Any:
    """With one chunk along ``axes``, and smaller ones along the rest to make up for it."""
    if all(array.numblocks[axis] == 1 for axis in axes):
        return array
    limit = max(array.dtype.itemsize * int(np.prod(array.chunksize)), 1 << 20)
    return array.rechunk([-1 if axis in axes else "auto" for axis in range(array.ndim)], block_size_limit=limit)


def chunk_boxes(chunks: Any) -> list[Box]:
    edges = [itertools.pairwise([0, *itertools.accumulate(lengths)]) for lengths in chunks]
    return [([side[0] for side in box], [side[1] for side in box]) for box in itertools.product(*edges)]


def _on_box(work: Callable[..., Any], layouts: list[Any], blocks: list[list[Any]]) -> Any:
    parts = []
    for (shape, dtype, places), own in zip(layouts, blocks, strict=True):
        if len(own) == 1:
            parts.append(own[0][places[0][0]])
            continue
        if any(map(is_masked, own)):
            own = [as_numpy("array", block) for block in own]
            parts.append(np.ma.empty(shape, dtype))
        else:
            parts.append(np.empty_like(own[0], shape=shape) if own else np.empty(shape, dtype))
        for (within, place), block in zip(places, own, strict=True):
            parts[-1][place] = block[within]
    return work(*parts)


def on_boxes(works: Sequence[tuple[Callable[..., Any], Box]], arrays: Sequence[Any]) -> list[Any]:
    """Compute each function of its box of the arrays. An array with fewer axes has the last of them."""
    name, graph = fresh("box"), {}
    edges = [[np.cumsum([0, *lengths]) for lengths in array.chunks] for array in arrays]

    def crossed(edges: Any, first: int, stop: int) -> list[tuple[int, slice, slice]]:
        numbers = range(np.searchsorted(edges, first, "right") - 1, np.searchsorted(edges, stop))
        spans = [(i, int(edges[i]), int(max(first, edges[i])), int(min(stop, edges[i + 1]))) for i in numbers]
        return [(i, slice(a - edge, b - edge), slice(a - first, b - first)) for i, edge, a, b in spans]

    for number, (work, box) in enumerate(works):
        layouts, keys = [], []
        for array, own in zip(arrays, edges, strict=True):
            first, stop = (list(map(int, corner[len(corner) - array.ndim :])) for corner in box)
            blocks = [list(zip(*block, strict=True)) for block in itertools.product(*map(crossed, own, first, stop))]
            layouts.append((np.subtract(stop, first), array.dtype, [block[1:] for block in blocks]))
            keys.append([(array.name, *block[0]) for block in blocks])
        graph[name, number] = (functools.partial(_on_box, work, layouts), keys)
    tasks: dict[Any, Any] = {**graph, name: (list, list(graph))}
    results: list[Any] = dask.compute(Delayed(name, HighLevelGraph.from_collections(name, tasks, arrays)))[0]
    return results
