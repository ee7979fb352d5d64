"""A list of long names that differ at their ends, as a layer's and its results' do."""

import html
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QComboBox, QStyle, QStyleOptionComboBox, QStylePainter, QToolTip

_WIDEST_LIST_PIXELS = 700
_LIST_MARGIN_PIXELS = 40


class LongNames(QObject):
    """Shortens a combo box's text in the middle, and shows it whole in the open list and in the tooltip."""

    def __init__(self, box: QComboBox) -> None:
        super().__init__(box)
        box.installEventFilter(self)

    def eventFilter(self, box: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Paint:
            _paint(box)
            return True
        if event.type() == QEvent.Type.ToolTip:
            lines = html.escape(f"{box.currentText()}\n{box.toolTip()}").replace("\n", "<br>")
            QToolTip.showText(event.globalPos(), f"<p>{lines}</p>", box)
            return True
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.KeyPress):
            widest = box.view().sizeHintForColumn(0) + _LIST_MARGIN_PIXELS
            box.view().setMinimumWidth(min(widest, _WIDEST_LIST_PIXELS))
        return False


def _paint(box: Any) -> None:
    """Paint a combo box as Qt does, but with its text shortened in the middle and not at the end."""
    look, painter = QStyleOptionComboBox(), QStylePainter(box)
    box.initStyleOption(look)
    whole = QStyle.ComplexControl.CC_ComboBox
    field = box.style().subControlRect(whole, look, QStyle.SubControl.SC_ComboBoxEditField, box)
    look.currentText = box.fontMetrics().elidedText(
        look.currentText, Qt.TextElideMode.ElideMiddle, field.width() - 2
    )
    painter.drawComplexControl(whole, look)
    painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, look)
