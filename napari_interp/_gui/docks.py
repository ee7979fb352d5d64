"""Find, open and raise our widgets by name, so that one can hand the user on to another."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from napari_interp._gui.compat import unproxied
from napari_interp._gui.qt.events import is_covered

PLUGIN = "napari-interp"
SUFFIX = f" ({PLUGIN})"
"""What napari adds to a widget's name to name its dock."""


def main_window(viewer: Any) -> Any:
    """Return a viewer's QMainWindow, for which napari has no public name, by way of its menu bar."""
    return viewer.window.main_menu.parent()


def find_widget(viewer: Any, name: str) -> Any:
    """Return a widget, or None if it is not docked."""
    return viewer.window.dock_widgets.get(name + SUFFIX)


def open_widget(viewer: Any, name: str) -> Any:
    """Return a widget, and dock it if it is not docked."""
    return viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)[1]


def show_widget(viewer: Any, name: str) -> Any:
    """Return a widget, brought to the front."""
    widget = open_widget(viewer, name)
    dock = widget.native.parent()
    dock.show()
    dock.raise_()
    return widget


def open_widgets(viewer: Any) -> dict[str, Any]:
    """Return our docked widgets by name, in the order in which they were opened."""
    docked = unproxied(viewer).window.dock_widgets
    return {name.removesuffix(SUFFIX): docked[name] for name in docked if name.endswith(SUFFIX)}


def drop_previews(viewer: Any, but: Any = None) -> None:
    """Remove the previews of all our widgets, or of all but one."""
    for widget in open_widgets(viewer).values():
        if widget is not but and getattr(widget, "previewing", False):
            widget.drop_preview()


def front_widget(viewer: Any) -> str:
    """Return the name of our widget that is in front, or "" if there is none."""
    docks = {widget.native.parent(): name for name, widget in open_widgets(viewer).items()}
    # Qt lists the child that was raised last at the end.
    stacked = [child for child in main_window(viewer).children() if child in docks]
    in_sight = [docks[dock] for dock in stacked if not dock.isHidden() and not is_covered(dock)]
    return in_sight[-1] if in_sight else ""


@contextmanager
def widgets_closed(viewer: Any) -> Iterator[None]:
    """Close our widgets, and afterwards open them again, so that they start from what the session holds."""
    widgets, front = open_widgets(viewer), front_widget(viewer)
    for widget in reversed(widgets.values()):
        viewer.window.remove_dock_widget(widget.native)
    try:
        yield
    finally:
        for name in widgets:
            open_widget(viewer, name)
        if front:
            show_widget(viewer, front)
