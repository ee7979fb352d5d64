"""From layers to the two tables of Measure: the labels as they are, and what a step did to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from napari_interp._core.threads import Progress
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.meaning import unit_of
from napari_interp._gui.layers.pairing import scan_carried_with, scan_for
from napari_interp._gui.layers.volumes import volume_of
from napari_interp._gui.measuring.table import Heading, Rows
from napari_interp._measure.change import ChangeTable, change_of, change_table
from napari_interp._measure.columns import (
    CHANGE_COLUMNS,
    IMAGE_UNIT,
    LABEL_COLUMNS,
    TableColumn,
    column_named,
)
from napari_interp._measure.marks import format_dice
from napari_interp._measure.rows import Pairing, title_of
from napari_interp._measure.table import label_table
from napari_interp._render.planes.readout import format_value
from napari_interp._spatial.description import Label, colour_from
from napari_interp._spatial.summary import format_spacing
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

_MOVED = "The labels were moved on purpose, so there is no Dice or shift."


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table as it is shown and saved."""

    rows: Rows
    saved: pd.DataFrame
    labels: Sequence[Label]
    pairings: Sequence[Pairing]
    masks: Sequence[Volume]
    """For each row, the mask in which its label can be found."""
    title: str = ""
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Request:
    """All that a sheet needs of the layers, taken on the GUI thread."""

    make: Callable[[Progress], Sheet]
    volumes: Sequence[Volume | None]

    @property
    def is_lazy(self) -> bool:
        return any(volume is not None and is_lazy(volume.data) for volume in self.volumes)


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


_OWN_FORMATS = {"volume_percent": _percent, "dice": format_dice, "min": format_value, "max": format_value}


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


def _headings(
    columns: Sequence[TableColumn], frame: pd.DataFrame, pairings: Sequence[Pairing], image: Volume | None
) -> list[Heading]:
    """Return the dock's headings: the name, the axes of a series, and the figures that the frame has."""
    name, *figures = (column for column in columns if column.short_title and column.name in frame)
    series = map(column_named, pairings[0].columns if pairings else ())
    unit = image.description.unit if image else None
    return [
        Heading(column.name, column.heading(unit, short=True), column.meaning, _format_for(column, frame))
        for column in (name, *series, *figures)
    ]


def _colour_of_each_label(mask_layer: Any) -> Callable[..., Any]:
    """Return the layer's map from labels to colours, which "show selected" would turn black for most."""
    colormap = mask_layer.colormap
    if colormap.use_selection:
        colormap = type(colormap)(**colormap.model_dump() | {"use_selection": False})
    return colormap.map


def _colours(usual: Callable[..., Any], labels: Sequence[Label], mask: Volume) -> list[str]:
    """Return each label's colour. One that overlaps others keeps its own, as they may share its value."""
    if not labels:
        return []
    dtype = np.uint8 if mask.data.dtype == bool else mask.data.dtype
    shown = usual(np.array([label.value for label in labels]).astype(dtype))
    return [
        label.colour if label.colour and label.layer is not None else colour_from(rgba[:3].tolist())
        for label, rgba in zip(labels, shown)
    ]


def labels_request(mask_layer: Any, image_layer: Any) -> Request:
    mask, usual = volume_of(mask_layer), _colour_of_each_label(mask_layer)
    image = None if image_layer is None else with_unit_of(image_layer, volume_of(image_layer))

    def make(progress: Progress) -> Sheet:
        table = label_table(mask, image, progress)
        frame, colours = table.frame, _colours(usual, table.labels, mask)
        headings = _headings(LABEL_COLUMNS, frame, table.pairings, image)
        rows = Rows(frame.assign(name=[title_of(label) for label in table.labels]), headings, colours)
        saved = frame.assign(colour=colours)
        return Sheet(rows, saved, table.labels, table.pairings, [mask] * len(frame), notes=table.notes)

    return Request(make, (mask, image))


def _image_before(viewer: Any, mask: Any, image: Any, earlier: Any) -> Volume:
    """Return the earlier mask's scan or, if it has none, the image of the later mask."""
    if earlier is None and scan_carried_with(mask) is image and (plan := origins.plan_of(image)):
        return with_unit_of(image, plan.source)
    scan = scan_for(viewer, earlier or origins.source_of(mask)) or image
    return with_unit_of(scan, volume_of(scan))


def change_request(viewer: Any, mask_layer: Any, image_layer: Any, earlier: Any) -> Request:
    """Ask what changed since `earlier` or, with none, since the mask that this one was made from."""
    source = origins.source_of(mask_layer)
    plan = origins.plan_of(mask_layer)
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
    usual = _colour_of_each_label(mask_layer)
    images = None
    if image_layer is not None:
        images = _image_before(viewer, mask_layer, image_layer, earlier), volume_of(image_layer)
    title = _new_spacing(before, after)

    def make(progress: Progress) -> Sheet:
        if plan is None:
            change = change_table(before, after, images, progress=progress)
        else:
            change = change_of(plan, after, images, progress, before=before)
        saved = change.frame.assign(mark=change.marks)
        rows = _change_rows(change, images[0] if images else None, _colours(usual, change.labels, after))
        masks = [before if mark == "lost" else after for mark in change.marks]
        notes = change.notes if "dice" in saved else (*change.notes, _MOVED)
        return Sheet(rows, saved, change.labels, change.pairings, masks, title + change.summary, notes)

    return Request(make, (before, after, *(images or ())))


def _new_spacing(before: Volume, after: Volume) -> str:
    old, new = (format_spacing(geometry_of(volume)) for volume in (before, after))
    return "" if old == new else f"From {old} to {new}.\n"


def _name_in_change(label: Label, mark: str, is_at_edge: bool) -> str:
    if mark == "cut":
        return f"{title_of(label)} (cut)"
    return f"{title_of(label)} (edge)" if is_at_edge else title_of(label)


def _change_rows(change: ChangeTable, image: Volume | None, colours: list[str]) -> Rows:
    names = list(map(_name_in_change, change.labels, change.marks, change.at_edge))
    frame = change.frame.join(change.before.frame.filter(["mean"])).assign(name=names)
    headings = _headings(CHANGE_COLUMNS, frame, change.pairings, image)
    marked = [("name", *columns) if mark else () for mark, columns in zip(change.marks, change.tripped)]
    return Rows(frame, headings, colours, marked, change.gravest_first)
