"""The statistics of `reduce` and `regions`, one set of values at a time, by NumPy and SciPy."""

import warnings

import numpy as np
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

TYPES = ["bool", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
PICKED = ["min", "max", "mode", "first", "last"]
INDICES = ["argmin", "argmax"]
REAL = ["mean", "var", "std", "range", "median", "p2.5", "p90", "iqr", "mad", "skew", "kurtosis", "entropy"]
REAL += ["uniformity", "energy", "rms", "mean_absolute_deviation", "robust_mean_absolute_deviation"]
STATS = ["count", "sum", *REAL, *PICKED, *INDICES]


def noise(shape, dtype="i2", seed=0):
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    if dtype.kind == "f":
        return (100 * random.standard_normal(shape)).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(max(limits.min, -(2**40)), min(limits.max, 2**40), shape, dtype, endpoint=True)


def statistics(values, indices, nan="omit", ddof=0, method="linear", fill=None, bin_width=None):
    """Of the `values` at the ascending `indices` of a flat array."""
    held = values[indices].astype("f8")
    missing = np.isnan(held)
    if nan == "propagate" and missing.any():
        return dict.fromkeys(STATS, np.nan) | {"count": held.size} | dict.fromkeys(INDICES, indices[missing][0])
    held, indices = held[~missing], indices[~missing]
    if not held.size:
        whole = [] if values.dtype.kind == "f" else ["sum", *PICKED]
        empty = {stat: fill if fill is not None else 0 if stat in whole else np.nan for stat in STATS}
        return empty | {"count": 0} | dict.fromkeys(INDICES, -1)
    low, p25, median, p75, p90 = np.quantile(held, [0.025, 0.25, 0.5, 0.75, 0.9], method=method)
    distinct, counts = np.unique(held, return_counts=True)
    bins = counts if bin_width is None else np.unique(np.floor(held / bin_width), return_counts=True)[1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        var = held.var(ddof=ddof) if held.size > ddof else np.nan
    standard = (held - held.mean()) / held.std() if len(distinct) > 1 else None
    inner = held[(held >= np.percentile(held, 10 - 1e-9)) & (held <= np.percentile(held, 90 + 1e-9))]
    return {
        "count": held.size,
        "sum": held.sum(),
        "mean": held.mean(),
        "var": var,
        "std": np.sqrt(var),
        "range": np.ptp(held),
        "median": median,
        "p2.5": low,
        "p90": p90,
        "iqr": p75 - p25,
        "mad": np.median(abs(held - np.median(held))),
        "skew": 0 if standard is None else np.mean(standard**3),
        "kurtosis": 0 if standard is None else np.mean(standard**4) - 3,
        "entropy": scipy.special.entr(bins / held.size).sum() / np.log(2),
        "uniformity": np.sum((bins / held.size) ** 2),
        "energy": np.sum(held**2),
        "rms": np.sqrt(np.mean(held**2)),
        "mean_absolute_deviation": abs(held - held.mean()).mean(),
        "robust_mean_absolute_deviation": abs(inner - inner.mean()).mean() if inner.size else np.nan,
        "min": held.min(),
        "max": held.max(),
        "mode": distinct[counts.argmax()],
        "first": held[0],
        "last": held[-1],
        "argmin": indices[held.argmin()],
        "argmax": indices[held.argmax()],
    }


def check(results, rows):
    """Compares the statistics among `results` with `rows` from `statistics`."""
    for stat in results.keys() & STATS:
        found, expected = np.ravel(results[stat]), np.array([row[stat] for row in rows], "f8")
        if stat in ["count", *PICKED, *INDICES]:
            assert_array_equal(found, expected, stat)
        else:
            assert_allclose(found, expected, 1e-5 if stat == "entropy" else 2e-6, 1e-4 * (stat != "var"), err_msg=stat)


def assert_same_bits(found, expected):
    assert list(found) == list(expected)
    for name, result in expected.items():
        own = np.asarray(found[name])
        if name == "entropy":
            assert_allclose(own, result, 1e-5)
        else:
            assert (own.dtype, own.shape) == (result.dtype, result.shape), name
            assert_array_equal(own, result, name)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "strided": lambda a: np.repeat(a, 3, -1)[..., ::3],
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "misaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    "repeated": lambda a: np.broadcast_to(a[..., :1, :], a.shape),
}
