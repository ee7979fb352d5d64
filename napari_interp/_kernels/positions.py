"""Where the voxels of any output box read the input. No whole-volume grid is ever built."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_shape
from napari_interp._kernels.coordinates import grid_to_index, snapped


def _column(values: Array) -> Array:
    return values.reshape(3, 1, 1, 1)


@dataclass(frozen=True, eq=False)
class AffinePositions:
    """A 3x4 matrix from output index to input index."""

    matrix: Array
    shape: Shape
    of_resize: bool = False
    """Whether to snap positions as a resize's weight tables do, lest rounding put an end outside."""

    def at(self, box: Box) -> Array:
        """Input indices as float64 of shape (3, d, h, w)."""
        z, y, x = np.ogrid[box]
        along_z, along_y, along_x, offset = map(_column, self.matrix.T)
        # This is SciPy's order of summing, which decides the ties of `ndimage`.
        index = offset + along_z * z + along_y * y + along_x * x
        return snapped(index) if self.of_resize else index

    def rescaled(self, scale: Array, offset: Array) -> Self:
        matrix = self.matrix * scale[:, None]
        matrix[:, 3] += offset
        return replace(self, matrix=matrix)

    def shifted(self, voxels: float) -> Self:
        return self.rescaled(np.ones(3), np.full(3, voxels))


@dataclass(frozen=True, eq=False)
class GridPositions:
    """A normalised (D, H, W, 3) grid in x, y, z order, on an input of `input_shape`.

    `in_float32` rounds each step to float32 as PyTorch does, which decides the ties of "nearest".
    `stepwise` takes the same steps in float64.
    """

    grid: Array
    input_shape: Shape
    align_corners: bool
    in_float32: bool = False
    stepwise: bool = False
    shift: float = 0.0
    """The voxels that are added to every index."""

    @property
    def shape(self) -> Shape:
        return self.grid.shape[:3]

    @property
    def to_index(self) -> tuple[Array, Array]:
        scale, offset = grid_to_index(self.input_shape, self.align_corners)
        return scale, offset + self.shift

    def shifted(self, voxels: float) -> Self:
        return replace(self, shift=self.shift + voxels)

    def at(self, box: Box) -> Array:
        values = np.moveaxis(self.grid[box], -1, 0)[::-1]
        scale, offset = map(_column, self.to_index)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.in_float32 or self.stepwise:
                real = np.dtype(np.float32 if self.in_float32 else np.float64)
                index: Array = (values.astype(real, order="C") + 1) * scale.astype(real)
                index = (index + (offset - scale).astype(real)).astype(np.float64, copy=False)
            else:
                index = values.astype(np.float64, order="C") * scale + offset
        # Corners aligned on one voxel give a scale of 0, which would turn an infinity into NaN.
        for axis in np.flatnonzero(scale == 0):
            np.copyto(index[axis], values[axis], where=np.isinf(values[axis]))
        return index


@dataclass(frozen=True, eq=False)
class MappedPositions:
    """Any function from (3, d, h, w) positions to others, applied after other positions."""

    start: "Positions"
    steps: tuple[Callable[[Array], Array], ...]

    @property
    def shape(self) -> Shape:
        return self.start.shape

    def at(self, box: Box) -> Array:
        index = self.start.at(box)
        for step in self.steps:
            index = step(index)
        return index

    def rescaled(self, scale: Array, offset: Array) -> Self:
        return replace(self, steps=(*self.steps, lambda index: index * _column(scale) + _column(offset)))

    def shifted(self, voxels: float) -> Self:
        return replace(self, steps=(*self.steps, partial(np.add, voxels)))


@dataclass(frozen=True, eq=False)
class DisplacedPositions:
    """Affine positions, each moved by a vector of its own: a displacement field between two matrices."""

    start: AffinePositions
    shifts: Callable[[Box, str], Array]
    """A function from a box and the name of a back end to the (3, d, h, w) vectors of that box."""
    shift_to_index: Array
    """The 3x3 matrix that turns such a vector into input voxels."""

    @property
    def shape(self) -> Shape:
        return self.start.shape

    def at(self, box: Box) -> Array:
        index, shifts = self.start.at(box), self.shifts(box, "numpy")
        for axis, component in zip(*np.nonzero(self.shift_to_index)):
            index[axis] += self.shift_to_index[axis, component] * shifts[component]
        return snapped(index)

    def rescaled(self, scale: Array, offset: Array) -> Self:
        start = self.start.rescaled(scale, offset)
        return replace(self, start=start, shift_to_index=self.shift_to_index * scale[:, None])

    def shifted(self, voxels: float) -> Self:
        return replace(self, start=self.start.shifted(voxels))


@dataclass(frozen=True, eq=False)
class GivenPositions:
    """Indices that are simply listed. Each of the three arrays, or numbers, broadcasts to `shape`."""

    per_axis: tuple[Array | float, ...]
    shape: Shape

    def at(self, box: Box) -> Array:
        return np.array([np.broadcast_to(along, self.shape)[box] for along in self.per_axis], np.float64)

    def rescaled(self, scale: Array, offset: Array) -> MappedPositions:
        return MappedPositions(self, ()).rescaled(scale, offset)

    def shifted(self, voxels: float) -> MappedPositions:
        return MappedPositions(self, ()).shifted(voxels)


Positions = AffinePositions | GridPositions | MappedPositions | DisplacedPositions | GivenPositions


def is_resize(positions: Positions) -> bool:
    return isinstance(positions, AffinePositions) and positions.of_resize


def bounds(positions: Positions, box: Box) -> tuple[Array, Array]:
    """The lowest and highest index on each axis, of the positions that are not NaN."""
    if isinstance(positions, AffinePositions):
        ends = positions.matrix[:, :3, None] * np.array([(part.start, part.stop - 1) for part in box])
        offset = positions.matrix[:, 3]
        # The margin covers a different order of summing.
        return (ends.min(axis=2).sum(axis=1) + offset - 1e-6, ends.max(axis=2).sum(axis=1) + offset + 1e-6)
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    step = max(1, 2**16 // int(np.prod(box_shape(box)[1:])))
    for z in range(box[0].start, box[0].stop, step):
        with np.errstate(invalid="ignore", over="ignore"):
            index = positions.at((slice(z, min(z + step, box[0].stop)), *box[1:])).reshape(3, -1)
        low = np.fmin(low, np.fmin.reduce(index, axis=1))
        high = np.fmax(high, np.fmax.reduce(index, axis=1))
    empty = low > high
    return np.where(empty, 0, low), np.where(empty, 0, high)
