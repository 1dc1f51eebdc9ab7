"""Tables of the frames of a Dask array."""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .tasks import Box, Parts, Task, chunk_boxes, on_boxes

Table: TypeAlias = dict[str, NDArray[Any]]


def moved(flat: NDArray[Any], box: Box, shape: Sequence[int], axes: Sequence[int]) -> Any:
    """Flat indices into some ``axes`` of a box, as those into the same axes of the whole; -1 stays."""
    if not (flat >= 0).any() or not len(axes):
        return flat
    first, stop, lengths = (np.take(own, axes) for own in (*box, shape))
    within = np.unravel_index(flat.clip(0), stop - first)
    return np.where(flat < 0, flat, np.ravel_multi_index(tuple(map(np.add, within, first)), lengths))


def joined(tables: Sequence[Table], keys: Sequence[str]) -> Table:
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    order = np.lexsort([columns[key] for key in keys[::-1] if key in columns])
    return {name: column[order] for name, column in columns.items()}


def _frames_in(task: Task, box: Box, shape: Sequence[int], leading: Sequence[int], *arrays: Any) -> Table:
    table: Table = task(*arrays)
    return table | {"frame": moved(table["frame"], box, shape, leading)}


def of_frames(parts: Parts, leading: Sequence[int]) -> Table:
    """For a job whose column ``frame`` counts through the ``leading`` axes, along which it can be split."""
    task, array, others = parts.whole_along([axis for axis in range(parts.array.ndim) if axis not in leading])
    works = [(functools.partial(_frames_in, task, box, array.shape, leading), box) for box in chunk_boxes(array.chunks)]
    return joined(on_boxes(works, [array, *others]), ["frame"])
