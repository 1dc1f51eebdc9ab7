"""The controls that the panels share, and what their text means."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import Qt, Signal  # type: ignore[attr-defined]
from qtpy.QtWidgets import QComboBox, QLabel, QLineEdit

PREVIEW = "voxlane_preview"
"""The key in the metadata of a preview's layer, which is no input."""


class LayerChoice(QComboBox):
    """Chooses one of the viewer's layers of some kinds."""

    chosen = Signal()

    def __init__(self, viewer: Any, kinds: tuple[Any, ...]) -> None:
        super().__init__()
        self._viewer, self._kinds = viewer, kinds
        self._layers: list[Any] = []
        self.layer: Any = None
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.currentIndexChanged.connect(self._take)
        for event in viewer.layers.events.inserted, viewer.layers.events.removed, viewer.layers.events.renamed:
            event.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        layers = [own for own in self._viewer.layers if isinstance(own, self._kinds) and PREVIEW not in own.metadata]
        wanted = [own for own in (self.layer, self._viewer.layers.selection.active) if own in layers]
        self._layers = layers
        self.blockSignals(True)
        self.clear()
        self.addItems([own.name for own in layers])
        self.setCurrentIndex(layers.index(wanted[0]) if wanted else 0)
        self.blockSignals(False)
        self._take()

    def _take(self) -> None:
        layer = self._layers[self.currentIndex()] if self._layers else None
        if layer != self.layer:
            self.layer = layer
            self.chosen.emit()


class Message(QLabel):
    """Shows text as it is, and takes no room without any."""

    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.hide()

    def tell(self, text: str = "") -> None:
        self.setText(text)
        self.setVisible(bool(text))


def field(text: str = "", if_empty: str = "") -> QLineEdit:
    edit = QLineEdit(text)
    edit.setPlaceholderText(if_empty)
    return edit


def suggestions(texts: Sequence[str]) -> QComboBox:
    """A field with a list of usual entries, of which it shows the first."""
    box = QComboBox()
    box.setEditable(True)
    box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.addItems(texts)
    return box


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def _value(word: str) -> int | float | str:
    try:
        number = float(word)
    except ValueError:
        return word
    return word if number != number else int(number) if number.is_integer() else number


def argument(text: str) -> Any:
    """None, a number, a word such as ``3mm``, or a list of those. The job that gets it says if it will not do."""
    values = [_value(word) for word in words(text)]
    return None if values == [""] else values[0] if len(values) == 1 else values
