"""`resample`, `resize`, `warp` and `filter`."""

import argparse
from functools import partial
from typing import Any

from napari_interp._cli import session
from napari_interp._cli.flags import add_flags, settings_from
from napari_interp._io.labels import as_kind
from napari_interp._recipes.calls import call_for, plan_for
from napari_interp._recipes.options import COMMANDS
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume

_HELP = {
    "resample": (
        "change the spacing, or take another volume's grid",
        "ct.nii.gz out.nii.gz --spacing 1 1 1",
        "mask.nii.gz out.nii.gz --labels --like ct.nii.gz",
        "tilted/ out.nii.gz --spacing 1 --straighten --dtype int16",
    ),
    "resize": (
        "change the number of voxels",
        "ct.nii.gz out.nii.gz --size 96 128 128 --antialias",
        "ct.nii.gz out.nii.gz --scale 2 --align-corners",
    ),
    "warp": (
        "move a volume by angles and distances, transform files or a grid",
        "ct.nii.gz out.nii.gz --rotate 0 0 15 --shift 10 0 0",
        "moving.nii.gz out.nii.gz --transform 1Warp.nii.gz 0GenericAffine.mat --like fixed.nii.gz",
        "ct.npy out.npy --grid grid.npy --padding-mode reflection --align-corners",
    ),
    "filter": (
        "smooth, differentiate or convolve",
        "ct.nii.gz out.nii.gz --sigma 2",
        "ct.nii.gz out.nii.gz --name sobel_magnitude",
        "ct.nii.gz out.nii.gz --kernel '0 1 0; 1 -4 1; 0 1 0'",
    ),
}


def add_commands(commands: Any) -> None:
    for command, (summary, *examples) in _HELP.items():
        epilog = "examples:\n" + "\n".join(f"  napari-interp {command} {example}" for example in examples)
        parser = commands.add_parser(
            command, help=summary, description=f"{summary.capitalize()}.", epilog=epilog
        )
        session.add_input(parser)
        session.add_output(parser)
        add_flags(parser, COMMANDS[command])
        parser.set_defaults(run=partial(_run, command))


def _plan(command: str, settings: dict[str, Any], args: argparse.Namespace, volume: Volume) -> Plan:
    plan = plan_for(command, volume, session.with_reference(settings, args))
    blends = command != "filter" and not args.labels and "interpolation" not in settings
    if blends and as_kind(volume, None, None).kind == "labels":
        note = "it looks like a mask, but is blended as an image; add --labels to keep its values"
        session.warn([note], args.input)
    return plan


def _run(command: str, args: argparse.Namespace) -> int:
    settings = settings_from(args, COMMANDS[command])
    call_for(command, None, settings)  # refuses flags that clash, before a long read
    return session.process(args, partial(_plan, command, settings, args))
