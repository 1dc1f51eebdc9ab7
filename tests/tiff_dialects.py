"""Writers of the TIFF dialects that tifffile only reads."""

import json
import struct

import numpy as np
import tifffile

PLAIN = {"photometric": "minisblack", "metadata": None}


def retag(path, code, kind, count, offset):
    """Give a tag of the first page another type, count and offset."""
    with tifffile.TiffFile(path) as file:
        tag = file.pages[0].tags[code]
    with open(path, "r+b") as file:
        file.seek(tag.offset + 2)
        file.write(struct.pack("<HII", kind, count, offset))


def append(path, content):
    """Add bytes to a file, and return their offset."""
    with open(path, "ab") as file:
        offset = file.tell()
        file.write(content)
    return offset


def stk(path, planes, distance, milliseconds):
    """MetaMorph's stack, with pixels of 0.25 by 0.5 micrometres."""
    # tifffile would parse these tags, so they get their numbers last.
    tags = [(code, "I", 1, 0) for code in (33626, 33627)]
    tifffile.imwrite(path, planes[0], extratags=tags, rowsperstrip=3, **PLAIN)
    append(path, planes[1:].tobytes())
    values = append(path, struct.pack("<5I3s", 1, 2, 1, 4, 3, b"\xb5m"))
    settings = append(path, struct.pack("<8I", 3, 1, 4, values, 5, values + 8, 6, values + 16))
    rows = [(distance, 10, 2451545, time, 2451545, time) for time in milliseconds]
    retag(path, 33626, 4, 4, settings)
    retag(path, 33627, 5, len(planes), append(path, np.array(rows, "<u4").tobytes()))
    content = path.read_bytes()
    for old, kind in [(33626, 4), (33627, 5)]:
        content = content.replace(struct.pack("<HH", old, kind), struct.pack("<HH", old + 2, kind), 1)
    path.write_bytes(content)


def lsm(path, values, scan_type=6, compression=None):
    """Zeiss's file of an array with the axes position, t, z, c, y and x."""
    positions, times, depths, channels, height, width = values.shape
    header = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    sizes = {"X": width, "Y": height, "Z": depths, "Channels": channels, "Time": times, "P": positions}
    fields = {"MagicNumber": 0x0400494C, "StructureSize": header.nbytes, "ScanType": scan_type, "TimeIntervall": 1.5}
    fields |= {"VoxelSizeX": 0.25e-6, "VoxelSizeY": 0.5e-6, "VoxelSizeZ": 2e-6}
    for name, value in (fields | {f"Dimension{axis}": size for axis, size in sizes.items()}).items():
        header[name] = value
    tags = [(34412, "B", header.nbytes, header.tobytes(), True)]
    planar = {"planarconfig": "separate"} if channels > 1 else {}
    with tifffile.TiffWriter(path) as file:
        for page in values.reshape(-1, channels, height, width):
            file.write(page if planar else page[0], extratags=tags, compression=compression, **planar, **PLAIN)
            file.write(np.ones((3, 2, 2), "u1"), subfiletype=1, photometric="rgb", planarconfig=2, metadata=None)
            tags = []
    if channels == 2:
        # It has the offset of the two numbers of bits where they themselves belong.
        pair, entry = struct.pack("<HH", *[8 * values.itemsize] * 2), struct.pack("<HHI", 258, 3, 2)
        offset = struct.pack("<I", append(path, pair))
        path.write_bytes(path.read_bytes().replace(entry + pair, entry + offset))


def scanimage(path, pages, settings, first_frame=1):
    """ScanImage's BigTIFF, with its settings after the header."""
    text = "".join(f"SI.{key} = {value}\n" for key, value in settings.items())
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        file.filehandle.write(struct.pack("<4I", 0x07030301, 4, len(text) + 1, 0) + text.encode() + b"\0")
        for page in pages:
            description = f"frameNumbers = {first_frame}\n"
            file.write(page, software=text, description=description, resolution=(2e4, 2e4), resolutionunit=3, **PLAIN)


def micromanager(path, planes, summary):
    """One file of a stack, of planes by their channel, depth, time and position."""
    text = json.dumps({"MicroManagerVersion": "2.0", **summary}).encode()
    content = bytearray(b"II*\0" + bytes(36) + text + bytes(len(text) % 2))
    link, index = 4, b""
    for place, plane in planes.items():
        offset, (height, width) = len(content), plane.shape
        note, end = b'{"PixelSizeUm": 0.5}\0\0', offset + 162 + plane.nbytes
        numbers = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: offset + 162, 277: 1, 278: height}
        numbers |= {279: plane.nbytes, 284: 1, 296: 3, 339: 1}
        entries = b"".join(struct.pack("<HHII", code, 4, 1, value) for code, value in numbers.items())
        struct.pack_into("<I", content, link, offset)
        content += b"\x0d\0" + entries + struct.pack("<HHIII", 51123, 2, len(note), end, 0) + plane.tobytes() + note
        link, index = offset + 158, index + struct.pack("<5I", *place, offset)
    struct.pack_into("<8I", content, 8, 54773648, len(content), 483765892, 0, 0, 0, 2355492, len(text))
    path.write_bytes(content + struct.pack("<II", 3453623, len(planes)) + index)


def fluoview(path, values):
    """Olympus's file of an array with the axes t, z, c, y and x."""
    header = np.zeros((), tifffile.TIFF.MM_HEADER)
    axes = zip(["X", "Y", "Ch", "Z", "T"], values.shape[::-1], [0.25, 0.5, 1, 2, 3], "mm ms", strict=True)
    for number, (name, size, step, unit) in enumerate(axes):
        header["Dimensions"][number] = (name, size, 0, step, b"\xb5m" if unit == "m" else unit)
    header["Dimensions"]["Size"][5:] = 1
    tags = [(34361, "B", header.nbytes, header.tobytes(), True), (34362, "d", 8, [0] * 8, False)]
    tifffile.imwrite(path, values, extratags=tags, **PLAIN)
