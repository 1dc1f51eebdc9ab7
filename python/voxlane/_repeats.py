"""Keeps the plans of recent calls, as checking the arguments takes longer than a job on a small array."""

import functools
import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _native
from ._arrays import is_plain
from ._call import Planned

_Function = TypeVar("_Function", bound=Callable[..., Any])

_KEPT = 32
_LARGEST_WINDOW = 1 << 16
"""In voxels. The plan of a larger one takes much memory, and little of the time."""

_latest = threading.local()


def offer(planned: Planned, array: Any) -> None:
    """Tell how this thread's call has just run on ``array``."""
    _latest.offer = planned, id(array)


def repeatable(function: _Function) -> _Function:
    """Let a job skip to its plan for a plain array of the same outline, and the same plain arguments."""
    known: dict[Any, Planned] = {}

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not (arguments and is_plain(array := arguments[0]) and (rest := _native.spell(arguments[1:], keywords))):
            return function(*arguments, **keywords)
        if (planned := known.get(key := (rest, array.shape, array.dtype))) is not None:
            return planned.run(array)
        _latest.offer = None, 0
        result = function(*arguments, **keywords)
        (planned, source), _latest.offer = _latest.offer, (None, 0)
        if source == id(array) and not keywords.get("progress") and _window(planned) <= _LARGEST_WINDOW:
            if len(known) >= _KEPT:
                known.clear()
            known[key] = planned
        return result

    return cast(_Function, call)


def _window(planned: Planned) -> int:
    return math.prod(2 * (halo or 0) + 1 for halo in planned.plan.halo)
