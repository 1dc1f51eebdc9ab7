"""The panel for the table of regions."""

from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QTableView

import voxlane as vl

from ._controls import LayerChoice, suggestions, words
from ._images import labels_of
from ._panel import Panel

_USUAL = ["mean, std, volume, centroid", "count, min, median, max", "surface, sphericity, axis_lengths", "glcm"]
_TOP = QModelIndex()


class TableModel(QAbstractTableModel):
    """Makes text of only those cells that are in view, so that a table may have millions of rows."""

    def __init__(self) -> None:
        super().__init__()
        self.table: dict[str, NDArray[Any]] = {}
        self._order: NDArray[Any] = np.arange(0)

    def fill(self, table: dict[str, NDArray[Any]]) -> None:
        self.beginResetModel()
        self.table, self._order = table, np.arange(len(table["label"]))
        self.endResetModel()

    def cell(self, row: int, name: str) -> Any:
        return self.table[name][self._order[row]].item()

    def rowCount(self, parent: QModelIndex = _TOP) -> int:
        return len(self._order)

    def columnCount(self, parent: QModelIndex = _TOP) -> int:
        return len(self.table)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.cell(index.row(), list(self.table)[index.column()])
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_name = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return list(self.table)[section] if is_name and section < len(self.table) else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.table):
            self.beginResetModel()
            rising = np.argsort(list(self.table.values())[column], kind="stable")
            self._order = rising if order == Qt.SortOrder.AscendingOrder else rising[::-1]
            self.endResetModel()


class RegionsPanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, "Measure", "Save the table…")
        self.labels, self.stats = LayerChoice(napari_viewer, (Labels,)), suggestions(_USUAL)
        self.add_row("Labels", self.labels, "Each of its values but 0 is a region")
        self.add_row("Statistics", self.stats, "Any statistics and shapes of voxlane.regions, with commas")
        self.model, self.view = TableModel(), QTableView()
        self.view.setModel(self.model)
        self.view.setSortingEnabled(True)
        if (row_numbers := self.view.verticalHeader()) is not None:
            row_numbers.hide()
        self.view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.column.addWidget(self.view, stretch=1)
        self._measured: Any = None
        """The layer of the table's labels."""
        self.labels.chosen.connect(self.show_state)
        self.view.clicked.connect(self._select_label)
        self.show_state()

    def can_run(self) -> bool:
        return super().can_run() and self.labels.layer is not None

    def can_save(self) -> bool:
        return bool(self.model.table)

    def run(self) -> None:
        source, layer, stats = self.source.layer, self.labels.layer, words(self.stats.currentText())
        image, labels = self.image(), labels_of(layer, source, self.viewer)

        def show(table: dict[str, NDArray[Any]]) -> None:
            self._measured = layer
            self.view.sortByColumn(-1, Qt.SortOrder.AscendingOrder)
            self.model.fill(table)
            self.view.resizeColumnsToContents()
            self.message.tell(f"{len(table['label']):,} rows for {source.name} in {layer.name}")
            self.show_state()

        self.start(lambda progress: vl.regions(image, stats, labels=labels, progress=progress), show, layer)

    def file_name(self) -> str:
        return "regions.csv"

    def save(self, path: str, overwrite: bool) -> None:
        table = self.model.table
        self.start_saving(lambda _: vl.write(path, table, overwrite=overwrite), path)

    def _select_label(self, index: QModelIndex) -> None:
        self._measured.selected_label = self.model.cell(index.row(), "label")
