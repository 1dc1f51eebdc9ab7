"""Inputs that are made on the device that uses them."""

import math
from functools import lru_cache
from typing import Any

TYPES = {"f32": "float32", "i16": "int16"}


@lru_cache(maxsize=1)
def _normal(xp: Any, size: int) -> Any:
    return xp.random.default_rng(0).standard_normal(size, dtype=xp.float32)


def noise(xp: Any, shape: tuple[int, ...], dtype: str) -> Any:
    """Normal noise of f32, or its lowest bits, which are uniform over the whole range of i16."""
    normal = _normal(xp, math.prod(shape))
    return (normal if dtype == "f32" else normal.view(xp.int16)[::2].copy()).reshape(shape)


def smooth(xp: Any, shape: tuple[int, ...], dtype: str) -> Any:
    """Waves with a little noise."""
    down = xp.arange(shape[0], dtype=xp.float32).reshape(-1, 1)
    across = xp.arange(math.prod(shape[1:]), dtype=xp.float32)
    waves = (xp.sin(down / 17) * 900 * xp.cos(across / 23)).reshape(shape)
    return (waves + noise(xp, shape, "f32") * 20).astype(TYPES[dtype])


def both(xp: Any, shape: tuple[int, ...], dtype: str) -> list[Any]:
    return [noise(xp, shape, dtype), smooth(xp, shape, dtype)]
