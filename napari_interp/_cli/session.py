"""Reading and reporting, as every command does them."""

import argparse
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from napari_interp._cli import cluster
from napari_interp._cli.flags import add_path
from napari_interp._core.errors import EXPECTED
from napari_interp._core.threads import Progress
from napari_interp._io.atomic import check_writable
from napari_interp._io.files import load
from napari_interp._recipes.steps import FromFile, Recipe, Step, parts_of
from napari_interp._spatial.orientation import reorient, reoriented
from napari_interp._spatial.volume import Volume, geometry_of

BAR_DELAY_SECONDS = 0.2
_BAR_STEPS = 1000
STORED = "STORED"
_printed: set[str] = set()
"""The warnings of the command that is running."""


def add_input(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "input", "IN", "A volume file, or a folder of DICOM or TIFF slices.")
    add_reading(parser.add_argument_group("reading"))


def add_reading(group: Any) -> None:
    kinds = group.add_mutually_exclusive_group()
    text = "IN is a mask, though its file does not say so: it keeps its dtype and gains no value."
    kinds.add_argument("--labels", dest="input_kind", action="store_const", const="labels", help=text)
    text = "IN is an image, though its file says that it is a mask."
    kinds.add_argument("--image", dest="input_kind", action="store_const", const="image", help=text)
    text = "Which volume of IN: the number or UID of a DICOM series, or a name that a message offers."
    group.add_argument("--series", metavar="ID", help=text)
    text = "The true spacing of IN in mm, in its stored order. A mask or reference on its grid gets it too."
    group.add_argument("--input-spacing", type=float, nargs="+", metavar="MM", help=text)
    text = "First turn the axes to grow towards these directions, such as RAS. IPL is the viewer's order."
    group.add_argument("--orientation", type=str.upper, metavar="CODE", help=text)


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="Replace files that exist.")


def add_output(parser: argparse.ArgumentParser) -> None:
    text = "Its name gives the format: .nii.gz, .nii, .nrrd, .mha, .ome.tif, .ome.zarr, .npy, ..."
    add_path(parser, "output", "OUT", text)
    add_writing(parser)
    text = "Run on this dask.distributed cluster. OUT must be OME-Zarr."
    parser.add_argument("--scheduler", metavar="ADDRESS", help=text)


def add_writing(parser: Any) -> None:
    add_force(parser)
    text = "Last turn the result's axes to grow towards these directions, or to 'stored', the order of IN."
    parser.add_argument("--output-orientation", type=str.upper, metavar="CODE", help=text)
    parser.set_defaults(source_series=None, scheduler=None)


def warn(notes: Iterable[str], path: Path | None = None) -> None:
    for note in notes:
        line = f"napari-interp: warning: {f'{path}: ' if path else ''}{note}"
        if line not in _printed:
            _printed.add(line)
            print(line, file=sys.stderr)


@contextmanager
def printing_warnings() -> Iterator[None]:
    """Print what the library warns of during a command, once, as the command's own warning."""

    def show(message: Warning | str, *place: Any, **more: Any) -> None:
        warn([str(message)])

    _printed.clear()
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = show
        yield


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Show a progress bar, on a terminal only, and only once the work has taken a moment."""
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


@contextmanager
def cluster_client(address: str | None) -> Iterator[Any]:
    """Yield the client for --scheduler, or None if that was not given."""
    with nullcontext() if address is None else cluster.connected(address) as client:
        if client and not client.nthreads():
            warn([f"the cluster at {address} has no workers yet; waiting for one"])
        yield client


def input_file(args: argparse.Namespace) -> FromFile:
    options = {"series": args.series, "spacing": args.input_spacing}
    return FromFile(args.input, args.input_kind or "auto", options, args.orientation)


def _as_stored(file: FromFile, args: argparse.Namespace) -> Volume:
    with progress_bar("reading") as progress:
        scan = load(file.path, kind=file.kind, progress=progress, **file.options)
    warn(scan.notes, file.path)
    if getattr(args, "output_orientation", None) == STORED and file.path == args.input:
        args.output_orientation = geometry_of(scan.volume).orientation
    return cluster.by_reference(scan.volume) if getattr(args, "scheduler", None) else scan.volume


def _turned(file: FromFile, volume: Volume) -> Volume:
    return volume if file.orientation is None else reorient(volume, file.orientation)


def read_file(file: FromFile, args: argparse.Namespace) -> Volume:
    return _turned(file, _as_stored(file, args))


def read_inputs(step: Step, args: argparse.Namespace, mask: FromFile | None = None) -> dict[FromFile, Volume]:
    """Read IN, and then each other volume of a command. Their axes stay in their stored order."""
    source, *others = (part for part in parts_of(step, mask or step) if isinstance(part, FromFile))
    volumes = {file: _as_stored(file, args) for file in (source, *others)}
    if not (args.input_spacing and others):
        return volumes
    try:
        stated = geometry_of(load(source.path, kind=source.kind, series=args.series).volume)
    except EXPECTED:
        return volumes  # The spacing in its header is of no use, so no other file can share its grid.
    for file in others:
        own = geometry_of(volumes[file])
        if reoriented(stated, own.orientation).same_as(own):
            mended = reoriented(geometry_of(volumes[source]), own.orientation)
            volumes[file] = replace(volumes[file], affine=mended.affine)
    return volumes


def turned(stored: Mapping[FromFile, Volume]) -> dict[Recipe, Volume]:
    """Turn the volumes from `read_inputs` as --orientation says."""
    return {file: _turned(file, volume) for file, volume in stored.items()}


def refuse_existing(path: Path, force: bool) -> None:
    if path.is_symlink() and not force:
        raise FileExistsError(f"{path} exists, as a link to {path.readlink()}; add --force to write there")
    if path.exists() and not force:
        raise FileExistsError(f"{path} exists; add --force to replace it")


def check_new_file(path: Path, suffix: str, reason: str, force: bool) -> None:
    """Check the name and the place of an output that is no volume. `reason` says why it needs the suffix."""
    if path.suffix.lower() != suffix:
        raise ValueError(f"{path}: {reason}; end its name in {suffix}")
    check_writable(path)
    refuse_existing(path, force)
