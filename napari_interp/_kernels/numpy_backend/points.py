"""Sampling at any positions: a quick path for each usual case, and tap by tap for the rest."""

import numpy as np

from napari_interp._core.arrays import Array, Box, DType, Shape, flat_view
from napari_interp._kernels.numpy_backend.four_taps import sample_inside
from napari_interp._kernels.numpy_backend.trilinear import folded_or_outside, sample_linear
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.positions import Positions
from napari_interp._kernels.sampling import ROUNDINGS, Sampling, fold
from napari_interp._kernels.taps import Taps, axis_taps, each_tap, holds_fill, vote


def sampling_tuning(positions: Positions, sampling: Sampling, votes: bool) -> Tuning:
    is_quick = sampling.reach == 1 and sampling.edge != "circular" and not votes
    return Tuning(2**16, 200) if is_quick else Tuning(2**15, 600)


def rounds_samples(input_shape: Shape, sampling: Sampling) -> bool:
    return False


def blend_taps(block: Array, per_axis: Taps, fill: float, dtype: DType) -> Array:
    """The weighted sum at each point, as (batch, points)."""
    total = np.zeros((len(block), len(per_axis[0][0])))
    with np.errstate(invalid="ignore", over="ignore"):
        for values, weight in each_tap(block, per_axis, fill, dtype):
            np.add(total, values * weight, out=total, where=weight != 0)
        return total.astype(dtype)


def sample_box(
    block: Array,
    origin: Shape,
    input_shape: Shape,
    positions: Positions,
    box: Box,
    sampling: Sampling,
    fill: float,
    out: Array,
) -> None:
    index = positions.at(box).reshape(3, -1)
    out[...] = sample(block, origin, input_shape, index, sampling, fill, out.dtype).reshape(out.shape)


def vote_box(
    block: Array,
    origin: Shape,
    input_shape: Shape,
    positions: Positions,
    box: Box,
    sampling: Sampling,
    fill: float,
    out: Array,
) -> None:
    per_axis = axis_taps(positions.at(box).reshape(3, -1), block.shape[1:], origin, input_shape, sampling)
    out[...] = vote(block, per_axis, fill).reshape(out.shape)


def sample(
    block: Array,
    origin: Shape,
    input_shape: Shape,
    index: Array,
    sampling: Sampling,
    fill: float,
    dtype: DType,
) -> Array:
    """Values at (3, points) indices, as (batch, points). They are blended in `dtype`."""
    if sampling.reach == 2:
        return _sample_four_taps(block, origin, input_shape, index, sampling, fill, dtype)
    if sampling.edge != "circular":
        if sampling.kernel == "linear":
            return sample_linear(block, origin, input_shape, index, sampling, fill, dtype)
        if holds_fill(block.dtype, dtype, fill):
            return _sample_nearest(block, origin, input_shape, index, sampling, fill)
    per_axis = axis_taps(index, block.shape[1:], origin, input_shape, sampling)
    if sampling.kernel == "nearest":
        return next(each_tap(block, per_axis, fill, dtype))[0]
    return blend_taps(block, per_axis, fill, dtype)


def _sample_nearest(
    block: Array, origin: Shape, input_shape: Shape, index: Array, sampling: Sampling, fill: float
) -> Array:
    flat, first, strides = flat_view(block)
    offset, outside = first + strides[0] * np.arange(len(block))[:, None], np.zeros(index.shape[1], bool)
    for position, size, start, length, stride in zip(
        index, block.shape[1:], origin, input_shape, strides[1:]
    ):
        voxel = (
            ROUNDINGS[sampling.rounding](folded_or_outside(position, length, sampling)).astype(np.intp)
            - start
        )
        offset, outside = offset + voxel * stride, outside | (voxel < 0) | (voxel >= size)
    values = flat.take(offset, mode="clip")
    np.copyto(values, np.array(fill).astype(block.dtype), where=outside)
    return values


def _sample_four_taps(
    block: Array,
    origin: Shape,
    input_shape: Shape,
    index: Array,
    sampling: Sampling,
    fill: float,
    dtype: DType,
) -> Array:
    """Points at an edge, and those that met a NaN which may have had no weight, are done tap by tap."""
    folded = np.array([fold(along, length, sampling) for along, length in zip(index, input_shape)])
    lengths = np.array(input_shape)[:, None]
    values = np.full((len(block), index.shape[1]), fill, dtype)
    left = ~np.isnan(folded).any(axis=0)
    if sampling.edge == "zeros":
        left &= ((folded > -2) & (folded < lengths + 1)).all(axis=0)
    is_inside = ((folded >= 1) & (folded < lengths - 2)).all(axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        if len(inside := np.flatnonzero(is_inside)):
            quick = sample_inside(
                block, folded.take(inside, axis=1) - np.array(origin)[:, None], sampling, dtype
            )
            values[:, inside], left[inside] = quick, ~np.isfinite(quick).all(axis=0)
    if len(rest := np.flatnonzero(left)):
        per_axis = axis_taps(index.take(rest, axis=1), block.shape[1:], origin, input_shape, sampling)
        is_kept = np.isfinite(values[:, rest]) & is_inside[rest]
        values[:, rest] = np.where(is_kept, values[:, rest], blend_taps(block, per_axis, fill, dtype))
    return values
