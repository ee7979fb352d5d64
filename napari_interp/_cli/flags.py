"""Commands, their flags from the declared options, and settings from the parsed flags."""

import argparse
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, get_args

from napari_interp._recipes.options import Option, flag_of
from napari_interp._recipes.steps import FromFile
from napari_interp._spatial.interpolation import Interpolation
from napari_interp._spatial.volume import Volume


def path_argument(text: str) -> Path:
    # An unset shell variable would otherwise mean the current folder.
    if not text:
        raise argparse.ArgumentTypeError("the file name is empty")
    return Path(text).expanduser()


def add_command(commands: Any, name: str, summary: str, *examples: str, description: str = "") -> Any:
    """Each example is the words that follow the command's name."""
    sentence = f"{summary[0].upper()}{summary[1:]}."
    parser = commands.add_parser(name, help=summary, description=description or sentence)
    parser.epilog = "\n  ".join(["examples:", *(f"{parser.prog} {words}".rstrip() for words in examples)])
    return parser


def _help(option: Option) -> str:
    default = option.unset if option.default is None else str(option.default)
    choices = f" One of: {', '.join(option.choices)}." if option.choices else ""
    return option.help + choices + (f" Default: {default}." if default else "")


def add_flags(parser: Any, options: Mapping[str, Option]) -> None:
    """Their values are checked by the step that they go into, so errors read as they do in Python."""
    for name, option in options.items():
        if option.kind is bool:
            parser.add_argument(flag_of(name), action="store_true", default=None, help=option.help)
            continue
        metavar = {Path: "FILE", Volume: "FILE", str: "TEXT"}.get(option.kind, "N")
        parser.add_argument(
            flag_of(name),
            type=path_argument if metavar == "FILE" else option.kind,
            nargs="+" if option.count > 1 or option.repeats else None,
            action="extend" if option.repeats else "store",
            metavar="NAME" if option.choices else metavar,
            help=_help(option),
        )


def with_names_joined(words: Sequence[str]) -> list[str]:
    """Turn `--interpolation a b c` into `--interpolation a,b,c`.

    A flag that took any number of words would swallow the file names that may follow a single name.
    """
    joined = list(words)
    for place in reversed(range(len(joined))):
        names = list(takewhile(get_args(Interpolation).__contains__, joined[place + 1 : place + 4]))
        # Two names are a mistake, which the step will name, unless the second is the input.
        is_list = len(names) == 3 or (len(names) == 2 and not Path(names[1]).exists())
        if joined[place] == "--interpolation" and is_list:
            joined[place + 1 : place + 1 + len(names)] = [",".join(names)]
    return joined


def settings_from(args: argparse.Namespace, options: Mapping[str, Option]) -> dict[str, Any]:
    """The flags that were given."""
    settings = {}
    for name, option in options.items():
        value = getattr(args, name)
        if value is None:
            continue
        if option.kind is Volume:
            value = FromFile(value, "labels" if option.is_mask else "image", {}, args.orientation)
        elif option.count > 1:
            value = value[0] if option.count == 3 and len(value) == 1 else tuple(value)
        elif option.choices and "," in value:
            value = tuple(value.split(","))
        settings[name] = value
    return settings
