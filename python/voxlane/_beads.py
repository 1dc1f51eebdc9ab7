"""Tracking beads by their diffraction rings."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _dispatch, _live, _native, _options
from ._arrays import ArrayLike, gpu_of, to_host
from ._call import Call
from ._job import NativeJob
from ._options import Shared
from ._places import host_input

Table: TypeAlias = dict[str, NDArray[Any]]
_Path: TypeAlias = str | os.PathLike[str]
_REASONS = np.array(_native.loss_words())


def _stack(stack: ArrayLike) -> Any:
    data, meta = _dispatch.operand("stack", _dispatch.opened("stack", stack))
    if meta is not None and ("c" in meta.axes or {"y", "x"} & set(meta.axes[:-2])):
        raise ValueError(f"stack: its axes are {meta.axes}; pass one grey frame at each depth, as with .sel(c=0)")
    return host_input("stack", data)


class BeadCalibration:
    """The radial profiles of one bead at known depths, from which :func:`track_beads` reads ``z``.

    To calibrate several beads from whole frames, use :func:`calibrate_beads`.

    Args:
        stack: Square pictures ``(n, window, window)`` with the bead near their middle.
        z: The depth of each picture, in any order and unit. Pictures at the same depth are averaged.
    """

    __slots__ = ("_native",)

    def __init__(self, stack: ArrayLike, z: Sequence[float] | ArrayLike) -> None:
        self._native = _native.Calibration(_stack(stack), _arguments.numbers("z", to_host("z", z)))

    @classmethod
    def _of(cls, native: _native.Calibration) -> Self:
        calibration = object.__new__(cls)
        calibration._native = native
        return calibration

    @classmethod
    def _from_profiles(cls, z: list[float], profiles: NDArray[np.float32], window: int) -> Self:
        return cls._of(_native.Calibration.from_profiles(z, profiles, window))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read one bead's calibration from the file ``path``, which :meth:`save` or ``voxlane calibrate`` wrote."""
        return cls._of(_native.Calibration.load(_arguments.path("path", path)))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write the calibration to ``path``, which ends in ``.npz``. ``overwrite=False`` spares an existing file."""
        self.save_all(path, [self], overwrite=overwrite)

    @classmethod
    def load_all(cls, path: _Path) -> list[Self]:
        """Read the calibrations of all beads in the file ``path``."""
        return [cls._of(own) for own in _native.Calibration.load_all(_arguments.path("path", path))]

    @staticmethod
    def save_all(path: _Path, calibrations: Sequence["BeadCalibration"], *, overwrite: bool = True) -> None:
        """Write the calibrations of several beads to one file.

        Args:
            path: A name that ends in ``.npz``.
            calibrations: One for each bead. They must have the same depths and window.
            overwrite: Whether an existing file may be replaced.
        """
        natives = [own._native for own in _calibrations(calibrations)]
        _native.Calibration.save_all(_arguments.path("path", path), natives, bool(overwrite))

    @property
    def z(self) -> NDArray[np.float64]:
        """A copy of the calibrated depths, without repeats."""
        return np.array(self._native.z)

    @property
    def window(self) -> int:
        """The side in pixels of the square window that the calibration was made for."""
        return self._native.window

    @property
    def profiles(self) -> NDArray[np.float32]:
        """A copy of the radial profiles, with a row for each depth."""
        return np.asarray(self._native.profiles)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_profiles, (self._native.z, self.profiles, self.window)

    def __repr__(self) -> str:
        z = self._native.z
        return f"BeadCalibration({len(z)} depths from {z[0]:g} to {z[-1]:g}, window {self.window})"


def _centers(centers: Any) -> list[list[float]]:
    if isinstance(centers, Mapping) or {"y", "x"} <= set(getattr(centers, "columns", ())):
        if not {"y", "x"} <= set(centers):
            raise ValueError(f"centers: the table's columns are {list(centers)}; pass one with y and x")
        centers = np.column_stack([to_host("centers", centers[name]) for name in "yx"])
    given = to_host("centers", centers)
    if given.shape[-1:] != (2,) or given.ndim > 2:
        raise ValueError(f"centers: its shape is {given.shape}; pass a pair (y, x) for each bead")
    pairs: list[list[float]] = given.reshape(-1, 2).astype(float).tolist()
    return pairs


def _calibrations(given: Any) -> list[BeadCalibration]:
    if isinstance(given, BeadCalibration):
        return [given]
    if _arguments.is_path(given):
        return BeadCalibration.load_all(given)
    if not isinstance(given, list | tuple):
        remedy = "pass a BeadCalibration(stack, z) or the path of one, or a list with one for each bead"
        raise TypeError(f"calibration: it is of type {type(given).__name__}; {remedy}")
    return [own for part in given for own in _calibrations(part)]


def _spelled(table: Table) -> Table:
    return table | {"reason": _REASONS.take(table["reason"])}


def calibrate_beads(
    stack: ArrayLike, z: Sequence[float] | ArrayLike, centers: ArrayLike | Mapping[str, ArrayLike], window: int = 128
) -> list[BeadCalibration]:
    """Calibrate several beads from a stack of whole frames at known depths.

    Args:
        stack: The frames, ``(n, height, width)``.
        z: The depth of each frame, in any order and unit. Frames at the same depth are averaged.
        centers: Roughly where each bead is, as pairs ``(y, x)`` or as a table with those columns.
        window: The side of the square around each centre, in pixels.

    Returns:
        A :class:`BeadCalibration` for each bead, in the order of ``centers``.
    """
    depths, side = _arguments.numbers("z", to_host("z", z)), _arguments.integer("window", window, 1)
    natives = _native.Calibration.of_beads(_stack(stack), depths, _centers(centers), side)
    return [BeadCalibration._of(own) for own in natives]


def find_beads(frames: ArrayLike, window: int = 128, **options: Unpack[Shared]) -> Table:
    """Propose centres for :func:`track_beads`: the prominent round patterns of the first frame. It runs on the CPU.

    Args:
        frames: One frame, or a stack as in :meth:`Pipeline.run`.
        window: The side of the square that the beads will be tracked in, in pixels. Beads too near the edge for it are
            left out.

    Shared keywords:
        ``axes``, ``channel_axis``, ``ignore_geometry``, ``device``, ``threads``, ``memory`` and ``progress`` are
        explained in :mod:`voxlane`.

    Returns:
        A table with a row for each bead, from the top of the frame down. Its columns are ``bead``, ``y``, ``x`` and
        ``clearance``, which is the distance to the nearest other bead.
    """
    _options.check(options, Shared)
    job = NativeJob(_native.find_beads_job, (_arguments.integer("window", window, 1),))
    call = Call(job, options, "frames", takes_mask=False, is_streamed=True)
    if gpu_of(frames) is not None:
        is_stack = frames.ndim > 2 and frames.shape[-1] > 4 and not {"axes", "axis", "channel_axis"} & options.keys()
        frames = to_host("frames", frames[:1] if is_stack else frames)
    table: Table = _dispatch.run(call, frames)
    return table


_Calibrations: TypeAlias = BeadCalibration | _Path | Sequence[BeadCalibration | _Path] | None


@overload
def track_beads(
    frames: Iterator[ArrayLike],
    centers: ArrayLike | Mapping[str, ArrayLike],
    window: int | None = None,
    calibration: _Calibrations = None,
    *,
    follow: bool = False,
    reference: int | None = None,
    **options: Unpack[Shared],
) -> Iterator[Table]: ...
@overload
def track_beads(
    frames: ArrayLike,
    centers: ArrayLike | Mapping[str, ArrayLike],
    window: int | None = None,
    calibration: _Calibrations = None,
    *,
    follow: bool = False,
    reference: int | None = None,
    **options: Unpack[Shared],
) -> Table: ...
def track_beads(
    frames: ArrayLike,
    centers: ArrayLike | Mapping[str, ArrayLike],
    window: int | None = None,
    calibration: _Calibrations = None,
    *,
    follow: bool = False,
    reference: int | None = None,
    **options: Unpack[Shared],
) -> Table | Iterator[Table]:
    """Track beads in three dimensions: y and x from each bead's symmetry, and z from its diffraction rings.

    Args:
        frames: The video, as in :meth:`Pipeline.run`. It may be an iterator of frames, such as a camera's.
        centers: Roughly where each bead is in the first frame, as pairs ``(y, x)`` or as a table with those columns.
        window: The side of the square around each centre, in pixels. The default is the calibration's, or else 128.
        calibration: A :class:`BeadCalibration` or the path of its file. Give one for all beads, or a list with one for
            each. Without it, ``z`` is NaN.
        follow: If true, each window moves along with its bead.
        reference: The index of a bead that measures the drift. Its motion since it was first found is subtracted from
            all beads, itself included.

    Shared keywords:
        ``axes``, ``channel_axis``, ``ignore_geometry``, ``device``, ``threads``, ``memory`` and ``progress`` are
        explained in :mod:`voxlane`.

    Returns:
        A table with a row for each frame and bead. Its columns are ``frame``, ``bead``, ``y`` and ``x`` in pixels of
        the whole frame, ``z`` in the calibration's unit, ``lost`` and ``reason``. For a video the last column is
        ``time``, in seconds. For an iterator of frames, the result is an iterator with a table for each item.

        ``reason`` is empty for a bead that is found. Otherwise it is ``"edge"``, ``"absent"``, ``"pixels"``,
        ``"strayed"``, ``"neighbour"``, ``"depth"`` or ``"reference"``, which the manual's page on bead tracking
        explains.

    Raises:
        ValueError: An argument has a wrong value.
        TypeError: An argument has a wrong type.
        OSError: The calibration's file cannot be read.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, Shared)
    known = None if calibration is None else [own._native for own in _calibrations(calibration)]
    side = (known[0].window if known else 128) if window is None else _arguments.integer("window", window, 1)
    anchor = None if reference is None else _arguments.integer("reference", reference, 0)
    is_live = _live.is_live(frames)
    job = _native.beads_job(_centers(centers), side, known, bool(follow), anchor, is_live)
    if is_live:
        return map(_spelled, _live.run(job, frames, options))
    # The frames depend on each other, so a Dask array is read in order.
    call = Call(NativeJob(lambda: job, ()), options, "frames", takes_mask=False, is_streamed=True)
    return _spelled(_dispatch.run(call, frames))


def simulate_beads(
    shape: Sequence[int], positions: ArrayLike, photons: float | None = 1000, seed: int = 0
) -> NDArray[Any]:
    """Make frames of beads with diffraction rings, for trying and testing a tracker.

    Args:
        shape: A frame's height and width.
        positions: An array ``(frames, beads, 3)`` of y and x in pixels, and z in micrometres from about 1 to 9.
        photons: The mean count in a pixel of the background, which sets the shot noise; or None for no noise.
        seed: The same seed gives the same noise.

    Returns:
        An array ``(frames, height, width)`` of uint8, or without noise of float32. The background is 100.
    """
    sides = _arguments.integers("shape", shape, 1)
    if len(sides) != 2:
        raise ValueError(f"shape: {shape!r} is not that of a frame; pass (height, width)")
    where = to_host("positions", positions).astype(float)
    count = None if photons is None else _arguments.number("photons", photons)
    return np.asarray(_native.simulate_beads(sides, where, count, _arguments.integer("seed", seed, 0, 2**64)))
