"""An image on another grid."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias, Unpack, overload

from . import _arguments, _dispatch, _native, _options
from ._arguments import Interpolation, Path
from ._call import interpolating
from ._image import Image, Placed
from ._lazy import ImageLike, LazyImage
from ._options import Filtering

_Spacing: TypeAlias = float | str | Sequence[float | str] | None


class _Keywords(Filtering, total=False):
    like: ImageLike | None
    spacing: _Spacing
    interpolation: Interpolation
    keep_type: bool


@overload
def resample(image: ImageLike, *, out: Path, **keywords: Unpack[_Keywords]) -> LazyImage: ...
@overload
def resample(image: ImageLike, *, out: Any = None, **keywords: Unpack[_Keywords]) -> Image: ...
@overload
def resample(
    image: ImageLike, like: ImageLike, *, interpolation: Interpolation = "linear", keep_type: bool = False
) -> Image: ...
def resample(
    image: ImageLike,
    like: ImageLike | None = None,
    *,
    spacing: _Spacing = None,
    interpolation: Interpolation = "linear",
    keep_type: bool = False,
    out: Any = None,
    **options: Unpack[Filtering],
) -> Any:
    """Interpolate an image on the grid of another image, or change its voxel size.

    Give either ``like`` or ``spacing``. Channels and time points are kept. An image without an affine is taken to be
    unrotated, with its first voxel at the origin.

    Args:
        image: An :class:`Image`, a :class:`LazyImage` or a path.
        like: The image whose spatial grid the result gets. The two are related by their affines. Its voxels are not
            read.
        spacing: The size of the new voxels, such as ``"1mm"``, or one size for each spatial axis. A number is in the
            image's unit. The new voxels cover the same space, starting from the same corner.
        interpolation: ``"nearest"`` keeps the type, and suits labels. ``"linear"`` and ``"cubic"`` (Catmull-Rom) give
            floats.
        keep_type: If true, integers keep their type with any interpolation. They are rounded, and clipped to its range.

    Keyword Args:
        fill: The result more than half a voxel outside the image. The default is NaN, or 0 in an integer result.

    Shared keywords:
        ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``nan``, ``out``, ``overwrite``, ``resume``,
        ``levels``, ``device``, ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.

    Returns:
        An :class:`Image` on the new grid.

    Raises:
        ValueError: An argument has a wrong value, or the two grids do not overlap.
        TypeError: An argument has a wrong type.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, Filtering)
    if (like is None) == (spacing is None):
        raise TypeError("resample: it needs one new grid; give either like= or spacing=")
    model = _dispatch.opened("like", like)
    for name, value in (("image", image), ("like", model)):
        if not (value is None or isinstance(value, Placed | str | os.PathLike)):
            remedy = "pass a path, an image from voxlane.read, or voxlane.Image(array, axes, spacing)"
            raise TypeError(f"{name}: a {type(value).__name__} has no place in the world; {remedy}")
    steps = [] if spacing is None else _arguments.lengths("spacing", spacing)
    grid = (
        None if model is None else model._outline,
        steps,
        _arguments.text("interpolation", interpolation),
        bool(keep_type),
    )
    call = interpolating(_native.resample_job, grid, options)
    return _dispatch.run(call, image, ["resample"], True, out, spared=(model,))
