"""Pipelines against NumPy, SciPy and scikit-image. The wide sweeps run on the CPU, as each chain is a kernel."""

import pickle
import shutil
import sys

import numpy as np
import pytest
from frame_samples import (
    BACKGROUND,
    CLEANED,
    CROPPED,
    LARGEST,
    SIZE,
    STARTS,
    VIDEO,
    check_blobs,
    same_tables,
    spots,
    windows,
)
from numpy.testing import assert_allclose, assert_array_equal
from oracles import LAYOUTS
from process import peak_mib, stops_on_ctrl_c
from scipy import ndimage, stats
from skimage.filters import threshold_otsu

import voxlane as vl

EMPTY = vl.Pipeline()


def disc(radius):
    y, x = np.ogrid[-int(radius) : int(radius) + 1, -int(radius) : int(radius) + 1]
    return y * y + x * x <= radius * radius


def eroded(image, footprint):
    return ndimage.minimum_filter(image, footprint=footprint, mode="constant", cval=np.inf)


def dilated(image, footprint):
    return ndimage.maximum_filter(image, footprint=footprint, mode="constant", cval=-np.inf)


def above(image, level):
    return np.where(image > level, image, 0)


def each(function, frames):
    return np.reshape([function(image) for image in frames.reshape(-1, *frames.shape[-2:]).astype(float)], frames.shape)


STEPS = [
    (EMPTY, lambda a: a),
    (EMPTY.subtract(7.5), lambda a: a - 7.5),
    (EMPTY.subtract(BACKGROUND), lambda a: a - BACKGROUND),
    (EMPTY.subtract(VIDEO[0].astype(">u2")), lambda a: a - VIDEO[0]),
    (EMPTY.subtract("median"), lambda a: a - np.median(VIDEO, 0)),
    (EMPTY.divide(3), lambda a: a / 3),
    (EMPTY.divide(BACKGROUND), lambda a: a / BACKGROUND),
    (EMPTY.divide("median"), lambda a: a / np.median(VIDEO, 0)),
    (EMPTY.scale(-0.5), lambda a: a * -0.5),
    (EMPTY.subtract(100).abs(), lambda a: abs(a - 100)),
    (EMPTY.invert(), lambda a: 255 - a),
    (EMPTY.invert(10), lambda a: 10 - a),
    (EMPTY.scale(2).invert(0), lambda a: -2 * a),
    (EMPTY.clip(80, 120), lambda a: a.clip(80, 120)),
    (EMPTY.clip(high=99), lambda a: a.clip(None, 99)),
    *[(EMPTY.gaussian(s), lambda a, s=s: ndimage.gaussian_filter(a, s)) for s in (0.5, 1, 2.7, 20)],
    (EMPTY.threshold(100), lambda a: above(a, 100)),
    (EMPTY.threshold(k=1.5), lambda a: above(a, a.mean() + 1.5 * a.std())),
    (EMPTY.erode(), lambda a: eroded(a, disc(1))),
    (EMPTY.erode(2, "square"), lambda a: eroded(a, np.ones((5, 5)))),
    (EMPTY.subtract(300).dilate(3.5), lambda a: dilated(a - 300, disc(3.5))),
    (EMPTY.open(2), lambda a: dilated(eroded(a, disc(2)), disc(2))),
    (EMPTY.close(1, "square"), lambda a: eroded(dilated(a, disc(1.5)), disc(1.5))),
]


@pytest.mark.parametrize(("pipeline", "oracle"), STEPS, ids=[repr(pipeline)[11:] for pipeline, _ in STEPS])
def test_each_image_step(pipeline, oracle):
    result = pipeline.run(VIDEO, device="cpu")
    assert result.dtype == "f4"
    assert_allclose(result, each(oracle, VIDEO), 1e-5, 1e-5)


def test_otsu_is_that_of_each_window(device):
    result = CROPPED.threshold("otsu").run(VIDEO, device=device)
    for kept, image in zip(result.reshape(-1, *SIZE), windows(VIDEO).reshape(-1, *SIZE), strict=True):
        level = image[kept == 0].max()
        assert_array_equal(kept, above(image, level))
        # For floats, scikit-image takes 256 bins between the extremes.
        assert level in (threshold_otsu(image), int(threshold_otsu(image.astype("f4"))))


def long_chain(start):
    return start.invert().gaussian(1.5).subtract(150).abs().divide(4).scale(3).clip(2, 60).open(2).close(1, "square")


def long_oracle(image):
    clipped = (abs(ndimage.gaussian_filter(255 - image, 1.5) - 150) / 4 * 3).clip(2, 60)
    return eroded(dilated(dilated(eroded(clipped, disc(2)), disc(2)), disc(1.5)), disc(1.5))


def test_a_long_chain(device):
    assert_allclose(long_chain(CROPPED).run(VIDEO, device=device), each(long_oracle, windows(VIDEO)), 0, 1e-3)


def test_fused_steps_give_the_bits_of_single_ones():
    steps = [("subtract", BACKGROUND), ("gaussian", 1.2), ("scale", 0.7), ("close", 2), ("threshold", "otsu")]
    fused, frames = EMPTY, VIDEO
    for name, value in steps:
        fused, frames = getattr(fused, name)(value), getattr(EMPTY, name)(value).run(frames, device="cpu")
    assert_array_equal(fused.run(VIDEO, device="cpu"), frames)
    same_tables(fused.centroid().blobs().run(VIDEO, device="cpu"), EMPTY.centroid().blobs().run(frames, device="cpu"))


def test_the_blob_chain(device):
    cleaned = CLEANED.run(VIDEO, device=device)
    assert_allclose(cleaned, each(lambda a: ndimage.gaussian_filter(a, 1), windows(VIDEO - BACKGROUND)), 0, 1e-4)
    check_blobs(LARGEST.run(VIDEO, device=device), cleaned, cleaned > 50, STARTS, keep=2)


def test_a_background_may_have_the_windows_size():
    small = BACKGROUND[: SIZE[0], : SIZE[1]]
    assert_array_equal(CROPPED.subtract(small).run(VIDEO, device="cpu"), windows(VIDEO) - small)
    assert_array_equal(CROPPED.subtract("median").run(VIDEO, device="cpu"), windows(VIDEO - np.median(VIDEO, 0)))


def random_images(shape, seed):
    """From empty to full, through the densities at which blobs percolate."""
    random = np.random.default_rng(seed)
    density = np.reshape([0, 0.05, 0.42, 0.6, 0.9, 1], (-1, 1, 1))
    return (random.integers(1, 256, (6, *shape)) * (random.random((6, *shape)) < density)).astype("u1")


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (40, 1), (9, 64), (12, 65), (7, 130), (24, 31)])
@pytest.mark.parametrize(("connectivity", "keep"), [(4, 3), (8, None)])
def test_blobs_of_random_images(shape, connectivity, keep):
    images = random_images(shape, sum(shape))[:, None]
    table = EMPTY.blobs(keep, connectivity).run(images, device="cpu")
    check_blobs(table, images, images > 0, keep=keep, connectivity=connectivity)


def test_all_blobs_of_four_neighbours(device):
    images = random_images((21, 70), 0)[:, None]
    check_blobs(EMPTY.blobs(connectivity=4).run(images, device=device), images, images > 0, connectivity=4)


def test_what_is_foreground():
    row = np.array([[np.nan, 2, 0, -3, -3, -9, 0, 0]], "f4")
    assert EMPTY.blobs().run(row, device="cpu")["area"].tolist() == [1, 3]
    assert EMPTY.threshold(-5).blobs().run(row, device="cpu")["area"].tolist() == [4, 2]


def test_lone_pixels_at_the_edges_are_blobs(device):
    image = np.zeros((5, 5), "u1")
    image[[0, 2, 4, 4, 4], [0, 0, 0, 2, 4]] = 1
    table = EMPTY.blobs().run(image, device=device)
    assert (table["y"].tolist(), table["x"].tolist()) == ([0, 2, 4, 4, 4], [0, 0, 0, 2, 4])
    assert_allclose(table["orientation"], -np.pi / 4)


def test_a_frame_full_of_blobs(device):
    table = EMPTY.blobs().run(np.tile(np.pad(np.ones((2, 2), "u1"), (0, 2)), (128, 128)), device=device)
    assert table["area"].tolist() == [4] * 16384
    assert_array_equal([table["y"], table["x"]], np.mgrid[0.5:512:4, 0.5:512:4].reshape(2, -1))


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_blobs_of_a_real_video(data_dir):
    video = vl.open(data_dir / "real/bulk_water.mov")[:4]
    cleaned = EMPTY.invert().gaussian(1)
    images = cleaned.run(video, device="cpu")[:, None]
    assert_allclose(images[:, 0], each(lambda a: ndimage.gaussian_filter(255 - a, 1), video), 1e-6)
    table = cleaned.threshold(133).blobs().run(video, device="cpu")
    assert len(table["area"]) > 100
    check_blobs(table, images, images > 133)


def test_a_frame_too_large_for_the_chip(device):
    frames = spots((2, 701, 1030))
    images = long_chain(EMPTY).run(frames, device=device)
    assert_allclose(images, each(long_oracle, frames), 0, 1e-3)
    table = long_chain(EMPTY).stats(["mean", "median"]).threshold(45).blobs(keep=40).run(frames, device=device)
    check_blobs(table, images[:, None], images[:, None] > 45, keep=40)
    assert_allclose(table["mean"], images.mean((1, 2), float).repeat(40), 1e-6)
    assert_allclose(table["median"], np.median(images, (1, 2)).repeat(40), 1e-6)


def test_statistics_centroids_and_projections(device):
    values = windows(VIDEO).reshape(-1, *SIZE).astype(float)
    flat, total, starts = values.reshape(len(values), -1), values.sum((1, 2)), np.tile(STARTS, (len(VIDEO), 1))
    expected = {
        "frame": np.arange(len(VIDEO)).repeat(2),
        "window": np.tile([0, 1], len(VIDEO)),
        "mean": flat.mean(1),
        "std": flat.std(1, ddof=1),
        "skew": stats.skew(flat, 1),
        "p90": np.quantile(flat, 0.9, 1),
        "mad": stats.median_abs_deviation(flat, 1),
        "mode": stats.mode(flat, 1).mode,
        "argmax": flat.argmax(1),
        "centroid_y": values.sum(2) @ np.arange(SIZE[0]) / total + starts[:, 0],
        "centroid_x": values.sum(1) @ np.arange(SIZE[1]) / total + starts[:, 1],
        **{f"along_y_{i}": column for i, column in enumerate(values.mean(2).T)},
        **{f"along_x_{i}": column for i, column in enumerate(values.mean(1).T)},
    }
    pipeline = CROPPED.stats(list(expected)[2:9], ddof=1).centroid().projections()
    same_tables(pipeline.run(VIDEO, device=device), expected, 1e-5)


def test_statistics_follow_the_rules_of_reduce():
    frames = np.where(VIDEO > 170, np.nan, VIDEO / 7).astype("f4")
    frames[2], frames[3] = np.nan, 271.46
    names = ["count", "sum", "var", "kurtosis", "min", "range", "median", "iqr", "entropy", "argmin", "first", "last"]
    for rules in [{}, {"nan": "propagate"}, {"method": "lower", "fill": -1, "bin_width": 2}]:
        table = EMPTY.stats(names, **rules).run(frames, device="cpu")
        same_tables({name: table[name] for name in names}, vl.reduce(frames, names, (1, 2), **rules), 1e-5)


def test_the_profile_is_about_each_frames_own_centre(device):
    centers = np.array([[40.3, 50.6], [44.75, 47.1]])
    distances = np.hypot(*(np.indices((90, 100)) - centers[..., None, None]).swapaxes(0, 1))
    frames = (20 + 100 * np.exp(-(distances**2) / 72)).astype("f4")
    table = EMPTY.crop(10, 16, 64, 64).center().radial_profile(20).run(frames, device=device)
    assert_allclose(np.c_[table["center_y"], table["center_x"]], centers, 0, 0.02)
    profiles = np.array([table[f"radial_{i}"] for i in range(20)]).T
    assert_allclose(profiles[0], profiles[1], 0, 1.5)
    assert_allclose(profiles[0], 20 + 100 * np.exp(-(np.arange(20) ** 2) / 72), 0, 6)


def test_layouts_threads_and_budgets_change_no_bit(device):
    expected = LARGEST.run(VIDEO, device=device)
    for layout in LAYOUTS.values():
        if (frames := layout(VIDEO)).shape[1:] == VIDEO.shape[1:]:
            same_tables(LARGEST.run(frames, device=device), LARGEST.run(frames.copy(), device=device))
    same_tables(LARGEST.run(VIDEO.reshape(2, 3, 70, 90), device=device, threads=1), expected)
    many = np.tile(VIDEO, (300, 1, 1))
    same_tables(LARGEST.run(many, device=device, memory="4M", threads=3), LARGEST.run(many, device=device))
    same_tables(LARGEST.run(VIDEO[:0], device=device), {name: column[:0] for name, column in expected.items()})


@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "i4", "u8", "f2", "f8"])
def test_every_type(dtype):
    frames = VIDEO.astype(dtype)
    assert_array_equal(CROPPED.run(frames, device="cpu"), windows(frames).astype("f4"))


def test_files_and_out(tmp_path, device):
    VIDEO.tofile(tmp_path / "video.raw")
    video, expected = vl.open(tmp_path / "video.raw", shape=(70, 90), dtype="u1"), CLEANED.run(VIDEO, device=device)
    table = LARGEST.run(video, device=device)
    assert_array_equal(table.pop("t"), table["frame"])
    same_tables(table, LARGEST.run(VIDEO, device=device))
    assert_array_equal(CLEANED.run(video, out=tmp_path / "out.npy", device=device), expected)
    out = np.empty_like(expected, order="F")
    assert CLEANED.run(VIDEO, out=out, device=device) is out
    assert_array_equal(out, expected)


def test_a_window_keeps_its_place_in_the_world(tmp_path):
    affine = np.array([[2, 0, 0, 10], [0, 3, 0, 20], [0, 0, 4, 30], [0, 0, 0, 1.0]])
    image = vl.Image(VIDEO, "zyx", (4, 3, 2), "mm", affine=affine)
    written = EMPTY.crop(5, 7, 8, 9).run(image, out=tmp_path / "a.nii", device="cpu")
    assert (written.shape, written.spacing) == ((6, 8, 9), (4, 3, 2))
    assert_allclose(written.affine[:3, 3], [24, 35, 30])


def test_progress_counts_frames_and_cancels(device):
    calls = []
    LARGEST.run(VIDEO, device=device, progress=lambda *done: calls.append(done))
    assert calls[-1] == (6, 6)
    with pytest.raises(ZeroDivisionError):
        LARGEST.run(VIDEO, device=device, progress=lambda *_: 1 / 0)


def test_ctrl_c_stops_a_long_video():
    frames = "np.broadcast_to(np.arange(256, dtype='u1'), (10**6, 256, 256))"
    assert stops_on_ctrl_c(f"vl.Pipeline().gaussian(9).stats('mean').run({frames}, device='cpu')")


def test_a_pipeline_is_a_value():
    background = BACKGROUND.copy()
    start = EMPTY.crop(y=3, x=[5, 9], height=30, width=40).subtract(background)
    whole = start.stats("std", ddof=1).open(2, "square").threshold(k=1).blobs(1, 4)
    expected = whole.run(VIDEO, device="cpu")
    background[:] = 0
    same_tables(pickle.loads(pickle.dumps(whole)).run(VIDEO, device="cpu"), expected)
    assert repr(pickle.loads(pickle.dumps(EMPTY))) == "Pipeline()"
    assert repr(start) == "Pipeline().crop(y=[3, 3], x=[5, 9], height=30, width=40).subtract(<70x90 float32>)"
    ending = ".stats(['std'], ddof=1).open(2, shape='square').threshold(k=1).blobs(keep=1, connectivity=4)"
    assert repr(whole) == repr(start) + ending


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "crop: .*step 2", lambda: EMPTY.abs().crop(0, 0, 4, 4)),
        (ValueError, "last", lambda: EMPTY.blobs().gaussian(1)),
        (ValueError, "last", lambda: EMPTY.blobs().centroid()),
        (ValueError, "subtract: .*step 2", lambda: EMPTY.gaussian(1).subtract("median")),
        (ValueError, "centroid: ", lambda: EMPTY.centroid().abs().centroid()),
        (ValueError, "measure", lambda: EMPTY.centroid().abs().run(VIDEO)),
        (ValueError, "gaussian: .*-1", lambda: EMPTY.gaussian(-1)),
        (ValueError, "gaussian: .*-1", lambda: EMPTY.centroid().abs().gaussian(-1)),
        (ValueError, 'sigma: "1px"', lambda: EMPTY.gaussian("1px")),
        (ValueError, "clip: ", lambda: EMPTY.clip(5, 1)),
        (ValueError, "y: -1", lambda: EMPTY.crop(-1, 0, 4, 4)),
        (ValueError, "x: it has 3 .* 2", lambda: EMPTY.crop([0, 1], [0, 1, 2], 4, 4)),
        (ValueError, "crop: ", lambda: EMPTY.crop([], 0, 4, 4)),
        (ValueError, "crop: .*70", lambda: EMPTY.crop(60, 0, 20, 20).run(VIDEO)),
        (ValueError, "subtract: 'mean'.*median", lambda: EMPTY.subtract("mean")),
        (ValueError, "subtract: ", lambda: EMPTY.subtract(VIDEO)),
        (ValueError, "subtract: .*69.*70", lambda: EMPTY.subtract(BACKGROUND[1:]).run(VIDEO)),
        (TypeError, "threshold: got nothing", lambda: EMPTY.threshold()),
        (TypeError, "threshold: got value=3, k=2", lambda: EMPTY.threshold(3, k=2)),
        (ValueError, "threshold: 'li'.*otsu", lambda: EMPTY.threshold("li")),
        (ValueError, "shape: 'disk'.*disc", lambda: EMPTY.erode(1, "disk")),
        (TypeError, "radius: 1.5", lambda: EMPTY.erode(1.5, "square")),
        (ValueError, '"average".*mean', lambda: EMPTY.stats("average")),
        (ValueError, "connectivity: 2.*8", lambda: EMPTY.blobs(connectivity=2)),
        (ValueError, "keep: 0", lambda: EMPTY.blobs(0)),
        (ValueError, "frames: .*y and x", lambda: LARGEST.run(vl.Image(VIDEO[0], "xc", (1, 1)))),
        (ValueError, "frames: ", lambda: EMPTY.centroid().run(VIDEO[0, 0])),
        (FileNotFoundError, "video.tif", lambda: CLEANED.run("video.tif")),
        (TypeError, "out: .*table", lambda: LARGEST.run(VIDEO, out="a.csv")),
        (ValueError, "out: ", lambda: CLEANED.run(VIDEO, out=np.empty(VIDEO.shape, "f4"))),
    ],
)
def test_wrong_calls(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_a_raw_file_that_ends_inside_a_frame(tmp_path):
    (tmp_path / "video.raw").write_bytes(VIDEO.tobytes()[:-100])
    with pytest.raises(ValueError, match=r"video\.raw"):
        LARGEST.run(vl.open(tmp_path / "video.raw", shape=(70, 90), dtype="u1"))


@pytest.mark.large
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_frames(tmp_path, device):
    def peak(count):
        with (path := tmp_path / "video.raw").open("wb") as file:
            file.truncate(count * 512 * 512)
        chain = "vl.Pipeline().crop(192, 192, 128, 128).invert().gaussian(1).threshold(30).blobs(keep=1)"
        table = f"{chain}.run(vl.open({str(path)!r}, shape=(512, 512), dtype='u1'), device={device!r})"
        return peak_mib(f"assert len({table}['area']) == {count}")

    few, many = peak(20_000), peak(60_000)
    assert many < min(few + 50, 1024)
