"""The inputs and results of a job whose results have the input's shape."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _arguments, _lazy, _native
from ._image import Image
from ._lazy import LazyImage
from ._places import Host, are_one_file, place_of
from ._targets import Target, geometry

PLACEHOLDER = "{stat}"


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _by_name(out: Any, names: list[str], is_single: bool) -> dict[str, Any]:
    """The array or path that ``out`` gives for each result that it covers."""
    if out is None:
        return {}
    if isinstance(out, Mapping):
        if unknown := [name for name in out if name not in names]:
            raise ValueError(f"out: {unknown} are not among the statistics {names}; remove them")
        return dict(out)
    if _is_path(out):
        pattern = _arguments.path("out", out)
        if len(names) > 1 and PLACEHOLDER not in pattern:
            raise ValueError(f"out: {pattern!r} is one name for {len(names)} statistics; put {PLACEHOLDER} in it")
        return {name: pattern.replace(PLACEHOLDER, name) for name in names}
    if not is_single:
        raise TypeError(f"out: it is of type {type(out).__name__}; for a list of statistics pass a dict or a path")
    return {names[0]: out}


def _check_mask(array: Any, mask: Any) -> None:
    """A mask is applied voxel by voxel, which is wrong for one that its file places otherwise."""
    if not (isinstance(array, Image | LazyImage) and isinstance(mask, Image | LazyImage)):
        return
    if mask.axes != array.axes and sorted(mask.axes) == sorted(array.axes):
        raise ValueError(f"mask: its axes are {mask.axes}, but the input's are {array.axes}; transpose its data")
    if array.affine is not None and mask.affine is not None and array.unit == mask.unit:
        step = np.linalg.norm(array.affine[:3, :3], axis=0).min()
        if np.abs(array.affine - mask.affine).max() > 1e-3 * step:
            warnings.warn("mask: its affine differs from the input's; resample it first", stacklevel=4)


def _opened(path: str) -> Any:
    return path if path.lower().endswith(".parquet") else _lazy.open(path)


def run(
    job: _native.LocalJob,
    stat: str | Sequence[str],
    array: Any,
    mask: Any,
    out: Any,
    overwrite: bool,
    resume: bool,
    settings: _native.Settings,
) -> Any:
    """Run ``job`` where ``array`` lives, and give the result of ``stat``, or a dict for a list of them."""
    names, place = _arguments.stats(stat), place_of(array)
    results = _by_name(out, names, isinstance(stat, str))
    paths = {name: _arguments.path("out", given) for name, given in results.items() if _is_path(given)}
    if paths and not isinstance(place, Host):
        raise ValueError("out: a path needs an input on the host; pass the result on the GPU to voxlane.write")
    for path in paths.values():
        if are_one_file(array, path) or are_one_file(mask, path):
            raise ValueError(f"out: {path!r} would replace an input; choose another name")
    _check_mask(array, mask)
    if resume and len(paths) < len(names):
        raise ValueError("resume: only results in files can be continued; give out= a path that ends in .zarr")
    outputs: dict[str, Any] = {name: place.output(given) for name, given in results.items() if name not in paths}

    def take(name: str, value: Any) -> Any:
        return value._file if isinstance(value, LazyImage) and isinstance(place, Host) else place.input(name, value)

    source, where = take("array", array), None if mask is None else take("mask", mask)
    shape, dtype = (array.shape, array.dtype.name) if isinstance(array, LazyImage) else (source[2], source[1])
    for name, result_type in zip(names, job.result_types(shape, dtype), strict=True):
        if name in paths:
            like = array if isinstance(array, Image | LazyImage) else None
            outputs[name] = Target(paths[name], geometry(shape, like), overwrite, resume)
        elif name not in results:
            results[name] = place.empty(shape, result_type)
            outputs[name] = place.output(results[name])
    if isinstance(place, Host):
        job.run(source, where, [outputs[name] for name in names], settings)
    else:
        job.run_on_gpu(place.queue, source, where, [outputs[name] for name in names], settings)
    finished = {name: _opened(paths[name]) if name in paths else place.finish(results[name]) for name in names}
    return finished[stat] if isinstance(stat, str) else finished
