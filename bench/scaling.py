"""Whether ten times the data takes at most twelve times as long."""

from collections.abc import Callable
from functools import partial
from typing import Any

import voxlane as vl

from . import samples
from .timing import Backend

LIMIT = 12


def jobs() -> list[tuple[str, tuple[int, ...], str, Callable[..., object]]]:
    """Each has a name, the smaller shape, whose first axis grows, a type and a call."""
    sweep = vl.Remap.polar((64, 512), (150, 150))
    chain = vl.Pipeline().gaussian(1.0).threshold(100).blobs(keep=1)
    return [
        ("local mean, r = 5", (256, 256, 256), "i16", partial(vl.local, stat="mean", radius=5)),
        ("local median, r = 2", (256, 256, 256), "i16", partial(vl.local, stat="median", radius=2)),
        ("reduce median, longer columns", (8192, 2048), "f32", partial(vl.reduce, stat="median", axis=0)),
        ("reduce median, more columns", (8192, 2048), "f32", partial(vl.reduce, stat="median", axis=1)),
        ("reduce std, longer columns", (8192, 2048), "f32", partial(vl.reduce, stat="std", axis=0)),
        ("regions mean and median", (4096, 4096), "i16", partial(vl.regions, stat=["mean", "median"], grid=32)),
        ("scatter max", (512, 64, 512), "f32", partial(sweep.scatter, stat="max")),
        ("gaussian, sigma 1.6", (4096, 4096), "f32", partial(vl.gaussian, sigma=1.6)),
        ("blob chain", (1024, 128, 128), "i16", chain.run),
    ]


def report(backend: Backend) -> None:
    print("\n| Work | Time, ms | With ten times the data | Ratio |\n| --- | ---: | ---: | ---: |")
    for name, shape, dtype, call in jobs():
        small = samples.smooth(backend.xp, shape, dtype)
        inputs: list[Any] = [small, backend.xp.concatenate([small] * 10)]
        short, long = (1e3 * backend.seconds(partial(call, values, device=backend.name), 2) for values in inputs)
        mark = f", over {LIMIT}" if long > LIMIT * short else ""
        print(f"| {name} | {short:.3g} | {long:.4g} | {long / short:.1f}{mark} |", flush=True)
