"""The arguments of texture, which ``local`` and ``regions`` share."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, get_args

from . import _arguments, _native
from ._job import Plan
from ._meta import Outline

Family: TypeAlias = Literal["glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
_FAMILIES = get_args(Family)


class Keywords(TypedDict, total=False):
    bin_start: float | None
    bins: int | None
    distance: int | None
    merge_directions: bool


class Texture(NamedTuple):
    bin_start: float | None = None
    bins: int | None = None
    distance: int | None = None
    merge_directions: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Texture":
        start, bins, distance = options.get("bin_start"), options.get("bins"), options.get("distance")
        if not isinstance(merges := options.get("merge_directions", False), bool):
            raise TypeError(f"merge_directions: {merges!r} is of the wrong type; pass True or False")
        return cls(
            None if start is None else _arguments.number("bin_start", start),
            None if bins is None else _arguments.integer("bins", bins, 1),
            None if distance is None else _arguments.integer("distance", distance, 1),
            merges,
        )


class MapsJob(NamedTuple):
    """A job of ``local`` with texture."""

    arguments: tuple[Any, ...]
    texture: Texture
    range: tuple[float, float] | None = None
    """For parts of an image, the least and the greatest value under the mask of the whole."""

    def plan(self, outlines: dict[str, Outline], settings: _native.Settings, /) -> Plan:
        return _native.local_job(*self.arguments, (self.texture, self.range)).plan(outlines, settings)


def names(stat: object) -> list[str]:
    """The distinct names of the statistics, with those of its features in place of a family's."""
    return _native.spell_out(_arguments.stats(stat))


def is_among(names: list[str], options: Mapping[str, Any]) -> bool:
    """Whether a call has any feature or keyword of texture."""
    return any(name.startswith(_FAMILIES) for name in names) or not Keywords.__optional_keys__.isdisjoint(options)
