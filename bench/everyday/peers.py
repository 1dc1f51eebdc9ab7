"""The other libraries' ways to a statistic in a window."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..timing import optional
from . import npp

Work = Callable[[Any], Any]

FILTERS = {"mean": "uniform_filter", "max": "maximum_filter", "median": "median_filter"}


def _on_gpu(stat: str, window: Any, dtype: str, ndim: int) -> dict[str, Work]:
    filters, cupy, side = optional("cupyx.scipy.ndimage"), optional("cupy"), len(window)
    size, peers = window.shape + (1,) * (ndim - window.ndim), dict[str, Work]()
    if not window.all():
        inside = cupy.asarray(window.reshape(size))
        if stat == "mean":
            return {"CuPy": partial(filters.correlate, weights=(inside / window.sum()).astype("f4"), output="f4")}
        return {"CuPy": partial(getattr(filters, FILTERS[stat]), footprint=inside)}
    if stat in FILTERS:
        peers["CuPy"] = partial(getattr(filters, FILTERS[stat]), size=size, output="f4" if stat == "mean" else None)
    if window.ndim != 2 or ndim != 2:
        return peers
    if stat == "median" and side <= 11 and (median := npp.median(dtype, side)):
        peers["NPP"] = median
    if stat == "median" and side > 11 and dtype != "f4" and (cucim := optional("cucim.skimage.filters")):
        peers["cuCIM"] = partial(cucim.median, footprint=cupy.asarray(window))
    if stat != "median" and dtype == "f4" and side <= 15 and (torch := optional("torch")):
        pool = torch.nn.functional.avg_pool2d if stat == "mean" else torch.nn.functional.max_pool2d
        peers["PyTorch"] = lambda values: pool(torch.from_dlpack(values)[None], side, 1, side // 2)[0]
    return peers


def _on_cpu(stat: str, window: Any, dtype: str, ndim: int) -> dict[str, Work]:
    side, is_box = len(window), window.all()
    if window.ndim == 1 and (bottleneck := optional("bottleneck")):
        moving = partial(getattr(bottleneck, f"move_{stat}"), window=side, axis=0)
        # Its windows end at their result.
        return {"Bottleneck": lambda values: moving(values)[side // 2 :]}
    if window.ndim == 2 and (cv2 := optional("cv2")):
        if stat == "mean" and is_box:
            return {"OpenCV": partial(cv2.boxFilter, ddepth=cv2.CV_32F, ksize=window.shape)}
        if stat == "mean":
            return {"OpenCV": partial(cv2.filter2D, ddepth=cv2.CV_32F, kernel=window / window.sum())}
        if stat == "max":
            return {"OpenCV": partial(cv2.dilate, kernel=window.astype("u1"))}
        if is_box and (dtype == "u1" or side <= 5):
            return {"OpenCV": partial(cv2.medianBlur, ksize=side)}
    if window.ndim == ndim > 1 and (dip := optional("diplib")):
        run = {"mean": dip.Uniform, "max": dip.Dilation, "median": dip.MedianFilter}[stat]
        shape = (list(window.shape), "rectangular") if is_box else (dip.Image(window, None),)
        kernel = (dip.SE if stat == "max" else dip.Kernel)(*shape)
        return {"DIPlib": lambda values: np.asarray(run(dip.Image(values, None), kernel))}
    return {}


def of_window(device: str, stat: str, window: Any, dtype: str, ndim: int) -> dict[str, Work]:
    """``window`` is true inside, has equal sides, and lies along the first of the input's ``ndim`` axes."""
    return (_on_cpu if device == "cpu" else _on_gpu)(stat, window, dtype, ndim)
