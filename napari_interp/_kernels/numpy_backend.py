"""The back end that is always there: vectorised NumPy, with loops over taps and never over voxels."""

import itertools
import math

import numpy as np

from napari_interp._kernels.arrays import Array, Box, DType, Shape, flat_view, view_of, working_dtype
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.positions import Positions
from napari_interp._kernels.sampling import ROUNDINGS, Sampling, fold
from napari_interp._kernels.stencil import Stencil
from napari_interp._kernels.taps import Taps, each_tap
from napari_interp._kernels.weights import AxisWeights

SEPARABLE_METHOD = "matrix"
DIRECT_VALUES = 2**18
"""How many values of input and output one box of a direct convolution should hold."""


def convolution_method(weight: Array, groups: int, stencil: Stencil, separates: bool) -> str:
    """The fastest form, from the benchmark's section "methods"."""
    taps = math.prod(stencil.kernel)
    if separates and taps > 3:
        return "separable"
    if len(weight) // groups >= 2:
        return "matrix"
    if taps / math.prod(stencil.stride) > 80:
        return "fft"
    return "direct" if taps <= 3 else "matrix"


def one_pass_resize(tables: tuple[AxisWeights, ...]) -> None:
    """NumPy is fastest along one axis at a time."""


def gather_tuning(tables: tuple[AxisWeights, ...]) -> Tuning:
    return Tuning(2**18, 5)


def sampling_tuning(positions: Positions, source: DType, sampling: Sampling) -> Tuning:
    return Tuning(2**16, 200)


def blend_axis(block: Array, origin: int, table: AxisWeights, outputs: slice, axis: int, out: Array) -> None:
    """Apply a table along one spatial axis of (batch, d, h, w). The block starts at index `origin` there."""
    index, weight, count = table.index[outputs] - origin, table.weight[outputs], table.count[outputs]
    block = np.ascontiguousarray(block)
    for tap in range(index.shape[1]):
        rows = block.take(index[:, tap], axis + 1).astype(out.dtype, copy=False)
        if (unused := count <= tap).any():
            rows[(slice(None),) * (axis + 1) + (unused,)] = 0
        factor = weight[:, tap].astype(out.dtype).reshape(-1, *(1,) * (2 - axis))
        np.multiply(rows, factor, out=rows if tap else out)
        if tap:
            out += rows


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
    """Linear or nearest sampling under the common edge rules."""
    sample = {"linear": sample_linear, "nearest": _sample_nearest}[sampling.kernel]
    index = positions.at(box).reshape(3, -1)
    out[...] = sample(block, origin, input_shape, index, sampling, fill).reshape(out.shape)


def _folded(position: Array, length: int, sampling: Sampling) -> Array:
    """The folded position, with NaN moved to where every tap is outside."""
    return np.fmax(fold(position, length, sampling), -2)


def _sample_nearest(
    block: Array, origin: Shape, input_shape: Shape, index: Array, sampling: Sampling, fill: float
) -> Array:
    flat, first, strides = flat_view(block)
    offset, outside = first + strides[0] * np.arange(len(block))[:, None], np.zeros(index.shape[1], bool)
    for position, size, start, length, stride in zip(
        index, block.shape[1:], origin, input_shape, strides[1:]
    ):
        voxel = ROUNDINGS[sampling.rounding](_folded(position, length, sampling)).astype(np.intp) - start
        offset, outside = offset + voxel * stride, outside | (voxel < 0) | (voxel >= size)
    values = flat.take(offset, mode="clip")
    np.copyto(values, np.array(fill).astype(block.dtype), where=outside)
    return values


def sample_linear(
    block: Array, origin: Shape, input_shape: Shape, index: Array, sampling: Sampling, fill: float
) -> Array:
    """Trilinear values at (3, points) indices, as (batch, points).

    Every point is first sampled as if it were inside. The few at the edges are then done again.
    """
    size = block.shape[1:]
    low, high = np.fmin.reduce(index, axis=1, initial=np.inf), index.max(axis=1, initial=-np.inf)
    # Only axes on which some point leaves the volume need the edge rule. A NaN makes `high` NaN.
    leaving = [axis for axis in range(3) if not (low[axis] >= 0 and high[axis] <= input_shape[axis] - 1)]
    folded = index - np.array(origin)[:, None]
    for axis in leaving:
        np.subtract(_folded(index[axis], input_shape[axis], sampling), origin[axis], out=folded[axis])
    with np.errstate(invalid="ignore", over="ignore"):
        values = _as_if_inside(block, folded)
        again, outside = ~np.isfinite(values).all(axis=0), np.zeros(index.shape[1], bool)
        for axis in leaving:
            again |= (folded[axis] < 0) | (folded[axis] > size[axis] - 1)
            outside |= (folded[axis] <= -1) | (folded[axis] >= size[axis])
        np.copyto(values, fill, where=outside)
        if len(points := np.flatnonzero(again & ~outside)):
            values[:, points] = _at_edges(block, folded.take(points, axis=1), fill)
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


def _as_if_inside(block: Array, position: Array) -> Array:
    """One offset serves all eight taps, each in a shifted view. Past an edge they read other voxels."""
    dtype, (flat, first, strides) = working_dtype(block.dtype), flat_view(block)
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


def _at_edges(block: Array, position: Array, fill: float) -> Array:
    """A tap outside is the fill, and a tap of weight 0 is not read."""
    dtype, below = working_dtype(block.dtype), np.floor(position)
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
            values = np.where(
                finite, values, np.where(fraction == 0, low, (1 - fraction) * low + fraction * high)
            )
    return values


def correlate(padded: Array, weight: Array, stride: Shape, dilation: Shape, out: Array) -> None:
    """(batch, cin, ...) with (cout, cin / groups, kd, kh, kw) into (batch, cout, d, h, w); no padding."""
    groups = padded.shape[1] // weight.shape[1]
    padded = padded.reshape(len(padded), groups, 1, -1, *padded.shape[2:])
    weight = weight.reshape(groups, -1, *weight.shape[1:])
    total = np.zeros((len(out), *weight.shape[:2], *out.shape[2:]), out.dtype)
    term = np.empty_like(total)
    for channel, *tap in itertools.product(*map(range, weight.shape[2:])):
        shifted = (
            slice(k * d, k * d + (n - 1) * s + 1, s)
            for k, d, n, s in zip(tap, dilation, out.shape[2:], stride)
        )
        factor = weight[(..., channel, *tap, None, None, None)]
        total += np.multiply(view_of(padded[:, :, :, channel], shifted), factor, out=term)
    out[...] = total.reshape(out.shape)
