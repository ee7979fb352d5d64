"""Let one writer at a time rename files in a folder. The system frees the lock if its holder is killed."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_PAUSE_SECONDS = 0.005
_TRIES = 6000


def _lock_by_file(folder: Path, held: ExitStack) -> bool:
    """Lock a folder on Windows, by creating a file that is deleted as soon as it is closed."""
    flags = os.O_CREAT | os.O_EXCL | getattr(os, "O_TEMPORARY", 0)
    try:
        held.callback(os.close, os.open(folder / ".partial-lock", flags))
    except (FileExistsError, PermissionError):  # The second is raised while it is being deleted.
        return False
    return True


def _lock_folder(folder: Path, held: ExitStack) -> bool:
    """Lock the folder itself, so that no file is needed. Windows cannot do this."""
    with ExitStack() as opened:
        try:
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            opened.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except (OSError, ImportError):
            return True  # Some systems, such as network drives, have no locks and must still be written to.
        # Closing alone would leave the lock with a child that was forked meanwhile.
        opened.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        held.push(opened.pop_all())
    return True


def try_lock(folder: Path, held: ExitStack) -> bool:
    """Lock a folder until `held` closes, or say that another process has it."""
    return (_lock_by_file if hasattr(os, "O_TEMPORARY") else _lock_folder)(folder, held)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        for _ in range(_TRIES):
            if try_lock(folder, held):
                yield
                return
            time.sleep(_PAUSE_SECONDS)
    raise TimeoutError(errno.ETIMEDOUT, "Another program keeps this folder locked; try again", str(folder))
