"""A curve with numbered axes: a ruler's profile, or a time curve."""

import math
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPainterPath, QPen

from napari_interp._core.arrays import Array
from napari_interp._core.values import value_range
from napari_interp._gui.qt.plotting import TEXT, Plot
from napari_interp._render.display import round_up, window_between
from napari_interp._render.planes.readings import Curve
from napari_interp._render.planes.readout import format_value

_CURVE, _GRID = QColor("#5fd0ff"), QColor("#30343c")
_DOTTED_POINTS = 40


def _ticks(low: float, high: float, most: int) -> list[float]:
    step = round_up((high - low) / most)
    return [step * count + 0.0 for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


class CurvePlot(Plot):
    """Plots a curve, and gives the value under the pointer in its corner."""

    def __init__(self) -> None:
        super().__init__(height=140)
        self._pointer: float | None = None
        self.setMouseTracking(True)

    def mouseMoveEvent(self, event: Any) -> None:
        self._pointer = event.position().x()
        self.update()

    def leaveEvent(self, event: Any) -> None:
        self._pointer = None
        self.update()

    def draw(self, painter: QPainter, curve: Curve) -> None:
        area = QRectF(self.rect()).adjusted(44, 18, -16, -18)
        ends = window_between(*value_range(curve.along)), window_between(*value_range(curve.values))

        def x(along: Any) -> Any:
            return np.interp(along, ends[0], (area.left(), area.right()))

        def y(value: Any) -> Any:
            return np.interp(value, ends[1], (area.bottom(), area.top()))

        for tick in _ticks(*ends[0], 6):
            _rule(painter, QPointF(x(tick), area.top()), QPointF(x(tick), area.bottom()))
            painter.drawText(
                QRectF(x(tick) - 30, area.bottom(), 60, 16), Qt.AlignmentFlag.AlignCenter, f"{tick:g}"
            )
        for tick in _ticks(*ends[1], 5):
            _rule(painter, QPointF(area.left(), y(tick)), QPointF(area.right(), y(tick)))
            painter.drawText(QRectF(0, y(tick) - 6, 41, 12), Qt.AlignmentFlag.AlignRight, f"{tick:g}")
        title = f"{curve.unit or 'value'} against {curve.along_name}"
        title += f" in {curve.along_unit}" if curve.along_unit else ""
        if self._pointer is not None:
            at = int(np.abs(x(curve.along) - self._pointer).argmin())
            across = x(curve.along[at])
            painter.drawLine(QPointF(across, area.top()), QPointF(across, area.bottom()))
            value = f"{format_value(curve.values[at])} {curve.unit}".strip()
            title = f"{value} at {curve.along_name} {curve.along[at]:.4g} {curve.along_unit}"
        painter.drawText(QPointF(area.left(), 12), title)
        _draw_curve(painter, x(curve.along), y(curve.values))


def _rule(painter: Any, start: Any, end: Any) -> None:
    painter.setPen(_GRID)
    painter.drawLine(start, end)
    painter.setPen(TEXT)


def _draw_curve(painter: Any, xs: Array, ys: Array) -> None:
    """Draw a curve, with a break wherever there is no value."""
    path, is_joined = QPainterPath(), False
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(_CURVE, 1.3))
    for x, y in zip(xs.tolist(), ys.tolist()):
        if not math.isnan(y):
            (path.lineTo if is_joined else path.moveTo)(x, y)
            if len(xs) <= _DOTTED_POINTS:
                painter.drawEllipse(QPointF(x, y), 1.5, 1.5)
        is_joined = not math.isnan(y)
    painter.drawPath(path)
