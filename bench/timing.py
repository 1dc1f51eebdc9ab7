"""Checking, timing and printing the rows of a benchmark."""

import importlib
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


def optional(name: str) -> Any:
    """A peer's module, or None if it is not installed."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


class Backend:
    """A device, its array library, and its clock."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.xp: Any = np if name == "cpu" else importlib.import_module("cupy")
        source = self.xp.ones(2**28 if name == "cpu" else 2**30, "u1")
        target = source.copy()
        self.copy_rate = 2 * source.nbytes / self.seconds(lambda: self.xp.copyto(target, source))

    def seconds(self, work: Callable[[], object]) -> float:
        """The median of up to 15 warm runs within about a second, each until its result is complete."""
        times: list[float] = []
        while len(times) < 3 or (len(times) < 16 and sum(times[1:]) < 1):
            start = time.perf_counter()
            work()
            if self.name != "cpu":
                self.xp.cuda.get_current_stream().synchronize()
            times.append(time.perf_counter() - start)
        return statistics.median(times[1:])


@dataclass
class Contender:
    """One way to do a row's work on an input."""

    name: str
    run: Callable[[Any], Any]
    # The part of the input that it is timed on, as slow peers would take hours on all of it.
    part: tuple[slice, ...] = ()


@dataclass
class Row:
    name: str
    # The slowest of these counts, for Voxlane and for each peer.
    inputs: list[Any]
    ours: Contender
    peers: list[Contender]
    # Whether a peer's result on its part of an input agrees with Voxlane's on that part.
    agrees: Callable[[Any, Any], bool]
    # Read and written once, for each element.
    bytes_moved: int


def _rate(backend: Backend, row: Row, contender: Contender) -> float:
    def on(values: Any) -> float:
        return float(values.size) / backend.seconds(lambda: contender.run(values))

    return min(on(values[contender.part].copy()) for values in row.inputs)


def report(backend: Backend, rows: Iterable[Row]) -> bool:
    """Print a Markdown table, and tell whether every peer agreed."""
    unit, scale = ("M", 1e6) if backend.name == "cpu" else ("G", 1e9)
    print(f"| Work | Time, ms | {unit}voxel/s | Best peer | Its {unit}voxel/s | Ratio | Share of the floor |")
    print("| --- | ---: | ---: | --- | ---: | ---: | ---: |")
    agreed = True
    for row in rows:
        rates = {}
        for peer in row.peers:
            parts = [values[peer.part].copy() for values in row.inputs]
            if all(row.agrees(peer.run(part), row.ours.run(part)) for part in parts):
                rates[peer.name] = _rate(backend, row, peer)
            else:
                print(f"{row.name}: {peer.name} DISAGREES with Voxlane")
                agreed = False
        ours = _rate(backend, row, row.ours)
        best = max(rates, key=rates.__getitem__, default=None)
        versus = f"{best} | {rates[best] / scale:.3g} | {ours / rates[best]:.1f}" if best else "none installed | |"
        time_ms, share = 1e3 * row.inputs[0][row.ours.part].size / ours, ours * row.bytes_moved / backend.copy_rate
        print(f"| {row.name} | {time_ms:.4g} | {ours / scale:.4g} | {versus} | {share:.1%} |", flush=True)
    return agreed
