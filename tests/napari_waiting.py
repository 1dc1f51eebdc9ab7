"""Long work in a real viewer: its thread, its progress, and cancelling."""

import threading

import napari
import pytest
from napari_driving import RANDOM, VOLUME, Watched, is_working, panel_of, until


@pytest.mark.parametrize("name", ["Window statistics", "Objects", "Table of regions"])
def test_work_is_off_the_interfaces_thread_and_can_be_cancelled(viewer, name):
    viewer.add_image(watched := Watched(VOLUME))
    viewer.add_labels(VOLUME % 3)
    panel = panel_of(viewer, name)
    panel.source.setCurrentIndex(0)
    if name == "Window statistics":
        panel.is_live.setChecked(False)
    panel.run_button.click()
    until(watched.reached.is_set)
    assert panel.bar.isVisible() and not panel.run_button.isEnabled()
    panel.cancel_button.click()
    watched.released.set()
    until(panel.run_button.isEnabled)
    assert (len(viewer.layers), panel.message.text(), panel.bar.isVisible()) == (2, "Cancelled", False)


def test_the_bar_shows_the_progress(viewer):
    panel, seen = panel_of(viewer, "Objects"), threading.Event()
    panel.start(lambda progress: (progress(3, 4), seen.wait(60)), lambda _: None)
    until(lambda: panel.bar.value() == 75)
    seen.set()


@pytest.mark.parametrize("closed", ["viewer", "window", "panel"])
def test_a_job_of_hours_ends_on_closing(viewer, closed):
    viewer = viewer if closed == "panel" else napari.Viewer()
    viewer.add_image(RANDOM.random((130, 300, 300), "f4"))
    panel = panel_of(viewer, "Window statistics", stat="mad", extent="60")
    panel.run_button.click()
    until(lambda: panel.preview.runner.is_busy)
    if closed == "panel":
        viewer.window.remove_dock_widget(panel)
    else:
        (viewer if closed == "viewer" else viewer.window._qt_window).close()
    until(lambda: not is_working())
