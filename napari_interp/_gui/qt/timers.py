"""Timers that fire once."""

from collections.abc import Callable

from qtpy.QtCore import QObject, QTimer


def single_shot(owner: QObject, action: Callable[[], object]) -> QTimer:
    """A timer that runs `action` once after each start. Starting it again puts that off."""
    timer = QTimer(owner)
    timer.setSingleShot(True)
    timer.timeout.connect(action)
    return timer
