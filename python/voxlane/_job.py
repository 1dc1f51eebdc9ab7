"""What a job is to the code that runs it on arrays, images, Dask and xarray. That code knows no job's rules."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from . import _native
from ._meta import Along, Meta, Outline

Origin: TypeAlias = tuple[int | None, str | None, tuple[int, int] | None]
"""Where an axis of a result comes from: an axis of the input, or else a new one's name. Unless it is new or collapsed,
the input's index at its first, and the step to the next."""

Placement: TypeAlias = tuple[Meta | None, Sequence[Origin], bool]
"""A result's geometry if the input has one, the origin of each axis, and whether its values keep their unit."""


class Plan(Protocol):
    """A job that is checked against the outlines of its arrays."""

    meta: Meta
    """The input's, with the axes that the job takes it to have."""
    order: Sequence[int]
    """The input's axes, with those of a frame or a region last."""
    halo: Sequence[int | None]
    """How far a result depends on the input along each axis; None if on all of it."""
    wraps: bool
    """Whether a halo goes on at the opposite edge."""
    outputs: Sequence[tuple[Sequence[int], str]]
    """The shape and type of each result that is an array. Without any, it gives a table or features."""
    placements: Sequence[Placement]
    frames: Sequence[int] | None
    """If it gives features, the lengths of the axes that count frames."""
    lattice: Any
    """For a table of regions, where their voxels lie."""
    needs_dense_outputs: bool
    warnings: Sequence[str]

    def alignment(self, name: str) -> Sequence[Along]:
        """How a mask or its kin lies on the input."""

    def on_array(self, array: Any, outputs: list[Any], settings: _native.Settings) -> None:
        """As :meth:`run`, for a bare array alone and outputs that are new arrays, by a shorter way."""

    def on_gpu_array(self, queue: Any, array: Any, empty: Callable[..., Any], settings: _native.Settings) -> list[Any]:
        """The same for the description of one on a GPU. It gives the outputs, which ``empty`` makes."""

    def run(self, inputs: dict[str, Any], outputs: list[Any], settings: _native.Settings) -> Any:
        """Fill the outputs, and give any other results."""

    def run_on_gpu(self, queue: Any, inputs: dict[str, Any], outputs: list[Any], settings: _native.Settings) -> Any:
        """The same for descriptions of arrays on a GPU."""

    def name_columns(self, rows: list[tuple[str, Any]]) -> Any:
        """Finish a table that was joined from those of the input's parts."""


class Job(Protocol):
    """A job's own arguments. It can be pickled."""

    def plan(self, outlines: dict[str, Outline], settings: _native.Settings, /) -> Plan:
        """``outlines`` has ``input`` first, and then any ``mask``, ``labels``, ``weights`` and ``index``."""


class NativeJob(NamedTuple):
    """One of the extension's jobs."""

    make: Callable[..., _native.Job]
    arguments: tuple[Any, ...]

    def plan(self, outlines: dict[str, Outline], settings: _native.Settings, /) -> Plan:
        return self.make(*self.arguments).plan(outlines, settings)
