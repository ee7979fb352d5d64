"""Find the recovery data that a killed viewer has left. A running viewer holds a lock on its own."""

import json
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from qtpy.QtCore import QLockFile

from napari_interp._core.errors import first_few
from napari_interp._gui.layers.origins import stamp_of
from napari_interp._gui.scenes.recent import DOCUMENT, state_folder
from napari_interp._io.atomic import remove


def recovery_folder() -> Path:
    return state_folder() / "recovery"


def lock_on(folder: Path) -> QLockFile | None:
    """Lock a folder until the lock is freed, or return None if a running viewer has it."""
    lock = QLockFile(f"{folder}.lock")
    # Its age says nothing. Qt still takes over the lock of a process that has ended.
    lock.setStaleLockTime(0)
    return lock if lock.tryLock(0) else None


@dataclass(frozen=True)
class Abandoned:
    """One folder of recovery data, and what its document says of it."""

    folder: Path
    written: float
    work: list[str]
    scenes: dict[str, str]
    """The path of each scene that the viewer had saved or opened, by the scene's id."""
    files: dict[str, list[int]]
    """The stamp of each file that it refers to."""
    move: tuple[Path, Path] | None = None
    """Where a folder was, and where it is now."""

    def __str__(self) -> str:
        names = [Path(path).name for path in (*reversed(self.scenes.values()), *self.files)]
        when = time.strftime("%d %B, %H:%M", time.localtime(self.written))
        return f"{', '.join([*names[:1], when])}: {first_few(self.work, 4)}"

    def moved(self, old: str, new: Path) -> Self:
        """Return the same, knowing that what lay at `old` is now at `new`."""
        return replace(self, move=(Path(old).parent, new.parent))

    def locate(self, name: str) -> Path:
        if self.move and Path(name).drive == self.move[0].drive:
            moved = Path(os.path.normpath(self.move[1] / os.path.relpath(name, self.move[0])))
            if moved.exists():
                return moved
        return Path(name)

    def discard(self) -> None:
        if lock := lock_on(self.folder):
            remove(self.folder)
            lock.unlock()


def all_abandoned() -> list[Abandoned]:
    """Return the recovery data that no running viewer is writing, the latest first."""
    found = []
    for folder in recovery_folder().glob("*"):
        if not (folder.is_dir() and (lock := lock_on(folder))):
            continue
        try:
            about = json.loads((folder / DOCUMENT).read_bytes())["recovery"]
            found.append(Abandoned(folder, (folder / DOCUMENT).stat().st_mtime, **about))
        except FileNotFoundError:
            remove(folder)  # Its viewer was killed during the first write.
        except (OSError, ValueError, TypeError, KeyError):
            pass  # A later release may know what to do with it.
        lock.unlock()
    return sorted(found, key=lambda one: -one.written)


def abandoned_after(scene_id: str, scene: Path) -> Abandoned | None:
    """Return the latest work that went on from a scene, wherever that scene lies now."""
    found = (one.moved(one.scenes[scene_id], scene) for one in all_abandoned() if scene_id in one.scenes)
    return next(found, None)


def abandoned_on(file: Path) -> Abandoned | None:
    """Return the latest work on a file. A move keeps a file's name, size and time, and a folder's inode."""
    file = file.absolute()
    for one in all_abandoned():
        for name, stamp in one.files.items():
            if Path(name) == file or (Path(name).name == file.name and stamp[-2:] == stamp_of(file)[-2:]):
                return one.moved(name, file)
    return None
