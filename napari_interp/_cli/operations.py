"""A command for each operation, built from its record."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from napari_interp._cli import session, writing
from napari_interp._cli.flags import add_command, add_flags, add_path, settings_from
from napari_interp._cli.recording import Recording
from napari_interp._cli.transform_flags import with_transforms_settled
from napari_interp._recipes.operation import Operation
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.options import Settings
from napari_interp._recipes.replay import Made, planned_for_mask
from napari_interp._recipes.saved import files_in
from napari_interp._recipes.steps import FromFile, Recipe, Step
from napari_interp._spatial.interpolations import DEFAULT_INTERPOLATION, interpolations_for
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume, is_lazy

_MASK_HELP = (
    "How MASK is sampled. shape is smooth, and keeps labels in place. nearest keeps the old voxels' steps, "
    "and vote wears thin labels down. Default: shape."
)


def add_commands(commands: Any) -> None:
    for name, operation in OPERATIONS.items():
        if operation.registers:
            continue  # Its command takes two scans, and has a module of its own.
        parser = add_command(commands, name, operation.summary, *operation.examples)
        session.add_input(parser)
        session.add_output(parser)
        add_flags(parser, operation.options)
        add_step_flags(parser, operation)
        parser.set_defaults(run=partial(_run, operation))


def add_step_flags(parser: Any, operation: Operation) -> None:
    """Add the flags that carry a mask along, and that record the step."""
    if operation.takes_labels:
        text = "Apply the same step to the labels in MASK, and write them to MASK_OUT."
        add_path(parser, "--mask", ("MASK", "MASK_OUT"), text, nargs=2)
    if operation.takes_labels and "interpolation" in operation.options:
        parser.add_argument("--mask-interpolation", choices=interpolations_for("labels"), help=_MASK_HELP)
    text = (
        "Add this step to the recipe in FILE, which is made if need be. The command run repeats it. "
        "IN is the last step's result, or the input of a step that this one replaces."
    )
    add_path(parser, "--recipe", "FILE", text)
    volume_options = [name for name, option in operation.options.items() if option.kind is Volume]
    parser.set_defaults(mask=None, mask_interpolation=None, volume_options=volume_options)


def step_and_mask(
    operation: Operation, settings: Settings, args: argparse.Namespace
) -> tuple[Step, FromFile | None]:
    """Return a command's step, and the file of the mask that it carries along."""
    mask_interpolation = args.mask_interpolation or DEFAULT_INTERPOLATION["labels"]
    step = Step(operation, session.input_file(args), settings, mask_interpolation=mask_interpolation)
    if args.mask_interpolation and not args.mask:
        raise ValueError("--mask-interpolation is for --mask; where IN is a mask, use --interpolation")
    return step, _carried_mask(step, args) if args.mask else None


def _run(operation: Operation, args: argparse.Namespace) -> int:
    settings = with_transforms_settled(settings_from(args, operation.options), args)
    step, mask = step_and_mask(operation, settings, args)
    outputs = [(args.input, args.output), *([args.mask] if mask else [])]
    recording = Recording(args, [output for _, output in outputs]) if args.recipe else None
    writing.check_outputs(outputs, args, files_in(settings) + (recording.earlier.files if recording else []))
    plans: list[Plan] = []
    volumes: dict[Recipe, Volume] = {}

    def make() -> list[Plan]:
        stored = session.read_inputs(step, args, mask)
        if recording:
            recording.prepare(step, mask, stored)
        volumes.update(session.turned(stored))
        plans.extend(plans_of(step, mask, volumes))
        return plans

    def review(results: list[Volume]) -> None:
        if plans[0].source.kind == "labels":
            warn_of_changes(plans[0].source, plans[0], results[0], None, args.output)
        if mask:
            has_means = results[0].kind == "image" and not is_lazy(results[0].data)
            images = (plans[0].source, results[0]) if has_means else None
            warn_of_changes(volumes[mask], plans[1], results[1], images, args.mask[1])

    results = writing.process(args, outputs, make, review if operation.takes_labels else None)
    if recording:
        recording.add(results)
    return 0


def warn_of_changes(
    before: Volume,
    plan: Plan,
    after: Volume,
    images: tuple[Volume, Volume] | None,
    output: Path,
    *,
    may_change: bool = False,
) -> None:
    """Warn of labels that suffered. A streamed result is not checked, which would compute it again.

    Labels that `may_change` in size have suffered only if they were lost or cut.
    """
    if is_lazy(after.data):
        return
    # This import loads pandas, which a command without a mask should not wait for.
    from napari_interp._measure.change import change_of

    try:
        with session.progress_bar("checking labels") as progress:
            change = change_of(plan, after, images, progress, before=before)
    except ValueError as error:
        # The result is sound all the same, so it is still written.
        session.warn([f"its labels were not checked, because {error}"], output)
        return
    if {"lost", "cut"} & set(change.marks) or (change.any_marked and not may_change):
        session.warn([change.summary], output)


def _carried_mask(step: Step, args: argparse.Namespace) -> FromFile:
    """Return the file for --mask. It is often the mask that the step cuts to, which is then read once."""
    for file in step.references.values():
        if isinstance(file, FromFile) and (file.path, file.kind) == (args.mask[0], "labels"):
            return file
    return FromFile(args.mask[0], "labels", {}, args.orientation)


def plans_of(step: Step, mask: FromFile | None, volumes: dict[Recipe, Volume]) -> list[Plan]:
    plan = step.plan(volumes)
    session.warn(plan.alerts)
    if mask is None:
        return [plan]
    notes: list[str] = []
    scan = Made(step.source, volumes[step.source])
    _, mask_plan = planned_for_mask(step, scan, Made(mask, volumes[mask]), volumes, notes.append)
    session.warn([note for note in (*notes, *mask_plan.alerts) if note not in plan.alerts], mask.path)
    return [plan, mask_plan]
