"""Keep a window's recovery data up to date while it has unsaved work."""

import secrets
import threading
import time
from pathlib import Path
from typing import Any

from napari.utils.notifications import show_warning
from qtpy.QtCore import QObject, QTimer

from napari_interp._core.errors import error_text
from napari_interp._core.threads import Progress
from napari_interp._gui.qt.worker import Task
from napari_interp._gui.scenes.abandoned import lock_on, recovery_folder
from napari_interp._gui.scenes.recent import state_folder
from napari_interp._gui.scenes.unsaved import unsaved_work
from napari_interp._gui.session import session_of
from napari_interp._io.atomic import remove

_LOOK_MS = 400
_REFRESH_SECONDS = 10
"""How long the crosshair, the looks and the forms may wait. Work itself is written at the next look."""


class Recovery(QObject):
    """Writes a viewer's scene to a folder of its own, on a thread, and only the arrays that have changed."""

    def __init__(self, owner: QObject, viewer: Any) -> None:
        super().__init__(owner)
        self._viewer = viewer
        self.folder: Path | None = None
        self.edits = 0
        """A count of the changes to the layers' contents, which the window's watcher keeps."""
        self._lock: Any = None
        self._writing: tuple[Task, threading.Thread] | None = None
        self._written: Any = None
        self._written_at, self._has_failed = 0.0, False
        self.timer = QTimer(self)
        self.timer.timeout.connect(self.look)
        self.timer.start(_LOOK_MS)

    @property
    def busy(self) -> bool:
        return self._writing is not None and self._writing[1].is_alive()

    def look(self) -> None:
        """Start a write if one is due, or remove the data once all is saved."""
        if self.busy:
            return
        writing, self._writing = self._writing, None
        session, work = session_of(self._viewer), unsaved_work(self._viewer)
        state = self.edits, work, list(session.planes.marks), session.align.alignment
        try:
            if writing:
                writing[0].raise_error()
            if not work:
                self.clear()
            elif state != self._written or time.monotonic() > self._written_at + _REFRESH_SECONDS:
                self._written, self._written_at = state, time.monotonic()
                self._write(work)
        except Exception as error:
            if not self._has_failed:
                show_warning(f"Your work would not survive a crash, so save it often: {error_text(error)}")
            self._has_failed = True

    def _write(self, work: list[str]) -> None:
        # The window's start should not wait for these.
        from napari_interp._gui.scenes.draft import Draft
        from napari_interp._gui.scenes.storage import update_folder

        draft, folder = Draft(self._viewer, None), self.folder or self._new_folder()
        scenes = {key: str(path) for key, path in session_of(self._viewer).scenes.items()}

        def write(progress: Progress) -> None:
            draft.finish(progress)
            files = {str(path): stamp for path, stamp in draft.files.items()}
            about = {"work": work, "scenes": scenes, "files": files}
            update_folder(folder, draft.document | {"recovery": about}, draft.parts, progress)

        task = Task(write)
        self._writing = task, task.start()

    def _new_folder(self) -> Path:
        state_folder(create=True)
        recovery_folder().mkdir(0o700, exist_ok=True)
        folder = recovery_folder() / secrets.token_hex(8)
        self.take_over(folder, lock_on(folder))
        folder.mkdir(0o700)
        return folder

    def take_over(self, folder: Path, lock: Any) -> None:
        """Write to this folder from now on. Work that was recovered from it is then never without a copy."""
        self.clear()
        self.folder, self._lock = folder, lock

    def clear(self) -> None:
        if self._writing:
            self._writing[0].cancelled = True
            self._writing[1].join()
        if self.folder:
            remove(self.folder)
        # Freeing the lock removes its file.
        self.folder = self._lock = self._writing = self._written = None
