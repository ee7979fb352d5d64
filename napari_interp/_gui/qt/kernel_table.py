"""A 3-D kernel as a table: its slices lie side by side, as coloured grids of numbers."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QTableView

from napari_interp._core.arrays import Array, Shape

Role = Qt.ItemDataRole
_HEAD_ROWS = 2
"""The slices' titles, and the columns' names under them."""
_ROW_PIXELS, _DIGIT_PIXELS, _GAP_PIXELS, _TITLE_PIXELS = 18, 6, 5, 54
_MOST_ROWS = 19


class _Weights(QAbstractTableModel):
    """Qt asks only for the cells in sight, so a wide kernel costs no more than a small one."""

    def __init__(self, edited: Callable[[Shape, str], None]) -> None:
        super().__init__()
        self.weights: Array = np.zeros((1, 1, 1))
        self.places: Sequence[Sequence[str]] = [[""]] * 3
        self.is_editable, self._edited = False, edited

    def rowCount(self, parent: Any = None) -> int:
        return _HEAD_ROWS + self.weights.shape[1]

    def columnCount(self, parent: Any = None) -> int:
        return len(self.weights) * (self.weights.shape[2] + 1) - 1

    def _tap(self, index: Any) -> Shape:
        """Return a cell's slice, row and column. A heading has a negative row, and a gap the column -1."""
        depth, column = divmod(index.column() + 1, self.weights.shape[2] + 1)
        return depth, index.row() - _HEAD_ROWS, column - 1

    def flags(self, index: Any) -> Any:
        _, row, column = self._tap(index)
        if column < 0:
            return Qt.ItemFlag.NoItemFlags
        can_edit = self.is_editable and row >= 0
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable if can_edit else Qt.ItemFlag.ItemIsEnabled

    def headerData(self, row: int, orientation: Any, role: int = Role.DisplayRole) -> Any:
        names = ["", "", *self.places[1]]
        return names[row] if role == Role.DisplayRole and row < len(names) else None

    def data(self, index: Any, role: int = Role.DisplayRole) -> Any:
        depth, row, column = tap = self._tap(index)
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if min(tap) >= 0:
            return self._cell(tap).get(role)
        if role == Role.DisplayRole and column >= 0:
            return self.places[2][column] if row == -1 else f"slice {self.places[0][depth]}"
        return None

    def _cell(self, tap: Shape) -> dict[int, Any]:
        weight = float(self.weights[tap])
        strength = math.sqrt(abs(weight) / (np.abs(self.weights).max() or 1))
        return {
            Role.DisplayRole: self.rounded(weight),
            Role.EditRole: repr(weight),
            Role.ToolTipRole: f"{weight!r} at {', '.join(names[at] for names, at in zip(self.places, tap))}",
            Role.BackgroundRole: QColor.fromHsvF(0.03 if weight > 0 else 0.58, 0.65 * strength, 0.95),
            Role.ForegroundRole: QColor("black"),
        }

    def rounded(self, weight: float) -> str:
        """Write a weight shortly, to the decimals that suit the largest. Only an exact 0 is "0"."""
        power = math.floor(math.log10(np.abs(self.weights).max() or 1))
        decimals = max(1 - power, min(2 - power, 3))
        is_fixed = 0 <= decimals <= 6 and weight != round(weight, decimals)
        return re.sub(r"\b0\.", ".", f"{weight:.{decimals}f}" if is_fixed else f"{weight + 0:.4g}")

    def setData(self, index: Any, value: Any, role: int = Role.EditRole) -> bool:
        if value != self.data(index, Role.EditRole):
            self._edited(self._tap(index), value)
        return True


class KernelTable(QTableView):
    """Shows weights, and gives `edited` the index and the text of one that the user has typed over."""

    def __init__(self, edited: Callable[[Shape, str], None]) -> None:
        super().__init__()
        self._model = _Weights(edited)
        self.setModel(self._model)
        self.setStyleSheet("* { font-size: 10px; padding: 0 } QHeaderView::section { padding: 0 2px }")
        self.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.horizontalHeader().hide()
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setMinimumSectionSize(1)
            header.setDefaultSectionSize(_ROW_PIXELS)

    def keyPressEvent(self, event: Any) -> None:
        """Keep a key that starts an edit from napari, to which 1 means the eraser and - another label."""
        super().keyPressEvent(event)
        event.accept()

    def show_weights(self, weights: Array, places: Sequence[Sequence[str]], is_editable: bool) -> None:
        """Show a kernel, and the names of the places along each axis. A cell being typed in stays open."""
        model, is_reshaped = self._model, weights.shape != self._model.weights.shape
        if is_reshaped:
            model.beginResetModel()
        model.weights, model.places, model.is_editable = weights, places, is_editable
        if is_reshaped:
            model.endResetModel()
        self._lay_out(*weights.shape)
        # The view stays on the kernel's centre until the user chooses a cell.
        if not self.currentIndex().isValid():
            middle = model.index(_HEAD_ROWS + weights.shape[1] // 2, model.columnCount() // 2)
            self.scrollTo(middle, QTableView.ScrollHint.PositionAtCenter)

    def _lay_out(self, depth: int, height: int, width: int) -> None:
        ends = self._model.weights.min(), self._model.weights.max()
        digits = max(5, *(len(self._model.rounded(float(end))) for end in ends))
        cell = max(_DIGIT_PIXELS * digits + 2, _TITLE_PIXELS // width)
        self.clearSpans()
        for column in range(self._model.columnCount()):
            self.setColumnWidth(column, _GAP_PIXELS if column % (width + 1) == width else cell)
            if width > 1 and column % (width + 1) == 0:
                self.setSpan(0, column, 1, width)
        self.setFixedHeight(_ROW_PIXELS * (min(_HEAD_ROWS + height, _MOST_ROWS) + 1))
        self.viewport().update()
        self.verticalHeader().viewport().update()
