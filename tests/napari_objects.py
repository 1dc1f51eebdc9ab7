"""The panels for objects and regions, against direct calls and the command."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from command import voxlane
from napari.layers import Labels
from napari_driving import (
    VOLUME,
    assert_overlays,
    assert_same_table,
    cells,
    enter,
    opened,
    panel_of,
    press,
    result,
    save,
)
from numpy.testing import assert_array_equal
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

import voxlane as vl


@pytest.mark.parametrize(
    "flags",
    [
        {"threshold": "otsu"},
        {"threshold": "60.5", "min_size": "20", "split": "4um", "connectivity": "1"},
        {"smooth": "1um", "background": "1,12,12", "threshold": "li", "split": "1,4,4"},
    ],
)
def test_objects_are_those_of_the_command(viewer, tmp_path, flags, monkeypatch):
    values = np.stack([cells(), 3 * cells()[:, :, ::-1]])
    (layer,) = opened(viewer, "cells.ome.tif", values, axes="tzyx", spacing=(1, 2, 1, 1), unit="um")
    words = " ".join(f"--{name.replace('_', '-')} {text}" for name, text in flags.items())
    voxlane(tmp_path, f"label cells.ome.tif {words} -o expected.tif")
    expected, panel = vl.read("expected.tif").data, panel_of(viewer, "Objects", **flags)
    labels = result(viewer, panel)
    assert isinstance(labels, Labels) and expected.max() >= 3
    assert_array_equal(labels.data, expected)
    assert_overlays(labels, layer)
    assert save(panel, "found.ome.tif", monkeypatch) == "Saved found.ome.tif"
    assert_array_equal(vl.read("found.ome.tif").data, expected)


def test_a_mask_needs_no_threshold(viewer):
    viewer.add_labels(mask := (cells() > 60).astype("u1"), scale=(2, 1, 1))
    panel = panel_of(viewer, "Objects", threshold="", min_size="2")
    assert_array_equal(result(viewer, panel).data, vl.label(mask, min_size=2))
    for control, text, name in ("min_size", "1.5", "min_size"), ("threshold", "nan", "method"):
        enter(getattr(panel, control), text)
        assert press(panel).startswith(f"{name}: ")


def test_the_table_is_shown_sorted_and_saved(viewer, monkeypatch):
    values = np.stack([cells(), cells() + 5])
    viewer.add_image(da.from_array(values, 20), scale=(1, 2, 1, 1), units=("s", "um", "um", "um"))
    labels = viewer.add_labels(vl.label(values[0] > 60), scale=(2, 1, 1), units=("um",) * 3)
    panel = panel_of(viewer, "Table of regions", stats="mean, volume, sphericity")
    assert not panel.save_button.isEnabled()
    assert press(panel).startswith("6 rows")
    image = vl.Image(values, "tzyx", (1, 2, 1, 1), "um")
    expected = vl.regions(image, ["mean", "volume", "sphericity"], labels=labels.data)
    assert_same_table(panel.model.table, expected)

    model, column = panel.view.model(), list(expected).index("volume")
    assert model.headerData(column, Qt.Orientation.Horizontal) == "volume"
    panel.view.sortByColumn(column, Qt.SortOrder.DescendingOrder)
    assert [float(model.data(model.index(row, column))) for row in range(6)] == sorted(expected["volume"])[::-1]
    QTest.mouseClick(
        panel.view.viewport(), Qt.MouseButton.LeftButton, pos=panel.view.visualRect(model.index(0, 0)).center()
    )
    assert labels.selected_label == expected["label"][expected["volume"].argmax()] != 1
    assert save(panel, "table.csv", monkeypatch) == "Saved table.csv"
    assert_same_table(pd.read_csv("table.csv"), expected)


def test_labels_that_lie_elsewhere_are_aligned_or_refused(viewer):
    viewer.add_image(VOLUME, scale=(2, 1, 1))
    whole = np.zeros(VOLUME.shape, "u1")
    whole[2:5, 10:20] = VOLUME[2:5, 10:20] % 3
    labels = viewer.add_labels(whole[2:5, 10:20], scale=(2, 1, 1), translate=(4, 10, 0))
    panel = panel_of(viewer, "Table of regions", stats="mean")
    press(panel)
    assert_same_table(panel.model.table, vl.regions(VOLUME, "mean", labels=whole))
    labels.translate = 4, 10.5, 0
    assert "resample" in press(panel)
