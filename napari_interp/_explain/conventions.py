"""The conventions of sampling: words for the edge rules, and positions under either `align_corners`."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape
from napari_interp._kernels.antialiasing import Antialiased
from napari_interp._kernels.coordinates import grid_to_index, resize_map
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import GridPositions, Positions, is_resize
from napari_interp._spatial.interpolator import axis_positions
from napari_interp._spatial.plan import Plan

PADDING_WORDS = {
    "zeros": "fill value",
    "border": "edge voxel",
    "reflection": "mirror image",
    "mirror": "mirrored at the centres",
    "symmetric": "mirrored at the faces",
    "circular": "opposite side",
    "exclude": "left out of the blend",
    "itk": "fill past the faces",
    "scipy_constant": "fill past the centres",
    "scipy_wrap": "wrapped as in SciPy",
}
"""What each padding mode reads outside the volume, as the forms and the captions say it."""


def positions_of(plan: Plan) -> Positions:
    """Where the outputs of a warp or a resize read their source."""
    operator: Any = plan.operator
    if isinstance(operator, Points | Antialiased):
        return operator.positions
    return axis_positions([table.rule.map for table in operator.tables])


def positions_under(plan: Plan, align_corners: bool) -> Positions:
    """Where the outputs read if the normalised grid, or a resize's size, is held fixed."""
    positions, input_shape = positions_of(plan), plan.source.shape[-3:]
    if isinstance(positions, GridPositions):
        return replace(positions, align_corners=align_corners)
    if align_corners == plan.align_corners:
        return positions
    if is_resize(positions):
        rule = "align_corners" if align_corners else "half_pixel"
        return axis_positions([resize_map(n, m, rule) for n, m in zip(input_shape, positions.shape)])
    old_scale, centre = grid_to_index(input_shape, plan.align_corners)
    new_scale, _ = grid_to_index(input_shape, align_corners)
    ratio = new_scale / np.where(old_scale == 0, np.inf, old_scale)
    return positions.rescaled(ratio, centre * (1 - ratio))


def normalised(index: Array, input_shape: Shape, align_corners: bool) -> Array:
    """Turn (3, ...) indices into a (..., 3) grid in x, y, z order."""
    scale, offset = grid_to_index(input_shape, align_corners)
    # With aligned corners every coordinate names the one voxel of an axis of length 1.
    return ((np.moveaxis(index, 0, -1) - offset) / np.where(scale == 0, np.inf, scale))[..., ::-1]


def grid_of(positions: Positions, box: Box, input_shape: Shape, align_corners: bool) -> Array:
    """The normalised grid of a box, under which `grid_sample` reads these positions."""
    if isinstance(positions, GridPositions) and positions.align_corners == align_corners:
        return positions.grid[box]
    return normalised(positions.at(box), input_shape, align_corners)
