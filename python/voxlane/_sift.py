"""SIFT keypoints and descriptors, and matching them."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _dispatch, _native, _options
from ._arrays import ArrayLike
from ._call import Call, table_of
from ._features import Features, descriptor_rows
from ._job import NativeJob
from ._options import Limits, Shared


def _run(image: Any, mask: Any, options: Shared, scales: tuple[Any, ...], *own: Any) -> Any:
    """``scales`` are the keywords that finding and describing share."""
    _options.check(options, Shared)
    levels, sigma, root, intensity_range = scales
    ends = None if intensity_range is None else _arguments.numbers("intensity_range", intensity_range)
    if ends is not None and len(ends) != 2:
        raise ValueError(f"intensity_range: {intensity_range!r} is no pair; pass (black, white)")
    octave = _arguments.integer("levels", levels, 1), _arguments.number("sigma", sigma)
    job = NativeJob(_native.sift_job, (octave, bool(root), ends, *own))
    return _dispatch.run(Call(job, options, "image", takes_mask=False), image, mask=mask)


def sift(
    image: ArrayLike,
    max_features: int | None = None,
    *,
    levels: int = 3,
    sigma: float = 1.6,
    contrast_threshold: float = 0.04,
    edge_threshold: float = 10.0,
    root: bool = False,
    mask: ArrayLike | None = None,
    intensity_range: tuple[float, float] | None = None,
    **options: Unpack[Shared],
) -> Any:
    """Find SIFT keypoints and their descriptors, as OpenCV does with ``enable_precise_upscale=True``.

    Args:
        image: An array ``(..., y, x)``, an image or a path. A last axis with at most 4 entries holds the channels.
            Colour is taken to be RGB, and is converted to grey.
        max_features: Keep only this many of the strongest keypoints of each frame. By default all are kept.
        levels: The number of levels that are searched in each octave, from 1 to 8.
        sigma: The blur of each octave's first level, from 0.5 to 8.
        contrast_threshold: Keypoints whose response is below ``contrast_threshold / levels`` are dropped.
        edge_threshold: A point whose ratio of principal curvatures reaches this lies on an edge, and is dropped.
        root: If true, the descriptors are RootSIFT.
        mask: Keep only keypoints whose nearest pixel is true in this mask.
        intensity_range: The values of black and white, to which pixels are clipped. By default floats run from 0 to 1.
            Integers run from 0 to the top of the bit depth that the frames use, such as 4095 for 12 bits, ignoring hot
            pixels.

    Keyword Args:
        channel_axis: The axis of the channels. For an :class:`Image` the default is its ``c``.

    Shared keywords:
        ``axes``, ``ignore_geometry``, ``device``, ``threads``, ``memory`` and ``progress`` are explained in
        :mod:`voxlane`.

    Returns:
        :class:`Features` in host memory, with the strongest first. For a stack, it is a list with the features of each
        frame.

    Raises:
        ValueError: An argument has a wrong value.
        TypeError: An argument has a wrong type.
        RuntimeError: The device is missing or has failed.
    """
    thresholds = (
        _arguments.number("contrast_threshold", contrast_threshold),
        _arguments.number("edge_threshold", edge_threshold),
    )
    most = None if max_features is None else _arguments.integer("max_features", max_features, 1, 2**63)
    return _run(image, mask, options, (levels, sigma, root, intensity_range), thresholds, most, None)


def sift_describe(
    image: ArrayLike,
    features: Features,
    *,
    levels: int = 3,
    sigma: float = 1.6,
    root: bool = False,
    intensity_range: tuple[float, float] | None = None,
    **options: Unpack[Shared],
) -> Any:
    """Compute SIFT descriptors at keypoints that you already have.

    ``levels``, ``sigma``, ``root`` and ``intensity_range`` are as in :func:`sift`.

    Args:
        image: The picture, as in :func:`sift`.
        features: The keypoints. The size of each decides which level of the pyramid describes it.

    Shared keywords:
        ``axes``, ``channel_axis``, ``ignore_geometry``, ``levels``, ``device``, ``threads``, ``memory`` and
        ``progress`` are explained in :mod:`voxlane`.

    Returns:
        :class:`Features` with the same keypoints in the same order, and their descriptors in ``image``. For a stack, it
        is a list with the features of each frame.
    """
    if not isinstance(features, Features):
        kind = type(features).__name__
        raise TypeError(f"features: it is of type {kind}; pass Features(y, x, size) or Features.from_opencv(keypoints)")
    return _run(image, None, options, (levels, sigma, root, intensity_range), None, None, features._points)


def _descriptors(name: str, value: Any) -> NDArray[np.uint8]:
    if isinstance(value, list) and value and isinstance(value[0], Features):
        raise TypeError(f"{name}: it has the features of {len(value)} frames; pass those of one")
    if not isinstance(value, Features):
        return descriptor_rows(name, value)
    if len(value) and not (value.descriptors[0].any() or value.descriptors.any()):
        raise ValueError(f"{name}: its descriptors are all 0; pass what sift or sift_describe gives")
    return value.descriptors


def match(
    a: Features | ArrayLike,
    b: Features | ArrayLike,
    ratio: float | None = 0.8,
    *,
    cross_check: bool = False,
    **options: Unpack[Limits],
) -> dict[str, NDArray[Any]]:
    """Pair each descriptor of ``a`` with its exact nearest neighbour in ``b``. The lowest index wins a tie.

    Args:
        a: :class:`Features`, or an array ``(n, 128)`` of whole numbers from 0 to 255, such as OpenCV's descriptors.
        b: The descriptors to search, in either form.
        ratio: Lowe's ratio test: keep a pair only if its distance is less than ``ratio`` times the distance to the
            second nearest neighbour. ``None`` keeps all pairs.
        cross_check: If true, keep a pair only if each is the other's nearest neighbour.

    Shared keywords:
        ``device``, ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.

    Returns:
        A table with the indices ``a`` and ``b`` of each pair and their Euclidean ``distance``, sorted by ``a``.

    Raises:
        ValueError: An argument has a wrong value.
        TypeError: An argument has a wrong type.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, Limits)
    lists, share = (
        [_descriptors("a", a), _descriptors("b", b)],
        None if ratio is None else _arguments.number("ratio", ratio),
    )
    return table_of(_native.match_descriptors(lists, share, bool(cross_check), _options.settings(options)))
