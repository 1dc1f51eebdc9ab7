"""Jobs on a masked array. Its mask joins the call's, and a result is masked where no value took part."""

import sys
from typing import Any

import numpy as np

from ._arrays import name_of, on_host
from ._call import PLAN, spread_over_batch
from ._carried import as_numpy, is_dask, with_numpy_masks
from ._foreign import Call, Kind


def _is_nonzero(name: str, value: Any, valid: Any) -> Any:
    """Lazy if both are."""
    if is_dask(value) and is_dask(valid):
        return sys.modules["dask.array"].ma.filled(with_numpy_masks(name, value) != 0, False)
    return on_host(name, value) != 0


def _both(name: str, valid: Any, other: Any) -> Any:
    fits = all(own in (1, length) for own, length in zip(other.shape[::-1], valid.shape[::-1], strict=False))
    if not fits or other.ndim > valid.ndim:
        raise ValueError(f"{name}: its shape is {other.shape}; give one that broadcasts to {valid.shape}")
    return valid & other


def _with_mask(kind: Kind, call: Call, values: Any, valid: Any) -> Any:
    mask = _is_nonzero("mask", call.given["mask"], valid)
    if kind == "window" and mask.shape != values.shape:
        planned = call(values, out=PLAN, mask=None)
        job = (next(iter(planned.values())) if isinstance(planned, dict) else planned).job
        mask = mask[spread_over_batch(mask.shape, values.shape, job.reach(values.shape, name_of(values.dtype))[1])]
    return _both("mask", valid, mask)


def _empty(kind: Kind, call: Call, valid: Any) -> Any:
    """Where no value takes part, from the job's cheapest form on the mask itself."""
    if kind == "window" and "stat" not in call.given:
        return ~valid
    if call.given.get("weights") is not None:
        valid = _both("weights", valid, _is_nonzero("weights", call.given["weights"], valid))
    probe = call.without("weights", "bin_width", "progress").having(mask=valid, fill=0)
    probe = probe.having(cval=1) if "cval" in call.given else probe
    return (probe.having(stat="max") if "stat" in call.given else probe)(valid) == 0


def run(kind: Kind, call: Call, array: Any) -> Any:
    if is_dask(array):
        masks, array = sys.modules["dask.array"].ma, with_numpy_masks(call.input, array)
        values = array.map_blocks(np.asarray, meta=np.asarray(array._meta))
    else:
        masks, array = np.ma, as_numpy(call.input, array)
        values = np.asarray(array)
    valid = ~masks.getmaskarray(array)
    if call.given.get("mask") is not None:
        valid = _with_mask(kind, call, values, valid)
    if kind == "regions" or call.given.get("out") is not None:
        return call(values, mask=valid)
    empty, results = _empty(kind, call, valid), call(values, mask=valid)

    def masked(result: Any, stat: object) -> Any:
        if stat == "count":
            return result
        whole = masks.masked_array(result, empty.copy())
        return whole if is_dask(whole) or whole.ndim else whole[()]

    if isinstance(results, dict):
        return {stat: masked(result, stat) for stat, result in results.items()}
    return masked(results, call.given.get("stat"))
