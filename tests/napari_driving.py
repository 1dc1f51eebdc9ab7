"""A pytest plug-in with a real viewer, and the ways to drive it. test_napari.py loads it where there is a display."""

import gc
import sys
import threading
import time

import napari
import numpy as np
import pytest
from numpy.testing import assert_allclose
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

import voxlane as vl

RANDOM = np.random.default_rng(0)
VOLUME = RANDOM.integers(0, 4000, (9, 30, 36)).astype("u2")
FLIPPED = np.array([[-0.7, 0, 0, 20], [0, -0.7, 0, 31], [0, 0, 2, -5], [0, 0, 0, 1]])
TILTED = np.array([[0.7, 0, 0, 20], [0, 0.7, 0.9, 31], [0, 0, 2, -5], [0, 0, 0, 1]])


def cells():
    """Two that touch, one apart, and a speck."""
    z, y, x = np.indices((12, 40, 60))
    inside = sum((2 * z - 12) ** 2 + (y - 20) ** 2 + (x - centre) ** 2 < 64 for centre in (11, 24, 48)) > 0
    inside[2, 3, 3] = True
    return (100 * inside + RANDOM.integers(0, 30, inside.shape)).astype("u2")


@pytest.fixture(scope="session")
def window():
    viewer = napari.Viewer()
    # napari collects all garbage for each layer that it removes.
    gc.freeze()
    yield viewer
    viewer.close()


@pytest.fixture
def viewer(window, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda _, error, __: raised.append(error))
    yield window
    for panel in list(window.window.dock_widgets.values()):
        window.window.remove_dock_widget(panel)
    window.dims.ndisplay = 2
    clear(window)
    window.dims.axis_labels = "-2", "-1"
    until(lambda: not is_working())
    if raised:
        raise raised[0]


def clear(viewer):
    # Without this napari itself may crash under Mesa.
    viewer.window._qt_viewer.canvas.native.makeCurrent()
    viewer.layers.clear()


def is_working():
    return any(thread.name == "voxlane" for thread in threading.enumerate())


def process_events():
    QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def until(condition):
    deadline = time.monotonic() + 60
    process_events()
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
        process_events()


def panel_of(viewer, name, **texts):
    panel = viewer.window.add_plugin_dock_widget("voxlane", name)[1]
    for control, text in texts.items():
        enter(getattr(panel, control), text)
    return panel


def enter(control, text):
    edit = control.lineEdit() if hasattr(control, "lineEdit") else control
    edit.selectAll()
    QTest.keyClick(edit, Qt.Key.Key_Backspace)
    QTest.keyClicks(edit, text)


def press(panel, button="run_button"):
    """The panel's message when the work is done."""
    assert getattr(panel, button).isEnabled()
    getattr(panel, button).click()
    until(lambda: not panel.runner.is_busy)
    return panel.message.text()


def result(viewer, panel):
    assert press(panel) == ""
    return viewer.layers[-1]


def save(panel, path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (path, ""))
    return press(panel, "save_button")


def previews(viewer, panel):
    until(lambda: not panel.timer.isActive() and not panel.preview.runner.is_busy)
    return [layer for layer in viewer.layers if layer.name.startswith("preview")]


def on_screen(layer):
    return layer._slice.image.raw


def opened(viewer, path, image=None, **options):
    if image is not None:
        vl.write(path, image, **options)
    return viewer.open(path, plugin="voxlane")


def assert_overlays(layer, other):
    assert (layer.units, layer.level_shapes[0].tolist()) == (other.units, other.level_shapes[0].tolist())
    for index in np.zeros(layer.ndim), *np.eye(layer.ndim):
        assert layer.data_to_world(index) == other.data_to_world(index)


def assert_same_table(table, expected):
    assert list(table) == list(expected)
    for name in expected:
        assert_allclose(table[name], expected[name], rtol=1e-12, atol=1e-12)


class Watched:
    """An array that tells which threads read it, and holds all but the interface's until it is released."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype
        self.ndim, self.size = values.ndim, values.size
        self.reached, self.released = threading.Event(), threading.Event()

    def __getitem__(self, key):
        if threading.current_thread() is not threading.main_thread():
            self.reached.set()
            assert self.released.wait(60)
        return self.values[key]
