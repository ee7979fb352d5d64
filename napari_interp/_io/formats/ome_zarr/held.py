"""The stores that volumes in hand read from. Their voxels stay on disk, and must outlive an overwrite."""

import errno
import os
import weakref
from pathlib import Path
from typing import Any

from zarr.storage import LocalStore

from napari_interp._io.atomic import remove
from napari_interp._io.folders import ZARR_MARKS

_held: "weakref.WeakValueDictionary[int, HeldStore]" = weakref.WeakValueDictionary()
"""Every such store by its id, as a zarr store cannot be hashed."""


class HeldStore(LocalStore):
    """A store that follows its folder when this process replaces it, and notices when another one does."""

    _watched: tuple[Path, int] | None = None
    _retired: "_RetiredFolder | None" = None

    @property
    def root(self) -> Path:
        """The store's folder, which zarr asks for before every read.

        The store is checked here, because zarr would take the chunks of a deleted one for zeros.
        """
        if self._watched and _changed_at(self._root / self._watched[0]) != self._watched[1]:
            cause = "It was replaced or removed after the volume was read from it; read it again"
            raise OSError(errno.ESTALE, cause, str(self._root))
        return self._root

    @root.setter
    def root(self, folder: Path) -> None:
        self._root = folder
        _held[id(self)] = self

    def watch(self, array: Any) -> None:
        """From now on, refuse to read if this array of the store is made anew."""
        marks = (Path(array.path, name) for name in ZARR_MARKS)
        mark = next(mark for mark in marks if (self._root / mark).is_file())
        self._watched = mark, (self._root / mark).stat().st_mtime_ns

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_retired": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        _held[id(self)] = self


def _changed_at(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


class _RetiredFolder:
    """A store that was replaced. It is deleted with the last reference to this, or when Python exits."""

    def __init__(self, folder: Path) -> None:
        weakref.finalize(self, _remove_in_process, folder, os.getpid())


def _remove_in_process(folder: Path, process: int) -> None:
    if os.getpid() == process:  # A forked worker must leave the folder to its parent.
        remove(folder)


def retire(folder: Path, moved_to: Path) -> None:
    """Point the stores that read from `folder` to `moved_to`, which is deleted when none of them is left."""
    retired = _RetiredFolder(moved_to)
    for store in (reference() for reference in _held.valuerefs()):
        if store is not None and store._root.is_relative_to(folder):
            store._root, store._retired = moved_to / store._root.relative_to(folder), retired
