"""Checks of the types of arguments. Their values are checked by the library."""

import operator
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from ._carried import check_plain

Progress: TypeAlias = bool | Callable[[int, int], object] | None
Border: TypeAlias = Literal["drop", "reflect", "mirror", "nearest", "wrap", "constant"]
Method: TypeAlias = Literal["linear", "lower", "higher", "nearest", "midpoint"]

Interpolation: TypeAlias = Literal["nearest", "linear", "cubic"]
Path: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = list[str] | tuple[str, ...]
Lengths: TypeAlias = float | str | Sequence[float | str]
"""Numbers, or lengths such as ``"3mm"``."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called the package."""
    level = 1
    while sys._getframe(level).f_back and sys._getframe(level).f_globals.get("__name__", "").startswith("voxlane."):
        level += 1
    warnings.warn(message, category, level + 1)


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name}: {value!r} is not a string; pass one")
    return value


def path(name: str, value: Any) -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name}: it is of type {type(value).__name__}; pass a string or a Path")
    return os.fsdecode(value)


def is_path(value: object) -> bool:
    return isinstance(value, str) or hasattr(value, "__fspath__")


def is_sequence(value: object) -> bool:
    return isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) > 0


def listed(value: Any) -> list[Any]:
    """The items of a list or a tuple, or else the value alone."""
    return list(value) if isinstance(value, list | tuple) else [value]


def number(name: str, value: Any) -> float:
    """An ``int`` if the value is one, so that no digit is lost, and otherwise a ``float``."""
    if type(value) is float or (type(value) is int and -(2**64) < value < 2**64):
        return value
    if not isinstance(value, (int, float)):
        check_plain(name, value)
    try:
        if isinstance(value, str | bytes | np.complexfloating) or is_sequence(value):
            raise TypeError
        return (
            operator.index(value) if isinstance(value, int | np.integer) and -(2**64) < value < 2**64 else float(value)
        )
    except TypeError:
        raise TypeError(f"{name}: {value!r} is not a real number; pass one") from None
    except OverflowError:
        raise ValueError(f"{name}: it is beyond 1e308; pass a smaller number") from None


def numbers(name: str, value: Any) -> list[float]:
    return [float(number(name, one)) for one in (value if is_sequence(value) else [value])]


def integer(name: str, value: Any, lowest: int, beyond: int = 2**31) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        raise TypeError(f"{name}: {value!r} is not an integer; pass one") from None
    if not lowest <= whole < beyond:
        raise ValueError(f"{name}: {whole} is out of range; use {lowest} to {beyond - 1}")
    return whole


def integers(name: str, value: Any, lowest: int, beyond: int = 2**31) -> list[int]:
    return [integer(name, one, lowest, beyond) for one in (value if is_sequence(value) else [value])]


def length(name: str, value: Any) -> float | str:
    return value if type(value) is float or isinstance(value, str) else float(number(name, value))


def lengths(name: str, value: Any) -> list[float | str]:
    return [length(name, one) for one in (value if is_sequence(value) else [value])]


def dtype(name: str, value: Any) -> np.dtype[Any]:
    """A NumPy type. The command line's names count bits and NumPy's bytes, so those that they share are refused."""
    if isinstance(value, str) and value in ("u8", "i8", "f16"):
        raise ValueError(f"{name}: {value!r} may count bits or bytes; write it out, such as 'uint8' or 'uint64'")
    words = {"u": "uint", "i": "int", "f": "float"}
    if isinstance(value, str) and value[:1] in words and value[1:] in ("16", "32", "64"):
        value = words[value[0]] + value[1:]
    try:
        kind: np.dtype[Any] = np.dtype(value)
    except TypeError:
        raise TypeError(f"{name}: {value!r} is not a type; pass one such as 'uint16'") from None
    return kind


def stats(value: object) -> list[str]:
    """The distinct names, in their order."""
    return list(dict.fromkeys(text("stat", name) for name in listed(value)))
