"""The scores of the interpolators, in Compare modes."""

from typing import Any

from magicgui import widgets

from napari_interp._explain.compare.scores import MEASURES, interpolators_of, readable_rows
from napari_interp._gui.qt.layout import Column, set_text, text_label
from napari_interp._gui.qt.readouts import Table


class Scores(Column):
    """A row for each organ and a column for each interpolator. A dock has room for one measure at a time."""

    def __init__(self) -> None:
        self._scores: Any = None
        self._unit = ""
        self.measure = widgets.ComboBox(choices=self._measures, tooltip="What the table shows.")
        self.table = Table(("",), "The best of each row is green.", most_rows=8)
        # Five columns of numbers must leave room for the organs' names.
        self.table.widget.native.setStyleSheet("* { font-size: 10px } QHeaderView::section { padding: 0 }")
        self._meaning = text_label()
        super().__init__(self.measure, self.table.widget, self._meaning, visible=False)
        self.measure.changed.connect(self._fill)

    def _measures(self, _: Any) -> list[tuple[str, str]]:
        found = () if self._scores is None else self._scores["measure"].unique()
        return [(MEASURES[name].heading(self._unit), name) for name in found]

    def show_scores(self, scores: Any, unit: str) -> None:
        """Show a table of scores, or with None hide it. The chosen measure is kept for the next Apply."""
        self.visible = scores is not None
        if scores is not None:
            self._scores, self._unit = scores, unit
            with self.measure.changed.blocked():
                self.measure.reset_choices()
            self._fill()

    def _fill(self) -> None:
        names, rows = interpolators_of(self._scores), readable_rows(self._scores, self.measure.value)
        self.table.set_headings(["", *(name.replace(" ", "\n") for name in names)])
        self.table.set_rows([cells for cells, _ in rows])
        for place, (_, best) in enumerate(rows):
            for name in best:
                self.table.emphasise(place, 1 + names.index(name))
        set_text(self._meaning, MEASURES[self.measure.value].meaning)
