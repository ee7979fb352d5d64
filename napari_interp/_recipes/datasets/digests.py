"""Checksums of volumes and of the places where they lie. The ledger stores these, so they must not change."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

from napari_interp._core.tiles import read_blocks
from napari_interp._io.atomic import is_debris
from napari_interp._io.files import load
from napari_interp._io.recognition import is_whole_volume
from napari_interp._spatial.description import Label
from napari_interp._spatial.volume import described

_LEFT_BY_FILE_MANAGERS = (".DS_Store", "Thumbs.db")


def digest_of(path: Path) -> str:
    """A checksum of a volume's content. Times and sizes do not show every change, and copying alters them."""
    if path.is_dir():
        return _folder_digest(path)
    return file_digest(path) if is_whole_volume(path) else _voxel_digest(path)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _folder_digest(folder: Path) -> str:
    total = hashlib.sha256()
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        if not is_debris(file) and file.name not in _LEFT_BY_FILE_MANAGERS:
            total.update(f"{file.relative_to(folder).as_posix()!r} {file_digest(file)}".encode())
    return total.hexdigest()


def _voxel_digest(path: Path) -> str:
    """Return the checksum for a header or a slice, whose reader alone knows where the voxels are."""
    volume = load(path).volume
    if volume.kind == "labels" and not volume.description.labels:
        # The description does not hold the kind, so an entry in its table stands for that.
        volume = described(volume, labels=(Label(0, "background"),))
    facts = volume.shape, volume.data.dtype, volume.affine.tolist(), volume.description
    total = hashlib.sha256(repr(facts).encode())
    for _, block in read_blocks(volume.data):
        total.update(block.tobytes())
    return total.hexdigest()


def key_of(*parts: str) -> str:
    """One checksum of all that decides a result. A later release may correct a result, so it counts too."""
    return hashlib.sha256(json.dumps([version("napari-interp"), *parts]).encode()).hexdigest()
