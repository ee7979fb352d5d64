"""Score a prediction against the truth, label by label."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_interp._core.arguments import numbers
from napari_interp._core.arrays import Array, Shape
from napari_interp._core.threads import Progress, stage
from napari_interp._measure.dice import SegmentPair, dice_of, volumes_ml
from napari_interp._measure.matching import Match, is_named, matched
from napari_interp._measure.rows import listed, title_of
from napari_interp._measure.scored import ListedMask
from napari_interp._measure.surface_scores import UNANSWERED, SurfaceScores, surface_scores
from napari_interp._spatial.description import Label
from napari_interp._spatial.overlap import grid_alerts, overlap
from napari_interp._spatial.volume import Volume, geometry_of

_STAGES = 8
"""Listing each mask and Dice take about one of these each, and the surfaces take the second half."""


class ScoreRow(NamedTuple):
    """What one row of scores is about. A label is None on the side that has no voxel of it."""

    truth: Label | None
    prediction: Label | None
    label: Label
    """The value, name and colour to show. They are the truth's, as far as it has them."""
    segments: SegmentPair
    """Where the label's voxels are, in the truth and in the prediction."""
    at: Shape
    """The index in a series of masks, or ()."""


@dataclass(frozen=True, eq=False)
class ScoreTable:
    frame: pd.DataFrame
    """What `evaluate` returns."""
    rows: tuple[ScoreRow, ...]
    worst_points: Array
    """For each row, in RAS mm, the centre of a wrong voxel at the corner where the Hausdorff distance is
    reached. For a label that one mask lacks, it is a voxel of the label in the other."""
    notes: tuple[str, ...]
    prediction: Volume
    truth: Volume
    tolerance: float

    @property
    def worst_first(self) -> list[int]:
        """The rows by falling Hausdorff distance, which a far island raises though Dice hides it."""
        sizes = self.frame["truth_ml"] + self.frame["prediction_ml"]
        return np.lexsort((-sizes, self.frame["dice"], -self.frame["hd_mm"].round(6))).tolist()


def evaluate(prediction: Volume, truth: Volume, *, tolerance: float = 1.0) -> pd.DataFrame:
    """Score a predicted mask against the true one: Dice, Hausdorff and surface distances for each label.

    The scores are those of DeepMind's `surface-distance`: a surface is made of the corners between voxels,
    each weighted by its area. Distances are millimetres in the patient.

    Parameters
    ----------
    prediction, truth : Volume
        Two masks, on any grids. Neither is resampled, and both count whole. Labels are matched by name where
        both have one, whatever its case, spaces, underscores and hyphens, and otherwise by value.
    tolerance : float
        The distance in mm, itself included, within which two surfaces agree for `surface_dice`.

    Returns
    -------
    pandas.DataFrame
        A row for each label but 0 that has a voxel in either mask, in the order of their values:

        - label, name: the truth's, or else the prediction's.
        - truth_ml, prediction_ml: the two volumes.
        - dice: twice the shared volume, over the sum of the two.
        - hd95_mm: the distance from the other surface within which 95% of a surface's area lies. It is the
          larger of the two directions.
        - hd_mm: the Hausdorff distance, which is the farthest that either surface lies from the other.
        - assd_mm: the mean distance from the other surface, over the area of both.
        - surface_dice: the share of the area of both surfaces that lies within `tolerance` of the other.

        A label that one mask lacks has 0 for `dice` and `surface_dice`, and infinite distances. Two series of
        masks are scored in step, and get a last column with the index, as in `measure`.

    Raises
    ------
    ValueError
        If a mask is empty or is an image, or if the two lie in different places.

    Warns
    -----
    UserWarning
        When one value has different names in the two masks, or when no label overlaps its partner.

    See Also
    --------
    measure_change : What an operation did to each label.

    Examples
    --------
    >>> truth = Volume([[[1, 1, 1, 1, 0, 0, 0, 0, 0, 2]]], np.diag([2, 2, 2, 1]), "labels")
    >>> prediction = Volume([[[1, 1, 1, 1, 0, 0, 0, 1, 0, 0]]], np.diag([2, 2, 2, 1]), "labels")
    >>> evaluate(prediction, truth)[["label", "dice", "hd_mm", "surface_dice"]].round(2)
       label  dice  hd_mm  surface_dice
    0      1  0.89    8.0          0.92
    1      2  0.00    inf          0.00
    """
    table = score_table(prediction, truth, tolerance=tolerance)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return table.frame


def checked_tolerance(tolerance: float) -> float:
    (tolerance,) = numbers("tolerance", tolerance, 1)
    if tolerance < 0:
        raise ValueError(f"tolerance is {tolerance:g}; give a distance in mm, of 0 or more")
    return tolerance


def score_table(
    prediction: Volume, truth: Volume, *, tolerance: float = 1.0, progress: Progress | None = None
) -> ScoreTable:
    tolerance = checked_tolerance(tolerance)
    predicted = ListedMask.of("the prediction", prediction, stage(progress, 0, _STAGES))
    true = ListedMask.of("the truth", truth, stage(progress, 1, _STAGES))
    rows = _rows(true, predicted)
    masks, pairs = (true.volume, predicted.volume), [row.segments for row in rows]
    dice = dice_of(masks, pairs, stage(progress, 1, _STAGES // 2))
    if not dice.any():
        _check_overlap(prediction, truth)
    scores = pd.DataFrame(surface_scores(masks, pairs, tolerance, stage(progress, 1, 2)))
    columns = {
        "label": [row.label.value for row in rows],
        "name": pd.Series([row.label.name for row in rows], dtype=str),
        "truth_ml": volumes_ml(truth, [pair[0] for pair in pairs]),
        "prediction_ml": volumes_ml(prediction, [pair[1] for pair in pairs]),
        "dice": dice,
        **{name: scores[name] for name in SurfaceScores._fields[:-1]},
        **{name: [row.at[axis] for row in rows] for axis, name in enumerate(true.series_axes)},
    }
    points, notes = np.stack(scores["worst_point"].tolist()), _notes(rows, dice)
    return ScoreTable(pd.DataFrame(columns), rows, points, notes, predicted.volume, true.volume, tolerance)


def unanswered_scores(mask: ListedMask, side: str) -> pd.DataFrame:
    """Return the scores of the "truth" or the "prediction" if the other has none of its labels."""
    held = [(label, mask.segment(at, label)) for at in mask.segments for label in mask.present(at)]
    columns = {
        "label": [label.value for label, _ in held],
        "name": pd.Series([label.name for label, _ in held], dtype=str),
        **dict.fromkeys(["truth_ml", "prediction_ml", "dice"], 0.0),
        f"{side}_ml": volumes_ml(mask.volume, [segment for _, segment in held]),
    }
    return pd.DataFrame(columns | dict(zip(SurfaceScores._fields, UNANSWERED)))


def _check_overlap(prediction: Volume, truth: Volume) -> None:
    """Refuse masks whose grids barely meet. On grids that do, a prediction that misses has a true score."""
    grids = geometry_of(prediction), geometry_of(truth)
    if grid_alerts(*grids):
        distance = np.linalg.norm(grids[0].centre - grids[1].centre)
        raise ValueError(
            f"the prediction and the truth do not overlap: their grids share {overlap(*grids):.0%}, and "
            f"their centres are {distance:.4g} mm apart. Check that both have the geometry of one scan"
        )


def _rows(truth: ListedMask, prediction: ListedMask) -> tuple[ScoreRow, ...]:
    if truth.segments.keys() != prediction.segments.keys():
        raise ValueError(
            f"the prediction has shape {prediction.volume.shape} and the truth {truth.volume.shape}, and "
            "only their last three axes may differ; if one has a channel for each class, take its argmax"
        )
    rows = []
    for at in truth.segments:
        for true, predicted in _matches(truth, prediction, at):
            segments = truth.segment(at, true), prediction.segment(at, predicted)
            if any(segments):
                shown = _shown([label for label in (true, predicted) if label])
                rows.append(ScoreRow(segments[0] and true, segments[1] and predicted, shown, segments, at))
    return tuple(sorted(rows, key=lambda row: (row.at, row.label.layer or 0, row.label.value)))


def _matches(truth: ListedMask, prediction: ListedMask, at: Shape) -> list[Match]:
    present = [*truth.present(at), *prediction.present(at)]
    if len(truth.present(at)) == len(prediction.present(at)) == 1 and not all(map(is_named, present)):
        # A mask of one thing is saved as True, 1 or 255, as the program that saves it pleases.
        has_boolean = bool in (truth.volume.data.dtype, prediction.volume.data.dtype)
        if has_boolean or {label.value for label in present} == {1, 255}:
            return [(present[0], present[1])]
    return matched(list(truth.segments[at]), list(prediction.segments[at]))


def _shown(labels: list[Label]) -> Label:
    first, last = labels[0], labels[-1]
    name = first.name if is_named(first) else last.name or first.name
    return Label(first.value, name, first.colour or last.colour, first.layer)


def _notes(rows: tuple[ScoreRow, ...], dice: Array) -> tuple[str, ...]:
    extra = {row.prediction.value: row.prediction for row in rows if row.prediction and not row.truth}
    clashes = [
        f"{row.truth.value} ({title_of(row.truth)} in the truth, {title_of(other)} in the prediction)"
        for row in rows
        if row.truth and not row.prediction and (other := extra.get(row.truth.value))
    ]
    if clashes:
        return (
            f"Labels are matched by name, so these were scored apart: {listed(clashes)}. "
            "If they are the same, give them one name.",
        )
    if not dice.any():
        return ("No label overlaps its partner. Check that the masks are of one scan, with the same labels.",)
    return ()
