"""A displacement field as a transform."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._kernels.arrays import Array
from napari_interp._kernels.points import sample_at
from napari_interp._kernels.sampling import Sampling
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.transforms import checked_points


@dataclass(frozen=True, eq=False)
class DisplacementField:
    """Vectors of shape (3, D, H, W) in RAS mm, NaN where there is nothing to read.

    As in ITK, it is linear between voxels and the identity outside its grid.
    """

    vectors: Array
    geometry: Geometry

    def __call__(self, points: ArrayLike) -> Array:
        given = checked_points(points)
        index = map_points(self.geometry.world_to_index, given.reshape(-1, 3)).T
        shift = sample_at(self.vectors, index, Sampling("linear", "border"))
        # A marked voxel takes its own cell only, and not the half of each neighbour that blends with it.
        if (marked := np.isnan(shift).any(axis=0)).any():
            shift[:, marked] = sample_at(self.vectors, index[:, marked], Sampling("nearest", "border"))
        ends = np.array(self.geometry.shape)[:, None] - 0.5
        shift[:, ((index < -0.5) | (index >= ends)).any(axis=0)] = 0
        return given + shift.T.reshape(given.shape)
