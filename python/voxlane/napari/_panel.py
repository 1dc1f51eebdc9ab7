"""What every panel has: its input, its buttons, its progress and its messages."""

import os
from collections.abc import Callable
from typing import Any

from napari.layers import Image, Layer
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import QFileDialog, QFormLayout, QHBoxLayout, QProgressBar, QPushButton, QVBoxLayout, QWidget

import voxlane as vl

from ._controls import LayerChoice, Message, field
from ._images import image_of, letters_of
from ._layers import AnyImage, LayerData
from ._runner import Runner, Work


class Panel(QWidget):
    """A subclass adds its rows to ``form``, and says what the two buttons do."""

    def __init__(self, viewer: Any, run_text: str, save_text: str, kinds: tuple[type, ...] = (Image,)) -> None:
        super().__init__()
        self.viewer = viewer
        self.setMinimumWidth(340)
        self.source = LayerChoice(viewer, kinds)
        self.axes = field()
        self.run_button, self.save_button = QPushButton(run_text), QPushButton(save_text)
        self.cancel_button, self.bar, self.message = QPushButton("Cancel"), QProgressBar(), Message()
        self.runner = Runner(self)
        self._inputs: list[Any] = []
        """The layers that the running work is on."""

        self.column, self.form = QVBoxLayout(self), QFormLayout()
        self.column.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.column.addLayout(self.form)
        for widgets in (self.run_button, self.save_button), (self.bar, self.cancel_button), (self.message,):
            row = QHBoxLayout()
            for widget in widgets:
                row.addWidget(widget)
            self.column.addLayout(row)
        self.add_row("Image", self.source, "The layer to work on")
        self.add_row("Axes", self.axes, "A letter for each axis: z, y, x in space; t, c or q for those never mixed")

        self.source.chosen.connect(self._show_source)
        self.axes.editingFinished.connect(self._name_axes)
        self.run_button.clicked.connect(self._on_run)
        self.save_button.clicked.connect(self._on_save)
        self.cancel_button.clicked.connect(self.cancel)
        self.runner.progressed.connect(self.bar.setValue)
        self.runner.failed.connect(self.message.tell)
        self.runner.ended.connect(self.show_state)
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.dims.events.axis_labels.connect(self._show_axes)
        self._show_axes()

    def add_row(self, title: str, widget: QWidget, hint: str) -> None:
        widget.setToolTip(hint)
        self.form.addRow(title, widget)

    def run(self) -> None:
        raise NotImplementedError

    def save(self, path: str, overwrite: bool) -> None:
        raise NotImplementedError

    def file_name(self) -> str:
        """The one that is suggested for saving."""
        raise NotImplementedError

    def can_run(self) -> bool:
        return self.source.layer is not None

    def can_save(self) -> bool:
        return self.can_run()

    def image(self) -> AnyImage:
        return image_of(self.source.layer, letters_of(self.source.layer, self.viewer))

    def start(self, work: Work, then: Callable[[Any], object], *others: Any) -> None:
        """The work is cancelled if its input or one of the ``others`` leaves the viewer, as when that closes."""
        self._inputs = [self.source.layer, *others]
        self.message.tell()
        self.bar.setValue(0)
        self.runner.start(work, then)
        self.show_state()

    def start_saving(self, work: Work, path: str) -> None:
        self.start(work, lambda _: self.message.tell(f"Saved {path}"))

    def cancel(self) -> None:
        if self.runner.is_busy:
            self.runner.cancel()
            self.message.tell("Cancelled")

    def add_layers(self, layers: list[LayerData]) -> None:
        for layer in layers:
            self.viewer.add_layer(Layer.create(*layer))

    def show_state(self) -> None:
        is_busy = self.runner.is_busy
        self.run_button.setEnabled(self.can_run() and not is_busy)
        self.save_button.setEnabled(self.can_save() and not is_busy)
        self.bar.setVisible(is_busy)
        self.cancel_button.setVisible(is_busy)

    def event(self, event: QEvent | None) -> bool:
        # This is how napari closes a panel.
        if event is not None and event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.cancel()
        return super().event(event)

    def _show_source(self) -> None:
        self._show_axes()
        self.show_state()

    def _show_axes(self) -> None:
        layer = self.source.layer
        # The sliders change before the list tells that a layer has gone.
        is_there = layer is not None and layer in self.viewer.layers
        self.axes.setText(letters_of(layer, self.viewer) if is_there else "")

    def _name_axes(self) -> bool:
        """Give the layer the letters that were typed, so that all panels have them; or say why they will not do."""
        layer, letters = self.source.layer, self.axes.text().strip().lower()
        if layer is None or not self.axes.isModified():
            return True
        try:
            vl.defer(image_of(layer, letters))
        except (ValueError, TypeError) as error:
            self.message.tell(str(error))
            return False
        self.message.tell()
        self.axes.setText(letters)
        layer.axis_labels = tuple(letters)
        return True

    def _on_run(self) -> None:
        if self._name_axes():
            self.run()

    def _on_save(self) -> None:
        if self._name_axes() and (path := QFileDialog.getSaveFileName(self, "Save as", self.file_name())[0]):
            # The dialog has asked about this name, but not about those that a pattern stands for.
            self.save(path, overwrite=os.path.exists(path))

    def _on_removed(self, event: Any) -> None:
        if event.value in self._inputs:
            self._inputs = []
            self.cancel()
