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
    """One axis of the positions of row (z, y) of the box that starts at `start`.

    A fourth entry of 1 in `start` says that the box is one voxel wide, and that its rows run along H.
    """
    matrix, grid, first, steps = rows
    offset = matrix[axis, 3]
    if len(grid) == 0 and start[3]:
        plane, down, column = matrix[axis, 0] * (start[0] + z), matrix[axis, 1], matrix[axis, 2] * start[2]
        for i in range(len(out)):
            out[i] = plane + down * np.int32(start[1] + i) + offset + column
        return
    if len(grid) == 0:
        base = matrix[axis, 0] * (start[0] + z) + matrix[axis, 1] * (start[1] + y) + offset
        step = matrix[axis, 2]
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
def _leaves(row: Array, length: int) -> bool:
    outside = 0
    for x in range(len(row)):
        outside += (row[x] < 0) | (row[x] > length - 1)
    return outside > 0


@inlined
def reflect(row: Array, length: int, edge: int) -> None:
    """The mirroring of `sampling.fold`, in place."""
    if edge in (MIRROR, SYMMETRIC) and _leaves(row, length):
        low, span = (0.0, max(length - 1.0, 1.0)) if edge == MIRROR else (-0.5, float(length))
        for x in range(len(row)):
            distance = abs(row[x] - low)
            distance -= np.floor(distance / (2 * span)) * (2 * span)
            mirrored = (2 * span - distance if distance > span else distance) + low
            row[x] = row[x] if (row[x] >= 0) & (row[x] <= length - 1) else mirrored


@inlined
def clamped(position: float, length: int, edge: int) -> float:
    """The rest of `sampling.fold`. NaN goes to -2, where every tap is outside."""
    lowest, highest = (-2.0, length + 1.0) if edge == ZEROS else (0.0, length - 1.0)
    position = lowest if position < lowest else position
    position = highest if position > highest else position
    return position if position > -2.0 else -2.0


@inlined
def split(row: Array, length: int, edge: int, origin: int, voxel: Array, fraction: Array) -> None:
    for x in range(len(row)):
        position = clamped(row[x], length, edge)
        below = np.floor(position)
        voxel[x] = np.int32(below) - np.int32(origin)
        fraction[x] = position - below
