"""A vote among the eight voxels around a point."""

import numpy as np

from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.numba_backend.compiling import Strided, inlined, kernel, unsigned
from napari_interp._kernels.numba_backend.locate import Rows, split_row
from napari_interp._kernels.numba_backend.vectors import label_at
from napari_interp._kernels.taps import TIED_WEIGHT


@inlined
def _weight_of(label: int, labels: Array, weights: Array) -> float:
    total = 0.0
    for corner in range(8):
        total += weights[corner] if labels[corner] == label else 0.0
    return total


@inlined
def heaviest_corner(labels: Array, weights: Array) -> int:
    """As `taps.heaviest_label`."""
    most = 0.0
    for corner in range(8):
        weight = _weight_of(labels[corner], labels, weights)
        if weight > 0.5 + TIED_WEIGHT:
            return labels[corner]
        most = max(most, weight)
    winner, is_found = labels[0], False
    for corner in range(8):
        leads = _weight_of(labels[corner], labels, weights) >= most - TIED_WEIGHT
        if leads and (not is_found or labels[corner] < winner):
            winner, is_found = labels[corner], True
    return winner


@inlined
def _is_plain(bits: Array, at: int, steps: Shape) -> bool:
    """Whether the eight voxels from this one on hold one label."""
    label, agrees = bits[unsigned(at)], True
    for corner in range(1, 8):
        offset = (corner >> 2) * steps[1] + (corner >> 1 & 1) * steps[2] + (corner & 1) * steps[3]
        agrees &= bits[unsigned(at + offset)] == label
    return agrees


@kernel
def vote_at_points(
    block: Strided,
    bits: Array,
    result: Strided,
    shape: Shape,
    fill: int,
    rows: Rows,
    start: Shape,
    lengths: Shape,
    edge: int,
    origin: Shape,
    size: Shape,
) -> None:
    """`bits` is the block's values as unsigned integers, which need no converting to be compared."""
    source, first, steps = block
    out, out_first, out_steps = result
    row, voxels, t = np.empty(shape[3]), np.empty((3, shape[3]), np.int32), np.empty((3, shape[3]))
    labels, weights = np.empty(8, out.dtype), np.empty(8)
    for z, y in np.ndindex(shape[1], shape[2]):
        for axis in range(3):
            split_row(rows, axis, start, z, y, lengths[axis], edge, origin[axis], row, voxels[axis], t[axis])
        for item in range(shape[0]):
            at = out_first + item * out_steps[0] + z * out_steps[1] + y * out_steps[2]
            for x in range(shape[3]):
                i, j, k = voxels[0, x], voxels[1, x], voxels[2, x]
                base = first + item * steps[0] + i * steps[1] + j * steps[2] + k * steps[3]
                is_inside = (0 <= i < size[0] - 1) & (0 <= j < size[1] - 1) & (0 <= k < size[2] - 1)
                if is_inside and _is_plain(bits, base, steps):
                    out[unsigned(at + x)] = label_at(source, base, fill)
                    continue
                if not (-1 <= i < size[0] and -1 <= j < size[1] and -1 <= k < size[2]):
                    out[unsigned(at + x)] = fill
                    continue
                for corner in range(8):
                    a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
                    weights[corner] = (
                        (t[0, x] if a else 1 - t[0, x])
                        * (t[1, x] if b else 1 - t[1, x])
                        * (t[2, x] if c else 1 - t[2, x])
                    )
                    is_held = 0 <= i + a < size[0] and 0 <= j + b < size[1] and 0 <= k + c < size[2]
                    offset = base + a * steps[1] + b * steps[2] + c * steps[3]
                    labels[corner] = label_at(source, offset, fill) if is_held else fill
                out[unsigned(at + x)] = heaviest_corner(labels, weights)
