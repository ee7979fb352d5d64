"""Find the labels that reach outside an image, or outside the result of an operation."""

import itertools
from collections.abc import Callable

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.threads import Progress
from napari_interp._kernels.positions import AffinePositions, Positions
from napari_interp._measure.overlaps import TIE
from napari_interp._measure.runs import box_of_labels, in_memory_order, runs_of, walk_mask
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume, geometry_of

IsOutside = Callable[[Array], Array]
"""A function that says which of (n, 3) positions, in RAS mm, lie outside."""
_NODES = 25
"""How many nodes a lattice has along each axis."""
_SLIGHT_OVERHANG = 0.05
"""In voxels of the old grid. Less than this adds too little to a label to explain anything."""


def is_beyond(index: Array, shape: Shape, slack: float | Array = TIE) -> Array:
    """Say which of (n, 3) indices lie past the outer faces of a grid, by more than `slack` voxels."""
    lengths = np.array(shape)
    return (np.abs(index - (lengths - 1) / 2) > lengths / 2 + slack).any(axis=-1)


def outside_grid(grid: Geometry, mask: Volume) -> IsOutside | None:
    """Return the test for a grid, or None if it holds all of the mask's grid."""
    world_to_index = grid.world_to_index

    def is_outside(points: Array) -> Array:
        return is_beyond(map_points(world_to_index, points), grid.shape)

    return is_outside if is_outside(geometry_of(mask).corners).any() else None


def overhanging(old: Geometry, new: Geometry) -> IsOutside | None:
    """Return the test for the new voxels that reach past the old grid's faces, or None if none does."""
    if not is_beyond(map_points(old.world_to_index, new.corners), old.shape, _SLIGHT_OVERHANG).any():
        return None
    reach = np.abs((old.world_to_index @ new.affine)[:3, :3]).sum(axis=1) / 2
    slack = _SLIGHT_OVERHANG - reach
    return lambda points: is_beyond(map_points(old.world_to_index, points), old.shape, slack)


def on_faces(grid: Geometry) -> IsOutside:
    """Return the test for a grid's outermost voxels and beyond. An axis of one or two voxels is let off."""
    slack = np.where(np.array(grid.shape) > 2, -1, TIE)
    return lambda points: is_beyond(map_points(grid.world_to_index, points), grid.shape, slack)


def labels_outside(
    mask: Volume, item: Shape, is_outside: IsOutside | None, progress: Progress | None, *, is_box: bool = True
) -> set[int]:
    """Return the labels that have the centre of a voxel outside. The ends of their runs show that.

    If what is inside `is_box`, the corners around a piece's labels mostly show it sooner.
    """
    if is_outside is None:
        return set()
    mask = in_memory_order(mask)

    def in_piece(origin: Shape, piece: Array) -> set[int]:
        if is_box and not is_outside(map_points(mask.affine, _corners_of_labels(piece) + origin)).any():
            return set()
        runs = runs_of(piece)
        first, last = (is_outside(map_points(mask.affine, runs.points(origin, end))) for end in (0, 1))
        return set(runs.values[first | last].tolist())

    return walk_mask(mask, item, in_piece, lambda parts: set().union(*parts), progress)


def _corners_of_labels(piece: Array) -> Array:
    """Return the (8, 3) corners of the box around a piece's labels, or none if it is empty."""
    box = box_of_labels(piece)
    corners = itertools.product(*((part.start, part.stop - 1) for part in box)) if box else ()
    return np.array(list(corners)).reshape(-1, 3)


def outside_warp(plan: Plan, positions: Positions) -> IsOutside | None:
    """Return the test for the positions of a warp's source that do not reach its result.

    A warp need not have an inverse. So a position is placed in the result by the warp's slope at the nearest
    node of a lattice. That is exact for a matrix; for other warps, half a voxel is allowed for its error.
    """
    shape = plan.geometry.shape
    is_matrix = isinstance(positions, AffinePositions)
    nodes, pulled, slopes = _lattice(positions, 2 if is_matrix else _NODES)
    if not len(nodes):
        return None
    # This import takes 0.3 s, and most steps never come here.
    from scipy.spatial import KDTree

    tree, inverses = KDTree(pulled), np.linalg.pinv(slopes)
    # Inside, a warp can fold, and its slope there would throw a position anywhere.
    is_on_face = ((nodes == 0) | (nodes == np.array(shape) - 1)).any(axis=1)
    world_to_source = geometry_of(plan.source).world_to_index

    def is_outside(points: Array) -> Array:
        in_source = map_points(world_to_source, points)
        _, nearest = tree.query(in_source)
        index = nodes[nearest] + np.einsum("nij,nj->ni", inverses[nearest], in_source - pulled[nearest])
        return is_on_face[nearest] & is_beyond(index, shape, TIE if is_matrix else 0.5)

    return is_outside


def _lattice(positions: Positions, count: int) -> tuple[Array, Array, Array]:
    """Return (n, 3) indices spread over the result, the source indices that they read, and the slopes."""
    lines = [np.unique(np.linspace(0, n - 1, count).round().astype(int)) for n in positions.shape]
    with np.errstate(invalid="ignore", over="ignore"):
        pulled = _read_at(positions, lines)
        slopes = np.zeros((*pulled.shape, 3))
        for axis, line in enumerate(lines):
            if len(line) > 1:
                slopes[..., axis] = np.gradient(pulled, line, axis=axis)
    nodes = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
    is_defined = np.isfinite(pulled).all(axis=-1) & np.isfinite(slopes).all(axis=(-2, -1))
    return nodes[is_defined], pulled[is_defined], slopes[is_defined]


def _read_at(positions: Positions, lines: list[Array]) -> Array:
    """Return the source indices at each combination of three lists of indices, computing row by row."""
    depths, heights, widths = lines
    row = slice(0, positions.shape[2])
    planes = []
    for z in depths:
        boxes = [(slice(z, z + 1), slice(y, y + 1), row) for y in heights]
        planes.append([positions.at(box)[:, 0, 0, widths].T for box in boxes])
    return np.array(planes)
