"""Voxels that a scanner marks, by their value, as lying outside what it scanned."""

import math

import numpy as np

from napari_interp._core.arrays import Array, DType, is_float

Padding = tuple[float, float]
"""The lowest and the highest of the values that mark a voxel as padding."""
NO_VECTOR_MARK = np.finfo(np.float32).max
"""What ANTs writes in a field where a voxel has nothing to read."""
LONGEST_REAL_SHIFT = 1e30
"""A displacement longer than this counts as `NO_VECTOR_MARK`."""
FIELD_PADDING: Padding = (LONGEST_REAL_SHIFT, math.inf)
"""The padding that every field of vectors has, though no file declares it."""


def is_padding(block: Array, padding: Padding | None) -> Array:
    if padding is None:
        return np.zeros(block.shape, bool)
    with np.errstate(invalid="ignore", over="ignore"):
        return (block >= padding[0]) & (block <= padding[1])


def without_padding(block: Array, padding: Padding, fill: float, float_dtype: DType) -> Array:
    """Copy a block with `fill` in place of padding, as `float_dtype` if its own type cannot hold that."""
    if padding == FIELD_PADDING:
        fill = math.nan  # Any number would be blended into its neighbours as a real displacement.
    with np.errstate(invalid="ignore", over="ignore"):
        holds_fill = is_float(block.dtype) or np.float64(fill).astype(block.dtype) == fill
        copy = np.array(block, block.dtype if holds_fill else float_dtype)
        copy[is_padding(block, padding)] = fill
    return copy
