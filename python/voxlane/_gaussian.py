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
    """Filter along 1 to 3 axes with a Gaussian, or with its derivatives. The kernel is SciPy's.

    Args:
        array: As in :func:`local`.
        sigma: The standard deviation in the unit of ``spacing`` or as a length such as ``"2mm"``; or one for each axis
            of the filter.
        order: The derivative, 0 to 2, along all of the filter's axes or along each. It is per unit of ``spacing``,
            or with a length per unit of the image.
        truncate: How many sigmas the kernel reaches.
        axes: The filter's axes; by default the spatial ones, or as many of the last as there are sigmas or orders.
        mask: Only voxels where it is true take part and get a result; the weights are renormalised over them.
        border: What lies outside the array: what SciPy's mode of that name puts there, or nothing (``drop``).
        nan: ``omit`` renormalises the weights over the other voxels; ``propagate`` spreads a NaN over its window.
        fill: The result outside the mask and where nothing takes part; by default NaN, or 0 in an integer result.
        dtype: The result's type; by default that of an array in ``out``. An integer is rounded once, and clipped.
        spacing, cval, out, overwrite, resume, levels, channel_axis, ignore_geometry, device, threads, memory,
            progress: As in :func:`local`.

    Returns:
        An array of the input's shape. It is float32 for float32 and for integers up to 16 bits, and otherwise float64.

    Raises:
        ValueError, TypeError: An argument is wrong.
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
    """What :func:`scale_space` gives. Index ``i`` of octave ``o`` lies at index ``i * 2**o`` of the input."""

    gaussian: list[Any] = field(repr=False)
    """For each octave, an array with its ``levels + 3`` blurred images along the first axis."""
    dog: list[Any] = field(repr=False)
    """For each octave, an array with each of those but the first, less the one before."""
    levels: int
    """The steps in which sigma doubles."""
    _first: float = field(repr=False)

    @property
    def octaves(self) -> int:
        """The number of octaves."""
        return len(self.gaussian)

    def sigma(self, octave: int, level: float) -> float:
        """The blur of ``gaussian[octave][level]``, in the unit of the first level's ``sigma``."""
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
    """Build the Gaussian and difference-of-Gaussian pyramids of an image or a volume.

    Args:
        array: As in :func:`local`. The pyramids are where it is, and take ``2 * levels + 5`` times its size as floats,
            and a third more for the later octaves of an image.
        octaves: Their number; by default as many as keep sides of 8 voxels.
        levels: The steps in which sigma doubles.
        sigma: The blur of the first level, in the unit of ``spacing`` or as a length.
        input_sigma: The blur that the input is taken to have, in voxels.
        spacing, axes, border, nan, device, threads, memory, progress: As in :func:`gaussian`, for each blur.

    Raises:
        ValueError, TypeError: An argument is wrong.
        RuntimeError: The device is missing or has failed.
    """
    _options.check(options, Shared)
    steps, first = _arguments.integer("levels", levels, 1), _arguments.length("sigma", sigma)
    count = None if octaves is None else _arguments.integer("octaves", octaves, 1)
    arguments = count, steps, first, _arguments.number("input_sigma", input_sigma), _space(spacing, border, nan)
    stacks = _dispatch.run(Call(NativeJob(_native.scale_space_job, arguments), options, takes_mask=False), array)
    return ScaleSpace(stacks[::2], stacks[1::2], steps, _native.value_of(first))
