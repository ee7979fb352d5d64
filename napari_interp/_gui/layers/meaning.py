"""A volume's description on its layer: the sliders, the labels' names and colours, and the way back."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap, label_colormap

from napari_interp._gui.compat import wide_label_colormap
from napari_interp._gui.layers.placement import own_metadata, with_own
from napari_interp._render.display import label_colours
from napari_interp._spatial.description import Axis, Description, Label, colour_from

_USUAL_COLOURS = 255
"""The highest value that gets a colour of its own from napari, where the description gives it none."""
_ANY_OTHER = (200 / 255, 200 / 255, 200 / 255, 1.0)

ColourTable = dict[int | None, tuple[float, ...]]
"""The RGBA of each value, and under None that of any other."""


def described_keywords(keywords: dict[str, Any], description: Description, mask_dtype: Any) -> dict[str, Any]:
    """A layer's keywords with the description added. An image has None for `mask_dtype`."""
    keywords = with_own(keywords, description=description.as_plain())
    if mask_dtype is None:
        return keywords
    if any(label.name for label in description.labels):
        names = _names(description.labels)
        keywords["features"] = {"index": list(names), "name": list(names.values())}
    if any(label.colour for label in description.labels):
        keywords["colormap"] = _colours(description.labels, np.dtype(mask_dtype))
    return keywords


def _names(labels: tuple[Label, ...]) -> dict[int, str]:
    """Return the name of each value. Where labels overlap, a value's several names are joined."""
    names: dict[int, list[str]] = {}
    for label in labels:
        if label.name:
            names.setdefault(label.value, []).append(label.name)
    return {0: "background"} | {value: " / ".join(several) for value, several in names.items()}


def features_naming(labels: tuple[Label, ...], features: Any) -> Any:
    """Return a layer's features with these labels' names. Its other columns are kept."""
    names = _names(labels)
    if "index" not in features:
        features = features.assign(index=np.arange(len(features)))
    named = pd.DataFrame({"index": list(names), "name": list(names.values())})
    return features.drop(columns="name", errors="ignore").merge(named, how="outer").fillna({"name": ""})


def bright_colour(value: int) -> str:
    """Return a colour for a new label. Several of napari's are too dark for an outline."""
    return colour_from((label_colours(np.array(value)) / 255).tolist())


def colour_of_each_label(layer: Any) -> Callable[..., Any]:
    """Return the layer's map from labels to colours, which "show selected" would turn black for most."""
    colormap = layer.colormap
    if colormap.use_selection:
        colormap = type(colormap)(**colormap.model_dump() | {"use_selection": False})
    return colormap.map


def colour_table(layer: Any, values: Iterable[int]) -> ColourTable:
    """Return the colours that a layer now has, with an entry for each of `values` that its type can hold."""
    held = np.iinfo(layer.dtype)
    listed = layer.colormap.color_dict if isinstance(layer.colormap, DirectLabelColormap) else {}
    wanted = {*range(_USUAL_COLOURS + 1), *values, *listed} - {None}
    kept = [value for value in wanted if held.min <= value <= held.max]
    colours = colour_of_each_label(layer)(np.array(kept, layer.dtype)).tolist()
    return {None: tuple(listed.get(None, _ANY_OTHER))} | dict(zip(kept, map(tuple, colours)))


def _colours(labels: tuple[Label, ...], dtype: Any) -> Any:
    usual = label_colormap(49).map(np.arange(_USUAL_COLOURS + 1)).tolist()
    colours: ColourTable = dict(enumerate(map(tuple, usual)))
    colours |= {label.value: (*label.rgb, 1.0) for label in reversed(labels) if label.rgb}
    return direct_colormap(colours, dtype)


def direct_colormap(colours: ColourTable, dtype: Any) -> Any:
    """Return the colormap that shows these colours on a layer of this type."""
    # napari shows a bool mask as uint8, and fails on a value that the layer's type cannot hold.
    held = np.iinfo(dtype if dtype.kind in "iu" else np.uint8)
    fitting = {
        value: rgba for value, rgba in colours.items() if value is None or held.min <= value <= held.max
    }
    shown: ColourTable = {None: _ANY_OTHER, **fitting, 0: (0.0, 0.0, 0.0, 0.0)}
    if held.bits <= 16:
        return DirectLabelColormap(color_dict=shown)
    # Unless a negative label has a colour, napari takes every negative value of a wide type for 0.
    return wide_label_colormap({-1: shown[None], **shown})


def description_of(layer: Any) -> Description:
    """Return a layer's description as it now is, with any rescaled time step or changed name."""
    stored = Description.from_plain(own_metadata(layer).get("description", {}))
    # Only the lengths of vector axes matter here, and `Volume` checks those.
    axes = stored.fitted((3,) * (layer.ndim - 3)).axes
    axes = tuple(
        Axis("time", (abs(step) * unit).m_as("s")) if unit.is_compatible_with("s") else axis
        for axis, step, unit in zip(axes, layer.scale.tolist(), layer.units)
    )
    labels = _renamed(stored.labels, layer.features) if isinstance(layer, Labels) else stored.labels
    return replace(stored, axes=axes, labels=labels)


def unit_of(layer: Any) -> tuple[str, bool]:
    """The unit of an image's values, and whether it is assumed: NIfTI cannot say that a CT is in HU."""
    own = own_metadata(layer)
    if unit := own.get("description", {}).get("unit"):
        return unit, False
    return ("HU", True) if own.get("looks_like_ct") else ("", False)


def _renamed(labels: tuple[Label, ...], features: Any) -> tuple[Label, ...]:
    """Give labels the names in a layer's features. With no "index" column, row n is value n."""
    if "name" not in features:
        return labels
    shown, described = _names(labels), {label.value for label in labels}
    changed = {
        int(value): name
        for value, name in zip(features.get("index", range(len(features))), features["name"])
        if isinstance(name, str) and name != shown.get(value, "")
    }
    kept = [replace(label, name=changed.get(label.value, label.name)) for label in labels]
    return (
        *kept,
        *(Label(value, name) for value, name in changed.items() if name and value not in described),
    )
