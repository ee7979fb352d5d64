"""`run` and `restore`: a recipe over files or folders of cases, and predictions back again."""

import argparse
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from napari_interp._cli import session
from napari_interp._cli.flags import add_command, add_path
from napari_interp._core.arguments import integers, one_of
from napari_interp._io.recognition import WRITTEN_SUFFIXES

if TYPE_CHECKING:
    from napari_interp._recipes.datasets.planning import RunRequest
    from napari_interp._recipes.datasets.rows import CaseRow

_RUN = """Repeat a recipe on many cases, and write report.html and report.csv beside the results.

A case is all of a patient's scans and masks, and they end on one grid. Give a data set's top folder, as in
nnU-Net, BraTS, TotalSegmentator or BIDS, and check what is found with --dry-run. Where names cannot tell,
give a CSV file with a row for each case, and columns such as scan, scan2 and mask.
A case that fails is reported, the rest go on, and the exit status is 1.
A second run skips the cases that are complete, and made from the same input and recipe.
It keeps a result that you have changed."""
_RESTORE = """Put a model's predictions back on the original scans, as labels, and write a report.

Each prediction is paired with the scan of its name, and gets that scan's grid and order of axes.
The recipe's crops and warps are undone. It also places a prediction that was saved without its geometry."""


def add_commands(commands: Any) -> None:
    examples = (
        "recipe.json cases/ --dry-run",
        "recipe.json cases/ --out prepared/",
        "recipe.json cases.csv --out prepared/",
    )
    summary = "repeat a recipe on files or folders of cases, with a report"
    parser = add_command(commands, "run", summary, *examples, description=_RUN)
    add_path(parser, "recipe", "RECIPE", "From Save recipe in the viewer, or from --recipe.")
    _add_cases(parser, "Scans and masks, folders that hold them, or a CSV file that lists them.")
    parser.set_defaults(predictions=None)

    example = "recipe.json predictions/ cases/ --out on_scans/"
    summary = "put a folder of predictions back on their scans, undoing a recipe"
    parser = add_command(commands, "restore", summary, example, description=_RESTORE)
    add_path(parser, "recipe", "RECIPE", "The recipe that prepared the model's input.")
    add_path(parser, "predictions", "PREDICTIONS", "A folder of labels or of class scores, or one such file.")
    _add_cases(parser, "The original cases, as they were given to run.")


def _add_cases(parser: Any, cases_help: str) -> None:
    add_path(parser, "cases", "CASE", cases_help, nargs="+")
    text = "Where the results go, each under the name of its input. It is made if need be."
    add_path(parser, "--out", "FOLDER", text)
    text = "Print the cases, with each file's role and result, and write nothing."
    parser.add_argument("--dry-run", action="store_true", help=text)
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
    # This loads pandas, which the other commands should not wait for.
    from napari_interp._recipes.datasets.planning import RunRequest

    if args.out is None and not args.dry_run:
        raise ValueError("give --out, a folder for the results, or --dry-run to see the cases")
    suffix = f".{args.format.removeprefix('.')}" if args.format else None
    if suffix:
        one_of("--format", suffix, WRITTEN_SUFFIXES)
    request = RunRequest(args.recipe, args.cases, args.masks, suffix, args.predictions)
    return _print_cases(request, args.out) if args.dry_run else _make_cases(request, args)


def _print_cases(request: "RunRequest", out: Path | None) -> int:
    from napari_interp._recipes.datasets.plan_text import plan_lines

    for line in plan_lines(request, out):
        print(_printable(line), flush=True)
    return 0


def _make_cases(request: "RunRequest", args: argparse.Namespace) -> int:
    from napari_interp._recipes.datasets.report import counted
    from napari_interp._recipes.datasets.running import Run

    (jobs,) = (0,) if args.jobs is None else integers("--jobs", args.jobs, 1)
    with (
        session.cluster_client(args.scheduler) as client,
        Run.begun(request, args.out, force=args.force) as run,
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
