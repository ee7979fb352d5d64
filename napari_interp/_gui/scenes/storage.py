"""Where a scene's parts lie: in one zip file, or for recovery in a folder. Parts are named by content."""

import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import igzip, isal_zlib

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._gui.layers.origins import checksum_of, stamp_of
from napari_interp._gui.scenes.recent import DOCUMENT
from napari_interp._io.atomic import replacing
from napari_interp._recipes.saving import readable_json

FORMAT, VERSION = "napari-interp scene", 1
_PART = re.compile(r"[\w-]+(\.npy\.gz)?")
_LARGEST_DOCUMENT = 2**28
_BLOCK_BYTES = 2**22

Parts = Path | zipfile.Path
"""A folder, or the top of a zip file."""


def array_name(array: Array, checksum: int) -> str:
    return f"{array.dtype.name}-{'x'.join(map(str, array.shape))}-{checksum:08x}.npy.gz"


def file_checksum(path: Path) -> str:
    """Return the size and the CRC-32 of a file, which is read again only if it has changed."""
    return _file_checksum(path, tuple(stamp_of(path)))


@lru_cache(256)
def _file_checksum(path: Path, stamp: tuple[int, ...]) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = isal_zlib.crc32(block, checksum)
        return f"{file.tell()}-{checksum:08x}"


def _write_part(file: IO[bytes], part: Array | Path) -> None:
    if isinstance(part, Path):
        with part.open("rb") as source:
            shutil.copyfileobj(source, file)
    else:
        # isal packs ten times as fast as the zip file itself would.
        with igzip.IGzipFile("", "wb", 1, file, mtime=0) as packed:
            np.lib.format.write_array(packed, part, allow_pickle=False)


def write_zip(
    path: Path, document: dict[str, Any], parts: dict[str, Array | Path], progress: Progress
) -> None:
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        # The document comes first and is not packed, so that a pager shows it.
        archive.writestr(DOCUMENT, readable_json(document))
        for number, (name, part) in enumerate(parts.items()):
            progress(number / len(parts))
            with archive.open(name, "w", force_zip64=True) as file:
                _write_part(file, part)


def update_folder(
    folder: Path, document: dict[str, Any], parts: dict[str, Array | Path], progress: Progress
) -> None:
    """Write the parts that are new, then the document, and then remove the parts that it no longer names."""
    for name, part in parts.items():
        progress(0)
        if (folder / name).exists():
            continue
        with replacing(folder / name) as partial, partial.open("wb") as file:
            _write_part(file, part)
        if isinstance(part, np.ndarray) and name != array_name(part, checksum_of(part)):
            # The brush has moved on meanwhile. This is a mask all the same, but no later one may reuse it.
            (folder / name).replace(folder / f"torn-{name}")
            document = json.loads(json.dumps(document).replace(f'"{name}"', f'"torn-{name}"'))
    text = readable_json(document)
    with replacing(folder / DOCUMENT) as partial:
        partial.write_text(text, encoding="utf-8")
    for path in folder.iterdir():
        if path.name != DOCUMENT and f'"{path.name}"' not in text:
            path.unlink()


@contextmanager
def parts_of_scene(path: Path) -> Iterator[Parts]:
    if path.is_dir():
        yield path
        return
    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a scene, or it was cut short; copy it again")
    with zipfile.ZipFile(path) as archive:
        yield zipfile.Path(archive)


def read_document(parts: Parts) -> dict[str, Any]:
    if not (parts / DOCUMENT).exists():
        raise ValueError(f"it is not a scene, since it holds no {DOCUMENT}")
    with (parts / DOCUMENT).open("rb") as file:
        document = json.loads(file.read(_LARGEST_DOCUMENT))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it is not a scene, whose {DOCUMENT} starts with "format": "{FORMAT}"')
    if document.get("version") not in range(1, VERSION + 1):
        raise ValueError(
            f"it is a scene of version {document.get('version')!r}, and this napari-interp reads up to "
            f"version {VERSION}; install a later one"
        )
    return document


def _open_part(parts: Parts, name: str) -> IO[bytes]:
    if not _PART.fullmatch(name) or not (parts / name).exists():
        raise ValueError(f"it lacks its part {name[:60]!r}; copy it again")
    return (parts / name).open("rb")


def read_array(parts: Parts, name: str) -> Array:
    with _open_part(parts, name) as file, igzip.IGzipFile("", "rb", fileobj=file) as packed:
        array = np.lib.format.read_array(packed, allow_pickle=False)
        packed.read(1)  # The checksum is compared at the end of the stream.
    return array


@cache
def _unpacked() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="napari-interp-unpacked-")


def private_path(name: str) -> Path:
    """Return a path for a file that lasts as long as this process. A scene that needs the file packs it."""
    return Path(tempfile.mkdtemp(dir=_unpacked().name), name)


def is_unpacked(path: Path) -> bool:
    """Whether a file is private, as those of a packed scene are, and so will not outlive this process."""
    return path.parent.parent.name.startswith("napari-interp-unpacked-")


def unpack_file(parts: Parts, part: str, name: str) -> Path:
    """Copy a packed file to a private folder, since the readers of transforms and weights need a path."""
    if name in ("", "..") or name != Path(name).name:
        raise ValueError(f"it packs a file as {name[:60]!r}, which is no plain name")
    path = private_path(name)
    with _open_part(parts, part) as source, path.open("wb") as file:
        shutil.copyfileobj(source, file)
    return path
