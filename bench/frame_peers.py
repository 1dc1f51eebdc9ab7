"""The blob chain in other libraries. Each gives the largest blob's area, y, x and variances, a row for a frame."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .timing import on_host

LEVEL = 30


def opencv_loop(cv2: Any, background: Any, frames: Any) -> Any:
    rows = []
    for frame in frames:
        blurred = cv2.GaussianBlur(frame - background, (9, 9), 1, borderType=cv2.BORDER_REFLECT)
        _, labels, boxes, _ = cv2.connectedComponentsWithStats((blurred > LEVEL).view("u1"))
        largest = 1 + int(boxes[1:, 4].argmax())
        x, y, width, height, area = boxes[largest].tolist()
        m = cv2.moments((labels[y : y + height, x : x + width] == largest).view("u1"))
        rows.append([area, y + m["m01"] / area, x + m["m10"] / area, *(m[k] / area for k in ("mu02", "mu20", "mu11"))])
    return np.reshape(rows, (-1, 6))


def opencv_threads(cv2: Any, background: Any, frames: Any) -> Any:
    """A loop on each core. OpenCV releases the GIL."""
    cores, own = os.cpu_count() or 1, cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with ThreadPoolExecutor(cores) as pool:
            parts = pool.map(lambda part: opencv_loop(cv2, background, part), np.array_split(frames, cores))
            return np.concatenate(list(parts))
    finally:
        cv2.setNumThreads(own)


def batched(xp: Any, ndimage: Any, background: Any, frames: Any) -> Any:
    """Each step on all frames at once, with CuPy or NumPy."""
    count, height, width = frames.shape
    blurred = ndimage.gaussian_filter(frames - background, (0, 1, 1))
    within_a_frame = np.zeros((3, 3, 3), bool)
    within_a_frame[1] = True
    labels = ndimage.label(blurred > LEVEL, within_a_frame)[0].reshape(count, -1)
    # Counting the background too would make most threads add to one counter.
    areas = xp.bincount(labels[labels > 0])
    largest = labels[xp.arange(count), areas[labels].argmax(1)]
    inside = (labels == largest[:, None]).reshape(frames.shape).astype("f4")
    y, x = (xp.asarray(np.arange(side, dtype="f4") - side // 2) for side in (height, width))
    rows, columns = inside.sum(2), inside.sum(1)
    terms = [rows, rows * y, columns * x, rows * y * y, columns * x * x, (inside * x).sum(2) * y]
    area, *sums = (on_host(term.sum(1)).astype(float) for term in terms)
    my, mx, myy, mxx, myx = (total / area for total in sums)
    return np.column_stack([area, my + height // 2, mx + width // 2, myy - my**2, mxx - mx**2, myx - my * mx])


def agrees(theirs: Any, ours: dict[str, Any]) -> bool:
    """Rounding moves a pixel across the threshold now and then."""
    _, _, _, yy, xx, yx = theirs.T
    major = 4 * np.sqrt((yy + xx) / 2 + np.hypot((yy - xx) / 2, yx))
    own = np.column_stack([ours[name] for name in ("area", "y", "x", "major")])
    return len(own) == len(theirs) and bool(np.isclose(np.c_[theirs[:, :3], major], own, 1e-3).all(1).mean() > 0.99)
