"""Bead tracking beside MagTrack: speed, and errors on the same simulated 8-bit frames."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

from . import frames
from .timing import Backend, Contender, on_host, optional

WINDOW, DISTINCT, PHOTONS = 128, 500, 1000
DRIFT = 0.25
DEPTHS = np.linspace(2, 8, 61)


def _magtrack(xp: Any, stack: Any) -> tuple[Callable[[Any], Any], Callable[[Any], Any]] | None:
    """A function that gives frames MagTrack's type and layout, and one that finds y, x and z in those."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not (magtrack := optional("magtrack")):
            return None

    def arrange(images: Any) -> Any:
        return np.ascontiguousarray(images.transpose(1, 2, 0), "f4")

    table = xp.asarray(np.vstack([DEPTHS, magtrack.stack_to_xyzp(arrange(stack))[3]]))

    def track(images: Any) -> Any:
        x, y, z, _ = magtrack.stack_to_xyzp(images, table)
        return np.column_stack([on_host(y), on_host(x), on_host(z)])

    return lambda images: xp.asarray(arrange(images)), track


def _positions(table: dict[str, Any]) -> Any:
    return np.column_stack([table[axis] for axis in "yxz"])


def _print_errors(found: dict[str, Any], truth: Any) -> None:
    """A constant offset, which may be a convention, is shown apart from the scatter around it."""
    print("\n| Error, as std (mean) | y, pixels | x, pixels | z, nm | Lost |\n| --- | ---: | ---: | ---: | ---: |")
    for name, positions in found.items():
        errors = (positions - truth) * [1, 1, 1000]
        kept = errors[np.isfinite(errors).all(1)]
        cells = " | ".join(f"{column.std():.3g} ({column.mean():+.2g})" for column in kept.T)
        print(f"| {name} | {cells} | {len(errors) - len(kept)} of {len(errors)} |", flush=True)


def report(backend: Backend) -> bool:
    count, part = (8000, 250) if backend.name == "cpu" else (60_000, 4000)
    shape, middle = (WINDOW, WINDOW), WINDOW // 2
    stack = vl.simulate_beads(shape, [[(middle, middle, z)] for z in DEPTHS], None)
    truth = np.random.default_rng(0).uniform(
        [middle - 4, middle - 4, 2.5], [middle + 4, middle + 4, 7.5], (DISTINCT, 3)
    )
    images = vl.simulate_beads(shape, truth[:, None], PHOTONS)
    calibration = vl.BeadCalibration(stack, DEPTHS)

    def ours(images: Any, follow: bool = False) -> Any:
        return vl.track_beads(images, (middle, middle), calibration=calibration, follow=follow, device=backend.name)

    found, peers = {"Voxlane": _positions(ours(images))}, []

    if magtrack := _magtrack(backend.xp, stack):
        arrange, track = magtrack
        # It is timed on frames that already have its type and layout.
        arranged = arrange(frames.repeated(np, images, part))
        peers.append(Contender("MagTrack", lambda _: track(arranged), (slice(part),)))

    def agrees(theirs: Any, table: Any) -> bool:
        difference = theirs - _positions(table)
        return bool((np.nanmedian(abs(difference), 0) < 0.2).all())

    frames.heading()
    name = f"beads, {count} of {WINDOW}x{WINDOW} u8, {len(DEPTHS)} depths"
    agreed = frames.run(backend, frames.Race(name, frames.repeated(backend.xp, images, count), ours, peers, agrees))

    # The bead goes to and fro, so that the film can be repeated.
    truth_drifting = truth + np.outer(abs(np.arange(DISTINCT) - DISTINCT // 2) - DISTINCT // 2, [0, -DRIFT, 0])
    wide = vl.simulate_beads((WINDOW, WINDOW + int(DRIFT * DISTINCT / 2)), truth_drifting[:, None], PHOTONS)
    following = partial(ours, follow=True)
    name = f"the same, following a drift of {DRIFT} pixels a frame"
    frames.run(backend, frames.Race(name, frames.repeated(backend.xp, wide, count), following, [], agrees))
    if magtrack and agreed:
        found["MagTrack"] = track(arrange(images))
    _print_errors(found, truth)
    return agreed
