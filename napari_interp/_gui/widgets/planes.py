"""The Planes widget. It holds the options; the panes and their bar take the middle of the window."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
from napari.utils.notifications import NotificationSeverity, notification_manager

from napari_interp._core.arrays import Array
from napari_interp._gui.docks import drop_previews, find_widget, show_widget
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.placement import has_assumed_frame
from napari_interp._gui.layers.view import fit_view
from napari_interp._gui.layers.volumes import data_of, is_drawn_in_3d, is_volume, is_voxels, layer_geometry
from napari_interp._gui.pane3d.pane import Pane3D
from napari_interp._gui.planes.bar import Bar
from napari_interp._gui.planes.brushing import Brushing
from napari_interp._gui.planes.drawing import Drawing
from napari_interp._gui.planes.gestures import HINTS
from napari_interp._gui.planes.layers import SceneReader, subject_layer
from napari_interp._gui.planes.link import CanvasLink
from napari_interp._gui.planes.options import LookOptions, mouse_guide
from napari_interp._gui.planes.pair import AlignTool, PairView
from napari_interp._gui.planes.pane import Pane
from napari_interp._gui.planes.pointing import Pointing
from napari_interp._gui.planes.saving import FigureControls
from napari_interp._gui.planes.stage import ALL, CANVAS, WELCOME, Stage
from napari_interp._gui.planes.state import BrushTool, State, Tool
from napari_interp._gui.planes.steering import OWN_SLICES, Steering
from napari_interp._gui.planes.welcome import welcome_page
from napari_interp._gui.planes.windowing import WindowControls
from napari_interp._gui.session import id_of
from napari_interp._gui.widgets.dock import CONTENT_EVENTS, Dock
from napari_interp._render.planes.crosshair import UPRIGHT
from napari_interp._render.planes.marks import Mark
from napari_interp._render.planes.readout import voxel_at
from napari_interp._render.planes.scene import Mistakes
from napari_interp._spatial.geometry import SLIGHT_DEGREES

_LOOKS = ("visible", "contrast_limits", "colormap", "gamma", "opacity", "blending", "interpolation2d")
_LABEL_LOOKS = ("selected_label", "show_selected_label")
_ASSUMED = "'{}' says nothing of the patient's directions, so its letters are assumed."
_ALL_HIDDEN = "Every volume is hidden; show one in the list of layers."
_TILTED = (
    f"This scan is tilted by {{:.0f}}°. These are true patient planes; View > Planes has '{OWN_SLICES}'."
)


class Planes(Dock):
    """Axial, coronal and sagittal panes through one crosshair, with napari's canvas as the fourth."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.state = State(self.session.planes.crosshair, self.session.planes.marks)
        self._reader = SceneReader(self.viewer)
        self.panes = {name: Pane(self.state, name) for name in UPRIGHT}
        self.drawing = Drawing(self, self.state, list(self.panes.values()))
        self.link = CanvasLink(self)
        self.window_controls = WindowControls(self.viewer, self.add_worker(), self._attempt_afresh)
        self.bar = Bar(self.window_controls, self.choose_tool, self.show_planes)
        self._welcome = welcome_page(self.viewer, self.action)
        self.stage = Stage(self.viewer, list(self.panes.values()), self.bar.native, self._welcome.native)
        self.in_3d = Pane3D(self, self._reader, self.link)
        self._pointing = Pointing(self, self.state, self.stage, self.link, self.drawing)
        self._brushing = Brushing(self, self.state, self.link)
        self._is_docked = True
        self._notes = ""
        self._said = self._said_before_drag = "", ""
        self.look = LookOptions()
        self.steering = Steering(self, self.state, self._read_layers)
        self.figure = FigureControls(self)
        self.body.extend([self.look, self.steering, self.figure, mouse_guide()])
        self.finish()
        self._connect()
        self.choose_tool("crosshair")
        self.kept.add({"filled by": self.bar.filled_by, **self.look.named_controls()})
        self._read_layers()

    def _connect(self) -> None:
        for name, pane in self.panes.items():
            pane.changed.connect(lambda: self.attempt(self._show_state))
            pane.pointed.connect(self._pointing.point_at)
            pane.pressed.connect(self._drag_began)
            pane.released.connect(self._drag_ended)
            pane.hovered.connect(self._show_hint)
            pane.windowed.connect(lambda *pixels: self.attempt(partial(self.window_controls.drag, *pixels)))
            pane.marked.connect(lambda: self.attempt(self._show_measure))
            pane.double_clicked.connect(partial(self._toggle_filling, name))
        self.stage.notified.connect(self.say)
        self.bar.filled_by.changed.connect(self._read_layers_soon)
        self.look.changed.connect(self._read_layers_soon)
        self.listen(self.viewer.dims.events.point, self._sliders_moved)
        self.listen(self.viewer.layers.events, self._follow_layer)
        self.listen(self.viewer.layers.selection.events.active, self._read_layers_soon)
        self.listen(self.viewer.canvas.grid.events.enabled, self._grid_switched)
        self.listen(notification_manager.notification_ready, self._notified)
        self.stage.tab_clicked.connect(self._tab_clicked)

    def undocked(self) -> None:
        super().undocked()
        if self._is_docked:
            self._is_docked = False
            self._brushing.end()
            self.in_3d.close()
            if self.state.pair:
                self.state.pair.hands.show_tool("")
            self.stage.leave(self.native)
            if (measure := find_widget(self.viewer, "Measure")) is not None:
                measure.marks.follow(State())
                measure.brush.show_tool("")

    def say(self, text: str, colour: str = "", *, lasts: bool = False) -> None:
        """Show a message under the panes, since the widget may be behind another."""
        super().say("")
        self._said = text, colour
        self._show_message()

    def add_to_message(self, text: str, colour: str = "") -> None:
        self.say(f"{self._said[0]} {text}", colour or self._said[1])

    def _show_message(self) -> None:
        text, colour = self._said
        if not text:
            text, colour = (self._notes, WARNING) if self._notes else (self._remark(), "")
        self.stage.show_message(text, colour)

    def _drag_began(self) -> None:
        self._said_before_drag = self._said
        self.in_3d.hold(True)

    def _drag_ended(self) -> None:
        """Clear an old message. Doing so earlier would change the panes' size under the drag."""
        self.in_3d.hold(False)
        if self._said is self._said_before_drag:
            self.say("")

    def _attempt_afresh(self, action: Callable[[], None]) -> None:
        self.say("")
        self.attempt(action)

    def _notified(self, notice: Any) -> None:
        """Repeat napari's notices under the panes, since its canvas may be hidden or too narrow."""
        if notice.severity >= NotificationSeverity.INFO and self.stage.filled_by != CANVAS:
            colour = WARNING if notice.severity >= NotificationSeverity.WARNING else ""
            self.stage.notified.emit(str(notice.message)[:400], colour)

    def show_pair(self, pair: PairView | None) -> None:
        """Show the two scans of Align in place of the layers, or with None the layers again."""
        if pair is None and self.state.pair is None:
            return
        if pair is None and self.state.tool in get_args(AlignTool):
            self.choose_tool("crosshair")
        is_new, self.state.pair = self.state.pair is None, pair
        if pair is not None and is_new:
            self.leave_grid()
            self.choose_tool("crosshair" if self.state.is_brushing else self.state.tool)
        self._read_layers_soon()

    def choose_tool(self, tool: Tool | AlignTool | BrushTool) -> None:
        self.state.tool = tool
        self.bar.show_tool(tool)
        if (measure := find_widget(self.viewer, "Measure")) is not None:
            measure.brush.show_tool(tool)
        if self.state.is_brushing:
            # A preview would cover the paint.
            drop_previews(self.viewer)
        if self.state.is_brushing or self.state.brush:
            self._read_layers_soon()
        if self.state.pair:
            self.state.pair.hands.show_tool(tool)
        self.say("")
        if self.bar.filled_by.value == CANVAS:
            self.bar.filled_by.value = ALL

    def measure_changed(self) -> None:
        """Follow Measure's brush and its scores."""
        self._read_layers_soon()

    def _show_hint(self, is_in_pane: bool) -> None:
        self.viewer.status = HINTS[self.state.tool] if is_in_pane else ""

    def show_planes(self) -> None:
        """Leave any grid, and bring the planes and the table of labels into sight."""
        self.leave_grid()
        show_widget(self.viewer, "Measure")

    def leave_grid(self) -> None:
        if self.viewer.canvas.grid.enabled:
            if (compare := find_widget(self.viewer, "Compare modes")) is not None and compare.grid.showing:
                compare.clear_layers()
            self.viewer.canvas.grid.enabled = False
            self._read_layers()

    def _tab_clicked(self, dock: Any) -> None:
        if self.native.parent() is dock:
            self.later(self.leave_grid)

    def go_to(self, point: Array, *, snap: bool = True) -> None:
        self.leave_grid()
        self.state.crosshair.move_to(point, snap=snap)
        self.state.crosshair.reveal()
        self._pointing.forget_pointer()
        self._show_state()

    def go_to_mark(self, mark: Mark) -> None:
        self.state.replace_mark(mark, mark)
        self.state.crosshair.face(mark.planes)
        self.go_to(mark.start, snap=False)

    def remove_mark(self, mark: Mark) -> None:
        self.state.marks.remove(mark)
        self._show_state()

    def _toggle_filling(self, name: str) -> None:
        self.bar.filled_by.value = ALL if self.bar.filled_by.value == name else name

    def layers_changed(self, event: Any = None) -> None:
        super().layers_changed(event)
        self._read_layers_soon()

    def layer_edited(self, layer: Any) -> None:
        self._reader.forget(layer)
        self._read_layers_soon()

    def layer_removed(self, layer: Any) -> None:
        if is_drawn_in_3d(layer):
            return
        self._reader.forget(layer)
        self.drawing.forget()
        if is_voxels(layer):
            # A pane keeps its picture until the next one is ready. For a preview, that avoids a flicker.
            for pane in self.panes.values():
                pane.clear()
        if not self.viewer.layers:
            self.say("")
        if is_volume(layer) and layer.visible and any(pane.stop_drag() for pane in self.panes.values()):
            self.say(f"'{layer.name}' was deleted, so the drag has ended.", WARNING)

    def _follow_layer(self, event: Any) -> None:
        if event.type in _LOOKS or event.type in _LABEL_LOOKS:
            self._read_layers_soon()
        elif event.type in CONTENT_EVENTS or self._may_have_changed_in_place(event):
            self.layer_edited(event.sources[0])

    def _may_have_changed_in_place(self, event: Any) -> bool:
        """Whether an event is a new slice, the only sign of an undone stroke or of a script's edit."""
        if event.type != "set_data" or self.link.is_moving_canvas or self._watcher.is_transient_change:
            return False
        return is_volume(layer := event.sources[0]) and isinstance(data_of(layer), np.ndarray)

    def _sliders_moved(self, event: Any) -> None:
        if not self.link.is_moving_canvas:
            self._read_layers_soon()

    def _grid_switched(self, event: Any) -> None:
        if self.viewer.canvas.grid.enabled:
            # At once, because whoever made the grid is about to fit it to the canvas.
            self.in_3d.update()
            self._arrange()
        self._read_layers_soon()

    def _read_layers_soon(self, event: Any = None) -> None:
        self.later(self._read_layers)

    def _arrange(self) -> None:
        layers, is_grid = list(self.viewer.layers), self.viewer.canvas.grid.enabled
        wanted = self.bar.filled_by.value if any(map(is_volume, layers)) and not is_grid else CANVAS
        self.bar.offer_way_back(is_grid)
        if self.stage.fill_with(wanted if layers else WELCOME) and not is_grid:
            self.later(self._fit_canvas)

    def _fit_canvas(self) -> None:
        layer = subject_layer(self.viewer)
        if layer is not None and self.stage.filled_by in (ALL, CANVAS) and not self.in_3d.is_on:
            fit_view(self.viewer, layer)

    def _read_layers(self) -> None:
        self._arrange()
        self.window_controls.show_window()
        if self.viewer.canvas.grid.enabled:
            self.state.scene, self._notes = (
                replace(self.state.scene, layers=(), subject=None, mistakes=None),
                "",
            )
        else:
            notes: list[str] = []
            if self.state.pair:
                scene, self.state.legend = self._reader.read_pair(self.state.pair, self.look.smooth.value)
            else:
                scene, notes = self._reader.read(self.look.smooth.value)
                scene = replace(scene, mistakes=self._mistakes())
            self.state.scene = replace(scene, slab=self.look.slab, mask_style=self.look.masks.value)
            self._notes = " ".join(notes + self._place_crosshair())
        self.state.shows_crosshair, self.state.brush = self.look.crosshair.value, self._brushing.look()
        self._show_message()
        self.in_3d.update()
        self._show_state()

    def _mistakes(self) -> Mistakes | None:
        measure = find_widget(self.viewer, "Measure")
        view = None if measure is None else measure.mistakes()
        return view and self._reader.read_mistakes(view)

    def _place_crosshair(self) -> list[str]:
        """Keep the crosshair on the volumes in sight, and return what the user should know of them."""
        crosshair, scene, pair = self.state.crosshair, self.state.scene, self.state.pair
        layer = pair.fixed if pair else subject_layer(self.viewer)
        if scene.subject is None:
            return []
        before, self.session.planes.subject = self.session.planes.subject, id_of(layer)
        leading = layer_geometry(layer) if pair else scene.subject.geometry
        if self.state.is_brushing and is_volume(mask := self._brushing.mask) and mask.visible:
            # The wheel must reach every slice of a mask that is finer than its scan.
            leading = layer_geometry(mask)
        grids = [shown.source.geometry for shown in scene.layers]
        crosshair.set_volumes([leading, *grids], leading, fits_all=pair is None)
        self.link.lead(on_every_axis=not before)
        if id_of(layer) != before and voxel_at(scene.subject, crosshair.position) is None:
            crosshair.centre_on(scene.subject.geometry)
        return [_ASSUMED.format(layer.name)] if has_assumed_frame(layer) else []

    def _remark(self) -> str:
        """Say why the panes are empty, or that a scan is tilted and so may be only a band in them."""
        subject, crosshair = self.state.scene.subject, self.state.crosshair
        is_turned = any(crosshair.obliquity(name) > SLIGHT_DEGREES for name in UPRIGHT)
        if subject is None:
            is_hidden = any(map(is_volume, self.viewer.layers)) and not self.viewer.canvas.grid.enabled
            return _ALL_HIDDEN if is_hidden else ""
        if self.state.pair or is_turned:
            return ""
        degrees = subject.geometry.tilt_degrees
        return _TILTED.format(degrees) if degrees >= 1 else ""

    def _show_state(self) -> None:
        self.link.follow_soon()
        if (measure := find_widget(self.viewer, "Measure")) is not None:
            measure.marks.follow(self.state)
        self.drawing.redraw()
        self._pointing.read_out()

    def _show_measure(self) -> None:
        show_widget(self.viewer, "Measure").marks.follow(self.state)
