"""Exact statistics and filters for image stacks and volumes, on SIMD CPUs and CUDA GPUs.

Axes run slowest first (``t, c, z, y, x``), indices start at 0, and a pixel's centre is at its integer index.

>>> import numpy as np, voxlane as vl
>>> vl.local(np.array([1, 2, 30, 4], np.int16), "median", radius=1)
array([ 1.5,  2. ,  4. , 17. ], dtype=float32)
"""

import sys as _sys

from . import _native, ndimage
from ._beads import BeadCalibration, calibrate_beads, find_beads, simulate_beads, track_beads
from ._deferred import Deferred, defer
from ._devices import DeviceInfo, devices
from ._explain import Explanation, explain
from ._features import Features
from ._files import read, write
from ._gaussian import ScaleSpace, gaussian, scale_space
from ._image import Image
from ._lazy import LazyImage, open
from ._link import link
from ._local import local
from ._morphology import closing, opening, tophat
from ._objects import distance, label, peaks, threshold, watershed
from ._pipeline import Pipeline
from ._reduce import reduce
from ._regions import regions
from ._register import Estimate, estimate, warp
from ._remap import Remap, scatter
from ._resample import resample
from ._sift import match, sift, sift_describe

__all__ = [
    "BeadCalibration",
    "Deferred",
    "DeviceInfo",
    "Estimate",
    "Explanation",
    "Features",
    "Image",
    "LazyImage",
    "Pipeline",
    "Remap",
    "ScaleSpace",
    "calibrate_beads",
    "closing",
    "defer",
    "devices",
    "distance",
    "estimate",
    "explain",
    "find_beads",
    "gaussian",
    "label",
    "link",
    "local",
    "match",
    "ndimage",
    "open",
    "opening",
    "peaks",
    "read",
    "reduce",
    "regions",
    "resample",
    "scale_space",
    "scatter",
    "sift",
    "sift_describe",
    "simulate_beads",
    "threshold",
    "tophat",
    "track_beads",
    "warp",
    "watershed",
    "write",
]
__version__: str = _native.VERSION

# NVIDIA's wheels put NVRTC into site-packages, where the system's loader does not look.
_native.add_library_roots([root for root in (*_sys.path, _sys.prefix) if isinstance(root, str) and root])
