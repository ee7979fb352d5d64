"""The `napari-interp` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from napari_interp._cli import ascend, bench, compare, diagnose, files, operations, viewer

_EXAMPLES = """examples:
  napari-interp                                    open the viewer
  napari-interp info scan/
  napari-interp resample ct.nii.gz out.nii.gz --spacing 1 1 1
  napari-interp COMMAND --help"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: object) -> None:
        # An abbreviation that works today would break when a flag is added.
        settings = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False, **options}
        super().__init__(**settings)  # type: ignore[arg-type]

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="napari-interp",
        description="Warp, resize and filter volumes with true geometry.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("--version", action="version", version=version("napari-interp"))
    parser.set_defaults(run=viewer.run, files=[], demo=False)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (viewer, files, operations, compare, diagnose, ascend, bench):
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    try:
        return args.run(args)
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        message, source = " ".join(str(error).split()) or "out of memory", getattr(args, "input", None)
        paths = [str(path) for path in (source, getattr(args, "output", None)) if path is not None]
        prefix = f"{source}: " if source is not None and not any(path in message for path in paths) else ""
        print(f"napari-interp: error: {prefix}{message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("napari-interp: interrupted; nothing was written", file=sys.stderr)
        return 130
