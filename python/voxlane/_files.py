"""Reading and writing files."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from . import _arguments, _dispatch, _lazy, _native, _options, _origins
from ._arguments import Progress
from ._arrays import ArrayLike, to_host
from ._carried import is_a
from ._deferred import Deferred
from ._image import Image, Placed
from ._lazy import LazyImage
from ._options import Target
from ._places import host_input
from ._recipe import Chained


def read(
    path: str | os.PathLike[str],
    *,
    series: int | str | None = None,
    level: int = 0,
    labels: bool = False,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    offset: int = 0,
    color: bool = False,
) -> Image:
    """Read a whole image into memory, and return it as an :class:`Image`.

    The arguments and errors are those of :func:`open`.
    """
    image = _lazy.open(
        path, series=series, level=level, labels=labels, shape=shape, dtype=dtype, offset=offset, color=color
    )
    return image._read(is_last=True)


def _cells(name: str, column: Any) -> Any:
    """A column as an array of numbers, or as a list of text in which a missing cell is empty."""
    if hasattr(column, "isna"):
        is_number = column.dtype.kind in "biuf"
        if not is_number:
            return column.astype(str).where(~column.isna(), "").tolist()
        column = np.ma.masked_array(column.fillna(column.dtype.type(0)).to_numpy(column.dtype.type), column.isna())
    if isinstance(column, list | tuple | np.ndarray) and (cells := np.asanyarray(column)).dtype.kind in "OUTM":
        if cells.ndim != 1:
            raise ValueError(f"{name}: its shape is {cells.shape}; give a column one axis")
        return ["" if cell is None or cell is np.ma.masked or cell != cell else str(cell) for cell in cells]
    return to_host(name, column, "array")


def _columns(table: Any) -> list[tuple[str, Any]]:
    if is_a(table, "pandas", "DataFrame"):
        # An index with a name, or of other than whole numbers, is data. The rows' numbers are not.
        is_data = any(name is not None for name in table.index.names) or table.index.dtype.kind not in "iu"
        named = (table.reset_index() if is_data else table).items()
        pairs = [
            ("_".join(filter(None, map(str, key))) if isinstance(key, tuple) else str(key), own) for key, own in named
        ]
    elif isinstance(table, Mapping):
        pairs = [(_arguments.text("a column's name", key), column) for key, column in table.items()]
    else:
        pairs = [(key, table[key].to_numpy()) for key in table.columns]
    return [(key, _cells(key, column)) for key, column in pairs]


def write(
    path: str | os.PathLike[str],
    array: ArrayLike,
    *,
    like: Image | LazyImage | Deferred | None = None,
    axes: str | None = None,
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
    overwrite: bool = True,
    compress: bool | None = None,
    dtype: DTypeLike | None = None,
    lossy: bool = False,
    resume: bool = False,
    levels: int | Literal["auto"] | None = None,
    device: str | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress = None,
) -> None:
    """Write an image or a table, in the format that the name's ending gives. The file appears whole or not at all.

    Args:
        path: A name that ends in ``.nii``, ``.nii.gz``, ``.hdr``, ``.tif``, ``.ome.tif``, ``.zarr``, ``.ome.zarr``,
            ``.nrrd``, ``.nhdr``, ``.mrc``, ``.npy``, ``.png``, ``.jpg``, ``.csv``, ``.tsv``, ``.txt`` or ``.parquet``.
        array: What to write. An array may be in host memory, on a GPU, or lazy, in which case it is streamed. An
            :class:`Image`, :class:`LazyImage` or :class:`Deferred` brings its own geometry. A table is a DataFrame or a
            dict of equally long columns of numbers or text, and of the keywords only ``overwrite`` applies to it.
        like: An image whose axes, spacing, units and affine the file gets. The array must have its spatial shape.
        axes: A letter for each axis, such as ``"tyx"``. By default the last three are ``zyx``.
        spacing: The distance between voxels, or one for each axis. It scales the affine of ``like``.
        unit: The unit of ``spacing``, such as ``"mm"``.
        overwrite: Whether an existing file may be replaced. An :class:`Image` may be saved over the file that it came
            from, but a lazy array that still reads that file may not.
        compress: Whether to compress. By default Zarr is compressed, and TIFF and NRRD are not.
        dtype: The type to store. The default is the array's, or the nearest that the format has.
        lossy: If true, values that the stored type cannot hold are rounded and clipped. Otherwise they are an error.
        resume: If true, continue an interrupted write to Zarr of a :class:`LazyImage`, or of a chain that reads files.
        device: The device that computes a :class:`Deferred`.

    Shared keywords:
        ``levels``, ``threads``, ``memory`` and ``progress`` are explained in :mod:`voxlane`.
    """
    name = _arguments.path("path", path)
    if isinstance(array, Mapping) or is_a(array, "pandas", "DataFrame") or is_a(array, "polars", "DataFrame"):
        _native.write_table(name, _columns(array), bool(overwrite))
        return
    if like is None and isinstance(array, Image | LazyImage | Deferred) and array._outline[2]:
        like = array
    if like is not None and not isinstance(like, Placed):
        raise TypeError(f"like: it is of type {type(like).__name__}; pass an image from voxlane.read or voxlane.open")
    if not isinstance(array, Image):
        _native.check_spares(name, _origins.files_of(array), False)
    source = array._source if isinstance(array, Placed) else host_input("array", _dispatch.operand("array", array).data)
    if axes is None and name.lower().endswith((".png", ".jpg", ".jpeg")):
        is_colour = like is None and tuple(source.shape[2:]) in [(3,), (4,)]
        axes = "yxc" if is_colour else "yx" if len(source.shape) == 2 and "c" not in getattr(like, "axes", "") else None
    geometry = _native.to_write(
        source.shape,
        None if like is None else like._outline,
        None if axes is None else _arguments.text("axes", axes),
        None if spacing is None else _arguments.numbers("spacing", spacing),
        None if unit is None else _arguments.text("unit", unit),
    )
    target = Target(
        name,
        bool(overwrite),
        bool(resume),
        None if compress is None else bool(compress),
        None if dtype is None else _arguments.dtype("dtype", dtype).name,
        bool(lossy),
        _options.levels(levels),
    )
    given = {"device": device, "threads": threads, "memory": memory, "progress": progress}
    limits = {name: own for name, own in given.items() if own is not None}
    limits = {**array._limits, **limits} if isinstance(source, Chained) else limits | {"device": "cpu"}
    _native.write(source, geometry, target, _options.settings(limits))
