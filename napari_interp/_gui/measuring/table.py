"""A sortable table with a row for each label. It formats only the cells in sight, so any length is quick."""

import html
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QItemSelectionModel, QSize, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_interp._gui.layers.colours import WARNING

_ROW_PIXELS = 20
_MOST_NAME_PIXELS = 135
_EMPTY = "#8a919c"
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
    shown: Sequence[bool | None] = ()
    """Whether each row's label is ticked. A row with None has no box."""
    keys: Sequence[Hashable] = ()
    """What tells a row from the others, so that it stays chosen when the rows are renewed."""
    first_empty: float = math.inf
    """From this row on, labels have no voxel."""


def _plain(text: str) -> str:
    return text.casefold().replace("_", " ")


class _Model(QAbstractTableModel):
    def __init__(self, parent: Any, ticked: Callable[[int, bool], None]) -> None:
        super().__init__(parent)
        self.rows, self._ticked = Rows(), ticked
        self.order: list[int] = []
        self.listed: list[int] = []
        """The rows that the search has found, in order."""

    def arrange(self, rows: Rows, sorting: tuple[int, Any], search: str) -> None:
        """List the rows that have the words of the search, by a column or else in their own order."""
        self.beginResetModel()
        self.rows, self.order = rows, list(rows.order or range(len(rows.frame)))
        column, direction = sorting
        if 0 <= column < self.columnCount():
            values = rows.frame[rows.headings[column].column].reset_index(drop=True)
            keys = values.str.casefold() if column == 0 else values
            ascending = direction == Qt.SortOrder.AscendingOrder
            self.order = keys.sort_values(ascending=ascending, kind="stable").index.tolist()
        self.listed = self._found(_plain(search).split())
        self.endResetModel()

    def _found(self, words: list[str]) -> list[int]:
        if not (words and self.order):
            return self.order
        names, values = (self.rows.frame[column].tolist() for column in ("name", "label"))
        return [
            row
            for row in self.order
            if all(word in _plain(names[row]) or word == str(values[row]) for word in words)
        ]

    def rowCount(self, parent: Any = None) -> int:
        return len(self.listed)

    def flags(self, index: Any) -> Any:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsUserCheckable if index.column() == 0 else flags

    def setData(self, index: Any, value: Any, role: Any = _Role.EditRole) -> bool:
        """Pass a click on a box along. Its tick changes once the layer has."""
        row = self.listed[index.row()]
        self._ticked(row, not self.rows.shown[row])
        return True

    def columnCount(self, parent: Any = None) -> int:
        return len(self.rows.headings)

    def headerData(self, section: int, orientation: Any, role: Any = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= self.columnCount():
            return None
        heading = self.rows.headings[section]
        return {_Role.DisplayRole: heading.title, _Role.ToolTipRole: _as_text(heading.tooltip)}.get(role)

    def data(self, index: Any, role: Any = _Role.DisplayRole) -> Any:
        row = self.listed[index.row()]
        heading = self.rows.headings[index.column()]
        is_name = index.column() == 0
        if role == _Role.DisplayRole:
            value = self.rows.frame[heading.column].iat[row]
            if is_name:
                return value
            return "" if math.isnan(value) else heading.format(float(value))
        if role == _Role.ToolTipRole and is_name:
            ending = ", which has no voxel" if row >= self.rows.first_empty else ""
            return _as_text(f"{self.data(index)} (label {self.rows.frame['label'].iat[row]}{ending})")
        if role == _Role.CheckStateRole and is_name and self.rows.shown[row] is not None:
            return Qt.CheckState.Checked if self.rows.shown[row] else Qt.CheckState.Unchecked
        if role == _Role.ForegroundRole and row >= self.rows.first_empty:
            return QColor(_EMPTY)
        if role == _Role.DecorationRole and is_name:
            return QColor(self.rows.colours[row])
        if role == _Role.ForegroundRole and self.rows.marked and heading.column in self.rows.marked[row]:
            return QColor(WARNING)
        if role == _Role.TextAlignmentRole and not is_name:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None


def _as_text(tooltip: str) -> str:
    """Escape a tooltip, since Qt would take a name that looks like markup for markup."""
    return f"<p>{html.escape(tooltip)}</p>"


class LabelView(QTableView):
    """The table on screen. Rows are always named by their places in the frame.

    `chosen` is told the row that was clicked, or reached by a key, and `ticked` one whose box was clicked.
    """

    def __init__(self, chosen: Callable[[int], None], ticked: Callable[[int, bool], None]) -> None:
        super().__init__()
        self._model, self._chosen, self._ticked = _Model(self, self._tick), chosen, ticked
        self._search, self._has_just_ticked = "", False
        self.current: int | None = None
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
            f"QTableView::indicator:unchecked {{ border: 1px solid {_EMPTY}; width: 10px; height: 10px }}"
        )
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(_ROW_PIXELS)
        self.verticalHeader().setDefaultSectionSize(_ROW_PIXELS)
        self.horizontalHeader().setMinimumSectionSize(24)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.horizontalHeader().sortIndicatorChanged.connect(self._sort)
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
        """Tell of a click on a row. One on its box only hides or shows it."""
        has_ticked, self._has_just_ticked = self._has_just_ticked, False
        if has_ticked:
            self.select(self.current)
        elif index.isValid():
            self.current = self._model.listed[index.row()]
            self._chosen(self.current)

    def _tick(self, row: int, is_shown: bool) -> None:
        self._has_just_ticked = True
        self._ticked(row, is_shown)

    def mousePressEvent(self, event: Any) -> None:
        self._has_just_ticked = False
        super().mousePressEvent(event)

    def keyPressEvent(self, event: Any) -> None:
        before = self.currentIndex().row()
        super().keyPressEvent(event)
        self._has_just_ticked = False
        if self.currentIndex().row() != before:
            self._choose(self.currentIndex())

    @property
    def order(self) -> list[int]:
        """The rows of the frame, as they are sorted on screen."""
        return self._model.order

    @property
    def listed(self) -> list[int]:
        """Those of them that the search has found."""
        return self._model.listed

    def search(self, text: str) -> None:
        self._search = text
        self._arrange(self._model.rows)

    def select(self, row: int | None, *, scrolls: bool = False) -> None:
        self.current = row
        if row is None or row not in self.listed:
            self.selectionModel().clear()
            return
        index, flags = self._model.index(self.listed.index(row), 0), QItemSelectionModel.SelectionFlag
        self.setAutoScroll(scrolls)
        self.selectionModel().setCurrentIndex(index, flags.ClearAndSelect | flags.Rows)
        self.setAutoScroll(True)
        if scrolls:
            self.scrollTo(index)

    def _sort(self, column: int, direction: Any) -> None:
        self._arrange(self._model.rows)

    def _arrange(self, rows: Rows) -> None:
        header, old = self.horizontalHeader(), self._model.rows
        key = None if self.current is None else old.keys[self.current]
        self._model.arrange(rows, (header.sortIndicatorSection(), header.sortIndicatorOrder()), self._search)
        self.select(rows.keys.index(key) if key in rows.keys else None)

    def set_rows(self, rows: Rows) -> None:
        """Show new rows. With the same columns, as after painting, the sorting and the place stay."""
        header = self.horizontalHeader()
        scrolled = self.verticalScrollBar().value()
        is_same = [one.column for one in rows.headings] == [one.column for one in self._model.rows.headings]
        if not is_same:
            header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self._arrange(rows)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        for column, heading in enumerate(rows.headings[1:], 1):
            title = max(map(self.fontMetrics().horizontalAdvance, heading.title.splitlines())) + 8
            header.resizeSection(column, max(self.sizeHintForColumn(column), title))
        self._names_pixels = min(self.sizeHintForColumn(0), _MOST_NAME_PIXELS) if rows.headings else 0
        self._fit_names()
        self.verticalScrollBar().setValue(scrolled if is_same else 0)
        self.setVisible(len(rows.frame) > 0)
