"""A ``DataArray`` as an operand, and results with its dimensions and coordinates."""

import sys
from typing import Any

import numpy as np
import xarray

from . import _native
from ._carried import decoded, is_a
from ._job import Placement
from ._meta import Dimension, Meta, Operand

_OF_VALUES = {"valid_range", "valid_min", "valid_max", "actual_range", "flag_values", "flag_masks", "flag_meanings"}
_OF_VALUES |= {"STATISTICS_MINIMUM", "STATISTICS_MAXIMUM", "STATISTICS_MEAN", "STATISTICS_STDDEV", "cell_methods"}
"""Attributes that describe the input's values, and not a result's."""
_OF_QUANTITY = {"units", "standard_name", "long_name"}
"""Those that hold while the values keep their unit."""
_OF_GRID = {"transform", "res", "resolution", "area", "coordinates", "grid_mapping"}
"""Those that hold while every axis stays as it is."""
_EPOCH = "seconds since 1970-01-01"


def _dimension(array: Any, name: Any) -> Dimension:
    if name not in array.coords or not array.sizes[name]:
        return Dimension(str(name))
    ticks = array[name].values
    attributes = {
        key: value for key, value in array[name].attrs.items() if isinstance(key, str) and isinstance(value, str)
    }
    if ticks.dtype.kind in "mM":
        attributes |= {"units": _EPOCH if ticks.dtype.kind == "M" else "s", "calendar": ""}
        ticks = (ticks - np.zeros((), ticks.dtype)) / np.timedelta64(1, "s")
    elif is_a(ticks[0], "cftime", "datetime"):
        attributes |= {"units": _EPOCH, "calendar": ticks[0].calendar}
        ticks = sys.modules["cftime"].date2num(ticks, _EPOCH)
    if ticks.dtype.kind not in "biuf":
        texts = [own.decode(errors="replace") if isinstance(own, bytes) else str(own) for own in ticks.tolist()]
        return Dimension(*_native.dimension(str(name), texts, attributes))
    precision = ticks.dtype.name if ticks.dtype.name in ("float16", "float32") else "float64"
    return Dimension(*_native.dimension(str(name), (ticks.astype(float).tobytes(), precision), attributes))


def operand(name: str, array: Any) -> Operand:
    variable = decoded(name, array).variable
    # Asking for the data of a variable that is still in its file would load it.
    is_in_file = variable.chunks is None and not variable._in_memory
    return Operand(
        variable if is_in_file else variable.data, Meta(dimensions=[_dimension(array, dim) for dim in array.dims])
    )


def labelled(result: Any, array: Any, placement: Placement, name: Any) -> Any:
    """A result of a job on ``array``, with the coordinates and the attributes that still hold."""
    _, origins, keeps_unit = placement
    parts = {
        array.dims[axis]: slice(part[0], part[0] + length * part[1], part[1])
        for (axis, _, part), length in zip(origins, result.shape, strict=True)
        if axis is not None and part is not None
    }
    coords = {key: own.variable for key, own in array.isel(parts).coords.items() if set(own.dims) <= parts.keys()}
    taken = {*coords, *(array.dims[axis] for axis, *_ in origins if axis is not None)}
    dims = [array.dims[axis] if axis is not None else f"new_{new}" if new in taken else new for axis, new, _ in origins]
    is_in_place = result.shape == array.shape and len(parts) == array.ndim
    stale = _OF_VALUES | (set() if keeps_unit else _OF_QUANTITY) | (set() if is_in_place else _OF_GRID)
    attrs = {key: value for key, value in decoded("array", array).attrs.items() if key not in stale}
    return xarray.DataArray(result, coords, dims, attrs=attrs).rename(name)
