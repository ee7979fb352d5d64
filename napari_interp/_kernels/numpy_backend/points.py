"""Sampling at any positions: a quick path for each usual case, and tap by tap for the rest."""

import numpy as np

from napari_interp._core.arrays import Array, Box, DType, Shape, flat_view
from napari_interp._kernels.numpy_backend.four_taps import sample_inside
from napari_interp._kernels.numpy_backend.shapes import sample_shapes
from napari_interp._kernels.numpy_backend.trilinear import folded_or_outside, sample_linear
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.positions import Positions
from napari_interp._kernels.sampling import ROUNDINGS, fold
from napari_interp._kernels.taps import Lookup, Taps, axis_taps, each_tap, holds_fill, vote


def sampling_tuning(lookup: Lookup, positions: Positions) -> Tuning:
    is_quick = lookup.sampling.reach == 1 and lookup.sampling.edge != "circular" and not lookup.weighs_labels
    return Tuning(2**16, 200) if is_quick else Tuning(2**15, 600)


def rounds_samples(lookup: Lookup) -> bool:
    return False


def blend_taps(block: Array, per_axis: Taps, fill: float, dtype: DType) -> Array:
    total = np.zeros((len(block), len(per_axis[0][0])))
    with np.errstate(invalid="ignore", over="ignore"):
        for values, weight in each_tap(block, per_axis, fill, dtype):
            np.add(total, values * weight, out=total, where=weight != 0)
        return total.astype(dtype)


def sample_box(
    block: Array, origin: Shape, lookup: Lookup, positions: Positions, box: Box, out: Array
) -> None:
    index = positions.at(box).reshape(3, -1)
    if lookup.shapes:
        values = sample_shapes(block, origin, lookup, index)
    elif lookup.votes:
        values = vote(block, axis_taps(block, origin, lookup, index), lookup.fill)
    else:
        values = sample(block, origin, lookup, index, out.dtype)
    out[...] = values.reshape(out.shape)


def sample(block: Array, origin: Shape, lookup: Lookup, index: Array, dtype: DType) -> Array:
    """Values at (3, points) indices, as (batch, points). They are blended in `dtype`."""
    sampling, fill = lookup.sampling, lookup.fill
    if sampling.reach == 2:
        return _sample_four_taps(block, origin, lookup, index, dtype)
    if sampling.edge != "circular":
        if sampling.kernel == "linear":
            return sample_linear(block, origin, lookup, index, dtype)
        if holds_fill(block.dtype, dtype, fill):
            return _sample_nearest(block, origin, lookup, index)
    per_axis = axis_taps(block, origin, lookup, index)
    if sampling.kernel == "nearest":
        values, _ = next(each_tap(block, per_axis, fill, dtype))
        return values
    return blend_taps(block, per_axis, fill, dtype)


def _sample_nearest(block: Array, origin: Shape, lookup: Lookup, index: Array) -> Array:
    flat, first, strides = flat_view(block)
    offset = first + strides[0] * np.arange(len(block))[:, None]
    outside = np.zeros(index.shape[1], bool)
    rounded = ROUNDINGS[lookup.sampling.rounding]
    axes = zip(index, block.shape[1:], origin, lookup.input_shape, strides[1:])
    for position, size, start, length, stride in axes:
        voxel = rounded(folded_or_outside(position, length, lookup.sampling)).astype(np.intp) - start
        offset = offset + voxel * stride
        outside = outside | (voxel < 0) | (voxel >= size)
    values = flat.take(offset, mode="clip")
    np.copyto(values, np.array(lookup.fill).astype(block.dtype), where=outside)
    return values


def _sample_four_taps(block: Array, origin: Shape, lookup: Lookup, index: Array, dtype: DType) -> Array:
    """Sample quickly inside, and tap by tap at an edge or where a NaN was met that may have had no weight."""
    sampling, fill = lookup.sampling, lookup.fill
    folded = np.array([fold(along, length, sampling) for along, length in zip(index, lookup.input_shape)])
    lengths = np.array(lookup.input_shape)[:, None]
    values = np.full((len(block), index.shape[1]), fill, dtype)
    is_left = ~np.isnan(folded).any(axis=0)
    if sampling.edge == "zeros":
        is_left &= ((folded > -2) & (folded < lengths + 1)).all(axis=0)
    is_inside = ((folded >= 1) & (folded < lengths - 2)).all(axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        if len(inside := np.flatnonzero(is_inside)):
            in_block = folded.take(inside, axis=1) - np.array(origin)[:, None]
            quick = sample_inside(block, in_block, sampling, dtype)
            values[:, inside] = quick
            is_left[inside] = ~np.isfinite(quick).all(axis=0)
    if len(rest := np.flatnonzero(is_left)):
        per_axis = axis_taps(block, origin, lookup, index.take(rest, axis=1))
        is_kept = np.isfinite(values[:, rest]) & is_inside[rest]
        values[:, rest] = np.where(is_kept, values[:, rest], blend_taps(block, per_axis, fill, dtype))
    return values
