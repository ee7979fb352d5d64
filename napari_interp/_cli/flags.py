"""Flags from the declared options, and settings from the parsed flags."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from napari_interp._recipes.options import Option
from napari_interp._spatial.volume import Volume


def add_flags(parser: Any, options: Mapping[str, Option]) -> None:
    for name, option in options.items():
        flag, text = "--" + name.replace("_", "-"), option.help.replace("Unset:", "Default:")
        if option.kind is bool:
            parser.add_argument(flag, action="store_true", default=None, help=text)
            continue
        if option.default not in (None, []):
            text += f" Default: {option.default[0] if option.count > 1 else option.default}."
        is_file = option.kind in (Path, Volume)
        parser.add_argument(
            flag,
            type=Path if is_file else option.kind,
            nargs="+" if option.count > 1 or option.default == [] else None,
            action="extend" if option.default == [] else "store",
            choices=option.choices or None,
            metavar="FILE"
            if is_file
            else "NAME"
            if option.choices
            else "TEXT"
            if option.kind is str
            else "N",
            help=text + (f" One of: {', '.join(option.choices)}." if option.choices else ""),
        )


def settings_from(args: argparse.Namespace, options: Mapping[str, Option]) -> dict[str, Any]:
    """The flags that were given."""
    settings = {name: value for name in options if (value := getattr(args, name)) is not None}
    for name, value in settings.items():
        if options[name].count > 1:
            # One angle or distance for all three axes is never what is meant.
            lengths = (3,) if name in ("rotate", "shift", "shear") else (1, 3)
            if len(value) not in lengths:
                wanted = "three numbers, for x, y and z" if len(lengths) == 1 else "one number or three"
                raise ValueError(f"--{name} got {len(value)}; give {wanted}")
            settings[name] = tuple(value) * (3 // len(value))
    return settings
