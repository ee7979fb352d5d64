"""Predict a resize, by turning the convention into one weight table for each axis."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from napari_interp._inspection.diagnosis.convention import PYTORCH_NEAREST, Convention
from napari_interp._inspection.diagnosis.prediction.splines import extension, prefilter, spline_taps
from napari_interp._inspection.diagnosis.scene import Scene, Site
from napari_interp._kernels.arrays import Array, whole
from napari_interp._kernels.coordinates import resize_map, snapped
from napari_interp._kernels.job import Job
from napari_interp._kernels.sampling import OUTSIDE, Sampling
from napari_interp._kernels.separable import separable
from napari_interp._kernels.weights import AxisWeights, correlating, pooled, sampled, table
from napari_interp.functional._interpolate import _pytorch_nearest


def axis_indices(scene: Scene, convention: Convention, axis: int, factor: Any, rows: Array) -> Array:
    """Give the fractional input index at which each of these output rows reads.

    `factor` is a number, None to go by the sizes, or a column of numbers, which each give a line of indices.
    """
    length, count = scene.lengths[axis], scene.counts[axis]
    rule, arithmetic = convention.coordinates, convention.arithmetic
    if arithmetic == "pytorch":
        mode = PYTORCH_NEAREST[rule, convention.rounding]
        return _pytorch_nearest(length, count, factor, mode, np.dtype(np.float32))[..., rows]
    if arithmetic == "onnxruntime":
        return _onnx_indices(rule, length, count, factor, rows.astype(np.float32)).astype(np.float64)
    line = resize_map(length, count, "align_corners" if rule == "pytorch_corners" else rule, factor)
    if rule == "pytorch_corners":
        return (rows + 0.5) * (line.scale if count > 1 else 0.0) - 0.5
    if arithmetic == "scipy":
        return (rows + 0.5) * line.scale - 0.5 if rule == "half_pixel" else rows * line.scale + line.offset
    return snapped(line.scale * rows + line.offset)


def _onnx_indices(rule: str, length: int, count: int, factor: Any, rows: Array) -> Array:
    """Follow ONNX's formulas as they are written, with every step rounded to float32."""
    scale = np.float32(count / length if factor is None else factor)
    if rule == "align_corners":
        # The scale plays no part here, but a column of scales must still give a line for each.
        return rows * (length - 1) / max(count - 1, 1) + np.zeros_like(scale)
    if rule == "asymmetric" or (rule == "pytorch_half_pixel" and count == 1):
        return rows / scale
    shift = length / 2 * (1 - count / (scale * length)) if rule == "half_pixel_symmetric" else 0
    return shift + (rows + 0.5) / scale - 0.5


def _stretch(convention: Convention, length: int, count: int, factor: float | None) -> float:
    """Give the number by which the kernel's width is multiplied, for antialiasing or an area."""
    ratio = length / count if factor is None else 1 / factor
    if convention.kernel == "box":
        return ratio
    if convention.coordinates == "pytorch_corners":
        ratio = (length - 1) / (count - 1) if count > 1 else 0.0
    return max(ratio, 1.0) if convention.antialias == "widened" else 1.0


def _gaussian(length: int, count: int) -> Array:
    """Give the kernel of the blur that scikit-image applies before a resize."""
    sigma = max((length / count - 1) / 2, 1e-9)
    radius = int(4 * sigma + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return kernel / kernel.sum()


def reaches(scene: Scene, convention: Convention) -> list[float]:
    """Estimate for each axis how many voxels from its position an output reads, a spline's tails aside."""
    return [_reach(convention, length, count) for length, count in zip(scene.lengths, scene.counts)]


def _reach(convention: Convention, length: int, count: int) -> float:
    radius = 2 if convention.kernel in ("cubic", "spline") else 1
    if convention.antialias == "gaussian":
        return radius + len(_gaussian(length, count)) // 2
    wide = convention.antialias or convention.kernel in ("pooled", "box")
    return radius * (max(length / max(count - 1, 1), 1) if wide else 1)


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
def _blur(length: int, count: int, edge: str) -> AxisWeights:
    kernel = _gaussian(length, count)
    return correlating(kernel, range(-(len(kernel) // 2), length - len(kernel) // 2), 1, length, edge)


_prefilter = lru_cache(maxsize=16)(prefilter)


def _axis_table(scene: Scene, convention: Convention, axis: int, rows: Array) -> AxisWeights:
    """Make the weights with which these output rows read one axis of the input."""
    length, count, edge = scene.lengths[axis], scene.counts[axis], convention.edge
    if axis < 3 - scene.axes:
        return sampled(np.zeros(1), 1, Sampling("nearest", "border"))
    if convention.kernel == "pooled":
        means = pooled(length, count)
        return table(means.index[rows], means.weight[rows], length)
    factor = None
    if convention.factors and convention.factors[axis] != count / length:
        factor = convention.factors[axis]
    indices = axis_indices(scene, convention, axis, factor, rows)
    if convention.ties:
        for row, voxel in convention.ties[axis]:
            indices[rows == row] = voxel
    if convention.kernel == "spline":
        coefficients = _prefilter(length, convention.order, edge)
        taps = spline_taps(indices, length, convention.order, edge)
        weights = _composed(table(*taps, len(coefficients)), coefficients)
    else:
        kernel = "area" if convention.kernel == "box" else convention.kernel
        stretch = _stretch(convention, length, count, factor)
        sampling = Sampling(kernel, edge, convention.rounding, convention.cubic_a, stretch)
        weights = sampled(indices, length, sampling)
    if convention.antialias == "gaussian" and count < length:
        return _composed(weights, _blur(length, count, extension(edge)))
    return weights


def _compacted(source: Array, tables: Sequence[AxisWeights]) -> tuple[Array, Sequence[AxisWeights]]:
    """Cut a large source down to the rows that are read, if those are few, and renumber the tables."""
    if source.size < 2**16:
        return source, tables
    read = [np.unique(weights.index) for weights in tables]
    if math.prod(map(len, read)) > source[0].size // 32:
        return source, tables
    renumbered = [
        AxisWeights(np.searchsorted(rows, old.index), old.weight, old.count, old.outside, len(rows))
        for old, rows in zip(tables, read)
    ]
    z, y, x = np.ix_(*read)
    return source[:, z, y, x], renumbered


def resize_at(scene: Scene, convention: Convention, site: Site) -> Array:
    """Compute one site of a resize, reading only the input rows that it needs."""
    tables = [_axis_table(scene, convention, axis, site.rows(axis)) for axis in range(3)]
    source, compact = _compacted(scene.source[site.batch, site.channels], tables)
    operator = separable(tuple(compact), source.dtype, method="gather", backend="auto", fill=convention.fill)
    out = np.empty((len(source), *map(len, tables)), source.dtype)
    operator.write(source, (0, 0, 0), whole(out.shape[1:]), out)
    return out


def resize_all(scene: Scene, convention: Convention) -> Array:
    """Compute the whole of a resize."""
    tables = tuple(_axis_table(scene, convention, axis, np.arange(n)) for axis, n in enumerate(scene.counts))
    dtype, picks = scene.source.dtype, convention.picks
    operator = separable(tables, dtype, method="auto", backend="auto", fill=convention.fill, picks=picks)
    return Job(operator, scene.source, dtype).compute()


def rows_that_differ(scene: Scene, first: Convention, second: Convention, axis: int) -> Array:
    """Find the output rows that two conventions weigh differently, by resizing a random line with each."""
    line, rows = np.random.default_rng(0).random(scene.lengths[axis]), np.arange(scene.counts[axis])
    results = []
    for convention in (first, second):
        weights = _axis_table(scene, convention, axis, rows)
        inside = (line[weights.index] * weights.weight).sum(axis=1)
        results.append(inside + np.where(weights.outside, weights.outside * convention.fill, 0))
    return rows[~(np.abs(results[0] - results[1]) < 1e-13)]
