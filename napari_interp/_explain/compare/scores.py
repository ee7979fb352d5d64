"""The table of the interpolators: what each does to the whole scan, and to each organ."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress, stage
from napari_interp._core.tiles import read_blocks
from napari_interp._measure.rows import title_of
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.resizing import plan_resample_like, resize
from napari_interp._spatial.volume import Volume, is_lazy


@dataclass(frozen=True, eq=False)
class TriedInterpolator:
    """One interpolator: its resize of the scan, and the scan after its round trip."""

    name: str
    resized: Plan
    round_trip: Plan


@dataclass(frozen=True)
class ScoreWords:
    """The words for one kind of score."""

    title: str
    meaning: str
    unit: str | None = None
    """Its unit, if that is not the image's."""
    ideal: float = 0.0

    def heading(self, image_unit: str) -> str:
        unit = image_unit if self.unit is None else self.unit
        return f"{self.title}, {unit}" if unit else self.title


MEASURES = {
    "round_trip_rms": ScoreWords("round-trip error (RMS)", "The root mean square of the errors in row 2."),
    "mean_change": ScoreWords(
        "change in the organ's mean",
        "The mean of the resized voxels whose centres lie in the organ, minus its mean in the scan. "
        "Nearest blends nothing across an organ's edge, so it often does best here. "
        "The average ignores signs.",
    ),
    "volume_percent": ScoreWords(
        "change in the organ's volume",
        "Where whole new voxels fill each old one, nearest changes nothing, not even the steps. "
        "The average ignores signs.",
        unit="%",
    ),
    "shift_mm": ScoreWords("shift of the organ", "How far the organ's centroid moved.", unit="mm"),
    "round_trip_dice": ScoreWords(
        "round-trip Dice",
        "The overlap with the mask itself, after enlarging a coarser copy of it, or after shrinking it and "
        "going back. 1 is perfect.",
        unit="",
        ideal=1.0,
    ),
}
_WHOLE_SCAN, _AVERAGE = "whole scan", "average organ"
_TIE = 1e-3
"""Scores that differ by less than this share of the row's largest are equally good."""


def _error_of(trial: TriedInterpolator, progress: Progress | None) -> Volume:
    """Return the error of an interpolator's round trip, which is lazy if the scan is."""
    back = trial.round_trip.result(progress)
    scan = trial.round_trip.source
    # A lazy scan need not be a dask array. Its copy is one, and so is not read for the subtraction.
    data = resize(scan, scale=1).data if is_lazy(scan.data) else scan.data
    with np.errstate(invalid="ignore"):
        return replace(back, data=back.data - data)


def _rms(volume: Volume, progress: Progress | None) -> float:
    squares, count, done = 0.0, 0, 0
    for _, block in read_blocks(volume.data):
        finite = block[np.isfinite(block)]
        squares += float(np.square(finite, dtype=np.float64).sum())
        count += finite.size
        done += block.size
        if progress:
            progress(done / math.prod(volume.shape))
    return math.sqrt(squares / count) if count else math.nan


def _change(before: Array, after: Array) -> Array:
    """Subtract means, less the trace that equal voxels leave when they are summed in another order."""
    return np.where(np.isclose(after, before, rtol=1e-9, atol=0), 0, after - before)


def _best(scores: Mapping[str, float], ideal: float) -> str:
    sizes = {name: abs(score - ideal) for name, score in scores.items() if math.isfinite(score)}
    limit = min(sizes.values(), default=0) + _TIE * max(sizes.values(), default=0)
    return ", ".join(name for name, size in sizes.items() if size <= limit)


def _row(measure: str, label: int | None, name: str, scores: Mapping[str, float]) -> dict[str, Any]:
    return {
        "measure": measure,
        "label": label,
        "name": name,
        **scores,
        "best": _best(scores, MEASURES[measure].ideal),
    }


def _average_size(values: Array) -> float:
    sizes = np.abs(values[np.isfinite(values)])
    return float(sizes.mean()) if sizes.size else math.nan


def organ_rows(
    measure: str, organs: Any, scores: Mapping[str, Array], places: Iterable[int]
) -> list[dict[str, Any]]:
    """Return a row for the average, and one for the organ at each of these places in the label table."""
    rows = [_row(measure, None, _AVERAGE, {name: _average_size(each) for name, each in scores.items()})]
    for place in places:
        label, axes = organs.labels[place], organs.pairings[place].columns
        title = title_of(label) + "".join(f", {axis} {index}" for axis, index in axes.items())
        rows.append(_row(measure, label.value, title, {name: each[place] for name, each in scores.items()}))
    return rows


def as_table(rows: list[dict[str, Any]]) -> Any:
    # pandas would slow down the start of every command.
    import pandas as pd

    return pd.DataFrame(rows).astype({"label": "Int64"})


def score_table(trials: Sequence[TriedInterpolator], mask: Volume | None, progress: Progress | None) -> Any:
    """A DataFrame, as `compare` describes it. One interpolator's volumes are in memory at a time."""
    # These load pandas.
    from napari_interp._measure.change import lined_up, rows_of
    from napari_interp._measure.table import label_table

    scan, stages = trials[0].resized.source, 1 + len(trials)
    organs = None if mask is None else label_table(mask, scan, stage(progress, 0, stages))
    if organs and organs.frame["mean"].isna().all():
        raise ValueError("no label of the mask lies in the scan; choose another mask, or none")
    overall, rms, change = {}, {}, {}
    for place, trial in enumerate(trials, 1):
        step = [stage(stage(progress, place, stages), done, 5) for done in range(5)]
        error = _error_of(trial, step[0])
        overall[trial.name] = _rms(error, step[1])
        if mask is not None and organs:
            errors = label_table(mask, error, step[2]).frame
            rms[trial.name] = np.hypot(errors["mean"].to_numpy(), errors["std"].to_numpy())
            result = trial.resized.result(step[3])
            # The organs are carried onto the result's grid, as a user's mask would be.
            carried = plan_resample_like(mask, result, interpolation="nearest", fill=0).run()
            after = lined_up(label_table(carried, result, step[4]), list(rows_of(organs)))
            change[trial.name] = _change(organs.frame["mean"].to_numpy(), after["mean"].to_numpy())
    rows = [_row("round_trip_rms", None, _WHOLE_SCAN, overall)]
    if organs:
        in_scan = np.flatnonzero(organs.frame["mean"].notna())
        rows += organ_rows("round_trip_rms", organs, rms, in_scan)
        rows += organ_rows("mean_change", organs, change, in_scan)
    return as_table(rows)


def interpolators_of(table: Any) -> list[str]:
    return [column for column in table.columns if column not in ("measure", "label", "name", "best")]


def _readable(score: float) -> str:
    """Write a score briefly. An organ in which no new voxel has its centre has none, and reads "lost"."""
    if math.isnan(score):
        return "lost"
    return f"{score:.0f}" if abs(score) >= 100 else f"{round(score, 9):z.{3 if abs(score) >= 0.5 else 2}g}"


def readable_rows(table: Any, measure: str) -> list[tuple[list[str], list[str]]]:
    """For each row of one measure, its cells as text, and its best interpolators."""
    names = interpolators_of(table)
    rows = []
    for row in table[table["measure"] == measure].to_dict("records"):
        cells = [row["name"], *(_readable(row[name]) for name in names)]
        rows.append((cells, row["best"].split(", ") if row["best"] else []))
    return rows
