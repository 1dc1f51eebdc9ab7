"""Gaussian filters, SIFT and matching."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

from . import samples
from .timing import Backend, Contender, Row, Wanted, on_host, optional


def agrees(theirs: Any, ours: Any) -> bool:
    return bool(abs(theirs - ours).max() <= 1e-4 * abs(ours).max())


def blur_peers(backend: Backend, ndim: int, sigma: float) -> Iterator[Contender]:
    if backend.name == "cpu" and ndim == 2 and (cv2 := optional("cv2")):
        side = 2 * int(4 * sigma + 0.5) + 1
        yield Contender("OpenCV", lambda a: cv2.GaussianBlur(a, (side, side), sigma, borderType=cv2.BORDER_REFLECT))
    elif ndimage := optional("scipy.ndimage" if backend.name == "cpu" else "cupyx.scipy.ndimage"):
        yield Contender("SciPy" if backend.name == "cpu" else "CuPy", partial(ndimage.gaussian_filter, sigma=sigma))


def rows(backend: Backend, wanted: Wanted) -> Iterator[Row]:
    large, cube = ((4096,) * 2, (256,) * 3) if backend.name == "cpu" else ((8192,) * 2, (512,) * 3)
    for shape, sigma in [((480, 640), 1.6), (large, 1.6), (large, 8), (cube, 1.6)]:
        if wanted(name := f"gaussian, {'x'.join(map(str, shape))} f32, sigma {sigma}"):
            ours = Contender("Voxlane", partial(vl.gaussian, sigma=sigma, device=backend.name))
            peers = list(blur_peers(backend, len(shape), sigma))
            yield Row(name, [samples.noise(backend.xp, shape, "f32")], ours, peers, agrees, 8)


Race = tuple[str, Callable[[], object], str, Callable[[], object], bool]
"""The work's name, Voxlane's call, the peer's name and call, and whether they agree."""


def sift_races(backend: Backend, wanted: Wanted) -> Iterator[Race]:
    cv2, pictures = optional("cv2"), optional("skimage.data")
    for height, width in [(480, 640), (1080, 1920)] if cv2 and pictures else []:
        if wanted(name := f"sift, {width}x{height}"):
            image = np.pad(pictures.camera(), (0, 1408), "reflect")[:height, :width].copy()
            ours = partial(vl.sift, image, device=backend.name)
            theirs = partial(cv2.SIFT_create(enable_precise_upscale=True).detectAndCompute, image, None)
            found, known = ours(), vl.Features.from_opencv(*theirs())
            shared = np.sum(vl.match(known, found, None)["distance"] < 50)
            yield name, ours, "OpenCV on the CPU", theirs, bool(shared >= 0.97 * max(len(found), len(known)))


def match_races(backend: Backend, wanted: Wanted) -> Iterator[Race]:
    if not wanted(name := "match, 10000 x 10000"):
        return
    a, b = np.random.default_rng(0).exponential(30, (2, 10000, 128)).clip(0, 255).astype("u1")
    ours, floats = partial(vl.match, a, b, None, device=backend.name), (a.astype("f4"), b.astype("f4"))
    if backend.name == "cpu" and (cv2 := optional("cv2")):
        search = partial(cv2.BFMatcher().knnMatch, *floats, 2)
        yield name, ours, "OpenCV", search, np.allclose([pair[0].distance for pair in search()], ours()["distance"])
    elif backend.name == "cuda" and (torch := optional("torch")):
        there = [torch.as_tensor(own, device="cuda") for own in floats]

        def top_two() -> Any:
            return torch.cdist(*there).topk(2, largest=False)

        yield name, ours, "PyTorch", top_two, np.allclose(on_host(top_two().values[:, 0]), ours()["distance"], 1e-3)


def report(backend: Backend, wanted: Wanted) -> bool:
    """Print the times of SIFT and matching, from host memory to host memory, and tell whether every peer agreed."""
    races = [*sift_races(backend, wanted), *match_races(backend, wanted)]
    if races:
        print("\n| Work | Time, ms | Peer | Its time, ms | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    for name, ours, peer, theirs, agreed in races:
        own, other = (1e3 * backend.seconds(work) for work in (ours, theirs))
        ratio = f"{other / own:.1f}" if agreed else "DISAGREES with Voxlane"
        print(f"| {name} | {own:.3g} | {peer} | {other:.3g} | {ratio} |", flush=True)
    return all(race[-1] for race in races)
