"""Jobs on a Dask array. Each task runs the ordinary job on a part that holds all that its results depend on."""

import copy
from typing import Any

import numpy as np

from .._arrays import to_host
from .._carried import is_listed
from .._foreign import Call, Kind
from . import arrays, tables


def _snapshot(name: str, value: Any) -> Any:
    """An argument as it is now, since the caller may change it before the tasks run."""
    if name in ("mask", "weights", "labels"):
        return value  # These are copied as they become Dask arrays.
    if is_listed(value):
        return copy.deepcopy(value)
    is_array = hasattr(value, "dtype") and not isinstance(value, type | np.generic)
    return to_host(name, value).copy() if is_array else value


def run(kind: Kind, call: Call, array: Any) -> Any:
    call = call.without("progress", "out")
    call = call.having(**{name: _snapshot(name, value) for name, value in call.given.items()})
    if kind == "frames":
        return tables.frames(call, array)
    return {"window": arrays.window, "reduce": arrays.reduce, "remap": arrays.remap, "regions": tables.regions}[kind](
        call, array
    )
