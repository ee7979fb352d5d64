"""A displacement field in steps of its own grid, followed by a matrix. It is kept from folding space."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from napari_interp._align.registration.levels import smoothed
from napari_interp._core.arrays import Array
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.transforms import Affine, Chain, DisplacementField, ExtendedField

_LEAST_VOLUME = 0.05
"""No part of space is squeezed to less than this share of its volume."""
_MOST_SMOOTHINGS = 50


@dataclass(frozen=True, eq=False)
class BentSpace:
    """`field` is (3, d, h, w). Outside its grid it goes on as at its edge."""

    field: Array
    grid: Geometry
    matrix: Array

    @classmethod
    def through(cls, positions: Array, grid: Geometry, matrix: Array) -> "BentSpace":
        """Make the deformation that sends the voxels of a grid to these (n, 3) positions."""
        index = map_points(grid.world_to_index @ np.linalg.inv(matrix), positions).T.reshape(3, *grid.shape)
        return cls(np.nan_to_num(index - np.indices(grid.shape)).astype(np.float32, order="C"), grid, matrix)

    @property
    def _in_mm(self) -> DisplacementField:
        to_mm = self.grid.affine[:3, :3].astype(np.float32)
        return DisplacementField(np.einsum("ij,j...->i...", to_mm, self.field), self.grid)

    def __call__(self, points: Array) -> Array:
        return map_points(self.matrix, ExtendedField(self._in_mm)(points))

    def as_chain(self) -> Chain:
        """Give the form that `warp` is fastest with. As in ITK, its field is 0 outside the grid."""
        return Chain((self._in_mm, Affine(self.matrix)))

    def covering(self, scan: Geometry) -> "BentSpace":
        """Repeat the field's edges until its vectors surround every voxel of a scan."""
        corners = map_points(self.grid.world_to_index, scan.corners)
        before = np.ceil(-corners.min(axis=0)).clip(0).astype(int)
        after = np.ceil(corners.max(axis=0) + 1 - self.grid.shape).clip(0).astype(int)
        field = np.pad(self.field, [(0, 0), *zip(before, after)], mode="edge")
        return BentSpace(field, self.grid.regridded(field.shape[1:], 1, -before), self.matrix)

    def unfolded(self) -> "BentSpace":
        """Smooth the field around each place that all but folds, more widely each time, until none does."""
        field, rounds = self.field, 0
        while (is_crushed := least_volumes(field) < _LEAST_VOLUME).any():
            if rounds < _MOST_SMOOTHINGS:
                sigma = 0.8 + 0.1 * rounds
                # One crushed box is enough to give its neighbours a share of 1.
                shares = np.minimum(smoothed(np.pad(is_crushed, (0, 1)), 1.5 * sigma) * (50 * sigma**3), 1)
                field = field + shares * (smoothed(field, sigma) - field)
            else:
                field = field * 0.9
            rounds += 1
        return replace(self, field=field)


def least_volumes(field: Array) -> Array:
    """Give the least Jacobian determinant at the corners of each box of eight neighbouring vectors."""
    edges = [np.diff(field, axis=axis + 1) for axis in range(3)]
    for axis, along in enumerate(edges):
        along[axis] += 1
    least = np.full([length - 1 for length in field.shape[1:]], np.inf, np.float32)
    for z, y, x in itertools.product((slice(None, -1), slice(1, None)), repeat=3):
        a, b, c = edges[0][:, :, y, x], edges[1][:, z, :, x], edges[2][:, z, y]
        volumes = sum(a[i] * (b[i - 2] * c[i - 1] - b[i - 1] * c[i - 2]) for i in range(3))
        np.minimum(least, volumes, out=least)
    return least
