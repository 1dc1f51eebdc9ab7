"""napari's layers, from any reader, as the images that Voxlane's jobs take."""

import dataclasses
from typing import Any

import numpy as np
from napari.utils.transforms import CompositeAffine
from numpy.typing import NDArray

import voxlane as vl

from ._layers import IMAGE, SPATIAL, AnyImage, Paintable, grid_of

_LETTERS = {
    **{letter: letter for letter in "qtczyx"},
    **dict.fromkeys(["time", "frame"], "t"),
    **dict.fromkeys(["ch", "channel", "channels", "band"], "c"),
}


class _Boxes:
    """An array of Dask or xarray that a job reads box by box, which gives it progress and a way to be cancelled."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.chunks = array.chunks and tuple(map(max, array.chunks))

    def __getitem__(self, box: tuple[slice, ...]) -> Any:
        return self.array[box]


def _is_number(label: str) -> bool:
    """Whether it is what napari calls an axis without a name."""
    return label.lstrip("-").isdigit()


def letters_of(layer: Any, viewer: Any) -> str:
    """What its axes are, by their names in the layer or else on the sliders, and by their units.

    As in a bare array, the last three of the rest are spatial.
    """
    labels = layer.axis_labels
    if all(map(_is_number, labels)):
        labels = viewer.dims.axis_labels[-layer.ndim :]
    letters = [
        _LETTERS.get(label.lower()) or ("t" if unit.is_compatible_with("second") else None)
        for label, unit in zip(labels, layer.units, strict=True)
    ]
    free = [letter for letter in SPATIAL if letter not in letters]
    names_space = len(free) < len(SPATIAL)
    for axis in reversed(range(layer.ndim)):
        if letters[axis] is None and free and (_is_number(labels[axis]) or not names_space):
            letters[axis] = free.pop()
    return "".join(letter or "q" for letter in letters)


def matrix_of(layer: Any) -> NDArray[np.float64]:
    """The homogeneous matrix from its indices to the viewer's coordinates, in its own units."""
    own = CompositeAffine(layer.scale, layer.translate, rotate=layer.rotate, shear=layer.shear, ndim=layer.ndim)
    return np.asarray(layer.affine.affine_matrix @ own.affine_matrix)


def _is_rgb(layer: Any) -> bool:
    return getattr(layer, "rgb", False)


def _finest(layer: Any) -> Any:
    data = layer.data[0] if layer.multiscale else layer.data
    return data.image if isinstance(data, Paintable) else data


def _voxels(layer: Any) -> Any:
    data = _finest(layer)
    if isinstance(data, vl.Image):
        return data.data
    return _Boxes(data) if hasattr(data, "__dask_graph__") else data


def _shown_image(layer: Any, letters: str) -> AnyImage | None:
    """The image that the layer was made of, with all that its file says, unless the layer has been moved since."""
    image, data = layer.metadata.get(IMAGE), _finest(layer)
    if image is None or image.shape != data.shape:
        return None
    grid, matrix = grid_of(image, _is_rgb(layer)), matrix_of(layer)
    if grid.axis_labels != tuple(letters) or grid.units != tuple(layer.units):
        return None
    if not np.array_equal(matrix[:-1], np.column_stack([np.diag(grid.scale), grid.translate])):
        return None
    if isinstance(image, vl.Image):
        return dataclasses.replace(image, data=_voxels(layer))
    return data if isinstance(data, AnyImage) else None


def _with_layers_grid(layer: Any, letters: str) -> vl.Image:
    matrix, units = matrix_of(layer), layer.units
    spatial = [axis for axis, letter in enumerate(letters[: layer.ndim]) if letter in SPATIAL]
    unit = units[spatial[-1]] if spatial else None
    if unit is None or unit == "pixel" or not all(units[axis].is_compatible_with(unit) for axis in spatial):
        unit = None
    else:
        matrix[spatial] *= [[(1.0 * units[axis]).m_as(unit)] for axis in spatial]
    spacing = np.linalg.norm(matrix[:-1, :-1], axis=0).tolist()

    affine, places = np.eye(4), ["xyz".index(letters[axis]) for axis in spatial]
    affine[np.ix_(places, [*places, 3])] = matrix[np.ix_(spatial, [*spatial, -1])]
    times = [own for own, letter in zip(units, letters, strict=False) if letter == "t" and own.is_compatible_with("s")]
    return vl.Image(
        _voxels(layer),
        letters + "c" * _is_rgb(layer),
        (*spacing, *[1.0] * _is_rgb(layer)),
        None if unit is None else str(unit),
        time_unit=str(times[0]) if times else None,
        affine=None if np.array_equal(affine, np.diag(abs(affine.diagonal()))) else affine,
    )


def image_of(layer: Any, letters: str) -> AnyImage:
    """Its finest level with its geometry. Nothing is read or copied."""
    image = _shown_image(layer, letters)
    return _with_layers_grid(layer, letters) if image is None else image


def labels_of(layer: Any, on: Any, viewer: Any) -> AnyImage:
    """A layer as the labels for the image layer ``on``."""
    letters = letters_of(layer, viewer)
    if (image := _shown_image(layer, letters)) is not None:
        return image
    last = slice(-layer.ndim - 1, None)
    has_its_place = tuple(layer.units) == on.units[-layer.ndim :]
    if has_its_place and np.array_equal(matrix_of(layer), matrix_of(on)[last, last]):
        # They were drawn on it, and so have its geometry, of which the viewer may show only a part.
        return vl.Image(_voxels(layer), letters_of(on, viewer)[-layer.ndim :], (1.0,) * layer.ndim)
    return _with_layers_grid(layer, letters)
