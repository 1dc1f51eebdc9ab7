"""What the jobs on Dask arrays share."""

import copy
import functools
import itertools
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from .. import _call
from .._arrays import to_host
from .._call import Call
from .._carried import as_numpy, filled, is_dask, is_masked
from .._job import Plan
from .._meta import Dimension, Meta, Operand, arranged
from .._options import Part

Box: TypeAlias = tuple[Sequence[int], Sequence[int]]
"""The first and the stopping index along each axis."""
_TASK_OPTIONS = ("axes", "axis", "ignore_geometry", "device", "threads", "memory")


def fresh(prefix: str) -> str:
    return f"voxlane-{prefix}-{uuid.uuid4().hex}"


def task_options(given: Mapping[str, Any]) -> dict[str, Any]:
    # The caller may change an argument before the tasks run.
    options = {name: copy.copy(own) for name, own in given.items() if name in _TASK_OPTIONS}
    # Dask has a thread for each core already, so a task takes one unless it is told otherwise.
    if options.get("threads") is None and not os.environ.get("VOXLANE_THREADS"):
        options["threads"] = 1
    return options


class Task(NamedTuple):
    """What runs on each part. Its arrays have the input's axes, and the others the length 1 where they repeat."""

    call: Call
    meta: Meta
    """The input's, with a name for each axis, by which the other arrays are matched with it."""
    spans: dict[str, list[int]]
    """For each of the other arrays, the axes along which it does not repeat."""

    def __call__(self, array: Any, *others: Any, part: Part | None = None) -> Any:
        arrays, dimensions = {"input": Operand(array, self.meta)}, self.meta.dimensions or []
        for (name, axes), other in zip(self.spans.items(), others, strict=True):
            # An axis of length 1 that the input does not know is left out.
            named = [Dimension(own[0] if i in axes else f"not {own[0]}") for i, own in enumerate(dimensions)]
            arrays[name] = Operand(other, Meta(dimensions=named))
        return _call.compute(self.call._replace(part=part or self.call.part), arrays).values


class Parts(NamedTuple):
    """A call on a Dask array."""

    task: Task
    array: Any
    others: list[Any]
    """Lazy, and arranged as the task takes them."""

    @classmethod
    def of(cls, call: Call, plan: Plan, given: dict[str, Operand]) -> Self:
        array, meta = given["input"].data, Meta(*plan.meta)
        options = task_options(call.options)
        named = meta.dimensions or [Dimension(str(axis)) for axis in range(array.ndim)]
        dimensions = [own if halo is None else Dimension(own[0]) for own, halo in zip(named, plan.halo, strict=True)]
        alignments = {name: plan.alignment(name) for name in given if name != "input"}
        spans = {name: [i for i, along in enumerate(own) if along[0] is not None] for name, own in alignments.items()}
        task = Task(
            call._replace(options=options, probe=None, part=Part()),
            meta._replace(is_guessed=False, times=None, dimensions=dimensions),
            spans,
        )
        others = [arranged(_lazy(name, given[name].data), own) for name, own in alignments.items()]
        return cls(task, array, others).rechunked(array.chunks)

    def rechunked(self, chunks: Any) -> Self:
        """With these chunks in all arrays, wherever they do not repeat."""
        array = self.array.rechunk(chunks)
        others = [
            other.rechunk(
                [own if sum(own) == length else -1 for own, length in zip(array.chunks, other.shape, strict=True)]
            )
            if other.ndim
            else other
            for other in self.others
        ]
        return self._replace(array=array, others=others)

    def whole_along(self, axes: Sequence[int]) -> Self:
        """With one chunk along ``axes``, and smaller ones along the rest to make up for it."""
        array = self.array
        if all(array.numblocks[axis] == 1 for axis in axes):
            return self
        limit = max(array.dtype.itemsize * int(np.prod(array.chunksize)), 1 << 20)
        wanted = [-1 if axis in axes else "auto" for axis in range(array.ndim)]
        return self.rechunked(array.rechunk(wanted, block_size_limit=limit).chunks)


def _unmasked(name: str, chunk: Any) -> Any:
    return filled(name, as_numpy(name, chunk)) if is_masked(chunk) else chunk


def _lazy(name: str, value: Any) -> Any:
    """A mask or its kin as a Dask array without masked elements. A new one is a copy."""
    if is_dask(value):
        meta = np.asarray(value._meta) if is_masked(value) else value._meta
        return value.map_blocks(functools.partial(_unmasked, name), meta=meta)
    return da.from_array(to_host(name, value), -1, name=False)


def chunk_boxes(chunks: Any) -> list[Box]:
    edges = [itertools.pairwise([0, *itertools.accumulate(lengths)]) for lengths in chunks]
    return [([side[0] for side in box], [side[1] for side in box]) for box in itertools.product(*edges)]


def gathered(layouts: list[Any], blocks: list[list[Any]]) -> list[Any]:
    """The boxes that :func:`gathering` has laid out, from their chunks."""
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
    return parts


def gathering(array: Any) -> Callable[[Sequence[int], Sequence[int]], tuple[Any, list[Any]]]:
    """What gives, for the first and the stopping index of a box, how chunks lie in it, and their keys."""
    edges = [np.cumsum([0, *lengths]) for lengths in array.chunks]

    def crossed(edges: Any, first: int, stop: int) -> list[tuple[int, slice, slice]]:
        numbers = range(np.searchsorted(edges, first, "right") - 1, np.searchsorted(edges, stop))
        spans = [(i, int(edges[i]), int(max(first, edges[i])), int(min(stop, edges[i + 1]))) for i in numbers]
        return [(i, slice(a - edge, b - edge), slice(a - first, b - first)) for i, edge, a, b in spans]

    def gather(first: Sequence[int], stop: Sequence[int]) -> tuple[Any, list[Any]]:
        crossings = itertools.product(*map(crossed, edges, first, stop))
        blocks = [list(zip(*block, strict=True)) or [(), (), ()] for block in crossings]
        layout = np.subtract(stop, first), array.dtype, [block[1:] for block in blocks]
        return layout, [(array.name, *block[0]) for block in blocks]

    return gather


def _on_box(work: Callable[..., Any], layouts: list[Any], blocks: list[list[Any]]) -> Any:
    return work(*gathered(layouts, blocks))


def on_boxes(works: Sequence[tuple[Callable[..., Any], Box]], arrays: Sequence[Any]) -> list[Any]:
    """Compute each function of its box of the arrays. An array repeats along an axis of length 1."""
    name, graph, gathers = fresh("box"), {}, list(map(gathering, arrays))
    for number, (work, box) in enumerate(works):
        layouts, keys = [], []
        for array, gather in zip(arrays, gathers, strict=True):
            repeats = [length < whole for length, whole in zip(array.shape, arrays[0].shape, strict=True)]
            layout, own = gather(*(np.where(repeats, end, corner).tolist() for end, corner in enumerate(box)))
            layouts.append(layout)
            keys.append(own)
        graph[name, number] = (functools.partial(_on_box, work, layouts), keys)
    tasks: dict[Any, Any] = {**graph, name: (list, list(graph))}
    results: list[Any] = dask.compute(Delayed(name, HighLevelGraph.from_collections(name, tasks, arrays)))[0]
    return results
