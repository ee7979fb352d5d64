"""A module for each operation, holding its record."""

from napari_interp._recipes.operations import crop, filter, resample, resize, warp

OPERATIONS = {module.RECORD.name: module.RECORD for module in (resize, resample, warp, filter, crop)}
"""Those that make a volume from a volume. Each gets a command, and can be named in a saved recipe."""
