"""Makes videos from known pixels."""

import os
import shutil
import struct
import subprocess

import numpy as np

# The ffmpeg on PATH writes the videos, whichever reads them.
FFMPEG = shutil.which("ffmpeg")
OTHER_FFMPEGS = [folder for folder in os.environ.get("VOXLANE_TEST_FFMPEG", "").split(os.pathsep) if folder]


def ffmpeg(folder, line, data=None, program=FFMPEG):
    """Run the words of `line` in `folder`, and return what they print."""
    words = [program, "-v", "error", "-y", *line.split()]
    return subprocess.run(words, cwd=folder, input=data, stdout=subprocess.PIPE, timeout=60, check=True).stdout


def encode(path, values, pixels, size, flags):
    """Save `values` as 25 frames a second of this height and width."""
    source = f"-f rawvideo -pix_fmt {pixels} -s {size[1]}x{size[0]} -r 25 -i -"
    ffmpeg(path.parent, f"{source} {flags} {path.name}", values.tobytes())
    return path


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, "u1")


def _elements(elements):
    """The EBML of pairs of an ID and an integer, a float, bytes, or a list of such pairs."""
    text = b""
    for key, value in elements:
        if isinstance(value, list):
            value = _elements(value)
        elif not isinstance(value, bytes):
            value = struct.pack(">d" if isinstance(value, float) else ">I", value)
        text += key.to_bytes((key.bit_length() + 7) // 8) + (len(value) | 1 << 56).to_bytes(8) + value
    return text


def matroska(path, frames, size=None, kind=b"Y800", more=(), milliseconds=None):
    """Save uncompressed frames, with `more` elements in their description, which ffmpeg would not write."""
    height, width = size or frames.shape[1:]
    video = [(0xB0, width), (0xBA, height), (0x2EB524, kind), *more]
    track = [(0xD7, 1), (0x73C5, 1), (0x83, 1), (0x86, b"V_UNCOMPRESSED"), (0xE0, video)]
    segment = [(0x1549A966, [(0x2AD7B1, 10**6)]), (0x1654AE6B, [(0xAE, track)])]
    for time, frame in zip(milliseconds or range(0, 40 * len(frames), 40), frames, strict=True):
        segment.append((0x1F43B675, [(0xE7, time), (0xA3, b"\x81\0\0\x80" + frame.tobytes())]))
    path.write_bytes(_elements([(0x1A45DFA3, [(0x4282, b"matroska")]), (0x18538067, segment)]))
    return path


def set_matrix(path, a, b, c, d):
    """Give the track of a MOV file this display matrix."""
    content = bytearray(path.read_bytes())
    cells = [round(cell * 2**16) for cell in (a, b, 0, c, d)]
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, *cells)
    path.write_bytes(content)


def set_aperture(path, *fractions):
    """Give a MOV file whose header comes last a clean aperture."""
    content, box = bytearray(path.read_bytes()), struct.pack(">I4s8i", 40, b"clap", *fractions)
    starts = [content.rindex(name) - 4 for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")]
    entry = starts[-1] + 16
    for start in [*starts, entry]:
        struct.pack_into(">I", content, start, int.from_bytes(content[start : start + 4]) + len(box))
    path.write_bytes(content[: entry + 86] + box + content[entry + 86 :])
