"""Binary morphology."""

import itertools
from typing import Any

import numpy as np

from .. import _arguments
from .._arrays import ArrayLike, to_host
from .._carried import is_masked
from ._common import Each, Output, Refused, as_array, axes_of, library, one_each
from ._filters import centred, maximum_filter, minimum_filter
from ._grey import mirrored


def generate_binary_structure(rank: int, connectivity: int) -> Any:
    """Return a structuring element with 3 voxels along each of ``rank`` axes.

    It is true for the voxels that differ from the centre along at most ``connectivity`` axes.
    """
    return np.asarray(abs(np.indices([3] * max(rank, 0)) - 1).sum(0) <= max(connectivity, 1))


def _repeated(dilates: bool, input: Any, structure: Any, iterations: int, mask: Any, output: Any, *rest: Any) -> Any:
    array, (outside, origin, axes) = as_array(input), rest
    count, listed = _arguments.integer("iterations", iterations, -(2**31)), axes_of(axes, array.ndim)
    window = generate_binary_structure(len(listed), 1) if structure is None else to_host("structure", structure) != 0
    if window.ndim != len(listed) or not window.size:
        raise Refused(f"structure: its shape is {window.shape}; give one with elements, along {len(listed)} axes")
    origins = mirrored(window.shape, origin) if dilates else one_each("origin", origin, len(listed))
    # As in SciPy, the structure's axes go with the array's in ascending order.
    origins = origins if len(listed) == array.ndim else [origins[i] for i in np.argsort(listed)]
    window, xp = centred(np.flip(window) if dilates else window, origins), library(array)
    if mask is not None and (mask := xp.asarray(mask) != 0).shape != array.shape:
        raise Refused(f"mask: its shape is {mask.shape}; give one of the input's shape {array.shape}")
    rules: Any = {"footprint": window, "mode": "constant", "cval": int(bool(outside)), "axes": sorted(listed)}
    values = earlier = array if array.dtype == bool else (array != 0) if array.ndim else xp.asarray(array != 0)
    for number in itertools.count(1):
        pick = maximum_filter if dilates else minimum_filter
        result = pick(values, **rules) if window.any() else xp.full(array.shape, not dilates)
        if mask is not None:
            result = (np.ma if is_masked(result) else xp).where(mask, result, values)
        if number == count or (result == values).all():
            break
        # Without its centre, a structure may go round in circles. One state is kept at each power of two to see that.
        if count < 1 and (result == earlier).all():
            raise Refused(f"iterations: with {iterations} this structure never settles; give a count from 1 up")
        values, earlier = result, earlier if number & (number - 1) else result
    return Output(output if hasattr(output, "ndim") and not isinstance(output, type) else bool, array).finish(result)


def binary_erosion(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: ArrayLike | None = None,
    output: Any = None,
    border_value: int = 0,
    origin: Each = 0,
    brute_force: bool = False,
    *,
    axes: Each = None,
) -> Any:
    """Shrink the objects: keep the voxels around which the whole structuring element is true.

    Args:
        iterations: How often to repeat. With less than 1, repeat until nothing changes.
        mask: Only voxels where this is true may change.
        border_value: The value beyond the edge.
        brute_force: It has no effect, and is accepted as SciPy has it.
    """
    return _repeated(False, input, structure, iterations, mask, output, border_value, origin, axes)


def binary_dilation(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: ArrayLike | None = None,
    output: Any = None,
    border_value: int = 0,
    origin: Each = 0,
    brute_force: bool = False,
    *,
    axes: Each = None,
) -> Any:
    """Grow the objects by the structuring element. The arguments are those of :func:`binary_erosion`."""
    return _repeated(True, input, structure, iterations, mask, output, border_value, origin, axes)


def binary_opening(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Any = None,
    origin: Each = 0,
    mask: ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Each = None,
) -> Any:
    """Erode and then dilate, which removes small objects. The arguments are those of :func:`binary_erosion`."""
    eroded = _repeated(False, input, structure, iterations, mask, None, border_value, origin, axes)
    return _repeated(True, eroded, structure, iterations, mask, output, border_value, origin, axes)


def binary_closing(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Any = None,
    origin: Each = 0,
    mask: ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Each = None,
) -> Any:
    """Dilate and then erode, which fills small holes. The arguments are those of :func:`binary_erosion`."""
    dilated = _repeated(True, input, structure, iterations, mask, None, border_value, origin, axes)
    return _repeated(False, dilated, structure, iterations, mask, output, border_value, origin, axes)
