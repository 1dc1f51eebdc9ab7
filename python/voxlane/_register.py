"""Finding the map between two pictures, and moving pictures by one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _dispatch, _native, _options
from ._arguments import Interpolation, Path
from ._arrays import ArrayLike, to_host
from ._call import Call, interpolating
from ._features import Features
from ._image import Image, Placed
from ._job import NativeJob
from ._lazy import ImageLike, LazyImage
from ._options import Filtering, Shared

Model: TypeAlias = Literal["translation", "rigid", "similarity", "affine", "homography"]


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """The transform between two pictures that :func:`estimate` found, with the matches that support it."""

    matrix: NDArray[np.float64]
    """The 3x3 matrix that takes ``(y, x, 1)`` in the first picture to homogeneous coordinates in the second."""
    a: NDArray[np.float64]
    """The ``(y, x)`` of each match in the first picture."""
    b: NDArray[np.float64]
    """The ``(y, x)`` of each match in the second picture."""
    inliers: NDArray[np.bool_]
    """Whether each match agrees with the matrix."""
    error: float
    """The root mean square error of the inliers, in pixels of the second picture."""

    @classmethod
    def _of(cls, matrix: Any, matches: Any, inliers: Any, error: float) -> "Estimate":
        places = np.asarray(matches)
        return cls(np.array(matrix), places[:, :2], places[:, 2:], np.asarray(inliers).ravel(), error)

    def __repr__(self) -> str:
        return f"Estimate({self.inliers.sum()} of {len(self.inliers)} matches agree, to {self.error:.2g} pixels)"


def _first(value: Any) -> Any:
    """The first item of nested lists."""
    return _first(value[0]) if isinstance(value, list | tuple) and value else value


def _are_points(value: Any) -> bool:
    """No picture is two pixels wide."""
    if isinstance(value, list | tuple):
        return np.isscalar(_first(value)) and np.shape(value[0]) == (2,)
    return not isinstance(value, Placed) and tuple(getattr(value, "shape", ()))[1:] == (2,)


def _features(name: str, value: Any, options: Shared) -> Any:
    if isinstance(_first(value), Features):
        return value
    return _dispatch.run(Call(NativeJob(_native.landmarks_job, ()), options, name, takes_mask=False), value)


def _of_frames(fit: Callable[[Features, Features], Estimate], a: Any, b: Any, index: tuple[int, ...] = ()) -> Any:
    """An estimate for each frame of nested lists of features. Those of a single picture serve every frame."""
    if isinstance(a, Features) and isinstance(b, Features):
        try:
            return fit(a, b)
        except ValueError as error:
            if index:
                raise ValueError(f"frame {', '.join(map(str, index))}: {error}") from None
            raise
    counts = {len(side) for side in (a, b) if not isinstance(side, Features)}
    if len(counts) > 1:
        raise ValueError(f"b: it has {len(b)} frames, and a has {len(a)}; pass one picture, or one for each frame")
    frames = [[side if isinstance(side, Features) else side[i] for side in (a, b)] for i in range(counts.pop())]
    return [_of_frames(fit, first, second, (*index, i)) for i, (first, second) in enumerate(frames)]


def estimate(
    a: ArrayLike | Features,
    b: ArrayLike | Features,
    model: Model = "homography",
    *,
    max_error: float = 3.0,
    seed: int = 0,
    **options: Unpack[Shared],
) -> Any:
    """Find the transform that aligns the picture ``a`` with the picture ``b``, from matching keypoints.

    Args:
        a: The picture to move, in any form that :func:`sift` takes and with any range of values, or its
            :class:`Features`. It may also be a video or a list of features. An array ``(n, 2)`` is taken for points
            ``(y, x)`` that are already paired with those of ``b``.
        b: The reference, in any of the same forms.
        model: ``"translation"`` only shifts, ``"rigid"`` also rotates, ``"similarity"`` also scales, and ``"affine"``
            also stretches and shears. ``"homography"`` adds perspective, for two views of a plane or two views from one
            place.
        max_error: The greatest distance of an inlier from where the transform puts it, in pixels of ``b``.
        seed: The seed of RANSAC's random samples. The same seed gives the same result.

    Shared keywords:
        ``axes``, ``channel_axis``, ``ignore_geometry``, ``device``, ``threads``, ``memory`` and ``progress`` are
        explained in :mod:`voxlane`.

    Returns:
        An :class:`Estimate`, which :func:`warp` applies. For a video, it is a list with one for each frame.

    Raises:
        ValueError: The pictures do not match, the model does not suit them, or an argument has a wrong value.
        TypeError: An argument has a wrong type.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, Shared)
    fitter = _native.Fitter(
        _arguments.text("model", model),
        _arguments.number("max_error", max_error),
        _arguments.integer("seed", seed, 0, 2**64),
    )
    settings = _options.settings({**options, "progress": None})
    if _are_points(a) != _are_points(b):
        raise TypeError(
            f"{'b' if _are_points(a) else 'a'}: the other is points; pass an array (n, 2) of their partners"
        )
    if _are_points(a):
        points: list[Any] = [np.ascontiguousarray(to_host(*side), np.float64) for side in [("a", a), ("b", b)]]
        return Estimate._of(*fitter.of_points(points, settings))

    def fit(*sides: Features) -> Estimate:
        return Estimate._of(*fitter.of_features([[side._points, side._descriptors] for side in sides], settings))

    return _of_frames(fit, _features("a", a, options), _features("b", b, options))


def _matrices(value: Any) -> Any:
    if isinstance(value, Estimate):
        return value.matrix
    return [_matrices(one) for one in value] if isinstance(_first(value), Estimate) else value


class _Warping(Filtering, total=False):
    like: ImageLike | None
    interpolation: Interpolation
    keep_type: bool


_Shape: TypeAlias = Sequence[int] | None


@overload
def warp(
    image: NDArray[Any], matrix: ArrayLike, shape: _Shape = None, *, out: None = None, **keywords: Unpack[_Warping]
) -> NDArray[Any]: ...
@overload
def warp(
    image: ImageLike, matrix: ArrayLike, shape: _Shape = None, *, out: None = None, **keywords: Unpack[_Warping]
) -> Image: ...
@overload
def warp(
    image: ArrayLike, matrix: ArrayLike, shape: _Shape = None, *, out: Path, **keywords: Unpack[_Warping]
) -> LazyImage: ...
@overload
def warp(
    image: ArrayLike, matrix: ArrayLike, shape: _Shape = None, *, out: Any = None, **keywords: Unpack[_Warping]
) -> Any: ...
def warp(
    image: ArrayLike,
    matrix: ArrayLike,
    shape: _Shape = None,
    *,
    like: ImageLike | None = None,
    interpolation: Interpolation = "linear",
    keep_type: bool = False,
    out: Any = None,
    **options: Unpack[Filtering],
) -> Any:
    """Transform each frame of an image by an affine matrix or a homography.

    Args:
        image: The pictures or volumes: an array, an image or a path. All channels move alike.
        matrix: An :class:`Estimate`, or the matrix that takes a pixel's ``(y, x, 1)`` to its place in the result. Its
            shape is ``(2, 3)`` or ``(3, 3)``, and for volumes ``(3, 4)`` or ``(4, 4)``. A stack or a list of them gives
            each frame its own.
        shape: The shape of the result's frames. The shape of a colour picture of that size serves too. By default the
            result has the input's shape and geometry.
        like: In place of ``shape``, an image whose size and geometry the frames get. Its pixels are not read.
        interpolation: ``"nearest"`` keeps the type, and suits labels. ``"linear"`` and ``"cubic"`` (Catmull-Rom) give
            floats.
        keep_type: If true, integers keep their type with any interpolation. They are rounded, and clipped to its range.

    Keyword Args:
        fill: The result more than half a pixel outside the image, and behind a homography's horizon. The default is
            NaN, or 0 in an integer result.

    Shared keywords:
        ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``nan``, ``out``, ``overwrite``, ``resume``,
        ``levels``, ``device``, ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.

    Returns:
        The transformed array or image.

    Raises:
        ValueError: An argument has a wrong value.
        TypeError: An argument has a wrong type.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, Filtering)
    if shape is not None and like is not None:
        raise TypeError("warp: got shape= and like=, which both give the result's grid; give either")
    model = _dispatch.opened("like", like)
    if not (model is None or isinstance(model, Placed)):
        raise TypeError(f"like: a {type(model).__name__} has no geometry; pass an image or a path, or give shape=")
    arguments = (
        to_host("matrix", _matrices(matrix)).astype(np.float64),
        None if shape is None else _arguments.integers("shape", shape, 0, 2**63),
        None if model is None else model._outline,
        _arguments.text("interpolation", interpolation),
        bool(keep_type),
    )
    call = interpolating(_native.warp_job, arguments, options)
    return _dispatch.run(call, image, ["warp"], True, out, spared=(model,))
