"""Turn one axis of a pipeline into positions and weights on the input."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import Convention
from napari_interp._diagnose.pipeline import Axis
from napari_interp._diagnose.prediction.resizing import line_table, weights_at
from napari_interp._kernels.coordinates import resize_map, snapped
from napari_interp._kernels.edges import OUTSIDE, remap
from napari_interp._kernels.weights import AxisWeights, table

COPY = Convention("nearest", "half_pixel", rounding="round_prefer_ceil")


def unchanged(source: int, length: int) -> Axis:
    return Axis(source, length, length, COPY, (0, length), length)


def line_of(axis: Axis) -> tuple[float, float]:
    """Give the start and step with which the rows of the resize read the window."""
    if axis.line:
        return axis.line
    line = resize_map(axis.width, axis.count, axis.convention.coordinates)
    return line.offset, line.scale


def is_copied(axis: Axis) -> bool:
    """Whether the window's voxels are taken as they are, so that the kernel plays no part."""
    return line_of(axis) == (0, 1) and axis.width == axis.count


def _resized_rows(axis: Axis) -> Array:
    """Give the row of the resize at each output. The rows of any padding lie outside the resize."""
    rows = axis.first + np.arange(axis.size)
    return rows[::-1] if axis.flip == "after" else rows


def _in_input(axis: Axis, in_window: Array) -> Array:
    index = in_window + axis.window[0]
    return axis.length - 1 - index if axis.flip == "before" else index


def positions(axis: Axis) -> Array:
    """Give the input index that each output reads, as if nothing were padded."""
    start, step = line_of(axis)
    return _in_input(axis, start + step * _resized_rows(axis))


def is_padding(axis: Axis) -> Array:
    """Mark the outputs that were added after the resize."""
    rows = _resized_rows(axis)
    return (rows < 0) | (rows >= axis.count)


def holds_constant(axis: Axis) -> Array:
    return is_padding(axis) & (axis.pad == "zeros")


def read_positions(axis: Axis) -> Array:
    """Give the positions, where a row of padding has that of the row which it repeats."""
    start, step = line_of(axis)
    return _in_input(axis, start + step * remap(_resized_rows(axis), axis.count, axis.pad))


def window_table(axis: Axis, rows: Array) -> AxisWeights:
    """Make the weights with which these rows of the resize read the window."""
    if not axis.line:
        return line_table(axis.convention, axis.width, axis.count, None, rows, axis.ties)
    start, step = axis.line
    indices = snapped(start + step * rows)
    for row, voxel in axis.ties:
        indices[rows == row] = voxel
    return weights_at(axis.convention, indices, axis.width, step)


@lru_cache(maxsize=64)
def axis_weights(axis: Axis) -> AxisWeights:
    """Make the weights of every output on the input. A row of constant padding is filled in later."""
    weights = window_table(axis, remap(_resized_rows(axis), axis.count, axis.pad).clip(min=0))
    index = _in_input(axis, weights.index)
    if not axis.is_padded_before:
        return replace(weights, index=index, length=axis.length)
    voxels = np.column_stack([remap(index, axis.length, axis.pad), np.full(axis.size, OUTSIDE)])
    return table(voxels, np.column_stack([weights.weight, weights.outside]), axis.length)


def some_rows(weights: AxisWeights, rows: Array) -> AxisWeights:
    parts = weights.index, weights.weight, weights.count, weights.outside
    index, weight, count, outside = (part[rows] for part in parts)
    return AxisWeights(index, weight, count, outside, weights.length)
