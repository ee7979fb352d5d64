"""The gathering half of linear point sampling: eight points at a time inside the volume, one at its edges."""

import numpy as np

from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.numba_backend.compiling import inlined, unsigned
from napari_interp._kernels.numba_backend.eight_points import ALL_OUTSIDE, ONE_BY_ONE, eight_points
from napari_interp._kernels.numba_backend.vectors import LANES, store_at, value_at


@inlined
def _lerp(low: float, high: float, fraction: float) -> float:
    # It is not fused, so that it rounds as the NumPy back end does.
    value = fraction * (high - low) + low
    if abs(value) < np.inf:
        return value
    # The difference of two infinities is NaN where their weighted sum is not.
    if fraction == 0:
        return low
    return (type(low)(1) - fraction) * low + fraction * high


@inlined
def _along_row(
    source: Array, row: int, inside: bool, x: int, size: int, step: int, t: float, fill: float
) -> float:
    if not inside:
        return fill
    above = x + (t > 0)
    low = value_at(source, row + x * step, fill) if 0 <= x < size else fill
    high = value_at(source, row + above * step, fill) if 0 <= above < size else fill
    return _lerp(low, high, t)


@inlined
def _one_point(
    source: Array, base: int, steps: Shape, size: Shape, voxels: Array, t: Array, i: int, fill: float
) -> float:
    """Any point: a tap outside is the fill, and a tap of weight 0 is not read."""
    z, y, x = voxels[0, i], voxels[1, i], voxels[2, i]
    if not (-1 <= z < size[0] and -1 <= y < size[1] and -1 <= x < size[2]):
        return fill
    z1, y1, across = z + (t[0, i] > 0), y + (t[1, i] > 0), (x, size[2], steps[2], t[2, i], fill)
    near, far, top, bottom = z >= 0, 0 <= z1 < size[0], y >= 0, 0 <= y1 < size[1]
    a = _along_row(source, base + z * steps[0] + y * steps[1], near and top, *across)
    b = _along_row(source, base + z * steps[0] + y1 * steps[1], near and bottom, *across)
    c = _along_row(source, base + z1 * steps[0] + y * steps[1], far and top, *across)
    d = _along_row(source, base + z1 * steps[0] + y1 * steps[1], far and bottom, *across)
    return _lerp(_lerp(a, b, t[1, i]), _lerp(c, d, t[1, i]), t[0, i])


@inlined
def gather_row(
    out: Array,
    at: int,
    source: Array,
    base: int,
    steps: Shape,
    size: Shape,
    voxels: Array,
    t: Array,
    fill: float,
) -> None:
    width = voxels.shape[1]
    layout = base, steps[0], steps[1], len(source) - steps[1] - 1, size[0], size[1], size[2]
    # Blocks need rows that run forwards in memory, and strides that fit int32.
    last_block = width - LANES if steps[2] == 1 and 0 <= steps[1] < 2**31 and abs(steps[0]) < 2**31 else -1
    for first in range(0, width, LANES):
        outcome = ONE_BY_ONE
        if first <= last_block:
            outcome = eight_points(out, at, source, voxels, t, first, width, layout)
        if outcome == ALL_OUTSIDE:
            for lane in range(LANES):
                store_at(out, at + first + lane, fill)
        elif outcome == ONE_BY_ONE:
            for i in range(first, min(first + LANES, width)):
                store_at(out, at + i, _one_point(source, base, steps, size, voxels, t, unsigned(i), fill))
