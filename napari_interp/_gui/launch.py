"""Start the viewer with the three panes and the panel of widgets."""

from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_interp._gui.docks import PLUGIN, open_widget, open_widgets, show_widget
from napari_interp._gui.hooks import make_phantom_ahead
from napari_interp._gui.layers.pairing import scan_first
from napari_interp._gui.layers.volumes import is_mask
from napari_interp._gui.panel import Panel
from napari_interp._gui.planes.welcome import start_tour


def prepare(viewer: Any, paths: list[Path], demo: bool) -> dict[str, Any]:
    """Set up the panel and the panes, open the files, and return the widgets that have been built."""
    Panel(viewer)
    open_widget(viewer, "Planes")
    # The scan is fitted to the room that the panel leaves.
    QApplication.processEvents()
    for path in paths:
        viewer.open(path, plugin=PLUGIN)
    is_scene = any(path.suffix.lower() == ".scene" for path in paths)
    if viewer.layers and not is_scene:
        viewer.layers.move(viewer.layers.index(scan_first(viewer)[0]), 0)
    if demo:
        start_tour(viewer)
    elif not paths:
        show_widget(viewer, "Open")
    elif not is_scene and any(map(is_mask, viewer.layers)):
        show_widget(viewer, "Measure")
    return open_widgets(viewer)


def open_window(paths: list[Path], demo: bool) -> Any:
    """Open a viewer that fills the screen, and return it."""
    if demo and not paths:
        make_phantom_ahead()
    viewer = napari.Viewer(title=PLUGIN)
    # In napari's default window, the docks leave the canvas too little room.
    if screen := QApplication.primaryScreen():
        viewer.window.set_geometry(*screen.availableGeometry().adjusted(0, 30, 0, 0).getRect())
    prepare(viewer, paths, demo)
    return viewer


def launch(paths: list[Path], demo: bool) -> None:
    open_window(paths, demo)
    napari.run()
