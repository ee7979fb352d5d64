"""Find the volumes in the files and folders that a user names. No voxel is read."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from napari_interp._batch.ledger import Entry
from napari_interp._io.files import format_by_name, has_volume_suffix, one_per_volume
from napari_interp._io.folders import is_zarr_store, visible_entries
from napari_interp._io.formats.dicom.series import looks_like_dicom, looks_like_dicom_mask
from napari_interp._io.quiet import no_warnings

_DIRECTORY_FILES = ("DICOMDIR", "DIRFILE")
_HEADERS = {".img": (".hdr", ".hdr.gz"), ".img.gz": (".hdr.gz", ".hdr")}


@dataclass(frozen=True)
class Found:
    """A file or a folder that holds one volume."""

    path: Path
    top: str
    """The name of the folder that was given. If the volume itself was given, it is the one that holds it."""
    name: Path
    """Its path within that folder."""
    is_surely_mask: bool = False
    """Whether it was given as a mask, or is one of DICOM's, so that its name need not say so."""


def find_volumes(given: list[Path], *, as_masks: bool = False) -> list[Found]:
    """What was named outright counts even if it is missing or unreadable, so that it is reported."""
    found = []
    # Each file of a DICOM series stands for all of it.
    slices = [str(path) for path in given if _is_dicom(path) and not _is_dicom_mask(path)]
    repeats = set(slices).difference(one_per_volume(slices))
    for path in (path for path in given if str(path) not in repeats):
        # A link keeps its own name, which is the one that the user knows.
        path = path.resolve() if path.name in ("", "..") else path.absolute()
        for volume in _volumes_in(path, frozenset()) if path.is_dir() else [path]:
            top = path.parent if volume == path else path
            name = volume.relative_to(top)
            if not _is_earlier_result(top, name):
                found.append(Found(volume, top.name, name, as_masks or _is_dicom_mask(volume)))
    listed = {one.path for one in found}
    return [one for one in found if listed.isdisjoint(_headers_of(one.path))]


def _is_earlier_result(top: Path, name: Path) -> bool:
    """Results are cases only if their own folder is given, and not if it lies within one that is."""
    return any(
        Entry(top / folder, name.relative_to(folder).as_posix()).exists for folder in name.parents[:-1]
    )


def _headers_of(path: Path) -> list[Path]:
    """An .img file is only the second half of a volume."""
    name = path.name
    return [
        path.with_name(name[: -len(suffix)] + spelling)
        for suffix, headers in _HEADERS.items()
        if name.lower().endswith(suffix)
        for header in headers
        for spelling in (header, header.upper())
    ]


def _volumes_in(folder: Path, above: frozenset[Path]) -> list[Path]:
    """`above` holds the folders on the way here, to which a link may lead back."""
    if is_zarr_store(folder) or folder.suffix.lower() == ".zarr":
        return [folder]
    try:
        entries = [folder / entry.name for entry in visible_entries(folder)]
    except OSError:
        return [folder]
    above |= {folder.resolve()}
    subfolders = [entry for entry in entries if entry.is_dir() and entry.resolve() not in above]
    below = [volume for subfolder in subfolders for volume in _volumes_in(subfolder, above)]
    volumes, slices = _volumes_and_slices([entry for entry in entries if not entry.is_dir()])
    # A folder is read with its subfolders. If those hold other cases, one slice stands for the loose ones.
    is_shared = any(volume.is_dir() for volume in below) and any(map(_is_dicom, slices[:1]))
    series = slices[:1] if is_shared or not slices else [folder]
    return [*series, *volumes, *below]


def _volumes_and_slices(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Part the files that each hold a volume from those that hold one together."""
    tiffs = [file for file in files if format_by_name(file) == "tiff"]
    are_tiffs_slices = len(tiffs) > 1 and _is_one_slice(tiffs[0])
    volumes: list[Path] = []
    slices: list[Path] = []
    for file in files:
        if are_tiffs_slices and format_by_name(file) == "tiff":
            slices.append(file)
        # This comes before the suffix, because some scanners call their DICOM files .img.
        elif not format_by_name(file) and _is_dicom(file):
            (volumes if _is_dicom_mask(file) else slices).append(file)
        elif has_volume_suffix(file):
            volumes.append(file)
    return volumes, slices


def _is_dicom(file: Path) -> bool:
    with suppress(OSError):
        return file.is_file() and file.name.upper() not in _DIRECTORY_FILES and looks_like_dicom(file)
    return False


def _is_dicom_mask(file: Path) -> bool:
    return _is_dicom(file) and looks_like_dicom_mask(file)


def _is_one_slice(file: Path) -> bool:
    import tifffile

    with suppress(OSError, ValueError), no_warnings(), tifffile.TiffFile(file) as tiff:
        return bool(tiff.series) and tiff.series[0].axes in ("YX", "YXS")
    return False
