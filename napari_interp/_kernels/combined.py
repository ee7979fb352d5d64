"""Operators made of other operators: side by side, or one after the other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_start, relative, view_of
from napari_interp._kernels.explanation import Explanation, Fetch
from napari_interp._kernels.job import COPY_VOXELS, Job
from napari_interp._kernels.operator import Operator, Traits, bounded_boxes, with_fill


@dataclass(frozen=True, eq=False)
class Combined:
    """A function of several filters that have the same taps, such as the magnitude of three gradients."""

    parts: tuple[Operator, ...]
    combine: Callable[[Array], Array]
    """The function that turns the parts' results, stacked on a new first axis, into one."""
    bias: float = 0.0
    fill: float = 0.0

    @property
    def backend(self) -> str:
        return self.parts[0].backend

    @cached_property
    def _filled(self) -> list[Operator]:
        return [with_fill(part, self.fill) for part in self.parts]

    @cached_property
    def traits(self) -> Traits:
        first = self._filled[0].traits
        stacked = (len(self.parts) + 1) * first.dtype.itemsize
        return replace(first, scratch_per_voxel=first.scratch_per_voxel + stacked, keeps_integers=False)

    def needs(self, box: Box) -> Box:
        return self.parts[0].needs(box)

    def pads(self, box: Box) -> bool:
        return any(part.pads(box) for part in self.parts)

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        results = np.empty((len(self.parts), *out.shape), out.dtype)
        for part, result in zip(self._filled, results):
            part.write(block, origin, box, result)
        np.add(self.combine(results), self.bias, out=out)

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        """Give the weights of one kernel that has, at this voxel, the effect of all parts.

        A sum and a magnitude both scale with their arguments, so each equals its slopes times them.
        """
        parts = [part.explain(voxel, fetch) for part in self._filled]
        totals = np.array([[part.total] for part in parts])
        finite = np.nan_to_num(totals, posinf=0, neginf=0)
        step = 1e-6 * (np.abs(finite).max() or 1)
        nudges = step * np.eye(len(parts))
        slopes = (self.combine(finite + nudges) - self.combine(finite - nudges)) / (2 * step)
        weights = np.tensordot(slopes, [part.weights for part in parts], 1)
        with np.errstate(invalid="ignore", over="ignore"):
            total = self.combine(totals).item() + self.bias
        return replace(parts[0], weights=weights, bias=self.bias, total=total)


@dataclass(frozen=True, eq=False)
class InSequence:
    """`second` applied to the output of `first`, which is never held whole. Nest them for more steps.

    For each box, `first` computes just what `second` needs of it. Both get the same fill.
    """

    first: Operator
    second: Operator
    fill: float = 0.0

    @property
    def backend(self) -> str:
        return self.second.backend

    @cached_property
    def _filled(self) -> tuple[Operator, Operator]:
        return with_fill(self.first, self.fill), with_fill(self.second, self.fill)

    @cached_property
    def traits(self) -> Traits:
        first, second = (part.traits for part in self._filled)
        if first.gives != second.takes:
            raise ValueError(f"one operator gives {first.gives} channels, and the next takes {second.takes}")
        scratch = first.scratch_per_voxel + first.dtype.itemsize + second.scratch_per_voxel
        return replace(
            second,
            takes=first.takes,
            scratch_per_voxel=scratch,
            blas=first.blas or second.blas,
            keeps_integers=False,
            stages=None,
        )

    def needs(self, box: Box) -> Box:
        return self.first.needs(self.second.needs(box))

    def pads(self, box: Box) -> bool:
        return self.second.pads(box) or self.first.pads(self.second.needs(box))

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        second = self._filled[1]
        for part, needed in bounded_boxes(second, box, COPY_VOXELS):
            between = self._first_output(block, origin, needed)
            second.write(between, box_start(needed), part, view_of(out, relative(part, box)))

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        """List the taps of `second`, whose values are outputs of `first`."""

        def fetch_between(box: Box) -> Array:
            needed = self.first.needs(box)
            return self._first_output(fetch(needed), box_start(needed), box)

        return self._filled[1].explain(voxel, fetch_between)

    def _first_output(self, block: Array, origin: Shape, box: Box) -> Array:
        first = self._filled[0]
        return Job(first, block, first.traits.dtype, origin).compute(box, threads=1)
