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
    """Find and describe SIFT keypoints, as OpenCV does with ``enable_precise_upscale=True``.

    Args:
        image: An array ``(..., y, x)``, or ``(..., y, x, channel)`` if its last axis has at most 4 entries, of any
            kind that :func:`local` takes. Colour is RGB, and is made grey.
        max_features: Keep only so many of the strongest of each frame.
        levels: The levels in which an octave is searched, 1 to 8.
        sigma: The blur of each octave's first level, 0.5 to 8.
        contrast_threshold: The least response times ``levels``.
        edge_threshold: The ratio of curvatures from which a point counts as an edge, and is dropped.
        root: Whether the descriptors are RootSIFT.
        mask: Keep only keypoints whose nearest pixel is true in it.
        intensity_range: The values of black and white, to which pixels are clipped. By default integers run from 0
            to the largest value of the bits that the frames use, hot pixels aside, and floats from 0 to 1.
        channel_axis: The axis of the channels; by default an :class:`Image`'s ``c``.
        axes, ignore_geometry, device, threads, memory: As in :func:`local`.
        progress: As in :func:`local`, in frames.

    Returns:
        :class:`Features` in host memory, the strongest first; for leading axes, lists of them, one for each frame.

    Raises:
        ValueError, TypeError: An argument is wrong.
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
    """Give the keypoints of ``features``, in their order, with their descriptors in ``image``.

    The level that is read follows from a point's size. The other arguments and the result are as in :func:`sift`.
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
    """Pair each descriptor of ``a`` with its exact nearest neighbour in ``b``; the lowest index wins a tie.

    Args:
        a, b: :class:`Features`, or arrays ``(n, 128)`` of whole numbers from 0 to 255, such as OpenCV's descriptors.
        ratio: Keep a pair only if its distance is less than this share of that to the second nearest; None keeps all.
        cross_check: Whether to keep a pair only if each is the other's nearest.
        device, threads, memory, progress: As in :func:`local`.

    Returns:
        A dict of equally long NumPy arrays, sorted by ``a``: the indices ``a`` and ``b``, and the Euclidean
        ``distance``.

    Raises:
        ValueError, TypeError: An argument is wrong.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, Limits)
    lists, share = (
        [_descriptors("a", a), _descriptors("b", b)],
        None if ratio is None else _arguments.number("ratio", ratio),
    )
    return table_of(_native.match_descriptors(lists, share, bool(cross_check), _options.settings(options)))
