"""The vectorised half of point sampling: from a row of positions to voxels and fractions."""

import numpy as np

from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.numba_backend.compiling import inlined, unsigned

ZEROS, BORDER, MIRROR, SYMMETRIC = range(4)
EDGES = {"zeros": ZEROS, "border": BORDER, "mirror": MIRROR, "symmetric": SYMMETRIC}

Rows = tuple[Array, Array, int, Shape]
"""A 3x4 matrix, and a flat grid with its first element and strides.

With an empty grid the matrix maps output indices. Otherwise its diagonal and last column scale the grid.
"""


@inlined
def read_positions(rows: Rows, axis: int, start: Shape, z: int, y: int, out: Array) -> None:
    """One axis of the positions of row (z, y) of the box that starts at `start`."""
    matrix, grid, first, steps = rows
    offset = matrix[axis, 3]
    if len(grid) == 0:
        base, step = (
            matrix[axis, 0] * (start[0] + z) + matrix[axis, 1] * (start[1] + y) + offset,
            matrix[axis, 2],
        )
        for x in range(len(out)):
            out[x] = base + step * np.int32(start[2] + x)
        return
    at, scale = first + axis * steps[0] + z * steps[1] + y * steps[2], matrix[axis, axis]
    if scale == 0:
        # As in `GridPositions.at`, an infinity stays one.
        for x in range(len(out)):
            value = grid[unsigned(at + steps[3] * x)]
            out[x] = offset if np.isfinite(value) else value
    elif steps[3] == 3:
        # A constant stride, as in PyTorch's layout, lets this loop vectorise.
        for x in range(len(out)):
            out[x] = grid[unsigned(at + 3 * x)] * scale + offset
    else:
        for x in range(len(out)):
            out[x] = grid[unsigned(at + steps[3] * x)] * scale + offset


@inlined
def fold(row: Array, length: int, edge: int) -> None:
    """As `sampling.fold`, in place. NaN goes to -2, where every tap is outside."""
    if edge in (MIRROR, SYMMETRIC):
        low, span = (0.0, max(length - 1.0, 1.0)) if edge == MIRROR else (-0.5, float(length))
        for x in range(len(row)):
            distance = abs(row[x] - low)
            distance -= np.floor(distance / (2 * span)) * (2 * span)
            row[x] = (2 * span - distance if distance > span else distance) + low
    lowest, highest = (-2.0, length + 1.0) if edge == ZEROS else (0.0, length - 1.0)
    for x in range(len(row)):
        position = row[x]
        position = lowest if position < lowest else highest if position > highest else position
        row[x] = position if position == position else -2.0


@inlined
def split(row: Array, origin: int, voxel: Array, fraction: Array) -> None:
    for x in range(len(row)):
        below = np.floor(row[x])
        voxel[x] = np.int32(below) - np.int32(origin)
        fraction[x] = row[x] - below
