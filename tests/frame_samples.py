"""Frames, chains and oracles that the tests of pipelines share. Each distinct chain costs a compile on a GPU."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.measure import regionprops

import voxlane as vl


def spots(shape, seed=0):
    """Smooth patches with noise, in u8."""
    random = np.random.default_rng(seed)
    smooth = ndimage.gaussian_filter(random.normal(size=shape), 2.5, axes=(-2, -1))
    return (100 + 35 * smooth / smooth.std() + random.normal(0, 4, shape)).clip(0, 255).astype("u1")


VIDEO = spots((6, 70, 90))
BACKGROUND = np.random.default_rng(1).uniform(60, 70, VIDEO.shape[1:]).astype("f4")
STARTS, SIZE = np.array([[3, 5], [33, 37]]), (37, 53)
CROPPED = vl.Pipeline().crop(*STARTS.T, *SIZE)
CLEANED = CROPPED.subtract(BACKGROUND).gaussian(1)
LARGEST = CLEANED.threshold(50).blobs(keep=2)


def windows(frames):
    """What CROPPED cuts."""
    return np.stack([frames[..., y : y + SIZE[0], x : x + SIZE[1]] for y, x in STARTS], -3)


def same_tables(table, expected, tolerance=0.0):
    assert list(table) == list(expected)
    for name, column in table.items():
        assert type(column) is np.ndarray
        if column.dtype.kind == "U":
            assert column.tolist() == expected[name].tolist()
            continue
        assert_allclose(column.astype(float), expected[name].astype(float), tolerance, tolerance, err_msg=name)


def check_blobs(table, images, masks, starts=((0, 0),), keep=None, connectivity=8):
    """Compare with SciPy and scikit-image, given the windows (frames, windows, y, x) and their foregrounds."""
    structure = ndimage.generate_binary_structure(2, connectivity // 4)
    exact, close, angles = [], [], []
    for frame, window in np.ndindex(images.shape[:2]):
        found = regionprops(ndimage.label(masks[frame, window], structure)[0], images[frame, window].astype(float))
        found = found if keep is None else sorted(found, key=lambda blob: -blob.area)[:keep]
        start = np.array(starts[window])
        for number, blob in enumerate(found):
            box = blob.bbox + np.tile(start, 2)
            exact.append([frame, window, number, blob.area, *box, blob.intensity_min, blob.intensity_max])
            axes = blob.axis_major_length, blob.axis_minor_length
            close.append([*(blob.centroid + start), *axes, blob.eccentricity, blob.intensity_mean])
            close[-1] += [*(blob.centroid_weighted + start)]
            angles.append(blob.orientation)
    names = "frame window blob area start_y start_x stop_y stop_x intensity_min intensity_max".split()  # noqa: SIM905
    for name, column in zip(names, np.reshape(exact, (-1, 10)).T, strict=True):
        assert_array_equal(table[name], column, name)
    names = ["y", "x", "major", "minor", "eccentricity", "intensity_mean", "weighted_centroid_y", "weighted_centroid_x"]
    for name, column in zip(names, np.reshape(close, (-1, 8)).T, strict=True):
        assert_allclose(table[name], column, 1e-5, 1e-5, err_msg=name)
    # An axis has no direction, and that of a round blob is decided by rounding.
    assert (abs(np.sin(table["orientation"] - angles))[table["eccentricity"] > 0.01] < 1e-4).all()
