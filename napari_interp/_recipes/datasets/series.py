"""What the headers of slices say: which files make a series, and on which series a DICOM mask was drawn."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from napari_interp._io.contents import no_progress
from napari_interp._io.errors import reading
from napari_interp._io.folders import visible_files
from napari_interp._io.formats.dicom.series import looks_like_dicom, looks_like_dicom_mask
from napari_interp._io.quiet import no_warnings
from napari_interp._io.recognition import format_by_name

if TYPE_CHECKING:
    from napari_interp._io.formats.dicom.headers import DicomFile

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


def _first_header(path: Path) -> "DicomFile | None":
    """Return the tags of a DICOM file or of a folder's first slice, and None for any other volume."""
    from napari_interp._io.formats.dicom.headers import read_file

    with suppress(ValueError, OSError):
        files = filter(is_dicom_slice, visible_files(path)) if path.is_dir() else filter(is_dicom, [path])
        return next(filter(None, map(read_file, files)), None)
    return None


class Headers(dict[Path, "DicomFile | None"]):
    """The first header of each volume, which is read when it is first asked for."""

    def __missing__(self, path: Path) -> "DicomFile | None":
        self[path] = None if format_by_name(path) else _first_header(path)
        return self[path]

    def study(self, path: Path) -> str:
        header = self[path]
        return str(header.tags.get("StudyInstanceUID") or "") if header else ""

    def modality(self, path: Path) -> str:
        header = self[path]
        return header.modality if header else ""

    def sitting(self, path: Path) -> tuple[str, ...]:
        """What the series share that were scanned at one sitting, or nothing if it is not known."""
        header = self[path]
        uids = self.study(path), header.frame_of_reference if header else ""
        return uids if all(uids) else ()

    def drawn_on(self, mask: Path, series: Collection[Path]) -> list[Path]:
        """The nearest series that a DICOM mask names, or else those nearby in its frame of reference."""
        from napari_interp._io.formats.dicom.masks.reference import Reference

        with suppress(ValueError, OSError), reading(mask):
            if not (own := self[mask]):
                return []
            reference = Reference(own)
            for depth, folder in enumerate(mask.parents):
                near = [
                    (path, image) for path in series if path.is_relative_to(folder) and (image := self[path])
                ]
                if named := [path for path, image in near if reference.names(image)]:
                    return named
                alike = [path for path, image in near if depth < 2 and reference.shares_space_with(image)]
                if alike and not any(image and reference.names(image) for image in map(self.get, series)):
                    return alike
        return []
