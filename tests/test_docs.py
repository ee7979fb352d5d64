"""The manual's examples run, its links lead somewhere, and its reference is current.

What must not run, or is shown failing, goes in a text block.
"""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from napari_interp._cli.main import main, make_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def examples(page):
    """Python as text and commands as lists of words, in page order."""
    for language, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield body
        elif language == "sh":
            for line in body.replace("\\\n", " ").splitlines():
                if line.split()[:1] == ["napari-interp"]:
                    yield shlex.split(line, comments=True)[1:]


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_examples_are_found():
    kinds = [type(example) for page in PAGES for example in examples(page)]
    assert kinds.count(str) >= 10 and kinds.count(list) >= 10


@pytest.mark.parametrize("page", [page for page in PAGES if list(examples(page))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    scope = {}
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example, f"{page.name}, an example", "exec"), scope)
        elif example[:1] in ([], ["view"], ["bench"]):
            make_parser().parse_args(example)
        else:
            assert main(example) == 0, capsys.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_images_exist(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    written = script["PAGE"].read_text(encoding="utf-8")
    assert written == script["current_page"](), "run python docs/make_reference.py"
