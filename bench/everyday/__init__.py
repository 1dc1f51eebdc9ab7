"""The calls that people try first, on shapes that are drawn afresh, beside the strongest peers, worst first."""

import itertools
import time
from functools import partial
from typing import NamedTuple

import numpy as np

from ..timing import Backend, Wanted, on_host
from . import objects, registration
from .calls import Call, calls


class Outcome(NamedTuple):
    ratio: float
    """The best peer's time over Voxlane's."""
    name: str
    shape: tuple[int, ...]
    seconds: float
    peer: str
    floor: float
    """The seconds to read the input and write the result once."""

    @property
    def target(self) -> float:
        """The least ratio that is good enough: more where the peer is far from the floor."""
        return 2.0 if self.ratio * self.seconds > 4 * self.floor else 0.9


def _measure(backend: Backend, call: Call) -> Outcome | None:
    """None if a peer disagrees."""
    noise = backend.xp.random.default_rng().random(call.shape, dtype=np.float32)
    values = (noise * (1 if call.dtype[0] == "f" else np.iinfo(call.dtype).max)).astype(call.dtype)
    source, times = call.prepare(values), {}
    # The threads of some peers spin on after their work.
    time.sleep(0.2 if backend.name == "cpu" else 0)
    seconds = backend.seconds(partial(call.ours, source), 0.1, 200)
    part = call.prepare(values[call.part].copy()) if call.part else source
    expected = on_host(call.result(call.ours(part)))
    for peer, work in call.peers.items():
        theirs, ours = (call.compared(own[call.margin]) for own in (on_host(call.result(work(part))), expected))
        if np.shape(theirs) != np.shape(ours) or not np.allclose(theirs, ours, 2e-3, call.slack):
            print(f"{call.name}: {peer} DISAGREES with Voxlane")
            return None
        times[peer] = backend.seconds(partial(work, part), 0.1, 200) * values.size / values[call.part].size
    best = min(times, key=times.__getitem__)
    moved = values.nbytes + expected.nbytes * values.size / values[call.part].size
    return Outcome(times[best] / seconds, call.name, call.shape, seconds, best, moved / backend.copy_rate)


def report(backend: Backend, wanted: Wanted) -> tuple[list[Outcome], bool]:
    """Print the rows by their ratio. Gives them, and whether every peer agreed."""
    every = itertools.chain(calls(backend), objects.calls(backend), registration.calls(backend))
    found = [_measure(backend, call) for call in every if call.peers and wanted(f"everyday {call.name}")]
    rows = sorted(row for row in found if row)
    if rows:
        print("\n| Call | Shape | Time, ms | Best peer | Ratio | Target | Share of the floor |")
        print("| --- | --- | ---: | --- | ---: | ---: | ---: |")
    for row in rows:
        cells = [row.name, "x".join(map(str, row.shape)), f"{1e3 * row.seconds:.3g}", row.peer, f"{row.ratio:.2f}"]
        print(f"| {' | '.join(cells)} | {row.target} | {row.floor / row.seconds:.0%} |", flush=True)
    return rows, all(found)
