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
    """Choose a threshold that separates objects from the background, from the histogram.

    Each channel and time point gets its own threshold. The objects are the values above it.

    Args:
        array: The input: an array, an image or a path. NaN and infinities are left out.
        method: The method, as scikit-image defines it. Whole numbers get a histogram bin each.
        keepdims: If true, the axes worked along stay in the result with the length 1, so that it broadcasts against the
            input.

    Shared keywords:
        ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``device``, ``threads``, ``memory`` and ``progress``
        are explained in :mod:`voxlane`.

    Returns:
        A float, or for several frames an array of the input's kind with a float64 for each. It is NaN where there is no
        value.

    Examples:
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
    """Label connected components: give each object of a mask its own number, in the order that SciPy does.

    Neighbouring voxels belong to one object if their values are equal. Each channel and time point is numbered from 1.

    Args:
        array: The input: an array, an image or a path, with 1 to 3 spatial axes. 0 and NaN are background.
        connectivity: Along how many axes two neighbours may differ. In a volume, 1, 2 and 3 give 6, 18 and 26
            neighbours. The default is all voxels that touch.
        min_size: Objects with fewer voxels become background.
        binary: If true, neighbours are joined even if their values differ.
        dtype: The integer type of the result. It is an error if there are more objects than it can number.

    Shared keywords:
        ``axes``, ``channel_axis``, ``ignore_geometry``, ``out``, ``overwrite``, ``resume``, ``levels``, ``device``,
        ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.

    Returns:
        An array or image of the input's shape, with 0 for the background.

    Examples:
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
    """Compute the exact Euclidean distance transform: the distance from each voxel to the nearest that is 0 or NaN.

    Args:
        array: The input: an array, an image or a path, with 1 to 3 spatial axes. The space beyond its edge does not
            count as background, so a frame without a 0 gives infinity.
        spacing: The distance between voxels, or one for each axis. The default is the image's own spacing, so the
            result is in the image's unit.
        dtype: The result's type, float32 or float64.

    Shared keywords:
        ``axes``, ``channel_axis``, ``ignore_geometry``, ``out``, ``overwrite``, ``resume``, ``levels``, ``device``,
        ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.

    Returns:
        An array or image of the input's shape.

    Examples:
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
    """Find local maxima: voxels with nothing higher beside them or within a radius.

    A connected set of equal voxels counts as one maximum, at the voxel nearest its centroid.

    Args:
        array: The input: an array, an image or a path.
        radius: The radius of the ball in which a peak is the highest, as in :func:`local`. Any two peaks are further
            apart than this.
        above: Only peaks above this value count. The default is the lowest value of their frame.
        spacing: The distance between voxels, as in :func:`local`.

    Shared keywords:
        ``axes``, ``channel_axis``, ``mask``, ``ignore_geometry``, ``device``, ``threads``, ``memory`` and ``progress``
        are explained in :mod:`voxlane`.

    Returns:
        A table in raster order, with the indices ``z``, ``y`` and ``x`` and the ``value`` of each peak. If there are
        other axes, it begins with ``frame``, and for an image ``t`` and ``c``.

    Examples:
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
    """Segment an image by flooding it from markers. Each voxel gets the label of the water that reaches it first.

    Water arrives first over the lowest ridge, and among equal ridges by the fewest steps at that height. Any remaining
    tie goes to the neighbour that is first in raster order. So the result is the same on every device.

    Args:
        array: The landscape to flood, such as a negated distance transform: an array, an image or a path, with 1 to 3
            spatial axes. NaN counts as outside the mask.
        markers: A label image, which is aligned with the input as a mask is. Or a table with a column of indices for
            each axis, such as that of :func:`peaks`. Its rows are numbered from 1 in each frame, unless it has a column
            ``label``.
        connectivity: As in :func:`label`. By default only voxels that share a face are neighbours.

    Keyword Args:
        mask: Where the water may go. If the image does not fit in ``memory``, each connected piece of the mask is
            flooded in turn.

    Shared keywords:
        ``axes``, ``channel_axis``, ``ignore_geometry``, ``out``, ``overwrite``, ``resume``, ``levels``, ``device``,
        ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.

    Returns:
        Labels of the type int32, with 0 where no water arrives.

    Examples:
        >>> import numpy as np, voxlane as vl
        >>> vl.watershed(np.array([1, 2, 3, 9, 2, 1]), {"x": [0, 5]})
        array([1, 1, 1, 2, 2, 2], dtype=int32)
    """
    _options.check(options, MaskedWriting)
    points = _points(markers)
    call = Call(NativeJob(_native.watershed_job, (_connectivity(connectivity), points)), options, takes_mask=False)
    return _dispatch.run(call, array, ["watershed"], True, out, labels=markers if points is None else None)
