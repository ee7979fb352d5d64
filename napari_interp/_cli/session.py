"""Reading, writing and reporting, as every command does them."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from tqdm import tqdm

from napari_interp._io.files import check_destination, format_by_name, load, save, written_paths
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.volume import Volume


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, metavar="IN", help="a volume file, or a folder of DICOM or TIFF slices"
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
        help="The spacing of IN in mm, in place of its own.",
    )
    group.add_argument(
        "--orientation",
        metavar="CODE",
        help="First turn the axes to grow towards these directions. IPL is the viewer's order. "
        "Default: the stored order, slowest axis first, as `info` shows it.",
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="Replace files that exist.")


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output",
        type=Path,
        metavar="OUT",
        help="ends in .nii.gz, .nii, .nrrd, .mha, .ome.tif, .ome.zarr, .npy, ...",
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
        total=1.0,
        desc=title,
        disable=None,
        leave=False,
        delay=0.2,
        bar_format="{l_bar}{bar}| {remaining} left",
    ) as bar:

        def report(share: float) -> None:
            bar.update(min(share, 1.0) - bar.n)

        yield report


def read_volume(path: Path, orientation: str | None, **options: Any) -> Volume:
    with progress_bar("reading") as progress:
        scan = load(path.absolute() if path.exists() else path, progress=progress, **options)
    warn(scan.notes, path)
    return reorient(scan.volume, orientation.upper()) if orientation else scan.volume


def read_input(args: argparse.Namespace) -> Volume:
    kind = "labels" if args.labels else "image"
    return read_volume(
        args.input, args.orientation, kind=kind, series=args.series, spacing=args.input_spacing
    )


def refuse_existing(paths: Iterable[Path], force: bool) -> None:
    for path in paths:
        if path.exists() and not force:
            raise FileExistsError(f"{path} exists; add --force to replace it")


def streams(args: argparse.Namespace) -> bool:
    return format_by_name(args.output) == "ome_zarr"


def check_output(args: argparse.Namespace) -> None:
    """Before any work, so that a long run does not end in a refusal."""
    check_destination(args.output)
    refuse_existing(written_paths(args.output), args.force)
    if args.scheduler and not streams(args):
        raise ValueError(f"{args.output}: a cluster writes chunks in parallel, so OUT must end in .ome.zarr")


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            "--scheduler needs dask.distributed; install napari-interp with the extra [cluster]"
        ) from error
    return Client(address, timeout=10)


def write_output(volume: Volume, args: argparse.Namespace) -> None:
    with _client(args.scheduler) if args.scheduler else nullcontext(), progress_bar("writing") as progress:
        notes = save(volume, args.output.absolute() if args.scheduler else args.output, progress)
    warn(notes, args.output)
