"""The `napari-interp` command."""

import argparse
import importlib
import logging
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from napari_interp._cli import ascend, bench, compare, diagnose, files, measure, operations, run, viewer
from napari_interp._cli.session import printing_warnings
from napari_interp._cli.words import with_files_first
from napari_interp._core.errors import error_text
from napari_interp._io.errors import BadFileError
from napari_interp._kernels.backend import slowness

_EXAMPLES = """examples:
  napari-interp                                    open the viewer
  napari-interp info scan/
  napari-interp resample ct.nii.gz out.nii.gz --spacing 1 1 1
  napari-interp measure mask.nii.gz ct.nii.gz
  napari-interp run recipe.json cases/ --out prepared/
  napari-interp COMMAND --help"""


class _Parser(argparse.ArgumentParser):
    """Reports an error on one line, takes negative numbers as values, and takes files after any flag."""

    def __init__(self, **options: object) -> None:
        # An abbreviation that works today would break when a flag is added.
        settings = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False, **options}
        super().__init__(**settings)  # type: ignore[arg-type]
        # argparse's own pattern takes -1e3, -inf and the kernel -1,0,1 for flags, and nothing public sets it.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = list(sys.argv[1:] if args is None else args)
        # The words after the name of a command go to that command's own parser.
        if not any(action.nargs == argparse.PARSER for action in self._actions):
            words = with_files_first(words, self._actions)
        return super().parse_known_args(words, namespace)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {' '.join(message.splitlines())} (see --help)\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="napari-interp",
        description="Warp, resize and filter volumes with true geometry.",
        epilog=_EXAMPLES,
    )
    version_lines = filter(None, (version("napari-interp"), slowness()))
    # argparse takes a per cent sign, as a path may hold, for a format.
    parser.add_argument("--version", action="version", version="\n".join(version_lines).replace("%", "%%"))
    parser.set_defaults(run=viewer.run, files=[], demo=False, volume_options=())
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (viewer, files, operations, run, measure, compare, diagnose, ascend, bench):
        module.add_commands(commands)
    return parser


def _message(error: Exception, args: argparse.Namespace) -> str:
    """One line, which names IN and any volumes used with it, unless it names a file already."""
    text = error_text(error)
    paths = {name: str(value) for name, value in vars(args).items() if isinstance(value, Path)}
    is_about_a_file = isinstance(error, BadFileError) or (isinstance(error, OSError) and error.filename)
    names_a_file = is_about_a_file or any(path in text for path in paths.values())
    inputs = [paths[name] for name in ("input", *args.volume_options) if name in paths]
    if inputs and not names_a_file and not isinstance(error, ImportError):
        text = f"{' with '.join(inputs)}: {text}"
    return " ".join(line.strip() for line in text.splitlines())


def _import_nibabel_alone() -> None:
    """nibabel imports pydicom if it can, for DICOM inside NIfTI. We read none, and it takes 0.2 s."""
    if "pydicom" in sys.modules:
        return
    sys.modules["pydicom"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("nibabel")
    finally:
        del sys.modules["pydicom"]


def run_program() -> int:
    """As `main`, in a process that is ours alone. The viewer's is not, since other plugins share it."""
    words = sys.argv[1:]
    if words[:1] != ["view"] and any(word.lower().endswith((".nii", ".nii.gz")) for word in words):
        _import_nibabel_alone()
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    try:
        # The viewer shows warnings in its own window.
        with nullcontext() if args.run is viewer.run else printing_warnings():
            return args.run(args)
    # RuntimeError is how zarr's codecs report a damaged chunk, long after the file was opened.
    except (ValueError, TypeError, OSError, MemoryError, ImportError, RuntimeError) as error:
        print(f"napari-interp: error: {_message(error, args)}", file=sys.stderr)
        # 1 is kept for an answer of "no", from diagnose and conv-bias.
        return 2
    except KeyboardInterrupt:
        # A call that zarr had under way would be reported, with a traceback, as Python exits.
        logging.getLogger("asyncio").disabled = True
        print("napari-interp: interrupted; nothing was written", file=sys.stderr)
        return 130
