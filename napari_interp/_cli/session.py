"""Reading, writing and reporting, as every command does them."""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from napari_interp._cli import cluster
from napari_interp._cli.flags import path_argument
from napari_interp._io.files import check_destination, format_by_name, load, save
from napari_interp._io.labels import guess_kind
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.steps import FromFile, Recipe, Step, parts_of
from napari_interp._spatial.orientation import patient_axes, reorient
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

BAR_DELAY_SECONDS = 0.2
_BAR_STEPS = 1000
STORED = "STORED"


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=path_argument, metavar="IN", help="A volume file, or a folder of DICOM or TIFF slices."
    )
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--labels", action="store_true", help="IN is a mask: it keeps its dtype and gains no value."
    )
    group.add_argument(
        "--series",
        metavar="ID",
        help="Which volume of IN: the number or UID of a DICOM series, or a name that a message offers.",
    )
    group.add_argument(
        "--input-spacing",
        type=float,
        nargs="+",
        metavar="MM",
        help="The spacing of IN in mm, in its stored order, in place of its own.",
    )
    group.add_argument(
        "--orientation",
        type=str.upper,
        metavar="CODE",
        help="First turn the axes to grow towards these directions, such as RAS. IPL is the viewer's order.",
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="Replace files that exist.")


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output",
        type=path_argument,
        metavar="OUT",
        help="Its name gives the format: .nii.gz, .nii, .nrrd, .mha, .ome.tif, .ome.zarr, .npy, ...",
    )
    add_force(parser)
    parser.add_argument(
        "--output-orientation",
        type=str.upper,
        metavar="CODE",
        help="Last turn the result's axes to grow towards these directions, or to 'stored', the order of IN.",
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster. OUT must be OME-Zarr."
    )


def warn(notes: Iterable[str], path: Path | None = None) -> None:
    for note in notes:
        print(f"napari-interp: warning: {f'{path}: ' if path else ''}{note}", file=sys.stderr)


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Shown on a terminal only, and only once the work has taken a moment."""
    with tqdm(
        total=_BAR_STEPS,
        desc=title,
        disable=None,
        leave=False,
        delay=BAR_DELAY_SECONDS,
        bar_format="{l_bar}{bar}| {remaining} left",
    ) as bar:

        def report(share: float) -> None:
            bar.update(int(min(share, 1.0) * _BAR_STEPS) - bar.n)

        yield report


def input_file(args: argparse.Namespace) -> FromFile:
    options = {"series": args.series, "spacing": args.input_spacing}
    return FromFile(args.input, "labels" if args.labels else "image", options, args.orientation)


def read_file(file: FromFile, args: argparse.Namespace) -> Volume:
    with progress_bar("reading") as progress:
        scan = load(file.path, kind=file.kind, progress=progress, **file.options)
    warn(scan.notes, file.path)
    if getattr(args, "output_orientation", None) == STORED and file.path == args.input:
        args.output_orientation = geometry_of(scan.volume).orientation
    volume = cluster.by_reference(scan.volume) if getattr(args, "scheduler", None) else scan.volume
    return volume if file.orientation is None else reorient(volume, file.orientation)


def doubt_mask(mask: Volume, path: Path) -> None:
    # Too little of a lazy mask is read to doubt it.
    if not is_lazy(mask.data) and guess_kind(mask.data) == "image":
        warn(["it is used as a mask, but looks like an image; are the files swapped?"], path)


def read_inputs(step: Step, args: argparse.Namespace) -> dict[Recipe, Volume]:
    return {part: read_file(part, args) for part in parts_of(step) if isinstance(part, FromFile)}


@contextmanager
def _own_warnings(about: Path | None = None) -> Iterator[None]:
    """Print what the library warns of, once, as the command's own warning."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield
    warn(dict.fromkeys(str(warning.message) for warning in caught), about)


def planned(step: Step, volumes: dict[Recipe, Volume], about: Path | None = None) -> Any:
    with _own_warnings(about):
        return step.plan(volumes)


def refuse_existing(paths: Iterable[Path], force: bool) -> None:
    for path in paths:
        if path.exists() and not force:
            raise FileExistsError(f"{path} exists; add --force to replace it")


def _streams(path: Path) -> bool:
    return format_by_name(path) == "ome_zarr"


def _check_outputs(outputs: list[Path], args: argparse.Namespace) -> None:
    if args.output_orientation not in (None, STORED):
        patient_axes("--output-orientation", args.output_orientation)
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise ValueError(f"{outputs[-1]} would replace the image's own output; give the mask another name")
    for output in outputs:
        check_destination(output)
        refuse_existing([output], args.force)
        if args.scheduler is not None and not _streams(output):
            raise ValueError(f"{output}: a cluster writes chunks in parallel, so OUT must end in .ome.zarr")


def _result(plan: Plan, output: Path, on_cluster: bool) -> Volume:
    plan = replace(plan, on_loss=warnings.warn)
    if on_cluster and not is_lazy(plan.source.data):
        warn(["the input is sent to the cluster whole; workers read OME-Zarr, .nii and .npy in parts"])
    if _streams(output):
        return plan.lazy()
    with progress_bar("computing") as progress:
        return plan.result(progress)


def process(
    args: argparse.Namespace,
    outputs: list[Path],
    make: Callable[[], Sequence[Plan | Volume]],
    review: Callable[[list[Volume]], None] | None = None,
) -> int:
    """Write what `make` reads or plans to each output. A long run never ends in the refusal of an output.

    `review` is shown all the results before the last is written.
    """
    _check_outputs(outputs, args)
    with nullcontext() if args.scheduler is None else cluster.connected(args.scheduler) as client:
        if client and not client.nthreads():
            warn([f"the cluster at {args.scheduler} has no workers yet; waiting for one"])
        made = make()
        if isinstance(made[0], Plan):
            warn(made[0].alerts + made[0].hints)
        results = []
        for one, output in zip(made, outputs):
            with _own_warnings():
                volume = _result(one, output, bool(client)) if isinstance(one, Plan) else one
                results.append(volume)
                if review and len(results) == len(outputs):
                    review(results)
                if args.output_orientation:
                    volume = reorient(volume, args.output_orientation)
                with progress_bar("writing") as progress:
                    notes = save(volume, output, progress)
            warn(notes, output)
    return 0
