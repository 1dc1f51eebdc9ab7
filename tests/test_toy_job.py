"""A job that the package has never seen reaches images, Dask and xarray through its plan alone."""

import dask.array as da
import numpy as np
import xarray as xr

import voxlane as vl
from voxlane import _call, _dispatch, _meta


class Toy:
    """The sum over the first axis of each value's rise from the one before it along the last."""

    def plan(self, outlines, settings):
        return ToyPlan(*outlines["input"])


class ToyPlan:
    wraps, frames, warnings = False, None, ()

    def __init__(self, shape, dtype, meta):
        ndim = len(shape)
        self.meta = meta or _meta.Meta("zyx", [1.0] * 3)
        self.order, self.halo = range(ndim), [None, *[0] * (ndim - 2), 1]
        self.outputs = [(shape[1:], dtype)]
        left = meta and meta._replace(axes=meta.axes[1:], spacing=meta.spacing[1:])
        self.placements = [(left, [(axis, None, (0, 1)) for axis in range(1, ndim)], True)]

    def run(self, inputs, outputs, settings):
        values = inputs["input"]
        outputs[0][...] = np.diff(values, prepend=values[..., :1]).sum(0)


def toy(array):
    return _dispatch.run(_call.Call(Toy(), {}), array, ["toy"])


def test_a_toy_job_reaches_every_interface():
    values = np.random.default_rng(0).integers(0, 99, (4, 6, 9))
    wanted = np.diff(values, prepend=values[..., :1]).sum(0)
    assert np.array_equal(toy(values), wanted)

    image = toy(vl.Image(values, "tyx", (1, 2, 3)))
    assert (image.axes, image.spacing, image.tolist()) == ("yx", (2, 3), wanted.tolist())

    lazy = toy(da.from_array(values, (4, 2, 3)))
    assert lazy.chunks == ((2, 2, 2), (3, 3, 3))
    assert np.array_equal(lazy.compute(), wanted)

    named = xr.DataArray(values, {"lon": np.arange(9) * 5}, ("time", "lat", "lon"), attrs={"units": "K"})
    result = toy(named.chunk(time=1, lon=2))
    assert result.chunks is not None
    xr.testing.assert_identical(result.compute(), named[0].copy(data=wanted))
