"""A sortable table with a row for each label. It formats only the cells in sight, so any length is quick."""

import html
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QSize, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_interp._gui.layers.colours import WARNING

_ROW_PIXELS = 20
_MOST_NAME_PIXELS = 135
_Role = Qt.ItemDataRole


@dataclass(frozen=True)
class Heading:
    """How one column is shown."""

    column: str
    """The column's name in the frame."""
    title: str
    tooltip: str
    format: Callable[[float], str]


@dataclass(frozen=True, eq=False)
class Rows:
    """What the table shows. Names are the first column. Colours and marks follow the frame's rows."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    headings: Sequence[Heading] = ()
    colours: Sequence[str] = ()
    marked: Sequence[Sequence[str]] = ()
    """The columns that are shown in amber."""
    order: Sequence[int] = ()
    """How the rows start out, if not as in the frame."""


class _Model(QAbstractTableModel):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.rows = Rows()
        self.order: list[int] = []

    def set_rows(self, rows: Rows) -> None:
        self.beginResetModel()
        self.rows, self.order = rows, list(rows.order or range(len(rows.frame)))
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.order)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.rows.headings)

    def headerData(self, section: int, orientation: Any, role: Any = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= self.columnCount():
            return None
        heading = self.rows.headings[section]
        return {_Role.DisplayRole: heading.title, _Role.ToolTipRole: _as_text(heading.tooltip)}.get(role)

    def data(self, index: Any, role: Any = _Role.DisplayRole) -> Any:
        row = self.order[index.row()]
        heading = self.rows.headings[index.column()]
        is_name = index.column() == 0
        if role == _Role.DisplayRole:
            value = self.rows.frame[heading.column].iat[row]
            if is_name:
                return value
            return "" if math.isnan(value) else heading.format(float(value))
        if role == _Role.ToolTipRole and is_name:
            return _as_text(f"{self.data(index)} (label {self.rows.frame['label'].iat[row]})")
        if role == _Role.DecorationRole and is_name:
            return QColor(self.rows.colours[row])
        if role == _Role.ForegroundRole and self.rows.marked and heading.column in self.rows.marked[row]:
            return QColor(WARNING)
        if role == _Role.TextAlignmentRole and not is_name:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < self.columnCount():
            values = self.rows.frame[self.rows.headings[column].column].reset_index(drop=True)
            keys = values.str.casefold() if column == 0 else values
            self.beginResetModel()
            ascending = order == Qt.SortOrder.AscendingOrder
            self.order = keys.sort_values(ascending=ascending, kind="stable").index.tolist()
            self.endResetModel()


def _as_text(tooltip: str) -> str:
    """Escape a tooltip, since Qt would take a name that looks like markup for markup."""
    return f"<p>{html.escape(tooltip)}</p>"


class LabelView(QTableView):
    """The table on screen. `chosen` is told the frame's row that was clicked, or reached by a key."""

    def __init__(self, chosen: Callable[[int], None]) -> None:
        super().__init__()
        self._model, self._chosen = _Model(self), chosen
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setWordWrap(False)
        self.setIconSize(QSize(9, 12))
        # Left and right are told at the end of a name.
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setMinimumHeight(7 * _ROW_PIXELS)
        self.setStyleSheet(
            "QTableView { font-size: 11px } QHeaderView::section { font-size: 11px; padding: 1px }"
        )
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(_ROW_PIXELS)
        self.verticalHeader().setDefaultSectionSize(_ROW_PIXELS)
        self.horizontalHeader().setMinimumSectionSize(24)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.horizontalHeader().setHighlightSections(False)
        self._names_pixels = 0
        self.clicked.connect(self._choose)

    def _fit_names(self) -> None:
        """Give names the spare width. Columns that do not fit scroll, since a cut -80 would read -8."""
        spare = self.viewport().width()
        for column in range(1, self._model.columnCount()):
            if spare - self.columnWidth(column) < self._names_pixels:
                break
            spare -= self.columnWidth(column)
        self.setColumnWidth(0, spare)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit_names()

    def _choose(self, index: Any) -> None:
        if index.isValid():
            self._chosen(self._model.order[index.row()])

    def keyPressEvent(self, event: Any) -> None:
        before = self.currentIndex().row()
        super().keyPressEvent(event)
        if self.currentIndex().row() != before:
            self._choose(self.currentIndex())

    @property
    def order(self) -> list[int]:
        """The rows of the frame, as they are sorted on screen."""
        return self._model.order

    def set_rows(self, rows: Rows) -> None:
        """Show new rows. With the same columns, as after painting, the sorting and the place stay."""
        header = self.horizontalHeader()
        scrolled = self.verticalScrollBar().value()
        is_same = [one.column for one in rows.headings] == [one.column for one in self._model.rows.headings]
        self._model.set_rows(rows)
        if is_same:
            self._model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        else:
            header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        for column, heading in enumerate(rows.headings[1:], 1):
            title = max(map(self.fontMetrics().horizontalAdvance, heading.title.splitlines())) + 8
            header.resizeSection(column, max(self.sizeHintForColumn(column), title))
        self._names_pixels = min(self.sizeHintForColumn(0), _MOST_NAME_PIXELS) if rows.headings else 0
        self._fit_names()
        self.verticalScrollBar().setValue(scrolled if is_same else 0)
        self.setVisible(len(rows.frame) > 0)
