"""What is drawn over a pane's picture, on screen and in a figure: letters, scale bar, crosshair and marks."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF

from napari_interp._core.arrays import Array
from napari_interp._gui.layers.colours import PROBE_BLUE, PROBE_RED
from napari_interp._gui.layers.volumes import layer_geometry
from napari_interp._gui.planes.pair import PairView
from napari_interp._gui.planes.state import BrushLook, ReachLook, State
from napari_interp._render.planes.marks import Mark
from napari_interp._render.planes.mistakes import COLOURS
from napari_interp._render.planes.plane import Plane, letters
from napari_interp._render.planes.readout import format_mm, short_name
from napari_interp._spatial.geometry import SLIGHT_DEGREES

PANE_COLOURS = {"axial": "#f2777a", "coronal": "#99cc7f", "sagittal": "#f5c97b"}
"""The colour of each plane: of the frame around its own pane, and of its line in the other two."""
PIN_SLICES = 3
"""How many slices away a landmark is still shown, and can be grabbed."""
_PIN_COLOURS = {"fixed": "#ff8cff", "moving": "#7dff7d"}
_PIN_NAME_PIXELS = {"fixed": (9, -22), "moving": (9, 7)}
_CROSS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
_MARK = "#5fd0ff"
_EXTENT = QColor(255, 255, 255, 60)
_SHADE = QColor(0, 0, 0, 150)
_GAP_PIXELS = 9
"""How far short of the crosshair its lines stop, so that they do not hide what it points at."""
_EDGE_PIXELS = 3
_ARC_PIXELS = 22
_FAINT_OUTPUTS = 64


def crosshair_lines(state: State, name: str) -> Iterator[tuple[str, Array]]:
    """The other two planes, each with the direction on screen in which it cuts this one."""
    plane = state.crosshair.planes[name]
    for other, cutting in state.crosshair.planes.items():
        if other != name:
            # The line lies at right angles to the other plane's normal.
            x, y = plane.on_screen(cutting.normal)
            yield other, np.array([-y, x])


def turning_handles(state: State, name: str) -> list[tuple[str, Array]]:
    plane = state.crosshair.planes[name]
    centre, reach = plane.to_pixel(state.crosshair.position), 0.36 * min(plane.size)
    lines = crosshair_lines(state, name)
    return [(other, centre + side * reach * along) for other, along in lines for side in (1, -1)]


def draw_overlay(painter: Any, state: State, name: str, plane: Plane, *, with_handles: bool = False) -> None:
    """Draw all that lies over a pane's picture. `plane` has its size in the painter's coordinates."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    set_font(painter, 12)
    if state.shows_crosshair:
        _draw_extent(painter, state, plane)
        _draw_crosshair(painter, state, name, plane, with_handles)
    for mark in state.marks_on(plane):
        _draw_mark(painter, mark, state.captions.get(mark, ""), plane)
    if state.reach:
        _draw_reach(painter, state.reach, plane)
    if state.pair:
        _draw_pins(painter, state.pair, plane)
        write(painter, plane, state.legend, (1, 1), "white")
    if state.scene.mistakes:
        _draw_legend(painter, state.scene.mistakes.title, plane)
    write(painter, plane, _title(state, name), (0, 0), PANE_COLOURS[name])
    write(painter, plane, _where(state, name), (1, 0), PANE_COLOURS[name])
    draw_bearings(painter, plane)


def draw_bearings(painter: Any, plane: Plane) -> None:
    """Draw the scale bar, and the letter of the patient's side at each edge."""
    _draw_scale_bar(painter, plane)
    set_font(painter, 14, is_bold=True)
    sides = {(0, 0.5): -plane.right, (1, 0.5): plane.right, (0.5, 0): -plane.down, (0.5, 1): plane.down}
    for place, direction in sides.items():
        write(painter, plane, letters(direction), place, "white")


def draw_brush(painter: Any, brush: BrushLook, plane: Plane, pointer: Array) -> None:
    """Outline the brush under the pointer, and say what it will do."""
    radius = brush.diameter_mm / 2 / plane.mm_per_pixel
    for pen in (QPen(_SHADE, 3), QPen(QColor("white"), 1)):
        painter.setPen(pen)
        painter.drawEllipse(QPointF(*pointer.tolist()), radius, radius)
    set_font(painter, 12)
    write(painter, plane, brush.caption, (1, 20 / plane.size[1]), "white")


def draw_draft(painter: Any, draft: Mark, plane: Plane) -> None:
    """Draw an unfinished angle, and say what the next click will place."""
    set_font(painter, 12)
    caption = f"{draft.degrees:.1f}°" if draft.kind == "angle" else "click the corner"
    _draw_mark(painter, draft, caption, plane)


def _draw_legend(painter: Any, title: str, plane: Plane) -> None:
    """Name the two colours of the mistakes, under the label whose mistakes are strong, if one is."""
    lines = [(f"■ {kind}", colour) for kind, colour in COLOURS.items()]
    for place, (text, colour) in enumerate(reversed([(title, "white"), *lines] if title else lines), 1):
        corner = plane.size - _text_size(painter, text) * (1, place) - _EDGE_PIXELS
        write_at(painter, plane, text, corner, colour)


def set_font(painter: Any, pixels: int, *, is_bold: bool = False) -> None:
    font = painter.font()
    font.setPixelSize(pixels)
    font.setBold(is_bold)
    painter.setFont(font)


def _title(state: State, name: str) -> str:
    slab = state.scene.slab
    return f"{name}\n{slab.projection} of {slab.thickness_mm:g} mm" if slab.thickness_mm else name


def _where(state: State, name: str) -> str:
    crosshair = state.crosshair
    if (degrees := crosshair.obliquity(name)) >= SLIGHT_DEGREES:
        return f"oblique {degrees:.1f}°"
    axis = int(np.abs(crosshair.planes[name].normal).argmax())
    finest = subject.geometry.spacing.min() if (subject := state.scene.subject) else 1.0
    return f"{'RAS'[axis]} {format_mm(float(crosshair.position[axis]), finest)} mm"


def _text_size(painter: Any, text: str) -> Array:
    size = painter.fontMetrics().size(0, text)
    return np.array([size.width() + 4, size.height()])


def write_at(painter: Any, plane: Plane, text: str, corner: Array, colour: str) -> None:
    """Write text within the pane, on a dark ground so that it can be read over bone."""
    size = _text_size(painter, text)
    corner = np.maximum(np.minimum(corner, np.array(plane.size) - size - _EDGE_PIXELS), _EDGE_PIXELS)
    box = QRectF(*corner.round().tolist(), *size.tolist())
    painter.fillRect(box, _SHADE)
    painter.setPen(QColor(colour))
    painter.drawText(box.adjusted(2, 0, 2, 0), Qt.AlignmentFlag.AlignLeft, text)


def write(painter: Any, plane: Plane, text: str, place: tuple[float, float], colour: str) -> None:
    """Write text at a `place` that is a share of the pane's width and height."""
    write_at(painter, plane, text, (plane.size - _text_size(painter, text)) * place, colour)


def draw_line(painter: Any, start: Array, end: Array) -> None:
    painter.drawLine(QPointF(*start.tolist()), QPointF(*end.tolist()))


def _draw_extent(painter: Any, state: State, plane: Plane) -> None:
    """Outline the scan, since air and what lies outside it are both black."""
    if subject := state.scene.subject:
        painter.setPen(QPen(_EXTENT, 1))
        painter.drawPolygon(polygon(plane.outline_of(subject.geometry)))


def _draw_crosshair(painter: Any, state: State, name: str, plane: Plane, with_handles: bool) -> None:
    centre = plane.to_pixel(state.crosshair.position)
    far = sum(plane.size) + np.abs(centre).sum()
    for other, along in crosshair_lines(state, name):
        painter.setPen(QPen(QColor(PANE_COLOURS[other]), 1))
        for side in (along, -along):
            draw_line(painter, centre + _GAP_PIXELS * side, centre + far * side)
    if with_handles:
        painter.setPen(QPen(QColor("black"), 1))
        for other, handle in turning_handles(state, name):
            painter.setBrush(QColor(PANE_COLOURS[other]))
            painter.drawEllipse(QPointF(*handle.tolist()), 4.5, 4.5)
    painter.setBrush(Qt.BrushStyle.NoBrush)


def _draw_mark(painter: Any, mark: Mark, caption: str, plane: Plane) -> None:
    dots = [plane.to_pixel(point) for point in (mark.start, mark.corner, mark.end) if point is not None]
    start = dots[0]
    radius = mark.length / plane.mm_per_pixel
    for pen in (QPen(_SHADE, 3.5), QPen(QColor(_MARK), 1.5)):
        painter.setPen(pen)
        if mark.kind == "region":
            painter.drawEllipse(QPointF(*start.tolist()), radius, radius)
        else:
            painter.drawPolyline(polygon(dots))
        if mark.kind == "angle":
            painter.drawPolyline(polygon(_arc(*dots)))
        for handle in dots:
            painter.drawEllipse(QPointF(*handle.tolist()), 1.5, 1.5)
    if caption:
        width, height = _text_size(painter, caption)
        if mark.kind == "region":
            corner = start + np.array([-width / 2, radius + 5])
        else:
            # Beyond a ruler's end or behind an angle's corner, where it cannot hide a line.
            inner = _arc(*dots).mean(axis=0) if mark.kind == "angle" else start
            corner = dots[1] + np.where(dots[1] >= inner, 5, (-width - 5, -height - 5))
        write_at(painter, plane, caption, corner, _MARK)


def _arc(start: Array, corner: Array, end: Array) -> Array:
    """Return pixels along the arc from one arm to the other, by the shorter way."""
    arms = np.array([start, end]) - corner
    first, last = np.unwrap(np.arctan2(arms[:, 1], arms[:, 0]))
    turns = np.linspace(first, last, 24)
    radius = min(_ARC_PIXELS, *np.linalg.norm(arms, axis=1))
    return corner + radius * np.column_stack([np.cos(turns), np.sin(turns)])


def polygon(pixels: Iterable[Array]) -> Any:
    return QPolygonF([QPointF(*pixel.tolist()) for pixel in pixels])


def _draw_pins(painter: Any, pair: PairView, plane: Plane) -> None:
    """Draw fixed landmarks as rings and moving ones as crosses. Those in nearby slices are faint."""
    step = plane.slice_step(layer_geometry(pair.fixed))
    for pin in pair.pins:
        if (slices := abs(plane.depth_of(pin.point)) / step) > PIN_SLICES:
            continue
        centre, colour = plane.to_pixel(pin.point), _PIN_COLOURS[pin.side]
        painter.setOpacity(1 if slices <= 0.5 else 0.45)
        for pen in (QPen(_SHADE, 4), QPen(QColor(colour), 2)):
            painter.setPen(pen)
            if pin.side == "fixed":
                painter.drawEllipse(QPointF(*centre.tolist()), 6, 6)
                continue
            for arm in _CROSS:
                # The cross's middle is left open, so that it does not hide what it marks.
                draw_line(painter, centre + 3 * arm, centre + 7 * arm)
        if slices <= 0.5 and ((centre >= 0) & (centre <= plane.size)).all():
            write_at(painter, plane, short_name(pin.name), centre + _PIN_NAME_PIXELS[pin.side], colour)
    painter.setOpacity(1)


def _draw_reach(painter: Any, reach: ReachLook, plane: Plane) -> None:
    """Ring the input voxel, and put a dot on each output. Of those in other slices, a few are drawn faint."""
    is_here = np.abs((reach.points - plane.centre) @ plane.normal) <= plane.slice_step(reach.output_grid) / 2
    is_drawn = is_here | (np.arange(len(is_here)) < _FAINT_OUTPUTS)
    voxel_pixels = reach.output_grid.spacing.min() / plane.mm_per_pixel
    radii = 1.5 + max(2, 0.3 * voxel_pixels) * np.sqrt(reach.shares[is_drawn])
    painter.setPen(QPen(_SHADE, 0.7))
    painter.setBrush(QColor(PROBE_BLUE))
    for pixel, radius, is_solid in zip(plane.to_pixel(reach.points[is_drawn]), radii, is_here[is_drawn]):
        painter.setOpacity(1 if is_solid else 0.2)
        painter.drawEllipse(QPointF(*pixel.tolist()), radius, radius)
    painter.setOpacity(
        1 if abs(plane.depth_of(reach.start)) <= plane.slice_step(reach.input_grid) / 2 else 0.35
    )
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(QColor(PROBE_RED), 1.5))
    radius = max(4, 0.5 * reach.input_grid.spacing.min() / plane.mm_per_pixel)
    painter.drawEllipse(QPointF(*plane.to_pixel(reach.start).tolist()), radius, radius)
    painter.setOpacity(1)


def scale_bar_mm(plane: Plane) -> float:
    """The longest round length that takes no more than a quarter of the width."""
    most = plane.size[0] * plane.mm_per_pixel / 4
    power = 10.0 ** math.floor(math.log10(most))
    return next(power * leading for leading in (5, 2, 1) if power * leading <= most * (1 + 1e-9))


def _draw_scale_bar(painter: Any, plane: Plane) -> None:
    length = scale_bar_mm(plane)
    start = np.array([8.0, plane.size[1] - 7.5])
    end = start + np.array([length / plane.mm_per_pixel, 0])
    for colour, width in ((_SHADE, 5), (QColor("white"), 3)):
        painter.setPen(QPen(colour, width, Qt.PenStyle.SolidLine, Qt.PenCapStyle.FlatCap))
        draw_line(painter, start, end)
    text = f"{length:g} mm" if length >= 0.1 else f"{1000 * length:g} µm"
    write_at(painter, plane, text, start - (2, 19), "white")
