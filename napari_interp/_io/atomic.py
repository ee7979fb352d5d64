"""Write files so that they are either complete or as they were before."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_interp._io.errors import PathLike, checked_path

_MARK = ".partial-"


def is_zarr_store(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def check_writable(path: Path) -> None:
    """Raise an OSError if `path` cannot be created or replaced. Only a zarr store may replace a folder."""
    folder = path.absolute().parent
    if not folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist; create that first", str(path))
    if path.is_dir() and not (path.suffix.lower() == ".zarr" and is_zarr_store(path)):
        raise IsADirectoryError(errno.EISDIR, "A folder has this name; choose another name", str(path))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, "Its folder is read-only; choose another folder", str(path))
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "It is read-only; choose another name", str(path))


def _sibling(path: Path) -> Path:
    """Return an unused hidden name beside `path`. It keeps the suffix, which some writers go by."""
    return path.with_name(f"{_MARK}{secrets.token_hex(6)}{''.join(path.suffixes[-2:])}")


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):
        path.unlink()


def _move(new: Path, path: Path) -> None:
    if not (new.is_dir() and path.exists()):
        new.replace(path)
        return
    # A folder cannot be renamed over anything, so the old one steps aside first.
    old = _sibling(path)
    try:
        path.rename(old)
        new.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        _remove(old)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a hidden sibling with the same suffix, to create. It becomes `path` if the block finishes."""
    destination = checked_path(path)
    check_writable(destination)
    partial = _sibling(destination)
    try:
        yield partial
        if destination.is_file() and partial.is_file():
            shutil.copymode(destination, partial)
        _move(partial, destination)
    except OSError as error:
        # The user knows the destination, and has never seen the name of the partial file.
        if error.errno and (not error.filename or _MARK in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(destination)) from error
        # NumPy's `tofile`, which tifffile uses too, reports a short write by this text and with no errno.
        if "requested and" in str(error):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(destination)) from error
        raise
    finally:
        _remove(partial)
