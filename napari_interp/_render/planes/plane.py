"""A rectangle of pixels that lies somewhere in the patient."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arrays import Array
from napari_interp._spatial.geometry import Geometry

_SECOND_LETTER = math.sin(math.radians(20))
"""A direction that leans this far towards another patient axis gets that axis's letter too."""
_PARALLEL = 1e-5
"""Headers hold directions as float32 or as six decimals, so axes that are meant to be parallel differ."""
_MARGIN = 0.04
EDGES = np.array([(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit])
"""Two corners of a grid share an edge if their numbers differ in one bit."""


def letters(direction: Array) -> str:
    """Where a unit vector points in the patient, such as "L", or "LA" if it is oblique."""
    axes = np.argsort(-np.abs(direction), kind="stable")
    leaning = [axis for axis in axes if abs(direction[axis]) > _SECOND_LETTER]
    return "".join(("RAS" if direction[axis] > 0 else "LPI")[axis] for axis in leaning)


@dataclass(frozen=True, eq=False)
class Plane:
    """A rectangle of pixels in RAS mm. Their x and y count from the outer corner of the top left one."""

    centre: Array
    right: Array
    down: Array
    mm_per_pixel: float = 1.0
    size: tuple[int, int] = (1, 1)
    """The width and the height, in pixels."""

    @cached_property
    def normal(self) -> Array:
        """The unit vector that points into the screen."""
        (a, b, c), (d, e, f) = self.right.tolist(), self.down.tolist()
        # NumPy's cross product takes thirty times as long, and each move of the crosshair needs many.
        return np.array([b * f - c * e, c * d - a * f, a * e - b * d])

    @property
    def key(self) -> tuple[float, ...]:
        """Numbers that are equal for planes whose pixels lie at the same places."""
        return (*self.centre, *self.right, *self.down, self.mm_per_pixel, *self.size)

    def to_patient(self, x: float, y: float) -> Array:
        across, along = x - self.size[0] / 2, y - self.size[1] / 2
        return self.centre + self.mm_per_pixel * (across * self.right + along * self.down)

    def to_pixel(self, point: Array) -> Array:
        """The x and y at which a point lies, once it is projected onto the plane."""
        return self.on_screen(point - self.centre) / self.mm_per_pixel + np.array(self.size) / 2

    def on_screen(self, direction: Array) -> Array:
        return direction @ np.array([self.right, self.down]).T

    def depth_of(self, point: Array) -> float:
        """How many mm behind the plane a point lies."""
        return float((point - self.centre) @ self.normal)

    def through(self, point: Array) -> Self:
        """The parallel plane through a point. One that holds it already stays, so it is not drawn again."""
        depth = self.depth_of(point)
        if abs(depth) < 1e-6 * self.mm_per_pixel:
            return self
        return replace(self, centre=self.centre + depth * self.normal)

    def resized(self, width: int, height: int) -> Self:
        """Return a plane that shows as much of the patient or more, in another number of pixels."""
        shrink = max(self.size[0] / width, self.size[1] / height)
        return replace(self, mm_per_pixel=self.mm_per_pixel * shrink, size=(width, height))

    def fitted(self, corners: Array) -> Self:
        """Return the plane, panned and zoomed until these points just fit."""
        spread = (corners - self.centre) @ np.column_stack([self.right, self.down])
        low, high = spread.min(axis=0), spread.max(axis=0)
        across, along = (low + high) / 2
        mm_per_pixel = float(np.max((high - low) / self.size)) * (1 + _MARGIN)
        centre = self.centre + across * self.right + along * self.down
        return replace(self, centre=centre, mm_per_pixel=mm_per_pixel)

    def outline_of(self, geometry: Geometry) -> Array:
        """The (n, 2) pixels at the corners of the polygon in which it cuts a grid, in order around it."""
        from_centre = geometry.corners[EDGES] - self.centre
        first, second = (from_centre @ self.normal).T
        is_cut = (first < 0) != (second < 0)
        if not is_cut.any():
            return np.zeros((0, 2))
        shares = first[is_cut] / (first - second)[is_cut]
        starts, ends = from_centre[is_cut, 0], from_centre[is_cut, 1]
        cuts = self.to_pixel(self.centre + starts + shares[:, None] * (ends - starts))
        x, y = (cuts - cuts.mean(axis=0)).T
        return cuts[np.argsort(np.arctan2(y, x))]

    def slice_axis(self, geometry: Geometry) -> int | None:
        """The axis of a grid whose slices are parallel to this plane, if it has one."""
        gradients = geometry.world_to_index[:3, :3]
        in_plane = np.abs(gradients @ np.column_stack([self.right, self.down])).max(axis=1)
        parallel = np.flatnonzero(in_plane < _PARALLEL * np.linalg.norm(gradients, axis=1))
        return int(parallel[0]) if len(parallel) else None

    def slice_step(self, geometry: Geometry) -> float:
        """The mm along the normal that move a point by one voxel of a grid."""
        steps = np.abs(geometry.world_to_index[:3, :3] @ self.normal)
        axis = self.slice_axis(geometry)
        return float(1 / (steps.max() if axis is None else steps[axis]))


def facing(right: ArrayLike, down: ArrayLike) -> Plane:
    return Plane(np.zeros(3), np.array(right, np.float64), np.array(down, np.float64))
