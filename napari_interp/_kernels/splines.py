"""The interpolating cubic B-spline: a prefilter that turns voxels into coefficients, and four taps on those.

The prefilter's weights shrink by a factor of 3.7 with each voxel (Unser, Aldroubi and Eden, 1991), so it is
cut off where they vanish in rounding. That lets any box be computed alone, and keeps a NaN near its place.
"""

import math
from functools import cache

import numpy as np

from napari_interp._core.arrays import Array, DType

_POLE = math.sqrt(3) - 2
B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
"""The weights of the four taps (columns), as polynomials in the position within a voxel (rows: 1 to t^3)."""


def prefilter_radius(dtype: DType) -> int:
    """Beyond it the weights add up to 2e-7 for float32, and to 3e-14 for float64."""
    return 24 if dtype == np.float64 else 12


@cache
def prefilter_kernel(radius: int) -> Array:
    kernel = _POLE ** np.abs(np.arange(-radius, radius + 1))
    return kernel / kernel.sum()


def b_spline(distance: Array) -> Array:
    return (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6


def cardinal_spline(distance: Array, radius: int) -> Array:
    """The weight of a voxel at this distance, through both the prefilter and the four taps."""
    kernel = np.append(prefilter_kernel(radius), 0)
    below = np.floor(distance)
    weight = np.zeros(np.shape(distance))
    for step in range(-1, 3):
        place = np.minimum(below + step + radius, len(kernel) - 1).astype(np.intp)
        weight += kernel[place] * b_spline(np.abs(distance - below - step))
    # It passes through the voxels, and does so exactly here, so that an axis which stays is copied.
    return np.where(distance == below, distance == 0, weight)
