"""Displacement vectors between a file's convention and RAS mm."""

from collections.abc import Iterator

import numpy as np

from napari_interp._io.contents import LPS_TO_RAS
from napari_interp._io.planes import check_fits
from napari_interp._kernels.arrays import Array, working_dtype
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.field import DisplacementField
from napari_interp._spatial.geometry import Geometry, checked_affine, map_points
from napari_interp._spatial.transforms import Transform

OUTSIDE = np.finfo(np.float32).max
"""How ANTs marks a voxel that has nothing to read."""

_ABSURD = 1e30
_POINTS_AT_ONCE = 2**18


def field_from(components: Array, affine: Array, convention: str) -> DisplacementField:
    """From (3, D, H, W). Under "voxel", component k runs along the file's axis k, which is our axis 2 - k."""
    geometry = Geometry(components.shape[1:], checked_affine(affine))
    to_ras = {"itk": LPS_TO_RAS[:3, :3], "ras": np.eye(3), "voxel": affine[:3, 2::-1]}[convention]
    check_fits(components.shape, working_dtype(components.dtype))
    vectors = np.empty(components.shape, working_dtype(components.dtype))
    for z in range(geometry.shape[0]):
        plane = components[:, z].astype(np.float64)
        plane[:, ~(np.abs(plane) < _ABSURD).all(axis=0)] = np.nan
        vectors[:, z] = np.einsum("ij,jyx->iyx", to_ras, plane)
    return DisplacementField(vectors, geometry)


def itk_vectors(transform: Transform, geometry: Geometry, progress: Progress) -> Iterator[Array]:
    """Runs of (n, 3) float32 displacements in LPS mm, in the storage order of the grid."""
    count = int(np.prod(geometry.shape))
    for start in range(0, count, _POINTS_AT_ONCE):
        flat = np.arange(start, min(start + _POINTS_AT_ONCE, count))
        points = map_points(geometry.affine, np.column_stack(np.unravel_index(flat, geometry.shape)))
        shift = (np.asarray(transform(points.copy())) - points) * LPS_TO_RAS.diagonal()[:3]
        shift[~(np.abs(shift) < _ABSURD).all(axis=1)] = OUTSIDE
        yield shift.astype("<f4", order="C")
        progress((flat[-1] + 1) / count)
