"""Gaussian filters, and pyramids of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from . import _arguments, _call, _native
from ._arguments import Border, Progress
from ._arrays import ArrayLike, name_of
from ._foreign import takes_foreign
from ._places import Host, place_of


def _space(
    axes: list[int] | None, spacing: Any, border: object, nan: object
) -> tuple[list[int] | None, list[float], str, str]:
    steps = [1.0] if spacing is None else _arguments.numbers("spacing", spacing)
    return axes, steps, _arguments.text("border", border), _arguments.text("nan", nan)


@takes_foreign("window")
def gaussian(
    array: ArrayLike,
    sigma: float | Sequence[float],
    *,
    order: int | Sequence[int] = 0,
    truncate: float | Sequence[float] = 4.0,
    spacing: float | Sequence[float] | None = None,
    axes: int | str | Sequence[int] | None = None,
    mask: ArrayLike | None = None,
    border: Border = "reflect",
    cval: float = 0,
    nan: Literal["omit", "propagate"] = "omit",
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    overwrite: bool = True,
    resume: bool = False,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> Any:
    """Filter along 1 to 3 axes with a Gaussian, or with its derivatives. The kernel is SciPy's.

    Args:
        array: As in :func:`local`.
        sigma: The standard deviation in the unit of ``spacing``, or one for each axis of the filter.
        order: The derivative, 0 to 2, along all of the filter's axes or along each. It is per unit of ``spacing``.
        truncate: How many sigmas the kernel reaches.
        axes: The filter's axes; by default the last three, or as many as there are sigmas or orders.
        mask: Only voxels where it is true take part and get a result; the weights are renormalised over them.
        border: What lies outside the array: what SciPy's mode of that name puts there, or nothing (``drop``).
        nan: ``omit`` renormalises the weights over the other voxels; ``propagate`` spreads a NaN over its window.
        fill: The result outside the mask and where nothing takes part; by default NaN, or 0 in an integer result.
        dtype: The result's type; by default that of an array in ``out``. An integer is rounded once, and clipped.
        spacing, cval, out, overwrite, resume, device, threads, memory, progress: As in :func:`local`.

    Returns:
        An array of the input's shape. It is float32 for float32 and for integers up to 16 bits, and otherwise float64.

    Raises:
        ValueError, TypeError: An argument is wrong.
        RuntimeError: The device is missing or has failed.
    """
    sigmas, orders = _arguments.numbers("sigma", sigma), _arguments.integers("order", order, 0, 3)
    if dtype is None and hasattr(out, "dtype"):
        dtype = str(out.dtype).removeprefix("torch.")
    job = _native.gaussian_job(
        sigmas,
        orders,
        _arguments.numbers("truncate", truncate),
        _space(_call.window_axes(axes, array, len(sigmas) == len(orders) == 1), spacing, border, nan),
        _arguments.number("cval", cval),
        None if fill is None else _arguments.number("fill", fill),
        None if dtype is None else name_of(_arguments.dtype("dtype", dtype)),
    )
    settings = _arguments.settings(device, threads, memory, progress)
    return _call.run(job, ["gaussian"], array, mask, _call.Out(out, True, overwrite, resume), settings)["gaussian"]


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
        """The blur of ``gaussian[octave][level]``, in the unit of the input's spacing."""
        return float(self._first * 2 ** (octave + level / self.levels))


def scale_space(
    array: ArrayLike,
    octaves: int | None = None,
    levels: int = 3,
    sigma: float = 1.6,
    *,
    input_sigma: float = 0.5,
    spacing: float | Sequence[float] | None = None,
    axes: int | str | Sequence[int] | None = None,
    border: Border = "reflect",
    nan: Literal["omit", "propagate"] = "omit",
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> ScaleSpace:
    """Build the Gaussian and difference-of-Gaussian pyramids of an image or a volume.

    Args:
        array: As in :func:`local`. The pyramids are where it is, and take ``2 * levels + 5`` times its size as floats,
            and a third more for the later octaves of an image.
        octaves: Their number; by default as many as keep sides of 8 voxels.
        levels: The steps in which sigma doubles.
        sigma: The blur of the first level, in the unit of ``spacing``.
        input_sigma: The blur that the input is taken to have, in voxels.
        spacing, axes, border, nan, device, threads, memory, progress: As in :func:`gaussian`, for each blur.

    Raises:
        ValueError, TypeError: An argument is wrong.
        RuntimeError: The device is missing or has failed.
    """
    steps, first = _arguments.integer("levels", levels, 1), float(_arguments.number("sigma", sigma))
    job = _native.ScaleSpaceJob(
        None if octaves is None else _arguments.integer("octaves", octaves, 1),
        steps,
        first,
        _arguments.number("input_sigma", input_sigma),
        _space(_call.window_axes(axes, array, True), spacing, border, nan),
    )
    place, settings = place_of(array), _arguments.settings(device, threads, memory, progress)
    if isinstance(place, Host):
        stacks = [np.asarray(stack) for stack in job.run(place.input("array", array), settings)]
    else:
        source = place.input("array", array)
        kind, shapes = job.results(source[2], source[1])
        new = [place.new(shape, kind) for shape in shapes]
        job.run_on_gpu(place.queue, source, [described for _, described in new], settings)
        stacks = [place.finish(stack) for stack, _ in new]
    return ScaleSpace(stacks[::2], stacks[1::2], steps, first)
