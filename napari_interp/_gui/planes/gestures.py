"""What a drag in a pane does."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._gui.planes.overlay import turning_handles
from napari_interp._gui.planes.pair import AlignTool
from napari_interp._gui.planes.state import State
from napari_interp._render.planes.marks import Mark, MarkKind

Drag = Callable[[Array, Array], None]
"""A step of a drag, given the pixel at which the pointer was and the one at which it is."""

HINTS = {
    "crosshair": "Drag: move. Dots: turn. Wheel: step. Right drag: zoom. Shift drag: pan. Ctrl drag: window.",
    "window": "Drag sideways for the window's width, and up or down for its level.",
    "ruler": "Drag to draw a ruler, or drag one of its ends to move that.",
    "region": "Drag from a region's centre to its edge. Its two dots move it and resize it.",
    "angle": "Click the end of one arm, then the corner, then the end of the other. Its three dots move.",
    "paint": "Drag in a pane to paint the chosen label. Hidden labels are left alone. Ctrl+Z undoes.",
    "erase": "Drag in a pane to erase. Hidden labels are left alone. Ctrl+Z undoes.",
    "shift": "Drag in a pane to shift the moving scan.",
    "turn": "Drag around the crosshair to turn the moving scan about it.",
    "landmarks": "Click a point in the fixed scan, then the same in the moving one. Drag one to move it.",
}
GRAB_PIXELS = 7
_SHORTEST_PIXELS = 3
_PIXELS_TO_DOUBLE = 120


def _is_near(pixel: Array, other: Array) -> bool:
    return bool(np.linalg.norm(pixel - other) <= GRAB_PIXELS)


class Gestures:
    """The drags of one pane. Each method that takes two pixels is a `Drag`."""

    def __init__(self, state: State, name: str) -> None:
        self._state, self._name = state, name
        self._held: Mark | None = None
        self._placed: list[Array] = []
        """The points so far of an angle that is being drawn."""
        self._aim: Array | None = None
        """The pixel at which letting go of the button will place the next one."""

    def _point(self, pixel: Array) -> Array:
        return self._state.crosshair.planes[self._name].to_patient(*pixel.tolist())

    def handle_at(self, pixel: Array) -> tuple[Drag, Mark | None] | None:
        """What the tool in hand would grab there: a dot of the crosshair, or of a mark."""
        state, plane = self._state, self._state.crosshair.planes[self._name]
        if self._placed:
            return None
        can_turn = state.tool == "crosshair" and state.shows_crosshair
        if can_turn and any(_is_near(pixel, handle) for _, handle in turning_handles(state, self._name)):
            return self.turn, None
        for mark in reversed(state.marks_on(plane)):
            for dot, point in {"end": mark.end, "start": mark.start, "corner": mark.corner}.items():
                if mark.kind == state.tool and point is not None and _is_near(pixel, plane.to_pixel(point)):
                    return partial(self._move_dot, dot), mark
        return None

    def begin(self, pixel: Array) -> Drag:
        """Start and return the drag of the tool in hand, which is any but the window or a brush."""
        if handle := self.handle_at(pixel):
            drag, self._held = handle
            return drag
        self._held, state, tool = None, self._state, self._state.tool
        if state.pair and tool in get_args(AlignTool):
            plane = state.crosshair.planes[self._name]
            drag_between = state.pair.hands.begin(tool, self._point(pixel), plane, state.crosshair.position)
            return lambda before, now: drag_between(self._point(before), self._point(now))
        if tool == "angle":
            self._placed, self._aim = self._placed or [self._point(pixel)], pixel
            return self._aim_at
        return partial(self._draw, tool, pixel) if tool == "ruler" or tool == "region" else self.move

    def end(self) -> Mark | None:
        """End the drag, and return the mark that it drew or moved, if any."""
        if self._aim is not None:
            self._place(self._aim)
        held, self._held, self._aim = self._held, None, None
        if self._state.pair:
            self._state.pair.hands.end()
        return held

    def take_back(self) -> None:
        """Undo a click that has turned out to be the first of a double click."""
        self.drop_draft()
        if self._state.pair and self._state.tool in get_args(AlignTool):
            self._state.pair.hands.take_back()

    def move(self, before: Array, now: Array) -> None:
        self._state.crosshair.move_to(self._point(now))

    def turn(self, before: Array, now: Array) -> None:
        crosshair = self._state.crosshair
        centre = crosshair.planes[self._name].to_pixel(crosshair.position)
        first, second = (math.atan2(y, x) for x, y in (before - centre, now - centre))
        crosshair.turn(self._name, second - first)

    def pan(self, before: Array, now: Array) -> None:
        self._state.crosshair.pan(self._name, *(now - before).tolist())

    def zoom(self, about: Array, before: Array, now: Array) -> None:
        factor = 2 ** float((before[1] - now[1]) / _PIXELS_TO_DOUBLE)
        self._state.crosshair.zoom(self._name, factor, *about.tolist())

    def _draw(self, kind: MarkKind, start: Array, before: Array, now: Array) -> None:
        if self._held:
            self._move_dot("end", before, now)
        elif np.linalg.norm(now - start) >= _SHORTEST_PIXELS:
            planes = dict(self._state.crosshair.planes)
            self._held = Mark(kind, self._point(start), self._point(now), planes[self._name].normal, planes)
            self._state.marks.append(self._held)

    def _aim_at(self, before: Array, now: Array) -> None:
        self._aim = now

    def _place(self, pixel: Array) -> None:
        """Add a point to the angle. So three clicks draw one, and so do a drag and a click."""
        draft, plane = self.draft(pixel), self._state.crosshair.planes[self._name]
        if draft is None or _is_near(pixel, plane.to_pixel(self._placed[-1])):
            return
        self._placed.append(draft.end)
        if draft.kind == "angle":
            self._held, self._placed = draft, []
            self._state.marks.append(draft)

    def draft(self, pointer: Array) -> Mark | None:
        """The unfinished angle, up to the pointer and on the slice in sight. One arm alone is a ruler."""
        if not self._placed or self._state.tool != "angle":
            return None
        planes = dict(self._state.crosshair.planes)
        plane = planes[self._name]
        start, *corner = (self._point(plane.to_pixel(point)) for point in self._placed)
        kind: MarkKind = "angle" if corner else "ruler"
        return Mark(kind, start, self._point(pointer), plane.normal, planes, *corner)

    def drop_draft(self) -> None:
        self._placed = []

    def _move_dot(self, dot: str, before: Array, now: Array) -> None:
        if held := self._held:
            moved: dict[str, Any] = {dot: self._beside(held, now)}
            if held.kind == "region" and dot == "start":
                moved["end"] = held.end + moved["start"] - held.start
            self._held = replace(held, **moved)
            self._state.replace_mark(held, self._held)

    def _beside(self, mark: Mark, pixel: Array) -> Array:
        """The point under a pixel in the mark's own plane, which may lie within the slab behind this one."""
        plane = self._state.crosshair.planes[self._name]
        return plane.through(mark.start).to_patient(*pixel.tolist())
