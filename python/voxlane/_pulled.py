"""A Dask array as an input that is read box by box."""

import sys
from typing import Any

from ._arrays import Described, describe, name_of, on_host, to_host


def is_dask(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def check_chunks(name: str, array: Any) -> None:
    if not all(isinstance(length, int) for length in array.shape):
        raise ValueError(f"{name}: its shape {array.shape} is not known; call its compute_chunk_sizes() first")


class Pulled:
    """Each box that a job reads is computed by Dask, on the cluster if there is one."""

    def __init__(self, name: str, array: Any, scheduler: object = None) -> None:
        check_chunks(name, array)
        self.shape: tuple[int, ...] = array.shape
        self.dtype = name_of(on_host(name, array.dtype.type(0)).dtype)
        self.chunk = [max(lengths) for lengths in array.chunks]
        self._name, self._array, self._scheduler = name, array, scheduler

    def read(self, start: list[int], shape: list[int]) -> tuple[Any, Described]:
        box = tuple(slice(first, first + length) for first, length in zip(start, shape, strict=True))
        part = to_host(self._name, self._array[box].compute(scheduler=self._scheduler))
        return part, describe(part)
