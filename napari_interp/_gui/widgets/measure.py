"""The Measure widget: a mask's labels, what a step did to them, their scores, and the rulers and regions."""

from functools import partial
from typing import Any

from napari_interp._core.arrays import Array
from napari_interp._gui.docks import find_widget, open_widget
from napari_interp._gui.forms.controls import LayerChoice
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.labels import item_holding
from napari_interp._gui.layers.new_mask import add_empty_mask
from napari_interp._gui.layers.pairing import scan_for, visits_of
from napari_interp._gui.layers.view import go_to_item
from napari_interp._gui.layers.volumes import is_image, is_mask
from napari_interp._gui.measuring.brush import BrushControls
from napari_interp._gui.measuring.exports import Exports
from napari_interp._gui.measuring.listing import LabelList
from napari_interp._gui.measuring.marks import MarksPanel
from napari_interp._gui.measuring.scores import ScoreControls
from napari_interp._gui.measuring.sheets import CHANGE, LABELS, SCORE, Sheet
from napari_interp._gui.measuring.tabulating import Tabulator
from napari_interp._gui.planes.layers import MistakesView, subject_layer
from napari_interp._gui.qt.layout import (
    SHORT_LABEL_PIXELS,
    choose_one,
    labelled,
    press_only,
    row,
)
from napari_interp._gui.session import id_of
from napari_interp._gui.widgets.dock import Dock

_VIEWS = {
    LABELS: "Each label's volume and intensity.",
    CHANGE: "What the last step did to each label.",
    SCORE: "Dice, Hausdorff and surface distances against a true mask, with the worst label first.",
}


class Measure(Dock):
    """Measures the newest mask on its own scan, until the user chooses others."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        choice = partial(LayerChoice, self.viewer)
        self.mask = choice(is_mask, label="mask", tooltip="The labels to measure, score and paint.")
        self.image = choice(is_image, "none", label="image", tooltip="Its values are measured. Any grid.")
        self.before = choice(is_mask, "its source", label="before", tooltip="The mask to compare with.")
        self.scores, self.list = ScoreControls(self), LabelList(self, self.go_to_row)
        self.layer_choices += [self.mask, self.image, self.before, self.scores.truth]
        self.brush, self.exports = BrushControls(self), Exports(self)
        self.marks = MarksPanel(self, self.exports.ask_for_curve)
        self.table, self.view = self.list.table, LABELS
        self.tabulator, self._finder = Tabulator(self), self.add_worker()
        self.title, self._is_image_chosen = self.tabulator.title, False
        self._lay_out()
        self._connect()
        self._restore()
        self.catch_up()

    def _restore(self) -> None:
        """Start from the session. Its view and its other layers count only if its mask is still there."""
        kept = dict(self.record.values)
        self._take_mask(self.mask.choices[-1] if self.mask.choices else None)
        self.kept.add_source("mask", self.mask, fitted=("image", "before", "truth"))
        offered = self.image.value
        self.kept.add({"image": self.image, "before": self.before})
        self.kept.add({"truth": self.scores.truth, "tolerance": self.scores.tolerance})
        self._is_image_chosen = self.image.value is not offered
        if kept.get("mask") == id_of(self.mask.value):
            self.show_view(kept["view"])

    def _lay_out(self) -> None:
        """The controls come before the table, so that they keep still as its messages come and go."""
        self._views = {
            view: self.action(view, _VIEWS[view], partial(self.show_view, view)) for view in _VIEWS
        }
        choose_one(self._views.values(), self.native)
        masks, self._image_row, self._before_row = (
            labelled(choice, SHORT_LABEL_PIXELS) for choice in (self.mask, self.image, self.before)
        )
        masks.append(self.action("New", "Start an empty mask on the scan, and paint it.", self.start_mask))
        masks.native.layout().setStretch(1, 1)
        self.body.extend([row(*self._views.values()), masks, self._image_row, self._before_row, self.scores])
        self.body.extend([self.list.chosen_row, self.brush, self.list.search_row])
        self.body.extend([self.title, self.tabulator.read_all])
        self.body.native.layout().addWidget(self.table)
        self.body.native.layout().setSpacing(4)
        self.finish(self.exports, self.marks, fills=self.table)

    def _connect(self) -> None:
        self.mask.changed.connect(self._mask_changed)
        self.image.native.activated.connect(self._keep_image)
        for control in (*self.layer_choices, self.scores.tolerance):
            control.changed.connect(self.tabulator.start_afresh)

    def undocked(self) -> None:
        super().undocked()
        self.brush.put_down()
        self.list.show(None)

    @property
    def sheet(self) -> Sheet | None:
        return self.list.sheet

    def show_view(self, view: str) -> None:
        was_other, self.view = view != self.view, view
        self.record.values["view"] = view
        press_only(self._views, view)
        self._image_row.visible, self._before_row.visible = view != SCORE, view == CHANGE
        self.scores.visible = view == SCORE
        if was_other:
            self.tabulator.start_afresh()
        else:
            self.tabulator.measure_soon()

    def show_labels(self) -> None:
        if self.view != LABELS:
            self.show_view(LABELS)

    def show_change(self, mask: Any) -> None:
        self._take_mask(mask)
        self.show_view(CHANGE)

    def start_mask(self) -> None:
        """Start a mask on the scan in sight, with one label, and take up the brush."""
        if not is_image(scan := subject_layer(self.viewer)):
            raise ValueError("there is no scan in sight to start a mask on; open or show one")
        self.show_labels()
        with self.changing_layers():
            add_empty_mask(self.viewer, scan)
        self.brush.take_up("paint")
        self.list.add_to(set())

    def _take_mask(self, mask: Any) -> None:
        if mask is not None:
            self.mask.value = mask
        self._mask_changed()
        self.tabulator.start_afresh()

    def _mask_changed(self) -> None:
        """Suit the other controls to a new mask. One that a step made starts on what that step did."""
        self._is_image_chosen, self.before.value = False, visits_of(self.viewer, self.mask.value).earlier_mask
        if self.before.value is not None or origins.plan_of(self.mask.value) is not None:
            self.show_view(CHANGE)
        else:
            self.show_view(SCORE if self.view == SCORE else LABELS)
        self._offer_image()
        self.scores.offer_truth()
        self.brush.follow_mask(self.mask.value)

    def _keep_image(self, place: int) -> None:
        self._is_image_chosen = True

    def _offer_image(self) -> None:
        if not self._is_image_chosen:
            mask = self.mask.value
            self.image.value = visits_of(self.viewer, mask).later or scan_for(self.viewer, mask)

    def layer_added(self, layer: Any) -> None:
        awaits_truth = self.view == SCORE and self.scores.truth.value is None
        if is_mask(layer) and awaits_truth and layer is not self.mask.value:
            self.scores.truth.value = layer
        elif is_mask(layer):
            self._take_mask(layer)
        elif is_image(layer):
            self._offer_image()

    def layer_removed(self, layer: Any) -> None:
        if is_image(layer):
            self._offer_image()
        if is_mask(layer) or is_image(layer):
            self.tabulator.start_afresh()

    def layer_edited(self, layer: Any) -> None:
        chosen = [choice.value for choice in self.layer_choices]
        if layer in chosen or (self.view == CHANGE and layer in map(origins.source_of, chosen)):
            self.tabulator.measure_soon()

    def go_to_row(self, place: int) -> None:
        """Choose a row's label for the brush, and go to it or, among scores, to its worst point."""
        if self.sheet is None:
            return
        entry, mask = self.sheet.entries[place], self.mask.value
        self.table.select(place)
        items = entry.items or ((item_holding(self.viewer, mask, entry.key),) if entry.key else ())
        for choice, item in zip((self.mask, self.image, self.scores.truth), items):
            go_to_item(self.viewer, choice.value, item)
        if find := entry.find:
            self._finder.start(lambda progress: find(), self._go_to)
        self.refresh_panes()
        if entry.key:
            self.list.choose(entry.key)
        else:
            self.brush.put_down()

    def _go_to(self, point: Array) -> None:
        # The scan's nearest slice could miss a voxel of a finer mask.
        open_widget(self.viewer, "Planes").go_to(point, snap=self.view != SCORE)

    def mistakes(self) -> MistakesView | None:
        return self.scores.mistakes(self.sheet, self.table.current)

    def refresh_panes(self) -> None:
        if (planes := find_widget(self.viewer, "Planes")) is not None:
            planes.measure_changed()
