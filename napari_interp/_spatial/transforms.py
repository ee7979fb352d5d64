"""Transforms. Each one pulls: it maps an output position to where the input is read, in RAS mm."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arrays import Array
from napari_interp._kernels.points import sample_at
from napari_interp._kernels.sampling import Sampling
from napari_interp._spatial.geometry import Geometry, checked_matrix, map_points

Transform = Callable[[Array], Array]
"""A function from (n, 3) output positions to input positions. NaN means that there is nothing to read."""
_LARGEST_ENTRY = 1e150


def checked_points(points: ArrayLike) -> Array:
    given = np.asarray(points, dtype=np.float64)
    if given.shape[-1:] != (3,):
        raise ValueError(f"points has shape {given.shape}; give (n, 3) positions in RAS mm")
    return given


def applied(transform: Transform, points: Array) -> Array:
    """Call a transform, which may be anyone's function."""
    moved = np.asarray(transform(points), dtype=np.float64)
    if moved.shape != points.shape:
        raise ValueError(
            f"the transform turned points of shape {points.shape} into {moved.shape}; it must keep it"
        )
    return moved


@dataclass(frozen=True, eq=False, init=False)
class Affine:
    """A transform from a 4x4 matrix that maps output positions to input positions, in RAS mm.

    It says where each output reads, so a matrix that adds 10 mm towards Right moves the picture to the Left.
    Call it on (n, 3) positions, or give it to `warp`.

    Parameters
    ----------
    matrix : (4, 4) array
        Its last column is the translation in mm, and its last row is [0, 0, 0, 1].

    Examples
    --------
    >>> Affine(np.diag([2.0, 1, 1, 1]))([[1, 2, 3]])
    array([[2., 2., 3.]])
    """

    matrix: Array

    def __init__(self, matrix: ArrayLike) -> None:
        object.__setattr__(self, "matrix", checked_matrix("matrix", matrix))
        if (largest := np.abs(self.matrix).max()) > _LARGEST_ENTRY:
            raise ValueError(f"matrix holds {largest:g}; positions overflow beyond {_LARGEST_ENTRY:g}")

    def __call__(self, points: ArrayLike) -> Array:
        return map_points(self.matrix, checked_points(points))


@dataclass(frozen=True, eq=False)
class DisplacementField:
    """Vectors of shape (3, D, H, W) in RAS mm, NaN where there is nothing to read.

    As in ITK, it is linear between voxels and the identity outside its grid.
    """

    vectors: Array
    geometry: Geometry

    @cached_property
    def longest_shift(self) -> float:
        """A length in mm that no vector exceeds."""
        ends = [extreme.reduce(self.vectors, axis=(1, 2, 3)) for extreme in (np.fmin, np.fmax)]
        return math.hypot(*np.abs(ends).max(axis=0))

    @cached_property
    def has_holes(self) -> bool:
        return not np.isfinite([self.vectors.min(), self.vectors.max()]).all()

    def __call__(self, points: ArrayLike) -> Array:
        given = checked_points(points)
        index = map_points(self.geometry.world_to_index, given.reshape(-1, 3)).T
        shift = sample_at(self.vectors, index, Sampling("linear", "border"))
        # A marked voxel takes its own cell only, and not the half of each neighbour that blends with it.
        if (marked := np.isnan(shift).any(axis=0)).any():
            shift[:, marked] = sample_at(self.vectors, index[:, marked], Sampling("nearest", "border"))
        ends = np.array(self.geometry.shape)[:, None] - 0.5
        shift[:, ((index < -0.5) | (index >= ends)).any(axis=0)] = 0
        return given + shift.T.reshape(given.shape)

    @property
    def continued(self) -> "ExtendedField":
        return ExtendedField(self)


@dataclass(frozen=True, eq=False)
class ExtendedField:
    """A field that keeps the displacement of its nearest edge outside its grid.

    A field of positions takes in the whole move from one space to another. Leaving the points outside it
    where they are would frame the result with anatomy from somewhere else.
    """

    field: DisplacementField

    def __call__(self, points: ArrayLike) -> Array:
        given, grid = checked_points(points), self.field.geometry
        index = np.clip(map_points(grid.world_to_index, given), 0, np.array(grid.shape) - 1)
        nearest = map_points(grid.affine, index)
        return given + (self.field(nearest) - nearest)


@dataclass(frozen=True, eq=False)
class Chain:
    """Transforms in ANTs' order: an output position goes through the first one first."""

    steps: tuple[Transform, ...]

    def __call__(self, points: ArrayLike) -> Array:
        moved = checked_points(points)
        for step in self.steps:
            moved = applied(step, moved)
        return moved


def is_identity(transform: Transform | None) -> bool:
    """Say whether a transform is a matrix that moves nothing."""
    return isinstance(transform, Affine) and np.allclose(transform.matrix, np.eye(4))


def steps_of(transform: Transform) -> list[Transform]:
    """The parts of a transform, in the order in which a position goes through them. None is a chain."""
    if not isinstance(transform, Chain):
        return [transform]
    return [step for part in transform.steps for step in steps_of(part)]


def own_grid(transform: Transform) -> Geometry | None:
    """The grid of output positions that a transform was made for, if it starts with a field."""
    first = next(iter(steps_of(transform)), None)
    field = getattr(first, "field", first)
    return field.geometry if isinstance(field, DisplacementField) else None


def chained(transform: Transform | Sequence[Transform]) -> Transform:
    """One transform from one or several. Affines alone give an Affine, which needs no grid."""
    steps: tuple[Any, ...] = tuple(transform) if isinstance(transform, list | tuple) else (transform,)
    for step in steps:
        if not callable(step):
            is_numbers = isinstance(step, list | tuple | np.ndarray)
            what = "bare numbers" if is_numbers else f"a {type(step).__name__}"
            raise TypeError(
                f"transform holds {what}; give Affine(matrix), read_transform(path) or a list of them"
            )
    if not all(isinstance(step, Affine) for step in steps):
        return steps[0] if len(steps) == 1 else Chain(steps)
    matrix = np.eye(4)
    for step in steps:
        matrix = step.matrix @ matrix
    return Affine(matrix)
