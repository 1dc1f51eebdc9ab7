"""Linear filters."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _arguments
from .._arrays import ArrayLike
from .._gaussian import gaussian
from ._common import Each, Output, Refused, Step, as_array, axes_of, border_of, holding, library, one_each, passes
from ._filters import box_pass, box_steps, line_size


def _linear(array: Any, output: Any, cval: complex, real: Callable[[Any, float, Output], Any]) -> Any:
    """Apply ``real(array, cval, target)``, to complex numbers part by part."""
    target = Output(output, array)
    if array.dtype.kind != "c":
        return target.finish(real(array, _arguments.number("cval", cval), target))
    result = library(array).empty(array.shape, target.dtype)
    for part in ("real", "imag"):
        values = getattr(array, part)
        setattr(result, part, real(values, getattr(complex(cval), part), Output(result.real.dtype, values)))
    return target.finish(result)


def _is_wide(dtype: Any) -> bool:
    """Whether float32 is too coarse for it."""
    return bool(dtype.itemsize > (4 if dtype.kind == "f" else 8 if dtype.kind == "c" else 2))


def uniform_filter(
    input: ArrayLike,
    size: Each = 3,
    output: Any = None,
    mode: Each = "reflect",
    cval: complex = 0.0,
    origin: Each = 0,
    *,
    axes: Each = None,
) -> Any:
    """Return the mean over a box. Integers are rounded once, where SciPy truncates after each axis."""
    array = as_array(input, takes_complex=True)
    runs = passes(array, box_steps(axes_of(axes, array.ndim), size, mode, origin))

    def real(values: Any, outside: float, target: Output) -> Any:
        values = holding(values, outside, [run[0].border for run in runs])
        if runs and _is_wide(target.dtype) and not _is_wide(values.dtype):
            values = values.astype(np.float64)
        for run in runs:
            direct = target.direct(np.float64 if _is_wide(values.dtype) else np.float32)
            values = box_pass(values, "mean", run, outside, direct if run is runs[-1] else None)
        return values

    return _linear(array, output, cval, real)


def uniform_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """As :func:`uniform_filter`, along one axis."""
    return uniform_filter(input, [line_size(size)], output, [mode], cval, [origin], axes=[axis])


def gaussian_filter(
    input: ArrayLike,
    sigma: Each,
    order: Each = 0,
    output: Any = None,
    mode: Each = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Each = None,
    axes: Each = None,
) -> Any:
    """Smooth with a Gaussian, or take its derivatives. Integers are rounded once, where SciPy truncates.

    Args:
        sigma: The standard deviation in voxels, or one for each axis.
        order: The order of the derivative from 0 to 2, or one for each axis.
        truncate: How many standard deviations the kernel reaches to each side.
        radius: In place of ``truncate``, how many voxels it reaches.
    """
    array, steps = as_array(input, takes_complex=True), []
    listed, named = axes_of(axes, array.ndim), {"mode": mode, "sigma": sigma, "order": order, "radius": radius}
    for axis, own, width, derivative, reach in zip(
        listed, *(one_each(name, value, len(listed)) for name, value in named.items()), strict=True
    ):
        if not 0 <= float(width) < math.inf:
            raise Refused(f"sigma: {width} will not do; use a finite number from 0 up")
        if not (reach is None or (isinstance(reach, int | np.integer) and reach >= 0)):
            raise Refused(f"radius: {reach!r} will not do; use a whole number from 0 up")
        if width > 1e-15:
            detail = float(width), derivative, truncate if reach is None else reach / float(width)
            steps.append(Step(axis, border_of(own), 1, detail))

    def real(values: Any, outside: float, target: Output) -> Any:
        # SciPy puts the constant around each axis' result, which for derivatives is not the same as padding once.
        is_apart = outside != 0 and any(step.border == "constant" and step.detail[1] for step in steps)
        runs = passes(values, steps, 0 if is_apart else math.inf)
        between = np.dtype(np.float64 if _is_wide(target.dtype) or _is_wide(values.dtype) else np.float32)
        last = target.dtype if target.dtype.kind in "iuf" and target.dtype != np.float16 else between
        for run in runs:
            along, borders, _, details = zip(*run, strict=True)
            (sigmas, orders, truncates), dtype = zip(*details, strict=True), last if run is runs[-1] else between
            rules: Any = {"border": borders[0], "cval": outside, "nan": "propagate", "dtype": dtype}
            out = target.direct(dtype) if run is runs[-1] else None
            values = gaussian(values, sigmas, order=orders, truncate=truncates, axes=along, out=out, **rules)
        return values

    return _linear(array, output, cval, real)


def gaussian_filter1d(
    input: ArrayLike,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """As :func:`gaussian_filter`, along one axis."""
    return gaussian_filter(input, [sigma], [order], output, [mode], cval, truncate, radius=[radius], axes=[axis])
