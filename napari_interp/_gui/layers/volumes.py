"""From layers to volumes and back."""

from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import DirectLabelColormap

from napari_interp._core.arrays import is_bfloat16, native
from napari_interp._core.values import glimpse
from napari_interp._gui.layers.boxes import readable
from napari_interp._gui.layers.caches import cache_of
from napari_interp._gui.layers.meaning import described_keywords, description_of
from napari_interp._gui.layers.placement import KEY, Placement, index_to_patient, own_metadata, with_own
from napari_interp._render.display import first_window, looks_like_ct, range_of
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.volume import Kind, Volume, geometry_of

LayerData = tuple[Any, dict[str, Any], str]
"""A layer as napari's hooks pass it: its data, its keywords and its type."""


def is_transient(layer: Any) -> bool:
    """Whether a layer is a preview or a comparison. Those come and go, so nothing is built on them."""
    return bool(own_metadata(layer).get("transient"))


def is_drawn_in_3d(layer: Any) -> bool:
    """Whether the 3-D pane made a layer, as its picture of the others."""
    return bool(own_metadata(layer).get("drawn_in_3d"))


def is_volume(layer: Any) -> bool:
    return isinstance(layer, Image | Labels) and layer.ndim >= 3 and not is_drawn_in_3d(layer)


def is_scalar_volume(layer: Any) -> bool:
    return is_volume(layer) and not getattr(layer, "rgb", False)


def is_voxels(layer: Any) -> bool:
    return isinstance(layer, Image | Labels) and not is_transient(layer)


def is_mask(layer: Any) -> bool:
    return is_voxels(layer) and isinstance(layer, Labels)


def is_image(layer: Any) -> bool:
    return is_voxels(layer) and isinstance(layer, Image)


def kind_of(layer: Any) -> Kind:
    return "labels" if isinstance(layer, Labels) else "image"


def check_volume_layer(layer: Any) -> None:
    if layer is None:
        raise ValueError("no layer is chosen; open a volume, or take one from File > Open Sample")
    if not isinstance(layer, Image | Labels):
        raise ValueError(f"'{layer.name}' is neither an image nor labels; choose a volume")
    if getattr(layer, "rgb", False):
        raise ValueError(f"'{layer.name}' is an RGB layer; split it into channels, and choose one")
    if layer.ndim < 3:
        raise ValueError(f"'{layer.name}' is 2-D; choose a layer with three spatial axes")


def data_of(layer: Any) -> Any:
    return unwrapped(layer.data[0] if layer.multiscale else layer.data)


def unwrapped(data: Any) -> Any:
    """The array inside one of xarray's, or a view of a tensor in memory. Nothing is read."""
    if hasattr(data, "dims") and hasattr(data, "data"):
        data = data.data
    return np.asarray(data) if hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray) else data


def layer_geometry(layer: Any) -> Geometry:
    return Geometry(tuple(map(int, layer.level_shapes[0][-3:])), index_to_patient(layer))


def volume_of(layer: Any) -> Volume:
    """The layer as it is now, so that edits to its scale or position count. No voxel is copied."""
    check_volume_layer(layer)
    data = readable(data_of(layer))
    return Volume(data, layer_geometry(layer).affine, kind_of(layer), description=description_of(layer))


def in_stored_order(volume: Volume, orientation: str | None) -> Volume:
    return reorient(volume, orientation) if orientation else volume


def _displayable(volume: Volume) -> Any:
    data = volume.data
    if is_bfloat16(data.dtype):
        return data.astype(np.float32)
    if not isinstance(data, np.ndarray) or not glimpse(data)[1]:
        return data
    # Rows that run forwards in memory slice faster, and labels must be paintable.
    usable = data.strides[-1] == data.itemsize and data.flags.writeable and data.dtype.isnative
    return data if usable else np.array(data, native(data.dtype), order="C")


def layer_data(volume: Volume, name: str, levels: tuple[Any, ...] = ()) -> LayerData:
    """A volume from outside the viewer, turned to the viewer's axes. It may be built on any thread."""
    turned = reorient(volume)
    placement = Placement(stored_orientation=geometry_of(volume).orientation)
    data, description = _displayable(turned), turned.description
    keywords = placement.with_axes(description.axes).keywords(geometry_of(turned)) | {"name": name}
    keywords = described_keywords(keywords, description, data.dtype if volume.kind == "labels" else None)
    if volume.kind == "image":
        shown = Volume(data, turned.affine, description=description)
        low, high = range_of(shown)
        keywords = with_own(keywords, range=[low, high], looks_like_ct=looks_like_ct(low, high))
        keywords |= {"contrast_limits": first_window(shown, low, high), "rgb": False}
    if levels:
        data = [data, *(reorient(Volume(level, volume.affine)).data for level in levels)]
    return data, keywords | {"multiscale": bool(levels)}, volume.kind


def add_layer(viewer: Any, data: Any, keywords: dict[str, Any], kind: str) -> Any:
    viewer.add_layer(layer := make_layer(data, keywords, kind))
    return layer


def make_layer(data: Any, keywords: dict[str, Any], kind: str) -> Any:
    layer = Layer.create(data, keywords, kind)
    cache_of(layer).keywords = keywords
    widen_contrast_range(layer)
    return layer


def widen_contrast_range(layer: Any) -> None:
    """Let the contrast slider span a layer's values. napari limits it to the first window."""
    if not isinstance(layer, Image) or layer.rgb:
        return
    ends = (*layer.metadata[KEY].get("range", ()), *layer.contrast_limits)
    if (wanted := [min(ends), max(ends)]) != list(layer.contrast_limits_range):
        layer.contrast_limits_range = wanted


def _comparable(value: Any) -> Any:
    """napari raises an error if two tables of labels' colours are compared."""
    if isinstance(value, DirectLabelColormap):
        return {label: tuple(colour) for label, colour in value.color_dict.items()}
    return value


def update_layer(layer: Any, data: Any, keywords: dict[str, Any]) -> None:
    """Give a layer new data and keywords. Only what differs is set, since each change slices it again."""
    for name in ("scale", "translate"):
        if not np.array_equal(getattr(layer, name), keywords[name]):
            setattr(layer, name, keywords[name])
    layer.metadata.update(keywords["metadata"])
    layer.data = data
    cache = cache_of(layer)
    before, cache.keywords = cache.keywords, keywords
    for name in ("name", "contrast_limits", "colormap", "gamma"):
        if name in keywords and _comparable(keywords[name]) != _comparable(before.get(name)):
            setattr(layer, name, keywords[name])
    widen_contrast_range(layer)


def can_update(layer: Any, keywords: dict[str, Any], kind: str) -> bool:
    before = cache_of(layer).keywords
    return (
        kind_of(layer) == kind
        and np.array_equal(layer.affine.affine_matrix, keywords["affine"])
        and layer.units == tuple(keywords["units"])
        and all(before.get(name) == keywords.get(name) for name in ("axis_labels", "features"))
        and ("colormap" in before) == ("colormap" in keywords)
    )
