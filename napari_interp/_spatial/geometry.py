"""Where a grid of voxels lies in the patient."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arrays import Array, Shape

SPACING_LIMITS_MM = (1e-9, 1e6)
SLIGHT_DEGREES = 0.05
"""A smaller tilt or shear comes from the rounding of a header, and is not mentioned."""

DIRECTIONS = {
    "R": (1, 0, 0),
    "L": (-1, 0, 0),
    "A": (0, 1, 0),
    "P": (0, -1, 0),
    "S": (0, 0, 1),
    "I": (0, 0, -1),
}
"""The unit vector in RAS of each patient direction."""

VIEWER_TO_RAS = np.array([[0.0, 0, -1, 0], [0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, 0, 1]])
"""The matrix, either way, between RAS and axes that grow Inferior, Posterior, Left, as napari shows them."""


def checked_matrix(name: str, matrix: ArrayLike) -> Array:
    """A read-only copy of a finite 4x4 affine matrix."""
    checked = np.array(matrix, dtype=np.float64)
    if checked.shape != (4, 4):
        raise ValueError(f"{name} has shape {checked.shape}; give a 4x4 matrix")
    if not np.isfinite(checked).all():
        raise ValueError(f"{name} holds NaN or infinity: {checked[:3].tolist()}")
    if not np.allclose(checked[3], (0, 0, 0, 1)):
        raise ValueError(
            f"the last row of {name} is {checked[3].tolist()}, not [0, 0, 0, 1]; is it transposed?"
        )
    checked[3] = (0, 0, 0, 1)
    checked.flags.writeable = False
    return checked


def checked_affine(affine: ArrayLike) -> Array:
    """A read-only copy of a 4x4 affine whose voxels have a plausible size and are not flat."""
    checked = checked_matrix("the affine", affine)
    spacing = np.hypot.reduce(checked[:3, :3], axis=0)
    low, high = SPACING_LIMITS_MM
    if spacing.min() < low or spacing.max() > high:
        raise ValueError(
            f"the affine gives a spacing of {spacing.tolist()} mm; each must lie between {low:g} and {high:g}"
        )
    if abs(np.linalg.det(checked[:3, :3] / spacing)) < 1e-6:
        raise ValueError(f"the affine is singular: its axes {checked[:3, :3].T.tolist()} lie in one plane")
    return checked


def per_axis(scale: ArrayLike, offset: ArrayLike = 0.0) -> Array:
    """The 4x4 matrix that scales and then shifts each axis."""
    matrix = np.diag(np.append(np.broadcast_to(scale, 3), 1.0))
    matrix[:3, 3] = offset
    return matrix


def matrix_from(linear: ArrayLike, offset: ArrayLike = 0.0) -> Array:
    """The 4x4 matrix that applies a 3x3 one and then shifts."""
    matrix = per_axis(1, offset)
    matrix[:3, :3] = linear
    return matrix


def assumed_affine(spacing: ArrayLike = 1.0) -> Array:
    """The affine of a file with no patient frame, under which the viewer shows the array as stored."""
    return VIEWER_TO_RAS @ per_axis(spacing)


def map_points(matrix: Array, points: ArrayLike) -> Array:
    """Apply a 4x4 matrix to points of shape (..., 3)."""
    given = np.asarray(points, dtype=np.float64)
    x, y, z = given[..., 0], given[..., 1], given[..., 2]
    # Not a BLAS product, whose rounding depends on how many points come together.
    with np.errstate(invalid="ignore", over="ignore"):
        return np.moveaxis(np.array([a * x + b * y + c * z + d for a, b, c, d in matrix[:3]]), 0, -1)


@dataclass(frozen=True, eq=False)
class Geometry:
    """Three axis lengths, and the matrix from voxel index to RAS millimetres."""

    shape: Shape
    affine: Array

    @property
    def spacing(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        """The volume of one voxel. On a sheared grid, the product of the spacings would be too large."""
        a, b, c = self.affine[:3, :3].T
        return float(abs(np.cross(a, b) @ c))

    @property
    def directions(self) -> Array:
        """The direction of each axis in RAS, as a unit column."""
        return self.affine[:3, :3] / self.spacing

    @cached_property
    def world_to_index(self) -> Array:
        return np.linalg.inv(self.affine)

    @property
    def centre(self) -> Array:
        return map_points(self.affine, (np.array(self.shape) - 1) / 2)

    def centres(self) -> Array:
        """The (n, 3) centres of all the voxels in mm, in storage order."""
        return map_points(self.affine, np.indices(self.shape).reshape(3, -1).T)

    def lattice(self, side: int) -> Array:
        """Give (side ** 3, 3) positions that are spread evenly from the first voxel to the last."""
        return self.regridded((side,) * 3, (np.array(self.shape) - 1) / (side - 1), 0).centres()

    @cached_property
    def corners(self) -> Array:
        """The eight outer corners of the end voxels, in mm."""
        return map_points(self.affine, list(itertools.product(*[(-0.5, n - 0.5) for n in self.shape])))

    @property
    def orientation(self) -> str:
        """The patient direction that each axis most nearly grows towards, such as "SPL"."""
        cosines = self.directions
        # Each patient axis is given to one axis of the grid, in the way that fits best overall.
        rows = max(
            itertools.permutations(range(3)), key=lambda order: np.abs(cosines[order, range(3)]).prod()
        )
        return "".join(("RAS" if cosines[row, axis] > 0 else "LPI")[row] for axis, row in enumerate(rows))

    @property
    def tilt_degrees(self) -> float:
        """The largest angle between an axis and its nearest patient axis."""
        return float(np.degrees(np.arccos(min(1.0, np.abs(self.directions).max(axis=0).min()))))

    @property
    def shear_degrees(self) -> float:
        """How far the axes are from right angles, as after gantry tilt."""
        cosines = self.directions.T @ self.directions - np.eye(3)
        return float(np.degrees(np.arcsin(min(1.0, np.abs(cosines).max()))))

    def regridded(self, shape: Shape, scale: ArrayLike, offset: ArrayLike) -> Self:
        """The grid whose index i lies at this grid's `scale * i + offset`."""
        return type(self)(tuple(shape), self.affine @ per_axis(scale, offset))

    def spanning(self, shape: Shape) -> Self:
        """The grid of another shape that fills the same box."""
        scale = np.divide(self.shape, shape)
        return self.regridded(shape, scale, (scale - 1) / 2)

    def same_as(self, other: Self) -> bool:
        """Whether two grids are equal to a hundredth of a voxel, which allows for headers in float32."""
        tolerance = 0.01 * self.spacing.min()
        return self.shape == other.shape and bool(np.abs(self.corners - other.corners).max() < tolerance)
