"""Tracking beads by their diffraction rings."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _dispatch, _native, _options
from ._arrays import ArrayLike, to_host
from ._call import Call
from ._job import NativeJob
from ._options import Shared
from ._places import host_input


class BeadCalibration:
    """The radial profiles of one bead at known depths, from which :func:`track_beads` reads ``z``.

    Args:
        stack: Images ``(n, window, window)`` of the bead, which is near their middle.
        z: The depth of each, rising or falling, in any unit.
    """

    __slots__ = ("_native",)

    def __init__(self, stack: ArrayLike, z: Sequence[float] | ArrayLike) -> None:
        data, meta = _dispatch.operand("stack", _dispatch.opened("stack", stack))
        if meta is not None and ("c" in meta.axes or {"y", "x"} & set(meta.axes[:-2])):
            raise ValueError(f"stack: its axes are {meta.axes}; pass one grey frame at each depth, as with .sel(c=0)")
        source = host_input("stack", data)
        self._native = _native.Calibration(source, _arguments.numbers("z", to_host("z", z)))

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
        """Read a file that :meth:`save` or the command wrote."""
        return cls._of(_native.Calibration.load(_arguments.path("path", path)))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write it to a file whose name ends in ``.npz``."""
        self._native.save(_arguments.path("path", path), bool(overwrite))

    @property
    def z(self) -> NDArray[np.float64]:
        """A copy of the depths."""
        return np.array(self._native.z)

    @property
    def window(self) -> int:
        """The side of the windows that it serves, in pixels."""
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
    if isinstance(centers, Mapping):
        if not {"y", "x"} <= centers.keys():
            raise ValueError(f"centers: the table's columns are {list(centers)}; pass one with y and x")
        centers = np.column_stack([to_host("centers", centers[name]) for name in "yx"])
    given = to_host("centers", centers)
    if given.shape[-1:] != (2,) or given.ndim > 2:
        raise ValueError(f"centers: its shape is {given.shape}; pass a pair (y, x) for each bead")
    pairs: list[list[float]] = given.reshape(-1, 2).astype(float).tolist()
    return pairs


def _calibration(calibration: Any) -> BeadCalibration | None:
    if calibration is None:
        return None
    if isinstance(calibration, BeadCalibration):
        return calibration
    if not _arguments.is_path(calibration):
        kind = type(calibration).__name__
        raise TypeError(f"calibration: it is of type {kind}; pass a BeadCalibration(stack, z), or the path of one")
    return BeadCalibration.load(calibration)


def _job(centers: list[list[float]], window: int, calibration: BeadCalibration | None) -> _native.Job:
    return _native.beads_job(centers, window, None if calibration is None else calibration._native)


def track_beads(
    frames: ArrayLike,
    centers: ArrayLike | Mapping[str, ArrayLike],
    window: int | None = None,
    calibration: BeadCalibration | str | os.PathLike[str] | None = None,
    **options: Unpack[Shared],
) -> dict[str, NDArray[Any]]:
    """Find each bead in each frame: y and x from its symmetry, and z from its rings.

    Args:
        frames: As in :meth:`Pipeline.run`.
        centers: Roughly where each bead is, as pairs ``(y, x)`` or a table with those columns. Its window stays there.
        window: The side of the square around each centre, in pixels; by default the calibration's, or else 128.
        calibration: What gives ``z``, or the path of its file.
        axes, channel_axis, device, threads, memory, progress: As in :meth:`Pipeline.run`.

    Returns:
        A dict of equally long NumPy arrays, with a row for each frame and bead: ``frame``, ``bead``, ``y`` and ``x``
        in pixels of the whole frame, ``z`` in the calibration's unit or NaN without one, and ``lost``. A bead is lost
        where its window crosses the frame's edge, shows no bead, or shows one outside the calibration's depths.
        The frames of a video get a last column ``time``, in seconds.

    Raises:
        ValueError, TypeError: An argument is wrong.
        OSError: The calibration's file cannot be read.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, Shared)
    known = _calibration(calibration)
    side = (known.window if known else 128) if window is None else _arguments.integer("window", window, 1)
    call = Call(NativeJob(_job, (_centers(centers), side, known)), options, "frames", takes_mask=False)
    table: dict[str, NDArray[Any]] = _dispatch.run(call, frames)
    return table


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
