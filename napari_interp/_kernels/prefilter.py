"""The first half of a spline warp: the weight tables that turn voxels into B-spline coefficients."""

from dataclasses import replace

from napari_interp._core.arrays import DType, Shape
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.separable import Separable
from napari_interp._kernels.splines import prefilter_kernel
from napari_interp._kernels.weights import correlating


def margin_of(sampling: Sampling) -> int:
    """Where the edge rule does not repeat the volume, coefficients go on changing for this far outside."""
    return sampling.spline_radius if sampling.edge in ("zeros", "border") else 0


def prefilter(shape: Shape, sampling: Sampling, dtype: DType, backend: str, fill: float) -> Separable:
    """The operator that gives the coefficients, with their margin."""
    kernel, margin = prefilter_kernel(sampling.spline_radius), margin_of(sampling)
    first = -margin - sampling.spline_radius
    tables = (
        correlating(kernel, range(first, first + n + 2 * margin), 1, n, sampling.tap_edge) for n in shape
    )
    return Separable(tuple(tables), dtype, "auto", backend, fill)


def on_coefficients(sampling: Sampling) -> Sampling:
    return replace(sampling, kernel="b_spline")
