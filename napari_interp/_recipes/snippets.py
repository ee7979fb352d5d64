"""A recipe as Python and as shell commands. Users' text is always quoted."""

import math
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._recipes.options import flag_of
from napari_interp._recipes.steps import FromFile, FromLayer, Recipe, Step, parts_of


class _Code(str):
    """Python source, which is printed without quotes."""


def _writing(function: Any, *args: Any, **keywords: Any) -> _Code:
    """Write a call as code, in place of making it."""
    arguments = [*map(_python, args), *(f"{name}={_python(value)}" for name, value in keywords.items())]
    return _Code(f"{_python(function)}({', '.join(arguments)})")


def _python(value: Any) -> str:
    if callable(value):
        return "np.load" if value is np.load else f"ni.{value.__name__}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(_python, value))
        return f"({items})" if isinstance(value, tuple) and len(value) > 1 else f"[{items}]"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return value if isinstance(value, _Code) else repr(str(value) if isinstance(value, Path) else value)


def _expression(recipe: Recipe, variables: dict[Recipe, _Code]) -> str:
    if isinstance(recipe, FromLayer):
        level = "[0]" if recipe.multiscale else ""
        return f"ni.Volume(viewer.layers[{recipe.name!r}].data{level}, {recipe.affine}, {recipe.kind!r})"
    return recipe.call(_writing) if isinstance(recipe, FromFile) else recipe.call(_writing, variables.get)


def as_python(*results: Recipe) -> str:
    """Code that leaves the first recipe's volume in `result`, and that of a second one in `mask`."""
    parts = parts_of(*results)
    variables = {part: _Code(f"volume{place or ''}") for place, part in enumerate(parts)}
    variables.update(zip(results, (_Code("result"), _Code("mask"))))
    lines = [f"{variables[part]} = {_expression(part, variables)}" for part in parts]
    if any(isinstance(part, FromLayer) for part in parts):
        lines.insert(0, "# For napari's console, where `viewer` is defined.")
    numpy = ["import numpy as np"] if any("np.load(" in line for line in lines) else []
    return "\n".join([*numpy, "import napari_interp as ni", "", *lines, ""])


def _word(value: Any) -> str:
    if isinstance(value, Path) and str(value).startswith("-"):
        return f"./{value}"
    return np.format_float_positional(value, trim="-") if isinstance(value, float) else str(value)


def _words(name: str, value: Any) -> list[str]:
    if value is True:
        return [flag_of(name)]
    if isinstance(value, str) and value.startswith("-"):
        # It is joined to its flag, so that it is not taken for another.
        return [f"{flag_of(name)}={value}"]
    return [flag_of(name), *map(_word, value if isinstance(value, tuple | list) else [value])]


def _reading_flags(source: Recipe) -> dict[str, Any]:
    options = source.options if isinstance(source, FromFile) else {}
    flags = {"input_spacing" if name == "spacing" else name: value for name, value in options.items()}
    while isinstance(source, Step):
        source = source.source
    flags |= {"labels": source.kind == "labels", "orientation": source.orientation}
    return {name: value for name, value in flags.items() if value}


def _command(recipe: Recipe, files: dict[Recipe, Path]) -> str:
    command, source, flags = "convert", recipe, {}
    if isinstance(recipe, Step):
        command, source = recipe.operation.name, recipe.source
        flags = recipe.operation.changed(recipe.settings)
        flags |= {name: files[reference] for name, reference in recipe.references.items()}
    paths = source.path if isinstance(source, FromFile) else files[source], files[recipe]
    words = [word for name, value in (flags | _reading_flags(source)).items() for word in _words(name, value)]
    return shlex.join(["napari-interp", command, *map(_word, paths), *words])


def as_command(*results: Recipe) -> tuple[str, dict[str, str]]:
    """Shell commands, and the layers that must first be saved, with the file name that each is read from."""
    parts = parts_of(*results)
    steps = [part for part in parts if isinstance(part, Step)]
    references = [reference for step in steps for reference in step.references.values()]
    is_sheet = any(step.operation.name == "compare" for step in steps)
    files = {part: Path(f"step{place}.nii.gz") for place, part in enumerate(parts)}
    files.update(
        zip(results, (Path("result.png" if is_sheet else "result.nii.gz"), Path("result_mask.nii.gz")))
    )
    lines: list[str] = []
    unsaved: dict[str, str] = {}
    for place, part in enumerate(parts):
        if isinstance(part, FromLayer):
            files[part] = Path(unsaved.setdefault(part.name, f"layer{place}.nii.gz"))
        # A flag such as --like has no flags for reading, so a reference that needs them is converted first.
        elif isinstance(part, Step) or part in results or (part.options and part in references):
            lines.append(_command(part, files))
        else:
            files[part] = part.path
    return " &&\n".join(lines), unsaved
