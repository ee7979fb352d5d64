"""Start the viewer with the widgets docked."""

from pathlib import Path
from typing import Any

import napari
import npe2
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QTabWidget

from napari_interp._gui.docks import PLUGIN, open_widget, show_widget
from napari_interp._gui.hooks import make_phantom_ahead
from napari_interp._gui.layers.pairing import scan_first
from napari_interp._gui.layers.volumes import is_mask
from napari_interp._gui.planes.welcome import start_tour


def prepare(viewer: Any, paths: list[Path], demo: bool) -> dict[str, Any]:
    """Dock every widget, and then open the files, so that the scan is fitted to the room that is left."""
    offered = npe2.PluginManifest.from_distribution(PLUGIN).contributions.widgets or ()
    widgets = {one.display_name: open_widget(viewer, one.display_name) for one in offered}
    for name, widget in widgets.items():
        # The plugin's name would fill every tab.
        widget.native.parent().setWindowTitle(name)
    # Along the bottom, the tabs would be cut to a letter each.
    window = widgets["Open"].native.window()
    window.setTabPosition(Qt.DockWidgetArea.RightDockWidgetArea, QTabWidget.TabPosition.East)
    QApplication.processEvents()
    for path in paths:
        viewer.open(path, plugin=PLUGIN)
    if viewer.layers:
        viewer.layers.move(viewer.layers.index(scan_first(viewer)[0]), 0)
    if demo:
        start_tour(viewer)
    elif any(map(is_mask, viewer.layers)):
        show_widget(viewer, "Measure")
    else:
        show_widget(viewer, "Planes" if paths else "Open")
    return widgets


def open_window(paths: list[Path], demo: bool) -> dict[str, Any]:
    """Open a viewer that fills the screen, and return its widgets by name."""
    if demo and not paths:
        make_phantom_ahead()
    viewer = napari.Viewer(title=PLUGIN)
    # In napari's default window, the docks leave the canvas too little room.
    if screen := QApplication.primaryScreen():
        viewer.window.set_geometry(*screen.availableGeometry().adjusted(0, 30, 0, 0).getRect())
    return prepare(viewer, paths, demo)


def launch(paths: list[Path], demo: bool) -> None:
    open_window(paths, demo)
    napari.run()
