"""Three weight tables applied one after another: every resize, and every separable filter."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, get_args

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, Box, DType, Shape, box_start, native, working_dtype
from napari_interp._kernels.backend import checked_backend, load
from napari_interp._kernels.explanation import Explanation, Fetch, summed
from napari_interp._kernels.loops import OnePassResize
from napari_interp._kernels.matrix import multiply_axis
from napari_interp._kernels.operator import Traits, Tuning, within
from napari_interp._kernels.weights import MAX_ENTRIES, AxisWeights, Tables

Method = Literal["auto", "gather", "matrix"]
Blend = Callable[[Array, int, AxisWeights, slice, int, Array], None]

_MATRIX_TUNING = Tuning(2**21, 5)
_SLAB_VOXELS = 2**22
"""The most input that is converted at once. Even one output can need more, as in shrinking to a point."""


def _pass_order(tables: Tables) -> Shape:
    """The cheapest order of the axes that change. It depends on the tables alone, never on the box."""

    def cost(order: Shape) -> float:
        voxels, total = 1.0, 0.0
        for axis in order:
            table = tables[axis]
            before, voxels = voxels, voxels * len(table) / table.length
            # Along W each value is fetched alone; the other axes blend whole rows.
            total += before + voxels * (1 + table.index.shape[1] * (2 if axis == 2 else 0.25))
        return round(total, 6)

    orders = itertools.permutations(axis for axis in (2, 1, 0) if not tables[axis].is_identity)
    # The one-pass loop blends whole planes first or last. With the same order, every form rounds alike.
    return min((order for order in orders if 0 not in order[1:-1]), key=cost)


class ByTables:
    """The part of an operator that follows from its three weight tables, however they are applied."""

    tables: Tables
    fill: float

    @cached_property
    def order(self) -> Shape:
        return _pass_order(self.tables)

    def needs(self, box: Box) -> Box:
        return tuple(table.needs(part) for table, part in zip(self.tables, box))

    def pads(self, box: Box) -> bool:
        return any(table.pads(part) for table, part in zip(self.tables, box))

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        return summed([table.taps(at) for table, at in zip(self.tables, voxel)], fetch, self.fill)

    def put_where_nothing_is_read(self, value: float, box: Box, out: Array) -> None:
        for axis, (table, part) in enumerate(zip(self.tables, box)):
            if (empty := table.count[part] == 0).any():
                out[(..., empty) + (slice(None),) * (2 - axis)] = value


@dataclass(frozen=True, eq=False)
class Separable(ByTables):
    """Blends voxels along each axis in turn, by gathering rows or by multiplying windows of a matrix."""

    tables: Tables
    dtype: DType
    method: str
    """The form that was asked for. The back end settles "auto"."""
    backend: str
    fill: float = 0.0
    window: int = 0
    """Outputs per block of the matrix form; 0 leaves it to the rule."""

    @cached_property
    def _multiplies(self) -> bool:
        if any(map(_is_too_sparse_for_blocks, self.tables)):
            return False
        method = load(self.backend).separable_method(self.tables) if self.method == "auto" else self.method
        return method == "matrix"

    @cached_property
    def _in_one_pass(self) -> OnePassResize | None:
        return None if self._multiplies else load(self.backend).one_pass_resize(self.tables)

    @cached_property
    def _in_thin_slabs(self) -> bool:
        """Whether the halos are so wide that large boxes pay, each worked through in thin slabs."""
        return self._multiplies and self.tables[2].resizes_widely and len(self.order) > 1

    @cached_property
    def _tuning(self) -> Tuning:
        if not self._in_thin_slabs:
            return _MATRIX_TUNING if self._multiplies else load(self.backend).gather_tuning(self.tables)
        # The halo of the last pass must go through all the others, so that axis is cut the least.
        aspect = (4, 1, 16) if self.order[-1] == 0 else (1, 4, 16)
        return Tuning(2**20 * self.dtype.itemsize // 2, 2, aspect)

    @cached_property
    def traits(self) -> Traits:
        shrink = math.prod(max(1.0, table.length / len(table)) for table in self.tables)
        held = max(1.0, shrink / 2) if self._in_thin_slabs else shrink
        wide = max(table.index.shape[1] for table in self.tables) > 4
        averages = all(table.averages_two and not table.outside.any() for table in self.tables)
        return Traits(
            tuple(map(len, self.tables)),
            self.dtype,
            box_voxels=int(self._tuning.box_voxels / held) + 1,
            scratch_per_voxel=self.dtype.itemsize * held * self._tuning.scratch,
            aspect=self._tuning.aspect or ((1, 1, 16) if wide else (1, 8, 64)),
            copies=not (self._in_thin_slabs or self._in_one_pass),
            copies_scattered_rows=bool(self._in_one_pass),
            blas=self._multiplies,
            keeps_integers=averages and bool(self._in_one_pass),
        )

    @property
    def _slab_voxels(self) -> int:
        return _SLAB_VOXELS // 8 if self._in_thin_slabs else _SLAB_VOXELS

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        if self._in_one_pass:
            self._in_one_pass(block, origin, self.tables, self.order, box, out)
        else:
            needed = self.needs(box)
            self._axis_by_axis(within(block, origin, needed), box_start(needed), box, out)
        if self.fill != 0 and self.pads(box):
            self._add_fill(box, out)
            # The weights add up to 1 only to within rounding, and the background must be the fill itself.
            self.put_where_nothing_is_read(self.fill, box, out)

    def _axis_by_axis(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        if block.size > self._slab_voxels and len(self.order) > 1:
            self._apply(self.order[-1:], self._all_but_last(block, out, origin, box), out, origin, box)
        else:
            self._apply(self.order, block, out, origin, box)

    def _all_but_last(self, block: Array, out: Array, origin: Shape, box: Box) -> Array:
        """Every pass but the last, in slabs across the last one's axis, so that no copy is large."""
        across = self.order[-1] + 1
        length = block.shape[across]
        result = np.empty((*out.shape[:across], length, *out.shape[across + 1 :]), self.dtype)
        step = max(1, self._slab_voxels * length // block.size)
        for first in range(0, length, step):
            slab = (slice(None),) * across + (slice(first, first + step),)
            self._apply(self.order[:-1], block[slab], result[slab], origin, box)
        return result

    def _apply(self, order: Shape, block: Array, out: Array, origin: Shape, box: Box) -> None:
        """Run the passes along the axes in `order`, in this operator's form."""
        passes = partial(self._passes, order=order, origin=origin, box=box)
        gather = partial(passes, load(self.backend).blend_axis)
        if not self._multiplies:
            gather(block, out)
        else:
            if order[:1] == (2,):
                # Contiguous, all its rows make one tall matrix.
                block = np.ascontiguousarray(block, self.dtype)
            guard_non_finite(partial(passes, partial(multiply_axis, window=self.window)), gather, block, out)

    def _passes(self, blend: Blend, block: Array, out: Array, order: Shape, origin: Shape, box: Box) -> None:
        if not order:
            out[...] = block
        for axis in order:
            shape = (*block.shape[: axis + 1], out.shape[axis + 1], *block.shape[axis + 2 :])
            target = out if axis == order[-1] else np.empty(shape, self.dtype)
            blend(block, origin[axis], self.tables[axis], box[axis], axis, target)
            block = target

    def _add_fill(self, box: Box, out: Array) -> None:
        """Give each tap outside to the first axis on which it is, so that only the edges are touched."""
        finite = math.isfinite(self.fill)
        inside, outside = zip(*(table.shares(part, finite) for table, part in zip(self.tables, box)))
        total = [a + b for a, b in zip(inside, outside)]
        for axis in range(3):
            rows = np.flatnonzero(outside[axis])
            z, y, x = np.ix_(*inside[:axis], outside[axis][rows], *total[axis + 1 :])
            added = z * y * x * self.fill
            if not finite:
                # With no tap inside on an earlier axis, that axis has had them all.
                added = np.where((z == 0) | (y == 0), 0, added)
            out[(slice(None),) * (axis + 1) + (rows,)] += added


def guard_non_finite(
    fast: Callable[[Array, Array], None], exact: Callable[[Array, Array], None], block: Array, out: Array
) -> None:
    """Run a form that would smear NaN over its window on finite values, and let `exact` place the rest."""
    values = block.astype(out.dtype, copy=False)
    if values.strides[-1] != values.itemsize or min(values.strides) < 0:
        values = values.copy()
    # Whichever is smaller is searched. A finite result cannot have been smeared.
    if out.size < block.size:
        fast(values, out)
        if np.isfinite(out).all():
            return
    finite = np.True_ if block.dtype.kind in "iub" else np.isfinite(values)
    if finite.all():
        fast(values, out)
        return
    fast(np.where(finite, values, 0), out)
    reached = np.empty_like(out)
    exact(np.where(finite, 0, values), reached)
    np.copyto(out, reached, where=~np.isfinite(reached))


@dataclass(frozen=True, eq=False)
class Picking(ByTables):
    """Copies voxels by tables of one tap each, so that every dtype stays exact."""

    tables: Tables
    dtype: DType
    fill: float = 0.0
    backend: str = "numpy"

    @cached_property
    def traits(self) -> Traits:
        shape = tuple(map(len, self.tables))
        voxels = load(self.backend).PICKED_VOXELS
        return Traits(shape, self.dtype, voxels, 3 * self.dtype.itemsize, aspect=(1, 8, 64))

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        needed = self.needs(box)
        voxels = [table.index[part, 0] - run.start for table, part, run in zip(self.tables, box, needed)]
        load(self.backend).pick(within(block, origin, needed), voxels, self.order, out)
        self.put_where_nothing_is_read(self.fill, box, out)


def _is_too_sparse_for_blocks(table: AxisWeights) -> bool:
    """Whether the matrix form would fill memory with the zeros between taps, as under a long dilation."""
    is_large = len(table) * table.length > MAX_ENTRIES
    return is_large and len(table) * table.spread > max(MAX_ENTRIES, 4 * table.index.size)


def separable(
    tables: Tables, dtype: DType, *, method: str, backend: str, fill: float = 0.0, picks: bool = False
) -> Separable | Picking:
    """The operator for these tables and a result of about this type. `picks` says that they are "nearest"."""
    one_of("method", method, get_args(Method))
    backend = checked_backend(backend)
    if picks:
        return Picking(tables, native(dtype), fill, backend)
    return Separable(tables, working_dtype(dtype), method, backend, fill)
