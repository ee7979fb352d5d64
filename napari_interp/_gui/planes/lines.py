"""The two lines of the readout."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QPainter
from qtpy.QtWidgets import QWidget

from napari_interp._render.planes.readout import BETWEEN

_MARGIN_PIXELS = 4


class ReadoutLines(QWidget):
    """Paints the readout. A QLabel would lay the window out again, and repaint twice, at each new text."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self.setStyleSheet("font-size: 12px; font-weight: bold")
        self.setFixedHeight(34)

    def show_text(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self.update()

    def fitting(self, line: str) -> str:
        """Shorten a line by whole parts, so that no number loses its last digits at the edge."""
        parts, room = line.split(BETWEEN), self.width() - 2 * _MARGIN_PIXELS
        while len(parts) > 1 and self.fontMetrics().horizontalAdvance(line) > room:
            parts.pop()
            line = BETWEEN.join([*parts, "…"])
        return line

    def paintEvent(self, event: Any) -> None:
        with QPainter(self) as painter:
            lines = "\n".join(map(self.fitting, self.text.splitlines()))
            painter.drawText(
                self.rect().adjusted(_MARGIN_PIXELS, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, lines
            )
