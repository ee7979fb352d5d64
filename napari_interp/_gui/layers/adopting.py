"""Give a layer that we did not make the frame and the order of axes of the scan that it lies on.

napari's button for new labels, other plugins and the console copy a scan's scale and translation, but not its
metadata, which holds the rest of its geometry.
"""

from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.notifications import show_warning

from napari_interp._gui.layers.placement import (
    KEY,
    frame_of,
    has_frame,
    index_to_world,
    own_metadata,
    same_frame,
    stored_orientation,
)
from napari_interp._gui.layers.volumes import is_volume

_UNSURE = (
    "'{}' fits several scans that are tilted differently, and was given the grid of '{}'. "
    "If it belongs to another, select that scan and make the layer again."
)


def adopt_layers(layers: Any) -> None:
    """Give each layer with no frame that of its scan. Call it before the newest layer is selected."""
    volumes = list(filter(is_volume, layers))
    placed, selected = list(filter(has_frame, volumes)), list(layers.selection)
    for layer in volumes:
        if has_frame(layer) or not (scans := _scans_under(layer, placed, layers)):
            continue
        scans = [scan for scan in scans if scan in selected] or scans
        scan = max(reversed(scans), key=lambda one: one.visible)
        _adopt(layer, scan)
        if not all(same_frame(frame_of(scan), frame_of(other)) for other in scans):
            show_warning(_UNSURE.format(layer.name, scan.name))


def _scans_under(layer: Any, placed: list[Any], layers: Any) -> list[Any]:
    """The layers whose voxels lie where this one's do, and of those the ones with its shape, if any."""
    matrix = index_to_world(layer)
    alike = [scan for scan in placed if np.allclose(index_to_world(scan), matrix, rtol=1e-5, atol=1e-6)]
    if not alike and _spans_selection(layer, layers):
        shown = [scan for scan in placed if scan.visible]
        return [scan for scan in placed if scan in layers.selection] or shown
    return [scan for scan in alike if _spatial_shape(scan) == _spatial_shape(layer)] or alike


def _spatial_shape(layer: Any) -> list[int]:
    return list(layer.level_shapes[0][-3:])


def _spans_selection(layer: Any, layers: Any) -> bool:
    """Whether a layer is on the grid that napari makes for new labels around several selected layers."""
    if not isinstance(layer, Labels) or not layers.selection or layer in layers.selection:
        return False
    corner = layers.get_extent(layers.selection).world[0]
    return len(corner) == layer.ndim and np.allclose(corner, layer.translate)


def _adopt(layer: Any, scan: Any) -> None:
    described = scan.metadata[KEY].get("description", {})
    own = own_metadata(layer)
    layer.metadata[KEY] = own | {
        "frame": frame_of(scan).tolist(),
        "stored_orientation": stored_orientation(scan),
        # The scan's unit, padding and label names are about its own values.
        "description": {name: described[name] for name in ("axes", "space") if name in described}
        | own.get("description", {}),
    }
    if layer.ndim <= scan.ndim and all(str(unit) == "pixel" for unit in layer.units):
        layer.units = scan.units[-layer.ndim :]
