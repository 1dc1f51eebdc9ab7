"""Jobs on a Dask array. Each task runs the ordinary job on a part that holds all that its results depend on."""

from typing import Any

from .._foreign import Call, Kind
from . import arrays, tables


def run(kind: Kind, call: Call, array: Any) -> Any:
    call = call.without("progress", "out")
    if kind == "frames":
        return tables.frames(call, array)
    return {"window": arrays.window, "reduce": arrays.reduce, "remap": arrays.remap, "regions": tables.regions}[kind](
        call, array
    )
