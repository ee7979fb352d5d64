"""The table of landmarks, their files, and the fit."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
from magicgui import widgets
from qtpy.QtWidgets import QAbstractItemView, QFileDialog

from napari_interp._align.alignment import SIDES, Alignment, Fit, Side, other_side
from napari_interp._align.fitting import MOST_SPLINE_PAIRS, FitKind
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.qt.layout import Column, folded, labelled, row
from napari_interp._gui.qt.readouts import Table
from napari_interp._gui.qt.saving import ask_where_to_save
from napari_interp._io.points import load_points, write_points

_TABLE_TIP = (
    "residual: how far apart the two points now are.\n"
    "left out: how far apart they are if only the other pairs are fitted. A large one may be misplaced.\n"
    "Click a row to go to it."
)
_FIT_TIP = (
    "rigid turns and shifts, and similarity also scales. Both need 3 pairs.\n"
    "affine also stretches and shears, and spline bends to meet every pair. Both need 4."
)
_SUFFIX = ".mrk.json"


def _mm(length: float) -> str:
    return f"{length:.2f}" if math.isfinite(length) else ""


def _files_named_by(path: Path) -> list[Path]:
    """Return the fixed and the moving scan's file, for the one name that the user gave."""
    stem = path.name.removesuffix(_SUFFIX).removesuffix("_fixed").removesuffix("_moving")
    return [path.with_name(f"{stem}_{side}{_SUFFIX}") for side in SIDES]


class LandmarkPanel(Column):
    """The landmarks' part of the widget `align`."""

    def __init__(self, align: Any) -> None:
        self._align = align
        self._in_files = align.session.align.points_in_files
        self.table = Table(("pair", "residual, mm", "left out, mm"), _TABLE_TIP, most_rows=5)
        table = self.table.widget.native
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        table.cellClicked.connect(lambda place, column: align.attempt(partial(self.go_to, place)))
        self.kind = widgets.ComboBox(choices=get_args(FitKind), tooltip=_FIT_TIP)
        fit = align.action("Fit", "Move the moving scan so that the pairs meet.", self.fit)
        self._edits = row(
            align.action("Remove pair", "Remove the pair that is selected in the table.", self.remove),
            align.action("Remove all", "Remove every pair. The transform stays.", self.clear),
        )
        tooltip = "Read this scan's points from 3D Slicer's .mrk.json or .fcsv."
        files = row(
            *(align.action(f"Open {side}…", tooltip, partial(self._ask_to_open, side)) for side in SIDES),
            align.action("Save both…", "Write each scan's points as .mrk.json.", self._ask_to_save),
        )
        self.files = folded("Landmark files", files)
        fitting = labelled(row(self.kind, fit, label="fit to the pairs"))
        super().__init__(fitting, self.table.widget, self._edits)

    def show_pairs(self, alignment: Alignment) -> None:
        rows: list[Any] = []
        for pair, residual, left_out in zip(alignment.pairs, alignment.residuals_mm, alignment.left_out_mm):
            lacks = " or ".join(side for side in SIDES if not pair.has(side))
            rows.append((pair.name, f"no {lacks}" if lacks else _mm(residual), _mm(left_out)))
        if rows != self.table.rows or not rows:
            self.table.set_rows(rows, np.flatnonzero(np.isnan(alignment.residuals_mm)).tolist())
        self.visible = bool(rows)

    def select(self, place: int) -> None:
        self.table.widget.native.selectRow(place)

    def go_to_selected(self) -> None:
        if self.table.widget.native.selectedItems():
            self.go_to(self.table.widget.native.currentRow())

    def go_to(self, place: int) -> None:
        alignment = self._align.alignment
        side: Side = "moving" if self._align.style == "moving" else "fixed"
        side = side if alignment.pairs[place].has(side) else other_side(side)
        if alignment.pairs[place].has(side):
            self._align.go_to(alignment.shown_points(side)[place])

    def remove(self) -> None:
        if (place := self.table.widget.native.currentRow()) < 0:
            raise ValueError("no pair is selected; click its row first")
        self._align.change(self._align.alignment.without_pair(place))

    def clear(self) -> None:
        self._align.change(replace(self._align.alignment, pairs=()))

    def fit(self) -> None:
        align = self._align
        align.check_scans()
        align.change(fitted := align.alignment.fitted(self.kind.value))
        if align.style in SIDES:
            align.show_style("blend")
        assert isinstance(fitted.origin, Fit)
        align.say(" ".join(fitted.origin.alerts), WARNING)

    def _ask_to_open(self, side: Side) -> None:
        path, _ = QFileDialog.getOpenFileName(self.native, f"Open the {side} points", "", "*.json *.fcsv")
        if path:
            self.open(side, Path(path))

    def open(self, side: Side, path: Path) -> None:
        points, names = load_points(path)
        if not 1 <= len(points) <= MOST_SPLINE_PAIRS:
            raise ValueError(
                f"{path} holds {len(points)} points, and Align takes from 1 to {MOST_SPLINE_PAIRS}"
            )
        before = self._align.alignment
        self._in_files.update(map(tuple, points))
        self._align.change(before.with_list(side, points, names))
        how = "their names" if before.pairs_by_name(side, names) else "their order"
        has_partners = any(pair.has(other_side(side)) for pair in before.pairs)
        pairing = f", and paired them by {how}" if has_partners else ""
        self._align.say(f"Read {len(points)} {side} points{pairing}.")

    def _ask_to_save(self) -> None:
        self._check_any()
        proposed = f"landmarks{_SUFFIX}"
        if path := ask_where_to_save(self.native, "Name the two files", proposed, written=_files_named_by):
            self.save(path)

    def _check_any(self) -> None:
        if not self._align.alignment.pairs:
            raise ValueError("there are no landmarks to save; press Landmarks, and click in a pane")

    def save(self, path: Path) -> None:
        self._check_any()
        alignment, paths = self._align.alignment, dict(zip(SIDES, _files_named_by(path)))
        for side, file in paths.items():
            write_points(alignment.points(side), [pair.name for pair in alignment.pairs], file)
            self._in_files.update(map(tuple, alignment.points(side)))
        self._align.say(f"Saved {paths['fixed']} and {paths['moving'].name}.")
