"""Let one writer at a time rename files in a folder. The system frees the lock if its holder is killed."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_PAUSE_SECONDS = 0.005
_TRIES = 6000

if sys.platform == "win32":

    def _try_lock(folder: Path, held: ExitStack) -> bool:
        """Create a file that Windows deletes as soon as it is closed."""
        try:
            held.callback(
                os.close, os.open(folder / ".partial-lock", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
            )
        except (FileExistsError, PermissionError):  # The second is raised while it is being deleted.
            return False
        return True

else:
    import fcntl

    def _try_lock(folder: Path, held: ExitStack) -> bool:
        """Lock the folder itself, so that no file is needed."""
        with ExitStack() as opened:
            try:
                opened.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            except OSError:
                return True  # Some network file systems have no locks, and must still be written to.
            # Closing alone would leave the lock with a child that was forked meanwhile.
            opened.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
            held.push(opened.pop_all())
        return True


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        for _ in range(_TRIES):
            if _try_lock(folder, held):
                yield
                return
            time.sleep(_PAUSE_SECONDS)
    raise TimeoutError(errno.ETIMEDOUT, "Another program keeps this folder locked; try again", str(folder))
