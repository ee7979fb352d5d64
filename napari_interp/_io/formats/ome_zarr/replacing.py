"""Replace the image in a zarr store, unless the store holds anything more than that image."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

import zarr

from napari_interp._core.errors import first_few
from napari_interp._io import atomic
from napari_interp._io.folders import ZARR_MARKS, is_zarr_store
from napari_interp._io.formats.ome_zarr.held import retire
from napari_interp._io.formats.ome_zarr.reading import ome_attributes
from napari_interp._io.quiet import no_warnings

_BOOKKEEPING = (*ZARR_MARKS, ".zattrs", ".zmetadata", ".DS_Store", "Thumbs.db")
"""The files that describe a folder: zarr's, and those that a file manager leaves."""
_CHUNK = re.compile(r"(c|\d+)([./]\d+)*")


def _arrays_of_image(store: Path) -> list[PurePath]:
    """Return the arrays that make up the store's image, or none if its metadata is damaged."""
    try:
        with no_warnings():
            node = zarr.open(store=store, mode="r")
        if isinstance(node, zarr.Array):
            return [PurePath()]
        return [PurePath(level["path"]) for level in ome_attributes(node)["multiscales"][0]["datasets"]]
    except (ValueError, TypeError, LookupError):
        return []


def _is_owned(entry: PurePath, arrays: list[PurePath]) -> bool:
    """Say whether a file or folder is one of the arrays, a chunk of one, or on the way to one."""
    return entry.name in _BOOKKEEPING or any(
        array.is_relative_to(entry)
        or (entry.is_relative_to(array) and _CHUNK.fullmatch(entry.relative_to(array).as_posix()))
        for array in arrays
    )


def _strangers(store: Path) -> list[str]:
    """Return what the store holds besides its image, from the first folder that holds any."""
    arrays = _arrays_of_image(store)
    for folder, subfolders, files in os.walk(store):
        entries = (Path(folder, name).relative_to(store) for name in sorted(subfolders + files))
        others = (entry for entry in entries if not _is_owned(entry, arrays))
        if strangers := [entry.as_posix() for entry in others if not atomic.is_debris(store / entry)]:
            return strangers
        subfolders[:] = [name for name in subfolders if not atomic.is_debris(Path(folder, name))]
    return []


def check_replaceable(path: Path) -> None:
    """Raise an OSError if an image cannot be written at `path` without destroying something else."""
    if path.is_dir() and not is_zarr_store(path):
        cause = "A folder that is no zarr store has this name; choose another name"
        raise IsADirectoryError(errno.EISDIR, cause, str(path))
    if path.exists() and not path.is_dir():
        raise FileExistsError(errno.EEXIST, "A file has this name; choose another name", str(path))
    atomic.check_permitted(path)
    if path.exists() and (strangers := _strangers(path)):
        listed = first_few(strangers, 5)
        cause = f"Replacing it would delete what else it holds ({listed}); choose another name, or move that"
        raise FileExistsError(errno.EEXIST, cause, str(path))


@contextmanager
def replacing_store(path: Path) -> Iterator[Path]:
    """Yield the name of a folder to create. It takes the place of `path` if the block finishes."""
    destination = atomic.real_path(path).resolve()
    atomic.remove_debris_in(destination.parent)
    with atomic.partial_beside(destination) as partial:
        yield partial
        # If a worker is killed, another one writes its chunk, and the first attempt stays.
        for unfinished in list(partial.rglob("*.partial")):
            unfinished.unlink()
        # A long write leaves time for another program to add to the store.
        check_replaceable(path)
        # A folder cannot be renamed over anything, so the old one steps aside first.
        old = atomic.hidden_sibling(destination, ".replaced-")
        try:
            if destination.exists():
                shutil.copymode(destination, partial)
                destination.rename(old)
            partial.rename(destination)
        finally:
            if old.exists() and destination.exists():
                retire(destination, old)
            elif old.exists():
                old.rename(destination)
