"""Point sampling with four taps along each axis: cubic, and the B-spline of prefiltered values."""

import numpy as np

from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.numba_backend.compiling import Strided, inlined, kernel, unsigned
from napari_interp._kernels.numba_backend.locate import (
    CIRCULAR,
    EXCLUDE,
    MIRROR,
    SYMMETRIC,
    ZEROS,
    Rows,
    folded_row,
)
from napari_interp._kernels.numba_backend.sixty_four import sixty_four
from napari_interp._kernels.numba_backend.vectors import multiply_add, prefetch, value_at

_LOST = -(2**30)
"""The first tap of a point that gets the fill."""
_OUTSIDE = -1


@inlined
def _split(row: Array, length: int, taps_edge: int, origin: int, first: Array) -> None:
    """Find each point's first tap in the block, and leave its fraction in `row`."""
    low, high = (-2.0, length + 1.0) if taps_edge == ZEROS else (-np.inf, np.inf)
    for x in range(len(row)):
        position = row[x]
        is_lost = (position != position) | ((taps_edge == ZEROS) & ((position <= low) | (position >= high)))
        position = position if position > -3.0 else -3.0
        position = position if position < length + 2.0 else length + 2.0
        below = np.floor(position)
        first[x] = np.int32(_LOST) if is_lost else np.int32(below) - np.int32(origin + 1)
        row[x] = position - below


@inlined
def _weigh(fractions: Array, polynomials: Array, weights: Array) -> None:
    for tap in range(4):
        a, b, c, d = polynomials[0, tap], polynomials[1, tap], polynomials[2, tap], polynomials[3, tap]
        for x in range(len(fractions)):
            t = fractions[x]
            weights[tap, x] = ((d * t + c) * t + b) * t + a


@inlined
def _stand_in(index: int, length: int, taps_edge: int) -> int:
    """As `sampling.remap`."""
    if 0 <= index < length:
        return index
    if taps_edge == ZEROS:
        return _OUTSIDE
    if taps_edge == CIRCULAR:
        return index % length
    if taps_edge == SYMMETRIC:
        index %= 2 * length
        return min(index, 2 * length - 1 - index)
    if taps_edge == MIRROR:
        period = max(2 * length - 2, 1)
        return min(index % period, period - index % period)
    return min(max(index, 0), length - 1)


@inlined
def _exclude(first: int, length: int, weights: Array) -> None:
    """Share the weight of the taps outside among the others. With none left, the nearest voxel stands in."""
    total = 0.0
    for tap in range(4):
        total += weights[tap] if 0 <= first + tap < length else 0.0
    for tap in range(4):
        share = weights[tap] / total if 0 <= first + tap < length else 0.0
        weights[tap] = share if abs(total) >= 1e-9 else (1.0 if tap == 0 else 0.0)


@inlined
def _tap_by_tap(source: Array, base: int, steps: Shape, voxels: Array, weights: Array, fill: float) -> float:
    """In the order of `sixty_four`. A tap outside is the fill, and a tap of weight 0 is not read."""
    zero = type(fill)(0)
    value = zero
    for k in range(4):
        total = zero
        for j in range(4 if weights[2, k] != 0 else 0):
            column, row = zero, base + voxels[1, j] * steps[2] + voxels[2, k] * steps[3]
            for i in range(4 if weights[1, j] != 0 else 0):
                if weights[0, i] != 0:
                    is_held = (voxels[0, i] | voxels[1, j] | voxels[2, k]) >= 0
                    tap = value_at(source, row + voxels[0, i] * steps[1], fill) if is_held else fill
                    column = multiply_add(weights[0, i], tap, column)
            total = multiply_add(weights[1, j], column, total)
        value = multiply_add(weights[2, k], total, value)
    return value


@kernel
def four_taps(
    block: Strided,
    result: Strided,
    shape: Shape,
    fill: float,
    polynomials: Array,
    taps_edge: int,
    rows: Rows,
    start: Shape,
    lengths: Shape,
    edge: int,
    origin: Shape,
    size: Shape,
) -> None:
    source, first, steps = block
    out, out_first, out_steps = result
    width = shape[3]
    row, firsts, weights = np.empty(width), np.empty((3, width), np.int32), np.empty((3, 4, width), out.dtype)
    own_voxels, own_weights = np.empty((3, 4), np.intp), np.empty((3, 4), out.dtype)
    for z, y in np.ndindex(shape[1], shape[2]):
        for axis in range(3):
            folded_row(rows, axis, start, z, y, lengths[axis], edge, row)
            _split(row, lengths[axis], taps_edge, origin[axis], firsts[axis])
            _weigh(row, polynomials, weights[axis])
        for item in range(shape[0]):
            base = first + item * steps[0]
            at = out_first + item * out_steps[0] + z * out_steps[1] + y * out_steps[2]
            for x in range(width):
                i, j, k = firsts[0, x], firsts[1, x], firsts[2, x]
                if (0 <= i < size[0] - 3) & (0 <= j < size[1] - 3) & (0 <= k < size[2] - 3) & (steps[3] == 1):
                    corner = base + i * steps[1] + j * steps[2] + k
                    # A tilted row crosses many planes, which the processor cannot foresee.
                    prefetch(source, corner + (x & 3) * steps[1] + 6 * steps[2])
                    value = sixty_four(source, corner, steps[1], steps[2], weights, x, width)
                    if abs(value) < np.inf:
                        out[unsigned(at + x)] = value
                        continue
                if min(i, j, k) == _LOST:
                    out[unsigned(at + x)] = fill
                    continue
                for axis in range(3):
                    lowest = firsts[axis, x] + origin[axis]
                    for tap in range(4):
                        voxel = _stand_in(lowest + tap, lengths[axis], taps_edge) - origin[axis]
                        own_voxels[axis, tap] = voxel if 0 <= voxel < size[axis] else _OUTSIDE
                        own_weights[axis, tap] = weights[axis, tap, x]
                    if taps_edge == EXCLUDE and not 0 <= lowest < lengths[axis] - 3:
                        _exclude(lowest, lengths[axis], own_weights[axis])
                out[unsigned(at + x)] = _tap_by_tap(source, base, steps, own_voxels, own_weights, fill)
