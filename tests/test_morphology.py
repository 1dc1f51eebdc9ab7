"""Opening, closing, the top-hat and `voxlane calc`, and SciPy's morphology."""

import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_array_equal
from scipy import ndimage

import voxlane as vl

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.integers(1, 200, (7, 20, 33)).astype("u1")
LOPSIDED = RANDOM.random((2, 3, 4)) > 0.4


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f4"])
def test_filters_are_scipys_and_keep_the_type(dtype, device):
    values = VALUES > 80 if dtype == "?" else VALUES.astype(dtype)
    for window in ({"size": (3, 4, 5)}, {"footprint": LOPSIDED}):
        opened = vl.opening(values, border="reflect", device=device, **window)
        assert opened.dtype == dtype
        assert_array_equal(opened, ndimage.grey_opening(values, **window))
    closed = vl.closing(values, size=(3, 1, 5), border="mirror", device=device)
    assert_array_equal(closed, ndimage.grey_closing(values, (3, 1, 5), mode="mirror"))
    tophat = vl.tophat(values, size=5, border="nearest", device=device)
    assert tophat.dtype == dtype
    assert_array_equal(tophat, ndimage.white_tophat(values, 5, mode="nearest"))


def test_an_opening_lies_below_and_a_closing_above_whatever_the_window():
    window = LOPSIDED.copy()
    window[1, 1, 2] = True
    opened, closed = vl.opening(VALUES, footprint=window), vl.closing(VALUES, footprint=window)
    assert (opened <= VALUES).all()
    assert (closed >= VALUES).all()
    assert_array_equal(vl.opening(opened, footprint=window), opened)


def test_the_height_of_a_structure_cancels_also_at_the_ends_of_the_type():
    for values in (VALUES[0] > 80, VALUES[0] // 50):
        raised = vl.ndimage.white_tophat(values, structure=np.ones((3, 3)))
        assert_array_equal(raised, ndimage.white_tophat(values, 3), strict=True)


def test_masks_and_other_kinds_of_array():
    da, mask = pytest.importorskip("dask.array"), VALUES[0] > 40
    opened = vl.local(vl.local(VALUES, "min", 2, mask=mask), "max", 2, mask=mask)
    assert_array_equal(vl.tophat(VALUES, 2, mask=mask, fill=7), np.where(mask, VALUES - opened, 7))
    lazy = vl.tophat(da.from_array(VALUES, (4, 9, 11)), 2, mask=mask)
    masked = vl.tophat(np.ma.masked_array(VALUES, np.broadcast_to(~mask, VALUES.shape)), 2)
    for result in (lazy, masked.filled(0)):
        assert_array_equal(result, np.where(mask, VALUES - opened, 0))
    with pytest.raises(ValueError, match="tophat: a result does not fit i8"):
        vl.tophat(np.array([-100, 100, -100], "i1"), size=3)


@pytest.mark.parametrize("name", [name for name in vl.ndimage.__all__ if name.startswith(("grey", "white", "black"))])
def test_grey_morphology_is_scipys(name):
    ours, theirs, values = getattr(vl.ndimage, name), getattr(ndimage, name), VALUES.astype("i2")
    for arguments in (
        {"size": (2, 3, 4), "origin": (0, 1, -1)},
        {"footprint": LOPSIDED, "mode": "constant", "cval": 9},
        {"structure": np.ones((3, 3)), "axes": (0, 2)},
    ):
        assert_array_equal(ours(values, **arguments), theirs(values, **arguments))
    with pytest.raises(ValueError, match="structure: it is not flat"):
        ours(values, structure=values[:3, :3, :3])


@pytest.mark.parametrize("name", ["binary_erosion", "binary_dilation", "binary_opening", "binary_closing"])
def test_binary_morphology_is_scipys(name):
    values = (190 if "dilation" in name or "closing" in name else 15) < VALUES
    for arguments in (
        {},
        {"structure": LOPSIDED, "origin": (0, 1, -1), "border_value": 1},
        {"iterations": 2, "axes": (1, 2)},
        {"iterations": -1, "mask": VALUES % 3 > 0},
    ):
        assert_array_equal(getattr(vl.ndimage, name)(values, **arguments), getattr(ndimage, name)(values, **arguments))


@pytest.mark.parametrize("name", ["minimum_filter1d", "maximum_filter1d", "uniform_filter1d"])
def test_filters_along_one_axis_are_scipys(name):
    results = [getattr(own, name)(VALUES.astype(float), 4, 1, mode="wrap", origin=-1) for own in (vl.ndimage, ndimage)]
    np.testing.assert_allclose(*results, 1e-13)


@pytest.fixture
def folder(tmp_path):
    vl.write(tmp_path / "a.tif", VALUES, spacing=(2, 1, 1), unit="um")
    vl.write(tmp_path / "b.tif", VALUES[::-1], spacing=(2, 1, 1), unit="um")
    vl.write(tmp_path / "small.npy", VALUES[:, :5])
    return tmp_path


@pytest.mark.parametrize("name", ["opening", "closing", "tophat"])
def test_the_commands(folder, name):
    voxlane(folder, f"{name} a.tif --radius 3um -o out.tif --preview out.png")
    assert_array_equal(vl.read(folder / "out.tif"), getattr(vl, name)(folder / "a.tif", "3um"))


@pytest.mark.parametrize(
    "formula",
    [
        "(a - b) / b",
        "-a ** 2 // 7 % 5 + b * (2 ** 3 - 1.5e-1)",
        "where((a > 50) & ~(b <= 20) | (a == 3), sqrt(a * 1.0), clip(b, 10, 2 * 40))",
        "maximum(a << 2, b) >> 1",
    ],
)
def test_calc_reads_formulas_as_python_does(folder, formula):
    voxlane(folder, "calc -o out.tif", formula, "a=a.tif", "b=b.tif")
    images = {name: vl.read(folder / f"{name}.tif") for name in "ab"}
    result, expected = vl.read(folder / "out.tif"), eval(formula, vars(np) | images)
    assert (result.dtype, result.spacing, result.unit) == (expected.dtype, (2, 1, 1), "um")
    assert_array_equal(result, expected)


def test_calc_converts_types_and_has_words_for_logic(folder):
    voxlane(folder, "calc -o out.npy", "uint8(a > 9 and not a > 99 or a == 1) * u8(abs(a))", "a=a.tif")
    assert_array_equal(np.load(folder / "out.npy"), np.where((VALUES > 9) & (VALUES < 100) | (VALUES == 1), VALUES, 0))


def test_calc_refuses_wrong_formulas(folder):
    for line, phrase in [
        ("a+c a=a.tif", "the name c is unknown"),
        ("sqr(a) a=a.tif", '"sqr" is unknown'),
        ("a^2 a=a.tif", "a ** b"),
        ("1<a<5 a=a.tif", "two comparisons"),
        ("(a+ a=a.tif", "it ends where"),
        ("a;exit(1) a=a.tif", "stands where an operator"),
        ("a a=a.tif b=b.tif", "does not use b"),
        ("a a=a.tif a=b.tif", "a is given twice"),
        ("a+b a=a.tif b=small.npy", "operand: "),
        ("(" * 5000 + "a a=a.tif", "nested"),
    ]:
        refused(folder, f"calc {line} -o out.tif", 2, phrase)
    refused(folder, "calc a+1 a=a.tif -f -o a.tif", 2, "would replace an input")
