"""`vl.regions` against NumPy and SciPy."""

import dataclasses
import gc
import itertools
import sys

import numpy as np
import pytest
import scipy.ndimage as ndi
from numpy.testing import assert_allclose, assert_array_equal
from oracles import LAYOUTS, STATS, TYPES, assert_same_bits, check, noise, statistics
from process import peak_mib, stops_on_ctrl_c

import voxlane as vl

VALUES = noise((6, 11, 37))
LABELS = np.random.default_rng(1).choice([0, 1, 2, 7, -3, 900], VALUES.shape, p=[0.2, 0.6, 0.1, 0.05, 0.04, 0.01])
BOXES = np.array([[0, 0, 0, 6, 11, 37], [1, 2, 3, 4, 9, 36], [5, 10, 36, 6, 11, 37], [2, 2, 2, 2, 5, 5]])
PARTITIONS = {"labels": LABELS, "boxes": BOXES, "grid": (4, 8, 16)}
SHAPES = ["centroid", "bbox", "volume"]


def members(shape, labels=None, boxes=None, grid=None, step=None):
    """The flat indices of each region."""
    if labels is not None:
        return [np.flatnonzero(labels == label) for label in np.unique(labels[labels != 0])]
    if grid is not None:
        starts = itertools.product(
            *(range(0, n, own) for n, own in zip(shape[-len(grid) :], step or grid, strict=True))
        )
        boxes = [(*start, *np.add(start, grid)) for start in starts]
    ndim = len(boxes[0]) // 2
    index = np.arange(np.prod(shape[-ndim:])).reshape(shape[-ndim:])
    return [index[tuple(map(slice, box[:ndim], box[ndim:]))].ravel() for box in boxes]


def expected_rows(values, regions, ndim, mask=True, **rules):
    frames = (array.reshape(-1, np.prod(values.shape[-ndim:])) for array in np.broadcast_arrays(values, mask))
    return [
        statistics(frame, own[inside[own]], **rules) for frame, inside in zip(*frames, strict=True) for own in regions
    ]


@pytest.mark.parametrize("dtype", TYPES)
def test_every_statistic_of_every_type(dtype, device):
    values = noise(VALUES.shape, dtype)
    for kind, by in PARTITIONS.items():
        table = vl.regions(values, STATS, device=device, **{kind: by})
        check(table, expected_rows(values, members(values.shape, **{kind: by}), 3))
        assert list(table)[-len(STATS) :] == STATS
        types = [table[stat].dtype for stat in ("count", "argmin", "median", "std", "max")]
        assert types == ["i8", "i8", "f8", "f8", types[-1] if dtype[0] == "f" else dtype]


def test_labels_against_scipy(device):
    labels = abs(LABELS)
    table = vl.regions(VALUES, ["mean", "median", "std", *SHAPES], labels=labels, spacing=(2, 0.5, 3), device=device)
    axes = [f"{name}_{letter}" for name in ("centroid", "start", "stop") for letter in "zyx"]
    assert list(table) == ["label", "mean", "median", "std", *axes, "volume"]
    index = table["label"].tolist()
    assert index == [1, 2, 3, 7, 900]
    for stat, function in [("mean", ndi.mean), ("median", ndi.median), ("std", ndi.standard_deviation)]:
        with np.errstate(invalid="ignore"):
            assert_allclose(table[stat], function(VALUES.astype("f8"), labels, index), 1e-9)
    assert_allclose(np.transpose([table[name] for name in axes[:3]]), ndi.center_of_mass(labels > 0, labels, index))
    boxes = [[own.start for own in box] + [own.stop for own in box] for box in ndi.find_objects(labels) if box]
    assert_array_equal(np.transpose([table[name] for name in axes[3:]]), boxes)
    assert_array_equal(table["volume"], 3 * np.bincount(labels.ravel())[index])


@pytest.mark.parametrize("dtype", TYPES)
def test_labels_of_every_type(dtype, device):
    labels = np.where(LABELS > 1, noise(LABELS.shape, dtype), 0).astype(dtype)
    labels = labels.round() if labels.dtype.kind == "f" else labels
    table = vl.regions(VALUES, ["count", "max"], labels=labels, device=device)
    assert_array_equal(table["label"], np.unique(labels[labels != 0]))
    assert_array_equal(table["max"], [VALUES[labels == label].max() for label in table["label"]])


def test_huge_labels_and_none(device):
    for labels in [np.array([2**64 - 1, 2**64 - 2, 0, 1], "u8"), np.array([2**63 - 1, -(2**63), 0, 1])]:
        table = vl.regions([1, 2, 3, 4], "sum", labels=labels, device=device)
        assert table["label"].tolist() == sorted(set(labels.tolist()) - {0})
    for by in [{"labels": LABELS * 0}, {"boxes": BOXES[:0]}]:
        table = vl.regions(VALUES, ["median", "bbox"], device=device, **by)
        assert [column.shape for column in table.values()] == [(0,)] * 8


def test_a_giant_region_beside_many_tiny_ones(device):
    values, labels = noise(1_000_000, "f4"), np.ones(1_000_000, "i4")
    labels[::5] = 2 + 7 * np.arange(200_000)
    table = vl.regions(values, ["count", "median"], labels=labels, device=device)
    assert_array_equal(table["count"], [800_000] + [1] * 200_000)
    assert_array_equal(table["median"], [np.median(values[labels == 1].astype("f8")), *values[::5]])


@pytest.mark.parametrize("nan", ["omit", "propagate"])
@pytest.mark.parametrize("by", [{"labels": LABELS[0]}, {"boxes": BOXES[:, [1, 2, 4, 5]]}, {"grid": (8, 16)}])
def test_frames_masks_and_nan(by, nan, device):
    values, random = noise((2, 2, 11, 37), "f4"), np.random.default_rng(2)
    values[random.random(values.shape) < 0.005] = np.nan
    regions, shapes = members(values.shape, **by), vl.regions(np.ones_like(values), SHAPES, **by)
    for mask_shape, more in [(values.shape, {}), ((37,), {"fill": -5, "ddof": 1, "method": "higher", "bin_width": 30})]:
        mask = random.random(mask_shape) < 0.7
        table = vl.regions(values, STATS + SHAPES, mask=mask, nan=nan, device=device, **by, **more)
        check(table, expected_rows(values, regions, 2, mask, nan=nan, **more))
        assert_array_equal(table["frame"], np.repeat(range(4), len(regions)))
        assert_same_bits({name: table[name] for name in shapes}, shapes)


def test_grids(device):
    table = vl.regions(VALUES[0], "count", grid=(8, 32), device=device)
    assert {name: column.tolist() for name, column in table.items()} == {
        "window": [0, 1, 2, 3],
        "start_y": [0, 0, 8, 8],
        "start_x": [0, 32, 0, 32],
        "count": [256, 40, 96, 15],
    }
    table = vl.regions(VALUES[0], STATS, grid=(3, 4), step=(5, 9), device=device)
    check(table, expected_rows(VALUES[0], members(VALUES.shape, grid=(3, 4), step=(5, 9)), 2))
    table = vl.regions(VALUES[0], "median", grid=4, step=2, device=device)
    starts = zip(table["start_y"], table["start_x"], strict=True)
    assert_array_equal(table["median"], [np.median(VALUES[0, y : y + 4, x : x + 4]) for y, x in starts])


def test_one_number_is_a_grid_over_the_spatial_axes():
    for array, arguments, ndim in [
        (VALUES[None], {}, 3),
        (VALUES[0, 0].tolist(), {}, 1),
        (VALUES, {"step": (4, 4)}, 2),
        (vl.Image(VALUES, "tyx", (1, 1, 1)), {}, 2),
    ]:
        assert_same_bits(vl.regions(array, "max", grid=4, **arguments), vl.regions(array, "max", grid=[4] * ndim))


def test_boxes_from_lists_views_and_files(tmp_path):
    (tmp_path / "a.csv").write_text("\n".join(",".join(map(str, box)) for box in BOXES))
    expected = vl.regions(VALUES, ["median", *SHAPES], boxes=BOXES)
    assert expected["box"].tolist() == [0, 1, 2, 3]
    assert expected["volume"].tolist() == [VALUES.size, 3 * 7 * 33, 1, 0]
    for boxes in [BOXES.tolist(), np.asfortranarray(BOXES, ">f4"), tmp_path / "a.csv", str(tmp_path / "a.csv")]:
        assert_same_bits(vl.regions(VALUES, ["median", *SHAPES], boxes=boxes), expected)
    (tmp_path / "a.csv").write_text("0,0,2,2\n0,0,two,2\n")
    with pytest.raises(ValueError, match="two"):
        vl.regions(VALUES, "max", boxes=tmp_path / "a.csv")
    with pytest.raises(FileNotFoundError):
        vl.regions(VALUES, "max", boxes=tmp_path / "b.csv")


def test_columns_are_ordinary_arrays(tmp_path):
    table = vl.regions(VALUES, ["count", "max"], labels=LABELS)
    vl.write(tmp_path / "a.csv", table)
    assert (tmp_path / "a.csv").read_text().splitlines()[1].startswith("-3,")
    counts = table["count"][1:]
    del table
    gc.collect()
    counts += 1
    assert counts.tolist() == [(label == LABELS).sum() + 1 for label in (1, 2, 7, 900)]


def test_what_other_tools_get_wrong(device):
    assert vl.regions(np.array([65, 70], "i1"), "median", labels=[1, 1], device=device)["median"].tolist() == [67.5]
    values = np.array([100, 110, 60000, 120], "u2")
    assert vl.regions(values, "median", labels=[1, 1, 0, 1], device=device)["median"].tolist() == [110]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_bits(layout, device):
    values, mask, labels = (LAYOUTS[layout](array) for array in (VALUES.astype("f4") / 7, VALUES // 9000, LABELS))
    plain = np.array(values, "=f4", order="C")
    for by, same in [({"labels": labels}, {"labels": labels.tolist()}), ({"boxes": BOXES},) * 2]:
        expected = vl.regions(plain, STATS + SHAPES, mask=mask != 0, device="cpu", threads=1, **same)
        assert_same_bits(vl.regions(values, STATS + SHAPES, mask=mask, device=device, **by), expected)


@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize("kind", PARTITIONS)
def test_files_and_a_tiny_budget_give_the_same_bits(kind, dtype, tmp_path, device):
    values = noise((2, 24, 99, 148), dtype)
    values = values.round(1) if dtype == "f4" else values
    by = {"labels": np.tile(LABELS, (4, 9, 4)), "boxes": BOXES * [4, 9, 4, 4, 9, 4], "grid": (9, 50, 64)}[kind]
    vl.write(tmp_path / "a.npy", values)
    vl.write(tmp_path / "mask.npy", values > -50)
    vl.write(tmp_path / "by.npy", by)
    lazy = {"mask": vl.open(tmp_path / "mask.npy"), kind: by if kind == "grid" else vl.open(tmp_path / "by.npy")}
    expected = vl.regions(values, STATS + SHAPES, mask=values > -50, device="cpu", **{kind: by})
    table = vl.regions(vl.open(tmp_path / "a.npy"), STATS + SHAPES, memory="2M", device=device, **lazy)
    assert_same_bits(table, expected)


def test_images_bring_their_spacing_and_place():
    image = vl.Image(VALUES, "zyx", (2, 0.5, 3), "mm", affine=np.diag([3, 0.5, 2, 1]))
    labels, count = dataclasses.replace(image, data=LABELS), vl.regions(VALUES, "count", labels=LABELS)["count"]
    for array, by, spacing, voxel in [(image, LABELS, None, 3), (VALUES, labels, None, 3), (image, labels, 2, 8)]:
        assert_array_equal(vl.regions(array, "volume", labels=by, spacing=spacing)["volume"], voxel * count)
    with pytest.raises(ValueError, match="labels: its affine differs"):
        vl.regions(image, "max", labels=dataclasses.replace(labels, affine=np.diag([2, 0.5, 2, 1])))
    turned = vl.Image(LABELS.T, "xyz", (3, 0.5, 2), "mm")
    assert_array_equal(vl.regions(image, "count", labels=turned)["count"], count)


def test_a_real_tumour(data_dir, device):
    scan, labels = vl.open(data_dir / "real/mri_tumour.nrrd"), vl.open(data_dir / "real/mri_tumour_label.nrrd")
    table, values, inside = vl.regions(scan, STATS + SHAPES, labels=labels, device=device), scan[...], labels[...]
    check(table, expected_rows(values, members(values.shape, labels=inside), 3))
    assert_array_equal(table["median"], ndi.median(values.astype("f8"), inside, table["label"]))
    assert_allclose(table["volume"], table["count"] * np.prod(scan.spacing))
    assert_allclose([table[f"centroid_{letter}"][0] for letter in "zyx"], ndi.center_of_mass(inside))


def test_a_real_time_series(data_dir, device):
    scan = vl.read(data_dir / "real/fmri_crop_4d.nii.gz")
    labels = np.digitize(scan.data.mean(0), np.quantile(scan.data, [0.2, 0.5, 0.9]))
    table = vl.regions(scan, STATS + SHAPES, labels=labels, device=device)
    check(table, expected_rows(scan.data, members(scan.shape, labels=labels), 3))
    assert_allclose(table["mean"], np.ravel([ndi.mean(frame, labels, [1, 2, 3]) for frame in scan.data]))
    assert_allclose(table["volume"], table["count"] * np.prod(scan.spacing[1:]))


@pytest.mark.parametrize(
    ("error", "words", "arguments"),
    [
        (TypeError, "got none", {}),
        (TypeError, "got labels and grid", {"labels": LABELS, "grid": 4}),
        (TypeError, "step: 2", {"labels": LABELS, "step": 2}),
        (ValueError, r"labels: .*\(6, 11\)", {"labels": LABELS[..., 0]}),
        (ValueError, "labels: .*2.5", {"labels": np.where(LABELS == 7, 2.5, 1)}),
        (ValueError, "labels: .*inf", {"labels": np.where(LABELS == 7, np.inf, 1)}),
        (FileNotFoundError, "labels.nii", {"labels": "labels.nii"}),
        (ValueError, "boxes: .*1.*38", {"boxes": [[0, 0, 2, 2], [0, 0, 2, 38]]}),
        (ValueError, "boxes: .*-1", {"boxes": [[0, -1, 2, 2]]}),
        (ValueError, "boxes: .*5", {"boxes": [[0, 5, 2, 2]]}),
        (ValueError, "boxes: .*1.5", {"boxes": [[0, 1.5, 2, 2]]}),
        (ValueError, r"boxes: .*\(1, 3\)", {"boxes": [[0, 0, 2]]}),
        (ValueError, "grid: 0", {"grid": 0}),
        (TypeError, "grid: 2.5", {"grid": 2.5}),
        (ValueError, "grid: ", {"grid": (2, 2, 2, 2)}),
        (ValueError, "(grid|step): ", {"grid": (2, 2), "step": (1, 1, 1)}),
        (ValueError, 'stat: "area".*volume', {"grid": 4, "stat": "area"}),
        (ValueError, "spacing: ", {"grid": 4, "stat": "volume", "spacing": (1, 2)}),
        (ValueError, "mask: ", {"grid": 4, "mask": VALUES[..., 0]}),
    ],
)
def test_wrong_arguments(error, words, arguments, device):
    with pytest.raises(error, match=words):
        vl.regions(**{"array": VALUES, "stat": "max", "device": device, **arguments})


@pytest.mark.parametrize("kind", PARTITIONS)
def test_progress_ends_complete_and_cancels(kind, device):
    calls, arguments = [], {kind: PARTITIONS[kind], "device": device}
    vl.regions(VALUES, ["mean", "median"], progress=lambda *done: calls.append(done), **arguments)
    assert calls[-1][0] == calls[-1][1] > 0
    with pytest.raises(ZeroDivisionError):
        vl.regions(VALUES, "median", progress=lambda *_: 1 / 0, **arguments)


@pytest.mark.parametrize("by", ["grid=(4000, 4000)", "labels=np.broadcast_to(np.arange(10**6) % 9, (10**6, 10**6))"])
def test_ctrl_c(by):
    values = "np.broadcast_to(np.arange(10**6, dtype='f4'), (10**6, 10**6))"
    assert stops_on_ctrl_c(f"vl.regions({values}, 'median', {by}, device='cpu')")


@pytest.mark.large
def test_a_region_of_more_voxels_than_32_bits_count(device):
    frames = np.full((2**16 + 1, 1), 5, "u1")
    frames[: 2**15], frames[-1] = 3, 9
    values = np.broadcast_to(frames, (2**16 + 1, 2**16))
    for by in [{"labels": np.broadcast_to(True, values.shape)}, {"grid": values.shape}]:
        table = vl.regions(values, ["count", "median", "argmax", "centroid"], device=device, **by)
        assert [table[name][0] for name in ("count", "median", "argmax", "centroid_y")] == [
            values.size,
            5,
            2**32,
            2**15,
        ]


@pytest.mark.large
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("kind", ["labels", "grid"])
def test_a_file_larger_than_the_budget(kind, tmp_path):
    values, labels = noise((512, 512, 512), "f4"), noise((512, 512, 512), "u1", 1).clip(0, 100)
    np.save(tmp_path / "a.npy", values)
    np.save(tmp_path / "labels.npy", labels)
    by, code = (labels, "vl.open('labels.npy')") if kind == "labels" else (300, "300")
    call = f"vl.regions(vl.open('a.npy'), ['median', 'std'], {kind}={code}, memory='32M', device='cpu')"
    assert peak_mib(f"import os; os.chdir({str(tmp_path)!r}); np.savez('out.npz', **{call})") < 32 + 150
    assert_same_bits(np.load(tmp_path / "out.npz"), vl.regions(values, ["median", "std"], device="cpu", **{kind: by}))


def test_an_empty_list_of_boxes():
    assert vl.regions(VALUES[0], "mean", boxes=[])["mean"].shape == (0,)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_labels_within_rounding_of_whole_numbers(dtype, device):
    labels = np.array([[1e-8, 0.99999994, 1.0000001, 1], [-2.0001, -2, 2035.0002, 2035]], dtype)
    table = vl.regions(np.ones((2, 4)), "count", labels=labels, device=device)
    assert dict(zip(table["label"].tolist(), table["count"].tolist(), strict=True)) == {-2: 2, 1: 3, 2035: 2}
    with pytest.raises(ValueError, match="no label"):
        vl.regions(np.ones((2, 4)), "count", labels=labels + np.array(0.01, dtype), device=device)
