"""Convert displacement vectors from a file's convention to RAS mm."""

import numpy as np

from napari_interp._io.contents import LPS_TO_RAS
from napari_interp._io.formats.planes import check_fits
from napari_interp._kernels.arrays import Array, working_dtype
from napari_interp._spatial.geometry import Geometry, checked_affine
from napari_interp._spatial.transforms import DisplacementField

LONGEST_REAL_SHIFT = 1e30
"""A displacement longer than this marks a voxel that has nothing to read."""


def field_from(components: Array, affine: Array, convention: str) -> DisplacementField:
    """Make a field from vectors of shape (3, D, H, W).

    Under "voxel", component k runs along the file's axis k, which is our axis 2 - k.
    """
    geometry = Geometry(components.shape[1:], checked_affine(affine))
    to_ras = {"itk": LPS_TO_RAS[:3, :3], "ras": np.eye(3), "voxel": affine[:3, 2::-1]}[convention]
    check_fits(components.shape, working_dtype(components.dtype))
    vectors = np.empty(components.shape, working_dtype(components.dtype))
    for z in range(geometry.shape[0]):
        plane = components[:, z].astype(np.float64)
        plane[:, ~(np.abs(plane) < LONGEST_REAL_SHIFT).all(axis=0)] = np.nan
        vectors[:, z] = np.einsum("ij,jyx->iyx", to_ras, plane)
    return DisplacementField(vectors, geometry)
