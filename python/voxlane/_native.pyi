import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

_Described: TypeAlias = tuple[int, str, Sequence[int], Sequence[int], bool]
_Geometry: TypeAlias = tuple[str, Sequence[float], str | None, str | None, list[list[float]] | None, str | None]
_Path: TypeAlias = str | os.PathLike[str]
_Input: TypeAlias = Dataset | _Described
_Queue: TypeAlias = tuple[int, int, bool]
_Rules: TypeAlias = tuple[str, int, str, float | None, float | None]
_Boxes: TypeAlias = _Described | tuple[list[int], list[int]]

VERSION: str

def add_library_roots(roots: list[str]) -> None: ...
def command(arguments: list[str]) -> int: ...
def devices() -> list[tuple[str, bool, str]]: ...
def read_boxes(path: _Path) -> HostArray: ...
def write(input: _Input, target: object, settings: Settings) -> None: ...
def write_table(path: _Path, columns: list[tuple[str, _Described]], overwrite: bool) -> None: ...

class Borrowed:
    def __init__(self, capsule: object) -> None: ...
    def describe(self) -> _Described: ...

class DeviceArray:
    def __init__(self, ordinal: int, shape: Sequence[int], dtype: str) -> None: ...

class HostArray:
    @property
    def __array_interface__(self) -> dict[str, Any]: ...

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

class Job:
    def results(self, shape: Sequence[int], dtype: str) -> tuple[list[int], list[str]]: ...
    def run(self, input: _Input, mask: _Input | None, outputs: list[object], settings: Settings) -> None: ...
    def run_on_gpu(
        self, queue: _Queue, input: _Described, mask: _Described | None, outputs: list[_Described], settings: Settings
    ) -> None: ...

def local_job(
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
) -> Job: ...
def reduce_job(stats: list[str], axes: list[int] | None, keepdims_of: Sequence[int] | None, rules: _Rules) -> Job: ...

class RegionsJob:
    def __init__(self, features: list[str], spacing: list[float] | None, rules: _Rules) -> None: ...
    def run(
        self, input: _Input, mask: _Input | None, by: tuple[_Input | None, _Boxes | None], settings: Settings
    ) -> list[tuple[str, HostArray]]: ...
    def run_on_gpu(
        self,
        queue: _Queue,
        input: _Described,
        mask: _Described | None,
        by: tuple[_Described | None, _Boxes | None],
        settings: Settings,
    ) -> list[tuple[str, HostArray]]: ...
