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
    """A chain of steps that each window of each frame goes through, with no copy of the stack in between.

    A pipeline never changes: each method returns a longer one, and raises at once if the step is wrong or out of
    place. Image steps work in float32, on each window alone. Measurements add columns to the table. They may stand
    between image steps, but if there are any, the last step is one. Each kind but :meth:`c` may occur once.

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
        """Read a pipeline from a TOML file. Further steps may follow.

        A pickle of it reads the file again, and is refused if that has changed.

        Args:
            path: The file.
            allow_code: Whether it may hold C, which runs with all the rights of this process.

        Raises:
            OSError: It, or a file that it names, cannot be read.
            ValueError: It is wrong, or holds C that is not allowed.
        """
        name = _arguments.path("path", path)
        shown = repr(name) + ", allow_code=True" * bool(allow_code)
        loaded = cls()._then(Step("load", (os.path.abspath(name), bool(allow_code)), shown))
        loaded._steps = (loaded._steps[0]._replace(digest=_steps.digest_of(loaded._chain)),)
        return loaded

    def crop(self, y: int | Sequence[int], x: int | Sequence[int], height: int, width: int) -> Self:
        """Take only the window whose first pixel is at ``y, x``, or with lists several. It is the first step."""
        return self._then(_steps.crop(y, x, height, width))

    def subtract(self, value: float | ArrayLike | Literal["median"]) -> Self:
        """Subtract a number, an image of the frame's or the window's size, or each pixel's median over the stack.

        The median is that of the input, so it can only be the first image step, and needs several frames.
        """
        return self._then(_steps.arithmetic("subtract", value))

    def divide(self, value: float | ArrayLike | Literal["median"]) -> Self:
        """Divide by what :meth:`subtract` takes."""
        return self._then(_steps.arithmetic("divide", value))

    def scale(self, factor: float) -> Self:
        """Multiply by a number."""
        factor = _arguments.number("factor", factor)
        return self._then(Step("scale", (factor,), repr(factor)))

    def abs(self) -> Self:
        """Drop the sign."""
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
        """Blur as ``scipy.ndimage.gaussian_filter`` does, reflecting at the window's edge.

        Like a radius, ``sigma`` counts pixels, or is a length such as ``"2um"`` for an image with square pixels.
        """
        sigma = _steps.size("sigma", sigma)
        return self._then(Step("gaussian", (sigma,), repr(sigma)))

    def bandpass(
        self, sigma: float | str, size: int | str, threshold: float | None = None, *, exact: bool = False
    ) -> Self:
        """Take off noise and background, which leaves particles: a Gaussian less the mean over a square.

        On whole numbers it takes trackpy's integer arithmetic, so that masses are the same there and here.

        Args:
            sigma: The Gaussian's, usually 1 pixel.
            size: The square's odd side, usually the particles' diameter.
            threshold: Results below it become 0. By default it is 0, or in integer arithmetic 1.
            exact: Whether whole numbers are treated like any others.
        """
        sigma, size, threshold = (
            _steps.size("sigma", sigma),
            _steps.side("size", size),
            optional("threshold", threshold),
        )
        shown = keywords(sigma=sigma, size=size, threshold=threshold, exact=bool(exact) or None)
        return self._then(Step("bandpass", (sigma, size, threshold, bool(exact)), shown))

    def threshold(self, value: float | Literal["otsu"] | None = None, *, k: float | None = None) -> Self:
        """Keep the values above a level, and make the rest 0.

        The level is ``value``, or of each window Otsu's, or its mean plus ``k`` standard deviations.
        """
        return self._then(_steps.threshold(value, k))

    def erode(self, radius: float | str = 1, shape: Literal["disc", "square"] = "disc") -> Self:
        """Take the minimum over a disc, which at radius 1 is a cross, or a square of side ``2 * radius + 1``."""
        return self._then(_steps.morphology("erode", radius, shape))

    def dilate(self, radius: float | str = 1, shape: Literal["disc", "square"] = "disc") -> Self:
        """Take the maximum over the shape of :meth:`erode`."""
        return self._then(_steps.morphology("dilate", radius, shape))

    def open(self, radius: float | str = 1, shape: Literal["disc", "square"] = "disc") -> Self:
        """Erode and then dilate, which removes bright specks."""
        return self._then(_steps.morphology("open", radius, shape))

    def close(self, radius: float | str = 1, shape: Literal["disc", "square"] = "disc") -> Self:
        """Dilate and then erode, which fills dark gaps."""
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
        """Measure statistics of :func:`reduce` over the window. ``argmin`` and ``argmax`` are flat indices into it."""
        given = {"nan": nan, "ddof": ddof, "method": method, "fill": fill, "bin_width": bin_width}
        listed, rules = _arguments.stats(names), _options.rules(given)
        values = zip(given, rules, _options.DEFAULT_RULES, strict=True)
        changed = "".join(f", {name}={value!r}" for name, value, default in values if value != default)
        return self._then(Step("stats", (listed, rules), f"{listed}{changed}"))

    def centroid(self) -> Self:
        """Measure the mean position, weighted by the values: ``centroid_y`` and ``centroid_x``."""
        return self._then(Step("centroid", (), ""))

    def center(self, band: float | None = None) -> Self:
        """Measure the centre of symmetry, from bands so many pixels wide: ``center_y`` and ``center_x``, or NaN."""
        band = optional("band", band)
        return self._then(Step("center", (band,), keywords(band=band)))

    def projections(self, band: float | None = None) -> Self:
        """Measure the mean of each row and column: ``along_y_0`` and so on, and ``along_x_0`` and so on.

        With ``band``, only so many pixels across count: around the centre if :meth:`center` precedes, and otherwise
        around the window's middle.
        """
        band = optional("band", band)
        return self._then(Step("projections", (band,), keywords(band=band)))

    def radial_profile(self, bins: int | None = None) -> Self:
        """Measure the mean in rings of one pixel around the centre of symmetry: ``radial_0`` and so on.

        By default there are half as many ``bins`` as the window's shorter side has pixels.
        """
        bins = None if bins is None else _arguments.integer("bins", bins, 1)
        return self._then(Step("radial_profile", (bins,), keywords(bins=bins)))

    def blobs(self, keep: int | None = None, connectivity: Literal[4, 8] = 8) -> Self:
        """Measure connected regions, with a row for each. It is the last step.

        They consist of what a :meth:`threshold` just before keeps, or else of the pixels that are neither 0 nor NaN.
        The columns are ``blob``, ``area``, ``y``, ``x``, ``major``, ``minor``, ``eccentricity``, ``orientation``,
        ``start_y``, ``start_x``, ``stop_y``, ``stop_x``, ``intensity_mean``, ``intensity_min``, ``intensity_max``,
        ``weighted_centroid_y`` and ``weighted_centroid_x``, defined as in scikit-image's ``regionprops``.

        Args:
            keep: Only so many of the largest in each window, by falling area. By default all, in raster order.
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
        """Locate bright particles to a fraction of a pixel, after Crocker and Grier. It is the last step.

        Each gets a row with ``peak``, ``y``, ``x``, ``mass``, ``size``, ``ecc`` and ``signal``, named as in trackpy.

        Args:
            diameter: Of the disc that measures a particle. It is odd, and should hold all of one.
            min_mass: Only particles count whose values add up to more than this.
            separation: Of two that are closer, the lighter is dropped. By default one pixel more than the diameter.
            percentile: A particle's brightest pixel exceeds this percentile of the window's positive values.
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
        """Run your own C, unchanged on either device.

        Its files and headers are read now, and compiled when the pipeline first runs on a device. Each frame has its
        own static and global variables, and its own heap. Code that carries state from frame to frame is refused.

        Args:
            source: The code, a ``Path`` to it, or a list of the program's sources, each as code or a path.
            outputs: The names of the columns that
                ``void frame(const float *pixels, int height, int width, const float *params, float *out)`` writes to
                ``out``. The pixels may also be ``unsigned char`` or ``unsigned short``, and ``out`` may be ``double``.
                Without outputs the step is an image step,
                ``float pixel(float value, int y, int x, const float *params)``.
            params: The numbers that the function gets.
            include_dirs: The folders of headers that are not beside the file that includes them.
            heap: The most that one frame may have from ``malloc`` at once, in bytes or as in ``"1G"``. By default it
                is 256 MiB, and 64 bytes for each pixel.
        """
        return self._then(_steps.code(source, outputs, params, include_dirs, heap))

    def run(self, frames: ArrayLike, *, out: Any = None, **options: Unpack[Writing]) -> Any:
        """Take every frame through the steps.

        Args:
            frames: What :func:`local` takes. A frame is an image's y and x, an array's last two axes, or what ``axes``
                names. All other axes, channels too, count frames. Or an iterator of frames, such as a camera's.
            out: Without measurements, the float32 array to write to, or the path of a file, which is returned as a
                :class:`LazyImage`.
            overwrite: Whether an existing file is replaced.
            resume, levels, channel_axis, ignore_geometry, device, threads, memory: As in :func:`local`.
            progress: ``True`` prints progress. A function gets ``(done, total)`` in frames, and cancels by raising.

        Returns:
            With measurements, a dict of equally long NumPy arrays: ``frame``, which counts through the leading axes
            in C order, for an image ``t`` and ``c``, ``window``,
            and the columns of each measurement. Positions are in the whole frame.
            The frames of a video get a last column ``time``, in seconds.

            Without, the processed windows as float32, on the GPU if the input is. Their axes are the leading ones, one
            for the windows if there are several, and y and x.

            For an iterator, an iterator of these results, one for each item as it comes. ``frame`` counts on.

        Raises:
            ValueError, TypeError: An argument is wrong, a step does not fit the frames, or the C does not compile.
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
