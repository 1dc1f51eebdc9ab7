"""Replacements for functions of ``scipy.ndimage``, with the same arguments, for NumPy and CuPy arrays.

The manual's page "Coming from SciPy" lists where the results differ on purpose. The filters share these arguments, each
of which may be one value or one for each axis where SciPy allows that.

Keyword Args:
    input: The array to filter or measure.
    size: The sides of a box-shaped window, in voxels.
    footprint: In place of ``size``, an array that is true inside the window.
    structure: The structuring element. For binary morphology and :func:`label`, the default joins voxels that share a
        face. For grey-scale morphology it must be flat: all its values in the footprint are equal.
    output: The array to write to, or the result's type.
    mode: What lies beyond the edge: ``"reflect"``, ``"mirror"``, ``"nearest"``, ``"wrap"`` or ``"constant"``.
    cval: The value beyond the edge for ``mode="constant"``.
    origin: How far the window is shifted from being centred on its voxel. Positive values shift it toward lower
        indices.
    axes: The axes to filter along. The default is all of them.
    axis: The one axis of a function whose name ends in ``1d``.
"""

from ._binary import binary_closing, binary_dilation, binary_erosion, binary_opening, generate_binary_structure
from ._filters import (
    maximum_filter,
    maximum_filter1d,
    median_filter,
    minimum_filter,
    minimum_filter1d,
    percentile_filter,
    rank_filter,
)
from ._grey import (
    black_tophat,
    grey_closing,
    grey_dilation,
    grey_erosion,
    grey_opening,
    morphological_gradient,
    morphological_laplace,
    white_tophat,
)
from ._labelled import maximum, mean, median, minimum, standard_deviation, sum_labels, variance
from ._objects import center_of_mass, distance_transform_edt, find_objects, label
from ._smoothing import gaussian_filter, gaussian_filter1d, uniform_filter, uniform_filter1d

__all__ = [
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_opening",
    "black_tophat",
    "center_of_mass",
    "distance_transform_edt",
    "find_objects",
    "gaussian_filter",
    "gaussian_filter1d",
    "generate_binary_structure",
    "grey_closing",
    "grey_dilation",
    "grey_erosion",
    "grey_opening",
    "label",
    "maximum",
    "maximum_filter",
    "maximum_filter1d",
    "mean",
    "median",
    "median_filter",
    "minimum",
    "minimum_filter",
    "minimum_filter1d",
    "morphological_gradient",
    "morphological_laplace",
    "percentile_filter",
    "rank_filter",
    "standard_deviation",
    "sum_labels",
    "uniform_filter",
    "uniform_filter1d",
    "variance",
    "white_tophat",
]
