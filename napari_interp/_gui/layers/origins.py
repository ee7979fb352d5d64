"""How each layer came to be, and whether that still holds for it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib as zlib

from napari_interp._core.arrays import Array
from napari_interp._gui.layers.caches import cache_of
from napari_interp._gui.layers.placement import KEY, own_metadata, stored_orientation, with_own
from napari_interp._gui.layers.volumes import LayerData, data_of, kind_of, layer_geometry
from napari_interp._gui.session import LayerId, id_of, layer_with, record_of, session_of
from napari_interp._io.contents import AskedKind
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.steps import FromFile, FromLayer, Recipe, Step, parts_of
from napari_interp._spatial.geometry import per_axis
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume

AS_READ = ("fingerprint", "array_id", "stamp")
"""Our entries in a layer's metadata that tell whether it, and its file, are still as they were."""


@dataclass(frozen=True, eq=False)
class Origin:
    """The recipe of a layer. A result also has the plan that made it, and the layer that it was made from."""

    recipe: Recipe
    plan: Plan | None = None
    source: LayerId = ""
    counted: Plan | None = None
    """For a layer of counts, the plan whose input it lies on."""


def _fingerprint(data: Any, keywords: dict[str, Any]) -> list[float]:
    """Return numbers that change with a layer's data, paint, names or place. A worker calls this."""
    meaning = keywords["metadata"][KEY].get("description", {})
    return [_checksum(data), *_outline(data.shape, meaning, keywords["scale"], keywords["translate"])]


def is_in_memory(data: Any) -> bool:
    return isinstance(data, np.ndarray) and not isinstance(data, np.memmap)


def checksum_of(array: Array) -> int:
    """Return the CRC-32 of an array's values in C order."""
    checksum = 0
    for block in np.nditer(array, ("external_loop", "buffered", "zerosize_ok"), order="C", buffersize=2**20):
        checksum = zlib.crc32(np.asarray(block).tobytes(), checksum)
    return checksum


def _checksum(data: Any) -> int:
    return checksum_of(data) if is_in_memory(data) else 0


def _outline(shape: Any, meaning: Any, scale: Any, translate: Any) -> list[float]:
    """The part of a fingerprint that needs no voxel."""
    return [zlib.crc32(json.dumps(meaning).encode()), *shape, *map(float, scale), *map(float, translate)]


def stamp_of(path: Path) -> list[int]:
    """Return numbers that change when a file is replaced or removed, but not when a folder gains a file."""
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_ino] if path.is_dir() else [status.st_ino, status.st_size, status.st_mtime_ns]


def remember(viewer: Any, layer: Any, origin: Origin) -> None:
    """Record a layer's origin. Its metadata gets only the settings, with no folders."""
    record = session_of(viewer).record(layer)
    record.recipe, record.source = origin.recipe, origin.source
    record.is_unsaved = isinstance(origin.recipe, Step)
    cache_of(layer).plan, cache_of(layer).counted = origin.plan, origin.counted
    own = layer.metadata[KEY]
    if isinstance(step := origin.recipe, Step):
        own["command"] = step.operation.name
        stated = [name for name in step.settings if not step.operation.options[name].is_internal]
        own["settings"] = {name: _plain(step.settings[name]) for name in stated}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Recipe):
        return "another layer"
    return value.name if isinstance(value, Path) else value


def command_of(layer: Any) -> str | None:
    """The name of the operation that made a layer, if one did."""
    return own_metadata(layer).get("command")


def was_moved(layer: Any) -> bool:
    """Whether the operation that made a layer is one that moves the anatomy."""
    operation = OPERATIONS.get(command_of(layer) or "")
    return operation is not None and operation.moves


def plan_of(layer: Any) -> Plan | None:
    return cache_of(layer).plan


def recipe_of(layer: Any) -> Recipe | None:
    """How a layer came to be, whatever has been done to it since."""
    if recipe := record_of(layer).recipe:
        return recipe
    return _file_of(layer) if layer.source.path else None


def _file_of(layer: Any) -> FromFile:
    """The recipe of a layer that napari opened, by our reader or by another."""
    own, path = own_metadata(layer), Path(layer.source.path).absolute()
    # Where our reader gives an image, `read` does so with no option.
    kind: AskedKind = "auto" if "stamp" in own and kind_of(layer) == "image" else kind_of(layer)
    return FromFile(path, kind, stored=stored_orientation(layer), stamp=own.get("stamp"))


def is_from_file(layer: Any) -> bool:
    return isinstance(recipe_of(layer), FromFile)


def source_of(layer: Any) -> Any:
    """The layer that this one was made from, or None. It may have left the viewer."""
    return layer_with(record_of(layer).source)


def as_it_is(layer: Any, volume: Volume) -> FromLayer:
    """The recipe that holds for any layer: its own voxels."""
    geometry, meaning = layer_geometry(layer), volume.description.as_plain()
    place = geometry.affine.tolist(), geometry.orientation
    stored = stored_orientation(layer)
    return FromLayer(layer.name, volume.kind, *place, layer.multiscale, stored, meaning, id_of(layer))


@dataclass(frozen=True, eq=False)
class Claim:
    """How a layer came to be, unless its voxels or its files have changed since. A worker finds that out."""

    recipe: Recipe
    checksum: float

    def holds_for(self, volume: Volume) -> bool:
        files = (part for part in parts_of(self.recipe) if isinstance(part, FromFile))
        are_files_unchanged = all(stamp_of(file.path) == file.stamp for file in files)
        return are_files_unchanged and _checksum(volume.data) == self.checksum


def keeps_outline(layer: Any, volume: Volume) -> bool:
    """Whether a layer has the shape, the place and the labels with which it was read or made."""
    _, *outline = own_metadata(layer).get("fingerprint") or [0]
    ends = [layer.data_to_world([at] * layer.ndim) for at in (0, 1)]
    unmoved = np.allclose(ends, [layer.translate, np.add(layer.scale, layer.translate)])
    meaning = volume.description.as_plain()
    return unmoved and outline == _outline(data_of(layer).shape, meaning, layer.scale, layer.translate)


def affine_as_read(own: dict[str, Any], ndim: int) -> Array:
    """Return the affine that a layer's file gave it, by our entry in its metadata."""
    scale, translate = np.reshape(own["fingerprint"][-2 * ndim :], (2, ndim))[:, -3:]
    return np.array(own["frame"]) @ per_axis(scale, translate)


def keeps_voxels(data: Any, own: dict[str, Any]) -> bool:
    """Whether a layer's voxels are those that were read or made, by our entry in its metadata."""
    return checksum_of(data) == own["fingerprint"][0] if is_in_memory(data) else id(data) == own["array_id"]


def claim_of(layer: Any, volume: Volume) -> Claim | None:
    if not keeps_outline(layer, volume):
        return None
    own = own_metadata(layer)
    checksum = own["fingerprint"][0]
    if recipe := record_of(layer).recipe:
        return Claim(recipe, checksum)
    if layer.source.path and "command" not in own:
        return Claim(_file_of(layer), checksum)
    return None


def fingerprinted(layer: LayerData) -> LayerData:
    data, keywords, kind = layer
    finest = data[0] if keywords.get("multiscale") else data
    return data, with_own(keywords, fingerprint=_fingerprint(finest, keywords), array_id=id(finest)), kind
