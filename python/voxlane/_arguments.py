"""Checks of the types of arguments. Their values are checked by the library."""

import operator
import os
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from . import _native
from ._carried import check_plain

Progress: TypeAlias = bool | Callable[[int, int], object] | None
Border: TypeAlias = Literal["drop", "reflect", "mirror", "nearest", "wrap", "constant"]
Method: TypeAlias = Literal["linear", "lower", "higher", "nearest", "midpoint"]

Rules: TypeAlias = tuple[str, int, str, float | None, float | None]
"""``nan``, ``ddof``, ``method``, ``fill`` and ``bin_width``."""


class Part(NamedTuple):
    """Where an input lies in a larger array, whose bits its results are to have."""

    whole: Sequence[int]
    start: Sequence[int]


PART: ContextVar[Part | None] = ContextVar("part", default=None)
"""Set while a task works on a chunk."""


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


def number(name: str, value: Any) -> float:
    """An ``int`` if the value is one, so that no digit is lost, and otherwise a ``float``."""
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


def axes(name: str, value: Any, letters: str) -> list[int]:
    """The numbers of axes that are given as numbers, or as some of an image's ``letters``."""
    if not isinstance(value, str):
        return integers(name, value, -(2**31))
    if not all(letters.count(letter) == 1 for letter in value):
        own = f"the image's are {letters}" if letters else "an array's have no letters"
        raise ValueError(f"{name}: {value!r} was given, but {own}; name axes that it has, or give numbers")
    return [letters.index(letter) for letter in value]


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
    if not isinstance(value, (list, tuple)):
        return [text("stat", value)]
    return list(dict.fromkeys(text("stat", name) for name in value))


def rules(nan: object, ddof: object, method: object, fill: object, bin_width: object) -> Rules:
    return (
        text("nan", nan),
        integer("ddof", ddof, 0),
        text("method", method),
        None if fill is None else number("fill", fill),
        None if bin_width is None else number("bin_width", bin_width),
    )


def _printer() -> Callable[[int, int], None]:
    start = time.monotonic()

    def show(done: int, total: int) -> None:
        line = f"\rvoxlane: {100 * done // max(total, 1):3}% after {time.monotonic() - start:.0f} s"
        print(line, end="\n" if done == total else "", file=sys.stderr, flush=True)

    return show


def settings(device: object, threads: object, memory: object, progress: Progress) -> _native.Settings:
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise TypeError(f"progress: {progress!r} cannot be called; pass True, or a function of (done, total)")
    return _native.Settings(
        text("device", device),
        None if threads is None else integer("threads", threads, 1),
        memory if memory is None or isinstance(memory, str) else f"{number('memory', memory):.0f}",
        _printer() if progress is True else progress or None,
        PART.get(),
    )
