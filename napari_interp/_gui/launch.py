"""Start the viewer with the three panes and the panel of widgets."""

import gc
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QEventLoop
from qtpy.QtWidgets import QApplication

from napari_interp._gui.docks import PLUGIN, open_widget, open_widgets, show_widget
from napari_interp._gui.layers.pairing import scan_first
from napari_interp._gui.layers.volumes import is_mask
from napari_interp._gui.pane3d.modes import SLICE
from napari_interp._gui.panel import WidgetPanel
from napari_interp._gui.planes.welcome import start_tour


def _show_scan_before_tour(viewer: Any, planes: Any) -> None:
    """Return once the panes show the scan. The tour follows, since its twelve layers take napari seconds."""
    # Surfaces would hold up the tour, whose grid replaces them.
    fourth_pane = planes.in_3d.mode
    usual, fourth_pane.value = fourth_pane.value, SLICE

    def go_on() -> None:
        start_tour(viewer)
        fourth_pane.value = usual

    flags = QEventLoop.ProcessEventsFlag
    QApplication.processEvents(flags.ExcludeUserInputEvents)
    while planes.drawing.worker.busy:
        QApplication.processEvents(flags.ExcludeUserInputEvents | flags.WaitForMoreEvents)
    QApplication.processEvents(flags.ExcludeUserInputEvents)
    planes.later(go_on)


def prepare(viewer: Any, paths: list[Path], demo: bool) -> dict[str, Any]:
    """Set up the panel and the panes, open the files, and return the widgets that have been built."""
    WidgetPanel(viewer)
    planes = open_widget(viewer, "Planes")
    if demo and not paths:
        viewer.open_sample(PLUGIN, "phantom")
    elif not paths:
        show_widget(viewer, "Open")
    else:
        _open_files(viewer, paths)
    if demo:
        _show_scan_before_tour(viewer, planes)
    return open_widgets(viewer)


def _open_files(viewer: Any, paths: list[Path]) -> None:
    # The scan is fitted to the room that the panel leaves.
    QApplication.processEvents()
    for path in paths:
        viewer.open(path, plugin=PLUGIN)
    # A scene has its own order of layers, and its own widget in front.
    if viewer.layers and not any(path.suffix.lower() == ".scene" for path in paths):
        viewer.layers.move(viewer.layers.index(scan_first(viewer)[0]), 0)
        if any(map(is_mask, viewer.layers)):
            show_widget(viewer, "Measure")


def open_window(paths: list[Path], demo: bool) -> Any:
    """Open a viewer that fills the screen, and return it."""
    viewer = napari.Viewer(title=PLUGIN)
    # All this lasts as long as the process. napari would go through it again at each removal of a layer.
    gc.freeze()
    gc.enable()
    # In napari's default window, the docks leave the canvas too little room.
    if screen := QApplication.primaryScreen():
        viewer.window.set_geometry(*screen.availableGeometry().adjusted(0, 30, 0, 0).getRect())
    prepare(viewer, paths, demo)
    return viewer


def launch(paths: list[Path], demo: bool) -> None:
    open_window(paths, demo)
    napari.run()
