"""A recipe as JSON: a list of parts, in which a step names its inputs by their places in the list."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from napari_interp._kernels.arguments import one_of
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.steps import FromFile, FromLayer, Recipe, Step, parts_of
from napari_interp._spatial.volume import Volume

VERSION = 1


def as_json(recipe: Recipe) -> str:
    parts = parts_of(recipe)

    def plain(value: Any) -> Any:
        if isinstance(value, Recipe):
            return parts.index(value)
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        # JSON has no NaN or infinity, and a fill can be either.
        is_text = isinstance(value, Path) or (isinstance(value, float) and not math.isfinite(value))
        return str(value) if is_text else value

    def entry(part: Recipe) -> dict[str, Any]:
        if isinstance(part, Step):
            return {"operation": part.operation.name, "source": part.source, "settings": dict(part.settings)}
        return {"file" if isinstance(part, FromFile) else "layer": asdict(part)}

    return json.dumps({"version": VERSION, "parts": [plain(entry(part)) for part in parts]}, indent=2)


def from_json(text: str) -> Recipe:
    """The last part, which is made from the others. A recipe is data: it can name only our operations."""
    stored = json.loads(text)
    if not isinstance(stored, dict) or stored.get("version") != VERSION or not stored.get("parts"):
        raise ValueError(
            f"it is not a recipe of version {VERSION}; a later napari-interp may have written it"
        )
    parts: dict[int, Recipe] = {}
    for place, entry in enumerate(stored["parts"]):
        try:
            parts[place] = _part(entry, parts)
        except (KeyError, AttributeError, TypeError, ValueError) as error:
            cause = f"it needs {error}, which is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"part {place} of the recipe is wrong: {cause}") from error
    return parts[len(parts) - 1]


def _part(entry: dict[str, Any], earlier: dict[int, Recipe]) -> Recipe:
    if "file" in entry:
        return FromFile(**entry["file"] | {"path": Path(entry["file"]["path"])})
    if "layer" in entry:
        return FromLayer(**entry["layer"])
    one_of("operation", entry["operation"], OPERATIONS)
    operation, settings = OPERATIONS[entry["operation"]], dict(entry["settings"])
    for name in settings.keys() & operation.options.keys():
        option, value = operation.options[name], settings[name]
        if option.kind is Volume:
            settings[name] = earlier[value]
        elif option.kind is Path:
            settings[name] = [Path(item) for item in value] if option.repeats else Path(value)
        elif option.kind is float and isinstance(value, str):
            settings[name] = float(value)
        elif option.kind is bool and not isinstance(value, bool):
            raise ValueError(f"{name} is {value!r}; give true or false")
    return Step(operation, earlier[entry["source"]], settings)
