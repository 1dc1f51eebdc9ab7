"""Masks, units and encodings that other libraries' arrays carry."""

import collections

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl
from voxlane import ndimage

RNG = np.random.default_rng(0)
VALUES = RNG.integers(0, 99, (4, 18, 20)).astype("i2")
MISSING = RNG.random(VALUES.shape) < 0.3
MISSING[:, :2, :2] = True
# What lies under the mask must not matter.
MASKED = np.ma.MaskedArray(np.where(MISSING, 30000, VALUES).astype("i2"), MISSING)
AS_NAN = np.where(MISSING, np.nan, VALUES).astype("f4")
SHORT = np.ma.MaskedArray([1, 2, 300], [False, False, True])


def astropy_masked(array):
    return pytest.importorskip("astropy.utils.masked").Masked(array.data, np.ma.getmaskarray(array))


def chunked(array, **keywords):
    return pytest.importorskip("dask.array").from_array(array, 7, name=False, asarray=False, **keywords)


def undeclared(array):
    return chunked(array, meta=np.asarray(array)[:0])


def encoded(array):
    return pytest.importorskip("xarray").DataArray(array.filled(-9), attrs={"_FillValue": -9})


FORMS = {
    "numpy": lambda array: array,
    "astropy": astropy_masked,
    "list": list,
    "deque of astropy": lambda array: collections.deque(astropy_masked(array)),
    "dask": chunked,
    "dask of astropy": lambda array: chunked(astropy_masked(array)),
    "undeclared dask": lambda array: undeclared(array.astype("f4")),
    "xarray": encoded,
}


@pytest.fixture(params=FORMS)
def form(request):
    return FORMS[request.param]


def with_nan(result):
    result = result.compute() if hasattr(result, "compute") else result
    return np.ma.filled(np.ma.asarray(result, float), np.nan)


def test_a_masked_value_is_no_data(form, tmp_path):
    assert with_nan(vl.reduce(form(SHORT), "mean")) == 1.5
    assert ndimage.mean(form(SHORT)) == 1.5
    vl.write(tmp_path / "a.npy", form(SHORT))
    assert_array_equal(np.load(tmp_path / "a.npy"), [1, 2, np.nan])


def test_columns_are_those_of_numpy(form, device):
    results = vl.reduce(form(MASKED), ["mean", "max", "count", "median"], 0, device=device)
    for stat in ("mean", "max", "median"):
        assert_allclose(with_nan(results[stat]), with_nan(getattr(np.ma, stat)(MASKED, 0)), rtol=1e-6)
    assert_array_equal(results["count"], MASKED.count(0))


def test_every_job_leaves_masked_values_out(form):
    plan, labels = vl.Remap.polar((18, 20), (9, 9)), np.arange(360).reshape(18, 20) // 50
    for job in [
        lambda a: vl.local(a, "max", 1),
        lambda a: vl.local(a, "mean", size=3, axes=(1, 2), mask=labels != 3),
        lambda a: vl.gaussian(a, 1),
    ]:
        # A masked voxel gets no result, but one that is NaN does.
        assert_allclose(with_nan(job(form(MASKED)))[~MISSING], job(AS_NAN)[~MISSING], rtol=1e-5)
    for job in [
        lambda a: plan.scatter(a, "max"),
        lambda a: plan.scatter(a, "mean", weights=labels),
        lambda a: plan.gather(a, "nearest"),
        lambda a: plan.resample(a, "min"),
        lambda a: vl.scatter(a, np.arange(20) // 2, 11, "sum"),
        lambda a: vl.reduce(a, "median", (0, 1), mask=labels > 2),
        lambda a: vl.regions(a, "mean", labels=labels)["mean"],
        lambda a: vl.regions(a, "median", grid=(5, 5), mask=labels != 1)["median"],
        lambda a: vl.Pipeline().scale(2).stats("mean").run(a)["mean"],
        lambda a: vl.Pipeline().subtract("median").run(a),
        lambda a: vl.scale_space(a, 1, axes=(1, 2)).gaussian[0],
    ]:
        assert_allclose(with_nan(job(form(MASKED))), job(AS_NAN), rtol=1e-5)


def test_results_keep_their_type_and_are_masked_where_empty():
    for result in (vl.local(MASKED, "max", 1), vl.gaussian(MASKED, 1, dtype="int16"), ndimage.median_filter(MASKED, 3)):
        assert result.dtype == "i2"
        assert_array_equal(result.mask, MISSING)
        assert result.max() < 99
    assert vl.reduce(MASKED[:, 0, 0], "max") is np.ma.masked
    assert vl.reduce(MASKED, "max") == MASKED.max()
    assert vl.reduce(np.ma.MaskedArray([1, np.nan, 3], [0, 1, 0]), "mean", nan="propagate") == 2


def test_streamed_chunks_keep_their_masks(monkeypatch, tmp_path):
    monkeypatch.setattr("voxlane._dask.arrays.LONGEST_COLUMN", 0)
    expected = with_nan(MASKED.mean(0))
    assert_allclose(vl.reduce(chunked(MASKED), "mean").compute(), MASKED.mean(), rtol=1e-6)
    assert_allclose(vl.reduce(chunked(MASKED), "mean", 0, out=tmp_path / "a.npy")[:], expected, rtol=1e-6)
    assert_array_equal(vl.Pipeline().abs().run(chunked(MASKED), out=tmp_path / "b.npy")[:], AS_NAN)
    assert_allclose(vl.reduce(undeclared(MASKED.astype("f4")), "mean").compute(), MASKED.mean(), rtol=1e-6)
    with pytest.raises(ValueError, match="array: it has masked chunks"):
        vl.reduce(undeclared(MASKED), "mean").compute()


@pytest.mark.parametrize("wrap", [np.asarray, chunked])
def test_masked_elements_of_other_arguments_take_no_part(wrap, form):
    values, ones = wrap(np.array([1.0, 2, 300])), np.ma.MaskedArray([1, 1, 1], SHORT.mask)
    if form is encoded:
        values = pytest.importorskip("xarray").DataArray(values)
    assert with_nan(vl.reduce(values, "mean", mask=form(ones))) == 1.5
    assert vl.regions(values, "mean", labels=form(ones))["mean"] == [1.5]
    assert with_nan(vl.scatter(values, [0, 0, 0], 1, "mean", weights=form(ones))) == [1.5]
    assert with_nan(vl.scatter(values, np.ma.MaskedArray([0, 0, 0], SHORT.mask, "u1"), 1, "mean")) == [1.5]


def test_ndimage_leaves_masked_values_out():
    assert_array_equal(with_nan(ndimage.uniform_filter(SHORT.astype(float), 3, mode="nearest")), [4 / 3, 1.5, np.nan])
    assert_array_equal(with_nan(ndimage.maximum_filter(SHORT, 3)), [2, 2, np.nan])
    assert ndimage.gaussian_filter(SHORT.astype(float), 1).max() < 2
    assert ndimage.mean(SHORT, [0, 0, 0], [0]) == [1.5]
    assert ndimage.maximum([5, 6, 7], np.ma.MaskedArray([1, 1, 1], SHORT.mask), 1) == 6
    with pytest.raises(ValueError, match="input: it is masked"):
        ndimage.uniform_filter(MASKED, 3, mode=["wrap", "mirror", "wrap"])
    with pytest.raises(ValueError, match="output: it cannot mark"):
        ndimage.maximum_filter(SHORT, 3, output=np.zeros(3, int))


def test_what_cannot_do_without_an_element_is_refused(tmp_path):
    for words, call in [
        ("image: 1 of its elements are masked", lambda: vl.sift(np.ma.masked_equal(np.eye(20, 1, dtype="u1"), 1))),
        ("boxes: 1 of", lambda: vl.regions(VALUES, "max", boxes=np.ma.masked_equal([[0, 0, 4, 5]], 5))),
        (r"array: 900\d+ does not fit", lambda: vl.write(tmp_path / "a.npy", SHORT + 2**53)),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    with pytest.raises(TypeError, match="out: a masked array"):
        vl.local(VALUES, "max", 1, out=MASKED.copy())


def test_packed_values_are_unpacked():
    attributes = {"scale_factor": 0.5, "add_offset": 270, "_FillValue": -1, "units": "K"}
    packed = pytest.importorskip("xarray").DataArray(np.array([20, 40, 60, -1], "i2"), attrs=attributes)
    result = vl.reduce(packed, "mean")
    assert (result.item(), result.attrs) == (290, {"units": "K"})


@pytest.mark.parametrize("library", ["astropy.units", "pint"])
@pytest.mark.filterwarnings("ignore:The unit of the quantity is stripped")
def test_a_unit_is_never_dropped(library, tmp_path):
    module = pytest.importorskip(library)
    km, m = module.Quantity(AS_NAN, "km"), module.Quantity(AS_NAN, "m")
    for call in [
        lambda: vl.reduce(km, "mean"),
        lambda: vl.reduce([km, m], "mean"),
        lambda: vl.reduce(chunked(km), "mean").compute(),
        lambda: vl.local(VALUES, "max", module.Quantity(2, "mm")),
        lambda: vl.Pipeline().subtract(km[0]),
        lambda: vl.write(tmp_path / "a.npy", km),
        lambda: ndimage.mean(km),
    ]:
        with pytest.raises(TypeError, match=r"its unit \w+ would be lost; pass its bare values"):
            call()
    assert vl.reduce(module.Quantity([1.0, 2.0], ""), "mean") == 1.5


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tensors_that_are_no_plain_arrays_are_refused(where):
    torch = pytest.importorskip("torch")
    values = torch.tensor([1.0, 2, 300], device=where)
    for words, tensor in [("lose its mask", torch.masked.masked_tensor(values, values < 9)), ("", values.to_sparse())]:
        for call in (lambda a: vl.reduce(a, "mean"), lambda a: vl.reduce(values, "mean", mask=a), ndimage.mean):
            with pytest.raises(TypeError, match=f"(array|mask|input): a .*{words}"):
                call(tensor)


def test_a_constant_border_may_have_any_value():
    masked = np.ma.masked_equal([1, 2, 9, 4], 9)
    assert vl.local(masked, "max", 1, border="constant", cval=7).tolist() == [7, 2, None, 7]
