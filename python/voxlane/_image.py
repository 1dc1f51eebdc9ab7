"""An array with its axes and geometry."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True, eq=False)
class Image:
    """What :func:`read` gives. Every job, and NumPy, takes it for its ``data``."""

    data: NDArray[Any] = field(repr=False)
    """The voxels: C order, native byte order, any scale applied."""
    axes: str
    """A letter for each axis, slowest first: ``t``, ``c``, ``z``, ``y``, ``x``, or ``q`` if its meaning is unknown."""
    spacing: tuple[float, ...]
    """The distance between neighbours along each axis; 1 where the file gives none."""
    unit: str | None = None
    """The unit of ``affine``, and of ``spacing`` along z, y and x, such as ``"mm"``."""
    time_unit: str | None = field(default=None, kw_only=True)
    """The unit of ``spacing`` along t, such as ``"s"``."""
    affine: NDArray[np.float64] | None = field(default=None, kw_only=True, repr=False)
    """The 4x4 matrix from an index ``(x, y, z, 1)`` to RAS world coordinates, as in nibabel."""
    times: NDArray[np.float64] | None = field(default=None, kw_only=True, repr=False)
    """For a video, the time of each frame in seconds since the first. Tables of its frames get them as ``time``."""
    _details: str | None = field(default=None, kw_only=True, repr=False)
    _source_files: tuple[str, ...] = field(default=(), kw_only=True, repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self.data.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the voxels."""
        return self.data.dtype

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.data, dtype, subok=True) if copy else np.asanyarray(self.data, dtype)
