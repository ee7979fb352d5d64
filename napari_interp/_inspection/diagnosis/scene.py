"""What a tool was given and what it returned, checked and brought to five dimensions."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._inspection.diagnosis.sites import Site
from napari_interp._kernels.arrays import Array, DType, Shape, check_real, native
from napari_interp._kernels.checks import check_memory
from napari_interp.functional._tensors import as_5d, tensor

RANKS = (5, 4, 3)
_GRID_LAYOUTS = {5: "(N, Do, Ho, Wo, 3)", 4: "(N, Ho, Wo, 2)", 3: "(N, Wo, 1)"}


@dataclass(frozen=True, eq=False)
class Scene:
    """A (N, C, D, H, W) float source, the output's three lengths, and any (N, Do, Ho, Wo, axes) grid."""

    source: Array
    counts: Shape
    grid: Array | None
    axes: int
    """How many of the three spatial axes the user's arrays have."""
    prefiltered: dict[Any, Array] = field(default_factory=dict, repr=False)

    @property
    def lengths(self) -> Shape:
        return self.source.shape[2:]

    @property
    def shape(self) -> Shape:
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
        """Which voxels of a site have a NaN or infinite coordinate. No tool defines what those give."""
        if self.grid is None:
            return np.array(False)
        return ~np.isfinite(self.grid[site.batch][site.index]).all(axis=-1)


def make_scene(source: Array, counts: Shape, grid: Array | None, dtype: DType) -> Scene:
    check_memory(source.shape, dtype, "a working copy of the input", "crop it")
    axes = source.ndim - 2
    if grid is not None:
        grid = grid[(slice(None),) + (None,) * (3 - axes)]
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(as_5d(source), dtype)
    return Scene(values, (1,) * (3 - axes) + tuple(counts), grid, axes)


def checked_grid(grid: ArrayLike, source: Array) -> Array:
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


def checked_pair(
    input: ArrayLike, output: ArrayLike, grid: ArrayLike | None
) -> tuple[Array, Array, Array | None]:
    source, result = tensor("input", input, RANKS), tensor("output", output, RANKS)
    shapes = f"input has shape {source.shape} and output {result.shape}"
    if source.ndim != result.ndim:
        raise ValueError(f"{shapes}; their ranks must be equal, with N and C first in both")
    if len(source) != len(result):
        raise ValueError(f"{shapes}; their batch sizes (the first axis) must be equal")
    if source.shape[1] != result.shape[1]:
        raise ValueError(
            f"{shapes}; their channels (the second axis) must be equal. Move channels that come last to "
            "axis 1, and give a lone volume as array[None, None]"
        )
    if math.prod(source.shape[:2]) == 0:
        raise ValueError(f"{shapes}; there is no voxel to compare")
    points = None if grid is None else checked_grid(grid, source)
    if points is not None and points.shape[1:-1] != result.shape[2:]:
        raise ValueError(
            f"grid has shape {points.shape} and output {result.shape}; there must be one grid point for "
            "each output voxel"
        )
    check_memory(result.shape, np.dtype("f8,f8"), "the comparison", "crop the input and run the tool again")
    return source, result.astype(native(result.dtype), copy=False), points
