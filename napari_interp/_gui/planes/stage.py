"""The middle of the window: a bar, the three panes with napari's canvas as the fourth, and the readout."""

from typing import Any

from qtpy.QtCore import QEvent, Signal
from qtpy.QtWidgets import QDockWidget, QGridLayout, QSizePolicy, QVBoxLayout, QWidget

from napari_interp._gui.planes.lines import ReadoutLines
from napari_interp._gui.planes.pane import Pane
from napari_interp._gui.qt.layout import set_text, text_label

ALL, CANVAS, WELCOME = "all four", "napari", "welcome"
"""What can fill the stage, besides one pane."""
_CELLS = ((0, 0), (0, 1), (1, 0), (1, 1))


class Stage(QWidget):
    """It takes the place of napari's canvas, and gives it back on leaving."""

    left_canvas = Signal()
    tab_clicked = Signal(QDockWidget)
    notified = Signal(str)
    """It brings napari's notifications, which may come from any thread, to the GUI thread."""

    def __init__(self, canvas: Any, panes: list[Pane], bar: Any, welcome: Any) -> None:
        super().__init__()
        self._canvas, self._home = canvas, canvas.parent()
        self._parts = {pane.name: pane for pane in panes} | {CANVAS: canvas}
        self._canvas_policy, self._bar, self._welcome = canvas.sizePolicy(), bar, welcome
        self.readout, self.message = ReadoutLines(), text_label()
        self.filled_by = ""
        self._grid, column = QGridLayout(), QVBoxLayout(self)
        self._grid.setSpacing(2)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addWidget(bar)
        column.addWidget(welcome, 1)
        column.addLayout(self._grid, 1)
        column.addWidget(self.readout)
        column.addWidget(self.message.native)
        # The canvas would lose its OpenGL context if it ever left the window, so the stage enters first.
        self._home.layout().addWidget(self)
        self._home.layout().removeWidget(canvas)
        canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        for part, cell in zip(self._parts.values(), _CELLS):
            self._grid.addWidget(part, *cell)
        canvas.installEventFilter(self)
        self.window().tabifiedDockWidgetActivated.connect(self.tab_clicked)
        self.message.visible = False
        self.setAcceptDrops(True)

    def fill_with(self, name: str) -> bool:
        """Returns whether that is a change. The parts have their new sizes at once."""
        if name == self.filled_by:
            return False
        self.filled_by = name
        shown = [cell for part, cell in zip(self._parts, _CELLS) if name in (part, ALL)]
        for part, cell in zip(self._parts.values(), _CELLS):
            part.setVisible(cell in shown)
        for place in (0, 1):
            self._grid.setRowStretch(place, any(row == place for row, _ in shown))
            self._grid.setColumnStretch(place, any(column == place for _, column in shown))
        self._welcome.setVisible(name == WELCOME)
        for part in (self._bar, self.readout):
            part.setVisible(name != WELCOME)
        self.layout().activate()
        return True

    def show_message(self, text: str, colour: str) -> None:
        if text != self.message.value:
            self.message.native.setStyleSheet(f"color: {colour}" if colour else "")
            set_text(self.message, text)

    def leave(self, owner: Any) -> None:
        """It goes to `owner`, unseen, and is freed with that."""
        # On their way out the panes are left by the pointer, which must start no work.
        for part in (self, *self.findChildren(Pane)):
            part.blockSignals(True)
        self._canvas.removeEventFilter(self)
        self._grid.removeWidget(self._canvas)
        self._home.layout().addWidget(self._canvas)
        self._canvas.setSizePolicy(self._canvas_policy)
        self._canvas.show()
        self._home.layout().removeWidget(self)
        self.setParent(owner)
        self.hide()

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.left_canvas.emit()
        return False

    def dragEnterEvent(self, event: Any) -> None:
        self._canvas.dragEnterEvent(event)

    def dropEvent(self, event: Any) -> None:
        """A file that is dropped on a pane opens as it would on the canvas."""
        self._canvas.dropEvent(event)
