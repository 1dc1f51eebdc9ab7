"""Moving samples between grids."""

import os
from collections.abc import Sequence
from typing import Any, Self, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _dispatch, _native, _options, _origins
from ._arguments import Interpolation, Names, Path
from ._arrays import ArrayLike, on_host, to_host
from ._call import Call
from ._image import Image
from ._job import NativeJob
from ._lazy import ImageLike, LazyImage
from ._options import Filtering, Summarising


class Keywords(Summarising, total=False):
    weights: ArrayLike | None


class _Gathering(Filtering, total=False):
    keep_type: bool


def _run(job: NativeJob, name: str, array: Any, stat: Any, out: Any, keywords: Any, **others: Any) -> Any:
    """The job's arguments begin with its statistics, or None, and its rules."""
    stats, _, *rest = job.arguments

    def probe() -> NativeJob:
        return job._replace(arguments=(stats and ["max"], _options.rules({"fill": 0}), *rest))

    call = Call(job, keywords, name, probe)
    others["weights"] = keywords.get("weights")
    return _dispatch.run(call, array, _arguments.stats(stat), isinstance(stat, str), out, job.arguments, **others)


def _planned_job(
    stats: list[str] | None, rules: _options.Rules, how: str | None, keep_type: bool, plan: "Remap"
) -> _native.Job:
    return plan._native.job(stats, how, rules, keep_type)


def _shape(name: str, value: Any) -> list[int]:
    return _arguments.integers(name, value, 0, 2**63)


def _pair(name: str, values: list[Any], meaning: str) -> list[Any]:
    if len(values) != 2:
        raise ValueError(f"{name}: {tuple(values)} is not a pair; pass {meaning}")
    return values


@overload
def scatter(
    values: NDArray[Any],
    index: ArrayLike,
    size: int | Sequence[int],
    stat: str,
    *,
    out: None = None,
    **keywords: Unpack[Keywords],
) -> NDArray[Any]: ...
@overload
def scatter(
    values: ImageLike,
    index: ArrayLike,
    size: int | Sequence[int],
    stat: str,
    *,
    out: None = None,
    **keywords: Unpack[Keywords],
) -> Image: ...
@overload
def scatter(
    values: ArrayLike,
    index: ArrayLike,
    size: int | Sequence[int],
    stat: str,
    *,
    out: Path,
    **keywords: Unpack[Keywords],
) -> LazyImage: ...
@overload
def scatter(
    values: ArrayLike,
    index: ArrayLike,
    size: int | Sequence[int],
    stat: str,
    *,
    out: Any = None,
    **keywords: Unpack[Keywords],
) -> Any: ...
@overload
def scatter(
    values: NDArray[Any],
    index: ArrayLike,
    size: int | Sequence[int],
    stat: Names,
    *,
    out: None = None,
    **keywords: Unpack[Keywords],
) -> dict[str, NDArray[Any]]: ...
@overload
def scatter(
    values: ImageLike,
    index: ArrayLike,
    size: int | Sequence[int],
    stat: Names,
    *,
    out: None = None,
    **keywords: Unpack[Keywords],
) -> dict[str, Image]: ...
@overload
def scatter(
    values: ArrayLike,
    index: ArrayLike,
    size: int | Sequence[int],
    stat: Names,
    *,
    out: Path,
    **keywords: Unpack[Keywords],
) -> dict[str, LazyImage]: ...
@overload
def scatter(
    values: ArrayLike,
    index: ArrayLike,
    size: int | Sequence[int],
    stat: Sequence[str],
    *,
    out: Any = None,
    **keywords: Unpack[Keywords],
) -> dict[str, Any]: ...
def scatter(
    values: ArrayLike,
    index: ArrayLike,
    size: int | Sequence[int],
    stat: str | Sequence[str],
    *,
    out: Any = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Sort values into the cells that an index names, and compute statistics of each cell.

    To apply the same index many times, build a :class:`Remap`.

    Args:
        values: An array or image whose last axes are those of ``index``. Each index along any earlier axes is processed
            separately.
        index: For each value, the flat index of its cell, as an integer. A value whose index is negative or beyond the
            last cell is dropped.
        size: The number of cells, or the shape of their grid, through which ``index`` counts in C order.
        stat: A statistic or a list of them, as in :func:`reduce`. ``argmin`` and ``argmax`` are flat indices into
            ``index``.

    Keyword Args:
        weights: The weight of each value in ``sum`` and ``mean``. It broadcasts to the shape of ``values``.

    Shared keywords:
        ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``nan``, ``fill``, ``ddof``, ``method``,
        ``bin_width``, ``out``, ``overwrite``, ``resume``, ``levels``, ``device``, ``threads``, ``memory`` and
        ``progress`` are explained in :mod:`voxlane`.

    Returns:
        An array with any earlier axes of ``values`` and then the shape ``size``. For a list of statistics, it is a dict
        of them by name. An empty cell gets ``fill``.

    Raises:
        ValueError: An argument has a wrong value.
        TypeError: An argument has a wrong type.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(keywords, Keywords)
    if not hasattr(index := _dispatch.opened("index", index), "shape"):
        index = on_host("index", index)
        index = index if index.size else index.astype(np.int64)
    arguments = _arguments.stats(stat), _options.rules(keywords), tuple(index.shape), _shape("size", size)
    return _run(NativeJob(_native.scatter_job, arguments), "values", values, stat, out, keywords, index=index)


class Remap:
    """A plan for moving samples from one grid to another. It is built once, and applied to any number of frames.

    Each grid has 1 to 3 axes. Give ``forward``, ``inverse`` or both, or build the plan with :meth:`affine` or
    :meth:`polar`. Then apply it with :meth:`scatter`, :meth:`gather` or :meth:`resample`.

    Args:
        source: The shape of an input frame, whose elements are called samples.
        target: The shape of an output frame, whose elements are called cells.
        forward: The coordinates in the target at which each sample lands, with the shape ``(len(target), *source)``. A
            sample goes to the nearest cell, and halves round upward.
        inverse: The coordinates in the source at which each cell is interpolated, with the shape
            ``(len(source), *target)``.
        periodic: The axes of the source along which interpolation wraps around, as for an angle.
    """

    __slots__ = ("_matrix", "_native", "_source_files")
    _matrix: NDArray[np.float64] | None

    def __init__(
        self,
        source: int | Sequence[int],
        target: int | Sequence[int],
        forward: ArrayLike | None = None,
        inverse: ArrayLike | None = None,
        *,
        periodic: int | Sequence[int] = (),
    ) -> None:
        given = {"forward": forward, "inverse": inverse}
        maps = [None if value is None else to_host(name, value) for name, value in given.items()]
        grids = [_shape("source", source), _shape("target", target)]
        self._build(grids, maps, _arguments.integers("periodic", periodic, 0), are_cells=False)
        self._source_files = _origins.files_of(forward, inverse)

    def _build(self, grids: list[list[int]], maps: list[Any], periodic: list[int], are_cells: bool) -> None:
        self._native, self._matrix = _native.Map(grids, maps, periodic, are_cells), None

    @classmethod
    def _of(cls, native: _native.Map, files: tuple[str, ...]) -> Self:
        plan = object.__new__(cls)
        plan._native, plan._source_files, plan._matrix = native, files, None
        return plan

    @classmethod
    def affine(cls, source: int | Sequence[int], target: int | Sequence[int], matrix: ArrayLike) -> Self:
        """Build the plan of an affine transform.

        :meth:`gather` computes its coordinates on the way, so it takes frames of any size.

        Args:
            source: The shape of an input frame.
            target: The shape of an output frame.
            matrix: It takes a sample's index to its place in the target, slowest axis first. It has a row for each axis
                of the target and a column for each axis of the source. A further column is the offset, and a further
                row must be ``0, ..., 0, 1``. ``scipy.ndimage.affine_transform`` takes the inverse of this matrix.
        """
        grids, array = [_shape("source", source), _shape("target", target)], to_host("matrix", matrix)
        plan = cls._of(_native.Map.affine(grids, array), _origins.files_of(matrix))
        plan._matrix = array.astype(np.float64)
        return plan

    @classmethod
    def polar(
        cls,
        source: Sequence[int],
        target: Sequence[int],
        *,
        start: float | None = None,
        span: float | None = None,
        clockwise: bool = True,
        angles: ArrayLike | None = None,
        ranges: Sequence[float] | None = None,
        center: Sequence[float] | None = None,
        cell_size: float | None = None,
        to_polar: bool = False,
    ) -> Self:
        """Build the plan from polar sweeps ``(beams, bins)``, as of a radar, to pictures ``(y, x)``, or the other way.

        Args:
            source: The shape of an input frame.
            target: The shape of an output frame.
            start: The first beam's angle, in degrees from up. The default is 0.
            span: The angle from the first beam to the last. With 360, the default, the beams share the circle evenly.
            clockwise: Whether angles increase clockwise.
            angles: The measured angle of each beam, in place of ``start`` and ``span``. They must turn in one
                direction. A step of over 2.5 times those around it is a gap, in which cells get ``fill``.
            ranges: The distances of the first and the last bin, in any unit. The default is their indices.
            center: The ``(y, x)`` in the picture where the beams start. The default is its middle.
            cell_size: The side of a pixel, in the unit of ``ranges``. By default the disc fills the picture.
            to_polar: If true, the source is the picture and the target is the sweep.
        """
        given: dict[str, Any] = {"clockwise": bool(clockwise)}
        for name, one in [("start", start), ("span", span), ("cell_size", cell_size)]:
            given[name] = None if one is None else _arguments.number(name, one)
        for name, two, meaning in [("ranges", ranges, "(first, last)"), ("center", center, "(y, x)")]:
            given[name] = None if two is None else _pair(name, _arguments.numbers(name, two), meaning)
        given["angles"] = None if angles is None else to_host("angles", angles).astype(float).ravel().tolist()
        shapes = {"source": source, "target": target}
        grids = [_pair(name, _shape(name, shape), "two lengths") for name, shape in shapes.items()]
        return cls._of(_native.Map.polar(grids, given, bool(to_polar)), _origins.files_of(angles))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a plan from the file ``path``, which :meth:`save` or ``voxlane remap --save-plan`` wrote."""
        name = _arguments.path("path", path)
        return cls._of(_native.Map.load(name), (os.path.abspath(name),))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write the plan to ``path``, which ends in ``.npz``. ``overwrite=False`` spares an existing file."""
        self._native.save(_arguments.path("path", path), bool(overwrite))

    def _apply(
        self, array: Any, stat: Any, interpolation: object, out: Any, keywords: Any, keep_type: bool = False
    ) -> Any:
        _options.check(keywords, Filtering if stat is None else Keywords)
        names = None if stat is None else _arguments.stats(stat)
        how = None if interpolation is None else _arguments.text("interpolation", interpolation)
        job = NativeJob(_planned_job, (names, _options.rules(keywords), how, keep_type, self))
        return _run(job, "array", array, how or "gather" if stat is None else stat, out, keywords)

    @overload
    def scatter(
        self, array: NDArray[Any], stat: str, *, out: None = None, **keywords: Unpack[Keywords]
    ) -> NDArray[Any]: ...
    @overload
    def scatter(self, array: ImageLike, stat: str, *, out: None = None, **keywords: Unpack[Keywords]) -> Image: ...
    @overload
    def scatter(self, array: ArrayLike, stat: str, *, out: Path, **keywords: Unpack[Keywords]) -> LazyImage: ...
    @overload
    def scatter(self, array: ArrayLike, stat: str, *, out: Any = None, **keywords: Unpack[Keywords]) -> Any: ...
    @overload
    def scatter(
        self, array: NDArray[Any], stat: Names, *, out: None = None, **keywords: Unpack[Keywords]
    ) -> dict[str, NDArray[Any]]: ...
    @overload
    def scatter(
        self, array: ImageLike, stat: Names, *, out: None = None, **keywords: Unpack[Keywords]
    ) -> dict[str, Image]: ...
    @overload
    def scatter(
        self, array: ArrayLike, stat: Names, *, out: Path, **keywords: Unpack[Keywords]
    ) -> dict[str, LazyImage]: ...
    @overload
    def scatter(
        self, array: ArrayLike, stat: Sequence[str], *, out: Any = None, **keywords: Unpack[Keywords]
    ) -> dict[str, Any]: ...
    def scatter(
        self, array: ArrayLike, stat: str | Sequence[str], *, out: Any = None, **keywords: Unpack[Keywords]
    ) -> Any:
        """Compute statistics of the samples that land in each cell. The plan needs a forward map.

        Args:
            array: The frames: an array, an image or a path. The source grid is the last axes of an array or the spatial
                axes of an image, unless ``axes`` names others.
            stat: A statistic or a list of them. This, ``weights`` and the result are as in :func:`scatter`.

        Shared keywords:
            ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``nan``, ``fill``, ``ddof``, ``method``,
            ``bin_width``, ``out``, ``overwrite``, ``resume``, ``levels``, ``device``, ``threads``, ``memory`` and
            ``progress`` are explained in :mod:`voxlane`.
        """
        _arguments.stats(stat)
        return self._apply(array, stat, None, out, keywords)

    @overload
    def gather(
        self,
        array: NDArray[Any],
        interpolation: Interpolation = ...,
        *,
        out: None = None,
        **keywords: Unpack[_Gathering],
    ) -> NDArray[Any]: ...
    @overload
    def gather(
        self, array: ImageLike, interpolation: Interpolation = ..., *, out: None = None, **keywords: Unpack[_Gathering]
    ) -> Image: ...
    @overload
    def gather(
        self, array: ArrayLike, interpolation: Interpolation = ..., *, out: Path, **keywords: Unpack[_Gathering]
    ) -> LazyImage: ...
    @overload
    def gather(
        self, array: ArrayLike, interpolation: Interpolation = ..., *, out: Any = None, **keywords: Unpack[_Gathering]
    ) -> Any: ...
    def gather(
        self,
        array: ArrayLike,
        interpolation: Interpolation = "linear",
        *,
        keep_type: bool = False,
        out: Any = None,
        **keywords: Unpack[Filtering],
    ) -> Any:
        """Interpolate the source at the coordinates of each cell. The plan needs an inverse map.

        A cell that lies more than half a sample beyond the source's edge gets ``fill``. Samples that are masked or NaN
        are left out, and the weights of the others are renormalised.

        Args:
            array: The frames, as in :meth:`scatter`.
            interpolation: ``"nearest"`` keeps the type. ``"linear"`` and ``"cubic"`` give floats. ``"cubic"`` is Keys'
                kernel with a = -1/2 (Catmull-Rom).
            keep_type: If true, integers keep their type with any interpolation. They are rounded, and clipped to its
                range.

        Shared keywords:
            ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``nan``, ``fill``, ``out``, ``overwrite``,
            ``resume``, ``levels``, ``device``, ``threads``, ``memory`` and ``progress`` are explained in
            :mod:`voxlane`.
        """
        return self._apply(array, None, interpolation, out, keywords, bool(keep_type))

    @overload
    def resample(
        self,
        array: NDArray[Any],
        stat: str,
        interpolation: Interpolation = ...,
        *,
        out: None = None,
        **keywords: Unpack[Keywords],
    ) -> NDArray[Any]: ...
    @overload
    def resample(
        self,
        array: ImageLike,
        stat: str,
        interpolation: Interpolation = ...,
        *,
        out: None = None,
        **keywords: Unpack[Keywords],
    ) -> Image: ...
    @overload
    def resample(
        self,
        array: ArrayLike,
        stat: str,
        interpolation: Interpolation = ...,
        *,
        out: Path,
        **keywords: Unpack[Keywords],
    ) -> LazyImage: ...
    @overload
    def resample(
        self,
        array: ArrayLike,
        stat: str,
        interpolation: Interpolation = ...,
        *,
        out: Any = None,
        **keywords: Unpack[Keywords],
    ) -> Any: ...
    @overload
    def resample(
        self,
        array: NDArray[Any],
        stat: Names,
        interpolation: Interpolation = ...,
        *,
        out: None = None,
        **keywords: Unpack[Keywords],
    ) -> dict[str, NDArray[Any]]: ...
    @overload
    def resample(
        self,
        array: ImageLike,
        stat: Names,
        interpolation: Interpolation = ...,
        *,
        out: None = None,
        **keywords: Unpack[Keywords],
    ) -> dict[str, Image]: ...
    @overload
    def resample(
        self,
        array: ArrayLike,
        stat: Names,
        interpolation: Interpolation = ...,
        *,
        out: Path,
        **keywords: Unpack[Keywords],
    ) -> dict[str, LazyImage]: ...
    @overload
    def resample(
        self,
        array: ArrayLike,
        stat: Sequence[str],
        interpolation: Interpolation = ...,
        *,
        out: Any = None,
        **keywords: Unpack[Keywords],
    ) -> dict[str, Any]: ...
    def resample(
        self,
        array: ArrayLike,
        stat: str | Sequence[str],
        interpolation: Interpolation = "linear",
        *,
        out: Any = None,
        **keywords: Unpack[Keywords],
    ) -> Any:
        """Use :meth:`scatter` for the cells in which samples land, and :meth:`gather` for the others.

        This leaves no holes where the source is sparse, and uses every sample where it is dense. The plan needs both
        maps, and the result is floats. ``array``, ``stat``, ``weights`` and ``interpolation`` are as in those two
        methods.

        Shared keywords:
            ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``nan``, ``fill``, ``ddof``, ``method``,
            ``bin_width``, ``out``, ``overwrite``, ``resume``, ``levels``, ``device``, ``threads``, ``memory`` and
            ``progress`` are explained in :mod:`voxlane`.
        """
        _arguments.stats(stat)
        return self._apply(array, stat, _arguments.text("interpolation", interpolation), out, keywords)

    @property
    def source(self) -> tuple[int, ...]:
        """The shape of an input frame."""
        return tuple(self._native.grids[0])

    @property
    def target(self) -> tuple[int, ...]:
        """The shape of an output frame."""
        return tuple(self._native.grids[1])

    @property
    def dropped(self) -> int | None:
        """How many samples land outside the target or have no finite position; None without a forward map."""
        return self._native.dropped

    @property
    def cells(self) -> NDArray[np.int32] | None:
        """The flat index of each sample's cell, or -1 if it is dropped, as a copy; None without a forward map."""
        return None if (cells := self._native.map(False)) is None else np.asarray(cells)

    @property
    def inverse(self) -> NDArray[np.floating[Any]] | None:
        """A copy of the coordinates at which each cell is interpolated; None without an inverse map."""
        return None if (inverse := self._native.map(True)) is None else np.asarray(inverse)

    @property
    def nbytes(self) -> int:
        """The bytes of host memory that the plan holds. It grows when a method first builds its look-up tables."""
        return self._native.bytes

    def __getstate__(self) -> dict[str, Any]:
        if self._matrix is not None:
            return {"version": 2, "grids": self._native.grids, "matrix": self._matrix}
        return {"version": 1, "grids": self._native.grids, "maps": [self.cells, self.inverse]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        *grids, periodic = state["grids"]
        if "matrix" in state:
            self._native, self._matrix = _native.Map.affine(grids, state["matrix"]), state["matrix"]
        else:
            self._build(grids, state["maps"], periodic, are_cells=True)
        self._source_files = ()

    def __repr__(self) -> str:
        return f"Remap({self.source} to {self.target})"
