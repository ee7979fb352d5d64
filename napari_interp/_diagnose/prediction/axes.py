"""Turn one axis of a pipeline into positions and weights on the input."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import PYTORCH_NEAREST, Convention
from napari_interp._diagnose.pipeline import AxisSteps
from napari_interp._diagnose.prediction.splines import extension, spline_prefilter, spline_taps
from napari_interp._kernels.coordinates import snapped
from napari_interp._kernels.edges import OUTSIDE, remap
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.weights import AxisWeights, copying, correlating, pooled, sampled, table
from napari_interp.functional._interpolate import pytorch_nearest


def _resized_rows(axis: AxisSteps, rows: Array | None = None) -> Array:
    """Give the row of the resize at these outputs, or at all. Rows of padding lie outside the resize."""
    rows = np.arange(axis.size) if rows is None else rows
    return axis.first + (axis.size - 1 - rows if axis.flip == "after" else rows)


def _in_input(axis: AxisSteps, in_window: Array) -> Array:
    index = in_window + axis.window[0]
    return axis.length - 1 - index if axis.flip == "before" else index


def positions(axis: AxisSteps) -> Array:
    """Give the input index that each output reads, as if nothing were padded."""
    start, step = axis.start_and_step
    return _in_input(axis, start + step * _resized_rows(axis))


def read_positions(axis: AxisSteps, rows: Array) -> Array:
    """Give the input index that these outputs read. A row of padding reads where the row it repeats does."""
    start, step = axis.start_and_step
    return _in_input(axis, start + step * remap(_resized_rows(axis, rows), axis.count, axis.pad))


def is_padding(axis: AxisSteps) -> Array:
    """Mark the outputs that were added after the resize."""
    rows = _resized_rows(axis)
    return (rows < 0) | (rows >= axis.count)


def holds_constant(axis: AxisSteps) -> Array:
    return is_padding(axis) & (axis.pad == "zeros")


def window_indices(axis: AxisSteps, rows: Array) -> Array:
    """Give the index at which these rows of the resize read the window, with the tool's rounding errors.

    The axis's factor may be a column of numbers, which each give a line of indices.
    """
    rule, arithmetic = axis.convention.coordinates, axis.convention.arithmetic
    if arithmetic == "pytorch":
        mode = PYTORCH_NEAREST[rule, axis.convention.rounding]
        return pytorch_nearest(axis.width, axis.count, axis.factor, mode, np.dtype(np.float32))[..., rows]
    if arithmetic == "onnxruntime":
        return _onnx_indices(axis, rows.astype(np.float32)).astype(np.float64)
    start, step = axis.start_and_step
    if arithmetic == "scipy":
        return (rows + 0.5) * step - 0.5 if rule == "half_pixel" else rows * step + start
    return snapped(start + step * rows)


def _onnx_indices(axis: AxisSteps, rows: Array) -> Array:
    """Follow ONNX's formulas as they are written, with every step rounded to float32."""
    rule, length, count = axis.convention.coordinates, axis.width, axis.count
    scale = np.float32(count / length if axis.factor is None else axis.factor)
    if rule == "align_corners":
        # The scale plays no part here, but a column of scales must still give a line for each.
        return rows * (length - 1) / max(count - 1, 1) + np.zeros_like(scale)
    if rule == "asymmetric" or (rule == "pytorch_half_pixel" and count == 1):
        return rows / scale
    shift = length / 2 * (1 - count / (scale * length)) if rule == "half_pixel_symmetric" else 0
    return shift + (rows + 0.5) / scale - 0.5


def blur_kernel(antialias: str, step: float) -> Array:
    """Give the kernel of the Gaussian blur that scikit-image or MONAI applies before it shrinks an axis."""
    sigma = max((step - 1) / 2, 1e-9)
    if antialias == "erf":
        radius = int(max(4 * sigma, 0.5) + 0.5)
        faces = np.arange(-radius, radius + 2) - 0.5
        return np.diff([math.erf(face / sigma / math.sqrt(2)) / 2 for face in faces])
    radius = int(4 * sigma + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return kernel / kernel.sum()


def blurs(convention: Convention, step: float) -> bool:
    return convention.antialias in ("gaussian", "erf") and step > 1


def blur_edge(convention: Convention) -> str:
    return "zeros" if convention.antialias == "erf" else extension(convention.edge)


def reach(convention: Convention, step: float) -> float:
    """Give the number of voxels that an output reads to either side, apart from a spline's tails."""
    radii = {"cubic": 2, "spline": 2, "lanczos": convention.order, "sinc": convention.order}
    voxels: float = radii.get(convention.kernel, 1)
    if convention.antialias == "widened" or convention.kernel in ("pooled", "box"):
        voxels *= max(step, 1)
    if blurs(convention, step):
        voxels += len(blur_kernel(convention.antialias, step)) // 2
    return voxels


def _composed(second: AxisWeights, first: AxisWeights) -> AxisWeights:
    """Make one table that does the work of `first` and then `second`."""
    index = first.index[second.index].reshape(len(second), -1)
    weight = (second.weight[..., None] * first.weight[second.index]).reshape(len(second), -1)
    # Taps on one voxel are merged. Those of a row span few voxels, unless they wrap round the axis.
    start = index[:, :1] - min(first.index.shape[1] + second.index.shape[1], first.length)
    place = (index - start) % first.length
    width = int(place.max()) + 1
    rows = width * np.arange(len(second))[:, None]
    merged = np.bincount((place + rows).ravel(), weight.ravel(), len(second) * width).reshape(-1, width)
    outside = second.outside + (second.weight * first.outside[second.index]).sum(axis=1)
    voxels = np.column_stack([(start + np.arange(width)) % first.length, np.full(len(second), OUTSIDE)])
    return table(voxels, np.column_stack([merged, outside]), first.length)


@lru_cache(maxsize=16)
def _blur(antialias: str, length: int, step: float, edge: str) -> AxisWeights:
    kernel = blur_kernel(antialias, step)
    return correlating(kernel, range(-(len(kernel) // 2), length - len(kernel) // 2), 1, length, edge)


def _kernel_table(axis: AxisSteps, rows: Array) -> AxisWeights:
    """Make the weights with which these rows of the resize read the window, after any blur."""
    convention, length, step = axis.convention, axis.width, axis.kernel_step
    kernel, edge = convention.kernel, convention.edge
    if kernel == "pooled":
        means = pooled(length, axis.count)
        return table(means.index[rows], means.weight[rows], length)
    indices = window_indices(axis, rows)
    for row, voxel in axis.ties:
        indices[rows == row] = voxel
    if kernel == "spline":
        coefficients = spline_prefilter(length, convention.order, edge)
        taps = spline_taps(indices, length, convention.order, edge)
        return _composed(table(*taps, len(coefficients)), coefficients)
    if kernel == "box":
        return sampled(indices, length, Sampling("area", edge, stretch=step))
    stretch = max(step, 1.0) if convention.antialias == "widened" else 1.0
    rounding = convention.rounding
    cubic_a = convention.cubic_a
    lobes = convention.order
    return sampled(indices, length, Sampling(kernel, edge, rounding, cubic_a, stretch, lobes=lobes))


def window_table(axis: AxisSteps, rows: Array) -> AxisWeights:
    """Make the weights with which these rows of the resize read the window."""
    convention = axis.convention
    step = axis.kernel_step
    weights = _kernel_table(axis, rows)
    if not blurs(convention, step):
        return weights
    return _composed(weights, _blur(convention.antialias, axis.width, step, blur_edge(convention)))


def axis_weights(axis: AxisSteps, rows: Array | None = None) -> AxisWeights:
    """Make the weights of these outputs, or of all, on the input. Constant padding is filled in later."""
    if axis.is_absent:
        return copying(1)
    return _kept_weights(axis, _resized_rows(axis, rows).astype(np.intp).tobytes())


@lru_cache(maxsize=64)
def _kept_weights(axis: AxisSteps, packed_rows: bytes) -> AxisWeights:
    """Make and keep the weights of some rows of the resize, since a fit changes one axis at a time."""
    rows = np.frombuffer(packed_rows, np.intp)
    weights = window_table(axis, remap(rows, axis.count, axis.pad).clip(min=0))
    index = _in_input(axis, weights.index)
    if not axis.before.pads:
        return replace(weights, index=index, length=axis.length)
    voxels = np.column_stack([remap(index, axis.length, axis.pad), np.full(len(rows), OUTSIDE)])
    return table(voxels, np.column_stack([weights.weight, weights.outside]), axis.length)
