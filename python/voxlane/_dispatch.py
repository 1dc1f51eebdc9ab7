"""Takes a call's arrays of any kind to its job, and gives the results the kind of the input.

Neither Dask nor xarray is imported unless the call has one of their arrays.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _arguments, _call, _deferred, _lazy, _repeats
from ._arrays import is_plain
from ._call import Call, Out, Results
from ._carried import as_numpy, is_dask, is_listed, is_masked, is_xarray
from ._deferred import Deferred
from ._image import Image, Placed
from ._job import NativeJob
from ._meta import Meta, Operand
from ._pulled import check_chunks


def as_labels(name: str, value: Any) -> Any:
    """As :func:`opened`, with the indices of a picture that has a palette."""
    if _arguments.is_path(value):
        return _lazy.open(_arguments.path(name, value), labels=True)
    return value._as_labels() if isinstance(value, Placed) else value


def opened(name: str, value: Any) -> Any:
    """The image for a path, and anything else as it is."""
    if name in ("labels", "mask"):
        return as_labels(name, value)
    return _lazy.open(_arguments.path(name, value)) if _arguments.is_path(value) else value


def operand(name: str, value: Any) -> Operand:
    """The array of the argument ``name``, apart from what it says about its axes."""
    if type(value) is np.ndarray:
        return Operand(value)
    if isinstance(value, Deferred):
        return Operand(value if value._is_on_host else value._values(), value._geometry)
    if isinstance(value, Placed):
        return Operand(value.data if isinstance(value, Image) else value, value._meta)
    if is_xarray(value):
        from . import _xarray

        return _xarray.operand(name, value)
    if is_dask(value):
        check_chunks(name, value)
    if not is_listed(value):
        return Operand(value)
    if value and isinstance(value[0], Placed):
        value = value[0]._matched(list(value), is_joined=True)
    return Operand(as_numpy(name, value))


def evaluate(call: Call, arrays: dict[str, Operand], out: Out | None = None) -> Results:
    """The results for an input without a mask of its own. They are lazy for a Dask array."""
    if out is None and is_dask(arrays["input"].data):
        from . import _dask

        return _dask.evaluate(call, arrays)
    return _call.compute(call, arrays, out)


def _like(array: Any, results: Results, names: Sequence[str] | None, out: Out | None) -> list[Any]:
    """The results that are new, as what the input is."""
    values = list(results.values)
    for number, placement in enumerate(results.plan.placements):
        if out and out.places[number] is not None:
            continue
        if is_xarray(array):
            from . import _xarray

            values[number] = _xarray.labelled(values[number], array, placement, names[number] if names else array.name)
        elif placement[1] and placement[0]:
            values[number] = Image._of(values[number], Meta(*placement[0]))
    return values


def run(
    call: Call,
    array: Any,
    names: Sequence[str] = (),
    is_single: bool = True,
    out: Any = None,
    spared: tuple[Any, ...] = (),
    **others: Any,
) -> Any:
    """Run a job on ``array``, with the call's mask and the ``others`` that are not None.

    The results that are arrays have ``names``, and come in a dict unless ``is_single``. Without names they come in a
    list. No result may replace a file that these arrays or the ``spared`` arguments come from.
    """
    if others or "mask" in call.options:
        others = {name: own for name, own in ({"mask": call.options.get("mask")} | others).items() if own is not None}
    is_bare = out is None and is_plain(array) and not (call.options.get("resume") or call.options.get("levels"))
    if is_bare and not others and type(call.job) is NativeJob:
        values = (planned := _call.Planned.of(call, array, names, is_single)).run(array)
        _repeats.offer(planned, array)
        return values
    if is_bare and all(map(is_plain, others.values())):
        values = _call.compute(call, {name: Operand(own) for name, own in {"input": array, **others}.items()}).values
    else:
        array = opened(call.input_name, array)
        others = {name: opened(name, value) for name, value in others.items()}
        wanted = _call.wanted(out, names, is_single, call.options, (array, *others.values(), *spared))
        if isinstance(array, Deferred):
            # Several files appear together, so for those the job reads the chain as a table's job does.
            is_step = len(names) == 1 if wanted else bool(names)
            if steps := is_step and _deferred.steps(call, array, others, [None] if is_single else names):
                return _call.named([steps[0]._values(wanted)] if wanted else steps, names, is_single)
            call = call._replace(options={**array._limits, **call.options})
        arrays = {"input": operand(call.input_name, array)} | {name: operand(name, own) for name, own in others.items()}
        if call.takes_mask and is_masked(arrays["input"].data):
            from . import _masked

            results = _masked.evaluate(call, arrays, names, wanted)
        else:
            results = evaluate(call, arrays, wanted)
        is_image = arrays["input"].meta is not None and results.plan.outputs
        values = _like(array, results, None if is_single else names, wanted) if is_image else results.values
    return _call.named(values, names, is_single)
