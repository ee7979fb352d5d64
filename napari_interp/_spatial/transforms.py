"""Transforms. Each one pulls: it maps an output position to where the input is read, in RAS mm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._kernels.arrays import Array
from napari_interp._spatial.geometry import checked_matrix, map_points

Transform = Callable[[Array], Array]
"""From (n, 3) output positions to (n, 3) input positions. NaN means that there is nothing to read."""


def checked_points(points: ArrayLike) -> Array:
    found = np.asarray(points, dtype=np.float64)
    if found.shape[-1:] != (3,):
        raise ValueError(f"points has shape {found.shape}; give (n, 3) positions in RAS mm")
    return found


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

    It pulls, so a matrix that adds 10 mm towards Right moves the picture 10 mm towards Left.

    Examples
    --------
    >>> Affine(np.diag([2.0, 1, 1, 1]))([[1, 2, 3]])
    array([[2., 2., 3.]])
    """

    matrix: Array

    def __init__(self, matrix: ArrayLike) -> None:
        object.__setattr__(self, "matrix", checked_matrix("matrix", matrix))

    def __call__(self, points: ArrayLike) -> Array:
        return map_points(self.matrix, checked_points(points))


@dataclass(frozen=True, eq=False)
class Chain:
    """Transforms in ANTs' order: an output position goes through the first one first."""

    steps: tuple[Transform, ...]

    def __call__(self, points: ArrayLike) -> Array:
        return reduce(lambda moved, step: applied(step, moved), self.steps, checked_points(points))


def chained(transform: Transform | Sequence[Transform]) -> Transform:
    """One transform from one or several. Affines alone give an Affine, which needs no grid."""
    steps = tuple(transform) if isinstance(transform, list | tuple) else (transform,)
    functions = tuple(step for step in steps if callable(step))
    if len(functions) < len(steps):
        kinds = ", ".join(type(step).__name__ for step in steps if not callable(step))
        raise TypeError(
            f"transform holds a {kinds}; give Affine(matrix), read_transform(path) or a list of them"
        )
    matrices = [step.matrix for step in functions if isinstance(step, Affine)]
    if len(matrices) == len(functions):
        return Affine(reduce(lambda done, matrix: matrix @ done, matrices, np.eye(4)))
    return functions[0] if len(functions) == 1 else Chain(functions)
