"""The colours of a table's rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._gui.layers.volumes import data_of
from napari_interp._gui.measuring.sheets import Sheet
from napari_interp._spatial.description import colour_from


def with_every_colour(sheet: Sheet, mask_layer: Any) -> Sheet:
    """Under napari's "show selected", the layer's own colormap gives black for every other label."""
    if not sheet.labels:
        return sheet
    colormap, dtype = mask_layer.colormap, data_of(mask_layer).dtype
    if colormap.use_selection:
        colormap = type(colormap)(**colormap.model_dump() | {"use_selection": False})
    values = np.array([label.value for label in sheet.labels]).astype(np.uint8 if dtype == "bool" else dtype)
    # Where labels overlap, napari's one colour for a value may be another organ's.
    colours = [
        label.colour if label.colour and label.layer is not None else colour_from(rgba[:3].tolist())
        for label, rgba in zip(sheet.labels, colormap.map(values))
    ]
    saved = sheet.saved.assign(colour=colours) if "colour" in sheet.saved else sheet.saved
    return replace(sheet, rows=replace(sheet.rows, colours=colours), saved=saved)
