"""Keypoints with their descriptors."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _native
from ._arrays import ArrayLike, to_host


def descriptor_rows(name: str, value: Any) -> NDArray[np.uint8]:
    """Descriptors as dense rows of 128 bytes. OpenCV gives the same whole numbers as floats."""
    given = to_host(name, value)
    if given.shape[1:] != (128,) and given.shape != (0,):
        raise ValueError(f"{name}: its shape is {given.shape}; pass a row of 128 values for each descriptor")
    with np.errstate(invalid="ignore"):
        rows = np.ascontiguousarray(given, np.uint8)
    if given.dtype != rows.dtype and (wrong := given[rows != given]).size:
        raise ValueError(f"{name}: it holds {wrong[0]}; pass whole numbers from 0 to 255, scaled to a length of 512")
    return rows.reshape(-1, 128)


class Features:
    """SIFT keypoints with their descriptors. Each attribute is a NumPy array with an entry for each keypoint.

    The attributes mean what they do in OpenCV. Index with a slice, a list or a boolean array to select some keypoints.
    :func:`sift` returns features, and you can make your own for :func:`sift_describe`. A single number in place of an
    array applies to every keypoint.

    Args:
        y: The row of each keypoint.
        x: Its column.
        size: Its diameter in pixels, which is twice its sigma.
        angle: Its direction in degrees, from x toward y.
        response: Its strength.
        octave: The octave in which it was found.
        descriptors: An array ``(n, 128)`` of whole numbers from 0 to 255. The default is zeros.
    """

    __slots__ = ("_descriptors", "_points")

    def __init__(
        self,
        y: ArrayLike,
        x: ArrayLike,
        size: ArrayLike,
        angle: ArrayLike = 0,
        response: ArrayLike = 0,
        octave: ArrayLike = 0,
        descriptors: ArrayLike | None = None,
    ) -> None:
        named = {"y": y, "x": x, "size": size, "angle": angle, "response": response, "octave": octave}
        columns = {name: to_host(name, value) for name, value in named.items()}
        count = next((len(column) for column in columns.values() if column.ndim), 1)
        self._points: NDArray[np.float32] = np.zeros((count, 6), np.float32)
        for name, column in columns.items():
            if column.shape not in ((), (count,)):
                raise ValueError(f"{name}: its shape is {column.shape}; pass one value, or one for each of {count}")
            getattr(self, name)[:] = column
        blank = np.zeros((count, 128), np.uint8)
        self._descriptors = blank if descriptors is None else descriptor_rows("descriptors", descriptors)
        if len(self._descriptors) != count:
            raise ValueError(f"descriptors: there are {len(self._descriptors)} for {count} keypoints; give one each")

    @classmethod
    def _of(cls, points: Any, descriptors: Any) -> Self:
        features = object.__new__(cls)
        features._points, features._descriptors = np.ascontiguousarray(points), np.ascontiguousarray(descriptors)
        return features

    @property
    def y(self) -> NDArray[np.float32]:
        """The row; a pixel's centre is at its index."""
        return self._points[:, 0]

    @property
    def x(self) -> NDArray[np.float32]:
        """The column."""
        return self._points[:, 1]

    @property
    def size(self) -> NDArray[np.float32]:
        """Twice the sigma at which the keypoint was found, in pixels."""
        return self._points[:, 2]

    @property
    def angle(self) -> NDArray[np.float32]:
        """The direction of the gradient in degrees, from x toward y."""
        return self._points[:, 3]

    @property
    def response(self) -> NDArray[np.float32]:
        """The magnitude of the difference of Gaussians, for an image from 0 to 1."""
        return self._points[:, 4]

    @property
    def octave(self) -> NDArray[np.int32]:
        """-1 for the doubled image, 0 for the image's own size, 1 for half of it, and so on."""
        return self._points.view(np.int32)[:, 5]

    @property
    def descriptors(self) -> NDArray[np.uint8]:
        """A row for each keypoint: 8 directions in each of 4 by 4 cells, scaled to a length of 512."""
        return self._descriptors

    def __len__(self) -> int:
        return len(self._points)

    def __getitem__(self, which: Any) -> Self:
        rows = np.arange(len(self))[which].reshape(-1)
        return self._of(self._points[rows], self._descriptors[rows])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.y, self.x, self.size, self.angle, self.response, self.octave, self.descriptors)

    def __repr__(self) -> str:
        return f"Features({len(self)} keypoints)"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read features from the file ``path``, which :meth:`save` or ``voxlane sift`` wrote."""
        return cls._of(*_native.read_features(_arguments.path("path", path)))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write the features to a file.

        Args:
            path: A name that ends in ``.npz``, or in ``.txt`` for COLMAP, whose positions are larger by 0.5.
            overwrite: Whether an existing file may be replaced.
        """
        arrays: list[Any] = [self._points, self._descriptors]
        _native.write_features(_arguments.path("path", path), arrays, bool(overwrite))

    def to_opencv(self, levels: int = 3, sigma: float = 1.6) -> tuple[list[Any], NDArray[np.float32]]:
        """Return a list of ``cv2.KeyPoint`` and float32 descriptors, as OpenCV's ``detectAndCompute`` does.

        Pass the ``levels`` and ``sigma`` that :func:`sift` was given, as OpenCV's ``octave`` field depends on them.
        """
        import cv2

        steps = levels * np.log2(self.size / sigma).clip(0, 100)
        octaves = np.maximum(np.floor(steps + 0.5).astype(int) - 1, 0) // levels
        steps -= levels * octaves
        layers = np.floor(steps + 0.5).astype(int)
        packed = (octaves - 1) & 255 | layers << 8 | np.rint((steps - layers + 0.5) * 255).astype(int) << 16
        rows = zip(
            *(own.tolist() for own in (self.x, self.y, self.size, self.angle, self.response, packed)), strict=True
        )
        return [cv2.KeyPoint(*row) for row in rows], self._descriptors.astype(np.float32)

    @classmethod
    def from_opencv(cls, keypoints: Sequence[Any], descriptors: ArrayLike | None = None) -> Self:
        """Convert the ``keypoints`` and ``descriptors`` that OpenCV's ``detectAndCompute`` returns."""
        rows = [(k.pt[1], k.pt[0], k.size, k.angle, k.response, (k.octave + 128 & 255) - 128) for k in keypoints]
        y, x, size, angle, response, octave = np.reshape(rows, (-1, 6)).T
        return cls(y, x, size, angle, response, octave, descriptors)
