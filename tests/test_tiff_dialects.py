"""The TIFFs of microscopes' own programs, against tifffile."""

import struct

import numpy as np
import pytest
import tiff_dialects as dialects
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl


def noise(*shape):
    return np.random.default_rng(0).integers(0, 60000, shape, "u2")


def read_as_tifffile(path, expected):
    image = vl.read(path)
    with tifffile.TiffFile(path) as file:
        assert_array_equal(file.asarray(), expected, strict=True)
        assert image.axes == file.series[0].axes.replace("I", "Z").lower()
    assert_array_equal(image.data, expected, strict=True)
    return image


@pytest.mark.parametrize(
    ("distance", "times", "axis", "step"),
    [(25, range(5), "z", 2.5), (0, range(0, 1000, 200), "t", 0.2), (0, [7] * 5, "z", 1)],
)
def test_stk(tmp_path, distance, times, axis, step):
    dialects.stk(tmp_path / "a.stk", noise(5, 6, 7), distance, times)
    image = read_as_tifffile(tmp_path / "a.stk", noise(5, 6, 7))
    assert (image.axes[0], image.spacing, image.unit) == (axis, (step, 0.25, 0.5), "um")


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize("shape", [(2, 3, 2), (2, 3, 3), (1, 4, 1), (4, 1, 2)])
def test_lsm(tmp_path, shape, compression):
    values = noise(1, *shape, 6, 7)
    dialects.lsm(tmp_path / "a.lsm", values, compression=compression)
    image = read_as_tifffile(tmp_path / "a.lsm", values.squeeze())
    assert_allclose(image.spacing, [{"t": 1.5, "z": 2, "c": 1, "y": 0.5, "x": 0.25}[axis] for axis in image.axes])
    assert image.unit == "um"


def test_lsm_positions_are_series(tmp_path):
    values = noise(3, 2, 2, 3, 6, 7)
    dialects.lsm(tmp_path / "a.lsm", values)
    with pytest.raises(ValueError, match=r"(?s)holds 3 images.*position 2"):
        vl.read(tmp_path / "a.lsm")
    assert_array_equal(vl.read(tmp_path / "a.lsm", series=1).data, tifffile.imread(tmp_path / "a.lsm")[1])


def test_lsm_beyond_four_gigabytes(tmp_path):
    values, path = noise(1, 1, 3, 1, 6, 7), tmp_path / "a.lsm"
    dialects.lsm(path, values)
    with tifffile.TiffFile(path) as file:
        entry = file.pages[4].tags[273].offset
    with open(path, "r+b") as file:
        file.seek(entry + 8)
        file.write(struct.pack("<I", 16))
        file.seek(2**32 + 16)
        file.write((values[0, 0, 2] + 1).tobytes())
    values[0, 0, 2] += 1
    assert_array_equal(vl.read(path).data, values.squeeze())


@pytest.mark.parametrize(
    ("frames", "channels", "shape"), [(3, "[1;2]", (4, 3, 2)), ("Inf", "[1 3]", (12, 2)), (24, "1", (24,))]
)
def test_scanimage(tmp_path, frames, channels, shape):
    settings = {"hChannels.channelSave": channels, "hStackManager.framesPerSlice": frames}
    settings |= {"hStackManager.stackZStepSize": -3, "hRoiManager.scanFrameRate": 4}
    dialects.scanimage(tmp_path / "a.tif", noise(24, 6, 7), settings)
    image = read_as_tifffile(tmp_path / "a.tif", noise(24, 6, 7).reshape(*shape, 6, 7))
    unit = {"um": 1, "cm": 1e-4}[image.unit]
    assert_allclose(image.spacing, [{"t": 0.25, "z": 3, "c": 1}.get(axis, 0.5 * unit) for axis in image.axes])


def test_scanimage_volumes_lose_only_their_flyback(tmp_path):
    settings = {"hChannels.channelSave": "[1;2]", "hStackManager.framesPerSlice": 1, "hStackManager.numSlices": 3}
    settings |= {"hFastZ.enable": "true", "hFastZ.numDiscardFlybackFrames": 1, "hRoiManager.scanVolumeRate": 2}
    values, path = noise(5, 4, 2, 6, 7), tmp_path / "a.tif"
    dialects.scanimage(path, values.reshape(-1, 6, 7), settings)
    image = vl.read(path)
    assert_array_equal(image.data, values[:, :3])
    assert (image.axes, image.spacing[0]) == ("tzcyx", 0.5)
    for pages, first_frame in [(36, 1), (40, 3)]:
        dialects.scanimage(path, values.reshape(-1, 6, 7)[:pages], settings, first_frame)
        with pytest.raises(ValueError, match=r"ScanImage.*not whole volumes"):
            vl.read(path)


def test_a_scanimage_stack_that_was_stopped(tmp_path):
    settings = {"hChannels.channelSave": 1, "hStackManager.framesPerSlice": 2, "hStackManager.numSlices": 9}
    dialects.scanimage(tmp_path / "a.tif", noise(6, 6, 7), settings)
    read_as_tifffile(tmp_path / "a.tif", noise(3, 2, 6, 7))


def test_early_scanimage(tmp_path):
    text = "state.acq.numberOfChannelsSave=2\rstate.acq.numberOfFrames=1\rstate.acq.numberOfZSlices=3\r"
    tifffile.imwrite(tmp_path / "a.tif", noise(3, 2, 6, 7), description=text, **dialects.PLAIN)
    image = vl.read(tmp_path / "a.tif")
    assert_array_equal(image.data, noise(3, 2, 6, 7))
    assert image.axes == "zcyx"


@pytest.mark.parametrize("slices_first", [False, True])
def test_micromanager(tmp_path, slices_first):
    values = noise(2, 4, 3, 2, 6, 7)
    summary = {"Prefix": "a", "Frames": 4, "Slices": 3, "Channels": 2, "Positions": 2, "SlicesFirst": slices_first}
    summary |= {"TimeFirst": False, "z-step_um": 2, "Interval_ms": 250}
    parts = {"Pos0": (0, [0, 1]), "Pos0_1": (0, [2, 3]), "Pos1": (1, range(4))}
    for name, (p, times) in parts.items():
        planes = {(c, z, t, p): values[p, t, z, c] for t in times for c in range(2) for z in range(3)}
        dialects.micromanager(tmp_path / f"a_MMStack_{name}.ome.tif", planes, summary)
    path = tmp_path / "a_MMStack_Pos0_1.ome.tif"
    with pytest.raises(ValueError, match="holds 2 images"):
        vl.read(path)
    for position in range(2):
        image = vl.read(path, series=position)
        assert_array_equal(image.data, tifffile.imread(path)[position])
        assert_array_equal(image.data, values[position] if slices_first else values[position].swapaxes(1, 2))
        assert image.spacing == tuple({"t": 0.25, "z": 2, "c": 1}.get(axis, 0.5) for axis in image.axes)
    (tmp_path / "a_MMStack_Pos0.ome.tif").unlink()
    with pytest.raises(ValueError, match="Micro-Manager stack has 12 of its 24 planes"):
        vl.read(path, series=0)


def test_fluoview(tmp_path):
    dialects.fluoview(tmp_path / "a.tif", noise(2, 5, 3, 6, 7))
    image = read_as_tifffile(tmp_path / "a.tif", noise(2, 5, 3, 6, 7))
    assert (image.spacing, image.unit) == ((3, 2, 1, 0.5, 0.25), "um")


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"extratags": [(50706, "B", 4, b"\1\4\0\0")]}, "DNG"),
        ({"extratags": [(65420, "I", 1, 1)]}, "NDPI"),
        ({"extratags": [(33471, "s", 0, "[Dimension]")]}, "Olympus SIS"),
        ({"extratags": [(43314, "B", 256, bytes(185) + b"\2" + bytes(70))]}, "NIH Image"),
        ({"description": "<scn></scn>"}, "Leica"),
        ({"software": "Philips DP v1.0"}, "Philips"),
        ({"software": "ScanOutputManager 1.1"}, "BIF"),
    ],
)
def test_other_dialects_are_refused_by_name(tmp_path, options, name):
    tifffile.imwrite(tmp_path / "a.tif", noise(2, 6, 7), **options, **dialects.PLAIN)
    with pytest.raises(ValueError, match=name):
        vl.open(tmp_path / "a.tif")


def test_ndtiff_is_refused_by_name(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.filehandle.write(struct.pack("<5I", 483729, 3, 3, 2355492, 2) + b"{}")
        file.write(noise(6, 7))
    with pytest.raises(ValueError, match="NDTiff"):
        vl.open(tmp_path / "a.tif")
