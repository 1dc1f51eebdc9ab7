"""Statistics in a window around every voxel."""

from collections.abc import Sequence
from typing import Any, Unpack, overload

from numpy.typing import NDArray

from . import _arguments, _dispatch, _native, _options, _texture
from ._arguments import Border, Lengths, Names, Path
from ._arrays import ArrayLike, to_host
from ._call import Call
from ._image import Image
from ._job import Job, NativeJob
from ._lazy import ImageLike, LazyImage
from ._options import DEFAULT_RULES, Summarising
from ._repeats import repeatable


class _Options(Summarising, _texture.Keywords, total=False):
    pass


class _Keywords(_Options, total=False):
    size: int | Sequence[int] | None
    footprint: ArrayLike | None
    spacing: float | Sequence[float] | None
    border: Border
    cval: float


def _window(radius: Any, size: Any, footprint: Any) -> tuple[str, Any]:
    """The kind of window and its argument."""
    if (radius is None) + (size is None) + (footprint is None) != 2:
        given = [
            name for name, own in (("radius", radius), ("size", size), ("footprint", footprint)) if own is not None
        ]
        raise TypeError(f"window: got {' and '.join(given) or 'none'}; give one of radius=, size= and footprint=")
    if radius is not None:
        if _arguments.is_sequence(radius):
            return "ellipsoid", _arguments.lengths("radius", radius)
        return "ball", _arguments.length("radius", radius)
    if size is not None:
        if _arguments.is_sequence(size):
            return "cuboid", _arguments.integers("size", size, 1)
        return "cube", _arguments.integer("size", size, 1)
    return "footprint", to_host("footprint", footprint).copy()


def window_of(radius: Any, size: Any, footprint: Any, spacing: Any, border: Any) -> tuple[Any, ...]:
    """The last arguments of the extension's job."""
    steps = None if spacing is None else _arguments.numbers("spacing", spacing)
    return *_window(radius, size, footprint), steps, _arguments.text("border", border)


@overload
def local(
    array: ArrayLike,
    stat: _texture.Family,
    radius: Lengths | None = None,
    *,
    out: Any = None,
    **keywords: Unpack[_Keywords],
) -> dict[str, Any]: ...
@overload
def local(
    array: NDArray[Any], stat: str, radius: Lengths | None = None, *, out: None = None, **keywords: Unpack[_Keywords]
) -> NDArray[Any]: ...
@overload
def local(
    array: ImageLike, stat: str, radius: Lengths | None = None, *, out: None = None, **keywords: Unpack[_Keywords]
) -> Image: ...
@overload
def local(
    array: ArrayLike, stat: str, radius: Lengths | None = None, *, out: Path, **keywords: Unpack[_Keywords]
) -> LazyImage: ...
@overload
def local(
    array: ArrayLike, stat: str, radius: Lengths | None = None, *, out: Any = None, **keywords: Unpack[_Keywords]
) -> Any: ...
@overload
def local(
    array: NDArray[Any], stat: Names, radius: Lengths | None = None, *, out: None = None, **keywords: Unpack[_Keywords]
) -> dict[str, NDArray[Any]]: ...
@overload
def local(
    array: ImageLike, stat: Names, radius: Lengths | None = None, *, out: None = None, **keywords: Unpack[_Keywords]
) -> dict[str, Image]: ...
@overload
def local(
    array: ArrayLike, stat: Names, radius: Lengths | None = None, *, out: Path, **keywords: Unpack[_Keywords]
) -> dict[str, LazyImage]: ...
@overload
def local(
    array: ArrayLike,
    stat: Sequence[str],
    radius: Lengths | None = None,
    *,
    out: Any = None,
    **keywords: Unpack[_Keywords],
) -> dict[str, Any]: ...
@repeatable
def local(
    array: ArrayLike,
    stat: str | Sequence[str],
    radius: Lengths | None = None,
    *,
    size: int | Sequence[int] | None = None,
    footprint: ArrayLike | None = None,
    spacing: float | Sequence[float] | None = None,
    border: Border = "drop",
    cval: float = 0,
    out: Any = None,
    **options: Unpack[_Options],
) -> Any:
    """Compute statistics of the values in a window around every voxel.

    Give one of ``radius``, ``size`` and ``footprint``. A window has 1 to 3 axes and at most 2^21 voxels.

    Args:
        array: A NumPy array of any layout, or anything with DLPack; the results are of its kind. One on a GPU is read
            in place, in the order of its library's current stream. An :class:`Image`, a :class:`LazyImage` or a path
            gives images, and a :class:`Deferred` further steps of its chain.
        stat: ``count``, ``sum``, ``mean``, ``var``, ``std``, ``min``, ``max``, ``range``, ``median``, ``iqr``, a
            percentile from ``p0`` to ``p100``, ``mad``, ``skew``, ``kurtosis``, ``mode``, ``entropy``, ``uniformity``,
            ``energy``, ``rms``, ``mean_absolute_deviation`` or ``robust_mean_absolute_deviation``; a feature of
            texture, such as ``glcm_contrast``; ``glcm``, ``glrlm``, ``glszm``, ``ngtdm`` or ``ngldm`` for all features
            of that matrix; or a list of them, which share their passes.
        radius: A ball's radius, or one for each axis of the window. A number is in the unit of ``spacing``, and a
            length such as ``"3mm"`` or ``"5s"`` takes the image's geometry.
        size: A box's side in voxels, or one for each axis of the window. Its centre is at index ``size // 2``.
        footprint: An array that is true inside the window. Its centre is at index ``len // 2`` of each axis.
        spacing: The distance between voxels: one value, one for each axis of the array, or else one for each axis of
            the window. It is 1 by default, also for an :class:`Image`.
        axes: The window's axes, by number, letter or name; by default the spatial ones, which in a bare array are the
            last three. The rest are a batch. ``axis`` means the same.
        channel_axis: The axis of the channels of a bare array. One that ends in 3 or 4 is colour if it is uint8, and
            otherwise needs this or ``axes``.
        mask: Only voxels where it is neither 0 nor NaN take part and get a result. An image is aligned with the input
            exactly, or refused. An array has the input's shape or that of the window's axes; one of length 1 repeats.
        ignore_geometry: Whether an image as the mask is matched voxel by voxel, wherever it lies.
        border: What lies outside the array: nothing (``drop``), or what SciPy's mode of that name puts there.
        cval: The value of a ``constant`` border. It must fit the array's type.
        nan: ``omit`` leaves NaN out; ``propagate`` gives NaN wherever the window holds one.
        ddof: ``var`` and ``std`` divide by the count minus this.
        method: How a quantile between two values is formed, as in ``numpy.quantile``.
        fill: The result outside the mask and for an empty window; by default NaN, or 0 in an integer result.
        bin_width: Texture, ``entropy`` and ``uniformity`` count the bins ``floor(value / bin_width)``; by default,
            distinct values. Texture of floats needs this or ``bins``.
        bin_start: The value whose bin is the grey level 1; by default the least under the mask.
        bins: A number of equal bins from there to the greatest value, in place of ``bin_width``.
        distance: How many voxels apart the pairs of ``glcm`` are, and how far the neighbourhoods of ``ngtdm`` and
            ``ngldm`` reach; by default 1.
        merge_directions: Whether ``glcm`` and ``glrlm`` add up the matrices of all directions, in place of averaging
            their features.
        out: The array to write to, of the result's shape and type, or the path of a file, which gets the input's
            geometry and is returned as a :class:`LazyImage`. For a list of statistics, a dict of them, or a path
            with ``{stat}`` in it.
        overwrite: Whether an existing file is replaced.
        resume: Whether to continue an interrupted job from a :class:`LazyImage` to Zarr.
        levels: ``auto`` or a number gives an OME-Zarr a pyramid.
        device: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
        threads: The number of CPU threads; by default ``VOXLANE_THREADS``, or all cores.
        memory: Working memory beyond the arrays, in bytes or like ``"2G"``; by default 192 to 512 MiB.
        progress: ``True`` prints progress. A function gets ``(done, total)`` in voxels, and cancels by raising.

    Returns:
        An array of the input's shape; for a list of statistics or a family, a dict of them. ``min``, ``max``, ``mode``
        and quantiles that pick an element keep the type. Counts and integer sums are 64-bit integers. The rest are
        float32 for float32 and for integers up to 16 bits, and otherwise float64.

    Raises:
        ValueError, TypeError: An argument is wrong.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, _Options)
    names, window = _texture.names(stat), window_of(radius, size, footprint, spacing, border)
    arguments = (names, _options.rules(options), _arguments.number("cval", cval), *window)
    job: Job = NativeJob(_native.local_job, arguments)
    if _texture.is_among(names, options):
        job = _texture.MapsJob(arguments, _texture.Texture.of(options))
    call = Call(job, options, "array", lambda: NativeJob(_native.local_job, (["max"], DEFAULT_RULES, 1, *window)))
    return _dispatch.run(call, array, names, isinstance(stat, str) and len(names) == 1, out, (footprint,))
