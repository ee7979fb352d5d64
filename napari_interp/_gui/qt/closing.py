"""Learn that a dock, or the viewer around it, has been closed."""

import weakref
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QEvent, QObject

_slots: set[Callable[[], None]] = set()
"""Qt also sends `destroyed` during garbage collection, and would crash on a slot that is garbage itself."""


class _Undocking(QObject):
    """napari closes a dock by taking its widget's parent away."""

    def __init__(self, widget: Any, closed: Callable[[], None]) -> None:
        super().__init__(widget)
        self._closed = closed

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.ParentChange and watched.parent() is None:
            self._closed()
        return False


def when_undocked(widget: Any, closed: Callable[[], None]) -> None:
    widget.installEventFilter(_Undocking(widget, closed))


def when_destroyed(widget: Any, method: Callable[[], None]) -> None:
    """The method's object is not kept alive, and is not called once it is garbage."""
    weak = weakref.WeakMethod(method)

    def slot() -> None:
        _slots.discard(slot)
        if alive := weak():
            alive()

    _slots.add(slot)
    widget.destroyed.connect(slot)
