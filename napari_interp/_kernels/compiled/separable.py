"""Resizes and separable filters: weight tables for `separable.c`, and lists of voxels for `pick.c`."""

import math
from collections.abc import Sequence

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, is_wide_integer, relative, view_of, working_dtype
from napari_interp._core.tiles import tiles
from napari_interp._kernels.compiled.library import FLOAT64, Field, call, check_rows, indices, room, with_rows
from napari_interp._kernels.loops import OnePassResize
from napari_interp._kernels.operator import Tuning, within
from napari_interp._kernels.weights import AxisWeights, Tables

Pass = tuple[int, AxisWeights, slice, slice]
"""An axis, its table, the outputs to make, and the inputs that they read. The block holds only those."""

_BAND, _MOST_PLANES = 32, 64
"""The rows that are turned at once, and the planes that the loop can hold, as in `separable.c`."""
_FEWEST_ROWS, _LANES, _LONGEST_ROW = 6, 8, 2**16
"""Fewer, shorter or longer rows are not turned on their side, and are summed one value at a time."""
_RING_VOXELS = 2**21
"""The most outputs that the planes which D blends may hold together."""


def one_pass_resize(tables: Tables) -> OnePassResize | None:
    """Offer the loop only for tables whose taps lie close together, since it holds just a few planes."""
    return _resize if all(table.spread <= _MOST_PLANES for table in tables) else None


def separable_method(tables: Tables) -> str:
    """The fastest form. Matrix products win where a resize has very many taps, as a float64 spline has."""
    if not tables[2].resizes_widely:
        return "gather"
    grows = math.prod(len(table) / table.length for table in tables) >= 1
    most_taps = _MOST_PLANES // 2 if grows else _MOST_PLANES
    return "gather" if all(table.spread <= most_taps for table in tables) else "matrix"


def gather_tuning(tables: Tables) -> Tuning:
    if not one_pass_resize(tables):
        return Tuning(2**20, 3)
    # One pass needs only a few planes, and a copy of the input where its rows are not contiguous.
    # Whole planes are written fastest, but a wide kernel along D needs deep boxes.
    return Tuning(2**23, 1, (1, 16, 256) if tables[0].spread <= 2 else (1, 1, 16))


def _resize(block: Array, origin: Shape, tables: Tables, order: Shape, box: Box, out: Array) -> None:
    """Apply three tables in one pass. `order` has D first or last, and `out` may be integers that fit."""
    for part in tiles((slice(0, 1), *box[1:]), _RING_VOXELS // tables[0].spread, (1, 1, 16)):
        strip = (box[0], *part[1:])
        needed = tuple(table.needs(outputs) for table, outputs in zip(tables, strip))
        passes = [(axis, tables[axis], strip[axis], needed[axis]) for axis in order or (1,)]
        _blend(within(block, origin, needed), passes, view_of(out, relative(strip, box)))


def blend_axis(block: Array, origin: int, table: AxisWeights, outputs: slice, axis: int, out: Array) -> None:
    inputs = table.needs(outputs)
    part = (slice(None),) * (axis + 1) + (slice(inputs.start - origin, inputs.stop - origin),)
    _blend(block[part], [(axis, table, outputs, inputs)], out)


def _blend(block: Array, passes: Sequence[Pass], out: Array) -> None:
    real = FLOAT64 if is_wide_integer(out.dtype) else working_dtype(out.dtype)
    block, shape, turned = with_rows(block), list(block.shape[1:]), np.empty(0, real)
    for axis, _, _, inputs in passes:
        shape[axis] = inputs.stop - inputs.start
    check_rows(block, (len(block), *shape))
    fields: list[Field] = []
    for place, (axis, table, outputs, inputs) in enumerate(passes):
        if axis == 2 and shape[1] >= _FEWEST_ROWS and _LANES <= shape[2] <= _LONGEST_ROW:
            turned = room((shape[2], _BAND), real)
        shape[axis] = outputs.stop - outputs.start
        if place == len(passes) - 1:
            planes = 0 if out.dtype == real else 1
        else:
            planes = passes[-1][1].spread if passes[place + 1][0] == 0 else 1
        weight = table.weight if real == FLOAT64 else table.weight_float32
        index = table.index[outputs] - inputs.start
        count = table.count[outputs]
        parts = map(np.ascontiguousarray, (index, weight[outputs], count), (np.intp, real, np.intp))
        fields += [axis, *parts, room((planes, *shape[1:]), real)]
    check_rows(out, (len(block), *shape))
    call("blend_axes", real, (block, out, turned, len(passes), *fields))


def pick(block: Array, voxels: list[Array], order: Shape, out: Array) -> None:
    check_rows(out, (len(block), *map(len, voxels)))
    block = block.astype(out.dtype, copy=False)
    axes = zip(voxels, block.shape[1:], block.strides[1:])
    call("pick", FLOAT64, (block, out, *(indices(along, length) * step for along, length, step in axes)))
