"""A scene in the making. The GUI thread reads the viewer, and a worker then looks at voxels and files."""

import re
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._align.alignment import Opened
from napari_interp._core.arrays import Array
from napari_interp._core.errors import EXPECTED
from napari_interp._core.sizes import format_bytes
from napari_interp._core.values import glimpse
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.boxes import readable
from napari_interp._gui.layers.opening import read_again
from napari_interp._gui.layers.placement import KEY, own_metadata
from napari_interp._gui.layers.volumes import is_transient, unwrapped, volume_of
from napari_interp._gui.scenes.codec import encode, record_fields
from napari_interp._gui.scenes.looks import kind_in_scene, looks_of
from napari_interp._gui.scenes.storage import FORMAT, VERSION, array_name, file_checksum, is_unpacked
from napari_interp._gui.scenes.view import view_of
from napari_interp._gui.session import id_of, layer_with, record_of, session_of
from napari_interp._io.recognition import is_whole_volume, stem_of
from napari_interp._recipes.steps import FromFile, FromLayer, Recipe, Step
from napari_interp._recipes.stored_settings import plain

_SMALL_RESULT_BYTES = 2**26
"""A lazy result up to this size is stored, so that it outlives its source. A larger one is made again."""
_MOST_LAZY_BYTES = 2**32
_OF_THIS_PROCESS = ("stamp", "array_id")
"""Our entries in a layer's metadata that would mean nothing later."""
_FORMS_OF_OTHER_DATA = ("Open", "Recipe", "Diagnose")
"""The widgets whose paths name scans that need not be in the scene, and so are never packed."""
_FOLDERS = re.compile(r"^(?:/|[A-Za-z]:\\|\\\\).*[/\\]|(?<![\w:/.])(?:/|[A-Za-z]:\\)(?:[^\s/\\]+[/\\])+")
"""The folders of an absolute path. They may hold spaces only if the text starts with the path."""

_image_checksums: dict[int, int] = {}


def _remembered_checksum(image: Array) -> int:
    """Return an image's checksum as it first was. Recovery cannot read every scan again at each stroke."""
    if id(image) not in _image_checksums:
        _image_checksums[id(image)] = origins.checksum_of(image)
        weakref.finalize(image, _image_checksums.pop, id(image))
    return _image_checksums[id(image)]


def _recipe_of(layer: Any) -> Recipe | None:
    # Without a fingerprint, the file that napari names may not be the one that the layer came from.
    return origins.recipe_of(layer) if own_metadata(layer).get("fingerprint") else record_of(layer).recipe


def _file_key(file: FromFile) -> str:
    """Return what the recipes that read the same voxels share."""
    return repr((file.path.absolute(), file.kind, dict(file.options), file.orientation, file.stamp))


class Draft:
    """The document and the parts of a scene. Until `finish` has run, the document has gaps.

    Files are named from `folder`. With none, the draft is for recovery: it names them in full, and it
    computes nothing.
    """

    def __init__(self, viewer: Any, folder: Path | None, *, pack: bool = False) -> None:
        self._folder, self._pack = folder, pack
        self.parts: dict[str, Array | Path] = {}
        self.notes: list[str] = []
        self.files: dict[Path, list[int]] = {}
        """The volumes, transforms and weights that it refers to, each with its stamp."""
        self._later: list[Callable[[], None]] = []
        self._recipes: list[Any] = []
        self._recipe_numbers: dict[Any, int] = {}
        lasting = [layer for layer in viewer.layers if not is_transient(layer)]
        self.layers = list(filter(kind_in_scene, lasting))
        for layer in lasting:
            if layer not in self.layers:
                self.notes.append(f"'{layer.name}' is not saved: a scene holds no {type(layer).__name__}.")
        self._layer_numbers = {id_of(layer): number for number, layer in enumerate(self.layers)}
        self.document: dict[str, Any] = {"format": FORMAT, "version": VERSION, "id": ""}
        self.document |= self._describe(viewer)

    def finish(self, progress: Callable[[float], Any]) -> None:
        for fill_gap in self._later:
            progress(0)
            fill_gap()

    def _describe(self, viewer: Any) -> dict[str, Any]:
        session = session_of(viewer)
        forms = {name: self._form(name, record) for name, record in session.widgets.items()}
        state = {
            "view": view_of(viewer),
            "crosshair": session.planes.crosshair.state(),
            "subject": session.planes.subject,
            "marks": session.planes.marks,
            "brush": session.brush,
            "align": replace(session.align, earlier=[]),
            "forms": forms,
        }
        layers = list(map(self._layer, self.layers))
        return {"layers": layers, "recipes": self._recipes, **encode(state, self._ours)}

    def _form(self, name: str, record: Any) -> Any:
        if not (self._pack and name in _FORMS_OF_OTHER_DATA):
            return record
        values = {key: value for key, value in record.values.items() if not isinstance(value, Path)}
        return replace(record, values=values)

    def _layer(self, layer: Any) -> dict[str, Any]:
        recipe, own = _recipe_of(layer), own_metadata(layer)
        is_packed_file = self._pack and isinstance(recipe, FromFile)
        record = replace(record_of(layer), recipe=None if is_packed_file else recipe, checksum_in_scene=None)
        metadata = dict(layer.metadata)
        if own:
            metadata[KEY] = {name: value for name, value in own.items() if name not in _OF_THIS_PROCESS}
        entry = {
            "name": layer.name,
            "kind": kind_in_scene(layer),
            "data": None,
            "has taps": origins.plan_of(layer) is not None,
            "origin": encode(record, self._ours),
            "looks": self._what_fits(layer, looks_of(layer)),
            "metadata": self._what_fits(layer, metadata),
        }
        if entry["kind"] in ("image", "labels"):
            levels = list(map(unwrapped, layer.data if layer.multiscale else [layer.data]))
            self._later.append(partial(self._place_voxels, entry, levels, recipe, dict(own)))
        else:
            entry["data"] = encode(layer.data, self._foreign)
        return entry

    def _what_fits(self, layer: Any, values: dict[Any, Any]) -> Any:
        """Encode what a layer holds, which may come from anywhere, and name what is not plain data."""
        fitting = {}
        for name, value in values.items():
            try:
                encode([name, value], lambda one: self._foreign(one, is_trial=True))
                fitting[name] = value
            except (TypeError, RecursionError):
                self.notes.append(f"'{layer.name}' is saved without its {name!r}, which is not plain data.")
        return encode(fitting, self._foreign)

    def _foreign(self, value: Any, *, is_trial: bool = False) -> Any:
        if isinstance(value, str | Path):
            return _FOLDERS.sub("", str(value)) if self._pack else str(value)
        if not (isinstance(value, np.ndarray) and value.dtype.kind in "biufc"):
            raise TypeError(f"a scene cannot hold a {type(value).__name__}")
        entry = {"$": "stored array"}
        if not is_trial:
            self._later.append(lambda: entry.update(self._store(value, origins.checksum_of(value))))
        return entry

    def _store(self, array: Array, checksum: int) -> dict[str, str]:
        self.parts[name := array_name(array, checksum)] = array
        return {"$": "stored array", "part": name}

    def _ours(self, value: Any) -> Any:
        if isinstance(value, str) and layer_with(value) is not None:
            return {"$": "layer", "number": self._layer_numbers.get(value)}
        if isinstance(value, str | np.ndarray):
            return value if isinstance(value, str) else self._foreign(value)
        if isinstance(value, Path):
            return self._path(value)
        if isinstance(value, Recipe):
            return {"$": "recipe", "number": self._number_of(value)}
        return self._record(value)

    def _record(self, record: Any) -> dict[str, Any]:
        values = record_fields(record)
        entry = {"$": values.pop("$")}
        if isinstance(record, FromFile | Opened):
            entry["path"] = self._path(values.pop("path"), values.pop("stamp") or [])
        return entry | encode(values, self._ours)

    def _number_of(self, recipe: Recipe) -> int:
        """Return a recipe's place in the document's list, where it follows those that it is made from."""
        key = _file_key(recipe) if isinstance(recipe, FromFile) else recipe
        if key not in self._recipe_numbers:
            if isinstance(recipe, Step):
                entry = self._step(recipe)
            else:
                is_packed_file = self._pack and isinstance(recipe, FromFile)
                entry = self._record(self._as_layer(recipe) if is_packed_file else recipe)
            self._recipe_numbers[key] = len(self._recipes)
            self._recipes.append(entry)
        return self._recipe_numbers[key]

    def _step(self, step: Step) -> dict[str, Any]:
        def setting(value: Any) -> Any:
            return (
                self._path(value, origins.stamp_of(value)) if isinstance(value, Path) else self._ours(value)
            )

        values = vars(step) | {"operation": step.operation.name}
        return {"$": "step"} | encode(values, setting)

    def _as_layer(self, file: Any) -> FromLayer:
        """Stand in for a file that a colleague will not have, by the layer that was read from it."""
        for layer in self.layers:
            if isinstance(own := _recipe_of(layer), FromFile) and _file_key(own) == _file_key(file):
                # The steps were taken where the file put it, even if it has been moved since.
                as_read = origins.affine_as_read(own_metadata(layer), layer.ndim)
                return replace(origins.as_it_is(layer, volume_of(layer)), affine=as_read.tolist())
        name = stem_of(file.path) if is_whole_volume(file.path) else "volume"
        self.notes.append(f"'{name}' is not open, so it is not packed with the results made from it.")
        kind = "labels" if file.kind == "labels" else "image"
        return FromLayer(name, kind, np.eye(4).tolist(), file.orientation or "", stored=file.stored)  # type: ignore[arg-type]

    def _path(self, path: Path, stamp: list[int] | None = None) -> dict[str, Any]:
        """Name or pack a file. With the `stamp` that it had when it was read, opening will check it."""
        entry: dict[str, Any] = {"$": "file"}
        self._later.append(lambda: entry.update(self._file(path.absolute(), stamp)))
        return entry

    def _file(self, path: Path, stamp: list[int] | None) -> dict[str, Any]:
        if (self._pack or is_unpacked(path)) and path.is_file():
            self.parts[part := file_checksum(path)] = path
            entry = {"name": path.name, "part": part}
        elif self._pack:
            entry = {"name": path.name}
            self.notes += [] if stamp is None else [f"{path.name} is no file, so it is not packed."]
        else:
            entry = {"name": plain(path, self._folder) if self._folder else str(path)}
        if not stamp or stamp != origins.stamp_of(path):
            return entry
        self.files[path] = stamp
        return entry | {"checksum": file_checksum(path) if path.is_file() else "folder"}

    def _checksum(self, data: Array, kind: str) -> int:
        is_quick = self._folder is None and kind == "image"
        return _remembered_checksum(data) if is_quick else origins.checksum_of(data)

    def _place_voxels(
        self, entry: dict[str, Any], levels: list[Any], recipe: Any, own: dict[str, Any]
    ) -> None:
        """Refer to a layer's file, store its voxels, or leave them to its steps."""
        data, kind = levels[0], entry["kind"]
        size = np.prod(data.shape, dtype=float) * np.dtype(data.dtype).itemsize
        is_lazy, is_recovery = not isinstance(data, np.ndarray), self._folder is None
        is_as_made = own.get("array_id") == id(data)
        if isinstance(recipe, FromFile) and (checksum := self._checksum_in_file(recipe, data, kind, own)):
            entry["data"] = {"$": "its file", "checksum": checksum}
        elif (
            is_lazy
            and isinstance(recipe, Step)
            and is_as_made
            and (is_recovery or size > _SMALL_RESULT_BYTES)
        ):
            entry["data"] = {"$": "its steps"}
        elif is_lazy and (is_recovery or size > _MOST_LAZY_BYTES):
            self.notes.append(
                f"'{entry['name']}' is not saved: it is {format_bytes(int(size))}, read on demand. "
                "Save it as OME-Zarr, and open that."
            )
        else:
            arrays = [
                level if isinstance(level, np.ndarray) else np.asarray(readable(level)) for level in levels
            ]
            stored = [self._store(array, self._checksum(array, kind)) for array in arrays]
            entry["data"] = stored if entry["looks"]["multiscale"] else stored[0]

    def _checksum_in_file(self, file: FromFile, data: Any, kind: str, own: dict[str, Any]) -> str:
        """Return the checksum of a layer's voxels if the scene can leave them to their file, or else ""."""
        if self._pack or not own.get("fingerprint") or origins.stamp_of(file.path) != file.stamp:
            return ""
        if not origins.is_in_memory(data):
            return glimpse_checksum(data) if own.get("array_id") == id(data) else ""
        checksum = self._checksum(data, kind)
        is_same = (
            checksum == own["fingerprint"][0] and list(data.shape) == own["fingerprint"][2:][: data.ndim]
        )
        if is_same and self._folder and not is_whole_volume(file.path):
            # A stamp says nothing of the other slices of a series, or of a header's voxels.
            is_same = False
            with suppress(*EXPECTED):
                is_same = read_again(file)[1]["metadata"][KEY]["fingerprint"] == own["fingerprint"]
        return f"{checksum:08x}" if is_same else ""


def glimpse_checksum(data: Any) -> str:
    """Return the checksum of all voxels that are in memory, and of a few that are read on demand."""
    return f"{origins.checksum_of(glimpse(readable(data))[0]):08x}"
