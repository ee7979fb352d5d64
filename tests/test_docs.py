"""The manual's examples run and print what it shows, its links lead somewhere, and its reference is whole.

docs/examples.py says which blocks are run.
"""

import re
import runpy
from pathlib import Path

import pytest

import napari_interp as ni
from napari_interp._cli.main import make_parser
from tests.names import own_names

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
GUIDES = sorted(set(DOCS.glob("how-to/*.md")) - {DOCS / "how-to/index.md"})

EXAMPLES = runpy.run_path(str(DOCS / "examples.py"))
HOOKS = runpy.run_path(str(DOCS / "hooks.py"))
blocks = EXAMPLES["blocks"]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.relative_to(ROOT).as_posix() for page in pages])


def languages(page):
    return [language for language, _ in blocks(page)]


def has_examples(page):
    return not {"python", "sh"}.isdisjoint(languages(page))


def prose(page):
    return EXAMPLES["BLOCK"].sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def built_reference():
    """The reference's pages, with what the site's build adds to them."""
    return "\n".join(HOOKS["with_reference"](prose(page)) for page in DOCS.glob("reference/*.md"))


def test_examples_are_found():
    found = [language for page in PAGES for language in languages(page)]
    assert found.count("python") >= 35 and found.count("sh") >= 20 and found.count(EXAMPLES["OUTPUT"]) >= 30
    assert len(GUIDES) >= 25


@each([page for page in PAGES if has_examples(page)])
def test_examples_run_and_print_what_is_shown(page, tmp_path):
    if "import torch" in page.read_text(encoding="utf-8"):
        pytest.importorskip("torch")
    EXAMPLES["run_page"](page, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        '```python\nprint(1, 2)\n```\n```text title="Output"\n1 ... 3\n```',
        "```sh\nnapari-interp info missing.nii\n```",
    ],
    ids=["output", "command"],
)
def test_a_wrong_example_fails(text, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(text, encoding="utf-8")
    with pytest.raises(AssertionError):
        EXAMPLES["run_page"](page, tmp_path)


def test_links_and_pictures_exist():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_every_picture_is_shown():
    shown = {name for page in PAGES for name in re.findall(r"images/([\w-]+\.png)\)", prose(page))}
    assert {picture.name for picture in DOCS.glob("images/*")} == shown


@each(GUIDES)
def test_a_guide_answers_one_question_with_an_example_and_a_picture(page):
    question = prose(page).splitlines()[0].removeprefix("# ")
    assert question.endswith("?")
    assert f"- [{question}]({page.name})" in prose(DOCS / "how-to/index.md")
    assert has_examples(page)
    assert re.search(r"!\[.+\]\(\.\./images/.+\.png\)", prose(page))


def test_every_public_name_is_in_the_reference():
    modules = ni, ni.functional, ni.ndimage, ni.testing, ni.ascend
    public = {f"{module.__name__}.{name}" for module in modules for name in own_names(module)}
    assert public <= set(re.findall(r"(?m)^::: (\S+)", built_reference()))


def test_every_command_and_flag_is_in_the_reference():
    sections = dict(re.findall(r"(?ms)^## `(.+?)`$(.*?)(?=^#|\Z)", built_reference()))
    in_help = re.findall(r"(?m)^    (\w+)", make_parser().format_help())
    assert "resample" in in_help and {name.split()[0] for name in sections} == set(in_help)
    for parser, _ in HOOKS["subcommands"](make_parser()):
        section = sections[parser.prog.removeprefix("napari-interp ")]
        flags = set(re.findall(r"(?m)^  (--[\w-]+)", parser.format_help()))
        assert flags == set(re.findall(r"(?m)^\| `(--[\w-]+)", section)), parser.prog


def test_every_widget_is_in_the_reference():
    manifest = (ROOT / "napari_interp/napari.yaml").read_text(encoding="utf-8")
    widgets = re.findall(r"display_name: (.+)}", manifest.partition("  widgets:")[2])
    assert len(widgets) >= 12
    assert set(widgets) <= set(re.findall(r"(?m)^## (.+)", prose(DOCS / "reference/widgets.md")))
