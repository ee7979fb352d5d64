"""The controls in the Planes tab that place and turn the crosshair."""

from collections.abc import Callable
from typing import Any

import numpy as np
from magicgui import widgets

from napari_interp._core.arguments import numbers
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.planes.state import State
from napari_interp._gui.qt.layout import Column, labelled, row
from napari_interp._recipes.typed import parse_array
from napari_interp._render.planes.crosshair import along_slices

OWN_SLICES = "Scan's own slices"
_OUTSIDE = "That lies outside the scan, so the crosshair stopped at its edge."


class Steering(Column):
    """Places and turns the crosshair, and calls `moved` after each turn."""

    def __init__(self, dock: Any, state: State, moved: Callable[[], None]) -> None:
        self.typed_point = widgets.LineEdit(tooltip="Three numbers: mm to the right, the front and the head.")
        self.typed_point.native.returnPressed.connect(lambda: dock.attempt(self._go_to_typed))
        go = dock.action("Go", "Move the crosshair to this position.", self._go_to_typed)
        turns = (
            dock.action("Patient planes", "Undo any turn, pan and zoom.", self.straighten),
            dock.action(
                OWN_SLICES, "Turn the planes to lie along the slices of the file.", self._follow_slices
            ),
        )
        super().__init__(labelled(row(self.typed_point, go, label="go to R, A, S")), row(*turns))
        self._dock, self._state, self._moved = dock, state, moved

    def _go_to_typed(self) -> None:
        typed = parse_array(self.typed_point.value, "the position").ravel().tolist()
        if len(typed) != 3:
            raise ValueError(f"the position is '{self.typed_point.value}'; type three numbers, in RAS mm")
        point = np.array(numbers("the position", typed))
        self._dock.go_to(point, snap=False)
        self._dock.say("" if np.allclose(self._state.crosshair.position, point) else _OUTSIDE, WARNING)

    def straighten(self) -> None:
        self._state.crosshair.straighten()
        self._moved()

    def _follow_slices(self) -> None:
        if (subject := self._state.scene.subject) is None:
            raise ValueError("the panes show nothing; open or show a volume first")
        crosshair = self._state.crosshair
        crosshair.face(along_slices(subject.geometry, subject.slice_axis))
        crosshair.move_to(crosshair.position)
        self._moved()
