"""Multiscale OME-Zarr."""

import itertools
import json

import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.integers(0, 4000, (2, 20, 301, 270)).astype("u2")
IMAGE = vl.Image(VALUES, "czyx", (1, 2, 0.5, 0.5), "um")
CHANNELS = [{"label": "DAPI", "color": "0000FF"}, {"label": "GFP", "color": "00FF00"}]


def levels(path):
    return [vl.read(path, level=number) for number in range(vl.open(path).levels)]


def blocks(values, coarse):
    """The values under each coarse voxel, along a last axis, with NaN beyond an odd edge."""
    factors = [1 + (own < length) for own, length in zip(coarse, values.shape, strict=True)]
    padding = [(0, -length % factor) for length, factor in zip(values.shape, factors, strict=True)]
    split = np.pad(values.astype(float), padding, constant_values=np.nan).reshape(np.ravel([coarse, factors], "F"))
    return split.transpose([*range(0, split.ndim, 2), *range(1, split.ndim, 2)]).reshape(*coarse, -1)


def channels(path):
    listed = json.loads((path / "zarr.json").read_text())["attributes"]["ome"]["omero"]["channels"]
    assert all(own["window"]["start"] < own["window"]["end"] for own in listed)
    return [{key: own[key] for key in ("label", "color")} for own in listed]


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_intensities_are_averaged_and_stay_in_place(tmp_path, dtype):
    vl.write(tmp_path / "a.ome.zarr", IMAGE.astype(dtype), levels="auto", memory="1M")
    found = levels(tmp_path / "a.ome.zarr")
    assert [own.shape[1:] for own in found] == [(20, 301, 270), (20, 151, 135), (20, 76, 68), (10, 38, 34)]
    assert_array_equal(found[0], VALUES)
    for fine, coarse in itertools.pairwise(found):
        assert_allclose(coarse, np.nanmean(blocks(fine.data, coarse.shape), -1), 1e-6, 0.5 * (dtype == "u2"))
    assert found[3].spacing == (1, 4, 4, 4)
    assert_allclose(found[3].affine[:3, 3], [1.75, 1.75, 1])


@pytest.mark.parametrize("dtype", ["?", "u1", "u2", "i4", "u8", "f4"])
def test_labels_are_never_mixed(tmp_path, dtype):
    cells = RANDOM.integers(0, 120, (10, 100, 90)).repeat(2, 0).repeat(3, 1).repeat(3, 2) * 2
    for labels in (cells.astype(dtype), (RANDOM.integers(0, 5, (9, 150, 131)) * 50).astype(dtype)):
        vl.write(tmp_path / "a.ome.zarr", labels, levels=4)
        found = levels(tmp_path / "a.ome.zarr")
        assert len(found) == 4
        for fine, coarse in itertools.pairwise(found):
            assert (blocks(fine.data, coarse.shape) == coarse.data[..., None]).any(-1).all()


def test_channels_keep_their_names_and_colours(tmp_path):
    vl.write(tmp_path / "a.ome.zarr", IMAGE)
    group = json.loads((tmp_path / "a.ome.zarr/zarr.json").read_text())
    group["attributes"]["ome"]["omero"] = {"channels": CHANNELS}
    (tmp_path / "a.ome.zarr/zarr.json").write_text(json.dumps(group))
    vl.write(tmp_path / "b.ome.zarr", vl.local(vl.defer(tmp_path / "a.ome.zarr"), "max", 1) // 2, levels="auto")
    assert channels(tmp_path / "b.ome.zarr") == CHANNELS
    vl.local(vl.read(tmp_path / "b.ome.zarr").sel(c=1), "min", 1, out=tmp_path / "c.ome.zarr", levels=2)
    assert channels(tmp_path / "c.ome.zarr") == CHANNELS[1:]

    reader, io = pytest.importorskip("ome_zarr.reader"), pytest.importorskip("ome_zarr.io")
    node = next(iter(reader.Reader(io.parse_url(str(tmp_path / "b.ome.zarr")))()))
    assert node.metadata["channel_names"] == ["DAPI", "GFP"]
    for theirs, ours in zip(node.data, levels(tmp_path / "b.ome.zarr"), strict=True):
        assert_array_equal(theirs, ours)


def test_the_command_takes_channels_from_ome_tiff(tmp_path):
    about = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"], "Color": [65535, 16711935]}}
    pytest.importorskip("tifffile").imwrite(tmp_path / "a.ome.tif", VALUES, metadata=about)
    refused(tmp_path, "convert a.ome.tif b.zarr --levels auto", 2, "--levels", ".ome.zarr")
    refused(tmp_path, "convert a.ome.tif b.ome.zarr --levels 40", 2, "--levels", "up to 10")
    voxlane(tmp_path, "convert a.ome.tif b.ome.zarr --levels 3")
    assert channels(tmp_path / "b.ome.zarr") == CHANNELS
    assert len(levels(tmp_path / "b.ome.zarr")) == 3


def test_a_resumed_pyramid_is_whole(tmp_path):
    def stop_at_the_end(done, total):
        if done == total:
            raise KeyboardInterrupt

    vl.write(tmp_path / "whole.ome.zarr", IMAGE, levels="auto")
    image, out = vl.open(tmp_path / "whole.ome.zarr"), tmp_path / "out.ome.zarr"
    with pytest.raises(KeyboardInterrupt):
        vl.write(out, image, levels="auto", progress=stop_at_the_end)
    for level in "01":
        (tmp_path / f"out.ome.zarr.unfinished/chunks/{level}/c/0/0/0/0").write_bytes(b"torn")
    vl.write(out, image, levels="auto", resume=True)
    for resumed, whole in zip(levels(out), levels(tmp_path / "whole.ome.zarr"), strict=True):
        assert_array_equal(resumed, whole)
