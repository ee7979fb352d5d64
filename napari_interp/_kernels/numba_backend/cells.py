"""Labels between parallel grids. A cell is the outputs that share eight corners.

Where the corners agree on a label, so does every point between them. Only the other cells are weighed.
"""

import numpy as np

from napari_interp._kernels.arrays import Array, Shape, flat_view
from napari_interp._kernels.numba_backend.axes import rows_readable
from napari_interp._kernels.numba_backend.compiling import (
    Strided,
    as_bits,
    inlined,
    kernel,
    readable,
    unsigned,
)
from napari_interp._kernels.numba_backend.vectors import value_at
from napari_interp._kernels.numba_backend.votes import heaviest_corner
from napari_interp._kernels.taps import TIED_WEIGHT, Taps

Cells = tuple[Array, Array, Array]
"""Along one axis: each cell's first output and then the end, each output's two voxels, and their weights."""


def _cells_along(index: Array, weight: Array) -> Cells:
    changes = np.flatnonzero((index[1:] != index[:-1]).any(axis=1)) + 1
    return np.concatenate([[0], changes, [len(index)]]), index, weight


def _cells(pairs: Taps) -> tuple[Cells, Cells, Cells]:
    depth, height, width = (_cells_along(*pair) for pair in pairs)
    return depth, height, width


def _mixed_cells(labels: Array, cells: tuple[Cells, Cells, Cells], out: Array) -> Array:
    """Give every output its first corner's label, and list the cells in which that may be wrong."""
    source = rows_readable(as_bits(labels), labels.dtype)
    return _copy_agreed(source, labels.shape[2], *cells, flat_view(as_bits(out)))


def vote_in_cells(labels: Array, pairs: Taps, out: Array) -> None:
    cells = _cells(pairs)
    _vote(readable(labels), _mixed_cells(labels, cells, out), *cells, flat_view(out))


def best_in_cells(scores: Array, pairs: Taps, out: Array) -> None:
    """Fill (d, h, w) with the best class, from (classes, ...) scores."""
    real = np.dtype(np.float32 if np.can_cast(scores.dtype, np.float32) else np.float64)
    source, winners, cells = rows_readable(scores, real), np.empty(scores.shape[1:], out.dtype), _cells(pairs)
    _best_of_voxels(source, len(scores), real.type(0), winners)
    mixed = _mixed_cells(winners, cells, out)
    _best_between(source, len(scores), real.type(0), winners, mixed, *cells, flat_view(out))


@kernel
def _copy_agreed(
    block: Strided, length: int, depth: Cells, height: Cells, width: Cells, result: Strided
) -> Array:
    source, first, steps = block
    out, out_first, out_steps = result
    across, count = len(width[1]), 0
    mixed = np.empty(((len(depth[0]) - 1) * (len(height[0]) - 1) * (len(width[0]) - 1) + 1, 3), np.int32)
    differs, line = np.empty(length, np.bool_), np.empty(across, out.dtype)
    for z in range(len(depth[0]) - 1):
        near, far = depth[1][depth[0][z], 0] * steps[0], depth[1][depth[0][z], 1] * steps[0]
        for y in range(len(height[0]) - 1):
            top, bottom = height[1][height[0][y], 0] * steps[1], height[1][height[0][y], 1] * steps[1]
            a, b, c, d = first + near + top, first + near + bottom, first + far + top, first + far + bottom
            for x in range(length):
                label = source[unsigned(a + x)]
                in_plane = (label != source[unsigned(b + x)]) | (label != source[unsigned(c + x)])
                differs[x] = in_plane | (label != source[unsigned(d + x)])
            for x in range(len(width[0]) - 1):
                output = unsigned(width[0][x])
                left, right = width[1][output, 0], width[1][output, 1]
                apart = source[unsigned(a + left)] != source[unsigned(a + right)]
                if apart | differs[unsigned(left)] | differs[unsigned(right)]:
                    mixed[count, 0], mixed[count, 1], mixed[count, 2] = z, y, x
                    count += 1
            for x in range(across):
                line[x] = source[unsigned(a + width[1][x, 0])]
            for plane in range(depth[0][z], depth[0][z + 1]):
                for row in range(height[0][y], height[0][y + 1]):
                    at = out_first + plane * out_steps[0] + row * out_steps[1]
                    for x in range(across):
                        out[unsigned(at + x)] = line[x]
    return mixed[:count]


@inlined
def _corner(cell: Shape, depth: Cells, height: Cells, width: Cells, corner: int) -> Shape:
    """The voxel of one of a cell's corners, which are numbered in C order."""
    z, y, x = depth[0][cell[0]], height[0][cell[1]], width[0][cell[2]]
    return depth[1][z, corner >> 2], height[1][y, corner >> 1 & 1], width[1][x, corner & 1]


@inlined
def _weigh(z: int, y: int, x: int, depth: Cells, height: Cells, width: Cells, weights: Array) -> None:
    for corner in range(8):
        weights[corner] = depth[2][z, corner >> 2] * height[2][y, corner >> 1 & 1] * width[2][x, corner & 1]


@inlined
def _only_rival(labels: Array) -> int:
    """A corner whose label is not the first corner's, or 0 if there are several such labels."""
    rival = 0
    for corner in range(1, 8):
        if labels[corner] != labels[0]:
            if rival and labels[corner] != labels[rival]:
                return 0
            rival = corner
    return rival


@inlined
def _share_of_first(labels: Array, side: int, z: int, y: int, depth: Cells, height: Cells) -> float:
    """The weight of the first corner's label among the four corners on one side along W."""
    share = 0.0
    for corner in range(4):
        weight = depth[2][z, corner >> 1] * height[2][y, corner & 1]
        share += weight if labels[2 * corner + side] == labels[0] else 0.0
    return share


@kernel
def _vote(block: Strided, mixed: Array, depth: Cells, height: Cells, width: Cells, result: Strided) -> None:
    """`result` holds the first corner's label. Most cells have one other, so that label's share decides."""
    source, first, steps = block
    out, out_first, out_steps = result
    labels, weights = np.empty(8, out.dtype), np.empty(8)
    for number in range(len(mixed)):
        cell = mixed[number, 0], mixed[number, 1], mixed[number, 2]
        for corner in range(8):
            i, j, k = _corner(cell, depth, height, width, corner)
            labels[corner] = source[unsigned(first + i * steps[0] + j * steps[1] + k * steps[2])]
        rival = _only_rival(labels)
        for z in range(depth[0][cell[0]], depth[0][cell[0] + 1]):
            for y in range(height[0][cell[1]], height[0][cell[1] + 1]):
                left = _share_of_first(labels, 0, z, y, depth, height)
                right = _share_of_first(labels, 1, z, y, depth, height)
                for x in range(width[0][cell[2]], width[0][cell[2] + 1]):
                    share = left * width[2][x, 0] + right * width[2][x, 1]
                    at = unsigned(out_first + z * out_steps[0] + y * out_steps[1] + x)
                    if rival and abs(share - 0.5) > TIED_WEIGHT:
                        out[at] = labels[0 if share > 0.5 else rival]
                    elif share <= 0.5 + TIED_WEIGHT:
                        _weigh(z, y, x, depth, height, width, weights)
                        out[at] = heaviest_corner(labels, weights)


@inlined
def _beats(score: float, best: float) -> bool:
    """As in `numpy.argmax`, the first NaN wins."""
    return (not score <= best) & (best == best)


@kernel
def _best_of_voxels(block: Strided, classes: int, zero: float, winners: Array) -> None:
    source, first, steps = block
    depth, height, width = winners.shape
    best, labels = np.empty((height, width), type(zero)), np.empty((height, width), np.int32)
    for z in range(depth):
        best[:], labels[:] = -np.inf, 0
        for label in range(classes):
            for y in range(height):
                base = first + label * steps[0] + z * steps[1] + y * steps[2]
                for x in range(width):
                    score, before, earlier = value_at(source, base + x, zero), best[y, x], labels[y, x]
                    wins = _beats(score, before)
                    best[y, x] = score if wins else before
                    labels[y, x] = np.int32(label) if wins else earlier
        for y in range(height):
            for x in range(width):
                winners[z, y, x] = labels[y, x]


@inlined
def _contenders(
    source: Array,
    corners: Array,
    step: int,
    leaders: Array,
    zero: float,
    bar: Array,
    labels: Array,
    scores: Array,
) -> int:
    """List the classes that may win somewhere in a cell, with their scores at its corners, and count them.

    The best score at any point is at least the mean of the corners' winners there. So a class that is
    below that mean at every corner, and hence between them, cannot win.
    """
    count = 0
    bar[:] = 0
    for corner in range(8):
        is_new = True
        for earlier in range(corner):
            is_new &= leaders[earlier] != leaders[corner]
        if is_new:
            count += 1
            for other in range(8):
                bar[other] += value_at(source, corners[other] + leaders[corner] * step, zero)
    for corner in range(8):
        mean = bar[corner] / count
        bar[corner] = mean - abs(mean) * 1e-12
    count = 0
    for label in range(len(labels)):
        is_below = True
        for corner in range(8):
            score = value_at(source, corners[corner] + label * step, zero)
            scores[corner, unsigned(count)] = score
            is_below &= score < bar[corner]
        labels[unsigned(count)] = label
        count += not is_below
    return count


@kernel
def _best_between(
    block: Strided,
    classes: int,
    zero: float,
    winners: Array,
    mixed: Array,
    depth: Cells,
    height: Cells,
    width: Cells,
    result: Strided,
) -> None:
    source, first, steps = block
    out, out_first, out_steps = result
    corners, leaders, bar, weights = np.empty(8, np.intp), np.empty(8, np.intp), np.empty(8), np.empty(8)
    labels, scores, totals = np.empty(classes, np.intp), np.empty((8, classes)), np.empty(classes)
    for number in range(len(mixed)):
        cell = mixed[number, 0], mixed[number, 1], mixed[number, 2]
        for corner in range(8):
            i, j, k = _corner(cell, depth, height, width, corner)
            corners[corner], leaders[corner] = first + i * steps[1] + j * steps[2] + k, winners[i, j, k]
        count = _contenders(source, corners, steps[0], leaders, zero, bar, labels, scores)
        for z in range(depth[0][cell[0]], depth[0][cell[0] + 1]):
            for y in range(height[0][cell[1]], height[0][cell[1] + 1]):
                for x in range(width[0][cell[2]], width[0][cell[2] + 1]):
                    _weigh(z, y, x, depth, height, width, weights)
                    at = out_first + z * out_steps[0] + y * out_steps[1] + x
                    out[unsigned(at)] = labels[_highest(scores, count, weights, totals)]


@inlined
def _highest(scores: Array, count: int, weights: Array, totals: Array) -> int:
    for place in range(count):
        total = 0.0
        for corner in range(8):
            # An infinity at a corner of no weight must not turn into NaN.
            total += weights[corner] * scores[corner, place] if weights[corner] != 0 else 0.0
        totals[place] = total
    winner, best = 0, totals[0]
    for place in range(1, count):
        wins = _beats(totals[place], best)
        winner, best = (place, totals[place]) if wins else (winner, best)
    return winner
