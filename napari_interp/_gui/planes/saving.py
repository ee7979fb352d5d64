"""The controls that save the panes as a figure, or the 3-D pane as a turning movie."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui import widgets

from napari_interp._core.arrays import Array
from napari_interp._gui.pane3d.camera import turned
from napari_interp._gui.pane3d.overlay import Legend
from napari_interp._gui.planes.figure import (
    FIGURE_FORMATS,
    MOVIE_FORMATS,
    SIDE_LIMITS,
    Figure,
    format_of,
    write_figure,
    write_movie,
)
from napari_interp._gui.planes.overlay import draw_overlay
from napari_interp._gui.planes.stage import ALL, CANVAS
from napari_interp._gui.planes.state import State
from napari_interp._gui.qt.layout import Column, labelled, row
from napari_interp._gui.qt.saving import ask_where_to_save
from napari_interp._render.planes.plane import Plane

_MOVIE_PIXELS, _MOVIE_FRAMES = 540, 45


def _side(name: str, pixels: int) -> Any:
    low, high = SIDE_LIMITS
    tooltip = f"The figure's {name}, in pixels."
    return widgets.SpinBox(value=pixels, min=low, max=high, step=100, tooltip=tooltip)


class FigureControls(Column):
    """Saves a figure of the pane that fills the stage, or else of all of them."""

    def __init__(self, dock: Any) -> None:
        self.sides = _side("width", 2400), _side("height", 800)
        self.with_3d = widgets.CheckBox(
            text="3-D pane", value=True, tooltip="Put it beside the three planes."
        )
        self.legend = widgets.CheckBox(text="legend", tooltip="List the labels in sight, with their colours.")
        save = dock.action("Save figure…", "Write the panes with letters and scale bars.", self._ask)
        movie = dock.action("Save turning movie…", "Write one turn of the 3-D pane.", self._ask_movie)
        parts = row(self.with_3d, self.legend, label="figure includes")
        super().__init__(
            labelled(row(*self.sides, label="figure, pixels")), labelled(parts), row(save, movie)
        )
        self._dock = dock
        names = "figure width", "figure height", "figure with 3-D", "figure with legend"
        dock.kept.add(dict(zip(names, (*self.sides, self.with_3d, self.legend))))

    def _planes(self) -> dict[str, Plane]:
        state, filling, in_3d = self._dock.state, self._dock.stage.filled_by, self._dock.in_3d
        if not state.scene.layers:
            raise ValueError("the panes show nothing; open or show a volume first")
        planes = dict(state.crosshair.planes)
        if in_3d.is_on and (filling == CANVAS or (filling == ALL and self.with_3d.value)):
            planes[CANVAS] = in_3d.camera.plane
        return {filling: planes[filling]} if filling in planes else planes

    def _view(self) -> Plane:
        if not (self._dock.in_3d.is_on and self._dock.stage.filled_by in (ALL, CANVAS)):
            raise ValueError(
                "the 3-D pane is not in sight; open a volume, and choose 'surfaces' in that pane"
            )
        return self._dock.in_3d.camera.plane

    def _ask(self) -> None:
        self._planes()  # With nothing to save, the user is told before choosing a file.
        if path := ask_where_to_save(self.native, "Save the panes", "planes.png", "*.png *.tif *.jpg"):
            self.save(path)

    def _ask_movie(self) -> None:
        self._view()
        if path := ask_where_to_save(self.native, "Save a turning movie", "turning.gif", "*.gif *.webp"):
            self.save_movie(path)

    def _with_legend(self, then: Any) -> None:
        """Call `then` with the legend's entries, for which a worker reads the masks."""
        self._dock.run(self._dock.in_3d.legend_finder() if self.legend.value else lambda progress: (), then)

    def _assembled(self, figure: Figure, state: State, pictures: dict[str, Array]) -> Array:
        in_3d = self._dock.in_3d

        def draw_over(painter: Any, name: str, plane: Plane) -> None:
            if name == CANVAS:
                in_3d.draw_over(painter, state, plane)
            else:
                draw_overlay(painter, state, name, plane)

        if CANVAS in figure.cells:
            pictures = pictures | {
                CANVAS: in_3d.viewpoint.photograph(figure.cells[CANVAS][2], self.native.devicePixelRatioF())
            }
        return figure.assembled(pictures, draw_over)

    def _write(self, write: Any, pixels: Any, path: Path) -> None:
        self._dock.run(lambda progress: write(pixels, path), lambda _: self._dock.say(f"Saved {path}."))

    def save(self, path: Path) -> None:
        format_of(path, FIGURE_FORMATS)
        planes, state, (width, height) = self._planes(), self._dock.state.frozen(), self.sides

        def sample(legend: Legend) -> None:
            figure = Figure.of(planes, width.value, height.value, legend)
            self._dock.run(partial(figure.pictures, state.scene), partial(write, figure))

        def write(figure: Figure, pictures: dict[str, Array]) -> None:
            self._write(write_figure, self._assembled(figure, state, pictures), path)

        self._with_legend(sample)

    def save_movie(self, path: Path) -> None:
        format_of(path, MOVIE_FORMATS)
        view, state = self._view(), self._dock.state.frozen()
        frames: list[Array] = []

        def add_frame(legend: Legend) -> None:
            """Only the GUI thread can draw a frame. A task between the frames lets the user cancel."""
            share, width = len(frames) / _MOVIE_FRAMES, _MOVIE_PIXELS * 3 // 2 if legend else _MOVIE_PIXELS
            figure = Figure.of({CANVAS: turned(view, 2 * np.pi * share)}, width, _MOVIE_PIXELS, legend)
            frames.append(self._assembled(figure, state, {}))
            if len(frames) < _MOVIE_FRAMES:
                self._dock.run(lambda progress: legend, add_frame)
                self._dock.say(f"Drawing frame {len(frames) + 1} of {_MOVIE_FRAMES}…")
            else:
                self._write(write_movie, frames, path)

        self._with_legend(add_frame)
