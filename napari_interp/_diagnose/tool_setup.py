"""What a tool was asked to do, brought to five dimensions, and the parts of its output."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.sizes import check_memory
from napari_interp._diagnose.given import Given, is_theta
from napari_interp.functional._tensors import as_5d

Kept = TypeVar("Kept")


@dataclass(frozen=True, eq=False)
class Site:
    """A part of the output: some channels of one batch item, at some rows of each spatial axis.

    `index` holds three slices, or three arrays that broadcast to (d, h, w), as those of `numpy.ix_` do.
    """

    batch: int
    channels: slice
    index: tuple[Any, ...]

    def of(self, tensor: Array) -> Array:
        """Take these voxels from an array shaped like the output, as (channels, d, h, w)."""
        return tensor[self.batch, self.channels][(slice(None), *self.index)]

    def rows(self, axis: int) -> Array:
        part = self.index[axis]
        return np.arange(part.start, part.stop) if isinstance(part, slice) else part.ravel()

    @property
    def mesh(self) -> tuple[Array, ...]:
        """The voxels' indices on each axis, which broadcast to (d, h, w)."""
        return np.ix_(*map(self.rows, range(3))) if isinstance(self.index[0], slice) else self.index

    def along(self, axis: int, rows: Array) -> "Site":
        """Give the same site with other rows on one axis."""
        lines = [rows if other == axis else self.rows(other) for other in range(3)]
        return Site(self.batch, self.channels, np.ix_(*lines))


@dataclass(frozen=True, eq=False)
class Setup:
    """What a tool was asked to do: its input, the size of its output, and its grid if it had one.

    `source` is the input as (N, C, D, H, W) floats, `counts` is the output's (Do, Ho, Wo), and `grid` is
    (N, Do, Ho, Wo, axes). An image or a line gets leading spatial axes of length 1.
    """

    source: Array
    counts: Shape
    grid: Array | None
    axes: int
    """How many of the three spatial axes the user's arrays have."""
    theta: Array | None = None
    """The (N, axes, axes + 1) matrices, if the grid was given as those. `grid` is then all zeros."""
    prefiltered: dict[Any, Array] = field(default_factory=dict, repr=False)
    """The latest spline coefficients of the source, which are slow to compute."""
    _latest: dict[Any, Any] = field(default_factory=dict, repr=False)

    def latest(self, kind: object, key: object, make: Callable[[], Kept]) -> Kept:
        """Give what `make` makes, which is kept until another key of this kind is asked for."""
        if kind not in self._latest or self._latest[kind][0] != key:
            self._latest[kind] = key, make()
        return self._latest[kind][1]

    def on(self, source: Array) -> "Setup":
        """Give the same setup with other values in its input."""
        return Setup(source, self.counts, self.grid, self.axes, self.theta)

    @property
    def lengths(self) -> Shape:
        """The input's (D, H, W)."""
        return self.source.shape[2:]

    @property
    def shape(self) -> Shape:
        """The output's (N, C, Do, Ho, Wo)."""
        return self.source.shape[:2] + self.counts

    @property
    def shrinks(self) -> bool:
        return any(count < length for length, count in zip(self.lengths, self.counts))

    @cached_property
    def ranges(self) -> tuple[Array, Array]:
        """The lowest and highest value of each volume, (N, C) each."""
        return np.fmin.reduce(self.source, axis=(2, 3, 4)), np.fmax.reduce(self.source, axis=(2, 3, 4))

    def undefined(self, site: Site) -> Array:
        """Mark the voxels of a site that have a NaN or infinite coordinate, for which tools differ."""
        if self.grid is None:
            return np.array(False)
        return ~np.isfinite(self.grid[site.batch][site.index]).all(axis=-1)


@dataclass(frozen=True)
class Shapes:
    """The shapes of a setup, without its voxels. `lengths` and `counts` have only the user's own axes."""

    leading: Shape
    lengths: Shape
    counts: Shape
    grid: Literal["", "points", "theta"]
    dtype: DType
    """The type of the user's input."""
    shrinks: bool

    @property
    def axes(self) -> int:
        return len(self.lengths)

    @property
    def absent(self) -> int:
        """How many of D, H and W the user's arrays lack."""
        return 3 - len(self.lengths)

    def in_3d(self, sides: Shape) -> Shape:
        return (1,) * self.absent + sides


def shapes_of(given: Given) -> Shapes:
    source, counts = given.source, given.output.shape[2:]
    grid: Literal["", "points", "theta"] = ""
    if given.grid is not None:
        grid = "theta" if is_theta(given.grid, len(counts)) else "points"
    shrinks = any(count < length for length, count in zip(source.shape[2:], counts))
    return Shapes(source.shape[:2], source.shape[2:], counts, grid, source.dtype, shrinks)


def make_setup(source: Array, counts: Shape, grid: Array | None, divisor: float, dtype: DType) -> Setup:
    """Bring checked arrays to five dimensions, with the source in `dtype` and divided as the tool did."""
    if divisor != 1:
        # The lowest signed integer would come out just below -1, and scikit-image clips it.
        source = np.maximum(source.astype(dtype) / divisor, -1)
    check_memory(source.shape, dtype, "a working copy of the input", "crop it")
    axes = source.ndim - 2
    theta = None
    if grid is not None and is_theta(grid, axes):
        theta, grid = grid, np.broadcast_to(np.zeros((), grid.dtype), (len(grid), *counts, axes))
    if grid is not None:
        grid = np.expand_dims(grid, tuple(range(1, 4 - axes)))
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(as_5d(source), dtype)
    return Setup(values, (1,) * (3 - axes) + tuple(counts), grid, axes, theta)
