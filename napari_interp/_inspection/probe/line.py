"""The source and its interpolated curve along one axis, through a sample."""

from dataclasses import dataclass

import numpy as np

from napari_interp._inspection.conventions import positions_under, sampled
from napari_interp._inspection.probe.explanation import Explanation, one_voxel, read_positions
from napari_interp._inspection.probe.reading import read_taps, weighted
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.sampling import raw_taps, remap, taps
from napari_interp._spatial.account import Filtered
from napari_interp._spatial.filter_kernels import dense
from napari_interp._spatial.plan import Plan

_FEWEST_VOXELS, _MOST_VOXELS = 4, 200
"""On each side of the sample."""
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
    """Where neighbouring outputs read, under each `align_corners`. Empty for a filter."""
    field: tuple[float, float]
    """The first and last tap."""


def profile(plan: Plan, index: Shape, found: Explanation, axis: int) -> Profile | None:
    """None where the position is not finite."""
    if not (np.abs(found.position) < 2**40).all():
        return None
    account, length, position = plan.account, plan.source.shape[-3:][axis], float(found.position[axis])
    if isinstance(account, Filtered):
        raw = found.axes[axis].raw
        centres = _centres(position, raw)
        voxels = [other.voxel[[len(other.voxel) // 2]] for other in found.axes]
        voxels[axis] = remap(centres, length, account.stencil.edge)
        line = read_taps(plan, index, voxels)[0].ravel()
        return Profile(length, position, centres, line, centres, line, {}, (raw[0], raw[-1]))
    raw = raw_taps(found.position[[axis]], sampled(plan).samplings[axis])[0][0]
    centres = _centres(position, raw)
    between = np.linspace(centres[0], centres[-1], _CURVE_POINTS)
    line, curve = np.split(_along(plan, index, found, axis, np.append(centres, between)), [len(centres)])
    outputs = {aligned: _neighbours(plan, index, axis, aligned) for aligned in (False, True)}
    return Profile(length, position, centres, line, between, curve, outputs, (raw[0], raw[-1]))


def _centres(position: float, raw: Array) -> Array:
    reach = min(max(_FEWEST_VOXELS, int(np.ptp(raw)) // 2 + 2), _MOST_VOXELS)
    return np.arange(-reach, reach + 1) + round(position)


def _along(plan: Plan, index: Shape, found: Explanation, axis: int, positions: Array) -> Array:
    """The interpolated values as the position moves along one axis, and stays on the others."""
    moving = [positions if other == axis else found.position[[other]] for other in range(3)]
    tables = list(map(taps, moving, plan.source.shape[-3:], sampled(plan).samplings))
    voxel, weight = tables.pop(axis)
    wanted, places = np.unique(voxel, return_inverse=True)
    voxels = [wanted if other == axis else found.axes[other].voxel for other in range(3)]
    planes = np.moveaxis(read_taps(plan, index, voxels)[0], axis, 0)
    line = weighted(planes, dense([weights[0] for _, weights in tables]), (1, 2))
    return weighted(line[places.reshape(voxel.shape)], weight, 1)


def _neighbours(plan: Plan, index: Shape, axis: int, aligned: bool) -> Array:
    account, box, at = sampled(plan), list(one_voxel(index[-3:])), index[-3:][axis]
    box[axis] = slice(max(at - _NEIGHBOURS, 0), min(at + _NEIGHBOURS + 1, plan.geometry.shape[axis]))
    positions = positions_under(account, plan.source.shape[-3:], aligned)
    return read_positions(positions, tuple(box), account)[axis]
