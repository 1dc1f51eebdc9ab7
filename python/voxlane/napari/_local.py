"""The panel for statistics in a window around every voxel."""

from collections.abc import Mapping
from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import QCheckBox, QComboBox

import voxlane as vl

from ._controls import Message, argument, field, suggestions, words
from ._images import letters_of, matrix_of
from ._layers import placed_as, result_layers
from ._panel import Panel
from ._preview import NoSlice, Preview, visible_box
from ._runner import Progress

_USUAL = ["median", "mean", "std", "min", "max", "range", "p10", "p90", "iqr", "mad", "entropy", "glcm_contrast"]


class LocalPanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, "Compute all", "Compute to a file…")
        self.stat, self.window_kind = suggestions(_USUAL), QComboBox()
        self.window_kind.addItem("ball of radius", "radius")
        self.window_kind.addItem("box of side", "size")
        self.extent, self.bin_width, self.is_live = field("2"), field(if_empty="distinct values"), QCheckBox()
        self.is_live.setChecked(True)
        self.add_row("Statistic", self.stat, "Any statistic of voxlane.local, or several with commas")
        self.add_row("Window", self.window_kind, "The shape of the window")
        self.add_row("Size", self.extent, "Voxels such as 2, a radius such as 3mm, or one for each axis such as 0,2,2")
        self.add_row("Bin width", self.bin_width, "For entropy, uniformity and texture")
        self.add_row("Preview", self.is_live, "Show the visible slice of the result, for the first statistic")

        self.preview, self.preview_message = Preview(napari_viewer, self), Message()
        self.form.addRow(self.preview_message)
        self.preview.runner.failed.connect(self._stop_preview)
        self.preview.runner.progressed.connect(self._show_preview_progress)
        self.preview.runner.ended.connect(self._show_preview_progress)
        self._watched: Any = None
        self._previewed: tuple[object, ...] | None = None
        """The source's place, the arguments and the box of the latest preview."""
        self._is_outdated = False
        """Whether the source or its voxels have been replaced since."""
        self.timer = QTimer(self)
        """Gathers the many events of one change."""
        self.timer.setSingleShot(True)
        self.timer.setInterval(30)
        self.timer.timeout.connect(self._update_preview)
        dims = napari_viewer.dims.events
        typed = self.stat.currentTextChanged, self.extent.textChanged, self.bin_width.textChanged
        chosen = self.window_kind.currentIndexChanged, self.is_live.toggled
        for signal in *typed, *chosen, dims.point, dims.order, dims.ndisplay, dims.axis_labels:
            signal.connect(self._on_change)
        self.source.chosen.connect(self._watch)
        napari_viewer.layers.events.removed.connect(self._on_change)
        self._watch()
        self.show_state()

    def _arguments(self) -> dict[str, Any]:
        return {
            "stat": words(self.stat.currentText()),
            self.window_kind.currentData(): argument(self.extent.text()),
            "bin_width": argument(self.bin_width.text()),
        }

    def run(self) -> None:
        image, arguments, source = self.image(), self._arguments(), self.source.layer
        placed, extent = placed_as(source), self.extent.text()

        def add(results: Mapping[str, vl.Image]) -> None:
            self.is_live.setChecked(False)
            for stat, result in results.items():
                self.add_layers(result_layers(result, f"{source.name} {stat} {extent}", "image", placed))

        self.start(lambda progress: vl.local(image, progress=progress, **arguments), add)

    def file_name(self) -> str:
        return "{stat}.ome.tif"

    def save(self, path: str, overwrite: bool) -> None:
        image, arguments = self.image(), self._arguments()
        self.start_saving(
            lambda progress: vl.local(image, out=path, overwrite=overwrite, progress=progress, **arguments), path
        )

    def showEvent(self, event: QShowEvent | None) -> None:
        self._on_change()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._stop_preview()

    def _watch(self) -> None:
        if self._watched is not None:
            self._watched.events.disconnect(self)
        self._watched = self.source.layer
        if self._watched is not None:
            events = self._watched.events
            events.data.connect(self._on_new_voxels)
            # A layer is sliced again whenever it is moved, and a pyramid whenever the view is.
            events.set_data.connect(self._on_change)
        self._on_new_voxels()

    def _on_new_voxels(self) -> None:
        self._is_outdated = True
        self.preview.runner.cancel()
        self._on_change()

    def _on_change(self) -> None:
        if not self.timer.isActive():
            self.timer.start()

    def _show_preview_progress(self, percent: int | None = None) -> None:
        self.is_live.setText("" if percent is None else f"computing, {percent}%")

    def _stop_preview(self, reason: str = "") -> None:
        self._previewed = None
        self.preview.clear()
        self.preview_message.tell(reason)

    def _update_preview(self) -> None:
        source = self.source.layer
        if self._is_outdated:
            self._is_outdated = False
            self._stop_preview()
        if self.preview.is_removed:
            self.is_live.setChecked(False)
        if source is None or not self.is_live.isChecked() or not self.isVisible():
            self._stop_preview()
            return
        try:
            box = visible_box(source, self.viewer.dims)
        except NoSlice as reason:
            self._stop_preview(str(reason))
            return
        place = letters_of(source, self.viewer), matrix_of(source).tolist(), source.units
        arguments = self._arguments()
        if (place, arguments, box) == self._previewed:
            return
        if self._previewed is not None and place != self._previewed[0]:
            self.preview.clear()
        self._previewed, image = (place, arguments, box), self.image()
        self.preview_message.tell()

        def chain(progress: Progress) -> vl.Deferred:
            first: vl.Deferred = next(iter(vl.local(vl.defer(image), progress=progress, **arguments).values()))
            return first

        self.preview.show(source, box, chain, about=arguments)
