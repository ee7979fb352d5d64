"""The Compare modes widget."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from magicgui import widgets

from napari_interp._gui.controls import set_text, text_label
from napari_interp._gui.forms.filter import FilterForm
from napari_interp._gui.forms.form import Form
from napari_interp._gui.forms.resize import ResizeForm
from napari_interp._gui.forms.warp import WarpForm
from napari_interp._gui.grid import LayerGrid
from napari_interp._gui.looks import WARNING, colormap
from napari_interp._gui.placement import KEY
from napari_interp._gui.requests import Request, Result, check_slices
from napari_interp._gui.slices import SliceArray, remembering
from napari_interp._gui.table import Table
from napari_interp._gui.widgets.operation import Operation, is_image
from napari_interp._inspection.compare.panels import Comparison, Row
from napari_interp._kernels.arrays import Array, Box
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.calls import comparison_for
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


@dataclass(frozen=True, eq=False)
class _Computed:
    comparison: Comparison
    results: list[Result]
    rows: list[Row]
    whole: bool


class CompareModes(Operation):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, is_image)
        self.grid = LayerGrid(self.viewer)
        self.operation = widgets.ComboBox(choices=list(_VIEWS), label="operation", tooltip="What to compare.")
        self.head.append(self.operation)
        self.own = Form(self.viewer, COMPARE)
        self.own.group(*COMPARE)
        self.add_form(self.own)
        self.table, self._caption = Table(("", "largest", "RMS")), text_label()
        self.body.extend([self.table.widget, self._caption])
        self.operations = {
            "warp": WarpForm(self.viewer, compared("warp"), compact=True),
            "resize": ResizeForm(self.viewer, compared("resize")),
            "filter": FilterForm(self.viewer, compared("filter")),
        }
        for name, form in self.operations.items():
            form.set(SHOWCASE[name])
            self.add_form(form)
        self._sliced = False
        self.operation.changed.connect(self._choose_operation)
        self.own.controls["view"].changed.connect(self._choose_view, priority=1)
        self._choose_operation(announce=False)
        self._show_table(None)
        self.finish(self.action("Clear", "Remove these layers, and restore the view.", self.clear_layers))
        self.listen(self.viewer.canvas.events.size, self.grid.fit_captions)

    def _choose_operation(self, operation: str = "", announce: bool = True) -> None:
        for name, form in self.operations.items():
            form.visible = name == self.operation.value
        with self.own.changed.blocked():
            self.own.controls["view"].choices = _VIEWS[self.operation.value]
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
        return self.grid.showing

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
            self.previewer.start(lambda progress: _compute(request, None), self._show)

    def apply(self) -> None:
        request = self.request()
        self.previewer.cancel()
        self.run(
            lambda progress: _compute(request, None if request.is_large else progress),
            self._show,
            (self.source.value,),
        )

    def _show(self, found: _Computed) -> None:
        comparison = found.comparison
        with self.changing_layers():
            # Differences share one scale, and so do shares, so the last of each carries the bar.
            bars = {
                panel.name if panel.role == "distance" else panel.role: panel.name
                for panel in comparison.panels
                if panel.role != "result"
            }
            self.grid.show(found.results, comparison.columns, set(bars.values()))
        self._sliced = not found.whole
        self._show_table(found)
        self.say(" ".join(comparison.base.alerts + comparison.base.hints), WARNING)

    def _show_table(self, found: _Computed | None) -> None:
        self.table.set_rows(
            [(row.name, f"{row.largest:.4g}", f"{row.rms:.4g}") for row in found.rows] if found else []
        )
        scope = (
            "Over the whole volume." if found and found.whole else "Over the slice shown at the last change."
        )
        set_text(self._caption, " ".join((scope, *found.comparison.notes)) if found else "")

    def clear_layers(self) -> None:
        for worker in self.workers:
            worker.cancel()
        with self.changing_layers():
            self.grid.clear()
        self._show_table(None)

    def drop_preview(self) -> None:
        self.previewer.cancel()
        if self._sliced:
            self._sliced = False
            self.clear_layers()


def _compute(request: Request, progress: Progress | None) -> _Computed:
    """The whole volume if there is a `progress` to report to, or else the slice on screen."""
    comparison = comparison_for(request.volume, request.settings)
    base = comparison.base
    if progress:
        arrays: dict[str, Any] = comparison.compute(progress=progress)
        values = arrays
    else:
        check_slices(base)
        compute = remembering(lambda box: comparison.compute(box[-3:], box[:-3]))
        values = compute(request.screen_box(base))

        def sliced(name: str) -> SliceArray:
            def one(box: Box) -> Array:
                return compute(box)[name]

            return SliceArray(base.shape, values[name].dtype, one, request.in_3d)

        arrays = {name: sliced(name) for name in values}
    limits, results = comparison.limits(values), []
    first = request.result(base, None, values[comparison.panels[0].name])
    for panel in comparison.panels:
        look = (
            {}
            if panel.role == "result"
            else {"contrast_limits": limits[panel.name], "colormap": colormap(panel.role), "gamma": 1}
        )
        own = first.keywords["metadata"][KEY] | {"probeable": panel.plan is not None}
        keywords = first.keywords | look | {"name": panel.name, "metadata": {KEY: own}}
        results.append(
            Result(arrays[panel.name], keywords, "image", replace(first.origin, plan=panel.plan)).transient()
        )
    results += [
        _picture(first, name, picture, base.geometry.shape) for name, picture in comparison.pictures.items()
    ]
    return _Computed(comparison, results, comparison.table(values), bool(progress))


def _picture(beside: Result, name: str, picture: Array, shape: tuple[int, ...]) -> Result:
    """A flat RGB layer, stretched over the volume so that it fills its cell under the shared camera."""
    scale, translate = (np.array(beside.keywords[key][-2:]) for key in ("scale", "translate"))
    pixel = scale * shape[-2:] / picture.shape[:2]
    keywords = {
        "name": name,
        "rgb": True,
        "scale": tuple(pixel),
        "translate": tuple(translate + (pixel - scale) / 2),
        "affine": np.eye(3),
        "units": beside.keywords["units"][-2:],
        "metadata": {KEY: {}},
    }
    return Result(picture, keywords, "image", replace(beside.origin, plan=None)).transient()
