"""Predict a resize, by turning the convention into one weight table for each axis."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, whole
from napari_interp._diagnose.convention import PYTORCH_NEAREST, Convention, Footprint
from napari_interp._diagnose.prediction.splines import extension, prefilter, spline_taps
from napari_interp._diagnose.scene import Scene, Site
from napari_interp._kernels.coordinates import resize_map, snapped
from napari_interp._kernels.edges import OUTSIDE
from napari_interp._kernels.job import Job
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.separable import separable
from napari_interp._kernels.weights import AxisWeights, copying, correlating, pooled, sampled, table
from napari_interp.functional._interpolate import _pytorch_nearest


def axis_indices(scene: Scene, convention: Convention, axis: int, factor: Any, rows: Array) -> Array:
    return line_indices(convention, scene.lengths[axis], scene.counts[axis], factor, rows)


def line_indices(convention: Convention, length: int, count: int, factor: Any, rows: Array) -> Array:
    """Give the fractional input index at which each of these output rows reads.

    `factor` is a number, None to go by the sizes, or a column of numbers, which each give a line of indices.
    """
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


def stretch_of(convention: Convention, step: float) -> float:
    """Give the number by which the kernel's width is multiplied, for antialiasing or an area."""
    if convention.kernel == "box":
        return step
    return max(step, 1.0) if convention.antialias == "widened" else 1.0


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


def _reach(convention: Convention, step: float) -> float:
    radii = {"cubic": 2, "spline": 2, "lanczos": convention.order, "sinc": convention.order}
    wide = convention.antialias == "widened" or convention.kernel in ("pooled", "box")
    reach = radii.get(convention.kernel, 1) * (max(step, 1) if wide else 1)
    return reach + (len(blur_kernel(convention.antialias, step)) // 2 if blurs(convention, step) else 0)


def footprint_of(conventions: Sequence[Convention], steps: Sequence[float]) -> Footprint:
    """Describe for the tolerance a sampler that follows a convention on each axis."""
    edges = {convention.edge for convention in conventions}
    edges |= {"zeros" for convention in conventions if convention.antialias == "erf"}
    return Footprint(
        tuple(map(_reach, conventions, steps)),
        frozenset(convention.kernel for convention in conventions),
        frozenset(edges),
        all(convention.picks for convention in conventions),
        conventions[0].fill,
    )


def footprint(scene: Scene, convention: Convention) -> Footprint:
    steps = [length / max(count - 1, 1) for length, count in zip(scene.lengths, scene.counts)]
    return footprint_of([convention] * 3, steps)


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


_prefilter = lru_cache(maxsize=16)(prefilter)


def _after_blur(weights: AxisWeights, convention: Convention, step: float) -> AxisWeights:
    if not blurs(convention, step):
        return weights
    return _composed(weights, _blur(convention.antialias, weights.length, step, blur_edge(convention)))


def weights_at(convention: Convention, indices: Array, length: int, step: float) -> AxisWeights:
    """Make the weights that read an axis at these indices, which lie `step` apart."""
    edge = convention.edge
    if convention.kernel == "spline":
        coefficients = _prefilter(length, convention.order, edge)
        taps = spline_taps(indices, length, convention.order, edge)
        return _after_blur(_composed(table(*taps, len(coefficients)), coefficients), convention, step)
    assert convention.kernel != "pooled"
    kernel, stretch = (
        "area" if convention.kernel == "box" else convention.kernel,
        stretch_of(convention, step),
    )
    sampling = Sampling(
        kernel, edge, convention.rounding, convention.cubic_a, stretch, lobes=convention.order
    )
    return _after_blur(sampled(indices, length, sampling), convention, step)


def step_of(convention: Convention, length: int, count: int, factor: float | None) -> float:
    """Give the step by which a resize sizes its antialiasing."""
    if convention.coordinates == "pytorch_corners":
        return (length - 1) / (count - 1) if count > 1 else 0.0
    return length / count if factor is None else 1 / factor


def line_table(
    convention: Convention,
    length: int,
    count: int,
    factor: float | None,
    rows: Array,
    ties: Sequence[tuple[int, int]] = (),
) -> AxisWeights:
    """Make the weights with which these rows of a resize read an axis."""
    step = step_of(convention, length, count, factor)
    if convention.kernel == "pooled":
        means = pooled(length, count)
        return _after_blur(table(means.index[rows], means.weight[rows], length), convention, step)
    indices = line_indices(convention, length, count, factor, rows)
    for row, voxel in ties:
        indices[rows == row] = voxel
    return weights_at(convention, indices, length, step)


def factor_of(scene: Scene, convention: Convention, axis: int) -> float | None:
    """Give an axis's scale factor, or None if its size sets the step."""
    factor = convention.factors[axis] if convention.factors else None
    return None if factor == scene.ratios[axis] else factor


def axis_table(scene: Scene, convention: Convention, axis: int, rows: Array) -> AxisWeights:
    if axis < 3 - scene.axes:
        return copying(1)
    factor, ties = factor_of(scene, convention, axis), convention.ties[axis] if convention.ties else ()
    return line_table(convention, scene.lengths[axis], scene.counts[axis], factor, rows, ties)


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


def through_tables(
    source: Array, tables: Sequence[AxisWeights], fill: float, limits: tuple[float, float] | None = None
) -> Array:
    """Apply short tables to (channels, D, H, W) values, reading and clipping only the rows that they need."""
    source, compact = _compacted(source, tables)
    source = np.clip(source, *limits) if limits else source
    method = "matrix" if source.size > 2**20 else "gather"
    operator = separable(tuple(compact), source.dtype, method=method, backend="auto", fill=fill)
    out = np.empty((len(source), *map(len, tables)), source.dtype)
    operator.write(source, (0, 0, 0), whole(out.shape[1:]), out)
    return out


def all_through_tables(source: Array, tables: Sequence[AxisWeights], fill: float, picks: bool) -> Array:
    operator = separable(tuple(tables), source.dtype, method="auto", backend="auto", fill=fill, picks=picks)
    return Job(operator, source, source.dtype).compute()


def _in_byte_passes(source: Array, tables: Sequence[AxisWeights]) -> Array:
    """Resize W, then H, then D, and store bytes after each, as Pillow and PyTorch do with uint8."""
    for axis in (2, 1, 0):
        one_axis = [
            tables[axis] if other == axis else copying(n) for other, n in enumerate(source.shape[-3:])
        ]
        source = np.floor(all_through_tables(source, one_axis, 0.0, False) + 0.5).clip(0, 255)
    return source


def resize_at(scene: Scene, convention: Convention, site: Site) -> Array:
    """Compute one site of a resize."""
    tables = [axis_table(scene, convention, axis, site.rows(axis)) for axis in range(3)]
    source = scene.source[site.batch, site.channels]
    if convention.clip == "passes":
        return _in_byte_passes(*_compacted(source, tables))
    return through_tables(source, tables, convention.fill)


def resize_all(scene: Scene, convention: Convention) -> Array:
    """Compute the whole of a resize."""
    tables = [axis_table(scene, convention, axis, np.arange(n)) for axis, n in enumerate(scene.counts)]
    if convention.clip == "passes":
        return _in_byte_passes(scene.source, tables)
    return all_through_tables(scene.source, tables, convention.fill, convention.picks)


def rows_that_differ(scene: Scene, first: Convention, second: Convention, axis: int) -> Array:
    """Find the output rows that two conventions weigh differently, by resizing a random line with each."""
    line, rows = np.random.default_rng(0).random(scene.lengths[axis]), np.arange(scene.counts[axis])
    results = []
    for convention in (first, second):
        weights = axis_table(scene, convention, axis, rows)
        inside = (line[weights.index] * weights.weight).sum(axis=1)
        results.append(inside + np.where(weights.outside, weights.outside * convention.fill, 0))
    return rows[~(np.abs(results[0] - results[1]) < 1e-13)]
