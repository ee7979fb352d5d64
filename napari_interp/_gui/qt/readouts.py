"""Read-only text for a narrow dock: a table as tall as its rows, and a report of indented lines."""

from collections.abc import Collection, Sequence
from typing import Any

from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QTextBlockFormat
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy, QStyledItemDelegate, QTableWidgetItem

from napari_interp._gui.layers.colours import WARNING

_ROW_PIXELS = 20
_BEST = "#56d364"


class Table:
    """Rows of text. Its `widget` goes into a container, and hides while there are no rows."""

    def __init__(self, headings: Sequence[str], tooltip: str, most_rows: int = 12) -> None:
        self.widget = widgets.Table(value={"data": [], "columns": headings, "index": []}, tooltip=tooltip)
        self._most_rows = most_rows
        self.rows: list[Sequence[str]] = []
        table = self.widget.native
        table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        # magicgui's own delegate would format the numbers again.
        table.setItemDelegate(QStyledItemDelegate(table))
        table.verticalHeader().hide()
        table.verticalHeader().setMinimumSectionSize(_ROW_PIXELS)
        table.verticalHeader().setDefaultSectionSize(_ROW_PIXELS)
        self._fit_columns()

    def _fit_columns(self) -> None:
        header = self.widget.native.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    def set_headings(self, headings: Sequence[str]) -> None:
        """Replace the headings, of which there may be more or fewer than before."""
        self.widget.native.setColumnCount(len(headings))
        self.widget.native.setHorizontalHeaderLabels(headings)

    def emphasise(self, place: int, column: int) -> None:
        """Make one cell stand out as the best of its row."""
        item = self.widget.native.item(place, column)
        font = item.font()
        font.setBold(True)
        item.setFont(font)
        item.setForeground(QColor(_BEST))

    def set_rows(self, rows: list[Sequence[str]], marked: Collection[int] = ()) -> None:
        self.rows, table = rows, self.widget.native
        table.blockSignals(True)
        # Qt would measure a whole column again for each cell that is set.
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        table.setRowCount(len(rows))
        for place, cells in enumerate(rows):
            for column, text in enumerate(cells):
                item = QTableWidgetItem(text)
                side = Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
                item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
                if place in marked:
                    item.setForeground(QColor(WARNING))
                table.setItem(place, column, item)
        self._fit_columns()
        table.blockSignals(False)
        table.setFixedHeight(
            table.horizontalHeader().sizeHint().height() + _ROW_PIXELS * min(len(rows), self._most_rows) + 6
        )
        self.widget.visible = bool(rows)


_PIXELS_PER_SPACE = 4


def report_box(tooltip: str) -> Any:
    box = widgets.TextEdit(tooltip=tooltip, visible=False)
    box.read_only = True
    box.native.setMinimumHeight(220)
    policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
    policy.setVerticalStretch(255)
    box.native.setSizePolicy(policy)
    return box


def set_report(box: Any, text: str) -> None:
    """Show plain text in a report box. A line that wraps keeps its indent."""
    box.native.clear()
    cursor = box.native.textCursor()
    for place, line in enumerate(text.splitlines()):
        indent, look = len(line) - len(line.lstrip()), QTextBlockFormat()
        look.setLeftMargin(_PIXELS_PER_SPACE * indent)
        look.setTopMargin(2 if indent else 6)
        (cursor.insertBlock if place else cursor.setBlockFormat)(look)
        cursor.insertText(line.lstrip())
    box.native.setTextCursor(type(cursor)(box.native.document()))
    box.visible = bool(text)
