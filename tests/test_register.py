"""Estimating the map between pictures, and warping by it, against OpenCV, SciPy and known maps."""

import csv
import pickle

import cv2
import dask.array as da
import numpy as np
import pytest
import xarray
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import voxlane as vl

SWAP = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1.0]])
"""Between our (y, x, 1) and OpenCV's (x, y, 1)."""


def texture(shape, seed=0):
    noise = np.random.default_rng(seed).standard_normal(shape)
    mixed = sum(sigma * ndimage.gaussian_filter(noise, sigma) for sigma in (1.5, 4, 9))
    return (128 + 40 * mixed / mixed.std()).clip(0, 255).astype("u1")


def turn(degrees=0.0, scale=1.0, shift=(0.0, 0.0), about=(90, 120)):
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    linear = np.array([[cos, -sin], [sin, cos]])
    return np.r_[np.c_[linear, np.add(about, shift) - linear @ about], [[0, 0, 1]]]


def moved(matrix, points):
    places = np.c_[points, np.ones(len(points))] @ matrix.T
    return places[:, :2] / places[:, 2:]


def distance(found, truth, shape):
    """The root of the mean squared distance between two maps, where the truth stays in the picture."""
    grid = np.indices(shape[:2])[:, ::8, ::8].reshape(2, -1).T
    grid = grid[((moved(truth, grid) >= 0) & (moved(truth, grid) < shape[:2])).all(1)]
    return np.sqrt(((moved(found, grid) - moved(truth, grid)) ** 2).sum(1).mean())


def seen(picture, matrix):
    """The picture as SciPy's cubic spline moves it."""
    if picture.ndim == 3:
        return np.stack([seen(picture[..., channel], matrix) for channel in range(3)], -1)
    places = moved(np.linalg.inv(matrix), np.indices(picture.shape).reshape(2, -1).T)
    return ndimage.map_coordinates(picture, places.T).reshape(picture.shape)


SCENE = texture((180, 240))
COLOUR = np.stack([SCENE, 100 + SCENE // 2, 255 - SCENE], -1)
MAPS = {
    "translation": turn(shift=(7.3, -11.6)),
    "rigid": turn(25, shift=(3, 4)),
    "similarity": turn(-100, 0.8),
    "affine": np.array([[0.95, 0.15, -9], [-0.05, 1.1, 4], [0, 0, 1]]),
    "homography": np.array([[0.95, 0.1, 6], [-0.05, 1.05, 4], [5e-4, -3e-4, 1]]),
}
DRIFT = np.array([turn(shift=(1.7 * t, -0.9 * t)) for t in range(5)])
FILM = np.stack([seen(SCENE, matrix) for matrix in DRIFT])


def reference(picture, matrix, shape):
    """Linear interpolation by SciPy, for a matrix whose divisor is positive in front of the horizon."""
    y, x, w = np.linalg.inv(matrix) @ np.r_[np.indices(shape).reshape(2, -1), np.ones((1, np.prod(shape)))]
    places = np.array([y, x]) / np.where(w > 0, w, np.nan)
    inside = ((places.T >= -0.5) & (picture.shape > places.T + 0.5)).all(1)
    values = ndimage.map_coordinates(picture.astype(float), np.nan_to_num(places), order=1, mode="nearest")
    return np.where(inside, values, np.nan).reshape(shape)


@pytest.mark.parametrize("model", MAPS)
def test_warps_agree_with_scipy(model, device):
    result = vl.warp(SCENE, MAPS[model], shape=(170, 250), device=device)
    assert result.dtype == np.float32
    assert_allclose(result, reference(SCENE, MAPS[model], (170, 250)), atol=1e-3)


def test_what_lies_behind_the_horizon_is_filled(device):
    # The horizon crosses both pictures, and the far side would show as a mirror image.
    matrix = turn(shift=(150.3, 200.1)) @ [[1, 0, 0], [0, 1, 0], [0.0213, 0, 1]] @ turn(shift=(-120, -120))
    expected = reference(SCENE, matrix, (400, 400))
    assert np.isnan(expected[200:]).all()
    assert np.isfinite(reference(SCENE, -matrix, (400, 400))[200:]).any()
    for factor in [1, -3]:
        assert_allclose(vl.warp(SCENE, factor * matrix, (400, 400), device=device), expected, atol=1e-3)


def test_colours_types_and_volumes(device):
    matrix = MAPS["homography"]
    for shape in [(100, 300), (100, 300, 3)]:
        result = vl.warp(COLOUR, matrix, shape, keep_type=True, fill=9, device=device)
        planes = [vl.warp(COLOUR[..., c], matrix, shape, fill=9, device=device) for c in range(3)]
        assert_array_equal(result, np.rint(np.stack(planes, -1)).astype("u1"), strict=True)
    floats = vl.warp(COLOUR.astype("f4"), matrix, channel_axis=-1, device=device)
    assert_array_equal(floats, vl.warp(COLOUR, matrix, device=device))
    assert_array_equal(vl.warp(SCENE, np.eye(3)[:2], interpolation="nearest", device=device), SCENE, strict=True)
    tilt = np.eye(4)[:3] + np.random.default_rng(0).normal(0, 0.01, (3, 4))
    expected = vl.Remap.affine(FILM.shape, FILM.shape, tilt).gather(FILM, device=device)
    assert_array_equal(vl.warp(FILM, tilt, device=device), expected)


def test_each_frame_has_its_matrix_in_any_kind_of_input(tmp_path, device):
    matrices = np.array(list(MAPS.values()))
    expected = np.stack([vl.warp(*pair, device=device) for pair in zip(FILM, matrices, strict=True)])
    vl.write(tmp_path / "film.zarr", FILM, axes="tyx")
    labelled = xarray.DataArray(FILM, dims=["time", "y", "x"], coords={"x": np.arange(240) / 2})
    for film in [FILM, tmp_path / "film.zarr", da.from_array(FILM, (2, 100, 100)), labelled, vl.defer(FILM)]:
        assert_array_equal(np.asarray(vl.warp(film, matrices, device=device)), expected)
    assert_array_equal(vl.warp(labelled, matrices).x, labelled.x)
    stored = vl.warp(tmp_path / "film.zarr", matrices, out=tmp_path / "out.zarr", memory="150K", device=device)
    assert stored.axes == "tyx"
    assert_array_equal(np.asarray(stored), expected)
    masked = vl.warp(np.ma.masked_greater(FILM, 150), matrices, device=device)
    assert_array_equal(masked.filled(np.nan), vl.warp(FILM, matrices, mask=FILM <= 150, device=device))
    # Slices and channels share the matrix of their time point.
    stack = vl.Image(np.broadcast_to(FILM[:, None, None], (5, 2, 5, 180, 240)), "tczyx", spacing=[1] * 5)
    assert_array_equal(vl.warp(stack, matrices, device=device)[:, 1, 3], expected)


def test_the_result_lies_on_its_grid():
    a = vl.Image(FILM, "tyx", spacing=(3, 0.5, 0.5), unit="um")
    b = vl.Image(SCENE[:50], "yx", spacing=(2, 2), unit="mm")
    results = [vl.warp(a, np.eye(3), **grid) for grid in [{}, {"like": b}, {"shape": b.shape}]]
    assert [(own.shape[1], own.spacing, own.unit) for own in results] == [
        (180, (3, 0.5, 0.5), "um"),
        (50, (3, 2, 2), "mm"),
        (50, (3, 1, 1), None),
    ]


@pytest.mark.parametrize(
    ("words", "arguments"),
    [
        (r"matrix: its shape is \(2, 2\)", {"matrix": np.eye(2)}),
        ("matrix: .* no inverse", {"matrix": np.ones((3, 3))}),
        ("matrix: .* no inverse", {"matrix": np.diag([1, 1, 0])}),
        (r"matrix: that of frame \[3\] .* not finite", {"matrix": DRIFT * np.c_[[1, 1, 1, np.nan, 1]][..., None]}),
        (r"matrix: there are \(4,\) of them, but \(5,\) frames", {"matrix": DRIFT[:4]}),
        ("matrix: .* only a picture", {"matrix": np.eye(4) + np.eye(4, k=-1)}),
        ("matrix: it moves frames of 3 axes", {"image": SCENE, "matrix": np.eye(4)}),
        (r"shape: \(0, 9\)", {"shape": (0, 9)}),
        (r"shape: \(4, 9, 9\)", {"shape": (4, 9, 9)}),
        ("channel_axis=-1", {"image": COLOUR.astype("f4")}),
    ],
)
def test_wrong_warps_are_refused(words, arguments):
    with pytest.raises(ValueError, match=words):
        vl.warp(**{"image": FILM, "matrix": np.eye(3)} | arguments)


@pytest.mark.parametrize("model", MAPS)
def test_known_maps_are_found(model, device):
    fit = vl.estimate(SCENE, seen(SCENE, MAPS[model]), model, device=device)
    assert distance(fit.matrix, MAPS[model], SCENE.shape) < 0.05
    errors = np.hypot(*(moved(fit.matrix, fit.a) - fit.b).T)[fit.inliers]
    assert len(errors) > 100
    assert errors.max() <= 3
    assert_allclose(fit.error, np.sqrt((errors**2).mean()))
    if model != "homography":
        assert_array_equal(fit.matrix[2], [0, 0, 1])


def test_a_seed_gives_the_same_bits(device):
    b = seen(SCENE, MAPS["homography"])
    fits = [vl.estimate(SCENE, b, seed=5, threads=threads, device=device) for threads in (1, 3)]
    assert len({pickle.dumps(fit) for fit in fits}) == 1


def test_pictures_of_any_kind_and_range(tmp_path, device):
    truth = MAPS["rigid"]
    b = seen(SCENE, truth)
    hot = SCENE.astype("u2") + 30000
    hot[7, 7] = 65535
    vl.write(tmp_path / "a.png", COLOUR)
    pairs = [
        (vl.sift(SCENE), vl.sift(b)),
        (tmp_path / "a.png", seen(COLOUR, truth)),
        (SCENE * 1e-9 - 1, vl.warp(SCENE, truth)),
        (hot, b // 8),
        (da.from_array(SCENE, 100), xarray.DataArray(b.T, dims=["x", "y"])),
    ]
    for pair in pairs:
        assert distance(vl.estimate(*pair, "rigid", device=device).matrix, truth, SCENE.shape) < 0.05


def test_points_that_are_paired():
    corners = [[0, 0], [0, 200], [150, 200], [150, 0]]
    assert_allclose(vl.estimate(corners, moved(MAPS["homography"], corners)).matrix, MAPS["homography"], atol=1e-9)


def test_a_film_is_steadied(device):
    fits = vl.estimate(FILM, FILM[0], "translation", device=device)
    assert_allclose([fit.matrix for fit in fits], np.linalg.inv(DRIFT), atol=0.03)
    assert np.nanmean(abs(vl.warp(FILM, fits, device=device) - SCENE)[:, 20:-20, 20:-20]) < 1


@pytest.mark.parametrize("model", MAPS)
def test_pictures_that_do_not_match_are_refused(model, device):
    for other in [texture((180, 240), 1), np.full((99, 99), 7, "u1"), np.full((99, 99), np.nan), SCENE[:3, :3]]:
        with pytest.raises(ValueError, match="do not match"):
            vl.estimate(SCENE, other, model, device=device)


def test_wrong_estimates_are_refused():
    line = np.arange(20.0)[:, None] * [1, 2]
    cases = [
        ((SCENE, seen(SCENE, turn(9)), "translation"), {}, '"homography" fits'),
        ((line, line + 1, "affine"), {}, "on one line"),
        ((line, line[1:]), {}, "b: it has 19 points"),
        ((line, line * np.nan), {}, "b: point 0"),
        ((np.stack([SCENE, 0 * SCENE]), SCENE), {}, "frame 1: .* no keypoints"),
        ((SCENE, SCENE, "perspective"), {}, "model: .*homography"),
        ((SCENE, SCENE), {"max_error": 0}, "max_error: 0"),
    ]
    for arguments, keywords, words in cases:
        with pytest.raises(ValueError, match=words):
            vl.estimate(*arguments, **keywords)


def by_opencv(a, b):
    """Its homographies by RANSAC and by MAGSAC."""
    sift = cv2.SIFT_create(enable_precise_upscale=True)
    (first, these), (second, those) = (sift.detectAndCompute(picture, None) for picture in (a, b))
    kept = [one for one, two in cv2.BFMatcher().knnMatch(these, those, k=2) if one.distance < 0.8 * two.distance]
    points = np.array([(first[one.queryIdx].pt, second[one.trainIdx].pt) for one in kept]).swapaxes(0, 1)
    return [SWAP @ cv2.findHomography(*points, method, 3.0)[0] @ SWAP for method in (cv2.RANSAC, cv2.USAC_MAGSAC)]


def test_photographs_are_registered_as_accurately_as_by_opencv(data_dir, device):
    names = ["iguazu/img1.png", "iguazu/img4.png", "roofs1.jpg"]
    falls, noisy, roofs = (cv2.imread(str(data_dir / "real" / name), cv2.IMREAD_GRAYSCALE) for name in names)
    cases = [(falls, noisy, SWAP @ np.loadtxt(data_dir / "real/iguazu/H1to4.txt") @ SWAP)]
    cases += [(falls, seen(noisy, MAPS["homography"]), MAPS["homography"])]
    cases += [(roofs, seen(roofs, truth), truth) for truth in [turn(100, 0.6, about=(240, 320)), MAPS["homography"]]]
    for a, b, truth in cases:
        ours = distance(vl.estimate(a, b, device=device).matrix, truth, a.shape)
        theirs = [distance(matrix, truth, a.shape) for matrix in by_opencv(a, b)]
        print(f"{ours:.3f} pixels, and OpenCV", np.round(theirs, 3))
        assert ours <= min(theirs)
    with pytest.raises(ValueError, match="could be chance"):
        vl.estimate(falls, roofs, device=device)


def matrices_in(text):
    rows = list(csv.DictReader(text.splitlines()))
    return np.array([[[float(row[f"m{i}{j}"] or "nan") for j in range(3)] for i in range(3)] for row in rows])


def test_the_command_registers_two_pictures(tmp_path):
    b = seen(COLOUR, MAPS["homography"])[:170]
    vl.write(tmp_path / "a.png", COLOUR)
    vl.write(tmp_path / "b.png", b)
    done = voxlane(tmp_path, "register a.png b.png -o out.png --matrices - --preview pair.png --device cpu")
    fit = vl.estimate(COLOUR, b, device="cpu")
    assert_array_equal(matrices_in(done.stdout), [fit.matrix])
    assert f"{fit.inliers.sum()} of {len(fit.a)} matches" in done.stderr
    assert_array_equal(vl.read(tmp_path / "out.png").data, vl.warp(COLOUR, fit, b.shape, keep_type=True, device="cpu"))
    # The overlay is grey where the pictures agree.
    preview = vl.read(tmp_path / "pair.png").data.astype(int)
    before, after = (abs(half[..., 0] - half[..., 1])[150:350, 200:500].mean() for half in np.hsplit(preview, 2))
    assert after < before / 10


def test_the_command_registers_a_film(tmp_path):
    film = np.stack([np.zeros_like(FILM), FILM], 1).astype("u2")
    film[3] = 0
    vl.write(tmp_path / "film.ome.tif", film, axes="tcyx", spacing=(1, 1, 0.5, 0.5), unit="um")
    line = "register film.ome.tif --model translation --channel 1 --reference-frame 1 -o out.ome.tif --device cpu"
    refused(tmp_path, line, 1, "frame 3: the pictures do not match", "--skip-unmatched")
    done = voxlane(tmp_path, line, "--skip-unmatched", "--matrices", "drift.csv", "--preview", "drift.png")
    assert "left 1 frame empty" in done.stderr
    found, kept = matrices_in((tmp_path / "drift.csv").read_text()), [0, 1, 2, 4]
    assert np.isnan(found[3]).all()
    assert_allclose(found[kept], (DRIFT[1] @ np.linalg.inv(DRIFT))[kept], atol=0.03)
    result = vl.read(tmp_path / "out.ome.tif")
    assert (result.axes, result.spacing[2:], result.unit) == ("tcyx", (0.5, 0.5), "um")
    assert_array_equal(result[kept], vl.warp(film[kept], found[kept, None], keep_type=True, device="cpu"), strict=True)


def test_wrong_commands_are_refused(tmp_path):
    vl.write(tmp_path / "a.png", SCENE)
    vl.write(tmp_path / "b.png", texture((180, 240), 1))
    refused(tmp_path, "register a.png b.png -o out.png", 1, "do not match")
    refused(tmp_path, "register a.png -o out.png", 2, "give a second one")
    refused(tmp_path, "register a.png b.png -o b.png --force", 2, "b.png")
    refused(tmp_path, "register a.png a.png -o - --reference-frame 1", 2, "--reference-frame: there is no frame 1")
    refused(tmp_path, "register a.png a.png -o - --max-error 0", 2, "--max-error: 0")
