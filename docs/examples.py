"""Find and run the examples of a page. The tests and the pictures both use this.

A `python` block is run, and so is each `napari-interp` line of an `sh` block. Such a line must succeed,
unless it ends in "# exits with 1". A `text` block with the title "Output" shows what the block before it
prints, with "..." for whatever is left out. What must not run goes in a plain `text` block.
"""

import io
import re
import shlex
import shutil
import warnings
from contextlib import chdir, redirect_stdout
from pathlib import Path

from napari_interp._cli.main import main, make_parser

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(r"^ *```([^\n]*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
OUTPUT = 'text title="Output"'


def blocks(page: Path) -> list[tuple[str, str]]:
    """The language and the text of each fenced block, in page order."""
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def commands(script: str) -> list[str]:
    lines = script.replace("\\\n", " ").splitlines()
    return [line for line in lines if line.split()[:1] == ["napari-interp"]]


def run_command(line: str) -> None:
    words = shlex.split(line, comments=True)[1:]
    if words[:1] in ([], ["view"], ["bench"]):
        # These open a window or take minutes, so only their arguments are checked.
        make_parser().parse_args(words)
    else:
        expected = 1 if line.endswith("# exits with 1") else 0
        assert main(words) == expected, line


def check_output(shown: str, printed: str) -> None:
    pieces = [re.escape(" ".join(piece.split())) for piece in shown.split("...")]
    assert re.fullmatch(".*".join(pieces), " ".join(printed.split())), f"The example printed:\n{printed}"


def run_python(text: str, name: str, variables: dict) -> None:
    """A comment "# warns: WORDS" says that the block gives a warning with those words."""
    with warnings.catch_warnings(record=True) as given:
        if expected := re.search(r"# warns: (.+)", text):
            warnings.filterwarnings("always", f".*{re.escape(expected[1])}")
        exec(compile(text, name, "exec"), variables)
    assert given or not expected, f"{name} gave no warning"


def run_page(page: Path, folder: Path) -> dict:
    """Run a page's examples in `folder`, beside a copy of the sample data, and return their variables."""
    shutil.copytree(DOCS.parent / "sample_data", folder / "sample_data")
    variables: dict = {}
    printed = io.StringIO()
    for language, text in blocks(page):
        if language == OUTPUT:
            check_output(text, printed.getvalue())
        with chdir(folder), redirect_stdout(io.StringIO()) as printed:
            if language == "python":
                run_python(text, f"{page.name}, an example", variables)
            elif language == "sh":
                for line in commands(text):
                    run_command(line)
    return variables
