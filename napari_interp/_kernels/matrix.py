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
class _Run:
    """Neighbouring windows of one shape whose inputs lie evenly apart. One call multiplies them all."""

    outputs: slice
    first_input: int
    step: int
    weights: Array
    """The windows' blocks of the weight matrix, of shape (windows, outputs, inputs)."""


def _runs(table: AxisWeights, outputs: slice, size: int, dtype: DType) -> list[_Run]:
    groups: list[list[tuple[slice, int, Array]]] = [[]]
    for rows in windows(outputs, size):
        inputs, weights = table.window(rows)
        group = groups[-1]
        same_shape = not group or weights.shape == group[0][2].shape
        same_step = len(group) < 2 or inputs.start - group[-1][1] == group[1][1] - group[0][1]
        if not (same_shape and same_step):
            groups.append([])
        groups[-1].append((rows, inputs.start, weights))
    runs = []
    for group in groups:
        parts, starts, blocks = zip(*group)
        step = starts[1] - starts[0] if len(starts) > 1 else 0
        runs.append(_Run(slice(parts[0].start, parts[-1].stop), starts[0], step, np.array(blocks, dtype)))
    return runs


def _stacked(array: Array, axis: int, first: int, step: int, count: int, length: int) -> Array:
    """`count` runs of `length` along one of the last two axes, on a new axis before those two."""
    start = array[..., first:] if axis == -1 else array[..., first:, :]
    shape = [*array.shape[:-2], count, *array.shape[-2:]]
    shape[axis] = length
    return as_strided(start, shape, (*array.strides[:-2], step * array.strides[axis], *array.strides[-2:]))


def multiply_axis(
    block: Array, origin: int, table: AxisWeights, outputs: slice, axis: int, out: Array, window: int = 0
) -> None:
    """As a back end's `blend_axis`, for a finite block that has the type of `out`."""
    block, out = _as_matrices(block, out, axis)
    size = window or window_size(table, axis)
    along = -1 if axis == 2 else -2
    key = (outputs.start, outputs.stop, size, out.dtype)
    if key not in table.blocks:
        table.blocks[key] = _runs(table, outputs, size, out.dtype)
    for run in table.blocks[key]:
        count, rows, inputs = run.weights.shape
        read = _stacked(block, along, run.first_input - origin, run.step, count, inputs)
        written = _stacked(out, along, run.outputs.start - outputs.start, rows, count, rows)
        if axis == 2:
            np.matmul(read, run.weights.swapaxes(1, 2), out=written)
        else:
            np.matmul(run.weights, read, out=written)
