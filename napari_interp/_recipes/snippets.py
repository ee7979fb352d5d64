"""How a layer was made, as Python and as shell commands. Users' text is always quoted."""

import math
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._io.files import read
from napari_interp._recipes.calls import Call, call_for
from napari_interp._recipes.options import COMMANDS, Settings, changed, compared, flag_of
from napari_interp._spatial.orientation import VIEWER_ORIENTATION, reorient


@dataclass(frozen=True, eq=False)
class FromFile:
    """A file as the viewer holds it, with its axes turned. `options` are the keywords of `read`."""

    path: Path
    kind: str
    options: Settings = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FromLayer:
    """A layer that no file holds: a sample, another plugin's, or one that has been edited."""

    name: str
    kind: str
    affine: list[list[float]]
    orientation: str
    multiscale: bool = False


@dataclass(frozen=True, eq=False)
class Step:
    """A command on a source. A "like" setting is a recipe too."""

    command: str
    source: "Recipe"
    settings: Settings


Recipe = FromFile | FromLayer | Step

_NO_SHOWCASE: dict[str, Settings] = {"warp": {"rotate": (0, 0, 0)}, "filter": {"name": "gaussian"}}
"""Defaults that `compare` must be told, or it would show its own example instead."""


class _Name(str):
    """A variable of the snippet, which is printed without quotes."""


def _in_order(recipe: Recipe, seen: list[Recipe]) -> list[Recipe]:
    """Each part once, after those that it is made from."""
    if isinstance(recipe, Step):
        for part in (recipe.source, recipe.settings.get("like")):
            if part is not None and part not in seen:
                _in_order(part, seen)
    seen.append(recipe)
    return seen


def _python(value: Any) -> str:
    if isinstance(value, Call):
        keywords = (f"{name}={_python(item)}" for name, item in value.keywords.items())
        return f"{_python(value.function)}({', '.join([*map(_python, value.args), *keywords])})"
    if callable(value):
        return "np.load" if value is np.load else f"ni.{value.__name__}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(_python, value))
        return f"({items})" if isinstance(value, tuple) and len(value) > 1 else f"[{items}]"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return value if isinstance(value, _Name) else repr(str(value) if isinstance(value, Path) else value)


def _expression(recipe: Recipe, names: dict[Recipe, _Name]) -> str:
    if isinstance(recipe, FromLayer):
        data = f"viewer.layers[{recipe.name!r}].data" + "[0]" * recipe.multiscale
        return f"ni.Volume({data}, {recipe.affine}, {recipe.kind!r})"
    if isinstance(recipe, FromFile):
        options = {**recipe.options, **({"kind": "labels"} if recipe.kind == "labels" else {})}
        return _python(Call(reorient, (Call(read, (recipe.path,), options),)))
    settings = {**recipe.settings}
    if settings.get("like"):
        settings["like"] = names[settings["like"]]
    return _python(call_for(recipe.command, names[recipe.source], settings))


def _parts(recipe: Recipe, mask: Recipe | None) -> list[Recipe]:
    parts = _in_order(recipe, [])
    return _in_order(mask, parts) if mask else parts


def as_python(recipe: Recipe, mask: Recipe | None = None) -> str:
    """Code that leaves the layer's volume in `result`, and a mask that is carried along in `mask`."""
    parts = _parts(recipe, mask)
    names = {part: _Name(f"volume{place or ''}") for place, part in enumerate(parts)}
    names |= {recipe: _Name("result")} | ({mask: _Name("mask")} if mask else {})
    lines = [f"{names[part]} = {_expression(part, names)}" for part in parts]
    if any(isinstance(part, FromLayer) for part in parts):
        lines.insert(0, "# For napari's console, where `viewer` is defined.")
    numpy = ["import numpy as np"] if any("np.load(" in line for line in lines) else []
    return "\n".join([*numpy, "import napari_interp as ni", "", *lines, ""])


def _word(value: Any) -> str:
    if isinstance(value, Path) and str(value).startswith("-"):
        return f"./{value}"
    return np.format_float_positional(value, trim="-") if isinstance(value, float) else str(value)


def _words(name: str, value: Any) -> list[str]:
    if isinstance(value, str) and value.startswith("-"):
        # Joined, so that it is not taken for a flag.
        return [f"{flag_of(name)}={value}"]
    items = () if value is True else value if isinstance(value, tuple | list) else (value,)
    return [flag_of(name), *map(_word, items)]


def _step_flags(step: Step, files: dict[Recipe, Path]) -> dict[str, Any]:
    settings = {**step.settings}
    operation = settings.pop("operation", None)
    flags = changed(compared(operation) if operation else COMMANDS[step.command], settings)
    if "like" in flags:
        flags["like"] = files[flags["like"]]
    if operation is None:
        return flags
    from_own_file = {"grid", "kernel", "weights"} & set(flags)
    return {"operation": operation, **({} if from_own_file else _NO_SHOWCASE.get(operation, {})), **flags}


def _reading_flags(source: Recipe) -> dict[str, Any]:
    options = source.options if isinstance(source, FromFile) else {}
    flags = {"input_spacing" if name == "spacing" else name: value for name, value in options.items()}
    while isinstance(source, Step):
        source = source.source
    flags["labels"] = source.kind == "labels" or None
    flags["orientation"] = source.orientation if isinstance(source, FromLayer) else VIEWER_ORIENTATION
    return {name: value for name, value in flags.items() if value is not None}


def _command(recipe: Recipe, files: dict[Recipe, Path]) -> str:
    command, source, flags = "convert", recipe, {}
    if isinstance(recipe, Step):
        command, source, flags = recipe.command, recipe.source, _step_flags(recipe, files)
    paths = source.path if isinstance(source, FromFile) else files[source], files[recipe]
    words = [word for flag in (flags | _reading_flags(source)).items() for word in _words(*flag)]
    return shlex.join(["napari-interp", command, *map(_word, paths), *words])


def as_command(recipe: Recipe, mask: Recipe | None = None) -> tuple[str, dict[str, str]]:
    """Shell commands, and the layers that must first be saved, with the file name that each is read from."""
    parts = _parts(recipe, mask)
    references = [part.settings.get("like") for part in parts if isinstance(part, Step)]
    is_sheet = isinstance(recipe, Step) and recipe.command == "compare"
    files = {part: Path(f"step{place}.nii.gz") for place, part in enumerate(parts)}
    files[recipe] = Path("result.png" if is_sheet else "result.nii.gz")
    files |= {mask: Path("result_mask.nii.gz")} if mask else {}
    lines: list[str] = []
    unsaved: dict[str, str] = {}
    for place, part in enumerate(parts):
        if isinstance(part, FromLayer):
            files[part] = Path(unsaved.setdefault(part.name, f"layer{place}.nii.gz"))
        # --like has no flags for reading, so a reference that needs them is converted first.
        elif isinstance(part, Step) or part is recipe or (part.options and part in references):
            lines.append(_command(part, files))
        else:
            files[part] = part.path
    return " &&\n".join(lines), unsaved
