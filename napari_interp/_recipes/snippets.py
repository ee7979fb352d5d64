"""How a layer was made, as Python and as shell commands. Users' text is always quoted."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._io.files import read
from napari_interp._recipes.calls import Call, call_for
from napari_interp._recipes.options import COMMANDS, Settings, changed, compared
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


class _Name(str):
    """A variable of the snippet, which is printed without quotes."""


def _in_order(recipe: Recipe, seen: list[Recipe]) -> list[Recipe]:
    if isinstance(recipe, Step):
        for part in (recipe.source, recipe.settings.get("like")):
            if part is not None:
                _in_order(part, seen)
    if recipe not in seen:
        seen.append(recipe)
    return seen


def _python(value: Any) -> str:
    if isinstance(value, Call):
        keywords = (f"{name}={_python(item)}" for name, item in value.keywords.items())
        return f"{_python(value.function)}({', '.join([*map(_python, value.args), *keywords])})"
    if callable(value):
        return "np.load" if value is np.load else f"ni.{value.__name__}"
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    return value if isinstance(value, _Name) else repr(str(value) if isinstance(value, Path) else value)


def _expression(recipe: Recipe, names: dict[Recipe, _Name]) -> str:
    if isinstance(recipe, FromLayer):
        data = f"viewer.layers[{recipe.name!r}].data" + "[0]" * recipe.multiscale
        return f"ni.Volume({data}, {recipe.affine}, {recipe.kind!r})"
    if isinstance(recipe, FromFile):
        options = {**recipe.options, **({"kind": "labels"} if recipe.kind == "labels" else {})}
        return _python(Call(reorient, (Call(read, (recipe.path,), options),)))
    settings = {
        name: names[value] if name == "like" and value else value for name, value in recipe.settings.items()
    }
    return _python(call_for(recipe.command, names[recipe.source], settings))


def as_python(recipe: Recipe) -> str:
    """Code that leaves the layer's volume in `result`."""
    parts = _in_order(recipe, [])
    names = {
        part: _Name("result" if part is recipe else f"volume{place or ''}")
        for place, part in enumerate(parts)
    }
    lines = [f"{names[part]} = {_expression(part, names)}" for part in parts]
    if any(isinstance(part, FromLayer) for part in parts):
        lines.insert(0, "# For napari's console, where `viewer` is defined.")
    imports = ["import numpy as np"] * any("np.load(" in line for line in lines) + [
        "import napari_interp as ni"
    ]
    return "\n".join([*imports, "", *lines, ""])


def _words(name: str, value: Any) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if isinstance(value, str | Path):
        # Joined, so that a value that starts with a minus is not taken for a flag.
        yield from [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
        return
    yield flag
    for item in () if value is True else value if isinstance(value, tuple | list) else (value,):
        yield np.format_float_positional(item, trim="-") if isinstance(item, float) else str(item)


def _leaf(recipe: Recipe) -> FromFile | FromLayer:
    return _leaf(recipe.source) if isinstance(recipe, Step) else recipe


def _command(recipe: FromFile | Step, files: dict[Recipe, str], output: str) -> str:
    source, flags = recipe, {}
    command, leaf = "convert", _leaf(recipe)
    if isinstance(recipe, Step):
        command, source, settings = recipe.command, recipe.source, dict(recipe.settings)  # type: ignore[assignment]
        operation = settings.pop("operation", None)
        flags = changed(compared(operation) if operation else COMMANDS[command], settings)
        if operation:
            # With no setting of its own, the command would show its example instead.
            neutral: Any = {"warp": {"rotate": (0, 0, 0)}, "filter": {"name": "gaussian"}}.get(operation, {})
            given = {"grid", "kernel", "weights"} & set(flags)
            flags = {"operation": operation, **({} if given else neutral), **flags}
        if "like" in flags:
            flags["like"] = files[flags["like"]]
    if isinstance(source, FromFile):
        flags |= {
            {"spacing": "input_spacing"}.get(name, name): value for name, value in source.options.items()
        }
    flags |= {"labels": True} if leaf.kind == "labels" else {}
    flags["orientation"] = leaf.orientation if isinstance(leaf, FromLayer) else VIEWER_ORIENTATION
    first = str(source.path) if isinstance(source, FromFile) else files[source]
    words = [word for name, value in flags.items() for word in _words(name, value)]
    return shlex.join(["napari-interp", command, first, output, *words])


def as_command(recipe: Recipe) -> tuple[str, dict[str, str]]:
    """Shell commands, and the layers that must first be saved, with the file name that each is read from."""
    parts = _in_order(recipe, [])
    references = [part.settings.get("like") for part in parts if isinstance(part, Step)]
    files: dict[Recipe, str] = {}
    lines: list[str] = []
    unsaved: dict[str, str] = {}
    for place, part in enumerate(parts):
        is_sheet = isinstance(part, Step) and part.command == "compare"
        files[part] = (
            ("result.png" if is_sheet else "result.nii.gz") if part is recipe else f"step{place}.nii.gz"
        )
        if isinstance(part, FromLayer):
            files[part] = unsaved.setdefault(part.name, f"layer{place}.nii.gz")
        elif isinstance(part, Step) or part is recipe or (part.options and part in references):
            lines.append(_command(part, files, files[part]))
        else:
            files[part] = str(part.path)
    return " &&\n".join(lines), unsaved
