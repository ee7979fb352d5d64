"""The lower part of Measure: the rulers, regions and angles, and what the one in hand measures."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from magicgui import widgets
from qtpy.QtWidgets import QSizePolicy

from napari_interp._gui.docks import find_widget, open_widget
from napari_interp._gui.measuring.plot import CurvePlot
from napari_interp._gui.planes.gestures import HINTS
from napari_interp._gui.planes.state import State
from napari_interp._gui.qt.layout import Column, row, set_text, text_label
from napari_interp._render.planes.marks import Mark, MarkKind, size_of
from napari_interp._render.planes.readings import Reading, is_series, read_mark, read_series


class MarksPanel(Column):
    """Shows the mark that was touched last, or with none a series' curve under the crosshair."""

    def __init__(self, dock: Any, save: Callable[[], None]) -> None:
        self._viewer = dock.viewer
        self._worker = dock.add_worker()
        self._asked: tuple[Any, ...] = ()
        self._marks: list[Mark] = []
        self.list = widgets.ComboBox(tooltip="The rulers, regions and angles. Choosing one goes to it.")
        self.list.native.activated.connect(lambda place: dock.attempt(partial(self._go_to, place)))
        self._listed = row(
            self.list, dock.action("Remove", "Remove this ruler, region or angle.", self._remove)
        )
        self.list.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._save = dock.action("Save curve…", "Write this curve as a CSV file.", save)
        tools = [
            dock.action(kind.capitalize(), HINTS[kind], partial(self._choose, kind))
            for kind in get_args(MarkKind)
        ]
        self.text, self.plot = text_label(), CurvePlot()
        super().__init__(row(*tools, self._save), self._listed, self.text)
        self.native.layout().addWidget(self.plot)
        self._listed.visible = False
        self._show(Reading())
        if (planes := find_widget(self._viewer, "Planes")) is not None:
            # Not yet, since magicgui empties the list when it gets its parent.
            dock.later(partial(self.follow, planes.state))

    def _choose(self, kind: MarkKind) -> None:
        planes = open_widget(self._viewer, "Planes")
        planes.leave_grid()
        planes.choose_tool(kind)

    def _go_to(self, place: int) -> None:
        find_widget(self._viewer, "Planes").go_to_mark(self._marks[place])

    def _remove(self) -> None:
        find_widget(self._viewer, "Planes").remove_mark(self._marks[-1])

    def follow(self, state: State) -> None:
        subject, point = state.scene.subject, state.crosshair.position
        marks = list(state.marks) if subject else []
        if marks != self._marks:
            self._marks, self._listed.visible = marks, bool(marks)
            self.list.native.clear()
            self.list.native.addItems([f"{mark.kind}, {size_of(mark, subject)}" for mark in marks if subject])
            self.list.native.setCurrentIndex(len(marks) - 1)
        if subject and marks:
            self._read((subject, marks[-1]), partial(read_mark, marks[-1], subject))
        elif subject and is_series(subject):
            self._read((subject, *point), partial(read_series, point, subject))
        elif self._asked:
            self._asked = ()
            self._worker.cancel()
            self._show(Reading())

    def _read(self, asked: tuple[Any, ...], read: Callable[[], Reading]) -> None:
        if asked != self._asked:
            self._asked = asked
            self._worker.start(lambda progress: read(), self._show)

    def _show(self, reading: Reading) -> None:
        set_text(self.text, reading.text)
        self.plot.show_value(reading.curve)
        self._save.enabled = reading.curve is not None
