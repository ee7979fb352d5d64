"""The middle of the window: a bar, the three panes with napari's canvas as the fourth, and the readout."""

from typing import Any

from qtpy.QtCore import QEvent, Qt, Signal
from qtpy.QtWidgets import QDockWidget, QGridLayout, QVBoxLayout, QWidget

from napari_interp._gui.compat import borrow_canvas
from napari_interp._gui.docks import main_window
from napari_interp._gui.planes.lines import ReadoutLines
from napari_interp._gui.planes.pane import Pane
from napari_interp._gui.qt.layout import set_text
from napari_interp._gui.qt.messages import message_label

ALL, CANVAS, WELCOME = "all four", "3-D", "welcome"
"""What can fill the stage, besides one pane."""
_SQUARE_CELLS = ((0, 0), (0, 1), (1, 0), (1, 1))
_ROW_CELLS = ((0, 0), (0, 1), (0, 2))


class Stage(QWidget):
    """Stands in the place of napari's canvas, or else in a dock above it with the three panes in a row."""

    left_canvas = Signal()
    tab_clicked = Signal(QDockWidget)
    notified = Signal(str, str)
    """Brings napari's notifications, which may come from any thread, to the GUI thread."""

    def __init__(self, viewer: Any, panes: list[Pane], bar: Any, welcome: Any) -> None:
        super().__init__()
        self._viewer, self._window, self._bar, self._welcome = viewer, main_window(viewer), bar, welcome
        self._parts: dict[str, Any] = {pane.name: pane for pane in panes}
        self.readout, self.message = ReadoutLines(), message_label()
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
        self._borrowed = borrow_canvas(viewer, self)
        if self._borrowed:
            self.canvas = self._parts[CANVAS] = self._borrowed.widget
            self.setAcceptDrops(True)
        else:
            self.canvas = self._window.centralWidget()
            self._dock_above_canvas()
        self._cells = dict(zip(self._parts, _SQUARE_CELLS if self._borrowed else _ROW_CELLS))
        for name, cell in self._cells.items():
            self._grid.addWidget(self._parts[name], *cell)
        self.canvas.installEventFilter(self)
        self._window.tabifiedDockWidgetActivated.connect(self.tab_clicked)
        self.message.visible = False

    def _dock_above_canvas(self) -> None:
        # Across the whole width, the dock would leave the widgets too little height.
        self._window.setCorner(Qt.Corner.TopLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        self._window.setCorner(Qt.Corner.TopRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        dock = self._viewer.window.add_dock_widget(self, name="Three planes", area="top")
        # With no title bar, the dock can be closed only with Planes.
        dock.setTitleBarWidget(QWidget())

    def fill_with(self, name: str) -> bool:
        """Show one part or all, at their new sizes at once, and return whether that is a change."""
        if name == self.filled_by:
            return False
        self.filled_by = name
        shown = [cell for part, cell in self._cells.items() if name in (part, ALL)]
        for part, (row, column) in self._cells.items():
            self._parts[part].setVisible((row, column) in shown)
            self._grid.setRowStretch(row, row in [cell[0] for cell in shown])
            self._grid.setColumnStretch(column, column in [cell[1] for cell in shown])
        self._welcome.setVisible(name == WELCOME)
        for always_shown in (self._bar, self.readout):
            always_shown.setVisible(name != WELCOME)
        self.layout().activate()
        if not self._borrowed and self.parent() is not None:
            height = 1 if name == CANVAS else self._window.height() * 2 // 5
            self._window.resizeDocks([self.parent()], [height], Qt.Orientation.Vertical)
        return True

    def show_message(self, text: str, colour: str) -> None:
        if text != self.message.value:
            self.message.native.setStyleSheet(f"color: {colour}" if colour else "")
            set_text(self.message, text)

    def leave(self, owner: Any) -> None:
        """Give the space back to napari's canvas, hide the stage, and give it to `owner` to free."""
        # On their way out the panes are left by the pointer, which must start no work.
        for part in (self, *self.findChildren(Pane)):
            part.blockSignals(True)
        self.canvas.removeEventFilter(self)
        if self._borrowed:
            self._grid.removeWidget(self.canvas)
            self._borrowed.give_back()
        elif self.parent() is not None:
            self._viewer.window.remove_dock_widget(self)
        self.setParent(owner)
        self.hide()

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.left_canvas.emit()
        return False

    def keyPressEvent(self, event: Any) -> None:
        """Keep napari's shortcuts working while a pane has the focus. A dock does that by itself."""
        event.ignore()
        if self._borrowed:
            self.canvas.keyPressEvent(event)

    def keyReleaseEvent(self, event: Any) -> None:
        event.ignore()
        if self._borrowed:
            self.canvas.keyReleaseEvent(event)

    def dragEnterEvent(self, event: Any) -> None:
        self.canvas.dragEnterEvent(event)

    def dropEvent(self, event: Any) -> None:
        """Open a file that is dropped on a pane, as if it had been dropped on the canvas."""
        self.canvas.dropEvent(event)
