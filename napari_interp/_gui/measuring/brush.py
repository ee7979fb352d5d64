"""The row of Measure that holds the brush of the three panes."""

from functools import partial
from typing import Any, get_args

from magicgui import widgets

from napari_interp._core.arguments import numbers
from napari_interp._gui.docks import find_widget, open_widget
from napari_interp._gui.forms.numbers import Number
from napari_interp._gui.layers.strokes import check_paintable, step_history
from napari_interp._gui.layers.volumes import is_volume, layer_geometry
from napari_interp._gui.planes.gestures import HINTS
from napari_interp._gui.planes.state import BrushTool
from napari_interp._gui.qt.events import bind_undo_keys
from napari_interp._gui.qt.layout import Column, choose_one, press_only
from napari_interp._gui.session import id_of
from napari_interp._recipes.options import Option
from napari_interp._render.planes.brush import Brush

_DIAMETER = Option("The brush's diameter in mm. The up and down keys change it.", float, limits=(1, 100, 1))


class BrushControls(Column):
    """Takes the brush up and puts it down, and keeps its size and its mask in the session."""

    def __init__(self, dock: Any) -> None:
        self._dock, self._viewer, self._record = dock, dock.viewer, dock.session.brush
        self._tool = ""
        self.tools = {
            tool: dock.action(tool.capitalize(), HINTS[tool], partial(self._toggle, tool))
            for tool in get_args(BrushTool)
        }
        self.diameter = Number(_DIAMETER, label="the brush's diameter", tooltip=_DIAMETER.help)
        self.diameter.min_width, self.diameter.value = 40, self._record.brush.diameter_mm
        tooltip = (
            "Paint the neighbouring slices too. Without it, the brush changes only the slice that you see."
        )
        self.ball = widgets.CheckBox(text="ball", value=self._record.brush.is_ball, tooltip=tooltip)
        history = (
            dock.action("Undo", "Take back the last stroke. Ctrl+Z.", partial(self._step_history, False)),
            dock.action("Redo", "Paint it again. Ctrl+Shift+Z.", partial(self._step_history, True)),
        )
        size = self.diameter, widgets.Label(value="mm"), self.ball
        super().__init__(*self.tools.values(), *size, *history, layout="horizontal")
        self.native.layout().setSpacing(3)
        choose_one(self.tools.values(), self.native)
        for control in (self.diameter, self.ball):
            control.changed.connect(lambda: dock.attempt(self._take_size))
        bind_undo_keys(dock.native, lambda forwards: dock.attempt(partial(self._step_history, forwards)))

    def show_tool(self, tool: str) -> None:
        self._tool = tool
        press_only(self.tools, tool)

    def _toggle(self, tool: BrushTool) -> None:
        # The button has gone down by itself, and must come up again if the mask is refused.
        self.show_tool(self._tool)
        if tool == self._tool:
            self.put_down()
        else:
            self.take_up(tool)

    def take_up(self, tool: BrushTool) -> None:
        check_paintable(mask := self._dock.mask.value)
        self._take_size()
        # Selected, the mask also gets napari's own controls and keys.
        mask.visible, self._viewer.layers.selection = True, {mask}
        planes = open_widget(self._viewer, "Planes")
        planes.leave_grid()
        planes.choose_tool(tool)

    def put_down(self) -> None:
        if (planes := find_widget(self._viewer, "Planes")) is not None and planes.state.is_brushing:
            planes.choose_tool("crosshair")

    def follow_mask(self, mask: Any) -> None:
        """Put the brush down, so that no stroke lands on another mask by surprise."""
        self.put_down()
        self._record.mask = id_of(mask)
        if is_volume(mask):
            grid = layer_geometry(mask)
            if self._record.brush.diameter_mm > (grid.spacing * grid.shape).max() / 2:
                # As for a microscope's stack, which the usual brush would cover whole.
                self.diameter.value = float(f"{10 * grid.spacing.min():.1g}")

    def _take_size(self) -> None:
        (diameter_mm,) = numbers("the brush's diameter", self.diameter.value, 1, above=0)
        self._record.brush = Brush(diameter_mm, self.ball.value)
        self._dock.refresh_panes()

    def _step_history(self, forwards: bool) -> None:
        step_history(self._viewer, self._dock.mask.value, forwards=forwards)
