"""Functions of ``scipy.ndimage`` with the same arguments, for NumPy and CuPy arrays, on Voxlane's kernels.

The manual's page ``ndimage.md`` lists where the results differ on purpose.
"""

from ._filters import maximum_filter, median_filter, minimum_filter, percentile_filter, rank_filter
from ._labelled import maximum, mean, median, minimum, standard_deviation, sum_labels, variance
from ._smoothing import gaussian_filter, gaussian_filter1d, uniform_filter

__all__ = [
    "gaussian_filter",
    "gaussian_filter1d",
    "maximum",
    "maximum_filter",
    "mean",
    "median",
    "median_filter",
    "minimum",
    "minimum_filter",
    "percentile_filter",
    "rank_filter",
    "standard_deviation",
    "sum_labels",
    "uniform_filter",
    "variance",
]
