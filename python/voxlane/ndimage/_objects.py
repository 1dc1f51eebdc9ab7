"""Connected components, their places, and distances."""

from typing import Any

import numpy as np

from .. import _dispatch, _native
from .._arrays import ArrayLike, to_host
from .._call import Call
from .._job import NativeJob
from .._objects import LabelJob
from .._regions import regions
from ._binary import generate_binary_structure
from ._common import Refused, as_array, library, one_each


def _run(job: Any, array: Any, ndim: int) -> Any:
    """Along the last axes, of which there are at most three that are longer than one voxel."""
    return _dispatch.run(Call(job, {"axes": list(range(-ndim, 0))}, "input", takes_mask=False), array, ["result"])


def _inside(input: Any) -> Any:
    """SciPy takes NaN for inside."""
    array = as_array(input)
    return array != 0 if array.dtype.kind == "f" else array


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    axes = [axis for axis, length in enumerate(shape) if length != 1] if len(shape) > 3 else list(range(len(shape)))
    if len(axes) > 3:
        raise Refused(f"input: its shape is {shape}; pass one with up to 3 axes that are longer than one voxel")
    return axes


def label(input: ArrayLike, structure: ArrayLike | None = None, output: Any = None) -> Any:
    """Label connected components. Return the labels and their number, or only the number if ``output`` is an array."""
    array = _inside(input)
    touching = to_host("structure", generate_binary_structure(array.ndim, 1) if structure is None else structure) != 0
    if array.ndim and touching.shape != (3,) * array.ndim:
        raise Refused(f"structure: its shape is {touching.shape}; give it 3 elements along each of {array.ndim} axes")
    given = output if hasattr(output, "shape") and not isinstance(output, type | np.dtype) else None
    if given is not None and given.shape != array.shape:
        raise Refused(f"output: its shape is {given.shape}; pass an array of the input's shape {array.shape}")
    dtype = np.dtype(given.dtype if given is not None else np.int32 if output is None else output)
    if array.size:
        axes = _long_axes(array.shape)
        own = touching[tuple(slice(None) if axis in axes else 1 for axis in range(array.ndim))] if axes else np.ones(3)
        job = LabelJob(own.astype(bool).ravel().tolist(), True, 1, "int32" if array.size < 2**32 else "int64")
        labels = _run(job, array.reshape([array.shape[axis] for axis in axes] or [1]), len(axes) or 1)
    else:
        labels = library(array).zeros(0, np.int32)
    count = int(labels.max()) if labels.size else 0
    if count > (np.iinfo(dtype).max if dtype.kind in "iu" else 1 if dtype.kind == "b" else 2 << np.finfo(dtype).nmant):
        raise Refused(f"output: there are {count} objects, more than {dtype} holds; use a wider type")
    if given is None:
        return labels.reshape(array.shape).astype(dtype, copy=False), count
    given[...] = labels.reshape(array.shape)
    return count


def find_objects(input: ArrayLike, max_label: int = 0) -> list[tuple[slice, ...] | None]:
    """Return the bounding box of each label from 1 on as a tuple of slices, or None for a label that is absent.

    The list ends at ``max_label``, or by default at the highest label.
    """
    labels = as_array(input)
    if labels.dtype.kind == "f":
        raise TypeError(f"input: the type {labels.dtype} holds no labels; pass integers")
    flat = labels.reshape(labels.shape or 1)
    names, *corners = (column.tolist() for column in regions(flat, "bbox", labels=flat).values())
    found: list[tuple[slice, ...] | None] = [None] * (max_label if max_label > 0 else max([0, *names[-1:]]))
    sides = zip(*(map(slice, corners[axis], corners[axis + flat.ndim]) for axis in range(flat.ndim)), strict=True)
    for name, box in zip(names, sides, strict=True):
        if 0 < name <= len(found):
            found[name - 1] = box[: labels.ndim]
    return found


def center_of_mass(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> Any:
    """Return the intensity-weighted centroid of labelled regions. The arguments are those of :func:`sum_labels`."""
    values = as_array(input)
    xp = library(values)
    if labels is None or index is None:
        chosen, wanted = xp.asarray(True) if labels is None else xp.asarray(labels) > 0, np.ones(1)
    else:
        chosen, wanted = xp.asarray(labels), to_host("index", index).reshape(-1)

    def centres(of: Any) -> dict[Any, tuple[Any, ...]]:
        table = regions(values, "weighted_centroid", labels=xp.broadcast_to(of, values.shape), nan="propagate")
        return dict(zip(table.pop("label").tolist(), zip(*table.values(), strict=True), strict=True))

    found = centres(chosen)
    if (wanted == 0).any() and (background := centres(chosen == 0)):
        found[0] = background[1]
    places = [found.get(name, (np.float64("nan"),) * values.ndim) for name in wanted.tolist()]
    return places if labels is not None and index is not None and np.ndim(index) else places[0]


def _filled(name: str, given: Any, result: Any) -> list[Any]:
    """The result, unless it goes into the caller's array."""
    if given is None:
        return [result]
    if (given.shape, given.dtype) != (result.shape, result.dtype):
        raise Refused(f"{name}: it is {given.shape} of {given.dtype}; pass {result.shape} of {result.dtype}")
    given[...] = result
    return []


def distance_transform_edt(
    input: ArrayLike,
    sampling: Any = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Any = None,
    indices: Any = None,
) -> Any:
    """Return the exact Euclidean distance from each voxel to the nearest 0, the indices of that 0, or both.

    Args:
        sampling: The distance between voxels, or one for each axis. The default is 1.
        return_distances: Whether to compute the distances.
        return_indices: Whether to compute the indices.
        distances: A float64 array to write the distances to, in place of returning them.
        indices: An int32 array ``(ndim, *shape)`` to write the indices to, in place of returning them.
    """
    if not (return_distances or return_indices):
        raise Refused("return_distances: nothing is asked for; set it or return_indices")
    if (distances is not None and not return_distances) or (indices is not None and not return_indices):
        raise Refused("distances, indices: an array is given for what is not asked for; set its return_ argument")
    array = _inside(input)
    array, xp = array.reshape(array.shape or 1), library(array)
    axes, steps = _long_axes(array.shape) or [0], one_each("sampling", 1 if sampling is None else sampling, array.ndim)

    def computed(dtype: str) -> Any:
        job = NativeJob(_native.distance_job, ([abs(float(steps[axis])) for axis in axes], dtype))
        return _run(job, array.reshape([array.shape[axis] for axis in axes]), len(axes)).reshape(array.shape)

    results = _filled("distances", distances, computed("float64")) if return_distances else []
    if return_indices:
        ways, places = computed("int64"), xp.indices(array.shape, np.int32)
        is_lost = ways == np.iinfo(np.int64).max
        # The step along each axis has 21 bits.
        for axis in reversed(axes):
            step = ways << 43 >> 43
            places[axis] += step.astype(np.int32)
            ways = (ways - step) >> 21
        places[:, is_lost] = -1
        results += _filled("indices", indices, places)
    return tuple(results) if len(results) == 2 else results[0] if results else None
