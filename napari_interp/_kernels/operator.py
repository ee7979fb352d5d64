"""What a planned operation promises: any box of its output, from the box of input that it needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, cast

from napari_interp._core.arrays import Array, Box, DType, Shape, box_shape, view_of
from napari_interp._kernels.explanation import Explanation, Fetch


@dataclass(frozen=True)
class Traits:
    """What the loop over boxes must know about an operator."""

    shape: Shape
    """The three spatial lengths of the output."""
    dtype: DType
    """The type that `write` produces."""
    box_voxels: int
    """The most output voxels, over all batch items, that suit one call of `write`."""
    scratch_per_voxel: float
    """Bytes of working memory per output voxel of a box."""
    aspect: Shape = (1, 1, 8)
    """The proportions of a box that suit the operator."""
    takes: Shape = ()
    """The channel axis that the operator consumes, if it mixes channels."""
    gives: Shape = ()
    """The channel axis that the operator produces, if any."""
    copies: bool = True
    """Whether it copies the input box. If not, it is handed the whole of an array that is in memory."""
    copies_scattered_rows: bool = False
    """Whether it copies the input box after all, if the values of a row do not lie side by side."""
    blas: bool = False
    """Whether it multiplies matrices, so that BLAS must be held to one thread."""
    keeps_integers: bool = False
    """Whether it only averages, and can round straight into an `out` of the input's own integer type."""
    needs_is_cheap: bool = True
    """Whether `needs` is known without working out every position."""
    stages: "tuple[Operator, Operator] | None" = None
    """Two operators that make the same result in turn. A job then runs the first once for all its boxes."""


class Tuning(NamedTuple):
    """The boxes that suit one of a back end's loops."""

    box_voxels: int
    scratch: int
    """The working memory for each voxel: in bytes for sampling, and in values for weight tables."""
    aspect: Shape | None = None
    """The proportions of a box, if the loop has a preference."""


class Operator(Protocol):
    """The arithmetic of one operation, in voxel indices. It holds weights or positions, but no voxels."""

    @property
    def traits(self) -> Traits: ...

    @property
    def fill(self) -> float:
        """What a tap outside the input counts as, under an edge rule that does not find it a voxel."""

    @property
    def backend(self) -> str:
        """The name of the back end that it computes with."""

    def needs(self, box: Box) -> Box:
        """The box of input that this box of output reads. It is never empty."""

    def pads(self, box: Box) -> bool:
        """Whether this box of output may hold some of the fill."""

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        """Fill `out` (batch, *gives, d, h, w) from `block` (batch, *takes, ...), which starts at `origin`.

        The last axis of `out` is contiguous.
        """

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        """The taps behind one output voxel. Its index starts with the channel, if the operator gives any."""


def with_fill(operator: Operator, fill: float) -> Operator:
    """Return the operator with another fill, which may be found long after planning."""
    return operator if operator.fill == fill else replace(cast(Any, operator), fill=fill)


def within(block: Array, origin: Shape, needed: Box) -> Array:
    """The part of a block that holds a box of the input."""
    return view_of(block, (slice(part.start - at, part.stop - at) for part, at in zip(needed, origin)))


def _halves(box: Box, axis: int) -> list[Box]:
    start, stop = box[axis].start, box[axis].stop
    middle = (start + stop + 1) // 2
    return [(*box[:axis], part, *box[axis + 1 :]) for part in (slice(start, middle), slice(middle, stop))]


def bounded_boxes(operator: Operator, box: Box, voxels: int) -> Iterator[tuple[Box, Box]]:
    """Boxes with the input that each needs, halved while that is too much and halving helps."""
    needed = operator.needs(box)
    size = math.prod(box_shape(needed))
    if size > voxels:
        options = [_halves(box, axis) for axis in range(3) if box_shape(box)[axis] > 1]
        sizes = [min(math.prod(box_shape(operator.needs(half))) for half in halves) for halves in options]
        if options and min(sizes) < 0.8 * size:
            for half in options[sizes.index(min(sizes))]:
                yield from bounded_boxes(operator, half, voxels)
            return
    yield box, needed
