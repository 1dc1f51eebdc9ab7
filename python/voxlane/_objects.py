"""From an image to its objects."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arguments, _dispatch, _native, _options
from ._arguments import Lengths
from ._arrays import ArrayLike, to_host
from ._call import Call
from ._carried import is_a
from ._deferred import Deferred
from ._job import NativeJob, Plan
from ._meta import Outline
from ._options import MaskedWriting, Masking, Writing


class LabelJob(NamedTuple):
    touching: int | list[bool] | None
    """The connectivity, or the elements of a structure."""
    is_binary: bool
    min_size: int
    dtype: str

    def plan(self, outlines: dict[str, Outline], settings: _native.Settings, /) -> Plan:
        return _native.label_job(*self).plan(outlines, settings)


def _connectivity(value: Any) -> int | None:
    return None if value is None else _arguments.integer("connectivity", value, 0)


def _spacing(value: Any) -> list[float] | None:
    return None if value is None else _arguments.numbers("spacing", value)


def threshold(
    array: ArrayLike,
    method: Literal["otsu", "li", "triangle", "yen"] = "otsu",
    *,
    keepdims: bool = False,
    **options: Unpack[Masking],
) -> Any:
    """Choose the level above which voxels are objects, from the histogram.

    Args:
        array: As in :func:`local`, of any size. NaN and infinities take no part.
        method: As scikit-image defines them. Whole numbers get a bin each.
        keepdims: Whether the axes of a frame stay in the result, with the length 1.
        axes: The axes of a frame; by default the spatial ones. Each index along the others gets its own level.
        mask, channel_axis, ignore_geometry, device, threads, memory, progress: As in :func:`local`.

    Returns:
        A float, or float64 for each frame in an array of the input's kind. Without any value it is NaN.

    >>> import numpy as np, voxlane as vl
    >>> vl.threshold(np.array([10, 12, 11, 90, 95], np.uint8))
    12.0
    """
    _options.check(options, Masking)
    job = NativeJob(_native.threshold_job, (_arguments.text("method", method), bool(keepdims)))
    level = _dispatch.run(Call(job, options, takes_mask=False), array, ["threshold"])
    level = level.compute() if isinstance(level, Deferred) else level
    return level if level.shape else float(level)


def label(
    array: ArrayLike,
    connectivity: int | None = None,
    *,
    min_size: int = 1,
    binary: bool = False,
    dtype: DTypeLike = "int32",
    out: Any = None,
    **options: Unpack[Writing],
) -> Any:
    """Number the connected objects of a mask, or the connected sets of equal values, as SciPy numbers them.

    Args:
        array: As in :func:`local`, of any size. 0 and NaN are background.
        connectivity: Along how many axes neighbours may differ: 1 shares a face. By default all that touch count.
        min_size: Objects of fewer voxels become 0, and get no number.
        binary: Whether neighbours are joined whatever their values.
        dtype: A type of integers. More objects than it holds are an error.
        axes: The 1 to 3 axes of a frame; by default the spatial ones. Each frame is numbered from 1.
        out, overwrite, resume, levels, channel_axis, device, threads, memory, progress: As in :func:`local`.

    >>> import numpy as np, voxlane as vl
    >>> vl.label(np.array([1, 1, 0, 1, 0, 1, 1], bool), min_size=2)
    array([1, 1, 0, 0, 0, 2, 2], dtype=int32)
    """
    _options.check(options, Writing)
    least, kind = _arguments.integer("min_size", min_size, 0, 2**63), _arguments.dtype("dtype", dtype).name
    job = LabelJob(_connectivity(connectivity), bool(binary), least, kind)
    return _dispatch.run(
        Call(job, options, takes_mask=False), _dispatch.as_labels("array", array), ["label"], True, out
    )


def distance(
    array: ArrayLike,
    *,
    spacing: float | Sequence[float] | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    **options: Unpack[Writing],
) -> Any:
    """Compute the exact Euclidean distance from each voxel to the nearest that is 0 or NaN.

    Args:
        array: As in :func:`local`, of any size. Beyond its edge nothing is outside, so a frame without a 0 gives inf.
        spacing: One value, or one for each axis; by default the image's, and so the result has its unit.
        dtype: float32 or float64.
        axes: The 1 to 3 axes of a frame; by default the spatial ones.
        out, overwrite, resume, levels, channel_axis, device, threads, memory, progress: As in :func:`local`.

    >>> import numpy as np, voxlane as vl
    >>> vl.distance(np.array([0, 1, 1, 1, 0], bool), spacing=0.5)
    array([0. , 0.5, 1. , 0.5, 0. ], dtype=float32)
    """
    _options.check(options, Writing)
    if (kind := _arguments.dtype("dtype", dtype).name) not in ("float32", "float64"):
        raise ValueError(f"dtype: {kind} holds no distances; use float32 or float64")
    call = Call(NativeJob(_native.distance_job, (_spacing(spacing), kind)), options, takes_mask=False)
    return _dispatch.run(call, _dispatch.as_labels("array", array), ["distance"], True, out)


def peaks(
    array: ArrayLike,
    radius: Lengths = 1,
    *,
    above: float | None = None,
    spacing: float | Sequence[float] | None = None,
    **options: Unpack[Masking],
) -> dict[str, NDArray[Any]]:
    """Find the local maxima: plateaus with nothing higher beside them or within a radius, as one point each.

    Args:
        array: As in :func:`local`, of any size.
        radius: As in :func:`local`. No two points are as near each other as that.
        above: Only higher peaks count; by default those above the least value of their frame.
        spacing, axes, mask, channel_axis, ignore_geometry, device, threads, memory, progress: As in :func:`local`.

    Returns:
        A table in raster order, with the indices ``z``, ``y`` and ``x`` and the ``value``. It begins with ``frame``,
        and for an image ``t`` and ``c``, if there are other axes.

    >>> import numpy as np, voxlane as vl
    >>> vl.peaks(np.array([0, 5, 5, 5, 1, 4, 0, 0, 3, 0]), 2)
    {'x': array([2, 8]), 'value': array([5, 3])}
    """
    _options.check(options, Masking)
    level = None if above is None else float(_arguments.number("above", above))
    arguments = _arguments.lengths("radius", radius), not _arguments.is_sequence(radius), _spacing(spacing), level
    call = Call(NativeJob(_native.peaks_job, arguments), options, takes_mask=False, is_streamed=True)
    table: dict[str, NDArray[Any]] = _dispatch.run(call, array)
    return table


def _points(markers: Any) -> list[tuple[str, Any]] | None:
    """The numeric columns of a table, and None for anything else."""
    if not (
        isinstance(markers, Mapping) or is_a(markers, "pandas", "DataFrame") or is_a(markers, "polars", "DataFrame")
    ):
        return None
    names = markers if isinstance(markers, Mapping) else markers.columns
    own = {
        str(name): markers[name] if hasattr(markers[name], "device") else np.asarray(markers[name]) for name in names
    }
    return [
        (name, to_host(name, values).copy())
        for name, values in own.items()
        if getattr(values.dtype, "kind", "f") in "biuf"
    ]


def watershed(
    array: ArrayLike, markers: Any, *, connectivity: int | None = 1, out: Any = None, **options: Unpack[MaskedWriting]
) -> Any:
    """Flood an image from markers, so that each voxel gets the label of the water that reaches it first.

    Water comes first by the lowest pass, and then by the fewest steps at that level. Of neighbours that it reached
    together, the first in raster order gives its label. That is the same on every device.

    Args:
        array: The relief, as in :func:`local`. NaN is outside the mask.
        markers: Labels that lie on the input as a mask does; or a table with a column of indices for each axis, such as
            that of :func:`peaks`. Its rows are numbered from 1 in each frame, unless it has a column ``label``.
        connectivity: As in :func:`label`, but by default only faces.
        mask: Where the water may go. An image beyond ``memory`` is flooded in the connected pieces of this.
        axes: The 1 to 3 axes of a frame; by default the spatial ones.
        out, overwrite, resume, levels, channel_axis, ignore_geometry, device, threads, memory, progress: As in
            :func:`local`.

    Returns:
        Labels of int32, with 0 where no water comes.

    >>> import numpy as np, voxlane as vl
    >>> vl.watershed(np.array([1, 2, 3, 9, 2, 1]), {"x": [0, 5]})
    array([1, 1, 1, 2, 2, 2], dtype=int32)
    """
    _options.check(options, MaskedWriting)
    points = _points(markers)
    call = Call(NativeJob(_native.watershed_job, (_connectivity(connectivity), points)), options, takes_mask=False)
    return _dispatch.run(call, array, ["watershed"], True, out, labels=markers if points is None else None)
