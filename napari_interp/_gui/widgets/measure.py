"""The Measure widget: the table of labels, what a step did to them, and the rulers and regions."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._core.errors import error_text
from napari_interp._gui.docks import open_widget
from napari_interp._gui.forms.controls import LayerChoice
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.meaning import unit_of
from napari_interp._gui.layers.pairing import scan_for
from napari_interp._gui.layers.view import go_to_item
from napari_interp._gui.layers.volumes import data_of, is_image, is_mask
from napari_interp._gui.measuring.marks import MarksPanel
from napari_interp._gui.measuring.sheets import Request, Sheet, change_request, labels_request
from napari_interp._gui.measuring.table import LabelView, Rows
from napari_interp._gui.qt.events import is_covered, when_painted
from napari_interp._gui.qt.layout import choose_one, labelled, row, set_text, text_label
from napari_interp._gui.qt.saving import ask_where_to_save
from napari_interp._gui.widgets.dock import CONTENT_EVENTS, Dock
from napari_interp._measure.inside import point_inside
from napari_interp._recipes.spreadsheet import write_table

_REST_MS = 150
"""How long a mask must rest before it is measured, since a stroke of paint changes it many times."""
_NO_MASK = "Open a mask, or add a Labels layer and paint one, to list its labels here."
_LAZY = "These layers are read on demand, and a table needs every voxel."
_ASSUMED_HU = "HU is assumed, as the file names no unit."


class Measure(Dock):
    """Measures the newest mask on its own scan, until the user chooses others."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        choice = partial(LayerChoice, self.viewer)
        self.mask = choice(is_mask, label="mask", tooltip="The labels to measure.")
        self.image = choice(is_image, "none", label="image", tooltip="Its values are measured. Any grid.")
        self.before = choice(is_mask, "its source", label="before", tooltip="The mask to compare with.")
        self.layer_choices += [self.mask, self.image, self.before]
        self._before_row = labelled(self.before)
        views = (
            self.action("Labels", "Each label's volume and intensity.", self._measure_soon),
            self.action("What did it change?", "What the last step did to each label.", self._measure_soon),
        )
        self._labels_view, self._change_view = views
        choose_one(views, self.native)
        self._save = self.action("Save CSV…", "Write the table, unrounded.", self._ask_to_save_table)
        self._read_all = self.action("Read them, and measure", _LAZY, partial(self._measure, unasked=False))
        self.title, self.table = text_label(), LabelView(self.go_to_row)
        self.sheet: Sheet | None = None
        self.marks = MarksPanel(self, self._ask_to_save_curve)
        self._finder, self._saver = self.add_worker(), self.add_worker()
        self._is_image_chosen, self._is_stale = False, True
        self._slice: tuple[Any, ...] = ()
        self._rest = self.add_timer(self._measure)
        heads = labelled(self.mask), labelled(self.image), row(*views, self._save), self._before_row
        self.body.extend([*heads, self.title, self._read_all])
        self.body.native.layout().addWidget(self.table)
        self.finish(self.marks, fills=self.table)
        self._connect()
        self._take_mask(self.mask.choices[-1] if self.mask.choices else None)
        self.kept.add_source("mask", self.mask, fitted=("image", "before"))
        offered = self.image.value
        self.kept.add({"image": self.image, "before": self.before})
        self._is_image_chosen = self.image.value is not offered
        self.catch_up()

    def _connect(self) -> None:
        self.mask.changed.connect(self._mask_changed)
        self.image.native.activated.connect(self._keep_image)
        for choice in self.layer_choices:
            choice.changed.connect(self._start_afresh)
        self.listen(self.viewer.layers.events, self._follow_layer)
        when_painted(self.native, self._came_into_sight)

    @property
    def shows_change(self) -> bool:
        return bool(self._change_view.native.isChecked())

    def show_change(self, mask: Any) -> None:
        self._take_mask(mask)
        self._change_view.native.click()

    def _take_mask(self, mask: Any) -> None:
        if mask is not None:
            self.mask.value = mask
        self._mask_changed()
        self._start_afresh()

    def _mask_changed(self) -> None:
        """Suit the other controls to a new mask. One that a step made starts on what that step did."""
        self._is_image_chosen, self.before.value = False, None
        view = self._labels_view if origins.plan_of(self.mask.value) is None else self._change_view
        view.native.setChecked(True)
        self._offer_image()

    def _keep_image(self, place: int) -> None:
        self._is_image_chosen = True

    def _offer_image(self) -> None:
        if not self._is_image_chosen:
            self.image.value = scan_for(self.viewer, self.mask.value)

    def layer_added(self, layer: Any) -> None:
        if is_mask(layer):
            self._take_mask(layer)
        elif is_image(layer):
            self._offer_image()

    def layer_removed(self, layer: Any) -> None:
        if is_image(layer):
            self._offer_image()
        if is_mask(layer) or is_image(layer):
            self._start_afresh()

    def _follow_layer(self, event: Any) -> None:
        if event.type in CONTENT_EVENTS or (event.type == "colormap" and event.sources[0] is self.mask.value):
            self.layer_edited(event.sources[0])
        elif event.type == "set_data" and event.sources[0] is self.mask.value:
            # All that tells of an undone stroke is that the same slice is shown again.
            before, self._slice = self._slice, self._slice_on_screen()
            if before == self._slice and isinstance(data_of(self.mask.value), np.ndarray):
                self._measure_soon()

    def _slice_on_screen(self) -> tuple[Any, ...]:
        return self.viewer.dims.point, self.viewer.dims.order, self.viewer.dims.ndisplay

    def layer_edited(self, layer: Any) -> None:
        chosen = [choice.value for choice in self.layer_choices]
        if layer in chosen or (self.shows_change and layer in map(origins.source_of, chosen)):
            self._measure_soon()

    def _start_afresh(self) -> None:
        """Clear the table and measure again, so that no old figures stand under other layers' names."""
        self._show_sheet(None)
        self._measure_soon()

    def _measure_soon(self) -> None:
        self.worker.cancel()
        self._is_stale, self._before_row.visible = True, self.shows_change
        self._rest.start(_REST_MS)

    def _came_into_sight(self) -> None:
        if self._is_stale and not self._rest.isActive():
            self._rest.start(0)

    def _request(self) -> Request:
        if self.shows_change:
            return change_request(self.viewer, self.mask.value, self.image.value, self.before.value)
        return labels_request(self.mask.value, self.image.value)

    def _measure(self, unasked: bool = True) -> None:
        if is_covered(self.native):
            return
        self._is_stale, self._slice = False, self._slice_on_screen()
        try:
            request = None if self.mask.value is None else self._request()
        except ValueError as error:
            self._show_sheet(None, f"{error_text(error)}.")
            return
        if request is None:
            self._show_sheet(None, _NO_MASK)
        elif request.is_lazy and unasked:
            self._show_sheet(None, _LAZY)
            self._read_all.visible = True
        else:
            self.run(request.make, self._show_sheet, [choice.value for choice in self.layer_choices])

    def _show_sheet(self, sheet: Sheet | None, instead: str = "") -> None:
        self.sheet, self._read_all.visible = sheet, False
        self._save.enabled = sheet is not None
        self.table.set_rows(sheet.rows if sheet else Rows())
        is_assumed = self.image.value is not None and unit_of(self.image.value)[1]
        set_text(self.title, sheet.title if sheet else instead)
        self.say(" ".join(sheet.notes) if sheet else "", WARNING)
        if sheet and not sheet.notes and is_assumed:
            self.say(_ASSUMED_HU)

    def go_to_row(self, place: int) -> None:
        if (sheet := self.sheet) is None:
            return
        pairing = sheet.pairings[place]

        def go(point: Any) -> None:
            for choice, item in ((self.mask, pairing.mask), (self.image, pairing.image)):
                go_to_item(self.viewer, choice.value, item)
            open_widget(self.viewer, "Planes").go_to(point)

        self._finder.start(
            lambda progress: point_inside(sheet.masks[place], sheet.labels[place], at=pairing.mask), go
        )

    def _ask(self, name: str, save: Callable[[Path], None]) -> None:
        if path := ask_where_to_save(self.native, "Save as CSV", name):
            save(path)

    def _ask_to_save_table(self) -> None:
        self._ask("changes.csv" if self.shows_change else "labels.csv", self.save_table)

    def _ask_to_save_curve(self) -> None:
        self._ask("curve.csv", self.save_curve)

    def save_table(self, path: Path) -> None:
        """Write the table as CSV, with its rows in the order in which they are sorted on screen."""
        if self.sheet is None:
            raise ValueError("there is no table to save; choose a mask")
        self._write(self.sheet.saved.iloc[self.table.order], path)

    def save_curve(self, path: Path) -> None:
        if (curve := self.marks.plot.plotted) is None:
            raise ValueError("there is no curve to save; draw a ruler")
        self._write(curve.as_table(), path)

    def _write(self, frame: Any, path: Path) -> None:
        self._saver.start(lambda progress: write_table(frame, path), lambda _: self.say(f"Saved {path}."))
