"""Run an action later, at a key, or when a widget is closed or comes into sight."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtGui import QKeySequence, QShortcut

_slots: set[Callable[[], None]] = set()
"""The slots of `destroyed`. Qt sends it during garbage collection, and would crash on a collected slot."""


def single_shot(owner: QObject, action: Callable[[], object]) -> QTimer:
    """Return a timer that runs `action` once after each start. Starting it again puts that off."""
    timer = QTimer(owner)
    timer.setSingleShot(True)
    timer.timeout.connect(action)
    return timer


def bind_undo_keys(widget: Any, step: Callable[[bool], None]) -> None:
    """Call `step` with False at Ctrl+Z and with True at Ctrl+Shift+Z, while the focus is within a widget."""
    for keys, forwards in (("Ctrl+Z", False), ("Ctrl+Shift+Z", True)):
        shortcut = QShortcut(QKeySequence(keys), widget)
        shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        shortcut.activated.connect(partial(step, forwards))


class Flag:
    """True inside a `with` block. Handlers ask it to tell the plugin's own changes from the user's."""

    _depth = 0

    def __bool__(self) -> bool:
        return self._depth > 0

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, *error: object) -> None:
        self._depth -= 1


class _EventListener(QObject):
    def __init__(self, widget: Any, kind: QEvent.Type, action: Callable[[Any], None]) -> None:
        super().__init__(widget)
        self._kind, self._action = kind, action

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == self._kind:
            self._action(watched)
        return False


def when_undocked(widget: Any, closed: Callable[[], None]) -> None:
    """Call `closed` when napari closes a widget's dock, which it does by taking the widget's parent away."""

    def parent_changed(watched: Any) -> None:
        if watched.parent() is None:
            closed()

    widget.installEventFilter(_EventListener(widget, QEvent.Type.ParentChange, parent_changed))


def when_destroyed(widget: Any, method: Callable[[], None]) -> None:
    """Call a method when Qt destroys a widget, without keeping the method's object alive until then."""
    weak = weakref.WeakMethod(method)

    def slot() -> None:
        _slots.discard(slot)
        if alive := weak():
            alive()

    _slots.add(slot)
    widget.destroyed.connect(slot)


def is_covered(widget: Any) -> bool:
    """Whether a widget is behind another. In a window that is not shown, as in a script, none is."""
    return bool(widget.window().isVisible() and widget.visibleRegion().isEmpty())


def when_painted(widget: Any, painted: Callable[[], None]) -> None:
    """Call `painted` at each repaint. Qt sends no Show event when a covered tab comes back to the front."""
    widget.installEventFilter(_EventListener(widget, QEvent.Type.Paint, lambda watched: painted()))


def when_sight_changes(widget: Any, changed: Callable[[bool], None]) -> None:
    """Tell `changed` when a widget comes and goes. A widget has no dock until it is first painted."""
    docks: list[Any] = []

    def painted() -> None:
        if hasattr(dock := widget.parent(), "visibilityChanged") and not docks:
            docks.append(dock.visibilityChanged.connect(changed))
            changed(True)

    when_painted(widget, painted)
