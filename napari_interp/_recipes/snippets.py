"""A recipe as Python and as shell commands. Users' text is always quoted."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._recipes.options import SAMPLING, flag_of
from napari_interp._recipes.shells import on_windows, script
from napari_interp._recipes.steps import FromFile, FromLayer, Recipe, Step, order_of, parts_of
from napari_interp._recipes.typed import parse_array
from napari_interp._spatial.interpolations import DEFAULT_INTERPOLATION
from napari_interp._spatial.orientation import VIEWER_ORIENTATION, reorient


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


def _is_sheet(recipe: Recipe) -> bool:
    return isinstance(recipe, Step) and recipe.operation.name == "compare"


def _expression(recipe: Recipe, variables: dict[Recipe, _Code]) -> str:
    if isinstance(recipe, FromLayer):
        data = f"viewer.layers[{recipe.name!r}].data{'[0]' if recipe.multiscale else ''}"
        described = f", description={dict(recipe.description)!r}" if recipe.description else ""
        return f"ni.Volume({data}, {recipe.affine}, {recipe.kind!r}{described})"
    return recipe.call(_writing) if isinstance(recipe, FromFile) else recipe.call(_writing, variables.get)


def _registration_of(recipe: Recipe) -> Hashable:
    """Return what the steps of a scan and its mask have in common if they share a registration, or None."""
    if not (isinstance(recipe, Step) and recipe.operation.registers):
        return None
    settings = recipe.settings
    plain = [
        (name, repr(settings[name]))
        for name in sorted(settings.keys() - {*SAMPLING, *recipe.references, "found"})
    ]
    # Tracing makes copies of recipes, but not of the transform.
    return settings.get("found") or (recipe.followed or recipe.source, settings["fixed"]), *plain


def _lines(parts: list[Recipe], variables: dict[Recipe, _Code]) -> Iterator[str]:
    """Yield a line for each part, and before that one for each registration."""
    transforms: dict[Hashable, _Code] = {}
    for part in parts:
        written = part
        if isinstance(part, Step) and (registration := _registration_of(part)):
            if registration not in transforms:
                transforms[registration] = _Code(f"transform{len(transforms) or ''}")
                yield f"{transforms[registration]} = {part.search(_writing, variables.get)}"
            written = part.with_found(transforms[registration])
        yield f"{variables[part]} = {_expression(written, variables)}"


def as_python(*results: Recipe, stored: str | None = None) -> str:
    """Code that leaves the first recipe's volume in `result`, and that of a second one in `mask`.

    Their axes are turned to the order `stored` at the end.
    """
    parts = parts_of(*results)
    variables = {part: _Code(f"volume{place or ''}") for place, part in enumerate(parts)}
    variables.update(zip(results, (_Code("result"), _Code("mask"))))
    lines = list(_lines(parts, variables))
    lines += [
        f"{variables[result]} = {_writing(reorient, variables[result], stored)}"
        for result in results
        if stored not in (None, order_of(result)) and not _is_sheet(result)
    ]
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
    if (name == "kernel" or "matrix" in name) and on_windows():
        # There a command cannot go on over several lines.
        value = str(parse_array(value, name).tolist())
    if isinstance(value, str) and value.startswith("-"):
        # The value is joined to its flag, so that it is not taken for another.
        return [f"{flag_of(name)}={value}"]
    return [flag_of(name), *map(_word, value if isinstance(value, tuple | list) else [value])]


def _reading_flags(source: Recipe) -> dict[str, Any]:
    """The flags that read a user's file as the layer was read. The files that we write state their kind."""
    if not isinstance(source, FromFile):
        return {}
    flags = {"input_spacing" if name == "spacing" else name: value for name, value in source.options.items()}
    return flags if source.kind == "auto" else flags | {source.kind: True}


def _is_read_apart(source: Recipe, step: Step) -> bool:
    """Whether a file must be converted first, since --input-spacing would reach the step's other files."""
    return isinstance(source, FromFile) and bool(source.options.get("spacing") and step.references)


def _order_flags(
    recipe: Recipe, orders: dict[Recipe, str | None], is_converted: bool, mask: Step | None
) -> dict[str, str | None]:
    """The flags that turn a command's inputs to the order in which it works, and its output to `orders`'."""
    source, references = recipe, []
    if isinstance(recipe, Step):
        source = recipe.source
        references = [*recipe.references.values(), *([mask.source] if mask else [])]
    working, written = order_of(source), orders[recipe]
    if isinstance(recipe, Step) and recipe.orientation:
        working = recipe.orientation
    if _is_sheet(recipe):
        return {"orientation": None if working == VIEWER_ORIENTATION else working}
    # A file that is read in this very command has its own order, whatever it is converted to.
    of_source = source.stored if isinstance(source, FromFile) and not is_converted else orders[source]
    given = [of_source if part is source else orders[part] for part in (source, *references)]
    flags = {"orientation": working if set(given) != {working} else None}
    if written != working:
        flags["output_orientation"] = "stored" if written == of_source else written
    return flags


def _command(
    recipe: Recipe, files: dict[Recipe, Path], orders: dict[Recipe, str | None], mask: Step | None = None
) -> list[str]:
    """Return the command that makes a recipe's file, and that of a `mask` which follows its registration."""
    command, source, flags, is_converted = "convert", recipe, {}, False
    if isinstance(recipe, Step):
        command, source = recipe.operation.name, recipe.source
        is_converted = _is_read_apart(source, recipe)
        flags = recipe.operation.stated(recipe.settings)
        flags |= {name: files[reference] for name, reference in recipe.references.items()}
    more = ({} if is_converted else _reading_flags(source)) | _order_flags(recipe, orders, is_converted, mask)
    if mask:
        edges = mask.settings.get("interpolation", "auto")
        is_usual = edges in ("auto", DEFAULT_INTERPOLATION["labels"])
        more |= {"mask": [files[mask.source], files[mask]], "mask_interpolation": None if is_usual else edges}
    fixed = [_word(flags.pop("fixed"))] if _registration_of(recipe) else []
    flags |= {name: value for name, value in more.items() if value}
    given = source.path if isinstance(source, FromFile) and not is_converted else files[source]
    words = [word for name, value in flags.items() for word in _words(name, value)]
    return ["napari-interp", command, *fixed, _word(given), _word(files[recipe]), *words]


def _scan_followed_by(mask: Step, steps: list[Step]) -> Step:
    """Return the step of the scan whose registration a mask follows. If `steps` lack it, it is made."""
    for step in steps:
        if not step.followed and _registration_of(step) == _registration_of(mask):
            return step
    settings = {name: value for name, value in mask.settings.items() if name not in (*SAMPLING, "moving")}
    return replace(mask, source=mask.settings["moving"], settings=settings)


def as_command(*results: Recipe, stored: str | None = None) -> tuple[str, dict[str, str]]:
    """Shell commands, and the layers that must first be saved, with the file name that each is read from.

    The results are written with their axes in the order `stored`.
    """
    parts = parts_of(*results)
    steps = [part for part in parts if isinstance(part, Step)]
    # One command registers a scan and carries its mask, so it must wait for the inputs of both.
    scans: dict[Step, Step] = {}
    for mask in (step for step in steps if step.followed):
        scans[mask] = _scan_followed_by(mask, [step for step in steps if step not in scans.values()])
    inputs = {mask: (scan.source, *scan.references.values(), mask, scan) for mask, scan in scans.items()}
    parts = parts_of(*(part for needed in inputs.values() for part in needed), *results)
    # A flag such as --like has no flags for reading, so a reference that needs them is converted first.
    references = [one for step in steps if not step.followed for one in step.references.values()]
    references += [one for mask, scan in scans.items() for one in (mask.source, *scan.references.values())]
    converted: list[Recipe] = [file for file in references if isinstance(file, FromFile) and file.options]
    converted += [step.source for step in steps if _is_read_apart(step.source, step)]
    first = Path("result.png" if _is_sheet(results[0]) else "result.nii.gz")
    files = {part: Path(f"step{place}.nii.gz") for place, part in enumerate(parts)}
    files.update(zip(results, (first, Path("result_mask.nii.gz"))))
    # The order of the axes in each of those files, where it is known.
    orders = {part: stored if stored and part in results else order_of(part) for part in parts}
    commands: list[list[str]] = []
    unsaved: dict[str, str] = {}
    for place, part in enumerate(parts):
        if isinstance(part, FromLayer):
            files[part] = Path(unsaved.setdefault(part.name, f"layer{place}.nii.gz"))
            orders[part] = part.stored or part.orientation
        elif isinstance(part, Step) and part in scans:
            commands.append(_command(scans[part], files, orders, part))
        elif part in scans.values():
            continue
        elif isinstance(part, Step) or part in results or part in converted:
            commands.append(_command(part, files, orders))
        else:
            files[part], orders[part] = part.path, part.stored
    return script(commands), unsaved
