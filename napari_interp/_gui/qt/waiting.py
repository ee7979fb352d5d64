"""Work that its caller must wait for, such as napari's readers and writers, while the window lives on."""

import errno
import time
from collections.abc import Callable
from typing import Any, TypeVar

from qtpy.QtCore import QEventLoop, Qt
from qtpy.QtWidgets import QApplication, QLabel, QMainWindow, QProgressDialog

from napari_interp._core.threads import Progress
from napari_interp._gui.qt.worker import Cancelled, Task, on_gui_thread

DIALOG_DELAY_SECONDS = 0.4
_FRAME_SECONDS = 0.02

Made = TypeVar("Made")


def wait_for(title: str, work: Callable[[Progress], Made]) -> Made:
    """Return what the work returns on a thread, or raise what it raises.

    Meanwhile the window paints, but takes no input except Cancel, so no layer is edited under the work.
    """
    if QApplication.instance() is None or not on_gui_thread():
        return work(lambda share: None)
    task, dialog, began = Task(work), None, time.monotonic()
    thread = task.start()
    try:
        thread.join(_FRAME_SECONDS)
        while thread.is_alive():
            if dialog is not None:
                task.cancelled = task.cancelled or dialog.wasCanceled()
                _show_share(dialog, task.share)
            elif time.monotonic() - began >= DIALOG_DELAY_SECONDS:
                dialog = _dialog(title)
            flags = QEventLoop.ProcessEventsFlag
            is_blocked = dialog is not None and dialog.isVisible()
            QApplication.processEvents(flags.AllEvents if is_blocked else flags.ExcludeUserInputEvents)
            thread.join(_FRAME_SECONDS)
    finally:
        # After Ctrl-C too, the work must have stopped before the caller goes on.
        task.cancelled = True
        thread.join()
        if dialog is not None:
            dialog.hide()
            dialog.deleteLater()
    if isinstance(task.error, Cancelled):
        raise OSError(errno.ECANCELED, f"{title} was cancelled")
    task.raise_error()
    return task.result


def shown_window() -> Any:
    """Return a visible window, from which a dialog takes its theme, or None if nobody is there."""
    windows = QApplication.topLevelWidgets() if QApplication.instance() and on_gui_thread() else []
    return next((one for one in windows if isinstance(one, QMainWindow) and one.isVisible()), None)


def _dialog(title: str) -> Any:
    dialog = QProgressDialog("", "Cancel", 0, 0, shown_window())
    label = QLabel(f"{title}…")
    label.setTextFormat(Qt.TextFormat.PlainText)
    dialog.setLabel(label)
    dialog.setWindowTitle("napari-interp")
    dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
    dialog.show()
    return dialog


def _show_share(dialog: Any, share: float) -> None:
    """Show the work's progress, once it has reported any. At 100 the dialog would close itself."""
    if share and not dialog.wasCanceled():
        dialog.setMaximum(100)
        dialog.setValue(min(round(100 * share), 99))
