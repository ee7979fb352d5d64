"""The Compare modes widget."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from magicgui import widgets
from napari.layers import Image, Labels

from napari_interp._explain.compare.planning import VIEWS
from napari_interp._explain.compare.pytorch import available_devices
from napari_interp._gui.docks import find_widget
from napari_interp._gui.forms.controls import LayerChoice, control_for, wording
from napari_interp._gui.forms.form import Form
from napari_interp._gui.layers.grid import LayerGrid
from napari_interp._gui.layers.pairing import mask_for
from napari_interp._gui.layers.view import Screen, active_layer, bring_into_view, fit_view, slice_through
from napari_interp._gui.layers.volumes import is_drawn_in_3d, is_image, is_mask, is_voxels
from napari_interp._gui.preview.panels import Panels, apply_comparison, compute_padding, compute_panels
from napari_interp._gui.preview.snapshot import Snapshot, take_snapshots
from napari_interp._gui.qt.layout import labelled, set_text
from napari_interp._gui.qt.messages import message_label
from napari_interp._gui.qt.readouts import Table
from napari_interp._gui.widgets.live import LiveDock
from napari_interp._gui.widgets.scores import Scores
from napari_interp._recipes.operations.compare import COMPARISONS, OFFERED, OWN_OPTIONS, showcase
from napari_interp._recipes.options import Settings

_KEPT = ("operation", "view", "rebuild_grid", "device", "mask", "in_3d")
_OPTION_OF_VIEW = {"modes": "rebuild_grid", "pytorch": "device", "interpolators": "mask"}
"""The option that a view takes besides the operation's own. Its control has the same name."""


class CompareModes(LiveDock):
    """Shows one operation under several conventions, as a grid of layers and a table."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, lambda layer: is_image(layer) or is_mask(layer))
        self.grid = LayerGrid(self.viewer)
        options = COMPARISONS["warp"].options
        self.operation = control_for(
            "operation", replace(options["operation"], default="warp"), self._suits_source
        )
        self.view = control_for("view", options["view"], self._can_show)
        self.rebuild_grid = control_for("rebuild_grid", options["rebuild_grid"])
        self._devices = ["cpu"]
        self.device = control_for("device", options["device"], lambda device: device in self._devices)
        self._device_finder = self.add_worker()
        self._device_row = labelled(self.device)
        self.in_3d = widgets.CheckBox(
            text="show the padding in 3-D",
            tooltip="In place of the grid, show one result and every voxel of it that padding came into.",
        )
        self.head.extend([labelled(self.operation), labelled(self.view), self.rebuild_grid, self.in_3d])
        self.head.append(self._device_row)
        self.mask = LayerChoice(self.viewer, is_mask, "no mask", **wording("mask", options["mask"]))
        self._mask_row, self._mask_is_chosen = labelled(self.mask), False
        self.head.append(self._mask_row)
        self.layer_choices.append(self.mask)
        self.scores = Scores()
        tooltip = "The largest size and the root mean square of each difference, or the range of the counts."
        self.table, self._caption = Table(("what differs", "largest", "RMS"), tooltip), message_label()
        self.body.extend([self.table.widget, self._caption])
        self.operations = {name: Form(self.viewer, [one], OWN_OPTIONS) for name, one in COMPARISONS.items()}
        for name, form in self.operations.items():
            form.set(showcase(name, self.view.value))
            self.add_form(form, f"{name}: ")
        self.body.append(self.scores)
        self._shown: Panels | None = None
        self._showcased: str | None = self.view.value
        """The view whose showcase the forms started from, unless they were given other settings."""
        self.mask.changed.connect(self._mask_changed)
        self.source.changed.connect(self._follow_source)
        for control in (self.operation, self.view):
            control.changed.connect(self._show_controls, priority=1)
        for control in (self.operation, self.view, self.rebuild_grid, self.device):
            control.changed.connect(self.controls_changed)
        self.in_3d.changed.connect(self._in_3d_changed)
        self._show_table(None)
        self._follow_source()
        self.finish_live(
            {name: getattr(self, name) for name in _KEPT},
            self.action("Clear", "Remove these layers, and restore the view.", self.clear_layers),
        )
        viewer = self.viewer
        self.listen(viewer.dims.events.order, lambda event: self.later(self._turn_pictures))
        self.listen(viewer.canvas.events.size, self._canvas_resized)
        for events in (viewer.scene.camera.events, viewer.canvas.grid.events, viewer.layers.events):
            self.listen(events, self._redraw_captions)

    def show_operation(
        self, layer: Any, operation: str, settings: Settings, view: str = "modes", note: str = ""
    ) -> None:
        """Preview an operation on a layer. Options that `settings` leaves out go back to their defaults."""
        self.source.value, self._showcased = layer, None
        with self._adjusting:
            self.operation.value = operation
            self.view.value, self.in_3d.value = view, False
            self.operations[operation].start_from(settings)
        set_text(self.summary, note)
        self.refresh(preview=True)

    def controls_changed(self) -> None:
        if not self._adjusting:
            # A note from `show_operation` is true only of the settings that came with it.
            set_text(self.summary, "")
        super().controls_changed()

    def _canvas_resized(self, event: Any) -> None:
        if self._shown and not self.grid.zoomed_in:
            self.later(self.grid.fit)
        self._redraw_captions(event)

    def _redraw_captions(self, event: Any) -> None:
        if self._shown:
            self.later(self.grid.draw_captions)

    def _follow_source(self) -> None:
        self._mask_is_chosen = False
        self._offer_mask()
        with self.operation.changed.blocked():
            self.operation.reset_choices()
        self._show_controls()

    def _offer_mask(self) -> None:
        if not self._mask_is_chosen:
            with self.mask.changed.blocked():
                self.mask.value = mask_for(self.viewer, self.source.value)

    def _mask_changed(self) -> None:
        """Keep a mask that the user has chosen, or turned off, until the source changes."""
        self._mask_is_chosen = not self._adjusting
        self.controls_changed()

    def _suits_source(self, operation: str) -> bool:
        return not is_mask(self.source.value) or "interpolators" in VIEWS[operation]

    def _can_show(self, view: str) -> bool:
        if is_mask(self.source.value):
            return view == "interpolators"
        return view in VIEWS[self.operation.value] and (view != "pytorch" or find_spec("torch") is not None)

    def _offer_devices(self, devices: list[str]) -> None:
        self._devices = devices
        self.device.reset_choices()

    def _own_settings(self) -> dict[str, Any]:
        """Return the setting that only the chosen view takes, if it has one."""
        name = _OPTION_OF_VIEW.get(self.view.value)
        # Only an operation that moves the anatomy samples at a grid, which could be rebuilt.
        if name is None or (name == "rebuild_grid" and not COMPARISONS[self.operation.value].moves):
            return {}
        if is_mask(self.source.value):
            return {}
        return {name: getattr(self, name).value}

    def _show_controls(self) -> None:
        with self.view.changed.blocked():
            self.view.reset_choices()
        operation, view = self.operation.value, self.view.value
        for name, form in self.operations.items():
            form.visible = name == operation
        self._follow_view()
        own = self._own_settings()
        self.rebuild_grid.visible = "rebuild_grid" in own
        self.in_3d.visible = self._has_padding
        self._mask_row.visible = "mask" in own
        self._device_row.visible = "device" in own
        if "device" in own:
            self._device_finder.start(lambda progress: available_devices(), self._offer_devices)
        self.operations[operation].offer_only(OFFERED.get((operation, view), {}))

    def _follow_view(self) -> None:
        """Replace a showcase that the user has left alone by the one that suits the view."""
        if self._showcased is None:
            return
        for name, form in self.operations.items():
            before, after = showcase(name, self._showcased), showcase(name, self.view.value)
            # A box may hold text that is no number.
            with suppress(ValueError), form.changed.blocked():
                if before != after and all(form.controls[key].value == before[key] for key in before):
                    form.set(after)
        self._showcased = self.view.value

    @property
    def _has_padding(self) -> bool:
        return self.view.value == "modes" and self.operation.value != "resize"

    @property
    def _shows_padding(self) -> bool:
        return self._has_padding and self.in_3d.value

    @property
    def _takes_a_pass(self) -> bool:
        """Whether even one slice takes a pass over the whole output, and so needs the bar and Cancel."""
        return self.view.value == "counts" and COMPARISONS[self.operation.value].moves

    def _in_3d_changed(self) -> None:
        if not self._adjusting:
            self.attempt(self.apply)

    @property
    def previewing(self) -> bool:
        return self._shown is not None and not self._shown.whole

    def snapshot(self) -> Snapshot:
        form, view = self.operations[self.operation.value], self.view.value
        settings = {"operation": self.operation.value, **form.settings(), "view": view}
        settings |= {name: value for name, value in self._own_settings().items() if value is not None}
        return take_snapshots(self.viewer, self.source.value, form.operation, settings)[0]

    def snapshots(self) -> list[Snapshot]:
        return [self.snapshot()]

    def refresh(self, preview: bool) -> None:
        if preview:
            snapshot = self._at_crosshair()
            self.worker.cancel()
            if self._shows_padding:
                self.previewer.start(lambda progress: compute_padding(snapshot), self._show)
            elif self._takes_a_pass:
                self.previewer.cancel()
                self.run(partial(compute_panels, snapshot), self._show, (self.source.value,))
            else:
                self.previewer.start(partial(compute_panels, snapshot), self._show)

    def _at_crosshair(self) -> Snapshot:
        """Return a snapshot whose slice is the crosshair's. In 3-D, napari's sliders are left behind."""
        planes = find_widget(self.viewer, "Planes")
        if planes is not None and planes.in_3d.is_on and not self._shows_padding:
            planes.link.follow_now()
        return self.snapshot()

    def apply(self) -> None:
        if self._shows_padding:
            self.refresh(preview=True)
            return
        snapshot = self._at_crosshair()
        self.previewer.cancel()
        self.run(partial(apply_comparison, snapshot), self._show, (self.source.value,))

    def _show(self, panels: Panels) -> None:
        if panels.is_grid:
            self._show_grid(panels)
        else:
            with self.keeping_selection():
                self.grid.overlay(panels.results)
        self._shown = panels
        self._show_table(panels)
        self.say_with_notes("", panels.comparison.base.alerts)

    def _show_grid(self, panels: Panels) -> None:
        results = panels.results + panels.pictures(Screen.of(self.viewer).displayed)
        with self.keeping_selection():
            is_new = self.grid.show(results, panels.legend)
        if is_new:
            self.viewer.layers.selection.active = first = self.grid.layers[results[0].keywords["name"]]
            slice_through(self.viewer, first)

    def _turn_pictures(self) -> None:
        pictures = self._shown.pictures(Screen.of(self.viewer).displayed) if self._shown else []
        for result in pictures:
            if (layer := self.grid.layers[result.keywords["name"]]) in self.viewer.layers:
                result.add_to(self.viewer, layer)
        self.grid.fit()

    def layers_changed(self, event: Any = None) -> None:
        super().layers_changed(event)
        if self._shown and not self.grid.showing:
            self.later(self._clear_if_deleted)

    def layer_added(self, layer: Any) -> None:
        super().layer_added(layer)
        if is_mask(layer):
            self._offer_mask()
        # A duplicate of a cell, which has a parent, is meant to sit beside the others.
        is_newcomer = isinstance(layer, Image | Labels) and not (layer.source.parent or is_drawn_in_3d(layer))
        if self._shown and is_newcomer and not self._placing:
            self.later(self._make_way)

    def _make_way(self) -> None:
        """Put the grid away for a new volume, which would get a cell and could move the slider away."""
        self._take_down()
        if is_voxels(layer := active_layer(self.viewer)):
            self.layer_selected(layer)
            bring_into_view(self.viewer, layer)
            fit_view(self.viewer, layer)

    def _clear_if_deleted(self) -> None:
        if self._shown and not self.grid.showing:
            self._take_down()

    def _show_table(self, panels: Panels | None) -> None:
        scores = panels.scores if panels else None
        rows = panels.rows if panels and scores is None else []
        if panels:
            subject = "count with" if panels.comparison.count_limits else "what differs"
            self.table.set_headings((subject, *panels.comparison.headings))
        self.table.set_rows([(row.caption, *(f"{figure:.4g}" for figure in row.figures)) for row in rows])
        self.scores.show_scores(scores, panels.comparison.unit_of("difference") if panels else "")
        lines = []
        if panels and rows:
            lines = ["Over the whole volume." if panels.whole else "Over the slice shown at the last change."]
        if panels and panels.comparison.score and scores is None:
            lines.append(
                "Apply scores the whole scan and each organ." if rows else "Apply scores each organ."
            )
        set_text(self._caption, " ".join((*lines, *panels.comparison.notes)) if panels else "")

    def clear_layers(self) -> None:
        self.worker.cancel()
        self._take_down()

    def _take_down(self) -> None:
        self.previewer.cancel()
        self._shown = None
        with self.keeping_selection():
            self.grid.clear()
        self._show_table(None)

    def undocked(self) -> None:
        super().undocked()
        self.grid.leave_captions_to_napari()

    def drop_preview(self) -> None:
        self.previewer.cancel()
        if self._takes_a_pass:
            self.worker.cancel()
        if self.previewing:
            self._take_down()
