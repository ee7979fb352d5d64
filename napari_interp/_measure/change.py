"""What an operation did to each label of a mask, or how each has changed between two visits."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_interp._core.arrays import Shape
from napari_interp._core.threads import Progress, stage
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import GridPositions
from napari_interp._measure.dice import Segment, dice_of
from napari_interp._measure.marks import Change, Mark, gravest_first, summary_of
from napari_interp._measure.outside import (
    IsOutside,
    labels_outside,
    on_faces,
    outside_grid,
    outside_warp,
    overhanging,
)
from napari_interp._measure.rows import Pairing, check_mask, listed, pairings, title_of
from napari_interp._measure.table import LabelTable, label_table
from napari_interp._spatial.description import Label
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.transforms import is_identity
from napari_interp._spatial.volume import Volume, geometry_of

Images = Sequence[Volume] | None
RowKey = tuple[Shape, Shape, int]
"""The leading indices of a mask's volume and of an image's, and a label."""
_STAGES = 5
_FIGURES = ["volume_ml", "volume_percent", "dice", "mean", "std", "mean_change"]
"""The columns that fill the last fields of a `Change`, in their order."""


@dataclass(frozen=True, eq=False)
class ChangeTable:
    frame: pd.DataFrame
    """What `measure_change` returns. It starts with the rows of `before`, in order; new labels follow."""
    before: LabelTable
    labels: tuple[Label, ...]
    """The label of each row. The next four fields also have an entry for each row."""
    pairings: tuple[Pairing, ...]
    marks: tuple[Mark, ...]
    tripped: tuple[tuple[str, ...], ...]
    """The columns that passed their thresholds."""
    at_edge: tuple[bool, ...]
    """Whether some of the label's new voxels overhang the old grid."""
    gravest_first: tuple[int, ...]
    """The rows, in the order in which the summary names them."""
    summary: str
    notes: tuple[str, ...]

    @property
    def any_marked(self) -> bool:
        return any(self.marks)


def measure_change(
    before: Volume, after: Volume, *, images: Sequence[Volume] | None = None, follow_up: bool = False
) -> pd.DataFrame:
    """Measure what a resampling or another step did to each label, or how each changed between two visits.

    Parameters
    ----------
    before, after : Volume
        Two masks of kind "labels", on any grids, with the same leading axes. Labels are matched by value.
    images : pair of Volume, optional
        The image before and the image after, each on any grid. They are measured as in `measure`.
    follow_up : bool
        Whether the masks are of two visits, each in its own scan's place. Places are then not compared, so
        there is no dice and no shift_mm.

    Returns
    -------
    pandas.DataFrame
        A row for each label of `before`, and then for each that only `after` has:

        - label, name: as in `measure`.
        - volume_percent: the change in volume. It is -100 for a label that was lost, and inf for a new one.
        - dice: twice the volume that the label shares between the masks, over the sum of its two volumes.
          Both masks count whole, each on its own grid, so a part that was cut off lowers it.
        - shift_mm: how far the centroid moved. It is NaN for a label that was lost or is new.
        - mean_change: only with `images`. The mean after, less the mean before.
        - volume_before_ml, volume_after_ml: the two volumes.

        A series gets a last column with its index, as in `measure`.

    Warns
    -----
    UserWarning
        When a mask is empty, or when a label reaches outside its image or onto padding. With `follow_up`,
        also when a label reaches the edge of a scan, so that its change may be that of the field of view.

    Notes
    -----
    Dice and shift compare places in the patient. After a warp, they show the move that was asked for.

    If only the first visit has a mask, carry it onto the second scan with
    `warp(mask1, register(scan2, scan1, "deformable"), like=scan2)`. If both have one, register nothing: a
    deformation that lays the second mask on the first undoes the very change that is to be measured.

    Examples
    --------
    >>> mask = Volume([[[1, 1, 1, 1, 1, 2]]], np.eye(4), "labels")
    >>> coarse = Volume([[[1, 1]]], [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 3, 1], [0, 0, 0, 1]], "labels")
    >>> measure_change(mask, coarse)[["label", "volume_percent", "dice", "shift_mm"]].round(2)
       label  volume_percent  dice  shift_mm
    0      1            20.0  0.91       0.5
    1      2          -100.0  0.00       NaN
    """
    if follow_up:
        table = change_table(before, after, images, follow_up=True)
    else:
        table = _compared(before, after, images, False, None, None)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return table.frame


def change_table(
    before: Volume,
    after: Volume,
    images: Images = None,
    *,
    moved: bool = False,
    follow_up: bool = False,
    progress: Progress | None = None,
) -> ChangeTable:
    """Compare two masks. If the labels were `moved`, there is no Dice or shift, and none is marked cut.

    In a `follow_up` they have moved too, and those are marked cut that reach the edge of either scan.
    """
    check_mask("before", before)
    if follow_up:
        return _compared(before, after, images, True, None, progress, follow_up=True)
    is_outside = None if moved else outside_grid(geometry_of(after, "after"), before)
    return _compared(before, after, images, moved, is_outside, progress)


def change_of(
    mask_plan: Plan,
    mask_after: Volume,
    images: Images = None,
    progress: Progress | None = None,
    *,
    before: Volume | None = None,
) -> ChangeTable:
    """Compare a plan's result with its source, or with `before`, if that was first put on another grid."""
    before = before or mask_plan.source
    operator = mask_plan.operator
    stays = mask_plan.transform is None or is_identity(mask_plan.transform)
    if isinstance(operator, Points) and (isinstance(operator.positions, GridPositions) or not stays):
        is_outside = outside_warp(mask_plan, operator.positions)
        return _compared(before, mask_after, images, True, is_outside, progress)
    return change_table(before, mask_after, images, progress=progress)


def _compared(
    before: Volume,
    after: Volume,
    images: Images,
    moved: bool,
    is_outside: IsOutside | None,
    progress: Progress | None,
    follow_up: bool = False,
) -> ChangeTable:
    image_before, image_after = _checked(before, after, images)
    old_table = label_table(before, image_before, stage(progress, 0, _STAGES))
    new_table = label_table(after, image_after, stage(progress, 1, _STAGES))
    # A row of both tables keeps its place and its description in the first.
    rows = rows_of(old_table)
    rows |= {row: described for row, described in rows_of(new_table).items() if row not in rows}
    old, new = (lined_up(table, list(rows)) for table in (old_table, new_table))
    labels = tuple(label for label, _ in rows.values())

    values = pd.Series([label.value for label in labels], dtype=None if labels else int)
    frame = pd.DataFrame({"label": values})
    frame["name"] = pd.Series([label.name for label in labels], dtype=str)
    frame["volume_percent"] = 100 * (new["volume_ml"] / old["volume_ml"] - 1)
    if not moved:
        pairs = list(zip(_segments(old, list(rows)), _segments(new, list(rows))))
        frame["dice"] = dice_of((before, after), pairs, stage(progress, 2, _STAGES))
        frame["shift_mm"] = np.linalg.norm(new[["x", "y", "z"]] - old[["x", "y", "z"]], axis=1)
    if images is not None:
        frame["mean_change"] = new["mean"] - old["mean"]
    frame["volume_before_ml"] = old["volume_ml"]
    frame["volume_after_ml"] = new["volume_ml"]
    for name in pairings(before, image_before)[0].columns:
        frame[name] = [pairing.columns[name] for _, pairing in rows.values()]

    cut = _have_voxels_outside(before, list(rows), is_outside, stage(progress, 3, _STAGES), is_box=not moved)
    notes = _notes(old_table, new_table)
    if follow_up:
        visits = (before, image_before or before), (after, image_after or after)
        cut = _reach_an_edge(visits, list(rows), stage(progress, 3, _STAGES))
        notes += _notes_on_visits(labels, cut, frame["volume_percent"].tolist())
    overhangs = None if moved else overhanging(geometry_of(before), geometry_of(after))
    at_edge = _have_voxels_outside(after, list(rows), overhangs, stage(progress, 4, _STAGES), is_box=True)
    figures = frame.join(old).reindex(columns=_FIGURES).itertuples(index=False)
    changes = [Change(labels[place], cut[place], at_edge[place], *row) for place, row in enumerate(figures)]
    return ChangeTable(
        frame=frame,
        before=old_table,
        labels=labels,
        pairings=tuple(pairing for _, pairing in rows.values()),
        marks=tuple(change.mark for change in changes),
        tripped=tuple(tuple(change.excesses) for change in changes),
        at_edge=tuple(at_edge),
        gravest_first=gravest_first(changes),
        summary=summary_of(changes, image_before.description.unit if image_before else None),
        notes=notes,
    )


def _checked(before: Volume, after: Volume, images: Images) -> tuple[Volume | None, Volume | None]:
    """Return the two images, once it is clear that each volume before has its partner after."""
    check_mask("before", before)
    check_mask("after", after)
    pairs = {"masks": (before, after)}
    if images is not None:
        if not isinstance(images, list | tuple) or [type(image) for image in images] != [Volume, Volume]:
            raise TypeError(f"images is {images!r}; give two Volumes, the image before and the image after")
        pairs["images"] = (images[0], images[1])
    for name, (old, new) in pairs.items():
        if old.shape[:-3] != new.shape[:-3]:
            raise ValueError(
                f"the {name} have shapes {old.shape} and {new.shape}; only their last three axes may differ"
            )
    return pairs.get("images", (None, None))


def rows_of(table: LabelTable) -> dict[RowKey, tuple[Label, Pairing]]:
    described = zip(table.labels, table.pairings)
    return {(pairing.mask, pairing.image, label.value): (label, pairing) for label, pairing in described}


def lined_up(table: LabelTable, rows: list[RowKey]) -> pd.DataFrame:
    """Return a table's figures for these rows. A row that it lacks has no volume, and NaN for the rest."""
    places = {row: place for place, row in enumerate(rows_of(table))}
    figures = table.frame.filter(["voxels", "volume_ml", "x", "y", "z", "mean", "std"])
    chosen = figures.reindex([places.get(row, -1) for row in rows])
    return chosen.reset_index(drop=True).fillna({"volume_ml": 0})


def _segments(figures: pd.DataFrame, rows: list[RowKey]) -> list[Segment | None]:
    """Return each row's label in the mask that these figures are of."""
    counted = zip(rows, figures["voxels"])
    return [Segment(item, value, int(count)) if count > 0 else None for (item, _, value), count in counted]


def _have_voxels_outside(
    mask: Volume, rows: list[RowKey], is_outside: IsOutside | None, progress: Progress | None, *, is_box: bool
) -> list[bool]:
    items = list(dict.fromkeys(item for item, _, _ in rows))
    outside = {
        item: labels_outside(mask, item, is_outside, stage(progress, place, len(items)), is_box=is_box)
        for place, item in enumerate(items)
    }
    return [value in outside[item] for item, _, value in rows]


def _reach_an_edge(
    visits: Sequence[tuple[Volume, Volume]], rows: list[RowKey], progress: Progress | None
) -> list[bool]:
    """Say of each row whether its label reaches the edge of its scan at any visit."""
    at_visits = [
        _have_voxels_outside(mask, rows, on_faces(geometry_of(scan)), stage(progress, place, 2), is_box=True)
        for place, (mask, scan) in enumerate(visits)
    ]
    return list(map(any, zip(*at_visits)))


def _notes_on_visits(labels: Sequence[Label], cut: list[bool], percents: list[float]) -> tuple[str, ...]:
    """Name the labels whose change may not be the patient's."""
    doubts = {
        "reach the edge of a scan, so their change may be that of the field of view": cut,
        "are in only one of the masks": [percent in (-100, np.inf) for percent in percents],
    }
    titles = {
        doubt: list(dict.fromkeys(title_of(label) for label, is_meant in zip(labels, meant) if is_meant))
        for doubt, meant in doubts.items()
    }
    return tuple(f"These labels {doubt}: {listed(named)}." for doubt, named in titles.items() if named)


def _notes(old: LabelTable, new: LabelTable) -> tuple[str, ...]:
    notes = [f"Before: {note}" for note in old.notes]
    notes += [f"After: {note}" for note in new.notes if note not in old.notes]
    names = {row: label.name for row, (label, _) in rows_of(new).items() if label.name}
    renamed = [
        title_of(label)
        for row, (label, _) in rows_of(old).items()
        if label.name and names.get(row, label.name) != label.name
    ]
    if renamed:
        notes.append(
            f"Labels are matched by value, but the second mask has other names for {listed(renamed)}."
        )
    return tuple(notes)
