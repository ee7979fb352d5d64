"""A command for each operation, built from its record."""

import argparse
from functools import partial
from os.path import realpath
from pathlib import Path
from typing import Any

from napari_interp._cli import session
from napari_interp._cli.flags import add_command, add_flags, path_argument, settings_from
from napari_interp._io.labels import guess_kind
from napari_interp._recipes.operation import Operation
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.steps import FromFile, Step
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume, is_lazy


def add_commands(commands: Any) -> None:
    for name, operation in OPERATIONS.items():
        parser = add_command(commands, name, operation.summary, *operation.examples)
        session.add_input(parser)
        session.add_output(parser)
        add_flags(parser, operation.options)
        if operation.takes_labels:
            text = "Carry the labels in MASK along onto the same grid, and write them to MASK_OUT."
            parser.add_argument(
                "--mask", type=path_argument, nargs=2, metavar=("MASK", "MASK_OUT"), help=text
            )
        volume_options = [name for name, option in operation.options.items() if option.kind is Volume]
        parser.set_defaults(run=partial(_run, operation), mask=None, volume_options=volume_options)


def _run(operation: Operation, args: argparse.Namespace) -> int:
    step = Step(operation, session.input_file(args), settings_from(args, operation.options))
    outputs = [args.output]
    if args.mask:
        _check_not_crossed(args.input, args.output, *args.mask)
        outputs.append(args.mask[1])
    return session.process(args, outputs, partial(_plans, step, args))


def _check_not_crossed(image: Path, image_out: Path, mask: Path, mask_out: Path) -> None:
    """With --force, each file may be replaced by its own result, but never by the other's."""
    if realpath(image) == realpath(mask):
        return
    if realpath(mask_out) == realpath(image):
        raise ValueError(f"the new mask would replace the image {image}; give MASK_OUT another name")
    if realpath(image_out) == realpath(mask):
        raise ValueError(f"the new image would replace the mask {mask}; give OUT another name")


def _carried_mask(step: Step, args: argparse.Namespace) -> FromFile:
    """It is often the very mask that the step cuts to, which then need not be read again."""
    for file in step.references.values():
        if isinstance(file, FromFile) and (file.path, file.kind) == (args.mask[0], "labels"):
            return file
    return FromFile(args.mask[0], "labels", {}, args.orientation)


def _plans(step: Step, args: argparse.Namespace) -> list[Plan]:
    volumes = session.read_inputs(step, args)
    plans = [session.planned(step, volumes)]
    blends = "interpolation" in step.operation.options and "interpolation" not in step.settings
    source = volumes[step.source]
    # The plan itself warns of a mask that its file marks as one.
    if blends and not (args.labels or source.description.labels) and guess_kind(source.data) == "labels":
        note = "it looks like a mask, but is blended as an image; add --labels to keep its values"
        session.warn([note], args.input)
    if args.input_spacing and (args.mask or step.references):
        session.warn(["--input-spacing changes IN alone; convert any other file that shares its grid first"])
    if args.mask:
        mask = _carried_mask(step, args)
        if mask not in volumes:
            volumes[mask] = session.read_file(mask, args)
        plans.append(session.planned(step.for_mask(mask, volumes, "nearest"), volumes, mask.path))
    masks = [file for file in volumes if isinstance(file, FromFile) and file.kind == "labels"]
    for file in masks:
        data = volumes[file].data
        # Too little of a lazy mask is read to doubt it.
        if file is not step.source and not is_lazy(data) and guess_kind(data) == "image":
            session.warn(["it is used as a mask, but looks like an image; are the files swapped?"], file.path)
    return plans
