"""Reach napari's canvas, which has no public name, and work around two of its faults.

Both are in napari 0.9 and 0.10, and previews and grids meet them far more often than a user would.
"""

from typing import Any

from qtpy.QtCore import QObject


class _CanvasWorkarounds(QObject):
    """It is a child of the canvas, so it outlives our widgets, which remove layers as they close."""

    def __init__(self, canvas: Any, layer_events: Any) -> None:
        super().__init__(canvas.native)
        self._root = canvas.central_widget
        layer_events.removing.connect(self._use_own_context)
        layer_events.end_batch.connect(self._use_own_context, position="first")
        layer_events.end_batch.connect(self._release_old_grids, position="last")

    def _use_own_context(self, event: Any) -> None:
        """napari frees a removed layer's shaders at once, in whichever OpenGL context is current.

        After a repaint that is the window's and not the canvas's, and Mesa then crashes in a later frame.
        """
        self.parent().makeCurrent()

    def _release_old_grids(self, event: Any) -> None:
        """napari makes a new grid whenever the number of cells changes, and keeps the old one for ever."""
        for widget in list(self._root._widgets):
            if widget.parent is None:
                self._root.remove_widget(widget)


def unproxied(viewer: Any) -> Any:
    """napari hands a widget a proxy of the viewer."""
    return getattr(viewer, "__wrapped__", viewer)


def canvas_widget(viewer: Any) -> Any:
    """The Qt widget that holds napari's canvas and its sliders."""
    return unproxied(viewer).window._qt_viewer


def look_after_canvas(viewer: Any) -> None:
    """Install the workarounds in a viewer, unless it has them."""
    canvas = canvas_widget(viewer).canvas
    if canvas.native.findChild(_CanvasWorkarounds) is None:
        _CanvasWorkarounds(canvas, unproxied(viewer).layers.events)
