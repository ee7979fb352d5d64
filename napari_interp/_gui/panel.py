"""The one panel of our window: its groups of widgets, and the buttons that choose among them.

Each widget is still a dock of napari's, so that napari's menus and scripts find it. The panel shows one
of those docks at a time, with the buttons in the place of its title bar.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QDockWidget, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from napari_interp._gui.compat import unproxied
from napari_interp._gui.docks import SUFFIX, main_window, open_widget, open_widgets
from napari_interp._gui.qt.events import Flag, single_shot
from napari_interp._gui.qt.layout import PRESSED

GROUPS = {
    "View": {
        "Open": "Open a scan, a mask, a DICOM folder or a raw dump.",
        "Planes": "Set how the three planes look, and save a figure.",
        "Measure": "Measure, paint and score the labels of a mask.",
    },
    "Transform": {
        "Resize": "Change the size or the spacing of the voxels.",
        "Warp": "Rotate, shift or deform a scan, as grid_sample does.",
        "Filter": "Smooth, sharpen or convolve, as conv3d does.",
        "Crop": "Cut a scan to a box, or around a mask.",
        "Align": "Lay one scan on another, by hand or by landmarks.",
    },
    "Explain": {
        "Compare modes": "See one operation under several options, side by side.",
        "Probe": "See the taps and weights that made one voxel, or the outputs that one reaches.",
        "Diagnose": "Find out why two results differ.",
    },
    "Data set": {"Recipe": "Repeat the steps that made a layer on many scans."},
}
"""What each widget is for, by group."""
_GROUP_OF = {name: group for group, names in GROUPS.items() for name in names}
_BAND = "background: rgba(128, 140, 170, 60)"
"""The row of widgets, and its group's button. It is clear, so as to suit the light theme as well."""
_STYLE = f"""
QPushButton {{ background: transparent; padding: 3px 4px; min-width: 0 }}
QPushButton:hover, #groups QPushButton:checked, #widgets {{ {_BAND} }}
#groups QPushButton {{ font-weight: bold; border-bottom-left-radius: 0; border-bottom-right-radius: 0 }}
#widgets QPushButton:checked {{ {PRESSED} }}
"""


def _choices(kind: str, tooltips: dict[str, str], chosen: str, choose: Callable[[str], None]) -> QWidget:
    """Return a row of buttons, in which `chosen` stays down whichever is pressed."""

    def pressed(button: QPushButton, *_: Any) -> None:
        button.setChecked(button.text() == chosen)
        choose(button.text())

    row = QWidget(objectName=kind)
    layout = QHBoxLayout(row)
    layout.setContentsMargins(*[0 if kind == "groups" else 3] * 4)
    layout.setSpacing(2)
    for name, tooltip in tooltips.items():
        button = QPushButton(name, toolTip=tooltip, checkable=True)
        button.setChecked(name == chosen)
        button.clicked.connect(partial(pressed, button))
        layout.addWidget(button)
    return row


class WidgetPanel(QObject):
    """Keeps exactly one of our docked widgets in sight, whoever opens, shows or hides them."""

    def __init__(self, viewer: Any) -> None:
        self._viewer, self._window = unproxied(viewer), main_window(viewer)
        super().__init__(self._window)
        self._seen: list[str] = []
        """The widgets that have been in front, the latest first."""
        self._is_switching = Flag()
        self._soon = single_shot(self, self._keep_one_in_sight)
        self._window.installEventFilter(self)

    def _docks(self) -> dict[str, Any]:
        return {name: widget.native.parent() for name, widget in open_widgets(self._viewer).items()}

    def eventFilter(self, watched: Any, event: Any) -> bool:
        kind = event.type()
        if watched is self._window:
            if kind == QEvent.Type.ChildPolished and event.child().objectName().endswith(SUFFIX):
                self._adopt(event.child())
        elif kind in (QEvent.Type.ShowToParent, QEvent.Type.ZOrderChange) and not self._is_switching:
            self._bring_to_front(watched)
        elif kind == QEvent.Type.HideToParent:
            # napari's menu hides a widget that is in sight.
            self._soon.start(0)
        return False

    def _adopt(self, dock: Any) -> None:
        name = dock.objectName().removesuffix(SUFFIX)
        dock.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        dock.titleBarWidget().hide()
        dock.setTitleBarWidget(self._switcher(name))
        dock.installEventFilter(self)

    def _switcher(self, name: str) -> QWidget:
        group = _GROUP_OF[name]
        switcher = QWidget(styleSheet=_STYLE)
        column = QVBoxLayout(switcher)
        column.setContentsMargins(4, 0, 4, 2)
        column.setSpacing(0)
        contents = {one: ", ".join(names) for one, names in GROUPS.items()}
        column.addWidget(_choices("groups", contents, group, self._choose_group))
        column.addWidget(_choices("widgets", GROUPS[group], name, self._choose))
        return switcher

    def _choose_group(self, group: str) -> None:
        """Show the group's widget that was used last, or else its first."""
        self._choose(next(name for name in (*self._seen, *GROUPS[group]) if name in GROUPS[group]))

    def _choose(self, name: str) -> None:
        self._bring_to_front(open_widget(self._viewer, name).native.parent())

    def _bring_to_front(self, dock: Any) -> None:
        name = dock.objectName().removesuffix(SUFFIX)
        if name in self._seen:
            # Planes leaves a grid at this signal, which Qt sends only for a click on a tab.
            self._window.tabifiedDockWidgetActivated.emit(dock)
        self._seen = list(dict.fromkeys([name, *self._seen]))
        others = [other for other in self._docks().values() if other is not dock]
        with self._is_switching:
            for other in others:
                other.hide()
            # Docks that share one place keep one size. Qt draws no tabs while only one of them shows.
            if others and others[0] not in self._window.tabifiedDockWidgets(dock):
                self._window.tabifyDockWidget(others[0], dock)
            dock.show()
            dock.raise_()

    def _keep_one_in_sight(self) -> None:
        docks = self._docks()
        if docks and all(dock.isHidden() for dock in docks.values()):
            self._choose(next(name for name in (*self._seen, *docks) if name in docks))
