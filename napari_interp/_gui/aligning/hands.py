"""What a drag in a pane does to the alignment, and the buttons that choose it."""

from functools import partial
from typing import Any, get_args

import numpy as np

from napari_interp._align.alignment import Side
from napari_interp._core.arrays import Array
from napari_interp._gui.planes.gestures import GRAB_PIXELS, HINTS
from napari_interp._gui.planes.pair import AlignTool, PointDrag
from napari_interp._gui.qt.layout import choose_one, press_only, row
from napari_interp._render.planes.plane import Plane

_TITLES = {"shift": "Drag to shift", "turn": "Drag to turn", "landmarks": "Landmarks"}


class AlignHands:
    """The tools of the widget `align`. A whole drag is one step for Undo."""

    def __init__(self, align: Any) -> None:
        self._align = align
        self._buttons = {
            tool: align.action(_TITLES[tool], HINTS[tool], partial(self._choose, tool))
            for tool in get_args(AlignTool)
        }
        choose_one(self._buttons.values(), align.native)
        self.row = row(*self._buttons.values())
        self.tool = ""
        self._is_new_point, self._style_at_press = False, "blend"

    @property
    def is_in_hand(self) -> bool:
        return self.tool in self._buttons

    def _choose(self, tool: str) -> None:
        """Take up a tool, or put it down if it is the one in hand."""
        align, wanted = self._align, "crosshair" if tool == self.tool else tool
        self.show_tool(self.tool)
        align.check_scans()
        align.stop_search()
        if wanted == "landmarks":
            align.show_style(align.alignment.side_due)
        elif self.tool == "landmarks" or align.style == "fixed":
            align.show_style("blend")
        align.take_tool(wanted)

    def show_tool(self, tool: str) -> None:
        self.tool = tool
        press_only(self._buttons, tool)
        self._align.show_hint()

    def begin(self, tool: str, point: Array, plane: Plane, crosshair: Array) -> PointDrag:
        align = self._align
        align.remember()
        self._style_at_press = align.style
        if tool == "shift":
            return lambda before, now: align.show_alignment(align.alignment.shifted(now - before))
        if tool == "turn":
            return lambda before, now: align.show_alignment(
                align.alignment.turned(crosshair, plane.normal, before, now)
            )
        side: Side = align.style
        place = self._grabbed(side, point, plane)
        self._is_new_point = place is None
        if place is None:
            place = align.alignment.first_without(side)
            self._put(side, place, point)
        return lambda before, now: self._put(side, place, now)

    def _grabbed(self, side: Side, point: Array, plane: Plane) -> int | None:
        """Return the place of the landmark under the pointer, which may lie a few slices off, or None."""
        apart = self._align.alignment.shown_points(side) - point
        pixels = np.linalg.norm(plane.on_screen(apart), axis=1) / plane.mm_per_pixel
        is_near = (pixels <= GRAB_PIXELS) & (np.abs(apart @ plane.normal) <= self._align.pin_depth(plane))
        return int(np.argmin(np.where(is_near, pixels, np.inf))) if is_near.any() else None

    def _put(self, side: Side, place: int, point: Array) -> None:
        self._align.show_alignment(self._align.alignment.with_point(side, place, point))
        self._align.landmarks.select(place)
        self._align.go_to(point)

    def take_back(self) -> None:
        """Undo the first click of a double click."""
        self._align.undo()
        self._align.show_style(self._style_at_press)

    def end(self) -> None:
        """End a drag. After a new point, show the scan whose point is due next."""
        was_new, self._is_new_point = self._is_new_point, False
        if was_new:
            self._align.show_style(self._align.alignment.side_due)
