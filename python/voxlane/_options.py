"""The keywords that jobs share."""

import functools
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

from . import _arguments, _native
from ._arguments import Method, Progress
from ._arrays import ArrayLike

Axes: TypeAlias = int | str | Sequence[int | str] | None
Rules: TypeAlias = tuple[str, int, str, float | None, float | None]
"""``nan``, ``ddof``, ``method``, ``fill`` and ``bin_width``."""


class Limits(TypedDict, total=False):
    device: str
    threads: int | None
    memory: int | str | None
    progress: Progress


class _Named(Limits, total=False):
    axes: Axes
    channel_axis: int | str | None
    ignore_geometry: bool


class Shared(_Named, total=False):
    axis: Axes


class _Missing(TypedDict, total=False):
    mask: ArrayLike | None
    nan: Literal["omit", "propagate"]
    fill: float | None


class _Statistics(_Missing, total=False):
    ddof: int
    method: Method
    bin_width: float | None


class _Files(TypedDict, total=False):
    overwrite: bool
    resume: bool
    levels: int | Literal["auto"] | None


class Computing(Limits, _Files, total=False):
    pass


class Writing(Shared, _Files, total=False):
    pass


class Masking(Shared, total=False):
    mask: ArrayLike | None


class MaskedWriting(Masking, _Files, total=False):
    pass


class Filtering(Writing, _Missing, total=False):
    pass


class Measuring(Shared, _Statistics, total=False):
    pass


class Reducing(_Named, _Statistics, _Files, total=False):
    pass


class Summarising(Filtering, _Statistics, total=False):
    pass


class Part(NamedTuple):
    """Says that an input is a part of a larger array, whose bits its results are to have."""

    whole: Sequence[int] = ()
    start: Sequence[int] = ()


class Target(NamedTuple):
    """A file to write."""

    path: str
    overwrite: bool
    resume: bool = False
    compress: bool | None = None
    dtype: str | None = None
    lossy: bool = False
    levels: str | None = None


LIMITS = Limits.__optional_keys__
PLANNING = Shared.__optional_keys__ - {"progress"}
"""The keywords that a plan may depend on, besides those of its job."""


def levels(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else str(_arguments.integer("levels", value, 1))


def check(options: Mapping[str, Any], kind: Any) -> None:
    """Refuse a keyword that the ``TypedDict`` lacks."""
    if not kind.__optional_keys__.issuperset(options):
        unknown, known = min(options.keys() - kind.__optional_keys__), ", ".join(sorted(kind.__optional_keys__))
        raise TypeError(f"{unknown}: there is no such keyword; besides the job's own there are {known}")


DEFAULT_RULES: Rules = ("omit", 0, "linear", None, None)
_RULES = frozenset(["nan", "ddof", "method", "fill", "bin_width"])


def rules(options: Mapping[str, Any]) -> Rules:
    if _RULES.isdisjoint(options):
        return DEFAULT_RULES
    fill, bin_width = options.get("fill"), options.get("bin_width")
    return (
        _arguments.text("nan", options.get("nan", "omit")),
        _arguments.integer("ddof", options.get("ddof", 0), 0),
        _arguments.text("method", options.get("method", "linear")),
        None if fill is None else _arguments.number("fill", fill),
        None if bin_width is None else _arguments.number("bin_width", bin_width),
    )


def _printer() -> Callable[[int, int], None]:
    start = time.monotonic()

    def show(done: int, total: int) -> None:
        line = f"\rvoxlane: {100 * done // max(total, 1):3}% after {time.monotonic() - start:.0f} s"
        print(line, end="\n" if done == total else "", file=sys.stderr, flush=True)

    return show


def _axis(name: str, value: Any) -> int | str:
    return value if isinstance(value, str) else _arguments.integer(name, value, -(2**31))


def _axes(axes: Any, axis: Any) -> list[int | str]:
    if axes is not None and axis is not None:
        raise TypeError(f"axes: got axes={axes!r} and axis={axis!r}, which are one keyword; give either")
    name, value = ("axis", axis) if axes is None else ("axes", axes)
    return [_axis(name, one) for one in (value if _arguments.is_sequence(value) else [value])]


@functools.lru_cache
def _on_device(device: str) -> _native.Settings:
    return _native.Settings(device, None, None, None, None, None, None, False)


_SETTINGS = Shared.__optional_keys__ - {"device"}


def settings(options: Mapping[str, Any], part: Part | None = None) -> _native.Settings:
    if part is None and _SETTINGS.isdisjoint(options):
        return _on_device(_arguments.text("device", options.get("device", "auto")))
    get = options.get
    threads, memory, progress = get("threads"), get("memory"), get("progress")
    axes, axis, channel_axis = get("axes"), get("axis"), get("channel_axis")
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise TypeError(f"progress: {progress!r} cannot be called; pass True, or a function of (done, total)")
    return _native.Settings(
        _arguments.text("device", get("device", "auto")),
        None if threads is None else _arguments.integer("threads", threads, 1),
        memory if memory is None or isinstance(memory, str) else f"{_arguments.number('memory', memory):.0f}",
        _printer() if progress is True else progress or None,
        part,
        None if axes is None and axis is None else _axes(axes, axis),
        None if channel_axis is None else _axis("channel_axis", channel_axis),
        bool(get("ignore_geometry")),
    )
