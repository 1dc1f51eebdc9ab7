"""An array's axes and geometry, in the form that the extension takes and gives. It holds all the rules."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np


class Dimension(NamedTuple):
    """An axis that another library knows by name."""

    name: str
    even: tuple[float, float] | None = None
    """The first coordinate and the step, if they are evenly spaced."""
    digest: int | None = None
    """A hash of any other coordinates."""
    unit: str | None = None
    letter: str | None = None
    """The axis that its attributes declare it to be."""


class Meta(NamedTuple):
    """As in :class:`Image`. Without letters, all follows from the dimensions."""

    axes: str = ""
    spacing: Sequence[float] = ()
    unit: str | None = None
    time_unit: str | None = None
    affine: Sequence[Sequence[float]] | None = None
    times: Sequence[float] | None = None
    is_guessed: bool = False
    """Whether the letters are only those of a bare array."""
    details: str | None = None
    """What else its file has said, such as the header that is to be written again."""
    dimensions: Sequence[Dimension] | None = None


Outline: TypeAlias = tuple[Sequence[int], str, Meta | None]
"""The shape, the type's name, and for an image its axes and geometry."""

Along: TypeAlias = tuple[int | None, int, int, int]
"""How an operand lies along an axis of the input: its own axis, or None where it repeats; the length; and its index at
the input's first, which may lie outside it, with the step to the next."""


class Operand(NamedTuple):
    """An array of any library, with what it says about its axes."""

    data: Any
    meta: Meta | None = None


def arranged(data: Any, alignment: Sequence[Along]) -> Any:
    """A NumPy or Dask array with the input's axes, of the length 1 where it repeats, and 0 where it was cropped."""
    own = [axis for axis, *_ in alignment if axis is not None]
    data = data.transpose([*own, *(axis for axis in range(data.ndim) if axis not in own)])
    data = data[(*[slice(None)] * len(own), *[0] * (data.ndim - len(own)), ...)]
    data = data[tuple(None if axis is None else slice(None) for axis, *_ in alignment) or ...]
    margins = []
    for place, (_, length, first, step) in enumerate(alignment):
        present, before = data.shape[place], (slice(None),) * place
        if step < 0:
            data, first = data[(*before, slice(None, None, -1))], present - 1 - first
        data = data[(*before, slice(max(first, 0), first + length))]
        margins.append((max(-first, 0), max(first + length - present, 0)))
    return np.pad(data, margins) if np.any(margins) else data
