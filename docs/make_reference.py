"""Write the tables of docs/reference.md from the code: `python docs/make_reference.py`."""

import argparse
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import napari_interp
from napari_interp import ascend, functional, ndimage, testing
from napari_interp._cli.main import make_parser

PAGE = Path(__file__).with_name("reference.md")


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def _signature(item: Any) -> str:
    found = inspect.signature(item)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in found.parameters.values()]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def _names(module: ModuleType) -> Iterator[str]:
    yield from (f"### `{module.__name__}`", "", "| Name | What it does |", "|---|---|")
    for name in module.__all__:
        item = getattr(module, name)
        yield _row(f"`{name}{_signature(item)}`", inspect.cleandoc(item.__doc__).split("\n\n")[0])
    yield ""


def _commands(parser: argparse.ArgumentParser) -> Iterator[tuple[argparse.ArgumentParser, str]]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                child = action.choices[choice.dest]
                yield from list(_commands(child)) or [(child, choice.help or "")]


def _spelling(action: argparse.Action) -> str:
    names = action.metavar if isinstance(action.metavar, tuple) else [action.metavar or action.dest.upper()]
    value = "" if action.nargs == 0 else " ".join(names)
    if action.nargs in ("+", "*"):
        value += " ..."
    return " ".join([*action.option_strings, value]).strip()


def _flags() -> Iterator[str]:
    described: dict[tuple[str, str], str] = {}
    for parser, summary in _commands(make_parser()):
        command = parser.prog.removeprefix("napari-interp ")
        rows, shared = [], dict[str, list[str]]()
        for action in parser._actions[1:]:  # the first is --help
            spelling, text = _spelling(action), action.help or ""
            if action.choices and not all(choice in text for choice in action.choices):
                text += f" One of: {', '.join(action.choices)}."
            if (first := described.setdefault((spelling, text), command)) == command:
                rows.append(_row(f"`{spelling}`", text))
            else:
                shared.setdefault(first, []).append(f"`{spelling.split()[0]}`")
        rows += [_row(", ".join(names), f"As for `{first}`.") for first, names in shared.items()]
        sentence = f"{summary[0].upper()}{summary[1:].rstrip('.')}."
        yield from (f"### `{command}`", "", sentence, "", "| Argument | Meaning |", "|---|---|", *rows, "")


def current_page() -> str:
    """The page, with what lies between each pair of markers made anew."""
    page = PAGE.read_text(encoding="utf-8")
    modules = napari_interp, functional, ndimage, testing, ascend
    names = [line for module in modules for line in _names(module)]
    for part, lines in {"names": names, "flags": list(_flags())}.items():
        start, end = f"<!-- {part}: written by make_reference.py -->", f"<!-- end of {part} -->"
        before, after = re.split(f"{start}.*{end}", page, flags=re.DOTALL)
        page = "\n".join([before + start, "", *lines, end + after])
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
