"""From an image to a table of its objects, on smooth blobs and on noise."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

from ..timing import Backend, on_host, optional
from .calls import Call, about
from .peers import Work

SHAPES = ["count", "bbox", "centroid", "axis_lengths", "mean", "std"]


def _field(values: Any) -> Any:
    smooth = vl.gaussian(values.astype("f4"), 3, axes=list(range(values.ndim)), border="wrap")
    return (smooth - smooth.mean()) / smooth.std()


def _blobs(values: Any) -> Any:
    return _field(values) > 1.5


def _noise(values: Any) -> Any:
    return values < 77


def _sizes(labels: Any) -> Any:
    """The same however the objects are numbered."""
    return np.sort(np.unique(labels, return_counts=True)[1])


def _labellers(backend: Backend, ndim: int) -> dict[str, Work]:
    peers = dict[str, Work]()
    if backend.name != "cpu":
        filters, full = optional("cupyx.scipy.ndimage"), backend.xp.ones((3,) * ndim)
        return {"CuPy": lambda mask: filters.label(mask, full)[0]}
    # cc3d 4.1 labels some binary pictures of an odd width wrongly.
    if ndim == 3 and (cc3d := optional("cc3d")):
        peers["cc3d"] = partial(cc3d.connected_components, connectivity=26, binary_image=True)
    if ndim == 2 and (cv2 := optional("cv2")):
        peers["OpenCV"] = lambda mask: cv2.connectedComponents(mask.view("u1"))[1]
    return peers


def _distances(backend: Backend, spacing: tuple[float, ...]) -> dict[str, Work]:
    peers = dict[str, Work]()
    if backend.name != "cpu":
        transform = optional("cupyx.scipy.ndimage").distance_transform_edt
        return {"CuPy": partial(transform, sampling=None if spacing[0] == 1 else spacing, float64_distances=False)}
    if edt := optional("edt"):
        peers["edt"] = partial(edt.edt, anisotropy=spacing, parallel=len(os.sched_getaffinity(0)))
    if len(spacing) == 2 and (cv2 := optional("cv2")):
        peers["OpenCV"] = lambda mask: cv2.distanceTransform(mask.view("u1"), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return peers


def _watershed(backend: Backend, is_masked: bool) -> Call:
    """No peer floods on a GPU, so there too it is scikit-image, with the time to copy the arrays."""

    def prepare(values: Any) -> Any:
        mask = _blobs(values)
        depth = vl.distance(mask)
        seeds = vl.label((depth == vl.local(depth, "max", size=5)) & mask, 1, binary=True)
        return (-depth, seeds, mask) if is_masked else (_field(values), seeds, None)

    def ours(arrays: Any) -> Any:
        return vl.watershed(*arrays[:2], mask=arrays[2], device=backend.name)

    def theirs(arrays: Any) -> Any:
        relief, seeds, mask = (own if own is None else on_host(own) for own in arrays)
        return segmentation.watershed(relief, seeds, mask=mask)

    segmentation, title = (
        optional("skimage.segmentation"),
        "watershed in blobs" if is_masked else "watershed everywhere",
    )
    shape, peers = (
        about(*(192 if backend.name == "cpu" else 512,) * 3),
        {"scikit-image": theirs} if segmentation else {},
    )
    # Ties are broken by other rules.
    return Call(
        f"objects: {title}", shape, "f4", ours, peers, part=(slice(128),) * 3, prepare=prepare, compared=np.sign
    )


def _shapes(backend: Backend, shape: tuple[int, ...]) -> Call:
    def ours(arrays: Any) -> Any:
        return vl.regions(arrays[1], SHAPES, labels=arrays[0], device=backend.name)["mean"]

    def theirs(arrays: Any) -> Any:
        wanted = ["area", "bbox", "centroid", "inertia_tensor_eigvals", "intensity_mean", "intensity_std"]
        return measure.regionprops_table(*arrays, properties=wanted)["intensity_mean"]

    def prepare(values: Any) -> Any:
        return vl.label(_blobs(values)), values

    name, module = ("scikit-image", "skimage.measure") if backend.name == "cpu" else ("cuCIM", "cucim.skimage.measure")
    peers = {name: theirs} if (measure := optional(module)) else {}
    return Call("objects: table of moments, boxes and axes", shape, "f4", ours, peers, prepare=prepare)


def calls(backend: Backend) -> Iterator[Call]:
    scale, on = 1 if backend.name == "cpu" else 2, backend.name
    label, volume, picture = partial(vl.label, device=on), [256 * scale] * 3, [4096 * scale] * 2
    for whole in (volume, picture):
        ndim = len(whole)
        for kind, prepare in (("blobs", _blobs), ("noise", _noise)):
            title, peers = f"objects: label {kind} in {ndim}D", _labellers(backend, ndim)
            yield Call(title, about(*whole), "u1", label, peers, prepare=prepare, compared=_sizes)
    for kind, whole, spacing, prepare in [
        ("around blobs", volume, (1.0, 1.0, 1.0), lambda values: ~_blobs(values)),
        ("around blobs in thick slices", volume, (2.0, 0.7, 0.7), lambda values: ~_blobs(values)),
        ("in noise", volume, (1.0, 1.0, 1.0), lambda values: ~_noise(values)),
        ("around blobs", picture, (1.0, 1.0), lambda values: ~_blobs(values)),
    ]:
        title, distance = f"objects: distance {kind} in {len(whole)}D", partial(vl.distance, spacing=spacing, device=on)
        yield Call(title, about(*whole), "u1", distance, _distances(backend, spacing), prepare=prepare)
    if filters := optional("skimage.filters" if on == "cpu" else "cucim.skimage.filters"):
        otsu = {"scikit-image" if on == "cpu" else "cuCIM": filters.threshold_otsu}
        yield Call("objects: Otsu's threshold", about(*volume), "u2", partial(vl.threshold, device=on), otsu)
    yield from (_watershed(backend, True), _watershed(backend, False), _shapes(backend, about(*volume)))
