"""The interpolating cubic B-spline: a prefilter that turns voxels into coefficients, and four taps on those.

The prefilter's weights shrink by a factor of 3.7 with each voxel (Unser, Aldroubi and Eden, 1991), so it is
cut off where they vanish in rounding. That lets any box be computed alone, and keeps a NaN near its place.
"""

import math
from functools import cache, partial, reduce

import numpy as np

from napari_interp._core.arrays import Array, DType

_POLES = {
    2: (math.sqrt(8) - 3,),
    3: (math.sqrt(3) - 2,),
    4: (-0.3613412259002202, -0.013725429297339121),
    5: (-0.43057534709997379, -0.043096288203264654),
}
"""For each order, the factors by which the weights of its prefilter shrink from voxel to voxel."""
B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
"""The weights of the four taps (columns), as polynomials in the position within a voxel (rows: 1 to t^3)."""


def prefilter_radius(dtype: DType) -> int:
    """Where the cubic's prefilter is cut off. The rest adds up to 2e-7 in float32, and 3e-14 in float64."""
    return 24 if dtype == np.float64 else 12


@cache
def prefilter_kernel(radius: int, order: int = 3) -> Array:
    """The weights that undo the blur of a B-spline. A diagnosis needs other orders than the cubic."""
    steps = np.arange(-2 * radius, 2 * radius + 1)
    kernel = reduce(partial(np.convolve, mode="same"), (pole ** np.abs(steps) for pole in _POLES[order]))
    kernel = kernel[radius:-radius]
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
    # The spline passes through the voxels. That is made exact, so that an axis which stays is copied.
    return np.where(distance == below, distance == 0, weight)
