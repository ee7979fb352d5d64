"""The back end that is always there: vectorised NumPy, with loops over taps and never over voxels."""

import itertools

import numpy as np

from napari_interp._kernels.arrays import Array, Box, DType, Shape, crop, flat_view, working_dtype
from napari_interp._kernels.positions import Positions
from napari_interp._kernels.sampling import ROUNDINGS, Sampling, fold
from napari_interp._kernels.taps import Taps, axis_taps, each_tap
from napari_interp._kernels.weights import AxisWeights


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


def blend_taps(block: Array, found: Taps, fill: float, dtype: DType) -> Array:
    """The weighted sum at each point, as (batch, points)."""
    total = np.zeros((len(block), len(found[0][0])))
    with np.errstate(invalid="ignore", over="ignore"):
        for values, weight in each_tap(block, found, fill, dtype):
            np.add(total, values * weight, out=total, where=weight != 0)
        return total.astype(dtype)


def fuses(positions: Positions, source: DType, sampling: Sampling) -> bool:
    """Whether `sample_box` works without an array of positions, and so likes large boxes."""
    return False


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
    sample = sample_linear if sampling.kernel == "linear" else _sample_nearest
    index = positions.at(box).reshape(3, -1)
    out[...] = sample(block, origin, input_shape, index, sampling, fill).reshape(out.shape)


def _folded(position: Array, length: int, sampling: Sampling) -> Array:
    """The folded position, with NaN moved to where every tap is outside."""
    return np.fmax(fold(position, length, sampling), -2)


def _offsets(voxel: Array, size: int, stride: int) -> tuple[Array, Array | None]:
    """Memory offsets that are safe to read, and which of them stand for the fill, if any."""
    if voxel.min(initial=0) >= 0 and voxel.max(initial=0) < size:
        return voxel * stride, None
    clipped = voxel.clip(0, size - 1)
    return clipped * stride, clipped != voxel


def _either(first: Array | None, second: Array | None) -> Array | None:
    return second if first is None else first if second is None else first | second


def _take(flat: Array, offset: Array, outside: Array | None, fill: float, dtype: DType) -> Array:
    values = flat.take(offset, mode="wrap").astype(dtype, copy=False)
    if outside is not None:
        np.copyto(values, np.array(fill).astype(dtype), where=outside)
    return values


def _sample_nearest(
    block: Array, origin: Shape, input_shape: Shape, index: Array, sampling: Sampling, fill: float
) -> Array:
    flat, first, strides = flat_view(block)
    offset, outside = first + strides[0] * np.arange(len(block))[:, None], None
    for position, size, start, length, stride in zip(
        index, block.shape[1:], origin, input_shape, strides[1:]
    ):
        voxel = ROUNDINGS[sampling.rounding](_folded(position, length, sampling)).astype(np.intp)
        step, beyond = _offsets(voxel - start, size, stride)
        offset, outside = offset + step, _either(outside, beyond)
    return _take(flat, offset, outside, fill, block.dtype)


def sample_linear(
    block: Array, origin: Shape, input_shape: Shape, index: Array, sampling: Sampling, fill: float
) -> Array:
    """Trilinear values at (3, points) indices, as (batch, points)."""
    dtype = working_dtype(block.dtype)
    flat, first, strides = flat_view(block)
    pairs, fractions = [], []
    for position, size, start, length, stride in zip(
        index, block.shape[1:], origin, input_shape, strides[1:]
    ):
        folded = _folded(position, length, sampling)
        below = np.floor(folded)
        fractions.append((folded - below).astype(dtype))
        voxel = below.astype(np.intp) - start
        # On a voxel centre both taps are that voxel, so its neighbour is never read.
        pairs.append((_offsets(voxel, size, stride), _offsets(voxel + (folded > below), size, stride)))

    def along(axis: int, offset: Array, outside: Array | None) -> Array:
        if axis == 3:
            return _take(flat, offset, outside, fill, dtype)
        low, high = (along(axis + 1, offset + step, _either(outside, beyond)) for step, beyond in pairs[axis])
        high -= low
        high *= fractions[axis]
        high += low
        return high

    with np.errstate(invalid="ignore", over="ignore"):
        values = along(0, first + strides[0] * np.arange(len(block))[:, None], None)
    pairs, fractions = [], []  # `along` refers to itself, and would hold them until a garbage collection.
    # A difference of infinities is NaN where their weighted sum is not.
    if not (finite := np.isfinite(values)).all():
        points = ~finite.all(axis=0)
        found = axis_taps(index[:, points], block.shape[1:], origin, input_shape, sampling)
        values[:, points] = np.where(
            finite[:, points], values[:, points], blend_taps(block, found, fill, dtype)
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
        total += np.multiply(crop(padded[:, :, :, channel], shifted), factor, out=term)
    out[...] = total.reshape(out.shape)
