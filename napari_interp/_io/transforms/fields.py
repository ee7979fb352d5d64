"""Convert a field's vectors from a file's convention to displacements in RAS mm."""

from collections.abc import Callable

import numpy as np

from napari_interp._core.arrays import Array, working_dtype
from napari_interp._core.padding import LONGEST_REAL_SHIFT
from napari_interp._io.contents import LPS_TO_RAS
from napari_interp._io.formats.planes import check_fits
from napari_interp._spatial.geometry import Geometry, checked_affine, map_points
from napari_interp._spatial.transforms import DisplacementField, ExtendedField, Transform


def field_from(
    components: Array,
    affine: Array,
    convention: str,
    as_positions: Callable[[Array, Array], Array] = lambda vectors, index: vectors,
) -> Transform:
    """Make a field from vectors of shape (3, D, H, W).

    Under "voxel", component k runs along the file's axis k, which is our axis 2 - k. Under "positions",
    each vector is the position in RAS mm that its voxel reads, or `as_positions` makes it so, given
    the vectors and their voxels' indices.
    """
    geometry = Geometry(components.shape[1:], checked_affine(affine))
    to_ras = {"itk": LPS_TO_RAS[:3, :3], "voxel": affine[:3, 2::-1]}.get(convention, np.eye(3))
    check_fits(components.shape, working_dtype(components.dtype))
    vectors = np.empty(components.shape, working_dtype(components.dtype))
    for z in range(geometry.shape[0]):
        plane = components[:, z].astype(np.float64)
        plane[:, ~(np.abs(plane) < LONGEST_REAL_SHIFT).all(axis=0)] = np.nan
        if convention == "positions":
            rows, columns = np.indices(plane.shape[1:])
            index = np.stack([np.full_like(rows, z), rows, columns], axis=-1)
            read = as_positions(np.moveaxis(plane, 0, -1), index)
            plane = np.moveaxis(read - map_points(affine, index), -1, 0)
        vectors[:, z] = np.einsum("ij,jyx->iyx", to_ras, plane)
    field = DisplacementField(vectors, geometry)
    return ExtendedField(field) if convention == "positions" else field
