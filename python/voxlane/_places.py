"""Where a call's arrays live: in host memory, or on a GPU with the library that owns its input.

A place describes arrays to the extension, keeps them alive during the call, and makes results of the input's kind.
"""

import os
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._arrays import gpu_of, is_inside, is_plain, name_of, on_host, to_host
from ._carried import check_plain, is_a, is_masked
from ._job import Plan
from ._lazy import LazyImage
from ._meta import Operand, Outline
from ._pulled import Pulled, pulled

Described: TypeAlias = tuple[int, str, Sequence[int], Sequence[int], bool]
"""An array on a GPU: the address, the type's name, the shape, the strides in bytes, and whether bytes are swapped."""

# DLPack's, and CUDA's, number for the legacy default stream.
_DEFAULT_STREAM = 1


def are_one_file(first: Any, second: Any) -> bool:
    """Whether both are memory maps of one file."""
    names = [value.filename for value in (first, second) if isinstance(value, np.memmap) and value.filename]
    return len(names) == 2 and all(map(os.path.exists, names)) and os.path.samefile(*names)


class Host:
    """NumPy."""

    def __init__(self) -> None:
        self._outputs: list[Any] = []

    def output(self, array: Any) -> Any:
        """Check an array to be written. Outputs come before inputs."""
        if not isinstance(array, np.ndarray):
            raise TypeError(f"out: it is of type {type(array).__name__}; pass a NumPy array for an input on the host")
        if is_masked(array):
            raise TypeError("out: a masked array would keep its old mask; pass a plain one, or leave out= out")
        if not array.flags.writeable:
            raise ValueError("out: the array is read-only; pass a writable one")
        if any(np.shares_memory(array, other) for other in self._outputs):
            raise ValueError("out: two results share memory; pass an array of its own for each")
        self._outputs.append(array)
        return on_host("out", array)

    def input(self, name: str, value: Any) -> Any:
        """An array to be read, or a copy if an output would overwrite it. A lazy image gives its file, and a chain
        its nodes."""
        if type(value) is not np.ndarray:
            if isinstance(value, LazyImage):
                return value._file
            if hasattr(type(value), "_chained"):
                return value._chained(self)
            if isinstance(value := pulled(name, value, self._outputs), Pulled):
                return value
        array = on_host(name, value)
        for output in self._outputs:
            if np.may_share_memory(array, output) or are_one_file(value, output):
                return array.copy()
        return array

    @staticmethod
    def shape_and_type(source: Any) -> tuple[Sequence[int], str]:
        return source.shape, name_of(source.dtype) if isinstance(source, np.ndarray) else source.dtype

    def new(self, shape: Sequence[int], dtype: str) -> tuple[Any, Any]:
        """An array for a result, and what the extension gets for it."""
        return (array := np.empty(shape, dtype)), array

    def needs_temporary(self, array: Any, needs_c_order: bool) -> bool:
        """Whether an output is to be filled by :meth:`assign` rather than by the job."""
        return False

    def assign(self, target: Any, source: Any) -> None:
        target[...] = source

    def run(self, plan: Plan, inputs: dict[str, Any], outputs: list[Any], settings: _native.Settings) -> Any:
        return plan.run(inputs, outputs, settings)

    def finish(self, result: Any) -> Any:
        """A new result as the caller gets it."""
        return result if result.ndim else result[()]


def host_input(name: str, value: Any) -> Any:
    """As :meth:`Host.input`, for work that only the host does: an array on a GPU is copied from there."""
    return Host().input(name, value if gpu_of(value) is None else to_host(name, value))


def _is_tracked(tensor: Any) -> bool:
    """Whether PyTorch has to record or refuse a change to it, which only its own operations can."""
    torch = sys.modules["torch"]
    if tensor.is_inference():
        return not torch.is_inference_mode_enabled()
    return bool(tensor.requires_grad and torch.is_grad_enabled())


class Gpu:
    """Any library with DLPack. The call waits for the GPU, as nothing is known about the library's streams."""

    def __init__(self, like: Any, ordinal: int) -> None:
        self._like = like
        self._ordinal = ordinal
        self._stream = _DEFAULT_STREAM
        self._held: list[Any] = []
        self._waits = False

    @property
    def queue(self) -> tuple[int, int, bool]:
        """The GPU, the stream, and whether to wait for it."""
        return self._ordinal, self._stream, self._waits

    def run(self, plan: Plan, inputs: dict[str, Any], outputs: list[Any], settings: _native.Settings) -> Any:
        return plan.run_on_gpu(self.queue, inputs, outputs, settings)

    @staticmethod
    def shape_and_type(source: Described) -> tuple[Sequence[int], str]:
        return source[2], source[1]

    def describe(self, name: str, array: Any) -> Described:
        check_plain(name, array)
        array = array.detach() if getattr(array, "requires_grad", False) else array
        self._held.append(borrowed := _native.Borrowed(array.__dlpack__(stream=self._stream or _DEFAULT_STREAM)))
        self._waits = True
        return borrowed.describe()

    def _upload(self, name: str, array: Any) -> Any:
        if not hasattr(self._like, "__array_namespace__"):
            raise ValueError(f"{name}: it is in host memory, but the input is on cuda:{self._ordinal}; move it there")
        return self._like.__array_namespace__().asarray(array, device=self._like.device)

    def _uploaded(self, name: str, array: Any) -> Described:
        # Not every library takes negative strides, swapped bytes or an array that is read-only.
        plain = np.require(array, array.dtype.newbyteorder("="), ("C", "A", "W"))
        self._held.append(uploaded := self._upload(name, plain if min(plain.strides, default=0) >= 0 else plain.copy()))
        described = self.describe(name, uploaded)
        if described[1] != name_of(plain.dtype) and not np.array_equal(plain.astype(described[1]), plain, True):
            raise ValueError(
                f"{name}: the input's library turns {plain.dtype} into {described[1]}, which changes its values; "
                "enable 64-bit types there"
            )
        return described

    def output(self, array: Any) -> Described:
        if gpu_of(array) != self._ordinal:
            raise ValueError(f"out: it is not on cuda:{self._ordinal}, where the input is; pass an array that is")
        if is_a(array, "jax", "Array") or not hasattr(array, "__setitem__"):
            raise TypeError(f"out: a {type(array).__name__} must never change; leave out= out, and use the result")
        if is_a(array, "torch", "Tensor"):
            self._announce(array)
        return self.describe("out", array)

    def _announce(self, tensor: Any) -> None:
        """Let autograd know that a tensor changes, so that it refuses a gradient that needs the old values."""
        if _is_tracked(tensor):
            raise ValueError("out: autograd tracks this tensor, but the input is not PyTorch's; pass out.detach()")
        sys.modules["torch"].autograd.graph.increment_version(tensor)

    def input(self, name: str, value: Any) -> Described:
        ordinal = self._ordinal if value is self._like else gpu_of(value)
        if ordinal is None:
            array = on_host(name, value)
            return self._uploaded(name, np.asarray(is_inside(array)) if name == "mask" else array)
        if ordinal != self._ordinal:
            raise ValueError(
                f"{name}: it is on cuda:{ordinal}, but the input is on cuda:{self._ordinal}; move it there"
            )
        return self.describe(name, value)

    def _empty(self, shape: Sequence[int], dtype: str) -> Any:
        return _native.DeviceArray(self._ordinal, shape, dtype)

    def new(self, shape: Sequence[int], dtype: str) -> tuple[Any, Described]:
        array = self._empty(shape, dtype)
        return array, self.describe("out", array)

    def needs_temporary(self, array: Any, needs_c_order: bool) -> bool:
        return False

    def assign(self, target: Any, source: Any) -> None:
        target[...] = source

    def finish(self, result: Any) -> Any:
        if not (isinstance(result, _native.DeviceArray) and hasattr(self._like, "__array_namespace__")):
            return result
        library = self._like.__array_namespace__()
        taken = library.from_dlpack(result)
        # JAX cuts 64-bit types to 32 bits unless they are enabled. That rounds a float, but wraps an integer.
        if result.dtype in ("int64", "uint64") and taken.dtype != getattr(library, result.dtype, None):
            halves = library.from_dlpack(result.halves())
            if not library.all(halves[:, 1] == (halves[:, 0] >> 31 if result.dtype == "int64" else 0)):
                raise ValueError(
                    f"array: its library turns {result.dtype} into {taken.dtype}, which does not hold the result; "
                    "enable x64, as with jax.config.update('jax_enable_x64', True)"
                )
        return taken


class CuPy(Gpu):
    """Work is queued on CuPy's current stream."""

    def __init__(self, like: Any, ordinal: int) -> None:
        super().__init__(like, ordinal)
        self._cupy = sys.modules["cupy"]
        self._stream = self._cupy.cuda.get_current_stream(ordinal).ptr

    def describe(self, name: str, array: Any) -> Described:
        if not isinstance(array, self._cupy.ndarray):
            return super().describe(name, array)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{name}: the type {array.dtype} is not supported; convert it to float32")
        return array.data.ptr, name_of(array.dtype), array.shape, array.strides, not array.dtype.isnative

    def _upload(self, name: str, array: Any) -> Any:
        with self._like.device:
            return self._cupy.asarray(array)

    def _empty(self, shape: Sequence[int], dtype: str) -> Any:
        return self.dense(shape, dtype)[0]

    def dense(self, shape: Sequence[int], dtype: str) -> tuple[Any, int]:
        """A new array, and its address."""
        if self._cupy.cuda.runtime.getDevice() == self._ordinal:
            return (array := self._cupy.ndarray(shape, dtype)), array.data.ptr
        with self._like.device:
            return self.dense(shape, dtype)

    def needs_temporary(self, array: Any, needs_c_order: bool) -> bool:
        return needs_c_order and isinstance(array, self._cupy.ndarray) and not array.flags.c_contiguous

    def assign(self, target: Any, source: Any) -> None:
        with self._like.device:
            target[...] = source


class Torch(Gpu):
    """Work is queued on PyTorch's current stream. Results have no gradient."""

    def __init__(self, like: Any, ordinal: int) -> None:
        super().__init__(like, ordinal)
        self._torch = sys.modules["torch"]
        self._stream = self._torch.cuda.current_stream(ordinal).cuda_stream

    def describe(self, name: str, array: Any) -> Described:
        if not isinstance(array, self._torch.Tensor):
            return super().describe(name, array)
        check_plain(name, array)
        dtype = str(array.dtype).removeprefix("torch.")
        if not dtype.startswith(("bool", "int", "uint", "float16", "float32", "float64")) or array.is_neg():
            raise TypeError(f"{name}: this tensor of type {dtype} is not supported; pass a float32 copy")
        strides = [stride * array.element_size() for stride in array.stride()]
        return array.data_ptr(), dtype, tuple(array.shape), strides, False

    def _upload(self, name: str, array: Any) -> Any:
        return self._torch.as_tensor(array, device=self._like.device)

    def _empty(self, shape: Sequence[int], dtype: str) -> Any:
        return self._torch.empty(tuple(shape), dtype=getattr(self._torch, dtype), device=self._like.device)

    def dense(self, shape: Sequence[int], dtype: str) -> tuple[Any, int]:
        """A new tensor, and its address."""
        return (tensor := self._empty(shape, dtype)), tensor.data_ptr()

    def _announce(self, tensor: Any) -> None:
        if not _is_tracked(tensor):
            super()._announce(tensor)

    def needs_temporary(self, array: Any, needs_c_order: bool) -> bool:
        is_tensor = isinstance(array, self._torch.Tensor)
        return is_tensor and (_is_tracked(array) or (needs_c_order and not array.is_contiguous()))

    def assign(self, target: Any, source: Any) -> None:
        target.copy_(source)


def own_place_of(array: Any) -> CuPy | Torch:
    """That of CuPy's array, or of PyTorch's tensor on a GPU."""
    return Torch(array, array.get_device()) if hasattr(array, "is_cuda") else CuPy(array, array.data.device_id)


def place_of(array: Any) -> Host | Gpu:
    if type(array) is not np.ndarray and is_plain(array):
        return own_place_of(array)
    if (ordinal := gpu_of(array)) is None:
        return Host()
    return (
        own_place_of(array) if is_a(array, "cupy", "ndarray") or is_a(array, "torch", "Tensor") else Gpu(array, ordinal)
    )


def outline_of(name: str, operand: Operand) -> Outline:
    """What a plan needs to know of an array, without moving or computing it."""
    data, meta = operand
    if gpu_of(data) is not None:
        return tuple(data.shape), str(data.dtype).removeprefix("torch."), meta
    return *Host.shape_and_type(Host().input(name, data)), meta
