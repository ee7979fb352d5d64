"""Find the DICOM series that a scan was read from."""

from pathlib import Path
from typing import Any

from napari_interp._core.threads import Progress
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.pairing import lineage
from napari_interp._gui.layers.placement import own_metadata
from napari_interp._gui.session import record_of
from napari_interp._io.recognition import DICOM, format_of
from napari_interp._recipes.steps import FromFile


def dicom_behind(scan: Any) -> FromFile | None:
    """Return the DICOM that a scan was read or made from, unless it has been moved or the files replaced."""
    if scan is None or any(map(origins.was_moved, layers := lineage(scan))):
        return None
    first = layers[-1]
    # Of several files that were opened together, napari gives every layer the path of the first.
    is_path_sure = record_of(first).recipe or own_metadata(first).get("fingerprint")
    recipe = origins.recipe_of(first) if is_path_sure else None
    if not isinstance(recipe, FromFile) or origins.stamp_of(recipe.path) != recipe.stamp:
        return None
    return recipe if format_of(recipe.path) == DICOM else None


def source_path(recipe: FromFile, progress: Progress) -> Path:
    """Return a path that stands for just the series that was read. It may read headers, so it is slow."""
    if "series" not in recipe.options:
        return recipe.path
    # pydicom is slow to import, and the window's start should not wait for it.
    from napari_interp._io.formats.dicom.choosing import Holdings
    from napari_interp._io.formats.dicom.headers import find_files

    holdings = Holdings(recipe.path, find_files(recipe.path, progress))
    return holdings.chosen_part(recipe.options["series"], None).files[0].path
