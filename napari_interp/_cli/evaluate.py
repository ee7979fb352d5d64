"""`evaluate`: the scores of a prediction, or of a folder of them."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_interp._cli import session
from napari_interp._cli.flags import add_command, add_path
from napari_interp._cli.tables import table_lines
from napari_interp._core.errors import first_few
from napari_interp._io.atomic import check_writable
from napari_interp._io.errors import existing_path
from napari_interp._io.files import load
from napari_interp._measure.columns import SCORE_COLUMNS
from napari_interp._measure.rows import printable, title_of
from napari_interp._recipes.datasets.finding import find_volumes
from napari_interp._recipes.spreadsheet import write_table
from napari_interp._spatial.volume import Volume

if TYPE_CHECKING:
    from napari_interp._recipes.scoring.cases import ScoredCase

_EXAMPLES = (
    "prediction.nii.gz truth.nii.gz",
    "prediction.nii.gz truth.nii.gz --tolerance 2 --csv scores.csv",
    "predictions/ labelsTs/ --out scores/",
)


def add_commands(commands: Any) -> None:
    summary = "score a predicted mask, or a folder of them, against the truth"
    parser = add_command(commands, "evaluate", summary, *_EXAMPLES)
    add_path(parser, "input", "PREDICTION", "A mask, or a folder of masks.")
    add_path(parser, "truth", "TRUTH", "The true mask, on any grid, or a folder of them with matching names.")
    text = "Surfaces agree within this distance, for surface Dice. Default: 1."
    parser.add_argument("--tolerance", type=float, default=1.0, metavar="MM", help=text)
    add_path(parser, "--csv", "FILE", "Save the scores here, unrounded.")
    text = "For folders, where scores.csv and report.html go. Default: PREDICTION_scores, in this folder."
    add_path(parser, "--out", "FOLDER", text)
    session.add_force(parser)
    parser.set_defaults(run=_run, volume_options=("truth",))


def _is_folder_of_cases(path: Path) -> bool:
    """An OME-Zarr or a folder of slices is one volume."""
    if not existing_path(path).is_dir():
        return False
    return [found.path.resolve() for found in find_volumes([path])] != [path.resolve()]


def _run(args: argparse.Namespace) -> int:
    # This loads pandas, which no other command should wait for.
    from napari_interp._measure.scoring import checked_tolerance

    checked_tolerance(args.tolerance)
    # The folder of --out is made later, and is checked with the report.
    if args.csv and not (args.csv.parent == args.out and args.csv.suffix == ".csv"):
        session.check_new_file(args.csv, ".csv", "the scores are saved as CSV", args.force)
    are_folders = [_is_folder_of_cases(path) for path in (args.input, args.truth)]
    if all(are_folders):
        return _score_folders(args)
    if any(are_folders):
        raise ValueError("one is a folder of masks and the other is not; give two masks, or two folders")
    if args.out:
        raise ValueError("--out is for the report on two folders; to save these scores, give --csv")
    return _score_files(args)


def _read(path: Path) -> Volume:
    with session.progress_bar("reading") as progress:
        scan = load(path, kind=None, progress=progress)
    session.warn(scan.notes, path)
    return scan.volume


def _score_files(args: argparse.Namespace) -> int:
    from napari_interp._measure.scoring import score_table

    prediction, truth = _read(args.input), _read(args.truth)
    with session.progress_bar("scoring") as progress:
        table = score_table(prediction, truth, tolerance=args.tolerance, progress=progress)
    session.warn(table.notes)
    if args.csv:
        write_table(table.frame, args.csv)
    worst = table.worst_first[0]
    point = ", ".join(f"{at:z.1f}" for at in table.worst_points[worst])
    print(*table_lines(table.frame, own=SCORE_COLUMNS), sep="\n")
    print(f"\nSurface Dice is within {table.tolerance:g} mm.")
    if table.frame["hd_mm"][worst] > 0:
        print(f"The worst point is of {title_of(table.rows[worst].label)}, at RAS {point} mm.")
    return 0


def _checked_outputs(args: argparse.Namespace) -> tuple[Path, Path]:
    """Return the places of the CSV and the report, once it is clear that no other file would be lost."""
    out = args.out or Path(f"{args.input.resolve().name}_scores")
    table, report = args.csv or out / "scores.csv", out / "report.html"
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"{nearest} is a file, so the report cannot go there; give --out a folder")
    check_writable(nearest / report.name)
    for path in (table, report):
        session.refuse_existing(path, args.force)
    return table, report


def _score_folders(args: argparse.Namespace) -> int:
    from napari_interp._recipes.datasets.matching import match_folders
    from napari_interp._recipes.datasets.privacy import without_folders
    from napari_interp._recipes.scoring.cases import FAILED, score_cases
    from napari_interp._recipes.scoring.report import write_report
    from napari_interp._recipes.scoring.summary import all_scores, by_label, counted

    table, report = _checked_outputs(args)
    folders = args.input, args.truth
    matches = match_folders(*folders)
    session.warn(matches.notes)
    with session.progress_bar("scoring") as progress:
        cases = score_cases(matches, folders, args.tolerance, progress)
    _tell_of_unscored(cases)
    report.parent.mkdir(parents=True, exist_ok=True)
    write_table(all_scores(cases), table)
    notes = [
        without_folders(note, [folder.absolute().parent for folder in folders]) for note in matches.notes
    ]
    write_report(cases, args.tolerance, notes, report)
    print(*table_lines(by_label(cases)), "", counted(cases), sep="\n")
    if wrong := [(case.name, case.worst.title) for case in cases if case.worst and case.worst.hd_mm > 0]:
        name, label = wrong[0]
        print(f"The worst case is {printable(name)}, and its worst label is {label}.")
    print(f"Wrote {table} and {report}.")
    return int(any(case.status == FAILED for case in cases))


def _tell_of_unscored(cases: list["ScoredCase"]) -> None:
    """Warn of the cases that have no true scores, and refuse to go on if that is all of them."""
    from napari_interp._recipes.scoring.cases import NO_PREDICTION, NO_TRUTH, SCORED
    from napari_interp._recipes.scoring.summary import counted

    session.warn(f"{printable(case.name)} failed: {case.error}" for case in cases if case.error)
    for status in (NO_PREDICTION, NO_TRUTH):
        if names := [printable(case.name) for case in cases if case.status == status]:
            session.warn([f"there is {status} for {first_few(names)}"])
    if not any(case.status == SCORED for case in cases):
        raise ValueError(f"nothing could be scored, of {counted(cases)} Check the files and their names")
