"""A layer's keywords as plain data, and the layer that they make again."""

import inspect
from typing import Any

import numpy as np
from napari import layers
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap

from napari_interp._gui.layers.meaning import direct_colormap

KINDS = {
    "image": layers.Image,
    "labels": layers.Labels,
    "points": layers.Points,
    "shapes": layers.Shapes,
    "surface": layers.Surface,
    "vectors": layers.Vectors,
}
_LEFT_OUT = ("properties", "property_choices", "feature_defaults", "_cycle", "_colormap", "_contrast_limits")
"""The ends of the keywords that repeat the features, or say how the colours, which are kept, were chosen."""
_ATTRIBUTES = (
    "contrast_limits_range",
    "selected_label",
    "show_selected_label",
    "preserve_labels",
    "contour",
    "brush_size",
    "n_edit_dimensions",
)
"""What a layer's constructor does not take."""
ESSENTIAL = {"name", "metadata", "multiscale", "rgb", "ndim", "shape_type"} | {
    "scale",
    "translate",
    "rotate",
    "shear",
    "affine",
    "units",
}
"""The keywords that say what a layer's data means and where it lies."""


def kind_in_scene(layer: Any) -> str | None:
    return next((kind for kind, layer_class in KINDS.items() if isinstance(layer, layer_class)), None)


def looks_of(layer: Any) -> dict[str, Any]:
    """Return all of a layer but its data and its metadata."""
    state = layer.as_layer_data_tuple()[1]
    looks = {name: value for name, value in state.items() if not name.endswith((*_LEFT_OUT, "metadata"))}
    looks["units"] = list(map(str, layer.units))
    if "features" in looks:
        looks["features"] = {name: column.tolist() for name, column in layer.features.items()}
    if isinstance(layer, layers.Labels):
        looks["colormap"] = _label_colours(layer.colormap)
    return looks | {name: getattr(layer, name) for name in _ATTRIBUTES if hasattr(layer, name)}


def _label_colours(colormap: Any) -> dict[str, Any]:
    if not isinstance(colormap, DirectLabelColormap):
        return colormap.model_dump(include={"colors", "seed", "background_value"})
    listed = {value: rgba for value, rgba in colormap.color_dict.items() if value is not None}
    colours = np.array([colormap.default_color, *listed.values()], np.float32)
    return {"labels": np.array(list(listed)), "colors": colours}


def _label_colormap(stored: dict[str, Any], data: Any) -> Any:
    if "labels" not in stored:
        return CyclicLabelColormap(**stored)
    colours = dict(zip([None, *stored["labels"].tolist()], map(tuple, stored["colors"].tolist())))
    return direct_colormap(colours, np.dtype((data[0] if isinstance(data, list) else data).dtype))


def layer_from(kind: str, data: Any, looks: dict[str, Any]) -> Any:
    """Make a layer. Keywords that this release of napari does not know are passed over."""
    known = inspect.signature(KINDS[kind].__init__).parameters
    keywords = {name: value for name, value in looks.items() if name in known}
    if not keywords.get("features"):
        keywords.pop("features", None)
    if "text" in keywords:  # napari 0.9 refuses the None by which 0.10 means a default.
        keywords["text"] = {name: value for name, value in keywords["text"].items() if value is not None}
    if kind == "labels" and isinstance(keywords.get("colormap"), dict):
        keywords["colormap"] = _label_colormap(keywords["colormap"], data)
    layer = KINDS[kind](tuple(data) if kind == "surface" else data, **keywords)
    for name in _ATTRIBUTES:
        if name in looks and not np.array_equal(getattr(layer, name), looks[name]):
            setattr(layer, name, looks[name])
    return layer
