"""The Probe's taps in the 3-D pane. A voxel is only a few pixels wide there, so an inset enlarges them."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF
from qtpy.QtGui import QColor, QPen

from napari_interp._core.arrays import Array
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.planes.overlay import draw_line, set_font, write_at
from napari_interp._gui.probing.marks import SAMPLE, TAP, Taps
from napari_interp._render.planes.plane import Plane

_SHARE_OF_PANE = 0.55
_NUMBERED = 8
"""This many of the heaviest taps have their weights written, where there is room."""
_NUMBER_PIXELS = (30, 12)
_ASKEW = np.array([0.42, -0.3])
"""The inset looks from a little to the right and above, or the taps in front would hide those behind."""


def draw_taps(painter: Any, taps: Taps, view: Plane) -> None:
    side = round(_SHARE_OF_PANE * min(view.size))
    centre = taps.points[0] if taps.sample is None else taps.sample
    corner, at = np.array(view.size) - side - 4, view.to_pixel(centre)
    sample, frame = QColor.fromRgbF(*SAMPLE), QRectF(*corner.tolist(), side, side)
    painter.setPen(QPen(sample, 1.5))
    painter.drawEllipse(QPointF(*at.tolist()), 4, 4)
    draw_line(painter, at, np.clip(at, corner, corner + side))
    painter.setBrush(QColor(10, 10, 14, 245))
    painter.drawRect(frame)
    painter.save()
    painter.translate(frame.topLeft())
    _draw_inset(painter, taps, _enlarged(view, np.vstack([taps.points, centre]), side))
    painter.restore()


def _enlarged(view: Plane, points: Array, side: int) -> Plane:
    normal = view.normal - _ASKEW @ np.array([view.right, view.down])
    right = np.cross(view.down, normal)
    down = np.cross(normal, right)
    turned = Plane(points[-1], right / np.linalg.norm(right), down / np.linalg.norm(down), 1, (side, side))
    fitted = turned.fitted(points)
    return replace(fitted, mm_per_pixel=1.4 * fitted.mm_per_pixel or 1.0)


def _draw_inset(painter: Any, taps: Taps, inset: Plane) -> None:
    pixels, sizes = inset.to_pixel(taps.points), np.abs(taps.weights)
    painter.setPen(QPen(QColor(255, 255, 255, 90), 1))
    for first, second in combinations(range(len(pixels)), 2):
        if np.abs(taps.places[first] - taps.places[second]).sum() == 1:
            draw_line(painter, pixels[first], pixels[second])
    largest = inset.size[0] / 7 / max(len(pixels), _NUMBERED) ** (1 / 3)
    painter.setPen(QPen(QColor("black"), 1))
    for tap in np.argsort(-taps.points @ inset.normal):
        radius = max(1.5, largest * np.sqrt(sizes[tap] / sizes.max()))
        painter.setBrush(QColor(WARNING) if taps.is_padding[tap] else QColor.fromRgbF(*TAP))
        painter.drawEllipse(QPointF(*pixels[tap].tolist()), radius, radius)
    if taps.sample is not None:
        painter.setBrush(QColor.fromRgbF(*SAMPLE))
        painter.drawEllipse(QPointF(*inset.to_pixel(taps.sample).tolist()), 4, 4)
    set_font(painter, 10)
    write_at(
        painter,
        inset,
        "outputs and weights" if taps.sample is None else "taps and weights",
        np.zeros(2),
        "silver",
    )
    written: list[Array] = []
    for tap in np.argsort(-sizes)[:_NUMBERED]:
        if all((np.abs(pixels[tap] - other) > _NUMBER_PIXELS).any() for other in written):
            write_at(painter, inset, f"{taps.weights[tap]:.2g}", pixels[tap] + (4, 3), "white")
            written.append(pixels[tap])
