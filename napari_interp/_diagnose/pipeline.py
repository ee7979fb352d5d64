"""The one model of what another tool did: a resize or a warp with any steps around it, as plain data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.convention import COPY, Convention, IntegerRule
from napari_interp._diagnose.scaling import Scaling, Stage
from napari_interp._kernels.coordinates import resize_map
from napari_interp._kernels.edges import FILLING_EDGES

Limits = tuple[float, float]
NO_LIMITS = (-math.inf, math.inf)
Flip = Literal["", "before", "after"]
EACH_VOLUME, WHOLE_TENSOR = (2, 3, 4), (0, 1, 2, 3, 4)


class Cut(NamedTuple):
    """A range that is taken from `length` rows. Where it reaches outside them, they are padded."""

    start: int
    stop: int
    length: int

    @property
    def inside(self) -> range:
        return range(max(self.start, 0), min(self.stop, self.length))

    @property
    def padding(self) -> tuple[int, int]:
        return max(-self.start, 0), max(self.stop - self.length, 0)

    @property
    def crops(self) -> bool:
        return self.start > 0 or self.stop < self.length

    @property
    def pads(self) -> bool:
        return self.start < 0 or self.stop > self.length

    @property
    def is_whole(self) -> bool:
        return (self.start, self.stop) == (0, self.length)


@dataclass(frozen=True)
class AxisSteps:
    """How one axis of the output was made from one of the input.

    The steps are: flip, take a `window`, resize that to `count` rows, take `size` of them from `first`, flip.
    """

    source: int
    """The input's axis, from 0 for D to 2 for W."""
    length: int
    size: int
    convention: Convention
    window: tuple[int, int]
    count: int
    first: int = 0
    flip: Flip = ""
    line: tuple[float, float] | None = None
    """Row i of the resize reads the window at `start + step * i`. None leaves that to the convention."""
    factor: float | None = None
    """The scale factor from which the convention takes its step. None leaves that to the sizes."""
    ties: tuple[tuple[int, int], ...] = ()
    """The (row, voxel) pairs at which "nearest" broke a tie against its rule."""
    pad: str = "zeros"
    """The edge rule of any padding. "zeros" stands for a constant."""

    @property
    def width(self) -> int:
        """The length of the window."""
        return self.window[1] - self.window[0]

    @property
    def before(self) -> Cut:
        return Cut(*self.window, self.length)

    @property
    def after(self) -> Cut:
        return Cut(self.first, self.first + self.size, self.count)

    @property
    def scale(self) -> float:
        """The scale factor, whether it was given or follows from the sizes."""
        return self.factor or self.count / self.width

    @property
    def start_and_step(self) -> tuple[float, float]:
        """The line along which the rows of the resize read the window."""
        if self.line:
            return self.line
        if self.convention.coordinates == "pytorch_corners":
            step = (self.width - 1) / (self.count - 1) if self.count > 1 else 0.0
            return (step - 1) / 2, step
        line = resize_map(self.width, self.count, self.convention.coordinates, self.factor)
        return line.offset, line.scale

    @property
    def kernel_step(self) -> float:
        """The step by which antialiasing is sized. Tools leave aligned corners out of it."""
        if self.line or self.convention.coordinates != "align_corners":
            return self.start_and_step[1]
        return 1 / self.factor if self.factor else self.width / self.count

    @property
    def is_copied(self) -> bool:
        """Whether the window's voxels are taken as they are, so that the kernel plays no part."""
        return self.width == self.count and self.start_and_step == (0, 1)

    @property
    def is_absent(self) -> bool:
        """Whether the axis has one voxel throughout, as the axis that makes an image a volume has."""
        return self.length == self.width == self.count == self.size == 1

    def with_factor(self, factor: float | None) -> "AxisSteps":
        """Set the scale factor. One that only restates the sizes is dropped."""
        is_needed = factor is not None and factor != self.count / self.width
        return replace(self, factor=factor if is_needed else None)


def whole_axis(source: int, length: int, count: int, convention: Convention = COPY) -> AxisSteps:
    """Make an axis that is resized as a whole, with no other step."""
    return AxisSteps(source, length, count, convention, (0, length), count)


def as_rows(matrix: Array) -> tuple[tuple[float, ...], ...]:
    """Give a matrix as a warp holds it. Adding 0.0 turns -0.0 into 0.0."""
    return tuple(map(tuple, (matrix[:3] + 0.0).tolist()))


@dataclass(frozen=True)
class ValueSteps:
    """What was done to the values. The attributes are in the order of the steps."""

    before: Limits = NO_LIMITS
    """The limits to which the input was clipped."""
    integers: IntegerRule = ""
    """The samples were made whole by this rule."""
    gains: tuple[float, ...] = (1.0,)
    """There is one gain and one offset, or one for each volume of the tensor."""
    offsets: tuple[float, ...] = (0.0,)
    after: Limits = NO_LIMITS
    padding: float = 0.0
    """The constant that the result was padded with."""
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
    """Where the outputs read the input, and what was done to the values.

    A resize has `axes`. A warp has a `sampler` instead, which reads at its `matrix`, or else at a given grid.
    """

    axes: tuple[AxisSteps, ...] = ()
    sampler: Convention = COPY
    matrix: tuple[tuple[float, ...], ...] = ()
    """Three rows that give the input's indices from the output's (d, h, w, 1)."""
    fill: float = 0.0
    """What lies outside the input, in the input's units."""
    own_range: Shape = ()
    """A resize is clipped to the range of its input over these of the output's five axes."""
    in_bytes: bool = False
    """A resize is stored as bytes after each axis, as Pillow and PyTorch do with uint8."""
    values: ValueSteps = ValueSteps()
    is_fitted: bool = False
    """Whether the steps were read from the rounded output, so that a little more error is allowed."""

    @property
    def conventions(self) -> list[Convention]:
        return [axis.convention for axis in self.axes] or [self.sampler]

    @cached_property
    def convention(self) -> Convention:
        """The convention of a pipeline that follows only one."""
        return next((axis.convention for axis in self.axes if not axis.is_absent), self.conventions[0])

    @property
    def is_plain(self) -> bool:
        """Whether the pipeline is one call of a resize or of a grid sampler, with no steps around it."""
        is_clipped_by_slice = self.own_range not in ((), EACH_VOLUME, WHOLE_TENSOR)
        if self.matrix or self.values != ValueSteps() or is_clipped_by_slice:
            return False
        return all(
            replace(axis, factor=None, ties=()) == whole_axis(place, axis.length, axis.size, self.convention)
            for place, axis in enumerate(self.axes)
            if not axis.is_absent
        )

    @cached_property
    def factors(self) -> tuple[float, ...] | None:
        """The scale factors along D, H and W, or None if the sizes set every step."""
        return tuple(axis.scale for axis in self.axes) if any(axis.factor for axis in self.axes) else None

    @property
    def tie_count(self) -> int:
        return sum(len(axis.ties) for axis in self.axes)

    @property
    def only_copies(self) -> bool:
        """Whether each sample is one voxel of the input, and never a blend."""
        if not self.axes:
            return self.sampler.picks
        return all(axis.convention.picks or axis.is_copied for axis in self.axes)

    @property
    def keeps_values(self) -> bool:
        """Whether each output holds a value of the input, so that integers need no rounding."""
        return self.convention.picks if self.is_plain else self.only_copies and not self.values.rescales

    @property
    def has_fill(self) -> bool:
        """Whether a pad or an edge rule may read the fill."""
        is_padded = any(axis.before.pads for axis in self.axes)
        return is_padded or any(convention.edge in FILLING_EDGES for convention in self.conventions)

    def with_values(self, **changes: Any) -> "Pipeline":
        return replace(self, values=replace(self.values, **changes))

    def with_fill(self, fill: float) -> "Pipeline":
        return replace(self, fill=fill)

    def with_axis(self, place: int, axis: AxisSteps) -> "Pipeline":
        return replace(self, axes=(*self.axes[:place], axis, *self.axes[place + 1 :]))

    def with_factors(self, factors: Sequence[float | None] = (None, None, None)) -> "Pipeline":
        return replace(self, axes=tuple(map(AxisSteps.with_factor, self.axes, factors)))

    def with_conventions(self, conventions: Sequence[Convention]) -> "Pipeline":
        if not self.axes:
            return replace(self, sampler=conventions[0])
        pairs = zip(self.axes, conventions)
        return replace(self, axes=tuple(replace(axis, convention=new) for axis, new in pairs))

    def following(self, convention: Convention) -> "Pipeline":
        """Give the same pipeline with one convention on every axis."""
        return self.with_conventions([convention] * 3)

    def varied(self, **changes: Any) -> "Pipeline":
        """Change some attributes of the one convention that the pipeline follows."""
        convention = replace(self.convention, **changes)
        return self if convention == self.convention else self.following(convention)

    def between(self, lengths: Shape, counts: Shape) -> "Pipeline":
        """Make the pipeline a whole resize between these (D, H, W), with no factors and no ties."""
        return replace(self, axes=tuple(map(whole_axis, range(3), lengths, counts, [self.convention] * 3)))
