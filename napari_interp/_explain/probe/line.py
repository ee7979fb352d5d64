"""The source and its interpolated curve along one axis, through a sample."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array, Shape, one_voxel, outer_product
from napari_interp._explain.conventions import positions_under
from napari_interp._kernels.depths import distances_mm
from napari_interp._kernels.edges import remap
from napari_interp._kernels.explanation import Explanation, weighted
from napari_interp._kernels.points import Points
from napari_interp._kernels.sampling import Sampling, raw_taps, taps
from napari_interp._kernels.separable import Picking
from napari_interp._spatial.plan import Plan

_FEWEST_VOXELS, _MOST_VOXELS = 4, 200
"""How many voxels are plotted on each side of the sample."""
_CURVE_POINTS = 97
_NEIGHBOURS = 16


@dataclass(frozen=True, eq=False)
class Profile:
    """A line through the sample along one source axis, in source indices."""

    length: int
    position: float
    centres: Array
    centre_values: Array
    curve_positions: Array
    curve: Array
    outputs: dict[bool, Array]
    """Where neighbouring outputs read, under each `align_corners`. A filter or a crop has none."""
    field: tuple[float, float]
    """The first and last tap."""


def profile(plan: Plan, index: Shape, explained: Explanation, axis: int) -> Profile | None:
    """The line along `axis`, or None where the position is not finite."""
    if not (np.abs(explained.position) < 2**40).all():
        return None
    own, length = explained.axes[axis], plan.source.shape[-3:][axis]
    if own.sampling is None:
        centres = _centres(own.position, own.raw)
        voxels = [other.voxel[[len(other.voxel) // 2]] for other in explained.axes]
        voxels[axis] = remap(centres, length, own.edge)
        line = plan.job.read_taps(index, voxels).ravel()
        return Profile(length, own.position, centres, line, centres, line, {}, (own.raw[0], own.raw[-1]))
    raw, _ = raw_taps(np.array(own.position), own.sampling)
    centres = _centres(own.position, raw)
    between = np.linspace(centres[0], centres[-1], _CURVE_POINTS)
    if explained.depths:
        values = _depths_along(plan, index, explained, axis, np.append(centres, between))
    else:
        values = _along(plan, index, explained, axis, own.sampling, np.append(centres, between))
    line, curve = np.split(values, [len(centres)])
    # A crop copies voxels at their own spacing, so no convention moves them.
    copies = isinstance(plan.operator, Picking) and np.allclose(plan.geometry.spacing, plan.source.spacing)
    outputs = {} if copies else {flag: _neighbours(plan, index, axis, flag) for flag in (False, True)}
    return Profile(length, own.position, centres, line, between, curve, outputs, (raw[0], raw[-1]))


def _centres(position: float, raw: Array) -> Array:
    reach = min(max(_FEWEST_VOXELS, int(np.ptp(raw)) // 2 + 2), _MOST_VOXELS)
    return np.arange(-reach, reach + 1) + round(position)


def _along(
    plan: Plan, index: Shape, explained: Explanation, axis: int, sampling: Sampling, positions: Array
) -> Array:
    """The interpolated values as the position moves along one axis, and stays on the others."""
    voxel, weight = taps(positions, plan.source.shape[-3:][axis], sampling)
    voxels = [other.voxel for other in explained.axes]
    voxels[axis], places = np.unique(voxel, return_inverse=True)
    planes = np.moveaxis(plan.job.read_taps(index, voxels), axis, 0)
    across = outer_product(explained.axes[other].weight for other in range(3) if other != axis)
    line = weighted(planes, across, (1, 2))
    return weighted(line[places.reshape(voxel.shape)], weight, 1)


def _depths_along(plan: Plan, index: Shape, explained: Explanation, axis: int, positions: Array) -> Array:
    """As `_along`, for the signed distance of the label that won."""
    operator = plan.operator
    assert isinstance(operator, Points) and operator.shapes
    voxel = np.floor(positions).astype(np.intp)[:, None] + np.arange(-1, 3)
    runs = [other.raw for other in explained.axes]
    runs[axis] = np.arange(voxel.min(), voxel.max() + 1)
    field = distances_mm(operator.lookup, partial(plan.job.read_taps, index), explained.total, runs)
    across = outer_product(explained.axes[other].weight for other in range(3) if other != axis)
    line = weighted(np.moveaxis(field, axis, 0), across, (1, 2))
    return weighted(line[voxel - voxel.min()], operator.shapes.weights(axis, positions % 1), 1)


def _neighbours(plan: Plan, index: Shape, axis: int, aligned: bool) -> Array:
    box, at = list(one_voxel(index[-3:])), index[-3:][axis]
    box[axis] = slice(max(at - _NEIGHBOURS, 0), min(at + _NEIGHBOURS + 1, plan.geometry.shape[axis]))
    return positions_under(plan, aligned).at(tuple(box))[axis].ravel()
