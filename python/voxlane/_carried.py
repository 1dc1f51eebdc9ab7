"""What other libraries' arrays carry besides their values: masks, which are honoured, and units, which are refused.

None of those libraries is imported here.
"""

import collections
import functools
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

STAND_INS: dict[str, float] = {
    **dict.fromkeys(["array", "values", "frames", "stack", "subtract", "divide", "forward", "inverse"], math.nan),
    **dict.fromkeys(["mask", "labels", "weights", "footprint"], 0),
    "index": -1,
}
"""For each argument that can do without some of its elements, the value that takes no part."""

_ENCODINGS: dict[str, Any] = {
    "_FillValue": None,
    "missing_value": None,
    "_Unsigned": None,
    "scale_factor": 1,
    "add_offset": 0,
}
"""The attributes of the CF conventions that change what values mean, each with the setting that does not."""


def is_a(value: object, module: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def is_dask(value: object) -> bool:
    return is_a(value, "dask.array", "Array")


def is_xarray(value: object) -> bool:
    return is_a(value, "xarray", "DataArray")


def is_masked(value: Any) -> bool:
    """Whether it is one of NumPy's or astropy's masked arrays, or a Dask array that declares such chunks."""
    value = value._meta if is_dask(value) else value
    return is_a(value, "numpy.ma", "MaskedArray") or is_a(value, "astropy.utils.masked", "Masked")


def is_listed(value: object) -> bool:
    return isinstance(value, list | tuple | collections.deque)


def check_plain(name: str, value: Any) -> None:
    """Refuse an array whose values mean less without what else it holds."""
    if is_a(value, "torch", "Tensor"):
        torch = sys.modules["torch"]
        if type(value).__name__ == "MaskedTensor":
            raise TypeError(f"{name}: a MaskedTensor would lose its mask; pass t.get_data() with mask=t.get_mask()")
        is_wrapper = type(value).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        if is_wrapper or value.layout != torch.strided or value.is_nested or value.is_quantized:
            kind = f"{type(value).__name__} of {value.dtype} and the layout {value.layout}"
            raise TypeError(f"{name}: a {kind} is no plain array in memory; pass a dense torch.Tensor")
        return
    # A table's attributes are its columns. A string is only a note, or the unit of an image's spacing.
    for unit in () if hasattr(value, "keys") else (getattr(value, "unit", None), getattr(value, "units", None)):
        if not isinstance(unit, str | None) and str(unit) not in ("", "dimensionless"):
            remedy = "pass its bare values, such as .value, .magnitude or .data"
            raise TypeError(f"{name}: its unit {unit} would be lost; {remedy}")


def decoded(name: str, array: Any) -> Any:
    """A DataArray with the values that it stands for, if its attributes declare packed or missing ones."""
    if all(np.array_equal(array.attrs.get(key, neutral), neutral) for key, neutral in _ENCODINGS.items()):
        return array
    xarray = sys.modules["xarray"]
    only_values = dict.fromkeys(["decode_times", "decode_timedelta", "decode_coords", "concat_characters"], False)
    values = xarray.decode_cf(xarray.Dataset({"values": array.variable}), **only_values)["values"]
    if not math.isnan(stand_in := STAND_INS.get(name, math.nan)):
        values = values.fillna(stand_in).astype(np.int64 if name == "index" else values.dtype)
    return xarray.DataArray(values.variable, array.coords, name=array.name, attrs=values.attrs)


def with_numpy_masks(name: str, array: Any) -> Any:
    """A Dask array whose chunks, if it declares them masked, are NumPy's masked arrays."""
    if not is_masked(array) or is_a(array._meta, "numpy.ma", "MaskedArray"):
        return array
    return array.map_blocks(functools.partial(as_numpy, name), meta=as_numpy(name, array._meta))


def as_numpy(name: str, value: Any) -> NDArray[Any]:
    """``value`` as a plain array, or as a ``numpy.ma`` array if it or any part of it has a mask."""
    if type(value) is np.ndarray:
        return value
    if is_listed(value):
        if all(issubclass(kind, int | float | np.generic) for kind in set(map(type, value))):
            return np.asarray(value)
        parts = [as_numpy(name, part) for part in value]
        return np.ma.stack(parts) if any(map(is_masked, parts)) else np.asarray(parts)
    if is_xarray(value):
        array = as_numpy(name, decoded(name, value).data)
        has_fill = {"_FillValue", "missing_value"} & value.attrs.keys()
        return np.ma.masked_where(np.isnan(array), array, copy=False) if has_fill else array
    if is_dask(value):
        check_plain(name, value._meta)
        return as_numpy(name, with_numpy_masks(name, value).compute())
    check_plain(name, value)
    if is_a(value, "astropy.utils.masked", "Masked"):
        return np.ma.MaskedArray(np.asarray(value.unmasked), value.mask)
    if not hasattr(value, "__array__") and hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    # The variables of netCDF4 give a masked array here.
    array = np.asanyarray(value.detach() if getattr(value, "requires_grad", False) else value)
    return np.ma.MaskedArray(np.asarray(array), np.ma.getmask(array)) if is_masked(array) else np.asarray(array)


def filled_type(dtype: np.dtype[Any], role: str) -> np.dtype[Any]:
    """The type that also holds the stand-in for masked elements of the argument ``role``."""
    stand_in = STAND_INS.get(role, 0)
    if math.isnan(stand_in) and dtype.kind != "f":
        return np.result_type(dtype, np.float32)
    return np.dtype(np.int64) if stand_in < 0 and dtype.kind in "bu" else dtype


def filled(name: str, array: Any, role: str | None = None) -> NDArray[Any]:
    """The array with the stand-in of ``role``, by default ``name``, for any masked elements."""
    if not is_masked(array):
        return array  # type: ignore[no-any-return]
    role, values, missing = role or name, np.asarray(array), np.ma.getmask(array)
    if not missing.any():
        return values
    if role not in STAND_INS:
        raise ValueError(f"{name}: {missing.sum()} of its elements are masked, but all are needed; pass .filled(value)")
    result = values.astype(filled_type(values.dtype, role))
    is_rounded = values.dtype.kind in "iu" and result.dtype.kind == "f"
    if is_rounded and (large := values[(abs(result) >= 2.0**53) & ~missing]).size:
        raise ValueError(f"{name}: {large[0]} does not fit the floats that mark masked elements; pass .filled(value)")
    result[missing] = STAND_INS[role]
    return result
