"""Find the volumes in the files and folders that a user names. No voxel is read."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from napari_interp._batch.ledger import LEDGER
from napari_interp._io.files import format_by_name, has_volume_suffix, one_per_volume
from napari_interp._io.folders import is_zarr_store, visible_entries
from napari_interp._io.formats.dicom.series import looks_like_dicom
from napari_interp._io.quiet import no_warnings

_HEADERS = {".img": (".hdr", ".hdr.gz"), ".img.gz": (".hdr.gz", ".hdr")}


@dataclass(frozen=True)
class Found:
    """A file or a folder that holds one volume."""

    path: Path
    top: str
    """The name of the folder that was given. If the volume itself was given, it is the one that holds it."""
    name: Path
    """Its path within that folder."""
    is_given_as_mask: bool = False


def find_volumes(given: list[Path], out: Path, *, as_masks: bool = False) -> list[Found]:
    """What was named outright counts even if it is missing or unreadable, so that it is reported."""
    found = []
    # Each file of a DICOM series stands for all of it.
    slices = [str(path) for path in given if _is_dicom_slice(path)]
    repeats = set(slices).difference(one_per_volume(slices))
    for path in (path for path in given if str(path) not in repeats):
        # A link keeps its own name, which is the one that the user knows.
        path = path.resolve() if path.name in ("", "..") else path.absolute()
        for volume in _volumes_in(path, {out.resolve()}) if path.is_dir() else [path]:
            top = path.parent if volume == path else path
            found.append(Found(volume, top.name, volume.relative_to(top), as_masks))
    listed = {one.path for one in found}
    return [one for one in dict.fromkeys(found) if listed.isdisjoint(_headers_of(one.path))]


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


def _volumes_in(folder: Path, left_out: set[Path]) -> Iterator[Path]:
    """`left_out` holds the results' folder and those above this one, to which a link may lead back."""
    if is_zarr_store(folder) or folder.suffix.lower() == ".zarr":
        yield folder
        return
    try:
        entries = [folder / entry.name for entry in visible_entries(folder)]
    except OSError:
        yield folder
        return
    files = [entry for entry in entries if not entry.is_dir()]
    volumes = [file for file in files if has_volume_suffix(file) and not _is_dicom_under_img(file)]
    tiffs = [file for file in volumes if format_by_name(file) == "tiff"]
    if len(tiffs) > 1 and _is_one_slice(tiffs[0]):
        volumes = [folder, *(file for file in volumes if format_by_name(file) != "tiff")]
    elif any(map(_is_dicom_slice, set(files).difference(volumes))):
        volumes = [folder, *volumes]
    yield from volumes
    left_out = left_out | {folder.resolve()}
    for subfolder in filter(Path.is_dir, entries):
        # The results of an earlier run are no cases, unless they are asked for.
        if subfolder.resolve() not in left_out and not (subfolder / LEDGER).is_dir():
            yield from _volumes_in(subfolder, left_out)


def _is_dicom_slice(file: Path) -> bool:
    with suppress(OSError):
        return file.is_file() and file.name.upper() != "DICOMDIR" and looks_like_dicom(file)
    return False


def _is_dicom_under_img(file: Path) -> bool:
    return file.suffix.lower() == ".img" and _is_dicom_slice(file)


def _is_one_slice(file: Path) -> bool:
    import tifffile

    with suppress(OSError, ValueError), no_warnings(), tifffile.TiffFile(file) as tiff:
        return bool(tiff.series) and tiff.series[0].axes in ("YX", "YXS")
    return False
