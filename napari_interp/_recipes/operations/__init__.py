"""A module for each operation, holding its record."""

from napari_interp._recipes.operations import crop, filter, intensity, resample, resize, warp

_RECORDS = (
    *(module.RECORD for module in (resize, resample, warp, filter, crop)),
    intensity.CLIP,
    intensity.NORMALISE,
)
OPERATIONS = {record.name: record for record in _RECORDS}
"""Those that make a volume from a volume. Each gets a command, and can be named in a saved recipe."""
