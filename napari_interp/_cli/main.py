"""The `napari-interp` command."""

import argparse
import gc
import importlib
import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from napari_interp._cli import (
    ascend,
    bench,
    compare,
    diagnose,
    evaluate,
    files,
    measure,
    operations,
    register,
    run,
    viewer,
)
from napari_interp._cli.session import printing_warnings
from napari_interp._cli.words import with_files_first
from napari_interp._core.errors import EXPECTED, error_text
from napari_interp._io.errors import BadFileError
from napari_interp._kernels.backend import checked_backend, slowness

_EXAMPLES = """examples:
  napari-interp                                    open the viewer
  napari-interp info scan/
  napari-interp resample ct.nii.gz out.nii.gz --spacing 1 1 1
  napari-interp register fixed.nii.gz moving.nii.gz out.nii.gz
  napari-interp measure mask.nii.gz ct.nii.gz
  napari-interp evaluate prediction.nii.gz truth.nii.gz
  napari-interp run recipe.json cases/ --out prepared/
  napari-interp COMMAND --help"""


class _Parser(argparse.ArgumentParser):
    """A parser that reports errors on one line, and takes negative values, and files after any flag."""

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


class _PrintVersion(argparse.Action):
    """The flag --version. argparse's own needs its text beforehand, and finding that loads the C loops."""

    def __call__(self, parser: argparse.ArgumentParser, *args: Any, **keywords: Any) -> None:
        print(version("napari-interp"))
        if reason := slowness():
            print(reason)
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="napari-interp",
        description="Warp, resize and filter volumes with true geometry.",
        epilog=_EXAMPLES,
    )
    text = "show program's version number and exit"
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help=text)
    parser.set_defaults(run=viewer.run, files=[], demo=False, volume_options=())
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (
        viewer,
        files,
        operations,
        register,
        run,
        measure,
        evaluate,
        compare,
        diagnose,
        ascend,
        bench,
    ):
        module.add_commands(commands)
    return parser


def _message(error: Exception, args: argparse.Namespace, inputs: Sequence[str]) -> str:
    """Word an error as one line. Unless it names a file, the files of the arguments `inputs` come first."""
    text = error_text(error)
    paths = {name: str(value) for name, value in vars(args).items() if isinstance(value, Path)}
    is_about_a_file = isinstance(error, BadFileError) or (isinstance(error, OSError) and error.filename)
    names_a_file = is_about_a_file or any(path in text for path in paths.values())
    given = [paths[name] for name in inputs if name in paths]
    if given and not names_a_file and not isinstance(error, ImportError):
        text = f"{' with '.join(given)}: {text}"
    return " ".join(line.strip() for line in text.splitlines())


def _import_nibabel_alone() -> None:
    """Import nibabel without pydicom, which takes 0.2 s, and serves only for DICOM inside NIfTI."""
    if "pydicom" in sys.modules:
        return
    sys.modules["pydicom"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("nibabel")
    finally:
        del sys.modules["pydicom"]


def run_program() -> int:
    """Run `main` in a process that is ours alone. The viewer's is not, since other plugins share it."""
    words = sys.argv[1:]
    if words[:1] in ([], ["view"]):
        # Loading napari makes many objects and no garbage. The collector is back once the window is open.
        gc.disable()
    elif any(word.lower().endswith((".nii", ".nii.gz")) for word in words):
        _import_nibabel_alone()
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    inputs: Sequence[str] = ()
    try:
        # This is checked first, since a bad back end has nothing to do with the inputs.
        if backend := getattr(args, "backend", None):
            checked_backend(backend)
        inputs = ("input", *args.volume_options)
        # The viewer shows warnings in its own window.
        with nullcontext() if args.run is viewer.run else printing_warnings():
            status = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # A reader such as `head` has had enough. Python would otherwise fail again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    # RuntimeError is how zarr's codecs report a damaged chunk, long after the file was opened.
    except (*EXPECTED, RuntimeError) as error:
        print(f"napari-interp: error: {_message(error, args, inputs)}", file=sys.stderr)
        # 1 is kept for an answer of "no", as from diagnose, conv-bias or a failed registration.
        return 2
    except KeyboardInterrupt:
        # A call that zarr had under way would be reported, with a traceback, as Python exits.
        logging.getLogger("asyncio").disabled = True
        print("napari-interp: interrupted; nothing was written", file=sys.stderr)
        return 130
