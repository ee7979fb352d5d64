"""Whether a widget can be seen, so that one whose tab is behind another can put off its work."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QEvent, QObject


def is_covered(widget: Any) -> bool:
    """In a window that is not shown, as in a script, no widget counts as covered."""
    return bool(widget.window().isVisible() and widget.visibleRegion().isEmpty())


class _Painting(QObject):
    def __init__(self, widget: Any, painted: Callable[[], None]) -> None:
        super().__init__(widget)
        self._painted = painted

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Paint:
            self._painted()
        return False


def when_painted(widget: Any, painted: Callable[[], None]) -> None:
    """Qt moves a tab that is behind another out of the window, and sends no Show when it comes back."""
    widget.installEventFilter(_Painting(widget, painted))


def when_sight_changes(widget: Any, changed: Callable[[bool], None]) -> None:
    """Its dock tells when its tab comes and goes, but it has no dock until it is first painted."""
    docks: list[Any] = []

    def painted() -> None:
        if hasattr(dock := widget.parent(), "visibilityChanged") and not docks:
            docks.append(dock.visibilityChanged.connect(changed))
            changed(True)

    when_painted(widget, painted)
