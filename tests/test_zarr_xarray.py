"""Stores that xarray wrote give the values, axes and coordinates that its DataArrays have."""

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from test_zarr import info, noise, save

import voxlane as vl

xr = pytest.importorskip("xarray")
pytestmark = pytest.mark.filterwarnings("ignore:The data type", "ignore:saving variable")
versions = pytest.mark.parametrize("version", [2, 3])


def stored(path, variables, version=3, **options):
    xr.Dataset(variables).to_zarr(path, zarr_format=version, consolidated=False, **options)
    return xr.open_zarr(path, consolidated=False, chunks=None)


def radar(**changes):
    coords = {
        "valid_time": np.datetime64("2020-03-01T06", "ns") + np.arange(3) * np.timedelta64(6, "h"),
        "north": ("north", 9000.0 - 500 * np.arange(4), {"units": "metres", "axis": "Y"}),
        "east": (
            "east",
            (0.1 * np.arange(5)).astype("f4"),
            {"units": "km", "standard_name": "projection_x_coordinate"},
        ),
    }
    return xr.DataArray(noise((3, 4, 5)), coords | changes, list(coords))


@versions
@pytest.mark.parametrize(
    "encoding",
    [
        {"dtype": "i2", "scale_factor": 0.25, "add_offset": 290.0, "_FillValue": -32767},
        {"dtype": "u2", "_FillValue": 0},
        {"dtype": "i1", "_Unsigned": "true", "scale_factor": 2.0, "_FillValue": -1},
        {"dtype": "i4", "missing_value": -9},
        {"dtype": "f4", "_FillValue": -9999.9},
        {"dtype": "f8", "_FillValue": 0.0},
        {},
    ],
    ids=str,
)
def test_packed_and_missing_values(tmp_path, version, encoding):
    values = np.array([[280, 290], [300, np.nan]])
    written = stored(tmp_path, {"a": (["y", "x"], values)}, version, encoding={"a": encoding})
    assert_array_equal(written["a"], values)
    for path in [tmp_path, tmp_path / "a"]:
        assert_array_equal(vl.read(path).data, values)


@versions
def test_a_fill_value_is_data_unless_xarray_means_otherwise(tmp_path, version):
    values = noise((4, 5)) % 3
    stored(tmp_path / "a", {"a": (["y", "x"], values)}, version)
    zarr.create_group(tmp_path / "b", zarr_format=version).create_array("b", data=values, fill_value=2)
    save(tmp_path / "c", values, zarr_format=version, attributes={"_ARRAY_DIMENSIONS": ["y", "x"]})
    save(tmp_path / "d", values, zarr_format=version, attributes={"scale_factor": 2})
    for name in "abcd":
        assert_array_equal(vl.read(tmp_path / name).data, values, strict=True)


def test_no_data_is_0_in_labels(tmp_path):
    stored(tmp_path, {"a": (["y", "x"], [[1, np.nan]])}, encoding={"a": {"dtype": "i2", "_FillValue": -1}})
    assert_array_equal(vl.read(tmp_path, labels=True).data, np.array([[1, 0]], "i2"), strict=True)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"valid_range": [0, 20]}, [np.nan, 10, 20, np.nan]),
        ({"valid_max": 10, "scale_factor": 0.5}, [-1, 5, np.nan, np.nan]),
        ({"valid_range": [104.9, 110.0], "scale_factor": 0.5, "add_offset": 100}, [np.nan, 105, 110, np.nan]),
        ({"missing_value": [10, 30]}, [-2, np.nan, 20, np.nan]),
    ],
)
def test_valid_ranges(tmp_path, attributes, expected):
    save(tmp_path, np.array([-2, 10, 20, 30], "i2"), dimension_names=["x"], attributes=attributes)
    assert_array_equal(vl.read(tmp_path).data, expected)


@versions
def test_coordinates_give_axes_and_spacing_and_are_no_series(tmp_path, version):
    array = radar(height=2.0, lat=(["north", "east"], noise((4, 5))))
    array["north"].attrs["bounds"] = "edges"
    others = {"edges": (["north", "side"], noise((4, 2))), "crs": 0, "notes": ("note", ["a", "b"])}
    stored(path := tmp_path / "a.zarr", {"rain": array} | others, version)
    for image in [vl.read(path), vl.read(path / "rain")]:
        assert_array_equal(image.data, array.values, strict=True)
        assert (image.axes, image.unit, image.time_unit) == ("tyx", "km", "s")
        assert tuple(image.spacing) == (21600, 0.5, float(np.float32(0.4)) / 4)
        assert_array_equal(vl.local(image, "max", radius="0.25km").data, vl.local(array, "max", radius="0.25km"))
    assert_array_equal(vl.read(path, series="lat").data, array["lat"])
    stored(tmp_path / "b.zarr", {"rain": array, "snow": array + 1} | others, version)
    assert [own["name"] for own in info(tmp_path, "b.zarr", "series")[0]] == ["rain", "snow"]
    assert_array_equal(vl.read(tmp_path / "b.zarr", series="snow").data, array + 1)


def test_uneven_coordinates_give_no_spacing(tmp_path):
    months = np.array(["2020-01", "2020-02", "2020-03"], "M8[ns]")
    stored(tmp_path, {"a": radar(valid_time=months, north=("north", [1, 2, 3, 5], {"units": "m"}))})
    image = vl.open(tmp_path)
    assert (image.axes, tuple(image.spacing), image.unit, image.time_unit) == ("tyx", (1, 1, 1), None, None)


def total(image, mask, **options):
    return float(np.asarray(vl.reduce(image, "sum", mask=mask, **options)))


@versions
def test_masks_are_laid_by_their_coordinates(tmp_path, version):
    array = stored(tmp_path / "a", {"a": radar()}, version)["a"]
    image, mask = vl.open(tmp_path / "a"), array > 60
    in_metres = mask.assign_coords(east=("east", 100.0 * np.arange(5), {"units": "m", "axis": "X"}))
    for number, same in enumerate([mask, mask[::-1, ::-1], mask.T, in_metres]):
        stored(path := tmp_path / str(number), {"mask": same}, version)
        vl.write(path.with_suffix(".zarr"), vl.read(path))
        for given in [same, vl.open(path), vl.open(path.with_suffix(".zarr"))]:
            assert total(image, given) == array.where(mask).sum()
    moved = [mask.assign_coords({name: mask[name] + np.diff(mask[name])[0]}) for name in mask.dims]
    for number, other in enumerate([*moved, mask.rename(east="x")]):
        stored(path := tmp_path / f"other{number}", {"mask": other}, version)
        with pytest.raises(ValueError, match=r"coordinates along|rename them"):
            total(image, vl.open(path))
        assert total(image, vl.open(path), ignore_geometry=True) == array.where(mask).sum()


@versions
@pytest.mark.parametrize("kind", ["U", "S", "O", "uneven", "noleap", "360_day"])
def test_other_coordinates_must_be_the_same(tmp_path, version, kind):
    if kind in "USO":
        ticks = np.array(["red", "green", "b"], kind)
    elif kind == "uneven":
        ticks = np.array(["1950-01", "1950-02", "1950-03"], "M8[ns]")
    else:
        pytest.importorskip("cftime")
        ticks = xr.date_range("2000-02-27", periods=4, calendar=kind, use_cftime=True).values[[0, 2, 3]]
    array = stored(tmp_path / "a", {"a": radar(valid_time=ticks)}, version)["a"]
    stored(tmp_path / "b", {"b": radar(valid_time=ticks[[1, 0, 2]])}, version)
    assert total(vl.open(tmp_path / "a"), array > 60) == array.where(array > 60).sum()
    with pytest.raises(ValueError, match="valid_time"):
        total(vl.open(tmp_path / "a"), vl.open(tmp_path / "b"))


def test_volumes_and_resampling_follow_the_coordinates(tmp_path):
    array = radar(east=("east", 3 + 0.25 * np.arange(5), {"units": "km"}))[0]
    for name, part in [("a", array), ("b", array[:0:-1, 2:])]:
        stored(tmp_path / name, {"a": part})
    whole, part = vl.read(tmp_path / "a"), vl.read(tmp_path / "b")
    assert list(vl.regions(whole, "volume", labels=np.ones((4, 5), "u1"))["volume"]) == [20 * 0.5 * 0.25]
    assert_array_equal(vl.resample(whole, like=part).data, part.data)
    assert total(whole, whole.sel(y=slice(2, None)) > 60) == array[2:].where(array > 60).sum()
