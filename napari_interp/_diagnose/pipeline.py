"""An answer that is more than one convention: a resize or a warp with the steps around it, as plain data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import Convention, IntegerRule
from napari_interp._diagnose.scaling import Scaling, Stage
from napari_interp._kernels.edges import FILLING_EDGES

Limits = tuple[float, float]
NO_LIMITS = (-math.inf, math.inf)
Flip = Literal["", "before", "after"]


@dataclass(frozen=True)
class Axis:
    """How one axis of the output was made from one of the input.

    The steps are: flip, take a `window`, resize that to `count` rows, take `size` of them from `first`, flip.
    Either range may reach outside what it is taken from, and is then padded.
    """

    source: int
    """This is the input's axis, from 0 for D to 2 for W."""
    length: int
    size: int
    convention: Convention
    window: tuple[int, int]
    count: int
    first: int = 0
    flip: Flip = ""
    line: tuple[float, float] | None = None
    """Row i of the resize reads the window at `start + step * i`. None leaves that to the convention."""
    ties: tuple[tuple[int, int], ...] = ()
    """These are the (row, voxel) pairs at which "nearest" broke a tie against its rule."""
    pad: str = "zeros"
    """This is the edge rule of any padding. "zeros" stands for a constant."""

    @property
    def width(self) -> int:
        """The length of the window."""
        return self.window[1] - self.window[0]

    @property
    def is_cut_before(self) -> bool:
        return self.window != (0, self.length)

    @property
    def is_cut_after(self) -> bool:
        return (self.first, self.count) != (0, self.size)

    @property
    def is_padded_before(self) -> bool:
        return self.window[0] < 0 or self.window[1] > self.length

    @property
    def is_padded_after(self) -> bool:
        return self.first < 0 or self.first + self.size > self.count


@dataclass(frozen=True)
class Resizing:
    """A map in which each axis of the output depends on one axis of the input."""

    axes: tuple[Axis, ...]
    fill: float = 0.0
    """This is what lies outside the input, in its units."""
    own_range: tuple[int, ...] = ()
    """The result is clipped to the range of its input over these output axes: a volume's, or a slice's."""

    @property
    def conventions(self) -> list[Convention]:
        return [axis.convention for axis in self.axes]


@dataclass(frozen=True)
class Warping:
    """Sampling at an affine map of the output's indices."""

    matrix: tuple[tuple[float, ...], ...]
    """Its three rows give the input's indices from the output's (d, h, w, 1)."""
    convention: Convention

    @property
    def fill(self) -> float:
        return self.convention.fill

    @property
    def conventions(self) -> list[Convention]:
        return [self.convention]


def as_rows(matrix: Array) -> tuple[tuple[float, ...], ...]:
    """Give a matrix as a warp holds it. Adding 0.0 turns -0.0 into 0.0."""
    return tuple(map(tuple, (matrix[:3] + 0.0).tolist()))


@dataclass(frozen=True)
class Values:
    """What was done to the values. The attributes are in the order of the steps."""

    before: Limits = NO_LIMITS
    """The input was clipped to these."""
    integers: IntegerRule = ""
    """The samples were made whole by this rule."""
    gains: tuple[float, ...] = (1.0,)
    """There is one gain and one offset, or one for each volume of the tensor."""
    offsets: tuple[float, ...] = (0.0,)
    after: Limits = NO_LIMITS
    padding: float = 0.0
    """This is the constant that the result was padded with."""
    scaling: Scaling | None = None
    """The gain and offset came from the data. They are then applied at the scaling's stage, and each limit
    and constant is in the units that the values have at its own step."""
    fills_with_minimum: bool = False
    """A warp's fill is the lowest value of its input."""

    @property
    def rescales(self) -> bool:
        return (self.gains, self.offsets) != ((1.0,), (0.0,))

    def steps_at(self, stage: Stage, rescale: str, clip: Callable[[Limits], str]) -> list[str]:
        """List the rescaling and the clips that come at a stage, in their order."""
        scaling = self.scaling or Scaling("", "resized", precedes_clip=True)
        limits = {"input": self.before, "resized": self.after}
        own_side = "input" if scaling.is_early else "resized"
        following = limits.pop(own_side) if scaling.precedes_clip else NO_LIMITS
        steps = [clip(limits[stage])] if limits.get(stage, NO_LIMITS) != NO_LIMITS else []
        if stage == scaling.stage and self.rescales:
            steps.append(rescale)
        if stage == scaling.stage and following != NO_LIMITS:
            steps.append(clip(following))
        return steps


@dataclass(frozen=True)
class Pipeline:
    """Where the outputs read the input, and what was done to the values."""

    geometry: Resizing | Warping
    values: Values = field(default_factory=Values)

    @property
    def has_fill(self) -> bool:
        """Whether a pad or an edge rule may read the geometry's fill."""
        geometry = self.geometry
        is_padded = isinstance(geometry, Resizing) and any(axis.is_padded_before for axis in geometry.axes)
        return is_padded or any(convention.edge in FILLING_EDGES for convention in geometry.conventions)

    def with_values(self, **changes: Any) -> "Pipeline":
        return replace(self, values=replace(self.values, **changes))

    def with_geometry(self, **changes: Any) -> "Pipeline":
        return replace(self, geometry=replace(self.geometry, **changes))

    def with_axis(self, place: int, axis: Axis) -> "Pipeline":
        assert isinstance(self.geometry, Resizing)
        axes = self.geometry.axes
        return self.with_geometry(axes=(*axes[:place], axis, *axes[place + 1 :]))

    def with_conventions(self, conventions: Sequence[Convention]) -> "Pipeline":
        if isinstance(self.geometry, Warping):
            return self.with_geometry(convention=conventions[0])
        pairs = zip(self.geometry.axes, conventions)
        return self.with_geometry(axes=tuple(replace(axis, convention=new) for axis, new in pairs))

    def with_fill(self, fill: float) -> "Pipeline":
        if isinstance(self.geometry, Warping):
            return self.with_conventions([replace(self.geometry.convention, fill=fill)])
        return self.with_geometry(fill=fill)
