"""`info` and `convert`."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._cli import session
from napari_interp._cli.flags import add_flags
from napari_interp._inspection.display import describe
from napari_interp._io.files import SeveralSeriesError
from napari_interp._recipes.options import RESIZE
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.volume import Volume, geometry_of


def add_commands(commands: Any) -> None:
    info = commands.add_parser(
        "info",
        help="show a volume's shape, spacing, orientation and range",
        epilog="examples:\n  napari-interp info ct.nii.gz\n  napari-interp info dicom/ --series 3",
    )
    session.add_input(info)
    info.set_defaults(run=_info)
    convert = commands.add_parser(
        "convert",
        help="write a volume in another format",
        epilog="examples:\n  napari-interp convert dicom/ ct.nii.gz\n"
        "  napari-interp convert slices/ stack.ome.zarr --input-spacing 0.5 0.1 0.1",
    )
    session.add_input(convert)
    session.add_output(convert)
    add_flags(
        convert,
        {
            "dtype": replace(
                RESIZE["dtype"], help="The type to write; integers are rounded and clipped. Unset: as read."
            )
        },
    )
    convert.set_defaults(run=_convert)


def _info(args: argparse.Namespace) -> int:
    try:
        volume = session.read_input(args)
    except SeveralSeriesError as error:
        print(
            f"{args.input} holds {len(error.series)} series; choose one with --series:",
            *error.series,
            sep="\n  ",
        )
        return 0
    centre = ", ".join(f"{at:.6g}" for at in geometry_of(volume).centre)
    for name, text in (describe(volume) | {"centre": f"{centre} (RAS mm)"}).items():
        print(f"{name + ':':13}{text}")
    print(
        "affine:     ",
        np.array2string(volume.affine[:3] + 0.0, precision=6, suppress_small=True, prefix=" " * 13),
    )
    return 0


def _convert(args: argparse.Namespace) -> int:
    session.check_output(args)
    volume = session.read_input(args)
    session.write_output(_cast(volume, args) if args.dtype else volume, args)
    return 0


def _cast(volume: Volume, args: argparse.Namespace) -> Volume:
    plan = plan_resize(volume, scale=1, interpolation="nearest", dtype=args.dtype)
    return plan.lazy() if session.streams(args) else plan.result()
