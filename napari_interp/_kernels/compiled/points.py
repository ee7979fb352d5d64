"""Warps: positions and edge rules for `points.h`, a field's vectors for `fields.c`, and taps for `taps.c`."""

import math

import numpy as np

from napari_interp._core.arrays import Array, Box, DType, Shape, box_shape, box_start, working_dtype
from napari_interp._kernels import numpy_backend
from napari_interp._kernels.compiled.library import FLOAT64, Field, call, check_rows, indices, with_rows
from napari_interp._kernels.compiled.shapes import shape_fields, shapes_in_cells, suits_cells
from napari_interp._kernels.edges import OUTSIDE
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.positions import AffinePositions, DisplacedPositions, GridPositions, Positions
from napari_interp._kernels.taps import Lookup, Taps, holds_fill

# These four lists are in the order of those in `points.h`.
_NEAREST, _VOTE, _SHAPES, _LINEAR, _FOUR_TAPS = range(5)
_AFFINE, _DISPLACED, _GRID, _GRID_IN_STEPS, _GRID_IN_FLOAT32 = range(5)
_ROUNDINGS = ("floor", "ceil", "round_half_even", "round_prefer_ceil", "round_prefer_floor")
_EDGES = (
    "zeros",
    "border",
    "mirror",
    "symmetric",
    "circular",
    "exclude",
    "itk",
    "scipy_constant",
    "scipy_wrap",
    "clamp_past_centres",
    "clamp_past_faces",
)
_COPYING = (_NEAREST, _VOTE, _SHAPES)
_LONGEST = 2**30 - 8
"""The longest axis. Indices along one are int32, which vectorises, while offsets are 64 bits wide."""
_REALS = (np.dtype(np.float32), FLOAT64)


def _kernel(lookup: Lookup) -> int:
    if lookup.weighs_labels:
        return _SHAPES if lookup.shapes else _VOTE
    sampling = lookup.sampling
    if sampling.kernel == "nearest":
        return _NEAREST
    return _LINEAR if sampling.kernel == "linear" and sampling.edge != "circular" else _FOUR_TAPS


def _is_left_to_numpy(lookup: Lookup, source: DType, result: DType) -> bool:
    if max(lookup.input_shape) > _LONGEST:
        return True
    if lookup.votes:
        return lookup.sampling.edge == "circular"
    return lookup.sampling.kernel == "nearest" and not holds_fill(source, result, lookup.fill)


def rounds_samples(lookup: Lookup) -> bool:
    return max(lookup.input_shape) <= _LONGEST and _kernel(lookup) == _LINEAR


def _reads_grid(positions: Positions) -> bool:
    """Whether these positions are a grid that the loop can read as it is."""
    return isinstance(positions, GridPositions) and positions.grid.dtype in _REALS


def sampling_tuning(lookup: Lookup, positions: Positions) -> Tuning:
    """Choose large boxes where the loop works out positions as it goes, and so needs no array of them."""
    if lookup.votes and lookup.sampling.edge == "circular":
        return numpy_backend.sampling_tuning(lookup, positions)
    if lookup.shapes and isinstance(positions, AffinePositions):
        # Each box finds the distances along its faces anew.
        return Tuning(2**22, 4)
    if isinstance(positions, AffinePositions) or _reads_grid(positions):
        # NumPy takes over a nearest warp whose fill the source cannot hold, and needs far more memory.
        return Tuning(2**19, 24) if lookup.sampling.kernel == "nearest" else Tuning(2**20, 0)
    return Tuning(2**19, 40) if isinstance(positions, DisplacedPositions) else Tuning(2**16, 200)


def _form(positions: Positions, box: Box) -> tuple[int, Array, Array]:
    """The form, the matrix and the vectors of the struct `Points` in `points.h`."""
    if isinstance(positions, AffinePositions):
        return _AFFINE, positions.matrix, np.empty((0, 0, 0, 0))
    if isinstance(positions, DisplacedPositions):
        matrix = np.hstack([positions.start.matrix, positions.shift_to_index])
        return _DISPLACED, matrix, positions.shifts(box, "compiled")
    if isinstance(positions, GridPositions) and _reads_grid(positions):
        scale, offset = positions.to_index
        components = positions.grid[box].transpose(3, 0, 1, 2)[::-1]
        form = _GRID_IN_STEPS if positions.stepwise else _GRID
        form = _GRID_IN_FLOAT32 if positions.in_float32 else form
        return form, np.column_stack([np.diag(scale), offset]), components
    return _GRID, np.eye(3, 4), positions.at(box)


def _is_turned(out: Array) -> bool:
    """Whether to swap H and W, since a sagittal slice would be all rows of one point."""
    return out.shape[3] == 1 and out.strides[2] == out.itemsize


def _fields(
    block: Array, origin: Shape, lookup: Lookup, positions: Positions, box: Box, out: Array, real: DType
) -> tuple[Field, ...]:
    """The struct `Points` of `points.h`."""
    kernel, sampling = _kernel(lookup), lookup.sampling
    form, matrix, vectors = _form(positions, box)
    if out.shape != (len(block), *(box_shape(box) if form == _AFFINE else vectors.shape[1:])):
        raise IndexError(f"a box of {box_shape(box)} in {len(block)} volumes was given {out.shape}")
    vectors = vectors if vectors.dtype in _REALS else vectors.astype(FLOAT64)
    held_fill = np.array([lookup.fill]).astype(block.dtype if kernel in _COPYING else real)
    is_turned = _is_turned(out)
    rows, vectors = (out.swapaxes(2, 3), vectors.swapaxes(2, 3)) if is_turned else (out, vectors)
    rounding = _ROUNDINGS.index(sampling.rounding if kernel in (_NEAREST, _SHAPES) else "floor")
    tap_edge = "mirror" if sampling.edge in ("scipy_constant", "scipy_wrap") else sampling.tap_edge
    rule = rounding, int(sampling.reach), _EDGES.index(sampling.edge), _EDGES.index(tap_edge)
    places = *lookup.input_shape, *origin, *box_start(box), is_turned
    located = form, np.array(matrix, FLOAT64, order="C"), vectors
    polynomials = (lookup.shapes or sampling).polynomials.astype(real, order="C")
    shapes = shape_fields(lookup.shapes) if lookup.shapes else ()
    return (block, rows, held_fill, kernel, polynomials, *rule, *places, *located, *shapes)


def _divides(lookup: Lookup) -> bool:
    """Whether the weights are divided by their sum, as the cubic ones are that "exclude" leaves."""
    return _kernel(lookup) == _FOUR_TAPS and lookup.sampling.edge == "exclude"


def sample_box(
    block: Array, origin: Shape, lookup: Lookup, positions: Positions, box: Box, out: Array
) -> None:
    if _is_left_to_numpy(lookup, block.dtype, out.dtype):
        numpy_backend.sample_box(block, origin, lookup, positions, box, out)
        return
    check_rows(out, out.shape)
    copies = _kernel(lookup) in _COPYING
    # The sum that weights are divided by can be tiny.
    real = FLOAT64 if copies or _divides(lookup) else working_dtype(out.dtype)
    written = np.empty(out.shape, block.dtype) if copies and out.dtype != block.dtype else out
    job = _fields(block, origin, lookup, positions, box, written, real)
    if lookup.shapes and suits_cells(block, lookup, positions):
        shapes_in_cells(block[0], origin, lookup, _form(positions, box)[1], box, job, written[0])
    else:
        call("sample", real, job)
    if written is not out:
        out[...] = written


def _goes_backward(lookup: Lookup) -> bool:
    """Whether `backward.c` serves. It divides no weights, and subtracts the fill from each voxel."""
    return max(lookup.input_shape) <= _LONGEST and not _divides(lookup) and math.isfinite(lookup.fill)


def spread_box(gradient: Array, lookup: Lookup, positions: Positions, box: Box, total: Array) -> None:
    lookup = lookup._replace(fill=0.0)
    if not _goes_backward(lookup):
        numpy_backend.spread_box(gradient, lookup, positions, box, total)
        return
    check_rows(total, (len(gradient), *lookup.input_shape), gradient.dtype)
    job = _fields(total, (0, 0, 0), lookup, positions, box, with_rows(gradient), total.dtype)
    call("spread_samples", total.dtype, job)


def slopes_box(
    source: Array, gradient: Array, lookup: Lookup, positions: GridPositions, box: Box, out: Array
) -> None:
    if not _goes_backward(lookup):
        numpy_backend.slopes_box(source, gradient, lookup, positions, box, out)
        return
    check_rows(out, (*gradient.shape[1:], 2 if out.shape[-1] == 2 else 3), gradient.dtype)
    check_rows(source, (len(gradient), *lookup.input_shape), gradient.dtype)
    gradient = with_rows(gradient)
    job = _fields(source, (0, 0, 0), lookup, positions, box, gradient, out.dtype)
    of_grid = out.swapaxes(1, 2) if _is_turned(gradient) else out
    call("grid_gradient", out.dtype, (of_grid, positions.to_index[0].astype(out.dtype), *job))


def lerp_axis(values: Array, low: Array, fraction: Array, axis: int) -> Array:
    if axis == values.ndim - 1 or values.dtype not in _REALS:
        return numpy_backend.lerp_axis(values, low, fraction, axis)
    out = np.empty((*values.shape[:axis], len(low), *values.shape[axis + 1 :]), values.dtype)
    length, run = values.shape[axis], out[(0,) * (axis + 1)].size
    source = np.require(values, requirements=["C", "A"]).reshape(-1, length, run)
    fields = source, indices(low, length), fraction.astype(out.dtype), out.reshape(-1, len(low), run)
    call("lerp_runs", out.dtype, fields)
    return out


def blend_taps(block: Array, per_axis: Taps, fill: float, dtype: DType) -> Array:
    if block.dtype not in _REALS:
        return numpy_backend.blend_taps(block, per_axis, fill, dtype)
    out = np.empty((len(block), len(per_axis[0][0])), block.dtype)
    fields = [block, np.array([fill]).astype(block.dtype), out]
    for (voxels, weights), length in zip(per_axis, block.shape[1:]):
        fields += [indices(voxels, length, OUTSIDE), np.ascontiguousarray(weights, FLOAT64)]
    call("blend_taps", block.dtype, fields)
    return out
