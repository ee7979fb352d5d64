"""Commands, their flags from the declared options, and settings from the parsed flags."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from napari_interp._recipes.options import Option, flag_of
from napari_interp._recipes.steps import FromFile
from napari_interp._spatial.volume import Volume


def path_argument(text: str) -> Path:
    # An unset shell variable would otherwise mean the current folder.
    if not text:
        raise argparse.ArgumentTypeError("the file name is empty")
    return Path(text).expanduser()


def names_argument(text: str) -> str | tuple[str, ...]:
    """Return one interpolation, or one for each axis. Several arrive joined by commas."""
    return tuple(text.split(",")) if "," in text else text


def add_command(commands: Any, name: str, summary: str, *examples: str, description: str = "") -> Any:
    """Add a command, and return its parser. Each example is the words that follow the command's name."""
    sentence = f"{summary[0].upper()}{summary[1:]}."
    parser = commands.add_parser(name, help=summary, description=description or sentence)
    parser.epilog = "\n  ".join(["examples:", *(f"{parser.prog} {words}".rstrip() for words in examples)])
    return parser


def add_path(parser: Any, name: str, metavar: str | tuple[str, ...], help: str, **more: Any) -> None:
    """Add an argument or a flag that takes files or folders."""
    parser.add_argument(name, type=path_argument, metavar=metavar, help=help, **more)


def _help(option: Option) -> str:
    default = option.unset if option.default is None else str(option.default)
    choices = f" One of: {', '.join(option.choices)}." if option.choices else ""
    return option.help + choices + (f" Default: {default}." if default else "")


def add_flags(parser: Any, options: Mapping[str, Option]) -> None:
    """Add a flag for each option. The step checks the values, so errors read as they do in Python."""
    for name, option in options.items():
        if option.kind is bool:
            parser.add_argument(flag_of(name), action="store_true", default=None, help=option.help)
            continue
        metavar = {Path: "FILE", Volume: "FILE", str: "TEXT"}.get(option.kind, "N")
        kind = names_argument if name == "interpolation" else option.kind
        parser.add_argument(
            flag_of(name),
            type=path_argument if metavar == "FILE" else kind,
            nargs="+" if option.count > 1 or option.repeats else None,
            action="extend" if option.repeats else "store",
            metavar="NAME" if option.choices else metavar,
            help=_help(option),
        )


def settings_from(args: argparse.Namespace, options: Mapping[str, Option]) -> dict[str, Any]:
    """Return the settings for the flags that were given."""
    settings = {}
    for name, option in options.items():
        value = getattr(args, name)
        if value is None:
            continue
        if option.kind is Volume:
            value = FromFile(value, "labels" if option.is_mask else "auto", {}, args.orientation)
        elif option.count > 1:
            value = value[0] if option.count == 3 and len(value) == 1 else tuple(value)
        settings[name] = value
    return settings
