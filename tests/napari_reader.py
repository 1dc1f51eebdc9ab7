"""Opening files in a real viewer."""

import numpy as np
import pytest
import tifffile
from napari.layers import Image, Labels, Layer
from napari_driving import (
    FLIPPED,
    RANDOM,
    TILTED,
    VOLUME,
    assert_overlays,
    assert_same_table,
    clear,
    on_screen,
    opened,
    panel_of,
    press,
    previews,
    result,
)
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Picture

import voxlane as vl
import voxlane.napari as plugin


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
