"""Opening, closing and the top-hat."""

from collections.abc import Sequence
from typing import Any, Unpack

from . import _arguments, _dispatch, _native, _options
from ._arguments import Border, Lengths
from ._arrays import ArrayLike
from ._call import Call
from ._job import NativeJob
from ._local import window_of
from ._options import Filtering


class _Keywords(Filtering, total=False):
    size: int | Sequence[int] | None
    footprint: ArrayLike | None
    spacing: float | Sequence[float] | None
    border: Border
    cval: float
    out: Any


def _filtered(name: str, array: Any, radius: Any, keywords: Any) -> Any:
    _options.check(keywords, _Keywords)
    get = keywords.get
    window = window_of(radius, get("size"), get("footprint"), get("spacing"), get("border", "drop"))
    job = NativeJob(
        _native.local_job, (name, _options.rules(keywords), _arguments.number("cval", get("cval", 0)), *window)
    )
    call = Call(job, keywords, "array", lambda: job._replace(arguments=(["max"], _options.DEFAULT_RULES, 1, *window)))
    return _dispatch.run(call, array, [name], True, get("out"), spared=(get("footprint"),))


def opening(array: ArrayLike, radius: Lengths | None = None, **keywords: Unpack[_Keywords]) -> Any:
    """Remove bright features that are smaller than the window: a grey-scale erosion, and then a dilation.

    Args:
        array: The input: an array, an image or a path.
        radius: The radius of a ball, as in :func:`local`. You may give ``size`` or ``footprint`` instead. Those,
            ``spacing``, ``border`` and ``cval`` are also as in :func:`local`.

    Shared keywords:
        ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``nan``, ``fill``, ``out``, ``overwrite``,
        ``resume``, ``levels``, ``device``, ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.

    Returns:
        An array or image of the input's shape and type.
    """
    return _filtered("opening", array, radius, keywords)


def closing(array: ArrayLike, radius: Lengths | None = None, **keywords: Unpack[_Keywords]) -> Any:
    """Fill dark features that are smaller than the window: a grey-scale dilation, and then an erosion.

    The arguments are those of :func:`opening`.

    Returns:
        An array or image of the input's shape and type.
    """
    return _filtered("closing", array, radius, keywords)


def tophat(array: ArrayLike, radius: Lengths | None = None, **keywords: Unpack[_Keywords]) -> Any:
    """Remove an uneven background, by subtracting the :func:`opening` from the input (the white top-hat).

    The arguments are those of :func:`opening`. Choose a window that is larger than the features to keep.

    Returns:
        An array or image of the input's shape and type. A difference that this type cannot hold is an error.
    """
    return _filtered("tophat", array, radius, keywords)
