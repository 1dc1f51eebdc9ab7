"""Whether two images cover the same place."""

from typing import Any

import numpy as np

from ._arguments import warn
from ._image import Image
from ._lazy import LazyImage


def check_last_axes(name: str, other: Any, array: Any) -> None:
    """Refuse an image that would lend a spatial axis to the input's channels or time, or the reverse."""
    if not (isinstance(array, (Image, LazyImage)) and isinstance(other, (Image, LazyImage))):
        return
    for own, length, its in zip(other.axes[::-1], other.shape[::-1], array.axes[::-1], strict=False):
        if own != its and length > 1 and own in array.axes and own != "q":
            raise ValueError(
                f"{name}: its axes {other.axes} are not the last of the input's {array.axes}; "
                "transpose the input's data so that they are, or use the command, which matches them by letter"
            )


def check_alignment(name: str, other: Any, array: Any) -> None:
    """Masks and labels are applied voxel by voxel, which is wrong for those that their file places otherwise."""
    if not (isinstance(array, (Image, LazyImage)) and isinstance(other, (Image, LazyImage))):
        return
    if other.axes != array.axes and sorted(other.axes) == sorted(array.axes):
        raise ValueError(f"{name}: its axes are {other.axes}, but the input's are {array.axes}; transpose its data")
    if array.affine is not None and other.affine is not None and array.unit == other.unit:
        step = np.linalg.norm(array.affine[:3, :3], axis=0).min()
        if np.abs(array.affine - other.affine).max() > 1e-3 * step:
            warn(f"{name}: its affine differs from the input's; resample it first")
