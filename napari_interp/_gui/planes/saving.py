"""The controls of Save figure."""

from functools import partial
from pathlib import Path
from typing import Any

from magicgui import widgets

from napari_interp._core.arrays import Array
from napari_interp._gui.planes.figure import SIDE_LIMITS, Figure, format_of, write_figure
from napari_interp._gui.planes.stage import Stage
from napari_interp._gui.planes.state import State
from napari_interp._gui.qt.layout import Column, labelled, row
from napari_interp._gui.qt.saving import ask_where_to_save


def _side(name: str, pixels: int) -> Any:
    low, high = SIDE_LIMITS
    tooltip = f"The figure's {name}, in pixels."
    return widgets.SpinBox(value=pixels, min=low, max=high, step=100, tooltip=tooltip)


class FigureControls(Column):
    """Saves a figure of the pane that fills the stage, or else of all three."""

    def __init__(self, dock: Any, state: State, stage: Stage) -> None:
        self.sides = _side("width", 2400), _side("height", 800)
        save = dock.action("Save figure…", "Write the panes with letters and scale bars.", self._ask)
        super().__init__(labelled(row(*self.sides, label="figure, pixels")), save)
        self._dock, self._state, self._stage = dock, state, stage

    def _figure(self) -> Figure:
        if not self._state.scene.layers:
            raise ValueError("the panes show nothing; open or show a volume first")
        planes, filling = self._state.crosshair.planes, self._stage.filled_by
        shown = {filling: planes[filling]} if filling in planes else planes
        return Figure.of(shown, *(side.value for side in self.sides))

    def _ask(self) -> None:
        self._figure()  # With nothing to save, the user is told before choosing a file.
        if path := ask_where_to_save(self.native, "Save the panes", "planes.png", "*.png *.tif *.jpg"):
            self.save(path)

    def save(self, path: Path) -> None:
        format_of(path)
        figure, state, dock = self._figure(), self._state.frozen(), self._dock

        def write(pictures: dict[str, Array]) -> None:
            pixels = figure.assembled(pictures, state)
            dock.run(lambda progress: write_figure(pixels, path), lambda _: dock.say(f"Saved {path}."))

        dock.run(partial(figure.pictures, state.scene), write)
