"""PNG, JPEG, PGM and folders of frames through the command, against libpng and Pillow."""

import json
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from command import refused, voxlane
from PIL import Image


def noise(shape, dtype="u1"):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


def read(folder, name):
    voxlane(folder, "convert --force", name, "out.npy")
    return np.load(folder / "out.npy")


def axes(folder, name):
    return json.loads(voxlane(folder, "info --json", name).stdout)["axes"]


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def assert_jpeg_matches(folder, path):
    assert_same(read(folder, path), np.asarray(Image.open(path)))


def test_real_files(tmp_path, data_dir):
    for path in data_dir.rglob("*.png"):
        assert_same(read(tmp_path, path), imagecodecs.imread(path))
    for path in data_dir.rglob("*.jpg"):
        assert_jpeg_matches(tmp_path, path)
    folder = data_dir / "real/bulk_water"
    assert_same(read(tmp_path, folder), np.stack([imagecodecs.imread(path) for path in sorted(folder.glob("*.png"))]))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_png_modes(tmp_path, mode):
    Image.fromarray(noise((9, 13, 3))).convert(mode).save(tmp_path / "a.png")
    assert_same(read(tmp_path, "a.png"), imagecodecs.imread(tmp_path / "a.png"))
    assert axes(tmp_path, "a.png") == ("yx" if mode in "1L" else "yxc")


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("shape", [(1100, 1000), (9, 13, 2), (9, 13, 3), (9, 13, 4)])
def test_png_is_written(tmp_path, shape, dtype):
    values = noise(shape, dtype)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values, level=0))
    voxlane(tmp_path, "convert a.png b.png")
    assert_same(imagecodecs.imread(tmp_path / "b.png"), values)


def test_png_refuses_stacks_and_lost_values(tmp_path):
    np.save(tmp_path / "stack.npy", noise((2, 3, 4)))
    refused(tmp_path, "convert stack.npy a.png", 2, "[2, 3, 4]", ".tif")
    np.save(tmp_path / "a.npy", np.array([[[-1, 2.25, 7e4]]]))
    refused(tmp_path, "convert a.npy a.png", 2, "-1", "lossy")
    voxlane(tmp_path, "convert a.npy a.png --lossy")
    assert_same(imagecodecs.imread(tmp_path / "a.png"), np.array([[0, 2, 65535]], "u2"))


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg(tmp_path, mode, progressive):
    picture = Image.fromarray(noise((5, 6, 3))).resize((70, 50)).convert(mode)
    picture.save(tmp_path / "a.jpg", progressive=progressive)
    assert_jpeg_matches(tmp_path, tmp_path / "a.jpg")


@pytest.mark.parametrize("kind", "2356")
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_pgm_and_ppm(tmp_path, kind, dtype):
    values = noise((4, 5, 3) if kind in "36" else (4, 5), dtype)
    body = " ".join(map(str, values.flat)).encode() if kind in "23" else values.astype(">" + dtype).tobytes()
    (tmp_path / "a.pnm").write_bytes(f"P{kind}\n# 1 comment\n5 4\n{np.iinfo(dtype).max}\n".encode() + body)
    assert_same(read(tmp_path, "a.pnm"), values)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.ppm"])
def test_truncated_pictures(tmp_path, name):
    Image.fromarray(noise((90, 130, 3))).save(tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    refused(tmp_path, f"convert {name} b.npy", 1, name, "truncated")


def test_pictures_that_claim_too_much(tmp_path):
    png, jpeg = imagecodecs.png_encode(noise((8, 8))), imagecodecs.jpeg8_encode(noise((8, 8)))
    header = b"IHDR" + struct.pack(">II", 40000, 40000) + png[24:29]
    size = jpeg.index(b"\xff\xc0") + 5
    for content in [
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
        jpeg[:size] + struct.pack(">HH", 40000, 40000) + jpeg[size + 4 :],
        b"P2 40000 40000 255 1 2 3",
        b"P5 40000 40000 255 abc",
    ]:
        (tmp_path / "a").write_bytes(content)
        refused(tmp_path, "info a", 1, "claims", "40000")


def test_frames_in_natural_order(tmp_path):
    values, folder = noise((4, 5, 6)), tmp_path / "run[1]"
    folder.mkdir()
    for frame, name in zip(values, ["f1.png", "F2.PNG", "f009.png", "f10.png"], strict=True):
        Image.fromarray(frame).save(folder / name)
    for name in ["._f1.png", "Thumbs.db", "notes.txt", "settings.xml"]:
        (folder / name).write_text("other")
    assert_same(read(tmp_path, "run[1]"), values)
    assert axes(tmp_path, "run[1]") == "tyx"
    assert_same(read(tmp_path, "run*/*1*.png"), values[[0, 3]])


def test_large_frames(tmp_path):
    values = noise((2, 17, 1024, 1024))
    for number, frame in enumerate(values):
        np.save(tmp_path / f"f{number}.npy", frame)
    assert np.array_equal(read(tmp_path, "f*.npy"), values)


def test_frames_that_do_not_belong_together(tmp_path):
    refused(tmp_path, "info .", 1, "no image files")
    refused(tmp_path, "info *.png", 1, "no image file matches")
    for number in range(100):
        np.save(tmp_path / f"f{number}.npy", noise((5, 7 if number == 98 else 6)))
    refused(tmp_path, "convert f*.npy out.tif", 1, "f98.npy", "[5, 7]", "[5, 6]")
    np.save(tmp_path / "f1.npy", noise((5, 6), "u2"))
    refused(tmp_path, "info f?.npy", 1, "f1.npy", "u16")
    Image.fromarray(noise((5, 6))).save(tmp_path / "g.png")
    refused(tmp_path, "info .", 1, "different endings", "g.png")
