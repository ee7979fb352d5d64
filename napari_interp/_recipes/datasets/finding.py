"""Find the volumes in the files and folders that a user names. No voxel is read."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from napari_interp._io.atomic import is_debris
from napari_interp._io.folders import is_zarr_store, visible_entries
from napari_interp._io.formats.foreign import foreign_format
from napari_interp._io.recognition import format_by_name, has_volume_suffix, one_per_volume
from napari_interp._recipes.datasets.ledger import LEDGER, Entry
from napari_interp._recipes.datasets.series import (
    is_dicom,
    is_dicom_mask,
    is_dicom_slice,
    is_tiff_slice,
    one_file_per_series,
)
from napari_interp._recipes.datasets.transforms import is_saved_transform

_HEADERS = {".img": (".hdr", ".hdr.gz"), ".img.gz": (".hdr.gz", ".hdr")}
_SIDECARS = re.compile(
    r".*\.(txt|md|pdf|html|csv|tsv|xlsx?|json|ya?ml|cfg|xml|log|bval|bvec|pkl)|readme|license|changes",
    re.IGNORECASE,
)
_IS_SIDECAR = "it describes the data"
_BOOKKEEPING = ("DICOMDIR", "DIRFILE", "Thumbs.db", "._", ".git", ".replaced-", LEDGER)
"""How the names start of files that scanners, file managers and other programs keep for themselves."""

LeftOut = list[tuple[Path, str]]
"""Files and folders that may hold a volume but are no case, each with the reason."""


@dataclass(frozen=True)
class Found:
    """A file or a folder that holds one volume."""

    path: Path
    top: Path
    """The folder that was given or, if the volume itself was given, the one that holds it."""
    is_given_as_mask: bool = False
    is_given_outright: bool = False
    is_dicom_mask: bool = False

    @property
    def name(self) -> Path:
        return self.path.relative_to(self.top)


def find_volumes(
    given: list[Path],
    *,
    as_masks: bool = False,
    notes: list[str] | None = None,
    sidecars: list[Path] | None = None,
) -> list[Found]:
    """Find the volumes. What was named outright counts even if it is unreadable, so that it is reported.

    What else the folders hold is told in `notes`, but for tables and descriptions, which go to `sidecars`.
    """
    found = []
    # Each file of a DICOM series stands for all of it.
    slices = [str(path) for path in given if is_dicom_slice(path)]
    repeats = set(slices).difference(one_per_volume(slices))
    for named in given:
        if str(named) in repeats:
            continue
        # A link keeps its own name, which is the one that the user knows.
        path = named.resolve() if named.name in ("", "..") else named.absolute()
        left_out: LeftOut = []
        for volume in _volumes_in(path, frozenset(), left_out) if path.is_dir() else [path]:
            top = path.parent if volume == path else path
            if _is_earlier_result(top, volume.relative_to(top)):
                left_out.append((volume, "it is the result of an earlier run"))
            elif is_saved_transform(top, volume.relative_to(top)):
                left_out.append((volume, "it is a transform that a run has saved"))
            else:
                found.append(Found(volume, top, as_masks, volume == path, is_dicom_mask(volume)))
        if notes is not None:
            notes += _notes_on([one for one in left_out if one[1] != _IS_SIDECAR], path)
        if sidecars is not None:
            described = (file for file, reason in left_out if reason == _IS_SIDECAR)
            sidecars += [file for file in described if not _is_earlier_result(path, file.relative_to(path))]
    listed = {one.path for one in found}
    return [one for one in found if listed.isdisjoint(_headers_of(one.path))]


def _notes_on(left_out: LeftOut, top: Path) -> list[str]:
    """One sentence for all the files that have the same ending and reason."""
    alike = defaultdict(list)
    for path, reason in left_out:
        alike[path.suffix, reason].append(path.relative_to(top).as_posix())
    notes = []
    for (_, reason), (first, *rest) in alike.items():
        others = f" So is {rest[0]}." if len(rest) == 1 else f" So are {len(rest)} more like it."
        notes.append(f"{first} is left out: {reason}.{others if rest else ''}")
    return notes


def _is_earlier_result(top: Path, name: Path) -> bool:
    """Say whether a run made a file below `top`. Results are cases only if their own folder is given."""
    return any(
        Entry(top / folder, name.relative_to(folder).as_posix()).exists for folder in name.parents[:-1]
    )


def _headers_of(path: Path) -> list[Path]:
    """Return the names that the header of an .img file could have. That file is only half of a volume."""
    name = path.name
    return [
        path.with_name(name[: -len(suffix)] + spelling)
        for suffix, headers in _HEADERS.items()
        if name.lower().endswith(suffix)
        for header in headers
        for spelling in (header, header.upper())
    ]


def _volumes_in(folder: Path, above: frozenset[Path], left_out: LeftOut) -> list[Path]:
    """List a folder's volumes. `above` holds the folders on the way here, to which a link may lead back."""
    if is_zarr_store(folder) or folder.suffix.lower() == ".zarr":
        return [folder]
    try:
        entries = [folder / entry.name for entry in visible_entries(folder)]
    except OSError:
        return [folder]
    hidden = [path for path in sorted(folder.glob(".*")) if path.is_dir() or has_volume_suffix(path)]
    left_out += [(path, "it is hidden") for path in hidden if _may_be_volume(path)]
    above |= {folder.resolve()}
    subfolders = [entry for entry in entries if entry.is_dir() and entry.resolve() not in above]
    below = [volume for subfolder in subfolders for volume in _volumes_in(subfolder, above, left_out)]
    volumes, dicom, tiffs = _sorted_files([entry for entry in entries if not entry.is_dir()], left_out)
    series = one_file_per_series(dicom)
    # A folder is read with its subfolders, so it stands for its series only if it holds no other.
    if len(series) == 1 and not any(volume.is_dir() or is_dicom_slice(volume) for volume in below):
        series = [folder]
    if dicom:
        left_out += [(tiff, "it is a TIFF slice among DICOM files") for tiff in tiffs]
    elif tiffs:
        series = [folder]
    return [*series, *volumes, *below]


def _sorted_files(files: list[Path], left_out: LeftOut) -> tuple[list[Path], list[Path], list[Path]]:
    """Return the files that each hold a volume, the slices of DICOM series, and TIFF slices."""
    tiffs = [file for file in files if format_by_name(file) == "tiff"]
    are_tiffs_slices = len(tiffs) > 1 and is_tiff_slice(tiffs[0])
    has_headers = any(file.suffix.lower() in (".mhd", ".nhdr") for file in files)
    volumes: list[Path] = []
    dicom: list[Path] = []
    for file in files:
        is_data_of_header = has_headers and file.name.lower().endswith((".raw", ".zraw", ".raw.gz"))
        if is_data_of_header or (are_tiffs_slices and format_by_name(file) == "tiff"):
            continue
        # This comes before the suffix, because some scanners call their DICOM files .img.
        if not format_by_name(file) and is_dicom(file):
            (volumes if is_dicom_mask(file) else dicom).append(file)
        elif has_volume_suffix(file):
            volumes.append(file)
        elif _SIDECARS.fullmatch(file.name):
            left_out.append((file, _IS_SIDECAR))
        elif _may_be_volume(file):
            left_out.append((file, _why_unread(file)))
    return volumes, dicom, tiffs if are_tiffs_slices else []


def _may_be_volume(path: Path) -> bool:
    return not (path.name.startswith(_BOOKKEEPING) or is_debris(path))


def _why_unread(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return foreign_format(file) or "it is in no format that is read"
    return "it cannot be opened"
