"""Pictures as labels, files of several pictures, and writing JPEG, against Pillow and libpng."""

import gzip
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageSequence

import voxlane as vl


def noise(*shape, dtype="u1"):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(shape, bits, colour, chunks, interlaced=False):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", shape[1], shape[0], bits, colour, 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks) + chunk(b"IEND", b"")


def scanlines(rows):
    return zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("has_palette", [False, True])
@pytest.mark.parametrize("interlaced", [False, True])
def test_png_as_labels(tmp_path, bits, has_palette, interlaced):
    labels, path = noise(9, 13) >> (8 - bits), tmp_path / "a.png"
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    rows = [row for y, down, x, across in passes for row in labels[y::down, x::across]] if interlaced else labels
    packed = [np.packbits(np.unpackbits(row[:, None], axis=1)[:, -bits:]) for row in rows]
    palette = [chunk(b"PLTE", noise(3 << bits).tobytes()), chunk(b"tRNS", b"\0")] if has_palette else []
    path.write_bytes(
        png(labels.shape, bits, 3 * has_palette, [*palette, chunk(b"IDAT", scanlines(packed))], interlaced)
    )
    assert_array_equal(vl.read(path).data, imagecodecs.imread(path), strict=True)
    assert_array_equal(vl.read(path, labels=True).data, labels, strict=True)


def test_a_palette_png_gives_its_regions(tmp_path):
    picture = Image.fromarray(np.array([[1, 2], [3, 3]], "u1"))
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 0, 0, 128])
    picture.save(tmp_path / "labels.png")
    np.save(tmp_path / "a.npy", np.ones((2, 2)))
    voxlane(tmp_path, "regions a.npy --labels labels.png --stat sum -o a.csv")
    rows = (tmp_path / "a.csv").read_text()
    assert [row.split(",")[0] for row in rows.splitlines()[1:]] == ["1", "2", "3"]


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("default_image", [False, True])
def test_animated_png(tmp_path, mode, default_image):
    values, path = np.repeat(noise(1, 9, 13, 4), 5, axis=0), tmp_path / "a.png"
    for number in range(5):
        values[number, number : number + 3, 2:5] = 40 * number
    first, *rest = (Image.fromarray(frame).convert(mode) for frame in values)
    first.save(path, save_all=True, append_images=rest, duration=40, default_image=default_image)
    expected = np.stack([first, *rest])[default_image:]
    image = vl.open(path)
    assert (image.axes[:3], image.spacing[0], image.time_unit) == ("tyx", 0.04, "s")
    for index in [np.s_[:], np.s_[2:, 3:5], np.s_[1:2, :, 4:]]:
        assert_array_equal(image[index], expected[index], strict=True)


@pytest.mark.parametrize("dispose", range(3))
@pytest.mark.parametrize("blend", range(2))
def test_frames_are_blended_and_disposed_of(tmp_path, dispose, blend):
    chunks, shown, canvas = [chunk(b"acTL", struct.pack(">II", 4, 0))], [], Image.new("RGBA", (13, 9))
    for number, (top, left, height, width) in enumerate([(0, 0, 9, 13), (1, 2, 5, 6), (3, 4, 6, 5), (0, 7, 8, 3)]):
        frame, box = noise(height, width, 4) | 64, (left, top, left + width, top + height)
        control = (max(0, 2 * number - 1), width, height, left, top, number + 1, 10, dispose, blend)
        chunks.append(chunk(b"fcTL", struct.pack(">5IHHBB", *control)))
        name, lead = (b"fdAT", struct.pack(">I", 2 * number)) if number else (b"IDAT", b"")
        chunks.append(chunk(name, lead + scanlines(frame)))
        before, over = canvas.crop(box), Image.fromarray(frame)
        canvas.paste(Image.alpha_composite(before, over) if blend else over, box)
        shown.append(np.array(canvas))
        canvas.paste([canvas.crop(box), (0, 0, 0, 0), before][dispose], box)
    (tmp_path / "a.png").write_bytes(png((9, 13), 8, 6, chunks))
    image = vl.read(tmp_path / "a.png")
    # Pillow blends in fixed point.
    assert_allclose(image.data, np.stack(shown).astype(int), atol=blend)
    assert_allclose(image.times, [0, 0.1, 0.3, 0.6])


def test_mpo(tmp_path):
    first, second = (Image.fromarray(picture).resize((70, 50)) for picture in noise(2, 5, 6, 3))
    first.save(tmp_path / "a.mpo", save_all=True, append_images=[second])
    with pytest.raises(ValueError, match="holds 2 images"):
        vl.read(tmp_path / "a.mpo")
    with Image.open(tmp_path / "a.mpo") as file:
        for number, picture in enumerate(ImageSequence.Iterator(file)):
            assert_array_equal(vl.read(tmp_path / "a.mpo", series=number).data, picture)
    first.save(tmp_path / "b.mpo", save_all=True, append_images=[second.resize((35, 25))])
    assert vl.open(tmp_path / "b.mpo").shape == (50, 70, 3)


def test_pgm_streams(tmp_path):
    values, path = noise(3, 4, 5, dtype="u2"), tmp_path / "a.pgm"
    stream = b"".join(b"P5\n5 4\n65535\n" + frame.astype(">u2").tobytes() for frame in values)
    path.write_bytes(stream + b"\n")
    assert_array_equal(vl.read(path).data, values, strict=True)
    assert vl.open(path).axes == "tyx"
    path.write_bytes(stream + b"P6 1 1 255 abc")
    assert vl.read(path, series=3).data.tobytes() == b"abc"
    for content, phrase in [
        (stream[:-1], "truncated"),
        (gzip.compress(stream), "several"),
        (b"P2 1 1 9 1\n" * 2, "several"),
    ]:
        path.write_bytes(content)
        refused(tmp_path, "convert a.pgm a.npy", 1, phrase)


@pytest.mark.parametrize("shape", [(1, 1), (50, 70), (128, 1024, 3), (2100, 2051, 3), (9, 20000)])
def test_jpeg_is_written(tmp_path, shape):
    values = np.asarray(Image.fromarray(noise(5, 6, *shape[2:])).resize(shape[1::-1]))
    vl.write(tmp_path / "a.jpg", values)
    Image.fromarray(values).save(tmp_path / "b.jpg", quality=95, subsampling=0)
    written, reference = (np.asarray(Image.open(tmp_path / name)) for name in ["a.jpg", "b.jpg"])
    error, least = (np.abs(found.astype("i2") - values).mean() for found in (written, reference))
    assert written.shape == shape
    assert error <= 1.1 * least + 0.05
    assert_array_equal(vl.read(tmp_path / "a.jpg").data, written, strict=True)


def test_jpeg_takes_only_bytes(tmp_path):
    np.save(tmp_path / "a.npy", np.full((8, 8), 200.0))
    voxlane(tmp_path, "convert a.npy a.JPEG")
    assert_array_equal(Image.open(tmp_path / "a.JPEG"), 200)
    for values, phrase in [
        (np.full((8, 8), 300, "u2"), "300"),
        (np.full((8, 8), 0.5), "255"),
        (noise(2, 8, 8), "grey or RGB"),
    ]:
        np.save(tmp_path / "a.npy", values)
        refused(tmp_path, "convert a.npy b.jpg", 2, phrase)
    with pytest.raises(ValueError, match="grey or RGB"):
        vl.write(tmp_path / "b.jpg", noise(8, 8, 4))
