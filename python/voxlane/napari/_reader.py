"""Opens files as layers that read only what is shown."""

import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import numpy as np

import voxlane as vl

from ._layers import IMAGE, SPATIAL, LayerData, Paintable, channels_of, grid_of, is_segmentation, is_turned

_NAME_OF_LABELS = re.compile(r"(^|[\W_])(labels?|masks?|seg|segmentation)[-_\d]*$", re.IGNORECASE)
_ENDINGS = re.compile(r"(\.ome)?\.[a-z]\w*(\.gz|\.zip)?$", re.IGNORECASE)
_SCANS = ("NIfTI", "DICOM", "NRRD", "MetaImage")
"""The formats whose axes are a patient's."""
_MOST_CHANNELS = 16
"""More than these, as in a spectrum, get a slider."""


def _is_rgb(image: vl.LazyImage) -> bool:
    is_picture = image.axes.endswith("yxc") and image.shape[-1] in (3, 4) and image.dtype in (np.uint8, np.uint16)
    return is_picture and channels_of(image)[0].name == "c=0"


def _contrast_limits(image: vl.LazyImage, is_rgb: bool) -> tuple[float, float]:
    """Those of the middle slice, which the viewer shows first."""
    if is_rgb:
        return 0, np.iinfo(image.dtype).max
    values = image[tuple((length - 1) // 2 for length in image.shape[:-2])]
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    return (low, high) if low < high else (min(low, 0), max(high, 1))


def _layer(levels: list[vl.LazyImage], is_labels: bool, **keywords: Any) -> LayerData:
    image, is_rgb = levels[0], _is_rgb(levels[0])
    keywords |= {**grid_of(image, is_rgb)._asdict(), "multiscale": len(levels) > 1, "metadata": {IMAGE: image}}
    if not is_labels:
        keywords |= {"rgb": is_rgb, "contrast_limits": _contrast_limits(levels[-1], is_rgb)}
    data = [Paintable(level) if is_labels else level for level in levels]
    return data if len(data) > 1 else data[0], keywords, "labels" if is_labels else "image"


def _open_levels(path: str | os.PathLike[str], **options: Any) -> list[vl.LazyImage]:
    """All levels of a pyramid, unless the options choose one."""
    first = vl.open(path, **options)
    coarser = range(1, 1 if "level" in options else first.levels)
    return [first, *(vl.open(path, level=level, **options) for level in coarser)]


def _holds_labels(path: Path, name: str, **options: Any) -> bool:
    """Whether its name or its format says so, and its values are integers."""
    is_within_zarr = path.parent.name == "labels" and path.parent.parent.suffix == ".zarr"
    may_declare_it = path.name.lower().endswith((".nrrd", ".nhdr", ".dcm"))
    is_named_so = is_within_zarr or _NAME_OF_LABELS.search(name)
    if not (is_named_so or may_declare_it):
        return False
    try:
        image = vl.open(path, labels=True, **options)
    except ValueError:
        # Segments that overlap still open as channels.
        return False
    return bool(is_named_so or is_segmentation(image)) and image.dtype.kind in "biu" and not _is_rgb(image)


def _layers(path: str | os.PathLike[str], labels: bool | None = None, **options: Any) -> list[LayerData]:
    place = Path(os.path.abspath(path))
    name = _ENDINGS.sub("", place.name) or place.name
    is_labels = _holds_labels(place, name, **options) if labels is None else labels
    levels = _open_levels(path, labels=is_labels, **options)
    image = levels[0]
    if is_turned(image):
        warnings.warn(
            f"{place.name}: its axes are turned against the world's, so it is shown along its own and overlays only "
            "files that are turned alike; lay others on it with voxlane resample --like",
            stacklevel=1,
        )
    channels = channels_of(image) if "c" in image.axes and image.ndim > 2 and not _is_rgb(image) else []
    if not channels or (len(channels) > _MOST_CHANNELS and "c" in image.axes[:-2]):
        return [_layer(levels, is_labels, name=name)]
    layers = []
    for number, channel in enumerate(channels):
        look = {} if is_labels else {"colormap": channel.colormap, "blending": "additive"}
        title = f"{name} {channel.name}"
        layers.append(_layer([level.sel(c=number) for level in levels], is_labels, name=title, **look))
    return layers


def _face(viewer: Any, layer: LayerData) -> None:
    """Turn an empty viewer to show a scan as radiologists do and a map with north up, until it is empty again."""
    _, keywords, _ = layer
    image = keywords["metadata"][IMAGE]
    steps = {letter: step for letter, step in zip(image.axes, keywords["scale"], strict=False) if letter in SPATIAL}
    is_scan = image.affine is not None and image.format.startswith(_SCANS)
    is_up, is_left = (is_scan or steps.get(letter, 1) < 0 for letter in "yx")
    if len(viewer.layers) or not (is_up or is_left):
        return
    camera = viewer.scene.camera
    before = camera.orientation2d
    camera.orientation2d = "up" if is_up else "down", "left" if is_left else "right"

    def turn_back() -> None:
        if not len(viewer.layers):
            camera.orientation2d = before
            viewer.layers.events.removed.disconnect(turn_back)

    viewer.layers.events.removed.connect(turn_back)


def open(viewer: Any, path: str | os.PathLike[str], **options: Any) -> list[Any]:
    """Add a file to a napari viewer, as its File menu does, but with a choice of what to take from it.

    Args:
        viewer: A ``napari.Viewer``.
        path, series, level, shape, dtype, offset, color: As in :func:`voxlane.open`.
        labels: Whether it becomes a labels layer. By default its name and its format decide.

    Returns:
        The new layers, one for each channel.
    """
    layers = _layers(path, **options)
    _face(viewer, layers[0])
    return [viewer.add_layer(napari.layers.Layer.create(*layer)) for layer in layers]


def _read(path: str | list[str]) -> list[LayerData]:
    if not isinstance(path, str):
        raise ValueError(f"{path[0]}: Voxlane does not stack chosen files; open their folder instead")
    layers = _layers(path)
    if (viewer := napari.current_viewer()) is not None:
        _face(viewer, layers[0])
    return layers


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]]:
    """Accepts every path, so that a file which cannot be opened gives Voxlane's own error."""
    return _read
