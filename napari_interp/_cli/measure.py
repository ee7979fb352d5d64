"""`measure`: the label table of a mask, or what changed between two masks."""

import argparse
import math
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_interp._cli import session
from napari_interp._cli.flags import add_command, add_path
from napari_interp._measure.columns import TableColumn, column_named
from napari_interp._measure.rows import printable
from napari_interp._recipes.spreadsheet import write_table
from napari_interp._recipes.steps import FromFile
from napari_interp._spatial.volume import Volume

if TYPE_CHECKING:
    import pandas as pd

_EXAMPLES = (
    "mask.nii.gz",
    "mask.nii.gz ct.nii.gz --csv organs.csv",
    "mask.nii.gz ct.nii.gz --after mask_5mm.nii.gz ct_5mm.nii.gz",
)


def add_commands(commands: Any) -> None:
    summary = "list each label's volume and intensity, or what changed"
    parser = add_command(commands, "measure", summary, *_EXAMPLES)
    add_path(parser, "input", "MASK", "A file of labels.")
    add_path(parser, "image", "IMAGE", "The scan to measure, on any grid.", nargs="?")
    text = "Show what changed from MASK to this mask. If IMAGE is given, the image after follows it."
    add_path(parser, "--after", "FILE", text, nargs="+")
    add_path(parser, "--csv", "FILE", "Also save the table, unrounded.")
    session.add_force(parser)
    parser.add_argument("--series", metavar="ID", help="Which volume of IMAGE, if it holds several.")
    parser.add_argument("--mask-series", metavar="ID", help="Which volume of MASK, if it holds several.")
    parser.set_defaults(run=_run, volume_options=("image",))


def _check(args: argparse.Namespace) -> None:
    if args.after and len(args.after) != (2 if args.image else 1):
        wanted = "the mask after and then the image after" if args.image else "one mask, as there is no IMAGE"
        raise ValueError(f"--after has {' '.join(map(str, args.after))}; give it {wanted}")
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
    if args.after:
        mask_after, image_after = _read(args, args.after)
        images = (image, image_after) if image and image_after else None
        with session.progress_bar("measuring") as progress:
            change = change_table(mask, mask_after, images, progress=progress)
        frame = change.frame.assign(mark=change.marks)
        notes = change.notes
        ending = ["", change.summary]
    else:
        with session.progress_bar("measuring") as progress:
            table = label_table(mask, image, progress)
        frame, notes, ending = table.frame, table.notes, []
    session.warn(notes)
    if args.csv:
        write_table(frame, args.csv)
    print(*_lines(frame, image.description.unit if image else None), *ending, sep="\n")
    return 0


def _lines(frame: "pd.DataFrame", unit: str | None) -> list[str]:
    """Return the table with units in its headings, text to the left and numbers to the right."""
    aligned = []
    for name, values in frame.items():
        column = column_named(name)
        cells = [column.heading(unit), *_cells(column, values.tolist())]
        widest = max(map(_width, cells))
        gaps = [" " * (widest - _width(cell)) for cell in cells]
        aligned.append([cell + gap if column.is_text else gap + cell for cell, gap in zip(cells, gaps)])
    return ["  ".join(row).rstrip() for row in zip(*aligned)]


def _cells(column: TableColumn, values: list[Any]) -> list[str]:
    if not any(isinstance(value, float) for value in values):
        return [printable(str(value)) for value in values]
    # A column has one number of decimals: two, or as many as show two digits of its largest number.
    # Volumes go by the smallest instead, so that none reads as 0.
    is_volume = column.unit == "mL"
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    size = min(sizes, default=1) if is_volume else max(sizes, default=1)
    needed = 1 - math.floor(math.log10(size)) if size > 1e-12 or is_volume else 0
    decimals = column.decimals or max(needed, 2)
    return [f"{value:{column.sign}.{decimals}f}" if math.isfinite(value) else "-" for value in values]


def _width(text: str) -> int:
    """Return the columns that a terminal gives a text. A Chinese or Japanese character takes two."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
