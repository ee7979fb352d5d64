"""A weight table along one axis."""

import numpy as np

from napari_interp._kernels.arrays import Array, Shape, flat_view
from napari_interp._kernels.numba_backend.compiling import READABLE, inlined, kernel, readable, unsigned
from napari_interp._kernels.numba_backend.rows import multiply_add, sum_rows
from napari_interp._kernels.weights import AxisWeights

Strided = tuple[Array, int, Shape]
Table = tuple[Array, Array, Array, int]
"""Flat indices, flat weights, counts, and the taps per output."""


def blend_axis(block: Array, origin: int, table: AxisWeights, outputs: slice, axis: int, out: Array) -> None:
    if block.dtype not in READABLE:
        block = block.astype(out.dtype, order="C")
    elif block.strides[-1] != block.itemsize:
        block = block.copy()
    weight = table.single if out.dtype == np.float32 else table.weight
    flat_table = table.index.ravel(), weight.ravel(), table.count, weight.shape[1]
    if axis == 2:
        _along_rows(
            readable(block), flat_view(out), out.shape, flat_table, origin, outputs.start, table.sliding
        )
        return
    if axis == 0:
        block, out = block.swapaxes(1, 2), out.swapaxes(1, 2)
    _across_rows(readable(block), flat_view(out), out.shape, flat_table, origin, outputs.start)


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
def _gather_four(
    out: Array, at: Shape, source: Array, base: Shape, table: Table, start: int, stop: int
) -> None:
    """Four rows at once, which share each index and weight and hide each other's latency."""
    index, weight, count, taps = table
    for x in range(start, stop):
        a = b = c = d = out.dtype.type(0)
        for tap in range(x * taps, x * taps + count[unsigned(x)]):
            voxel, factor = index[unsigned(tap)], weight[unsigned(tap)]
            a = multiply_add(factor, source[unsigned(base[0] + voxel)], a)
            b = multiply_add(factor, source[unsigned(base[1] + voxel)], b)
            c = multiply_add(factor, source[unsigned(base[2] + voxel)], c)
            d = multiply_add(factor, source[unsigned(base[3] + voxel)], d)
        out[unsigned(at[0] + x)], out[unsigned(at[1] + x)] = a, b
        out[unsigned(at[2] + x)], out[unsigned(at[3] + x)] = c, d


@inlined
def _four_rows(first: int, step: int, row: int, rows: int) -> Shape:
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
            for row in range(0, shape[2], 4):
                base = _four_rows(
                    first + item * item_step + plane * plane_step - origin, row_step, row, shape[2]
                )
                at = _four_rows(
                    out_first + item * out_item + plane * out_plane - start, out_row, row, shape[2]
                )
                for k in range(min(4, shape[2] - row) if low < high else 0):
                    last = low * taps + count[low]
                    sum_rows(
                        out, at[k] + low, source, base[k], 1, index, weight, low * taps, last, high - low
                    )
                _gather_four(out, at, source, base, table, start, low)
                _gather_four(out, at, source, base, table, high, stop)
