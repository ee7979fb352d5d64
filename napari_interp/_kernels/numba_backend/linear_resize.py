"""A resize with few taps in one pass. D and H are blended together, and nothing leaves the cache."""

from collections.abc import Callable

import numpy as np

from napari_interp._kernels.arrays import Array, Box, Shape, box_start, flat_view
from napari_interp._kernels.numba_backend.axes import Table, flat_table, four_rows, gather_four, rows_readable
from napari_interp._kernels.numba_backend.compiling import Strided, inlined, kernel
from napari_interp._kernels.numba_backend.rows import sum_rows
from napari_interp._kernels.numba_backend.vectors import prefetch
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.weights import AxisWeights


def one_pass_resize(tables: tuple[AxisWeights, ...]) -> Callable[..., None] | None:
    """The kernels here hold two planes at a time, so they serve only tables whose taps are neighbours."""
    return _resize if all(table.spread <= 2 for table in tables) else None


def gather_tuning(tables: tuple[AxisWeights, ...]) -> Tuning:
    # One pass needs only a plane or two, and a converted copy of the input where its type needs one.
    return Tuning(2**23, 2, (1, 64, 256)) if one_pass_resize(tables) else Tuning(2**20, 3)


def _resize(block: Array, origin: Shape, tables: tuple[AxisWeights, ...], box: Box, out: Array) -> None:
    """`block` holds just what the box needs. W goes first where there are fewer rows before than after."""
    depth, height, _ = tables
    run = _width_first if depth.length * height.length < len(depth) * len(height) else _width_last
    source, flat = rows_readable(block, out.dtype), [flat_table(table, out.dtype) for table in tables]
    run(source, block.shape, origin, flat_view(out), out.shape, box_start(box), *flat)


@inlined
def _prefetch_row(source: Array, start: int, length: int) -> None:
    """Several rows are read side by side, which hides from the processor that they are a stream."""
    for x in range(0, length, 64 // source.itemsize):
        prefetch(source, start + x)


@inlined
def _row_taps(
    planes: Array, depth: Table, z: int, height: Table, y: int, step: int, offsets: Array, weights: Array
) -> int:
    """Fill in the rows that output row (z, y) blends, given where its planes start, and count them."""
    count = 0
    for i in range(depth[2][z]):
        for j in range(y * height[3], y * height[3] + height[2][y]):
            offsets[count] = planes[i] + height[0][j] * step
            weights[count] = depth[1][z * depth[3] + i] * height[1][j]
            count += 1
    return count


@kernel
def _width_first(
    block: Strided,
    size: Shape,
    origin: Shape,
    result: Strided,
    shape: Shape,
    start: Shape,
    depth: Table,
    height: Table,
    width: Table,
) -> None:
    source, first, steps = block
    out, out_first, out_steps = result
    rows, across = size[2], shape[3]
    # Two planes, resized along W. Neighbouring taps differ in parity, so each has its own place.
    ring, held = np.empty(2 * rows * across, out.dtype), np.empty(2, np.intp)
    planes, offsets, weights = np.empty(2, np.intp), np.empty(4, np.intp), np.empty(4, out.dtype)
    for item in range(shape[0]):
        held[:] = -1
        for z in range(start[0], start[0] + shape[1]):
            for tap in range(depth[2][z]):
                plane = depth[0][z * depth[3] + tap]
                planes[tap] = plane % 2 * rows * across
                if held[plane % 2] != plane:
                    held[plane % 2] = plane
                    base = first + item * steps[0] + (plane - origin[0]) * steps[1] - origin[2]
                    for row in range(0, rows, 4):
                        for ahead in range(row + 4, row + 8):
                            _prefetch_row(source, base + origin[2] + ahead * steps[2], size[3])
                        at = four_rows(planes[tap] - start[2], across, row, rows)
                        read = four_rows(base, steps[2], row, rows)
                        gather_four(ring, at, source, read, width, start[2], start[2] + across)
            at_plane = out_first + item * out_steps[0] + (z - start[0]) * out_steps[1]
            for y in range(shape[2]):
                count = _row_taps(planes, depth, z, height, start[1] + y, across, offsets, weights)
                at_row = at_plane + y * out_steps[2]
                sum_rows(out, at_row, ring, -origin[1] * across, 1, offsets, weights, 0, count, across)


@kernel
def _width_last(
    block: Strided,
    size: Shape,
    origin: Shape,
    result: Strided,
    shape: Shape,
    start: Shape,
    depth: Table,
    height: Table,
    width: Table,
) -> None:
    source, first, steps = block
    out, out_first, out_steps = result
    across = size[3]
    blended = np.empty(4 * across, out.dtype)
    planes, offsets, weights = np.empty(2, np.intp), np.empty(4, np.intp), np.empty(4, out.dtype)
    for item in range(shape[0]):
        base = first + item * steps[0] - origin[0] * steps[1] - origin[1] * steps[2]
        for z in range(start[0], start[0] + shape[1]):
            for tap in range(depth[2][z]):
                planes[tap] = depth[0][z * depth[3] + tap] * steps[1]
            at_plane = out_first + item * out_steps[0] + (z - start[0]) * out_steps[1] - start[2]
            for y in range(0, shape[2], 4):
                rows = min(4, shape[2] - y)
                for row in range(rows):
                    count = _row_taps(
                        planes, depth, z, height, start[1] + y + row, steps[2], offsets, weights
                    )
                    for tap in range(count):
                        _prefetch_row(source, base + offsets[tap] + 4 * steps[2], across)
                    sum_rows(blended, row * across, source, base, 1, offsets, weights, 0, count, across)
                at = four_rows(at_plane, out_steps[2], y, shape[2])
                read = four_rows(-origin[2], across, 0, rows)
                gather_four(out, at, blended, read, width, start[2], start[2] + shape[3])
