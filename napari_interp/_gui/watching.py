"""What the plugin does for a whole window, whether a widget, the reader or a sample came into it first."""

from typing import Any

from napari.layers import Points, Shapes
from qtpy.QtCore import QEvent, QObject, Qt, QTimer

from napari_interp._gui.compat import close_question_class, unproxied
from napari_interp._gui.docks import main_window
from napari_interp._gui.layers.adopting import adopt_layers
from napari_interp._gui.layers.labels import follow_overlaps
from napari_interp._gui.layers.volumes import is_mask, is_transient, is_volume
from napari_interp._gui.qt.events import Flag
from napari_interp._gui.scenes.commands import add_to_file_menu, may_close
from napari_interp._gui.scenes.recovery import Recovery
from napari_interp._gui.scenes.unsaved import unsaved_work
from napari_interp._gui.session import record_of, session_of

MOVES = ("scale", "translate", "rotate", "shear", "affine")
"""The events of a layer that change its place."""
_EDITS = ("paint", "data", "set_data", "metadata", "features")


class Watcher(QObject):
    """Follows a viewer's layers while any widget may be closed, and guards its unsaved work."""

    def __init__(self, window: Any, viewer: Any) -> None:
        super().__init__(window)
        self._viewer, self._session = viewer, session_of(viewer)
        self._close_question = close_question_class()
        self._has_answered = False
        """Whether the user has chosen to save or to discard the work, and so to close."""
        self.recovery = Recovery(self, viewer)
        self.is_transient_change = Flag()
        """Whether one of the window's widgets is adding or removing layers that come and go."""
        viewer.layers.events.inserted.connect(self._layer_added, position="first")
        viewer.layers.events.removed.connect(self._layer_removed, position="first")
        viewer.layers.events.connect(self._layer_changed, position="first")
        viewer.dims.events.point.connect(self._sliders_moved)
        window.installEventFilter(self)
        add_to_file_menu(viewer)
        adopt_layers(viewer.layers)

    def _layer_added(self, event: Any) -> None:
        adopt_layers(self._viewer.layers)
        if (duplicated := event.value.source.parent) is not None:
            old, new = record_of(duplicated()), self._session.record(event.value)
            new.has_unsaved_paint, new.has_unsaved_labels = old.has_unsaved_paint, old.has_unsaved_labels
            new.is_unsaved = old.is_unsaved

    def _sliders_moved(self, event: Any) -> None:
        for layer in filter(is_mask, self._viewer.layers):
            follow_overlaps(self._viewer, layer)

    def _layer_removed(self, event: Any) -> None:
        if not any(map(is_volume, self._viewer.layers)):
            self._session.planes.clear()

    def _layer_changed(self, event: Any) -> None:
        layer = event.sources[0]
        if event.type == "paint":
            record = self._session.record(layer)
            record.was_painted = record.has_unsaved_paint = True
        elif event.type == "data" and isinstance(layer, Points | Shapes) and not is_transient(layer):
            self._session.record(layer).is_unsaved = True
        elif event.type in MOVES:
            adopt_layers(self._viewer.layers)
        # A new slice is the only sign of an undone stroke.
        if (
            event.type in _EDITS
            and not is_transient(layer)
            and (event.type != "set_data" or record_of(layer).was_painted)
        ):
            self.recovery.edits += 1

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.ChildPolished and type(event.child()) is self._close_question:
            self._answer_naparis_question(event.child())
        elif event.type() == QEvent.Type.Close:
            work = unsaved_work(self._viewer) if self.parent().isVisible() else []
            if work and not may_close(self._viewer, work):
                event.ignore()
                return True
            self._has_answered = bool(work)
            if work:
                self.recovery.timer.stop()
            self.recovery.clear()
        return False

    def _answer_naparis_question(self, dialog: Any) -> None:
        """Agree to close in the user's place, if our own question has been asked or is about to be."""
        if self._has_answered or unsaved_work(self._viewer):
            dialog.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
            QTimer.singleShot(0, dialog.accept)


def watch(viewer: Any) -> Watcher:
    """Return a viewer's watcher, which is made at the first call."""
    window = main_window(viewer)
    return window.findChild(Watcher) or Watcher(window, unproxied(viewer))
