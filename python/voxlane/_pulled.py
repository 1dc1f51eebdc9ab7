"""A Dask array as an input that is read box by box."""

from typing import Any

import numpy as np

from ._arrays import name_of, on_host, to_host
from ._carried import check_plain, filled_type, is_masked, with_numpy_masks


def check_chunks(name: str, array: Any) -> None:
    check_plain(name, array._meta)
    if not all(isinstance(length, int) for length in array.shape):
        raise ValueError(f"{name}: its shape {array.shape} is not known; call its compute_chunk_sizes() first")


class Pulled:
    """Each box that a job reads is computed by Dask, on the cluster if there is one."""

    def __init__(self, name: str, array: Any, scheduler: object = None) -> None:
        check_chunks(name, array)
        self.shape: tuple[int, ...] = array.shape
        stated = on_host(name, array.dtype.type(0)).dtype
        self.dtype = name_of(filled_type(stated, name) if is_masked(array) else stated)
        self.chunk = [max(lengths) for lengths in array.chunks]
        self._name, self._array, self._scheduler = name, with_numpy_masks(name, array), scheduler

    def read(self, start: list[int], shape: list[int]) -> Any:
        box = tuple(slice(first, first + length) for first, length in zip(start, shape, strict=True))
        computed = self._array[box].compute(scheduler=self._scheduler)
        part = to_host(self._name, computed)
        if is_masked(self._array):
            part = np.asarray(part, self.dtype)
        elif is_masked(computed) and name_of(part.dtype) != self.dtype:
            raise ValueError(
                f"{self._name}: it has masked chunks, but does not declare them; pass dask.array.ma.masked_array(a)"
            )
        return part
