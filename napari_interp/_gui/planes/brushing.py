"""Turns drags of the brush and the eraser in a pane into strokes on Measure's mask."""

from functools import partial
from typing import Any

from napari_interp._core.arrays import Array
from napari_interp._gui.layers import labels
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.strokes import Stroke, step_history
from napari_interp._gui.layers.volumes import layer_geometry
from napari_interp._gui.planes.link import CanvasLink
from napari_interp._gui.planes.pane import Pane
from napari_interp._gui.planes.state import BrushLook, State
from napari_interp._gui.qt.events import bind_undo_keys
from napari_interp._gui.session import layers_in
from napari_interp._measure.rows import title_of
from napari_interp._render.planes.brush import voxels_under
from napari_interp._render.planes.readout import short_name
from napari_interp._spatial.geometry import map_points

_HELD_BACK = "Nothing changed, since the brush leaves hidden and preserved labels alone."


class Brushing:
    """Holds the stroke in hand. The brush's size and its mask are the session's, and Measure sets them."""

    def __init__(self, dock: Any, state: State, link: CanvasLink) -> None:
        self._dock, self._viewer, self._state, self._link = dock, dock.viewer, state, link
        self._record = dock.session.brush
        self._stroke: Stroke | None = None
        for pane in dock.panes.values():
            pane.stroked.connect(partial(self._drag, pane))
            pane.released.connect(lambda: dock.attempt(self.end))
            bind_undo_keys(pane, lambda forwards: dock.attempt(partial(self._step_history, forwards)))

    @property
    def mask(self) -> Any:
        return next(iter(layers_in(self._viewer, [self._record.mask])), None)

    def look(self) -> BrushLook | None:
        """Return how the panes show the brush, or None if it is not in hand."""
        if not self._state.is_brushing:
            return None
        diameter_mm = self._record.brush.diameter_mm
        if self._state.tool == "erase" or (mask := self.mask) is None or not mask.selected_label:
            return BrushLook(diameter_mm, "erase")
        label = labels.label_at(mask, labels.chosen_key(self._viewer, mask))
        return BrushLook(diameter_mm, f"paint {short_name(title_of(label))}")

    def _drag(self, pane: Pane, start: Array, end: Array) -> None:
        try:
            self._paint(pane, start, end)
        except Exception as error:
            pane.stop_drag()
            self._dock.fail(error)

    def _paint(self, pane: Pane, start: Array, end: Array) -> None:
        if self._stroke is None:
            if (mask := self.mask) is not None and not mask.visible:
                raise ValueError(f"'{mask.name}' is hidden; show it in the list of layers to paint it")
            self._stroke = Stroke(self._viewer, mask, erases=self._state.tool == "erase")
        layer, grid = self._stroke.layer, layer_geometry(self._stroke.layer)
        voxels = voxels_under(self._record.brush, grid, pane.plane, start, end)
        if len(voxels):
            self._link.reach(layer, map_points(grid.affine, voxels[0]))
            if self._stroke.cover(voxels):
                self._dock.layer_edited(layer)

    def end(self) -> None:
        stroke, self._stroke = self._stroke, None
        if stroke:
            stroke.end()
            if stroke.was_held_back and not stroke.has_changed:
                self._dock.say(_HELD_BACK, WARNING)

    def _step_history(self, forwards: bool) -> None:
        if self._stroke is None:
            step_history(self._viewer, self.mask, forwards=forwards)
