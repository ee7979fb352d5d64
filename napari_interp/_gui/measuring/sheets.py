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
from napari_interp._measure import marks
from napari_interp._measure.change import ChangeTable, change_of, change_table
from napari_interp._measure.rows import Pairing, title_of
from napari_interp._measure.table import label_table
from napari_interp._render.planes.readout import format_value
from napari_interp._spatial.description import Label, colour_from
from napari_interp._spatial.summary import format_spacing
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

_CUT_OR_AT_EDGE = "Cut: part of it lies outside the result. Edge: its new voxels overhang the old grid."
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
    """A CT from a NIfTI file has no unit of its own, but its figures should say HU."""
    unit, is_assumed = unit_of(layer)
    return replace(volume, description=replace(volume.description, unit=unit)) if is_assumed else volume


def _unit(image: Volume | None) -> str:
    return (image.description.unit or "") if image else ""


def _with_digits(column: pd.Series, sign: str = "") -> Callable[[float], str]:
    """One number of decimals for a column: one, or as many as show three digits of its largest value."""
    largest = float(column[np.isfinite(column)].abs().max()) if np.isfinite(column).any() else 0.0
    decimals = max(1, 2 - int(np.floor(np.log10(largest)))) if largest > 1e-9 else 1
    return lambda value: f"{value:{sign}z.{0 if largest >= 1e4 else decimals}f}"


def _millilitres(value: float) -> str:
    return f"{value:.1f}" if value >= 1 else f"{value:.2g}"


def _percent(value: float) -> str:
    return "lost" if value == -100 else "new" if np.isinf(value) else f"{value:+z.1f}"


def _series_headings(pairings: Sequence[Pairing]) -> list[Heading]:
    names = pairings[0].columns if pairings else {}
    return [Heading(name, name, "The place in the series, from 0.", format_value) for name in names]


def _colour_of_each_label(mask_layer: Any) -> Callable[..., Any]:
    """Under napari's "show selected", the layer's own colormap gives black for every other label."""
    colormap = mask_layer.colormap
    if colormap.use_selection:
        colormap = type(colormap)(**colormap.model_dump() | {"use_selection": False})
    return colormap.map


def _colours(usual: Callable[..., Any], labels: Sequence[Label], mask: Volume) -> list[str]:
    """Where labels overlap, napari's one colour for a value may be another organ's."""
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
        headings = [
            Heading("name", "name", "The label's name. Its value is in the tooltip."),
            *_series_headings(table.pairings),
            Heading("volume_ml", "mL", "The volume, on the mask's own grid.", _millilitres),
        ]
        if image is not None:
            digits = _with_digits(frame["mean"])
            weighted = "Of the image's own voxels, each by its overlap with the label."
            headings += [
                Heading("mean", f"mean {_unit(image)}".strip(), weighted, digits),
                Heading("std", "SD", "The standard deviation.", digits),
                Heading("min", "min", "The lowest value.", format_value),
                Heading("max", "max", "The highest value.", format_value),
            ]
        rows = Rows(frame.assign(name=[title_of(label) for label in table.labels]), headings, colours)
        saved = frame.assign(colour=colours)
        return Sheet(rows, saved, table.labels, table.pairings, [mask] * len(frame), notes=table.notes)

    return Request(make, (mask, image))


def _image_before(viewer: Any, mask: Any, image: Any, earlier: Any) -> Volume:
    """With no scan of its own, the earlier mask is measured on the same image as the later one."""
    if earlier is None and scan_carried_with(mask) is image and (plan := origins.plan_of(image)):
        return with_unit_of(image, plan.source)
    scan = scan_for(viewer, earlier or origins.source_of(mask)) or image
    return with_unit_of(scan, volume_of(scan))


def change_request(viewer: Any, mask_layer: Any, image_layer: Any, earlier: Any) -> Request:
    """With no `earlier` mask, it is compared with the one that it was made from."""
    source, plan = origins.source_of(mask_layer), origins.plan_of(mask_layer)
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
    after, usual, images = volume_of(mask_layer), _colour_of_each_label(mask_layer), None
    if image_layer is not None:
        images = _image_before(viewer, mask_layer, image_layer, earlier), volume_of(image_layer)
    title = _new_spacing(before, after)

    def make(progress: Progress) -> Sheet:
        if plan is None:
            change = change_table(before, after, images, progress=progress)
        else:
            change = change_of(plan, after, images, progress, before=before)
        saved = change.frame.assign(mark=change.marks)
        rows = _change_rows(
            change, _unit(images[0] if images else None), _colours(usual, change.labels, after)
        )
        masks = [before if mark == "lost" else after for mark in change.marks]
        notes = [*change.notes, *([] if "dice" in saved else [_MOVED])]
        return Sheet(rows, saved, change.labels, change.pairings, masks, title + change.summary, notes)

    return Request(make, (before, after, *(images or ())))


def _new_spacing(before: Volume, after: Volume) -> str:
    old, new = (format_spacing(geometry_of(volume)) for volume in (before, after))
    return "" if old == new else f"From {old} to {new}.\n"


def _change_rows(change: ChangeTable, unit: str, colours: list[str]) -> Rows:
    names = [
        title_of(label) + (" (cut)" if mark == "cut" else " (edge)" if is_at_edge else "")
        for label, mark, is_at_edge in zip(change.labels, change.marks, change.at_edge)
    ]
    frame = change.frame.join(change.before.frame.filter(["mean"])).assign(name=names)
    much = f"Amber beyond {marks.VOLUME_PERCENT:g}%."
    headings = [
        Heading("name", "name", _CUT_OR_AT_EDGE),
        *_series_headings(change.pairings),
        Heading("volume_percent", "Δ vol.\n%", f"The change in volume. {much}", _percent),
    ]
    if "mean_change" in frame:
        much = f"Amber beyond {marks.MEAN_SHARE:.0%} of the mean and {marks.MEAN_DEVIATIONS:g} SD."
        title = f"Δ mean\n{unit}".strip()
        digits = _with_digits(frame["mean"], "+")
        headings.append(
            Heading("mean_change", title, f"The mean after, less the mean before. {much}", digits)
        )
    if "dice" in frame:
        overlap = f"The overlap of before and after, from 0 to 1. Amber below {marks.LOWEST_DICE:g}."
        headings += [
            Heading("dice", "Dice", overlap, marks.format_dice),
            Heading("shift_mm", "shift\nmm", "How far the centroid moved.", _with_digits(frame["shift_mm"])),
        ]
    headings += [
        Heading("volume_before_ml", "mL\nbefore", "The volume before.", _millilitres),
        Heading("volume_after_ml", "mL\nafter", "The volume after.", _millilitres),
    ]
    marked = [("name", *columns) if mark else () for mark, columns in zip(change.marks, change.tripped)]
    return Rows(frame, headings, colours, marked, change.gravest_first)
