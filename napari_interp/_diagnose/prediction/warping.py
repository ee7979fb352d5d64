"""Predict a warp, by turning its matrix or the grid into input indices, and sampling at those."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array, Shape, dtype_named, whole
from napari_interp._diagnose.convention import ABRUPT_EDGES, Convention
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.prediction.splines import extension, spline_prefilter, spline_taps
from napari_interp._diagnose.tool_setup import Setup, Site
from napari_interp._kernels.backend import load
from napari_interp._kernels.job import Job
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import GivenPositions, GridPositions
from napari_interp._kernels.sampling import Sampling, fold
from napari_interp._kernels.separable import separable

_KEPT_BYTES = 2**28


def _in_half_type(grid: Array, lengths: Shape, align_corners: bool) -> Array:
    """Follow PyTorch's formulas, with every step rounded to the grid's own type as its CPU kernel does."""
    values = np.moveaxis(grid, -1, 0)[::-1]
    sides = np.array(lengths).reshape(3, 1, 1, 1)
    one, two = grid.dtype.type(1), grid.dtype.type(2)
    if align_corners:
        index = (values + one) / two * (sides - 1).astype(grid.dtype)
    else:
        index = ((values + one) * sides.astype(grid.dtype) - one) / two
    return index.astype(np.float64, order="C")


def _identity(setup: Setup, convention: Convention, site: Site) -> Array:
    """Give the x, y, z of the site's own voxels, after any theta."""
    corners, components = convention.identity == "centres", []
    for rows, count in zip(site.mesh, setup.counts):
        normalised = (2 * rows - (count - 1)) / max(count - corners, 1)
        components.append(rows if convention.identity == "voxels" else normalised)
    points = np.stack(np.broadcast_arrays(*components[::-1][: setup.axes]), axis=-1)
    if setup.theta is None:
        return points
    theta = setup.theta[site.batch].astype(np.float64)
    return points @ theta[:, :-1].T + theta[:, -1]


def _grid_indices(setup: Setup, convention: Convention, site: Site) -> Array:
    """Give the (3, d, h, w) input indices that the grid stands for at a site."""
    assert setup.grid is not None
    grid = setup.grid[site.batch][site.index]
    if convention.grid_type:
        grid = grid.astype(dtype_named(convention.grid_type))
    if convention.zyx:
        grid = grid[..., ::-1]
    if convention.identity:
        grid = grid + _identity(setup, convention, site)
    if setup.axes < 3:
        grid = np.concatenate([grid, np.zeros((*grid.shape[:3], 3 - setup.axes), grid.dtype)], axis=-1)
    if convention.coordinates == "voxels":
        return np.moveaxis(grid, -1, 0)[::-1].astype(np.float64, order="C")
    if convention.arithmetic == "half":
        return _in_half_type(grid, setup.lengths, convention.coordinates == "centres")
    in_float32 = convention.arithmetic == "pytorch"
    normalised = GridPositions(grid, setup.lengths, convention.coordinates == "centres", in_float32)
    return normalised.at(whole(grid.shape[:3]))


def warp_indices(setup: Setup, pipeline: Pipeline, site: Site) -> list[Array]:
    """Give for each axis of the input the indices at which a site of a warp reads."""
    if not pipeline.matrix:
        return list(_grid_indices(setup, pipeline.sampler, site))
    z, y, x = site.mesh
    return [a * z + b * y + offset + c * x for a, b, c, offset in pipeline.matrix]


def _coefficients(setup: Setup, pipeline: Pipeline, site: Site) -> Array:
    """Prefilter the source for a spline. That is a pass over every voxel, so the latest few are kept."""
    order = pipeline.sampler.order
    edge = extension(pipeline.sampler.edge)
    kept = setup.prefiltered
    fill = pipeline.fill if edge == "zeros" else 0.0
    key = (order, edge, fill)
    if key not in kept:
        while kept and len(kept) * setup.source.nbytes > _KEPT_BYTES:
            del kept[next(iter(kept))]
        tables = tuple(
            spline_prefilter(length, order, _axis_edge(setup, axis, edge))
            for axis, length in enumerate(setup.lengths)
        )
        operator = separable(tables, setup.source.dtype, method="matrix", backend="auto", fill=fill)
        kept[key] = Job(operator, setup.source, setup.source.dtype).compute()
    return kept[key][site.batch, site.channels]


def _axis_edge(setup: Setup, axis: int, edge: str) -> str:
    """Give the edge rule of one axis. An axis that was only added to make three must never read the fill."""
    return edge if axis >= 3 - setup.axes else "mirror"


def _spline_at(setup: Setup, pipeline: Pipeline, site: Site, indices: Sequence[Array]) -> Array:
    order, edge = pipeline.sampler.order, pipeline.sampler.edge
    taps = [
        spline_taps(indices[axis].ravel(), length, order, _axis_edge(setup, axis, edge))
        for axis, length in enumerate(setup.lengths)
    ]
    block = _coefficients(setup, pipeline, site)
    values = load("auto").blend_taps(block, taps, pipeline.fill, block.dtype)
    return values.reshape(len(block), *indices[0].shape)


def warp_at(setup: Setup, pipeline: Pipeline, site: Site, indices: Sequence[Array]) -> Array:
    """Sample the channels of a site at these input indices, which are (d, h, w) for each axis."""
    convention = pipeline.sampler
    if convention.kernel == "spline":
        return _spline_at(setup, pipeline, site, indices)
    assert convention.kernel in ("nearest", "linear", "cubic")
    sampling = Sampling(convention.kernel, convention.edge, convention.rounding, convention.cubic_a)
    if sampling.reach == 1 and sampling.edge in ABRUPT_EDGES:
        # Once folded, every position is inside or NaN, and the engine's quick path for "border" will do.
        indices = [fold(along, length, sampling) for along, length in zip(indices, setup.lengths)]
        sampling = replace(sampling, edge="border")
    source = setup.source[site.batch, site.channels]
    positions = GivenPositions(tuple(indices), indices[0].shape)
    dtype = source.dtype
    operator = Points(positions, setup.lengths, dtype, dtype, sampling, "auto", pipeline.fill)
    return Job(operator, source, dtype).compute(threads=1)
