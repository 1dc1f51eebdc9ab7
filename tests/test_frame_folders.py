"""Folders of frames, whose names give their axes and their order."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import voxlane as vl


def save(folder, names):
    """Give each file its place in `names` as its value."""
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        np.save(folder / f"{name}.npy", np.full((2, 3), number, "u1"))


def product(form, *axes):
    return [form.format(*place) for place in itertools.product(*axes)]


@pytest.mark.parametrize(
    ("names", "axes", "shape"),
    [
        (product("img_t{}_c{}", [0, 2, 10], [0, 1]), "tc", (3, 2)),
        (product("Z{2}-ch{1}_time{0}", [1, 2], [0, 1], [8, 9, 10]), "tcz", (2, 2, 3)),
        (product("exp_{1}_tp{0}", [1, 2], ["w1GFP", "w2Cy5"]), "tc", (2, 2)),
        (product("img_{:03}_{}", [1, 2, 3], ["Cy5", "DAPI", "GFP"]), "tc", (3, 3)),
        (product("r01c02f01p0{1}-ch{0}sk1", [1, 2], [1, 2, 3]), "cz", (2, 3)),
        (["a_z0_0071", "a_z1_0012"], "z", (2,)),
        (["z_-1.0", "z_-0.5", "z_0.25", "z_0.5", "z_1"], "z", (5,)),
        (["z-2", "z-1", "z0", "z+1"], "z", (4,)),
        (["frame-001", "frame-002", "frame-010"], "t", (3,)),
        (["a-1", "a-2", "a-10"], "t", (3,)),
        (["2024-01-31T235959Z", "2024-02-01T000000Z", "2024-02-01T000100Z"], "t", (3,)),
        (["2024.01.9", "2024.01.11", "2024.02.1"], "t", (3,)),
        (["v1.9", "v1.10", "v1.11"], "t", (3,)),
        (["s001", "s002", "s003"], "t", (3,)),
        (["apple", "fig", "pear"], "t", (3,)),
    ],
)
def test_names_give_axes_and_order(tmp_path, names, axes, shape):
    save(tmp_path, names)
    image = vl.read(tmp_path)
    assert image.axes == axes + "yx"
    assert_array_equal(image.data[..., 1, 2], np.arange(len(names)).reshape(shape), strict=False)


@pytest.mark.parametrize(
    ("form", "series"),
    [
        ("img_{}_t{}", ["pos2", "pos10"]),
        ("plate_{}_t{}", ["B03", "C03"]),
        ("{}_{:03}", ["left", "right"]),
        ("tile_{}_t{}", ["x0_y1", "x1_y0"]),
        ("{}/img{}", ["Pos0", "Pos1"]),
    ],
)
def test_positions_are_series(tmp_path, form, series):
    save(tmp_path, product(form, series, [0, 1, 2]))
    path = tmp_path / "*/*.npy" if "/" in form else tmp_path
    with pytest.raises(ValueError, match=f"(?s)2 images.*{series[0]}.*{series[1]}"):
        vl.open(path)
    for wish in [1, series[1]]:
        assert_array_equal(vl.read(path, series=wish).data[:, 0, 0], [3, 4, 5])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a_t0_c0", "a_t0_c1", "a_t1_c0"], "no file for t1 and c1"),
        (["a_1_DAPI", "a_1_GFP", "a_2_GFP"], "no file for .*2 and DAPI"),
        (["a_t0_c0", "a_t0_c1", "a_t0_c01"], "the same frame"),
    ],
)
def test_an_incomplete_set_is_refused(tmp_path, names, message):
    save(tmp_path, names)
    with pytest.raises(Exception, match=message):
        vl.open(tmp_path)


def test_large_frames_along_two_axes(tmp_path):
    values = np.random.default_rng(0).integers(0, 255, (2, 2, 17, 1024, 1024), "u1")
    for t, c in np.ndindex(2, 2):
        np.save(tmp_path / f"c{c}_t{t}.npy", values[t, c])
    assert np.array_equal(vl.read(tmp_path).data, values)


def test_a_store_among_frames_is_not_dropped(tmp_path):
    save(tmp_path, ["a1", "a2"])
    vl.write(tmp_path / "a3.zarr", np.zeros((2, 3), "u1"))
    with pytest.raises(Exception, match=r"a3\.zarr"):
        vl.open(tmp_path)


def test_palette_frames_as_labels(tmp_path):
    pillow = pytest.importorskip("PIL.Image")
    for name in product("pos{}_t{}.png", [0, 1], [0, 1]):
        picture = pillow.fromarray(np.array([[1, 2]], "u1"))
        picture.putpalette([0, 0, 0, 200, 0, 0, 0, 90, 0])
        picture.save(tmp_path / name)
    assert vl.read(tmp_path, series=1).shape == (2, 1, 2, 3)
    assert_array_equal(vl.read(tmp_path, series=1, labels=True).data, [[[1, 2]]] * 2)


def test_an_ome_tiff_in_several_files_is_one_image(tmp_path):
    tifffile = pytest.importorskip("tifffile")
    values = np.arange(24, dtype="u1").reshape(2, 3, 4)
    parts = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1"><UUID FileName="a_c{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(2)
    )
    for c in range(2):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{c}">'
            '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8" SizeX="4" SizeY="3" '
            f'SizeC="2" SizeZ="1" SizeT="1">{parts}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"a_c{c}.ome.tif", values[c], description=xml, metadata=None)
    assert_array_equal(vl.read(tmp_path).data, values, strict=True)
