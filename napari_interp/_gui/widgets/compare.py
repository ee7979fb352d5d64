"""The Compare modes widget."""

from typing import Any

from magicgui import widgets

from napari_interp._gui.forms.filter import FilterForm
from napari_interp._gui.forms.form import Form
from napari_interp._gui.forms.resize import ResizeForm
from napari_interp._gui.forms.warp import WarpForm
from napari_interp._gui.grid import LayerGrid
from napari_interp._gui.layout import set_text, text_label
from napari_interp._gui.looks import WARNING
from napari_interp._gui.panels import Panels, compute_panels
from napari_interp._gui.requests import Request
from napari_interp._gui.table import Table
from napari_interp._gui.view import Screen
from napari_interp._gui.widgets.operation import Operation, is_image
from napari_interp._recipes.options import COMPARE, SHOWCASE, compared

_VIEWS = {
    "warp": ("modes", "precision", "pytorch"),
    "resize": ("modes", "matrix", "pytorch"),
    "filter": ("modes", "matrix", "pytorch"),
}
_VARIED = {
    "warp": ("padding_mode", "align_corners"),
    "resize": ("align_corners", "coordinates"),
    "filter": ("padding_mode",),
}
"""What the view "modes" sets for itself."""


class CompareModes(Operation):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, is_image)
        self.grid = LayerGrid(self.viewer)
        self.operation = widgets.ComboBox(choices=list(_VIEWS), label="operation", tooltip="What to compare.")
        self.head.append(self.operation)
        self.own = Form(self.viewer, COMPARE)
        self.own.group(*COMPARE)
        self.add_form(self.own)
        self.table, self._caption = (
            Table(("", "largest", "RMS"), "Differences in the image's units, and shifts in those named."),
            text_label(),
        )
        self.body.extend([self.table.widget, self._caption])
        self.operations = {
            "warp": WarpForm(self.viewer, compared("warp"), compact=True),
            "resize": ResizeForm(self.viewer, compared("resize")),
            "filter": FilterForm(self.viewer, compared("filter")),
        }
        for name, form in self.operations.items():
            form.set(SHOWCASE[name])
            self.add_form(form)
        self._shown: Panels | None = None
        self.operation.changed.connect(self._choose_operation)
        self.own.controls["view"].changed.connect(self._choose_view, priority=1)
        self._choose_operation(announce=False)
        self._show_table(None)
        self.finish(self.action("Clear", "Remove these layers, and restore the view.", self.clear_layers))
        self.listen(self.viewer.canvas.events.size, self.grid.fit_captions)
        self.listen(self.viewer.dims.events.order, lambda event: self.later(self._turn_pictures))

    def _choose_operation(self, operation: str = "", announce: bool = True) -> None:
        for name, form in self.operations.items():
            form.visible = name == self.operation.value
        with self.own.changed.blocked():
            # magicgui resets a plain list of choices to the first one that it was given.
            self.own.controls["view"].choices = lambda _: _VIEWS[self.operation.value]
        self._choose_view()
        if announce:
            self.controls_changed()

    def _choose_view(self) -> None:
        operation, view = self.operation.value, self.own.controls["view"].value
        shown = {"pytorch": ("device",), "modes": ("rebuild_grid",) * (operation == "warp")}.get(view, ())
        self.own.switch(("device", "rebuild_grid"), shown)
        self.operations[operation].withhold(
            _VARIED[operation] if view == "modes" else ("method",) * (view == "matrix")
        )

    @property
    def previewing(self) -> bool:
        return self._shown is not None and not self._shown.whole

    def request(self) -> Request:
        settings = {
            "operation": self.operation.value,
            **self.operations[self.operation.value].settings(),
            **self.own.settings(),
        }
        return Request.of(self.viewer, self.source.value, "compare", settings)

    def refresh(self, preview: bool) -> None:
        if preview:
            request = self.request()
            self.worker.cancel()
            self.previewer.start(lambda progress: compute_panels(request, None), self._show)

    def apply(self) -> None:
        request = self.request()
        self.previewer.cancel()
        self.run(
            lambda progress: compute_panels(request, None if request.is_large else progress),
            self._show,
            (self.source.value,),
        )

    def _show(self, found: Panels) -> None:
        results = found.results + found.pictures(Screen.of(self.viewer).displayed)
        with self.in_passing():
            is_new = self.grid.show(results, found.comparison.columns, found.with_bar)
        if is_new:
            self.viewer.layers.selection.active = self.grid.layers[results[0].keywords["name"]]
        self._shown = found
        self._show_table(found)
        self.say(self.advice(found.comparison.base.alerts + found.comparison.base.hints), WARNING)

    def _turn_pictures(self) -> None:
        for result in self._shown.pictures(Screen.of(self.viewer).displayed) if self._shown else ():
            if (layer := self.grid.layers[result.keywords["name"]]) in self.viewer.layers:
                result.add_to(self.viewer, layer)
                self.viewer.fit_to_view(layers=[layer], margin=0.02)

    def layers_changed(self, event: Any = None) -> None:
        super().layers_changed(event)
        if self._shown and not self.grid.showing:
            self.later(self._clear_if_deleted)

    def _clear_if_deleted(self) -> None:
        if self._shown and not self.grid.showing:
            self._take_down()

    def _show_table(self, found: Panels | None) -> None:
        self.table.set_rows(
            [(row.name, f"{row.largest:.4g}", f"{row.rms:.4g}") for row in found.rows] if found else []
        )
        scope = (
            "Over the whole volume." if found and found.whole else "Over the slice shown at the last change."
        )
        set_text(self._caption, " ".join((scope, *found.comparison.notes)) if found else "")

    def clear_layers(self) -> None:
        self.worker.cancel()
        self._take_down()

    def _take_down(self) -> None:
        self.previewer.cancel()
        self._shown = None
        with self.in_passing():
            self.grid.clear()
        self._show_table(None)

    def drop_preview(self) -> None:
        self.previewer.cancel()
        if self.previewing:
            self._take_down()
