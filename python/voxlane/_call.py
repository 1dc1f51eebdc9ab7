"""The inputs and results of a job whose results are arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import _arguments, _lazy, _native, _origins
from ._alignment import check_alignment
from ._image import Image
from ._lazy import LazyImage
from ._places import Gpu, Host, place_of
from ._targets import Target, geometry, reduced_geometry

PLACEHOLDER = "{stat}"
PLAN: dict[str, Any] = {}
"""As ``out``, it asks for a :class:`Planned` in place of each result."""


class Planned(NamedTuple):
    """A result that has been checked, but not computed."""

    shape: tuple[int, ...]
    dtype: str
    job: _native.Job


class Out(NamedTuple):
    """Where the caller wants the results."""

    given: Any
    is_single: bool
    """Whether one statistic was asked for, rather than a list."""
    overwrite: bool
    resume: bool = False
    dropped: Sequence[int] = ()
    """The axes of the input that the results lack."""

    def by_name(self, names: list[str]) -> dict[str, Any]:
        """The array or path for each result that has one."""
        out = self.given
        if out is None:
            return {}
        if isinstance(out, Mapping):
            if unknown := [name for name in out if name not in names]:
                raise ValueError(f"out: {unknown} are not among the statistics {names}; remove them")
            return dict(out)
        if _arguments.is_path(out):
            pattern = _arguments.path("out", out)
            if len(names) > 1 and PLACEHOLDER not in pattern:
                raise ValueError(f"out: {pattern!r} is one name for {len(names)} statistics; put {PLACEHOLDER} in it")
            return {name: pattern.replace(PLACEHOLDER, name) for name in names}
        if not self.is_single:
            raise TypeError(f"out: it is of type {type(out).__name__}; for a list of statistics pass a dict or a path")
        return {names[0]: out}

    def target(self, path: str, shape: Sequence[int], array: Any) -> Target:
        """The file for a result of ``shape``, with what it inherits from the input ``array``."""
        if not shape:
            raise ValueError(f"out: the result is one number, which is no image for {path!r}; pass keepdims=True")
        if isinstance(array, Image | LazyImage):
            ndim = len(array.shape)
            own = reduced_geometry(array, [axis for axis in range(ndim) if not {axis, axis - ndim} & {*self.dropped}])
        else:
            own = geometry(shape, None)
        return Target(path, own, bool(self.overwrite), bool(self.resume))


class Others(NamedTuple):
    """The arrays that go with the input, or None."""

    mask: Any
    weights: Any
    cells: Any

    def described(self, place: Host | Gpu) -> list[Any]:
        named = [("weights", self.weights), ("index", self.cells)]
        return [place.mask(self.mask), *(None if one is None else place.input(name, one) for name, one in named)]


def window_axes(axes: Any, array: Any, takes_three: bool) -> list[int] | None:
    """The numbers of a window's ``axes``. Warns if by default it ``takes_three``, and those are not all spatial."""
    letters = array.axes if isinstance(array, Image | LazyImage) else ""
    if axes is not None:
        return _arguments.axes("axes", axes, letters)
    if takes_three and {"t", "c"} & set(letters[-3:]):
        spatial = "".join(letter for letter in letters if letter in "zyx")
        mixing = f"axes: by default the window spans {letters[-3:]}, which mixes channels or time points"
        _arguments.warn(f"{mixing}; pass axes={spatial!r} to keep them apart")
    return None


def spread_over_batch(mask: Sequence[int], shape: Sequence[int], axes: Sequence[int]) -> tuple[Any, ...]:
    """The index that gives a mask of the shape of a window's ``axes`` the input's other axes."""
    own = tuple(shape[axis] for axis in sorted(axes))
    if tuple(mask) != own:
        shapes = " or ".join(dict.fromkeys(map(str, (shape, own))))
        raise ValueError(f"mask: its shape is {mask}; give one of the shape {shapes}")
    return tuple(slice(None) if axis in axes else None for axis in range(len(shape)))


def _opened(path: str) -> Any:
    return path if path.lower().endswith(".parquet") else _lazy.open(path)


def _on_host(
    place: Host, job: _native.Job, names: list[str], array: Any, others: Others, out: Out, settings: _native.Settings
) -> dict[str, Any]:
    given, paths = out.by_name(names), {}
    outputs: dict[str, object] = {}
    for name, value in given.items():
        if not _arguments.is_path(value):
            outputs[name] = place.output(value)
            continue
        paths[name] = _arguments.path("out", value)
    _origins.check_out(paths.values(), [given[name] for name in outputs])
    if out.resume and len(paths) < len(names):
        raise ValueError("resume: only results in files can be continued; give out= a path that ends in .zarr")
    source, where = place.input("array", array), others.described(place)
    own = (source[2], source[1]) if isinstance(source, tuple) else (source.shape, source.dtype)
    shape, types = job.results(*own, others.weights is not None)
    if out.given is PLAN:
        return {name: Planned(tuple(shape), dtype, job) for name, dtype in zip(names, types, strict=True)}
    new = {}
    for name, dtype in zip(names, types, strict=True):
        if name in paths:
            outputs[name] = out.target(paths[name], shape, array)
        elif name not in given:
            new[name], outputs[name] = place.new(shape, dtype)
    job.run(source, where, [outputs[name] for name in names], settings)
    return {
        name: place.finish(new[name]) if name in new else _opened(paths[name]) if name in paths else given[name]
        for name in names
    }


def _on_gpu(
    place: Gpu,
    job: _native.Job,
    names: list[str],
    array: Any,
    others: Others,
    out: Out,
    settings: _native.Settings,
    needs_c_order: bool,
) -> dict[str, Any]:
    given = out.by_name(names)
    if out.resume or any(map(_arguments.is_path, given.values())):
        name = "resume" if out.resume else "out"
        raise ValueError(f"{name}: a path needs an input on the host; pass the result on the GPU to voxlane.write")
    source, where = place.input("array", array), others.described(place)
    shape, types = job.results(source[2], source[1], others.weights is not None)
    new, outputs = {}, []
    for name, dtype in zip(names, types, strict=True):
        if name in given:
            output = place.output(given[name])
            if place.needs_temporary(given[name], needs_c_order):
                new[name], output = place.new(output[2], output[1])
        else:
            new[name], output = place.new(shape, dtype)
        outputs.append(output)
    job.run_on_gpu(place.queue, source, where, outputs, settings)
    for name in given.keys() & new.keys():
        place.assign(given[name], new[name])
    return {name: given[name] if name in given else place.finish(new[name]) for name in names}


def run(
    job: _native.Job,
    names: list[str],
    array: Any,
    mask: Any,
    out: Out,
    settings: _native.Settings,
    needs_c_order: bool = False,
    weights: Any = None,
    index: Any = None,
) -> dict[str, Any]:
    """Run ``job`` where ``array`` lives. With ``needs_c_order``, other outputs on a GPU go through a temporary."""
    if mask is not None:
        check_alignment("mask", mask, array)
    place, others = place_of(array), Others(mask, weights, index)
    if isinstance(place, Host):
        return _on_host(place, job, names, array, others, out, settings)
    return _on_gpu(place, job, names, array, others, out, settings, needs_c_order)
