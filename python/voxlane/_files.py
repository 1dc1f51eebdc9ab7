"""Reading and writing files."""

import os
from collections.abc import Mapping, Sequence

from numpy.typing import DTypeLike

from . import _arguments, _lazy, _native, _origins
from ._arguments import Progress
from ._arrays import ArrayLike, describe, to_host
from ._image import Image
from ._lazy import LazyImage
from ._targets import Target, geometry


def read(
    path: str | os.PathLike[str],
    *,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    offset: int = 0,
    color: bool = False,
) -> Image:
    """Read a whole image into memory. The arguments and errors are those of :func:`open`."""
    return _lazy.open(path, shape=shape, dtype=dtype, offset=offset, color=color)._read(is_last=True)


def write(
    path: str | os.PathLike[str],
    array: ArrayLike,
    *,
    like: Image | LazyImage | None = None,
    axes: str | None = None,
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
    overwrite: bool = True,
    compress: bool | None = None,
    dtype: DTypeLike | None = None,
    lossy: bool = False,
    resume: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> None:
    """Write an image or a table in the format that the name ends in. It appears whole or not at all.

    Args:
        path: Ends in ``.nii``, ``.nii.gz``, ``.hdr``, ``.tif``, ``.ome.tif``, ``.zarr``, ``.ome.zarr``, ``.nrrd``,
            ``.nhdr``, ``.mrc``, ``.npy``, ``.png``, ``.csv``, ``.tsv``, ``.txt`` or ``.parquet``.
        array: An array on the host or a GPU; an :class:`Image` or :class:`LazyImage`, which brings its own geometry;
            or a table, as a dict of equally long columns, for which only ``overwrite`` applies.
        like: The image whose axes, spacing, units and affine the file gets. The array has its spatial shape.
        axes: A letter for each axis; by default the last three are ``zyx``.
        spacing: One value, or one for each axis. It scales the affine of ``like``.
        unit: The unit of ``spacing``, such as ``"mm"``.
        overwrite: Whether an existing image is replaced. An :class:`Image` may be saved over the file that it is from,
            but not an array that is still read from there.
        compress: Whether to compress. By default Zarr is compressed, and TIFF and NRRD are not.
        dtype: The type to store; by default the array's, or the nearest that the format has.
        lossy: Whether values that this type cannot hold are rounded and clipped. Otherwise they are an error.
        resume: Whether to continue an interrupted copy of a :class:`LazyImage` to Zarr.
        threads, memory, progress: As in :func:`local`.
    """
    name = _arguments.path("path", path)
    if isinstance(array, Mapping):
        columns = {
            _arguments.text("a column's name", key): to_host(key, column, "array") for key, column in array.items()
        }
        _native.write_table(name, [(key, describe(column)) for key, column in columns.items()], bool(overwrite))
        return
    if like is None and isinstance(array, Image | LazyImage):
        like = array
    if like is not None and not isinstance(like, Image | LazyImage):
        raise TypeError(f"like: it is of type {type(like).__name__}; pass an image from voxlane.read or voxlane.open")
    if not isinstance(array, Image):
        _native.check_spares(name, _origins.files_of(array), False)
    data = array if isinstance(array, LazyImage) else to_host("array", array)
    target = Target(
        name,
        geometry(data.shape, like, axes, spacing, unit),
        bool(overwrite),
        bool(resume),
        None if compress is None else bool(compress),
        None if dtype is None else _arguments.dtype("dtype", dtype).name,
        bool(lossy),
    )
    source = data._file if isinstance(data, LazyImage) else describe(data)
    _native.write(source, target, _arguments.settings("cpu", threads, memory, progress))
