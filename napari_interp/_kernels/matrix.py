"""The matrix form: a weight table laid out as small dense blocks, each multiplied with its run of input."""

from contextlib import suppress

import numpy as np

from napari_interp._kernels.arrays import Array
from napari_interp._kernels.weights import AxisWeights


def window_size(table: AxisWeights, axis: int) -> int:
    """Outputs per block, from the sweep in docs/performance.md.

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
            return block.reshape(*block.shape[:2], -1, copy=False), out.reshape(
                *out.shape[:2], -1, copy=False
            )
    return (block.swapaxes(1, 2), out.swapaxes(1, 2)) if axis == 0 else (block, out)


def multiply_axis(
    block: Array, origin: int, table: AxisWeights, outputs: slice, axis: int, out: Array, window: int = 0
) -> None:
    """As a back end's `blend_axis`, for a finite block that has the type of `out`."""
    block, out = _as_matrices(block, out, axis)
    for rows in windows(outputs, window or window_size(table, axis)):
        inputs, weights = table.window(rows.start, rows.stop, out.dtype.str)
        read = slice(inputs.start - origin, inputs.stop - origin)
        written = slice(rows.start - outputs.start, rows.stop - outputs.start)
        if axis == 2:
            np.matmul(block[..., read], weights.T, out=out[..., written])
        else:
            np.matmul(weights, block[..., read, :], out=out[..., written, :])
