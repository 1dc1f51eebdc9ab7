"""NVIDIA's NPP, which has no Python package."""

import ctypes
import ctypes.util
from collections.abc import Callable
from typing import Any

from ..timing import optional


class _Pair(ctypes.Structure):
    _fields_ = (("x", ctypes.c_int), ("y", ctypes.c_int))


class _Context(ctypes.Structure):
    _fields_ = (
        ("stream", ctypes.c_void_p),
        ("device", ctypes.c_int * 4),
        ("shared", ctypes.c_size_t),
        ("rest", ctypes.c_int * 4),
    )


def median(dtype: str, side: int) -> Callable[[Any], Any] | None:
    """Its median in a square, which leaves the border unset; None if it is not installed."""
    if (path := ctypes.util.find_library("nppif")) is None:
        return None
    library, cupy, kind = ctypes.CDLL(path), optional("cupy"), {"u1": "8u", "u2": "16u", "f4": "32f"}[dtype]
    gpu = cupy.cuda.Device()
    limits = [gpu.attributes[name] for name in ("MultiProcessorCount", "MaxThreadsPerMultiProcessor")]
    version = divmod(int(gpu.compute_capability), 10)
    context = _Context(None, (gpu.id, *limits, 1024), gpu.attributes["MaxSharedMemoryPerBlock"], (*version, 0, 0))

    def run(values: Any) -> Any:
        result, needed, half = cupy.empty_like(values), ctypes.c_uint32(), side // 2
        inner, window = _Pair(*(length - 2 * half for length in values.shape[::-1])), _Pair(side, side)
        library[f"nppiFilterMedianGetBufferSize_{kind}_C1R_Ctx"](inner, window, ctypes.byref(needed), context)
        scratch, step = cupy.empty(needed.value + 1, "u1"), values.strides[0]
        source, target = (ctypes.c_void_p(array[half:, half:].data.ptr) for array in (values, result))
        arguments = source, step, target, step, inner, window, _Pair(half, half), ctypes.c_void_p(scratch.data.ptr)
        if status := library[f"nppiFilterMedian_{kind}_C1R_Ctx"](*arguments, context):
            raise RuntimeError(f"NPP's median gave the status {status}")
        return result

    return run
