"""A weight table along one axis."""

import numpy as np

from napari_interp._kernels.arrays import Array, DType, Shape, flat_view
from napari_interp._kernels.numba_backend.compiling import (
    Strided,
    inlined,
    is_readable,
    kernel,
    readable,
    unsigned,
)
from napari_interp._kernels.numba_backend.eight_pairs import eight_pairs
from napari_interp._kernels.numba_backend.rows import sum_rows
from napari_interp._kernels.numba_backend.vectors import LANES, multiply_add, value_at
from napari_interp._kernels.weights import AxisWeights

Four = tuple[float, float, float, float]
Table = tuple[Array, Array, Array, int]
"""Flat indices, flat weights, counts, and the taps per output."""


def flat_table(table: AxisWeights, dtype: DType) -> Table:
    weight = table.weight_float32 if dtype == np.float32 else table.weight
    return table.index.ravel(), weight.ravel(), table.count, weight.shape[1]


def rows_readable(block: Array, dtype: DType) -> Strided:
    """With contiguous rows, in a type that the kernels read; `dtype` is the one to convert to."""
    if not is_readable(block.dtype):
        return readable(block.astype(dtype, order="C"))
    return readable(block if block.strides[-1] == block.itemsize else block.copy())


def blend_axis(block: Array, origin: int, table: AxisWeights, outputs: slice, axis: int, out: Array) -> None:
    if axis == 0:
        block, out = block.swapaxes(1, 2), out.swapaxes(1, 2)
    source, flat = rows_readable(block, out.dtype), flat_table(table, out.dtype)
    if axis == 2:
        _along_rows(source, flat_view(out), out.shape, flat, origin, outputs.start, table.sliding)
    else:
        _across_rows(source, flat_view(out), out.shape, flat, origin, outputs.start)


@kernel
def _across_rows(
    block: Strided, result: Strided, shape: Shape, table: Table, origin: int, start: int
) -> None:
    """Along the second to last axis, where each tap is a whole row."""
    source, first, (item_step, plane_step, row_step, _) = block
    out, out_first, (out_item, out_plane, out_row, _) = result
    index, weight, count, taps = table
    for item in range(shape[0]):
        for plane in range(shape[1]):
            base = first + item * item_step + plane * plane_step - origin * row_step
            at = out_first + item * out_item + plane * out_plane
            for row in range(shape[2]):
                tap = (start + row) * taps
                last = tap + count[start + row]
                sum_rows(out, at + row * out_row, source, base, row_step, index, weight, tap, last, shape[3])


@inlined
def _add_tap(sums: Four, source: Array, base: Shape, voxel: int, weight: float) -> Four:
    return (
        multiply_add(weight, value_at(source, base[0] + voxel, weight), sums[0]),
        multiply_add(weight, value_at(source, base[1] + voxel, weight), sums[1]),
        multiply_add(weight, value_at(source, base[2] + voxel, weight), sums[2]),
        multiply_add(weight, value_at(source, base[3] + voxel, weight), sums[3]),
    )


@inlined
def gather_four(
    out: Array, at: Shape, source: Array, base: Shape, table: Table, start: int, stop: int
) -> None:
    """Four rows at once, which share each index and weight and hide each other's latency."""
    index, weight, count, taps = table
    zero = out.dtype.type(0)
    for first in range(start, stop, LANES):
        # A last, partial block overlaps the one before it.
        block = min(first, stop - LANES)
        if taps == 2 and block >= start and eight_pairs(out, at, source, base, index, weight, block):
            continue
        for x in range(first, min(first + LANES, stop)):
            sums = zero, zero, zero, zero
            for tap in range(x * taps, x * taps + count[unsigned(x)]):
                sums = _add_tap(sums, source, base, index[unsigned(tap)], weight[unsigned(tap)])
            out[unsigned(at[0] + x)], out[unsigned(at[1] + x)] = sums[0], sums[1]
            out[unsigned(at[2] + x)], out[unsigned(at[3] + x)] = sums[2], sums[3]


@inlined
def four_rows(first: int, step: int, row: int, rows: int) -> Shape:
    """Where four rows start. Past the end the last one is repeated."""
    return (
        first + row * step,
        first + min(row + 1, rows - 1) * step,
        first + min(row + 2, rows - 1) * step,
        first + min(row + 3, rows - 1) * step,
    )


@kernel
def _along_rows(
    block: Strided, result: Strided, shape: Shape, table: Table, origin: int, start: int, sliding: Shape
) -> None:
    """Along the last axis. Where the table only slides, as inside a filter, taps are shifted rows."""
    source, first, (item_step, plane_step, row_step, _) = block
    out, out_first, (out_item, out_plane, out_row, _) = result
    index, weight, count, taps = table
    stop = start + shape[3]
    low, high = max(sliding[0], start), min(sliding[1], stop)
    if high - low < 16:
        low = high = stop
    for item in range(shape[0]):
        for plane in range(shape[1]):
            read_plane = first + item * item_step + plane * plane_step - origin
            written_plane = out_first + item * out_item + plane * out_plane - start
            for row in range(0, shape[2], 4):
                base = four_rows(read_plane, row_step, row, shape[2])
                at = four_rows(written_plane, out_row, row, shape[2])
                for k in range(min(4, shape[2] - row) if low < high else 0):
                    last = low * taps + count[low]
                    sum_rows(
                        out, at[k] + low, source, base[k], 1, index, weight, low * taps, last, high - low
                    )
                gather_four(out, at, source, base, table, start, low)
                gather_four(out, at, source, base, table, high, stop)
