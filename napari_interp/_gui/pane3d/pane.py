"""Keeps napari's canvas in 3-D, and its surfaces in step with the layers."""

import textwrap
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from napari.layers import Shapes

from napari_interp._core.arrays import Array
from napari_interp._core.errors import EXPECTED, error_text
from napari_interp._core.threads import Progress
from napari_interp._gui.compat import canvas_widget, veil_in_3d
from napari_interp._gui.docks import find_widget
from napari_interp._gui.layers.caches import LayerCache, cache_of
from napari_interp._gui.layers.view import fit_view
from napari_interp._gui.layers.volumes import is_scalar_volume, is_volume
from napari_interp._gui.pane3d.camera import Camera
from napari_interp._gui.pane3d.controls import GlassSheet
from napari_interp._gui.pane3d.exhibit import Exhibit, exhibit_of, exhibit_of_pair
from napari_interp._gui.pane3d.layers import Drawn, DrawnLayers, drawn_from
from napari_interp._gui.pane3d.modes import MODES, NAPARI_3D, SLICE, SURFACES
from napari_interp._gui.pane3d.overlay import Legend, draw_over_3d
from napari_interp._gui.pane3d.slices import slices_of
from napari_interp._gui.pane3d.viewpoint import Viewpoint
from napari_interp._gui.pane3d.volumes import in_sight, pair_in_sight
from napari_interp._gui.planes.layers import SceneReader, subject_layer
from napari_interp._gui.planes.link import CanvasLink
from napari_interp._gui.planes.overlay import set_font, write
from napari_interp._gui.probing.marks import Taps
from napari_interp._gui.qt.events import single_shot
from napari_interp._render.planes.plane import Plane
from napari_interp._render.surfaces.assembly import picked

_REST_MS = 150
"""How long the layers stay unchanged before the surfaces follow, since drawing them holds up the window."""
_PLANES_MS = 100
"""How long the crosshair rests before the planes follow, since drawing them would slow the other panes."""
_LATE_MS = 300
_USUAL_ORIENTATION = ("towards", "down", "right")

_panes: "weakref.WeakSet[Pane3D]" = weakref.WeakSet()


def _is_veiled(layer: Any) -> bool:
    return any(pane.veils(layer) for pane in list(_panes))


class Pane3D:
    """Draws the visible volumes as surfaces, in place of the blocks that napari would draw of them."""

    def __init__(self, dock: Any, reader: SceneReader, link: CanvasLink) -> None:
        self._dock, self._viewer, self._reader, self._link = dock, dock.viewer, reader, link
        canvas = canvas_widget(self._viewer)
        self._is_possible = canvas is not None and veil_in_3d(_is_veiled)
        self.camera = Camera(self._viewer)
        self.viewpoint = Viewpoint(dock, self.camera)
        self.sheet = GlassSheet(canvas or dock.native, self._paint, self.viewpoint.look_from)
        self.mode = self.sheet.mode
        self.exhibit, self.note = Exhibit(), ""
        self.taps: Taps | None = None
        self.is_on = False
        self._layers, self._moved = DrawnLayers(dock), LayerCache()
        self._worker, self._rest = dock.add_worker(self._fail), dock.add_timer(self._start)
        self._next_planes = single_shot(dock.native, self.sheet.update)
        self._late = single_shot(dock.native, self._show_lateness)
        self._is_switching, self._is_held = self.viewpoint.is_ours, False
        self._planes_drawn: Any = None
        self._sources: list[Any] = []
        self._scale_bar_was_visible = self._was_veiling = False
        _panes.add(self)
        dock.kept.add({"fourth pane": self.mode})
        self._connect()

    def _connect(self) -> None:
        dock, viewer = self._dock, self._viewer
        self.mode.changed.connect(lambda: dock.attempt(self.update))
        dock.listen(viewer.dims.events.ndisplay, self._display_changed)
        dock.listen(viewer.scene.camera.events, lambda event: self.sheet.update())
        dock.listen(viewer.layers.events, self._tool_chosen)
        for emitter in (viewer.dims.events.order, viewer.scene.camera.events.orientation):
            dock.listen(emitter, lambda event: dock.later(self.update))

    @property
    def _is_veiling(self) -> bool:
        return self._is_possible and self.mode.value != NAPARI_3D and not self._viewer.canvas.grid.enabled

    def veils(self, layer: Any) -> bool:
        # A closed window has no layers, and its controls are gone.
        return is_volume(layer) and layer in self._viewer.layers and self._is_veiling

    def update(self) -> None:
        """Follow the mode, the grid and the layers."""
        if not (has_volumes := any(map(is_scalar_volume, self._viewer.layers))):
            self.viewpoint.forget()
        compare = find_widget(self._viewer, "Compare modes")
        # Surfaces that a grid is about to replace would only hold it up.
        expects_grid = not self.is_on and compare is not None and compare.worker.will_deliver
        is_grid = self._viewer.canvas.grid.enabled or expects_grid
        is_offered = self._is_possible and has_volumes and not is_grid
        if is_offered and self.mode.value != SLICE:
            self._turn_on()
        elif self.is_on or (is_offered and self._viewer.dims.ndisplay == 3):
            self._turn_off()
        self.sheet.show_parts(mode=is_offered, in_3d=self.is_on)

    def _turn_on(self) -> None:
        dims, was_on, self.is_on = self._viewer.dims, self.is_on, True
        with self._is_switching:
            if dims.ndisplay == 3 and self._was_veiling != self._is_veiling:
                for layer in filter(is_volume, self._viewer.layers):
                    layer.refresh(extent=False)
            # With its axes in another order, or one of them flipped, the patient would be mirrored.
            dims.order, self._viewer.scene.camera.orientation = tuple(range(dims.ndim)), _USUAL_ORIENTATION
            dims.ndisplay, self._was_veiling = 3, self._is_veiling
            # The sheet has a scale bar like those of the other panes.
            scale_bar = self._viewer.canvas.overlays.scale_bar
            self._scale_bar_was_visible |= scale_bar.visible
            scale_bar.visible = False
        if not was_on:
            for layer in self._viewer.layers:
                layer.mode = "pan_zoom"
        pair = self._dock.state.pair
        if (subject := pair.fixed if pair else subject_layer(self._viewer)) is not None:
            self.viewpoint.follow(subject)
        self._rest.start(_REST_MS if self._layers.drawn else 0)

    def _turn_off(self) -> None:
        self.is_on = False
        self.viewpoint.pause()
        self._worker.cancel()
        self._layers.hide()
        self.exhibit = Exhibit()
        self._viewer.canvas.overlays.scale_bar.visible = self._scale_bar_was_visible
        self._scale_bar_was_visible = False
        with self._is_switching:
            self._viewer.dims.ndisplay = 2
        self._link.follow_now()
        if (subject := subject_layer(self._viewer)) is not None:
            fit_view(self._viewer, subject)
        self._dock.later(self._start)

    def close(self) -> None:
        _panes.discard(self)
        if self.is_on:
            self._turn_off()
        self._layers.show({})
        self.sheet.leave(self._dock.native)

    def _display_changed(self, event: Any) -> None:
        """Follow napari's own button for 2-D and 3-D."""
        if self._is_switching or self._viewer.canvas.grid.enabled:
            return
        if self._viewer.dims.ndisplay == 2:
            self.mode.value = SLICE
        elif self.mode.value == SLICE:
            self.mode.value = SURFACES

    def _tool_chosen(self, event: Any) -> None:
        """Show a slice for napari's own brushes and shapes, which are drawn on one."""
        has_tool = event.type == "mode" and event.sources[0].mode != "pan_zoom"
        is_new_shapes = event.type == "inserted" and isinstance(event.value, Shapes) and not event.value.data
        if self.is_on and (has_tool or is_new_shapes):
            self.mode.value = SLICE

    def hold(self, is_held: bool) -> None:
        """Put off new surfaces during a drag in another pane."""
        self._is_held = is_held
        if self.is_on and not is_held:
            self._rest.start(_REST_MS)

    def _start(self) -> None:
        pair = self._dock.state.pair
        # Surfaces of each step of a registration would take the processor from it.
        if self._is_held or (pair and pair.stage):
            return
        subject = subject_layer(self._viewer)
        if not self.is_on or subject is None or self.mode.value == NAPARI_3D:
            self._worker.cancel()
            self._show((Exhibit(), {}))
            return
        mode = MODES[self.mode.value]
        if pair:
            volumes = pair_in_sight(pair, self._reader, self._moved)
        else:
            volumes, self._moved = in_sight(self._viewer, self._reader), LayerCache()
        sources = [weakref.ref(one.shown.source) for one in volumes]
        if sources != self._sources:
            # Surfaces of voxels that have changed again would only hold up the next.
            self._worker.cancel()
        self._sources = sources
        place = self.camera.to_patient, tuple(subject.units[-3:]), self._layers.drawn
        scene, planes = self._dock.state.scene, list(self._dock.state.crosshair.planes.values())
        lattices = tuple(filter(None, (cache_of(one).lattice for one in self._viewer.layers if one.visible)))

        def work(progress: Progress) -> tuple[Exhibit, dict[str, Drawn]]:
            exhibit = exhibit_of_pair(volumes, progress) if pair else exhibit_of(volumes, mode, progress)
            exhibit = replace(exhibit, lines=exhibit.lines or lattices)
            if mode.slices:
                exhibit = replace(exhibit, slices=slices_of(scene, planes))
            return exhibit, drawn_from(exhibit, *place)

        self._worker.start(work, self._show)
        self._late.start(_LATE_MS)

    def _show_lateness(self) -> None:
        if self._worker.will_deliver:
            self.note = "Making the surfaces…"
            self.sheet.update()

    def _show(self, outcome: tuple[Exhibit, dict[str, Drawn]]) -> None:
        (self.exhibit, drawn), self.note = outcome, ""
        self._layers.show(drawn)
        self.sheet.update()

    def _fail(self, error: Exception) -> None:
        """Say in the pane why it is empty. The other three panes may still be of use."""
        self._show((Exhibit(), {}))
        self.note = error_text(error)
        if not isinstance(error, EXPECTED):
            self._dock.fail(error)

    def follow_crosshair(self) -> None:
        """Draw the planes again if they have moved. The readout calls this at every move of the pointer."""
        state = self._dock.state
        drawn = (
            id(state.scene),
            state.shows_crosshair,
            [plane.key for plane in state.crosshair.planes.values()],
        )
        if drawn != self._planes_drawn:
            self._planes_drawn = drawn
            self._next_planes.start(_PLANES_MS)
            if self.exhibit.slices:
                self._rest.start(_REST_MS)

    def show_taps(self, taps: Taps | None) -> None:
        self.taps = taps
        self.sheet.update()

    def point_under(self, event: Any) -> Array | None:
        """Return a point just inside the surface under the mouse. What is see-through comes second."""
        ray = self.camera.point_at(event.position), self.camera.direction_of(event.view_direction)
        point = picked([part for part in self.exhibit.parts if part.is_solid], *ray)
        return picked(self.exhibit.parts, *ray) if point is None else point

    def draw_over(self, painter: Any, state: Any, view: Plane) -> None:
        # The lines are projected in parallel, so in napari's perspective they would miss.
        is_parallel = not self._viewer.scene.camera.perspective
        state = replace(state, shows_crosshair=state.shows_crosshair and is_parallel)
        draw_over_3d(painter, state, view, self.exhibit.explained, self.taps if is_parallel else None)

    def legend_finder(self) -> Callable[[Progress], Legend]:
        """Return the work that lists the labels in sight, with their colours."""
        masks = [one for one in in_sight(self._viewer, self._reader) if one.is_mask and not one.see_through]
        return lambda progress: [entry for mask in masks for entry in mask.legend(progress)]

    def _paint(self, painter: Any) -> None:
        view = self.camera.plane
        self.draw_over(painter, self._dock.state, view)
        if self.note:
            set_font(painter, 12)
            write(painter, view, textwrap.fill(self.note, view.size[0] // 8), (0.5, 0.25), "white")
