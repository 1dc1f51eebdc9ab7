"""Reading and writing files."""

import os
from collections.abc import Sequence

import numpy as np

from . import _arguments, _native
from ._arrays import ArrayLike, describe, to_host
from ._image import Image


def read(path: str | os.PathLike[str]) -> Image:
    """Read a whole file, which is recognised by its content: NIfTI-1, NIfTI-2 or NPY.

    Raises:
        OSError: The file cannot be read.
        ValueError: It is damaged, or not in a supported format.
    """
    file = _native.Dataset(_arguments.path("path", path))
    data = np.empty(file.shape, file.dtype)
    file.read([0] * data.ndim, describe(data))
    axes, spacing, unit, time_unit, affine, details = file.geometry
    matrix = None if affine is None else np.array(affine)
    return Image(data, axes, tuple(spacing), unit, time_unit=time_unit, affine=matrix, _details=details)


def _inherit(shape: tuple[int, ...], like: Image | None) -> tuple[str, list[float]]:
    """The axes and spacing of an array that has the last axes of ``like``."""
    if like is None:
        return ("q" * len(shape) + "zyx")[3:] if shape else "", [1.0] * len(shape)
    shared = min(len(shape), len(like.shape))
    first, extra = len(like.shape) - shared, len(shape) - shared
    lengths = zip(like.axes[first:], like.shape[first:], shape[extra:], strict=False)
    if any(axis in "zyx" for axis in like.axes[:first]) or any(a != b for axis, a, b in lengths if axis in "zyx"):
        raise ValueError(
            f"like: its shape is {like.shape} ({like.axes}), but the array's is {shape}, so its geometry does not "
            "apply; give spacing= and unit= instead"
        )
    return "q" * extra + like.axes[first:], [1.0] * extra + list(like.spacing[first:])


def write(
    path: str | os.PathLike[str],
    array: ArrayLike,
    *,
    like: Image | None = None,
    axes: str | None = None,
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
    overwrite: bool = True,
) -> None:
    """Write an array in the format that the name ends in. The file appears whole or not at all.

    Args:
        path: Ends in ``.nii``, ``.nii.gz``, ``.hdr``, ``.img`` or ``.npy``.
        array: An array on the host or a GPU, or an :class:`Image`, which brings its own geometry.
        like: The image whose axes, spacing, units and affine the file gets. The array has its spatial shape.
        axes: A letter for each axis; by default the last three are ``zyx``.
        spacing: One value, or one for each axis. It scales the affine of ``like``.
        unit: The unit of ``spacing``, such as ``"mm"``.
        overwrite: Whether an existing file is replaced.
    """
    if like is None and isinstance(array, Image):
        like = array
    if like is not None and not isinstance(like, Image):
        raise TypeError(f"like: it is of type {type(like).__name__}; pass an Image from voxlane.read")
    data = to_host("array", array)
    own_axes, inherited = _inherit(data.shape, like)
    own_spacing = inherited
    if spacing is not None:
        own_spacing = _arguments.numbers("spacing", spacing)
        own_spacing *= data.ndim if len(own_spacing) == 1 else 1
    affine = None if like is None or like.affine is None else np.array(like.affine, float)
    if affine is not None and len(own_spacing) == data.ndim:
        for letter, old, new in zip(own_axes, inherited, own_spacing, strict=False):
            if letter in "xyz":
                affine[:3, "xyz".index(letter)] *= new / old
    geometry = (
        own_axes if axes is None else _arguments.text("axes", axes),
        own_spacing,
        (like.unit if like else None) if unit is None else _arguments.text("unit", unit),
        like.time_unit if like else None,
        None if affine is None else affine.tolist(),
        like._details if like else None,
    )
    _native.write(_arguments.path("path", path), describe(data), geometry, bool(overwrite))
