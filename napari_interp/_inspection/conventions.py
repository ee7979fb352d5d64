"""The same warp or resize, read under either `align_corners`."""

from dataclasses import replace

import numpy as np

from napari_interp._kernels.arrays import Array, Box, Shape
from napari_interp._kernels.coordinates import grid_to_index, resize_map
from napari_interp._kernels.positions import GridPositions, Positions
from napari_interp._spatial.account import Sampled
from napari_interp._spatial.interpolation import axis_positions
from napari_interp._spatial.plan import Plan


def sampled(plan: Plan) -> Sampled:
    """The account of a warp or a resize."""
    assert isinstance(plan.account, Sampled)
    return plan.account


def positions_under(account: Sampled, input_shape: Shape, align_corners: bool) -> Positions:
    """Where the outputs read if the normalised grid, or a resize's size, is held fixed."""
    positions = account.positions
    if isinstance(positions, GridPositions):
        return replace(positions, align_corners=align_corners)
    if account.resizes and align_corners != account.align_corners:
        rule = "align_corners" if align_corners else "half_pixel"
        return axis_positions([resize_map(n, m, rule) for n, m in zip(input_shape, positions.shape)])
    if account.resizes or align_corners == account.built_for:
        return positions
    (old, centre), (new, _) = (
        grid_to_index(input_shape, flag) for flag in (account.built_for, align_corners)
    )
    ratio = new / np.where(old == 0, np.inf, old)
    return positions.rescaled(ratio, centre * (1 - ratio))


def normalised(index: Array, input_shape: Shape, align_corners: bool) -> Array:
    """From (3, ...) indices to a (..., 3) grid in x, y, z order."""
    scale, offset = grid_to_index(input_shape, align_corners)
    # With aligned corners every coordinate names the one voxel of an axis of length 1.
    return ((np.moveaxis(index, 0, -1) - offset) / np.where(scale == 0, np.inf, scale))[..., ::-1]


def grid_of(positions: Positions, box: Box, input_shape: Shape, align_corners: bool) -> Array:
    """The normalised grid of a box, under which `grid_sample` reads these positions."""
    if isinstance(positions, GridPositions) and positions.align_corners == align_corners:
        return positions.grid[box]
    return normalised(positions.at(box), input_shape, align_corners)
