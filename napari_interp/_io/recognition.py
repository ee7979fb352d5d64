"""Tell the format of a file or a folder, by its name or its first bytes."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from types import ModuleType

from napari_interp._io.errors import PathLike, existing_path, reading
from napari_interp._io.folders import is_zarr_store, visible_files
from napari_interp._io.formats.dicom.series import looks_like_dicom

_WRITTEN = {
    "nifti": (".nii.gz", ".nii"),
    "nrrd": (".nrrd", ".nhdr"),
    "metaimage": (".mha", ".mhd"),
    "tiff": (".ome.tif", ".ome.tiff", ".tif", ".tiff"),
    "ome_zarr": (".ome.zarr", ".zarr"),
    "npy": (".npy",),
}
"""The suffixes of each module of `formats` that has read(path, options) and write(volume, path, progress)."""
_READ_ONLY = {"pairs": (".hdr", ".img", ".hdr.gz", ".img.gz"), "mgh": (".mgz", ".mgh")}
DICOM = "dicom.reader"
"""The module that reads DICOM, which is known by its content and not by a suffix."""
DICOM_SEG = "dicom.writing.segmentation"
"""The module that writes a mask on a DICOM series. Its write takes that series too."""
WRITTEN_SUFFIXES = tuple(chain(*_WRITTEN.values()))
READ_SUFFIXES = (*WRITTEN_SUFFIXES, *chain(*_READ_ONLY.values()))
_WHOLE_IN_ONE_FILE = (".nii.gz", ".nii", ".nrrd", ".mha", ".tif", ".tiff", ".npy", ".mgz", ".mgh")
_FILES_SNIFFED = 200
"""How many files of a folder are opened to see whether it holds DICOM."""


def suffix_of(path: Path, suffixes: Iterable[str] = WRITTEN_SUFFIXES) -> str:
    """Return the first of `suffixes` that the name ends in, in either case, or else ""."""
    return next((suffix for suffix in suffixes if path.name.lower().endswith(suffix)), "")


def stem_of(path: Path) -> str:
    """Return a name without the ending that gives its format."""
    suffix = suffix_of(path, (".seg.nrrd", ".seg.nhdr", *READ_SUFFIXES, ".dcm"))
    return path.name[: len(path.name) - len(suffix)]


def has_volume_suffix(path: Path) -> bool:
    return bool(suffix_of(path, READ_SUFFIXES))


def is_whole_volume(path: Path) -> bool:
    """Say whether a file of this name holds its own voxels, and not just a header or one slice."""
    return bool(suffix_of(path, _WHOLE_IN_ONE_FILE))


def format_by_name(path: Path, among: Mapping[str, Iterable[str]] = _WRITTEN) -> str | None:
    """Return the module of `formats` that reads and writes files of such a name, if there is one."""
    return next((name for name, suffixes in among.items() if suffix_of(path, suffixes)), None)


def format_of(path: Path) -> str | None:
    """Return the module of `formats` that reads a file or a folder, if there is one."""
    if not path.is_dir():
        if name := format_by_name(path):
            return name
        # Some scanners call their DICOM files .img.
        return DICOM if looks_like_dicom(path) else format_by_name(path, _READ_ONLY)
    if is_zarr_store(path) or path.suffix.lower() == ".zarr":
        return "ome_zarr"
    has_slices = any(format_by_name(file) == "tiff" for file in visible_files(path))
    if has_slices and not _holds_dicom(path, nested=False):
        return "tiff"
    return DICOM if _holds_dicom(path, nested=True) else None


def _holds_dicom(folder: Path, *, nested: bool) -> bool:
    return any(map(looks_like_dicom, islice(visible_files(folder, nested=nested), _FILES_SNIFFED)))


def can_read(path: PathLike) -> bool:
    """Say whether `path` looks readable. No format's library is loaded."""
    try:
        return format_of(existing_path(path)) is not None
    except (OSError, ValueError):
        return False


def module_of(format_name: str) -> ModuleType:
    return import_module(f"napari_interp._io.formats.{format_name}")


def _volume_key(path: Path) -> object:
    """Return what the files of one volume share."""
    name = format_of(path) if path.is_file() else None
    if name == DICOM and (key := module_of(name).volume_key(path)):
        return path.parent, key
    if name == "pairs":
        return module_of(name).header_of(path) or path
    return path


def one_per_volume(paths: Sequence[str]) -> list[str]:
    """Drop the paths that repeat a volume. Each file of a DICOM series or of a pair stands for all of it."""
    kept: dict[object, str] = {}
    for given in paths:
        path = existing_path(given)
        with reading(path):
            kept.setdefault(_volume_key(path), given)
    return list(kept.values())
