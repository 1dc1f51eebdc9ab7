import pickle

import cv2
import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import voxlane as vl

FIELDS = ("y", "x", "size", "angle", "response", "octave", "descriptors")
PHOTOGRAPHS = ["roofs1.jpg", "roofs2.jpg", "iguazu/img1.png", "iguazu/img4.png"]


def texture(shape, seed=0):
    noise = np.random.default_rng(seed).standard_normal(shape)
    mixed = sum(sigma * ndimage.gaussian_filter(noise, sigma) for sigma in (1.5, 4, 9))
    return (128 + 45 * mixed / mixed.std()).clip(0, 255).astype("u1")


SCENE = texture((150, 203))


def opencv(image, **settings):
    return vl.Features.from_opencv(
        *cv2.SIFT_create(enable_precise_upscale=True, **settings).detectAndCompute(image, None)
    )


def grey(path):
    data = vl.read(path).data
    return cv2.cvtColor(data, cv2.COLOR_RGB2GRAY) if data.ndim == 3 else data


def partners(these, those):
    """For each of these, the one of those within 0.1 pixel and 3% in size whose angle is nearest, or -1."""
    near = KDTree(np.c_[those.y, those.x]).query_ball_point(np.c_[these.y, these.x], 0.1)

    def best(i):
        alike = [j for j in near[i] if abs(those.size[j] / these.size[i] - 1) <= 0.03]
        return min(alike, key=lambda j: abs((those.angle[j] - these.angle[i] + 180) % 360 - 180), default=-1)

    return np.array([best(i) for i in range(len(these))])


def check_agreement(ours, theirs, share=0.97):
    forth, back = partners(theirs, ours), partners(ours, theirs)
    a, b = ours[forth[forth >= 0]], theirs[forth >= 0]
    first, second = a.descriptors.astype(float), b.descriptors.astype(float)
    cosine = np.median((first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1))
    print(f"{len(ours)} and {len(theirs)}: {np.mean(forth >= 0):.4f} {np.mean(back >= 0):.4f}, cosine {cosine:.5f}")
    assert min(np.mean(forth >= 0), np.mean(back >= 0)) >= share
    assert cosine >= 0.995
    assert np.median(abs(a.angle - b.angle)) < 0.1
    assert np.median(abs(a.response / b.response - 1)) < 1e-3
    assert np.mean(a.octave == b.octave) > 0.99


def assert_same(a, b):
    for name in FIELDS:
        assert_array_equal(getattr(a, name), getattr(b, name))


def test_a_texture_agrees_with_opencv(device):
    check_agreement(vl.sift(SCENE, device=device), opencv(SCENE))
    ours = vl.sift(SCENE, levels=4, sigma=2, contrast_threshold=0.02, edge_threshold=6, device=device)
    check_agreement(ours, opencv(SCENE, nOctaveLayers=4, sigma=2, contrastThreshold=0.02, edgeThreshold=6))


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_photographs_agree_with_opencv(device, data_dir, name):
    ours = vl.sift(vl.read(data_dir / "real" / name), device=device)
    check_agreement(ours, opencv(grey(data_dir / "real" / name)))
    if device != "cpu":
        check_agreement(ours, vl.sift(vl.read(data_dir / "real" / name), device="cpu"), 0.995)


def test_warps_give_as_many_correct_matches_as_opencv(device, data_dir):
    roofs, folder = grey(data_dir / "real/roofs1.jpg"), data_dir / "real/iguazu"
    turn = lambda angle, scale: np.r_[cv2.getRotationMatrix2D((320, 240), angle, scale), [[0, 0, 1]]]  # noqa: E731
    warps = [turn(30, 1), turn(100, 0.6), turn(0, 1.7), np.array([[0.9, 0.1, 20], [-0.05, 1, 10], [4e-4, 2e-4, 1]])]
    cases = [(roofs, cv2.warpPerspective(roofs, warp, roofs.shape[::-1]), warp) for warp in warps]
    cases.append((grey(folder / "img1.png"), grey(folder / "img4.png"), np.loadtxt(folder / "H1to4.txt")))

    def correct(a, b, warp):
        pairs = vl.match(a, b, device=device)
        moved = np.c_[a.x, a.y, np.ones(len(a))][pairs["a"]] @ warp.T
        return (np.hypot(*(moved[:, :2] / moved[:, 2:] - np.c_[b.x, b.y][pairs["b"]]).T) < 3).sum()

    for first, second, warp in cases:
        ours = correct(vl.sift(first, device=device), vl.sift(second, device=device), warp)
        theirs = correct(opencv(first), opencv(second), warp)
        print(ours, "correct matches, and OpenCV", theirs)
        assert ours >= 0.98 * theirs > 50


def test_positions_are_unbiased(device):
    y, x = np.mgrid[:128, :128] - 64
    spot = vl.sift(np.rint(20 + 200 * np.exp(-(y * y + x * x) / 32)).astype("u1"), device=device)[0]
    assert_allclose([spot.y, spot.x], 64, atol=0.005)
    assert_allclose(spot.size, 7.1, atol=0.1)


def test_the_strongest_come_in_a_fixed_order(device):
    every = vl.sift(SCENE, device=device)
    assert len(every) > 100
    assert (np.diff(every.response) <= 0).all()
    for run in range(20):
        assert_same(vl.sift(SCENE, max_features=100, threads=1 + run % 3, device=device), every[:100])


def test_masks_batches_and_layouts(device):
    frames, mask = np.stack([SCENE, SCENE[::-1]]), np.zeros(SCENE.shape, bool)
    mask[30:100, 50:] = True
    (found,) = vl.sift(np.asfortranarray(frames[None]), max_features=40, mask=mask, device=device)
    for frame, ours in zip(frames, found, strict=True):
        every = vl.sift(frame, device=device)
        assert_same(ours, every[mask[(every.y + 0.5).astype(int), (every.x + 0.5).astype(int)]][:40])


def test_types_and_colours(device):
    plain = vl.sift(SCENE, device=device)
    assert_same(vl.sift(SCENE.astype(">u2") * np.uint16(257), device=device), plain)
    assert_same(vl.sift(SCENE.astype("i2") * 16 - 1000, intensity_range=(-1000, 3080), device=device), plain)
    check_agreement(vl.sift(SCENE / np.float32(255), device=device), plain, 0.99)
    colours = np.dstack([SCENE, texture(SCENE.shape, 1), texture(SCENE.shape, 2)])
    expected = vl.sift(cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY), device=device)
    assert_same(vl.sift(colours, device=device), expected)
    assert_same(vl.sift(vl.Image(np.moveaxis(colours, 2, 0), "cyx", (1, 1, 1)), device=device), expected)
    with pytest.raises(ValueError, match=r"^intensity_range: .* 0 to 1"):
        vl.sift(SCENE.astype("f4"), device=device)


def test_given_points_are_described(device):
    found = vl.sift(SCENE, device=device)
    assert_same(vl.sift_describe(SCENE, found[10:20], device=device), found[10:20])
    shares = found.descriptors / found.descriptors.sum(1, keepdims=True)
    root = vl.sift_describe(SCENE, found, root=True, device=device).descriptors
    # Both are rounded to whole numbers.
    assert (abs((root / 512) ** 2 - shares) <= (root + 1.0) / 512**2 + 0.7 / found.descriptors.sum(1)[:, None]).all()
    _, theirs = cv2.SIFT_create(enable_precise_upscale=True).compute(SCENE, found.to_opencv()[0])
    assert np.median(abs(theirs - found.descriptors).max(1)) <= 1
    outside = vl.sift_describe(SCENE, vl.Features([-500, 70], [9e9, 70], 4), device=device).descriptors
    assert (outside[0].any(), outside[1].any()) == (False, True)


@pytest.mark.parametrize("shape", [(1, 1), (64, 64), (0, 9), (2, 500)])
def test_a_blank_image_has_no_keypoints(device, shape):
    found = vl.sift(np.full(shape, 9, "u1"), device=device)
    assert found.descriptors.shape == (0, 128)
    assert vl.match(found, vl.sift(SCENE), device=device)["a"].size == 0
    assert vl.match(vl.sift(SCENE), found, device=device)["a"].size == 0


@pytest.mark.large
def test_fifty_megapixels(device):
    tile = texture((900, 1000))
    found, own = (
        vl.sift(np.pad(tile, ((5120, 0), (7168, 256))), device=device),
        vl.sift(np.pad(tile, ((256, 0), (256, 256)))),
    )
    assert len(found) == pytest.approx(len(own), rel=0.002)
    assert_allclose([found.y[0] - 4864, found.x[0] - 6912], [own.y[0], own.x[0]], atol=0.01)


def test_matches_are_exact(device):
    a, b = vl.sift(SCENE), vl.sift(np.rot90(SCENE)[20:])
    distances = cdist(a.descriptors, b.descriptors)
    nearest, (least, second) = distances.argmin(1), np.sort(distances)[:, :2].T
    is_mutual = distances.argmin(0)[nearest] == np.arange(len(a))
    for options, kept in [({}, least < 0.8 * second), ({"ratio": None, "cross_check": True}, is_mutual)]:
        table = vl.match(a, b.descriptors.astype("f4"), device=device, **options)
        assert 50 < kept.sum() < len(a)
        assert_array_equal(list(table.values()), [np.flatnonzero(kept), nearest[kept], least[kept]])


@pytest.mark.gpu
def test_an_image_on_the_gpu_is_read_there():
    cupy = pytest.importorskip("cupy")
    found = vl.sift(cupy.asarray(SCENE)[::-1], mask=cupy.ones(SCENE.shape))
    assert_same(found, vl.sift(SCENE[::-1], device="cuda"))
    assert_same(vl.sift_describe(cupy.asarray(SCENE)[::-1], found), found)


def test_features_are_saved(tmp_path):
    found = vl.sift(SCENE)
    for own in (found, found[:0]):
        own.save(tmp_path / "a.npz")
        assert_same(vl.Features.load(tmp_path / "a.npz"), own)
        assert_same(pickle.loads(pickle.dumps(own)), own)
        assert_same(vl.Features.from_opencv(*own.to_opencv()), own)
    arrays = {name: getattr(found, name) for name in FIELDS}
    np.savez_compressed(tmp_path / "a.npz", version=1, **arrays)
    assert_same(vl.Features.load(tmp_path / "a.npz"), found)
    for change, message in [({"version": 2}, "upgrade"), ({"version": 1, "x": [1.0]}, '"x"')]:
        np.savez(tmp_path / "a.npz", **arrays | change)
        with pytest.raises(ValueError, match=message):
            vl.Features.load(tmp_path / "a.npz")

    found.save(path := tmp_path / "a.txt")
    lines = path.read_text().splitlines()
    assert lines[0] == f"{len(found)} 128"
    expected = np.c_[found.x + 0.5, found.y + 0.5, found.size / 2, np.radians(found.angle), found.descriptors]
    assert_allclose(np.loadtxt(lines[1:]), expected, rtol=1e-6)
    path.write_text("\ufeff" + "\r\n".join(lines), encoding="utf-8")
    for name in set(FIELDS) - {"response"}:
        assert_allclose(getattr(vl.Features.load(path), name), getattr(found, name), atol=1e-4)
    for broken, message in [(lines[:-1], "announces"), ([*lines[:3], "1 2 3"], "line 4"), (["x"], "line 1")]:
        path.write_text("\n".join(broken))
        with pytest.raises(ValueError, match=message):
            vl.Features.load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vl.sift(SCENE, sigma=-1), "sigma: -1"),
        (lambda: vl.sift(SCENE, sigma=np.nan), "sigma: NaN"),
        (lambda: vl.sift(SCENE, max_features=-1), "max_features: -1"),
        (lambda: vl.sift(SCENE[0]), "image: "),
        (lambda: vl.sift(SCENE.astype("i4") - 200), "intensity_range: i32"),
        (lambda: vl.sift(SCENE, intensity_range=(5, 5)), "intensity_range: "),
        (lambda: vl.sift(SCENE, mask=np.ones((3, 3))), "mask: "),
        (lambda: vl.sift_describe(SCENE, vl.Features(1, 1, np.nan)), "features: number 0"),
        (lambda: vl.Features([1, 2], [1, 2, 3], 1), "x: "),
        (lambda: vl.match(vl.sift(SCENE), vl.Features(1, 1, 2)), "b: its descriptors are all 0"),
        (lambda: vl.match(np.ones((2, 64)), np.ones((2, 128))), "a: its shape"),
        (lambda: vl.match(np.ones((2, 128)), np.full((2, 128), 0.5)), "b: it holds 0.5"),
        (lambda: vl.match(np.ones((2, 128)), np.ones((2, 128)), 2), "ratio: 2"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        call()


def test_the_commands(device, tmp_path):
    turned = np.rot90(SCENE)
    vl.write(tmp_path / "a.png", np.dstack([SCENE] * 3), axes="yxc")
    vl.write(tmp_path / "b.png", turned)
    voxlane(tmp_path, f"sift a.png -o a.npz --preview points.png --device {device}")
    assert_same(vl.Features.load(tmp_path / "a.npz"), vl.sift(SCENE, device=device))
    expected = vl.match(vl.sift(SCENE, device=device), vl.sift(turned, device=device), None, cross_check=True)
    for first in ("a.png", "a.npz"):
        voxlane(
            tmp_path, f"match {first} b.png -o m.csv --ratio none --cross-check --preview m.png -f --device {device}"
        )
        table = np.genfromtxt(tmp_path / "m.csv", delimiter=",", names=True)
        assert_array_equal([table[name] for name in expected], list(expected.values()))
        assert np.median(np.hypot(table["b_x"] - table["a_y"], table["b_y"] + table["a_x"] - 202)) < 0.2

    np.save(tmp_path / "film.npy", np.stack([SCENE] * 10 + [SCENE[::-1]]))
    vl.write(tmp_path / "mask.png", mask := (SCENE > 100).astype("u1"))
    voxlane(tmp_path, f"sift film.npy --mask mask.png --max-features 9 --root -o f{{frame}}.npz --device {device}")
    assert_same(vl.Features.load(tmp_path / "f10.npz"), vl.sift(SCENE[::-1], 9, mask=mask, root=True, device=device))
    (tmp_path / "f00.npz").unlink()
    refused(tmp_path, "sift film.npy -o f{frame}.npz", 1, "f01.npz", "--force")
    refused(tmp_path, "sift film.npy -o one.npz", 2, "{frame}")
    refused(tmp_path, "sift a.png -o a.csv", 2, ".npz")
    refused(tmp_path, "sift a.png --sigma -1 -o x.npz", 2, "--sigma", "-1")
    refused(tmp_path, "match film.npy b.png -o x.csv", 2, "11 frames")
    refused(tmp_path, "match a.npz b.png --ratio 3 -o x.csv", 2, "--ratio")
