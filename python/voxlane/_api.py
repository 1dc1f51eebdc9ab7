"""The public names, which the package takes from here when the first is used."""

import voxlane.ndimage as ndimage

from . import _native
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
