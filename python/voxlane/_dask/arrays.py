"""Jobs whose results are lazy arrays."""

import contextlib
import functools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap

from .. import _arguments
from .._arrays import name_of, to_host
from .._call import PLAN
from .._foreign import Call
from .._pulled import Pulled, is_dask
from .tasks import fresh, in_task, lazy, spread, whole

LONGEST_COLUMN = 64 << 20
"""The bytes beyond which a column is not brought into one chunk."""


def _each(planned: Any, make: Callable[[Callable[[Any], Any], Any], Any]) -> Any:
    """``make(pick, plan)`` for the one result, or for each of a dict of them."""
    if isinstance(planned, dict):
        return {name: make(operator.itemgetter(name), plan) for name, plan in planned.items()}
    return make(lambda result: result, planned)


def _any(planned: Any) -> Any:
    return next(iter(planned.values())) if isinstance(planned, dict) else planned


def _block(names: list[str], trims: Any, array: Any, call: Call, *others: Any, block_id: Sequence[int] = ()) -> Any:
    results = in_task(call, array, **dict(zip(names, others, strict=True)))
    if not trims:
        return results
    core = tuple(own[number] for own, number in zip(trims, block_id, strict=True))
    return _each(results, lambda _, result: result[core])


def _mapped(call: Call, planned: Any, array: Any, others: dict[str, Any], trims: Any = None, **layout: Any) -> Any:
    """Run the job on each chunk. Several statistics share a task, from whose dict each is then picked."""
    shared, name = dask.delayed(call, name=fresh("job"), traverse=False), fresh(call.function.__name__)
    work, shape = functools.partial(_block, list(others), trims), _any(planned).shape

    def meta(dtype: str) -> Any:
        return np.empty_like(array._meta, dtype, shape=[0] * len(shape))

    blocks = da.map_blocks(work, array, shared, *others.values(), name=name, meta=meta(_any(planned).dtype), **layout)
    if not isinstance(planned, dict):
        return blocks
    return _each(planned, lambda pick, plan: blocks.map_blocks(pick, meta=meta(plan.dtype), name=fresh("pick")))


def _others(call: Call, array: Any) -> dict[str, Any]:
    named = [(name, call.given.get(name)) for name in ("mask", "weights")]
    return {name: spread(name, value, array.shape, array.chunks) for name, value in named if value is not None}


def window(call: Call, array: Any) -> Any:
    """Chunks get a halo wherever the array goes on, so the job applies its border only at the true edges."""
    planned, wraps = call(array, out=PLAN), call.given.get("border") == "wrap"
    halo, axes = _any(planned).job.reach(array.shape, name_of(array.dtype))
    chunks = [
        (length,) if 2 * reach + 1 >= length else ensure_minimum_chunksize(max(reach, 1), lengths)
        for reach, length, lengths in zip(halo, array.shape, array.chunks, strict=True)
    ]
    array = array.rechunk(chunks)
    if (mask := call.given.get("mask")) is not None and np.shape(mask) != array.shape:
        own = tuple(array.shape[axis] for axis in sorted(axes))
        if np.shape(mask) != own:
            shapes = " or ".join(dict.fromkeys(map(str, (array.shape, own))))
            raise ValueError(f"mask: its shape is {np.shape(mask)}; give one of the shape {shapes}")
        mask = lazy("mask", mask, [chunks[axis] for axis in sorted(axes)])
        call = call.having(mask=mask[tuple(slice(None) if axis in axes else None for axis in range(array.ndim))])
    depths = {axis: reach * (len(chunks[axis]) > 1) for axis, reach in enumerate(halo)}
    leads = [[depths[axis] * (wraps or i > 0) for i in range(len(own))] for axis, own in enumerate(chunks)]
    trims = [[slice(a, a + n) for a, n in zip(*pair, strict=True)] for pair in zip(leads, chunks, strict=True)]
    haloed = functools.partial(overlap, depth=depths, boundary="periodic" if wraps else "none", allow_rechunk=False)
    others = {name: haloed(other) for name, other in _others(call, array).items()}
    return _mapped(call.without("mask"), planned, haloed(array), others, trims, chunks=tuple(chunks))


class _Streamed:
    """A job that reads its input from the cluster as if from a file. Being no collection, it hides that from Dask."""

    def __init__(self, call: Call, array: Any) -> None:
        self._call, self._array = call, array

    def __call__(self) -> Any:
        with contextlib.ExitStack() as stack:
            client, distributed = None, sys.modules.get("distributed")
            if distributed and hasattr(distributed.worker.thread_state, "execution_state"):
                client = stack.enter_context(distributed.worker_client())
            mask = self._call.given.get("mask")
            mask = Pulled("mask", mask, client) if is_dask(mask) else mask
            return in_task(self._call, Pulled("array", self._array, client), mask=mask)


def reduce(call: Call, array: Any) -> Any:
    planned, given = call(array, out=PLAN), call.given.get("axis")
    axes = range(array.ndim) if given is None else [i % array.ndim for i in _arguments.axes("axis", given, "")]
    column = array.dtype.itemsize * math.prod(array.shape[axis] for axis in axes)
    if column > LONGEST_COLUMN and any(array.numblocks[axis] > 1 for axis in axes):
        results = dask.delayed(_Streamed(call, array), name=fresh("job"))(dask_key_name=fresh("reduce"))
        return _each(planned, lambda pick, plan: da.from_delayed(dask.delayed(pick)(results), plan.shape, plan.dtype))
    array = whole(array, axes)
    chunks = tuple((1,) if axis in axes else own for axis, own in enumerate(array.chunks))
    layout: dict[str, Any] = {"chunks": chunks} if call.given.get("keepdims") else {"drop_axis": list(axes)}
    return _mapped(call.without("mask"), planned, array, _others(call, array), **layout)


def framed(call: Call, array: Any, count: int) -> Any:
    """For a job that makes each frame, of the last ``count`` axes, into one of another shape."""
    planned, kept = call(array, out=PLAN), array.ndim - count
    array, shape = whole(array, range(kept, array.ndim)), _any(planned).shape
    layout = {"drop_axis": list(range(kept, array.ndim)), "new_axis": list(range(kept, len(shape)))}
    chunks = (*array.chunks[:kept], *((length,) for length in shape[kept:]))
    return _mapped(call.without("mask", "weights"), planned, array, _others(call, array), chunks=chunks, **layout)


def remap(call: Call, array: Any) -> Any:
    if "self" in call.given:
        return framed(call, array, len(call.given["self"].source))
    index = to_host("index", call.given["index"])
    return framed(call.having(index=index), array, index.ndim)
