"""What a tool was asked to do, brought to five dimensions, and the parts of its output."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._kernels.arrays import Array, DType, Shape, check_real, native
from napari_interp._kernels.sizes import check_memory
from napari_interp.functional._tensors import as_5d

_GRID_LAYOUTS = {5: "(N, Do, Ho, Wo, 3)", 4: "(N, Ho, Wo, 2)", 3: "(N, Wo, 1)"}


@dataclass(frozen=True, eq=False)
class Site:
    """A part of the output: some channels of one batch item, at some rows of each spatial axis.

    `index` holds three slices, or the three arrays that `numpy.ix_` gives.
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
    prefiltered: dict[Any, Array] = field(default_factory=dict, repr=False)
    """The latest spline coefficients of the source are kept here, since they are slow to compute."""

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


def make_scene(source: Array, counts: Shape, grid: Array | None, divisor: float, dtype: DType) -> Scene:
    """Bring checked arrays to five dimensions, with the source in `dtype` and divided as the tool did."""
    if divisor != 1:
        # The lowest signed integer would come out just below -1, and scikit-image clips it.
        source = np.maximum(source.astype(dtype) / divisor, -1)
    check_memory(source.shape, dtype, "a working copy of the input", "crop it")
    axes = source.ndim - 2
    if grid is not None:
        grid = np.expand_dims(grid, tuple(range(1, 4 - axes)))
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(as_5d(source), dtype)
    return Scene(values, (1,) * (3 - axes) + tuple(counts), grid, axes)


def checked_grid(grid: ArrayLike, source: Array) -> Array:
    """Check that the user's grid suits this input, and give it in native byte order."""
    points = np.asarray(grid)
    check_real("grid", points.dtype)
    if points.ndim != source.ndim or points.shape[-1] != source.ndim - 2:
        raise ValueError(
            f"grid has shape {points.shape}; an input of shape {source.shape} needs "
            f"{_GRID_LAYOUTS[source.ndim]}. Coordinates with their components first, as SciPy's, "
            "are numpy.moveaxis(coordinates, 0, -1)[None]"
        )
    if len(points) != len(source):
        raise ValueError(
            f"input has a batch of {len(source)} and grid one of {len(points)}; they must be equal"
        )
    return points.astype(native(points.dtype), copy=False)
