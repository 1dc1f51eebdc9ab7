import inspect

import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

from voxlane import ndimage

MODES = ["reflect", "mirror", "nearest", "wrap", "constant", "grid-wrap"]
TYPES = ["u1", "i2", "i4", "u8", "f4", ">f8"]
MEASURES = ["sum_labels", "mean", "median", "variance", "standard_deviation", "minimum", "maximum"]


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def xp(request):
    return pytest.importorskip(request.param)


def both(xp, name, array, *arguments, **keywords):
    theirs = getattr(scipy.ndimage, name)(array.astype(array.dtype.newbyteorder("=")), *arguments, **keywords)
    ours = getattr(ndimage, name)(xp.asarray(array), *arguments, **keywords)
    assert isinstance(ours, xp.ndarray) or (xp is np and np.isscalar(theirs) and np.isscalar(ours))
    assert (ours.dtype, ours.shape) == (theirs.dtype.newbyteorder("="), theirs.shape)
    return ours if xp is np else ours.get(), theirs


def cases(xp, count):
    for seed in range(count if xp is np else 6):
        rng = np.random.default_rng(seed)
        array = rng.integers(0, 200, rng.integers(6, 12, rng.integers(1, 5))).astype(TYPES[seed % 6])
        axes = rng.permutation(array.ndim)[: rng.integers(1, 5)].tolist()
        sizes = rng.integers(1, 6, len(axes)).tolist()
        yield rng, array, axes, sizes, [int(rng.integers(size)) - size // 2 for size in sizes]


def test_the_signatures_are_scipys():
    for name in ndimage.__all__:
        ours, theirs = (inspect.signature(getattr(own, name)).parameters.values() for own in (ndimage, scipy.ndimage))
        assert [(p.name, p.kind, p.default) for p in ours] == [(p.name, p.kind, p.default) for p in theirs]


def test_ranks_are_scipys(xp):
    for rng, array, axes, sizes, origins in cases(xp, 120):
        axes, sizes, origins = sorted(axes[:3]), sizes[:3], origins[:3]
        footprint = rng.random(sizes) < (0.7 if len(axes) > 1 else 1)
        footprint.flat[0] = True
        given = {"mode": rng.choice(MODES), "cval": 7, "origin": origins, "axes": axes}
        assert_array_equal(*both(xp, "median_filter", array, sizes, **given))
        given["footprint"] = footprint
        assert_array_equal(*both(xp, "percentile_filter", array, rng.uniform(-100, 100), **given))
        assert_array_equal(*both(xp, "rank_filter", array, -1 - int(rng.integers(footprint.sum())), **given))
        assert_array_equal(*both(xp, "minimum_filter", array, **given))


def test_boxes_are_scipys_with_a_mode_for_each_axis(xp):
    for rng, array, axes, sizes, origins in cases(xp, 120):
        given = {"mode": rng.choice(MODES, len(axes)).tolist(), "cval": -1.5, "origin": origins, "axes": axes}
        for name in ("minimum_filter", "maximum_filter"):
            assert_array_equal(*both(xp, name, array, sizes, output=float, **given))
        assert_allclose(*both(xp, "uniform_filter", array, sizes, output=float, **given), atol=1e-10)
        del given["origin"]
        given |= {"order": rng.integers(3, size=len(axes)), "radius": rng.choice([None, 0, 3]), "output": float}
        assert_allclose(*both(xp, "gaussian_filter", array, np.divide(sizes, 2) - 0.5, **given), atol=1e-9)


def test_integers_are_rounded_once_and_clipped(xp):
    array = np.random.default_rng(0).integers(0, 256, (30, 40), dtype="u1")
    for name, size in [("uniform_filter", 5), ("gaussian_filter", 1.3), ("gaussian_filter1d", 2)]:
        exact = getattr(scipy.ndimage, name)(array, size, output=float)
        assert abs(both(xp, name, array, size)[0] - exact).max() <= 0.5001
        assert abs(both(xp, name, array, size, output="i1")[0] - exact.clip(max=127)).max() <= 0.5001
    assert_array_equal(ndimage.uniform_filter(np.array([0, 1, 0, 0, 1, 1], bool)), [0, 0, 0, 0, 1, 1])
    assert_array_equal(ndimage.uniform_filter(np.full(5, 2**64 - 1, "u8")), np.full(5, 2**64 - 1, "u8"))
    assert_allclose(*both(xp, "gaussian_filter", array * (1 + 2j), 2, mode="constant", cval=1j))


def test_an_output_may_be_the_input(xp):
    array = np.random.default_rng(0).random((9, 11))
    for name in ("median_filter", "maximum_filter", "uniform_filter", "gaussian_filter"):
        own = xp.array(array)
        assert getattr(ndimage, name)(own, 3, output=own) is own
        assert_allclose(own.tolist(), getattr(scipy.ndimage, name)(array, 3))
        assert getattr(ndimage, name)(own, 0 if "gauss" in name else 1) is not own


@pytest.mark.parametrize("name", MEASURES)
def test_labelled_statistics_are_scipys(xp, name):
    rng = np.random.default_rng(0)
    labels = rng.integers(-1, 5, (12, 15))
    for dtype in TYPES if xp is np else ["i2"]:
        array = rng.integers(0, 250, (2, 12, 15)).astype(dtype)
        for given in [(), (labels,), (labels, 0), (labels, [[3, 0], [-1, 3]]), (labels / 2, [0.5, 2])]:
            assert_allclose(*both(xp, name, array, *given), rtol=1e-6 if dtype == "f4" else 1e-12)
    absent = getattr(ndimage, name)(array, labels, [9, 2**40])
    assert_array_equal(absent, 0 if name in ("sum_labels", "minimum", "maximum") else np.nan)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: ndimage.median_filter(a), "size"),
        (lambda a: ndimage.median_filter(a, (3, 3, 3)), "size"),
        (lambda a: ndimage.median_filter(a, 3, origin=2), "origin: 2"),
        (lambda a: ndimage.median_filter(a, 3, mode=["wrap", "mirror"]), "mode"),
        (lambda a: ndimage.median_filter(a[None, None], 3), "footprint: it extends along 4"),
        (lambda a: ndimage.rank_filter(a, 9, 3), "rank: 9"),
        (lambda a: ndimage.uniform_filter(a, axes=(0, -2)), "axes"),
        (lambda a: ndimage.uniform_filter(a, output=a[0]), "output"),
        (lambda a: ndimage.gaussian_filter(a, -1), "sigma: -1"),
        (lambda a: ndimage.minimum(a, a, 7), "index"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        call(np.ones((4, 5)))
