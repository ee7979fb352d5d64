"""Measure's view of scores: its controls, its table, and the mistakes that the panes show."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._core.threads import Progress
from napari_interp._gui.forms.controls import LayerChoice
from napari_interp._gui.forms.numbers import Number
from napari_interp._gui.layers.labels import LabelKey, described_labels, has_overlaps, key_of
from napari_interp._gui.layers.pairing import scan_for
from napari_interp._gui.layers.volumes import is_mask, is_volume, layer_geometry, volume_of
from napari_interp._gui.measuring.sheets import SCORE, Request, RowEntry, Sheet, headings
from napari_interp._gui.measuring.table import Rows
from napari_interp._gui.planes.layers import MistakesView
from napari_interp._gui.qt.layout import SHORT_LABEL_PIXELS, Column, labelled
from napari_interp._measure.columns import SCORE_COLUMNS, column_named
from napari_interp._measure.matching import matched
from napari_interp._measure.rows import listed, title_of
from napari_interp._measure.scoring import ScoreRow, ScoreTable, checked_tolerance, score_table
from napari_interp._measure.strays import has_stray
from napari_interp._recipes.options import Option
from napari_interp._render.planes.readout import short_name
from napari_interp._spatial.description import Label
from napari_interp._spatial.overlap import overlap

_TOLERANCE = Option("Surfaces this near count as agreeing, for the surface Dice.", float, limits=(0, 10, 0.5))
_TRUTH = re.compile(r"truth|(?<![a-z])(gt|ref|reference|manual|expert)(?![a-z])", re.IGNORECASE)
_PREDICTION = re.compile(r"pred|infer|output|auto", re.IGNORECASE)


class ScoreControls(Column):
    """Chooses the truth and the tolerance. Measure's mask is the prediction."""

    def __init__(self, dock: Any) -> None:
        self._dock = dock
        tooltip = "The true mask, against which the mask above is scored. Any grid."
        self.truth = LayerChoice(dock.viewer, is_mask, "none", label="truth", tooltip=tooltip)
        self.tolerance = Number(_TOLERANCE, label="tolerance, mm", tooltip=_TOLERANCE.help)
        self.tolerance.value = 1.0
        truths = labelled(self.truth, SHORT_LABEL_PIXELS)
        truths.append(dock.action("Swap", "Exchange the mask and the truth.", self._swap))
        truths.native.layout().setStretch(1, 1)
        super().__init__(truths, labelled(self.tolerance))
        self.native.layout().setSpacing(4)

    def offer_truth(self) -> None:
        self.truth.value = likeliest_truth(self._dock.viewer, self._dock.mask.value)

    def _swap(self) -> None:
        if (truth := self.truth.value) is None:
            raise ValueError("no truth is chosen; open the true mask")
        prediction, self._dock.mask.value = self._dock.mask.value, truth
        self.truth.value = prediction
        self._dock.show_view(SCORE)

    def request(self) -> Request:
        mask, truth = self._dock.mask.value, self.truth.value
        if truth is None or truth is mask:
            raise ValueError(f"To score '{mask.name}', open the true mask too, and choose it under 'truth'")
        return score_request(mask, truth, checked_tolerance(self.tolerance.value))

    def mistakes(self, sheet: Sheet | None, chosen: int | None) -> MistakesView | None:
        """Return what the panes need to show the mistakes in the rows that are ticked."""
        if sheet is None or sheet.scores is None or None in (self._dock.mask.value, self.truth.value):
            return None
        rows: list[dict[Any, dict[int, int]]] = [defaultdict(dict), defaultdict(dict)]
        for place, (scored, is_shown) in enumerate(zip(sheet.scores.rows, sheet.rows.shown)):
            for side, segment in zip(rows, scored.segments):
                if segment and is_shown is not False:
                    side[segment.item][segment.value] = place
        title = "" if chosen is None else short_name(title_of(sheet.entries[chosen].label))
        return MistakesView((self.truth.value, self._dock.mask.value), rows, chosen, title)


def likeliest_truth(viewer: Any, prediction: Any) -> Any:
    """Return the other mask that lies in the same place, and whose name, scan and grid suit best."""
    if not is_volume(prediction):
        return None
    grid, scan = layer_geometry(prediction), scan_for(viewer, prediction)
    others = [one for one in viewer.layers if is_mask(one) and is_volume(one) and one is not prediction]
    shares = {mask: round(overlap(grid, layer_geometry(mask)), 1) for mask in reversed(others)}

    def signs(mask: Any) -> tuple[float, ...]:
        says_truth = bool(_TRUTH.search(mask.name)) - bool(_PREDICTION.search(mask.name))
        return scan_for(viewer, mask) is scan, says_truth, shares[mask]

    return max(filter(shares.get, shares), key=signs, default=None)


def score_request(mask_layer: Any, truth_layer: Any, tolerance: float) -> Request:
    prediction, truth = volume_of(mask_layer), volume_of(truth_layer)
    described, overlaps = described_labels(mask_layer), has_overlaps(mask_layer)

    def make(progress: Progress) -> Sheet:
        table = score_table(prediction, truth, tolerance=tolerance, progress=progress)
        taken = {key_of(scored.prediction, overlaps) for scored in table.rows if scored.prediction}
        keys = [_key(scored, described, taken, overlaps) for scored in table.rows]
        entries = list(map(_entry, table.rows, keys, table.worst_points))
        return Sheet(_score_rows(table), table.frame, entries, _title(table), table.notes, scores=table)

    return Request(make, (prediction, truth))


def _key(
    row: ScoreRow, described: dict[LabelKey, Label], taken: set[LabelKey], overlaps: bool
) -> LabelKey | None:
    """Return the label of the prediction that counts in a row, or that would once it is painted."""
    if row.prediction:
        return key_of(row.prediction, overlaps)
    unused = [label for key, label in described.items() if key not in taken]
    for true, partner in matched([row.label], unused):
        if true and partner:
            return key_of(partner, overlaps)
    key = row.label.value, 0
    return None if key in taken or key in described else key


def _entry(row: ScoreRow, key: LabelKey | None, worst_point: Any) -> RowEntry:
    true, predicted = (segment.item if segment else () for segment in row.segments)
    return RowEntry(row.label, key, lambda: worst_point, (predicted, (), true))


def _name(row: ScoreRow) -> str:
    if row.truth and row.prediction:
        return title_of(row.label)
    return f"{title_of(row.label)} ({'missed' if row.truth else 'added'})"


def _distance(value: float) -> str:
    if np.isinf(value):
        return "∞"
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _marked(row: ScoreRow, is_stray: bool) -> tuple[str, ...]:
    if not (row.truth and row.prediction):
        return "name", "dice"
    return ("name", "hd_mm") if is_stray else ()


def _title(table: ScoreTable) -> str:
    is_stray, distances = has_stray(table), table.frame["hd_mm"].tolist()
    strays = [
        f"{title_of(table.rows[place].label)} ({_distance(distances[place])} mm)"
        for place in table.worst_first
        if is_stray[place]
    ]
    ending = f" A small part is far off in {listed(strays)}." if strays else ""
    return f"Click a row to see its worst point.{ending}"


def _score_rows(table: ScoreTable) -> Rows:
    frame = table.frame.assign(name=list(map(_name, table.rows)))
    series = frame.columns[len(frame.columns) - len(table.rows[0].at) :]
    shown = [
        replace(heading, format=_distance) if column_named(heading.column).unit == "mm" else heading
        for heading in headings(SCORE_COLUMNS, frame, series, None)
    ]
    marked = list(map(_marked, table.rows, has_stray(table)))
    return Rows(frame, shown, marked=marked, order=table.worst_first)
