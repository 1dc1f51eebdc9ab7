"""Jobs on a ``DataArray``, whose results keep its dimensions and coordinates."""

from typing import Any

import xarray

from . import _arguments
from ._carried import decoded, is_xarray
from ._foreign import Call, Kind

_OTHER_UNITS = ("count", "var", "skew", "kurtosis", "entropy", "argmin", "argmax")


def _axes(name: str, value: Any, dims: tuple[Any, ...]) -> Any:
    """Numbers in place of the names of dimensions. A string may be several names of one letter."""
    if value is None:
        return None
    listed = list(value) if _arguments.is_sequence(value) or (isinstance(value, str) and value not in dims) else [value]
    if any(isinstance(one, str) and one not in dims for one in listed):
        raise ValueError(f"{name}: {value!r} was given, but the dimensions are {dims}; name some of those")
    return [dims.index(one) if isinstance(one, str) else one for one in listed]


def _matched(name: str, other: Any, array: Any) -> Any:
    """The data of a mask or its kin, with the dimensions in the order of the input's."""
    if not set(other.dims) <= set(array.dims):
        raise ValueError(f"{name}: its dimensions are {other.dims}, but the input's are {array.dims}; rename them")
    try:
        xarray.align(array, other, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"{name}: its coordinates differ from the input's; reindex it first") from error
    if name in ("mask", "weights"):
        return other.variable.set_dims(dict(array.sizes)).data
    last = array.dims[array.ndim - other.ndim :]
    if set(last) != set(other.dims):
        raise ValueError(f"{name}: its dimensions {other.dims} are not the last of {array.dims}; transpose the input")
    return other.transpose(*last).data


def _layout(kind: Kind, call: Call, array: Any, shape: tuple[int, ...]) -> tuple[list[Any], Any]:
    """The dimensions of a result, and its coordinates."""
    dims, kept = list(array.dims), list(array.dims)
    if kind == "reduce":
        axes = call.given.get("axis")
        kept = [] if axes is None else [dim for dim in dims if dim not in [dims[axis] for axis in axes]]
        dims = dims if call.given.get("keepdims") else kept
    elif kind == "remap":
        plan, size = call.given.get("self"), call.given.get("size")
        count = len(plan.target) if plan else len(_arguments.integers("size", size, 0, 2**63))
        kept = dims[: len(shape) - count]
        new = list("zyx"[-count:]) if plan else ["cell"] if count == 1 else [f"cell_{i}" for i in range(count)]
        dims = kept + [f"new_{dim}" if dim in kept or (dim in array.coords and dim not in dims) else dim for dim in new]
    elif kind == "frames" and (starts := call.given["self"]._chain.starts):
        if len(starts) > 1:
            dims, kept = [*dims[:-2], "window", *dims[-2:]], dims[:-2]
        else:
            crop = zip(dims[-2:], starts[0], shape[-2:], strict=True)
            array = array.isel({dim: slice(first, first + length) for dim, first, length in crop})
    return dims, {name: coord.variable for name, coord in array.coords.items() if set(coord.dims) <= set(kept)}


def run(kind: Kind, call: Call, array: Any) -> Any:
    given, array = call.given, decoded(call.input, array)
    call = call.having(**{name: _axes(name, given[name], array.dims) for name in ("axes", "axis") if name in given})
    others = [name for name in ("mask", "weights", "labels", "index") if is_xarray(given.get(name))]
    results = call(array.data, **{name: _matched(name, decoded(name, given[name]), array) for name in others})
    if kind == "regions" or given.get("out") is not None or (kind == "frames" and isinstance(results, dict)):
        return results

    def labelled(result: Any, name: Any, stat: Any) -> Any:
        attrs = {key: value for key, value in array.attrs.items() if key != "units" or stat not in _OTHER_UNITS}
        dims, coords = _layout(kind, call, array, result.shape)
        return xarray.DataArray(result, coords, dims, name, attrs)

    if isinstance(results, dict):
        return {name: labelled(result, name, name) for name, result in results.items()}
    return labelled(results, array.name, given.get("stat"))
