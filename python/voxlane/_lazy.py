"""Images that stay in their files."""

import dataclasses
import functools
import glob
import math
import operator
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arguments, _native
from ._image import Image, Placed
from ._labelling import Indexed, Scaled
from ._meta import Meta

ARRAY_METHODS = (
    "all",
    "any",
    "argmax",
    "argmin",
    "max",
    "mean",
    "min",
    "std",
    "sum",
    "var",
)


def _anchored(path: str) -> str:
    """The name or pattern in a form that outlasts a change of the working folder."""
    if path == "-" or os.path.isabs(path):
        return path
    is_pattern = not os.path.lexists(path) and any(mark in path for mark in "*?[")
    return os.path.join(glob.escape(os.getcwd()) if is_pattern else os.getcwd(), path)


def ranges_of(key: Any, shape: Sequence[int], remedy: str) -> list[int | range]:
    """What an index picks along each axis."""
    parts = list(key) if isinstance(key, tuple) else [key]
    gap = next((i for i, part in enumerate(parts) if part is Ellipsis), len(parts))
    before, after = parts[:gap], parts[gap + 1 :]
    if len(before) + len(after) > len(shape):
        raise IndexError(f"the index {key!r} has too many parts for the shape {shape}")
    parts = before + [slice(None)] * (len(shape) - len(before) - len(after)) + after
    try:
        if any(isinstance(part, bool) for part in parts):
            raise TypeError
        picks = [part if isinstance(part, slice) else operator.index(part) for part in parts]
        return [range(length)[pick] for length, pick in zip(shape, picks, strict=True)]
    except TypeError:
        raise TypeError(f"the index {key!r} is not made of integers and slices; index {remedy}") from None
    except IndexError:
        raise IndexError(f"the index {key!r} is outside the shape {shape}") from None


class Choice(NamedTuple):
    """What to take from a file."""

    series: str | None = None
    level: int = 0
    labels: bool = False


_ONLY_IMAGE = Choice()


class LazyImage(Placed):
    """An image that stays in its file, as :func:`open` returns it. Voxels are read only when they are needed.

    Jobs and :func:`write` stream it within their memory budget, so it may be of any size. Indexing with integers and
    slices reads that part. Operators, ``astype``, ``clip`` and ``round`` return a :class:`Deferred`. Methods such as
    ``mean`` read the whole image. In a ``with`` statement, it closes its file at the end.

    ``axes``, ``spacing``, ``unit``, ``time_unit``, ``affine`` and ``times`` are as in :class:`Image`.

    If the file changes, reading gives the old values or raises an error, also in a forked child or a pickled copy.

    Attributes:
        format: The name of the file's format.
        levels: The number of levels in its resolution pyramid, or 1.
    """

    def __init__(
        self,
        path: str,
        raw: tuple[list[int], str, int, bool] | None = None,
        version: tuple[int, int | None] | None = None,
        color: bool = False,
        picks: tuple[list[tuple[str, int | slice]], ...] = (),
        choice: Choice = _ONLY_IMAGE,
    ) -> None:
        self._arguments = _anchored(path), raw
        self._color, self._choice = color, choice
        file = _native.Dataset(*self._arguments, version, color, choice)
        self._version = version or file.version
        # Reading raises this, as Dask reports a task's failure better than one in unpickling.
        self._is_outdated = self._version != file.version
        self._picks = picks
        self._take(file if self._is_outdated else functools.reduce(_native.Dataset.select, picks, file))

    def _take(self, file: _native.Dataset) -> None:
        self._open_file: _native.Dataset | None = file
        self._shape, self._dtype = tuple(file.shape), np.dtype(file.dtype)
        self.format: str = file.format
        self.levels: int = file.levels
        vars(self).update(self._fields(Meta(*file.geometry)))

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the voxels."""
        return self._dtype

    def sel(self, **picks: int | slice) -> Self:
        """Select an index or a slice along named axes, as in ``sel(c=0, t=slice(10))``. Nothing is read."""
        part = object.__new__(type(self))
        vars(part).update(vars(self), _picks=(*self._picks, list(picks.items())))
        vars(part).pop("_leaf", None)
        part._take(self._file.select(part._picks[-1]))
        return part

    @property
    def _source(self) -> _native.Dataset:
        return self._file

    @property
    def _file(self) -> _native.Dataset:
        if self._open_file is None:
            raise ValueError(f"{self._arguments[0]}: the image is closed; open it again")
        if self._is_outdated:
            raise ValueError(f"{self._arguments[0]}: it has changed since the image was opened; open it again")
        return self._open_file

    @property
    def _source_files(self) -> list[str]:
        return [] if self._open_file is None else self._open_file.files

    def read(self) -> Image:
        """Read the whole image into memory, as an :class:`Image`."""
        return self._read(is_last=False)

    def _as_labels(self) -> "LazyImage":
        if self._choice.labels or not self._file.has_labels:
            return self
        return LazyImage(*self._arguments, self._version, self._color, self._picks, self._choice._replace(labels=True))

    def __getattr__(self, name: str) -> Any:
        if name in ("astype", "clip", "round"):
            from ._deferred import defer

            return getattr(defer(self), name)
        if name not in ARRAY_METHODS:
            raise AttributeError(f"a LazyImage has no attribute {name!r}; for one of an array, .read() it first")
        return lambda *arguments, **keywords: getattr(self.read(), name)(*arguments, **keywords)

    @property
    def size(self) -> int:
        """The number of voxels."""
        return math.prod(self.shape)

    def _in_memory(self) -> Image:
        return self.read()

    def _read(self, is_last: bool) -> Image:
        data = np.empty(self.shape, self.dtype)
        self._file.read([0] * self.ndim, data, is_last)
        image = Image._of(data, self._meta, tuple(self._source_files))
        if self._choice.labels or not self._file.has_labels:
            return image
        scale = self._file.label_scale
        return dataclasses.replace(image, _labelling=Scaled(*scale) if scale else Indexed(image.copy(), self._labels()))

    def _labels(self) -> Image | ValueError:
        """The error is for whoever uses the image as labels, as when segments overlap."""
        try:
            return self._as_labels().read()
        except ValueError as error:
            return error.with_traceback(None)

    def __getitem__(self, key: Any) -> Any:
        picks = ranges_of(key, self.shape, ".read().data")
        ranges = [range(pick, pick + 1) if isinstance(pick, int) else pick for pick in picks]
        result = np.empty([len(own) for own in ranges], self.dtype)
        if result.size:
            self._fill(result, ranges)
        return result[tuple(0 if isinstance(pick, int) else slice(None) for pick in picks)]

    def _fill(self, result: NDArray[Any], ranges: list[range]) -> None:
        """Read the box around ``ranges``, in halves while it is large and mostly skipped."""
        starts = [min(own[0], own[-1]) for own in ranges]
        box = [abs(own[-1] - own[0]) + 1 for own in ranges]
        if all(own.step == 1 or len(own) == 1 for own in ranges):
            self._file.read(starts, result)
        elif np.prod(box, dtype=float) > 2**22:
            axis = next(axis for axis, own in enumerate(ranges) if len(own) > 1)
            for half in (slice(len(ranges[axis]) // 2), slice(len(ranges[axis]) // 2, None)):
                halved = [own[half] if i == axis else own for i, own in enumerate(ranges)]
                self._fill(result[(slice(None),) * axis + (half,)], halved)
        else:
            whole = np.empty(box, self.dtype)
            self._file.read(starts, whole)
            result[...] = whole[tuple(slice(None, None, own.step) for own in ranges)]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("copy: a file cannot be an array without being read; leave copy out")
        return np.asarray(self.read().data, dtype)

    def close(self) -> None:
        """Close the file. That also happens when the image is no longer used."""
        self._open_file = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyImage, (*self._arguments, self._version, self._color, self._picks, self._choice)

    def __repr__(self) -> str:
        return f"LazyImage({self._arguments[0]!r}, {self.format}, {self._summary()})"


ImageLike: TypeAlias = Image | LazyImage | str | os.PathLike[str]
"""The inputs that give an image."""


def open(
    path: str | os.PathLike[str],
    *,
    series: int | str | None = None,
    level: int = 0,
    labels: bool = False,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    offset: int = 0,
    color: bool = False,
) -> LazyImage:
    """Open an image of any size without reading its voxels. The format is recognised by its content.

    Args:
        path: A file; a folder of Zarr, DICOM or frames; or a pattern of frames such as ``"run/*.png"``.
        series: Which image to open, if the file holds several: its number from 0, or its name, such as a dataset's path
            in HDF5.
        level: Which level of a resolution pyramid to open. 0 is the finest.
        labels: If true, a picture with a palette gives its indices rather than its colours, and integers that mean "no
            data" give 0 rather than NaN. Jobs open the files of labels and masks in this way.
        shape: For raw data, its shape. If the file holds several such arrays, they are frames along a new first axis.
        dtype: For raw data, its type. ``">u2"`` is big-endian uint16.
        offset: For raw data, the number of bytes before the first element.
        color: If true, a YUV video gives red, green and blue rather than grey. Other files are not affected.

    Returns:
        A :class:`LazyImage`, which reads voxels when they are needed.

    Raises:
        OSError: The file cannot be read.
        ValueError: The file is damaged, or not in a supported format.
    """
    name = _arguments.path("path", path)
    if series is not None and not isinstance(series, str):
        series = str(_arguments.integer("series", series, 0, 2**63))
    choice = Choice(series, _arguments.integer("level", level, 0, 2**31), bool(labels))
    if shape is None and dtype is None and not offset:
        return LazyImage(name, color=bool(color), choice=choice)
    if shape is None or dtype is None:
        raise TypeError(f"shape and dtype: got {shape!r} and {dtype!r}; raw data needs both")
    kind, skipped = _arguments.dtype("dtype", dtype), _arguments.integer("offset", offset, 0, 2**63)
    raw = _arguments.integers("shape", shape, 1, 2**63), kind.name, skipped, kind.str[0] == ">"
    return LazyImage(name, raw, choice=choice)
