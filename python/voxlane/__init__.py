"""Exact statistics and filters for image stacks and volumes, on SIMD CPUs and CUDA GPUs.

The functions that compute something from an image are called jobs. A job takes a NumPy array, an array on a GPU, a Dask
array or an xarray DataArray, and returns the same kind. For an :class:`Image`, a :class:`LazyImage` or a path it
returns an :class:`Image`, and for a :class:`Deferred` another one. An array on a GPU is read in place, on its library's
current stream. A table is a dict of equally long NumPy arrays.

Axes are listed slowest first (``t, c, z, y, x``), indices start at 0, and a pixel's centre is at its integer index.

The keywords below are shared. Each job lists those that it takes.

Keyword Args:
    axes: The axes to work along, by number, letter or name. The default is the spatial axes, which in a plain array are
        the last three. Each index along the other axes is processed separately. ``axis`` means the same.
    channel_axis: The axis that holds the channels of a plain array. If an array has three or more axes and the last has
        the length 3 or 4, uint8 is taken for colour, and other types need this keyword or ``axes``.
    mask: Only voxels where the mask is neither 0 nor NaN are used, and only they get a result from a filter. An image
        is aligned with the input by its geometry, and refused if it lies on another grid. An array has the shape of the
        input or of the axes worked along, and its axes of length 1 repeat.
    ignore_geometry: If true, an image given as a mask, labels or weights is matched voxel by voxel, wherever it lies.
    nan: ``"omit"``, the default, leaves NaN values out. ``"propagate"`` gives NaN wherever one of the values is NaN.
    fill: The result outside the mask, and where there is no value to compute from. The default is NaN, or 0 in an
        integer result.
    ddof: ``var`` and ``std`` divide by the number of values minus this. The default is 0.
    method: How a quantile between two values is formed, as in ``numpy.quantile``: ``"linear"`` (the default),
        ``"lower"``, ``"higher"``, ``"nearest"`` or ``"midpoint"``.
    bin_width: ``entropy``, ``uniformity`` and texture features count the bins ``floor(value / bin_width)``. By default
        they count distinct values. Texture of floats needs this keyword or ``bins``.
    out: Where to write the result. It is an array of the result's shape and type, or a path. A file gets the result's
        geometry and is returned as a :class:`LazyImage`. For several statistics, give a dict of arrays or paths, or one
        path with ``{stat}`` in it.
    overwrite: Whether ``out`` may replace an existing file. The default is true.
    resume: If true, continue an interrupted job whose input is a file and whose output is Zarr.
    levels: The number of resolution levels in an OME-Zarr output, or ``"auto"``. The default is 1.
    device: ``"auto"`` (the default), ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
    threads: The number of CPU threads. The default is ``VOXLANE_THREADS``, or else all cores.
    memory: The working memory beyond the arrays themselves, in bytes or as text such as ``"2G"``. The default is 192 to
        512 MiB.
    progress: ``True`` prints the progress. A function is called with ``(done, total)``, and cancels the job by raising
        an exception. Filters count voxels, and jobs on video count frames.

Examples:
    >>> import numpy as np, voxlane as vl
    >>> vl.local(np.array([1, 2, 30, 4], np.int16), "median", radius=1)
    array([ 1.5,  2. ,  4. , 17. ], dtype=float32)
"""

# The command needs neither NumPy nor `typing`, and would take longer to import them than to answer.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from ._api import *  # noqa: F403
    from ._api import __all__ as __all__
    from ._api import __version__ as __version__
else:

    def __getattr__(name: str) -> object:
        # Importing a submodule first asks for it here.
        if name in ("__all__", "__version__") or not name.startswith("_"):
            from . import _api

            globals().update({own: getattr(_api, own) for own in (*_api.__all__, "__all__", "__version__")})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), *(name for name in globals() if name.startswith("__"))]


del TYPE_CHECKING
