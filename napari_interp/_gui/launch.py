"""Start the viewer with the widgets docked."""

from pathlib import Path
from typing import Any

import napari
import npe2
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QTabWidget

PLUGIN = "napari-interp"


def prepare(viewer: Any, paths: list[Path], demo: bool) -> dict[str, Any]:
    for path in paths:
        viewer.open(path, plugin=PLUGIN)
    if demo and not paths:
        viewer.open_sample(PLUGIN, "phantom")
    names = [
        widget.display_name
        for widget in npe2.PluginManifest.from_distribution(PLUGIN).contributions.widgets or ()
    ]
    docks = {name: viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True) for name in names}
    for name, (dock, _) in docks.items():
        # The plugin's name would fill every tab.
        dock.setWindowTitle(name)
    dock, widget = docks["Compare modes" if demo else "Open"]
    # Along the bottom, the tabs would be cut to a letter each.
    dock.parent().setTabPosition(Qt.DockWidgetArea.RightDockWidgetArea, QTabWidget.TabPosition.East)
    dock.show()
    dock.raise_()
    if demo:
        widget.attempt(widget.apply)
    else:
        # The scan was fitted to a canvas that the docks have since narrowed, once Qt has laid them out.
        QApplication.processEvents()
        viewer.reset_view()
    return {name: widget for name, (_, widget) in docks.items()}


def launch(paths: list[Path], demo: bool) -> None:
    viewer = napari.Viewer(title=PLUGIN)
    # In napari's default window, the docks leave the canvas too little room.
    if screen := QApplication.primaryScreen():
        viewer.window.set_geometry(*screen.availableGeometry().adjusted(0, 30, 0, 0).getRect())
    prepare(viewer, paths, demo)
    napari.run()
