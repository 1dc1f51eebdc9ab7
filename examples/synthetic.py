"""Made-up data for the examples. Each function is seeded, and gives the data and then what is true of it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import voxlane as vl

Array: TypeAlias = NDArray[Any]
Table: TypeAlias = dict[str, Array]


def ellipsoid(shape: Sequence[int], center: Any, radii: Any, spacing: Any = 1) -> Array:
    """A mask of an ellipse or ellipsoid, whose centre and radii are in the unit of the spacing."""
    distance, axes = np.zeros(shape), np.broadcast(center, radii, spacing)
    for index, (middle, radius, step) in zip(np.indices(shape, sparse=True), axes, strict=True):
        distance += ((index * step - middle) / radius) ** 2
    return distance <= 1


def spots(shape: Sequence[int], centers: Array, sigma: Any, heights: Any = 1) -> Array:
    """A picture of Gaussian spots at the rows (y, x) of ``centers``."""
    y, x = (np.exp(-0.5 * ((np.arange(shape[axis])[:, None] - centers[:, axis]) / sigma) ** 2) for axis in (0, 1))
    return np.asarray((y * heights) @ x.T)


def lattice(first: int, stop: int, step: int) -> Array:
    """The points (y, x) of a square lattice."""
    return np.mgrid[first:stop:step, first:stop:step].reshape(2, -1).T


def grain(shape: Sequence[int], sigma: float, seed: int) -> Array:
    """Smoothed noise with a standard deviation of 1, whose correlation at a distance d is exp(-d² / 4 sigma²)."""
    smooth = vl.gaussian(np.random.default_rng(seed).normal(size=shape), sigma, border="wrap")
    return np.asarray(smooth / smooth.std())


def scene(side: int) -> Array:
    """A picture from 0 to 1 with patches of many sizes, for keypoints to be found in."""
    patches = (grain((side, side), 4, seed=1) > 0.3) + 0.7 * (grain((side, side), 8, seed=2) > 0)
    return vl.gaussian(0.1 + 0.45 * patches, 1)


def noisy_scan() -> tuple[vl.Image, Array]:
    """A scan of a ball with a cavity, with noise of 30 and 2% of wild voxels; and the scan without either."""
    random, shape, spacing = np.random.default_rng(0), (32, 80, 80), (2, 1, 1)
    clean = 100 + 200 * ellipsoid(shape, (32, 40, 40), 28, spacing) - 120 * ellipsoid(shape, (32, 34, 46), 10, spacing)
    noisy = np.where(random.random(shape) < 0.02, 1000, random.normal(clean, 30))
    return vl.Image(noisy.round().astype("i2"), "zyx", spacing, unit="mm"), clean


def uneven_field() -> tuple[vl.Image, Array, int]:
    """Equal cells under a lamp that is brighter on one side; their mask; and their height above the background."""
    shape, height = (144, 144), 200
    cells = np.any([ellipsoid(shape, center, 4) for center in lattice(12, 144, 24)], axis=0)
    lamp = 100 + spots(shape, np.array([[50, 130]]), 70, 500)
    noisy = np.random.default_rng(0).normal(lamp + height * cells, 3)
    return vl.Image(noisy.round().astype("u2"), "yx", (0.5, 0.5), unit="um"), cells, height


def two_grains() -> tuple[Array, Array, Array]:
    """Coarse grain within fine, both with a deviation of 100; labels; and the mean squared step between neighbours."""
    shape, sigmas = (128, 128), np.array([0.8, 2.0])
    labels = 1 + ellipsoid(shape, (64, 64), 42)
    image = 1000 + 100 * np.where(labels == 1, grain(shape, sigmas[0], seed=0), grain(shape, sigmas[1], seed=1))
    correlation = (np.exp(-1 / (4 * sigmas**2)) + np.exp(-2 / (4 * sigmas**2))) / 2  # straight and diagonal
    return image.round().astype("u2"), labels, 2 * 100**2 * (1 - correlation)


def two_dyes(path: str) -> tuple[Array, Array]:
    """Write a volume of three cells in two channels above an offset of 100. Give their labels and channel ratios."""
    shape, spacing, ratios = (16, 80, 80), (0.9, 0.5, 0.5), np.array([0.5, 1, 2])
    labels = np.zeros(shape, int)
    for label, center in enumerate([(7, 10, 11), (7, 16, 29), (7, 30, 15)], 1):
        labels[ellipsoid(shape, center, (6, 7, 8), spacing)] = label
    second = np.array([0, 400, 150, 200])[labels]
    photons = np.random.default_rng(0).poisson([second * np.r_[0, ratios][labels] + 100, second + 100])
    vl.write(path, photons.astype("u2"), axes="czyx", spacing=(1, *spacing), unit="um")
    return labels, ratios


def exposures() -> tuple[vl.Image, Array]:
    """25 exposures of stars, with noise of 5 and with cosmic rays; and the sky without either."""
    random = np.random.default_rng(0)
    sky = 100 + spots((80, 80), random.uniform(4, 76, (25, 2)), 1.3, random.uniform(8, 60, 25))
    stack = random.normal(sky, 5, (25, 80, 80))
    hits = random.random(stack.shape) < 0.002
    stack[hits] += random.uniform(200, 1500, hits.sum())
    return vl.Image(stack.astype("f4"), "tyx", (1, 1, 1)), sky


def labelled_cells() -> tuple[vl.Image, Array, Table]:
    """Nine elliptic cells; their labels; and their areas, lengths and brightness."""
    random, shape = np.random.default_rng(0), (120, 120)
    radii, means = random.uniform(4, 9.5, (9, 2)), random.uniform(200, 900, 9)
    labels = np.zeros(shape, int)
    for index, center in enumerate(lattice(10, 60, 20) + random.uniform(-0.4, 0.4, (9, 2))):
        labels[ellipsoid(shape, center, radii[index], 0.5)] = index + 1
    image = vl.Image(random.poisson(np.r_[0, means][labels]).astype("u2"), "yx", (0.5, 0.5), unit="um")
    return image, labels, {"area": np.pi * radii.prod(1), "length": 2 * radii.max(1), "mean": means}


def touching_nuclei() -> tuple[vl.Image, int]:
    """Round nuclei in clumps of one to three, and their number."""
    random, shape = np.random.default_rng(0), (144, 144)
    centers = []
    for index, middle in enumerate(lattice(24, 144, 48)):
        count, angle = (index + index // 3) % 3 + 1, random.uniform(0, np.pi)
        centers += list(middle + np.outer(14 * (np.arange(count) - (count - 1) / 2), [np.sin(angle), np.cos(angle)]))
    inside = np.any([ellipsoid(shape, center, 9) for center in centers], axis=0)
    return vl.Image(random.poisson(20 + 100 * inside).astype("u2"), "yx", (0.5, 0.5), unit="um"), len(centers)


def radar_sweep() -> tuple[Array, int]:
    """A sweep of 120 beams and 600 ranges with rain, and the number of its ships. Each is one sample of height 1."""
    random, ships = np.random.default_rng(0), 12
    sweep = (0.2 + 0.08 * grain((120, 600), 12, seed=0)).clip(0, 0.5).astype("f4")
    sweep[10 * np.arange(ships) + 3, random.integers(150, 580, ships)] = 1
    return sweep, ships


def swimmer() -> tuple[Array, Array]:
    """A film of an animal that swims over a patchy floor, and its (y, x) in each frame."""
    phase = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    path = np.c_[48 + 28 * np.sin(2 * phase), 48 + 36 * np.cos(phase)]
    film = 140 * scene(96) + np.array([spots((96, 96), place[None], 2.5, 100) for place in path])
    return np.random.default_rng(0).normal(film, 3).clip(0, 255).astype("u1"), path


def focus_series() -> tuple[Array, int]:
    """Frames from a sweep through the focus, and the number of the sharpest."""
    sharp, best = 255 * scene(96), 23
    return np.array([vl.gaussian(sharp, 0.3 + 0.25 * abs(i - best), dtype="u1") for i in range(40)]), best


def bleaching_camera(half_life: float) -> Iterator[Array]:
    """An endless run of frames of a cell that bleaches, with this half-life in frames, above an offset of 100."""
    random, light = np.random.default_rng(0), 800.0 * ellipsoid((64, 64), (32, 32), (16, 22))
    while True:
        yield random.poisson(100 + light).astype("u2")
        light *= 0.5 ** (1 / half_life)


def three_blobs() -> tuple[Array, Array, Array]:
    """Three Gaussian blobs in noise, their centres and their sigmas."""
    centers, sigmas = np.array([[24, 32], [32, 96], [88, 56]]), np.array([3, 6, 12])
    return np.random.default_rng(0).normal(spots((128, 128), centers, sigmas, 100), 5), centers, sigmas


def two_views(degrees: float, zoom: float) -> tuple[Array, Array, Array]:
    """A picture, a turned and magnified view of it, and the matrix from the first's (y, x, 1) to the second's."""
    whole, angle = scene(320), np.radians(degrees)
    turn = zoom * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    second = vl.warp(whole, np.c_[turn, 80 - turn @ [160, 160]], shape=(160, 160))
    return whole[80:240, 80:240], second, np.c_[turn, 80 - turn @ [80, 80]]


def drifting_film() -> tuple[vl.Image, Array]:
    """A film from a drifting stage, and how far the scene has moved in y and x since the first frame."""
    random, whole = np.random.default_rng(0), scene(220)
    drift = np.r_[[[0, 0]], random.normal((0.4, -0.7), 0.5, (19, 2)).cumsum(0)]
    frames = np.array([vl.warp(whole, np.c_[np.eye(2), shift - 30], shape=(160, 160)) for shift in drift])
    return vl.Image(random.poisson(2000 * frames).astype("u2"), "tyx", (1, 1, 1)), drift


def nuclei_volume() -> tuple[vl.Image, Table]:
    """A stack of 18 nuclei in touching pairs, in an uneven haze; and their centres and volumes in micrometres."""
    random, shape, spacing = np.random.default_rng(0), (28, 144, 144), (0.9, 0.5, 0.5)
    radii, angles = random.uniform(3.8, 5.4, (2, 9)), random.uniform(0, np.pi, 9)
    middles = np.c_[random.uniform(10.5, 13.5, 9), lattice(12, 72, 24)]
    along = 0.95 * np.c_[np.zeros(9), np.sin(angles), np.cos(angles)]
    centers = np.r_[middles + along * radii[0, :, None], middles - along * radii[1, :, None]]
    inside = np.any([ellipsoid(shape, *ball, spacing) for ball in zip(centers, radii.flat, strict=True)], axis=0)
    haze = 100 + spots(shape[1:], np.array([[30, 130]]), 90, 400)
    image = vl.Image(random.poisson(haze + 300 * inside).astype("u2"), "zyx", spacing, unit="um")
    return image, {"center": centers, "volume": 4 / 3 * np.pi * radii.ravel() ** 3}


def brownian_film(pixel: float, interval: float) -> tuple[Array, float]:
    """A film of 64 dark particles that diffuse, and their diffusion coefficient in µm²/s."""
    random, coefficient = np.random.default_rng(0), 0.04
    steps = random.normal(0, np.sqrt(2 * coefficient * interval) / pixel, (100, 64, 2))
    frames = [200 - spots((300, 300), places, 2, 120) for places in lattice(24, 290, 36) + steps.cumsum(0)]
    return (frames + 4 * random.standard_normal((100, 300, 300), "f4")).clip(0, 255).astype("u1"), coefficient


def tweezers() -> tuple[Array, Array, Array, float]:
    """A calibration stack and its depths; a film in which the second bead steps up at frame 100; that step in µm."""
    random, shape, step = np.random.default_rng(0), (90, 180), 0.25
    beads, depths = np.array([(45, 45, 0.0), (45, 135, 0.0)]), np.linspace(2, 8, 61)
    stack = vl.simulate_beads(shape, [beads + np.array([0, 0, z]) for z in depths], photons=5000)
    places = beads + np.linspace((0, 0, 4), (2, 3, 4.6), 200)[:, None]  # the stage drifts
    places[:, 1] += random.normal(0, (0.5, 0.5, 0.02), (200, 3))  # the tethered bead jiggles
    places[100:, 1, 2] += step
    return stack, depths, vl.simulate_beads(shape, places, seed=1), step


def calcium_film() -> tuple[vl.Image, Array]:
    """A minute of four firing cells that bleach, at 10 Hz above an offset of 100; and each cell's dF/F in time."""
    random, time = np.random.default_rng(0), np.arange(600) / 10
    since = time - (np.array([6, 24, 42]) + random.integers(0, 12, (4, 3)))[..., None]
    change = np.array([[0.6], [0.9], [1.2], [1.5]]) * ((since >= 0) * np.exp(-abs(since) / 0.8)).sum(1)
    cells = np.array([ellipsoid((48, 48), center, 5.5) for center in [(10, 14), (16, 35), (32, 11), (38, 32)]])
    light = np.tensordot((400 * np.exp(-time / 600) * (1 + change)).T, cells, 1)
    return vl.Image(random.poisson(100 + light).astype("u2"), "tyx", (1, 1, 1)), change


def lesion_scan() -> tuple[vl.Image, vl.Image, dict[str, float]]:
    """A CT of a lesion with a smooth core and a mottled rim; its mask; and its volume, mean and long axis."""
    shape, spacing, center = (24, 80, 80), (2, 0.8, 0.8), (23.3, 32, 32)
    radii = np.array([14, 16, 22])
    lesion, core = ellipsoid(shape, center, radii, spacing), ellipsoid(shape, center, 0.6 * radii, spacing)
    tissue = np.where(core, 20, np.where(lesion, 90 + 30 * grain(shape, 0.8, seed=1), 50))
    ct = np.random.default_rng(0).normal(tissue, 5).round().astype("i2")
    truth = {
        "volume": 4 / 3 * np.pi * float(radii.prod()),
        "mean": 20 * 0.6**3 + 90 * (1 - 0.6**3),
        "axis_length_major": 4 * 22 / 5**0.5,  # four standard deviations of a solid ellipsoid
    }
    return vl.Image(ct, "zyx", spacing, unit="mm"), vl.Image(lesion, "zyx", spacing, unit="mm"), truth


def porous_rock(path: Path) -> Array:
    """Write a noisy scan of 48 MiB, slice by slice, whose pores narrow with depth. Give each slice's porosity."""
    random, field = np.random.default_rng(0), grain((512, 512), 10, seed=0)
    volume = np.lib.format.open_memmap(path, "w+", "u2", (96, 512, 512))
    porosity = np.zeros(len(volume))
    for z in range(len(volume)):
        pores = field > 0.3 + z / 100 + 0.15 * np.sin(z / 6)
        volume[z] = np.where(pores, 1000, 2000) + random.integers(-700, 701, pores.shape, "i2")
        porosity[z] = pores.mean()
    return porosity
