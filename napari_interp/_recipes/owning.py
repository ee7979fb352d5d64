"""Tell on which of a case's scans a mask was drawn, since it must follow that scan's registration."""

from collections.abc import Mapping
from pathlib import Path

from napari_interp._io.recognition import stem_of
from napari_interp._recipes.datasets.words import is_generic, words_of
from napari_interp._recipes.following import is_on
from napari_interp._recipes.roles import CaseInput, OpenInput
from napari_interp._spatial.geometry import Geometry


def owner_of(mask: OpenInput, grids: Mapping[CaseInput, Geometry]) -> CaseInput:
    """Choose by the mask's grid, and then by its name. If neither tells, it is the first scan in `grids`."""
    fitting = [scan for scan, grid in grids.items() if is_on(grid, mask.volume)] or list(grids)
    words = {scan: _words_in(scan) for scan in fitting}
    shared = set.intersection(*words.values())
    named = [
        scan for scan in fitting if words[scan] - shared and words[scan] - shared <= _words_in(mask.source)
    ]
    return max(named, key=lambda scan: len(words[scan]), default=fitting[0])


def _words_in(source: CaseInput) -> set[str]:
    path = Path(source.name)
    return {word for word in words_of(f"{path.parent} {stem_of(path)}") if not is_generic(word)}
