"""A command for each operation, built from its record."""

import argparse
from functools import partial
from os.path import realpath
from pathlib import Path
from typing import Any

from napari_interp._cli import session
from napari_interp._cli.flags import add_command, add_flags, path_argument, settings_from
from napari_interp._cli.recording import Recording
from napari_interp._io.labels import guess_kind
from napari_interp._io.transforms.reading import needs_images
from napari_interp._recipes.operation import Operation
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.steps import FromFile, Recipe, Step
from napari_interp._spatial.interpolation import INTERPOLATIONS
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

_MASK_HELP = (
    "How MASK is sampled. Where new voxels lie halfway between old ones, nearest moves a mask by up to half "
    "a voxel, and vote does not. Default: nearest."
)
_DELIBERATE = ("interpolation", "argmax")
"""With either of these, a user who blends a volume that looks like a mask means to."""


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
        if operation.takes_labels and "interpolation" in operation.options:
            parser.add_argument("--mask-interpolation", choices=INTERPOLATIONS["labels"], help=_MASK_HELP)
        text = "Add this step to the recipe in FILE, which is made if need be. The command run repeats it."
        parser.add_argument("--recipe", type=path_argument, metavar="FILE", help=text)
        volume_options = [name for name, option in operation.options.items() if option.kind is Volume]
        parser.set_defaults(
            run=partial(_run, operation), mask=None, mask_interpolation=None, volume_options=volume_options
        )


def _run(operation: Operation, args: argparse.Namespace) -> int:
    settings = _with_fsl_images(settings_from(args, operation.options), args)
    step = Step(operation, session.input_file(args), settings, None, args.mask_interpolation or "nearest")
    outputs = [args.output]
    if args.mask:
        _check_not_crossed(args.input, args.output, *args.mask)
        outputs.append(args.mask[1])
    elif args.mask_interpolation:
        raise ValueError("--mask-interpolation is for --mask; with --labels, use --interpolation")
    mask = _carried_mask(step, args) if args.mask else None
    recording = Recording.before(step, args, outputs) if args.recipe else None
    plans: list[Plan] = []
    volumes: dict[Recipe, Volume] = {}

    def make() -> list[Plan]:
        volumes.update(session.read_inputs(step, args))
        plans.extend(_plans(step, mask, volumes, args))
        return plans

    def review(results: list[Volume]) -> None:
        if args.labels:
            _warn_of_changes(plans[0].source, plans[0], results[0], None, args.output)
        if mask:
            has_means = results[0].kind == "image" and not is_lazy(results[0].data)
            images = (plans[0].source, results[0]) if has_means else None
            _warn_of_changes(volumes[mask], plans[1], results[1], images, args.mask[1])

    session.process(args, outputs, make, review if operation.takes_labels else None)
    if recording:
        recording.add(geometry_of(volumes[step.source]).orientation)
    return 0


def _with_fsl_images(settings: dict[str, Any], args: argparse.Namespace) -> dict[str, Any]:
    """As FSL's own commands do, take its two images to be the input and the reference."""
    if not any(needs_images(path, settings.get("convention")) for path in settings.get("transform", ())):
        return settings
    if args.like is None and "fixed" not in settings:
        raise ValueError("a transform from FSL depends on both of its images; give its -ref image as --like")
    return {"moving": args.input, "fixed": args.like} | settings


def _warn_of_changes(
    before: Volume, plan: Plan, after: Volume, images: tuple[Volume, Volume] | None, output: Path
) -> None:
    """A result that is streamed is left alone, because checking it would compute it a second time."""
    if is_lazy(after.data):
        return
    # It loads pandas, which a run without a mask should not wait for.
    from napari_interp._inspection.measuring.change import change_of

    try:
        with session.progress_bar("checking labels") as progress:
            change = change_of(plan, after, images, progress, before=before)
    except ValueError as error:
        # The result is sound all the same, so it is still written.
        session.warn([f"its labels were not checked, because {error}"], output)
        return
    if change.any_marked:
        session.warn([change.summary], output)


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


def _plans(
    step: Step, mask: FromFile | None, volumes: dict[Recipe, Volume], args: argparse.Namespace
) -> list[Plan]:
    plans = [session.planned(step, volumes)]
    blends = "interpolation" in step.operation.options and step.settings.keys().isdisjoint(_DELIBERATE)
    source = volumes[step.source]
    # The plan itself warns of a mask that its file marks as one.
    if blends and not (args.labels or source.description.labels) and guess_kind(source.data) == "labels":
        note = "it looks like a mask, but is blended as an image; add --labels to keep its values"
        session.warn([note], args.input)
    if args.input_spacing and (args.mask or step.references):
        session.warn(["--input-spacing changes IN alone; convert any other file that shares its grid first"])
    if mask:
        if mask not in volumes:
            volumes[mask] = session.read_file(mask, args)
        mask_step = step.for_mask(mask, volumes)
        plans.append(session.planned(mask_step, volumes, mask.path))
    for file, volume in volumes.items():
        if isinstance(file, FromFile) and file.kind == "labels" and file is not step.source:
            session.doubt_mask(volume, file.path)
    return plans
