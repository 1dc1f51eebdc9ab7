"""Jobs whose results are lazy arrays."""

import concurrent.futures
import contextlib
import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.system
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap

from .. import _arguments
from .._arrays import name_of, to_host
from .._call import PLAN, spread_over_batch
from .._foreign import Call
from .._pulled import Pulled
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


class _Haloed(NamedTuple):
    """Chunks that have a halo. Each list has an entry for each chunk along each axis."""

    whole: tuple[int, ...]
    starts: list[list[int]]
    """Where the chunk starts in the whole, with its halo."""
    cores: list[list[slice]]
    """The chunk without its halo."""


def _block(
    names: list[str], haloed: _Haloed | None, array: Any, call: Call, *others: Any, block_id: Sequence[int] = ()
) -> Any:
    given = dict(zip(names, others, strict=True))
    if haloed is None:
        return in_task(call, array, **given)
    start = [own[number] for own, number in zip(haloed.starts, block_id, strict=True)]
    core = tuple(own[number] for own, number in zip(haloed.cores, block_id, strict=True))
    former = _arguments.PART.set(_arguments.Part(haloed.whole, start))
    try:
        return _each(in_task(call, array, **given), lambda _, result: result[core])
    finally:
        _arguments.PART.reset(former)


def _mapped(
    call: Call, planned: Any, array: Any, others: dict[str, Any], haloed: _Haloed | None = None, **layout: Any
) -> Any:
    """Run the job on each chunk. Several statistics share a task, from whose dict each is then picked."""
    shared, name = dask.delayed(call, name=fresh("job"), traverse=False), fresh(call.function.__name__)
    work, shape = functools.partial(_block, list(others), haloed), _any(planned).shape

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
        index = spread_over_batch(np.shape(mask), array.shape, axes)
        call = call.having(mask=lazy("mask", mask, [chunks[axis] for axis in sorted(axes)])[index])
    depths = {axis: reach * (len(chunks[axis]) > 1) for axis, reach in enumerate(halo)}
    leads = [[depths[axis] * (wraps or i > 0) for i in range(len(own))] for axis, own in enumerate(chunks)]
    cores = [[slice(a, a + n) for a, n in zip(*pair, strict=True)] for pair in zip(leads, chunks, strict=True)]
    firsts = [itertools.accumulate(own, initial=0) for own in chunks]
    starts = [list(map(operator.sub, *pair)) for pair in zip(firsts, leads, strict=True)]
    widened = functools.partial(overlap, depth=depths, boundary="periodic" if wraps else "none", allow_rechunk=False)
    others = {name: widened(other) for name, other in _others(call, array).items()}
    haloed = _Haloed(array.shape, starts, cores)
    return _mapped(call.without("mask"), planned, widened(array), others, haloed, chunks=tuple(chunks))


class _Streamed:
    """A job that reads its input from the cluster as if from a file. Being no collection, it hides that from Dask."""

    def __init__(self, call: Call, array: Any, mask: Any) -> None:
        self._call, self._array, self._mask = call, array, mask

    def __call__(self) -> Any:
        with _inner_scheduler() as scheduler:
            mask = None if self._mask is None else Pulled("mask", self._mask, scheduler)
            return in_task(self._call, Pulled("array", self._array, scheduler), mask=mask)


def _inner_scheduler() -> contextlib.AbstractContextManager[Any]:
    """For computing from inside a task. The user's own scheduler may have no worker left for that."""
    distributed = sys.modules.get("distributed")
    if distributed and hasattr(distributed.worker.thread_state, "execution_state"):
        client: contextlib.AbstractContextManager[Any] = distributed.worker_client()
        return client
    return concurrent.futures.ThreadPoolExecutor(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)


def reduce(call: Call, array: Any) -> Any:
    planned, given = call(array, out=PLAN), call.given.get("axis")
    axes = range(array.ndim) if given is None else [i % array.ndim for i in _arguments.axes("axis", given, "")]
    column = array.dtype.itemsize * math.prod(array.shape[axis] for axis in axes)
    if column > LONGEST_COLUMN and any(array.numblocks[axis] > 1 for axis in axes):
        mask = None if call.given.get("mask") is None else lazy("mask", call.given["mask"], array.chunks)
        results = dask.delayed(_Streamed(call.without("mask"), array, mask), name=fresh("job"))(
            dask_key_name=fresh("reduce")
        )
        return _each(planned, lambda pick, plan: da.from_delayed(dask.delayed(pick)(results), plan.shape, plan.dtype))
    array = whole(array, axes)
    chunks = tuple((1,) if axis in axes else own for axis, own in enumerate(array.chunks))
    layout: dict[str, Any] = {"chunks": chunks} if call.given.get("keepdims") else {"drop_axis": list(axes)}
    return _mapped(call.without("mask"), planned, array, _others(call, array), **layout)


def framed(call: Call, array: Any, count: int) -> Any:
    """For a job that makes each frame, of the last ``count`` axes, into one of another shape."""
    planned, kept = call(array, out=PLAN), array.ndim - count
    array, shape = whole(array, range(kept, array.ndim)), _any(planned).shape
    layout: dict[str, Any] = {"drop_axis": list(range(kept, array.ndim)), "new_axis": list(range(kept, len(shape)))}
    chunks = (*array.chunks[:kept], *((length,) for length in shape[kept:]))
    return _mapped(call.without("mask", "weights"), planned, array, _others(call, array), chunks=chunks, **layout)


def remap(call: Call, array: Any) -> Any:
    if "self" in call.given:
        return framed(call, array, len(call.given["self"].source))
    index = to_host("index", call.given["index"])
    return framed(call.having(index=index), array, index.ndim)
