"""Chains on Dask arrays: one task for each chunk, which gets the joined halo of all steps."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from .. import _options, _recipe
from .._arrays import gpu_of, to_host
from .._call import Call
from .._carried import is_dask
from .._deferred import Deferred, Input
from .._meta import Operand
from .._places import host_input
from .._recipe import Recipe, Step
from . import evaluate
from .tasks import chunk_boxes, fresh, gathered, gathering, task_options


class _Task(NamedTuple):
    recipe: Recipe
    inputs: list[Input]
    """Without data for those that Dask brings."""
    limits: dict[str, Any]

    def __call__(self, start: list[int], shape: list[int], starts: list[Any], parts: list[Any]) -> Any:
        boxes, given = zip(starts, parts, strict=True), []
        for leaf, (name, data) in zip(self.recipe.inputs, self.inputs, strict=True):
            if data is None:
                first, part = next(boxes)
                given.append((leaf.made, np.asarray(to_host(name, part), leaf.made.outline[1]), first))
            else:
                given.append((leaf.made, host_input(name, data), None))
        node = self.recipe.result.made
        node.part(given, start, result := np.empty(shape, node.outline[1]), _options.settings(self.limits))
        return result


class _Hidden:
    """Keeps Dask from looking into what a task gets."""

    def __init__(self, task: _Task) -> None:
        self._task = task

    def __call__(self) -> _Task:
        return self._task


def _chunk(box: tuple[Any, ...], layouts: list[Any], task: _Task, blocks: list[list[Any]]) -> Any:
    return task(*box, gathered(layouts, blocks))  # type: ignore[call-arg]


def _chunks(shape: Sequence[int], model: Any) -> list[Any]:
    """Those of the ``model`` along the axes that have its lengths, matched from the last."""
    left, chunks = list(model.chunks), []
    for length in reversed(shape):
        found = max((axis for axis, own in enumerate(left) if sum(own) == length), default=None)
        chunks.append("auto" if found is None else left[found])
        left = left[:found]
    return chunks[::-1]


def lazy_result(chain: Deferred, limits: Mapping[str, Any]) -> Any:
    def lazy(name: str, data: Any) -> Any:
        is_in_memory = isinstance(data, np.ndarray) or gpu_of(data) is not None
        return da.from_array(to_host(name, data), -1, name=False) if is_in_memory else data

    inputs = {leaf: Input(name, lazy(name, data)) for leaf, (name, data) in chain._inputs.items()}
    arrays = {leaf.made: data for leaf, (_, data) in inputs.items() if is_dask(data)}
    model = max((data for _, data in chain._inputs.values() if is_dask(data)), key=lambda own: own.size)
    chunks = da.empty(chain.shape, dtype=chain.dtype, chunks=tuple(_chunks(chain.shape, model))).chunks
    rest = [Input(name, None if is_dask(data) else data) for name, data in inputs.values()]
    name, job = fresh("chain"), fresh("job")
    graph: dict[Any, Any] = {job: (_Hidden(_Task(Recipe(chain._step, list(inputs)), rest, task_options(limits))),)}
    gathers = list(map(gathering, arrays.values()))
    for index, (first, stop) in zip(
        itertools.product(*(range(len(own)) for own in chunks)), chunk_boxes(chunks), strict=True
    ):
        shape = [end - start for start, end in zip(first, stop, strict=True)]
        if 0 in shape:
            graph[name, *index] = (functools.partial(np.empty, shape, chain.dtype),)
            continue
        reads = chain._step.made.reads(list(arrays), first, shape)
        found = [
            gather(start, np.add(start, own).astype(int).tolist())
            for gather, (start, own) in zip(gathers, reads, strict=True)
        ]
        work = functools.partial(_chunk, (first, shape, [start for start, _ in reads]), [layout for layout, _ in found])
        graph[name, *index] = (work, job, [keys for _, keys in found])
    tasks = HighLevelGraph.from_collections(name, graph, list(arrays.values()))
    return da.Array(tasks, name, chunks, meta=np.empty([0] * chain.ndim, chain.dtype))


def apart(call: Call, arrays: Mapping[str, Deferred], results: Sequence[Deferred]) -> list[Deferred]:
    """The ``results`` of a job that needs more than a halo, as new inputs that it computes in tasks of its own."""

    def operand(chain: Deferred) -> Operand:
        (_, data), *_ = chain._inputs.values()
        return Operand(data if chain._step in chain._inputs else chain._values(), chain._geometry)

    def restarted(result: Deferred, data: Any) -> Deferred:
        leaf = Step(_recipe.leaf, (result._step.made.outline,))
        return Deferred(leaf, {leaf: Input("array", data)}, result._limits)

    given = {name: operand(own) for name, own in arrays.items()}
    if not is_dask(given["input"].data):
        given["input"] = given["input"]._replace(data=da.from_array(given["input"].data, name=False))
    return list(map(restarted, results, evaluate(call, given).values))
