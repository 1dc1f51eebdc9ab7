"""The panel for window statistics and its preview, against direct calls."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarr
from napari_driving import (
    FLIPPED,
    VOLUME,
    Watched,
    assert_overlays,
    clear,
    enter,
    on_screen,
    opened,
    panel_of,
    press,
    previews,
    result,
    save,
    until,
)
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl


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
