"""Arrays in host memory."""

import functools
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._carried import as_numpy, check_plain, filled, is_a

ArrayLike: TypeAlias = Any
"""What NumPy can make an array of, or anything with DLPack."""

PLAIN_TYPES = frozenset(map(np.dtype, "?bBhHiIlLqQefd"))
"""The supported types in the machine's byte order."""

# DLPack's numbers for CUDA's device memory and managed memory.
_CUDA_KINDS = (2, 13)


def is_plain(value: Any) -> bool:
    """Whether it is NumPy's or CuPy's own array, or PyTorch's own tensor on a GPU, and nothing that wraps one."""
    kind = type(value)
    if kind is np.ndarray or kind is getattr(sys.modules.get("cupy"), "ndarray", None):
        return True
    return kind is getattr(sys.modules.get("torch"), "Tensor", None) and value.is_cuda


def gpu_of(value: Any) -> int | None:
    """The number of the CUDA GPU that holds ``value``, if one does."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return None
    if is_a(value, "torch", "Tensor") and not value.is_cuda:
        return None
    if is_a(value, "jax", "Array") and len(devices := value.devices()) > 1:
        if all(device.platform == "cpu" for device in devices):
            return None
        raise ValueError(f"array: it is sharded over {len(devices)} devices; move it to one with jax.device_put")
    kind, ordinal = value.__dlpack_device__()
    return int(ordinal) if kind in _CUDA_KINDS else None


def on_host(name: str, value: Any, role: str | None = None) -> NDArray[Any]:
    """``value`` as a NumPy array of a supported type, without a copy where possible.

    Masked elements get the value that takes no part in the argument ``role``, by default ``name``.
    """
    if type(value) is np.ndarray and value.dtype in PLAIN_TYPES:
        return value
    if (ordinal := gpu_of(value)) is not None:
        raise ValueError(f"{name}: it is on cuda:{ordinal}, but is needed in host memory; move it there")
    array = as_numpy(name, value)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        found = f"the type {array.dtype}" if array.ndim else f"a {type(value).__name__}"
        raise TypeError(f"{name}: {found} is not supported; pass an array of bool, integers or floats up to 64 bits")
    return array if type(array) is np.ndarray else filled(name, array, role)


def to_host(name: str, value: Any, role: str | None = None) -> NDArray[Any]:
    """As :func:`on_host`, but copies an array from the GPU."""
    if gpu_of(value) is not None:
        check_plain(name, value)
        value = value.get() if hasattr(value, "get") else value.detach().cpu() if hasattr(value, "cpu") else value
        value = np.asarray(value)
    return on_host(name, value, role)


@functools.cache
def name_of(dtype: np.dtype[Any]) -> str:
    """Its name, which NumPy takes microseconds to work out."""
    return dtype.name


def is_inside(mask: Any) -> Any:
    """Where a mask is neither 0 nor NaN."""
    return (mask != 0) & (mask == mask) if mask.dtype.kind == "f" else mask != 0
