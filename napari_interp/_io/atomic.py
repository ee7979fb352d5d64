"""Write files so that they are either complete or as they were before."""

import errno
import hashlib
import os
import re
import secrets
import shutil
import signal
import socket
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import psutil

from napari_interp._io.errors import PathLike, checked_path

_PARTIAL = ".partial-"
_OUR_PARTIAL = re.compile(
    r"\.partial-[0-9a-f]{12}(?:-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9}))?(\.[^.]*)?"
)
_ZARRS_PARTIAL = re.compile(r".+\.[0-9a-f]{32}\.partial")
_ABANDONED_AFTER_SECONDS = 24 * 3600
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def real_path(path: PathLike) -> Path:
    """Return what a write to `path` changes. For a link that is its target, so the link stays a link."""
    given = checked_path(path)
    target = Path(os.path.realpath(given)) if given.is_symlink() else given
    if target.is_symlink():
        raise OSError(errno.ELOOP, "It is a link that leads back to itself; choose another name", str(given))
    return target


def check_permitted(path: Path) -> None:
    """Raise an OSError if nothing can be put in the place of `path`."""
    target = real_path(path)
    folder = target.absolute().parent
    if not folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist; create that first", str(target))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, "Its folder is read-only; choose another folder", str(target))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "It is read-only; choose another name", str(target))


def place_digest(path: Path) -> str:
    """Return a checksum of where a path leads. The names of its folders could identify a patient."""
    return hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()


def check_writable(path: Path) -> None:
    """Raise an OSError if a file cannot be written at `path`."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "A folder has this name; choose another name", str(path))
    if path.exists() and not path.is_file():
        raise FileExistsError(errno.EEXIST, "A pipe or a device has this name; choose another", str(path))
    check_permitted(path)


def _this_machine() -> str:
    """Return a mark for the place where our process ids hold. A container has ids of its own."""
    namespace = Path("/proc/self/ns/pid")
    container = namespace.stat().st_ino if os.access(namespace, os.R_OK) else 0
    place = repr((socket.gethostname(), container))
    return f"{zlib.crc32(place.encode()):08x}"


def hidden_sibling(path: Path, prefix: str = _PARTIAL) -> Path:
    """Return an unused hidden name beside `path` that names this process.

    The name keeps the suffix, because some writers choose their format by it.
    """
    writer = f"{_this_machine()}-{os.getpid()}"
    return path.with_name(f"{prefix}{secrets.token_hex(6)}-{writer}{path.suffix[:16]}")


def _has_changed_lately(path: Path) -> bool:
    since = time.time() - _ABANDONED_AFTER_SECONDS
    try:
        return any(part.lstat().st_mtime > since for part in chain([path], path.rglob("*")))
    except OSError:
        return True


def is_debris(path: Path) -> bool:
    """Say whether a path was left by a killed write of ours or of zarr's, and so is safe to remove."""
    if not (name := _OUR_PARTIAL.fullmatch(path.name)):
        return bool(_ZARRS_PARTIAL.fullmatch(path.name))
    if name["machine"] == _this_machine():
        return not psutil.pid_exists(int(name["process"]))
    # We cannot ask another machine whether its writer lives. Before version 0.2, names held no writer.
    return not (name["machine"] and _has_changed_lately(path))


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):
        path.unlink()


def remove_debris_in(folder: Path) -> None:
    """Remove what our killed writes left in a folder. A write must not fail for what cannot be removed."""
    with suppress(OSError):
        for path in filter(is_debris, folder.glob(f"{_PARTIAL}*")):
            with suppress(OSError):
                remove(path)


@contextmanager
def unwinding_before_the_end() -> Iterator[None]:
    """Let `finally` blocks run on a signal that would end the process at once, and then let it end.

    A handler that the program has set is left alone. Python allows one to be set on the main thread only.
    """
    is_main = threading.current_thread() is threading.main_thread()
    watched = [number for number in _ENDING_SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second signal must not cut the cleaning short.
            raise SystemExit(128 + number)

    for number in watched:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in watched:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def partial_beside(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to create and rename. Whatever is left of it is removed."""
    partial = hidden_sibling(path)
    with unwinding_before_the_end():
        try:
            yield partial
        except OSError as error:
            if renamed := _naming_the_destination(error, path):
                raise renamed from error
            raise
        finally:
            remove(partial)


def _naming_the_destination(error: OSError, destination: Path) -> OSError | None:
    """Return the error with the destination's name, if it names the partial file or no file."""
    if sys.platform == "win32" and isinstance(error, PermissionError) and error.filename2:
        cause = "It is open in another program, or a volume still maps it; close that, or choose another name"
        return PermissionError(errno.EACCES, cause, str(destination))
    if error.errno and (not error.filename or _PARTIAL in str(error.filename)):
        return OSError(error.errno, error.strerror, str(destination))
    # NumPy's `tofile`, which tifffile uses too, reports a short write by this text and with no errno.
    if "requested and" in str(error):
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(destination))
    return None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield the name of a file to create. It takes the place of `path` if the block finishes."""
    check_writable(checked_path(path))
    destination = real_path(path)
    remove_debris_in(destination.parent)
    with partial_beside(destination) as partial:
        yield partial
        if destination.is_file():
            shutil.copymode(destination, partial)
        partial.replace(destination)
