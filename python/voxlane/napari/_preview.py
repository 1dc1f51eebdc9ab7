"""Shows the visible slice of a chain."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QMainWindow, QWidget

import voxlane as vl

from ._controls import PREVIEW
from ._images import matrix_of
from ._layers import LayerData, placed_as, result_layers
from ._runner import Progress, Runner

_MOST_PIXELS = 2048 * 2048
"""Of a pyramid's finest level."""


class NoSlice(Exception):
    """Says why there is nothing to preview."""


def visible_box(layer: Any, dims: Any) -> tuple[slice, ...]:
    """The slice of the layer that the viewer shows; of a pyramid, the part of its finest level that is in view."""
    if dims.ndisplay != 2:
        raise NoSlice("The preview needs the 2D view.")
    shape, first = layer.level_shapes[0], dims.ndim - layer.ndim
    shown = [axis - first for axis in dims.order if axis >= first][-2:]
    # As napari slices: in the layer's units, and by the sliders alone.
    units = zip(dims.point[first:], (dims.units or layer.units)[-layer.ndim :], layer.units, strict=True)
    point = np.array([(place * unit).m_as(own) for place, unit, own in units])
    point[shown] = 0
    starts = np.round(np.linalg.solve(matrix_of(layer), [*point, 1])[:-1]).astype(int)
    stops = starts + 1
    starts[shown], stops[shown] = 0, shape[shown]
    if layer.multiscale:
        corners = (layer.corner_pixels + np.array([[0], [1]])) * layer.downsample_factors[layer.data_level]
        starts[shown], stops[shown] = corners[0, shown], np.minimum(np.ceil(corners[1]), shape)[shown]
        if math.prod((stops - starts).tolist()) > _MOST_PIXELS:
            raise NoSlice("Zoom in for a preview, which has the full resolution.")
    if (starts < 0).any() or (stops > shape).any():
        raise NoSlice("The image has no slice here.")
    return tuple(map(slice, starts.tolist(), stops.tolist()))


class Preview:
    """A layer of one slice, which lies on that slice of its source."""

    def __init__(self, viewer: Any, panel: QWidget) -> None:
        self._viewer, self._panel = viewer, panel
        self._canvas: QOpenGLWidget | None = None
        self.runner = Runner(panel)
        self.layers: list[Any] = []
        self._contrast_for: object = None
        viewer.layers.events.removing.connect(self._before_removal)

    def _before_removal(self) -> None:
        # napari 0.10 then flushes its OpenGL commands into whichever context is current. With Mesa that crashes, as
        # when the source is removed from under a layer of one slice.
        if self._canvas is not None:
            self._canvas.makeCurrent()

    @property
    def is_removed(self) -> bool:
        """Whether the user has taken it from the viewer."""
        return any(layer not in self._viewer.layers for layer in self.layers)

    def show(
        self, source: Any, box: tuple[slice, ...], chain: Callable[[Progress], vl.Deferred], about: object
    ) -> None:
        """Compute that box of the chain. The contrast is kept for as long as it is ``about`` the same."""
        placed = placed_as(source)
        corner = np.linalg.solve(placed["affine"], matrix_of(source) @ [*(side.start for side in box), 1])
        placed["translate"] = corner[:-1]

        def compute(progress: Progress) -> list[LayerData]:
            whole = chain(progress)
            return result_layers(vl.Image(whole[box], whole.axes, whole.spacing), "preview", "image", placed)

        self.runner.start(compute, lambda layers: self._draw(layers, about))

    def _draw(self, layers: list[LayerData], about: object) -> None:
        if not self.layers:
            self._canvas, selected = _canvas_beside(self._panel), list(self._viewer.layers.selection)
            for data, keywords, kind in layers:
                layer = Layer.create(data, keywords | {"metadata": {PREVIEW: True}}, kind)
                self.layers.append(self._viewer.add_layer(layer))
            self._viewer.layers.selection = selected
        for layer, (data, keywords, _) in zip(self.layers, layers, strict=True):
            layer.data, layer.translate = data, keywords["translate"]
            if about != self._contrast_for:
                layer.reset_contrast_limits_range("data")
                layer.reset_contrast_limits("data")
        # A slice of one value, such as an empty one, tells nothing of the contrast.
        if any(np.fmin.reduce(data, None) < np.fmax.reduce(data, None) for data, _, _ in layers):
            self._contrast_for = about

    def clear(self) -> None:
        """Call it before showing another source, or one that has been moved."""
        self.runner.cancel()
        layers, self.layers, self._contrast_for = self.layers, [], None
        for layer in layers:
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)


def _canvas_beside(panel: QWidget) -> QOpenGLWidget | None:
    window: QWidget | None = panel
    while window is not None and not isinstance(window, QMainWindow):
        window = window.parentWidget()
    centre = None if window is None else window.centralWidget()
    return None if centre is None else centre.findChild(QOpenGLWidget)
