"""From SciPy's positions to one of our operators. Lines and images become volumes with more axes in front."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._kernels.job import Job
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import AffinePositions, GivenPositions, MappedPositions, Positions
from napari_interp._kernels.sampling import Kernel, Sampling, sampling_of
from napari_interp._kernels.separable import separable
from napari_interp._kernels.weights import copying, sampled
from napari_interp.ndimage._call import ForSciPy, SciPyCall
from napari_interp.ndimage._coefficients import (
    LONGEST_TABLE,
    coefficients_of,
    is_inexact,
    margin_of,
    padding_value,
)
from napari_interp.ndimage._finishing import FinishedAsSciPy

_KERNELS: dict[int, Kernel] = {0: "nearest", 1: "linear", 3: "b_spline"}
_SHORTEST_ROW = 16
_STACKED_VOXELS = 2**22
"""Planes are taken in stacks of about this size, so that their copies and coefficients stay small."""


def _sampling(call: SciPyCall, kernel: Kernel | None = None) -> Sampling:
    return sampling_of(kernel or _KERNELS[call.order], call.edge, "round_prefer_ceil", 0, call.computed_dtype)


def _in_3d(shape: Shape) -> Shape:
    return (1,) * (3 - len(shape)) + shape


def _is_finite(values: Array) -> bool:
    return values.dtype.kind != "f" or bool(np.isfinite([values.min(), values.max()]).all())


def _values(call: SciPyCall) -> Array:
    """What is sampled: the input, or its spline coefficients."""
    return coefficients_of(call) if call.prefilters else call.source


def _check_finite(call: SciPyCall) -> None:
    """Leave an input that is not finite to SciPy, which reads it even under a weight of 0.

    A much smaller result is searched in its place, unless the prefilter or the fill would hide it there.
    """
    is_quick = call.source.size <= 2 * math.prod(call.shape) or call.is_stack
    is_hidden_in_result = call.prefilters or not np.isfinite(call.cval)
    if call.order > 0 and (is_quick or is_hidden_in_result) and not _is_finite(call.source):
        raise ForSciPy


def _computed(call: SciPyCall, operator: Operator, values: Array, positions: Positions) -> Array:
    if not call.copies:
        operator = FinishedAsSciPy(operator, call, positions, call.cval)
    return Job(operator, values, call.dtype).compute()


def _past_mirrored_ties(lengths: Array | int, index: Array) -> Array:
    """Move ties half a voxel past the last one onwards, since SciPy rounds up before it mirrors."""
    is_tie = (index > 0) & (index % np.maximum(2 * lengths - 2, 1) == lengths - 0.5)
    return index + 0.25 * is_tie


def _reflected_exactly(lengths: Array | int, index: Array) -> Array:
    """Reflect positions as SciPy does. `fold` first adds half a voxel, which can round one onto a tie."""
    onwards = np.fmod(np.where(index < -0.5, -1 - index, index), 2 * lengths)
    return np.where(onwards > lengths - 0.5, 2 * lengths - 1 - onwards, onwards)


_FOR_TIES = {(0, "mirror"): _past_mirrored_ties, (0, "symmetric"): _reflected_exactly}
"""For an order and an edge rule, what moves positions so that we pick the voxel that SciPy picks."""


def along_lines(call: SciPyCall, lines: list[Array]) -> Array:
    """Sample at every combination of one list of positions for each axis."""
    added, rank = 3 - len(lines), len(lines)
    positions = GivenPositions((0.0,) * added + np.ix_(*lines), _in_3d(call.shape))
    if rank == 1 or max(call.shape + call.source.shape) > LONGEST_TABLE:
        return _at_positions(call, positions)
    _check_finite(call)
    if moved := _FOR_TIES.get((call.order, call.edge)):
        lines = [moved(n, line) for n, line in zip(call.source.shape, lines)]
    # Near the input SciPy's spline is the true one, whose prefilter folds into the weights.
    is_near = all(line.min() >= -1 and line.max() <= n for line, n in zip(lines, call.source.shape))
    is_true = not is_inexact(call) and (call.edge != "zeros" or padding_value(call) == call.cval)
    if call.prefilters and is_near and is_true:
        values, sampling = call.source, _sampling(call, "spline")
    else:
        values = _values(call)
        sampling = _sampling(call)
        lines = [line + margin_of(call) for line in lines]
    tables = (copying(1),) * added + tuple(map(partial(sampled, sampling=sampling), lines, values.shape))
    dtype, picks = call.computed_dtype, call.order == 0
    operator = separable(tables, dtype, method="auto", backend="auto", fill=call.cval, picks=picks)
    return _computed(call, operator, values[(None,) * added], positions)


def through_matrix(call: SciPyCall, matrix: Array, offset: Array) -> Array:
    rank, result_rank = matrix.shape
    is_diagonal = rank == result_rank and not np.count_nonzero(matrix - np.diag(matrix.diagonal()))
    if is_diagonal and not call.is_stack:
        lines = [start + step * np.arange(n) for start, step, n in zip(offset, matrix.diagonal(), call.shape)]
        return along_lines(call, lines)
    whole = np.zeros((3, 4))
    whole[3 - rank :, 3 - result_rank :] = np.column_stack([matrix, offset])
    return _at_positions(call, AffinePositions(whole, _in_3d(call.shape)))


def in_planes(call: SciPyCall, axes: list[int], matrix: Array, offset: Array) -> Array:
    """Sample each plane along these two axes alone, through one 2x2 matrix."""
    rank = call.source.ndim
    # At whole positions only a cubic blends neighbours, so under other orders the planes can be one volume.
    if rank == 2 or (rank == 3 and call.order < 3):
        steps, shifts = np.eye(rank), np.zeros(rank)
        steps[np.ix_(axes, axes)], shifts[axes] = matrix, offset
        return through_matrix(call, steps, shifts)
    result = np.empty(call.shape, call.dtype)
    sources, targets = (np.moveaxis(array, axes, (-2, -1)) for array in (call.source, result))
    step = max(1, _STACKED_VOXELS // sources[0].size)
    for first in range(0, len(sources), step):
        planes = np.ascontiguousarray(sources[first : first + step]).reshape(-1, *sources.shape[-2:])
        target = targets[first : first + step]
        target[...] = _in_stack(replace(call, source=planes), target.shape[-2:], matrix, offset).reshape(
            target.shape
        )
    return result


def _in_stack(call: SciPyCall, shape: Shape, matrix: Array, offset: Array) -> Array:
    if call.order < 3:
        return in_planes(replace(call, shape=(len(call.source), *shape)), [1, 2], matrix, offset)
    return through_matrix(replace(call, shape=shape, is_stack=True), matrix, offset)


def at_coordinates(call: SciPyCall, coordinates: Array) -> Array:
    has_rows = len(call.shape) <= 3 and call.shape[-1] >= _SHORTEST_ROW
    per_axis = tuple(along if has_rows else along.ravel() for along in coordinates)
    positions = GivenPositions((0.0,) * (3 - len(per_axis)) + per_axis, _in_3d(per_axis[0].shape))
    return _at_positions(call, positions)


def _at_positions(call: SciPyCall, positions: AffinePositions | GivenPositions) -> Array:
    _check_finite(call)
    values, added = _values(call), 3 - len(call.lengths)
    stack, lengths = values.shape[: added - 3], values.shape[added - 3 :]
    values = values.reshape(stack + _in_3d(lengths))
    read: Positions = positions
    if call.order == 3:
        # An added axis is four copies read at 1, so that no edge rule touches it.
        values = np.broadcast_to(values, stack + (4,) * added + lengths)
        read = positions.rescaled(np.ones(3), np.array([1.0] * added + [margin_of(call)] * (3 - added)))
    if moved := _FOR_TIES.get((call.order, call.edge)):
        read = MappedPositions(positions, (partial(moved, np.reshape(values.shape, (3, 1, 1, 1))),))
    shape, dtype = values.shape[-3:], call.computed_dtype
    operator = Points(read, shape, values.dtype, dtype, _sampling(call), "auto", call.cval)
    return _computed(call, operator, values, positions)
