"""A video gives what a player shows, and the time of each frame, under each ffmpeg."""

import csv
import dataclasses
import io
import json
import os
import pickle

import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal
from videos import FFMPEG, OTHER_FFMPEGS, encode, ffmpeg, matroska, noise, set_aperture, set_matrix

import voxlane as vl

each_ffmpeg = pytest.mark.usefixtures("each_ffmpeg")
SIZE = HEIGHT, WIDTH = 32, 48
TIMES = [0, 0.1, 0.2, 0.3, 0.4, 1.5, 1.6, 1.7, 1.8, 1.9]
MEANS = 'version = 1\n[[step]]\nop = "stats"\nnames = ["mean"]\n'


def table(folder, line):
    """The columns that a command prints."""
    header, *rows = csv.reader(io.StringIO(voxlane(folder, line, "-o", "-").stdout))
    return dict(zip(header, zip(*rows, strict=True), strict=True))


def numbers(column):
    return list(map(float, column))


def stretched(luma, bits=8):
    step, top = 2 ** (bits - 8), 2**bits - 1
    return np.floor((luma - 16.0 * step) * top / (219 * step) + 0.5).clip(0, top).astype(luma.dtype)


def shown_by_ffmpeg(path):
    """The bytes that the ffmpeg under test makes of a grey video, if it is one that applies all of a container."""
    if b"-apply_cropping" not in ffmpeg(path.parent, "-h long", program="ffmpeg"):
        return None
    return ffmpeg(path.parent, f"-i {path.name} -fps_mode passthrough -pix_fmt gray -f rawvideo -", program="ffmpeg")


@each_ffmpeg
def test_black_and_white_in_h264(tmp_path):
    frames = np.repeat(np.uint8([0, 255]), HEIGHT * WIDTH * 3)
    path = encode(tmp_path / "a.mp4", frames, "rgb24", SIZE, "-pix_fmt yuv420p")
    assert_array_equal(vl.read(path).data, frames[::3].reshape(2, *SIZE), strict=True)
    assert_array_equal(vl.read(path, color=True).data, frames.reshape(2, *SIZE, 3), strict=True)


@each_ffmpeg
@pytest.mark.parametrize("kind", ["I420", "NV12", "YUY2"])
@pytest.mark.parametrize("range_", [1, 2], ids=["limited", "full"])
def test_range_of_each_layout(tmp_path, kind, range_):
    values = noise(2, HEIGHT * WIDTH * (4 if kind == "YUY2" else 3) // 2)
    luma = (values[:, ::2] if kind == "YUY2" else values[:, : HEIGHT * WIDTH]).reshape(2, *SIZE)
    path = matroska(tmp_path / "a.mkv", values, SIZE, kind.encode(), [(0x55B0, [(0x55B1, 1), (0x55B9, range_)])])
    assert_array_equal(vl.read(path).data, stretched(luma) if range_ == 1 else luma, strict=True)


@each_ffmpeg
@pytest.mark.parametrize(
    ("matrix", "red", "blue", "range_", "bits"),
    [
        ("unknown", 0.299, 0.114, "tv", 8),
        ("bt709", 0.2126, 0.0722, "tv", 8),
        ("bt470bg", 0.299, 0.114, "pc", 8),
        ("bt2020nc", 0.2627, 0.0593, "tv", 10),
        ("bt709", 0.2126, 0.0722, "tv", 16),
    ],
)
def test_colours_follow_their_matrix(tmp_path, matrix, red, blue, range_, bits):
    values = np.random.default_rng(0).integers(0, 2**bits, (HEIGHT * 3 // 2, WIDTH), "u1" if bits == 8 else "<u2")
    pixels, tags = "yuv420p" + (f"{bits}le" if bits > 8 else ""), f"-colorspace {matrix} -color_range {range_}"
    path = encode(tmp_path / "a.mkv", values, f"{pixels} {tags}", SIZE, f"-c:v ffv1 {tags}")
    luma, chroma = values[:HEIGHT], values[HEIGHT:].reshape(2, HEIGHT // 2, -1).repeat(2, 1).repeat(2, 2)
    assert_array_equal(vl.read(path).data[0], stretched(luma, bits) if range_ == "tv" else luma, strict=True)

    step, top = 2 ** (bits - 8), 2**bits - 1
    black, white, swing = (16 * step, 235 * step, 224 * step) if range_ == "tv" else (0, top, top)
    y = np.array([red, 1 - red - blue, blue])
    forward = [y, ([0, 0, 1] - y) / (2 - 2 * blue), ([1, 0, 0] - y) / (2 - 2 * red)]
    signals = np.dstack([(luma - float(black)) / (white - black), *(chroma - 128.0 * step) / swing])
    expected = (signals @ np.linalg.inv(forward).T).clip(0, 1) * top
    assert_allclose(vl.read(path, color=True).data[0], expected, 0, 0.5 + top * 3e-7)


@each_ffmpeg
def test_an_unknown_matrix_is_refused_only_in_colour(tmp_path):
    values = noise(1, 3, *SIZE)
    path = matroska(tmp_path / "a.mkv", values, SIZE, b"444P", [(0x55B0, [(0x55B1, 8), (0x55B9, 2)])])
    assert_array_equal(vl.read(path).data, values[:, 0])
    with pytest.raises(ValueError, match="colour matrix ycgco"):
        vl.open(path, color=True)


@each_ffmpeg
def test_a_red_video(tmp_path):
    red = np.broadcast_to(np.uint8([255, 0, 0]), (2, *SIZE, 3))
    path = encode(tmp_path / "a.mp4", red, "rgb24", SIZE, "-pix_fmt yuv420p")
    (tmp_path / "p.toml").write_text(MEANS)
    for flag, mean in [("", 76), ("--channel 0", 255), ("--channel 2", 0)]:
        assert_allclose(numbers(table(tmp_path, f"frames a.mp4 -p p.toml {flag}")["mean"]), [mean] * 2, atol=1)
    voxlane(tmp_path, "convert a.mp4 a.npy")
    assert_allclose(np.load(tmp_path / "a.npy"), red, atol=1)
    copy = pickle.loads(pickle.dumps(vl.open(path, color=True)))
    assert copy.axes == "tyxc"
    assert_array_equal(copy, np.load(tmp_path / "a.npy"))


TURNS = {
    (0, 1, -1, 0): lambda a: np.rot90(a, -1, (1, 2)),
    (0, -1, 1, 0): lambda a: np.rot90(a, 1, (1, 2)),
    (-1, 0, 0, -1): lambda a: a[:, ::-1, ::-1],
    (-1, 0, 0, 1): lambda a: a[:, :, ::-1],
    (1, 0, 0, -1): lambda a: a[:, ::-1],
    (0, 1, 1, 0): lambda a: a.swapaxes(1, 2),
    (0, -1, -1, 0): lambda a: a.swapaxes(1, 2)[:, ::-1, ::-1],
}


def check_shown(path, expected):
    assert_array_equal(vl.read(path).data, expected, strict=True)
    assert shown_by_ffmpeg(path) in (None, expected.tobytes())


@each_ffmpeg
@pytest.mark.parametrize("matrix", TURNS)
def test_rotation_and_aperture_in_mov(tmp_path, matrix):
    frames = noise(2, *SIZE)
    path = encode(tmp_path / "a.mov", frames, "gray", SIZE, "-c:v png")
    set_matrix(path, *matrix)
    set_aperture(path, 41, 1, 20, 1, -1, 2, 3, 1)
    check_shown(path, TURNS[matrix](frames[:, 9:29, 3:44]))


@each_ffmpeg
@pytest.mark.parametrize(
    ("yaw", "roll", "matrix"), [(0.0, 90.0, (0, -1, 1, 0)), (180.0, 0.0, (-1, 0, 0, 1)), (180.0, 90.0, (0, 1, 1, 0))]
)
def test_rotation_and_cropping_in_matroska(tmp_path, yaw, roll, matrix):
    frames, crops = noise(2, *SIZE), [(0x54BB, 1), (0x54AA, 4), (0x54CC, 3), (0x54DD, 8)]
    path = matroska(tmp_path / "a.mkv", frames, more=[*crops, (0x7670, [(0x7671, 0), (0x7673, yaw), (0x7675, roll)])])
    check_shown(path, TURNS[matrix](frames[:, 1:-4, 3:-8]))


@each_ffmpeg
@pytest.mark.parametrize("color", [False, True])
def test_odd_cropping_of_subsampled_colours(tmp_path, color):
    values = noise(2, HEIGHT * 3 // 2, WIDTH)
    whole = matroska(tmp_path / "a.mkv", values, SIZE, b"I420")
    cropped = matroska(tmp_path / "b.mkv", values, SIZE, b"I420", [(0x54BB, 1), (0x54CC, 3), (0x54DD, 2)])
    assert_array_equal(vl.read(cropped, color=color).data, vl.read(whole, color=color).data[:, 1:, 3:-2], strict=True)


@each_ffmpeg
def test_other_orientations_are_refused_by_name(tmp_path):
    path = encode(tmp_path / "a.mov", noise(2, *SIZE), "gray", SIZE, "-pix_fmt yuv420p")
    ffmpeg(tmp_path, "-i a.mov -c copy -bsf:v h264_metadata=display_orientation=insert:rotate=90 b.mov")
    with pytest.raises(ValueError, match="orientation is in its frames"):
        vl.open(tmp_path / "b.mov")
    set_matrix(path, 0.866, 0.5, -0.5, 0.866)
    refused(tmp_path, "info a.mov", 1, "a.mov", "rotated by 30 degrees")


OPEN_GOP = "keyint=12:min-keyint=12:bframes=3:b-adapt=0:scenecut=0:open-gop=1"
CODECS = {
    "hevc": f"-c:v libx265 -x265-params log-level=none:{OPEN_GOP}",
    "h264": f"-c:v libx264 -x264-params {OPEN_GOP}",
    "mpeg2": "-c:v mpeg2video -bf 2 -g 12",
    "mpeg4": "-c:v mpeg4 -bf 2 -g 12",
}
PATTERN = "-f lavfi -i testsrc=s=64x48:r=25:d=2 -pix_fmt yuv420p"


@each_ffmpeg
@pytest.mark.parametrize(
    ("codec", "ending"),
    [("hevc", "mkv"), ("hevc", "mp4"), ("h264", "mkv"), ("h264", "avi"), ("mpeg2", "mpg"), ("mpeg4", "avi")],
)
def test_a_video_cut_without_encoding(tmp_path, codec, ending):
    ffmpeg(tmp_path, f"{PATTERN} {CODECS[codec]} whole.{ending}")
    ffmpeg(tmp_path, f"-i whole.{ending} -ss 0.1 -c copy cut.{ending}")
    whole, cut = vl.read(tmp_path / f"whole.{ending}"), vl.read(tmp_path / f"cut.{ending}")
    assert_allclose(whole.times, np.arange(50) / 25)
    assert_array_equal(cut.data, whole.data[12:], strict=True)
    assert_allclose(cut.times, np.arange(38) / 25)


@each_ffmpeg
def test_hidden_frames_of_vp8(tmp_path):
    for number in (1, 2):
        ffmpeg(tmp_path, f"{PATTERN} -c:v libvpx -auto-alt-ref 1 -lag-in-frames 16 -pass {number} a.webm")
    assert ffmpeg(tmp_path, "-i a.webm -c copy -f framecrc -").count(b"\n0,") > 50
    luma = np.frombuffer(ffmpeg(tmp_path, "-i a.webm -vf extractplanes=y -f rawvideo -"), "u1")
    video = vl.read(tmp_path / "a.webm")
    assert_array_equal(video.data, stretched(luma).reshape(50, 48, 64))
    assert_allclose(video.times, np.arange(50) / 25)


@each_ffmpeg
def test_a_clock_that_starts_again_gives_no_times(tmp_path):
    part = encode(tmp_path / "a.ts", noise(10, *SIZE), "gray", SIZE, "-c:v libx264 -pix_fmt yuv420p")
    second = ffmpeg(tmp_path, "-i a.ts -c copy -mpegts_flags initial_discontinuity -f mpegts -")
    (tmp_path / "b.ts").write_bytes(part.read_bytes() + second)
    video = vl.read(tmp_path / "b.ts")
    assert (video.times, video.spacing[0]) == (None, 0.04)
    assert_array_equal(video.data, np.tile(vl.read(part).data, (2, 1, 1)))


def uneven(folder):
    frames = vl.simulate_beads((64, 64), [[(32, 32, 3)]] * len(TIMES))
    return matroska(folder / "a.mkv", frames, milliseconds=[2000 + round(1000 * time) for time in TIMES])


@each_ffmpeg
def test_times_in_python(tmp_path):
    lazy = vl.open(uneven(tmp_path))
    for video in (lazy, lazy.read(), pickle.loads(pickle.dumps(lazy))):
        assert video.times.tolist() == TIMES
        assert (video.spacing[0], video.time_unit) == (pytest.approx(1.9 / 9), "s")
        assert vl.Pipeline().stats("mean").run(video)["time"].tolist() == TIMES
        assert vl.track_beads(video, [(32, 32)] * 2, 48)["time"].tolist() == np.repeat(TIMES, 2).tolist()
        assert vl.regions(video, "mean", grid=32)["time"].tolist() == np.repeat(TIMES, 4).tolist()
        assert vl.regions(video, "mean", grid=(64,))["time"].tolist() == np.repeat(TIMES, 64).tolist()
        assert "time" not in vl.regions(video, "mean", grid=(5, 32, 32), axes="tyx")
        assert len(vl.regions(video, "mean", grid=(1, 32, 32))["window"]) == 4 * len(TIMES)
    assert vl.Pipeline().threshold(256).blobs().run(lazy)["time"].shape == (0,)
    assert "time" not in vl.Pipeline().stats("mean").run(dataclasses.replace(lazy.read(), data=lazy[::2]))


@each_ffmpeg
def test_times_in_the_command(tmp_path):
    uneven(tmp_path)
    (tmp_path / "p.toml").write_text(MEANS)
    for line in ("frames a.mkv -p p.toml", "beads a.mkv --center 32,32 -w 48", "regions a.mkv --grid 64 -s mean"):
        assert numbers(table(tmp_path, line)["time"]) == TIMES
    assert "time" not in table(tmp_path, "frames a.mkv -p p.toml --input-axes zyx")
    assert json.loads(voxlane(tmp_path, "info --json a.mkv").stdout)["times"] == TIMES
    assert "0 to 1.9 s, in steps of 0.1 to 1.1 s" in voxlane(tmp_path, "info a.mkv").stdout


@each_ffmpeg
def test_channels_share_the_time_of_their_frame(tmp_path):
    encode(tmp_path / "a.mov", noise(2, *SIZE, 3), "rgb24", SIZE, "-c:v png")
    assert numbers(table(tmp_path, "regions a.mov --grid 64 -s mean")["time"]) == [0] * 3 + [0.04] * 3


@each_ffmpeg
def test_a_column_of_the_users_own_named_time_stays(tmp_path):
    source = "void frame(const float *pixels, int height, int width, const float *params, float *out) { *out = 7; }"
    result = vl.Pipeline().c(source, "time").run(vl.open(uneven(tmp_path)), device="cpu")
    assert result["time"].tolist() == [7] * len(TIMES)


@pytest.mark.skipif(not (FFMPEG and OTHER_FFMPEGS), reason="VOXLANE_TEST_FFMPEG names no second ffmpeg")
def test_a_real_video_gives_one_table_under_every_ffmpeg(tmp_path, data_dir, monkeypatch):
    (tmp_path / "a.mov").symlink_to(data_dir.resolve() / "real/bulk_water.mov")
    (tmp_path / "p.toml").write_text(MEANS.replace('"mean"', '"sum", "std", "argmin"'))
    expected = table(tmp_path, "frames a.mov -p p.toml")
    assert sum(numbers(expected["sum"])) == 16698827205
    assert_allclose(numbers(expected["time"]), np.arange(480) * 1001 / 24000)
    for folder in OTHER_FFMPEGS:
        monkeypatch.setenv("PATH", folder, os.pathsep)
        assert table(tmp_path, "frames a.mov -p p.toml") == expected
