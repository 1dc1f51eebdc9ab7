"""Statistics along axes."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

from . import _arguments, _call, _native
from ._alignment import check_last_axes
from ._arguments import Method, Progress
from ._arrays import ArrayLike, on_host
from ._foreign import takes_foreign
from ._image import Image
from ._lazy import LazyImage


@overload
def reduce(
    array: ArrayLike,
    stat: str,
    axis: int | str | Sequence[int] | None = None,
    *,
    keepdims: bool = False,
    mask: ArrayLike | None = None,
    nan: Literal["omit", "propagate"] = "omit",
    ddof: int = 0,
    method: Method = "linear",
    fill: float | None = None,
    bin_width: float | None = None,
    out: ArrayLike | None = None,
    overwrite: bool = True,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> Any: ...


@overload
def reduce(
    array: ArrayLike,
    stat: Sequence[str],
    axis: int | str | Sequence[int] | None = None,
    *,
    keepdims: bool = False,
    mask: ArrayLike | None = None,
    nan: Literal["omit", "propagate"] = "omit",
    ddof: int = 0,
    method: Method = "linear",
    fill: float | None = None,
    bin_width: float | None = None,
    out: Mapping[str, ArrayLike] | str | os.PathLike[str] | None = None,
    overwrite: bool = True,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> dict[str, Any]: ...


@takes_foreign("reduce")
def reduce(
    array: ArrayLike,
    stat: str | Sequence[str],
    axis: int | str | Sequence[int] | None = None,
    *,
    keepdims: bool = False,
    mask: ArrayLike | None = None,
    nan: Literal["omit", "propagate"] = "omit",
    ddof: int = 0,
    method: Method = "linear",
    fill: float | None = None,
    bin_width: float | None = None,
    out: Any = None,
    overwrite: bool = True,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> Any:
    """Compute statistics along one axis, several or all.

    Args:
        array: A NumPy array of any layout, an :class:`Image`, a :class:`LazyImage` of any size, or anything with
            DLPack. An array on a GPU is read in place, in the order of its library's current stream, and the results
            are of its kind.
        stat: ``count``, ``sum``, ``mean``, ``var``, ``std``, ``skew``, ``kurtosis``, ``min``, ``max``, ``range``,
            ``median``, ``iqr``, ``mad``, a percentile from ``p0`` to ``p100``, ``mode``, ``entropy``, ``argmin``,
            ``argmax``, ``first`` or ``last``; or a list of them, which share their passes.
        axis: The axes to reduce; by default all. For an image they may be letters, such as ``"t"`` or ``"yx"``.
        keepdims: Whether the reduced axes stay, with the length 1.
        mask: Only values where it is true take part. It broadcasts to the array's shape.
        nan: ``omit`` leaves NaN out; ``propagate`` gives NaN wherever one takes part, and its index for ``argmin``
            and ``argmax``.
        ddof: ``var`` and ``std`` divide by the count minus this.
        method: How a quantile between two values is formed, as in ``numpy.quantile``.
        fill: The result where no value takes part; by default NaN, or 0 in an integer result. There ``count`` is
            always 0, and ``argmin`` and ``argmax`` are -1.
        bin_width: ``entropy`` counts the bins ``floor(value / bin_width)``; by default, distinct values.
        out: The array to write to, of the result's shape and type, or the path of a file, which gets the geometry of
            the axes that are left and is returned as a :class:`LazyImage`. For a list of statistics, a dict of them,
            or a path with ``{stat}`` in it.
        overwrite: Whether an existing file is replaced.
        device, threads, memory: As in :func:`local`.
        progress: ``True`` prints progress. A function gets ``(done, total)``, and cancels by raising.

    Returns:
        An array without the reduced axes, or on the host a NumPy scalar if none is left; for a list of statistics, a
        dict of them. ``min``, ``max``, ``mode``, ``first``, ``last`` and quantiles that pick an element keep the type.
        Counts, indices and integer sums are 64-bit integers. The rest are float32 for float32 and for integers up to
        16 bits, and otherwise float64. ``argmin`` and ``argmax`` count through the reduced axes in C order.

    Raises:
        ValueError, TypeError: An argument is wrong, or a sum of 64-bit integers does not fit.
        RuntimeError: The device is missing or has failed.
    """
    names, is_single = _arguments.stats(stat), isinstance(stat, str)
    letters = array.axes if isinstance(array, (Image, LazyImage)) else ""
    axes = None if axis is None else _arguments.axes("axis", axis, letters)
    if keepdims and not hasattr(array, "shape"):
        array = on_host("array", array)
    check_last_axes("mask", mask, array)
    rules = _arguments.rules(nan, ddof, method, fill, bin_width)
    job = _native.reduce_job(names, axes, tuple(array.shape) if keepdims else None, rules)
    wanted = _call.Out(out, is_single, overwrite, False, () if keepdims else axes or ())
    settings = _arguments.settings(device, threads, memory, progress)
    results = _call.run(job, names, array, mask, wanted, settings, needs_c_order=True)
    return results[names[0]] if is_single else results
