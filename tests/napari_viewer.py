"""The plug-in in a real viewer, against direct calls. test_napari.py runs these in a process with a display."""

import gc
import sys
import threading
import time

import dask.array as da
import napari
import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr
import zarr
from command import voxlane
from napari.layers import Image, Labels, Layer
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Picture
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

import voxlane as vl
import voxlane.napari as plugin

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


@pytest.fixture(scope="module")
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


# The reader


def test_channels_become_named_layers_with_the_files_grid(viewer):
    values = RANDOM.integers(0, 999, (3, 4, 2, 20, 24)).astype("u2")
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2, "TimeIncrement": 3}
    channels = {"Name": ["DAPI", "GFP"], "Color": [0x0000FFFF, 0x00FF00FF]}
    tifffile.imwrite("cells.ome.tif", values, metadata={"axes": "TZCYX", "Channel": channels, **sizes})
    layers = opened(viewer, "cells.ome.tif")
    assert [layer.name for layer in layers] == ["cells DAPI", "cells GFP"]
    assert [layer.colormap.colors[-1].tolist() for layer in layers] == [[0, 0, 1, 1], [0, 1, 0, 1]]
    for number, layer in enumerate(layers):
        assert layer.axis_labels == tuple("tzyx")
        assert list(map(str, layer.units)) == ["second", *["micrometer"] * 3]
        assert_array_equal(layer.scale, [3, 2, 0.5, 0.5])
        t, z = viewer.dims.current_step[:2]
        assert_array_equal(on_screen(layer), values[t, z, number])


def test_only_what_is_shown_is_read(viewer, monkeypatch):
    read, fill = [], vl.LazyImage._fill
    monkeypatch.setattr(
        vl.LazyImage, "_fill", lambda self, into, box: (read.append(into.shape), fill(self, into, box))[1]
    )
    monkeypatch.setattr(vl.LazyImage, "_read", None)
    for name in "stack.tif", "stack_labels.tif":
        opened(viewer, name, VOLUME)
    viewer.dims.set_current_step(0, 7)
    assert set(read) == {(1, 30, 36)}
    for layer in viewer.layers:
        assert_array_equal(on_screen(layer), VOLUME[7])


def test_a_pyramid_is_multiscale_and_its_preview_is_of_the_finest_level(viewer):
    values = RANDOM.integers(0, 255, (2200, 2400), "u1")
    (layer,) = opened(viewer, "slide.ome.zarr", values, levels=3, spacing=0.5, unit="um")
    assert layer.level_shapes.tolist() == [[2200, 2400], [1100, 1200], [550, 600]]
    panel = panel_of(viewer, "Window statistics", stat="max", extent="1um")
    viewer.screenshot(flash=False)
    assert not previews(viewer, panel)
    assert panel.preview_message.text().startswith("Zoom in")
    viewer.scene.camera.zoom = 20
    viewer.screenshot(flash=False)
    (preview,) = previews(viewer, panel)
    (y, x), (height, width) = np.round(preview.translate / 0.5).astype(int), preview.data.shape
    assert y < 1100 < y + height < 1300
    assert_array_equal(preview.data, vl.local(values, "max", 2)[y : y + height, x : x + width])


def test_a_scan_and_its_flipped_and_cropped_labels_lie_at_their_places(viewer):
    scan = vl.Image(VOLUME, "zyx", (2, 0.7, 0.7), "mm", affine=FLIPPED)
    part = (scan > 2000).astype("u1").sel(z=slice(2, 8), y=slice(None, None, -1))
    (image,), (labels,) = opened(viewer, "ct.nrrd", scan), opened(viewer, "ct_seg.nii.gz", part)
    assert (type(image), type(labels)) == (Image, Labels)
    assert_allclose(image.data_to_world((3, 4, 5))[::-1], (FLIPPED @ [5, 4, 3, 1])[:3])
    assert_allclose(labels.data_to_world((1, 25, 5)), image.data_to_world((3, 4, 5)), atol=1e-5)
    assert_array_equal(on_screen(labels)[::-1], on_screen(image) > 2000)
    assert list(map(str, viewer.scene.camera.orientation2d)) == ["up", "left"]
    panel = panel_of(viewer, "Table of regions", stats="mean, volume, centroid_world")
    press(panel)
    expected = vl.regions("ct.nrrd", ["mean", "volume", "centroid_world"], labels="ct_seg.nii.gz")
    assert_same_table(panel.model.table, expected)
    clear(viewer)
    assert list(map(str, viewer.scene.camera.orientation2d)) == ["down", "right"]


def test_a_tilted_scan_is_shown_along_its_axes_and_measured_as_it_is(viewer):
    scan = vl.Image(VOLUME, "zyx", (1, 1, 1), "mm", affine=TILTED)
    with pytest.warns(UserWarning, match="turned against the world's"):
        (layer,) = opened(viewer, "tilted.nrrd", scan)
        (part,) = opened(viewer, "part.nrrd", scan.sel(z=slice(3, 6), y=slice(5, None)))
    assert_allclose(part.data_to_world((0, 0, 0)), layer.data_to_world((3, 5, 0)))
    viewer.layers.selection.active = layer
    smooth = result(viewer, panel_of(viewer, "Window statistics", extent="3mm"))
    assert_array_equal(smooth.data, vl.local(scan, "median", "3mm"))
    viewer._new_labels()
    viewer.layers[-1].data[2:5, 4:9, 7:20] = 3
    panel = panel_of(viewer, "Table of regions", stats="mean, volume, centroid_world")
    panel.source.setCurrentText(smooth.name)
    press(panel)
    stats = ["mean", "volume", "centroid_world"]
    assert_same_table(
        panel.model.table, vl.regions(vl.local(scan, "median", "3mm"), stats, labels=viewer.layers[-1].data)
    )


def test_rgb_is_one_layer_whose_colours_are_not_mixed(viewer):
    values = RANDOM.integers(0, 255, (20, 24, 3), "u1")
    (photo,) = opened(viewer, "photo.png", values)
    assert photo.rgb
    assert_array_equal(on_screen(photo), values)
    panel, expected = panel_of(viewer, "Window statistics", stat="mean"), vl.local(values, "mean", 2)
    assert_array_equal(np.dstack([layer.data for layer in previews(viewer, panel)]), expected)
    press(panel)
    assert_array_equal(np.dstack([layer.data for layer in viewer.layers[-3:]]), expected)
    assert_overlays(viewer.layers[-1], photo)


def test_which_files_are_labels(viewer):
    indices = (VOLUME[0] % 5).astype("u1")
    picture = Picture.fromarray(indices)
    picture.putpalette(RANDOM.integers(0, 255, 15).tolist())
    picture.save("mask.png")
    vl.write("masked.tif", indices.astype("i4"))
    vl.write("soft_mask.tif", indices.astype("f4"))
    vl.write("bits_mask.npy", indices > 0)
    kinds = [type(opened(viewer, name)[0]) for name in ("mask.png", "masked.tif", "soft_mask.tif", "bits_mask.npy")]
    assert kinds == [Labels, Image, Image, Labels]
    assert_array_equal(on_screen(viewer.layers[0]), indices)
    converted = Layer.create(
        viewer.layers[1].data, viewer.layers[1]._get_base_state() | {"projection_mode": "none"}, "labels"
    )
    asked = (
        *viewer.open("masked.tif", plugin="voxlane", layer_type="labels"),
        *plugin.open(viewer, "masked.tif", labels=True),
    )
    for layer in viewer.add_layer(converted), *asked:
        assert isinstance(layer, Labels)
        assert_array_equal(on_screen(layer), indices)


def test_painting_on_opened_labels_counts_and_spares_the_file(viewer):
    opened(viewer, "raw.tif", VOLUME)
    (labels,) = opened(viewer, "labels.tif", np.zeros(VOLUME.shape, "u1"))
    labels.paint((4, 10, 10), 7)
    labels.fill((2, 1, 1), 9)
    painted = np.asarray(labels.data)
    assert set(np.unique(painted)) == {0, 7, 9}
    panel = panel_of(viewer, "Table of regions", stats="mean")
    press(panel)
    assert_same_table(panel.model.table, vl.regions(VOLUME, "mean", labels=painted))
    labels.undo()
    assert set(np.unique(labels.data)) == {0, 7}
    assert not vl.read("labels.tif").any()


def test_files_that_cannot_be_opened_give_voxlanes_error(viewer, tmp_path):
    (tmp_path / "broken.nii").write_bytes(bytes(range(200)))
    np.savez("two.npz", a=VOLUME, b=VOLUME + 1)
    for name in "broken.nii", "two.npz":
        with pytest.raises(ValueError) as direct:
            vl.open(name)
        with pytest.raises(ValueError) as shown:
            opened(viewer, name)
        assert str(shown.value) == str(direct.value)
    with pytest.raises(ValueError, match="open their folder"):
        viewer.open(["two.npz", "two.npz"], stack=True, plugin="voxlane")
    assert not viewer.layers
    assert_array_equal(plugin.open(viewer, "two.npz", series="b")[0].data, VOLUME + 1)


@pytest.mark.filterwarnings("ignore:.*turned against")
def test_real_files_open(viewer, data_dir):
    names = "real/mri_tumour_label.nrrd", "formats/seg_1bit.dcm", "formats/dicom_uih_mosaic", "formats/rgb24.nii"
    for name, kind in zip(names, [Labels, Labels, Image, Image], strict=True):
        (layer,) = opened(viewer, data_dir / name)
        assert type(layer) is kind
        values = vl.read(data_dir / name, labels=kind is Labels).data
        index = np.round(layer.world_to_data(viewer.dims.point)).astype(int)
        assert_array_equal(on_screen(layer), values[tuple(index[:-2])])
        clear(viewer)


# Window statistics


@pytest.mark.parametrize(("stat", "bin_width"), [("median", None), ("std", None), ("glcm_joint_average", 500)])
def test_the_preview_is_the_visible_slice_of_the_whole_result(viewer, stat, bin_width):
    (layer,) = opened(viewer, "ct.nii", vl.Image(VOLUME, "zyx", (2, 0.7, 0.7), "mm", affine=FLIPPED))
    expected = vl.local("ct.nii", stat, "2.5mm", bin_width=bin_width).data
    panel = panel_of(viewer, "Window statistics", stat=stat, extent="2.5mm", bin_width=str(bin_width or ""))
    for order, step in ((0, 1, 2), 0), ((0, 1, 2), 5), ((1, 0, 2), 3), ((2, 1, 0), 35):
        viewer.dims.order = order
        viewer.dims.set_current_step(order[0], step)
        (preview,) = previews(viewer, panel)
        index = [round(layer.world_to_data(viewer.dims.point)[axis]) * (axis == order[0]) for axis in range(3)]
        assert_array_equal(on_screen(layer), VOLUME.transpose(order)[index[order[0]]])
        assert_array_equal(on_screen(preview), expected.transpose(order)[index[order[0]]])
        assert_allclose(preview.data_to_world((0, 0, 0)), layer.data_to_world(index))
    whole = result(viewer, panel)
    assert_array_equal(whole.data, expected)
    assert_overlays(whole, layer)
    assert not previews(viewer, panel)


@pytest.mark.filterwarnings("ignore:Non-orthogonal")
@pytest.mark.parametrize(
    "kind",
    [np.asarray, zarr.array, lambda a: da.from_array(a, 7), xr.DataArray, lambda a: [a, a[:, :, ::2, ::2]]],
    ids=["numpy", "zarr", "dask", "xarray", "pyramid"],
)
def test_layers_of_other_readers_bring_their_scale_units_and_axes(viewer, kind):
    values = np.stack([VOLUME, VOLUME // 2], 1)
    placed = {"scale": (2000, 5, 0.5, 0.5), "translate": (4000, 0, 3, -8), "rotate": 30}
    units = "nm", "s", "um", "um"
    layer = viewer.add_image(kind(values), axis_labels=("Z", "Time", "Y", "X"), units=units, **placed)
    expected = vl.local(vl.Image(values, "ztyx", (2, 5, 0.5, 0.5), "um"), "median", "2.1um").data
    panel = panel_of(viewer, "Window statistics", extent="2.1um")
    assert panel.axes.text() == "ztyx"
    viewer.dims.current_step = 6, 1, 0, 0
    viewer.screenshot(flash=False)
    (preview,) = previews(viewer, panel)
    assert_array_equal(on_screen(preview), expected[6, 1])
    assert_allclose(preview.data_to_world((0, 0, 2, 3)), layer.data_to_world((6, 1, 2, 3)))
    whole = result(viewer, panel)
    assert_array_equal(whole.data, expected)
    assert_overlays(whole, layer)


def test_the_preview_follows_a_layer_in_other_units_than_the_sliders(viewer):
    viewer.add_image(VOLUME, scale=(1, 1, 1), units=("um",) * 3)
    layer = viewer.add_image(VOLUME, scale=(0.002, 0.001, 0.001), units=("mm",) * 3)
    panel = panel_of(viewer, "Window statistics", extent="0")
    viewer.dims.set_point(0, 6)
    assert_array_equal(on_screen(layer), VOLUME[3])
    assert_array_equal(on_screen(previews(viewer, panel)[0]), VOLUME[3])


def test_axes_that_are_typed_or_on_the_sliders_keep_time_apart(viewer):
    layer = viewer.add_image(VOLUME)
    panel = panel_of(viewer, "Window statistics")
    assert panel.axes.text() == "zyx"
    viewer.dims.axis_labels = "time", "y", "x"
    assert panel.axes.text() == "tyx"
    for wrong in "tt", "tyxz", "ayx", "":
        enter(panel.axes, wrong)
        assert press(panel).startswith("axes: ")
    enter(panel.axes, "cyx")
    assert_array_equal(result(viewer, panel).data, vl.local(VOLUME, "median", 2, axes=(1, 2)))
    assert layer.axis_labels == tuple("cyx")
    assert panel_of(viewer, "Objects").axes.text() == "cyx"


def test_a_scale_that_is_set_later_counts(viewer):
    (layer,) = opened(viewer, "stack.tif", VOLUME, spacing=1, unit="um")
    panel = panel_of(viewer, "Window statistics", extent="2um")
    previews(viewer, panel)
    layer.scale = 1, 0.5, 0.5
    expected = vl.local(VOLUME, "median", 2, spacing=(1, 0.5, 0.5))
    assert_array_equal(on_screen(previews(viewer, panel)[0]), expected[4])
    layer.data = VOLUME[::-1, ::-1]
    assert_array_equal(on_screen(previews(viewer, panel)[0]), expected[4, ::-1])


def test_boxes_several_statistics_and_files(viewer, monkeypatch):
    viewer.add_image(VOLUME, name="raw", scale=(2, 1, 1), translate=(4, 0, 7), units=("um",) * 3)
    panel = panel_of(viewer, "Window statistics", stat="min, p90", extent="1,3,5")
    panel.window_kind.setCurrentText("box of side")
    expected = vl.local(VOLUME, ["min", "p90"], size=(1, 3, 5))
    press(panel)
    assert save(panel, "{stat}.nrrd", monkeypatch) == "Saved {stat}.nrrd"
    for stat, values in expected.items():
        assert_array_equal(viewer.layers[f"raw {stat} 1,3,5"].data, values)
        saved = vl.read(f"{stat}.nrrd")
        assert_array_equal(saved.data, values)
        assert (saved.spacing, saved.unit, saved.affine[:3, 3].tolist()) == ((2, 1, 1), "um", [7, 0, 4])
    enter(panel.extent, "3")
    assert "exists" in save(panel, "{stat}.nrrd", monkeypatch)
    enter(panel.stat, "min")
    assert save(panel, "min.nrrd", monkeypatch) == "Saved min.nrrd"
    assert_array_equal(vl.read("min.nrrd").data, vl.local(VOLUME, "min", size=3))


def test_errors_are_voxlanes_own(viewer, monkeypatch):
    opened(viewer, "stack.tif", VOLUME)
    panel = panel_of(viewer, "Window statistics")
    assert previews(viewer, panel)
    for stat, radius in ("median", "3mm"), ("<b>middle", 2), ("median", -1):
        with pytest.raises(ValueError) as direct:
            vl.local("stack.tif", stat, radius)
        enter(panel.stat, stat)
        enter(panel.extent, str(radius))
        assert not previews(viewer, panel)
        assert panel.preview_message.text() == str(direct.value) == press(panel)
    enter(panel.extent, "1")
    assert previews(viewer, panel)
    assert panel.preview_message.text() == ""
    assert "input" in save(panel, "stack.tif", monkeypatch)
    assert_array_equal(vl.read("stack.tif").data, VOLUME)


def test_the_previews_contrast_follows_the_statistic_but_not_the_slice(viewer):
    viewer.add_image(VOLUME)
    panel = panel_of(viewer, "Window statistics")
    (preview,) = previews(viewer, panel)
    enter(panel.stat, "sum")
    assert previews(viewer, panel) == [preview]
    limits = [preview.data.min(), preview.data.max()]
    viewer.dims.set_current_step(0, 0)
    previews(viewer, panel)
    assert preview.contrast_limits == limits != [preview.data.min(), preview.data.max()]


def test_stale_previews_are_dropped(viewer):
    viewer.add_image(watched := Watched(VOLUME))
    drawn = []
    viewer.layers.events.inserted.connect(note := lambda event: drawn.append(event.value.data))
    panel = panel_of(viewer, "Window statistics")
    until(watched.reached.is_set)
    for step in 1, 2, 7:
        viewer.dims.set_current_step(0, step)
        until(lambda: not panel.timer.isActive())
    watched.released.set()
    previews(viewer, panel)
    viewer.layers.events.inserted.disconnect(note)
    assert_array_equal(drawn, [vl.local(VOLUME, "median", 2)[7:8]])


def test_the_preview_leaves_when_it_should(viewer):
    layer = viewer.add_image(VOLUME)
    panel = panel_of(viewer, "Window statistics")
    (preview,) = previews(viewer, panel)
    assert (panel.source.count(), viewer.layers.selection.active) == (1, layer)
    viewer.layers.remove(preview)
    assert not previews(viewer, panel) and not panel.is_live.isChecked()
    panel.is_live.setChecked(True)
    viewer.dims.ndisplay = 3
    assert not previews(viewer, panel) and "2D" in panel.preview_message.text()
    viewer.dims.ndisplay = 2
    assert previews(viewer, panel)
    viewer.layers.remove(layer)
    assert not previews(viewer, panel) and not panel.run_button.isEnabled()
    viewer.add_image(VOLUME[0])
    assert previews(viewer, panel)
    clear(viewer)
    viewer.add_image(VOLUME)
    assert previews(viewer, panel)
    viewer.window.remove_dock_widget(panel)
    assert len(viewer.layers) == 1


# Objects and regions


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


# Long work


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
