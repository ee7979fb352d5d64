"""Keeps napari's canvas and the crosshair on the same place."""

from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._gui.layers.placement import index_to_patient
from napari_interp._gui.layers.view import active_layer, exact_index_at, is_sliced, world_at
from napari_interp._gui.planes.layers import subject_layer, visible_volumes
from napari_interp._gui.qt.events import Flag
from napari_interp._spatial.geometry import map_points

_REST_MS = 120
"""How long the pointer rests before napari follows. Its slice takes longer than all three panes."""


class CanvasLink:
    """Carries a point between the patient and napari's canvas, through the voxels of one layer."""

    def __init__(self, dock: Any) -> None:
        self._viewer, self._record = dock.viewer, dock.session.planes
        self._crosshair = self._record.crosshair
        self._followed = self._crosshair.position
        self.is_moving_canvas = Flag()
        self._timer = dock.add_timer(self._follow)

    def _layer(self) -> Any:
        """Return the selected layer, which is the one that is painted on, or else the one in sight."""
        selected = active_layer(self._viewer)
        return selected if selected in visible_volumes(self._viewer) else subject_layer(self._viewer)

    def point_under(self, position: Any) -> Array | None:
        """Return the point in the patient that lies under a position on the canvas."""
        if (layer := self._layer()) is None or self._viewer.dims.ndisplay == 3:
            return None
        index = exact_index_at(self._viewer, layer, position)[-3:]
        for axis in self._viewer.dims.not_displayed:
            if (spatial := axis - self._viewer.dims.ndim) >= -3:
                index[spatial] = np.rint(index[spatial])
        return map_points(index_to_patient(layer), index)

    def _world_of(self, layer: Any, point: Array) -> Array:
        index = np.floor(map_points(np.linalg.inv(index_to_patient(layer)), point) + 0.5)
        return world_at(self._viewer, layer, [*[0] * (layer.ndim - 3), *index])[-3:]

    def position_of(self, point: Array) -> tuple[float, ...] | None:
        """Return the position on the canvas of a point in the patient."""
        layer = self._layer()
        return None if layer is None else (*self._viewer.dims.point[:-3], *self._world_of(layer, point))

    def lead(self, *, on_every_axis: bool = False) -> None:
        """Move the crosshair along each axis whose slider has moved."""
        point, agreed = tuple(self._viewer.dims.point), self._record.sliders
        self._record.sliders = point
        if (layer := self._layer()) is None or (point[-3:] == agreed[-3:] and not on_every_axis):
            return
        before, now = (exact_index_at(self._viewer, layer, at)[-3:] for at in (agreed, point))
        affine = index_to_patient(layer)
        index = map_points(np.linalg.inv(affine), self._crosshair.position)
        # In 3-D the sliders lie anywhere, and napari nudges them whenever a layer changes their step.
        least_voxels = 1e-3 if self._viewer.dims.ndisplay == 2 else 1
        moved = np.full(3, True) if on_every_axis else np.abs(now - before) > least_voxels
        if moved.any():
            self._crosshair.move_to(map_points(affine, np.where(moved, np.rint(now), index)))
            self._followed = self._crosshair.position

    def follow_soon(self) -> None:
        if not np.array_equal(self._followed, self._crosshair.position):
            self._followed = self._crosshair.position
            self._timer.start(_REST_MS)

    def reach(self, layer: Any, point: Array) -> None:
        """Slice through a layer that the canvas misses, since napari could paint only bytes into it."""
        if self._viewer.dims.ndisplay == 2 and not is_sliced(self._viewer, layer):
            self._slice_at(self._world_of(layer, point))

    def _slice_at(self, world: Array) -> None:
        dims = self._viewer.dims
        with self.is_moving_canvas:
            dims.set_point(range(dims.ndim - 3, dims.ndim), world.tolist())
        self._record.sliders = tuple(dims.point)

    def follow_now(self) -> None:
        """Bring the sliders to the crosshair, even in 3-D, where they are otherwise left behind."""
        if (layer := self._layer()) is not None:
            self._slice_at(self._world_of(layer, self._crosshair.position))

    def _follow(self) -> None:
        dims = self._viewer.dims
        # In 3-D there is no slice, and napari would send every surface to the graphics card again.
        if self._layer() is None or dims.ndisplay == 3:
            return
        self.follow_now()
        camera = self._viewer.scene.camera
        on_screen = np.array(dims.point)[list(dims.displayed)]
        pixels_from_centre = np.abs(on_screen - camera.center[-2:]) * camera.zoom
        if (pixels_from_centre > np.array(self._viewer.canvas.size) / 2).any():
            camera.center = (0.0, *on_screen.tolist())
