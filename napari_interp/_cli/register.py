"""`register`: lay one scan on another, and write the moved scan or the transform."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._align.alignment import SIDES, Alignment
from napari_interp._align.registration.report import RegistrationReport
from napari_interp._cli import operations, session, writing
from napari_interp._cli.flags import add_command, add_flags, add_path, settings_from
from napari_interp._cli.recording import Recording
from napari_interp._io.atomic import check_writable
from napari_interp._io.files import check_destination
from napari_interp._io.points import load_points
from napari_interp._io.transforms.writing import MATRIX_SUFFIXES, check_transform_destination, save_transform
from napari_interp._recipes.following import is_on
from napari_interp._recipes.operations.register import RECORD
from napari_interp._recipes.options import SAMPLING
from napari_interp._recipes.planning import Planning, RegistrationFailedError
from napari_interp._recipes.saved import files_in
from napari_interp._recipes.steps import FromFile, Recipe, Step
from napari_interp._recipes.typed import array_text
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.transforms import Affine, own_grid
from napari_interp._spatial.volume import Volume, geometry_of

_DESCRIPTION = """Find the transform that lays MOVING on FIXED, and print how well that went.

The scans may be of different modalities, on any grids, and far apart. A registration that fails writes
nothing, and the exit status is 1."""
_OUT = (
    "A volume's name, such as .nii.gz or .nrrd, gets MOVING on the grid of FIXED. "
    "A name that ends in .tfm, .txt, .mat or .h5 gets the transform."
)
_AFTER_FAILURE = (
    "Nothing was written. If the scans do belong together, give a start with --landmark-files or --initial, "
    "or give masks. --keep-failed keeps what was found."
)
_GROUPS = {
    "the search": ("kind", "fixed_mask", "moving_mask", "keep_failed", "backwards"),
    "a start, which is seldom needed": ("initial", "convention", "initial_matrix", "landmarks", "fit"),
    "moving and sampling the result": (*SAMPLING, "matrix", "matrix_before_inverse"),
}
_OPTIONS = {name: RECORD.options[name] for names in _GROUPS.values() for name in names}


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "register", RECORD.summary, *RECORD.examples, description=_DESCRIPTION)
    add_path(parser, "fixed", "FIXED", RECORD.options["fixed"].help)
    add_path(parser, "input", "MOVING", "The scan that is moved. Other commands call it IN.")
    add_path(parser, "output", "OUT", _OUT)
    text = "Also save the transform, for ITK, ANTs and Slicer. A deformation needs .nii.gz or .nrrd."
    add_path(parser, "--save-transform", "FILE", text)
    text = "Also save where the scans still differ after a deformation, as a volume from 0 to 1."
    add_path(parser, "--save-mismatch", "FILE", text)
    operations.add_step_flags(parser, RECORD)
    session.add_writing(parser)
    _, start, _ = groups = [parser.add_argument_group(title) for title in _GROUPS]
    for group, names in zip(groups, _GROUPS.values()):
        add_flags(group, {name: _OPTIONS[name] for name in names})
    text = "Start from the same points in both scans, in two files of 3D Slicer's: .mrk.json or .fcsv."
    add_path(start, "--landmark-files", ("FIXED_POINTS", "MOVING_POINTS"), text, nargs=2)
    session.add_reading(reading := parser.add_argument_group("reading, where IN is MOVING"))
    reading.add_argument("--fixed-series", metavar="ID", help="Which volume of FIXED, if it holds several.")
    parser.set_defaults(run=_run, volume_options=("fixed",))


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    series = {"series": args.fixed_series} if args.fixed_series else {}
    fixed = FromFile(args.fixed, "auto", series, args.orientation)
    settings = {"fixed": fixed, "kind": _OPTIONS["kind"].default, **settings_from(args, _OPTIONS)}
    if not args.landmark_files:
        return settings
    if args.landmarks:
        raise ValueError("--landmarks cannot be used with --landmark-files; leave one out")
    return settings | {"landmarks": _paired(args.landmark_files, is_backwards=bool(args.backwards))}


def _paired(files: list[Path], *, is_backwards: bool) -> str:
    """Pair the points of two files as Align does, by their names or else by their order."""
    alignment = Alignment()
    for side, file in zip(SIDES, files):
        alignment = alignment.with_list(side, *load_points(file))
    if lone := [pair.name for pair in alignment.pairs if not all(map(pair.has, SIDES))]:
        raise ValueError(f"{files[0]} and {files[1]} differ in their points: {lone[0]!r} has no partner")
    sides = SIDES[::-1] if is_backwards else SIDES
    return array_text(np.hstack([alignment.points(side) for side in sides])[None])


class _Files:
    """The names of all that is to be written. Making it checks them, and so comes before the search."""

    def __init__(self, step: Step, mask: FromFile | None, args: argparse.Namespace) -> None:
        is_transform = args.output.suffix.lower() in MATRIX_SUFFIXES
        self.scan = None if is_transform else args.output
        self.transforms = [
            path for path in (args.output if is_transform else None, args.save_transform) if path
        ]
        self.volumes = [*([(args.input, self.scan)] if self.scan else []), *([args.mask] if mask else [])]
        self._check_names(args, is_linear=step.settings["kind"] != "deformable")
        outputs = [output for _, output in self.volumes]
        extras = [*self.transforms, *filter(None, [args.save_mismatch])]
        self.recording = Recording(args, outputs + extras) if args.recipe else None
        read = [args.input, *files_in(step.settings), *(args.landmark_files or ()), *(args.mask or ())[:1]]
        read += self.recording.earlier.files if self.recording else []
        writing.check_apart(outputs, extras, read)
        writing.check_outputs(self.volumes, args, read)
        for path in extras:
            check_writable(path)
            session.refuse_existing(path, args.force)

    def _check_names(self, args: argparse.Namespace, *, is_linear: bool) -> None:
        if not (self.scan or is_linear):
            raise ValueError(
                f"{args.output} can hold only a matrix, and this is a deformation; give OUT a volume's name, "
                "and add --save-transform field.nii.gz"
            )
        if args.recipe and not self.scan:
            raise ValueError("--recipe records the step that makes a volume; give OUT a volume's name")
        for path in self.transforms:
            check_transform_destination(path, is_linear)
        if args.save_mismatch and is_linear:
            raise ValueError("--save-mismatch is for a deformation; add --kind deformable")
        if args.save_mismatch:
            check_destination(args.save_mismatch)


def _run(args: argparse.Namespace) -> int:
    step, mask = operations.step_and_mask(RECORD, _settings(args), args)
    files = _Files(step, mask, args)
    stored = session.read_inputs(step, args, mask)
    if files.recording:
        files.recording.prepare(step, mask, stored)
    volumes = session.turned(stored)
    if mask:
        _check_is_of_moving(
            mask.path, *(volumes[one] for one in (mask, step.references["fixed"], step.source))
        )
    try:
        with session.progress_bar("registering") as progress:
            step = step.registered(volumes, planning := Planning(progress=progress))
    except RegistrationFailedError as error:
        print(f"napari-interp: {error} {_AFTER_FAILURE}", file=sys.stderr)
        return 1
    session.warn(planning.alerts)
    report: RegistrationReport = step.settings["found"].report
    lines = _write(step, mask, volumes, files, args)
    print(report, *lines, sep="\n")
    if report.verdict != "good":
        session.warn([f'the registration\'s verdict is "{report.verdict}", so look at the result'])
    return int(report.verdict == "failed")


def _check_is_of_moving(path: Path, mask: Volume, fixed: Volume, moving: Volume) -> None:
    """Refuse to carry the fixed scan's mask, which would land on other anatomy and be measured there."""
    if is_on(geometry_of(fixed), mask) and not is_on(geometry_of(moving), mask):
        raise ValueError(
            f"{path} lies on the grid of FIXED, but --mask carries a mask of MOVING; exchange the two scans"
        )


def _write(
    step: Step, mask: FromFile | None, volumes: dict[Recipe, Volume], files: _Files, args: argparse.Namespace
) -> list[str]:
    """Write all the files or none, and return a sentence on each."""
    plans = operations.plans_of(step, mask, volumes)
    outputs: list[Any] = list(files.volumes)
    made: list[Plan | Volume] = list(plans if files.scan else plans[1:])
    lines = [f"{output} is {source} on the grid of {args.fixed}." for source, output in outputs]
    if args.save_mismatch:
        outputs.append((args.input, args.save_mismatch))
        made.append(step.settings["found"].report.mismatch)
        lines.append(f"{args.save_mismatch} shows where the scans still differ, from 0 to 1.")

    def review(results: list[Volume]) -> None:
        if mask:
            after = results[len(files.volumes) - 1]
            operations.warn_of_changes(volumes[mask], plans[1], after, None, args.mask[1], may_change=True)

    with ExitStack() as undoing:
        for path in files.transforms:
            undoing.enter_context(writing.undone_on_failure(path))
            lines.append(_write_transform(plans[0], path, args))
        results = writing.process(args, outputs, lambda: made, review)
    if files.recording:
        files.recording.add(results[: len(files.volumes)])
    return lines


def _write_transform(plan: Plan, path: Path, args: argparse.Namespace) -> str:
    assert plan.transform
    with session.progress_bar("writing") as progress:
        grid = own_grid(plan.transform) or plan.geometry
        session.warn(save_transform(plan.transform, path, grid, progress), path)
    is_matrix = isinstance(plan.transform, Affine) and path.suffix in MATRIX_SUFFIXES
    return (
        f"{path} is the transform, as {'a matrix' if is_matrix else 'a displacement field'}. As in ITK, it "
        f"takes each position in {args.fixed} to the same anatomy in {args.input}."
    )
