"""Filters that pick one of a window's values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _arguments
from .._arrays import ArrayLike, to_host
from .._local import local
from ._common import Each, Output, Refused, Step, as_array, axes_of, border_of, holding, one_each, passes


def centred(footprint: Any, origins: Sequence[Any]) -> Any:
    """The footprint, padded so that the element which ``origins`` choose is its middle one."""
    padding = []
    for length, origin in zip(footprint.shape, origins, strict=True):
        before = length // 2 + _arguments.integer("origin", origin, -(length // 2), length - length // 2)
        surplus = 2 * before + 1 - length if origin else 0
        padding.append((max(-surplus, 0), max(surplus, 0)))
    return np.pad(footprint, padding) if any(origins) else footprint


def box_steps(axes: list[int], size: Each, mode: Each, origin: Each) -> list[Step]:
    lists = [one_each(name, value, len(axes)) for name, value in (("mode", mode), ("size", size), ("origin", origin))]
    rows = zip(axes, *lists, strict=True)
    return [Step(axis, border_of(mode), int(size), origin) for axis, mode, size, origin in rows if size > 1]


def box_pass(array: Any, stat: str, run: list[Step], cval: float, out: Any = None) -> Any:
    axes, borders, sizes, origins = zip(*run, strict=True)
    window: Any = {"footprint": centred(np.ones(sizes, bool), origins)} if any(origins) else {"size": sizes}
    return local(array, stat, axes=axes, border=borders[0], cval=cval, nan="propagate", out=out, **window)


def _footprint(size: Each, footprint: Any, count: int) -> Any:
    if footprint is None and size is None:
        raise Refused("size: neither it nor a footprint is given; give one")
    if footprint is None:
        return np.broadcast_to(True, [_arguments.integer("size", one, 0) for one in one_each("size", size, count)])
    if size is not None:
        _arguments.warn("size: it has no effect beside a footprint; leave it out")
    return to_host("footprint", footprint).astype(bool)


def _pick(
    array: Any, rank: int, footprint: Any, target: Output, mode: Each, cval: float, origin: Each, axes: Any
) -> Any:
    """As in SciPy, the footprint's axes go with the array's in ascending order, however they are listed."""
    if footprint.ndim != len(axes):
        raise Refused(f"footprint: its shape is {footprint.shape}; give one with the filter's {len(axes)} axes")
    count, origins = int(footprint.sum()), one_each("origin", origin, len(axes))
    if not -count <= rank < count:
        raise Refused(
            f"rank: {rank} is not among the {count} elements of the window; use a lower one or a larger window"
        )
    origins = origins if len(axes) == array.ndim else [origins[i] for i in np.argsort(axes)]
    footprint, rank, border = centred(footprint, origins), rank % count, border_of(mode)
    wide = [axis for axis, length in zip(sorted(axes), footprint.shape, strict=True) if length > 1]
    if len(wide) > 3:
        raise Refused(f"footprint: it extends along {len(wide)} axes; use one that extends along at most 3")
    if not wide:
        return target.finish(array)
    stat = "min" if rank == 0 else "max" if rank == count - 1 else f"p{100 * rank / (count - 1):.12f}"
    array, rules = holding(array, cval, [border]), {"border": border, "cval": cval, "nan": "propagate"}
    window: Any = {"size": footprint.squeeze().shape} if footprint.all() else {"footprint": footprint.squeeze()}
    out = target.direct(array.dtype) if array.dtype != np.float16 else None
    return target.finish(local(array, stat, axes=wide, method="nearest", out=out, **window, **rules))


def rank_filter(
    input: ArrayLike,
    rank: int,
    size: Each = None,
    footprint: ArrayLike | None = None,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Each = 0,
    *,
    axes: Each = None,
) -> Any:
    """Return each window's value of the given ``rank`` in sorted order. 0 is the minimum, and -1 the maximum."""
    array, number = as_array(input), _arguments.integer("rank", rank, -(2**31))
    listed = axes_of(axes, array.ndim)
    window = _footprint(size, footprint, len(listed))
    return _pick(array, number, window, Output(output, array), mode, cval, origin, listed)


def percentile_filter(
    input: ArrayLike,
    percentile: float,
    size: Each = None,
    footprint: ArrayLike | None = None,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Each = 0,
    *,
    axes: Each = None,
) -> Any:
    """Return each window's value of the rank ``count * percentile // 100``.

    A negative ``percentile`` counts down from 100.
    """
    array, share = as_array(input), _arguments.number("percentile", percentile)
    if not -100 <= share <= 100:
        raise Refused(f"percentile: {percentile} will not do; use -100 to 100")
    listed = axes_of(axes, array.ndim)
    window = _footprint(size, footprint, len(listed))
    count = int(window.sum())
    rank = min(int(count * (share + 100.0 * (share < 0)) / 100), count - 1)
    return _pick(array, rank, window, Output(output, array), mode, cval, origin, listed)


def median_filter(
    input: ArrayLike,
    size: Each = None,
    footprint: ArrayLike | None = None,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Each = 0,
    *,
    axes: Each = None,
) -> Any:
    """Return each window's median. Of an even number of values, it is the greater of the two in the middle."""
    return percentile_filter(input, 50, size, footprint, output, mode, cval, origin, axes=axes)


def _extreme(stat: str, input: Any, size: Each, footprint: Any, output: Any, *rest: Any) -> Any:
    array, (mode, cval, origin, axes) = as_array(input), rest
    target, listed = Output(output, array), axes_of(axes, array.ndim)
    if footprint is not None or size is None:
        window = _footprint(size, footprint, len(listed))
        if not window.any():
            raise Refused("footprint: none of its elements is true; set at least one")
        if not window.all():
            return _pick(array, -(stat == "max"), window, target, mode, cval, origin, listed)
        size = window.shape
    runs = passes(array, box_steps(listed, size, mode, origin))
    array = holding(array, cval, [run[0].border for run in runs])
    for run in runs:
        is_last = run is runs[-1] and array.dtype != np.float16
        array = box_pass(array, stat, run, cval, target.direct(array.dtype) if is_last else None)
    return target.finish(array)


def minimum_filter(
    input: ArrayLike,
    size: Each = None,
    footprint: ArrayLike | None = None,
    output: Any = None,
    mode: Each = "reflect",
    cval: float = 0.0,
    origin: Each = 0,
    *,
    axes: Each = None,
) -> Any:
    """Return each window's minimum. A box may have a mode for each axis."""
    return _extreme("min", input, size, footprint, output, mode, cval, origin, axes)


def maximum_filter(
    input: ArrayLike,
    size: Each = None,
    footprint: ArrayLike | None = None,
    output: Any = None,
    mode: Each = "reflect",
    cval: float = 0.0,
    origin: Each = 0,
    *,
    axes: Each = None,
) -> Any:
    """Return each window's maximum. A box may have a mode for each axis."""
    return _extreme("max", input, size, footprint, output, mode, cval, origin, axes)


def line_size(size: int) -> int:
    if size < 1:
        raise Refused(f"size: {size} will not do; use a whole number from 1 up")
    return size


def minimum_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """As :func:`minimum_filter`, along one axis."""
    return minimum_filter(input, [line_size(size)], None, output, [mode], cval, [origin], axes=[axis])


def maximum_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """As :func:`maximum_filter`, along one axis."""
    return maximum_filter(input, [line_size(size)], None, output, [mode], cval, [origin], axes=[axis])
