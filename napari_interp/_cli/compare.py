"""`compare`: the Compare modes sheet as a PNG."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from napari_interp._cli import session
from napari_interp._cli.flags import add_command, add_flags, add_path, settings_from
from napari_interp._core.arguments import one_of
from napari_interp._explain.compare.planning import FAMILIES, families_with
from napari_interp._explain.compare.scores import MEASURES, interpolators_of, readable_rows
from napari_interp._io.atomic import replacing
from napari_interp._recipes.operation import merged_options
from napari_interp._recipes.operations.compare import COMPARISONS, showcase
from napari_interp._recipes.options import Option, flag_of
from napari_interp._recipes.steps import Step
from napari_interp._render.display import PLANES, WINDOWS_HU
from napari_interp._spatial.orientation import VIEWER_ORIENTATION

_EXAMPLES = (
    "ct.nii.gz modes.png",
    "ct.nii.gz modes.png --rotate 0 0 30 --plane coronal",
    "ct.nii.gz resize.png --operation resize --scale 3",
    "ct.nii.gz counts.png --view counts --operation resize --scale 0.4",
    "ct.nii.gz half.png --view precision",
    "ct.nii.gz choice.png --view interpolators --spacing 5 --mask organs.nii.gz",
    "organs.nii.gz outlines.png --labels --spacing 1",
)
_SHEET = {
    "plane": Option("The plane of the slice.", choices=tuple(PLANES), default="axial"),
    "slice": Option("The index of the slice.", int, unset="the middle one"),
    "window": Option("A CT window.", choices=tuple(WINDOWS_HU)),
}


def _all_options() -> dict[str, Option]:
    merged = merged_options(COMPARISONS.values())
    for name, option in merged.items():
        if any(record.options.get(name, option).help != option.help for record in COMPARISONS.values()):
            merged[name] = replace(option, help="As in the operation's own command.", unset="")
    return merged


def add_commands(commands: Any) -> None:
    summary = "draw what padding, align_corners and interpolators do, as a PNG"
    description = "Draw one slice of Compare modes. Axes are in the viewer's order, IPL, by default."
    parser = add_command(commands, "compare", summary, *_EXAMPLES, description=description)
    session.add_input(parser)
    add_path(parser, "output", "OUT", "A .png file.")
    session.add_force(parser)
    add_flags(parser, _SHEET | _all_options())
    parser.set_defaults(run=_run, plane="axial", orientation=VIEWER_ORIENTATION)


def _step(args: argparse.Namespace) -> Step:
    settings = settings_from(args, _all_options())
    if not args.operation:
        # A view or an option that only one family has says which is meant. Otherwise it is the first.
        having = [name for name, record in COMPARISONS.items() if settings.keys() <= record.options.keys()]
        suited = [families for families in (families_with(args.view), having) if len(families) == 1]
        args.operation = next(iter(suited[0] if suited else FAMILIES))
    one_of("operation", args.operation, COMPARISONS)
    record = COMPARISONS[args.operation]
    settings["operation"] = args.operation
    if foreign := [name for name in settings if name not in record.options]:
        raise ValueError(f"{flag_of(foreign[0])} is no option of a {args.operation}; see --operation")
    defining = {name for mode in record.modes.values() for name in (*mode.options, *mode.settings)}
    # A convention only describes transform files, so by itself it says nothing of what to show.
    if defining.isdisjoint(settings.keys() - {"convention"}):
        settings |= showcase(args.operation, args.view)
    return Step(record, session.input_file(args), settings)


def _run(args: argparse.Namespace) -> int:
    from napari_interp._explain.compare.sheet import draw_sheet, in_likely_unit

    session.check_new_file(args.output, ".png", "the sheet is a picture", args.force)
    for name in settings_from(args, _SHEET).keys() - {"slice"}:
        one_of(name, getattr(args, name), _SHEET[name].choices)
    step = _step(args)
    comparison = step.plan(session.turned(session.read_inputs(step, args)))
    session.warn(comparison.base.alerts)
    if comparison.finish:
        with session.progress_bar("counting") as progress:
            comparison = comparison.finished(progress)
    sheet, rows = draw_sheet(comparison, args.plane, args.slice, WINDOWS_HU.get(args.window))
    with session.progress_bar("scoring") as progress:
        scores = comparison.score(progress) if comparison.score else None
    with replacing(args.output) as temporary:
        sheet.save(temporary, "PNG")
    if scores is None:
        _print_rows(rows, comparison.headings)
        if comparison.count_limits:
            print("", *(sentence for part in comparison.parts for sentence in part.sentences), sep="\n")
        else:
            print("\nIn words:", *(f"  {row.name:30}{row.caption}" for row in rows), sep="\n")
    else:
        _print_scores(scores, in_likely_unit(comparison).unit_of("difference"))
    for note in comparison.notes:
        print(note)
    return 0


def _print_rows(rows: Sequence[Any], headings: Sequence[str]) -> None:
    """Print the table, whose names and numbers scripts read."""
    width = max(32, *(len(row.name) for row in rows))
    print("on this slice".ljust(width), *(f"{heading:>12}" for heading in headings), sep="")
    for row in rows:
        print(row.name.ljust(width), *(f"{figure:12.4g}" for figure in row.figures), sep="")


def _print_scores(scores: Any, unit: str) -> None:
    names = interpolators_of(scores)
    for measure in scores["measure"].unique():
        rows = readable_rows(scores, measure)
        width = max(len(cells[0]) for cells, _ in rows)
        print(MEASURES[measure].heading(unit), "(* marks the best)")
        print(" " * width, *(f"{name:>10} " for name in names))
        for (organ, *cells), best in rows:
            marked = (
                f"{cell:>{max(len(name), 10)}}{'*' if name in best else ' '}"
                for name, cell in zip(names, cells)
            )
            print(organ.ljust(width), *marked)
        print(MEASURES[measure].meaning, end="\n\n")
