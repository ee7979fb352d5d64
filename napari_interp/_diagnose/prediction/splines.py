"""The B-splines of SciPy, scikit-image and ITK, as weights: first a prefilter, and then a kernel."""

import math
from functools import cache, lru_cache

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import ABRUPT_EDGES
from napari_interp._kernels.edges import OUTSIDE, remap
from napari_interp._kernels.prefilter import prefilter_table
from napari_interp._kernels.sampling import Sampling, fold
from napari_interp._kernels.splines import prefilter_kernel
from napari_interp._kernels.weights import AxisWeights, table

_RADII = {2: 14, 3: 19, 4: 25, 5: 31}
"""Further out, the weights of each order's prefilter are below 1e-11."""


def extension(edge: str) -> str:
    """Give the edge rule by which the prefilter continues the voxels."""
    return "mirror" if edge in ABRUPT_EDGES else edge


def _margin(edge: str) -> int:
    """Count the coefficients that SciPy adds on each side, under the rules for which they do not repeat."""
    return 12 if edge in ("border", "zeros") else 0


@lru_cache(maxsize=16)
def spline_prefilter(length: int, order: int, edge: str) -> AxisWeights:
    """Make the weights that turn the voxels of one axis into the coefficients that `spline_taps` reads."""
    if edge == "symmetric" and length <= 32:
        from scipy.ndimage import spline_filter1d

        # SciPy's prefilter is only approximate under this rule, which shows on a short axis.
        matrix = spline_filter1d(np.eye(length), order, axis=0, mode="reflect")
        return table(np.broadcast_to(np.arange(length), matrix.shape), matrix, length)
    return prefilter_table(length, prefilter_kernel(_RADII[order], order), extension(edge), _margin(edge))


@cache
def _polynomials(order: int) -> Array:
    """Give each tap's weight as a polynomial in the position within its voxel, as (powers, taps)."""
    places = np.linspace(0, 1, order + 1)
    x = places[:, None] + order - np.arange(order + 1)
    terms = ((-1) ** k * math.comb(order + 1, k) * np.maximum(x - k, 0) ** order for k in range(order + 2))
    return np.linalg.solve(np.vander(places, increasing=True), sum(terms) / math.factorial(order))


def spline_taps(position: Array, length: int, order: int, edge: str) -> tuple[Array, Array]:
    """Give the indices of the coefficients that each position reads, and their weights."""
    margin = _margin(edge)
    folded = fold(position + margin, length + 2 * margin, Sampling("cubic", edge))
    lost = np.isnan(folded)
    start = np.where(lost, 0, folded) - (order - 1) / 2
    first = np.floor(start)
    weight = np.vander(start - first, order + 1, increasing=True) @ _polynomials(order)
    index = first.astype(np.intp)[:, None] + np.arange(order + 1)
    index = remap(index, length + 2 * margin, extension(edge))
    index[lost] = OUTSIDE
    return index, weight
