"""Find the labels that reach outside an image, or outside the result of an operation."""

from collections.abc import Callable

import numpy as np

from napari_interp._inspection.measuring.regridding import TIE
from napari_interp._inspection.measuring.runs import in_memory_order, runs_of, walk_mask
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.volume import Volume, geometry_of

IsOutside = Callable[[Array], Array]
"""Says which of (n, 3) positions, in RAS mm, lie outside."""


def is_beyond(index: Array, shape: Shape, slack: float = TIE) -> Array:
    """Say which of (n, 3) indices lie past the outer faces of a grid, by more than `slack` voxels."""
    lengths = np.array(shape)
    return (np.abs(index - (lengths - 1) / 2) > lengths / 2 + slack).any(axis=-1)


def outside_grid(grid: Geometry, mask: Volume) -> IsOutside | None:
    """Return the test for a grid, or None if it holds all of the mask's grid."""
    world_to_index = grid.world_to_index

    def is_outside(points: Array) -> Array:
        return is_beyond(map_points(world_to_index, points), grid.shape)

    return is_outside if is_outside(geometry_of(mask).corners).any() else None


def labels_outside(
    mask: Volume, item: Shape, is_outside: IsOutside | None, progress: Progress | None
) -> set[int]:
    """Return the labels that have the centre of a voxel outside. The ends of their runs show that."""
    if is_outside is None:
        return set()
    mask = in_memory_order(mask)

    def in_piece(origin: Shape, piece: Array) -> set[int]:
        runs = runs_of(piece)
        first, last = (is_outside(map_points(mask.affine, runs.points(origin, end))) for end in (0, 1))
        return set(runs.values[first | last].tolist())

    return walk_mask(mask, item, in_piece, lambda parts: set().union(*parts), progress)
