"""From layers to two of Measure's tables: the labels as they are, and what a step did to them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from napari_interp._align.registration.report import Registered
from napari_interp._core.arrays import Array, Shape
from napari_interp._core.errors import error_text
from napari_interp._core.threads import Progress
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.labels import LabelKey, has_overlaps, key_of
from napari_interp._gui.layers.meaning import unit_of
from napari_interp._gui.layers.pairing import scan_carried_with, scan_for, visits_of
from napari_interp._gui.layers.volumes import volume_of
from napari_interp._gui.measuring.table import Heading, Rows
from napari_interp._gui.qt.messages import Remark
from napari_interp._measure.change import ChangeTable, change_of, change_table
from napari_interp._measure.columns import (
    CHANGE_COLUMNS,
    IMAGE_UNIT,
    LABEL_COLUMNS,
    TableColumn,
    column_named,
)
from napari_interp._measure.inside import point_inside
from napari_interp._measure.marks import format_dice
from napari_interp._measure.rows import Pairing, title_of
from napari_interp._measure.scoring import ScoreTable
from napari_interp._measure.table import label_table
from napari_interp._recipes.steps import Step
from napari_interp._render.planes.readout import format_value
from napari_interp._spatial.description import Label
from napari_interp._spatial.summary import format_spacing
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

LABELS, CHANGE, SCORE = "Labels", "What did it change?", "Score"
"""Measure's three views."""
_MOVED = Remark("The labels were moved on purpose, so there is no Dice or shift.")
_ON_OWN_VOXELS = Remark("Each visit is measured on its own voxels.")
_DEFORMED = "'{}' was deformed, and so were its volumes. For two visits, use Align's 'Change of each organ'."


@dataclass(frozen=True, eq=False)
class RowEntry:
    """What one row of a table stands for."""

    label: Label
    key: LabelKey | None
    """The label in Measure's mask, unless the row is of one that only the truth has a value for."""
    find: Callable[[], Array] | None = None
    """Returns the point to go to. It reads voxels, so a worker calls it."""
    items: tuple[Shape, ...] = ()
    """The leading indices of the row's volumes in the mask, the image and the truth."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table as it is shown and saved."""

    rows: Rows
    saved: pd.DataFrame
    entries: Sequence[RowEntry]
    title: str = ""
    notes: Sequence[str] = ()
    lists_all: bool = False
    """Whether it is the list of the mask's own labels, which takes in those that have no voxel."""
    scores: ScoreTable | None = None


@dataclass(frozen=True, eq=False)
class Request:
    """All that a sheet needs of the layers, taken on the GUI thread."""

    make: Callable[[Progress], Sheet]
    volumes: Sequence[Volume | None]

    @property
    def is_lazy(self) -> bool:
        return any(volume is not None and is_lazy(volume.data) for volume in self.volumes)

    def outcome(self, progress: Progress) -> Sheet | str:
        """Return the sheet, or the library's reason why these layers have none."""
        try:
            return self.make(progress)
        except ValueError as error:
            return f"There is no table, since {error_text(error)}."


def with_unit_of(layer: Any, volume: Volume) -> Volume:
    """Give a volume the unit that is assumed for its layer, so that a CT from a NIfTI file says HU."""
    unit, is_assumed = unit_of(layer)
    return replace(volume, description=replace(volume.description, unit=unit)) if is_assumed else volume


def _millilitres(value: float) -> str:
    return f"{value:.1f}" if value >= 1 else f"{value:.2g}"


def _percent(value: float) -> str:
    if value == -100:
        return "lost"
    return "new" if np.isinf(value) else f"{value:+z.1f}"


_OWN_FORMATS = {
    "volume_percent": _percent,
    "dice": format_dice,
    "surface_dice": format_dice,
    "min": format_value,
    "max": format_value,
}


def _format_for(column: TableColumn, frame: pd.DataFrame) -> Callable[[float], str]:
    """Choose how to write a column's figures, in as few digits as the narrow dock needs."""
    if column.name in _OWN_FORMATS:
        return _OWN_FORMATS[column.name]
    if column.unit == "mL":
        return _millilitres
    # Deviations and changes get the decimals of the means that they belong to.
    values = frame["mean" if column.unit == IMAGE_UNIT else column.name]
    if values.dtype.kind != "f":
        return format_value
    # One decimal, or as many as show three digits of the largest value.
    largest = np.abs(values[np.isfinite(values)].to_numpy()).max(initial=0)
    decimals = max(1, 2 - int(np.floor(np.log10(largest)))) if largest > 1e-9 else 1
    return lambda value: f"{value:{column.sign}.{0 if largest >= 1e4 else decimals}f}"


def headings(
    columns: Sequence[TableColumn], frame: pd.DataFrame, series: Iterable[str], image: Volume | None
) -> list[Heading]:
    """Return the dock's headings: the name, the axes of a series, and the figures that the frame has."""
    name, *figures = (column for column in columns if column.short_title and column.name in frame)
    unit = image.description.unit if image else None
    return [
        Heading(column.name, column.heading(unit, short=True), column.meaning, _format_for(column, frame))
        for column in (name, *map(column_named, series), *figures)
    ]


def _entries(
    labels: Sequence[Label], pairings: Sequence[Pairing], masks: Sequence[Volume], overlaps: bool
) -> list[RowEntry]:
    """Return the entries of rows whose labels can be found in these masks."""
    return [
        RowEntry(
            label,
            key_of(label, overlaps),
            partial(point_inside, mask, label, at=at.mask),
            (at.mask, at.image),
        )
        for label, at, mask in zip(labels, pairings, masks)
    ]


def _series(pairings: Sequence[Pairing]) -> Iterable[str]:
    return pairings[0].columns if pairings else ()


def labels_request(mask_layer: Any, image_layer: Any) -> Request:
    mask, overlaps = volume_of(mask_layer), has_overlaps(mask_layer)
    image = None if image_layer is None else with_unit_of(image_layer, volume_of(image_layer))

    def make(progress: Progress) -> Sheet:
        table = label_table(mask, image, progress)
        rows = Rows(table.frame, headings(LABEL_COLUMNS, table.frame, _series(table.pairings), image))
        entries = _entries(table.labels, table.pairings, [mask] * len(table.frame), overlaps)
        return Sheet(rows, table.frame, entries, notes=table.notes, lists_all=True)

    return Request(make, (mask, image))


def _image_before(viewer: Any, mask: Any, image: Any, earlier: Any) -> Volume:
    """Return the earlier mask's scan or, if it has none, the image of the later mask."""
    if earlier is None and scan_carried_with(mask) is image and (plan := origins.plan_of(image)):
        return with_unit_of(image, plan.source)
    scan = scan_for(viewer, earlier or origins.source_of(mask)) or image
    return with_unit_of(scan, volume_of(scan))


def _was_deformed(mask: Any) -> bool:
    """Whether a mask is the result of a warp that bends, and so no longer has its own scan's volumes."""
    plan = origins.plan_of(mask)
    return plan is not None and plan.transform is not None and not isinstance(plan.transform, Affine)


def _doubts_about(mask: Any) -> list[str]:
    step = origins.recipe_of(mask)
    found = step.settings.get("found") if isinstance(step, Step) else None
    return [repr(found.report)] if isinstance(found, Registered) and found.report.verdict != "good" else []


def change_request(viewer: Any, mask_layer: Any, image_layer: Any, earlier: Any) -> Request:
    """Ask what changed since `earlier` or, with none, since the mask that this one was made from."""
    source = origins.source_of(mask_layer)
    plan = origins.plan_of(mask_layer)
    visits, chosen = visits_of(viewer, mask_layer), earlier or source
    are_visits = chosen is not None and chosen is visits.earlier_mask
    warped = [one for one in (mask_layer, earlier) if chosen is not source and _was_deformed(one)]
    if plan is None:
        # A recipe's result has a source, but no one plan.
        earlier = source if earlier is None else earlier
    elif earlier is source:
        earlier = None
    if earlier is not None:
        before, plan = volume_of(earlier), None
    elif plan is not None:
        before = plan.source if source is None else volume_of(source)
    else:
        raise ValueError(
            f"'{mask_layer.name}' was not made here. Resize, warp or crop it, or choose its earlier state "
            "under 'before'"
        )
    after = volume_of(mask_layer)
    overlaps = has_overlaps(mask_layer)
    images = None
    if image_layer is not None and not are_visits:
        images = _image_before(viewer, mask_layer, image_layer, earlier), volume_of(image_layer)
    elif image_layer is not None and visits.earlier is not None:
        images = with_unit_of(visits.earlier, volume_of(visits.earlier)), volume_of(image_layer)
    title = _new_spacing(before, after)
    if are_visits:
        title = f"From '{(visits.earlier or chosen).name}' to '{(image_layer or mask_layer).name}'.\n"
    cautions = [_DEFORMED.format(layer.name) for layer in warped]
    if are_visits and plan is not None:
        # The table is only as good as the registration that carried the mask.
        cautions += [*_doubts_about(mask_layer), *plan.alerts]

    def make(progress: Progress) -> Sheet:
        if plan is None or are_visits:
            change = change_table(before, after, images, follow_up=are_visits, progress=progress)
        else:
            change = change_of(plan, after, images, progress, before=before)
        saved = change.frame.assign(mark=change.marks)
        rows = _change_rows(change, images[0] if images else None)
        masks = [before if mark == "lost" else after for mark in change.marks]
        remarks = [] if "dice" in saved else [_ON_OWN_VOXELS if are_visits else _MOVED]
        notes = *cautions, *change.notes, *remarks
        entries = _entries(change.labels, change.pairings, masks, overlaps)
        return Sheet(rows, saved, entries, title + change.summary, notes)

    return Request(make, (before, after, *(images or ())))


def _new_spacing(before: Volume, after: Volume) -> str:
    old, new = (format_spacing(geometry_of(volume)) for volume in (before, after))
    return "" if old == new else f"From {old} to {new}.\n"


def _name_in_change(label: Label, mark: str, is_at_edge: bool) -> str:
    if mark == "cut":
        return f"{title_of(label)} (cut)"
    return f"{title_of(label)} (edge)" if is_at_edge else title_of(label)


def _change_rows(change: ChangeTable, image: Volume | None) -> Rows:
    names = list(map(_name_in_change, change.labels, change.marks, change.at_edge))
    frame = change.frame.join(change.before.frame.filter(["mean"])).assign(name=names)
    shown = headings(CHANGE_COLUMNS, frame, _series(change.pairings), image)
    marked = [("name", *columns) if mark else () for mark, columns in zip(change.marks, change.tripped)]
    return Rows(frame, shown, marked=marked, order=change.gravest_first)
