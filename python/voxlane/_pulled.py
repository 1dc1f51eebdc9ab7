"""Other libraries' lazy arrays as inputs that are read box by box: Dask's, and any that can be sliced."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._arrays import name_of, on_host, to_host
from ._carried import as_numpy, check_plain, filled_type, is_a, is_dask, is_masked, with_numpy_masks

Box: TypeAlias = tuple[slice, ...]

_SLAB = 1 << 22
"""About as many elements are sliced at a time, as the library's copy comes on top of the budget."""
_IN_MEMORY = ("__array_interface__", "__array_struct__", "__dlpack__", "iloc")
"""Attributes of arrays and tables that are converted as a whole."""


def check_chunks(name: str, array: Any) -> None:
    check_plain(name, array._meta)
    if not all(isinstance(length, int) for length in array.shape):
        raise ValueError(f"{name}: its shape {array.shape} is not known; call its compute_chunk_sizes() first")


class Pulled:
    """What the extension reads. Masked elements become the stand-in of the argument ``name``."""

    def __init__(self, name: str, shape: Sequence[int], dtype: Any, fetch: Callable[[Box], Any]) -> None:
        self.shape = tuple(map(int, shape))
        self.dtype = name_of(dtype)
        self.chunk: list[int] | None = None
        self.most: int | None = None
        self._name, self._fetch = name, fetch

    def read(self, start: list[int], shape: list[int]) -> Any:
        box = tuple(slice(first, first + length) for first, length in zip(start, shape, strict=True))
        fetched = self._fetch(box)
        part = to_host(self._name, fetched)
        if is_masked(fetched) and not np.can_cast(part.dtype, self.dtype):
            raise ValueError(
                f"{self._name}: it has masked chunks, but does not declare them; pass dask.array.ma.masked_array(a)"
            )
        return np.asarray(part, self.dtype) if is_masked(fetched) else part


def of_dask(name: str, array: Any, scheduler: object = None) -> Pulled:
    """Each box is computed by Dask, on the cluster if there is one."""
    check_chunks(name, array)
    dtype, is_declared = on_host(name, array.dtype.type(0)).dtype, is_masked(array)
    array = with_numpy_masks(name, array)

    def compute(box: Box) -> Any:
        part = array[box].compute(scheduler=scheduler)
        return np.ma.asarray(part) if is_declared else part

    source = Pulled(name, array.shape, filled_type(dtype, name) if is_declared else dtype, compute)
    source.chunk = [max(lengths) for lengths in array.chunks]
    return source


def _chunk_of(array: Any) -> list[int] | None:
    """The shape of the pieces that its library reads whole, if it tells."""
    chunk: Any = getattr(array, "chunks", None)
    if is_a(array, "tensorstore", "TensorStore"):
        chunk = array.chunk_layout.read_chunk.shape
    elif is_a(array, "netCDF4", "Variable"):
        chunk = array.chunking()
    elif is_a(array, "xarray", "Variable"):
        chunk = [array.encoding.get("preferred_chunks", {}).get(name, 1) for name in array.dims]
    elif getattr(array, "order", None) == "F" and not chunk:
        # The planes of nibabel's proxies lie along their last axis.
        chunk = [*array.shape[:2], *[1] * (len(array.shape) - 2)]
    is_known = isinstance(chunk, tuple | list) and all(isinstance(side, int) and side > 0 for side in chunk)
    return list(chunk) if is_known and len(chunk) == len(array.shape) else None


def _has_masked(shape: Sequence[int], fetch: Callable[[Box], Any]) -> bool:
    pending = [tuple(slice(0, length) for length in shape)]
    while pending:
        box = pending.pop()
        lengths = [side.stop - side.start for side in box]
        if math.prod(lengths) > _SLAB:
            axis = next(axis for axis, length in enumerate(lengths) if length > 1)
            first, middle, stop = box[axis].start, box[axis].start + lengths[axis] // 2, box[axis].stop
            pending += [(*box[:axis], half, *box[axis + 1 :]) for half in (slice(middle, stop), slice(first, middle))]
        elif np.ma.is_masked(fetch(box)):
            return True
    return False


def _of_sliceable(name: str, array: Any, outputs: Sequence[Any]) -> Any:
    check_plain(name, array)
    if is_a(array, "tensorstore", "TensorStore"):
        array = array.translate_to[0]
    alone = threading.Lock()

    def fetch(box: Box) -> Any:
        # A reader may keep a position in its file.
        with alone:
            return as_numpy(name, array[box])

    try:
        # A slice tells the type, as the one that is stated may be that of the file, before scaling.
        first = fetch((slice(0, 1),) * len(array.shape))
    except (TypeError, IndexError, NotImplementedError):
        # A sequence of frames takes only one index, and NumPy converts it.
        return array
    if first.shape != (1,) * len(array.shape):
        return array
    if outputs:
        last = fetch(tuple(slice(length - 1, length) for length in array.shape))
        if any(np.may_share_memory(end, output) for end in (first, last) for output in outputs):
            return fetch(tuple(slice(0, length) for length in array.shape))

    source = Pulled(name, array.shape, on_host(name, np.asarray(first)).dtype, fetch)
    source.chunk, source.most = _chunk_of(array), _SLAB
    widened = name_of(filled_type(np.dtype(source.dtype), name))
    may_be_masked = is_masked(first) or is_a(array, "netCDF4", "Variable")
    if widened != source.dtype and may_be_masked and _has_masked(source.shape, fetch):
        source.dtype = widened
    return source


def pulled(name: str, value: Any, outputs: Sequence[Any]) -> Any:
    """A lazy array as a :class:`Pulled`, unless it only wraps one of the ``outputs``. Anything else stays as it is."""
    if is_dask(value):
        return of_dask(name, value)
    kind, shape = type(value), getattr(value, "shape", None)
    is_sliceable = hasattr(kind, "__getitem__") and isinstance(shape, tuple | list) and len(shape) and all(shape)
    if not is_sliceable or kind is memoryview or any(hasattr(kind, own) for own in _IN_MEMORY):
        return value
    return _of_sliceable(name, value, outputs)
