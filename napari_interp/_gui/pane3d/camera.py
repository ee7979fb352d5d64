"""napari's camera in the patient's millimetres. What it sees is a `Plane`, as in the other three panes."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._gui.layers.placement import frame_of
from napari_interp._gui.layers.view import mm_per_viewer_unit
from napari_interp._gui.layers.volumes import layer_geometry
from napari_interp._render.planes.plane import Plane, facing
from napari_interp._spatial.geometry import DIRECTIONS, VIEWER_TO_RAS, map_points, matrix_from

VIEWS = {
    side: facing(DIRECTIONS[right], DIRECTIONS[down])
    for side, right, down in ("ALI", "PRI", "LPI", "RAI", "SRP", "ILP")
}
"""The view from each side of the patient, by the directions that then point right and down."""
_ROOM = 1.12
"""How much more than the volume the view shows, which leaves room for the controls and the letters."""


class Camera:
    """Converts between the patient and napari's world, which follows the axes of one layer."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.to_patient: Array = VIEWER_TO_RAS
        """The rigid matrix from the world, in mm, to RAS."""
        self._unit_mm = 1.0

    def follow(self, layer: Any) -> None:
        """Take a layer's frame for the world's. Its shear is left out, which would distort the anatomy."""
        frame, centre = frame_of(layer), layer_geometry(layer).centre
        left, _, right = np.linalg.svd(frame[:3, :3])
        rotation = left @ right
        self.to_patient = matrix_from(rotation, centre - rotation @ map_points(np.linalg.inv(frame), centre))
        self._unit_mm = mm_per_viewer_unit(self._viewer, layer)

    def point_at(self, position: Any) -> Array:
        """Return the point in the patient at one of napari's positions."""
        return map_points(self.to_patient, self._unit_mm * np.array(position[-3:]))

    def direction_of(self, direction: Any) -> Array:
        return self.to_patient[:3, :3] @ np.array(direction[-3:])

    @property
    def plane(self) -> Plane:
        camera, (height, width) = self._viewer.scene.camera, self._viewer.canvas.size
        view, up = map(self.direction_of, (camera.view_direction, camera.up_direction))
        centre, size = self.point_at(camera.center), (max(width, 1), max(height, 1))
        return Plane(centre, np.cross(view, up), -up, self._unit_mm / camera.zoom, size)

    def look(self, plane: Plane) -> None:
        """Turn, move and zoom the camera until it sees a plane."""
        camera, to_world = self._viewer.scene.camera, np.linalg.inv(self.to_patient)
        view, up = (tuple(to_world[:3, :3] @ direction) for direction in (plane.normal, -plane.down))
        camera.set_view_direction(view, up)
        centre = map_points(to_world, plane.centre) / self._unit_mm
        camera.update({"center": tuple(centre.tolist()), "zoom": self._unit_mm / plane.mm_per_pixel})

    def look_from(self, side: str, corners: Array) -> None:
        """Fit these points into the view from one side. The camera then turns about their middle."""
        fitted = replace(VIEWS[side], centre=corners.mean(axis=0), size=self.plane.size).fitted(corners)
        self.look(replace(fitted, mm_per_pixel=fitted.mm_per_pixel * _ROOM))


def turned(view: Plane, radians: float) -> Plane:
    """Return a view that has gone round the vertical line through its middle."""
    return replace(view, right=np.cos(radians) * view.right + np.sin(radians) * view.normal)
