"""Works out Measure's table once the layers have come to rest, and says why if there is none."""

from functools import partial
from typing import Any

from napari_interp._core.errors import error_text
from napari_interp._gui.layers.meaning import unit_of
from napari_interp._gui.measuring.following import MaskFollower
from napari_interp._gui.measuring.sheets import CHANGE, SCORE, Request, Sheet, change_request, labels_request
from napari_interp._gui.qt.events import is_covered, when_painted
from napari_interp._gui.qt.layout import set_text
from napari_interp._gui.qt.messages import message_label

_REST_MS = 150
"""How long a mask must rest before it is measured, since a stroke of paint changes it many times."""
_NO_MASK = "Open a mask to list its labels here, or press New to paint one."
_LAZY = "These layers are read on demand, and a table needs every voxel."
_ASSUMED_HU = "HU is assumed, as the file names no unit."


class Tabulator:
    """Measures for `dock`, but only while its tab is in sight."""

    def __init__(self, dock: Any) -> None:
        self._dock, self._is_stale = dock, True
        self._rest, self._follower = dock.add_timer(self._measure), MaskFollower(dock)
        self.title = message_label()
        self.read_all = dock.action("Read them, and measure", _LAZY, partial(self._measure, unasked=False))
        when_painted(dock.native, self._came_into_sight)

    def start_afresh(self) -> None:
        """Clear the table and measure again, so that no old figures stand under other layers' names."""
        self._show("")
        self.measure_soon()

    def measure_soon(self) -> None:
        self._dock.worker.cancel()
        self._is_stale = True
        self._rest.start(_REST_MS)

    def _came_into_sight(self) -> None:
        if self._is_stale and not self._rest.isActive():
            self._rest.start(0)

    def _request(self) -> Request:
        dock = self._dock
        if dock.view == SCORE:
            return dock.scores.request()
        if dock.view == CHANGE:
            return change_request(dock.viewer, dock.mask.value, dock.image.value, dock.before.value)
        return labels_request(dock.mask.value, dock.image.value)

    def _measure(self, unasked: bool = True) -> None:
        dock = self._dock
        if is_covered(dock.native):
            return
        self._is_stale = False
        self._follower.note_slice()
        try:
            request = None if dock.mask.value is None else self._request()
        except ValueError as error:
            self._show(f"{error_text(error)}.")
            return
        if request is None:
            self._show(_NO_MASK)
        elif request.is_lazy and unasked:
            self._show(_LAZY)
            self.read_all.visible = True
        else:
            dock.run(request.outcome, self._show, [choice.value for choice in dock.layer_choices])

    def _show(self, outcome: Sheet | str) -> None:
        """Show a sheet, or a sentence in its place."""
        dock, sheet = self._dock, outcome if isinstance(outcome, Sheet) else None
        dock.exports.csv.enabled, self.read_all.visible = sheet is not None, False
        dock.list.show(sheet)
        set_text(self.title, outcome.title if isinstance(outcome, Sheet) else outcome)
        dock.say_with_notes("", sheet.notes if sheet else ())
        is_assumed = dock.view != SCORE and dock.image.value is not None and unit_of(dock.image.value)[1]
        if sheet and not sheet.notes and is_assumed:
            dock.say(_ASSUMED_HU)
