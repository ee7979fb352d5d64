"""The matrix form: a weight table laid out as small dense blocks, each multiplied with its run of input."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_interp._core.arrays import Array, DType
from napari_interp._kernels.weights import AxisWeights


def window_size(table: AxisWeights, axis: int) -> int:
    """Outputs per block, from the benchmark's section "windows".

    Along the last axis a block's outputs are a short contiguous run, so it needs to be wider. So does a
    wide kernel, whose blocks overlap by its width.
    """
    if axis == 2:
        return 32 if 3 * len(table) > table.length else 16
    if table.index.shape[1] > 4:
        return 16
    return 4 if axis == 0 else 8


def windows(outputs: slice, size: int) -> list[slice]:
    """Runs of outputs on a fixed grid, so that boxes share their blocks."""
    firsts = range(outputs.start - outputs.start % size, outputs.stop, size)
    return [slice(max(first, outputs.start), min(first + size, outputs.stop)) for first in firsts]


def _as_matrices(block: Array, out: Array, axis: int) -> tuple[Array, Array]:
    """Views with the blended axis last (for W) or second to last, merged into the largest matrices."""
    with suppress(ValueError):
        if axis == 2:
            return block.reshape(-1, block.shape[3], copy=False), out.reshape(-1, out.shape[3], copy=False)
        if axis == 0:
            planes = block.reshape(*block.shape[:2], -1, copy=False)
            return planes, out.reshape(*out.shape[:2], -1, copy=False)
    return (block.swapaxes(1, 2), out.swapaxes(1, 2)) if axis == 0 else (block, out)


@dataclass(frozen=True)
class _WindowGroup:
    """Neighbouring windows of one shape whose inputs lie evenly apart. One call multiplies them all."""

    outputs: slice
    first_input: int
    step: int
    weights: Array
    """The windows' blocks of the weight matrix, of shape (windows, outputs, inputs)."""


def _groups(table: AxisWeights, outputs: slice, size: int, dtype: DType) -> list[_WindowGroup]:
    """Lay out the windows of these outputs. A new group begins wherever their shape or their step changes."""
    parts = windows(outputs, size)
    inputs, blocks = zip(*map(table.window, parts))
    starts = [run.start for run in inputs]
    groups, first = [], 0
    while first < len(parts):
        stop = first + 1
        step = starts[stop] - starts[first] if stop < len(parts) else 0
        shape = blocks[first].shape
        while stop < len(parts) and blocks[stop].shape == shape and starts[stop] - starts[stop - 1] == step:
            stop += 1
        rows = slice(parts[first].start, parts[stop - 1].stop)
        groups.append(_WindowGroup(rows, starts[first], step, np.array(blocks[first:stop], dtype)))
        first = stop
    return groups


def _stacked(array: Array, axis: int, first: int, step: int, count: int, length: int) -> Array:
    """`count` runs of `length` along one of the last two axes, on a new axis before those two."""
    start = array[..., first:] if axis == -1 else array[..., first:, :]
    shape = [*array.shape[:-2], count, *array.shape[-2:]]
    shape[axis] = length
    return as_strided(start, shape, (*array.strides[:-2], step * array.strides[axis], *array.strides[-2:]))


def multiply_axis(
    block: Array, origin: int, table: AxisWeights, outputs: slice, axis: int, out: Array, window: int = 0
) -> None:
    """Apply a table along one axis as `blend_axis` does, to a finite block that has the type of `out`."""
    block, out = _as_matrices(block, out, axis)
    size = window or window_size(table, axis)
    along = -1 if axis == 2 else -2
    key = (outputs.start, outputs.stop, size, out.dtype)
    if key not in table.blocks:
        table.blocks[key] = _groups(table, outputs, size, out.dtype)
    for group in table.blocks[key]:
        count, rows, inputs = group.weights.shape
        read = _stacked(block, along, group.first_input - origin, group.step, count, inputs)
        written = _stacked(out, along, group.outputs.start - outputs.start, rows, count, rows)
        if axis == 2:
            np.matmul(read, group.weights.swapaxes(1, 2), out=written)
        else:
            np.matmul(group.weights, read, out=written)
