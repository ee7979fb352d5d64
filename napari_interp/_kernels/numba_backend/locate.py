"""The vectorised half of point sampling: from a row of positions to voxels and fractions."""

from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.numba_backend.compiling import inlined, unsigned

ZEROS, BORDER, MIRROR, SYMMETRIC, CIRCULAR, EXCLUDE, ITK, CONSTANT, WRAP, PAST_CENTRES, PAST_FACES = range(11)
EDGES = {
    "zeros": ZEROS,
    "border": BORDER,
    "mirror": MIRROR,
    "symmetric": SYMMETRIC,
    "circular": CIRCULAR,
    "exclude": EXCLUDE,
    "itk": ITK,
    "scipy_constant": CONSTANT,
    "scipy_wrap": WRAP,
    "clamp_past_centres": PAST_CENTRES,
    "clamp_past_faces": PAST_FACES,
}

Rows = tuple[Array, Array, int, Shape]
"""A matrix, and a flat grid with its first element and strides.

With an empty grid, the 3x4 matrix maps output indices. Otherwise its diagonal and last column scale the grid.
A 3x7 matrix maps output indices, and its last three columns turn the grid's vectors into shifts from there.
"""


@inlined
def _mapped_row(matrix: Array, axis: int, start: Shape, z: int, y: int, out: Array) -> None:
    """A fourth entry of 1 in `start` says that the box is one voxel wide, and that its rows run along H."""
    plane = matrix[axis, 3] + matrix[axis, 0] * (start[0] + z)
    if start[3]:
        down, column = matrix[axis, 1], matrix[axis, 2] * start[2]
        for i in range(len(out)):
            out[i] = plane + down * np.int32(start[1] + i) + column
        return
    base, step = plane + matrix[axis, 1] * (start[1] + y), matrix[axis, 2]
    for x in range(len(out)):
        out[x] = base + step * np.int32(start[2] + x)


@inlined
def _displace(rows: Rows, axis: int, z: int, y: int, out: Array) -> None:
    """As `DisplacedPositions.at`. The vectors' rows are contiguous."""
    matrix, grid, first, steps = rows
    for component in range(3):
        at, factor = first + component * steps[0] + z * steps[1] + y * steps[2], matrix[axis, 4 + component]
        for x in range(len(out) if factor != 0 else 0):
            out[x] += factor * grid[unsigned(at + x)]
    for x in range(len(out)):
        half = np.rint(out[x] * 2) / 2
        out[x] = half if abs(out[x] - half) < 1e-9 else out[x]


@inlined
def _grid_row(rows: Rows, axis: int, z: int, y: int, out: Array) -> None:
    matrix, grid, first, steps = rows
    at, scale, offset = (
        first + axis * steps[0] + z * steps[1] + y * steps[2],
        matrix[axis, axis],
        matrix[axis, 3],
    )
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
def _reflect(row: Array, low: float, span: float) -> None:
    for x in range(len(row)):
        distance = abs(row[x] - low)
        distance -= np.floor(distance / (2 * span)) * (2 * span)
        mirrored = (2 * span - distance if distance > span else distance) + low
        # An axis of one voxel has no span, and only an infinity fails to land on that voxel.
        mirrored = mirrored if span > 0 else row[x] * 0
        row[x] = row[x] if (row[x] >= low) & (row[x] <= low + span) else mirrored


@inlined
def _fold(row: Array, length: int, edge: int) -> None:
    """`sampling.fold` in place, without its last step, which clamps."""
    last = length - 1.0
    if edge in (MIRROR, SYMMETRIC):
        _reflect(row, 0.0 if edge == MIRROR else -0.5, last if edge == MIRROR else float(length))
    elif edge in (ITK, CONSTANT):
        low, high = (-0.5, last + 0.5) if edge == ITK else (0.0, np.nextafter(last, np.inf))
        for x in range(len(row)):
            row[x] = row[x] if (row[x] >= low) & (row[x] < high) else np.nan
    elif edge in (PAST_CENTRES, PAST_FACES):
        reach = last / 2 if edge == PAST_CENTRES else length / 2
        for x in range(len(row)):
            row[x] = min(max(row[x], 0.0), last) if abs(row[x] - last / 2) > reach else row[x]
    else:
        for x in range(len(row)):
            if row[x] < 0 or row[x] > last:
                over = abs(row[x]) % max(last, 1.0)
                row[x] = row[x] % length if edge == CIRCULAR else last - over if row[x] < 0 else over


@inlined
def folded_row(
    rows: Rows, axis: int, start: Shape, z: int, y: int, length: int, edge: int, out: Array
) -> None:
    """One axis of the positions of row (z, y) of the box that starts at `start`, after the edge rule."""
    is_displaced = rows[0].shape[1] > 4
    if len(rows[1]) == 0 or is_displaced:
        _mapped_row(rows[0], axis, start, z, y, out)
    else:
        _grid_row(rows, axis, z, y, out)
    if is_displaced:
        _displace(rows, axis, z, y, out)
    if edge not in (ZEROS, BORDER, EXCLUDE) and _leaves(out, length):
        _fold(out, length, edge)


@inlined
def clamped(position: float, length: int, edge: int) -> float:
    """The rest of `sampling.fold`. NaN goes to -2, where every tap is outside."""
    lowest, highest = (-2.0, length + 1.0) if edge in (ZEROS, CIRCULAR) else (0.0, length - 1.0)
    position = lowest if position < lowest else position
    position = highest if position > highest else position
    return position if position > -2.0 else -2.0


@inlined
def _split(row: Array, length: int, edge: int, origin: int, voxel: Array, fraction: Array) -> None:
    for x in range(len(row)):
        position = clamped(row[x], length, edge)
        below = np.floor(position)
        voxel[x] = np.int32(below) - np.int32(origin)
        fraction[x] = position - below


@inlined
def _split_line(
    base: float, step: float, first: int, low: float, high: float, origin: int, voxel: Array, fraction: Array
) -> None:
    """As `_split`, for finite positions along a line, which are worked out here and never stored."""
    for x in range(len(voxel)):
        position: Any = base + step * np.int32(first + x)
        position = position if position > low else low
        position = position if position < high else high
        below = np.floor(position)
        voxel[x] = np.int32(below) - np.int32(origin)
        fraction[x] = position - below


@inlined
def split_row(
    rows: Rows,
    axis: int,
    start: Shape,
    z: int,
    y: int,
    length: int,
    edge: int,
    origin: int,
    row: Array,
    voxel: Array,
    fraction: Array,
) -> None:
    """As `folded_row`, but it gives the voxel below each position and the fraction. `row` is scratch."""
    matrix = rows[0]
    if len(rows[1]) == 0 and not start[3]:
        base = matrix[axis, 3] + matrix[axis, 0] * (start[0] + z) + matrix[axis, 1] * (start[1] + y)
        step = matrix[axis, 2]
        one, other = base + step * start[2], base + step * (start[2] + len(row) - 1)
        is_inside = (0 <= one <= length - 1) & (0 <= other <= length - 1)
        if is_inside or (edge in (ZEROS, BORDER, EXCLUDE) and np.isfinite(one - other)):
            low, high = clamped(-np.inf, length, edge), clamped(np.inf, length, edge)
            _split_line(base, step, start[2], low, high, origin, voxel, fraction)
            return
    folded_row(rows, axis, start, z, y, length, edge, row)
    _split(row, length, edge, origin, voxel, fraction)
