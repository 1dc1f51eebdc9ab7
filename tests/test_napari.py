"""The plug-in for napari. It runs in processes of its own, as Qt and OpenGL must not meet the tests that fork."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from process import python

import voxlane as vl

TESTS = Path(__file__).parent
MANIFEST = Path(vl.__file__).parent / "napari" / "napari.yaml"


@pytest.fixture
def with_napari(tmp_path):
    """Runs Python without the user's settings of napari."""
    if importlib.util.find_spec("napari") is None:
        pytest.skip("needs napari")
    environment = {name: own for name, own in os.environ.items() if not name.startswith("PYTEST_")}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    environment |= dict.fromkeys(["XDG_CONFIG_HOME", "XDG_CACHE_HOME"], str(tmp_path))
    environment["NAPARI_CONFIG"] = str(tmp_path / "settings.yaml")

    def run(*arguments, display=()):
        words = [*display, sys.executable, *map(str, arguments)]
        done = subprocess.run(words, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def display():
    """What goes before a command that opens windows."""
    if not any(map(importlib.util.find_spec, ["PyQt6", "PySide6"])):
        pytest.skip("needs PyQt6 or PySide6")
    if shutil.which("xvfb-run"):
        screen = "--server-args=-screen 0 1600x1200x24"
        return ["xvfb-run", "--auto-servernum", screen, "env", "QT_QPA_PLATFORM=xcb"]
    if not os.environ.get("DISPLAY"):
        pytest.skip("needs xvfb-run or an X display")
    return []


def test_voxlane_imports_neither_napari_nor_qt():
    assert python("import sys; print({'napari', 'npe2', 'qtpy', 'PyQt6', 'PySide6'} & set(sys.modules))") == "set()"


def test_the_manifest_is_valid(with_napari, display):
    said = with_napari("-m", "npe2", "validate", "--imports", MANIFEST, display=display)
    assert "'Voxlane' valid!" in said


def test_in_a_viewer(with_napari, display, tmp_path):
    options = "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'files'}"
    files = [TESTS / f"napari_{part}.py" for part in ("reader", "windows", "objects", "waiting")]
    with_napari("-m", "pytest", "-p", "napari_driving", *options, *files, display=display)


def test_python_exits_while_a_job_of_hours_runs(with_napari, display):
    code = """
import napari, numpy as np
from qtpy.QtCore import QTimer
viewer = napari.Viewer()
viewer.add_image(np.random.default_rng(0).random((200, 400, 400), "f4"))
dock, panel = viewer.window.add_plugin_dock_widget("voxlane", "Window statistics")
panel.stat.setCurrentText("mad")
panel.extent.setText("60")
panel.run_button.click()
QTimer.singleShot(300, lambda: (print(panel.runner.is_busy), napari.qt.get_qapp().exit()))
napari.run()
"""
    assert with_napari("-c", f"import napari.qt\n{code}", display=display).strip() == "True"
