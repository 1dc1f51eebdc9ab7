"""Statistics along axes."""

from collections.abc import Sequence
from typing import Any, Unpack, overload

from numpy.typing import NDArray

from . import _arguments, _clip, _dispatch, _native, _options
from ._arguments import Names, Path
from ._arrays import ArrayLike
from ._call import Call
from ._image import Image
from ._job import NativeJob
from ._lazy import ImageLike, LazyImage
from ._options import Axes, Reducing
from ._repeats import repeatable


class _Options(Reducing, _clip.Keywords, total=False):
    pass


class _Keywords(_Options, total=False):
    keepdims: bool


@overload
def reduce(
    array: NDArray[Any], stat: str, axis: Axes = None, *, out: None = None, **keywords: Unpack[_Keywords]
) -> NDArray[Any]: ...
@overload
def reduce(
    array: ImageLike, stat: str, axis: Axes = None, *, out: None = None, **keywords: Unpack[_Keywords]
) -> Image: ...
@overload
def reduce(
    array: ArrayLike, stat: str, axis: Axes = None, *, out: Path, **keywords: Unpack[_Keywords]
) -> LazyImage: ...
@overload
def reduce(
    array: ArrayLike, stat: str, axis: Axes = None, *, out: Any = None, **keywords: Unpack[_Keywords]
) -> Any: ...
@overload
def reduce(
    array: NDArray[Any], stat: Names, axis: Axes = None, *, out: None = None, **keywords: Unpack[_Keywords]
) -> dict[str, NDArray[Any]]: ...
@overload
def reduce(
    array: ImageLike, stat: Names, axis: Axes = None, *, out: None = None, **keywords: Unpack[_Keywords]
) -> dict[str, Image]: ...
@overload
def reduce(
    array: ArrayLike, stat: Names, axis: Axes = None, *, out: Path, **keywords: Unpack[_Keywords]
) -> dict[str, LazyImage]: ...
@overload
def reduce(
    array: ArrayLike, stat: Sequence[str], axis: Axes = None, *, out: Any = None, **keywords: Unpack[_Keywords]
) -> dict[str, Any]: ...
@repeatable
def reduce(
    array: ArrayLike,
    stat: str | Sequence[str],
    axis: Axes = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    **options: Unpack[_Options],
) -> Any:
    """Compute statistics along one axis, several or all.

    Args:
        array: As in :func:`local`, of any size.
        stat: ``count``, ``sum``, ``mean``, ``var``, ``std``, ``skew``, ``kurtosis``, ``min``, ``max``, ``range``,
            ``median``, ``iqr``, ``mad``, a percentile from ``p0`` to ``p100``, ``mode``, ``entropy``, ``argmin``,
            ``argmax``, ``first`` or ``last``; or a list of them, which share their passes.
        axis: The axes to reduce; by default all. For an image they may be letters, such as ``"t"`` or ``"yx"``.
            ``axes`` means the same.
        keepdims: Whether the reduced axes stay, with the length 1.
        mask: As in :func:`local`. An array broadcasts to the input's shape, or to that of its spatial axes.
        nan: ``omit`` leaves NaN out; ``propagate`` gives NaN wherever one takes part, and its index for ``argmin``
            and ``argmax``.
        ddof: ``var`` and ``std`` divide by the count minus this.
        method: How a quantile between two values is formed, as in ``numpy.quantile``.
        fill: The result where no value takes part; by default NaN, or 0 in an integer result. There ``count`` is
            always 0, and ``argmin`` and ``argmax`` are -1.
        bin_width: ``entropy`` and ``uniformity`` count the bins ``floor(value / bin_width)``, not distinct values.
        clip: Sigma clipping, as astropy's ``sigma_clip``: values beyond so many standard deviations from the median
            take no part in any statistic, and nor do infinities. A pair is ``(lower, upper)``, and ``math.inf``
            leaves a side unclipped.
        clip_spread: ``std``, or ``mad`` for 1.4826 times the median distance from the median.
        clip_rounds: The most rounds of clipping, by default 5. With ``None`` they go on until one drops nothing.
        out: The array to write to, of the result's shape and type, or the path of a file, which gets the geometry of
            the axes that are left and is returned as a :class:`LazyImage`. For a list of statistics, a dict of them,
            or a path with ``{stat}`` in it.
        overwrite: Whether an existing file is replaced.
        resume, levels, channel_axis, ignore_geometry, device, threads, memory: As in :func:`local`.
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
    _options.check(options, _Options)
    names = _arguments.stats(stat)
    job = NativeJob(_native.reduce_job, (names, _options.rules(options), bool(keepdims), _clip.of(options)))
    probe = (["max"], _options.DEFAULT_RULES, bool(keepdims))
    call = Call(job, {**options, "axis": axis}, "array", lambda: job._replace(arguments=probe))
    return _dispatch.run(call, array, names, isinstance(stat, str), out)
