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
    """Remove what is bright and smaller than the window: the greatest of the minima of all windows that hold a voxel.

    The arguments are those of :func:`local`, and the result has the input's type.
    """
    return _filtered("opening", array, radius, keywords)


def closing(array: ArrayLike, radius: Lengths | None = None, **keywords: Unpack[_Keywords]) -> Any:
    """Fill what is dark and smaller than the window: the least of the maxima of all windows that hold a voxel.

    The arguments are those of :func:`local`, and the result has the input's type.
    """
    return _filtered("closing", array, radius, keywords)


def tophat(array: ArrayLike, radius: Lengths | None = None, **keywords: Unpack[_Keywords]) -> Any:
    """Take off the background: the input less its :func:`opening`.

    The arguments are those of :func:`local`, and the result has the input's type. A difference that this type cannot
    hold is an error.
    """
    return _filtered("tophat", array, radius, keywords)
