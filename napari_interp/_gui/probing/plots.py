"""The probe's two pictures: a line through the sample, and the source around it."""

from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from napari_interp._core.values import value_range
from napari_interp._explain.probe.inset import Patch
from napari_interp._explain.probe.line import Profile
from napari_interp._gui.layers.colours import PROBE_BLUE, PROBE_RED
from napari_interp._gui.qt.plotting import TEXT, Plot
from napari_interp._render.display import contrast_for

_TAP, _SAMPLE = QColor(PROBE_BLUE), QColor(PROBE_RED)
_PADDING = QColor(232, 163, 61, 70)
_ALIGNED = {False: QColor("#81c784"), True: QColor("#ce93d8")}
_MANY_TAPS, _FAINT_SHARE = 64, 0.01


def _dot(painter: QPainter, x: float, y: float, radius: float, colour: QColor) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawEllipse(QPointF(x, y), radius, radius)


def _write(painter: QPainter, x: float, y: float, text: str, colour: QColor = TEXT) -> None:
    painter.setPen(colour)
    painter.drawText(QPointF(x, y), text)


class ProfilePlot(Plot):
    """Plots the source along one axis, with the sample and its taps."""

    def __init__(self) -> None:
        tooltip = (
            "Along one source axis, in voxels: input centres (dots; taps in blue), the interpolated curve, "
            "the sample (red), padding (amber), and where neighbouring outputs read under each align_corners."
        )
        super().__init__(150, tooltip)

    def draw(self, painter: QPainter, line: Profile) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        left, width = 46, self.width() - 56
        bottom = self.height() - (48 if line.outputs else 20)
        first, last = float(line.centres[0]), float(line.centres[-1])
        low, high = value_range(np.concatenate([line.curve, line.centre_values]))

        def x(index: float) -> float:
            return left + (min(max(index, first), last) - first) / (last - first) * width

        def y(value: float) -> float:
            return bottom - 4 - ((value - low) / (high - low) if high > low else 0.5) * (bottom - 16)

        for start, stop in ((first, -0.5), (line.length - 0.5, last)):
            painter.fillRect(QRectF(x(start), 0, max(x(stop) - x(start), 0), bottom), _PADDING)
        painter.setPen(QPen(TEXT, 1.2))
        curve = zip(line.curve_positions, line.curve)
        painter.drawPolyline(
            QPolygonF([QPointF(x(at), y(value)) for at, value in curve if np.isfinite(value)])
        )
        for at, value in zip(line.centres.tolist(), line.centre_values):
            if np.isfinite(value):
                _dot(painter, x(at), y(value), 3, _TAP if line.field[0] <= at <= line.field[1] else TEXT)
            if at % (len(line.centres) // 10 + 1) == 0:
                _write(painter, x(at) - 3 * len(str(at)), bottom + 12, str(at))
        painter.setPen(QPen(_SAMPLE, 1.2))
        painter.drawLine(QPointF(x(line.position), 0), QPointF(x(line.position), bottom))
        for value in {low, high}:
            _write(painter, 2, y(value) + 4, f"{value:.4g}")
        for aligned, positions in line.outputs.items():
            level = bottom + (39 if aligned else 25)
            _write(painter, 2, level + 4, f"ac {aligned}", _ALIGNED[aligned])
            for at in positions[(positions >= first) & (positions <= last)]:
                painter.drawLine(QPointF(x(at), level - 4), QPointF(x(at), level + 4))


class Inset(Plot):
    """Draws the source's voxels around the sample."""

    def __init__(self) -> None:
        super().__init__(
            170,
            "The source's slice nearest the sample (red), with taps (blue) and padding (amber). "
            "From an input voxel, the result's slice through its heaviest output, with the outputs in blue.",
        )
        self._limits: tuple[float, ...] = (0.0, 1.0)

    def show_patch(self, patch: Patch | None, limits: Any) -> None:
        if patch is not None:
            self._limits = tuple(limits or contrast_for(*value_range(patch.values)))
        self.show_value(patch)

    def draw(self, painter: QPainter, patch: Patch) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        (rows, columns), (low, high) = patch.values.shape, self._limits
        cell = min((self.height() - 16) / rows, self.width() / columns)
        left = (self.width() - cell * columns) / 2
        grey = np.clip(np.nan_to_num((patch.values - low) / (high - low)), 0, 1)[..., None] * 255
        tint = np.array(_PADDING.getRgb()[:3]) * 0.35 + grey * 0.65
        pixels = np.ascontiguousarray(np.where(patch.padding[..., None], tint, grey), np.uint8)
        image = QImage(pixels.tobytes(), columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy()
        painter.drawImage(QRectF(left, 16, cell * columns, cell * rows), image)
        # Most of a spline's hundreds of taps weigh next to nothing, and their dots would hide the voxels.
        shown = patch.weights > (_FAINT_SHARE if len(patch.weights) > _MANY_TAPS else 0)
        for (row, column), weight in zip(patch.taps[shown], patch.weights[shown]):
            radius = 1 + 0.3 * cell * weight**0.5
            _dot(painter, left + (column + 0.5) * cell, 16 + (row + 0.5) * cell, radius, _TAP)
        if patch.sample is not None:
            _dot(
                painter,
                left + (patch.sample[1] + 0.5) * cell,
                16 + (patch.sample[0] + 0.5) * cell,
                3,
                _SAMPLE,
            )
        _write(painter, 4, 11, f"{patch.of}, index {patch.slice} on axis {patch.axis}")
