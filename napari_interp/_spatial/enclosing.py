"""A sure bound on the input that a large box of a warp reads, from a few of its positions.

Every voxel of the box lies in a small ball about a point of a coarse lattice. Each of this package's
transforms sends such a ball into another, whose radius can be worked out. Nothing is known of any other
function, so for that every position is looked at.
"""

import math

import numpy as np

from napari_interp._core.arrays import Array, Box, box_shape
from napari_interp._kernels.points import Points
from napari_interp._spatial.deformations import Deformation
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.transforms import Affine, Chain, DisplacementField, Transform

_FEW_VOXELS = 2**20
"""For a box of up to this many voxels, the exact answer is quick."""
_LATTICE_STEP = 8
_WIDEST_MARGIN = 64
"""The loosest bound, in voxels. A looser one would cost more in reading than it saves."""


def enclosed_needs(
    operator: Points, transform: Transform, source: Geometry, target: Geometry, box: Box
) -> Box:
    """Return a box of the source that holds `operator.needs(box)`."""
    if math.prod(box_shape(box)) <= _FEW_VOXELS:
        return operator.needs(box)
    lines = [np.append(np.arange(part.start, part.stop, _LATTICE_STEP), part.stop - 1) for part in box]
    lattice = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 3)
    half_cell_mm = math.sqrt(3) * _LATTICE_STEP / 2 * _stretch(target.affine)
    with np.errstate(invalid="ignore", over="ignore"):
        centres, radius = _enclosing(transform, map_points(target.affine, lattice), half_cell_mm)
        index = map_points(source.world_to_index, centres)
        # The extra voxel covers rounding.
        margins = radius * np.linalg.norm(source.world_to_index[:3, :3], axis=1) + 1
    if not (margins.max() <= _WIDEST_MARGIN and np.isfinite(index).all()):
        return operator.needs(box)
    return operator.reached(index.min(axis=0) - margins, index.max(axis=0) + margins)


def _stretch(matrix: Array) -> float:
    """The most by which a 4x4 matrix lengthens any distance."""
    return float(np.linalg.norm(matrix[:3, :3], 2))


def _enclosing(transform: Transform, centres: Array, radius: float) -> tuple[Array, float]:
    """The centres and the radius of balls that hold whatever the transform makes of the given ones."""
    if isinstance(transform, Chain):
        for step in transform.steps:
            centres, radius = _enclosing(step, centres, radius)
        return centres, radius
    if type(transform) is Affine:
        return transform(centres), radius * _stretch(transform.matrix)
    if type(transform) is DisplacementField:
        return centres, radius + transform.longest_shift
    if isinstance(transform, Deformation):
        return transform(centres), transform.spread(centres, radius)
    return centres, math.inf
