"""Files that a call is to write."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from . import _arguments
from ._image import Image
from ._lazy import LazyImage

Geometry: TypeAlias = tuple[str, Sequence[float], str | None, str | None, list[list[float]] | None, str | None]
"""The axes, spacing, unit, time unit, affine, and the details of the format that they came from."""


@dataclass(frozen=True)
class Target:
    path: str
    geometry: Geometry
    overwrite: bool
    resume: bool = False
    compress: bool | None = None
    dtype: str | None = None
    lossy: bool = False


def _inherit(shape: Sequence[int], like: Image | LazyImage | None) -> tuple[str, list[float]]:
    """The axes and spacing of an array that has the last axes of ``like``."""
    if like is None:
        return "q" * (len(shape) - 3) + "zyx"[max(3 - len(shape), 0) :], [1.0] * len(shape)
    shared = min(len(shape), len(like.shape))
    first, extra = len(like.shape) - shared, len(shape) - shared
    lengths = zip(like.axes[first:], like.shape[first:], shape[extra:], strict=False)
    if any(axis in "zyx" for axis in like.axes[:first]) or any(a != b for axis, a, b in lengths if axis in "zyx"):
        raise ValueError(
            f"like: its shape is {like.shape} ({like.axes}), but the array's is {tuple(shape)}, so its geometry does "
            "not apply; give spacing= and unit= instead"
        )
    return "q" * extra + like.axes[first:], [1.0] * extra + list(like.spacing[first:])


def geometry(
    shape: Sequence[int],
    like: Image | LazyImage | None,
    axes: str | None = None,
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
) -> Geometry:
    """That of ``like`` for an array of ``shape``, with the given changes."""
    own_axes, inherited = _inherit(shape, like)
    own_spacing = inherited
    if spacing is not None:
        own_spacing = _arguments.numbers("spacing", spacing)
        own_spacing *= len(shape) if len(own_spacing) == 1 else 1
    affine = None if like is None or like.affine is None else np.array(like.affine, float)
    for letter, old, new in zip(own_axes, inherited, own_spacing, strict=False):
        if affine is not None and letter in "xyz":
            affine[:3, "xyz".index(letter)] *= new / old
    return (
        own_axes if axes is None else _arguments.text("axes", axes),
        own_spacing,
        (None if like is None else like.unit) if unit is None else _arguments.text("unit", unit),
        None if like is None else like.time_unit,
        None if affine is None else affine.tolist(),
        None if like is None else like._details,
    )


def reduced_geometry(like: Image | LazyImage, kept: Sequence[int]) -> Geometry:
    """That of the axes ``kept`` of ``like``. Without one of its spatial axes it has no place in the world."""
    letters, spacing, unit, time_unit, affine, details = geometry(like.shape, like)
    axes = "".join(letters[axis] for axis in kept)
    is_placed = all(letter in axes for letter in letters if letter in "zyx")
    return (
        axes,
        [spacing[axis] for axis in kept],
        unit,
        None if "t" in letters and "t" not in axes else time_unit,
        affine if is_placed else None,
        details if is_placed else None,
    )
