"""What the small plots of Measure and the Probe share."""

from typing import Any

from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QWidget

TEXT, _PAPER = QColor("#d0d4da"), QColor("#15171c")


class Plot(QWidget):
    """A picture of one value on dark paper, which hides while there is no value. Subclasses `draw` it."""

    def __init__(self, height: int, tooltip: str = "") -> None:
        super().__init__()
        self.plotted: Any = None
        self.setFixedHeight(height)
        self.setToolTip(tooltip)

    def show_value(self, value: Any) -> None:
        self.plotted = value
        self.setVisible(value is not None)
        self.update()

    def draw(self, painter: QPainter, value: Any, /) -> None:
        raise NotImplementedError

    def paintEvent(self, event: Any) -> None:
        if self.plotted is not None:
            with QPainter(self) as painter:
                painter.fillRect(self.rect(), _PAPER)
                font = painter.font()
                font.setPixelSize(10)
                painter.setFont(font)
                self.draw(painter, self.plotted)
