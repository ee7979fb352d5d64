"""Labels by their shapes, for `shapes.c` and `distances.c`."""

import math
from collections.abc import Sequence

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, has_rows
from napari_interp._kernels.compiled.cells import cell_fields
from napari_interp._kernels.compiled.library import FLOAT64, Field, call
from napari_interp._kernels.positions import Positions, is_resize
from napari_interp._kernels.shapes import LabelShapes, located
from napari_interp._kernels.taps import Lookup

_BRICK = (10, 10, 16)
"""As in `distances.h`."""
_KEPT_BRICKS = 2**11
"""They take 13 MB for each thread."""


def shape_fields(shapes: LabelShapes) -> tuple[Field, ...]:
    """The fields of `Shapes` in `points.h`."""
    window = math.prod(side + 2 * reach for side, reach in zip(_BRICK, shapes.reach))
    room = np.empty(window, np.uint64), np.empty(window, np.int16)
    kept = np.empty((_KEPT_BRICKS, *_BRICK), np.float32), np.zeros((_KEPT_BRICKS, 3), np.uint64)
    return *shapes.squares, *shapes.reach, *shapes.is_thick, shapes.furthest, *room, *kept


def suits_cells(block: Array, lookup: Lookup, positions: Positions) -> bool:
    """Say whether the grids are parallel, and the corners of every cell are voxels side by side."""
    repeats_edge = lookup.sampling.edge in ("border", "itk")
    return is_resize(positions) and repeats_edge and len(block) == 1 and has_rows(block)


def shapes_in_cells(
    labels: Array, origin: Shape, lookup: Lookup, matrix: Array, box: Box, job: Sequence[Field], out: Array
) -> None:
    """Fill a (d, h, w) box of a resize. `job` holds the fields of `Points`, for the same labels."""
    assert lookup.shapes
    pairs, outside = [], []
    for axis, (part, length) in enumerate(zip(box, lookup.input_shape)):
        index = matrix[axis, 3] + matrix[axis, axis] * np.arange(part.start, part.stop)
        position = located(index, length, lookup.sampling, lookup.shapes.is_copied[axis])
        outside.append(np.isnan(position))
        position = np.where(outside[axis], index.clip(0, length - 1).round(), position) - origin[axis]
        corners = np.column_stack([np.floor(position), np.ceil(position)]).astype(np.intp)
        pairs.append((corners, lookup.shapes.weights(axis, position % 1)))
    call("shapes_in_cells", FLOAT64, (*cell_fields(labels, pairs, out), *job))
    for axis, is_outside in enumerate(outside):
        np.moveaxis(out, axis, 0)[is_outside] = np.array(lookup.fill, out.dtype)
