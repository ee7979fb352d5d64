"""Mouse events for a widget, sent as Qt would send them."""

import numpy as np


def _send(widget, kind, pixel, button, held, keys):
    from qtpy.QtCore import QEvent, QPointF, Qt
    from qtpy.QtGui import QMouseEvent
    from qtpy.QtWidgets import QApplication

    # A pane takes the pointer to be in the middle of its pixel.
    place = QPointF(*(np.array(pixel, float) - 0.5).tolist())
    buttons = [getattr(Qt.MouseButton, f"{name}Button") for name in (button, held)]
    modifiers = getattr(Qt.KeyboardModifier, f"{keys}Modifier")
    event = QMouseEvent(getattr(QEvent.Type, kind), place, widget.mapToGlobal(place), *buttons, modifiers)
    QApplication.sendEvent(widget, event)


def press(widget, pixel, button="Left", keys="No"):
    _send(widget, "MouseButtonPress", pixel, button, button, keys)


def move(widget, pixel, held="No", keys="No"):
    _send(widget, "MouseMove", pixel, "No", held, keys)


def release(widget, pixel, button="Left", keys="No"):
    _send(widget, "MouseButtonRelease", pixel, button, "No", keys)


def drag(widget, start, end, button="Left", keys="No"):
    press(widget, start, button, keys)
    for pixel in np.linspace(start, end, 5)[1:]:
        move(widget, pixel, button, keys)
    release(widget, end, button, keys)


def click(widget, pixel):
    press(widget, pixel)
    release(widget, pixel)


def double_click(widget, pixel):
    click(widget, pixel)
    _send(widget, "MouseButtonDblClick", pixel, "Left", "Left", "No")
    release(widget, pixel)


def wheel(widget, notches, pixel=(50, 50), keys="No"):
    from qtpy.QtCore import QPoint, QPointF, Qt
    from qtpy.QtGui import QWheelEvent
    from qtpy.QtWidgets import QApplication

    place, modifiers = QPointF(*pixel), getattr(Qt.KeyboardModifier, f"{keys}Modifier")
    turn = QPoint(), QPoint(0, round(120 * notches))
    rest = Qt.MouseButton.NoButton, modifiers, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(widget, QWheelEvent(place, widget.mapToGlobal(place), *turn, *rest))
