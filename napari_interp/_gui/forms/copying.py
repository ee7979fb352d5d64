"""The two buttons that copy what Apply would do."""

from collections.abc import Callable
from typing import Any

from qtpy.QtWidgets import QApplication

from napari_interp._core.threads import Progress
from napari_interp._gui.preview.snapshot import Snapshot, traced
from napari_interp._gui.qt.layout import Column
from napari_interp._gui.qt.waiting import wait_for
from napari_interp._recipes.snippets import as_command, as_python


class CopyButtons(Column):
    """Copies the steps of a dock's `snapshots`. `completed` adds any setting that Apply would add."""

    def __init__(self, dock: Any, completed: Callable[[Snapshot], Snapshot]) -> None:
        self._dock, self._completed = dock, completed
        super().__init__(
            dock.action("Copy as Python", "Copy code that makes this result.", self.copy_python),
            dock.action("Copy as command", "Copy a shell command that makes this result.", self.copy_command),
            layout="horizontal",
        )

    def _copy(self, text: str, message: str) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(text)
        if not self._dock.message_lasts:
            self._dock.say(message)
        elif message not in self._dock.message.value:
            self._dock.add_to_message(message)

    def _written(self, write: Callable[..., Any]) -> Any:
        """Return what Apply would do, as text. The clipboard must be ready after the click, so this waits."""
        source, *masks = self._dock.snapshots()

        def work(progress: Progress) -> Any:
            steps = traced([self._completed(source), *masks])
            return write(*steps, stored=source.placement.stored_orientation)

        return wait_for("Copying", work)

    def copy_python(self) -> None:
        self._copy(self._written(as_python), "Copied the Python code.")

    def copy_command(self) -> None:
        text, unsaved = self._written(as_command)
        first = "".join(f" First save '{name}' as {file}." for name, file in unsaved.items())
        self._copy(text, f"Copied the command.{first}")
