"""The arguments of sigma clipping, which ``reduce`` and ``regions`` share."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from . import _arguments


class Keywords(TypedDict, total=False):
    clip: float | Sequence[float] | None
    clip_spread: Literal["std", "mad"]
    clip_rounds: int | None


class Clip(NamedTuple):
    lower: float
    upper: float
    spread: str
    rounds: int | None


def of(options: Mapping[str, Any]) -> Clip | None:
    """None if the call does not clip."""
    if (clip := options.get("clip")) is None:
        for name in ("clip_spread", "clip_rounds"):
            if name in options:
                raise TypeError(f"{name}: {options[name]!r} was given without clip=; give that too, or leave it out")
        return None
    remedy = "pass a number of standard deviations such as 3, or the pair (lower, upper)"
    given = list(clip) if _arguments.is_sequence(clip) else [clip, clip]
    if any(isinstance(sigma, bool | np.bool_) for sigma in given):
        raise TypeError(f"clip: {clip!r} is of the wrong type; {remedy}")
    if len(given) != 2:
        raise ValueError(f"clip: {clip!r} is no pair; {remedy}")
    lower, upper = _arguments.numbers("clip", given)
    spread = _arguments.text("clip_spread", options.get("clip_spread", "std"))
    rounds = options.get("clip_rounds", 5)
    return Clip(lower, upper, spread, None if rounds is None else _arguments.integer("clip_rounds", rounds, 1))
