"""From a file to the data of its layers. All of this runs on a worker."""

from dataclasses import dataclass, replace
from pathlib import Path

from napari_interp._core.errors import error_text
from napari_interp._core.threads import Progress
from napari_interp._gui.layers.origins import fingerprinted, stamp_of
from napari_interp._gui.layers.placement import with_own
from napari_interp._gui.layers.volumes import LayerData, layer_data
from napari_interp._io.contents import AskedKind, Notes
from napari_interp._io.files import Scan, load
from napari_interp._recipes.steps import FromFile
from napari_interp._spatial.volume import Kind, geometry_of


@dataclass(frozen=True, eq=False)
class Opening:
    """The layers of one file, the recipe that reads each again, and notes that name their layer."""

    layers: list[LayerData]
    recipes: list[FromFile]
    notes: Notes
    others: tuple[str, ...]
    """The series of the file that were not opened."""


def open_file(path: Path, progress: Progress, kind: Kind | None = None, series: str | None = None) -> Opening:
    """Read a volume, and the masks that an OME-Zarr keeps with it."""
    stamp = stamp_of(path)
    first = load(path, kind=kind, series=series, progress=progress)
    others = tuple(key for key in first.others if key not in first.masks)
    scans, refusals = {series: replace(first, others=others)}, []
    for key in first.masks:
        try:
            scans[key] = load(path, kind="labels", series=key)
        except ValueError as error:
            refusals.append(f"{first.name}: its {key} cannot be opened: {error_text(error)}")
    layers = [_layer(scan, stamp) for scan in scans.values()]
    notes = [f"{scan.name}: {note}" for scan in scans.values() for note in scan.notes]
    recipes = [_recipe(path, key, scan, kind, stamp) for key, scan in scans.items()]
    return Opening(layers, recipes, (*notes, *refusals), others)


def read_again(file: FromFile) -> LayerData:
    stamp = stamp_of(file.path)
    return _layer(load(file.path, kind=file.kind, **file.options), stamp)


def _layer(scan: Scan, stamp: list[int]) -> LayerData:
    data, keywords, kind = layer_data(scan.volume, scan.name, scan.levels)
    return fingerprinted((data, with_own(keywords, stamp=stamp), kind))


def _recipe(path: Path, series: str | None, scan: Scan, asked: Kind | None, stamp: list[int]) -> FromFile:
    """Return the recipe that reads a scan again. It names the kind wherever `read` might differ."""
    kind: AskedKind = "labels" if scan.volume.kind == "labels" else asked or "auto"
    options = {"series": series} if series else {}
    return FromFile(path, kind, options, stored=geometry_of(scan.volume).orientation, stamp=stamp)
