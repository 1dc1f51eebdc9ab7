"""Chains of steps on every frame. Each time includes bringing the table to host memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

from . import frame_peers
from .timing import Backend, Contender, Wanted, optional

SERIAL = """#include <math.h>

static void smooth(const float *in, int height, int width, float *out) {
    for (int y = 1; y < height - 1; y++)
        for (int x = 1; x < width - 1; x++) {
            const float *at = in + y * width + x;
            out[(y - 1) * (width - 2) + x - 1] = (4 * at[0] + at[-1] + at[1] + at[-width] + at[width]) / 8;
        }
}

static float level(const float *image, int count, float k) {
    float sum = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        sum += image[i];
        squares += image[i] * image[i];
    }
    float mean = sum / count;
    return mean + k * sqrtf(squares / count - mean * mean);
}

static void locate(const float *image, int height, int width, float level, float *out) {
    float mass = 0, down = 0, across = 0;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            float weight = image[y * width + x] - level;
            if (weight > 0) {
                mass += weight;
                down += weight * y;
                across += weight * x;
            }
        }
    out[0] = 1 + down / mass;
    out[1] = 1 + across / mass;
}

void frame(const float *pixels, int height, int width, const float *params, float *out) {
    float smoothed[126 * 126];
    smooth(pixels, height, width, smoothed);
    locate(smoothed, height - 2, width - 2, level(smoothed, (height - 2) * (width - 2), params[0]), out);
}
"""


@dataclass
class Race:
    """Voxlane and its peers on the same frames."""

    name: str
    frames: Any
    ours: Callable[[Any], Any]
    peers: list[Contender]
    agrees: Callable[[Any, Any], bool]


def spots(count: int, side: int, specks: float = 0) -> Any:
    """In each frame of u8 one wandering ellipse on noise, and small blobs around this share of the pixels."""
    random, scale = np.random.default_rng(0), side / 128
    y, x = (np.arange(side) / scale - random.uniform(40, 88, (2, count, 1))).astype("f4")
    frames = 20 + 150 * np.exp(-(y**2) / 50)[:, :, None] * np.exp(-(x**2) / 120)[:, None, :]
    frames += 25 * random.random(frames.shape, "f4")
    if specks:
        frames[(random.random((count, side // 2, side // 2)) < specks).repeat(2, 1).repeat(2, 2)] = 200
    return frames.astype("u1")


def repeated(xp: Any, frames: Any, count: int) -> Any:
    """``count`` frames on the device, each in memory of its own."""
    part, whole = xp.asarray(frames), xp.empty((count, *frames.shape[1:]), frames.dtype)
    for start in range(0, count, len(part)):
        whole[start : start + len(part)] = part[: count - start]
    return whole


def _blob_race(backend: Backend, name: str, frames: Any, part: int) -> Race:
    background, peers = np.full(frames.shape[1:], 32, "f4"), []
    chain = vl.Pipeline().subtract(background).gaussian(1).threshold(frame_peers.LEVEL).blobs(keep=1)
    if backend.name == "cpu" and (cv2 := optional("cv2")):
        ways = {"OpenCV in a loop": frame_peers.opencv_loop, "OpenCV, a loop a core": frame_peers.opencv_threads}
        peers = [Contender(way, partial(run, cv2, background), (slice(part),)) for way, run in ways.items()]
    elif backend.name != "cpu" and (ndimage := optional("cupyx.scipy.ndimage")):
        xp, there = backend.xp, backend.xp.asarray(background)
        peers = [
            Contender("CuPy", lambda some: frame_peers.batched(xp, ndimage, there, xp.asarray(some)), (slice(part),))
        ]
    return Race(name, frames, partial(chain.run, device=backend.name), peers, frame_peers.agrees)


def _serial_race(backend: Backend, name: str, count: int) -> Race:
    chain, some = vl.Pipeline().c(SERIAL, ["y", "x"], [2]), spots(500, 128)

    def agrees(theirs: Any, ours: Any) -> bool:
        return all(np.allclose(theirs[axis], ours[axis], 0, 0.01) for axis in "yx")

    # The first frames are these, which are in host memory already.
    core = Contender("one core", lambda _: chain.run(some, device="cpu", threads=1), (slice(len(some)),))
    return Race(name, repeated(backend.xp, some, count), partial(chain.run, device=backend.name), [core], agrees)


def _races(backend: Backend, wanted: Wanted) -> Iterator[Race]:
    xp, is_cpu = backend.xp, backend.name == "cpu"
    count, part, large = (8000, 2000, 16) if is_cpu else (60_000, 4000, 128)
    for kind, specks in [("one blob", 0), ("about 60 blobs", 0.022)]:
        if wanted(name := f"frames blob chain, {count} of 128x128 u8, {kind} in each"):
            yield _blob_race(backend, name, repeated(xp, spots(500, 128, specks), count), part)
    if not is_cpu and wanted(name := f"frames blob chain, {count} of 128x128 u8 from host memory"):
        yield _blob_race(backend, name, repeated(np, spots(500, 128), count), part)
    if wanted(name := f"frames blob chain, {large} of 2048x2048 u8"):
        yield _blob_race(backend, name, repeated(xp, spots(4, 2048), large), 16)
    if wanted(name := f"frames serial C of three functions, {count} of 128x128 u8"):
        yield _serial_race(backend, name, count)


def heading() -> None:
    print("\n| Work | Time, ms | Frames/s | Best peer | Its frames/s | Ratio |")
    print("| --- | ---: | ---: | --- | ---: | ---: |")


def run(backend: Backend, race: Race) -> bool:
    """Print the row, and tell whether every peer agreed."""
    budget, rates = 1.0 if backend.name == "cpu" else 0.15, {}
    for peer in race.peers:
        part = race.frames[peer.part]
        ours = race.ours(part)
        try:
            if race.agrees(peer.run(part), ours):
                rates[peer.name] = len(part) / backend.seconds(partial(peer.run, part), budget)
            else:
                print(f"{race.name}: {peer.name} DISAGREES with Voxlane")
        except Exception as error:
            print(f"{race.name}: {peer.name} FAILED with {error!r}")
    seconds = backend.seconds(partial(race.ours, race.frames), budget)
    rate, best = len(race.frames) / seconds, max(rates, key=rates.__getitem__, default="")
    versus = f"{best} | {rates[best]:,.0f} | {rate / rates[best]:.1f}" if best else "none | |"
    print(f"| {race.name} | {1e3 * seconds:.4g} | {rate:,.0f} | {versus} |", flush=True)
    return len(rates) == len(race.peers)


def run_all(backend: Backend, races: Iterator[Race]) -> bool:
    """Print a table if there are races, and tell whether every peer agreed."""
    agreed = True
    for number, race in enumerate(races):
        if number == 0:
            heading()
        agreed &= run(backend, race)
    return agreed


def report(backend: Backend, wanted: Wanted) -> bool:
    return run_all(backend, _races(backend, wanted))
