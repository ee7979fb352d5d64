"""A module for each operation, holding its record."""

from napari_interp._recipes.operations import crop, filter, intensity, register, resample, resize, warp

_RECORDS = (
    *(module.RECORD for module in (resize, resample, warp, register, filter, crop)),
    intensity.CLIP,
    intensity.NORMALISE,
)
OPERATIONS = {record.name: record for record in _RECORDS}
"""The operations that make a volume from a volume. Each gets a command, and can be a step of a recipe."""
