"""The first half of a spline warp: the weight tables that turn voxels into B-spline coefficients."""

from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._kernels.edges import remap
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.separable import Separable
from napari_interp._kernels.splines import prefilter_kernel
from napari_interp._kernels.weights import AxisWeights, check_entries, table


def margin_of(sampling: Sampling) -> int:
    """How far outside the volume its coefficients go on changing. That is 0 if the edge rule repeats it."""
    return sampling.spline_radius if sampling.edge in ("zeros", "border") else 0


def prefilter_table(length: int, kernel: Array, edge: str, margin: int, beyond: str = "") -> AxisWeights:
    """The weights that give the coefficients of one axis, and `margin` more of them on each side.

    SciPy pads by its margin first, and then continues that longer axis by another edge rule, `beyond`.
    """
    radius, padded = len(kernel) // 2, length + 2 * margin
    check_entries(padded, len(kernel))
    index = np.arange(padded)[:, None] + np.arange(-radius, radius + 1)
    if beyond:
        index = remap(index, padded, beyond)
    return table(remap(index - margin, length, edge), np.broadcast_to(kernel, index.shape), length)


def prefilter(shape: Shape, sampling: Sampling, dtype: DType, backend: str, fill: float) -> Separable:
    """The operator that gives the coefficients, with their margin."""
    kernel = prefilter_kernel(sampling.spline_radius)
    tables = (prefilter_table(length, kernel, sampling.tap_edge, margin_of(sampling)) for length in shape)
    return Separable(tuple(tables), dtype, "auto", backend, fill)


def on_coefficients(sampling: Sampling) -> Sampling:
    return replace(sampling, kernel="b_spline")
