"""The bar above the panes, which stays in sight whichever widget is in front."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from magicgui import widgets
from qtpy.QtWidgets import QSizePolicy

from napari_interp._gui.planes.gestures import HINTS
from napari_interp._gui.planes.stage import ALL, CANVAS
from napari_interp._gui.planes.state import Tool
from napari_interp._gui.qt.layout import PRESSED, Column, button, choose_one, press_only, row
from napari_interp._render.planes.crosshair import UPRIGHT


class Bar(Column):
    """The tools and the window. While a grid of layers shows, a button back replaces the tools."""

    def __init__(
        self, window: Any, choose_tool: Callable[[Tool], None], show_planes: Callable[[], None]
    ) -> None:
        self.tools = {
            tool: button(tool.capitalize(), HINTS[tool], partial(choose_tool, tool))
            for tool in get_args(Tool)
        }
        self.filled_by = widgets.ComboBox(
            choices=[ALL, *UPRIGHT, CANVAS],
            tooltip="What fills this space. A double click on a pane does too.",
        )
        self.filled_by.min_width = self.filled_by.max_width = 92
        self._tools = row(self.filled_by, *self.tools.values())
        self._back = button(
            "See the scan and its organs in three planes",
            "Put the comparison away, and show Planes.",
            show_planes,
        )
        self._back.native.setStyleSheet(f"QPushButton {{ {PRESSED}; font-weight: bold; padding: 4px 10px }}")
        super().__init__(self._tools, self._back, window, layout="horizontal")
        self.native.layout().insertStretch(2, 1)
        self.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._tools.native.layout().setSpacing(2)
        self._tools.native.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        choose_one(self.tools.values(), self.native)

    def show_tool(self, tool: str) -> None:
        press_only(self.tools, tool)

    def offer_way_back(self, is_grid: bool) -> None:
        self._tools.visible, self._back.visible = not is_grid, is_grid
