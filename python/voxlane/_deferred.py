"""Images that are yet to be computed."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arguments, _call, _native, _options, _origins, _recipe
from ._arrays import ArrayLike, gpu_of, name_of, to_host
from ._call import Out
from ._carried import is_dask, is_masked, is_xarray
from ._image import Image, Placed
from ._lazy import ARRAY_METHODS, LazyImage, ranges_of
from ._meta import Meta, Outline
from ._options import Computing
from ._places import Gpu, Host, outline_of, place_of
from ._recipe import Chained, Recipe, Step

_FUNCTIONS = frozenset(_native.Node.functions())


class Input(NamedTuple):
    name: str
    """The argument that it was given as, which says what its masked elements mean."""
    data: Any


class _Result(NamedTuple):
    """What running a chain needs of a plan."""

    node: _native.Node
    inputs: list[_native.Node]
    needs_dense_outputs: bool = True

    @property
    def outputs(self) -> list[tuple[Sequence[int], str]]:
        return [self.node.outline[:2]]

    @property
    def placements(self) -> list[Any]:
        return [self.node.outline[2:]]

    def run(self, inputs: dict[str, Any], outputs: list[Any], settings: _native.Settings) -> None:
        _native.run_chain(
            Chained(self.node, list(zip(self.inputs, inputs.values(), strict=True))), outputs[0], settings
        )

    def run_on_gpu(self, queue: Any, inputs: dict[str, Any], outputs: list[Any], settings: _native.Settings) -> None:
        self.node.run_on_gpu(queue, list(zip(self.inputs, inputs.values(), strict=True)), outputs[0], settings)


class Deferred(Placed):
    """An image that has not been computed yet: a chain of steps, which :func:`defer` begins.

    Jobs that return arrays, operators, NumPy's usual ufuncs, ``numpy.where`` and the methods below add a step and
    return a new ``Deferred``. They check their arguments at once. The types and values are those that the same steps
    give on an :class:`Image`, and so are attributes such as ``axes`` and ``spacing``.

    :meth:`compute`, :func:`write`, ``out=`` and jobs that return tables run the chain block by block, so its inputs may
    be of any size. Indexing computes only that part. Any other use, such as ``mean()``, computes all of it in memory.
    """

    def __init__(self, step: Step, inputs: dict[Step, Input], limits: Mapping[str, Any], labelled: Any = None) -> None:
        self._step, self._inputs, self._limits = step, inputs, limits
        self._labelled = labelled
        """A DataArray with its coordinates, if it comes from one."""
        shape, dtype, geometry = step.made.outline
        self._shape, self._geometry = tuple(shape), geometry and Meta(*geometry)
        self._dtype: np.dtype[Any] = np.dtype(dtype)
        vars(self).update(self._fields(self._geometry or Meta(*_native.select((shape, dtype, None), []))))

    @classmethod
    def _of(cls, step: Step, parents: Sequence["Deferred"], labelled: Any = None, **limits: Any) -> Self:
        inputs = {leaf: own for parent in parents for leaf, own in parent._inputs.items()}
        inherited = {name: own for parent in parents for name, own in parent._limits.items()}
        return cls(step, inputs, inherited | limits, labelled)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the voxels."""
        return self._dtype

    @property
    def size(self) -> int:
        """The number of voxels."""
        return math.prod(self.shape)

    @property
    def _outline(self) -> Outline:
        return self.shape, "uint8", self._geometry

    @property
    def _source_files(self) -> tuple[str, ...]:
        return _origins.files_of(*(data for _, data in self._inputs.values()))

    @property
    def _is_on_dask(self) -> bool:
        return any(is_dask(data) for _, data in self._inputs.values())

    @property
    def _place(self) -> Host | Gpu:
        return place_of(next((data for _, data in self._inputs.values() if gpu_of(data) is not None), None))

    @property
    def _is_on_host(self) -> bool:
        return not self._is_on_dask and isinstance(self._place, Host)

    def _chained(self, host: Host) -> Chained:
        return Chained(self._step.made, [(leaf.made, host.input(*own)) for leaf, own in self._inputs.items()])

    @property
    def _source(self) -> Any:
        if self._is_on_host:
            return self._chained(Host())
        return Host().input("array", self._values()) if self._is_on_dask else to_host("array", self._values())

    def _as_labels(self) -> Self:
        return self

    def _then(self, method: str, argument: Any, labelled: Any) -> Self:
        return self._of(Step(_recipe.called, (method, argument), self._step), [self], labelled)

    def sel(self, **picks: int | slice) -> Self:
        """Select an index or a slice along named axes, as in ``sel(c=0, t=slice(10))``. Only that is computed."""
        part = self._then("select", list(picks.items()), None)
        if (labelled := self._labelled) is not None:
            axes = [
                labelled.dims.index(name) if name in labelled.dims else self.axes.index(name.lower()) for name in picks
            ]
            part._labelled = labelled.isel(
                {labelled.dims[axis]: own for axis, own in zip(axes, picks.values(), strict=True)}
            )
        return part

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert to the type ``dtype``, as NumPy does."""
        return self._then("astype", _arguments.dtype("dtype", dtype).name, self._labelled)

    def clip(self, min: Any = None, max: Any = None, out: None = None) -> "Deferred":
        """Limit the values to the range from ``min`` to ``max``, each of which is a number, an image or None.

        ``out`` must be None. It is there for ``numpy.clip``.
        """
        far = math.inf if self.dtype.kind == "f" else 2**64
        _refuse_out(out)
        return apply("clip", self, -far if min is None else min, far if max is None else max)

    def round(self, decimals: int = 0, out: None = None) -> "Deferred":
        """Round to ``decimals`` places, with halves to even. ``out`` must be None; it is there for ``numpy.round``."""
        factor = 10.0 ** abs(_arguments.integer("decimals", decimals, -300, 301))
        _refuse_out(out)
        if decimals < 0:
            return apply("multiply", apply("rint", self / factor), factor).astype(self.dtype)
        if self.dtype.kind != "f":
            return self
        return apply("divide", apply("rint", self * factor), factor) if decimals else apply("rint", self)

    def where(self, condition: Any, other: Any = math.nan) -> "Deferred":
        """Keep the values where ``condition`` is true, and take ``other`` elsewhere."""
        return apply("where", condition, self, other)

    def _values(self, out: Out | None = None, **limits: Any) -> Any:
        """The bare result, where the inputs are."""
        limits = {**self._limits, **limits}
        if out is None and self._is_on_dask:
            from ._dask.chains import lazy_result

            return lazy_result(self, limits)
        place, settings = self._place, _options.settings(limits)
        given = _call.check_out(place, out) if out else []
        inputs = {str(number): place.input(*own) for number, own in enumerate(self._inputs.values())}
        result: Any = _Result(self._step.made, [leaf.made for leaf in self._inputs])
        return _call.execute(place, result, inputs, (out, given), settings).values[0]

    def compute(self, out: Any = None, **options: Unpack[Computing]) -> Any:
        """Run the chain block by block, with no full-size intermediate result.

        The device and the other settings default to what the chain's jobs were given.

        Shared keywords:
            ``out``, ``overwrite``, ``resume``, ``levels``, ``device``, ``threads``, ``memory`` and ``progress`` are
            explained in :mod:`voxlane`.

        Returns:
            The result, of the same kind as the chain's inputs. That is an array, an :class:`Image` for images and
            files, an array on their GPU, a DataArray, or a lazy Dask array with one task for each chunk.
        """
        _options.check(options, Computing)
        wanted = _call.wanted(out, ["result"], True, options, (self,))
        values = self._values(wanted, **{name: own for name, own in options.items() if name in _options.LIMITS})
        if wanted is None and self._labelled is not None:
            return self._labelled.copy(data=values)
        is_image = wanted is None and self._geometry and isinstance(values, np.ndarray)
        return Image._of(values, self._meta) if is_image else values

    def _in_memory(self) -> Image:
        return Image._of(np.asarray(self), self._meta)

    def _computed(self) -> Any:
        return self._in_memory() if self._geometry else np.asarray(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("copy: a chain cannot be an array without being computed; leave copy out")
        return np.asarray(to_host("array", self._values()), dtype)

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.where and len(arguments) == 3 and not any(map(_has_mask, arguments)):
            return apply("where", *arguments)
        if function in (np.clip, np.round, np.shape, np.ndim, np.size):
            return np.empty(0).__array_function__(function, (np.ndarray,), arguments, keywords)
        return function(*_computed(arguments), **{name: _computed(own) for name, own in keywords.items()})

    def __getattr__(self, name: str) -> Any:
        if name not in ARRAY_METHODS:
            raise AttributeError(f"a Deferred has no attribute {name!r}; for one of an array, .compute() it first")
        return lambda *arguments, **keywords: getattr(self._computed(), name)(*arguments, **keywords)

    def __getitem__(self, key: Any) -> Any:
        picks = ranges_of(key, self.shape, ".compute()")
        indices = [own if isinstance(own, int) else (max(own.start, 0), own.step, len(own)) for own in picks]
        return self._then("index", indices, None)._values()

    def __iter__(self) -> Any:
        return iter(np.asarray(self))

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError("the truth of a Deferred of several voxels is ambiguous; use .any() or .all()")
        return bool(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __reduce__(self) -> tuple[Any, ...]:
        limits = {name: own for name, own in self._limits.items() if name != "progress"}
        return _restored, (Recipe(self._step, list(self._inputs)), list(self._inputs.values()), limits, self._labelled)

    def _repr_html_(self) -> None:  # type: ignore[override]
        """A picture would compute it."""

    def __repr__(self) -> str:
        return f"Deferred({self._summary()})"


def _restored(recipe: Recipe, inputs: list[Input], limits: dict[str, Any], labelled: Any) -> Deferred:
    return Deferred(recipe.result, dict(zip(recipe.inputs, inputs, strict=True)), limits, labelled)


def _refuse_out(out: Any) -> None:
    if out is not None:
        raise TypeError("out: a step of a chain writes nowhere; pass out= to .compute()")


def _computed(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_computed, value))
    return value._computed() if isinstance(value, Deferred) else value


def _has_mask(value: Any) -> bool:
    return is_masked(value.data if isinstance(value, Image) else value)


def defer(array: ArrayLike) -> Deferred:
    """Begin a chain of jobs and arithmetic, which runs block by block when its result is asked for.

    Args:
        array: An array, an image or a path. It is read only when the chain runs, so it must not change before then.
            Masked elements become NaN.

    Returns:
        A :class:`Deferred`, to use in place of the array.

    Examples:
        >>> import numpy as np, voxlane as vl
        >>> raw = vl.defer(np.array([10, 12, 90, 11], np.uint8))
        >>> (raw - vl.local(raw, "min", size=3) > 50).compute()
        array([False, False,  True, False])
    """
    return deferred("array", array)


def deferred(name: str, value: Any) -> Deferred:
    """The argument ``name`` as a chain."""
    from ._dispatch import opened, operand

    if isinstance(value, Deferred):
        return value
    value = opened(name, value)
    given = operand(name, value)
    leaf = Step(_recipe.leaf, (outline_of(name, given),))
    if isinstance(value, LazyImage):
        # An image that is used twice is one input, and so is read once.
        earlier = vars(value).get("_leaf", leaf)
        leaf = vars(value)["_leaf"] = earlier if earlier.arguments == leaf.arguments else leaf
    return Deferred(leaf, {leaf: Input(name, given.data)}, {}, _coordinates(value) if is_xarray(value) else None)


def _coordinates(array: Any) -> Any:
    from . import _xarray

    origins = [(axis, None, (0, 1)) for axis in range(array.ndim)]
    return _xarray.labelled(np.broadcast_to(False, array.shape), array, (None, origins, True), array.name)


def _term(value: Any) -> Any:
    """A number as the extension takes it, or else a chain."""
    if isinstance(value, bool | np.generic) or (type(value) is np.ndarray and not value.ndim):
        number = to_host("operand", value)
        return number.item() + 0, name_of(number.dtype)
    return value if isinstance(value, int | float) else deferred("array", value)


def apply(function: str, *operands: Any) -> Deferred:
    """NumPy's function of that name."""
    if text := [own for own in operands if own is None or _arguments.is_path(own)]:
        raise TypeError(f"{function}: {text[0]!r} is no operand; pass numbers, arrays or images")
    terms = list(map(_term, operands))
    images = [own for own in terms if isinstance(own, Deferred)]
    numbers = [None if isinstance(own, Deferred) else own for own in terms]
    result = Deferred._of(Step(_recipe.applied, (function, numbers), *(own._step for own in images)), images)
    alike = (own._labelled for own in images if (own.shape, own.axes) == (result.shape, result.axes))
    if (labelled := next((own for own in alike if own is not None), None)) is not None:
        result._labelled = labelled.drop_attrs(deep=False)
    return result


def ufunc(function: Any, operands: Sequence[Any]) -> Deferred | None:
    """None if a chain has no such step."""
    is_plain = not any(_has_mask(own) or isinstance(own, complex) for own in operands)
    is_known = function.__name__ in _FUNCTIONS and getattr(np, function.__name__) is function
    return apply(function.__name__, *operands) if is_plain and is_known else None


def steps(call: _call.Call, array: Deferred, others: Mapping[str, Any], names: Sequence[str | None]) -> list[Deferred]:
    """A job's outputs of these ``names`` as further steps. There are none if it gives a table."""
    arrays = {"input": array, **{name: deferred(name, own) for name, own in others.items()}}
    options = {name: own for name, own in call.options.items() if name in _options.PLANNING}
    step = Step(_recipe.planned, (call.job, options, list(arrays)), *(own._step for own in arrays.values()))
    limits = {name: own for name, own in call.options.items() if name in _options.LIMITS and own is not None}
    outputs = [Step(_recipe.output, (number,), step) for number in range(len(step.made.nodes))]
    results = [Deferred._of(own, list(arrays.values()), **limits) for own in outputs]
    if results and results[0]._is_on_dask and not results[0]._step.made.is_local:
        from ._dask.chains import apart

        results = apart(call, arrays, results)
    elif results:
        for warning in step.made.plan.warnings:
            _arguments.warn(warning)
    if array._labelled is not None:
        from ._xarray import labelled

        for result, placement, name in zip(results, step.made.plan.placements, names, strict=False):
            empty = np.broadcast_to(False, result.shape)
            result._labelled = labelled(empty, array._labelled, placement, name or array._labelled.name)
    return results
