"""NumPy's ufuncs, with integer results of a type that holds them."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_TYPES = [np.dtype(f"{kind}{size}") for size in (1, 2, 4, 8) for kind in "ui"]
_BEYOND = 65
"""An exponent at which no type holds a power of 2."""

_RULES: dict[Any, Callable[..., int]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.negative: operator.neg,
    np.absolute: abs,
    np.square: lambda a: a * a,
    np.floor_divide: lambda a, b: a // (b or 1),
    np.power: lambda a, b: a ** max(0, min(b, _BEYOND + b % 2)),
    np.left_shift: lambda a, b: a << max(0, min(b, _BEYOND)),
}
"""Those that can overflow, on Python's integers."""


def _ends(value: Any, by_values: bool) -> list[int]:
    """The values of an operand at which a result is greatest or least: of a number, a type or an array."""
    if np.ndim(value) == 0:
        return [int(value)]
    if by_values or value.dtype == bool:
        low, high = (int(value.min()), int(value.max())) if by_values and value.size else (0, 1)
    else:
        low, high = np.iinfo(value.dtype).min, np.iinfo(value.dtype).max
    return [one for one in (low, high, high - 1, -1, 0, 1) if low <= one <= high]


def _holding(ufunc: Any, inputs: Sequence[Any], least: np.dtype[Any], by_values: bool) -> np.dtype[Any] | None:
    ends = [_ends(value, by_values) for value in inputs]
    values = [*itertools.starmap(_RULES[ufunc], itertools.product(*ends)), *itertools.chain(*ends)]
    fitting = (own for own in _TYPES if np.iinfo(own).min <= min(values) and max(values) <= np.iinfo(own).max)
    types = [own for own in fitting if own.itemsize >= least.itemsize]
    return least if least in types else next(iter(types), None)


def _is_integer(value: Any) -> bool:
    return isinstance(value, int) or getattr(getattr(value, "dtype", None), "kind", "f") in "biu"


def _typed(values: Sequence[Any]) -> list[Any]:
    """With a type of its own for each of Python's integers that the arrays' type does not hold."""
    types = [value.dtype for value in values if hasattr(value, "dtype")]
    if not types or (usual := np.result_type(*types)).kind not in "iu":
        return list(values)
    held = range(np.iinfo(usual).min, np.iinfo(usual).max + 1)
    return [np.min_scalar_type(own).type(own) if type(own) is int and own not in held else own for own in values]


def where(condition: Any, *choices: Any) -> Any:
    """``numpy.where``, which here keeps masks and wraps no number."""
    library = np.ma if any(map(np.ma.isMaskedArray, (condition, *choices))) else np
    return library.where(condition, *_typed(choices))


def apply(ufunc: Any, inputs: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """``ufunc(*inputs, **keywords)``, but without wrapping around unless the keywords choose a type."""
    if not all(map(_is_integer, inputs)) or keywords.get("dtype") is not None:
        return ufunc(*inputs, **keywords)
    if ufunc not in _RULES:
        return ufunc(*_typed(inputs), **keywords)
    usual = np.result_type(*(False if isinstance(value, bool) else getattr(value, "dtype", 0) for value in inputs))
    if usual.kind not in "iu":
        return ufunc(*inputs, **keywords)
    # No type holds all that 64 bits may give, so there the values decide.
    dtype = _holding(ufunc, inputs, usual, False) or _holding(
        ufunc, inputs, np.promote_types(usual, f"{usual.kind}8"), True
    )
    if dtype is None:
        raise OverflowError(f"{ufunc.__name__}: the results may not fit 64-bit integers; use .astype(float) first")
    if not all(isinstance(value, int | np.ndarray | np.generic) for value in inputs):
        # Not every library's ufuncs take a type.
        return ufunc(*(value if isinstance(value, int) else value.astype(dtype) for value in inputs), **keywords)
    (out,) = keywords.get("out", [None])
    if out is None or out.dtype.kind not in "iu":
        return ufunc(*inputs, **keywords | {"dtype": dtype, "casting": "unsafe"})
    where = keywords.get("where", True)
    wide = ufunc(*inputs, out=np.zeros(out.shape, dtype), where=where, dtype=dtype, casting="unsafe")
    for end in (int(wide.min(initial=0)), int(wide.max(initial=0))):
        if not np.iinfo(out.dtype).min <= end <= np.iinfo(out.dtype).max:
            remedy = "make a new image, as with a = a - b"
            raise OverflowError(f"{ufunc.__name__}: the result {end} does not fit {out.dtype} in place; {remedy}")
    np.copyto(out, wide, "unsafe", where)
    return out
