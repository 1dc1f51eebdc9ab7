"""The files that a call's arguments come from, which its outputs must spare."""

import functools
import gc
import os
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _native
from ._carried import is_a

_CONTAINERS = (list, tuple, dict, set, functools.partial, types.MethodType, types.CellType)
_LIBRARIES = ("dask", "xarray", "zarr", "tifffile", "nibabel", "voxlane")
"""Those whose objects, on the way from a lazy array to its file, are looked into."""


def _own_files(value: Any) -> Iterable[Any] | None:
    """Those of an object that knows them."""
    if hasattr(type(value), "_source_files"):
        return list(value._source_files)
    if isinstance(value, np.ndarray):
        while isinstance(value, np.ndarray) and not isinstance(value, np.memmap):
            value = value.base
        return [value.filename] if isinstance(value, np.memmap) and value.filename else []
    if is_a(value, "h5py", "Dataset"):
        return [value.file.filename] if value else []
    if is_a(value, "netCDF4", "Variable"):
        return [value.group().filepath()]
    if is_a(value, "tensorstore", "TensorStore"):
        return [value.kvstore.path] if value.kvstore is not None and value.kvstore.url.startswith("file:") else []
    if is_a(value, "zarr", "Array"):
        root = getattr(value.store, "root", None) or getattr(value.store, "path", None)
        if isinstance(root, str | os.PathLike):
            return [os.path.join(root, value.path) if os.path.isdir(root) else root]
    return None


def _parts(value: Any) -> list[Any]:
    """What a container, a function or a lazy array refers to."""
    kind = type(value)
    if isinstance(value, types.FunctionType):
        used = [value.__globals__.get(name) for name in value.__code__.co_names]
        return [value.__closure__, value.__defaults__, *(one for one in used if hasattr(type(one), "__getitem__"))]
    is_array = hasattr(kind, "__array__") or (hasattr(kind, "__getitem__") and hasattr(kind, "shape"))
    if is_array or isinstance(value, _CONTAINERS) or str(kind.__module__).partition(".")[0] in _LIBRARIES:
        return gc.get_referents(value)
    return []


def files_of(*values: Any) -> tuple[str, ...]:
    """Where ``values`` may come from. Any name within a lazy array, such as a task's argument, may be a file's."""
    if all(type(value) is np.ndarray and value.base is None for value in values):
        return ()
    files: set[Any] = set()
    seen: dict[int, Any] = {}
    pending = [(value, False) for value in values]
    while pending:
        value, is_within = pending.pop()
        if isinstance(value, str | os.PathLike):
            files.update([value] if is_within and "." in os.fsdecode(value) else [])
        elif not isinstance(value, int | float) and id(value) not in seen:
            seen[id(value)] = value
            if (own := _own_files(value)) is not None:
                files.update(own)
            else:
                is_within = is_within or not isinstance(value, list | tuple | dict)
                pending += [(part, is_within) for part in _parts(value)]
    return tuple(sorted(map(os.path.abspath, map(os.fsdecode, files))))


def check_out(paths: Iterable[str], arrays: Iterable[Any], arguments: Iterable[Any]) -> None:
    """Refuse outputs that harm the files of the job's arguments. One memory map may be both input and output."""
    arrays = list(arrays)
    if paths := list(paths):
        inputs = files_of(*arguments, *arrays)
        for path in paths:
            _native.check_spares(path, inputs, True)
    for mapped in [file for array in arrays for file in _own_files(array) or ()]:
        others = [value for value in arguments if not isinstance(value, np.ndarray)]
        _native.check_spares(os.fspath(mapped), files_of(*others), True)
