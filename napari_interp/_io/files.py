"""Read and write volumes: the table from suffix to format, and what all formats share."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, get_args
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arguments import numbers, one_of
from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._io.atomic import check_writable, real_path
from napari_interp._io.contents import AskedKind, Contents, Notes, ReadOptions, no_progress
from napari_interp._io.errors import PathLike, checked_path, existing_path, reading
from napari_interp._io.folders import is_zarr_store, visible_files
from napari_interp._io.formats.dicom.series import looks_like_dicom
from napari_interp._io.formats.foreign import foreign_format
from napari_interp._io.labels import with_kind
from napari_interp._spatial.geometry import SPACING_LIMITS_MM, per_axis
from napari_interp._spatial.volume import Volume, geometry_of

# Each module has read(path, options) and write(volume, path, progress). DICOM goes by content, not by name.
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
_READ_ONLY_MODULES = {
    ".hdr": "pairs",
    ".img": "pairs",
    ".hdr.gz": "pairs",
    ".img.gz": "pairs",
    ".mgz": "mgh",
    ".mgh": "mgh",
}
WRITTEN_SUFFIXES = tuple(_MODULES)
_WHOLE_IN_ONE_FILE = (".nii.gz", ".nii", ".nrrd", ".mha", ".tif", ".tiff", ".npy", ".mgz", ".mgh")
_AXIS_LIMITS = {"nifti": 7, "nrrd": 5, "metaimage": 5, "tiff": 5, "ome_zarr": 5}
_DICOM = "dicom.reader"
_FILES_SNIFFED = 200
"""How many files of a folder are opened to see whether it holds DICOM."""
PIXDIMS: WeakKeyDictionary[Volume, Array] = WeakKeyDictionary()
"""The pixdim of each volume that is just as it was read. FSL's transforms count in that."""


@dataclass(frozen=True, eq=False)
class Scan:
    """A volume, with what a front end should show about how it was read."""

    volume: Volume
    name: str
    """A name for a layer. It is never that of a DICOM file or folder, which may identify the patient."""
    own_notes: Notes = ()
    levels: tuple[Any, ...] = ()
    """The coarser arrays of a multiscale OME-Zarr."""
    series: str | None = None
    """What to pass as `series=` to read the same series again."""
    others: tuple[str, ...] = ()
    """What to pass as `series=` for each further image or mask in an OME-Zarr, or mask in a DICOM folder."""
    masks: tuple[str, ...] = ()
    """The same, for the masks of this image, which the viewer opens with it."""

    @property
    def notes(self) -> Notes:
        offer = f"it also holds {', '.join(self.others)}; to read one of those, give it as the series"
        return (*self.own_notes, offer) if self.others else self.own_notes


def _suffix(path: Path, suffixes: Iterable[str] = _MODULES) -> str:
    return next((suffix for suffix in suffixes if path.name.lower().endswith(suffix)), "")


def format_by_name(path: Path) -> str | None:
    """Return the module of `formats` that reads and writes files of such a name, if there is one."""
    return _MODULES.get(_suffix(path))


def has_volume_suffix(path: Path) -> bool:
    return bool(_suffix(path, (*_MODULES, *_READ_ONLY_MODULES)))


def is_whole_volume(path: Path) -> bool:
    """Say whether a file of this name holds its own voxels, and not just a header or one slice."""
    return bool(_suffix(path, _WHOLE_IN_ONE_FILE))


def _module(name: str) -> ModuleType:
    return import_module(f"napari_interp._io.formats.{name}")


def _format_of(path: Path) -> str | None:
    """Return the module of `formats` that reads a file or a folder, if there is one."""
    if not path.is_dir():
        # Some scanners call their DICOM files .img.
        read_only = _READ_ONLY_MODULES.get(_suffix(path, _READ_ONLY_MODULES))
        return format_by_name(path) or (_DICOM if looks_like_dicom(path) else read_only)
    if is_zarr_store(path) or path.suffix.lower() == ".zarr":
        return "ome_zarr"
    has_slices = any(format_by_name(file) == "tiff" for file in visible_files(path))
    if has_slices and not _holds_dicom(path, nested=False):
        return "tiff"
    return _DICOM if _holds_dicom(path, nested=True) else None


def _holds_dicom(folder: Path, *, nested: bool) -> bool:
    return any(map(looks_like_dicom, islice(visible_files(folder, nested=nested), _FILES_SNIFFED)))


def can_read(path: PathLike) -> bool:
    """Say whether `path` looks readable, by its name or its first bytes. No format library is loaded."""
    try:
        return _format_of(existing_path(path)) is not None
    except (OSError, ValueError):
        return False


def _volume_key(path: Path) -> object:
    """Return what the files of one volume share."""
    reader = _format_of(path) if path.is_file() else None
    if reader == _DICOM and (uid := _module(reader).series_uid(path)):
        return path.parent, uid
    if reader == "pairs":
        return _module(reader).header_of(path) or path
    return path


def one_per_volume(paths: Sequence[str]) -> list[str]:
    """Drop the paths that repeat a volume. Each file of a DICOM series or of a pair stands for all of it."""
    kept: dict[object, str] = {}
    for given in paths:
        path = existing_path(given)
        with reading(path):
            kept.setdefault(_volume_key(path), given)
    return list(kept.values())


def _affine(contents: Contents, spacing: tuple[float, ...] | None) -> Array:
    """Return the file's affine once it is checked, with `spacing` in place of its own if that is given."""
    frame = contents.frame
    lengths = np.linalg.norm(frame[:3, :3], axis=0)
    if not (np.isfinite(frame).all() and lengths.all()):
        raise ValueError(f"its affine {frame[:3].tolist()} is singular or not finite; mend the header")
    if spacing is not None:
        return frame @ per_axis(spacing / lengths)
    own = lengths * contents.steps
    low, high = SPACING_LIMITS_MM
    if not ((own >= low) & (own <= high)).all():
        raise ValueError(
            f"its spacing is {own.tolist()} mm, not between {low:g} and {high:g}; give the true spacing"
        )
    return contents.affine


def _assumed_spacing_note(volume: Volume, axes: tuple[int, ...]) -> str:
    missing = {(0,): "distance between slices", (1, 2): "pixel size"}.get(axes, "spacing")
    spacing = " x ".join(f"{step:.6g}" for step in volume.spacing)
    return f"it gives no {missing}, so a spacing of {spacing} mm is assumed; set the spacing if you know it"


def stem_of(path: Path) -> str:
    """Return a name without the ending that gives its format."""
    suffix = _suffix(path, (".seg.nrrd", ".seg.nhdr", *_MODULES, *_READ_ONLY_MODULES, ".dcm"))
    return path.name[: len(path.name) - len(suffix)]


def load(
    path: PathLike,
    *,
    kind: AskedKind | None = "auto",
    series: str | int | None = None,
    spacing: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Scan:
    """Read a volume as `read` does, but return notes in place of warnings. It is safe on any thread.

    With `kind=None`, the kind of a file that does not state it is guessed from its voxels. `progress` gets
    the fraction done, and may raise to cancel.
    """
    if kind is not None:
        one_of("kind", kind, get_args(AskedKind))
    spacing_mm = None if spacing is None else numbers("spacing", spacing, above=0)
    source = existing_path(path)
    with reading(source, progress) as report:
        # The DICOM reader searches a folder further, and explains itself if it finds nothing.
        reader = _format_of(source) or (_DICOM if source.is_dir() else None)
        if reader is None:
            unknown = (
                f"it is not DICOM, and its name ends in none of {', '.join(_MODULES | _READ_ONLY_MODULES)}"
            )
            raise ValueError(foreign_format(source) or unknown)
        if series is not None and reader not in (_DICOM, "ome_zarr"):
            raise ValueError(f"series is {series!r}, but only DICOM and OME-Zarr have series; leave it out")
        contents: Contents = _module(reader).read(source, ReadOptions(kind, series, report))
        # Making a Volume checks the shape, which must come before any look at the voxels.
        stored = Volume(contents.data, _affine(contents, spacing_mm))
        contents = with_kind(contents, kind)
        volume = replace(
            stored, data=contents.data, kind=contents.kind or "image", description=contents.description
        )
        report(1.0)
    if contents.pixdim is not None:
        PIXDIMS[volume] = contents.pixdim
    if contents.assumed_axes and spacing_mm is None:
        contents = contents.noting(_assumed_spacing_note(volume, contents.assumed_axes))
    name = contents.name or stem_of(source.resolve() if source.is_dir() else source) or "volume"
    return Scan(
        volume, name, contents.notes, contents.levels, contents.series, contents.others, contents.masks
    )


def read(
    path: PathLike,
    *,
    kind: AskedKind = "auto",
    series: str | int | None = None,
    spacing: ArrayLike | None = None,
) -> Volume:
    """Read a scan or a mask with its geometry.

    Parameters
    ----------
    path : str or Path
        NIfTI, NRRD, MetaImage, TIFF, OME-Zarr, MGH, .hdr with .img, or .npy; a folder of TIFF slices; a DICOM
        folder, a DICOMDIR, or any one file of a series; or a DICOM SEG or RTSTRUCT file.
    kind : {"auto", "image", "labels"}, default "auto"
        Whether the voxels are intensities or the labels of a mask. "auto" gives labels if the file says that
        it is a mask, and otherwise an image. Labels that were saved as floats or through a scale come back as
        integers. DICOM SEG and RTSTRUCT are always labels; where their segments overlap, they get a leading
        axis.
    series : str or int, optional
        Which volume to read, where there are several: the number or UID of a DICOM series, or the name that
        the error or warning offers, such as "mask1" in a DICOM folder or "labels/liver" in an OME-Zarr.
    spacing : float or three floats, optional
        The voxel size in mm along the last three axes of the result. It replaces the file's own, and
        keeps the file's directions and origin.

    Returns
    -------
    Volume
        The voxels in stored order, slowest axis first, after the file's rescaling (HU for CT), with an
        affine from their indices to RAS mm, and what the file says of them as `description`. Plain .nii and
        .npy are memory-mapped and read-only, and OME-Zarr stays lazy.

    Raises
    ------
    ValueError
        If the file is damaged or holds no volume, or if a DICOM folder needs `series`.
    OSError
        If the file is missing or cannot be opened.
    MemoryError
        If the voxels must be loaded and do not fit in free memory.

    Warns
    -----
    UserWarning
        When something is assumed or changed, such as a missing spacing or uneven gaps between slices.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import numpy as np
    >>> import napari_interp as ni
    >>> ct = ni.Volume(np.zeros((4, 5, 6), np.int16), np.diag([2.5, 1, 1, 1]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "ct.nii.gz")
    ...     ni.write(ct, path)
    ...     as_saved = ni.read(path)
    ...     corrected = ni.read(path, spacing=(3, 1, 1))
    >>> as_saved.shape, as_saved.spacing
    ((4, 5, 6), (2.5, 1.0, 1.0))
    >>> corrected.spacing
    (3.0, 1.0, 1.0)
    """
    one_of("kind", kind, get_args(AskedKind))
    scan = load(path, kind=kind, series=series, spacing=spacing)
    for note in scan.notes:
        warnings.warn(f"{path}: {note}", UserWarning, stacklevel=2)
    return scan.volume


def _check_link(destination: Path, suffix: str) -> None:
    """A link's target is written, so its name must not promise another format."""
    target = real_path(destination)
    # Tools such as DVC keep a file under a name with no suffix, which promises nothing.
    promised = _suffix(target) or (target.suffix if target.suffix[1:].isalpha() else suffix)
    are_synonyms = _MODULES.get(promised) == _MODULES[suffix] and _MODULES[suffix] in ("tiff", "ome_zarr")
    if promised != suffix and not are_synonyms:
        raise ValueError(
            f"{destination}: it is a link to {target}, which names another format; write to that name, "
            "or remove the link"
        )


def check_destination(path: PathLike) -> None:
    """Raise now what a write to `path` would raise after a long computation."""
    destination = checked_path(path)
    if not (suffix := _suffix(destination)):
        raise ValueError(
            f"{destination}: the format is unknown; end the name in one of {', '.join(_MODULES)}"
        )
    _check_link(destination, suffix)
    module = _module(_MODULES[suffix])  # If the format needs an extra that is missing, the import says so.
    check = module.check_replaceable if _MODULES[suffix] == "ome_zarr" else check_writable
    check(destination)


def save(volume: Volume, path: PathLike, progress: Progress | None = None) -> Notes:
    """Write a volume as `write` does, but return notes in place of warnings. `progress` is as in `load`."""
    geometry_of(volume)  # This refuses anything that is not a Volume.
    check_destination(path)
    destination = checked_path(path)
    suffix, axes = _suffix(destination), len(volume.shape)
    limit = _AXIS_LIMITS.get(_MODULES[suffix], axes)
    if axes > limit:
        raise ValueError(
            f"{destination}: the volume has {axes} axes, and the limit for {suffix} is {limit}; "
            "merge its leading axes, or write .npy"
        )
    return _module(_MODULES[suffix]).write(volume, destination, progress or no_progress)


def write(volume: Volume, path: PathLike) -> None:
    """Write a volume in the format that the name ends in, replacing any file that is there.

    The write is atomic: after an error or Ctrl-C, what was there before is untouched. A lazy volume is
    streamed; to OME-Zarr, chunk by chunk on the current dask scheduler. No other file changes, and neither
    does a volume that was read from the same path.

    Parameters
    ----------
    volume : Volume
        The image or mask, with its affine in RAS mm and its description. Its values are stored unchanged,
        in another dtype if the format lacks theirs. Only in NIfTI, a NaN in an ITK field is stored as
        the largest float32, which is how ANTs marks an undefined vector.
    path : str or Path
        A name in an existing folder that ends in .nii.gz, .nii, .nrrd, .nhdr, .mha, .mhd, .ome.tif, .tif,
        .tiff, .ome.zarr, .zarr or .npy. With .nhdr and .mhd, the voxels go to a .raw file beside it,
        under another name if its own is taken.

    Raises
    ------
    ValueError
        If the name ends in no known format, or the format cannot hold so many axes or such large values.
    OSError
        If the folder is missing, read-only or full, or if an OME-Zarr there holds more than one image,
        such as its labels.

    Warns
    -----
    UserWarning
        When the format cannot hold the geometry, the description or the dtype.

    Examples
    --------
    >>> import os, tempfile
    >>> import numpy as np
    >>> import napari_interp as ni
    >>> mask = ni.Volume(np.ones((4, 5, 6), np.uint8), np.eye(4), "labels")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ni.write(mask, os.path.join(folder, "mask.nhdr"))
    ...     sorted(os.listdir(folder))
    ['mask.nhdr', 'mask.raw']
    """
    for note in save(volume, path):
        warnings.warn(f"{path}: {note}", UserWarning, stacklevel=2)
