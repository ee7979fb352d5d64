"""`run`: a recipe over files or folders of cases."""

import argparse
import sys
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from napari_interp._cli import session
from napari_interp._cli.flags import add_command, add_path
from napari_interp._core.arguments import integers, one_of
from napari_interp._io.recognition import WRITTEN_SUFFIXES

if TYPE_CHECKING:
    from napari_interp._recipes.datasets.rows import CaseRow

_DESCRIPTION = """Repeat a recipe on many cases, and write report.html and report.csv beside the results.

A mask is paired with the scan of its name: case7_mask with case7, or labelsTr/case7 with imagesTr/case7_0000.
A case that fails is reported, the rest go on, and the exit status is 1.
A second run skips the cases that are complete, and made from the same input and recipe.
It keeps a result that you have changed."""


def add_commands(commands: Any) -> None:
    examples = "recipe.json cases/ --out prepared/", "recipe.json scans/ --masks outlines/ --out prepared/"
    summary = "repeat a recipe on files or folders of cases, with a report"
    parser = add_command(commands, "run", summary, *examples, description=_DESCRIPTION)
    add_path(parser, "recipe", "RECIPE", "From Save recipe in the viewer, or from --recipe.")
    add_path(parser, "cases", "CASE", "Scans and masks, or folders that hold them.", nargs="+")
    text = "Where the results go, each under the name of its input. It is made if need be."
    add_path(parser, "--out", "FOLDER", text, required=True)
    text = "Files or folders that are masks, though their names do not say so."
    add_path(parser, "--masks", "PATH", text, nargs="+", action="extend", default=[])
    text = (
        "The ending of the results' names, such as .nrrd. Default: that of each input, or .nii.gz for DICOM."
    )
    parser.add_argument("--format", metavar="SUFFIX", help=text)
    text = "How many cases are under way at once. Default: as many as there are cores, from 2 to 4."
    parser.add_argument("--jobs", type=int, metavar="N", help=text)
    text = "Run the cases on this dask.distributed cluster, whose workers must see the same files."
    parser.add_argument("--scheduler", metavar="ADDRESS", help=text)
    text = "Make every case again, and replace files that were edited or that came from elsewhere."
    parser.add_argument("--force", action="store_true", help=text)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    # These load pandas, which the other commands should not wait for.
    from napari_interp._recipes.datasets.report import counted
    from napari_interp._recipes.datasets.running import Run

    (jobs,) = (0,) if args.jobs is None else integers("--jobs", args.jobs, 1)
    suffix = f".{args.format.removeprefix('.')}" if args.format else None
    if suffix:
        one_of("--format", suffix, WRITTEN_SUFFIXES)
    with (
        session.cluster_client(args.scheduler) as client,
        Run.begun(
            args.recipe, args.cases, args.out, masks=args.masks, suffix=suffix, force=args.force
        ) as run,
    ):
        try:
            with closing(run.on_cluster(client) if client else run.on_threads(jobs)) as coming:
                rows = list(_with_progress(coming, len(run.cases)))
        except KeyboardInterrupt:
            print("napari-interp: interrupted; the same command goes on from here", file=sys.stderr)
            return 130
        report = run.report(rows)
    # Only when all cases have ended is it known which are unlike the rest.
    told = {row.name: row.flags for row in rows}
    odd = {row.name: row.flags[len(told[row.name]) :] for row in report.rows}
    for line in [f"{name}: {' '.join(flags)}" for name, flags in odd.items() if flags] + report.notes:
        print(_printable(line), file=sys.stderr)
    print(f"{counted(report.rows)} See {args.out / report.page.name}")
    return int(any(row.status == "failed" for row in rows))


def _with_progress(rows: Iterable["CaseRow"], count: int) -> Iterable["CaseRow"]:
    """Print a line for each case, which a log keeps, and on a terminal a bar with the time left."""
    with tqdm(total=count, unit="case", disable=None, leave=False) as bar:
        for number, row in enumerate(rows, 1):
            bar.write(_printable(f"[{number}/{count}] {row}"), sys.stderr)
            bar.update()
            yield row


def _printable(line: str) -> str:
    """Replace control characters, so that a name from a file cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in line)
