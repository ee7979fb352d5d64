"""Read and write volumes: the steps that all formats share."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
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
from napari_interp._io.formats.foreign import foreign_format
from napari_interp._io.labels import with_kind
from napari_interp._io.recognition import (
    DICOM,
    DICOM_SEG,
    READ_SUFFIXES,
    WRITTEN_SUFFIXES,
    format_by_name,
    format_of,
    module_of,
    stem_of,
    suffix_of,
)
from napari_interp._spatial.geometry import SPACING_LIMITS_MM, per_axis
from napari_interp._spatial.volume import Volume, geometry_of

_AXIS_LIMITS = {"nifti": 7, "nrrd": 5, "metaimage": 5, "tiff": 5, "ome_zarr": 5}
PIXDIMS: WeakKeyDictionary[Volume, Array] = WeakKeyDictionary()
"""The pixdim of each volume that `load` has returned, for FSL's transforms. No derived volume inherits it."""


@dataclass(frozen=True, eq=False)
class Scan:
    """A volume, with what a front end should show about how it was read."""

    volume: Volume
    name: str
    """A name for a layer. It is never that of a DICOM file or folder, which may identify the patient."""
    own_notes: Notes = ()
    """The notes on this volume alone. `notes` adds one that offers the others."""
    levels: tuple[Any, ...] = ()
    """The coarser arrays of a multiscale OME-Zarr."""
    series: str | None = None
    """What to pass as `series=` to read the same series again."""
    others: tuple[str, ...] = ()
    """What to pass as `series=` for each further image or mask in an OME-Zarr, or mask in a DICOM folder."""
    masks: tuple[str, ...] = ()
    """What to pass as `series=` for each mask of this image, which the viewer opens with the image."""

    @property
    def notes(self) -> Notes:
        offer = f"it also holds {', '.join(self.others)}; to read one of those, give it as the series"
        return (*self.own_notes, offer) if self.others else self.own_notes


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
        reader = format_of(source) or (DICOM if source.is_dir() else None)
        if reader is None:
            unknown = f"it is not DICOM, and its name ends in none of {', '.join(READ_SUFFIXES)}"
            raise ValueError(foreign_format(source) or unknown)
        if series is not None and reader not in (DICOM, "ome_zarr"):
            raise ValueError(f"series is {series!r}, but only DICOM and OME-Zarr have series; leave it out")
        contents: Contents = module_of(reader).read(source, ReadOptions(kind, series, report))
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
        A file in NIfTI, Analyze, NRRD, MetaImage, TIFF, MGH or `.npy` format, an OME-Zarr, or a folder of
        TIFF slices. For DICOM, give a folder, a DICOMDIR, any one file of a series, or a SEG or RTSTRUCT.
    kind : {"auto", "image", "labels"}, default "auto"
        Whether the voxels are intensities or the labels of a mask. "auto" gives labels if the file says that
        it is a mask, and otherwise an image. Labels that were saved as floats or with a rescale slope come
        back as integers. DICOM SEG and RTSTRUCT are always labels; where their segments overlap, the result
        gets a leading axis.
    series : str or int, optional
        Which volume to read, where there are several: the number or UID of a DICOM series, or the name that
        the error or warning offers, such as "mask1" in a DICOM folder or "labels/liver" in an OME-Zarr.
    spacing : float or three floats, optional
        The voxel size in mm along the last three axes of the result. It replaces the file's own, and
        keeps the file's directions and origin.

    Returns
    -------
    Volume
        The voxels in stored order, slowest axis first, after the file's rescaling (HU for CT). Its `affine`
        maps their indices to RAS mm, and its `description` holds what the file says of them. Uncompressed
        `.nii` and `.npy` files are memory-mapped and read-only, and an OME-Zarr is read on demand.

    Raises
    ------
    ValueError
        If the file is damaged or holds no volume, or if it holds several and `series` is needed.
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


def _check_link(destination: Path) -> None:
    """Refuse a link whose target's name promises another format, since the target is what is written."""
    target, name = real_path(destination), format_by_name(destination)
    # Tools such as DVC keep a file under a name with no suffix, which promises nothing.
    has_suffix = target.suffix[1:].isalpha() or bool(suffix_of(target))
    are_synonyms = name in ("tiff", "ome_zarr") and format_by_name(target) == name
    if has_suffix and suffix_of(target) != suffix_of(destination) and not are_synonyms:
        raise ValueError(
            f"{destination}: it is a link to {target}, which names another format; write to that name, "
            "or remove the link"
        )


def _format_to_write(destination: Path, source: PathLike | None) -> str:
    if destination.suffix.lower() == ".dcm":
        if source is None:
            raise ValueError(
                f"{destination}: only a mask is written as DICOM, on the series that it was drawn on; give "
                "that folder as source= to write, or as --source to convert"
            )
        return DICOM_SEG
    if source is not None:
        raise ValueError(f"{destination}: only DICOM SEG is written on a source; end the name in .dcm")
    if (name := format_by_name(destination)) is None:
        suffixes = ", ".join(WRITTEN_SUFFIXES)
        raise ValueError(f"{destination}: the format is unknown; end the name in one of {suffixes}")
    return name


def check_destination(path: PathLike, source: PathLike | None = None) -> str:
    """Raise now what a write to `path` would raise after a long computation. Return the name's format."""
    destination = checked_path(path)
    name = _format_to_write(destination, source)
    _check_link(destination)
    module = module_of(name)  # If the format needs an extra that is missing, the import says so.
    check = module.check_replaceable if name == "ome_zarr" else check_writable
    check(destination)
    return name


def save(
    volume: Volume, path: PathLike, progress: Progress | None = None, *, source: PathLike | None = None
) -> Notes:
    """Write a volume as `write` does, but return notes in place of warnings. `progress` is as in `load`."""
    geometry_of(volume)  # This refuses anything that is not a Volume.
    name, destination = check_destination(path, source), checked_path(path)
    if source is not None:
        return module_of(name).write(volume, destination, source, progress or no_progress)
    axes = len(volume.shape)
    limit = _AXIS_LIMITS.get(name, axes)
    if axes > limit:
        raise ValueError(
            f"{destination}: the volume has {axes} axes, and the limit for {suffix_of(destination)} is "
            f"{limit}; merge its leading axes, or write .npy"
        )
    return module_of(name).write(volume, destination, progress or no_progress)


def write(volume: Volume, path: PathLike, *, source: PathLike | None = None) -> None:
    """Write a volume in the format that the name ends in, replacing any file that is there.

    The write is atomic: after an error or Ctrl-C, what was there before is untouched. No other file changes,
    and neither does a volume that was read from the same path. A lazy volume is computed and written piece
    by piece. For OME-Zarr, the pieces are computed on the current dask scheduler.

    Parameters
    ----------
    volume : Volume
        The image or mask, with its affine in RAS mm and its description. Its values are stored unchanged,
        in another dtype if the format lacks theirs. The one exception is a NaN in an ITK displacement field,
        which NIfTI stores as the largest float32, because that is how ANTs marks an undefined vector.
    path : str or Path
        A name in an existing folder that ends in `.nii.gz`, `.nii`, `.nrrd`, `.nhdr`, `.mha`, `.mhd`,
        `.ome.tif`, `.tif`, `.tiff`, `.ome.zarr`, `.zarr` or `.npy`. With `.nhdr` and `.mhd`, the voxels go
        to a `.raw` file beside the header, which gets another name if the usual one is taken. A name that
        ends in `.dcm` gives a DICOM segmentation (SEG), and needs `source`.
    source : str or Path, optional
        For DICOM SEG, the folder of the series that the mask was drawn on, or one file of it. The mask's
        voxels must be pixels of that series, in any order of axes. The result holds the series' patient and
        study, and the labels' names and colours.

    Raises
    ------
    ValueError
        If the name ends in no known format, or the format cannot hold so many axes or such large values.
        For DICOM SEG, if the mask is empty, is an image, or does not fit the source.
    OSError
        If the folder is missing, read-only or full, or if an OME-Zarr at that path holds more than its image,
        such as labels, which the write would delete.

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
    for note in save(volume, path, source=source):
        warnings.warn(f"{path}: {note}", UserWarning, stacklevel=2)
