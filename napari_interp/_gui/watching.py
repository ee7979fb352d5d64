"""What the plugin does for a whole window, whether a widget, the reader or a sample came into it first."""

from typing import Any

from napari.settings import get_settings
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QMessageBox

from napari_interp._gui.docks import find_widget
from napari_interp._gui.layers.adopting import adopt_layers
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.unsaved import has_unsaved_paint, note_painted
from napari_interp._gui.qt.canvas import canvas_widget, unproxied
from napari_interp._gui.qt.layout import text_label

_MOVES = ("scale", "translate", "rotate", "shear", "affine")


class _Watcher(QObject):
    """It places new layers on their scans, and lets no window close on unsaved work without naming it."""

    def __init__(self, window: Any, viewer: Any) -> None:
        super().__init__(window)
        self._viewer = viewer
        self._was_told = False
        """Whether the user has just agreed to close, in a question of napari's that named the work."""
        viewer.layers.events.inserted.connect(self._layer_added, position="first")
        viewer.layers.events.connect(self._layer_changed, position="first")
        window.installEventFilter(self)
        adopt_layers(viewer.layers)

    def _layer_added(self, event: Any) -> None:
        adopt_layers(self._viewer.layers)
        duplicated = event.value.source.parent
        if duplicated is not None and has_unsaved_paint(duplicated()):
            note_painted(event.value)

    def _layer_changed(self, event: Any) -> None:
        if event.type == "paint":
            note_painted(event.sources[0])
        elif event.type in _MOVES:
            adopt_layers(self._viewer.layers)

    def _unsaved(self) -> str:
        """It is empty if closing loses nothing. A script's `viewer.close()` removes the layers first."""
        layers = self._viewer.layers
        work = [f"the paint on '{layer.name}'" for layer in layers if has_unsaved_paint(layer)]
        if layers and (align := find_widget(self._viewer, "Align")) is not None:
            work += align.landmarks.unsaved()
        return "\n• ".join(["This is not saved, and will be lost:", *work]) if work else ""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.ChildPolished:
            if type(event.child()).__name__ == "ConfirmCloseDialog":
                self._add_to_question(event.child())
        elif event.type() == QEvent.Type.Close and not self._may_close(event):
            event.ignore()
            return True
        return False

    def _add_to_question(self, dialog: Any) -> None:
        if unsaved := self._unsaved():
            label = text_label()
            label.value = unsaved
            label.native.setStyleSheet(f"color: {WARNING}")
            dialog.layout().insertWidget(0, label.native)
            dialog.accepted.connect(self._note_agreement)

    def _note_agreement(self) -> None:
        self._was_told = True

    def _may_close(self, event: Any) -> bool:
        """napari asks before this event for its menu, and after it for the window's button, or not at all."""
        was_told, self._was_told = self._was_told, False
        will_be_told = event.spontaneous() and get_settings().application.confirm_close_window
        if was_told or will_be_told or not self.parent().isVisible() or not (unsaved := self._unsaved()):
            return True
        close, cancel = QMessageBox.StandardButton.Close, QMessageBox.StandardButton.Cancel
        return QMessageBox.warning(self.parent(), "Close?", unsaved, close | cancel, cancel) == close


def watch(viewer: Any) -> None:
    """A viewer is watched once, however often this is called."""
    window = canvas_widget(viewer).window()
    if window.findChild(_Watcher) is None:
        _Watcher(window, unproxied(viewer))
