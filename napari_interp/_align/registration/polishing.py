"""Take a matrix to the last part of a voxel by local correlation, which uneven brightness cannot mislead."""

import numpy as np

from napari_interp._align.registration.cells import Cells
from napari_interp._align.registration.climbing import ALL_ENTRIES, changed, nearest_rigid, rigid_ways
from napari_interp._core.arrays import Array
from napari_interp._core.threads import side_by_side
from napari_interp._spatial.geometry import map_points
from napari_interp._spatial.transforms import Affine

_MOST_STEPS = 12
_LONGEST_STEP, _SETTLED = 1 / 3, 0.003
"""The moves, as shares of a cell's side, that no step exceeds and at which the matrix rests."""
_BOLDNESS = 1.5
"""The Gauss-Newton step falls short, since the cells' stiffness is on the safe side."""


class _Direction:
    """The cells of one direction, whose equations are solved together for a small change of a matrix."""

    def __init__(self, cells: Cells, is_affine: bool) -> None:
        self._cells, self._is_affine, grid = cells, is_affine, cells.grid
        self._arms = np.insert(grid.centres() - grid.centre, 3, 1, axis=1).T.astype(np.float32)
        self._arm_products = (self._arms * self._arms[:, None]).reshape(16, -1)
        # For a change of the twelve entries, this gives the mean square move of the cells.
        self._moves = np.kron(np.eye(3), self._arm_products.mean(axis=1).reshape(4, 4))
        self._ways = ALL_ENTRIES if is_affine else rigid_ways(np.eye(4)[None])[0]
        # The cells pull in steps of their grid, and the ways are in mm.
        self._basis = (grid.world_to_index[:3, :3] @ self._ways).reshape(-1, 12)

    def improved(self, matrix: Array) -> Array:
        force, stiffness = self._cells.pulls(Affine(matrix))
        basis, uphill = self._basis, (force.reshape(3, -1) @ self._arms.T).ravel()
        stiffness = (stiffness.reshape(9, -1) @ self._arm_products.T).reshape(3, 3, 4, 4)
        damping = self._moves * (1e-4 * stiffness[:, :, 3, 3].trace() + 1e-12)
        stiffness = stiffness.swapaxes(1, 2).reshape(12, 12) + damping
        amounts = _BOLDNESS * np.linalg.solve(basis @ stiffness @ basis.T, basis @ uphill)
        length = np.sqrt(amounts @ basis @ self._moves @ basis.T @ amounts)
        change = np.tensordot(amounts, self._ways, 1) / max(length / _LONGEST_STEP, 1)
        return (
            matrix @ changed(np.eye(4)[None], change[None], self._cells.grid.centre, not self._is_affine)[0]
        )


def polished(cells: tuple[Cells, Cells], matrix: Array, is_affine: bool) -> tuple[Array, Array, Array]:
    """Return the matrix, and those that the two directions last proposed, of which it is the mean.

    Each direction alone would drift where the two scans' outlines differ, and they drift opposite ways.
    """
    directions, grid = [_Direction(one, is_affine) for one in cells], cells[0].grid
    for _ in range(_MOST_STEPS):
        last = matrix
        there, back = side_by_side(_Direction.improved, directions, (matrix, np.linalg.inv(matrix)))
        matrix = (there + np.linalg.inv(back)) / 2
        if not is_affine:
            matrix = nearest_rigid(matrix, grid.centre)
        moves = np.linalg.norm(map_points(matrix - last, grid.lattice(3)), axis=1)
        if moves.mean() < _SETTLED * grid.spacing.max():
            break
    return matrix, there, back
