"""A kernel that can be run on any few voxels, rightly or with a mistake."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Protocol, cast

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._kernels.edges import OUTSIDE

Voxels = Array
"""Indices into the output, as (5, count)."""
AXIS_NAMES = "NCDHW"
FILLED = -(2**20)
"""The index of a tap that reads the fill. The engine's OUTSIDE is an index that a fault may read."""


class Core(Protocol):
    """The arithmetic of a kernel, as a frozen dataclass. Its fields are the habits that a mistake changes."""

    @property
    def taps(self) -> int:
        """The most values that one output reads."""

    def values(self, voxels: Voxels) -> Array:
        """Compute these outputs in float64. NaN stands for a value that cannot be known."""

    def narrow_error(self, voxels: Voxels) -> Array:
        """Bound the error of forming these sums in a narrow type, in units of that type's epsilon."""

    def faces_passed(self, voxels: Voxels) -> Array:
        """Mark for each of the input's six faces the outputs that read beyond it."""


@dataclass(frozen=True, eq=False)
class Known:
    """A result that is only looked up, for a kernel whose habits are not simulated."""

    result: Array
    magnitude: float
    taps: int = 1

    def values(self, voxels: Voxels) -> Array:
        return self.result[tuple(voxels)].astype(np.float64)

    def narrow_error(self, voxels: Voxels) -> Array:
        return np.full(voxels.shape[1], 2 * self.magnitude)

    def faces_passed(self, voxels: Voxels) -> Array:
        return np.zeros((6, voxels.shape[1]), bool)


@dataclass(frozen=True, eq=False)
class Simulation:
    """A core, and what becomes of its results on their way into an output of this shape."""

    core: Core
    shape: Shape
    axes: Shape = (0, 1, 2)
    """The spatial axes that the user's arrays have, which are the only ones that a sentence may mention."""
    moves: tuple[Callable[[Voxels], Voxels], ...] = ()
    """Functions that tell which of the core's results lands at a voxel."""
    changes: tuple[Callable[[Array, Voxels], Array], ...] = ()
    """Functions that change the values at some voxels."""
    gain: float = 1.0
    """The factor by which the changes magnify an error."""
    is_fitted: bool = False
    """Whether some of its numbers were read from the output, and so are a little off themselves."""
    sums: DType | None = None
    """The narrow type in which sums are formed. Their order is unknown, so only their error's size is."""

    def own(self, each: Sequence[Any] | Array) -> tuple[Any, ...]:
        """Keep those of the values for D, H and W that belong to the user's axes."""
        return tuple(np.asarray(each)[list(self.axes)].tolist())

    def spelt(self, order: Shape = (0, 1, 2, 3, 4)) -> str:
        """Spell an order of the five axes, without those that the user's arrays lack."""
        return "".join(AXIS_NAMES[axis] for axis in order if axis < 2 or axis - 2 in self.axes)

    def sources(self, voxels: Voxels) -> Voxels:
        """Give the core's voxels that land at these voxels of the output."""
        for move in reversed(self.moves):
            voxels = move(voxels)
        return voxels

    def values(self, voxels: Voxels) -> Array:
        values = self.core.values(self.sources(voxels))
        for change in self.changes:
            values = change(values, voxels)
        return values

    def with_core(self, **habits: Any) -> "Simulation":
        return replace(self, core=replace(cast(Any, self.core), **habits))

    def with_placing(self, **habits: Any) -> "Simulation":
        """Change where a `Sampler` reads."""
        return self.with_core(placing=replace(cast(Any, self.core).placing, **habits))

    def moved(self, move: Callable[[Voxels], Voxels], shape: Shape | None = None) -> "Simulation":
        return replace(self, moves=(*self.moves, move), shape=shape or self.shape)

    def changed(self, change: Callable[[Array, Voxels], Array], **attributes: Any) -> "Simulation":
        return replace(self, changes=(*self.changes, change), **attributes)

    def suspect(self, cause: str, words: str, *, also: str | None = None, **habits: Any) -> "Suspect":
        """Make a suspect of this simulation, with these habits of its core. `also` is a second cause."""
        return Suspect((cause, also) if also else (cause,), words, self.with_core(**habits))


@dataclass(frozen=True, eq=False)
class Suspect:
    """A mistake: its causes, what was computed in the call's place, and a kernel that makes it."""

    causes: tuple[str, ...]
    words: str
    simulation: Simulation

    @property
    def is_loose(self) -> bool:
        """Whether its sums are narrow, so that it only bounds the output's error and cannot replay it."""
        return self.simulation.sums is not None


def strides_of(shape: Shape, order: Shape = (0, 1, 2, 3, 4)) -> Shape:
    """Give the step in memory along each axis, where `order` lists the axes from slowest to fastest."""
    steps = np.cumprod([1, *(shape[axis] for axis in order[:0:-1])])[::-1]
    return tuple(steps[np.argsort(order)].tolist())


def gather(source: Array, strides: Shape, starts: Array, lines: list[Array], fill: float) -> Array:
    """Read the taps of some outputs, as (outputs, channels, taps on D, on H, on W).

    `starts` is (outputs, channels) offsets in memory, and each of the three `lines` is (outputs, taps).
    An index is not checked against its axis, so a faulty one reads on into the next row, as a kernel would.
    """
    z, y, x = lines[0][:, :, None, None], lines[1][:, None, :, None], lines[2][:, None, None, :]
    within = (z * strides[2] + y * strides[3] + x * strides[4])[:, None]
    offsets = starts[:, :, None, None, None] + within
    values = source.take(offsets, mode="clip").astype(np.float64, copy=False)
    if offsets.min() < 0 or offsets.max() >= source.size:
        values[(offsets < 0) | (offsets >= source.size)] = np.nan
    return np.where(((z == FILLED) | (y == FILLED) | (x == FILLED))[:, None], fill, values)


def marking_fill(index: Array) -> Array:
    return np.where(index == OUTSIDE, FILLED, index)


def subsets(axes: Shape) -> list[Shape]:
    """List the ways to choose some of these axes: all of them first, and then from the fewest up."""
    return [axes, *(some for count in range(1, len(axes)) for some in combinations(axes, count))]


def letters(axes: Shape) -> str:
    """Spell some spatial axes, as in "HW"."""
    return "".join(AXIS_NAMES[2 + axis] for axis in axes)


def along(axes: Shape) -> str:
    """Name some spatial axes, as in "along H and W"."""
    return f"along {listed(letters(axes))}"


def only_along(axes: Shape, all_axes: Shape) -> str:
    """Give the clause that limits a sentence to some axes, which is empty if they are all."""
    return "" if axes == all_axes else f", {along(axes)}"


def listed(words: Sequence[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def first_few(items: Sequence[object] | Array, count: int) -> str:
    shown = ", ".join(map(str, items[:count]))
    return f"{shown}, ..." if len(items) > count else shown
