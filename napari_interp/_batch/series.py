"""What the headers of slices say: which files make a series, and on which series a DICOM mask was drawn."""

from contextlib import suppress
from pathlib import Path

from napari_interp._io.contents import no_progress
from napari_interp._io.errors import reading
from napari_interp._io.folders import visible_files
from napari_interp._io.formats.dicom.series import looks_like_dicom, looks_like_dicom_mask
from napari_interp._io.quiet import no_warnings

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


def is_mask_of(mask: Path, series: Path) -> bool:
    """Whether a DICOM mask refers to a series, which is given as its folder or as one of its files."""
    from napari_interp._io.formats.dicom.headers import read_file
    from napari_interp._io.formats.dicom.masks.choosing import is_drawn_on

    with suppress(ValueError, OSError):
        slices = filter(is_dicom_slice, visible_files(series) if series.is_dir() else [series])
        image, drawn = next(filter(None, map(read_file, slices)), None), read_file(mask)
        return bool(image and drawn and is_drawn_on(drawn, image))
    return False
