"""Find, open and raise our widgets by name, so that one can hand the user on to another."""

from typing import Any

PLUGIN = "napari-interp"


def main_window(viewer: Any) -> Any:
    """Return a viewer's QMainWindow, for which napari has no public name, by way of its menu bar."""
    return viewer.window.main_menu.parent()


def find_widget(viewer: Any, name: str) -> Any:
    """Return a widget, or None if it is not docked."""
    return viewer.window.dock_widgets.get(f"{name} ({PLUGIN})")


def open_widget(viewer: Any, name: str) -> Any:
    """Return a widget, and dock it as a tab if it is not docked."""
    return viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)[1]


def show_widget(viewer: Any, name: str) -> Any:
    """Return a widget, with its tab brought to the front."""
    widget = open_widget(viewer, name)
    dock = widget.native.parent()
    dock.show()
    dock.raise_()
    return widget
