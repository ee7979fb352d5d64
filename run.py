"""Install everything into .venv, then run it.

python run.py              open the viewer on Compare modes
python run.py test [...]   run the tests; further words go to pytest
python run.py docs         build the manual as a site, in the folder site
python run.py install      only install, with the tools for development
python run.py COMMAND ...  run any napari-interp command
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
LOOPS = ROOT / "napari_interp/_kernels/compiled"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PYTEST = ["pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "worksteal"]


def install(extras: str) -> None:
    """Once for each state of the dependencies and of the C loops."""
    stamp = ENVIRONMENT / f"installed-{extras}"
    inputs = [
        ROOT / "pyproject.toml",
        ROOT / "setup.py",
        LOOPS / "building.py",
        *sorted(LOOPS.glob("c/*.[ch]")),
    ]
    state = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    if stamp.exists() and stamp.read_text() == state:
        return
    print(f"Installing into {ENVIRONMENT}. The first time takes a few minutes.", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "-e", f".[{extras}]"], cwd=ROOT):
        sys.exit("The installation failed; pip gives the reason above.")
    stamp.write_text(state)


def main(words: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"napari-interp needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if words[:1] in (["test"], ["docs"], ["install"]):
        install("all,dev,docs")
        if words[0] == "install":
            return 0
        # Material for MkDocs would otherwise warn of a version of MkDocs that we do not install.
        os.environ["NO_MKDOCS_2_WARNING"] = "1"
        tool = PYTEST if words[0] == "test" else ["mkdocs", "build"]
        return subprocess.call([PYTHON, "-m", *tool, *words[1:]], cwd=ROOT)
    install("all")
    status = subprocess.call([PYTHON, "-m", "napari_interp", *(words or ["view", "--demo"])])
    if status and not words:
        print("In this clone, write `python run.py` in place of `napari-interp`.", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
