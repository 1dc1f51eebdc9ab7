"""An array with its axes and geometry."""

import base64
import functools
import html
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from . import _native, _widening
from ._arrays import to_host
from ._carried import is_masked
from ._labelling import Indexed, Scaled
from ._meta import Dimension, Meta, Outline, arranged

_SHOWN_BYTES = 256 << 20
"""Of a larger volume a notebook shows one plane, as the other two cross all of it."""
_JOINING = {np.append, np.block, np.column_stack, np.concatenate, np.dstack, np.hstack, np.stack, np.vstack}
_JOINING |= {np.array_equal, np.allclose, np.isin, np.may_share_memory, np.result_type, np.shares_memory}
"""NumPy's functions that take images from different places: they join them, or only ask about their values."""


class Placed(NDArrayOperatorsMixin):
    """What :class:`Image`, :class:`LazyImage` and :class:`Deferred` have in common."""

    if TYPE_CHECKING:
        axes: str
        spacing: tuple[float, ...]
        unit: str | None
        time_unit: str | None
        affine: NDArray[np.float64] | None
        times: NDArray[np.float64] | None
        _details: str | None
        _dimensions: Sequence[Dimension] | None
        _guess: str | None

        @property
        def shape(self) -> tuple[int, ...]: ...
        @property
        def dtype(self) -> np.dtype[Any]: ...
        @property
        def _source(self) -> Any: ...
        def _in_memory(self) -> "Image": ...
        def _as_labels(self) -> "Placed": ...
        def sel(self, **picks: int | slice) -> Self: ...

        def __add__(self, other: Any) -> Any: ...
        def __sub__(self, other: Any) -> Any: ...
        def __mul__(self, other: Any) -> Any: ...
        def __truediv__(self, other: Any) -> Any: ...
        def __lt__(self, other: Any) -> Any: ...
        def __le__(self, other: Any) -> Any: ...
        def __gt__(self, other: Any) -> Any: ...
        def __ge__(self, other: Any) -> Any: ...
        def __abs__(self) -> Any: ...

    __hash__ = object.__hash__

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an image without axes has no length")
        return self.shape[0]

    @property
    def _meta(self) -> Meta:
        affine, times = (None if own is None else np.asarray(own, float).tolist() for own in (self.affine, self.times))
        is_guessed = self.axes == self._guess and self.unit is None and affine is None
        dimensions = self._dimensions if len(self._dimensions or ()) == len(self.axes) else None
        units = self.unit, self.time_unit
        return Meta(self.axes, self.spacing, *units, affine, times, is_guessed, self._details, dimensions)

    @staticmethod
    def _fields(meta: Meta) -> dict[str, Any]:
        return {
            "axes": meta.axes,
            "spacing": tuple(meta.spacing),
            "unit": meta.unit,
            "time_unit": meta.time_unit,
            "affine": None if meta.affine is None else np.array(meta.affine),
            "times": None if meta.times is None else np.array(meta.times),
            "_details": meta.details,
            "_dimensions": meta.dimensions,
            "_guess": meta.axes if meta.is_guessed else None,
        }

    @property
    def _outline(self) -> Outline:
        """Its type plays no part in where it lies."""
        return self.shape, "uint8", self._meta

    def _aligned(self, other: Any) -> Any:
        """Another image's voxels on this one's grid. Anything else stays as it is."""
        if not isinstance(other, Placed):
            return other
        data = other._in_memory().data
        return data if other is self else arranged(data, _native.align(other._outline, self._outline))

    def _matched(self, other: Any, is_joined: bool = False) -> Any:
        """As :meth:`_aligned` for images with as many voxels, also in a list. Any other image gives its own voxels.

        So does one that lies elsewhere, if the arrays are joined rather than paired voxel by voxel.
        """
        if type(other) in (list, tuple):
            return type(other)(self._matched(own, is_joined) for own in other)
        if isinstance(other, Placed) and math.prod(other.shape) == math.prod(self.shape):
            try:
                return self._aligned(other)
            except ValueError:
                if not is_joined:
                    raise
        return other._in_memory().data if isinstance(other, Placed) else other

    def _holding(self, data: Any) -> Any:
        """An image of the same geometry, if ``data`` is an array of the same shape."""
        return Image._of(data, self._meta) if isinstance(data, np.ndarray) and data.shape == self.shape else data

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **keywords: Any) -> Any:
        given = keywords.get("out", ())
        if fixed := list(filter(_is_lazy, given)):
            raise TypeError(f"out: a {type(fixed[0]).__name__} cannot be changed; make a new image, as with a = a - b")
        if method == "__call__" and not keywords and any(map(_is_lazy, inputs)):
            from . import _deferred

            if (step := _deferred.ufunc(ufunc, inputs)) is not None:
                return step
        if any(hasattr(type(own), "_computed") for own in inputs):
            inputs = tuple(own._computed() if hasattr(type(own), "_computed") else own for own in inputs)
            return getattr(ufunc, method)(*inputs, **keywords)
        if given:
            keywords["out"] = tuple(own.data if isinstance(own, Image) else own for own in given)
        base = _common([own for own in given if isinstance(own, Image)] or [*inputs, self])
        if "where" in keywords:
            keywords["where"] = base._aligned(keywords["where"])
        if method != "__call__" or ufunc.signature:
            plain = [own._in_memory().data if isinstance(own, Placed) else own for own in inputs]
            return getattr(ufunc, method)(*plain, **keywords)
        results = _widening.apply(ufunc, [base._aligned(own) for own in inputs], keywords)
        if given:
            return given[0] if len(given) == 1 else results
        return tuple(map(base._holding, results)) if ufunc.nout > 1 else base._holding(results)

    def _summary(self) -> str:
        units = {"t": self.time_unit, **dict.fromkeys("zyx", self.unit)}
        steps = [
            f"{step:g} {units.get(axis) or ''}".strip() for axis, step in zip(self.axes, self.spacing, strict=False)
        ]
        return f"{self.axes} {self.shape} of {self.dtype}, spacing {' x '.join(steps)}"

    def _repr_html_(self) -> str:
        text = f"<pre>{html.escape(repr(self))}</pre>"
        if not math.prod(self.shape) or self.dtype.kind not in "biuf":
            return text
        shown = self
        if {"z", "y", "x"} <= set(self.axes) and math.prod(self.shape) * self.dtype.itemsize > _SHOWN_BYTES:
            shown = self.sel(z=self.shape[self.axes.index("z")] // 2)
        picture = base64.b64encode(_native.picture(shown._source, shown._meta)).decode()
        return f'{text}<img alt="The central slices" src="data:image/png;base64,{picture}">'


def _is_lazy(value: Any) -> bool:
    return isinstance(value, Placed) and not isinstance(value, Image)


def _common(values: Sequence[Any]) -> Placed:
    """The grid of a result: that of the first image with the most voxels, stretched where another is longer."""
    images = [value for value in values if isinstance(value, Placed)]
    base = max(images, key=lambda image: (math.prod(image.shape), image.ndim))
    longest = np.max([image.shape for image in images if image.axes == base.axes], 0)
    shape = tuple(int(other) if own == 1 else own for own, other in zip(base.shape, longest, strict=True))
    return base if shape == base.shape else Image._of(np.broadcast_to(False, shape), base._meta)


@dataclass(frozen=True, eq=False, repr=False)
class Image(Placed):
    """An array with its axes and geometry. :func:`read` returns one, and so does a job on an image or a path.

    Operators and NumPy's ufuncs return images, in which integers widen rather than wrap around. Two images are first
    aligned by their geometry. Indexing, NumPy's other functions and methods such as ``mean`` return what they would for
    ``data``.

    To give geometry to an array of your own, write ``Image(data, "zyx", (2, 0.5, 0.5), unit="um")``. The attributes
    ``time_unit``, ``affine`` and ``times`` may be given as keywords too.
    """

    data: NDArray[Any]
    """The voxels. Those of a file are in C order and native byte order, with any scale applied."""
    axes: str
    """A letter for each axis, slowest first: ``t``, ``c``, ``z``, ``y``, ``x``, or ``q`` if its meaning is unknown."""
    spacing: tuple[float, ...]
    """The distance between neighbours along each axis; 1 where the file gives none. An affine overrules it."""
    unit: str | None = None
    """The unit of ``affine``, and of ``spacing`` along z, y and x, such as ``"mm"``."""
    time_unit: str | None = field(default=None, kw_only=True)
    """The unit of ``spacing`` along t, such as ``"s"``."""
    affine: NDArray[np.float64] | None = field(default=None, kw_only=True)
    """The 4x4 matrix from an index ``(x, y, z, 1)`` to RAS world coordinates, as in nibabel; None if unknown."""
    times: NDArray[np.float64] | None = field(default=None, kw_only=True)
    """For a video, the time of each frame in seconds since the first. Tables of its frames get them as ``time``."""
    _details: str | None = field(default=None, kw_only=True)
    _dimensions: Sequence[Dimension] | None = field(default=None, kw_only=True)
    """The names and coordinates that its file gives the axes."""
    _guess: str | None = field(default=None, kw_only=True)
    """The letters, if its file has none."""
    _source_files: tuple[str, ...] = field(default=(), kw_only=True)
    _labelling: Indexed | Scaled | None = field(default=None, kw_only=True)

    @classmethod
    def _of(cls, data: Any, meta: Meta, files: tuple[str, ...] = ()) -> Self:
        return cls(data, **cls._fields(meta), _source_files=files)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self.data.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the voxels."""
        return self.data.dtype

    @property
    def _source(self) -> Any:
        return to_host("array", self.data)

    def _in_memory(self) -> "Image":
        return self

    def sel(self, **picks: int | slice) -> Self:
        """Select an index or a slice along named axes, as in ``sel(c=0, t=slice(10))``. The voxels are not copied."""
        meta = Meta(*_native.select(self._outline, list(picks.items())))
        picks = {letter.lower(): pick for letter, pick in picks.items()}
        data = self.data[(*(picks.get(axis, slice(None)) for axis in self.axes), ...)]
        return replace(
            self._of(data, meta, self._source_files), _labelling=self._labelling and self._labelling.sel(**picks)
        )

    def _as_labels(self) -> Placed:
        return self._labelling.labels_of(self) if self._labelling else self

    def astype(self, dtype: DTypeLike, *options: Any, **keywords: Any) -> Self:
        """Return the image with the type ``dtype``, converted as by ``numpy.ndarray.astype``."""
        return replace(self, data=self.data.astype(dtype, *options, **keywords))

    def copy(self, *options: Any, **keywords: Any) -> Self:
        """Return the image with a copy of its voxels."""
        return replace(self, data=self.data.copy(*options, **keywords))

    def clip(self, *bounds: Any, **keywords: Any) -> Any:
        """Return the image with its values limited to a range, as by ``numpy.ndarray.clip``."""
        return self._holding(self.data.clip(*map(self._aligned, bounds), **keywords))

    def round(self, *decimals: Any, **keywords: Any) -> Any:
        """Return the image with its values rounded, as by ``numpy.ndarray.round``."""
        return self._holding(self.data.round(*decimals, **keywords))

    def __getattr__(self, name: str) -> Any:
        if (name.startswith("_") and name != "_mask") or name == "data":
            raise AttributeError(f"an Image has no attribute {name!r}")
        found = getattr(self.data, name)
        return functools.partial(self._calling, found) if callable(found) else found

    def _calling(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return function(*self._matched(arguments), **{name: self._matched(own) for name, own in keywords.items()})

    def _index(self, key: Any) -> Any:
        is_selection = isinstance(key, Placed) and key.dtype == bool
        return np.broadcast_to(self._aligned(key), self.shape) if is_selection and key.ndim == self.ndim else key

    def __getitem__(self, key: Any) -> Any:
        return self.data[self._index(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.data[self._index(key)] = self._matched(value)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.data)

    def __contains__(self, value: Any) -> bool:
        return value in self.data

    def __bool__(self) -> bool:
        return bool(self.data)

    def __float__(self) -> float:
        return float(self.data)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.data, dtype, subok=True) if copy else np.asanyarray(self.data, dtype)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if is_masked(self.data):
            raise AttributeError("a masked image has more than its memory")
        # Without strides, Pillow would ask for the buffer protocol.
        return {**self.data.__array_interface__, "strides": self.data.strides}

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        if any(hasattr(type(own), "_computed") for own in arguments):
            return NotImplemented
        if function is np.where and len(arguments) == 3:
            base = _common(arguments)
            return base._holding(_widening.where(*map(base._aligned, arguments)))
        if function not in (np.clip, np.round):
            matched = functools.partial(self._matched, is_joined=function in _JOINING)
            arguments, keywords = matched(arguments), {name: matched(own) for name, own in keywords.items()}
        return np.empty(0).__array_function__(function, (np.ndarray,), arguments, keywords)

    def __repr__(self) -> str:
        return f"Image({self._summary()})"
