"""Statistics of labelled regions."""

import functools
from typing import Any

import numpy as np

from .._arrays import ArrayLike, to_host
from .._carried import as_numpy, is_masked
from .._regions import regions
from ._common import Refused, as_array, library

_ABSENT = {"sum": 0, "min": 0, "max": 0}
"""What a label without elements gets, unless it is NaN."""


def _single(stat: str, values: Any, chosen: Any) -> Any:
    """The statistic of the ``chosen`` values, or of all, in an array of one element or none."""
    by: Any = {"grid": [max(values.size, 1)]} if chosen is None else {"labels": chosen}
    return regions(values, stat, nan="propagate", **by)[stat]


def _listed(stat: str, values: Any, labels: Any, index: Any) -> Any:
    if labels.dtype.kind == "f":
        names, labels = library(labels).unique(labels, return_inverse=True)
        names, column = to_host("labels", names), regions(values, stat, labels=labels + 1, nan="propagate")[stat]
    else:
        names, column = regions(values, stat, labels=labels, nan="propagate").values()
        if (index == 0).any() and (background := _single(stat, values, labels == 0)).size:
            at = np.searchsorted(names, 0)
            names, column = np.insert(names, at, 0), np.insert(column, at, background)
    result = np.full(index.shape, _ABSENT.get(stat, np.nan), values.dtype if stat in ("min", "max") else float)
    if names.size:
        rows = np.searchsorted(names, index.astype(names.dtype) if index.dtype.kind in "iu" else index)
        rows = np.minimum(rows, names.size - 1)
        result = np.where(names[rows] == index, column[rows], result).astype(result.dtype)
    return result


def _measure(stat: str, input: Any, labels: Any, index: Any) -> Any:
    values = as_array(input)
    xp, dtype = library(values), values.dtype.newbyteorder("=")
    is_kept = stat in ("min", "max") or (stat in ("sum", "median") and dtype.kind == "f")
    if labels is not None and library(labels) is np:
        labels = as_numpy("labels", labels)
    missing = [np.ma.getmaskarray(own) for own in (values, labels) if is_masked(own)]
    if labels is not None:
        values, labels = xp.broadcast_arrays(xp.asarray(values), xp.asarray(labels))
    if missing:
        valid = xp.asarray(np.broadcast_to(~functools.reduce(np.logical_or, missing), values.shape))
        values, labels = xp.asarray(values)[valid], None if labels is None else labels[valid]
    elif labels is not None:
        values, labels = values.reshape(-1), labels.reshape(-1)
    if labels is not None and index is not None and not np.isscalar(index):
        # These sums are floats, which 64-bit integers cannot overflow.
        values = values.astype(float) if stat == "sum" and dtype.itemsize == 8 and dtype.kind != "f" else values
        result = _listed(stat, values, labels, to_host("index", index))
        return xp.asarray(result.astype(dtype) if is_kept and stat != "sum" else result)[()]
    found = _single(
        stat, values.reshape(-1), None if labels is None else labels > 0 if index is None else labels == index
    )
    if stat in ("min", "max") and not found.size:
        raise Refused(f"index: no element is chosen, so there is no {stat}imum; choose a label that occurs")
    kind = dtype if is_kept else found.dtype if stat == "sum" else float
    return xp.asarray(found[0] if found.size else _ABSENT.get(stat, np.nan), kind)[()]


def sum_labels(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> Any:
    """Return the sum of the values in labelled regions.

    Args:
        labels: The label of each element. Without it, the whole input is one region.
        index: The label to measure, or a list of labels, which gives a result for each. Without it, all positive labels
            together are one region.
    """
    return _measure("sum", input, labels, index)


def mean(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> Any:
    """Return the mean in labelled regions. The arguments are those of :func:`sum_labels`."""
    return _measure("mean", input, labels, index)


def median(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> Any:
    """Return the median in labelled regions. The arguments are those of :func:`sum_labels`."""
    return _measure("median", input, labels, index)


def variance(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> Any:
    """Return the variance in labelled regions. The arguments are those of :func:`sum_labels`."""
    return _measure("var", input, labels, index)


def standard_deviation(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> Any:
    """Return the standard deviation in labelled regions. The arguments are those of :func:`sum_labels`."""
    return _measure("std", input, labels, index)


def minimum(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> Any:
    """Return the minimum in labelled regions. The arguments are those of :func:`sum_labels`."""
    return _measure("min", input, labels, index)


def maximum(input: ArrayLike, labels: ArrayLike | None = None, index: ArrayLike | None = None) -> Any:
    """Return the maximum in labelled regions. The arguments are those of :func:`sum_labels`."""
    return _measure("max", input, labels, index)
