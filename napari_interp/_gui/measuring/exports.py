"""What Measure saves: its table or a curve as CSV, and its mask as DICOM SEG or as surfaces."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog

from napari_interp._core.threads import Progress
from napari_interp._gui.layers.pairing import scan_for
from napari_interp._gui.layers.series import dicom_behind, source_path
from napari_interp._gui.layers.view import item_on_screen
from napari_interp._gui.layers.volumes import layer_geometry, volume_of
from napari_interp._gui.measuring.sheets import CHANGE, LABELS, SCORE
from napari_interp._gui.measuring.styling import Style
from napari_interp._gui.qt.layout import Column
from napari_interp._gui.qt.saving import ask_where_to_save
from napari_interp._gui.qt.waiting import wait_for
from napari_interp._gui.session import note_saved
from napari_interp._io.contents import Notes
from napari_interp._io.files import save
from napari_interp._measure.rows import listed, title_of
from napari_interp._recipes.spreadsheet import write_table
from napari_interp._recipes.steps import FromFile
from napari_interp._render.surfaces.writing import save_surfaces

_TABLE_FILES = {LABELS: "labels.csv", CHANGE: "changes.csv", SCORE: "scores.csv"}


class Exports(Column):
    def __init__(self, dock: Any) -> None:
        self._dock, self._worker = dock, dock.add_worker()
        self.csv = dock.action("Save CSV…", "Write every row of the table, unrounded.", self._ask_for_table)
        tooltip = "Write the mask as a DICOM segmentation, on the series that it was drawn on."
        seg = dock.action("Save DICOM SEG…", tooltip, self._save_seg)
        tooltip = "Write smooth surfaces of the labels that are shown, as glTF (.glb) or STL (.stl)."
        surfaces = dock.action("Save surfaces…", tooltip, self._save_surfaces)
        super().__init__(self.csv, seg, surfaces, layout="horizontal")

    def _mask_layer(self) -> Any:
        if (layer := self._dock.mask.value) is None:
            raise ValueError("there is no mask to save; open one, or press New")
        return layer

    def _save_surfaces(self) -> None:
        """Write the labels as they are shown: in their colours, and at the time point on screen."""
        layer = self._mask_layer()
        mask, style, item = volume_of(layer), Style.of(layer), item_on_screen(self._dock.viewer, layer)
        items = [(*item[:-1], place) for place in range(mask.shape[-4])] if style.overlaps else [item]
        if path := ask_where_to_save(self.native, "Save surfaces", "surfaces.glb", "*.glb *.stl"):
            saved = wait_for(f"Saving {path.name}", partial(save_surfaces, mask, path, items, style.as_shown))
            self._dock.say(f"Saved {listed(list(map(title_of, saved)))} in {path}.")

    def _save_seg(self) -> None:
        layer = self._mask_layer()
        mask, (source, called) = volume_of(layer), self._source_for(layer)
        path = source and ask_where_to_save(self.native, f"Save as DICOM SEG on {called}", "labels.dcm")
        if not (source and path):
            return

        def write(progress: Progress) -> Notes:
            series = source if isinstance(source, Path) else source_path(source, progress)
            return save(mask, path, progress, source=series)

        notes = wait_for(f"Saving {path.name}", write)
        note_saved(layer.data)
        self._dock.say_with_notes(f"Saved {path.name}, on {called}.", [f"Note: {note}." for note in notes])

    def _source_for(self, mask: Any) -> tuple[FromFile | Path | None, str]:
        """Return the series to write a mask on, and what to call it. The user is asked if it is not known."""
        image, scans = self._dock.image.value, [scan_for(self._dock.viewer, mask)]
        if image is not None and layer_geometry(image).same_as(layer_geometry(mask)):
            scans.insert(0, image)
        for scan in scans:
            if recipe := dicom_behind(scan):
                return recipe, f"the series of '{scan.name}'"
        title = "Choose the folder of the DICOM series that the mask was drawn on"
        folder = QFileDialog.getExistingDirectory(self.native, title)
        return Path(folder) if folder else None, f"the series in {folder}"

    def _ask(self, name: str, write: Callable[[Path], None]) -> None:
        if path := ask_where_to_save(self.native, "Save as CSV", name):
            write(path)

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
