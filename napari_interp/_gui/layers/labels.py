"""Name, recolour, hide and add the labels of a layer.

Names and colours are part of the layer's description. Which labels are hidden is noted beside that in its
metadata, and so is never saved with the mask. napari's canvas hides a label by a clear colour.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from napari.utils.colormaps import DirectLabelColormap

from napari_interp._core.arrays import Shape
from napari_interp._gui.layers.meaning import (
    bright_colour,
    colour_table,
    description_of,
    direct_colormap,
    features_naming,
)
from napari_interp._gui.layers.placement import KEY, own_metadata
from napari_interp._gui.layers.view import item_on_screen
from napari_interp._gui.session import session_of
from napari_interp._spatial.description import Label

LabelKey = tuple[int, int]
"""A label's value and, where labels overlap, the index of the volume that holds it. Otherwise that is 0."""


def has_overlaps(layer: Any) -> bool:
    """Whether a mask keeps overlapping labels in several volumes, along the axis before the spatial ones."""
    described = own_metadata(layer).get("description", {}).get("labels", ())
    return layer.ndim > 3 and any("layer" in label for label in described)


def key_of(label: Label, overlaps: bool) -> LabelKey:
    return label.value, (label.layer or 0) if overlaps else 0


def described_labels(layer: Any) -> dict[LabelKey, Label]:
    overlaps = has_overlaps(layer)
    return {key_of(label, overlaps): label for label in description_of(layer).labels if label.value}


def label_at(layer: Any, key: LabelKey) -> Label:
    """Return a label as it is described, or else with no name and no colour."""
    return described_labels(layer).get(key) or Label(key[0], layer=key[1] if has_overlaps(layer) else None)


def _volume_on_canvas(viewer: Any, layer: Any) -> int:
    return item_on_screen(viewer, layer)[-1] if has_overlaps(layer) else 0


def chosen_key(viewer: Any, layer: Any) -> LabelKey:
    """Return napari's selected label. Of overlapping labels with that value, the slider tells which."""
    value, on_canvas = int(layer.selected_label), _volume_on_canvas(viewer, layer)
    if not has_overlaps(layer):
        return value, 0
    volumes = [volume for described, volume in described_labels(layer) if described == value]
    return value, on_canvas if on_canvas in volumes or not volumes else volumes[0]


def item_holding(viewer: Any, layer: Any, key: LabelKey) -> Shape:
    """Return the leading indices of the volume that holds a label, at the time point on screen."""
    item = item_on_screen(viewer, layer)
    return (*item[:-1], key[1]) if has_overlaps(layer) else item


def can_hold(layer: Any, value: int) -> bool:
    limits = np.iinfo(layer.dtype)
    return bool(limits.min <= value <= limits.max)


def hidden_labels(layer: Any) -> set[LabelKey]:
    """Return the hidden labels. napari's button that shuffles the colours shows them all again."""
    if not isinstance(layer.colormap, DirectLabelColormap):
        return set()
    return {(value, volume) for value, volume in own_metadata(layer).get("hidden", ())}


def _update_own(layer: Any, **entries: Any) -> None:
    # A duplicate of a layer shares our entry with it, so that is replaced and never changed.
    layer.metadata = {**layer.metadata, KEY: own_metadata(layer) | entries}


def hide_labels(viewer: Any, layer: Any, hidden: Collection[LabelKey], listed: Iterable[LabelKey]) -> None:
    """Hide just these labels. `listed` are all that the mask holds, whose colours are to stay as they are."""
    shown_again = hidden_labels(layer) - set(hidden)
    _update_own(layer, hidden=sorted(map(list, hidden)))
    _colour_canvas(viewer, layer, {}, listed, shown_again)


def describe_label(viewer: Any, layer: Any, label: Label, listed: Iterable[LabelKey]) -> None:
    """Give a label its name and its colour, which then count as unsaved work."""
    before, description = label_at(layer, key_of(label, has_overlaps(layer))), description_of(layer)
    description = replace(description, labels=(*description.labels, label))
    hidden = sorted(map(list, hidden_labels(layer)))
    _update_own(layer, description=description.as_plain(), hidden=hidden)
    layer.features = features_naming(description.labels, layer.features)
    if label.rgb and label.colour != before.colour:
        _colour_canvas(viewer, layer, {label.value: label.rgb}, listed)
    session_of(viewer).record(layer).has_unsaved_labels = True


def add_label(viewer: Any, layer: Any, listed: Collection[LabelKey]) -> LabelKey:
    """Describe a new label, with the value after the highest or else with the lowest that is free."""
    taken = {value for value, _ in (*listed, *described_labels(layer))}
    value = max(taken | {0}) + 1
    if not can_hold(layer, value):
        value = next(free for free in count(1) if free not in taken)
    if not can_hold(layer, value):
        raise ValueError(f"'{layer.name}' is {layer.dtype}, and has no value left; start a new mask")
    key = value, _volume_on_canvas(viewer, layer)
    label = replace(label_at(layer, key), name=f"label {value}", colour=bright_colour(value))
    describe_label(viewer, layer, label, listed)
    return key


def follow_overlaps(viewer: Any, layer: Any) -> None:
    """Colour and hide, on the canvas, the overlapping labels of the volume that its slider has reached."""
    if has_overlaps(layer) and isinstance(layer.colormap, DirectLabelColormap):
        _colour_canvas(viewer, layer, {}, ())


def _colour_canvas(
    viewer: Any,
    layer: Any,
    new: Mapping[int, tuple[float, ...]],
    listed: Iterable[LabelKey],
    shown_again: Iterable[LabelKey] = (),
) -> None:
    """Give the layer's colormap new colours, and make those of the hidden labels clear."""
    hidden = {(value, volume) for value, volume in own_metadata(layer).get("hidden", ())}
    on_canvas = _volume_on_canvas(viewer, layer)
    if has_overlaps(layer):
        described = described_labels(layer).items()
        new = {value: label.rgb for (value, volume), label in described if volume == on_canvas and label.rgb}
    touched = {value for value, _ in (*hidden, *shown_again)} | new.keys()
    before = colour_table(layer, touched | {value for value, _ in listed})
    colours = dict(before)
    for value in touched & before.keys():
        colours[value] = (*new.get(value, before[value][:3]), float((value, on_canvas) not in hidden))
    is_ready = isinstance(layer.colormap, DirectLabelColormap) or not hidden
    if not (is_ready and np.allclose(list(colours.values()), list(before.values()))):
        colormap = direct_colormap(colours, np.dtype(layer.dtype))
        colormap.use_selection, colormap.selection = layer.show_selected_label, layer.selected_label
        layer.colormap = colormap
