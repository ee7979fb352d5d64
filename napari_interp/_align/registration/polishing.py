"""Take a matrix to the last part of a voxel by local correlation, which uneven brightness cannot mislead."""

import numpy as np

from napari_interp._align.registration.cells import Cells
from napari_interp._align.registration.climbing import ALL_ENTRIES, changed, rigid_ways
from napari_interp._core.arrays import Array
from napari_interp._spatial.transforms import Affine

_MOST_STEPS = 12
_LONGEST_STEP, _SETTLED = 1 / 3, 0.002
"""The RMS moves of the cells, as shares of their side, that no step exceeds and at which the matrix rests."""
_BOLDNESS = 1.5
"""The Gauss-Newton step falls short, since the cells' stiffness is on the safe side."""


def polished(cells: Cells, matrix: Array, is_affine: bool) -> Array:
    """Solve the cells' equations together, for a small rigid or affine change of the fixed positions."""
    grid, identity = cells.grid, np.eye(4)[None]
    arms = np.vstack([(grid.centres() - grid.centre).T, np.ones(np.prod(grid.shape))]).astype(np.float32)
    arm_products = (arms * arms[:, None]).reshape(16, -1)
    # For a change of the twelve entries, this gives the mean square move of the cells.
    moves = np.kron(np.eye(3), arm_products.mean(axis=1).reshape(4, 4))
    ways = ALL_ENTRIES if is_affine else rigid_ways(identity)[0]
    # The cells pull in steps of their grid, and the ways are in mm.
    basis = (grid.world_to_index[:3, :3] @ ways).reshape(-1, 12)
    for _ in range(_MOST_STEPS):
        force, stiffness = cells.pulls(Affine(matrix))
        uphill = (force.reshape(3, -1) @ arms.T).ravel()
        stiffness = (stiffness.reshape(9, -1) @ arm_products.T).reshape(3, 3, 4, 4)
        damping = moves * (1e-4 * stiffness[:, :, 3, 3].trace() + 1e-12)
        stiffness = stiffness.swapaxes(1, 2).reshape(12, 12) + damping
        amounts = _BOLDNESS * np.linalg.solve(basis @ stiffness @ basis.T, basis @ uphill)
        length = np.sqrt(amounts @ basis @ moves @ basis.T @ amounts)
        change = np.tensordot(amounts, ways, 1) / max(length / _LONGEST_STEP, 1)
        matrix = matrix @ changed(identity, change[None], grid.centre, is_rigid=not is_affine)[0]
        if length < _SETTLED:
            break
    return matrix
