"""A step's settings as JSON values, and back. Nothing in a file is taken on trust."""

import math
import os
from pathlib import Path
from typing import Any

from napari_interp._recipes.options import Option, Settings
from napari_interp._recipes.steps import FromFile
from napari_interp._spatial.orientation import patient_axes
from napari_interp._spatial.volume import Volume

CASE_MASK, INPUT_MASK, CASE_INPUT = "mask", "input_mask", "input"
"""A saved step can name the case's mask as it is by then, that mask as it was read, or its scan as read."""
FIRST_SCAN, FIRST_VISIT = "first_scan", "first_visit"
"""A saved step can register onto the case's own first scan, or onto that of the patient's first visit."""
FSL_IMAGES = ("moving", "fixed")
"""The settings of a warp that are files, but can be CASE_INPUT too."""

_NOT_FINITE = ("nan", "inf", "-inf")
"""The texts for the numbers that JSON lacks. A fill can be any of them."""
_WANTED = {bool: "true or false", int: "whole numbers", float: "numbers", str: "text", Path: "a file's name"}


def fsl_images(settings: Settings) -> list[str]:
    """Return which of FSL's images a step is given. In a registration, the same names mean volumes."""
    return [name for name in FSL_IMAGES if isinstance(settings.get(name), Path)]


def plain(value: Any, folder: Path) -> Any:
    """Return a setting as JSON holds it. `folder` is the recipe's, with no link in its path."""
    if isinstance(value, list | tuple):
        return [plain(item, folder) for item in value]
    if isinstance(value, FromFile):
        more = {"series": value.options.get("series"), "orientation": value.orientation}
        return {"file": plain(value.path, folder)} | {key: item for key, item in more.items() if item}
    if isinstance(value, Path):
        return _named_from(folder, value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _named_from(folder: Path, file: Path) -> str:
    """Name a file by the shortest way from a folder. The folders above both may name a user or a patient."""
    # A link keeps its own name, unless ".." after it would lead somewhere else.
    spellings = Path(os.path.normpath(file.absolute())), file.resolve()
    paths = [path for path in spellings if path.resolve() == file.resolve()]
    near = [path for path in paths if path.parts[:2] == folder.parts[:2] or path.is_relative_to(folder)]
    names = [Path(os.path.relpath(path, folder)) for path in near] or paths
    name = min(names, key=lambda name: len(name.parts)).as_posix()
    return f"./{name}" if name == CASE_INPUT else name


def checked_keys(entry: Any, what: str, needed: tuple[str, ...], optional: tuple[str, ...]) -> dict[str, Any]:
    """Return a JSON object without its nulls, once it has no key too few or too many."""
    if not isinstance(entry, dict):
        raise ValueError(f"{what} is {str(entry)[:60]}; give names and their values between {{ and }}")
    if unknown := [key for key in entry if key not in (*needed, *optional)]:
        raise ValueError(
            f"{what} has no place for {unknown[0][:60]!r}; it takes {', '.join((*needed, *optional))}"
        )
    if missing := [key for key in needed if entry.get(key) is None]:
        raise ValueError(f"{what} needs {missing[0]!r}, which is missing")
    return {key: value for key, value in entry.items() if value is not None}


def setting(name: str, option: Option, value: Any, folder: Path) -> Any:
    """Return what a step takes for a stored value."""
    if option.kind is Volume:
        return _reference(name, option, value, folder)
    if option.is_internal:
        # It is a transform, which a scene can hold and JSON cannot.
        if not callable(value):
            raise ValueError(f"{name} is worked out for each case; leave it out")
        return value
    if name in FSL_IMAGES and value == CASE_INPUT:
        return CASE_INPUT
    if option.repeats:
        return [_one(name, option, item, folder) for item in (value if isinstance(value, list) else [value])]
    if isinstance(value, list) and (option.count > 1 or option.per_axis):
        return tuple(_one(name, option, item, folder) for item in value)
    if option.count > 3:
        raise ValueError(f"{name} is {value!r}; give a list of {option.count} numbers")
    return _one(name, option, value, folder)


def _one(name: str, option: Option, value: Any, folder: Path) -> Any:
    if option.kind is float and (type(value) is int or value in _NOT_FINITE):
        return float(value)
    if option.kind is Path and isinstance(value, str) and value:
        return folder / value
    if type(value) is not option.kind:
        raise ValueError(f"{name} holds {str(value)[:60]!r}; give {_WANTED[option.kind]}")
    return value


def _reference(name: str, option: Option, value: Any, folder: Path) -> str | FromFile:
    own = CASE_MASK if option.is_mask else CASE_INPUT
    if value == own or (option.is_mask and value == INPUT_MASK):
        return FIRST_SCAN if option.is_compared else str(value)
    if option.is_compared and value in (FIRST_SCAN, FIRST_VISIT):
        return str(value)
    if not isinstance(value, dict):
        roles = f'"{FIRST_SCAN}", "{FIRST_VISIT}"' if option.is_compared else f'"{own}" for each case\'s own'
        raise ValueError(f'{name} is {str(value)[:60]!r}; give {roles}, or {{"file": NAME}}')
    entry = checked_keys(value, name, ("file",), ("series", "orientation"))
    if "orientation" in entry:
        patient_axes("orientation", entry["orientation"])
    path = _one("file", Option("", Path), entry["file"], folder)
    options = {"series": str(entry["series"])} if "series" in entry else {}
    return FromFile(path, "labels" if option.is_mask else "auto", options, entry.get("orientation"))
