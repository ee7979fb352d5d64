"""A small read-only table that is as tall as its rows."""

from collections.abc import Collection, Sequence

from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QStyledItemDelegate, QTableWidgetItem

from napari_interp._gui.looks import WARNING

_ROW_PIXELS = 20


class Table:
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
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    def set_rows(self, rows: list[Sequence[str]], marked: Collection[int] = ()) -> None:
        self.rows, table = rows, self.widget.native
        table.blockSignals(True)
        table.setRowCount(len(rows))
        for place, cells in enumerate(rows):
            for column, text in enumerate(cells):
                item = QTableWidgetItem(text)
                side = Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
                item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
                if place in marked:
                    item.setForeground(QColor(WARNING))
                table.setItem(place, column, item)
        table.blockSignals(False)
        table.setFixedHeight(
            table.horizontalHeader().sizeHint().height() + _ROW_PIXELS * min(len(rows), self._most_rows) + 6
        )
        self.widget.visible = bool(rows)
