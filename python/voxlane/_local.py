"""Statistics in a window around every voxel."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

from . import _arguments, _call, _native
from ._arguments import Border, Method, Progress
from ._arrays import ArrayLike, describe, to_host
from ._foreign import takes_foreign


def _window(radius: Any, size: Any, footprint: Any) -> tuple[str, Any]:
    """The kind of window and its argument."""
    given = [
        name for name, value in (("radius", radius), ("size", size), ("footprint", footprint)) if value is not None
    ]
    if len(given) != 1:
        raise TypeError(f"window: got {' and '.join(given) or 'none'}; give one of radius=, size= and footprint=")
    if radius is not None:
        radii = _arguments.numbers("radius", radius)
        return ("ellipsoid", radii) if _arguments.is_sequence(radius) else ("ball", radii[0])
    if size is not None:
        sizes = _arguments.integers("size", size, 1)
        return ("cuboid", sizes) if _arguments.is_sequence(size) else ("cube", sizes[0])
    return "footprint", describe(footprint)


@overload
def local(
    array: ArrayLike,
    stat: str,
    radius: float | Sequence[float] | None = None,
    *,
    size: int | Sequence[int] | None = None,
    footprint: ArrayLike | None = None,
    spacing: float | Sequence[float] | None = None,
    axes: int | str | Sequence[int] | None = None,
    mask: ArrayLike | None = None,
    border: Border = "drop",
    cval: float = 0,
    nan: Literal["omit", "propagate"] = "omit",
    ddof: int = 0,
    method: Method = "linear",
    fill: float | None = None,
    bin_width: float | None = None,
    out: ArrayLike | None = None,
    overwrite: bool = True,
    resume: bool = False,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> Any: ...


@overload
def local(
    array: ArrayLike,
    stat: Sequence[str],
    radius: float | Sequence[float] | None = None,
    *,
    size: int | Sequence[int] | None = None,
    footprint: ArrayLike | None = None,
    spacing: float | Sequence[float] | None = None,
    axes: int | str | Sequence[int] | None = None,
    mask: ArrayLike | None = None,
    border: Border = "drop",
    cval: float = 0,
    nan: Literal["omit", "propagate"] = "omit",
    ddof: int = 0,
    method: Method = "linear",
    fill: float | None = None,
    bin_width: float | None = None,
    out: Mapping[str, ArrayLike] | str | os.PathLike[str] | None = None,
    overwrite: bool = True,
    resume: bool = False,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> dict[str, Any]: ...


@takes_foreign("window")
def local(
    array: ArrayLike,
    stat: str | Sequence[str],
    radius: float | Sequence[float] | None = None,
    *,
    size: int | Sequence[int] | None = None,
    footprint: ArrayLike | None = None,
    spacing: float | Sequence[float] | None = None,
    axes: int | str | Sequence[int] | None = None,
    mask: ArrayLike | None = None,
    border: Border = "drop",
    cval: float = 0,
    nan: Literal["omit", "propagate"] = "omit",
    ddof: int = 0,
    method: Method = "linear",
    fill: float | None = None,
    bin_width: float | None = None,
    out: Any = None,
    overwrite: bool = True,
    resume: bool = False,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> Any:
    """Compute statistics of the values in a window around every voxel.

    Give one of ``radius``, ``size`` and ``footprint``. A window has 1 to 3 axes and at most 2^21 voxels.

    Args:
        array: A NumPy array of any layout, an :class:`Image` or :class:`LazyImage`, or anything with DLPack. An array
            on a GPU is read in place, in the order of its library's current stream, and the results are of its kind.
        stat: ``count``, ``sum``, ``mean``, ``var``, ``std``, ``min``, ``max``, ``range``, ``median``, ``iqr``, a
            percentile from ``p0`` to ``p100``, ``mad``, ``skew``, ``kurtosis``, ``mode`` or ``entropy``; or a list of
            them, which share their passes.
        radius: A ball's radius in the unit of ``spacing``, or one for each axis of the window.
        size: A box's side in voxels, or one for each axis of the window. Its centre is at index ``size // 2``.
        footprint: An array that is true inside the window. Its centre is at index ``len // 2`` of each axis.
        spacing: The distance between voxels: one value, one for each axis of the array, or else one for each axis of
            the window. It is 1 by default, also for an :class:`Image`.
        axes: The window's axes; by default the last three, or as many as the window has. The rest are a batch.
            For an image they may be letters, such as ``"yx"``.
        mask: Only voxels where it is true take part and get a result. It has the shape of the array, or of the
            window's axes alone.
        border: What lies outside the array: nothing (``drop``), or what SciPy's mode of that name puts there.
        cval: The value of a ``constant`` border. It must fit the array's type.
        nan: ``omit`` leaves NaN out; ``propagate`` gives NaN wherever the window holds one.
        ddof: ``var`` and ``std`` divide by the count minus this.
        method: How a quantile between two values is formed, as in ``numpy.quantile``.
        fill: The result outside the mask and for an empty window; by default NaN, or 0 in an integer result.
        bin_width: ``entropy`` counts the bins ``floor(value / bin_width)``; by default, distinct values.
        out: The array to write to, of the result's shape and type, or the path of a file, which gets the input's
            geometry and is returned as a :class:`LazyImage`. For a list of statistics, a dict of them, or a path
            with ``{stat}`` in it.
        overwrite: Whether an existing file is replaced.
        resume: Whether to continue an interrupted job from a :class:`LazyImage` to Zarr.
        device: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
        threads: The number of CPU threads; by default ``VOXLANE_THREADS``, or all cores.
        memory: Working memory beyond the arrays, in bytes or like ``"2G"``; by default 192 to 512 MiB.
        progress: ``True`` prints progress. A function gets ``(done, total)`` in voxels, and cancels by raising.

    Returns:
        An array of the input's shape; for a list of statistics, a dict of them. ``min``, ``max``, ``mode`` and
        quantiles that pick an element keep the type. Counts and integer sums are 64-bit integers. The rest are float32
        for float32 and for integers up to 16 bits, and otherwise float64.

    Raises:
        ValueError, TypeError: An argument is wrong.
        RuntimeError: The device is missing or has failed.
    """
    footprint = None if footprint is None else to_host("footprint", footprint)
    window = _window(radius, size, footprint)
    names = _arguments.stats(stat)
    job = _native.local_job(
        names,
        *window,
        _call.window_axes(axes, array, window[0] in ("ball", "cube")),
        [1.0] if spacing is None else _arguments.numbers("spacing", spacing),
        _arguments.text("border", border),
        _arguments.number("cval", cval),
        _arguments.rules(nan, ddof, method, fill, bin_width),
    )
    settings = _arguments.settings(device, threads, memory, progress)
    results = _call.run(job, names, array, mask, _call.Out(out, isinstance(stat, str), overwrite, resume), settings)
    return results[stat] if isinstance(stat, str) else results
