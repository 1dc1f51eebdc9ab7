"""SIFT keypoints and descriptors, and matching them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _native
from ._arguments import Progress
from ._arrays import ArrayLike, describe, gpu_of, to_host
from ._features import Features, descriptor_rows
from ._image import Image
from ._lazy import LazyImage
from ._places import Host, place_of


def _scales(levels: object, sigma: object) -> tuple[int, float]:
    return _arguments.integer("levels", levels, 1), _arguments.number("sigma", sigma)


def _grey(image: Any, intensity_range: Any, channel_axis: Any) -> tuple[list[float] | None, int | None]:
    """The values of black and white, and the axis of the channels."""
    ends = None if intensity_range is None else _arguments.numbers("intensity_range", intensity_range)
    if ends is not None and len(ends) != 2:
        raise ValueError(f"intensity_range: {intensity_range!r} is no pair; pass (black, white)")
    letters = image.axes if isinstance(image, Image | LazyImage) else ""
    if {"y", "x"} <= set(letters) and not letters.replace("c", "").endswith("yx"):
        raise ValueError(f"image: its axes are {letters}; transpose its data so that y and x come last")
    if channel_axis is not None:
        return ends, _arguments.integer("channel_axis", channel_axis, -(2**31))
    return ends, letters.index("c") if "c" in letters else None


def _nested(frames: list[Features], batch: Sequence[int]) -> Any:
    if not batch:
        return frames[0]
    each = math.prod(batch[1:])
    return [_nested(frames[i * each : (i + 1) * each], batch[1:]) for i in range(batch[0])]


def _run(job: _native.SiftJob, image: Any, mask: Any, given: Features | None, settings: _native.Settings) -> Any:
    place, host = place_of(image), Host()
    source = place.input("image", image)
    where = host.mask(mask if gpu_of(mask) is None else to_host("mask", mask))
    points = None if given is None else describe(given._points)
    batch, frames = job.run(None if isinstance(place, Host) else place.queue, source, where, points, settings)
    return _nested([Features._of(*arrays) for arrays in frames], batch)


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
    channel_axis: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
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
        device, threads, memory: As in :func:`local`.
        progress: As in :func:`local`, in frames.

    Returns:
        :class:`Features` in host memory, the strongest first; for leading axes, lists of them, one for each frame.

    Raises:
        ValueError, TypeError: An argument is wrong.
        RuntimeError: The device is missing or has failed.
    """
    job = _native.SiftJob(
        _scales(levels, sigma),
        (
            _arguments.number("contrast_threshold", contrast_threshold),
            _arguments.number("edge_threshold", edge_threshold),
        ),
        None if max_features is None else _arguments.integer("max_features", max_features, 1, 2**63),
        bool(root),
        *_grey(image, intensity_range, channel_axis),
    )
    return _run(job, image, mask, None, _arguments.settings(device, threads, memory, progress))


def sift_describe(
    image: ArrayLike,
    features: Features,
    *,
    levels: int = 3,
    sigma: float = 1.6,
    root: bool = False,
    intensity_range: tuple[float, float] | None = None,
    channel_axis: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> Any:
    """Give the keypoints of ``features``, in their order, with their descriptors in ``image``.

    The level that is read follows from a point's size. The other arguments and the result are as in :func:`sift`.
    """
    if not isinstance(features, Features):
        kind = type(features).__name__
        raise TypeError(f"features: it is of type {kind}; pass Features(y, x, size) or Features.from_opencv(keypoints)")
    job = _native.SiftJob(_scales(levels, sigma), None, None, bool(root), *_grey(image, intensity_range, channel_axis))
    return _run(job, image, None, features, _arguments.settings(device, threads, memory, progress))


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
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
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
    lists = [_descriptors("a", a), _descriptors("b", b)]
    columns = _native.match_descriptors(
        [describe(rows) for rows in lists],
        None if ratio is None else _arguments.number("ratio", ratio),
        bool(cross_check),
        _arguments.settings(device, threads, memory, progress),
    )
    return {name: np.asarray(column) for name, column in columns}
