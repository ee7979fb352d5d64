"""What the plugin does for a whole window, whether a widget, the reader or a sample came into it first."""

from typing import Any

from napari.settings import get_settings
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QMessageBox

from napari_interp._gui.compat import add_to_close_question, close_question_class, unproxied
from napari_interp._gui.docks import main_window
from napari_interp._gui.layers.adopting import adopt_layers
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.labels import follow_overlaps
from napari_interp._gui.layers.volumes import is_mask, is_volume
from napari_interp._gui.qt.events import Flag
from napari_interp._gui.qt.layout import text_label
from napari_interp._gui.session import record_of, session_of

MOVES = ("scale", "translate", "rotate", "shear", "affine")
"""The events of a layer that change its place."""


class Watcher(QObject):
    """Follows a viewer's layers while any widget may be closed, and names unsaved work on closing."""

    def __init__(self, window: Any, viewer: Any) -> None:
        super().__init__(window)
        self._viewer, self._session = viewer, session_of(viewer)
        self._close_question = close_question_class()
        self._was_told = False
        """Whether the user has just agreed to close, in a question of napari's that named the work."""
        self.is_transient_change = Flag()
        """Whether one of the window's widgets is adding or removing layers that come and go."""
        viewer.layers.events.inserted.connect(self._layer_added, position="first")
        viewer.layers.events.removed.connect(self._layer_removed, position="first")
        viewer.layers.events.connect(self._layer_changed, position="first")
        viewer.dims.events.point.connect(self._sliders_moved)
        window.installEventFilter(self)
        adopt_layers(viewer.layers)

    def _layer_added(self, event: Any) -> None:
        adopt_layers(self._viewer.layers)
        if (duplicated := event.value.source.parent) is not None:
            old, new = record_of(duplicated()), self._session.record(event.value)
            new.has_unsaved_paint, new.has_unsaved_labels = old.has_unsaved_paint, old.has_unsaved_labels

    def _sliders_moved(self, event: Any) -> None:
        for layer in filter(is_mask, self._viewer.layers):
            follow_overlaps(self._viewer, layer)

    def _layer_removed(self, event: Any) -> None:
        if not any(map(is_volume, self._viewer.layers)):
            self._session.planes.clear()

    def _layer_changed(self, event: Any) -> None:
        if event.type == "paint":
            record = self._session.record(event.sources[0])
            record.was_painted = record.has_unsaved_paint = True
        elif event.type in MOVES:
            adopt_layers(self._viewer.layers)

    def _unsaved(self) -> str:
        """Say what closing would lose, if anything. A script's `viewer.close()` removes the layers first."""
        layers = self._viewer.layers
        work = [f"the paint on '{layer.name}'" for layer in layers if record_of(layer).has_unsaved_paint]
        named = (layer for layer in layers if record_of(layer).has_unsaved_labels)
        work += [f"the names and colours of the labels of '{layer.name}'" for layer in named]
        if layers and (count := self._session.align.count_unsaved_points()):
            work.append(f"{count} landmark{'' if count == 1 else 's'} in Align")
        return "\n• ".join(["This is not saved, and will be lost:", *work]) if work else ""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.ChildPolished and type(event.child()) is self._close_question:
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
            if add_to_close_question(dialog, label.native):
                dialog.accepted.connect(self._note_agreement)

    def _note_agreement(self) -> None:
        self._was_told = True

    def _may_close(self, event: Any) -> bool:
        """Ask about unsaved work, unless a question of napari's has named it or is about to."""
        was_told, self._was_told = self._was_told, False
        # napari asks before this event for its menu, and after it for the window's button, or not at all.
        napari_will_ask = event.spontaneous() and get_settings().application.confirm_close_window
        will_be_told = napari_will_ask and self._close_question is not None
        unsaved = self._unsaved() if self.parent().isVisible() else ""
        if was_told or will_be_told or not unsaved:
            return True
        close, cancel = QMessageBox.StandardButton.Close, QMessageBox.StandardButton.Cancel
        return QMessageBox.warning(self.parent(), "Close?", unsaved, close | cancel, cancel) == close


def watch(viewer: Any) -> Watcher:
    """Return a viewer's watcher, which is made at the first call."""
    window = main_window(viewer)
    return window.findChild(Watcher) or Watcher(window, unproxied(viewer))
