import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

_Described: TypeAlias = tuple[int, str, Sequence[int], Sequence[int], bool]
_Geometry: TypeAlias = tuple[str, Sequence[float], str | None, str | None, list[list[float]] | None, str | None]
_Path: TypeAlias = str | os.PathLike[str]

VERSION: str

def add_library_roots(roots: list[str]) -> None: ...
def command(arguments: list[str]) -> int: ...
def devices() -> list[tuple[str, bool, str]]: ...
def write(input: Dataset | _Described, target: object, settings: Settings) -> None: ...
def write_table(path: _Path, columns: list[tuple[str, _Described]], overwrite: bool) -> None: ...

class Borrowed:
    def __init__(self, capsule: object) -> None: ...
    def describe(self) -> _Described: ...

class DeviceArray:
    def __init__(self, ordinal: int, shape: Sequence[int], dtype: str) -> None: ...

class Dataset:
    shape: list[int]
    dtype: str
    format: str
    geometry: _Geometry
    def __init__(self, path: _Path, raw: tuple[list[int], str, int, bool] | None) -> None: ...
    def read(self, start: Sequence[int], into: _Described) -> None: ...

class Settings:
    def __init__(
        self, device: str, threads: int | None, memory: str | None, progress: Callable[[int, int], object] | None
    ) -> None: ...

class LocalJob:
    def __init__(
        self,
        stats: list[str],
        kind: str,
        window: Any,
        axes: list[int] | None,
        spacing: list[float],
        border: str,
        cval: float,
        nan: str,
        ddof: int,
        method: str,
        fill: float | None,
    ) -> None: ...
    def result_types(self, shape: Sequence[int], dtype: str) -> list[str]: ...
    def run(
        self, input: Dataset | _Described, mask: Dataset | _Described | None, outputs: list[object], settings: Settings
    ) -> None: ...
    def run_on_gpu(
        self,
        queue: tuple[int, int, bool],
        input: _Described,
        mask: _Described | None,
        outputs: list[_Described],
        settings: Settings,
    ) -> None: ...
