"""Warps beside OpenCV, SciPy and CuPy, and estimates beside OpenCV."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

from ..timing import Backend, optional
from .calls import Call, about
from .peers import Work


def _matrix(shape: tuple[int, ...], degrees: float, in_perspective: bool = False) -> Any:
    """A turn about the middle."""
    ndim, angle = len(shape), np.radians(degrees)
    matrix = np.eye(ndim + 1)
    matrix[:ndim, :ndim] = np.cos(angle) * np.eye(ndim) + np.sin(angle) * (np.tri(ndim, k=-1).T - np.tri(ndim, k=-1))
    matrix[:ndim, ndim] = (np.eye(ndim) - matrix[:ndim, :ndim]) @ shape / 2
    matrix[ndim, :ndim] = np.divide(0.05 * in_perspective, shape)
    return matrix


def _x_first(matrix: Any) -> Any:
    return matrix[[1, 0, 2]][:, [1, 0, 2]]


def _peer(backend: Backend, matrix: Any, size: tuple[int, ...]) -> dict[str, Work]:
    """The strongest that moves one frame of this size, whose channels are last."""
    is_affine, xp = not matrix[-1, :-1].any(), backend.xp
    if backend.name == "cpu" and len(size) == 2 and (cv2 := optional("cv2")):
        move = cv2.warpAffine if is_affine else cv2.warpPerspective
        return {"OpenCV": partial(move, M=_x_first(matrix)[: 3 - is_affine], dsize=size[::-1])}
    if not (filters := optional("scipy.ndimage" if backend.name == "cpu" else "cupyx.scipy.ndimage")):
        return {}
    inverse = xp.asarray(np.linalg.inv(matrix))

    def by_coordinates(values: Any) -> Any:
        y, x = xp.arange(size[0])[:, None], xp.arange(size[1])
        places = inverse[:, 0, None, None] * y + inverse[:, 2, None, None] + inverse[:, 1, None, None] * x
        return filters.map_coordinates(values, places[:2] / places[2], order=1)

    plane = partial(filters.affine_transform, matrix=inverse, order=1) if is_affine else by_coordinates

    def channels(values: Any) -> Any:
        if values.ndim == len(size):
            return plane(values)
        return xp.stack([plane(values[..., channel]) for channel in range(values.shape[-1])], -1)

    return {"SciPy" if backend.name == "cpu" else "CuPy": channels}


def _slack(dtype: str) -> float:
    """OpenCV may place a sample only to a 32nd of a pixel."""
    return 0.04 * (1 if dtype[0] == "f" else np.iinfo(dtype).max)


def _warp(backend: Backend, title: str, whole: tuple[int, ...], dtype: str, degrees: float = 6) -> Call:
    shape = about(*whole)
    size = shape[:-1] if shape[-1] == 3 else shape
    matrix = _matrix(size, degrees, "perspective" in title)
    ours = partial(vl.warp, matrix=matrix, keep_type=True, device=backend.name)
    middle = tuple(slice(side // 3, -side // 3) for side in size)
    return Call(title, shape, dtype, ours, _peer(backend, matrix, size), middle, slack=_slack(dtype))


def _film(backend: Backend) -> Call:
    shape = about(100, 512, 512)
    matrices = np.array([_matrix(shape[1:], degrees) for degrees in np.linspace(-2, 2, shape[0])])
    peers = [_peer(backend, matrix, shape[1:]) for matrix in matrices]

    def in_turn(name: str, film: Any) -> Any:
        return [own[name](frame) for own, frame in zip(peers, film, strict=True)]

    def stacked(frames: Any) -> Any:
        return backend.xp.stack(list(frames))

    ours = partial(vl.warp, matrix=matrices, keep_type=True, device=backend.name)
    others, middle = {name: partial(in_turn, name) for name in peers[0]}, (slice(None), *[slice(99, -99)] * 2)
    return Call("a warp for each frame", shape, "u2", ours, others, middle, slack=_slack("u2"), result=stacked)


def _estimates(cv2: Any) -> Iterator[Call]:
    """On the CPU. Both must put the corners within a pixel of the same places."""
    shape = about(768, 1024)
    truth = _matrix(shape, 20, in_perspective=True)

    def pictures(noise: Any) -> Any:
        scene = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 4), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        return scene, cv2.warpPerspective(scene, _x_first(truth), shape[::-1])

    def points(noise: Any) -> Any:
        """Half of the pairs are wrong."""
        a = noise[:, :2] * shape
        b = cv2.perspectiveTransform(a[None], truth)[0] + noise[:, 2:] - 0.5
        b[::2] = b[::2][::-1]
        return a, b

    def of_points(pair: Any) -> Any:
        return cv2.findHomography(*pair, cv2.USAC_DEFAULT)[0]

    def of_pictures(pair: Any) -> Any:
        sift = cv2.SIFT_create(enable_precise_upscale=True)
        (first, these), (second, those) = (sift.detectAndCompute(picture, None) for picture in pair)
        kept = [one for one, two in cv2.BFMatcher().knnMatch(these, those, k=2) if one.distance < 0.8 * two.distance]
        places = np.array([(first[one.queryIdx].pt, second[one.trainIdx].pt) for one in kept])
        return _x_first(of_points(places.swapaxes(0, 1)))

    def ours(pair: Any) -> Any:
        return vl.estimate(*pair, device="cpu").matrix

    def corners(matrix: Any) -> Any:
        return cv2.perspectiveTransform(np.array([[[0, 0], [0, shape[1]], [shape[0], 0], shape]], float), matrix)

    of_kind = partial(Call, dtype="f4", ours=ours, slack=1, result=corners)
    yield of_kind("estimate from pictures", shape, peers={"OpenCV": of_pictures}, prepare=pictures)
    yield of_kind("estimate from points", about(2000, 4), peers={"OpenCV": of_points}, prepare=points)


def calls(backend: Backend) -> Iterator[Call]:
    scale = 1 if backend.name == "cpu" else 2
    picture = (2048 * scale,) * 2
    for dtype in ["f4", "u1"]:
        yield _warp(backend, "one affine warp in 2D", picture, dtype)
        yield _warp(backend, "one affine warp in 2D, by 40 degrees", picture, dtype, 40)
        yield _warp(backend, "one warp in perspective", picture, dtype)
    yield _warp(backend, "one affine warp in 2D, RGB", (1080 * scale, 1920 * scale, 3), "u1")
    yield _warp(backend, "one affine warp in 2D, small", (480, 640), "u1")
    yield _warp(backend, "one affine warp in 3D", (128 * scale,) * 3, "f4")
    yield _film(backend)
    if backend.name == "cpu" and (cv2 := optional("cv2")):
        yield from _estimates(cv2)
