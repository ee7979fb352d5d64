"""What is drawn over the 3-D picture: the letters, the three planes, the crosshair, the legend and the taps.

Qt draws these, so that a move of the crosshair does not have napari draw every surface again.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QPainter, QPen

from napari_interp._core.arrays import Array
from napari_interp._gui.pane3d.taps import draw_taps
from napari_interp._gui.planes.overlay import (
    PANE_COLOURS,
    draw_bearings,
    draw_line,
    polygon,
    set_font,
    write_at,
)
from napari_interp._gui.planes.state import State
from napari_interp._gui.probing.marks import Taps
from napari_interp._render.planes.plane import Plane

_ARM_PIXELS = (5, 16)
_LINE_PIXELS = 15
_ABOVE_SCALE_BAR = 30

Legend = Sequence[tuple[str, tuple[float, ...]]]
"""Names with their colours."""


def draw_over_3d(painter: Any, state: State, view: Plane, legend: Legend, taps: Taps | None) -> None:
    """`view` is what the camera sees, with its size in the painter's coordinates."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if state.shows_crosshair and state.scene.subject:
        for name, plane in state.crosshair.planes.items():
            corners = [plane.to_patient(*at) for at in plane.outline_of(state.scene.subject.geometry)]
            _draw_plane(painter, np.reshape(corners, (-1, 3)), view, QColor(PANE_COLOURS[name]))
        _draw_crosshair(painter, state, view)
    if taps:
        draw_taps(painter, taps, view)
    set_font(painter, 11)
    for place, (name, rgba) in enumerate(reversed(legend), 1):
        corner = np.array([0, view.size[1] - _ABOVE_SCALE_BAR - place * _LINE_PIXELS])
        write_at(painter, view, f"■ {name}", corner, QColor.fromRgbF(*rgba[:3]).name())
    set_font(painter, 12)
    draw_bearings(painter, view)


def _draw_plane(painter: Any, corners: Array, view: Plane, colour: Any) -> None:
    """Draw a plane as a sheet of glass, whose edges are faint where they lie behind its middle."""
    pixels, depths = view.to_pixel(corners), corners @ view.normal
    colour.setAlpha(12)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawPolygon(polygon(pixels))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for end in range(len(corners)):
        is_behind = depths[[end - 1, end]].mean() > depths.mean() + view.mm_per_pixel
        colour.setAlpha(60 if is_behind else 170)
        painter.setPen(QPen(colour, 1))
        draw_line(painter, pixels[end - 1], pixels[end])


def _draw_crosshair(painter: Any, state: State, view: Plane) -> None:
    centre, (near, far) = view.to_pixel(state.crosshair.position), _ARM_PIXELS
    for pen in (QPen(QColor(0, 0, 0, 170), 4), QPen(QColor("white"), 1.5)):
        painter.setPen(pen)
        for plane in state.crosshair.planes.values():
            along = view.on_screen(plane.normal)
            if np.linalg.norm(along) * far > near:
                for side in (along, -along):
                    draw_line(painter, centre + near * side / np.linalg.norm(side), centre + far * side)
