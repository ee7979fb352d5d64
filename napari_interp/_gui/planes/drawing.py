"""Keeps the panes' pictures up to date, on a worker."""

import math
import time
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress, run_tasks
from napari_interp._gui.planes.pane import Pane
from napari_interp._gui.planes.state import State
from napari_interp._gui.qt.events import single_shot
from napari_interp._render.planes.marks import Mark, caption_of
from napari_interp._render.planes.plane import Plane
from napari_interp._render.planes.scene import Painter, Scene, Source

_MOST_PIXELS = 2**20
"""The most pixels that a pane gets on a dense screen, so that dragging stays smooth."""
_LATE_SECONDS = 0.25
_HELD_MS = 50
"""How long the crosshair waits for its pictures before it moves without them."""

_Outcome = tuple[dict[Pane, tuple[Array, Plane]], dict[tuple[Mark, Source], str]]


class Drawing:
    """Draws one set of pictures at a time. When a set arrives, whatever has changed since is next."""

    def __init__(self, dock: Any, state: State, panes: list[Pane]) -> None:
        self._state, self._panes, self._failed = state, panes, dock.fail
        self.worker = dock.add_worker(self._fail, poll_ms=1)
        self._painters = {pane: Painter() for pane in panes}
        self._asked: dict[Pane, tuple[Scene, tuple[float, ...]]] = {}
        self._captions: dict[tuple[Mark, Source], str] = {}
        self._forgotten: weakref.WeakSet[Scene] = weakref.WeakSet()
        """Scenes with a deleted layer, which the state keeps for a moment but which are never drawn."""
        self._began = 0.0
        self._late = single_shot(dock.native, self._show_lateness)
        self._held = single_shot(dock.native, self._paint)
        self._waiting: Callable[[], None] | None = None

    def forget(self) -> None:
        """Let go of every voxel, as when a layer has been deleted."""
        self.worker.cancel()
        self._forgotten.add(self._state.scene)
        self._painters, self._asked, self._captions = {pane: Painter() for pane in self._panes}, {}, {}

    def redraw(self) -> None:
        is_slow = time.monotonic() - self._began > _LATE_SECONDS
        if self.worker.will_deliver and is_slow and self._outdated_panes():
            # A slow picture of what is no longer wanted would only hold up the next.
            self.worker.cancel()
            self._asked = {}
        if not self.worker.will_deliver and self._state.scene not in self._forgotten:
            self._start()
        if not self.worker.will_deliver:
            self._paint()
        elif not self._held.isActive():
            self._held.start(_HELD_MS)

    def with_next_frame(self, show: Callable[[], None]) -> None:
        """Call `show` along with the next picture, since each repaint costs as much as the whole window."""
        self._waiting = show
        if not self._held.isActive():
            self._show_waiting()

    def _show_waiting(self) -> None:
        show, self._waiting = self._waiting, None
        if show:
            show()

    def _paint(self) -> None:
        self._held.stop()
        self._show_waiting()
        for pane in self._panes:
            pane.update()

    def _wanted(self, pane: Pane) -> tuple[Scene, tuple[float, ...]]:
        return self._state.scene, pane.plane.key

    def _outdated_panes(self) -> list[Pane]:
        return [
            pane for pane in self._panes if pane.isVisible() and self._asked.get(pane) != self._wanted(pane)
        ]

    def _start(self) -> None:
        scene, painters, known = self._state.scene, self._painters, self._captions
        due = self._outdated_panes()
        marks = [(mark, scene.subject) for mark in self._state.marks] if scene.subject else []
        if not due and all(mark in known for mark in marks):
            self._show_lateness()
            return
        self._asked |= {pane: self._wanted(pane) for pane in due}
        planes = {pane: _dense(pane) for pane in due}

        def work(progress: Progress) -> _Outcome:
            pictures: dict[Pane, tuple[Array, Plane]] = {}

            def draw(pane: Pane, plane: Plane, line_pixels: int) -> None:
                pictures[pane] = painters[pane].picture(scene, plane, line_pixels, lambda: progress(0)), plane

            run_tasks([partial(draw, pane, *dense) for pane, dense in planes.items()])
            return pictures, {mark: known.get(mark) or caption_of(*mark) for mark in marks}

        self._began = time.monotonic()
        if not self._late.isActive():
            self._late.start(round(1000 * _LATE_SECONDS))
        self.worker.start(work, self._show)

    def _show(self, outcome: _Outcome) -> None:
        pictures, self._captions = outcome
        for pane, (picture, plane) in pictures.items():
            pane.show_picture(picture, plane)
        fresh = {mark: caption for (mark, _), caption in self._captions.items()}
        # While a mark is dragged, each caption arrives when the mark has moved on, and is still the best.
        newest = next(reversed(fresh.values()), "")
        self._state.captions = {mark: fresh.get(mark, newest) for mark in self._state.marks}
        self._late.stop()
        self._show_lateness()
        self._paint()
        self.redraw()

    def _fail(self, error: Exception) -> None:
        for pane in self._panes:
            pane.clear()
        self._show_lateness()
        self._failed(error)

    def _show_lateness(self) -> None:
        is_late = self.worker.will_deliver
        for pane in self._panes:
            if pane.is_late != is_late:
                pane.is_late = is_late
                pane.update()


def _dense(pane: Pane) -> tuple[Plane, int]:
    """The pane's plane in the pixels of the screen, and how many of those a line is wide."""
    width, height = pane.plane.size
    ratio = max(1.0, min(pane.devicePixelRatioF(), math.sqrt(_MOST_PIXELS / (width * height))))
    return pane.plane.resized(round(width * ratio), round(height * ratio)), round(ratio)
