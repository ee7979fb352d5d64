"""The controls that lie on the fourth pane, and the sheet on which its lines and letters are drawn."""

from collections.abc import Callable
from functools import partial
from typing import Any

from magicgui import widgets
from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QPainter
from qtpy.QtWidgets import QWidget

from napari_interp._gui.pane3d.camera import VIEWS
from napari_interp._gui.pane3d.modes import MODES
from napari_interp._gui.qt.layout import button, row

_SIDES = {"A": "the front", "P": "behind", "L": "the left", "R": "the right", "S": "above", "I": "below"}
_SMALL = "font-size: 11px; min-height: 0; min-width: 0; padding: 2px 4px"


class GlassSheet(QWidget):
    """A clear sheet over napari's canvas, with the list of modes and the six views along its top."""

    def __init__(
        self, canvas: QWidget, paint: Callable[[Any], None], look_from: Callable[[str], None]
    ) -> None:
        super().__init__(canvas)
        self._paint = paint
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.mode = widgets.ComboBox(choices=list(MODES), tooltip="What this pane shows.")
        self.mode.native.setMaxVisibleItems(len(MODES))
        self.mode.native.setStyleSheet(f"QComboBox {{ {_SMALL} }}")
        self.mode.native.setFixedSize(138, 20)
        self.views = {
            side: button(side, f"Look from {_SIDES[side]}.", partial(look_from, side)) for side in VIEWS
        }
        self._views = row(*self.views.values())
        self._views.native.layout().setSpacing(1)
        self._views.native.setStyleSheet(f"QPushButton {{ {_SMALL} }}")
        self._views.native.setFixedSize(21 * len(VIEWS), 20)
        # The mouse passes through the sheet and its children, so the controls are the canvas's.
        for control in (self.mode, self._views):
            control.native.setParent(canvas)
        canvas.installEventFilter(self)
        self._lay_out()

    def show_parts(self, *, mode: bool, in_3d: bool) -> None:
        self.mode.native.setVisible(mode)
        for part in (self, self._views.native):
            part.setVisible(in_3d)

    def leave(self, owner: QWidget) -> None:
        """Take everything off the canvas, and give it to `owner` to free."""
        self.parent().removeEventFilter(self)
        for part in (self, self.mode.native, self._views.native):
            part.setParent(owner)
            part.hide()

    def _lay_out(self) -> None:
        self.resize(self.parent().size())
        self.mode.native.move(2, 2)
        self._views.native.move(self.width() - self._views.native.width() - 2, 2)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._lay_out()
        return False

    def paintEvent(self, event: Any) -> None:
        with QPainter(self) as painter:
            self._paint(painter)
