"""Whether two images cover the same place."""

import warnings
from typing import Any

import numpy as np

from ._image import Image
from ._lazy import LazyImage


def check_alignment(name: str, other: Any, array: Any, stacklevel: int) -> None:
    """Masks and labels are applied voxel by voxel, which is wrong for those that their file places otherwise."""
    if not (isinstance(array, (Image, LazyImage)) and isinstance(other, (Image, LazyImage))):
        return
    if other.axes != array.axes and sorted(other.axes) == sorted(array.axes):
        raise ValueError(f"{name}: its axes are {other.axes}, but the input's are {array.axes}; transpose its data")
    if array.affine is not None and other.affine is not None and array.unit == other.unit:
        step = np.linalg.norm(array.affine[:3, :3], axis=0).min()
        if np.abs(array.affine - other.affine).max() > 1e-3 * step:
            warnings.warn(f"{name}: its affine differs from the input's; resample it first", stacklevel=stacklevel + 1)
