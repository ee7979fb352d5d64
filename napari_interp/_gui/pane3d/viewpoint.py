"""Where the 3-D pane looks from. The session keeps that, through changes of size, of scan and of mode."""

from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from napari_interp._core.arrays import Array
from napari_interp._gui.layers.volumes import layer_geometry
from napari_interp._gui.pane3d.camera import Camera
from napari_interp._gui.qt.events import Flag
from napari_interp._render.planes.plane import Plane
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.overlap import LEAST_OVERLAP, overlap

_VIEW = "3-D view"
"""The name under which the session keeps the view: its centre, its two directions, and the mm it spans."""
_SMALL_PIXELS = 2000


class Viewpoint:
    """Notes the user's moves of napari's camera, and undoes those that napari makes by itself."""

    def __init__(self, dock: Any, camera: Camera) -> None:
        self._viewer, self._values, self._camera = dock.viewer, dock.record.values, camera
        self.is_ours = Flag()
        """Whether the camera is being moved by the pane, and not by the user."""
        self._is_following = False
        self._looked_at: Geometry | None = None
        self._size = (0, 0)
        dock.listen(self._viewer.scene.camera.events, self._camera_moved)
        dock.listen(self._viewer.canvas.events.size, lambda event: dock.later(self._restore))
        dock.listen(self._viewer.events.reset_view, self._was_reset)

    def follow(self, layer: Any) -> None:
        """Keep the view as the world's axes follow the layer in sight. Face a scan that lies elsewhere."""
        before, frame, was_following = self._looked_at, self._camera.to_patient, self._is_following
        self._camera.follow(layer)
        self._looked_at, self._is_following = layer_geometry(layer), True
        if _VIEW not in self._values or (before and overlap(before, self._looked_at) < LEAST_OVERLAP):
            self.look_from("A")
        elif not (was_following and np.allclose(frame, self._camera.to_patient)):
            self._restore()

    def pause(self) -> None:
        """Leave the camera to napari until the next `follow`."""
        self._is_following = False

    def forget(self) -> None:
        """Have the next scan faced from the front."""
        self._values.pop(_VIEW, None)

    def look_from(self, side: str) -> None:
        if self._is_following and self._looked_at:
            self._camera.look_from(side, self._looked_at.corners)
            self._note()

    def photograph(self, view: Plane, pixel_ratio: float) -> Array:
        """Return what the camera would see of a view. A small picture is drawn twice as fine, and shrunk."""
        fineness = 2 if max(view.size) <= _SMALL_PIXELS else 1
        width, height = np.multiply(view.size, fineness).tolist()
        try:
            with self.is_ours:
                self._camera.look(replace(view, mm_per_pixel=view.mm_per_pixel / fineness * pixel_ratio))
                pixels = self._viewer.screenshot(size=(height, width), canvas_only=True, flash=False)
        finally:
            self._restore()
        return np.array(Image.fromarray(pixels).resize(view.size, Image.Resampling.BOX))

    def _note(self) -> None:
        view = self._camera.plane
        span_mm, self._size = view.mm_per_pixel * min(view.size), view.size
        self._values[_VIEW] = [view.centre.tolist(), view.right.tolist(), view.down.tolist(), span_mm]

    def _restore(self) -> None:
        if self._is_following and _VIEW in self._values:
            (*vectors, span_mm), size = self._values[_VIEW], self._camera.plane.size
            centre, right, down = np.array(vectors)
            with self.is_ours:
                self._camera.look(Plane(centre, right, down, span_mm / min(size), size))
            self._note()

    def _camera_moved(self, event: Any) -> None:
        is_users = self._is_following and not self.is_ours and self._viewer.dims.ndisplay == 3
        # On a change of size napari keeps its zoom, and so would show more or less.
        if is_users and self._size == self._camera.plane.size:
            self._note()

    def _was_reset(self, event: Any) -> None:
        """Make napari's home button show the front, and not the feet."""
        if not any(self._viewer.scene.camera.angles):
            self.look_from("A")
