"""What the headers of slices say: which files make a series, and on which series a DICOM mask was drawn."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from napari_interp._io.contents import no_progress
from napari_interp._io.errors import reading
from napari_interp._io.folders import visible_files
from napari_interp._io.formats.dicom.series import looks_like_dicom, looks_like_dicom_mask
from napari_interp._io.quiet import no_warnings

if TYPE_CHECKING:
    from napari_interp._io.formats.dicom.headers import DicomFile

Scan = TypeVar("Scan")
_DIRECTORY_FILES = ("DICOMDIR", "DIRFILE")


def is_dicom(file: Path) -> bool:
    with suppress(OSError):
        return file.is_file() and file.name.upper() not in _DIRECTORY_FILES and looks_like_dicom(file)
    return False


def is_dicom_mask(file: Path) -> bool:
    return is_dicom(file) and looks_like_dicom_mask(file)


def is_dicom_slice(file: Path) -> bool:
    return is_dicom(file) and not looks_like_dicom_mask(file)


def is_tiff_slice(file: Path) -> bool:
    import tifffile

    with suppress(OSError, ValueError), no_warnings(), tifffile.TiffFile(file) as tiff:
        return bool(tiff.series) and tiff.series[0].axes in ("YX", "YXS")
    return False


def one_file_per_series(files: list[Path]) -> list[Path]:
    """A file of each series, dose or acquisition among the DICOM files of one folder."""
    if len(files) > 1:
        from napari_interp._io.formats.dicom.headers import by_series, read_files
        from napari_interp._io.formats.dicom.parts import parts_of

        with suppress(ValueError, OSError), reading(files[0]):
            groups = by_series(read_files(files, no_progress)).values()
            parts = [part for group in groups for part in parts_of(group)]
            # The files of a part include its localisers, and its images do not.
            chosen = {(part.images[0].file if part.images else part.files[0]).path for part in parts}
            return [file for file in files if file in chosen] or files[:1]
    # If a file is damaged, the reader names it when this case is run.
    return files[:1]


def first_header(path: Path) -> "DicomFile | None":
    """Return the tags of a DICOM file or of a folder's first slice, and None for any other volume."""
    from napari_interp._io.formats.dicom.headers import read_file

    with suppress(ValueError, OSError):
        files = filter(is_dicom_slice, visible_files(path)) if path.is_dir() else filter(is_dicom, [path])
        return next(filter(None, map(read_file, files)), None)
    return None


def drawn_on(mask: Path, headers: Mapping[Scan, "DicomFile | None"]) -> list[Scan]:
    """The series that a DICOM mask names, or else those that share its frame of reference."""
    from napari_interp._io.formats.dicom.masks.reference import Reference

    with suppress(ValueError, OSError), reading(mask):
        if own := first_header(mask):
            reference = Reference(own)
            images = [(scan, image) for scan, image in headers.items() if image]
            named = [scan for scan, image in images if reference.names(image)]
            return named or [scan for scan, image in images if reference.shares_space_with(image)]
    return []
