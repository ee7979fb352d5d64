"""Point sampling. Each row is located in a vectorised pass, then its voxels are gathered."""

import numpy as np

from napari_interp._kernels import numpy_backend
from napari_interp._kernels.arrays import Array, Box, DType, Shape, box_start, flat_view, working_dtype
from napari_interp._kernels.coordinates import grid_to_index
from napari_interp._kernels.numba_backend.compiling import READABLE, Strided, kernel, readable, unsigned
from napari_interp._kernels.numba_backend.locate import EDGES, Rows, clamped, read_positions, reflect, split
from napari_interp._kernels.numba_backend.trilinear import gather_row
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.positions import AffinePositions, GridPositions, Positions
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.taps import Taps

_NO_GRID = readable(np.empty((0, 0, 0, 0), np.float32))
_ROUNDINGS = ("round_half_even", "round_prefer_ceil")
_LONGEST = 2**31 - 4
"""Indices along one axis are int32, which vectorises. Offsets into the volume are 64 bits wide."""


def _handles(source: DType, sampling: Sampling) -> bool:
    if sampling.kernel == "nearest":
        return sampling.rounding in _ROUNDINGS
    return sampling.kernel == "linear" and source in READABLE


def _reads_grid(positions: Positions) -> bool:
    if not isinstance(positions, GridPositions) or positions.in_float32 or positions.stepwise:
        return False
    return positions.grid.dtype in READABLE[:2]


def sampling_tuning(positions: Positions, source: DType, sampling: Sampling) -> Tuning:
    """Where the kernel works out positions as it goes, it needs no array of them, and likes large boxes."""
    if _handles(source, sampling) and (isinstance(positions, AffinePositions) or _reads_grid(positions)):
        return Tuning(2**19, 0 if sampling.kernel == "linear" else 24)
    return numpy_backend.sampling_tuning(positions, source, sampling)


def _rows(positions: Positions, box: Box) -> Rows:
    if isinstance(positions, AffinePositions):
        return np.array(positions.matrix, order="C"), *_NO_GRID
    if isinstance(positions, GridPositions) and _reads_grid(positions):
        scale, offset = grid_to_index(positions.input_shape, positions.align_corners)
        components = positions.grid[box].transpose(3, 0, 1, 2)[::-1]
        return np.column_stack([np.diag(scale), offset]), *readable(components)
    return np.eye(3, 4), *readable(positions.at(box))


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
    if not _handles(block.dtype, sampling) or max(input_shape) > _LONGEST:
        numpy_backend.sample_box(block, origin, input_shape, positions, box, sampling, fill, out)
        return
    matrix, grid, first, steps = _rows(positions, box)
    # A sagittal slice would be all rows of one point.
    turned = out.shape[3] == 1 and out.strides[2] == out.itemsize
    if turned:
        out, steps = out.swapaxes(2, 3), (*steps[:2], steps[3], steps[2])
    start = (*box_start(box), int(turned))
    where = (matrix, grid, first, steps), start, input_shape, EDGES[sampling.edge], origin, block.shape[1:]
    if sampling.kernel == "linear":
        _linear(readable(block), flat_view(out), out.shape, out.dtype.type(fill), *where)
        return
    # Only bits are moved, so one kernel serves every type of a size.
    bits = np.dtype(f"u{block.itemsize}")
    target = out if out.dtype == block.dtype else np.empty(out.shape, block.dtype)
    fill_bits = np.array([fill]).astype(block.dtype).view(bits)[0]
    half_even = sampling.rounding == "round_half_even"
    _nearest(
        readable(block.view(bits)), flat_view(target.view(bits)), out.shape, fill_bits, half_even, *where
    )
    if target is not out:
        out[...] = target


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
    fractions = np.empty((3, shape[3]), out.dtype)
    for z in range(shape[1]):
        for y in range(shape[2]):
            for axis in range(3):
                read_positions(rows, axis, start, z, y, row)
                reflect(row, lengths[axis], edge)
                split(row, lengths[axis], edge, origin[axis], voxels[axis], fractions[axis])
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
                read_positions(rows, axis, start, z, y, row)
                reflect(row, lengths[axis], edge)
                shift = np.int32(origin[axis])
                for x in range(len(row)):
                    position = clamped(row[x], lengths[axis], edge)
                    rounded = np.rint(position) if half_even else np.floor(position + 0.5)
                    voxels[axis, x] = np.int32(rounded) - shift
            for item in range(shape[0]):
                base = first + item * steps[0]
                at = out_first + item * out_steps[0] + z * out_steps[1] + y * out_steps[2]
                for x in range(len(row)):
                    i, j, k = voxels[0, x], voxels[1, x], voxels[2, x]
                    inside = 0 <= i < size[0] and 0 <= j < size[1] and 0 <= k < size[2]
                    offset = base + i * steps[1] + j * steps[2] + k * steps[3]
                    out[unsigned(at + x)] = source[unsigned(offset)] if inside else fill


def blend_taps(block: Array, per_axis: Taps, fill: float, dtype: DType) -> Array:
    if block.dtype not in READABLE:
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
                        value = source[unsigned(row + x[point, k] * steps[3])] if reads else fill
                        line += wx[point, k] * value
                total += weight * line
        out[item, point] = total
