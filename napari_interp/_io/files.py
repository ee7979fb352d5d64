"""Read and write volumes: the table from suffix to format, and what all formats share."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._io.atomic import check_writable, is_zarr_store
from napari_interp._io.contents import Contents, Notes, Request, no_progress
from napari_interp._io.dicom.series import Series, SeveralSeriesError, looks_like_dicom
from napari_interp._io.errors import PathLike, checked_path, existing_path, reading
from napari_interp._io.folders import visible_files
from napari_interp._io.labels import as_kind
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.checks import numbers, one_of
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.geometry import SPACING_LIMITS_MM, per_axis
from napari_interp._spatial.volume import Kind, Volume, geometry_of

__all__ = [
    "READ_PATTERNS",
    "WRITE_SUFFIXES",
    "Scan",
    "Series",
    "SeveralSeriesError",
    "can_read",
    "check_destination",
    "format_by_name",
    "list_series",
    "load",
    "one_per_volume",
    "read",
    "save",
    "write",
    "written_paths",
]

# Each module has read(path, request) and write(volume, path, progress). DICOM goes by content, not by name.
_MODULES = {
    ".nii.gz": "nifti",
    ".nii": "nifti",
    ".nrrd": "nrrd",
    ".nhdr": "nrrd",
    ".mha": "metaimage",
    ".mhd": "metaimage",
    ".ome.tif": "tiff",
    ".ome.tiff": "tiff",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".ome.zarr": "ome_zarr",
    ".zarr": "ome_zarr",
    ".npy": "npy",
}
_DICOM = "dicom.reader"
_DETACHED = (".nhdr", ".mhd")
_FILES_SNIFFED = 200

WRITE_SUFFIXES = tuple(_MODULES)
READ_PATTERNS = (*(f"*{suffix}" for suffix in _MODULES), "*.dcm", "*.dicom", "*.ima", "*DICOMDIR")


@dataclass(frozen=True, eq=False)
class Scan:
    """A volume, with what a front end should show about how it was read."""

    volume: Volume
    name: str
    """For a layer. Never a DICOM file or folder name, which may identify the patient."""
    notes: Notes = ()
    levels: tuple[Any, ...] = ()
    """The coarser arrays of a multiscale OME-Zarr."""
    series: str | None = None
    """What to pass as `series=` to read the same DICOM series again."""


def _suffix(path: Path) -> str:
    return next((suffix for suffix in _MODULES if path.name.lower().endswith(suffix)), "")


def format_by_name(path: Path) -> str | None:
    return _MODULES.get(_suffix(path))


def _module(name: str) -> ModuleType:
    return import_module(f"napari_interp._io.{name}")


def _folder_format(folder: Path) -> str | None:
    if is_zarr_store(folder) or folder.suffix.lower() == ".zarr":
        return "ome_zarr"
    beside = list(visible_files(folder))
    slices = sum(format_by_name(path) == "tiff" for path in beside)
    if slices and not any(map(looks_like_dicom, beside[:_FILES_SNIFFED])):
        return "tiff"
    return (
        _DICOM
        if any(map(looks_like_dicom, islice(visible_files(folder, nested=True), _FILES_SNIFFED)))
        else None
    )


def _format_of(path: Path) -> str | None:
    if path.is_dir():
        return _folder_format(path)
    return format_by_name(path) or (_DICOM if looks_like_dicom(path) else None)


def can_read(path: PathLike) -> bool:
    """Judged by the name or the first bytes, with no format library loaded."""
    try:
        return _format_of(existing_path(path)) is not None
    except (OSError, ValueError):
        return False


def list_series(path: PathLike) -> list[Series]:
    """The DICOM series that `path` stands for; none for other formats."""
    source = existing_path(path)
    with reading(source):
        return _module(_DICOM).list_series(source) if _reader_for(source) == _DICOM else []


def one_per_volume(paths: Sequence[str]) -> list[str]:
    """Each file of a DICOM series stands for all of it, so only the first is kept."""
    kept: dict[object, str] = {}
    for given in paths:
        path = existing_path(given)
        with reading(path):
            uid = _module(_DICOM).series_uid(path) if path.is_file() and _format_of(path) == _DICOM else None
        kept.setdefault((path.parent, uid) if uid else path, given)
    return list(kept.values())


def _reader_for(path: Path) -> str:
    if name := _format_of(path) or (_DICOM if path.is_dir() else None):
        return name
    raise ValueError(f"it is not DICOM, and its name ends in none of {', '.join(_MODULES)}")


def _affine(found: Contents, spacing: tuple[float, ...] | None) -> Array:
    lengths = np.linalg.norm(found.frame[:3, :3], axis=0)
    if not (np.isfinite(found.frame).all() and lengths.all()):
        raise ValueError(f"its affine {found.frame[:3].tolist()} is singular or not finite; mend the header")
    if spacing is not None:
        return found.frame @ per_axis(spacing / lengths)
    own, (low, high) = lengths * found.steps, SPACING_LIMITS_MM
    if not ((own >= low) & (own <= high)).all():
        raise ValueError(
            f"its spacing is {own.tolist()} mm, not between {low:g} and {high:g}; give the true spacing"
        )
    return found.affine


def _assumption(volume: Volume, axes: tuple[int, ...]) -> Notes:
    if not axes:
        return ()
    missing = {(0,): "distance between slices", (1, 2): "pixel size"}.get(axes, "spacing")
    spacing = " x ".join(f"{step:.6g}" for step in volume.spacing)
    return (
        f"it gives no {missing}, so a spacing of {spacing} mm is assumed; set the spacing if you know it",
    )


def load(
    path: PathLike,
    *,
    kind: Kind | None = None,
    series: str | int | None = None,
    spacing: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Scan:
    """As `read`, with notes in place of warnings, and safe on any thread. `kind=None` guesses.

    `progress` gets the fraction done, and may raise to cancel.
    """
    if kind is not None:
        one_of("kind", kind, get_args(Kind))
    given = None if spacing is None else numbers("spacing", spacing, above=0)
    source = existing_path(path)
    with reading(source, progress) as report:
        reader = _reader_for(source)
        if series is not None and reader != _DICOM:
            raise ValueError(f"series is {series!r}, but only DICOM has series; leave it out")
        found: Contents = _module(reader).read(source, Request(kind, series, report))
        volume = as_kind(Volume(found.data, _affine(found, given)), kind, found.kind)
        report(1.0)
    assumed = () if given else found.assumed_axes
    file_name = source.resolve().name if source.is_dir() else source.name
    name = found.name or file_name[: len(file_name) - len(_suffix(source))] or "volume"
    return Scan(volume, name, (*found.notes, *_assumption(volume, assumed)), found.levels, found.series)


def read(
    path: PathLike, *, kind: Kind = "image", series: str | int | None = None, spacing: ArrayLike | None = None
) -> Volume:
    """Read a scan or a mask with its geometry.

    Parameters
    ----------
    path : str or Path
        NIfTI, NRRD, MetaImage, TIFF, OME-Zarr or .npy; a folder of TIFF slices; or a DICOM folder,
        a DICOMDIR, or any one file of a series.
    kind : {"image", "labels"}
        Labels that were saved as floats come back as integers.
    series : str or int, optional
        The number or UID of a DICOM series, where there are several.
    spacing : one number or three, optional
        In mm, along the last three axes of the result. It replaces the file's own.

    Returns
    -------
    Volume
        The voxels in stored order, slowest axis first, after the file's rescaling (HU for CT).
        Plain .nii and .npy are memory-mapped and read-only, and OME-Zarr stays lazy.

    Warns
    -----
    UserWarning
        When something is assumed or changed, such as a missing spacing or uneven gaps between slices.
    """
    one_of("kind", kind, get_args(Kind))
    scan = load(path, kind=kind, series=series, spacing=spacing)
    for note in scan.notes:
        warnings.warn(f"{path}: {note}", UserWarning, stacklevel=2)
    return scan.volume


def written_paths(path: PathLike) -> tuple[Path, ...]:
    """Everything that a write to `path` creates or replaces."""
    destination = checked_path(path)
    return (
        (destination, destination.with_suffix(".raw"))
        if _suffix(destination) in _DETACHED
        else (destination,)
    )


def check_destination(path: PathLike) -> None:
    """Raise now what a write to `path` would raise after a long computation."""
    destination = checked_path(path)
    if not (suffix := _suffix(destination)):
        raise ValueError(
            f"{destination}: the format is unknown; end the name in one of {', '.join(_MODULES)}"
        )
    for one in written_paths(destination):
        check_writable(one)
    _module(_MODULES[suffix])  # names the extra, if one is missing


def save(volume: Volume, path: PathLike, progress: Progress | None = None) -> Notes:
    """As `write`, with notes in place of warnings. `progress` is as in `load`."""
    geometry_of(volume)
    check_destination(path)
    destination = checked_path(path)
    return _module(_MODULES[_suffix(destination)]).write(volume, destination, progress or no_progress)


def write(volume: Volume, path: PathLike) -> None:
    """Write a volume in the format that the name ends in, replacing any file that is there.

    The write is atomic: after an error or Ctrl-C, what was there before is untouched. A lazy volume is
    streamed; to OME-Zarr, chunk by chunk on the current dask scheduler.

    Parameters
    ----------
    volume : Volume
    path : str or Path
        Ending in .nii.gz, .nii, .nrrd, .nhdr, .mha, .mhd, .ome.tif, .tif, .ome.zarr, .zarr or .npy.

    Warns
    -----
    UserWarning
        When the format cannot hold the geometry or the dtype.
    """
    for note in save(volume, path):
        warnings.warn(f"{path}: {note}", UserWarning, stacklevel=2)
