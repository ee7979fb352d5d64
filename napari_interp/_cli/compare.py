"""`compare`: the Compare modes sheet as a PNG."""

import argparse
from dataclasses import replace
from typing import Any

from napari_interp._cli import session
from napari_interp._cli.flags import add_flags, path_argument, settings_from
from napari_interp._inspection.display import PLANES, WINDOWS_HU
from napari_interp._io.atomic import check_writable, replacing
from napari_interp._recipes.calls import FILTER_SHAPES, comparison_for
from napari_interp._recipes.options import MOVES, SHOWCASE, Option, compared, flag_of
from napari_interp._spatial.orientation import VIEWER_ORIENTATION

_EXAMPLES = """examples:
  napari-interp compare ct.nii.gz modes.png
  napari-interp compare ct.nii.gz modes.png --rotate 0 0 30 --plane coronal
  napari-interp compare ct.nii.gz resize.png --operation resize --scale 3
  napari-interp compare ct.nii.gz half.png --view precision"""

_DEFINING = (*MOVES, *FILTER_SHAPES, "transform", "matrix", "grid", "name", "kernel", "weights")
"""With none of these, the operation gets its showcase settings."""


def _all_options() -> dict[str, Option]:
    merged: dict[str, Option] = {}
    for operation in SHOWCASE:
        for name, option in compared(operation).items():
            if (known := merged.setdefault(name, option)) != option:
                choices = tuple(dict.fromkeys(known.choices + option.choices))
                merged[name] = replace(
                    known, help="As in the operation's own command.", default=None, choices=choices
                )
    return merged


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "compare",
        help="draw what padding and align_corners do, as a PNG",
        description="Draw one slice of Compare modes. Axes are in the viewer's order, IPL, by default.",
        epilog=_EXAMPLES,
    )
    session.add_input(parser)
    parser.add_argument("output", type=path_argument, metavar="OUT", help="A .png file.")
    session.add_force(parser)
    parser.add_argument(
        "--operation",
        metavar="NAME",
        choices=SHOWCASE,
        default="warp",
        help="warp, resize or filter. With no settings, an example of it is shown. Default: warp.",
    )
    parser.add_argument(
        "--plane",
        metavar="NAME",
        choices=PLANES,
        default="axial",
        help="axial, coronal or sagittal. Default: axial.",
    )
    parser.add_argument(
        "--slice", type=int, metavar="N", help="The index of the slice. Default: the middle one."
    )
    parser.add_argument(
        "--window", choices=WINDOWS_HU, metavar="NAME", help=f"A CT window: {', '.join(WINDOWS_HU)}."
    )
    add_flags(parser, _all_options())
    parser.set_defaults(run=_run, orientation=VIEWER_ORIENTATION)


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    settings = settings_from(args, _all_options())
    if foreign := [name for name in settings if name not in compared(args.operation)]:
        raise ValueError(f"{flag_of(foreign[0])} is no option of a {args.operation}; see --operation")
    example = {} if any(name in settings for name in _DEFINING) else SHOWCASE[args.operation]
    return {"operation": args.operation, **settings, **example}


def _run(args: argparse.Namespace) -> int:
    from napari_interp._inspection.compare.sheet import draw_sheet

    if args.output.suffix.lower() != ".png":
        raise ValueError(f"{args.output}: the sheet is a picture; end its name in .png")
    check_writable(args.output)
    session.refuse_existing([args.output], args.force)
    settings = _settings(args)
    comparison = comparison_for(session.read_input(args), session.with_reference(settings, args))
    session.warn(comparison.base.alerts + comparison.base.hints)
    sheet, rows = draw_sheet(comparison, args.plane, args.slice, WINDOWS_HU.get(args.window))
    with replacing(args.output) as temporary:
        sheet.save(temporary)
    print(f"{'on this slice':32}{'largest':>12}{'RMS':>12}")
    print(*(f"{row.name:32}{row.largest:12.4g}{row.rms:12.4g}" for row in rows), *comparison.notes, sep="\n")
    return 0
