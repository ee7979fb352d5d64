"""A resize with few taps in one pass, a plane at a time, so that nothing leaves the cache.

The axes are blended in the order that the other forms use, so that all of them round alike. `_make_plane`
does W and the axes before it, and `_write_planes` those after it. D's table in the other half only copies.
"""

from collections.abc import Callable

import numpy as np

from napari_interp._kernels.arrays import (
    Array,
    Box,
    DType,
    Shape,
    box_start,
    flat_view,
    is_wide_integer,
    working_dtype,
)
from napari_interp._kernels.numba_backend.axes import Table, flat_table, four_rows, gather_four, rows_readable
from napari_interp._kernels.numba_backend.compiling import Strided, inlined, kernel
from napari_interp._kernels.numba_backend.rows import sum_rows
from napari_interp._kernels.numba_backend.vectors import prefetch
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.weights import AxisWeights

Scratch = tuple[Array, Array, Array, Array]
"""Room for two rows, where each tap finds its row there, which rows they are, and room for four rows."""


def one_pass_resize(tables: tuple[AxisWeights, ...]) -> Callable[..., None] | None:
    """The kernel here holds two planes at a time, so it serves only tables whose taps are neighbours."""
    return _resize if all(table.spread <= 2 for table in tables) else None


def gather_tuning(tables: tuple[AxisWeights, ...]) -> Tuning:
    # One pass needs only a few planes, and a converted copy of the input where its type needs one.
    return Tuning(2**23, 2, (1, 16, 256)) if one_pass_resize(tables) else Tuning(2**20, 3)


def _copying(length: int, dtype: DType) -> Table:
    return np.arange(length), np.ones(length, dtype), np.ones(length, np.intp), 1


def _resize(
    block: Array, origin: Shape, tables: tuple[AxisWeights, ...], order: Shape, box: Box, out: Array
) -> None:
    """`block` holds just what the box needs. `order` has D first or last. `out` may hold integers."""
    dtype = np.dtype(np.float64) if is_wide_integer(out.dtype) else working_dtype(out.dtype)
    depth, height, width = (flat_table(table, dtype) for table in tables)
    if order[:1] == (0,):
        before, after = depth, _copying(box[0].stop, dtype)
    else:
        before, after = _copying(origin[0] + block.shape[1], dtype), depth
    height_first = not (1 in order and 2 in order[: order.index(1)])
    where = block.shape, origin, flat_view(out), out.shape, box_start(box)
    _by_planes(rows_readable(block, dtype), *where, before, height, width, after, height_first)


@inlined
def _blend_row(
    out: Array, at: int, source: Array, base: int, step: int, table: Table, output: int, width: int
) -> None:
    index, weight, count, taps = table
    sum_rows(out, at, source, base, step, index, weight, output * taps, output * taps + count[output], width)


@inlined
def _read_row(out: Array, at: int, block: Strided, row: int, depth: Table, plane: int, width: int) -> None:
    """One row of the source, blended along D."""
    source, base, steps = block
    index, _, count, taps = depth
    # Several rows are read side by side, which hides from the processor that they are a stream.
    for tap in range(plane * taps, plane * taps + count[plane]):
        for x in range(0, width, 64 // source.itemsize):
            prefetch(source, base + index[tap] * steps[1] + (row + 4) * steps[2] + x)
    _blend_row(out, at, source, base + row * steps[2], steps[1], depth, plane, width)


@inlined
def _make_plane(
    out: Array,
    outputs: Shape,
    block: Strided,
    inputs: Shape,
    plane: int,
    tables: tuple[Table, Table, Table],
    height_first: bool,
    scratch: Scratch,
) -> None:
    """`outputs` is the first row, the rows, the first column and the columns. `inputs` is the last two."""
    depth, height, width = tables
    (top, rows, left, columns), (first_column, across) = outputs, inputs
    # Neighbouring taps differ in parity, so each of the two rows that are held has its own place.
    pair, places, held, four = scratch
    held[0] = held[1] = -1
    for first in range(0, rows, 4):
        count = min(4, rows - first)
        for k in range(count):
            y = top + first + k
            if not height_first:
                _read_row(four, k * across, block, y, depth, plane, across)
                continue
            for tap in range(height[2][y]):
                row = height[0][y * height[3] + tap]
                places[tap] = row % 2 * across
                if held[row % 2] != row:
                    held[row % 2] = row
                    _read_row(pair, places[tap], block, row, depth, plane, across)
            sum_rows(
                four, k * across, pair, 0, 1, places, height[1][y * height[3] :], 0, height[2][y], across
            )
        at, read = four_rows(-left, columns, first, rows), four_rows(-first_column, across, 0, count)
        gather_four(out, at, four, read, width, left, left + columns)


@inlined
def _write_planes(
    result: Strided,
    outputs: Shape,
    planes: Shape,
    ring: Array,
    places: Array,
    tables: tuple[Table, Table],
    height_first: bool,
    scratch: Scratch,
) -> None:
    """Write the outputs from `planes[0]` up to `planes[1]`, which all blend the planes at `places`."""
    (out, first, steps), (top, rows, _, columns), (depth, height) = result, outputs, tables
    (pair, in_pair, _, _), taps = scratch, depth[2][planes[0]]
    in_pair[0], in_pair[1] = 0, columns
    for y in range(top, top + rows):
        source, base, index = ring, y * columns, places
        if not height_first:
            source, base, index = pair, 0, in_pair
            for tap in range(taps):
                _blend_row(pair, in_pair[tap], ring, places[tap], columns, height, y, columns)
        for z in range(planes[0], planes[1]):
            at = first + z * steps[1] + y * steps[2]
            sum_rows(out, at, source, base, 1, index, depth[1][z * depth[3] :], 0, taps, columns)


@inlined
def _end_of_run(table: Table, output: int, stop: int) -> int:
    """The first later output that has other taps."""
    index, _, count, taps = table
    for later in range(output + 1, stop):
        is_same = count[later] == count[output]
        for tap in range(count[output]):
            is_same &= index[later * taps + tap] == index[output * taps + tap]
        if not is_same:
            return later
    return stop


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
    height_first: bool,
) -> None:
    (source, first, steps), (out, out_first, out_steps) = block, result
    outputs, inputs = (start[1], shape[2], start[2], shape[3]), (origin[2], size[3])
    made = outputs if height_first else (origin[1], size[2], start[2], shape[3])
    area, stop = made[1] * made[3], start[0] + shape[1]
    ring, held, places = np.empty(2 * area, height[1].dtype), np.empty(2, np.intp), np.empty(2, np.intp)
    pair, four = np.empty(2 * max(size[3], shape[3]), ring.dtype), np.empty(4 * size[3], ring.dtype)
    scratch = pair, np.empty(2, np.intp), np.empty(2, np.intp), four
    for item in range(shape[0]):
        read = source, first + item * steps[0] - origin[0] * steps[1] - origin[1] * steps[2], steps
        corner = out_first + item * out_steps[0] - start[0] * out_steps[1] - start[1] * out_steps[2]
        held[:], z = -1, start[0]
        while z < stop:
            for tap in range(after[2][z]):
                plane = after[0][z * after[3] + tap]
                at = plane % 2 * area
                places[tap] = at - made[0] * made[3]
                if held[plane % 2] != plane:
                    held[plane % 2] = plane
                    _make_plane(
                        ring[at:], made, read, inputs, plane, (before, height, width), height_first, scratch
                    )
            run = z, _end_of_run(after, z, stop)
            _write_planes(
                (out, corner, out_steps), outputs, run, ring, places, (after, height), height_first, scratch
            )
            z = run[1]
