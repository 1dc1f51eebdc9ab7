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
        array: The input: an array, an image or a path.
        stat: The name of a statistic, or a list of names, which is faster than separate calls. The statistics are
            ``count``, ``sum``, ``mean``, ``var``, ``std``, ``min``, ``max``, ``range``, ``median``, ``iqr``, the
            percentiles from ``p0`` to ``p100``, ``mad``, ``skew``, ``kurtosis``, ``mode``, ``entropy``, ``uniformity``,
            ``energy``, ``rms``, ``mean_absolute_deviation`` and ``robust_mean_absolute_deviation``. Texture features
            have names such as ``glcm_contrast``. The families ``glcm``, ``glrlm``, ``glszm``, ``ngtdm`` and ``ngldm``
            each stand for all their features.
        radius: The radius of a ball, or one radius for each axis of the window. A number is in the unit of ``spacing``.
            A length such as ``"3mm"`` or ``"5s"`` uses the image's own geometry.
        size: The side of a box in voxels, or one side for each axis of the window. Its centre is at index
            ``size // 2``.
        footprint: An array that is true inside the window. Its centre is at index ``len // 2`` of each axis.
        spacing: The distance between voxels: one value, one for each axis of the array, or one for each axis of the
            window. The default is 1, also for an :class:`Image`, so that a plain radius counts voxels.
        border: What lies beyond the array's edge. With ``"drop"`` nothing does, and windows there hold fewer values.
            The others are SciPy's modes of the same names.
        cval: The value beyond the edge for ``border="constant"``. It must fit the array's type.

    Keyword Args:
        bin_start: For texture, the value whose bin is grey level 1. The default is the lowest value inside the mask.
        bins: For texture, a number of equal bins from ``bin_start`` to the highest value, in place of ``bin_width``.
        distance: How many voxels apart the pairs of ``glcm`` are, and how far the neighbourhoods of ``ngtdm`` and
            ``ngldm`` reach. The default is 1.
        merge_directions: If true, ``glcm`` and ``glrlm`` add up the matrices of all directions. By default the features
            of the directions are averaged.

    Shared keywords:
        ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``nan``, ``fill``, ``ddof``, ``method``,
        ``bin_width``, ``out``, ``overwrite``, ``resume``, ``levels``, ``device``, ``threads``, ``memory`` and
        ``progress`` are explained in :mod:`voxlane`.

    Returns:
        An array or image of the input's shape. For a list of statistics or a family, it is a dict of them by name.

        ``min``, ``max``, ``mode`` and quantiles that pick an element keep the input's type. Counts and sums of integers
        are 64-bit integers. The rest are float32 if the input is float32 or integers of up to 16 bits, and otherwise
        float64.

    Raises:
        ValueError: An argument has a wrong value.
        TypeError: An argument has a wrong type.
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
