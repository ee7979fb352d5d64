"""A resize with few taps in one pass, a plane at a time, so that nothing leaves the cache."""

from collections.abc import Callable

import numpy as np

from napari_interp._kernels.arrays import Array, Box, DType, Shape, box_start, flat_view, working_dtype
from napari_interp._kernels.numba_backend.axes import Table, flat_table, four_rows, gather_four, rows_readable
from napari_interp._kernels.numba_backend.compiling import Strided, inlined, kernel
from napari_interp._kernels.numba_backend.rows import sum_rows
from napari_interp._kernels.numba_backend.vectors import prefetch
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.weights import AxisWeights


def one_pass_resize(tables: tuple[AxisWeights, ...]) -> Callable[..., None] | None:
    """The kernel here holds two planes at a time, so it serves only tables whose taps are neighbours."""
    return _resize if all(table.spread <= 2 for table in tables) else None


def gather_tuning(tables: tuple[AxisWeights, ...]) -> Tuning:
    # One pass needs only a few planes, and a converted copy of the input where its type needs one.
    return Tuning(2**22, 2, (4, 1, 16)) if one_pass_resize(tables) else Tuning(2**20, 3)


def _copying(length: int, dtype: DType) -> Table:
    return np.arange(length), np.ones(length, dtype), np.ones(length, np.intp), 1


def _resize(
    block: Array, origin: Shape, tables: tuple[AxisWeights, ...], order: Shape, box: Box, out: Array
) -> None:
    """`block` holds just what the box needs. `order` has D first or last. `out` may hold short integers."""
    dtype = working_dtype(out.dtype)
    depth, height, width = (flat_table(table, dtype) for table in tables)
    # Planes are blended before or after each is resized. At the other end they are just copied.
    if order[:1] == (0,):
        before, after = depth, _copying(box[0].stop, dtype)
    else:
        before, after = _copying(origin[0] + block.shape[1], dtype), depth
    width_first = 1 in order and 2 in order[: order.index(1)]
    where = block.shape, origin, flat_view(out), out.shape, box_start(box)
    _by_planes(rows_readable(block, dtype), *where, before, height, width, after, width_first)


@inlined
def _blend_row(
    out: Array, at: int, source: Array, base: int, step: int, table: Table, output: int, width: int
) -> None:
    index, weight, count, taps = table
    sum_rows(out, at, source, base, step, index, weight, output * taps, output * taps + count[output], width)


@inlined
def _prefetch_row(source: Array, start: int, length: int) -> None:
    """Several rows are read side by side, which hides from the processor that they are a stream."""
    for x in range(0, length, 64 // source.itemsize):
        prefetch(source, start + x)


@inlined
def _read_plane(
    out: Array, source: Array, base: int, steps: Shape, width: int, is_used: Array, table: Table, plane: int
) -> None:
    """The rows that are used of one output of `table`, which blends planes of the source."""
    index, _, count, taps = table
    for row in range(len(is_used)):
        if is_used[row]:
            for tap in range(plane * taps, plane * taps + count[plane]):
                _prefetch_row(source, base + index[tap] * steps[1] + (row + 4) * steps[2], width)
            _blend_row(out, row * width, source, base + row * steps[2], steps[1], table, plane, width)


@kernel
def _resize_plane(
    plane: Array,
    size: Shape,
    origin: Shape,
    out: Array,
    shape: Shape,
    start: Shape,
    height: Table,
    width: Table,
    between: Array,
    width_first: bool,
) -> None:
    """From `plane` to `out`. Both are flat, and `size` and `shape` give their rows and columns."""
    stop = start[1] + shape[1]
    if width_first:
        for row in range(0, size[0], 4):
            at, read = (
                four_rows(-start[1], shape[1], row, size[0]),
                four_rows(-origin[1], size[1], row, size[0]),
            )
            gather_four(between, at, plane, read, width, start[1], stop)
        for y in range(shape[0]):
            _blend_row(
                out, y * shape[1], between, -origin[0] * shape[1], shape[1], height, start[0] + y, shape[1]
            )
        return
    for y in range(0, shape[0], 4):
        rows = min(4, shape[0] - y)
        for row in range(rows):
            base = -origin[0] * size[1]
            _blend_row(between, row * size[1], plane, base, size[1], height, start[0] + y + row, size[1])
        at, read = four_rows(-start[1], shape[1], y, shape[0]), four_rows(-origin[1], size[1], 0, rows)
        gather_four(out, at, between, read, width, start[1], stop)


@kernel
def _by_planes(
    block: Strided,
    size: Shape,
    origin: Shape,
    result: Strided,
    shape: Shape,
    start: Shape,
    before: Table,
    height: Table,
    width: Table,
    after: Table,
    width_first: bool,
) -> None:
    source, first, steps = block
    out, out_first, out_steps = result
    real, area = height[1].dtype, shape[2] * shape[3]
    read = np.empty(size[2] * size[3], real)
    between = np.empty(size[2] * shape[3] if width_first else 4 * size[3], real)
    # Two resized planes. Neighbouring taps differ in parity, so each has its own place.
    ring, held, places = np.empty(2 * area, real), np.empty(2, np.intp), np.empty(2, np.intp)
    is_used = np.zeros(size[2], np.bool_)
    for tap in range(start[1] * height[3], (start[1] + shape[2]) * height[3]):
        is_used[height[0][tap] - origin[1]] = True
    for item in range(shape[0]):
        held[:] = -1
        base = first + item * steps[0] - origin[0] * steps[1]
        for z in range(start[0], start[0] + shape[1]):
            taps, weights = after[2][z], after[1][z * after[3] :]
            for tap in range(taps):
                plane = after[0][z * after[3] + tap]
                places[tap] = plane % 2 * area
                if held[plane % 2] == plane:
                    continue
                held[plane % 2] = plane
                _read_plane(read, source, base, steps, size[3], is_used, before, plane)
                resized = ring[places[tap] :], shape[2:], start[1:]
                _resize_plane(read, size[2:], origin[1:], *resized, height, width, between, width_first)
            at = out_first + item * out_steps[0] + (z - start[0]) * out_steps[1]
            for y in range(shape[2]):
                sum_rows(
                    out, at + y * out_steps[2], ring, y * shape[3], 1, places, weights, 0, taps, shape[3]
                )
