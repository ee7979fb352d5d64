"""Operators made of other operators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from napari_interp._kernels.arrays import Array, Box, Shape
from napari_interp._kernels.operator import Operator, Traits


def with_fill(operator: Operator, fill: float) -> Operator:
    """Every operator is a dataclass with a `fill`, which may be found long after planning."""
    return operator if operator.fill == fill else replace(cast(Any, operator), fill=fill)


@dataclass(frozen=True, eq=False)
class _Group:
    parts: tuple[Operator, ...]
    fill: float

    @cached_property
    def filled(self) -> list[Operator]:
        return [with_fill(part, self.fill) for part in self.parts]

    def needs(self, box: Box) -> Box:
        per_axis = zip(*(part.needs(box) for part in self.parts))
        return tuple(
            slice(min(run.start for run in runs), max(run.stop for run in runs)) for runs in per_axis
        )

    def pads(self, box: Box) -> bool:
        return any(part.pads(box) for part in self.parts)


@dataclass(frozen=True, eq=False)
class Combined(_Group):
    """A function of several results on one grid, such as the magnitude of three gradients."""

    combine: Callable[[Array], Array]
    """From the results, stacked on a new first axis, to one."""
    bias: float = 0.0

    @cached_property
    def traits(self) -> Traits:
        first = self.parts[0].traits
        stacked = (len(self.parts) + 1) * first.dtype.itemsize
        return replace(first, scratch_per_voxel=first.scratch_per_voxel + stacked)

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        results = np.empty((len(self.parts), *out.shape), out.dtype)
        for part, result in zip(self.filled, results):
            part.write(block, origin, box, result)
        np.add(self.combine(results), self.bias, out=out)


@dataclass(frozen=True, eq=False)
class PerChannel(_Group):
    """One part per output channel, each reading the single input channel of its group."""

    groups: int
    bias: Array | None

    @cached_property
    def traits(self) -> Traits:
        return replace(self.parts[0].traits, takes=(self.groups,), gives=(len(self.parts),))

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        for channel, part in enumerate(self.filled):
            part.write(block[:, channel * self.groups // len(self.parts)], origin, box, out[:, channel])
        if self.bias is not None:
            out += self.bias.reshape(-1, 1, 1, 1)


@dataclass(frozen=True, eq=False)
class Unchannelled(_Group):
    """A one-channel convolution on an array with no channel axis. A single output gets none either."""

    @cached_property
    def traits(self) -> Traits:
        inner = self.parts[0].traits
        return replace(inner, takes=(), gives=() if inner.gives == (1,) else inner.gives)

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        self.filled[0].write(block[:, None], origin, box, out if self.traits.gives else out[:, None])
