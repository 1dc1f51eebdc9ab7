"""The formats and conventions that are built on HDF5."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from command import voxlane
from hdf5_files import bigdataviewer, describe, h5py, imaris, odim
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl

VALUES = np.random.default_rng(0).integers(0, 65536, (11, 2, 5, 13, 18), "u2")


@pytest.fixture
def netcdf4():
    with warnings.catch_warnings(action="ignore"):
        return pytest.importorskip("netCDF4")


def info(path, options=""):
    return json.loads(voxlane(path.parent, f"info --json {path.name} {options}").stdout)


def attributed(path, shape, **attributes):
    with h5py.File(path, "w") as file:
        file.create_dataset("image", shape, "u2").attrs.update(attributes)
    return path


@pytest.mark.usefixtures("netcdf4")
@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_xarrays_packed_variable_among_its_coordinates(tmp_path, engine):
    xr = pytest.importorskip("xarray")
    pytest.importorskip("h5netcdf")
    values = np.resize([280, 290, 300, np.nan], (3, 4, 6))
    coordinates = {
        "time": np.datetime64("2020-01-01", "ns") + np.arange(3) * np.timedelta64(6, "h"),
        "y": ("y", 900 - 250.0 * np.arange(4), {"units": "m", "bounds": "y_bounds"}),
        "x": ("x", 0.5 * np.arange(6), {"units": "km"}),
        "lat": (("y", "x"), np.ones((4, 6))),
    }
    others = {"y_bounds": (("y", "side"), np.ones((4, 2))), "crs": 0, "quality": ("time", [1, 2, 3])}
    dataset = xr.Dataset({"heat": (("time", "y", "x"), values), **others}, coordinates)
    packing = {"dtype": "i2", "scale_factor": 0.25, "add_offset": 290, "_FillValue": -32768, "zlib": True}
    dataset.to_netcdf(path := tmp_path / "a.nc", engine=engine, encoding={"heat": packing})
    image = vl.read(path)
    assert_array_equal(image.data, values.astype("f4"), strict=True)
    assert (image.axes, image.spacing, image.unit, image.time_unit) == ("tyx", (21600, 0.25, 0.5), "km", "s")
    assert vl.read(path, series="lat").axes == "yx"


@pytest.mark.parametrize("fill", [None, False, 7])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_default_fill_values_count_as_in_netcdf4(tmp_path, netcdf4, dtype, fill):
    default = netcdf4.default_fillvals[dtype]
    with netcdf4.Dataset(path := tmp_path / "a.nc", "w") as file:
        file.createDimension("y", 2), file.createDimension("x", 2)
        stored = np.array([[1, 7], [0, 0 if fill and dtype in ["i8", "u8"] else default]], dtype)
        file.createVariable("a", dtype, ("y", "x"), fill_value=fill)[:] = stored
    with netcdf4.Dataset(path) as file:
        assert_array_equal(vl.read(path).data, file["a"][:].astype("f8").filled(np.nan))


def test_netcdf_groups_unlimited_dimensions_and_attributes(tmp_path, netcdf4):
    with netcdf4.Dataset(path := tmp_path / "a.nc", "w") as file:
        for name, size in {"when": None, "row": 3, "column": 4}.items():
            file.createDimension(name, size)
        when = file.createVariable("when", "f8", ("when",))
        when[:], when.units = 2 * np.arange(5), "minutes since 2001-01-01"
        short = file.createGroup("inner").createVariable("short", "f4", ("when", "row", "column"))
        short[:2] = np.arange(24).reshape(2, 3, 4)
        short.setncatts({"valid_range": np.float32([2, 20]), "missing_value": np.float32([5, 6])})
        unsigned = file.createVariable("column", "i1", ("row", "column"), fill_value=-1)
        unsigned[:], unsigned._Unsigned = np.arange(-6, 6).reshape(3, 4), "true"
    assert sorted(series["name"] for series in info(path)["series"]) == ["/column", "/inner/short"]
    with netcdf4.Dataset(path) as file:
        for name in ["column", "inner/short"]:
            assert_array_equal(vl.read(path, series=name).data, file[name][:].astype("f4").filled(np.nan))
    image = vl.open(path, series="inner/short")
    assert (image.axes, image.spacing, image.time_unit) == ("tyx", (120, 1, 1), "s")


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
def test_classic_netcdf_is_refused_by_name(tmp_path, netcdf4, kind):
    netcdf4.Dataset(tmp_path / "a.nc", "w", format=kind).close()
    with pytest.raises(ValueError, match=r"a\.nc.*classic NetCDF.*xarray\.open_dataset"):
        vl.open(tmp_path / "a.nc")


def test_unwritten_labels_are_background(tmp_path, netcdf4):
    with netcdf4.Dataset(path := tmp_path / "a.nc", "w") as file:
        file.createDimension("y", 2), file.createDimension("x", 2)
        file.createVariable("a", "u2", ("y", "x"))[0] = [1, 2]
    assert_array_equal(vl.read(path, labels=True).data, np.uint16([[1, 2], [0, 0]]), strict=True)


def test_plain_hdf5_has_no_default_fill_value(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["image"] = np.full((2, 2), 65535, "u2")
    assert_array_equal(vl.read(tmp_path / "a.h5").data, np.full((2, 2), 65535, "u2"), strict=True)


def test_labels_and_scales_of_h5py(tmp_path):
    with h5py.File(path := attributed(tmp_path / "a.h5", (4, 5, 2)), "a") as file:
        for axis, label in zip(file["image"].dims, ["y", "x", "channel"], strict=True):
            axis.label = label
        for axis, step in enumerate([0.5, 0.25]):
            scale = file.create_dataset(f"scales/{axis}", data=step * np.arange(4 + axis))
            scale.attrs["units"] = "mm"
            scale.make_scale()
            file["image"].dims[axis].attach_scale(scale)
    image = vl.open(path)
    assert (image.axes, image.spacing, image.unit) == ("yxc", (0.5, 0.25, 1), "mm")


def axistags(keys, **steps):
    return json.dumps({"axes": [{"key": key, "typeFlags": 2, "resolution": steps.get(key, 0)} for key in keys]})


@pytest.mark.parametrize(
    ("shape", "attributes", "expected"),
    [
        ((4, 5, 3), {"element_size_um": np.float32([2, 0.5, 0.25])}, ("zyx", (2, 0.5, 0.25), "um")),
        ((4, 5), {"element_size_um": [2, 0.5, 0.25]}, ("yx", (0.5, 0.25), "um")),
        ((2, 4, 5, 6), {"element_size_um": [3, 2, 1]}, ("qzyx", (1, 3, 2, 1), "um")),
        ((2, 4, 5, 3), {"element_size_um": [4, 3, 2]}, ("zyxc", (4, 3, 2, 1), "um")),
        ((2, 4, 5, 2), {"axistags": axistags("txyc", x=0.5)}, ("txyc", (1, 0.5, 1, 1), None)),
        ((2, 4, 5), {"axistags": axistags("xyz"), "element_size_um": [3, 2, 1]}, ("xyz", (1, 2, 3), "um")),
        ((2, 4, 5), {"axistags": axistags("yx"), "element_size_um": [0, 0, 0]}, ("zyx", (1, 1, 1), None)),
        ((2, 4, 3), {"CLASS": "IMAGE", "IMAGE_SUBCLASS": "IMAGE_TRUECOLOR"}, ("yxc", (1, 1, 1), None)),
    ],
)
def test_geometry_in_attributes(tmp_path, shape, attributes, expected):
    image = vl.open(attributed(tmp_path / "a.h5", shape, **attributes))
    assert (image.axes, image.spacing, image.unit) == expected


def test_matlab(tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        variables = {"logical": np.eye(3, 4, dtype="u1"), "char": np.ones((5, 2), "u2"), "double": np.ones((9, 1))}
        for kind, values in variables.items():
            file.create_dataset(kind, data=values).attrs["MATLAB_class"] = np.bytes_(kind)
    assert_array_equal(vl.read(path).data, np.eye(3, 4, dtype=bool), strict=True)


def test_a_file_of_matlab_itself():
    path = Path(scipy.io.__file__).parent / "matlab/tests/data/testhdf5_7.4_GLNX86.mat"
    if not path.exists():
        pytest.skip("this SciPy has no test data")
    with h5py.File(path) as file:
        assert_array_equal(vl.read(path).data, file["testdouble"][()], strict=True)


@pytest.mark.parametrize("chunks", [(4, 8, 8), None])
def test_imaris(tmp_path, chunks):
    levels = [VALUES, VALUES[..., ::2, ::2]]
    path = imaris(tmp_path / "a.ims", levels, [(10, 19), (-7, 84), (0, 10)], chunks=chunks)
    for level, (values, (z, y, x)) in enumerate(zip(levels, [(2, 7, 0.5), (2, 13, 1)], strict=True)):
        image = vl.open(path, level=level)
        assert_array_equal(image.read().data, values, strict=True)
        assert_array_equal(image[9:, 1, 2:, 3:, 5:], values[9:, 1, 2:, 3:, 5:])
        assert (image.axes, image.spacing, image.unit, image.time_unit) == ("tczyx", (1.5, 1, z, y, x), "um", "s")
        assert_array_equal(image.affine[:3], [[x, 0, 0, 10 + x / 2], [0, y, 0, y / 2 - 7], [0, 0, z, 1]])
    assert info(path)["levels"] == [list(values.shape) for values in levels]
    imaris(path, [VALUES[:1, :1]], [(0, 18), (0, 13), (0, 5)], suffix="1")
    with pytest.raises(ValueError, match="holds 2 images"):
        vl.open(path)
    assert_array_equal(vl.read(path, series=1).data, VALUES[:1, :1])


def test_imaris_with_a_missing_channel_is_refused(tmp_path):
    with h5py.File(path := imaris(tmp_path / "a.ims", [VALUES[:2]], [(0, 1)] * 3), "a") as file:
        del file["DataSet/ResolutionLevel 0/TimePoint 1/Channel 1"]
    with pytest.raises(ValueError, match=r"a\.ims.*Channel 1.*missing"):
        vl.open(path)


def test_bigdataviewer(tmp_path):
    path = bigdataviewer(tmp_path / "a.h5", [VALUES[:, 0], VALUES[:, 1]])
    assert_array_equal(vl.read(path, series=0).data, VALUES[:, 0], strict=True)
    setup = "<ViewSetup><id>1</id><voxelSize><unit>µm</unit><size>0.25 0.5 3</size></voxelSize></ViewSetup>"
    (tmp_path / "a.xml").write_text(f"<SpimData><ViewSetups>{setup}</ViewSetups></SpimData>", "utf-8")
    image = vl.read(path, series="s01", level=1)
    assert_array_equal(image.data, VALUES[:, 1, :, ::2, ::2], strict=True)
    assert (image.axes, image.spacing, image.unit) == ("tzyx", (1, 3, 1, 0.5), "um")


def test_odim_sweeps(tmp_path):
    stored = np.random.default_rng(0).integers(0, 256, (72, 40), "u1")
    path = odim(tmp_path / "a.h5", [{"DBZH": stored, "RATE": stored}] * 10)
    with h5py.File(path, "a") as file:
        file["dataset10/data2/quality1/data"] = stored
        describe(file["dataset10/data2/quality1"], "what", gain=2.0)
    series = info(path)["series"]
    assert len(series) == 21
    assert series[19] == {"name": "/dataset10/data2/data", "about": "RATE at 5 degrees, 72 x 40 of u8"}
    values = np.where(stored == 255, np.nan, 0.5 * stored - 32).astype("f4")
    echoes = vl.read(path, series="dataset2/data1/data")
    assert_array_equal(echoes.data, np.where(stored == 0, np.nan, values), strict=True)
    assert_array_equal(vl.read(path, series=19).data, np.where(stored == 0, 0, values), strict=True)
    assert_array_equal(vl.read(path, series=20).data, 2.0 * stored)
    assert (echoes.axes, echoes.spacing, echoes.unit) == ("yx", (5, 250), None)
    plan = vl.Remap.polar(source=echoes.shape, target=(30, 30), start=2.5, ranges=(2125, 11875))
    assert_allclose(plan.resample(echoes, "max").data, plan.resample(echoes.data, "max"))


def test_odim_composite(tmp_path):
    stored = np.uint8([[0, 70], [255, 80]])
    image = vl.read(odim(tmp_path / "a.h5", [{"ACRR": stored}], xscale=1000.0, yscale=2000.0))
    assert_array_equal(image.data, [[0, 3], [np.nan, 8]])
    assert (image.axes, image.spacing, image.unit) == ("yx", (2000, 1000), "m")
