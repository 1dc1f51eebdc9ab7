"""Thresholds, labels, distances, peaks and watersheds, against SciPy, cc3d and scikit-image."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from process import stops_on_ctrl_c
from scipy import ndimage

import voxlane as vl
import voxlane.ndimage

filters = pytest.importorskip("skimage.filters")
segmentation = pytest.importorskip("skimage.segmentation")


def field(shape, seed=0, sigma=2):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return smooth / smooth.std()


def snake(shape):
    """One path that winds through every other row of every other slice."""
    plane = np.zeros(shape[1:], bool)
    plane[::2], plane[1::4, -1], plane[3::4, 0] = True, True, True
    path = np.zeros(shape, bool)
    path[::2], path[1::4, 0, 0], path[3::4, -1, -1] = plane, True, True
    return path


def spiral(shape):
    z, y, x = np.indices(shape) - np.reshape(shape, (3, 1, 1, 1)) / 2
    return (np.hypot(y, x) / 5 + np.arctan2(y, x) / (2 * np.pi) + z / 40) % 1 < 0.45


SHAPE = (21, 45, 150)
MASKS = {
    "blobs": field(SHAPE) > 0.8,
    "noise": np.random.default_rng(1).random(SHAPE) < 0.3,
    "snake": snake(SHAPE),
    "spiral": spiral(SHAPE),
    "checkerboard": np.indices(SHAPE).sum(0) % 2 == 0,
    "empty": np.zeros(SHAPE, bool),
    "full": np.ones(SHAPE, bool),
}


@pytest.mark.parametrize("kind", MASKS)
def test_labels_are_scipys(kind, device):
    for mask in (MASKS[kind], MASKS[kind][4], MASKS[kind].T):
        for connectivity in range(1, mask.ndim + 1):
            expected = ndimage.label(mask, ndimage.generate_binary_structure(mask.ndim, connectivity))[0]
            assert_array_equal(vl.label(mask, connectivity, device=device), expected, strict=True)


@pytest.mark.parametrize("kind", MASKS)
def test_labels_keep_their_numbers_for_any_budget_and_chunks(kind, tmp_path):
    da, mask = pytest.importorskip("dask.array"), np.tile(MASKS[kind], (3, 2, 2))
    for connectivity, min_size in [(1, 1), (2, 5), (3, 1)]:
        expected = vl.label(mask, connectivity, min_size=min_size)
        streamed = vl.label(vl.defer(mask), connectivity, min_size=min_size, memory="4M", out=tmp_path / "labels.npy")
        assert_array_equal(streamed, expected)
        lazy = vl.label(da.from_array(mask, (25, 31, 170)), connectivity, min_size=min_size)
        assert_array_equal(lazy.compute(), expected, strict=True)


def test_equal_values_are_joined_as_in_cc3d(device):
    cc3d = pytest.importorskip("cc3d")
    values = np.digitize(field(SHAPE, sigma=1), [-0.5, 0, 0.7]).astype("u2")
    for connectivity, neighbours in [(1, 6), (2, 18), (3, 26)]:
        expected = cc3d.connected_components(values, connectivity=neighbours)
        assert_array_equal(vl.label(values, connectivity, device=device), expected)


def test_small_objects_get_no_number_and_each_frame_starts_from_one(device):
    stack = vl.Image(MASKS["blobs"], "tyx", (1, 1, 1))
    found = vl.label(stack, min_size=12, device=device)
    assert found.axes == "tyx"
    for frame, own in zip(stack.data, found.data, strict=True):
        labels = ndimage.label(frame, np.ones((3, 3)))[0]
        assert_array_equal(own, ndimage.label(frame & (np.bincount(labels.ravel()) >= 12)[labels], np.ones((3, 3)))[0])


def test_more_objects_than_the_type_holds_are_refused(tmp_path, device):
    with pytest.raises(ValueError, match=r"dtype: .* objects"):
        vl.label(MASKS["checkerboard"], 1, dtype="u2", out=tmp_path / "labels.npy", device=device)
    assert not list(tmp_path.iterdir())


@pytest.mark.large
def test_more_than_2_to_the_32_voxels(tmp_path):
    plane = np.zeros((2048, 2048), bool)
    plane[5, 7:9], plane[2047, 2040:] = True, True
    labels = vl.label(np.broadcast_to(plane, (1025, 2048, 2048)), dtype="u1", out=tmp_path / "labels.zarr", memory="1G")
    assert_array_equal(labels[-1], vl.label(plane))


@pytest.mark.parametrize("kind", [kind for kind in MASKS if kind != "full"])
def test_distances_are_scipys(kind, device):
    for spacing in (None, (2.5, 0.7, 0.9)):
        expected = ndimage.distance_transform_edt(MASKS[kind], spacing)
        assert_allclose(vl.distance(MASKS[kind], spacing=spacing, device=device), expected, 3e-7)
        assert_allclose(vl.distance(MASKS[kind], spacing=spacing, dtype="f8", device=device), expected, 1e-15)


def test_distances_are_in_the_images_unit_and_stream(tmp_path, device):
    mask = np.tile(~MASKS["blobs"], (3, 3, 2))
    image = vl.Image(mask, "zyx", (5, 2, 2), unit="um")
    depth = vl.distance(image, device=device)
    assert_allclose(depth.data, ndimage.distance_transform_edt(mask, (5, 2, 2)), 3e-7)
    assert_array_equal(vl.distance(image, memory="6M", out=tmp_path / "depth.tif", device=device), depth)
    assert np.isposinf(vl.distance(MASKS["full"], device=device)).all()


@pytest.mark.parametrize("method", ["otsu", "li", "triangle", "yen"])
def test_thresholds_cut_where_scikit_images_do(method, device):
    theirs = getattr(filters, f"threshold_{method}")
    for seed in range(4):
        smooth = field(SHAPE, seed)
        real = 40 + 6 * field(SHAPE, seed + 9, 0) + 120 * (smooth > 0.5 + seed / 3)
        for values in (real.clip(0).astype("u1"), (real * 30 - 2000).astype("i2")):
            assert_array_equal(values > vl.threshold(values, method, device=device), values > theirs(values))
        assert abs(vl.threshold(real, method, device=device) - theirs(real)) <= np.ptp(real) / 256


def test_thresholds_of_frames_masks_and_nothing(device):
    values, mask = (field(SHAPE) * 300 + 2000).astype("u2"), MASKS["spiral"]
    levels = vl.threshold(values, axes=(1, 2), mask=mask, device=device)
    assert_array_equal(levels, [filters.threshold_otsu(own[inside]) for own, inside in zip(values, mask, strict=True)])
    assert vl.threshold(values, axes=(1, 2), keepdims=True, device=device).shape == (21, 1, 1)
    assert vl.threshold(np.full((4, 4), 7.5), device=device) == 7.5
    assert np.isnan(vl.threshold(values, mask=MASKS["empty"], device=device))


def test_peaks_are_the_maxima_in_a_ball_and_one_point_for_a_plateau(device):
    values, ball = field(SHAPE), ((np.indices((7, 7, 7)) - 3) ** 2).sum(0) <= 9
    table = vl.peaks(values, 3, above=1, device=device)
    beside = ndimage.maximum_filter(values, footprint=ball, mode="constant", cval=-9)
    assert_array_equal([table[axis] for axis in "zyx"], np.nonzero((values == beside) & (values > 1)))
    assert_array_equal(table["value"], values[table["z"], table["y"], table["x"]])
    flat = np.zeros((20, 30), "u1")
    flat[2:7, 3:20], flat[10:13, 5:8], flat[12, 8] = 4, 3, 5
    assert {name: own.tolist() for name, own in vl.peaks(flat, device=device).items()} == {
        "y": [4, 12],
        "x": [11, 8],
        "value": [4, 5],
    }


@pytest.mark.parametrize("connectivity", [1, 3])
def test_basins_are_scikit_images_where_no_values_are_equal(connectivity, device):
    relief, ball = field(SHAPE), ndimage.generate_binary_structure(3, connectivity)
    for mask in (MASKS["full"], MASKS["spiral"]):
        within = np.where(mask, relief, np.inf)
        markers = ndimage.label((within == ndimage.minimum_filter(within, footprint=ball)) & mask)[0]
        expected = segmentation.watershed(relief, markers, connectivity, mask=mask)
        assert_array_equal(vl.watershed(relief, markers, connectivity=connectivity, mask=mask, device=device), expected)


def test_a_plateau_is_shared_by_distance_and_ties_go_to_the_first(device):
    basins = vl.watershed(np.zeros((1, 7)), {"y": [0, 0], "x": [6, 0], "label": [5, 9]}, device=device)
    assert basins.tolist() == [[9, 9, 9, 9, 5, 5, 5]]


def test_the_whole_chain_gives_the_same_cells_streamed_and_on_dask(tmp_path, device):
    raw = vl.Image((field((40, 150, 160), sigma=3) * 300 + 2000).astype("u2"), "zyx", (2, 1, 1), unit="um")
    vl.write(tmp_path / "raw.tif", raw)

    def cells(image, **limits):
        labels = vl.label(image > vl.threshold(image, **limits) + 450, min_size=20, **limits)
        depth = vl.distance(labels > 0, **limits)
        return vl.watershed(-depth, vl.peaks(depth, "4um", **limits), mask=labels > 0, **limits)

    expected = cells(vl.defer(raw), device="cpu").compute()
    assert expected.data.max() > 30
    streamed = cells(vl.defer(tmp_path / "raw.tif"), memory="12M", device=device)
    assert_array_equal(streamed.compute(), expected)
    assert_array_equal(pickle.loads(pickle.dumps(streamed)).compute(), expected)
    da, mask = pytest.importorskip("dask.array"), expected.data > 0
    depth, lazy = vl.distance(mask), vl.distance(da.from_array(mask, 30))
    seeds = vl.peaks(lazy, 3)
    assert_array_equal(list(seeds.values()), list(vl.peaks(depth, 3).values()))
    assert_array_equal(vl.watershed(-lazy, seeds, mask=mask), vl.watershed(-depth, seeds, mask=mask))
    assert vl.threshold(da.from_array(raw.data, 30)) == vl.threshold(raw)


def test_a_watershed_beyond_the_budget_says_what_it_needs(tmp_path):
    np.save(tmp_path / "relief.npy", field((60, 200, 200)).astype("f4"))
    with pytest.raises(ValueError, match=r"memory: .* \d+M"):
        vl.watershed(tmp_path / "relief.npy", {"z": [1], "y": [1], "x": [1]}, memory="8M", out=tmp_path / "out.npy")
    assert [path.name for path in tmp_path.iterdir()] == ["relief.npy"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: vl.label(x, 3), "connectivity: "),
        (lambda x: vl.label(x, 0), "connectivity: "),
        (lambda x: vl.label(x, dtype="f4"), "dtype: "),
        (lambda x: vl.label(np.ones((2, 2, 2, 2, 2)), axes=(0, 1, 2, 3)), "axes"),
        (lambda x: vl.threshold(x, "mean"), "method: .*otsu"),
        (lambda x: vl.distance(x, spacing=(1, 0)), "spacing: "),
        (lambda x: vl.distance(x, dtype="u1"), "dtype: uint8"),
        (lambda x: vl.peaks(x, "3um"), "radius: "),
        (lambda x: vl.watershed(x, {"y": [1], "x": [6]}), "markers: row 0 has y = 1, x = 6, outside"),
        (lambda x: vl.watershed(x, {"y": [-1], "x": [np.nan]}), "markers: row 0"),
        (lambda x: vl.watershed(x, {"x": [1]}), "markers: the table has no column y"),
        (lambda x: vl.watershed(x, x / 3), "markers: they hold 0.33"),
        (lambda x: vl.watershed(x, np.ones((4, 4), int)), "markers: "),
        (lambda x: vl.watershed(x, None), "markers: "),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(np.ones((5, 6)))


def test_arrays_without_voxels():
    empty = np.zeros((0, 5), "u1")
    assert vl.label(empty).shape == vl.distance(empty).shape == vl.watershed(empty, empty).shape == (0, 5)
    assert len(vl.peaks(empty)["x"]) == 0
    assert np.isnan(vl.threshold(empty))


def test_ctrl_c_stops_a_flood():
    assert stops_on_ctrl_c("[vl.watershed(np.random.rand(3000, 3000), {'y': [0], 'x': [0]}) for _ in range(99)]")


def test_ndimage_gives_scipys_results():
    mask, values = MASKS["blobs"], field(SHAPE, 3) + 5
    labels, count = voxlane.ndimage.label(mask)
    assert_array_equal(labels, ndimage.label(mask)[0])
    assert voxlane.ndimage.find_objects(labels) == ndimage.find_objects(labels)
    wanted = np.arange(count + 1)
    assert_allclose(
        voxlane.ndimage.center_of_mass(values, labels, wanted), ndimage.center_of_mass(values, labels, wanted)
    )
    distances, nearest = voxlane.ndimage.distance_transform_edt(~mask, (2, 1, 0.5), return_indices=True)
    assert_allclose(distances, ndimage.distance_transform_edt(~mask, (2, 1, 0.5)), 1e-15)
    assert mask[tuple(nearest)].all()
    assert_allclose(np.linalg.norm((nearest - np.indices(SHAPE)).T * (2, 1, 0.5), axis=-1).T, distances, 1e-15)


@pytest.mark.gpu
def test_arrays_on_a_gpu_stay_there():
    cp = pytest.importorskip("cupy")

    def chain(values):
        labels = vl.label(values > vl.threshold(values), min_size=3)
        depth = vl.distance(labels, spacing=(2, 1, 1))
        cells = vl.watershed(-depth, vl.peaks(depth, 3), mask=labels)
        return cells, vl.regions(values, ["surface", "axis_lengths", "weighted_centroid"], labels=cells)

    values = field(SHAPE).astype("f4") + 9
    (cells, table), (expected, its_table) = chain(cp.asarray(values)), chain(values)
    assert_array_equal(cells.get(), expected)
    assert_array_equal(list(table.values()), list(its_table.values()))
    assert_array_equal(voxlane.ndimage.label(cp.asarray(MASKS["noise"]))[0].get(), ndimage.label(MASKS["noise"])[0])
