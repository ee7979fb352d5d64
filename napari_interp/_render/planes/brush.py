"""Which voxels a round brush covers as it is dragged across a plane."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._render.planes.plane import Plane
from napari_interp._spatial.geometry import Geometry, map_points

_MOST_VOXELS = 2**22
"""The most voxels that one step of a drag may look through, since the window waits for it."""
_STEP_VOXELS = 32
"""A long drag is cut into steps, since the box around a diagonal one would be mostly empty."""
_ON_A_FACE = 1e-4
"""A plane this near to the face between two voxels may show either, so both count as cut."""


@dataclass(frozen=True)
class Brush:
    """A disc that covers only the voxels that the plane shows, or a ball that reaches other slices too."""

    diameter_mm: float = 10.0
    is_ball: bool = False


def voxels_under(brush: Brush, grid: Geometry, plane: Plane, start: Array, end: Array) -> Array:
    """Return the (n, 3) indices that a brush covers between two points of a plane. Some may be repeated.

    A voxel counts if its middle is covered. Those right under the pointer count however small the brush is.
    """
    length_voxels = float(np.abs(grid.world_to_index[:3, :3] @ (end - start)).max())
    stops = np.linspace(start, end, 2 + int(length_voxels / _STEP_VOXELS))
    covered = [_covered(brush, grid, plane, *ends) for ends in pairwise(stops)]
    path = map_points(grid.world_to_index, np.linspace(start, end, 2 + math.ceil(8 * length_voxels)))
    indices = np.concatenate([*covered, np.floor(path + 0.5)]).astype(np.intp)
    return indices[((indices >= 0) & (indices < grid.shape)).all(axis=1)]


def _covered(brush: Brush, grid: Geometry, plane: Plane, start: Array, end: Array) -> Array:
    radius = brush.diameter_mm / 2
    ends = map_points(grid.world_to_index, [start, end])
    reach = radius * np.linalg.norm(grid.world_to_index[:3, :3], axis=1) + 1
    lows = np.maximum(np.ceil(ends.min(axis=0) - reach), 0)
    highs = np.minimum(np.floor(ends.max(axis=0) + reach) + 1, grid.shape)
    ranges = list(map(np.arange, lows, highs))
    if brush.is_ball:
        indices = middles = _combinations(ranges)
    else:
        indices, middles = _cut_by(plane, grid, ranges)
    return indices[_distances(map_points(grid.affine, middles), start, end) <= radius]


def _combinations(ranges: list[Array]) -> Array:
    if math.prod(map(len, ranges)) > _MOST_VOXELS:
        raise ValueError(f"the brush spans over {_MOST_VOXELS:,} voxels of this mask; make it smaller")
    return np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1).reshape(-1, 3)


def _cut_by(plane: Plane, grid: Geometry, ranges: list[Array]) -> tuple[Array, Array]:
    """Return the voxels in a box that a plane cuts, and the middle of each cut as fractional indices."""
    mm_per_step = plane.normal @ grid.affine[:3, :3]
    first_depth = plane.depth_of(grid.affine[:3, 3])
    # Along the steepest axis, a plane cuts at most three voxels of each row.
    steepest = int(np.abs(mm_per_step).argmax())
    indices = _combinations([np.arange(-1.0, 2) if axis == steepest else ranges[axis] for axis in range(3)])
    row_depths = first_depth + np.delete(indices, steepest, axis=1) @ np.delete(mm_per_step, steepest)
    indices[:, steepest] += np.rint(-row_depths / mm_per_step[steepest])
    depths = first_depth + indices @ mm_per_step
    is_cut = np.abs(depths) <= (0.5 + _ON_A_FACE) * np.abs(mm_per_step).sum()
    indices, depths = indices[is_cut], depths[is_cut]
    return indices, indices - np.outer(depths, mm_per_step) / (mm_per_step @ mm_per_step)


def _distances(points: Array, start: Array, end: Array) -> Array:
    """Return the mm from each point to the line between two others."""
    along, offsets = end - start, points - start
    shares = np.clip(offsets @ along / (along @ along or 1.0), 0, 1)
    return np.linalg.norm(offsets - np.outer(shares, along), axis=1)
