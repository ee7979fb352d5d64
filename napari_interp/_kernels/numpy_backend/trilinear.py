"""Trilinear samples, under every edge rule that does not wrap taps around."""

import itertools

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, flat_view
from napari_interp._kernels.sampling import Sampling, fold
from napari_interp._kernels.taps import Lookup


def folded_or_outside(position: Array, length: int, sampling: Sampling) -> Array:
    """The folded position, with NaN moved to where every tap is outside."""
    return np.fmax(fold(position, length, sampling), -2)


def sample_linear(block: Array, origin: Shape, lookup: Lookup, index: Array, dtype: DType) -> Array:
    """Trilinear values at (3, points) indices, as (batch, points).

    Every point is first sampled as if it were inside. The few at the edges are then done again.
    """
    size, input_shape = block.shape[1:], lookup.input_shape
    low = np.fmin.reduce(index, axis=1, initial=np.inf)
    high = index.max(axis=1, initial=-np.inf)
    # Only axes on which some point leaves the volume need the edge rule. A NaN makes `high` NaN.
    leaving = [axis for axis in range(3) if not (low[axis] >= 0 and high[axis] <= input_shape[axis] - 1)]
    folded = index - np.array(origin)[:, None]
    for axis in leaving:
        along = folded_or_outside(index[axis], input_shape[axis], lookup.sampling)
        np.subtract(along, origin[axis], out=folded[axis])
    with np.errstate(invalid="ignore", over="ignore"):
        values = _as_if_inside(block, folded, dtype)
        again = ~np.isfinite(values).all(axis=0)
        outside = np.zeros(index.shape[1], bool)
        for axis in leaving:
            again |= (folded[axis] < 0) | (folded[axis] > size[axis] - 1)
            outside |= (folded[axis] <= -1) | (folded[axis] >= size[axis])
        np.copyto(values, lookup.fill, where=outside)
        if len(points := np.flatnonzero(again & ~outside)):
            values[:, points] = _at_edges(block, folded.take(points, axis=1), lookup.fill, dtype)
    return values


def _blend_corners(corners: list[Array], fractions: Array) -> Array:
    """Eight corners in C order, blended along W, then H, then D. They are overwritten."""
    for fraction in fractions[::-1]:
        for low, high in zip(corners[::2], corners[1::2]):
            high -= low
            high *= fraction
            high += low
        corners = corners[1::2]
    return corners[0]


def _as_if_inside(block: Array, position: Array, dtype: DType) -> Array:
    """Blend eight taps at one offset into eight shifted views. Past an edge they read the wrong voxels."""
    flat, first, strides = flat_view(block)
    below = np.floor(position)
    fractions = np.subtract(position, below, out=np.empty(position.shape, dtype), casting="same_kind")
    below *= np.array(strides[1:], np.float64)[:, None]
    offset = below.sum(axis=0).astype(np.intp) + (first + strides[0] * np.arange(len(block))[:, None])
    steps = [(0, stride * (n > 1)) for n, stride in zip(block.shape[1:], strides[1:])]
    corners = [
        flat[shift:].take(offset, mode="clip") if shift >= 0 else flat.take(offset + shift, mode="clip")
        for shift in map(sum, itertools.product(*steps))
    ]
    return _blend_corners([corner.astype(dtype, copy=False) for corner in corners], fractions)


def _at_edges(block: Array, position: Array, fill: float, dtype: DType) -> Array:
    """Blend eight taps with care: one that is outside is the fill, and one of weight 0 is not read."""
    below = np.floor(position)
    pairs = np.stack([below, np.ceil(position)], axis=1).astype(np.intp)
    z, y, x = pairs[0, :, None, None], pairs[1, :, None], pairs[2]
    inside = [(voxel >= 0) & (voxel < n) for voxel, n in zip((z, y, x), block.shape[1:])]
    read = block[:, z * inside[0], y * inside[1], x * inside[2]].astype(dtype, copy=False)
    values = np.where(inside[0] & inside[1] & inside[2], read, dtype.type(fill))
    for fraction in (position - below).astype(dtype)[::-1]:
        low, high = values[..., 0, :], values[..., 1, :]
        values = (high - low) * fraction + low
        # The difference of two infinities is NaN where their weighted sum is not.
        if not (finite := np.isfinite(values)).all():
            weighted = np.where(fraction == 0, low, (1 - fraction) * low + fraction * high)
            values = np.where(finite, values, weighted)
    return values
