"""`run`: a recipe over files or folders of cases."""

import argparse
import sys
from collections.abc import Iterable
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from napari_interp._cli import cluster, session
from napari_interp._cli.flags import add_command, path_argument
from napari_interp._core.arguments import integers, one_of
from napari_interp._io.files import WRITTEN_SUFFIXES

if TYPE_CHECKING:
    from napari_interp._recipes.datasets.rows import Row

_DESCRIPTION = """Repeat a recipe on many cases, and write report.html and report.csv beside the results.

A mask is paired with the scan of its name: case7_mask with case7, or labelsTr/case7 with imagesTr/case7_0000.
A case that fails is reported, the rest go on, and the exit status is 1.
A second run skips the cases that are complete, and made from the same input and recipe.
It keeps a result that you have changed."""


def add_commands(commands: Any) -> None:
    examples = "recipe.json cases/ --out prepared/", "recipe.json scans/ --masks outlines/ --out prepared/"
    summary = "repeat a recipe on files or folders of cases, with a report"
    parser = add_command(commands, "run", summary, *examples, description=_DESCRIPTION)
    add = parser.add_argument
    add(
        "recipe",
        type=path_argument,
        metavar="RECIPE",
        help="From Save recipe in the viewer, or from --recipe.",
    )
    add(
        "cases",
        type=path_argument,
        nargs="+",
        metavar="CASE",
        help="Scans and masks, or folders that hold them.",
    )
    text = "Where the results go, each under the name of its input. It is made if need be."
    add("--out", type=path_argument, required=True, metavar="FOLDER", help=text)
    text = "Files or folders that are masks, though their names do not say so."
    add("--masks", type=path_argument, nargs="+", action="extend", default=[], metavar="PATH", help=text)
    text = (
        "The ending of the results' names, such as .nrrd. Default: that of each input, or .nii.gz for DICOM."
    )
    add("--format", metavar="SUFFIX", help=text)
    text = "How many cases are under way at once. Default: as many as there are cores, from 2 to 4."
    add("--jobs", type=int, metavar="N", help=text)
    text = "Run the cases on this dask.distributed cluster, whose workers must see the same files."
    add("--scheduler", metavar="ADDRESS", help=text)
    text = "Make every case again, and replace files that were edited or that came from elsewhere."
    add("--force", action="store_true", help=text)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    # These load pandas, which the other commands should not wait for.
    from napari_interp._recipes.datasets.report import counted
    from napari_interp._recipes.datasets.running import Run

    (jobs,) = (0,) if args.jobs is None else integers("--jobs", args.jobs, 1)
    if suffix := args.format and f".{args.format.removeprefix('.')}":
        one_of("--format", suffix, WRITTEN_SUFFIXES)
    options = {"masks": args.masks, "suffix": suffix or None, "force": args.force}
    with (
        nullcontext() if args.scheduler is None else cluster.connected(args.scheduler) as client,
        Run.begun(args.recipe, args.cases, args.out, **options) as run,
    ):
        if client and not client.nthreads():
            session.warn([f"the cluster at {args.scheduler} has no workers yet; waiting for one"])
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


def _with_progress(rows: Iterable["Row"], count: int) -> Iterable["Row"]:
    """A line for each case, which a log keeps, and on a terminal a bar with the time that is left."""
    with tqdm(total=count, unit="case", disable=None, leave=False) as bar:
        for number, row in enumerate(rows, 1):
            bar.write(_printable(f"[{number}/{count}] {row}"), sys.stderr)
            bar.update()
            yield row


def _printable(line: str) -> str:
    """A name comes from a file, so it must not be able to steer a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in line)
