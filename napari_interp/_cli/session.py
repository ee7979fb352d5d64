"""Reading, writing and reporting, as every command does them."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from tqdm import tqdm

from napari_interp._cli import cluster
from napari_interp._cli.flags import path_argument
from napari_interp._io.files import check_destination, format_by_name, load, save, written_paths
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume, is_lazy

BAR_DELAY_SECONDS = 0.2
_BAR_STEPS = 1000


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=path_argument, metavar="IN", help="A volume file, or a folder of DICOM or TIFF slices."
    )
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--labels", action="store_true", help="IN is a mask: it keeps its dtype and gains no value."
    )
    group.add_argument("--series", metavar="ID", help="The number or UID of a DICOM series.")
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


def _read(path: Path, args: argparse.Namespace, **options: Any) -> Volume:
    with progress_bar("reading") as progress:
        scan = load(path, progress=progress, **options)
    warn(scan.notes, path)
    volume = cluster.by_reference(scan.volume) if getattr(args, "scheduler", None) else scan.volume
    return volume if args.orientation is None else reorient(volume, args.orientation)


def read_input(args: argparse.Namespace) -> Volume:
    kind = "labels" if args.labels else "image"
    return _read(args.input, args, kind=kind, series=args.series, spacing=args.input_spacing)


def with_reference(settings: dict[str, Any], args: argparse.Namespace) -> dict[str, Any]:
    """The settings, with the volume that --like names in place of its path."""
    return settings | ({"like": _read(settings["like"], args, kind="image")} if "like" in settings else {})


def refuse_existing(paths: Iterable[Path], force: bool) -> None:
    for path in paths:
        if path.exists() and not force:
            raise FileExistsError(f"{path} exists; add --force to replace it")


def _streams(args: argparse.Namespace) -> bool:
    return format_by_name(args.output) == "ome_zarr"


def _check_output(args: argparse.Namespace) -> None:
    check_destination(args.output)
    refuse_existing(written_paths(args.output), args.force)
    if args.scheduler is not None and not _streams(args):
        raise ValueError(f"{args.output}: a cluster writes chunks in parallel, so OUT must end in .ome.zarr")


def _result(plan: Plan, args: argparse.Namespace) -> Volume:
    warn(plan.alerts + plan.hints)
    if _streams(args):
        return plan.lazy()
    with progress_bar("computing") as progress:
        return plan.result(progress)


def process(args: argparse.Namespace, planner: Callable[[Volume], Plan] | None) -> int:
    """IN, through a plan if there is one, to OUT. A long run never ends in a refusal of OUT."""
    _check_output(args)
    with nullcontext() if args.scheduler is None else cluster.connected(args.scheduler) as client:
        if client and not client.nthreads():
            warn([f"the cluster at {args.scheduler} has no workers yet; waiting for one"])
        volume = read_input(args)
        if client and planner and not is_lazy(volume.data):
            warn(
                ["it is sent to the cluster whole; workers read OME-Zarr, .nii and .npy in parts"], args.input
            )
        if planner:
            volume = _result(planner(volume), args)
        with progress_bar("writing") as progress:
            notes = save(volume, args.output, progress)
    warn(notes, args.output)
    return 0
