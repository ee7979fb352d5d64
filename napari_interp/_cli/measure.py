"""`measure`: the label table of a mask, or what changed between two masks."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from napari_interp._cli import session
from napari_interp._cli.flags import add_command, add_path
from napari_interp._cli.tables import table_lines
from napari_interp._recipes.spreadsheet import write_table
from napari_interp._recipes.steps import FromFile
from napari_interp._spatial.volume import Volume

_EXAMPLES = (
    "mask.nii.gz",
    "mask.nii.gz ct.nii.gz --csv organs.csv",
    "mask.nii.gz ct.nii.gz --after mask_5mm.nii.gz ct_5mm.nii.gz",
    "organs1.nii.gz visit1.nii.gz --follow-up organs2.nii.gz visit2.nii.gz",
)
_MOVED = (
    "Most labels lie elsewhere in the second mask. If it is of another visit, give it as --follow-up, since "
    "Dice, the shift and the marks then say nothing."
)


def add_commands(commands: Any) -> None:
    summary = "list each label's volume and intensity, or what changed"
    parser = add_command(commands, "measure", summary, *_EXAMPLES)
    add_path(parser, "input", "MASK", "A file of labels.")
    add_path(parser, "image", "IMAGE", "The scan to measure, on any grid.", nargs="?")
    text = "Show what changed from MASK to this mask. If IMAGE is given, the image after follows it."
    second = parser.add_mutually_exclusive_group()
    add_path(second, "--after", "FILE", text, nargs="+")
    text = (
        "The same for a later visit, whose mask lies on its own scan, so that places are not compared. "
        "register --mask carries MASK onto a scan that has none."
    )
    add_path(second, "--follow-up", "FILE", text, nargs="+")
    add_path(parser, "--csv", "FILE", "Also save the table, unrounded.")
    session.add_force(parser)
    parser.add_argument("--series", metavar="ID", help="Which volume of IMAGE, if it holds several.")
    parser.add_argument("--mask-series", metavar="ID", help="Which volume of MASK, if it holds several.")
    parser.set_defaults(run=_run, volume_options=("image",))


def _check(args: argparse.Namespace) -> None:
    flag, files = ("--follow-up", args.follow_up) if args.follow_up else ("--after", args.after)
    if files and len(files) != (2 if args.image else 1):
        wanted = "the mask after and then the image after" if args.image else "one mask, as there is no IMAGE"
        raise ValueError(f"{flag} has {' '.join(map(str, files))}; give it {wanted}")
    if args.series and not args.image:
        raise ValueError("--series chooses a volume of IMAGE, and there is none; for MASK, use --mask-series")
    if args.csv:
        session.check_new_file(args.csv, ".csv", "the table is saved as CSV", args.force)


def _read(
    args: argparse.Namespace, paths: Sequence[Path], series: Sequence[str | None] = (None, None)
) -> tuple[Volume, Volume | None]:
    """Read a mask, and the image that may follow it."""
    mask = session.read_file(FromFile(paths[0], "labels", {"series": series[0]}, None), args)
    if len(paths) == 1:
        return mask, None
    return mask, session.read_file(FromFile(paths[1], "image", {"series": series[1]}, None), args)


def _run(args: argparse.Namespace) -> int:
    # These load pandas, which no other command should wait for.
    from napari_interp._measure.change import change_table
    from napari_interp._measure.table import label_table

    _check(args)
    paths = [args.input, args.image] if args.image else [args.input]
    mask, image = _read(args, paths, (args.mask_series, args.series))
    if later := args.after or args.follow_up:
        mask_after, image_after = _read(args, later)
        images = (image, image_after) if image and image_after else None
        with session.progress_bar("measuring") as progress:
            change = change_table(mask, mask_after, images, follow_up=bool(args.follow_up), progress=progress)
        frame = change.frame.assign(mark=change.marks)
        voxel_mm = max(*mask.spacing, *mask_after.spacing)
        has_moved = bool(args.after) and (frame["shift_mm"] > 2 * voxel_mm).mean() > 0.5
        notes = (*change.notes, _MOVED) if has_moved else change.notes
        ending = ["", change.summary]
    else:
        with session.progress_bar("measuring") as progress:
            table = label_table(mask, image, progress)
        frame, notes, ending = table.frame, table.notes, []
    session.warn(notes)
    if args.csv:
        write_table(frame, args.csv)
    print(*table_lines(frame, image.description.unit if image else None), *ending, sep="\n")
    return 0
