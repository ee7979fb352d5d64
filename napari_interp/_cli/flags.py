"""Flags from the declared options, and settings from the parsed flags."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from napari_interp._recipes.options import Option, flag_of
from napari_interp._spatial.volume import Volume

_NEED_THREE = ("rotate", "shift", "shear")
"""One angle or distance for all three axes is never what is meant."""


def path_argument(text: str) -> Path:
    # An unset shell variable would otherwise mean the current folder.
    if not text:
        raise argparse.ArgumentTypeError("the file name is empty")
    return Path(text).expanduser()


def _help(option: Option) -> str:
    text, _, default = option.help.partition(" Unset: ")
    if option.default not in (None, []):
        default = f"{option.default[0] if option.count > 1 else option.default}."
    choices = f" One of: {', '.join(option.choices)}." if option.choices else ""
    return text + choices + (f" Default: {default}" if default else "")


def add_flags(parser: Any, options: Mapping[str, Option]) -> None:
    for name, option in options.items():
        if option.kind is bool:
            parser.add_argument(flag_of(name), action="store_true", default=None, help=option.help)
            continue
        is_file, repeats = option.kind in (Path, Volume), option.default == []
        text = "NAME" if option.choices else "TEXT"
        parser.add_argument(
            flag_of(name),
            type=path_argument if is_file else option.kind,
            nargs="+" if option.count > 1 or repeats else None,
            action="extend" if repeats else "store",
            choices=option.choices or None,
            metavar="FILE" if is_file else text if option.kind is str else "N",
            help=_help(option),
        )


def _triple(name: str, values: list[Any]) -> tuple[Any, ...]:
    if len(values) == 3 or (len(values) == 1 and name not in _NEED_THREE):
        return tuple(values) * (3 // len(values))
    wanted = "three numbers, for x, y and z" if name in _NEED_THREE else "one number or three"
    raise ValueError(f"{flag_of(name)} is {' '.join(map(str, values))}; give {wanted}")


def settings_from(args: argparse.Namespace, options: Mapping[str, Option]) -> dict[str, Any]:
    """The flags that were given."""
    return {
        name: _triple(name, value) if option.count > 1 else value
        for name, option in options.items()
        if (value := getattr(args, name)) is not None
    }
