"""What Measure saves: its table or a curve as CSV, and its mask as DICOM SEG."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_interp._gui.qt.layout import Column
from napari_interp._gui.qt.saving import ask_where_to_save
from napari_interp._recipes.spreadsheet import write_table

_TABLE_FILES = {"Labels": "labels.csv", "What did it change?": "changes.csv", "Score": "scores.csv"}


class Exports(Column):
    def __init__(self, dock: Any) -> None:
        self._dock, self._worker = dock, dock.add_worker()
        self.csv = dock.action("Save CSV…", "Write every row of the table, unrounded.", self._ask_for_table)
        super().__init__(self.csv, layout="horizontal")

    def _ask(self, name: str, save: Callable[[Path], None]) -> None:
        if path := ask_where_to_save(self.native, "Save as CSV", name):
            save(path)

    def _ask_for_table(self) -> None:
        self._ask(_TABLE_FILES[self._dock.view], self.save_table)

    def ask_for_curve(self) -> None:
        self._ask("curve.csv", self.save_curve)

    def save_table(self, path: Path) -> None:
        """Write the table as CSV, with its rows in the order in which they are sorted on screen."""
        if (sheet := self._dock.sheet) is None:
            raise ValueError("there is no table to save; choose a mask")
        self._write(sheet.saved.iloc[[row for row in self._dock.table.order if row < len(sheet.saved)]], path)

    def save_curve(self, path: Path) -> None:
        if (curve := self._dock.marks.plot.plotted) is None:
            raise ValueError("there is no curve to save; draw a ruler")
        self._write(curve.as_table(), path)

    def _write(self, frame: Any, path: Path) -> None:
        self._worker.start(
            lambda progress: write_table(frame, path), lambda _: self._dock.say(f"Saved {path}.")
        )
