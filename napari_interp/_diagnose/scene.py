"""What a tool was asked to do, brought to five dimensions, and the parts of its output."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.sizes import check_memory
from napari_interp._diagnose.given import is_theta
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
class Scene:
    """What a tool was asked to do: its input, the size of its output, and its grid if it had one.

    `source` is the input as (N, C, D, H, W) floats, `counts` is the output's (Do, Ho, Wo), and `grid` is
    (N, Do, Ho, Wo, axes). An image or a line gets leading spatial axes of length 1.
    """

    source: Array
    counts: Shape
    grid: Array | None
    axes: int
    """The user's arrays have this many of the three spatial axes."""
    theta: Array | None = None
    """If the grid was given as (N, axes, axes + 1) matrices, these are they, and `grid` is all zeros."""
    prefiltered: dict[Any, Array] = field(default_factory=dict, repr=False)
    """The latest spline coefficients of the source are kept here, since they are slow to compute."""
    _latest: dict[Any, Any] = field(default_factory=dict, repr=False)

    def latest(self, kind: object, key: object, make: Callable[[], Kept]) -> Kept:
        """Give what `make` makes, which is kept until another key of this kind is asked for."""
        if kind not in self._latest or self._latest[kind][0] != key:
            self._latest[kind] = key, make()
        return self._latest[kind][1]

    def on(self, source: Array) -> "Scene":
        """Give the same scene with other values in its input."""
        return Scene(source, self.counts, self.grid, self.axes, self.theta)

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
    def ratios(self) -> tuple[float, ...]:
        """The scale factors that the sizes stand for."""
        return tuple(count / length for length, count in zip(self.lengths, self.counts))

    @cached_property
    def ranges(self) -> tuple[Array, Array]:
        """The lowest and highest value of each volume, (N, C) each."""
        return np.fmin.reduce(self.source, axis=(2, 3, 4)), np.fmax.reduce(self.source, axis=(2, 3, 4))

    @property
    def is_constant(self) -> bool:
        return bool(np.array_equal(*self.ranges))

    def undefined(self, site: Site) -> Array:
        """Mark the voxels of a site that have a NaN or infinite coordinate, for which tools differ."""
        if self.grid is None:
            return np.array(False)
        return ~np.isfinite(self.grid[site.batch][site.index]).all(axis=-1)


@dataclass(frozen=True)
class Form:
    """The shapes of a scene, without its voxels. `lengths` and `counts` have only the user's own axes."""

    leading: Shape
    lengths: Shape
    counts: Shape
    grid: Literal["", "points", "theta"]
    dtype: DType
    """This is the type of the user's input."""
    shrinks: bool

    @property
    def axes(self) -> int:
        return len(self.lengths)


def form_of(scene: Scene, dtype: DType | None = None) -> Form:
    own, given = slice(3 - scene.axes, None), scene.source.dtype if dtype is None else dtype
    grid: Any = "" if scene.grid is None else "points" if scene.theta is None else "theta"
    return Form(scene.shape[:2], scene.lengths[own], scene.counts[own], grid, given, scene.shrinks)


def make_scene(source: Array, counts: Shape, grid: Array | None, divisor: float, dtype: DType) -> Scene:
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
    return Scene(values, (1,) * (3 - axes) + tuple(counts), grid, axes, theta)
