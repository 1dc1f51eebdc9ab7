"""Default settings on the data that people have: few bits in a wide type, gaps, hot pixels and extreme values."""

import pickle

import dask.array as da
import imagecodecs
import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.filters import threshold_otsu

import voxlane as vl

EMPTY = vl.Pipeline()
UP, RIGHT = np.meshgrid(49.5 - np.arange(100), np.arange(100) - 49.5, indexing="ij")
BEARING, IN_DISC = np.degrees(np.arctan2(RIGHT, UP)) % 360, np.hypot(UP, RIGHT) < 50


def pipeline_file(folder, *steps):
    (folder / "p.toml").write_text("version = 1\n" + "".join(f"[[step]]\n{step}\n" for step in steps))


def is_seen(angles):
    """Which pixels lie within half a degree of a beam."""
    return IN_DISC & (abs((BEARING[..., None] - angles + 180) % 360 - 180).min(-1) < 0.5)


@pytest.mark.parametrize(
    "angles",
    [np.r_[:100, 160:360], np.r_[:100, 160:300], np.r_[:50, 250:300], np.r_[:100, 130, 160:360], np.r_[5, 60:100]],
)
@pytest.mark.parametrize("first", [0, 1, 20, 100])
@pytest.mark.parametrize("way", [1, -1])
def test_gaps_between_beams_get_the_fill(angles, first, way, device):
    angles, sweep = np.roll(angles, -first)[::way], np.full((len(angles), 40), 40, "f4")
    plan, expected = vl.Remap.polar(sweep.shape, (100, 100), angles=angles), np.where(is_seen(angles), 40, np.nan)
    for interpolation in "nearest", "linear", "cubic":
        assert_array_equal(plan.gather(sweep, interpolation, device=device), expected)
    landed = plan.scatter(sweep, "count", device=device) > 0
    assert_array_equal(plan.resample(sweep, "max", device=device), np.where(landed, 40, expected))
    back = vl.Remap.polar((100, 100), sweep.shape, angles=angles, to_polar=True)
    assert back.scatter(np.ones((100, 100), "u1"), "count", device=device).sum() == is_seen(angles).sum()


@pytest.mark.parametrize(
    "angles",
    [
        np.arange(360) + np.random.default_rng(0).uniform(-0.4, 0.4, 360),
        np.r_[:30:0.25, 30:360:3],
        np.r_[:77, 78:360],
        np.arange(360).repeat(2) + np.tile([0, 0.01], 360),
        np.r_[:100, 160:540],
    ],
    ids=["jitter", "two spacings", "one lost", "pairs", "second lap"],
)
def test_uneven_beams_leave_no_holes(angles, device):
    plan = vl.Remap.polar((len(angles), 40), (100, 100), angles=angles)
    assert_array_equal(plan.gather(np.ones(plan.source, "f4"), device=device), np.where(IN_DISC, 1, np.nan))


def test_gaps_are_saved_and_reach_the_command(tmp_path):
    angles, sweep = np.r_[:100, 160:360], np.full((300, 40), 40, "f4")
    plan, expected = vl.Remap.polar(sweep.shape, (100, 100), angles=angles), np.where(is_seen(angles), 40, np.nan)
    plan.save(tmp_path / "plan.npz")
    for again in vl.Remap.load(tmp_path / "plan.npz"), pickle.loads(pickle.dumps(plan)):
        assert_array_equal(again.gather(sweep), expected)
    np.save(tmp_path / "a.npy", sweep)
    np.savetxt(tmp_path / "angles.txt", angles)
    voxlane(tmp_path, "remap a.npy --polar --angles angles.txt --size 100,100 --gather linear -o b.npy")
    assert_array_equal(np.load(tmp_path / "b.npy"), expected)


def photograph():
    smooth = ndimage.gaussian_filter(np.random.default_rng(0).random((160, 200)), 2.5)
    return np.interp(smooth, (smooth.min(), smooth.max()), (0, 255)).astype("u1")


@pytest.mark.parametrize(("dtype", "bits"), [("u2", 10), ("u2", 11), ("u2", 12), ("u2", 14), ("i2", 12), ("i8", 8)])
@pytest.mark.parametrize("hot", [False, True])
def test_sift_finds_the_bits_in_use(dtype, bits, hot, device):
    plain, image = vl.sift(photograph(), device=device), photograph().astype(dtype) << bits - 8
    if hot:
        image[0, 0] = np.iinfo(dtype).max
    found = vl.sift(image, device=device)
    assert len(plain) > 100
    assert len(vl.match(found, plain, 0.3)["a"]) > 0.95 * max(len(plain), len(found))
    assert_array_equal(vl.sift_describe(image, found, device=device).descriptors, found.descriptors)


def test_frames_of_a_stack_share_their_white(device):
    stack = np.stack([photograph() // 4, photograph()])
    counts = [[len(frame) for frame in vl.sift(own, device=device)] for own in (stack * np.uint16(16), stack)]
    assert_allclose(*counts, atol=0.03 * counts[1][1])


def test_the_command_matches_12_bits(tmp_path):
    vl.write(tmp_path / "a.png", photograph())
    vl.write(tmp_path / "b.png", photograph() * np.uint16(16))
    voxlane(tmp_path, "match a.png b.png -o m.csv")
    assert len((tmp_path / "m.csv").read_text().splitlines()) > 0.95 * len(vl.sift(photograph()))


def spots(side=2048):
    """A quarter at 200 on 100, and one hot pixel."""
    frame = np.random.default_rng(0).normal(100, 5, (side, side)).astype("f4")
    frame[: side // 2, : side // 2] += 100
    frame[-1, -1] = 65535
    return frame


def test_otsu_with_a_hot_pixel(device, tmp_path):
    whole = spots().round().astype("u2")
    kept = EMPTY.threshold("otsu").run(whole, device=device) > 0
    assert_array_equal(kept, whole > threshold_otsu(whole))
    assert kept.sum() == 2**20 + 1
    assert_array_equal(EMPTY.threshold("otsu").run(spots(), device=device) > 0, kept)
    np.save(tmp_path / "a.npy", whole)
    pipeline_file(tmp_path, "op = 'threshold'\nvalue = 'otsu'")
    voxlane(tmp_path, f"frames a.npy -p p.toml -o b.npy --device {device}")
    assert_array_equal(np.load(tmp_path / "b.npy") > 0, kept)


@pytest.mark.parametrize("side", [12, 100, 500])
@pytest.mark.parametrize("top", [300, 4095, 65535])
def test_otsu_of_wide_integers_is_scikit_image_s(side, top, device):
    random = np.random.default_rng(side)
    frame = (random.normal(random.choice([0.3, 0.7], (side, side)), 0.05).clip(0.01, 1) * top).astype("u2")
    assert_array_equal(EMPTY.threshold("otsu").run(frame, device=device) > 0, frame > threshold_otsu(frame))


@pytest.mark.parametrize("hot", [1023, 4095, 65535])
def test_beads_are_tracked_beside_hot_pixels(hot, device):
    video = vl.simulate_beads((128, 128), [[(64.3, 63.6, 3 + 0.2 * t)] for t in range(10)]).astype("u2")
    video[-1] = np.random.default_rng(0).poisson(100, (128, 128))
    video[:, [50, 64, 5], [80, 70, 5]] = hot
    tracks = vl.track_beads(video, centers=[(64, 64)], window=128, device=device)
    assert tracks["lost"].tolist() == [False] * 9 + [True]
    assert np.hypot(tracks["y"] - 64.3, tracks["x"] - 63.6)[:9].max() < 0.05


@pytest.mark.parametrize(
    ("before", "dtype"),
    [(EMPTY, "f4"), (EMPTY, "i2"), (EMPTY, "u4"), (EMPTY.divide(2), "u1"), (EMPTY.subtract(3), "u1")],
)
def test_invert_asks_for_a_top_that_it_cannot_know(before, dtype, device):
    frames, chain = np.full((2, 3, 5), 10, dtype), pickle.loads(pickle.dumps(before.invert()))
    for given in frames, da.from_array(frames):
        with pytest.raises(ValueError, match=r"^invert: .* top"):
            np.asarray(chain.run(given, device=device))
    assert_array_equal(before.invert(255).run(frames, device=device), 255 - before.run(frames))


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_difference_from_the_background_is_inverted_about_zero(dtype, device):
    frames = np.random.default_rng(0).integers(0, 256, (3, 4, 5)).astype(dtype)
    assert_array_equal(EMPTY.subtract("median").invert().run(frames, device=device), np.median(frames, 0) - frames)


@pytest.mark.parametrize("chain", [EMPTY.subtract("median").blobs(), EMPTY.divide("median")])
@pytest.mark.parametrize("shape", [(8, 9), (1, 8, 9)])
@pytest.mark.parametrize("ones", [np.ones, da.ones])
def test_one_frame_has_no_median(chain, shape, ones, device):
    with pytest.raises(ValueError, match="one frame"):
        chain.run(ones(shape), device=device)


def test_the_command_refuses_those_steps(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((8, 9), "f4"))
    pipeline_file(tmp_path, "op = 'invert'")
    refused(tmp_path, "frames a.npy -p p.toml -o b.npy", 2, "invert", "top")
    pipeline_file(tmp_path, "op = 'subtract'\nvalue = 'median'", "op = 'blobs'")
    refused(tmp_path, "frames a.npy -p p.toml -o b.csv", 2, "one frame")


@pytest.mark.parametrize(
    ("values", "stored"),
    [
        (np.linspace(0, 255, 60, dtype="f4"), "u1"),
        (np.r_[np.linspace(-9, 255, 59), 270], "u1"),
        (np.arange(60), "u1"),
        (np.arange(60) % 2.0, "u1"),
        (np.linspace(0, 300, 60), "u2"),
        (np.arange(60) * 64, "u2"),
        (np.arange(60, dtype="u2"), "u2"),
    ],
)
def test_a_png_has_the_depth_of_its_values(tmp_path, values, stored):
    values = values.reshape(4, 5, 3)
    vl.write(tmp_path / "a.png", vl.Image(values, "yxc", (1, 1, 1)), lossy=True)
    expected = values.round().clip(0, np.iinfo(stored).max).astype(stored)
    assert_array_equal(imagecodecs.imread(tmp_path / "a.png"), expected, strict=True)


def test_the_command_writes_no_black_png(tmp_path):
    np.save(tmp_path / "a.npy", photograph() + np.float32(0.25))
    voxlane(tmp_path, "convert a.npy a.png --lossy")
    assert_array_equal(imagecodecs.imread(tmp_path / "a.png"), photograph(), strict=True)
    np.save(tmp_path / "b.npy", photograph() / 255)
    refused(tmp_path, "convert b.npy b.png --lossy", 2, "black", "255")


@pytest.mark.parametrize("value", [np.float32(2e38), np.finfo("f4").min, np.float64(1.5e308), np.finfo("f8").max])
def test_gaussians_of_huge_values(value, device):
    assert_allclose(vl.gaussian(np.full(9, value), 1, device=device), value, 1e-6)
    image = np.full((16, 17), value)
    assert_array_equal(vl.gaussian(image, 1, order=(0, 1), device=device), 0)
    for level in vl.scale_space(image, device=device).gaussian:
        assert_allclose(level, value, 1e-5)
    image[3, 4] = np.nan
    assert_allclose(vl.gaussian(image, 1, device=device), value, 1e-6)


def test_huge_values_against_scipy(device, tmp_path):
    image = np.random.default_rng(0).uniform(-3e38, 3e38, (20, 30)).astype("f4")
    expected = ndimage.gaussian_filter(image.astype("f8"), 1)
    assert_allclose(EMPTY.gaussian(1).run(image, device=device), expected, atol=1e33)
    np.save(tmp_path / "a.npy", image)
    voxlane(tmp_path, f"gaussian a.npy --sigma 1 -o b.npy --device {device}")
    assert_allclose(np.load(tmp_path / "b.npy"), expected, atol=1e33)
    curvature = ndimage.gaussian_filter(image.astype("f8"), (3, 0.5), (0, 2))
    fits = abs(curvature) < 3e38
    assert_allclose(vl.gaussian(image, (3, 0.5), order=(0, 2), device=device)[fits], curvature[fits], atol=1e33)


def test_scatters_of_huge_values(device):
    values, cells = np.array([1.5e308, 1.5e308, -1.5e308, -1.4e308]), np.zeros(4, int)
    assert_allclose(vl.scatter(values, cells, 1, "sum", device=device), 1e307)
    plan = vl.Remap(4, 1, cells)
    assert_allclose(plan.scatter(values, "sum", weights=np.full(4, 3), device=device), 3e307)
    assert_allclose(vl.scatter(values, cells, 1, "mean", weights=np.full(4, 3), device=device), 2.5e306)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("name,y0,x0,y1,x1\n#1,0,1,2,4\n#2,0,1,2,4\n", ["#1", "#2"]),
        ("# boxes\nname;y0;x0;y1;x1\n#a;0;1;2;4\n# b;0;1;2;4\n%c;0;1;2;4\n", ["#a", "%c"]),
        ("name y0 x0 y1 x1\n#1 0 1 2 4\ncell 0 1 2 4\n#old 0 0 1 1\n", ["#1", "cell"]),
        ("id,y0,x0,y1,x1\n1,0,1,2,4\n#2,0,0,1,1\n3,0,1,2,4\n", ["1", "3"]),
        ("# name,x0,y0,x1,y1\na,1,0,4,2\n#2,1,0,4,2\n", ["a", "#2"]),
    ],
)
def test_boxes_that_start_like_comments(tmp_path, text, names):
    image = np.arange(30).reshape(5, 6)
    np.save(tmp_path / "a.npy", image)
    (tmp_path / "b.csv").write_text(text)
    voxlane(tmp_path, "regions a.npy --boxes b.csv --stat sum -o t.csv")
    header, *rows = (line.split(",") for line in (tmp_path / "t.csv").read_text().replace('"', "").splitlines())
    columns = dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
    assert columns.get("name", columns.get("id")) == names
    assert columns["sum"] == [str(image[:2, 1:4].sum())] * 2


@pytest.mark.parametrize("text", ["bead,x,y\n#1,30,32\n#2,90,32\n", "# x y\n30 32\n90 32\n"])
def test_centres_that_start_like_comments(tmp_path, text):
    np.save(tmp_path / "a.npy", vl.simulate_beads((64, 128), [[(32, 30, 3), (32, 90, 3)]], photons=None))
    (tmp_path / "c.csv").write_text(text)
    voxlane(tmp_path, "beads a.npy --centers c.csv --window 48 -o t.csv")
    assert_allclose(np.genfromtxt(tmp_path / "t.csv", delimiter=",", names=True)["x"], [30, 90], atol=0.3)
