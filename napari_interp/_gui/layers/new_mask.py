"""Start an empty mask on a scan."""

from typing import Any

import numpy as np

from napari_interp._core.sizes import check_memory
from napari_interp._gui.layers.meaning import described_keywords, description_of
from napari_interp._gui.layers.placement import Placement
from napari_interp._gui.layers.volumes import check_volume_layer, layer_geometry, make_layer
from napari_interp._gui.session import id_of, session_of
from napari_interp._spatial.description import Description


def add_empty_mask(viewer: Any, scan: Any) -> Any:
    """Add a mask of bytes on a scan's grid. A series gets one mask for all of its volumes."""
    check_volume_layer(scan)
    grid = layer_geometry(scan)
    check_memory(grid.shape, np.uint8, "the mask", "crop or shrink the scan first")
    placement = Placement.beside(scan).with_axes(())
    keywords = placement.keywords(grid) | {"name": f"{scan.name} mask", "axis_labels": scan.axis_labels[-3:]}
    keywords = described_keywords(keywords, Description(space=description_of(scan).space), np.uint8)
    mask = make_layer(np.zeros(grid.shape, np.uint8), keywords, "labels")
    session_of(viewer).record(mask).carried_with = id_of(scan)
    viewer.add_layer(mask)
    return mask
