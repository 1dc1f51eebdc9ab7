"""Grey morphology with flat structures."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _arguments
from .._arrays import ArrayLike, to_host
from ._common import Each, Output, Refused, as_array, axes_of, one_each
from ._filters import maximum_filter, minimum_filter


def mirrored(shape: Any, origin: Each) -> list[int]:
    """The origins of a window of this shape once it is mirrored, as for a dilation."""
    origins = [_arguments.integer("origin", own, -(2**31)) for own in one_each("origin", origin, len(shape))]
    return [-own - (length % 2 == 0) for length, own in zip(shape, origins, strict=True)]


class _Element(NamedTuple):
    """A structuring element, and what lies beyond the edge."""

    size: Each
    footprint: Any
    height: float
    origin: Each
    rules: dict[str, Any]

    def erode(self, array: Any, output: Any = None) -> Any:
        return self._filter(minimum_filter, -self.height, array, output, self.footprint, self.origin)

    def dilate(self, array: Any, output: Any = None) -> Any:
        count = len(axes_of(self.rules["axes"], array.ndim))
        shape = one_each("size", self.size, count) if self.footprint is None else self.footprint.shape
        turned = None if self.footprint is None else np.flip(self.footprint)
        return self._filter(maximum_filter, self.height, array, output, turned, mirrored(shape, self.origin))

    def open(self, array: Any, output: Any = None) -> Any:
        return self.dilate(self.erode(array, self._between), array.dtype if output is None and self.height else output)

    def close(self, array: Any, output: Any = None) -> Any:
        return self.erode(self.dilate(array, self._between), array.dtype if output is None and self.height else output)

    @property
    def _between(self) -> Any:
        """The type between two steps, in which a height is not clipped."""
        return np.float64 if self.height else None

    def _filter(self, pick: Any, shift: float, array: Any, output: Any, footprint: Any, origin: Each) -> Any:
        result = pick(array, self.size, footprint, None if shift else output, origin=origin, **self.rules)
        return Output(output, array).finish(result.astype(np.float64) + shift) if shift else result


def _function(name: str, doc: str, work: Callable[[_Element, Any, Any], Any]) -> Callable[..., Any]:
    def function(
        input: ArrayLike,
        size: Each = None,
        footprint: ArrayLike | None = None,
        structure: ArrayLike | None = None,
        output: Any = None,
        mode: Each = "reflect",
        cval: float = 0.0,
        origin: Each = 0,
        *,
        axes: Each = None,
    ) -> Any:
        window, height = None if footprint is None else to_host("footprint", footprint).astype(bool), 0.0
        if structure is not None:
            heights = to_host("structure", structure)
            window = np.ones(heights.shape, bool) if window is None else window
            if window.shape != heights.shape or len(levels := np.unique(heights[window])) > 1:
                raise Refused("structure: it is not flat; give one with a single value in the footprint, or none")
            height = float(levels.sum())
        if window is None and size is None:
            raise Refused("size: neither it, a footprint nor a structure is given; give one")
        if window is not None and size is not None:
            _arguments.warn("size: it has no effect beside a footprint; leave it out")
        rules = {"mode": mode, "cval": cval, "axes": axes}
        return work(_Element(size if window is None else None, window, height, origin, rules), as_array(input), output)

    function.__name__, function.__qualname__, function.__doc__, function.__module__ = name, name, doc, __package__
    return function


def _combined(like: Any, output: Any, added: list[Any], taken: list[Any]) -> Any:
    """A sum less another, in which no integer wraps around."""
    if like.dtype.kind == "b" and len(added) == 1:
        return Output(output, like).finish(added[0] ^ taken[0])
    if like.dtype.kind in "iu" and like.dtype.itemsize == 8 and len(added) == 1:
        difference = added[0] - taken[0]
        if (((difference < 0) if like.dtype.kind == "i" else False) == (added[0] < taken[0])).all():
            return Output(output, like).finish(difference)
    wide = like.dtype if like.dtype.kind == "f" else {1: "i2", 2: "i4", 4: "i8"}.get(like.dtype.itemsize, "f8")
    return Output(output, like).finish(sum(own.astype(wide) for own in added) - sum(own.astype(wide) for own in taken))


grey_erosion = _function("grey_erosion", "Return each window's minimum.", _Element.erode)
grey_dilation = _function("grey_dilation", "Return the maximum over the mirrored window.", _Element.dilate)
grey_opening = _function("grey_opening", "Erode and then dilate, which removes small bright features.", _Element.open)
grey_closing = _function("grey_closing", "Dilate and then erode, which fills small dark features.", _Element.close)
white_tophat = _function(
    "white_tophat",
    "Return the input minus its opening.",
    lambda by, array, out: _combined(array, out, [array], [by.open(array)]),
)
black_tophat = _function(
    "black_tophat",
    "Return the closing minus the input.",
    lambda by, array, out: _combined(array, out, [by.close(array)], [array]),
)
morphological_gradient = _function(
    "morphological_gradient",
    "Return the dilation minus the erosion.",
    lambda by, array, out: _combined(array, out, [by.dilate(array)], [by.erode(array)]),
)
morphological_laplace = _function(
    "morphological_laplace",
    "Return the dilation plus the erosion, minus twice the input.",
    lambda by, array, out: _combined(array, out, [by.dilate(array), by.erode(array)], [array, array]),
)
