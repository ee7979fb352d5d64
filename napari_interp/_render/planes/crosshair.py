"""One point in the patient, and the three planes at right angles that pass through it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._render.planes.plane import Plane, facing
from napari_interp._spatial.geometry import DIRECTIONS, Geometry, map_points
from napari_interp._spatial.overlap import overlap

UPRIGHT = {
    "axial": facing(DIRECTIONS["L"], DIRECTIONS["P"]),
    "coronal": facing(DIRECTIONS["L"], DIRECTIONS["I"]),
    "sagittal": facing(DIRECTIONS["P"], DIRECTIONS["I"]),
}
"""The radiological convention: the patient's left is on the right, and the face looks to the left."""
_ZOOM_LIMITS = (1 / 8, 2000)
"""Relative to the zoom at which the volumes just fit."""


@dataclass(frozen=True, eq=False)
class CrosshairState:
    """All that the user has done with a crosshair, and the grid that it kept to."""

    position: Array
    planes: dict[str, Plane]
    adjusted: list[str]
    leading: Geometry | None


class Crosshair:
    """A point with three planes through it. It keeps within the volumes, and to the leading one's slices."""

    def __init__(self) -> None:
        self.position: Array = np.zeros(3)
        self.planes: dict[str, Plane] = dict(UPRIGHT)
        self._leading: Geometry | None = None
        self._corners: Array = np.zeros((0, 3))
        self._in_view: Array = np.zeros((0, 3))
        """The corners of the volumes that overlap the leading one. Another patient's may lie a metre away."""
        self._adjusted: set[str] = set()
        """The planes that the user has panned or zoomed. The others keep fitting the volumes."""

    def state(self) -> CrosshairState:
        return CrosshairState(self.position, self.planes, sorted(self._adjusted), self._leading)

    def restore(self, state: CrosshairState) -> None:
        self.planes = {name: state.planes[name] for name in UPRIGHT}
        self._adjusted, self._leading = set(state.adjusted), state.leading
        self.move_to(state.position, snap=False)

    def set_volumes(self, grids: Sequence[Geometry], leading: Geometry, *, fits_all: bool = True) -> None:
        """Take the volumes that are shown. Start afresh if they lie elsewhere, or do not hold the point.

        Without `fits_all`, the planes fit only the leading one, and so keep still while another is dragged.
        """
        is_elsewhere = self._leading is None or overlap(self._leading, leading) == 0
        self._leading = leading
        self._corners = np.concatenate([grid.corners for grid in grids])
        in_view = [grid for grid in grids if overlap(grid, leading) > 0] if fits_all else [leading]
        self._in_view = np.concatenate([grid.corners for grid in in_view])
        if is_elsewhere:
            self.straighten()
        if is_elsewhere or not np.allclose(self._within_volumes(self.position), self.position):
            self.centre_on(leading)
        self._fit()

    def forget_volumes(self) -> None:
        self.straighten()
        self._leading, self._corners = None, np.zeros((0, 3))

    def centre_on(self, grid: Geometry) -> None:
        self._adjusted.clear()
        self.move_to(map_points(grid.affine, (np.array(grid.shape) - 1) // 2))
        self._fit()

    def move_to(self, point: Array, *, snap: bool = True) -> None:
        """Move the point. With `snap`, a plane parallel to the leading volume's slices shows just one."""
        point = self._within_volumes(np.array(point, np.float64))
        if snap and (grid := self._leading):
            for plane in self.planes.values():
                point = _on_a_slice(point, plane, grid)
        self.position = point
        self.planes = {name: plane.through(point) for name, plane in self.planes.items()}

    def _within_volumes(self, point: Array) -> Array:
        if not len(self._corners):
            return point
        for plane in self.planes.values():
            depths = (self._corners - point) @ plane.normal
            # On the outer face itself, the plane could be empty.
            margin = 1e-4 * np.ptp(depths)
            point = point + np.clip(0, depths.min() + margin, depths.max() - margin) * plane.normal
        return point

    def step(self, name: str, slices: int) -> None:
        """Move by whole slices: towards the head, the front or the right if `slices` is positive."""
        plane = self.planes[name]
        if self._leading:
            forwards = np.sign(UPRIGHT[name].normal.sum())
            self.move_to(self.position + slices * forwards * plane.slice_step(self._leading) * plane.normal)

    def turn(self, name: str, radians: float) -> None:
        """Turn the other two planes about this one's normal, clockwise as it is seen."""
        # This import takes 0.3 s, which the window's start should not wait for.
        from scipy.spatial.transform import Rotation

        rotation = Rotation.from_rotvec(radians * self.planes[name].normal).as_matrix()
        for other, plane in self.planes.items():
            if other != name:
                centre = self.position + rotation @ (plane.centre - self.position)
                self.planes[other] = replace(
                    plane, centre=centre, right=rotation @ plane.right, down=rotation @ plane.down
                )

    def obliquity(self, name: str) -> float:
        """The degrees between a plane and the patient plane that it is named after."""
        cosine = abs(float(self.planes[name].normal @ UPRIGHT[name].normal))
        return math.degrees(math.acos(min(1.0, cosine)))

    def straighten(self) -> None:
        """Go back to the patient's planes, each showing the whole scan."""
        self.planes = {name: replace(UPRIGHT[name], size=plane.size) for name, plane in self.planes.items()}
        self._adjusted.clear()
        self.move_to(self.position)
        self._fit()

    def face(self, planes: Mapping[str, Plane]) -> None:
        """Turn each plane to lie as its namesake does."""
        for name, wanted in planes.items():
            self.planes[name] = replace(self.planes[name], right=wanted.right, down=wanted.down)
        self._fit()

    def pan(self, name: str, x: float, y: float) -> None:
        """Move the picture by so many pixels."""
        plane = self.planes[name]
        self._adjust(name, replace(plane, centre=plane.to_patient(*(np.array(plane.size) / 2 - (x, y)))))

    def zoom(self, name: str, factor: float, x: float, y: float) -> None:
        """Enlarge the picture about a pixel."""
        plane = self.planes[name]
        if len(self._corners):
            fitting = plane.fitted(self._in_view).mm_per_pixel
            mm_per_pixel = fitting / float(np.clip(factor * fitting / plane.mm_per_pixel, *_ZOOM_LIMITS))
            held = plane.to_patient(x, y)
            centre = held + (plane.centre - held) * mm_per_pixel / plane.mm_per_pixel
            self._adjust(name, replace(plane, centre=centre, mm_per_pixel=mm_per_pixel))

    def _adjust(self, name: str, plane: Plane) -> None:
        self.planes[name] = plane
        self._adjusted.add(name)

    def reveal(self) -> None:
        """Pan each plane in which the crosshair is out of sight."""
        for name, plane in self.planes.items():
            at = plane.to_pixel(self.position)
            if (at < 0).any() or (at > plane.size).any():
                self._adjust(name, replace(plane, centre=self.position))

    def set_size(self, name: str, width: int, height: int) -> None:
        self.planes[name] = replace(self.planes[name], size=(max(width, 1), max(height, 1)))
        self._fit()

    def _fit(self) -> None:
        if not len(self._corners):
            return
        for name in self.planes.keys() - self._adjusted:
            fitted = self.planes[name].fitted(self._in_view)
            # Fitting twice differs in the last digit, which would have the plane drawn again.
            if not np.allclose(fitted.key, self.planes[name].key, rtol=1e-9, atol=1e-6 * fitted.mm_per_pixel):
                self.planes[name] = fitted


def along_slices(grid: Geometry, slice_axis: int) -> dict[str, Plane]:
    """The patient planes, turned until the nearest one lies in a grid's slices, with its rows level."""
    normal = grid.world_to_index[slice_axis, :3]
    nearest = max(UPRIGHT.values(), key=lambda plane: abs(plane.normal @ normal))
    in_slice = np.delete(grid.directions, slice_axis, axis=1).T
    right = in_slice[np.abs(in_slice @ nearest.right).argmax()]
    right = right * np.sign(right @ nearest.right)
    normal = normal * np.sign(normal @ nearest.normal) / np.linalg.norm(normal)
    turned = np.column_stack([right, np.cross(normal, right), normal])
    rotation = turned @ np.array([nearest.right, nearest.down, nearest.normal])
    return {name: facing(rotation @ plane.right, rotation @ plane.down) for name, plane in UPRIGHT.items()}


def _on_a_slice(point: Array, plane: Plane, grid: Geometry) -> Array:
    if (axis := plane.slice_axis(grid)) is None:
        return point
    index = map_points(grid.world_to_index, point)[axis]
    slices_per_mm = grid.world_to_index[axis, :3] @ plane.normal
    return point + plane.normal * (np.floor(index + 0.5) - index) / slices_per_mm
