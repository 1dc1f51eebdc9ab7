"""Positions joined into trajectories."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _native
from ._carried import check_plain, is_a


def _names(name: str, value: str | Sequence[str] | None) -> list[str] | None:
    return None if value is None else [_arguments.text(name, one) for one in _arguments.listed(value)]


def _values(name: str, column: Any) -> NDArray[Any]:
    """With NaN for what is missing."""
    if isinstance(column, np.ma.MaskedArray) and column.dtype.kind in "biuf":
        return np.asarray(np.ma.filled(column.astype(float), np.nan))
    if is_a(column, "pandas", "Series") and column.dtype.kind in "biuf" and column.hasnans:
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    check_plain(name, column)
    values = np.asarray(column)
    return values.astype(values.dtype.newbyteorder("="), copy=False) if values.dtype.kind in "iuf" else values


class _Film:
    """Links the parts of one film."""

    def __init__(self, linker: _native.Linker) -> None:
        self._linker = linker
        self._numbers: dict[str, int] = {}

    def _numbered(self, values: NDArray[Any]) -> NDArray[Any]:
        """A number for each text, in the order in which they come."""
        if values.dtype.kind in "biuf":
            return values
        return np.array([self._numbers.setdefault(str(one), len(self._numbers)) for one in values], np.int64)

    def link(self, table: Any) -> Any:
        is_pandas, is_polars = is_a(table, "pandas", "DataFrame"), is_a(table, "polars", "DataFrame")
        if not (is_pandas or is_polars or isinstance(table, Mapping)):
            raise TypeError(f"table: it is of type {type(table).__name__}; pass a dict of columns or a DataFrame")
        pairs = [(name, table[name]) for name in table.columns] if is_polars else list(table.items())
        if is_pandas:
            levels = [name for name in table.index.names if name is not None and name not in table]
            pairs += [(name, table.index.get_level_values(name)) for name in levels]
        given = {str(name): column for name, column in pairs}
        kinds = [(name, _kind(column)) for name, column in given.items()]
        needed = [(name, self._numbered(_values(name, given[name]))) for name in self._linker.needs(kinds)]
        particles = np.asarray(self._linker.push(needed))
        if is_pandas:
            return table.assign(particle=particles)
        return table.with_columns(particle=particles) if is_polars else {**table, "particle": particles}


def _kind(column: Any) -> str:
    """NumPy's letter for it."""
    return getattr(getattr(column, "dtype", None), "kind", None) or np.asarray(column).dtype.kind


def link(
    table: Any,
    max_distance: float | Sequence[float],
    gap: int = 0,
    *,
    columns: str | Sequence[str] | None = None,
    time: str | None = None,
    by: str | Sequence[str] | None = None,
) -> Any:
    """Link positions into trajectories, with the least total squared displacement from each frame to the next.

    Args:
        table: The positions, as a dict of columns or a DataFrame with its rows in any order. It may also be an iterator
            of such tables, each of which holds whole frames that follow those of the table before.
        max_distance: The longest step between frames, in the unit of the positions. Give one value, or one for each
            axis.
        gap: For how many consecutive frames a particle may be missing. trackpy calls this ``memory``.
        columns: The names of the columns that hold the positions. The default is ``y`` and ``x``, with ``z`` if there
            is one, or else the columns of a centroid.
        time: The name of the column that numbers the frames. The default is ``frame``, or ``t`` in a table with
            channels or planes.
        by: Rows that differ in these columns are never linked. The default is ``c`` and ``file``, if the table has
            them.

    Returns:
        A table of the same kind and order with the further column ``particle``, or an iterator of such tables.
        Particles are numbered from 0 as they appear. A row without a finite position gets -1.

    Raises:
        ValueError: An argument has a wrong value, or a frame is too crowded for ``max_distance``.
        TypeError: An argument has a wrong type.

    Examples:
        >>> import voxlane as vl
        >>> vl.link({"frame": [0, 0, 1, 1], "y": [5, 20, 21, 4], "x": [5, 5, 5, 5]}, max_distance=3)["particle"]
        array([0, 1, 1, 0])
    """
    linker = _native.Linker(
        _arguments.numbers("max_distance", max_distance),
        _arguments.integer("gap", gap, 0),
        _names("columns", columns),
        None if time is None else _arguments.text("time", time),
        _names("by", by),
    )
    film = _Film(linker)
    return map(film.link, table) if isinstance(table, Iterator) else film.link(table)
