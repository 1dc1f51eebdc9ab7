"""Images keep their axes and geometry through jobs, operators and selections."""

import base64
import csv
import dataclasses
import io
import itertools
import pickle

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from command import refused, voxlane
from PIL import Image as Picture
from scipy import ndimage

import voxlane as vl

AFFINE = np.array([[-0.5, 0, 0, 10], [0, 1.0, 0, -20], [0, 0, 2.0, 5], [0, 0, 0, 1]])


def noise(shape, dtype="u2"):
    return np.random.default_rng(len(shape)).integers(0, 200, shape).astype(dtype)


def image(axes, shape, dtype="u2"):
    steps = tuple({"x": 0.5, "y": 1.0, "z": 2.0}.get(axis, 1.0) for axis in axes)
    return vl.Image(noise(shape, dtype), axes, steps, "mm", time_unit="s" if "t" in axes else None, affine=AFFINE)


def flipped(own, letter):
    """The same voxels in the same places, stored the other way along one axis."""
    return own.sel(**{letter: slice(None, None, -1)})


RED = np.broadcast_to(np.uint8([255, 0, 0]), (8, 8, 3))


@pytest.mark.parametrize("kind", ["array", "image", "xarray", "npy", "png"])
def test_colours_are_not_mixed(kind, tmp_path):
    if kind in ("npy", "png"):
        vl.write(tmp_path / f"red.{kind}", RED)
        voxlane(tmp_path, f"gaussian red.{kind} -s 1 -o soft.npy")
        np.testing.assert_allclose(np.load(tmp_path / "soft.npy"), RED, rtol=1e-6)
    given = {
        "array": RED,
        "image": vl.Image(RED, "yxc", (1, 1, 1)),
        "xarray": xr.DataArray(RED, dims=("y", "x", "rgb")),
    }
    np.testing.assert_allclose(vl.gaussian(given.get(kind, tmp_path / f"red.{kind}"), 1), RED, rtol=1e-6)


def test_a_bare_array_of_floats_that_ends_in_three_needs_its_axes():
    red = RED.astype("f4")
    for job in (lambda **more: vl.gaussian(red, 1, **more), lambda **more: vl.local(red, "max", 1, **more)):
        with pytest.raises(ValueError, match=r"channel_axis=-1.*axes="):
            job()
        for settled in ({"channel_axis": -1}, {"axes": (0, 1)}, {"axis": (0, 1)}):
            np.testing.assert_allclose(job(**settled), red, rtol=1e-6)
    assert vl.gaussian(red, 1, axes=(0, 1, 2))[0, 0, 1] > 50
    np.testing.assert_allclose(vl.gaussian(red, (1, 1, 0)), red, rtol=1e-6)


def test_a_value_for_each_axis_mixes_channels_only_if_they_are_named():
    picture = vl.Image(RED, "yxc", (1, 1, 1))
    np.testing.assert_allclose(vl.gaussian(picture, (1, 1, 0)), RED, rtol=1e-6)
    assert np.array_equal(vl.local(picture, "max", size=(3, 3, 1)), RED)
    with pytest.raises(ValueError, match="axes="):
        vl.local(picture, "max", size=(3, 3, 3))
    assert vl.local(picture, "max", size=3, axes="yxc")[0, 0, 1] == 255


@pytest.mark.parametrize("axes", ["czyx", "zcyx", "zyxc", "tzcyx"])
def test_channels_may_lie_anywhere(axes, device):
    lengths = {"t": 2, "c": 3, "z": 5, "y": 6, "x": 7}
    own = image(axes, [lengths[axis] for axis in axes])
    channels, c = [own.sel(c=i) for i in range(3)], axes.index("c")
    plan = vl.Remap.affine((6, 7), (4, 5), [[0.5, 0.1, 0], [0, 0.5, 1]])
    for job in (
        lambda one: vl.local(one, "median", "2mm", device=device),
        lambda one: vl.gaussian(one, 1, device=device),
        lambda one: plan.gather(one, device=device),
        lambda one: vl.Pipeline().crop(1, 2, 4, 4).gaussian(1).run(one, device=device),
        lambda one: vl.resample(one, spacing="1.5mm", device=device),
    ):
        result = job(own)
        assert result.axes.index("c") == c
        np.testing.assert_array_equal(result, np.stack([job(one) for one in channels], c))
    labels = vl.Image(noise((5, 6, 7)) % 3, "zyx", (2, 1, 0.5), "mm", affine=AFFINE)
    for by in ({"labels": labels}, {"labels": labels.data}, {"boxes": [[0, 1, 2, 4, 5, 6]]}, {"grid": 4}):
        table = vl.regions(own, "mean", device=device, **by)
        for i, one in enumerate(channels):
            np.testing.assert_array_equal(table["mean"][table["c"] == i], vl.regions(one, "mean", **by)["mean"])


def test_the_command_remaps_each_channel(tmp_path):
    vl.write(tmp_path / "a.png", picture := noise((6, 7, 3), "u1"))
    voxlane(tmp_path, "remap a.png --affine 0,1,0,1,0,0 --size 7,6 --gather nearest -o b.png")
    assert np.array_equal(vl.read(tmp_path / "b.png"), picture.transpose(1, 0, 2))


def test_results_have_the_geometry_that_is_left(tmp_path):
    run = image("tzyx", (3, 4, 5, 6))
    vl.write(path := tmp_path / "run.nii", run)
    for given in (run, vl.open(path), path, str(path)):
        smooth, mean = vl.gaussian(given, 1), vl.reduce(given, ["mean"], axes="t")["mean"]
        assert (type(smooth), smooth.axes, smooth.spacing, smooth.unit) == (vl.Image, "tzyx", run.spacing, "mm")
        assert (mean.axes, mean.spacing, mean.time_unit) == ("zyx", (2, 1, 0.5), None)
        assert np.array_equal(mean.affine, AFFINE)
        assert vl.reduce(given, "max") == run.max()
    assert vl.regions(smooth, "volume", labels=np.ones((4, 5, 6), bool))["volume"].tolist() == [120] * 3
    assert vl.local(run, "max", 1, out=tmp_path / "max.nii").spacing == run.spacing
    window = vl.Pipeline().crop(1, 2, 3, 3).run(run)
    np.testing.assert_array_equal(window.affine, run.sel(y=slice(1, 4), x=slice(2, 5)).affine)
    assert vl.scale_space(run.sel(t=0), octaves=2).dog[1].spacing == (1, 4, 2, 1)


def test_lengths_take_the_spacing():
    own = dataclasses.replace(image("tzyx", (9, 4, 8, 8)), spacing=(0.5, 2, 1, 0.5))
    bare = {"spacing": (2, 1, 0.5), "axes": (1, 2, 3)}
    assert np.array_equal(vl.local(own, "median", "2000um"), vl.local(own.data, "median", 2, **bare))
    assert np.array_equal(vl.gaussian(own, "0.1cm"), vl.gaussian(own.data, 1, **bare))
    assert np.array_equal(vl.local(own, "max", "1s", axes="t"), vl.local(own.data, "max", 2, axes=0))
    assert np.array_equal(vl.local(own, "max", 2), vl.local(own.data, "max", 2))
    square = vl.Image(own.data, "tzyx", (1, 1, 0.5, 0.5), "um")
    steps = vl.Pipeline().gaussian("1um").dilate("1um").erode("500nm", "square")
    in_pixels = vl.Pipeline().gaussian(2).dilate(2).erode(1, "square")
    assert np.array_equal(pickle.loads(pickle.dumps(steps)).run(square), in_pixels.run(own.data))
    for wrong, cause in [
        (lambda: vl.local(own.data, "max", "1mm"), "the input has no unit"),
        (lambda: vl.local(own, "max", "1s"), "puts a time on the axis z"),
        (lambda: vl.local(own, "max", "1 furlong"), "unknown unit"),
        (lambda: steps.run(own), "square pixels"),
    ]:
        with pytest.raises(ValueError, match=cause):
            wrong()


def test_a_sheared_grid_has_its_true_volumes_and_round_balls():
    affine = np.diag([1.0, 1, 2, 1])
    affine[1:3, 1] = np.cos(np.pi / 6), np.sin(np.pi / 6)
    tilted = vl.Image(np.ones((2, 2, 3)), "zyx", (2, 1, 1), "mm", affine=affine)
    assert vl.regions(tilted, "volume", labels=tilted)["volume"] == pytest.approx([20.785], abs=1e-3)
    dot = dataclasses.replace(tilted, data=np.pad(np.ones((1, 1, 1), "u1"), 6))
    offsets = np.tensordot(affine[:3, 2::-1], np.indices(dot.shape) - 6, 1)
    assert np.array_equal(vl.local(dot, "max", "4.3mm"), np.linalg.norm(offsets, axis=0) <= 4.3)
    with pytest.raises(ValueError, match=r"sheared by 30\.0 degrees"):
        vl.gaussian(dot, "2mm")


def test_the_affine_overrules_a_spacing_that_disagrees(tmp_path):
    file = nib.Nifti1Image(np.ones((2, 2, 2), "u1"), np.diag([2.0, 2, 2, 1]))
    file.header["pixdim"][1:4] = 1
    file.to_filename(tmp_path / "a.nii")
    assert vl.regions(tmp_path / "a.nii", "volume", grid=2)["volume"] == [64]


@pytest.mark.parametrize("is_lazy", [False, True])
def test_sel_keeps_each_voxel_in_its_place(is_lazy, tmp_path):
    own = image("tczyx", (4, 2, 5, 6, 7))
    vl.write(tmp_path / "a.zarr", own)
    whole = vl.open(tmp_path / "a.zarr") if is_lazy else own
    part = pickle.loads(pickle.dumps(whole.sel(c=-1, t=slice(1, 3), x=slice(None, 0, -2)).sel(z=slice(2, None))))
    assert (type(part), part.axes, part.spacing) == (type(whole), "tzyx", (1, 2, 1, 1))
    assert np.array_equal(part, own.data[1:3, -1, 2:, :, :0:-2])
    assert np.array_equal(part[1, 1:], own.data[2, -1, 3:, :, :0:-2])
    assert np.array_equal(part.affine @ [1, 2, 1, 1], AFFINE @ [4, 2, 3, 1])
    assert np.array_equal(vl.local(part, "max", 1), vl.local(np.asarray(part), "max", 1, axes=(1, 2, 3)))
    for wrong in ({"c": 2}, {"w": 0}, {"yx": 0}):
        with pytest.raises(ValueError, match=r"^sel: "):
            whole.sel(**wrong)
    with pytest.raises(TypeError, match=r"^sel: c=True"):
        whole.sel(c=True)
    assert (part.max(), part.astype("f4").spacing) == (np.max(part), part.spacing)


def test_an_image_serves_as_an_array():
    own = image("zyx", (3, 4, 5))
    data = own.data.copy()
    assert (len(own), own.ndim, own.size, own.mean(), np.median(own)) == (3, 3, 60, data.mean(), np.median(data))
    for plain in (own[1], own.max(0), np.sum(own, 0), own[own > 50], np.stack([own, own]), np.asarray(own), own.T):
        assert type(plain) is np.ndarray
    for result in (own.astype("f4"), np.sqrt(own), own.clip(3, 9), ~(own > 3), np.where(own > 3, own, 0), data * own):
        assert (type(result), result.spacing) == (vl.Image, own.spacing)
    own[own > 50] = 0
    own += 1
    assert np.array_equal(own, np.where(data > 50, 0, data) + 1)
    assert Picture.fromarray(own.sel(z=0).astype("u1")).size == (5, 4)


@pytest.mark.parametrize("types", list(itertools.product(["u1", "i1", "u2", "i2", "u4", "i4"], repeat=2)), ids=str)
def test_integers_widen_rather_than_wrap(types):
    a, b = (np.array([np.iinfo(own).min, np.iinfo(own).max, 1], own) for own in types)
    a, b = a.repeat(3), np.tile(b, 3)
    first = vl.Image(a, "x", (1,))
    for operate in (np.add, np.subtract, np.multiply, lambda a, _: abs(a), lambda a, _: -a, lambda a, _: a**2 // 3):
        assert operate(first, b).tolist() == operate(a.astype(object), b.astype(object)).tolist()
    assert (first / 2).dtype == (a / 2).dtype
    assert (first & b).dtype == (a & b).dtype


def test_what_no_integer_holds_is_refused():
    small, large = vl.Image(np.uint16([1, 5]), "x", (1,)), vl.Image(np.int64([2**62, 1]), "x", (1,))
    assert ((small - small.data[::-1]).dtype, (small - 70000).tolist()) == (np.int32, [-69999, -69995])
    assert ((large + 1).dtype, (small * 0.5).dtype) == (np.int64, np.float64)
    with pytest.raises(OverflowError, match="astype"):
        large * 8
    with pytest.raises(OverflowError, match="in place"):
        small -= 2
    assert small.tolist() == [1, 5]


def test_operators_align_their_images(tmp_path):
    own = image("zcyx", (3, 2, 4, 5))
    first = own.sel(c=0)
    assert not (own - flipped(own, "y")).any()
    assert np.array_equal(flipped(first, "x") + own, own.data + own.data[:, :1])
    assert np.array_equal(own[flipped(own > 50, "z")], own.data[own.data > 50])
    assert np.array_equal(own - vl.reduce(own, "min", "z", keepdims=True), own.data - own.data.min(0))
    cube = vl.Image(noise((4, 4, 4)), "zyx", (1, 1, 1))
    assert np.array_equal(cube - vl.reduce(cube, "min", "y"), cube.data - cube.data.min(1, keepdims=True))
    vl.write(tmp_path / "a.nii", first)
    assert np.array_equal(vl.open(tmp_path / "a.nii") != 0, first.data != 0)
    with pytest.raises(ValueError, match="resample"):
        first.sel(x=slice(3)) + first.sel(x=slice(None, None, 2))


def test_an_operand_of_a_pipeline_is_matched_by_name_or_place():
    frames = xr.DataArray(noise((3, 5, 5)), dims=("time", "y", "x"))
    wanted = frames.values - frames.values[0].astype("f4")
    for given in (frames, frames.chunk(time=1)):
        assert np.array_equal(vl.Pipeline().subtract(frames[0].T).run(given), wanted)
    film = vl.Image(frames.values, "tyx", (1, 1, 0.5), "mm", affine=AFFINE)
    assert np.array_equal(vl.Pipeline().subtract(flipped(film.sel(t=0), "y")).run(film), wanted)


def test_xarray_results_drop_what_no_longer_holds():
    attrs = {"units": "K", "valid_range": [0, 200], "source": "probe", "transform": (1, 0, 0)}
    coords = {"lat": ("lat", np.arange(4) * 2.0, {"units": "km"}), "lon": ("lon", np.arange(5) * 2.0, {"units": "km"})}
    field = xr.DataArray(noise((3, 4, 5)), coords, ("time", "lat", "lon"), attrs=attrs)
    mean = vl.local(field, "mean", "2000m")
    assert mean.attrs == {"units": "K", "source": "probe", "transform": (1, 0, 0)}
    assert np.array_equal(mean, vl.local(field.values, "mean", 1, axes=(1, 2)))
    assert vl.reduce(field, "var", axes="lat").attrs == {"source": "probe"}
    assert "units" not in vl.gaussian(field, 1, order=(0, 1)).attrs


def test_a_dataframe_keeps_its_columns_and_types(tmp_path):
    table = pd.DataFrame({"label": [1, 2], "mean": [0.5, np.nan], "name": ["a, b", "=1+1"], "ok": [True, False]})
    vl.write(tmp_path / "a.parquet", table)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), table)
    vl.write(tmp_path / "a.csv", table.set_index("label"))
    header, first, second = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert (header, first[:3], second[2]) == (list(table), ["1", "0.5", "a, b"], "'=1+1")


def test_the_names_of_boxes_reach_the_table(tmp_path):
    (tmp_path / "boxes.csv").write_text("name,start_y,start_x,stop_y,stop_x\nleft,0,0,2,2\nright,0,2,2,4\n")
    table = vl.regions(image("tyx", (2, 2, 4)), "max", boxes=tmp_path / "boxes.csv")
    assert list(table) == ["frame", "t", "box", "name", "max"]
    assert table["name"].tolist() == ["left", "right"] * 2


def test_a_notebook_shows_the_outline_and_the_central_slices(tmp_path):
    vl.write(tmp_path / "a.nii", own := image("zyx", (6, 20, 30)))
    pictures = []
    for shown in (own, vl.open(tmp_path / "a.nii")):
        text, picture = shown._repr_html_().split("base64,")
        assert "zyx (6, 20, 30) of uint16, spacing 2 mm x 1 mm x 0.5 mm" in text
        pictures.append(np.asarray(Picture.open(io.BytesIO(base64.b64decode(picture[:-2])))))
    assert np.array_equal(*pictures)
    assert len(np.unique(pictures[0])) > 100


def test_the_command_names_its_own_flags(tmp_path):
    np.save(tmp_path / "a.npy", red := RED.astype("f4"))
    refused(tmp_path, "local a.npy -r 1 -s max -o b.npy", 2, "--channel-axis -1", "--axes")
    voxlane(tmp_path, "local a.npy -r 1 -s max --channel-axis -1 -o b.npy")
    voxlane(tmp_path, "local a.npy -r 1 -s max --axis 0,1 -o c.npy")
    for name in ("b.npy", "c.npy"):
        assert np.array_equal(np.load(tmp_path / name), ndimage.maximum_filter(red, (3, 3, 1)))


def test_images_are_aligned_wherever_numpy_takes_two():
    own = image("zyx", (3, 4, 5))
    other, bright = flipped(own, "x"), own.data > 100
    assert own.sum(where=other > 100) == np.sum(own, where=other > 100) == own.data[bright].sum()
    assert np.average(own, weights=other) == np.average(own.data, weights=own.data)
    assert np.isclose(own, other).all()
    assert not vl.reduce([own, other], "range", 0).any()
    copy = own * 0
    copy[...] = other
    assert np.array_equal(copy.data, own.data)
    with pytest.raises(ValueError, match=r"^out: .*affine"):
        vl.local(own, "max", 1, out=other.copy())
    assert np.array_equal(own.sel(z=1) > own.sel(z=0), own.data[1] > own.data[0])
    rows, columns = (vl.reduce(own, "mean", axis, keepdims=True) for axis in "xy")
    assert np.array_equal(rows * columns, rows.data * columns.data)


def test_numbers_masks_and_other_libraries_wrap_nothing():
    own = vl.Image(np.uint8([1, 200]), "x", (1,))
    assert np.where(own > 100, -1, own).tolist() == [1, -1]
    assert np.maximum(own, 300).tolist() == [300, 300]
    for other in (xr.DataArray(np.uint8([2, 2])), xr.DataArray(np.uint8([2, 2])).chunk().data):
        assert np.asarray(own - other).tolist() == [-1, 198]
    masked = vl.Image(np.ma.masked_greater(own.data, 100), "x", (1,))
    assert np.ma.is_masked(masked)
    assert vl.reduce(np.where(masked > 0, masked, 0), "max") == 1


def test_only_unnamed_axes_are_taken_for_the_colours_of_sift():
    frames = ndimage.gaussian_filter(noise((3, 64, 64), "u1"), (0, 1, 1))
    found = vl.sift(vl.Image(frames.transpose(1, 2, 0), "yxt", (1, 1, 1)))
    assert [len(own) for own in found] == [len(own) for own in vl.sift(frames)]


def test_any_projection_is_a_picture(tmp_path):
    vl.write(tmp_path / "a.png", coronal := vl.reduce(image("zyx", (3, 4, 5)), "max", "y"))
    assert coronal.axes == "zx"
    assert np.array_equal(Picture.open(tmp_path / "a.png"), coronal.data)


def test_remapped_slices_stay_a_volume():
    assert vl.Remap.affine((4, 5), (4, 5), np.eye(3)).gather(image("zcyx", (3, 2, 4, 5))).axes == "zcyx"


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_channels_and_masks_of_arrays_on_a_gpu(library):
    module = pytest.importorskip(library)
    there = module.asarray if library == "cupy" else lambda array: module.as_tensor(array, device="cuda")
    values, mask = noise((2, 40, 48, 3), "u1"), noise((40, 48)) > 20
    plan = vl.Remap.affine((40, 48), (20, 30), [[0.5, 0, 0], [0, 0.5, 1]])
    for job in (
        lambda a, m: vl.local(a, "max", 1, mask=m),
        lambda a, m: vl.gaussian(a, 1, axes=(1, 2), mask=m),
        lambda a, m: vl.reduce(a, "max", 1, keepdims=True, mask=m[..., None]),
        lambda a, m: plan.scatter(a, "max", mask=m),
        lambda a, m: vl.scatter(a, m * 1, 2, "max", channel_axis=-1, axes=(1, 2)),
        lambda a, _: vl.Pipeline().crop([1, 5], [2, 3], 9, 8).gaussian(1).run(a),
        lambda a, _: vl.Pipeline().stats("max").run(a)["max"],
        lambda a, m: vl.regions(a, "max", labels=m)["max"],
        lambda a, m: vl.sift(a, mask=m)[1].descriptors,
    ):
        result = job(there(values), there(mask))
        result = result.get() if hasattr(result, "get") else result.cpu() if hasattr(result, "cpu") else result
        np.testing.assert_allclose(result, job(values, mask), rtol=1e-6)


def test_an_image_that_lies_elsewhere_is_only_joined():
    own = image("zyx", (3, 4, 5))
    affine = own.affine.copy()
    affine[:3, 3] += 0.3
    moved = vl.Image(own.data + 1, own.axes, own.spacing, own.unit, affine=affine)
    for pair in (
        lambda: np.average(own, weights=moved),
        lambda: own.sum(where=moved > 9),
        lambda: own.__setitem__(..., moved),
    ):
        with pytest.raises(ValueError, match="resample"):
            pair()
    assert np.array_equal(np.concatenate([own, moved]), np.concatenate([own.data, moved.data]))
