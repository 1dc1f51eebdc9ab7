"""Checking, timing and printing the rows of a benchmark."""

import importlib
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Wanted: TypeAlias = Callable[[str], bool]
"""Whether the row of this name is to be run."""


def optional(name: str) -> Any:
    """A peer's module, or None if it is not installed."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def on_host(array: Any) -> Any:
    """A result of NumPy, CuPy or PyTorch as a NumPy array."""
    return np.asarray(array.get() if hasattr(array, "get") else array.cpu() if hasattr(array, "cpu") else array)


class Backend:
    """A device, its array library, and its clock."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.xp: Any = np if name == "cpu" else importlib.import_module("cupy")
        source = self.xp.ones(2**28 if name == "cpu" else 2**30, "u1")
        target = source.copy()
        self.unit, self.scale = ("M", 1e6) if name == "cpu" else ("G", 1e9)
        self.copy_rate = 2 * source.nbytes / self.seconds(lambda: self.xp.copyto(target, source))

    def seconds(self, work: Callable[[], object], budget: float = 1.0, most: int = 15) -> float:
        """The median of at ``most`` so many warm runs in about ``budget`` seconds, each until its result is there."""
        times: list[float] = []
        while len(times) < 3 or (len(times) <= most and sum(times[1:]) < budget):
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
    # The call of Voxlane that it must agree with, if its result is defined otherwise than that of the timed one.
    reference: Callable[[Any], Any] | None = None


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
    bytes_moved: float
    # How many windows hold an element, on average. Each time counts.
    visits: float = 1.0


def _rate(backend: Backend, row: Row, contender: Contender) -> float:
    budget = 1.0 if backend.name == "cpu" else 0.15

    def on(values: Any) -> float:
        return row.visits * float(values.size) / backend.seconds(lambda: contender.run(values), budget)

    return min(on(values[contender.part].copy()) for values in row.inputs)


def _fault(row: Row, peer: Contender) -> str | None:
    """Why a peer cannot be timed on this row."""
    for values in row.inputs:
        part = values[peer.part].copy()
        ours = (peer.reference or row.ours.run)(part)
        try:
            if not row.agrees(peer.run(part), ours):
                return "DISAGREES with Voxlane"
        except Exception as error:
            return f"FAILED with {error!r}"
    return None


def report(backend: Backend, rows: Iterable[Row]) -> bool:
    """Print a Markdown table if there are rows, and tell whether every peer agreed."""
    unit, scale, agreed = f"{backend.unit}voxel/s", backend.scale, True
    for number, row in enumerate(rows):
        if number == 0:
            print(
                f"\n| Work | Time, ms | {unit} | Best peer | Its {unit} | Ratio | Share of the floor | Other ratios |"
            )
            print("| --- | ---: | ---: | --- | ---: | ---: | ---: | --- |")
        rates = {}
        for peer in row.peers:
            if fault := _fault(row, peer):
                print(f"{row.name}: {peer.name} {fault}")
                agreed = False
            else:
                rates[peer.name] = _rate(backend, row, peer)
        ours = _rate(backend, row, row.ours)
        best, *rest = sorted(rates, key=rates.__getitem__, reverse=True) or [""]
        versus = f"{best} | {rates[best] / scale:.3g} | {ours / rates[best]:.1f}" if best else "none installed | |"
        others = ", ".join(f"{name} {ours / rates[name]:.1f}" for name in rest)
        time_ms = 1e3 * row.visits * row.inputs[0][row.ours.part].size / ours
        share = ours / row.visits * row.bytes_moved / backend.copy_rate
        print(f"| {row.name} | {time_ms:.4g} | {ours / scale:.4g} | {versus} | {share:.1%} | {others} |", flush=True)
    return agreed
