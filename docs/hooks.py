"""What MkDocs adds to the committed pages as it builds the site.

- The docstrings and the commands' flags, where a page has a marker for them.
- The how-to guides' navigation and gallery, from their index page.
- The changelog and the contributors' guide, which lie at the root of the repository.
"""

import argparse
import html
import importlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from napari_interp._cli.main import make_parser

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
ROOT_PAGES = ("CHANGELOG.md", "CONTRIBUTING.md")
GUIDES = "how-to/index.md"

GUIDE_LINK = re.compile(r"(?m)^- \[(.+)\]\((.+\.md)\)$")
LINK = re.compile(r"\[([^\]]+)\]\((?!\w+:)([^)#\s]+)(#[^)\s]*)?\)")


def own_names(module_name: str) -> list[str]:
    """A module's public names, without those that it only passes on from SciPy."""
    module = importlib.import_module(module_name)
    return [name for name in module.__all__ if not getattr(module, name).__module__.startswith("scipy")]


def docstrings(module_name: str) -> str:
    """mkdocstrings' directives for a module and each of its public names."""
    names = own_names(module_name)
    if module_name == "napari_interp":
        return "\n\n".join(f"::: {module_name}.{name}" for name in names)
    module = f"::: {module_name}\n    options: {{show_root_full_path: true}}"
    members = [f"::: {module_name}.{name}\n    options: {{heading_level: 3}}" for name in names]
    return "\n\n".join([module, *members])


def subcommands(parser: argparse.ArgumentParser) -> Iterator[tuple[argparse.ArgumentParser, str]]:
    """Each command that can be run, with its one-line summary. argparse has no public way to list them."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                child = action.choices[choice.dest]
                yield from list(subcommands(child)) or [(child, choice.help)]


def argument_row(action: argparse.Action) -> str:
    words = list(action.option_strings)
    if isinstance(action.metavar, tuple):
        words += action.metavar
    elif action.nargs != 0:
        words.append(action.metavar or action.dest.upper())
    if action.nargs in ("+", "*"):
        words.append("...")

    meaning = " ".join((action.help or "").split())
    if action.choices and not all(choice in meaning for choice in action.choices):
        meaning += f" One of: {', '.join(action.choices)}."
    meaning = html.escape(meaning, quote=False).replace("|", "\\|")
    return f"| `{' '.join(words)}` | {meaning} |"


def command_section(parser: argparse.ArgumentParser, summary: str) -> str:
    name = parser.prog.removeprefix("napari-interp ")
    lines = [f"## `{name}`", "", f"{summary[0].upper()}{summary[1:].rstrip('.')}.", ""]
    if examples := re.findall(r"(?m)^ *(napari-interp .*)$", parser.epilog or ""):
        lines += ["```sh", *examples, "```", ""]
    arguments = [action for action in parser._actions if action.dest != "help"]
    arguments.sort(key=lambda action: bool(action.option_strings))
    return "\n".join([*lines, "| Argument | Meaning |", "|---|---|", *map(argument_row, arguments)])


def commands() -> str:
    return "\n\n".join(command_section(*command) for command in subcommands(make_parser()))


def with_reference(markdown: str) -> str:
    markdown = re.sub(r"<!-- docstrings: (\S+) -->", lambda marker: docstrings(marker[1]), markdown)
    return re.sub("<!-- commands -->", lambda _: commands(), markdown)


def guide_card(link: re.Match) -> str:
    """A link to a guide, with that guide's first picture."""
    title, name = link.groups()
    picture = re.search(r"!\[.*?\]\((.+?)\)", (DOCS / "how-to" / name).read_text(encoding="utf-8"))[1]
    return f"- [![]({picture}) {title}]({name})"


def as_gallery(markdown: str) -> str:
    markdown = re.sub(r"(?m)(^- .*\n?)+", '<div class="grid cards" markdown>\n\n\\g<0>\n</div>\n', markdown)
    return GUIDE_LINK.sub(guide_card, markdown)


def with_site_links(markdown: str, page_name: str) -> str:
    """Links are written for the repository. On the site, the root's pages lie beside those of docs."""
    in_repository = ROOT if page_name in ROOT_PAGES else (DOCS / page_name).parent

    def moved(link: re.Match) -> str:
        text, name, anchor = link.groups("")
        target = (in_repository / name).resolve()
        if target.parent == ROOT and target.name in ROOT_PAGES:
            target = DOCS / target.name
        elif target.exists() and not target.is_relative_to(DOCS):
            return text  # The site does not hold the source.
        path = Path(os.path.relpath(target, (DOCS / page_name).parent))
        return f"[{text}]({path.as_posix()}{anchor})"

    return LINK.sub(moved, markdown)


def on_config(config):
    (guides,) = [entry["How-to guides"] for entry in config.nav if "How-to guides" in entry]
    for section in (DOCS / GUIDES).read_text(encoding="utf-8").split("\n## ")[1:]:
        heading = section.splitlines()[0]
        guides.append({heading: [f"how-to/{name}" for _, name in GUIDE_LINK.findall(section)]})


def on_files(files, config):
    # Imported here, so that the tests can use this module without MkDocs.
    from mkdocs.structure.files import File

    for name in ROOT_PAGES:
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))


def on_page_markdown(markdown, page, **_):
    markdown = with_reference(with_site_links(markdown, page.file.src_uri))
    return as_gallery(markdown) if page.file.src_uri == GUIDES else markdown
