"""Jobs whose results are lazy arrays."""

import concurrent.futures
import contextlib
import functools
import itertools
import math
import operator
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.system
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap

from .._job import Plan
from .._options import LIMITS, Part
from .._pulled import of_dask
from .._reduce import reduce
from .tasks import Parts, Task, fresh

LONGEST_COLUMN = 64 << 20
"""The bytes beyond which a column is not brought into one chunk."""


class _Halo(NamedTuple):
    """Along one axis, where each chunk starts with its halo, and its place within that."""

    result_axis: int
    starts: list[int]
    cores: list[slice]


def _block(whole: Any, halos: dict[int, _Halo], array: Any, task: Task, *others: Any, block_id: Any = ()) -> Any:
    start, core = [0] * len(whole), [slice(None)] * len(block_id)
    for axis, (place, starts, cores) in halos.items():
        start[axis], core[place] = starts[block_id[place]], cores[block_id[place]]
    results = [result[tuple(core)] if halos else result for result in task(array, *others, part=Part(whole, start))]
    return results[0] if len(results) == 1 else results


def _in_chunks(parts: Parts, plan: Plan) -> list[Any]:
    """Chunks get a halo wherever the array goes on, so the job applies its border only at the true edges."""
    (shape, _), origins, reach = plan.outputs[0], plan.placements[0][1], plan.halo
    parts = parts.whole_along([axis for axis, halo in enumerate(reach) if halo is None])
    chunks = [
        own if not halo else (sum(own),) if 2 * halo + 1 >= sum(own) else ensure_minimum_chunksize(halo, own)
        for halo, own in zip(reach, parts.array.chunks, strict=True)
    ]
    task, array, others = parts.rechunked(chunks)
    # The axes of the results that are split as one of the input's.
    kept = {axis: place for place, (axis, *_) in enumerate(origins) if axis is not None and reach[axis] is not None}
    depths = {axis: halo for axis, halo in enumerate(reach) if halo is not None and len(chunks[axis]) > 1}
    halos = {}
    for axis, depth in depths.items():
        leads = [depth * (plan.wraps or number > 0) for number in range(len(chunks[axis]))]
        starts = list(map(operator.sub, itertools.accumulate(chunks[axis], initial=0), leads))
        halos[axis] = _Halo(kept[axis], starts, [slice(a, a + n) for a, n in zip(leads, chunks[axis], strict=True)])

    def widened(one: Any) -> Any:
        own = {axis: depth for axis, depth in depths.items() if depth and one.numblocks[axis] > 1}
        return overlap(one, own, "periodic" if plan.wraps else "none", allow_rechunk=False) if own else one

    def meta(dtype: str) -> Any:
        return np.empty_like(array._meta, dtype, shape=[0] * len(shape))

    split = {place: chunks[axis] for axis, place in kept.items()}
    blocks = da.map_blocks(
        functools.partial(_block, array.shape, halos),
        widened(array),
        dask.delayed(task, name=fresh("job"), traverse=False),
        *map(widened, others),
        name=fresh("chunk"),
        meta=meta(plan.outputs[0][1]),
        chunks=tuple(split.get(place, (length,)) for place, length in enumerate(shape)),
        drop_axis=[axis for axis in range(array.ndim) if axis not in kept],
        new_axis=[place for place in range(len(shape)) if place not in split],
    )
    if len(plan.outputs) == 1:
        return [blocks]
    # Several results share a task, from whose list each is then picked.
    picks = enumerate(plan.outputs)
    return [blocks.map_blocks(operator.itemgetter(i), meta=meta(dtype), name=fresh("pick")) for i, (_, dtype) in picks]


class _Streamed:
    """A job that reads its input from the cluster as if from a file. Being no collection, it hides that from Dask."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def __call__(self) -> Any:
        task, array, others = self._parts
        with _inner_scheduler() as scheduler:
            named = zip([task.call.input_name, *task.spans], [array, *others], strict=True)
            return task(*(of_dask(name, own, scheduler) for name, own in named))


def _inner_scheduler() -> contextlib.AbstractContextManager[Any]:
    """For computing from inside a task. The user's own scheduler may have no worker left for that."""
    distributed = sys.modules.get("distributed")
    if distributed and hasattr(distributed.worker.thread_state, "execution_state"):
        client: contextlib.AbstractContextManager[Any] = distributed.worker_client()
        return client
    return concurrent.futures.ThreadPoolExecutor(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)


def _is_long_column(array: Any, plan: Plan, whole: Sequence[int]) -> bool:
    """Whether the job reduces more than is to be brought into one chunk."""
    is_reduced = all(new is None and (axis not in whole or part is None) for axis, new, part in plan.placements[0][1])
    column = array.dtype.itemsize * math.prod(array.shape[axis] for axis in whole)
    return is_reduced and column > LONGEST_COLUMN and any(array.numblocks[axis] > 1 for axis in whole)


def lazy_results(parts: Parts, plan: Plan) -> list[Any]:
    if not _is_long_column(parts.array, plan, [axis for axis, halo in enumerate(plan.halo) if halo is None]):
        return _in_chunks(parts, plan)
    results = dask.delayed(_Streamed(parts), name=fresh("job"))(dask_key_name=fresh("stream"))
    return [da.from_delayed(results[i], tuple(shape), dtype) for i, (shape, dtype) in enumerate(plan.outputs)]


def range_of(parts: Parts) -> tuple[float, float]:
    """Compute the least and the greatest value under the mask. They are the wrong way round if there is none."""
    limits = {name: own for name, own in parts.task.call.options.items() if name in LIMITS}
    found = reduce(parts.array, ["count", "min", "max"], mask=next(iter(parts.others), None), **limits)
    count, least, most = map(float, dask.compute(*found.values()))
    return (least, most) if count else (math.inf, -math.inf)
