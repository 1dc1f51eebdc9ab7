"""Gaussian filters, and pyramids of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack, overload

from numpy.typing import DTypeLike, NDArray

from . import _arguments, _dispatch, _native, _options
from ._arguments import Border, Lengths, Path
from ._arrays import ArrayLike, name_of
from ._call import Call
from ._image import Image
from ._job import NativeJob
from ._lazy import ImageLike, LazyImage
from ._options import Filtering, Shared
from ._repeats import repeatable


class _Keywords(Filtering, total=False):
    order: int | Sequence[int]
    truncate: float | Sequence[float]
    spacing: float | Sequence[float] | None
    border: Border
    cval: float
    dtype: DTypeLike | None


def _space(spacing: Any, border: object, nan: object) -> tuple[list[float] | None, str, str]:
    steps = None if spacing is None else _arguments.numbers("spacing", spacing)
    return steps, _arguments.text("border", border), _arguments.text("nan", nan)


@overload
def gaussian(
    array: NDArray[Any], sigma: Lengths, *, out: None = None, **keywords: Unpack[_Keywords]
) -> NDArray[Any]: ...
@overload
def gaussian(array: ImageLike, sigma: Lengths, *, out: None = None, **keywords: Unpack[_Keywords]) -> Image: ...
@overload
def gaussian(array: ArrayLike, sigma: Lengths, *, out: Path, **keywords: Unpack[_Keywords]) -> LazyImage: ...
@overload
def gaussian(array: ArrayLike, sigma: Lengths, *, out: Any = None, **keywords: Unpack[_Keywords]) -> Any: ...
@repeatable
def gaussian(
    array: ArrayLike,
    sigma: Lengths,
    *,
    order: int | Sequence[int] = 0,
    truncate: float | Sequence[float] = 4.0,
    spacing: float | Sequence[float] | None = None,
    border: Border = "reflect",
    cval: float = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
    **options: Unpack[Filtering],
) -> Any:
    """Smooth with a Gaussian along 1 to 3 axes, or take Gaussian derivatives. The kernel is SciPy's.

    Voxels outside a mask and NaN values are left out, and the weights of the other voxels are renormalised.

    Args:
        array: The input: an array, an image or a path.
        sigma: The standard deviation, or one for each axis of the filter. A number is in the unit of ``spacing``. A
            length such as ``"2mm"`` uses the image's own geometry.
        order: The order of the derivative from 0 to 2, or one for each axis of the filter. A derivative is per unit of
            ``spacing``. If ``sigma`` is a length, it is per unit of the image.
        truncate: How many standard deviations the kernel reaches to each side.
        spacing: The distance between voxels, as in :func:`local`.
        border: What lies beyond the array's edge: one of SciPy's modes, or ``"drop"`` for nothing.
        cval: The value beyond the edge for ``border="constant"``.
        dtype: The result's type. If ``out`` is an array, the default is its type. Integers are rounded once, and
            clipped.

    Keyword Args:
        axes: The axes to filter along. The default is the spatial axes, or as many of the last of them as there are
            sigmas or orders.

    Shared keywords:
        ``channel_axis``, ``mask``, ``ignore_geometry``, ``nan``, ``fill``, ``out``, ``overwrite``, ``resume``,
        ``levels``, ``device``, ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.

    Returns:
        An array or image of the input's shape. By default it is float32 if the input is float32 or integers of up to 16
        bits, and otherwise float64.

    Raises:
        ValueError: An argument has a wrong value.
        TypeError: An argument has a wrong type.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, Filtering)
    if dtype is None and hasattr(out, "dtype"):
        dtype = str(out.dtype).removeprefix("torch.")
    nan, _, _, fill, _ = _options.rules(options)
    arguments = (
        _arguments.lengths("sigma", sigma),
        _arguments.integers("order", order, 0, 3),
        _arguments.numbers("truncate", truncate),
        _space(spacing, border, nan),
        _arguments.number("cval", cval),
        fill,
        None if dtype is None else name_of(_arguments.dtype("dtype", dtype)),
    )
    call = Call(NativeJob(_native.gaussian_job, arguments), options)
    return _dispatch.run(call, array, ["gaussian"], True, out)


@dataclass(frozen=True, eq=False)
class ScaleSpace:
    """The pyramids that :func:`scale_space` returns.

    Each octave has half the resolution of the one before, so index ``i`` of octave ``o`` lies at index ``i * 2**o`` of
    the input.
    """

    gaussian: list[Any] = field(repr=False)
    """For each octave, an array with its ``levels + 3`` blurred images along the first axis."""
    dog: list[Any] = field(repr=False)
    """For each octave, the differences of Gaussians: ``dog[o][i]`` is ``gaussian[o][i + 1] - gaussian[o][i]``."""
    levels: int
    """The number of levels over which sigma doubles."""
    _first: float = field(repr=False)

    @property
    def octaves(self) -> int:
        """The number of octaves."""
        return len(self.gaussian)

    def sigma(self, octave: int, level: float) -> float:
        """Return the blur of a ``level`` of an ``octave``, in the unit of the ``sigma`` that built the pyramid."""
        return float(self._first * 2 ** (octave + level / self.levels))


def scale_space(
    array: ArrayLike,
    octaves: int | None = None,
    levels: int = 3,
    sigma: float | str = 1.6,
    *,
    input_sigma: float = 0.5,
    spacing: float | Sequence[float] | None = None,
    border: Border = "reflect",
    nan: Literal["omit", "propagate"] = "omit",
    **options: Unpack[Shared],
) -> ScaleSpace:
    """Build the Gaussian and difference-of-Gaussian pyramids of a picture or a volume.

    The pyramids stay in memory, on the input's device. They take as much as ``2 * levels + 5`` floating-point copies of
    the input, and for a 2D picture a third more for the later octaves.

    Args:
        array: The input: an array, an image or a path.
        octaves: The number of octaves. By default they go on while every side keeps 8 voxels.
        levels: The number of levels over which sigma doubles.
        sigma: The blur of the first level, in the unit of ``spacing`` or as a length such as ``"2um"``.
        input_sigma: The blur that the input is assumed to have already, in voxels.
        spacing: The distance between voxels, as in :func:`local`.
        border: What lies beyond the array's edge, as in :func:`gaussian`.

    Shared keywords:
        ``axes``, ``channel_axis``, ``ignore_geometry``, ``nan``, ``device``, ``threads``, ``memory`` and ``progress``
        are explained in :mod:`voxlane`.

    Returns:
        The two pyramids, as a :class:`ScaleSpace`.

    Raises:
        ValueError: An argument has a wrong value.
        TypeError: An argument has a wrong type.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, Shared)
    steps, first = _arguments.integer("levels", levels, 1), _arguments.length("sigma", sigma)
    count = None if octaves is None else _arguments.integer("octaves", octaves, 1)
    arguments = count, steps, first, _arguments.number("input_sigma", input_sigma), _space(spacing, border, nan)
    stacks = _dispatch.run(Call(NativeJob(_native.scale_space_job, arguments), options, takes_mask=False), array)
    return ScaleSpace(stacks[::2], stacks[1::2], steps, _native.value_of(first))
