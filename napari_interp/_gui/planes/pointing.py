"""The readout: what lies under the pointer, in a pane or on napari's canvas, or else at the crosshair."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._gui.docks import find_widget
from napari_interp._gui.planes.drawing import Drawing
from napari_interp._gui.planes.link import CanvasLink
from napari_interp._gui.planes.stage import Stage
from napari_interp._gui.planes.state import State
from napari_interp._gui.qt.events import is_covered
from napari_interp._render.planes.readout import read_out


class Pointing:
    """Follows the pointer for the readout and the Probe, and takes clicks on napari's canvas."""

    def __init__(self, dock: Any, state: State, stage: Stage, link: CanvasLink, drawing: Drawing) -> None:
        self._viewer, self._state, self._stage = dock.viewer, state, stage
        self._link, self._drawing, self._in_3d = link, drawing, dock.in_3d
        self._go_to: Callable[[Array], None] = dock.go_to
        self._worker = dock.add_worker()
        self._pointer: Array | None = None
        stage.left_canvas.connect(partial(self.point_at, None))
        dock.listen(self._viewer.cursor.events.position, self._cursor_moved)
        dock.listen(self._viewer.dims.events.ndisplay, lambda event: self.forget_pointer())
        dock.listen_for_clicks(self._canvas_clicked)

    def read_out(self) -> None:
        scene = self._state.scene
        point = self._state.crosshair.position if self._pointer is None else self._pointer
        if all(type(shown.source.volume.data) is np.ndarray for shown in scene.layers):
            # A few voxels in memory are read sooner than a thread is started.
            self._worker.cancel()
            self._show(read_out(scene, point))
        else:
            self._worker.start(lambda progress: read_out(scene, point), self._show)

    def _show(self, text: str) -> None:
        def show() -> None:
            self._stage.readout.show_text(text)
            self._in_3d.follow_crosshair()

        self._drawing.with_next_frame(show)

    def forget_pointer(self) -> None:
        self._pointer = None

    def point_at(self, point: Array | None) -> None:
        self._pointer = point
        self.read_out()
        if (probe := find_widget(self._viewer, "Probe")) is not None and not is_covered(probe.native):
            position = self._link.position_of(self._state.crosshair.position if point is None else point)
            if position is not None:
                probe.point_at(position)

    def _cursor_moved(self, event: Any) -> None:
        is_users = not self._link.is_moving_canvas and self._stage.canvas.underMouse()
        if is_users and self._state.scene.layers:
            self._pointer = self._link.point_under(self._viewer.cursor.position)
            self.read_out()

    def _canvas_clicked(self, event: Any) -> None:
        """Move the crosshair to a left click, unless a layer's tool has taken it."""
        is_idle = all(layer.mode == "pan_zoom" for layer in self._viewer.layers.selection)
        if event.button == 1 and is_idle and self._state.scene.layers:
            point = (
                self._in_3d.point_under(event)
                if self._in_3d.is_on
                else self._link.point_under(event.position)
            )
            if point is not None:
                self._go_to(point)
                self.point_at(None)
