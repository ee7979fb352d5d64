"""From a scene's document to layers and records, which no viewer holds yet."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, one_voxel
from napari_interp._core.errors import EXPECTED, error_text
from napari_interp._core.threads import Progress
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.boxes import readable
from napari_interp._gui.layers.opening import read_again
from napari_interp._gui.layers.placement import KEY
from napari_interp._gui.layers.thinning import fits_in_3d
from napari_interp._gui.layers.volumes import LayerData
from napari_interp._gui.preview.slices import SliceArray, SliceComputer
from napari_interp._gui.scenes.codec import checked, decode, encode, make_record
from napari_interp._gui.scenes.draft import glimpse_checksum
from napari_interp._gui.scenes.looks import KINDS
from napari_interp._gui.scenes.storage import Parts, file_checksum, read_array, read_document, unpack_file
from napari_interp._gui.scenes.view import View
from napari_interp._gui.session import (
    AlignRecord,
    BrushRecord,
    LayerId,
    LayerRecord,
    WidgetRecord,
    layer_with,
)
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.saved import files_in
from napari_interp._recipes.saving import checked_step
from napari_interp._recipes.steps import FromFile, FromLayer, Recipe, Step, parts_of
from napari_interp._recipes.stored_settings import CASE_INPUT, CASE_MASK
from napari_interp._render.planes.crosshair import CrosshairState
from napari_interp._render.planes.marks import Mark
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume

GONE = "gone"
"""The id of a layer that the scene could not bring back."""
_STALE = [-1]
"""A stamp that no file has."""
_READ_OPTIONS = {"series"}
_STATE = {
    "view": View,
    "crosshair": CrosshairState,
    "subject": LayerId,
    "marks": list[Mark],
    "brush": BrushRecord,
    "align": AlignRecord,
    "forms": dict[str, WidgetRecord],
}


class SceneFile:
    """One scene as it is read. `locate` turns the name of a file into its path."""

    def __init__(self, parts: Parts, locate: Callable[[str], Path]) -> None:
        self._parts, self._locate = parts, locate
        self.document = read_document(parts)
        self.notes: list[str] = []
        self.layer_ids: dict[int, LayerId] = {}
        """The id of each layer that has been made, by its number in the document."""
        self._arrays: dict[str, Array] = {}
        self._unpacked: dict[tuple[str, str], Path] = {}
        self._checked: set[Path] = set()
        self._unchanged: set[Path] = set()
        self._faults: dict[Path, str] = {}
        self._recipes: list[Recipe] = []
        self._in_hand: dict[Recipe, Volume] = {}
        self.plans: dict[int, Plan] = {}
        self.state: dict[str, Any] = {}

    def read_layers(self, progress: Progress) -> dict[int, LayerData]:
        """Return the layers by their numbers, and plan the steps that made them."""
        entries = self.document["layers"]
        self.layer_ids = {number: str(number) for number in range(len(entries))}
        self.read_state()
        layers = {}
        for number, entry in enumerate(entries):
            progress(number / len(entries))
            if (layer := self._layer(entry, self.record(number).recipe)) is not None:
                layers[number] = layer
        steps = {self.record(number).recipe: number for number in layers if entries[number]["has taps"]}
        for recipe in self._recipes:
            progress(1)
            self._take_in_hand(recipe, layers, steps.get(recipe))
        for step in (recipe for recipe in self._recipes if isinstance(recipe, Step)):
            for path in _files_of(step):
                self._note_fault(path, "Its results still show, but the Probe cannot explain them.")
        for number in [number for number, (data, _, _) in layers.items() if data is None]:
            name = layers.pop(number)[1]["name"]
            self.notes.append(f"'{name}' is left out, since its steps cannot make it again.")
        return layers

    def _take_in_hand(self, recipe: Recipe, layers: dict[int, LayerData], number: int | None) -> None:
        """Find a recipe's volume among the layers, so that later steps need not make it again."""
        # The layers show without their plans, so a step that can no longer be planned is no error.
        with suppress(*EXPECTED, KeyError):
            if isinstance(recipe, FromLayer):
                data = _finest(layers[int(recipe.layer_id)])
                self._in_hand[recipe] = Volume(
                    data, recipe.affine, recipe.kind, description=recipe.description
                )
            elif isinstance(recipe, Step) and number is not None and self._can_repeat(recipe):
                self._plan(recipe, layers, number)

    def _plan(self, step: Step, layers: dict[int, LayerData], number: int) -> None:
        plan, (data, looks, kind) = step.plan(self._in_hand), layers[number]
        if data is None:
            slices = SliceComputer(plan.compute, one_voxel((0,) * len(plan.shape)))
            layers[number] = SliceArray(plan.shape, plan.dtype, slices, in_3d=fits_in_3d(plan)), looks, kind
        elif not (self.record(number).was_painted or _gives(plan, data)):
            return
        self.plans[number], grid = plan, plan.geometry
        self._in_hand[step] = Volume(
            _finest(layers[number]), grid.affine, plan.kind, description=plan.description
        )

    def read_state(self) -> dict[str, Any]:
        """Return all but the layers. It is read again once they have been made, and so have ids."""
        self._recipes = []
        for entry in self.document["recipes"]:
            self._recipes.append(checked("step", decode(entry, self._ours), Recipe))
        return {
            name: checked(name, decode(self.document[name], self._ours), hint)
            for name, hint in _STATE.items()
        }

    def record(self, number: int) -> LayerRecord:
        return checked("origin", decode(self.document["layers"][number]["origin"], self._ours), LayerRecord)

    def _can_repeat(self, step: Step) -> bool:
        is_stale = any(isinstance(part, FromFile) and part.stamp == _STALE for part in parts_of(step))
        return not is_stale and self._unchanged.issuperset(_files_of(step))

    def _note_fault(self, path: Path, outcome: str) -> None:
        if fault := self._faults.pop(path, None):
            self.notes.append(f"{path} {fault}. {outcome}")

    def _layer(self, entry: dict[str, Any], recipe: Recipe | None) -> LayerData | None:
        one_of("the kind of a layer", kind := entry["kind"], KINDS)
        looks = decode(entry["looks"], self._array) | {"name": entry["name"]}
        looks["metadata"] = checked("metadata", decode(entry["metadata"], self._array), dict)
        match stored := entry["data"]:
            case None:
                self.notes.append(f"'{looks['name']}' was not saved, since it was read on demand.")
                return None
            case {"$": "its steps"}:
                return None, looks | {"multiscale": False}, kind
            case {"$": "its file"}:
                return self._from_file(checked("file", recipe, FromFile), stored["checksum"], looks, kind)
        # Each layer gets an array of its own, or painting one would paint its twin.
        return decode(stored, lambda one: read_array(self._parts, one["part"])), looks, kind

    def _from_file(self, file: FromFile, checksum: str, looks: dict[str, Any], kind: str) -> LayerData | None:
        name, before = looks["name"], looks["metadata"][KEY]
        try:
            data, keywords, kind = read_again(file)
        except EXPECTED as error:
            if file.path.exists():
                self._faults[file.path] = f"cannot be read ({error_text(error)})"
            self._faults.setdefault(file.path, "is missing")
            self._note_fault(file.path, f"'{name}' is left out.")
            return None
        own, finest = keywords["metadata"][KEY], _finest((data, keywords, kind))
        affine, then = (origins.affine_as_read(one, finest.ndim) for one in (own, before))
        if (
            file.path in self._unchanged
            and glimpse_checksum(finest) == checksum
            and np.allclose(affine, then)
        ):
            looks["metadata"][KEY] = before | {key: own[key] for key in origins.AS_READ}
            self._in_hand[file] = Volume(
                finest, affine, "labels" if kind == "labels" else "image", description=own["description"]
            )
            return data, looks | {"multiscale": keywords["multiscale"]}, kind
        self._unchanged.discard(file.path)
        self._faults[file.path] = "has changed since the scene was saved"
        self._note_fault(file.path, f"It is shown as it now is, as '{name} (changed)'.")
        return data, keywords | {"name": f"{name} (changed)"}, kind

    def _array(self, stored: dict[str, Any]) -> Array:
        if stored["$"] != "stored array":
            raise ValueError(f"it holds a {str(stored['$'])[:60]!r} in place of plain data")
        if stored["part"] not in self._arrays:
            self._arrays[stored["part"]] = read_array(self._parts, stored["part"])
        return self._arrays[stored["part"]]

    def _ours(self, stored: dict[str, Any]) -> Any:
        match kind := stored["$"]:
            case "stored array":
                return self._array(stored)
            case "layer":
                return self.layer_ids.get(stored["number"], GONE)
            case "recipe":
                return self._recipes[stored["number"]]
            case "file":
                return self._file(stored)
        values = decode({name: value for name, value in stored.items() if name != "$"}, self._ours)
        if kind == "step":
            return _step(values)
        if kind in ("from file", "opened transform"):
            is_unchanged = "checksum" in stored["path"] and values["path"] in self._unchanged
            values["stamp"] = origins.stamp_of(values["path"]) if is_unchanged else _STALE
        if kind == "from file" and not _READ_OPTIONS.issuperset(values["options"]):
            raise ValueError(f"it reads a file with {str(values['options'])[:60]}, which is not allowed")
        if kind == "from layer" and (layer := layer_with(values["layer_id"])) is not None:
            values["name"] = layer.name  # Copied code finds the layer by its name.
        return make_record(kind, values)

    def _file(self, stored: dict[str, Any]) -> Path:
        if "part" in stored:
            if (key := (stored["part"], stored["name"])) not in self._unpacked:
                self._unpacked[key] = unpack_file(self._parts, *key)
            path = self._unpacked[key]
        else:
            path = self._locate(stored["name"])
        if "checksum" in stored and path not in self._checked:
            self._checked.add(path)
            if fault := _fault_of(path, stored["checksum"]):
                self._faults[path] = fault
            else:
                self._unchanged.add(path)
        return path


def _fault_of(path: Path, checksum: str) -> str:
    try:
        if not path.exists():
            return "is missing"
        is_same = checksum == (file_checksum(path) if path.is_file() else "folder")
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    return "" if is_same else "has changed since the scene was saved"


def _finest(layer: LayerData) -> Any:
    data, keywords, _ = layer
    return readable(data[0] if keywords["multiscale"] else data)


def _gives(plan: Plan, data: Any) -> bool:
    """Whether a plan still gives the middle of its result. Its inputs may have been changed before saving."""
    middle = tuple(slice(max(length // 2 - 4, 0), min(length // 2 + 4, length)) for length in plan.shape)
    return data.shape == plan.shape and np.allclose(plan.compute(middle), data[middle], 1e-3, 1e-3, True)


def _files_of(step: Step) -> list[Path]:
    """The files that a step and those before it read."""
    parts = parts_of(step)
    files = [part.path for part in parts if isinstance(part, FromFile)]
    return files + [file for part in parts if isinstance(part, Step) for file in files_in(part.settings)]


def _step(values: dict[str, Any]) -> Step:
    """Check a step as a recipe's file is checked. Its volumes are recipes, which such a file lacks."""
    one_of("operation", values["operation"], OPERATIONS)
    options, settings = OPERATIONS[values["operation"]].options, values["settings"]
    volumes = {name: settings[name] for name in settings.keys() & options if options[name].kind is Volume}
    roles = {name: CASE_MASK if options[name].is_mask else CASE_INPUT for name in volumes}
    source = checked("source", values.pop("source"), Recipe)
    stored = {name: encode(value, str) for name, value in settings.items() if isinstance(value, Path | list)}
    saved = checked_step(values | {"settings": settings | stored | roles}, Path())
    settings = {**saved.settings, **checked("volume", volumes, dict[str, Recipe])}
    return Step(saved.operation, source, settings, saved.orientation, saved.mask_interpolation)
