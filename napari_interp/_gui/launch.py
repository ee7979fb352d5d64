"""Start the viewer with the widgets docked."""

from pathlib import Path
from typing import Any

import napari

from napari_interp._gui.view import reach_last_slice

PLUGIN = "napari-interp"
WIDGETS = ("Open", "Warp", "Resize", "Filter", "Compare modes", "Probe", "Diagnose")


def prepare(viewer: Any, paths: list[Path], demo: bool) -> dict[str, Any]:
    for path in paths:
        viewer.open(path, plugin=PLUGIN)
    if demo and not paths:
        viewer.open_sample(PLUGIN, "phantom")
    reach_last_slice(viewer)
    viewer.canvas.overlays.scale_bar.visible = True
    docks = {name: viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True) for name in WIDGETS}
    for name, (dock, _) in docks.items():
        # The plugin's name would fill each of the seven tabs.
        dock.setWindowTitle(name)
    dock, widget = docks["Compare modes" if demo else "Open"]
    dock.show()
    dock.raise_()
    if demo:
        widget.attempt(widget.apply)
    return {name: widget for name, (_, widget) in docks.items()}


def launch(paths: list[Path], demo: bool) -> None:
    prepare(napari.Viewer(title=PLUGIN), paths, demo)
    napari.run()
