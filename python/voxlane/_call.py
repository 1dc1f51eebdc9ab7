"""Planning a job, and running it where its input lives: on the host or on a GPU."""

from collections.abc import Callable, Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from . import _arguments, _lazy, _native, _options, _origins
from ._features import Features
from ._image import Image
from ._job import Job, NativeJob, Plan
from ._meta import Meta, Operand
from ._options import Part, Target
from ._places import Gpu, Host, own_place_of, place_of

PLACEHOLDER = "{stat}"


class Call(NamedTuple):
    """A job with the shared keywords."""

    job: Job
    options: Mapping[str, Any]
    input_name: str = "array"
    """The argument that the input is, for messages."""
    probe: Callable[[], Job] | None = None
    """Gives a like job that, on a mask, gives 0 just where no value takes part. By default that is outside the mask."""
    takes_mask: bool = True
    """Otherwise the masked elements of an input become NaN."""
    part: Part | None = None
    is_streamed: bool = False
    """Whether it reads a Dask array as it would a file, in place of a task for each chunk."""


def interpolating(make: Callable[..., _native.Job], arguments: tuple[Any, ...], options: Mapping[str, Any]) -> Call:
    """The call of a job that puts an image on another grid. ``make`` takes the ``arguments``, and last the rules."""
    job = NativeJob(make, (*arguments, _options.rules(options)))
    return Call(job, options, "image", lambda: NativeJob(make, (*arguments, _options.rules({"fill": 0}))))


class Results(NamedTuple):
    plan: Plan
    values: Any
    """A list of the plan's outputs; or else a table, or features."""


class Out(NamedTuple):
    """Where the caller wants the results."""

    places: list[Any]
    """An array, a path or None for each."""
    overwrite: bool
    resume: bool
    levels: str | None
    spared: tuple[Any, ...]
    """The call's arguments, whose files no result may replace."""


def _places_of(out: Any, names: Sequence[str], is_single: bool) -> list[Any]:
    """What the argument ``out`` has for each result."""
    if isinstance(out, Mapping):
        if unknown := [name for name in out if name not in names]:
            raise ValueError(f"out: {unknown} are not among the statistics {names}; remove them")
        return [out.get(name) for name in names]
    if _arguments.is_path(out):
        pattern = _arguments.path("out", out)
        if len(names) > 1 and PLACEHOLDER not in pattern:
            raise ValueError(f"out: {pattern!r} is one name for {len(names)} statistics; put {PLACEHOLDER} in it")
        return [pattern.replace(PLACEHOLDER, name) for name in names]
    if out is not None and not is_single:
        raise TypeError(f"out: it is of type {type(out).__name__}; for a list of statistics pass a dict or a path")
    return [out] * len(names)


def wanted(
    out: Any, names: Sequence[str], is_single: bool, options: Mapping[str, Any], spared: tuple[Any, ...]
) -> Out | None:
    """None if the results are to be new arrays."""
    resume, levels = bool(options.get("resume")), _options.levels(options.get("levels"))
    if out is None and not resume and levels is None:
        return None
    return Out(_places_of(out, names, is_single), bool(options.get("overwrite", True)), resume, levels, spared)


def _nested(frames: list[Features], batch: Sequence[int]) -> Any:
    if not batch:
        return frames[0]
    each = int(np.prod(batch[1:]))
    return [_nested(frames[i * each : (i + 1) * each], batch[1:]) for i in range(batch[0])]


def table_of(columns: Any) -> dict[str, Any]:
    return {name: np.asarray(column) for name, column in columns}


def _findings(plan: Plan, found: Any) -> Any:
    frames = plan.frames
    return table_of(found) if frames is None else _nested([Features._of(*arrays) for arrays in found], frames)


def planned(call: Call, outlines: dict[str, Any], settings: Any) -> Plan:
    """The plan, whose warnings are told unless the input is only a part."""
    plan = call.job.plan(outlines, settings)
    if call.part is None:
        for warning in plan.warnings:
            _arguments.warn(warning)
    return plan


class Planned(NamedTuple):
    """The shortest way to the results for a plain array alone."""

    plan: Plan
    settings: _native.Settings
    input_name: str
    names: Sequence[str]
    is_single: bool
    warnings: Sequence[str]
    outputs: Sequence[tuple[tuple[int, ...], np.dtype[Any]]]

    @classmethod
    def of(cls, call: Call, array: Any, names: Sequence[str], is_single: bool) -> "Planned":
        place, settings = place_of(array), _options.settings(call.options)
        plan = call.job.plan({"input": (*place.shape_and_type(place.input(call.input_name, array)), None)}, settings)
        outputs = [(tuple(shape), np.dtype(dtype)) for shape, dtype in plan.outputs]
        return cls(plan, settings, call.input_name, names, is_single, plan.warnings, outputs)

    def run(self, array: Any) -> Any:
        plan, settings, input_name, names, is_single, warnings, outputs = self
        for warning in warnings:
            _arguments.warn(warning)
        if not outputs:
            place = place_of(array)
            return _findings(plan, place.run(plan, {"input": place.input(input_name, array)}, [], settings))
        if type(array) is np.ndarray:
            plan.on_array(array, values := list(starmap(np.empty, outputs)), settings)
            return named(values if values[0].ndim else [value[()] for value in values], names, is_single)
        gpu = own_place_of(array)
        values = plan.on_gpu_array(gpu.queue, gpu.describe(input_name, array), gpu.dense, settings)
        return named(values, names, is_single)


def named(values: Any, names: Sequence[str], is_single: bool) -> Any:
    """Arrays that have ``names`` come in a dict, unless there ``is_single`` one."""
    if not names or isinstance(values, dict):
        return values
    return values[0] if is_single else dict(zip(names, values, strict=True))


def check_out(place: Host | Gpu, out: Out) -> list[Any]:
    """The target or the description of each place that the caller has given."""
    paths = [_arguments.path("out", own) for own in out.places if _arguments.is_path(own)]
    if isinstance(place, Gpu) and (out.resume or paths):
        name = "resume" if out.resume else "out"
        raise ValueError(f"{name}: a path needs an input on the host; pass the result on the GPU to voxlane.write")
    if out.resume and len(paths) < len(out.places):
        raise ValueError("resume: only results in files can be continued; give out= a path that ends in .zarr")
    if out.levels and not paths:
        raise ValueError("levels: only a file holds a pyramid; give out= a path that ends in .ome.zarr")
    arrays = [own.data if isinstance(own, Image) else own for own in out.places]
    given = [
        Target(_arguments.path("out", own), out.overwrite, out.resume, levels=out.levels)
        if _arguments.is_path(own)
        else None
        if own is None
        else place.output(own)
        for own in arrays
    ]
    if isinstance(place, Host):
        _origins.check_out(paths, [own for own in arrays if isinstance(own, np.ndarray)], out.spared)
    return given


def _check_places(out: Out, plan: Plan) -> None:
    """Refuse an image to write to, if its geometry would put the result elsewhere."""
    for own, (meta, *_) in zip(out.places, plan.placements, strict=True):
        affine = meta and Meta(*meta).affine
        if isinstance(own, Image) and affine and own.affine is not None and not np.allclose(own.affine, affine):
            raise ValueError("out: the image's affine is not the result's; pass one that lies there, or its .data")


def _opened(path: str) -> Any:
    return path if path.lower().endswith(".parquet") else _lazy.open(path)


def compute(call: Call, arrays: dict[str, Operand], out: Out | None = None) -> Results:
    """Run the job at once on ``input`` and the other ``arrays``."""
    place, settings = place_of(arrays["input"].data), _options.settings(call.options, call.part)
    given = check_out(place, out) if out else []
    inputs, outlines = {}, {}
    for name, (data, meta) in arrays.items():
        inputs[name] = source = place.input(call.input_name if name == "input" else name, data)
        outlines[name] = (*place.shape_and_type(source), meta)
    return execute(place, planned(call, outlines, settings), inputs, (out, given), settings)


def execute(
    place: Host | Gpu, plan: Plan, inputs: dict[str, Any], places: tuple[Out | None, list[Any]], settings: Any
) -> Results:
    """Run a plan into new arrays, or into the ``places`` that :func:`check_out` has checked and described."""
    (out, given), wanted = places, plan.outputs
    if out and not wanted:
        raise TypeError("out: this gives a table; leave out= out, and use voxlane.write")

    if out and any(isinstance(own, Image) for own in out.places):
        _check_places(out, plan)

    outputs, new = given or [None] * len(wanted), {}
    for number, (shape, dtype) in enumerate(wanted):
        output = outputs[number]
        if output is None:
            new[number], outputs[number] = place.new(shape, dtype)
        elif isinstance(output, Target) and not shape:
            problem = f"the result is one number, which is no image for {output.path!r}"
            raise ValueError(f"out: {problem}; pass keepdims=True")
        elif out and place.needs_temporary(out.places[number], plan.needs_dense_outputs):
            new[number], outputs[number] = place.new(*place.shape_and_type(output))
    found = place.run(plan, inputs, outputs, settings)
    if not wanted:
        return Results(plan, _findings(plan, found))

    def result(number: int) -> Any:
        if out is None or (own := out.places[number]) is None:
            return place.finish(new[number])
        if number in new:
            place.assign(own, new[number])
        return _opened(outputs[number].path) if isinstance(outputs[number], Target) else own

    return Results(plan, [result(number) for number in range(len(wanted))])
