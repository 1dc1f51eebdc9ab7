"""A chain of steps on every frame."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Self, Unpack

import numpy as np

from . import _arguments, _dispatch, _live, _native, _options, _steps
from ._arguments import Method
from ._arrays import ArrayLike, to_host
from ._call import Call
from ._job import NativeJob, Plan
from ._meta import Outline
from ._options import Writing
from ._steps import Step, keywords, optional


class _PipelineJob(NamedTuple):
    pipeline: "Pipeline"

    def plan(self, outlines: dict[str, Outline], settings: _native.Settings, /) -> Plan:
        return self.pipeline._chain.job().plan(outlines, settings)

    def in_parts(self, plan: Plan, compute: Callable[..., Any]) -> "_PipelineJob":
        """The job for parts of a stack, which cannot find its median by themselves."""
        if self.pipeline._chain.with_median(np.zeros((1, 1))) is None:
            return self
        *leading, rows, columns = plan.order
        job = NativeJob(_native.reduce_job, (["median"], _options.DEFAULT_RULES, False))
        median = to_host("frames", compute(job, axes=leading))
        return _PipelineJob(self.pipeline._then(Step("with_median", (median if rows < columns else median.T,), "...")))


class Pipeline:
    """A sequence of steps that is applied to every frame of a video, with no copy of the stack in between.

    Begin with ``Pipeline()``, add steps by calling methods, and end with :meth:`run`. A pipeline never changes: each
    method returns a longer one, and raises an error at once if its step is wrong or out of place.

    The steps work on windows: the rectangles that :meth:`crop` cuts out, or else the whole frame. Image steps, such as
    :meth:`gaussian`, change the pixels of each window, in float32. Measurements, such as :meth:`blobs`, add columns to
    a table. Measurements may stand between image steps, but if there are any, the last step must be one. Each kind of
    measurement except :meth:`c` may occur once.

    Examples:
        >>> import numpy as np, voxlane as vl
        >>> vl.Pipeline().threshold(0.5).blobs().run(np.eye(4))["area"].tolist()
        [4]
    """

    __slots__ = ("_chain", "_steps")

    def __init__(self) -> None:
        self._chain = _native.Chain()
        self._steps: tuple[Step, ...] = ()

    def _then(self, step: Step) -> Self:
        longer = object.__new__(type(self))
        longer._chain, longer._steps = step.after(self._chain), (*self._steps, step)
        return longer

    @property
    def _source_files(self) -> list[str]:
        return [*self._chain.files, *(file for step in self._steps for file in step.files)]

    @classmethod
    def load(cls, path: str | os.PathLike[str], allow_code: bool = False) -> Self:
        """Read a pipeline from a TOML file. Further steps may be added to it.

        Unpickling such a pipeline reads the file again, and fails if the file has changed.

        Args:
            path: The file.
            allow_code: Whether the file may hold C code, which runs with all the rights of this process.

        Raises:
            OSError: The file, or one that it names, cannot be read.
            ValueError: The file has a mistake, or holds C code that is not allowed.
        """
        name = _arguments.path("path", path)
        shown = repr(name) + ", allow_code=True" * bool(allow_code)
        loaded = cls()._then(Step("load", (os.path.abspath(name), bool(allow_code)), shown))
        loaded._steps = (loaded._steps[0]._replace(digest=_steps.digest_of(loaded._chain)),)
        return loaded

    def crop(self, y: int | Sequence[int], x: int | Sequence[int], height: int, width: int) -> Self:
        """Work only on one or more rectangular windows of each frame. This must be the first step.

        Args:
            y: The window's first row, or a list with that of each window.
            x: Its first column, or a list with that of each window.
            height: The height of every window, in pixels.
            width: The width of every window, in pixels.
        """
        return self._then(_steps.crop(y, x, height, width))

    def subtract(self, value: float | ArrayLike | Literal["median"]) -> Self:
        """Subtract a background.

        Args:
            value: A number, an image of the frame's or the window's size, or ``"median"`` for each pixel's median over
                the whole stack. The median needs several frames, and can only be the first image step.
        """
        return self._then(_steps.arithmetic("subtract", value))

    def divide(self, value: float | ArrayLike | Literal["median"]) -> Self:
        """Divide by ``value``, which is a number, an image or ``"median"``, as in :meth:`subtract`."""
        return self._then(_steps.arithmetic("divide", value))

    def scale(self, factor: float) -> Self:
        """Multiply by the number ``factor``."""
        factor = _arguments.number("factor", factor)
        return self._then(Step("scale", (factor,), repr(factor)))

    def abs(self) -> Self:
        """Take the absolute value."""
        return self._then(Step("abs", (), ""))

    def invert(self, top: float | None = None) -> Self:
        """Replace each value by ``top - value``.

        By default ``top`` is the largest value of bool, uint8 or uint16 frames, and 0 once an image or the median has
        been subtracted. For other types, and after other arithmetic or C, it must be given.
        """
        top = optional("top", top)
        return self._then(Step("invert", (top,), keywords(top=top)))

    def clip(self, low: float | None = None, high: float | None = None) -> Self:
        """Raise values below ``low`` to it, and lower those above ``high``."""
        low, high = optional("low", low), optional("high", high)
        bounds = -math.inf if low is None else low, math.inf if high is None else high
        return self._then(Step("clip", bounds, keywords(low=low, high=high)))

    def gaussian(self, sigma: float | str) -> Self:
        """Smooth as ``scipy.ndimage.gaussian_filter`` does, reflecting at the window's edge.

        Args:
            sigma: The standard deviation in pixels. For an image with square pixels, it may be a length such as
                ``"2um"``.
        """
        sigma = _steps.size("sigma", sigma)
        return self._then(Step("gaussian", (sigma,), repr(sigma)))

    def bandpass(
        self, sigma: float | str, size: int | str, threshold: float | None = None, *, exact: bool = False
    ) -> Self:
        """Remove noise and background before finding particles: a Gaussian blur minus the mean over a square.

        Frames of whole numbers are filtered with trackpy's integer arithmetic, so that particles get the same masses as
        there.

        Args:
            sigma: The Gaussian's standard deviation, usually 1 pixel.
            size: The side of the square, usually the particles' diameter. It must be odd.
            threshold: Results below this become 0. The default is 0, or 1 in integer arithmetic.
            exact: If true, whole numbers are filtered in floating point like any others.
        """
        sigma, size, threshold = (
            _steps.size("sigma", sigma),
            _steps.side("size", size),
            optional("threshold", threshold),
        )
        shown = keywords(sigma=sigma, size=size, threshold=threshold, exact=bool(exact) or None)
        return self._then(Step("bandpass", (sigma, size, threshold, bool(exact)), shown))

    def threshold(self, value: float | Literal["otsu"] | None = None, *, k: float | None = None) -> Self:
        """Keep the values above a threshold, and set the others to 0. Give either ``value`` or ``k``.

        Args:
            value: The threshold, or ``"otsu"`` to choose it for each window by Otsu's method.
            k: The threshold is each window's mean plus this many standard deviations.
        """
        return self._then(_steps.threshold(value, k))

    def erode(self, radius: float | str = 1, shape: Literal["disc", "square"] = "disc") -> Self:
        """Replace each pixel by the minimum of its neighbourhood.

        Args:
            radius: The neighbourhood's radius, in pixels or as a length such as ``"2um"``.
            shape: ``"disc"``, which at radius 1 is a cross, or ``"square"``, whose side is ``2 * radius + 1``.
        """
        return self._then(_steps.morphology("erode", radius, shape))

    def dilate(self, radius: float | str = 1, shape: Literal["disc", "square"] = "disc") -> Self:
        """Replace each pixel by the maximum of its neighbourhood. The arguments are those of :meth:`erode`."""
        return self._then(_steps.morphology("dilate", radius, shape))

    def open(self, radius: float | str = 1, shape: Literal["disc", "square"] = "disc") -> Self:
        """Erode and then dilate, which removes bright specks. The arguments are those of :meth:`erode`."""
        return self._then(_steps.morphology("open", radius, shape))

    def close(self, radius: float | str = 1, shape: Literal["disc", "square"] = "disc") -> Self:
        """Dilate and then erode, which fills dark gaps. The arguments are those of :meth:`erode`."""
        return self._then(_steps.morphology("close", radius, shape))

    def stats(
        self,
        names: str | Sequence[str],
        *,
        nan: Literal["omit", "propagate"] = "omit",
        ddof: int = 0,
        method: Method = "linear",
        fill: float | None = None,
        bin_width: float | None = None,
    ) -> Self:
        """Measure statistics of each window, with a column for each.

        Args:
            names: A statistic of :func:`reduce`, or a list of them. ``argmin`` and ``argmax`` are flat indices into the
                window.

        Shared keywords:
            ``nan``, ``fill``, ``ddof``, ``method`` and ``bin_width`` are explained in :mod:`voxlane`.
        """
        given = {"nan": nan, "ddof": ddof, "method": method, "fill": fill, "bin_width": bin_width}
        listed, rules = _arguments.stats(names), _options.rules(given)
        values = zip(given, rules, _options.DEFAULT_RULES, strict=True)
        changed = "".join(f", {name}={value!r}" for name, value, default in values if value != default)
        return self._then(Step("stats", (listed, rules), f"{listed}{changed}"))

    def centroid(self) -> Self:
        """Measure the intensity-weighted centroid, as the columns ``centroid_y`` and ``centroid_x``."""
        return self._then(Step("centroid", (), ""))

    def center(self, band: float | None = None) -> Self:
        """Measure the centre of symmetry, as the columns ``center_y`` and ``center_x``. They are NaN if there is none.

        Args:
            band: The width in pixels of the horizontal and the vertical strip whose profiles locate the centre. The
                default is an eighth of the window's shorter side, and at least 3.
        """
        band = optional("band", band)
        return self._then(Step("center", (band,), keywords(band=band)))

    def projections(self, band: float | None = None) -> Self:
        """Measure the mean of each row and column, as ``along_y_0``, ``along_y_1``, ... and ``along_x_0``, and so on.

        Args:
            band: Average only over a strip that is this many pixels wide. It passes through the centre of symmetry if
                :meth:`center` comes earlier, and otherwise through the window's middle.
        """
        band = optional("band", band)
        return self._then(Step("projections", (band,), keywords(band=band)))

    def radial_profile(self, bins: int | None = None) -> Self:
        """Measure the mean in rings around the centre of symmetry, as ``radial_0``, ``radial_1`` and so on.

        Args:
            bins: The number of rings, each one pixel wide. The default is half of the window's shorter side.
        """
        bins = None if bins is None else _arguments.integer("bins", bins, 1)
        return self._then(Step("radial_profile", (bins,), keywords(bins=bins)))

    def blobs(self, keep: int | None = None, connectivity: Literal[4, 8] = 8) -> Self:
        """Measure connected regions, with a row for each. This must be the last step.

        They consist of what a :meth:`threshold` just before keeps, or else of the pixels that are neither 0 nor NaN.
        The columns are ``blob``, ``area``, ``y``, ``x``, ``major``, ``minor``, ``eccentricity``, ``orientation``,
        ``start_y``, ``start_x``, ``stop_y``, ``stop_x``, ``intensity_mean``, ``intensity_min``, ``intensity_max``,
        ``weighted_centroid_y`` and ``weighted_centroid_x``, defined as in scikit-image's ``regionprops``.

        Args:
            keep: Keep only this many regions of each window, the largest first. By default all come in raster order.
            connectivity: 8 if pixels that share only a corner are connected, and 4 if not.
        """
        keep = None if keep is None else _arguments.integer("keep", keep, 1)
        if (neighbours := _arguments.integer("connectivity", connectivity, -(2**31))) not in (4, 8):
            raise ValueError(f"connectivity: {neighbours} is no number of neighbours; use 4, or 8 to include corners")
        shown = keywords(keep=keep, connectivity=None if neighbours == 8 else neighbours)
        return self._then(Step("blobs", (keep, neighbours), shown))

    def peaks(
        self, diameter: int | str, min_mass: float = 0, *, separation: float | str | None = None, percentile: float = 64
    ) -> Self:
        """Locate bright particles to a fraction of a pixel, after Crocker and Grier. This must be the last step.

        Each particle gets a row with ``peak``, ``y``, ``x``, ``mass``, ``size``, ``ecc`` and ``signal``, named as in
        trackpy.

        Args:
            diameter: The diameter of the disc in which a particle is measured. It must be odd, and should cover a whole
                particle.
            min_mass: Keep only particles whose values add up to more than this.
            separation: Of two particles that are closer than this, the one with less mass is dropped. The default is
                the diameter plus one pixel.
            percentile: A particle's brightest pixel must exceed this percentile of the window's positive values.
        """
        diameter, min_mass = _steps.side("diameter", diameter), _arguments.number("min_mass", min_mass)
        separation = None if separation is None else _steps.size("separation", separation)
        percentile = _arguments.number("percentile", percentile)
        changed = None if percentile == 64 else percentile
        shown = keywords(diameter=diameter, min_mass=min_mass or None, separation=separation, percentile=changed)
        return self._then(Step("peaks", (diameter, min_mass, separation, percentile), shown))

    def c(
        self,
        source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
        outputs: str | Sequence[str] | None = None,
        params: Sequence[float] = (),
        *,
        include_dirs: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
        heap: int | str | None = None,
    ) -> Self:
        """Run your own C function, unchanged on the CPU and the GPU.

        The files and headers are read now, and compiled when the pipeline first runs on a device. Each frame has its
        own static and global variables, and its own heap. Code that carries state from frame to frame is refused.

        Args:
            source: The code, a ``pathlib.Path`` to it, or a list of the program's sources, each as code or a path.
            outputs: The names of the columns that the code measures. With them, the code defines
                ``void frame(const float *pixels, int height, int width, const float *params, float *out)`` and writes a
                value to ``out`` for each. ``pixels`` may also be ``unsigned char`` or ``unsigned short``, and ``out``
                may be ``double``. Without them, this is an image step, and the code defines
                ``float pixel(float value, int y, int x, const float *params)``.
            params: The numbers that the function receives as ``params``.
            include_dirs: The folders of headers that are not beside the file that includes them.
            heap: The most memory that one frame may hold from ``malloc``, in bytes or as text such as ``"1G"``. The
                default is 256 MiB plus 64 bytes for each pixel.
        """
        return self._then(_steps.code(source, outputs, params, include_dirs, heap))

    def run(self, frames: ArrayLike, *, out: Any = None, **options: Unpack[Writing]) -> Any:
        """Apply the steps to every frame.

        Args:
            frames: An array, an image or a path. A frame is an image's y and x, an array's last two axes, or the two
                that ``axes`` names. Each index along the other axes, channels included, is a frame. It may also be an
                iterator of frames, such as a camera's.
            out: For a pipeline without measurements, the float32 array or the path to write to. A file is returned as a
                :class:`LazyImage`.

        Shared keywords:
            ``axes``, ``channel_axis``, ``ignore_geometry``, ``overwrite``, ``resume``, ``levels``, ``device``,
            ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.

        Returns:
            With measurements, a table. It begins with ``frame``, which counts through the other axes in C order, then
            ``t`` and ``c`` for an image, and ``window``. The columns of each measurement follow, with positions in
            pixels of the whole frame. For a video the last column is ``time``, in seconds.

            Without measurements, the processed windows as float32, on the GPU if the input is there. They have the
            input's other axes, then an axis for the windows if there are several, and then y and x.

            For an iterator, an iterator with such a result for each item. ``frame`` keeps counting from item to item.

        Raises:
            ValueError: An argument has a wrong value, a step does not fit the frames, or the C does not compile.
            TypeError: An argument has a wrong type.
            RuntimeError: The device is missing or has failed.
        """
        _options.check(options, Writing)
        if _live.is_live(frames):
            return _live.run(self._chain.live_job(), frames, {**options, "out": out}, ["frames"])
        call = Call(_PipelineJob(self), options, "frames", takes_mask=False)
        return _dispatch.run(call, frames, ["frames"], True, out, spared=(self,))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), self._steps

    def __setstate__(self, steps: tuple[Step, ...]) -> None:
        for step in steps:
            self._chain = step.after(self._chain)
        self._steps = steps

    def __repr__(self) -> str:
        start = "Pipeline" if self._steps and self._steps[0].name == "load" else "Pipeline()"
        return start + "".join(f".{step.name}({step.shown})" for step in self._steps)
