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
    """Compute statistics along one axis, several or all: a projection, a time course or a single value.

    Args:
        array: The input: an array, an image or a path.
        stat: The name of a statistic, or a list of names, which is faster than separate calls. The statistics are those
            of :func:`local` without texture, and also ``argmin``, ``argmax``, ``first`` and ``last``.
        axis: The axes to reduce. The default is all of them. For an image they may be letters, such as ``"t"`` or
            ``"yx"``. ``axes`` means the same.
        keepdims: If true, the reduced axes stay in the result, with the length 1.

    Keyword Args:
        mask: Only values where the mask is neither 0 nor NaN are used. An image is aligned with the input. An array
            broadcasts to the input's shape, or to that of its spatial axes.
        clip: Leave outliers out by sigma clipping, as astropy's ``sigma_clip`` does. Values more than this many
            standard deviations from the median are left out of every statistic, and so are infinities. A pair is
            ``(lower, upper)``, and ``math.inf`` leaves a side unclipped.
        clip_spread: How clipping estimates the standard deviation: ``"std"`` (the default), or ``"mad"`` for 1.4826
            times the median absolute deviation.
        clip_rounds: The greatest number of rounds of clipping. The default is 5. With ``None`` they go on until one
            drops nothing.

    Shared keywords:
        ``channel_axis``, ``ignore_geometry``, ``nan``, ``fill``, ``ddof``, ``method``, ``bin_width``, ``out``,
        ``overwrite``, ``resume``, ``levels``, ``device``, ``threads``, ``memory`` and ``progress`` are explained in
        :mod:`voxlane`.

    Returns:
        An array or image without the reduced axes. If no axis is left of an array in host memory, it is a NumPy scalar.
        For a list of statistics, it is a dict of them by name.

        The types are those of :func:`local`, and ``first`` and ``last`` keep the input's. ``argmin`` and ``argmax`` are
        64-bit flat indices into the reduced axes, in C order. They are -1 where there is no value, and with
        ``nan="propagate"`` they point to the first NaN.

    Raises:
        ValueError: An argument has a wrong value, or a sum of 64-bit integers overflows.
        TypeError: An argument has a wrong type.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, _Options)
    names = _arguments.stats(stat)
    job = NativeJob(_native.reduce_job, (names, _options.rules(options), bool(keepdims), _clip.of(options)))
    probe = (["max"], _options.DEFAULT_RULES, bool(keepdims))
    call = Call(job, {**options, "axis": axis}, "array", lambda: job._replace(arguments=probe))
    return _dispatch.run(call, array, names, isinstance(stat, str), out)
