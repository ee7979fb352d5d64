"""Read and write a recipe's file, which is plain data and can name only our operations, and their options."""

import json
import re
from pathlib import Path
from typing import Any, get_args

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._io.atomic import replacing
from napari_interp._io.errors import PathLike, checked_path, existing_path, reading
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.options import Settings
from napari_interp._recipes.saved import SavedRecipe, SavedStep
from napari_interp._recipes.stored_settings import (
    CASE_INPUT,
    FIRST_SCAN,
    FIRST_VISIT,
    FSL_IMAGES,
    checked_keys,
    plain,
    setting,
)
from napari_interp._spatial.filtering import FILTER_SHAPES, FILTER_USES
from napari_interp._spatial.interpolations import interpolations_for, names_per_axis
from napari_interp._spatial.orientation import patient_axes
from napari_interp._spatial.volume import Kind

FORMAT, VERSION = "napari-interp recipe", 2
MOST_STEPS = 100
_LARGEST_BYTES = 2**22
_ORIENTATIONS = ("orientation", "output_orientation")


def as_json(recipe: SavedRecipe, folder: Path) -> str:
    """Return the text of a recipe's file, which names other files from its own `folder`."""
    kind = {"kind": recipe.kind} if recipe.kind == "labels" else {}
    masks = {"masks": recipe.masks} if recipe.masks else {}
    steps = [_entry(step, folder.resolve()) for step in recipe.steps]
    return readable_json({"format": FORMAT, "version": VERSION, **kind, **masks, "steps": steps})


def readable_json(document: dict[str, Any]) -> str:
    text = json.dumps(document, indent=2)
    # A list of numbers or names is easier to read on one line. Text in JSON holds no line break.
    return re.sub(r"\[\n([^\[\]{}]*)\n *\]", lambda items: f"[{_on_one_line(items[1])}]", text) + "\n"


def _on_one_line(lines: str) -> str:
    return " ".join(line.strip() for line in lines.split("\n"))


def _entry(step: SavedStep, folder: Path) -> dict[str, Any]:
    is_default = step.mask_interpolation == SavedStep.mask_interpolation
    entry = {
        "operation": step.operation.name,
        "settings": {name: plain(value, folder) for name, value in step.settings.items()},
        "orientation": step.orientation,
        "mask_interpolation": None if is_default else step.mask_interpolation,
        "output_orientation": step.output_orientation,
    }
    return {key: value for key, value in entry.items() if value is not None}


def write_recipe(recipe: SavedRecipe, path: PathLike) -> None:
    check_length(len(recipe.steps))
    with replacing(path) as partial:
        partial.write_text(as_json(recipe, checked_path(path).parent), encoding="utf-8")


def check_length(count: int) -> None:
    if not 1 <= count <= MOST_STEPS:
        raise ValueError(f"a recipe has from 1 to {MOST_STEPS} steps, and this one has {count}")


def read_recipe(path: PathLike) -> SavedRecipe:
    """Read a recipe, and check its form and its names. `checked_by_trial` checks its values."""
    source = existing_path(path)
    with reading(source):
        if source.is_dir() or source.stat().st_size > _LARGEST_BYTES:
            raise ValueError(
                f"it is not a recipe, which is a JSON file of up to {_LARGEST_BYTES // 2**20} MiB"
            )
        return from_json(source.read_bytes(), source.absolute().parent)


def from_json(text: str | bytes, folder: Path) -> SavedRecipe:
    try:
        stored = json.loads(text, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"it is not a recipe, or its JSON is broken: {error}") from error
    return _recipe(stored, folder)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    for key, value in pairs:
        if key in entry:
            raise ValueError(f"it gives {key[:60]!r} twice in one place; remove one")
        entry[key] = value
    return entry


def _recipe(stored: Any, folder: Path) -> SavedRecipe:
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise ValueError(f'it is not a recipe, which starts with "format": "{FORMAT}"')
    if stored.get("version") not in range(1, VERSION + 1):
        raise ValueError(
            f"it is a recipe of version {stored.get('version')!r}, and this napari-interp reads up to "
            f"version {VERSION}; a later one may have written it"
        )
    stored = checked_keys(stored, "the recipe", ("format", "version", "steps"), ("kind", "masks"))
    kind = stored.get("kind", "image")
    one_of("kind", kind, get_args(Kind))
    if not isinstance(stored["steps"], list):
        raise ValueError("its steps are no list; put them between [ and ]")
    check_length(len(stored["steps"]))
    steps = []
    for number, entry in enumerate(stored["steps"], 1):
        try:
            steps.append(checked_step(entry, folder, stored["version"], kind))
            if steps[-1].operation.registers:
                _check_registration(steps[-1].settings, number)
        except (TypeError, ValueError, OverflowError) as error:
            name = entry.get("operation") if isinstance(entry, dict) else None
            named = f" ({name})" if isinstance(name, str) and name in OPERATIONS else ""
            raise ValueError(f"step {number}{named}: {error}") from error
    return SavedRecipe(tuple(steps), kind, _mask_names(stored.get("masks", [])))


def _check_registration(settings: Settings, number: int) -> None:
    """Refuse what only a scene can hold, and masks that would belong to no scan of the pair."""
    if "moving" in settings:
        raise ValueError("moving is each case's own scan; leave it out")
    fixed, fixed_mask = settings["fixed"], settings.get("fixed_mask")
    if fixed == FIRST_SCAN and number > 1:
        raise ValueError(f'"{FIRST_SCAN}" brings a case\'s scans together, so it must be the first step')
    if fixed == FIRST_SCAN and (fixed_mask or "moving_mask" in settings):
        raise ValueError(f'"{FIRST_SCAN}" compares whole scans; leave out fixed_mask and moving_mask')
    if isinstance(fixed_mask, str) and fixed != FIRST_VISIT:
        raise ValueError('fixed_mask must lie on the fixed scan, which all cases share; give {"file": NAME}')


def _mask_names(stored: Any) -> tuple[str, ...]:
    names = stored if isinstance(stored, list) else [stored]
    if not all(isinstance(name, str) and any(map(str.isalnum, name)) for name in names):
        raise ValueError(f'masks is {str(stored)[:60]}; give the names of files, such as ["liver", "spleen"]')
    return tuple(names)


def checked_step(stored: Any, folder: Path, version: int = VERSION, kind: Kind = "image") -> SavedStep:
    entry = checked_keys(stored, "a step", ("operation",), ("settings", "mask_interpolation", *_ORIENTATIONS))
    one_of("operation", entry["operation"], OPERATIONS)
    operation = OPERATIONS[entry.pop("operation")]
    given = checked_keys(entry.pop("settings", {}), "settings", (), tuple(operation.options))
    if given.get("backend") == "numba":
        given["backend"] = "compiled"
    settings = {name: setting(name, operation.options[name], value, folder) for name, value in given.items()}
    if version == 1:
        settings = _from_version_1(operation.name, settings, folder)
        # Labels were sampled by nearest unless the recipe said otherwise.
        if "interpolation" in operation.options:
            entry.setdefault("mask_interpolation", "nearest")
            if kind == "labels":
                settings["interpolation"] = _nearest_for_auto(settings.get("interpolation", "auto"))
    operation.check(settings)
    if "mask_interpolation" in entry:
        one_of("mask_interpolation", entry["mask_interpolation"], interpolations_for("labels"))
    for key in entry.keys() & _ORIENTATIONS:
        patient_axes(key, entry[key])
    return SavedStep(operation, settings, **entry)


def _nearest_for_auto(interpolation: object) -> str | tuple[str, ...]:
    names = tuple("nearest" if name == "auto" else name for name in names_per_axis(interpolation))
    return names[0] if isinstance(interpolation, str) else names


def _from_version_1(operation: str, settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return settings that mean today what these meant in version 1."""
    if operation == "filter" and settings.keys().isdisjoint(("kernel", "weights")):
        # An argument that the filter did not use was passed over.
        uses = FILTER_USES.get(settings.get("name", "gaussian"), ())
        return {name: value for name, value in settings.items() if name in uses or name not in FILTER_SHAPES}
    updated = dict(settings)
    if not settings.get("transform"):
        updated.pop("convention", None)
    for name, value in settings.items():
        if name in ("rotate", "shift", "shear") and np.size(value) == 1:
            updated[name] = (np.ravel(value).item(),) * 3
        elif name in FSL_IMAGES and value == CASE_INPUT:
            updated[name] = folder / CASE_INPUT
    return updated
