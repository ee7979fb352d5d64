"""Measure's table as a list of labels, with the controls that search, hide, name, recolour and add them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from magicgui import widgets
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QSizePolicy

from napari_interp._gui.layers import labels
from napari_interp._gui.layers.labels import LabelKey
from napari_interp._gui.layers.volumes import check_volume_layer
from napari_interp._gui.measuring.sheets import Sheet
from napari_interp._gui.measuring.styling import Style, styled
from napari_interp._gui.measuring.table import LabelView, Rows
from napari_interp._gui.qt.layout import row
from napari_interp._measure.rows import title_of
from napari_interp._spatial.description import Label

_SWATCH_PIXELS = 26


class LabelList:
    """Shows a sheet in the names, colours and ticks that the mask now has, and edits those."""

    def __init__(self, dock: Any, go_to_row: Callable[[int], None]) -> None:
        self._dock, self._viewer = dock, dock.viewer
        self._worker = dock.add_worker()
        self._measured: Sheet | None = None
        self._has_added = False
        self.sheet: Sheet | None = None
        """The sheet as it is on screen."""
        self.table = LabelView(
            lambda place: dock.attempt(partial(go_to_row, place)),
            lambda place, is_shown: dock.attempt(partial(self._show_rows, [place], is_shown)),
        )
        self.chosen_row, self.search_row = self._chosen_controls(), self._search_controls()

    def _chosen_controls(self) -> Any:
        dock = self._dock
        self.swatch = dock.action("", "Change the colour of the chosen label.", self._ask_for_colour)
        self.swatch.native.setAccessibleName("colour")
        self.swatch.native.setFixedWidth(_SWATCH_PIXELS)
        self.name = widgets.LineEdit(
            tooltip="The chosen label, which the brush paints. Type here to rename it."
        )
        self.name.native.editingFinished.connect(lambda: dock.attempt(self._take_name))
        self._named: LabelKey | None = None
        return row(self.swatch, self.name, dock.action("Add label", "Add a label to paint.", self.add))

    def _search_controls(self) -> Any:
        self.search = widgets.LineEdit(tooltip="List only the labels with these words or this value.")
        self.search.native.setPlaceholderText("search")
        self.search.native.setClearButtonEnabled(True)
        self.search.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.search.changed.connect(self.table.search)
        action = self._dock.action
        controls = row(
            self.search,
            action("Show all", "Show every label that is listed.", partial(self._show_listed, True)),
            action("Hide all", "Hide every label that is listed.", partial(self._show_listed, False)),
            action("Only this", "Hide all but the chosen label.", self._show_only_chosen),
        )
        controls.native.layout().setSpacing(3)
        controls.native.layout().setStretch(0, 1)
        return controls

    @property
    def _mask(self) -> Any:
        if self._dock.mask.value is None:
            raise ValueError("there is no mask; open one, or press New")
        check_volume_layer(self._dock.mask.value)
        return self._dock.mask.value

    def _keys(self) -> set[LabelKey]:
        return {entry.key for entry in self.sheet.entries if entry.key} if self.sheet else set()

    def _all_keys(self) -> set[LabelKey]:
        if self.sheet is None:
            raise ValueError(f"the labels of '{self._mask.name}' are not listed yet; measure them first")
        return self._keys()

    def show(self, measured: Sheet | None) -> None:
        self._measured = measured
        if measured is None:
            self._worker.cancel()
            self._show_styled(None)
        self.restyle()

    def restyle(self) -> None:
        """Follow the mask's names, colours and hidden labels, without measuring it again."""
        if (measured := self._measured) is not None:
            style = Style.of(self._mask)
            self._worker.start(lambda progress: styled(measured, style), self._show_styled)
        self.follow_chosen()

    def _show_styled(self, sheet: Sheet | None) -> None:
        # A new table starts at its top, unless it was opened to show a new label.
        scrolls, self.sheet = self.sheet is not None or self._has_added, sheet
        self.table.set_rows(sheet.rows if sheet else Rows())
        if sheet and sheet.lists_all:
            self._has_added = False
            self._select_chosen(scrolls=scrolls)
        self._dock.refresh_panes()

    def choose(self, key: LabelKey) -> None:
        """Give a label to the brush, and to napari's own."""
        mask = self._mask
        if not labels.can_hold(mask, key[0]):
            title = title_of(labels.label_at(mask, key))
            raise ValueError(
                f"{title} has the value {key[0]}, which {mask.dtype} cannot hold; add a new label"
            )
        mask.selected_label = key[0]
        self.follow_chosen()

    def _chosen(self) -> LabelKey:
        key = labels.chosen_key(self._viewer, self._mask)
        if not key[0]:
            raise ValueError("the background is chosen; click a label in the table")
        return key

    def follow_chosen(self) -> None:
        """Show the chosen label's name and colour. A name that is being typed for it is left alone."""
        mask = self._dock.mask.value
        key = None if mask is None else labels.chosen_key(self._viewer, mask)
        label = labels.label_at(mask, key) if key else Label(0)
        self.name.enabled = self.swatch.enabled = bool(label.value)
        self.name.native.setPlaceholderText(f"label {label.value}" if label.value else "no label")
        if key != self._named or not self.name.native.isModified():
            if self.name.value != label.name or self.name.native.isModified():
                self.name.value = label.name
            self._named = key
        colour = Style.of(mask).colours([label])[0] if label.value else "transparent"
        self.swatch.native.setStyleSheet(f"QPushButton {{ background: {colour} }}")

    def select_chosen(self) -> None:
        self.follow_chosen()
        if self.sheet:
            self._select_chosen(scrolls=True)

    def _select_chosen(self, *, scrolls: bool) -> None:
        assert self.sheet is not None
        key, current = labels.chosen_key(self._viewer, self._mask), self.table.current
        places = [place for place, entry in enumerate(self.sheet.entries) if entry.key == key]
        if current not in places:
            self.table.select(next(iter(places), None), scrolls=scrolls)

    def _take_name(self) -> None:
        if self.name.native.isModified() and self._named:
            self.name.native.setModified(False)
            label = replace(labels.label_at(self._mask, self._named), name=self.name.value.strip())
            labels.describe_label(self._viewer, self._mask, label, self._keys())

    def _ask_for_colour(self) -> None:
        label = labels.label_at(self._mask, self._chosen())
        now = QColor(Style.of(self._mask).colours([label])[0])
        colour = QColorDialog.getColor(now, self._dock.native.window(), f"The colour of {title_of(label)}")
        if colour.isValid():
            labels.describe_label(
                self._viewer, self._mask, replace(label, colour=colour.name()), self._keys()
            )

    def add(self) -> None:
        """Add a label, choose it, and offer its name for typing."""
        self._take_name()
        if self._dock.mask.value is None:
            self._dock.start_mask()
        else:
            self.add_to(self._all_keys())

    def add_to(self, present: set[LabelKey]) -> None:
        self.search.value, self._has_added = "", True
        self._dock.show_labels()
        self.choose(labels.add_label(self._viewer, self._mask, present))
        self.name.native.setFocus()
        self.name.native.selectAll()

    def _hide(self, hidden: Iterable[LabelKey]) -> None:
        labels.hide_labels(self._viewer, self._mask, set(hidden), self._keys())

    def _show_rows(self, places: Iterable[int], is_shown: bool) -> None:
        if self.sheet:
            keys = {key for place in places if (key := self.sheet.entries[place].key)}
            hidden = labels.hidden_labels(self._mask)
            self._hide(hidden - keys if is_shown else hidden | keys)

    def _show_listed(self, is_shown: bool) -> None:
        if is_shown and not self.search.value.strip():
            self._hide(())
        else:
            self._show_rows(self.table.listed, is_shown)

    def _show_only_chosen(self) -> None:
        self._hide(self._all_keys() - {self._chosen()})
