"""What an image in memory keeps of a file that gives other values as labels, so that it no longer needs the file."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from ._image import Image


@dataclass(frozen=True)
class Scaled:
    """The scale of a file's integers. Of their values, the nearest to a whole number stands for it."""

    slope: float
    intercept: float

    def sel(self, **_: int | slice) -> Self:
        return self

    def labels_of(self, image: "Image") -> "Image":
        values = image.data
        if values.dtype.kind != "f" or self.slope == 1:
            return image
        whole, stored = np.round(values), np.round((values.astype(float) - self.intercept) / self.slope)
        is_as_read = (stored * self.slope + self.intercept).astype(values.dtype) == values
        # The scale is itself rounded.
        is_nearest = abs(values - whole) <= 0.51 * abs(self.slope)
        return replace(image, data=np.where(is_as_read & is_nearest, whole, values))


@dataclass(frozen=True)
class Indexed:
    """Labels that do not follow from the voxels, such as a palette's indices. They hold while those are as read."""

    as_read: "Image"
    labels: "Image | ValueError"

    def sel(self, **picks: int | slice) -> "Indexed | None":
        if "c" in picks:
            return None
        labels = self.labels if isinstance(self.labels, ValueError) else self.labels.sel(**picks)
        return Indexed(self.as_read.sel(**picks), labels)

    def labels_of(self, image: "Image") -> "Image":
        if image._meta != self.as_read._meta or not np.array_equal(image.data, self.as_read.data, equal_nan=True):
            return image
        if isinstance(self.labels, ValueError):
            raise self.labels
        return self.labels
