"""Work off the GUI thread. The thread touches no Qt object: a timer collects what it leaves."""

import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qtpy.QtCore import QObject, QTimer

from napari_interp._core.threads import Progress

POLL_MS = 5


def on_gui_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class Cancelled(Exception):
    """Raised inside a task's own progress callback, to stop it."""


@dataclass
class Task:
    """One piece of work, and what its thread leaves for the GUI thread to collect."""

    work: Callable[[Progress], Any]
    done: Callable[[Any], None] = lambda result: None
    cancelled: bool = False
    share: float = 0.0
    result: Any = None
    error: Exception | None = None

    def start(self) -> threading.Thread:
        thread = threading.Thread(target=self._run, name="napari-interp", daemon=True)
        thread.start()
        return thread

    def _report(self, share: float) -> None:
        self.share = share
        if self.cancelled:
            raise Cancelled

    def _run(self) -> None:
        try:
            self.result = self.work(self._report)
        except Exception as error:
            # The frames of its traceback hold the half-made arrays, in a cycle that is seldom collected.
            traceback.clear_frames(error.__traceback__)
            self.error = error
        finally:
            # The work may hold the voxels of layers that are deleted before the task is collected.
            del self.work

    def raise_error(self) -> None:
        """Raise what the work raised, if anything, and forget it, which breaks that cycle."""
        try:
            if self.error is not None:
                raise self.error
        finally:
            self.error = None


class Worker:
    """Runs one task at a time, in order. Of those that wait, only the newest is kept."""

    def __init__(
        self,
        owner: QObject,
        failed: Callable[[Exception], None],
        progress: Callable[[float | None], None] = lambda share: None,
        poll_ms: int = POLL_MS,
    ) -> None:
        """Errors go to `failed`. `progress` is told the share that is done, and None at the end."""
        self._failed, self._progress = failed, progress
        self._running: tuple[Task, threading.Thread] | None = None
        self._waiting: Task | None = None
        self._timer = QTimer(owner)
        self._timer.setInterval(poll_ms)
        self._timer.timeout.connect(self._collect)

    @property
    def busy(self) -> bool:
        return self._running is not None

    @property
    def will_deliver(self) -> bool:
        """Whether there is a task that has not been cancelled."""
        return self._waiting is not None or (self._running is not None and not self._running[0].cancelled)

    def start(self, work: Callable[[Progress], Any], done: Callable[[Any], None]) -> None:
        self._waiting = Task(work, done)
        if not self._running:
            self._next()

    def cancel(self) -> bool:
        """Drop the running and the waiting task, and return whether there was one."""
        was_pending, self._waiting = self.will_deliver, None
        if self._running:
            self._running[0].cancelled = True
        return was_pending

    def _next(self) -> None:
        task, self._waiting, self._running = self._waiting, None, None
        if task is None:
            self._timer.stop()
            self._progress(None)
            return
        self._running = task, task.start()
        self._timer.start()

    def _collect(self) -> None:
        if self._running is None:
            return
        task, thread = self._running
        if thread.is_alive():
            self._progress(None if task.cancelled and not self._waiting else task.share)
            return
        self._next()
        try:
            task.raise_error()
            if not task.cancelled:
                task.done(task.result)
        except Exception as error:
            if not task.cancelled:
                self._failed(error)
