"""`info` and `convert`."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._cli import session, writing
from napari_interp._cli.flags import add_command, add_flags, add_path
from napari_interp._core.arguments import one_of
from napari_interp._io.errors import ChoiceError
from napari_interp._recipes.options import DTYPE
from napari_interp._spatial.plan import Plan, without_clipped_padding
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.summary import describe, spelt_out
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy


def add_commands(commands: Any) -> None:
    summary = "show a volume's shape, spacing, orientation and range"
    info = add_command(commands, "info", summary, "ct.nii.gz", "dicom/ --series 3")
    session.add_input(info)
    info.set_defaults(run=_info)
    examples = (
        "dicom/ ct.nii.gz",
        "slices/ stack.ome.zarr --input-spacing 0.5 0.1 0.1",
        "mask.nii.gz organs.dcm --source dicom/",
    )
    convert = add_command(commands, "convert", "write a volume in another format", *examples)
    session.add_input(convert)
    session.add_output(convert)
    text = "For an OUT that ends in .dcm, which is DICOM SEG: the series that the mask IN was drawn on."
    add_path(convert, "--source", "FOLDER", text, dest="source_series")
    add_flags(convert, {"dtype": replace(DTYPE, unset="as read")})
    convert.set_defaults(run=_convert)


def _info(args: argparse.Namespace) -> int:
    try:
        volume = session.read_file(session.input_file(args), args)
    except ChoiceError as error:
        heading = f"{args.input} holds {len(error.choices)} series; choose one with --series:"
        print(heading, *error.choices.values(), sep="\n  ")
        return 0
    decimals = 3 - int(np.log10(min(volume.spacing)))  # a header's rounding is not worth showing
    centre = ", ".join(f"{at:.6g}" for at in geometry_of(volume).centre.round(decimals) + 0.0)
    affine = np.array2string(volume.affine[:3] + 0.0, precision=6, suppress_small=True, prefix=" " * 13)
    towards = spelt_out(geometry_of(volume).orientation)
    place = {"centre": f"{centre} (RAS mm)", "affine": affine, "axes grow": towards}
    for name, text in (describe(volume) | place).items():
        print(f"{name + ':':13}{text}")
    return 0


def _convert(args: argparse.Namespace) -> int:
    if args.dtype is not None:
        one_of("dtype", args.dtype, DTYPE.choices)
    outputs = [(args.input, args.output)]
    writing.check_outputs(outputs, args)
    writing.process(args, outputs, lambda: [_converted(args)])
    return 0


def _converted(args: argparse.Namespace) -> Plan | Volume:
    volume = session.read_file(session.input_file(args), args)
    dtype = args.dtype
    if dtype is None:
        return volume
    if volume.kind == "labels":
        # A narrower type is safe if it holds every label that is there.
        if not is_lazy(volume.data) and np.array_equal(narrowed := volume.data.astype(dtype), volume.data):
            return replace(volume, data=narrowed)
        return plan_resize(volume, scale=1, dtype=dtype)
    # Planned as labels, whose voxels are copied: an image's would pass through float32 and lose digits.
    copy = plan_resize(replace(volume, kind="labels"), scale=1)
    return replace(
        copy,
        source=volume,
        dtype=np.dtype(dtype),
        description=without_clipped_padding(copy.description, np.dtype(dtype)),
    )
