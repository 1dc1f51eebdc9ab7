"""Raw data and video through the command. Videos are made by ffmpeg from known pixels."""

import json
import os
import signal
import subprocess

import numpy as np
import pytest
from command import COMMAND, refused, voxlane
from videos import FFMPEG

needs_ffmpeg = pytest.mark.usefixtures("each_ffmpeg")
FRAMES, HEIGHT, WIDTH = 6, 48, 64


def info(folder, *words):
    return json.loads(voxlane(folder, "info --json", *words).stdout)


def read(folder, *words):
    voxlane(folder, "convert --force", *words, "out.npy")
    return np.load(folder / "out.npy")


@pytest.mark.parametrize(("shape", "axes"), [("3,4,5", "zyx"), ("4,5", "tyx")])
@pytest.mark.parametrize(("dtype", "flags"), [("<u2", "--dtype u16"), (">f4", "--dtype f32 --big-endian")])
def test_raw_frames_after_a_header(tmp_path, shape, axes, dtype, flags):
    array = np.arange(60).reshape(3, 4, 5).astype(dtype)
    (tmp_path / "a.raw").write_bytes(b"\x1f\x8b\x08head" + array.tobytes())
    words = f"a.raw --shape {shape} --offset 7 {flags}".split()
    np.testing.assert_array_equal(read(tmp_path, *words), array)
    assert info(tmp_path, *words)["axes"] == axes


def test_raw_data_from_another_program(tmp_path, data_dir):
    path = data_dir.resolve() / "formats/BallBinary30x30x30.raw"
    values = read(tmp_path, path, "--shape=30,30,30", "--dtype=i16")
    np.testing.assert_array_equal(values, np.fromfile(path, "<i2").reshape(30, 30, 30), strict=True)


def test_raw_data_that_does_not_fit(tmp_path):
    (tmp_path / "a.npy").write_bytes(bytes(100))
    line = "convert a.npy b.npy --dtype u16 --shape"
    refused(tmp_path, f"{line} 4,5", 1, "100 bytes", "takes 40", "2 whole frames and 20 bytes")
    refused(tmp_path, f"{line} 5,5 --offset 200", 1, "offset of 200")
    refused(tmp_path, f"{line} 100000,100000", 1, "20000000000")
    refused(tmp_path, "convert a.npy a.npy --force --dtype u8 --shape 100", 2, "would replace an input")
    refused(tmp_path, "convert - b.npy", 2, "standard input", "shape")


def test_frames_on_standard_input(tmp_path):
    array = np.random.default_rng(0).integers(0, 2**16, (9, 100, 200), "<u2")
    words = [*COMMAND, "convert", "-", "out.npy", "--shape=100,200", "--dtype=u16"]
    subprocess.run(words, cwd=tmp_path, input=array.tobytes(), timeout=60, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), array, strict=True)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_ends_the_wait_for_a_silent_pipe(tmp_path):
    words = [*COMMAND, "convert", "-", "out.npy", "--shape=1024", "--dtype=u8"]
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        # This is more than a pipe holds, so the command is reading when it returns.
        process.stdin.write(bytes(2**20))
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) in (130, -signal.SIGINT)
    assert list(tmp_path.iterdir()) == []


def encode(path, pixels, flags, samples=1, bits=8):
    """Save noise with `samples` values to a pixel as a video, and return it as a row for each frame."""
    shape = (FRAMES, int(HEIGHT * WIDTH * samples))
    values = np.random.default_rng(0).integers(0, 2**bits, shape, "u1" if bits == 8 else "<u2")
    source = f"-v error -f rawvideo -pix_fmt {pixels} -s {WIDTH}x{HEIGHT} -r 20 -i - {flags}"
    subprocess.run([FFMPEG, *source.split(), f"file:{path}"], input=values.tobytes(), timeout=60, check=True)
    return values


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "pixels", "flags", "samples", "bits"),
    [
        ("a.y4m", "yuvj420p", "", 1.5, 8),
        ("a.avi", "gray", "-c:v ffv1", 1, 8),
        ("a.mov", "gray16be", "-c:v png", 1, 16),
        ("a.mkv", "yuv422p10le -color_range pc", "-c:v ffv1 -color_range pc", 2, 10),
    ],
)
def test_video_of_full_range_gives_its_luma_exactly(tmp_path, name, pixels, flags, samples, bits):
    values = encode(tmp_path / name, pixels, flags, samples, bits)
    luma = values[:, : HEIGHT * WIDTH].reshape(FRAMES, HEIGHT, WIDTH)
    luma = luma.byteswap() if pixels.endswith("be") else luma
    np.testing.assert_array_equal(read(tmp_path, name, "--gray", "--memory=64K"), luma, strict=True)


@needs_ffmpeg
def test_colour_video_with_an_odd_name(tmp_path):
    name = "-a;b %d $HOME.mov"
    values = encode(tmp_path / name, "rgb24", "-c:v png", 3)
    np.testing.assert_array_equal(read(tmp_path, f"./{name}"), values.reshape(FRAMES, HEIGHT, WIDTH, 3), strict=True)
    shown = info(tmp_path, f"./{name}")
    assert (shown["axes"], shown["spacing"], shown["time_unit"]) == ("tyxc", [0.05, 1, 1, 1], "s")


@needs_ffmpeg
def test_deep_colour_keeps_its_values(tmp_path):
    planes = encode(tmp_path / "a.mkv", "gbrp10le", "-c:v ffv1", 3, 10).reshape(FRAMES, 3, HEIGHT, WIDTH)
    np.testing.assert_array_equal(read(tmp_path, "a.mkv"), np.moveaxis(planes[:, [2, 0, 1]], 1, -1), strict=True)


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "flags"),
    [("a.gif", ""), ("a.mpg", "-c:v mpeg2video"), ("a.mkv", "-vf setpts=N*N*3 -c:v ffv1")],
)
def test_each_frame_comes_once(tmp_path, name, flags):
    encode(tmp_path / name, "yuv420p", flags, 1.5)
    assert read(tmp_path, name).shape[:3] == (FRAMES, HEIGHT, WIDTH)


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "flags"),
    [("a.y4m", ""), ("a.avi", "-c:v ffv1"), ("a.mkv", "-c:v ffv1"), ("a.mp4", ""), ("a.mov", "-movflags faststart")],
)
def test_a_truncated_video_is_refused(tmp_path, name, flags):
    path = tmp_path / name
    encode(path, "yuv420p", flags, 1.5)
    os.truncate(path, path.stat().st_size * 3 // 5)
    refused(tmp_path, f"convert {name} out.npy", 1, name, "truncated")


@needs_ffmpeg
def test_a_video_that_changes_size_is_refused(tmp_path):
    encode(tmp_path / "large", "gray", "-f mjpeg")
    encode(tmp_path / "small", "gray", "-s 32x32 -f mjpeg")
    pictures = (tmp_path / "large").read_bytes() + (tmp_path / "small").read_bytes()
    line = "-v error -f mjpeg -i - -c copy a.avi"
    subprocess.run([FFMPEG, *line.split()], cwd=tmp_path, input=pictures, timeout=60, check=True)
    refused(tmp_path, "convert a.avi out.npy", 1, "a.avi", "changes its size")


@needs_ffmpeg
def test_a_playlist_is_not_followed(tmp_path):
    encode(tmp_path / "a.y4m", "gray", "")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.y4m\n")
    refused(tmp_path, "convert list.mp4 out.npy", 1, "list.mp4", "not a number")


def test_without_ffmpeg(tmp_path, monkeypatch):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W2 H2 F1:1 Cmono\nFRAME\nabcd")
    monkeypatch.setenv("PATH", str(tmp_path))
    refused(tmp_path, "info a.y4m", 1, "a.y4m", "not on PATH", "install ffmpeg")


@needs_ffmpeg
def test_a_real_video_matches_its_manifest(tmp_path, data_dir):
    values = read(tmp_path, data_dir.resolve() / "real/bulk_water.mov", "--gray")
    assert (values.shape, values.dtype) == ((480, 424, 640), "u1")
    assert (values.min(), values.max(), values.sum(dtype="u8")) == (84, 146, 16698827205)
