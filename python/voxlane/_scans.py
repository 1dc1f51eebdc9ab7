"""One table from several scans."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arguments
from ._image import Placed


def _is_scan(value: Any) -> bool:
    return _arguments.is_path(value) or isinstance(value, Placed)


def _is_list_of(value: Any, test: Callable[[Any], bool]) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(test, value))


def named(array: Any, labels: Any) -> list[tuple[str, Any]] | None:
    """Each scan with its name, or None if ``array`` is a single input. A list of images alone is a stack."""
    if isinstance(array, Mapping):
        return [(str(name), own) for name, own in array.items()]
    if not _is_list_of(array, _is_scan) or not (
        any(map(_arguments.is_path, array)) or isinstance(labels, list | tuple)
    ):
        return None
    files = [[own] if _arguments.is_path(own) else own._source_files for own in array]
    return [(os.fsdecode(own[0]) if len(own) == 1 else str(number), array[number]) for number, own in enumerate(files)]


def one_each(name: str, value: Any, scans: list[tuple[str, Any]]) -> list[Any]:
    """From one for all, a list, or a dict by the scans' names."""
    if isinstance(value, Mapping):
        by_name = {str(key): own for key, own in value.items()}
        if missing := [key for key, _ in scans if key not in by_name]:
            raise ValueError(f"{name}: there is none for {missing[0]!r}; give one for each scan")
        return [by_name[key] for key, _ in scans]
    if not _is_list_of(value, lambda own: _is_scan(own) or hasattr(own, "shape")):
        return [value] * len(scans)
    if len(value) != len(scans):
        raise ValueError(f"{name}: there are {len(value)} for {len(scans)} scans; give one for each, or one for all")
    return list(value)


def about(name: str, measure: Callable[..., Any], *arguments: Any) -> Any:
    """The table of one scan, which an error names."""
    try:
        return measure(*arguments)
    except (ValueError, TypeError) as error:
        error.add_note(f"This is about the scan {name!r}.")
        raise


def joined(tables: list[tuple[str, dict[str, NDArray[Any]]]]) -> dict[str, NDArray[Any]]:
    """With the first column ``file``."""
    if not tables:
        raise ValueError("array: there is no scan; give at least one")
    first, columns = tables[0]
    for name, table in tables:
        if list(table) != list(columns):
            problem = f"{name!r} gives the columns {list(table)}, and {first!r} gives {list(columns)}"
            raise ValueError(f"array: {problem}; measure scans with other axes apart")
    files = np.repeat([name for name, _ in tables], [len(next(iter(table.values()))) for _, table in tables])
    return {"file": files} | {key: np.concatenate([table[key] for _, table in tables]) for key in columns}
