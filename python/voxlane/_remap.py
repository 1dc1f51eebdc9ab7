"""Moving samples between grids."""

import os
from collections.abc import Sequence
from typing import Any, Literal, Self, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _call, _native, _origins
from ._arguments import Method, Progress
from ._arrays import ArrayLike, describe, on_host, to_host
from ._foreign import takes_foreign
from ._image import Image
from ._lazy import LazyImage
from ._targets import Target, geometry

Interpolation: TypeAlias = Literal["nearest", "linear", "cubic"]


class GatherKeywords(TypedDict, total=False):
    mask: ArrayLike | None
    nan: Literal["omit", "propagate"]
    fill: float | None
    out: Any
    overwrite: bool
    device: str
    threads: int | None
    memory: int | str | None
    progress: Progress


class Keywords(GatherKeywords, total=False):
    weights: ArrayLike | None
    ddof: int
    method: Method
    bin_width: float | None


class _GridOut(_call.Out):
    """Where the results go. A file keeps what the input says of its batch axes."""

    grids: tuple[int, int]

    def target(self, path: str, shape: Sequence[int], array: Any) -> Target:
        if not isinstance(array, Image | LazyImage):
            return super().target(path, shape, array)
        kept, ndim = len(array.shape) - self.grids[0], self.grids[1]
        own = geometry(shape[kept:], None)[0]
        axes = "".join("q" if letter in own else letter for letter in array.axes[:kept]) + own
        spacing = [*array.spacing[:kept], *[1.0] * ndim]
        return Target(path, (axes, spacing, None, array.time_unit if "t" in axes else None, None, None), self.overwrite)


def _rules(keywords: Keywords | GatherKeywords, kind: Any) -> _arguments.Rules:
    given: dict[str, Any] = dict(keywords)
    if unknown := given.keys() - kind.__annotations__:
        raise TypeError(f"{min(unknown)}: there is no such keyword; use {', '.join(kind.__annotations__)}")
    defaults = {"nan": "omit", "ddof": 0, "method": "linear", "fill": None, "bin_width": None}
    return _arguments.rules(*(given.get(name, default) for name, default in defaults.items()))


def _run(job: _native.Job, array: Any, stat: Any, grids: tuple[int, int], keywords: Any, index: Any = None) -> Any:
    names, get = _arguments.stats(stat), keywords.get
    wanted = _GridOut(get("out"), isinstance(stat, str), bool(get("overwrite", True)))
    wanted.grids = grids
    settings = _arguments.settings(get("device", "auto"), get("threads"), get("memory"), get("progress"))
    results = _call.run(job, names, array, get("mask"), wanted, settings, True, get("weights"), index)
    return results[names[0]] if wanted.is_single else results


def _shape(name: str, value: Any) -> list[int]:
    return _arguments.integers(name, value, 0, 2**63)


def _pair(name: str, values: list[Any], meaning: str) -> list[Any]:
    if len(values) != 2:
        raise ValueError(f"{name}: {tuple(values)} is not a pair; pass {meaning}")
    return values


@takes_foreign("remap")
def scatter(
    values: ArrayLike,
    index: ArrayLike,
    size: int | Sequence[int],
    stat: str | Sequence[str],
    **keywords: Unpack[Keywords],
) -> Any:
    """Compute statistics of the values that land in each cell, for an index that is used once.

    Args:
        values: An array whose last axes are those of ``index``; any before them are a batch. It may be on a GPU.
        index: The flat cell of each value, as integers. One outside ``0`` to ``size - 1`` drops its value.
        size: The number of cells, or the shape that they have in C order.
        stat: A statistic, or a list of them, as in :func:`reduce`. The arg statistics count through ``index``.
        weights: The values' weights in ``sum`` and ``mean``. They broadcast to the values' shape.
        mask, nan, ddof, method, fill, bin_width, out, overwrite, device, threads, memory, progress: As in
            :func:`reduce`. An empty cell gets ``fill``.

    Returns:
        An array of the batch axes and then ``size``; for a list of statistics, a dict of them.

    Raises:
        ValueError, TypeError: An argument is wrong.
        RuntimeError: The device is missing or has failed.
    """
    if not hasattr(index, "shape"):
        index = on_host("index", index)
        index = index if index.size else index.astype(np.int64)
    cells, rules = _shape("size", size), _rules(keywords, Keywords)
    job = _native.scatter_job(tuple(index.shape), cells, _arguments.stats(stat), rules)
    return _run(job, values, stat, (len(index.shape), len(cells)), keywords, index)


class Remap:
    """A map between two grids of 1 to 3 axes, built once and applied to any number of frames.

    Args:
        source, target: The shape of a frame before and after.
        forward: ``(len(target), *source)``, where each sample lands. It goes to the nearest cell, halves upward.
        inverse: ``(len(source), *target)``, where each cell reads. One of the two may be absent.
        periodic: The axes of the source along which reading wraps around.
    """

    __slots__ = ("_native", "_source_files")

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
        described = [None if array is None else describe(array) for array in maps]
        self._native = _native.Plan(grids, described, periodic, are_cells)

    @classmethod
    def _of(cls, native: _native.Plan, files: tuple[str, ...]) -> Self:
        plan = object.__new__(cls)
        plan._native, plan._source_files = native, files
        return plan

    @classmethod
    def affine(cls, source: int | Sequence[int], target: int | Sequence[int], matrix: ArrayLike) -> Self:
        """The plan of a matrix that takes a sample's index to its place in the target, slowest axis first.

        It has a row for each axis of the target and a column for each of the source. A further column is the offset,
        and a further row must be ``0, ..., 0, 1``. ``scipy.ndimage.affine_transform`` takes the inverse of this.
        """
        grids, array = [_shape("source", source), _shape("target", target)], to_host("matrix", matrix)
        return cls._of(_native.Plan.affine(grids, describe(array)), _origins.files_of(matrix))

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
        """The plan from sweeps ``(beams, bins)`` to pictures ``(y, x)``, or with ``to_polar`` the other way.

        Args:
            source, target: The shape of a frame before and after.
            start: The first beam's angle, in degrees from up; by default 0.
            span: The angle from the first beam to the last. With 360, the default, the beams share the circle evenly.
            clockwise: Whether angles grow clockwise.
            angles: The measured angle of each beam, in place of ``start`` and ``span``. They keep one direction. A
                step of over 2.5 times those around it is a gap, where cells get ``fill``.
            ranges: The distances of the first and the last bin, in any unit; by default their indices.
            center: The ``(y, x)`` in the picture where the beams start; by default its middle.
            cell_size: A pixel's side in the unit of ``ranges``. By default the disc fills the picture.
            to_polar: Whether the source is the picture and the target the sweep.
        """
        given: dict[str, Any] = {"clockwise": bool(clockwise)}
        for name, one in [("start", start), ("span", span), ("cell_size", cell_size)]:
            given[name] = None if one is None else _arguments.number(name, one)
        for name, two, meaning in [("ranges", ranges, "(first, last)"), ("center", center, "(y, x)")]:
            given[name] = None if two is None else _pair(name, _arguments.numbers(name, two), meaning)
        given["angles"] = None if angles is None else to_host("angles", angles).astype(float).ravel().tolist()
        shapes = {"source": source, "target": target}
        grids = [_pair(name, _shape(name, shape), "two lengths") for name, shape in shapes.items()]
        return cls._of(_native.Plan.polar(grids, given, bool(to_polar)), _origins.files_of(angles))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that :meth:`save` or the command wrote."""
        name = _arguments.path("path", path)
        return cls._of(_native.Plan.load(name), (os.path.abspath(name),))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write it to a file whose name ends in ``.npz``."""
        self._native.save(_arguments.path("path", path), bool(overwrite))

    def _apply(self, array: Any, stat: Any, interpolation: object, keywords: Any) -> Any:
        names = None if stat is None else _arguments.stats(stat)
        how = None if interpolation is None else _arguments.text("interpolation", interpolation)
        job = self._native.job(names, how, _rules(keywords, GatherKeywords if stat is None else Keywords))
        source, target, _ = self._native.grids
        return _run(job, array, how or "gather" if stat is None else stat, (len(source), len(target)), keywords)

    @takes_foreign("remap")
    def scatter(self, array: ArrayLike, stat: str | Sequence[str], **keywords: Unpack[Keywords]) -> Any:
        """Compute statistics of the samples that land in each cell.

        The last axes of ``array`` are the source, and any before them a batch. All else is as in :func:`scatter`.
        """
        _arguments.stats(stat)
        return self._apply(array, stat, None, keywords)

    @takes_foreign("remap")
    def gather(
        self, array: ArrayLike, interpolation: Interpolation = "linear", **keywords: Unpack[GatherKeywords]
    ) -> Any:
        """Interpolate the source where each cell reads it; ``cubic`` is Keys' kernel with a = -1/2 (Catmull-Rom).

        ``nearest`` keeps the type, and the others give floats. A cell that reads more than half a step beyond the edge
        gets ``fill``. Samples that are masked or NaN are left out, and the weights of the rest add up to 1.
        """
        return self._apply(array, None, interpolation, keywords)

    @takes_foreign("remap")
    def resample(
        self,
        array: ArrayLike,
        stat: str | Sequence[str],
        interpolation: Interpolation = "linear",
        **keywords: Unpack[Keywords],
    ) -> Any:
        """As :meth:`scatter` where a cell has samples that take part, and else as :meth:`gather`, in floats."""
        _arguments.stats(stat)
        return self._apply(array, stat, _arguments.text("interpolation", interpolation), keywords)

    @property
    def source(self) -> tuple[int, ...]:
        """The shape of a frame that it takes."""
        return tuple(self._native.grids[0])

    @property
    def target(self) -> tuple[int, ...]:
        """The shape of a frame that it gives."""
        return tuple(self._native.grids[1])

    @property
    def dropped(self) -> int | None:
        """How many samples land outside the target or have no finite position; None without a forward map."""
        return self._native.dropped

    @property
    def cells(self) -> NDArray[np.int32] | None:
        """A copy of each sample's flat cell, which is -1 if it is dropped; None without a forward map."""
        return None if (cells := self._native.map(False)) is None else np.asarray(cells)

    @property
    def inverse(self) -> NDArray[np.floating[Any]] | None:
        """A copy of the coordinates at which each cell reads; None without an inverse map."""
        return None if (inverse := self._native.map(True)) is None else np.asarray(inverse)

    @property
    def nbytes(self) -> int:
        """The host memory that it holds now. Tables for a way of applying it are added at their first use."""
        return self._native.bytes

    def __getstate__(self) -> dict[str, Any]:
        return {"version": 1, "grids": self._native.grids, "maps": [self.cells, self.inverse]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        *grids, periodic = state["grids"]
        self._build(grids, state["maps"], periodic, are_cells=True)
        self._source_files = ()

    def __repr__(self) -> str:
        return f"Remap({self.source} to {self.target})"
