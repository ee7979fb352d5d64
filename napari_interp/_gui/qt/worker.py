"""Work off the GUI thread. The thread touches no Qt object: a timer collects what it leaves."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qtpy.QtCore import QObject, QTimer

from napari_interp._kernels.threads import Progress


class Cancelled(Exception):
    """Raised inside a task's own progress callback, to stop it."""


@dataclass
class _Task:
    """One piece of work, and what its thread leaves for the GUI thread to collect."""

    work: Callable[[Progress], Any]
    done: Callable[[Any], None]
    cancelled: bool = False
    share: float = 0.0
    result: Any = None
    error: Exception | None = None

    def report(self, share: float) -> None:
        self.share = share
        if self.cancelled:
            raise Cancelled

    def run(self) -> None:
        try:
            self.result = self.work(self.report)
        except Exception as error:
            self.error = error


class Worker:
    """Runs one task at a time, in order. Of those that wait, only the newest is kept."""

    def __init__(
        self,
        owner: QObject,
        failed: Callable[[Exception], None],
        progress: Callable[[float | None], None] = lambda share: None,
    ) -> None:
        """`progress` is told None when the work has ended."""
        self._failed, self._progress = failed, progress
        self._running: tuple[_Task, threading.Thread] | None = None
        self._waiting: _Task | None = None
        self._timer = QTimer(owner)
        self._timer.setInterval(5)
        self._timer.timeout.connect(self._collect)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def start(self, work: Callable[[Progress], Any], done: Callable[[Any], None]) -> None:
        self._waiting = _Task(work, done)
        if not self._running:
            self._next()

    def cancel(self) -> bool:
        """No result will be delivered. Returns whether there was anything to cancel."""
        running = self._running[0] if self._running else None
        tasks = [task for task in (self._waiting, running) if task and not task.cancelled]
        for task in tasks:
            task.cancelled = True
        self._waiting = None
        return bool(tasks)

    def _next(self) -> None:
        task, self._waiting, self._running = self._waiting, None, None
        if task is None:
            self._timer.stop()
            self._progress(None)
            return
        self._running = task, threading.Thread(target=task.run, name="napari-interp", daemon=True)
        self._running[1].start()
        self._timer.start()

    def _collect(self) -> None:
        if self._running is None:
            return
        task, thread = self._running
        if thread.is_alive():
            self._progress(None if task.cancelled and not self._waiting else task.share)
            return
        self._next()
        if task.cancelled:
            return
        try:
            if task.error is None:
                task.done(task.result)
        except Exception as error:
            task.error = error
        if task.error is not None:
            self._failed(task.error)
        # A traceback would keep the task's arrays alive in a cycle.
        task.error = None
