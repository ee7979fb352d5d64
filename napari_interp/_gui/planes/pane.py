"""One pane: it shows the last picture of its plane, and turns the mouse into gestures."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_interp._core.arrays import Array
from napari_interp._gui.planes.gestures import Drag, Gestures
from napari_interp._gui.planes.overlay import PANE_COLOURS, draw_brush, draw_draft, draw_overlay, write
from napari_interp._gui.planes.state import State
from napari_interp._gui.qt.images import as_image
from napari_interp._render.planes.plane import Plane

_NOTCH = 120
"""What Qt reports for one notch of a wheel. A touchpad reports fractions of it."""
_ZOOM_PER_NOTCH = 1.2


def _pixel(event: Any) -> Array:
    return np.array([event.position().x(), event.position().y()]) + 0.5


class Pane(QWidget):
    """One plane on screen. The mouse changes the shared state, and the pane's signals say so."""

    changed = Signal()
    pointed = Signal(object)
    """The point under the pointer, or None once it has left or is dragging."""
    windowed = Signal(float, float)
    """The pixels by which the window was dragged, across and down."""
    stroked = Signal(object, object)
    """The points between which the brush was dragged."""
    pressed = Signal()
    released = Signal()
    marked = Signal()
    hovered = Signal(bool)
    double_clicked = Signal()

    def __init__(self, state: State, name: str) -> None:
        super().__init__()
        self.name, self._state, self._gestures = name, state, Gestures(state, name)
        self._picture: tuple[Any, Plane] | None = None
        self.is_late = False
        """Whether the picture is so far behind that the user must be told."""
        self._drag: tuple[Drag, Array] | None = None
        self._before_click = state.crosshair.position
        self._wheel_rest = 0
        self._pointer: Array | None = None
        self.setMouseTracking(True)
        self.setMinimumSize(90, 90)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName(f"{name} pane")

    @property
    def plane(self) -> Plane:
        return self._state.crosshair.planes[self.name]

    def show_picture(self, picture: Array, plane: Plane) -> None:
        """Take a new picture. It appears with the next repaint, which the three panes share."""
        self._picture = as_image(picture), plane

    def clear(self) -> None:
        self._picture = None
        self.update()

    def stop_drag(self) -> bool:
        """End any drag, and return whether there was one."""
        drag, self._drag = self._drag, None
        return drag is not None

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor("black"))
        if self._state.scene.layers:
            self._draw_picture(painter)
            has_handles = self.underMouse() and self._state.tool == "crosshair"
            draw_overlay(painter, self._state, self.name, self.plane, with_handles=has_handles)
            if self._state.brush and self._pointer is not None:
                draw_brush(painter, self._state.brush, self.plane, self._pointer)
            if self._pointer is not None and (draft := self._gestures.draft(self._pointer)):
                draw_draft(painter, draft, self.plane)
        if self.is_late:
            write(painter, self.plane, "drawing…", (1, 1), "white")
        painter.setPen(QColor(PANE_COLOURS[self.name]))
        painter.drawRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5))
        painter.end()

    def _draw_picture(self, painter: Any) -> None:
        """Draw the last picture, panned and zoomed with the plane until the next one arrives."""
        if self._picture:
            image, drawn = self._picture
            size = np.array(drawn.size) * drawn.mm_per_pixel / self.plane.mm_per_pixel
            corner = (self.plane.to_pixel(drawn.centre) - size / 2).round(3)
            painter.drawImage(QRectF(QPointF(*corner.tolist()), QPointF(*(corner + size).tolist())), image)

    def resizeEvent(self, event: Any) -> None:
        self._state.crosshair.set_size(self.name, self.width(), self.height())
        self.changed.emit()

    def mousePressEvent(self, event: Any) -> None:
        if self._state.scene.layers and self._drag is None:
            pixel, self._before_click = _pixel(event), self._state.crosshair.position
            self._drag = self._drag_for(event, pixel), pixel
            self.pressed.emit()
            self.pointed.emit(None)
            if self._drag[0] in (self._gestures.move, self._stroke):
                self._drag_to(pixel)

    def _drag_for(self, event: Any, pixel: Array) -> Drag:
        keys = event.modifiers()
        if event.button() == Qt.MouseButton.RightButton:
            return partial(self._gestures.zoom, pixel)
        if event.button() == Qt.MouseButton.MiddleButton or keys & Qt.KeyboardModifier.ShiftModifier:
            return self._gestures.pan
        if self._state.tool == "window" or keys & Qt.KeyboardModifier.ControlModifier:
            return lambda before, now: self.windowed.emit(*(now - before).tolist())
        if self._state.is_brushing:
            # With the focus, the pane gets Ctrl+Z.
            self.setFocus()
            return self._stroke
        return self._gestures.begin(pixel)

    def _stroke(self, before: Array, now: Array) -> None:
        self.stroked.emit(self.plane.to_patient(*before.tolist()), self.plane.to_patient(*now.tolist()))

    def _drag_to(self, pixel: Array) -> None:
        if self._drag:
            drag, before = self._drag
            self._drag = drag, pixel
            drag(before, pixel)
            self.changed.emit()

    def mouseMoveEvent(self, event: Any) -> None:
        pixel = self._pointer = _pixel(event)
        if self._drag:
            self._drag_to(pixel)
        elif self._state.scene.layers:
            can_grab = self._gestures.handle_at(pixel) is not None
            self.setCursor(Qt.CursorShape.OpenHandCursor if can_grab else Qt.CursorShape.CrossCursor)
            if self._state.brush or self._gestures.draft(pixel):
                self.update()
            self.pointed.emit(self.plane.to_patient(*pixel.tolist()))

    def mouseReleaseEvent(self, event: Any) -> None:
        self._drag = None
        if self._gestures.end():
            self.changed.emit()
            self.marked.emit()
        self.released.emit()

    def mouseDoubleClickEvent(self, event: Any) -> None:
        if self._state.is_brushing:
            self.mousePressEvent(event)
        elif event.button() == Qt.MouseButton.LeftButton:
            # The first of the two clicks has moved the crosshair, which was not meant.
            self._gestures.take_back()
            self._state.crosshair.move_to(self._before_click, snap=False)
            self.changed.emit()
            self.double_clicked.emit()

    def wheelEvent(self, event: Any) -> None:
        turned = event.angleDelta().y()
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._state.crosshair.zoom(
                self.name, _ZOOM_PER_NOTCH ** (turned / _NOTCH), *_pixel(event).tolist()
            )
        else:
            slices = int((self._wheel_rest + turned) / _NOTCH)
            self._wheel_rest += turned - slices * _NOTCH
            self._state.crosshair.step(self.name, slices)
        self.changed.emit()
        if self._drag is None:
            self.pointed.emit(self.plane.to_patient(*_pixel(event).tolist()))

    def enterEvent(self, event: Any) -> None:
        self.hovered.emit(True)
        self.update()

    def leaveEvent(self, event: Any) -> None:
        self._pointer = None
        self._gestures.drop_draft()
        self.pointed.emit(None)
        self.hovered.emit(False)
        self.update()
