"""Jobs on a masked array. Its mask joins the call's, and a result is masked where no value took part."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _options
from ._arrays import is_inside, on_host
from ._call import Call, Out, Results
from ._carried import as_numpy, is_dask, with_numpy_masks
from ._dispatch import evaluate as evaluate_plain
from ._meta import Operand, arranged
from ._places import outline_of


def _is_inside(name: str, value: Any, valid: Any) -> Any:
    """Lazy if both are."""
    if is_dask(value) and is_dask(valid):
        return sys.modules["dask.array"].ma.filled(is_inside(with_numpy_masks(name, value)), False)
    return is_inside(on_host(name, value))


def evaluate(call: Call, arrays: dict[str, Operand], names: Sequence[str], out: Out | None) -> Results:
    array, meta = arrays["input"]
    if is_dask(array):
        masks, array = sys.modules["dask.array"].ma, with_numpy_masks(call.input_name, array)
        values = array.map_blocks(np.asarray, meta=np.asarray(array._meta))
    else:
        masks, array = np.ma, as_numpy(call.input_name, array)
        values = np.asarray(array)
    arrays = arrays | {"input": Operand(values, meta)}
    outlines = {name: outline_of(name, own) for name, own in arrays.items()}
    plan = call.job.plan(outlines, _options.settings(call.options))

    def within(valid: Any, name: str) -> Any:
        if name not in arrays:
            return valid
        return valid & arranged(_is_inside(name, arrays[name].data, valid), plan.alignment(name))

    valid = within(~masks.getmaskarray(array), "mask")
    results = evaluate_plain(call, arrays | {"mask": Operand(valid)}, out)
    if out or not plan.outputs:
        return results
    if call.probe is None:
        empty = ~valid
    else:
        valid = within(valid, "weights")
        probe = call._replace(job=call.probe(), options={**call.options, "progress": None}, part=_options.Part())
        same = {name: own for name, own in arrays.items() if name != "weights"}
        # As u8, an array that ends in 3 or 4 is colour, as it must have been if its axes were not settled.
        probed = {"input": Operand(valid.view(np.uint8), meta), "mask": Operand(valid)}
        empty = evaluate_plain(probe, same | probed).values[0] == 0

    def masked(result: Any, name: str) -> Any:
        if name == "count":
            return result
        whole = masks.masked_array(result, empty.copy())
        return whole if is_dask(whole) or whole.ndim else whole[()]

    return Results(plan, list(map(masked, results.values, names)))
