"""SciPy's conventions for arguments and outputs."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _arguments
from .._carried import as_numpy, is_masked

Each: TypeAlias = Any
"""One value, or one for each axis."""

_ALIASES = {"grid-mirror": "reflect", "grid-wrap": "wrap", "grid-constant": "constant"}
_LARGEST_BOX = 1 << 15
"""A box of more voxels is taken axis by axis."""


class Refused(ValueError, RuntimeError):
    """A wrong argument. SciPy raises the one or the other."""


def library(value: Any) -> Any:
    cupy = sys.modules.get("cupy")
    return cupy if cupy and isinstance(value, cupy.ndarray) else np


def as_array(value: Any, takes_complex: bool = False) -> Any:
    array = as_numpy("input", value) if library(value) is np else value
    if array.dtype.kind not in "biuf" + "c" * (takes_complex and not is_masked(array)):
        raise TypeError(f"input: the type {array.dtype} is not supported; pass real numbers")
    return array


def axes_of(axes: Any, ndim: int) -> list[int]:
    try:
        listed = list(range(ndim)) if axes is None else list(axes) if isinstance(axes, Iterable) else [axes]
        numbers = [_arguments.integer("axes", axis, -ndim, ndim) % ndim for axis in listed]
    except TypeError as error:
        raise (TypeError if isinstance(axes, Iterable) else Refused)(str(error)) from None
    if len(set(numbers)) < len(numbers):
        raise Refused(f"axes: {axes} names one twice; name each once")
    return numbers


def one_each(name: str, value: Each, count: int) -> list[Any]:
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value] * count
    if len(values) != count:
        raise Refused(f"{name}: {value} does not fit {count} axes; give one value, or one for each")
    return values


def border_of(mode: Any) -> Any:
    border = _ALIASES.get(mode, mode) if isinstance(mode, str) else None
    if border not in ("reflect", "mirror", "nearest", "wrap", "constant"):
        raise Refused(f"mode: {mode!r} will not do here; use one of reflect, mirror, nearest, wrap and constant")
    return border


class Step(NamedTuple):
    """What a separable filter does along one axis."""

    axis: int
    border: Any
    length: int
    detail: Any


def passes(array: Any, steps: Sequence[Step], largest: float = _LARGEST_BOX) -> list[list[Step]]:
    """Runs of up to three steps that one call can take. A filter with masked values is not separable."""
    largest = math.inf if largest and is_masked(array) else largest
    runs: list[list[Step]] = []
    for step in steps:
        run = runs[-1] if runs else []
        if (
            0 < len(run) < 3
            and run[0].border == step.border
            and math.prod(s.length for s in run) * step.length <= largest
        ):
            run.append(step)
        else:
            runs.append([step])
    if len(runs) > 1 and is_masked(array):
        raise Refused("input: it is masked, so the filter must take one pass; use up to 3 axes, one mode and cval=0")
    return runs


def holding(array: Any, cval: float, borders: Iterable[str]) -> Any:
    """The array, or a copy in float64 if its type cannot hold the value of a constant border."""
    if "constant" not in borders or array.dtype.kind == "f":
        return array
    low, high = _limits(array.dtype)
    return array if low <= cval <= high and cval == int(cval) else array.astype(np.float64)


def _limits(dtype: Any) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


class Output:
    """Where a filter's result goes: into the caller's array, or a new one of some type."""

    def __init__(self, output: Any, array: Any) -> None:
        self._given = output if hasattr(output, "shape") and not isinstance(output, type | np.dtype) else None
        chosen = array.dtype if output is None else output if self._given is None else output.dtype
        self.dtype = np.dtype(chosen).newbyteorder("=")
        if self._given is not None and output.shape != array.shape:
            raise Refused(f"output: its shape is {output.shape}; pass an array of the input's shape {array.shape}")
        if self.dtype.kind not in ("c" if array.dtype.kind == "c" else "biufc"):
            raise Refused(f"output: the type {self.dtype} cannot hold the result for {array.dtype}; choose another")
        self._input = array

    def direct(self, dtype: Any) -> Any:
        """The caller's array, if a job whose result has this type can write to it."""
        given: Any = self._given
        is_plain = isinstance(given, np.ndarray) and not (is_masked(given) or is_masked(self._input))
        return given if is_plain and given.dtype == dtype and library(self._input) is np else None

    def finish(self, result: Any) -> Any:
        """The result as the caller gets it."""
        values = self._converted(np.asarray(result) if is_masked(result) else result)
        if self._given is None:
            values = library(values).asarray(values).astype(self.dtype, copy=result is self._input)
        if is_masked(result) and (self._given is None or is_masked(self._given)):
            values = np.ma.MaskedArray(values, np.ma.getmaskarray(result).copy())
        elif is_masked(result) and result.mask.any():
            raise Refused("output: it cannot mark the results that are masked; pass a masked array, or leave it out")
        if self._given is None:
            return values
        if values is not self._given:
            self._given[...] = values
        return self._given

    def _converted(self, result: Any) -> Any:
        """Integers are rounded, halves to even, and clipped."""
        xp = library(result)
        if self.dtype.kind == "b" and result.dtype.kind == "f":
            result = result > 0.5
        if self.dtype.kind in "iu" and not np.can_cast(result.dtype, self.dtype):
            low, high = _limits(self.dtype)
            if result.dtype.kind == "f":
                # The largest integers of 64 bits are no floats.
                wide = xp.nan_to_num(
                    xp.rint(result if self.dtype.itemsize < 4 and result.itemsize > 2 else result.astype(float))
                )
                result = wide.clip(low, np.nextafter(high + 1.0, 0) // 1).astype(self.dtype)
                result = xp.where(wide >= high + 1.0, self.dtype.type(high), result) if high > 2**53 else result
            else:
                result = result.clip(max(low, _limits(result.dtype)[0]), min(high, _limits(result.dtype)[1]))
        return result
