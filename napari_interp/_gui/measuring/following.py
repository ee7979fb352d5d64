"""Sorts the layers' events into those after which Measure must measure again, and those that only restyle."""

from typing import Any

import numpy as np

from napari_interp._gui.layers.labels import has_overlaps
from napari_interp._gui.layers.volumes import data_of
from napari_interp._gui.widgets.dock import CONTENT_EVENTS


class MaskFollower:
    def __init__(self, dock: Any) -> None:
        self._dock, self._dims = dock, dock.viewer.dims
        self._slices: dict[str, tuple[Any, ...]] = {}
        """For the mask and the truth, where the sliders were when napari last sliced it."""
        dock.listen(dock.viewer.layers.events, self._follow)

    def _choices(self) -> dict[str, Any]:
        return {"mask": self._dock.mask.value, "truth": self._dock.scores.truth.value}

    def _slice_on_screen(self) -> tuple[Any, ...]:
        return self._dims.point, self._dims.order, self._dims.ndisplay

    def note_slice(self) -> None:
        self._slices = dict.fromkeys(self._choices(), self._slice_on_screen())

    def _follow(self, event: Any) -> None:
        dock, layer = self._dock, event.sources[0]
        role = next((role for role, chosen in self._choices().items() if chosen is layer), None)
        if role == "mask" and event.type in ("colormap", "metadata", "features"):
            self._follow_look(event.type)
        elif event.type in CONTENT_EVENTS:
            dock.layer_edited(layer)
        elif role == "mask" and event.type == "selected_label":
            dock.later(dock.list.select_chosen)
        elif role and event.type == "set_data":
            self._follow_slice(role, layer)

    def _follow_look(self, kind: str) -> None:
        dock = self._dock
        dock.later(dock.list.restyle)
        if kind == "colormap":
            # napari now slices the mask again, which is no sign of an edit.
            self._slices.pop("mask", None)
        elif kind == "features" and not (dock.sheet and dock.sheet.lists_all):
            # The other views match labels by their names.
            dock.tabulator.measure_soon()

    def _follow_slice(self, role: str, layer: Any) -> None:
        """All that tells of an undone stroke is that the same slice is shown again."""
        before, self._slices[role] = self._slices.get(role), self._slice_on_screen()
        if before == self._slices[role] and isinstance(data_of(layer), np.ndarray):
            self._dock.tabulator.measure_soon()
        elif role == "mask" and has_overlaps(layer):
            self._dock.later(self._dock.list.select_chosen)
