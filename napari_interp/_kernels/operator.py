"""What a planned operation promises: any box of its output, from the box of input that it needs."""

from dataclasses import dataclass
from typing import Protocol

from napari_interp._kernels.arrays import Array, Box, DType, Shape, crop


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
    """The proportions of a box that it likes."""
    takes: Shape = ()
    """The channel axis that it consumes, if it mixes channels."""
    gives: Shape = ()
    """The channel axis that it produces, if any."""
    copies: bool = True
    """Whether it copies the input box. If not, it is handed the whole of an array that is in memory."""
    blas: bool = False


class Operator(Protocol):
    @property
    def traits(self) -> Traits: ...

    @property
    def fill(self) -> float: ...

    def needs(self, box: Box) -> Box:
        """The box of input that this box of output reads. It is never empty."""

    def pads(self, box: Box) -> bool:
        """Whether this box of output may hold some of the fill."""

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        """Fill `out` (batch, *gives, d, h, w) from `block` (batch, *takes, ...), which starts at `origin`.

        The last axis of `out` is contiguous.
        """


def within(block: Array, origin: Shape, needed: Box) -> Array:
    """The part of a block that holds a box of the input."""
    return crop(block, (slice(part.start - at, part.stop - at) for part, at in zip(needed, origin)))
