"""Point sampling. Each row is located in a vectorised pass, then its voxels are gathered."""

from typing import Any

import numpy as np

from napari_interp._kernels import numpy_backend
from napari_interp._kernels.arrays import Array, Box, DType, Shape, box_start, flat_view, working_dtype
from napari_interp._kernels.numba_backend.compiling import (
    Strided,
    as_bits,
    is_readable,
    kernel,
    readable,
    unsigned,
)
from napari_interp._kernels.numba_backend.four_taps import four_taps
from napari_interp._kernels.numba_backend.locate import CIRCULAR, EDGES, Rows, clamped, folded_row, split_row
from napari_interp._kernels.numba_backend.trilinear import gather_row
from napari_interp._kernels.numba_backend.vectors import value_at
from napari_interp._kernels.numba_backend.votes import vote_at_points
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.positions import AffinePositions, DisplacedPositions, GridPositions, Positions
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.taps import Taps, holds_fill

_NO_GRID = readable(np.empty((0, 0, 0, 0), np.float32))
_ROUNDINGS = ("round_half_even", "round_prefer_ceil")
_LONGEST = 2**30 - 8
"""Indices along one axis are int32, which vectorises. Offsets into the volume are 64 bits wide."""
_MIRRORED_TAPS = ("scipy_constant", "scipy_wrap")


def _handles(source: DType, sampling: Sampling, votes: bool) -> bool:
    if votes:
        return is_readable(source) and sampling.edge != "circular"
    return sampling.rounding in _ROUNDINGS if sampling.kernel == "nearest" else is_readable(source)


def rounds_samples(source: DType, input_shape: Shape, sampling: Sampling) -> bool:
    """Whether `sample_box` can round its values into an `out` of short integers."""
    is_handled = _handles(source, sampling, False) and max(input_shape) <= _LONGEST
    return is_handled and sampling.kernel == "linear" and sampling.edge != "circular"


def _reads_grid(positions: Positions) -> bool:
    if not isinstance(positions, GridPositions) or positions.in_float32 or positions.stepwise:
        return False
    return positions.grid.dtype in (np.float32, np.float64)


def sampling_tuning(positions: Positions, source: DType, sampling: Sampling, votes: bool) -> Tuning:
    """Where the kernel works out positions as it goes, it needs no array of them, and likes large boxes."""
    if not _handles(source, sampling, votes):
        return numpy_backend.sampling_tuning(positions, source, sampling, votes)
    if isinstance(positions, AffinePositions) or _reads_grid(positions):
        return Tuning(2**19, 24 if sampling.kernel == "nearest" else 0)
    return Tuning(2**18, 60) if isinstance(positions, DisplacedPositions) else Tuning(2**16, 200)


def _rows(positions: Positions, box: Box) -> Rows:
    if isinstance(positions, AffinePositions):
        return np.array(positions.matrix, order="C"), *_NO_GRID
    if isinstance(positions, DisplacedPositions):
        shifts = positions.shifts(box, "numba")
        has_rows = shifts.shape[3] > 1 and shifts.strides[3] == shifts.itemsize
        matrix = np.ascontiguousarray(np.hstack([positions.start.matrix, positions.shift_to_index]))
        return matrix, *readable(shifts if has_rows else np.ascontiguousarray(shifts))
    if isinstance(positions, GridPositions) and _reads_grid(positions):
        scale, offset = positions.to_index
        components = positions.grid[box].transpose(3, 0, 1, 2)[::-1]
        return np.column_stack([np.diag(scale), offset]), *readable(components)
    return np.eye(3, 4), *readable(positions.at(box))


def _laid_out(
    block: Array, origin: Shape, input_shape: Shape, positions: Positions, box: Box, edge: str, out: Array
) -> tuple[Array, tuple[Any, ...]]:
    """The array to fill row by row, and the arguments with which every kernel here ends."""
    matrix, grid, first, steps = _rows(positions, box)
    # A sagittal slice would be all rows of one point.
    turned = out.shape[3] == 1 and out.strides[2] == out.itemsize
    if turned:
        out, steps = out.swapaxes(2, 3), (*steps[:2], steps[3], steps[2])
    start = (*box_start(box), int(turned))
    return out, ((matrix, grid, first, steps), start, input_shape, EDGES[edge], origin, block.shape[1:])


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
    copies = sampling.kernel == "nearest"
    is_handled = _handles(block.dtype, sampling, False) and max(input_shape) <= _LONGEST
    if not is_handled or (copies and not holds_fill(block.dtype, out.dtype, fill)):
        numpy_backend.sample_box(block, origin, input_shape, positions, box, sampling, fill, out)
        return
    out, where = _laid_out(block, origin, input_shape, positions, box, sampling.edge, out)
    if copies:
        _copy_nearest(block, out, fill, sampling.rounding == "round_half_even", where)
    elif sampling.kernel == "linear" and sampling.edge != "circular":
        _linear(readable(block), flat_view(out), out.shape, working_dtype(out.dtype).type(fill), *where)
    else:
        taps = sampling.polynomials, EDGES["mirror" if sampling.edge in _MIRRORED_TAPS else sampling.tap_edge]
        four_taps(readable(block), flat_view(out), out.shape, out.dtype.type(fill), *taps, *where)


def _copy_nearest(block: Array, out: Array, fill: float, half_even: bool, where: tuple[Any, ...]) -> None:
    """Only bits are moved, so one kernel serves every type of a size."""
    target = out if out.dtype == block.dtype else np.empty(out.shape, block.dtype)
    fill_bits = as_bits(np.array([fill]).astype(block.dtype))[0]
    _nearest(readable(as_bits(block)), flat_view(as_bits(target)), out.shape, fill_bits, half_even, *where)
    if target is not out:
        out[...] = target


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
    if not _handles(block.dtype, sampling, True) or max(input_shape) > _LONGEST:
        numpy_backend.vote_box(block, origin, input_shape, positions, box, sampling, fill, out)
        return
    out, where = _laid_out(block, origin, input_shape, positions, box, sampling.edge, out)
    source = readable(block)
    vote_at_points(source, as_bits(source[0]), flat_view(out), out.shape, out.dtype.type(fill), *where)


@kernel
def _linear(
    block: Strided,
    result: Strided,
    shape: Shape,
    fill: float,
    rows: Rows,
    start: Shape,
    lengths: Shape,
    edge: int,
    origin: Shape,
    size: Shape,
) -> None:
    """A tap outside the block is outside the volume, so no position can read past either."""
    source, first, steps = block
    out, out_first, out_steps = result
    row, voxels = np.empty(shape[3]), np.empty((3, shape[3]), np.int32)
    fractions = np.empty((3, shape[3]), type(fill))
    for z in range(shape[1]):
        for y in range(shape[2]):
            for axis in range(3):
                found = voxels[axis], fractions[axis]
                split_row(rows, axis, start, z, y, lengths[axis], edge, origin[axis], row, *found)
            for item in range(shape[0]):
                at = out_first + item * out_steps[0] + z * out_steps[1] + y * out_steps[2]
                gather_row(out, at, source, first + item * steps[0], steps[1:], size, voxels, fractions, fill)


@kernel
def _nearest(
    block: Strided,
    result: Strided,
    shape: Shape,
    fill: int,
    half_even: bool,
    rows: Rows,
    start: Shape,
    lengths: Shape,
    edge: int,
    origin: Shape,
    size: Shape,
) -> None:
    source, first, steps = block
    out, out_first, out_steps = result
    row, voxels = np.empty(shape[3]), np.empty((3, shape[3]), np.int32)
    for z in range(shape[1]):
        for y in range(shape[2]):
            for axis in range(3):
                folded_row(rows, axis, start, z, y, lengths[axis], edge, row)
                shift = np.int32(origin[axis])
                for x in range(len(row)):
                    position = clamped(row[x], lengths[axis], edge)
                    rounded = np.rint(position) if half_even else np.floor(position + 0.5)
                    wraps = (edge == CIRCULAR) & (rounded == lengths[axis])
                    voxels[axis, x] = np.int32(0.0 if wraps else rounded) - shift
            for item in range(shape[0]):
                base = first + item * steps[0]
                at = out_first + item * out_steps[0] + z * out_steps[1] + y * out_steps[2]
                for x in range(len(row)):
                    i, j, k = voxels[0, x], voxels[1, x], voxels[2, x]
                    inside = 0 <= i < size[0] and 0 <= j < size[1] and 0 <= k < size[2]
                    offset = base + i * steps[1] + j * steps[2] + k * steps[3]
                    out[unsigned(at + x)] = source[unsigned(offset)] if inside else fill


def blend_taps(block: Array, per_axis: Taps, fill: float, dtype: DType) -> Array:
    if not is_readable(block.dtype):
        return numpy_backend.blend_taps(block, per_axis, fill, dtype)
    out = np.empty((len(block), len(per_axis[0][0])), working_dtype(block.dtype))
    _blend_taps(readable(block), *per_axis[0], *per_axis[1], *per_axis[2], float(fill), out)
    return out


@kernel
def _blend_taps(
    block: Strided, z: Array, wz: Array, y: Array, wy: Array, x: Array, wx: Array, fill: float, out: Array
) -> None:
    source, first, steps = block
    for item, point in np.ndindex(out.shape):
        total = 0.0
        for i in range(z.shape[1]):
            for j in range(y.shape[1]):
                weight = wz[point, i] * wy[point, j]
                if weight == 0:
                    continue
                row = first + item * steps[0] + z[point, i] * steps[1] + y[point, j] * steps[2]
                inside, line = z[point, i] >= 0 and y[point, j] >= 0, 0.0
                for k in range(x.shape[1]):
                    if wx[point, k] != 0:
                        reads = inside and x[point, k] >= 0
                        value = value_at(source, row + x[point, k] * steps[3], fill) if reads else fill
                        line += wx[point, k] * value
                total += weight * line
        out[item, point] = total
