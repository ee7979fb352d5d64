"""Operators that choose a label for each output: by a vote among labels, or by the best of class scores."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, Box, DType, Shape, box_shape, box_start, native, one_voxel
from napari_interp._kernels.backend import load
from napari_interp._kernels.explanation import Explanation, Fetch
from napari_interp._kernels.loops import BestInCells
from napari_interp._kernels.operator import Operator, Traits, with_fill, within
from napari_interp._kernels.positions import Positions
from napari_interp._kernels.separable import ByTables, Separable
from napari_interp._kernels.taps import Taps, heaviest_label
from napari_interp._kernels.weights import Tables

_SCORE_VALUES = 2**22
"""The most scores that one box holds at a time, before or after they are blended."""


def _pairs(tables: Tables, box: Box, needed: Box, fill_is_a_tap: bool) -> Taps:
    """Two taps for each output, counted within `needed`. The fill, if it is one, lies just after that."""
    pairs = []
    for table, part, run in zip(tables, box, needed):
        index = table.index[part][:, [0, -1]] - run.start
        weight = table.weight[part][:, [0, -1]]
        count, outside = table.count[part], table.outside[part]
        weight[count < 2, 1] = 0
        if fill_is_a_tap:
            index[outside > 0, 1], weight[outside > 0, 1] = run.stop - run.start, outside[outside > 0]
            index[count == 0, 0] = run.stop - run.start
        pairs.append((np.ascontiguousarray(index), np.ascontiguousarray(weight)))
    return pairs


@dataclass(frozen=True, eq=False)
class Voting(ByTables):
    """Gives each output the label with the most weight among its taps, of which an axis has one or two."""

    tables: Tables
    dtype: DType
    backend: str
    fill: float = 0.0

    @cached_property
    def traits(self) -> Traits:
        shape = tuple(map(len, self.tables))
        tuning = load(self.backend).VOTING_TUNING
        return Traits(shape, self.dtype, tuning.box_voxels, tuning.scratch, aspect=(1, 2, 64))

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        needed, pads = self.needs(box), self.pads(box)
        pairs = _pairs(self.tables, box, needed, pads)
        for labels, result in zip(within(block, origin, needed).astype(self.dtype, copy=False), out):
            if pads:
                labels = np.pad(labels, (0, 1), constant_values=np.array(self.fill, self.dtype))
            load(self.backend).vote_in_cells(labels, pairs, result)

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        blend = super().explain(voxel, fetch)
        return replace(blend, total=float(heaviest_label(blend.values.ravel(), blend.weights.ravel())))


def label_dtype(classes: int) -> DType:
    return native(np.min_scalar_type(classes - 1))


@dataclass(frozen=True, eq=False)
class BestClass:
    """Samples each class's scores with `sampler`, and gives the number of the class that scores highest.

    As in `numpy.argmax`, a tie goes to the first class and NaN beats any number.
    """

    sampler: Operator
    classes: int
    fill: float = 0.0
    bounded: tuple[Positions, Shape] | None = None
    """The sampler's positions and its input's shape, if every output past the input's faces is class 0."""

    @property
    def backend(self) -> str:
        return self.sampler.backend

    @cached_property
    def _sampler(self) -> Operator:
        return with_fill(self.sampler, self.fill)

    @cached_property
    def _cell_tables(self) -> Tables | None:
        """The tables, if each output is an average of a cell's corners. Then few classes can win."""
        sampler = self._sampler
        if not isinstance(sampler, Separable) or not math.isfinite(self.fill):
            return None
        return sampler.tables if all(table.averages_two for table in sampler.tables) else None

    @cached_property
    def _in_cells(self) -> BestInCells | None:
        return load(self.backend).best_in_cells if self._cell_tables else None

    @cached_property
    def traits(self) -> Traits:
        inner, dtype = self._sampler.traits, label_dtype(self.classes)
        if self._in_cells:
            growth = math.prod(len(table) / table.length for table in self._cell_tables or ())
            voxels = min(max(int(_SCORE_VALUES / self.classes * growth), 2**8), 2**20)
            return Traits(inner.shape, dtype, voxels, 8, (1, 1, 64), takes=(self.classes,), copies=False)
        voxels = min(inner.box_voxels, 2**19)
        together = min(self.classes, self._classes_at_once(voxels))
        return Traits(
            inner.shape,
            dtype,
            voxels,
            together * (inner.scratch_per_voxel + inner.dtype.itemsize) + 12,
            inner.aspect,
            takes=(self.classes,),
            copies=False,
            blas=inner.blas,
            needs_is_cheap=inner.needs_is_cheap,
        )

    def _classes_at_once(self, voxels: int) -> int:
        return max(1, min(_SCORE_VALUES, 4 * self._sampler.traits.box_voxels) // voxels)

    def needs(self, box: Box) -> Box:
        return self.sampler.needs(box)

    def pads(self, box: Box) -> bool:
        return self.sampler.pads(box)

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        for scores, labels in zip(block, out):
            if self._in_cells:
                self._by_cells(scores, origin, box, labels)
            else:
                self._class_by_class(scores, origin, box, labels)
        if self.bounded and self.pads(box):
            positions, input_shape = self.bounded
            index = positions.at(box)
            lengths = np.reshape(input_shape, (3, 1, 1, 1))
            out[:, ((index < -0.5) | (index > lengths - 0.5)).any(axis=0)] = 0

    def _by_cells(self, scores: Array, origin: Shape, box: Box, out: Array) -> None:
        """Choose among the classes that can win in each cell, leaving out the fill, which all get alike."""
        sampler, needed = self._sampler, self.needs(box)
        assert isinstance(sampler, Separable) and self._in_cells
        pairs = _pairs(sampler.tables, box, needed, fill_is_a_tap=False)
        self._in_cells(within(scores, origin, needed), pairs, out)
        sampler.put_where_nothing_is_read(0, box, out)

    def _class_by_class(self, scores: Array, origin: Shape, box: Box, out: Array) -> None:
        dtype = self._sampler.traits.dtype
        step = self._classes_at_once(out.size)
        sampled = np.empty((min(step, self.classes), *box_shape(box)), dtype)
        best = np.empty(out.shape, dtype)
        labels = np.zeros(out.shape, out.dtype)
        for first in range(0, self.classes, step):
            group = scores[first : first + step]
            self._sampler.write(group, origin, box, sampled[: len(group)])
            if first == 0:
                best[...] = sampled[0]
            for label, values in enumerate(sampled[: len(group)], first):
                # A NaN fails every comparison, so the first one wins and is never beaten.
                wins = ~(values <= best) & (best == best)
                # Labels only rise, so a maximum can stand in for a masked copy, which is far slower.
                np.maximum(labels, wins * out.dtype.type(label), out=labels)
                np.maximum(best, values, out=best)
        out[...] = labels

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        """List the taps of the winning class's score."""
        needed = self.needs(one_voxel(voxel))
        winner = np.empty((1, 1, 1, 1), self.traits.dtype)
        self.write(fetch(needed)[None], box_start(needed), one_voxel(voxel), winner)
        blend = self._sampler.explain(voxel, lambda box: fetch(box)[winner.item()])
        return replace(blend, total=float(winner.item()))
