"""Voxlane's images as napari's layers."""

import itertools
import json
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pint
from numpy.typing import DTypeLike, NDArray

import voxlane as vl

AnyImage: TypeAlias = vl.Image | vl.LazyImage
LayerData: TypeAlias = tuple[Any, dict[str, Any], str]
"""The voxels, the keywords and the kind of a layer."""

IMAGE = "voxlane"
"""The key in a layer's metadata for the image that it shows."""
SPATIAL = "zyx"


class Grid(NamedTuple):
    """Where an image's voxels lie in the viewer, by the keywords of a layer."""

    axis_labels: tuple[str, ...]
    scale: tuple[float, ...]
    translate: tuple[float, ...]
    units: tuple[pint.Unit, ...]


class Channel(NamedTuple):
    name: str
    colormap: str


class Paintable:
    """Labels that stay in their file until they are first painted on, and are then a copy in memory."""

    def __init__(self, image: vl.LazyImage) -> None:
        self.image: AnyImage = image
        self.shape, self.ndim, self.size = image.shape, image.ndim, image.size
        self.dtype = np.dtype(np.uint8) if image.dtype == bool else image.dtype

    def _in_memory(self) -> vl.Image:
        if isinstance(self.image, vl.LazyImage):
            self.image = self.image.read().astype(self.dtype, copy=False)
        return self.image

    def __getitem__(self, key: Any) -> Any:
        # Only the tools that paint index with arrays.
        is_scattered = isinstance(key, tuple) and any(np.ndim(part) for part in key)
        return (self._in_memory() if is_scattered else self.image)[key].astype(self.dtype, copy=False)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._in_memory()[key] = value

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self[...], dtype, copy=bool(copy))


def _signed_steps(image: AnyImage) -> NDArray[np.float64]:
    """The spacing along x, y and z, which is negative where an axis runs against the world's nearest one."""
    assert image.affine is not None
    columns, spacing = image.affine[:3, :3], dict(zip(image.axes, image.spacing, strict=True))
    signs = np.where(columns[abs(columns).argmax(0), range(3)] < 0, -1, 1)
    return np.asarray(signs * [spacing.get(letter, 1.0) for letter in "xyz"])


def is_turned(image: AnyImage) -> bool:
    """Whether its axes are tilted, sheared or swapped against the world's, which napari cannot slice."""
    if image.affine is None:
        return False
    shown = [number for number, letter in enumerate("xyz") if letter in image.axes]
    return not np.allclose((image.affine[:3, :3] / _signed_steps(image))[:, shown], np.eye(3)[:, shown], atol=1e-4)


def _unit(name: str | None) -> pint.Unit:
    registry = pint.get_application_registry()  # type: ignore[no-untyped-call]
    unit: pint.Unit = registry.Unit(name if name and name.isalpha() and name in registry else "pixel")
    return unit


def grid_of(image: AnyImage, is_rgb: bool = False) -> Grid:
    """In the world's coordinates; for a turned image, in coordinates that are turned with it."""
    steps, origin = {}, {}
    if image.affine is not None:
        signed = _signed_steps(image)
        index = np.linalg.lstsq(image.affine[:3, :3] / signed, image.affine[:3, 3], rcond=None)[0]
        steps, origin = dict(zip("xyz", signed, strict=True)), dict(zip("xyz", index, strict=True))
    units = {"t": image.time_unit, **dict.fromkeys(SPATIAL, image.unit)}
    letters = image.axes[:-1] if is_rgb else image.axes
    return Grid(
        tuple(letters),
        tuple(float(steps.get(letter, step)) for letter, step in zip(letters, image.spacing, strict=False)),
        tuple(float(origin.get(letter, 0)) for letter in letters),
        tuple(_unit(units.get(letter)) for letter in letters),
    )


def _details(image: AnyImage) -> dict[str, Any]:
    """What its file says besides the geometry."""
    details: dict[str, Any] = json.loads(image._details or "{}")
    return details


def is_segmentation(image: AnyImage) -> bool:
    """Whether its file declares it one, as those of DICOM and Slicer do."""
    return bool(_details(image).get("keeps_to_its_slices"))


def channels_of(image: AnyImage) -> list[Channel]:
    """With the names and colours that its file gives them, or else with numbers and colours that tell them apart."""
    count = image.shape[image.axes.index("c")]
    usual = {1: ["gray"], 2: ["magenta", "green"]}.get(count, ["red", "green", "blue", "magenta", "cyan", "yellow"])
    stated = _details(image).get("channels") or [(None, None)] * count
    return [
        Channel(name or f"c={number}", f"#{bytes(color).hex()}" if color and any(color) else colormap)
        for number, ((name, color), colormap) in enumerate(zip(stated, itertools.cycle(usual), strict=False))
    ]


def placed_as(layer: Any) -> dict[str, Any]:
    """The keywords that put another layer exactly on this one."""
    names = "axis_labels", "scale", "translate", "rotate", "shear", "units"
    return {"affine": layer.affine.affine_matrix, **{name: getattr(layer, name) for name in names}}


def result_layers(result: vl.Image, name: str, kind: str, placed: dict[str, Any]) -> list[LayerData]:
    """The layer for a result on the grid ``placed``, or one for each colour if the input was RGB."""
    if result.ndim == len(placed["scale"]):
        parts: list[tuple[vl.Image, str, dict[str, Any]]] = [(result, name, {})]
    else:
        parts = []
        for number, color in enumerate(["red", "green", "blue"]):
            look = {"colormap": color, "blending": "additive" if number else "translucent"} if kind == "image" else {}
            parts.append((result.sel(c=number), f"{name} {color}", look))
    shared = {**placed, "rgb": False} if kind == "image" else placed
    return [
        (part.data, {"name": title, "metadata": {IMAGE: part}, **shared, **look}, kind) for part, title, look in parts
    ]
