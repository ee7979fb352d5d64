"""Give every failure to read one line that names the file."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_interp._core.errors import error_text
from napari_interp._core.sizes import format_bytes
from napari_interp._core.threads import Progress
from napari_interp._io.quiet import no_warnings

PathLike = str | os.PathLike[str]
"""The name of a file or a folder, as a caller may give it."""

DEFLATE_RATIO = 1032
"""The most that zlib or gzip can shrink anything."""

UNREADABLE = "\N{REPLACEMENT CHARACTER}"
"""What stands in a header's text for a byte that is not UTF-8."""
NOT_UTF_8 = "is not UTF-8; save the header in that encoding"
ENDS_EARLY = "it ends before the last voxel that its header describes; copy it again"
COPY_OR_MOVE = "copy it again, or move it out of the folder"


class BadFileError(ValueError):
    """A file cannot be read. The message names the file already, so it is passed on as it is."""


class ChoiceError(BadFileError):
    """A file or folder holds several volumes. `choices` describes each, by what to pass as `series=`."""

    def __init__(self, message: str, choices: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.choices = choices or {}


def checked_path(path: PathLike) -> Path:
    """Return `path` as a Path with `~` expanded. It need not exist."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path is a {type(path).__name__}; give a file name as a str or a Path")
    if not os.fspath(path):
        raise ValueError("path is empty; give a file name")
    # Path.expanduser would raise for "~x", which is an ordinary name unless there is such a user.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def existing_path(path: PathLike) -> Path:
    """Return `path` as a Path, if it is a folder or a file with something in it."""
    source = checked_path(path)
    if not source.exists():
        raise FileNotFoundError(errno.ENOENT, "No such file or folder", str(source))
    if not (source.is_file() or source.is_dir()):
        raise ValueError(f"{source}: it is neither a file nor a folder")
    if source.is_file() and source.stat().st_size == 0:
        raise ValueError(f"{source}: the file is empty; copy or export it again")
    return source


def check_holds(claimed_bytes: int, held_bytes: int, *, ratio: int = 1) -> None:
    """Refuse a header that promises more than its file can give, before anything is allocated."""
    if claimed_bytes > held_bytes * ratio:
        raise ValueError(
            f"the header describes {format_bytes(claimed_bytes)} of voxels, more than the "
            f"{format_bytes(max(held_bytes, 0))} stored can hold; it is cut short or damaged: copy it again"
        )


def _reason(error: Exception) -> str:
    """Return a library's own account of an error, on one short line."""
    # SimpleITK gives only a text, which opens with C++ source locations and ends with the cause. If its
    # wording changes, the line is merely longer.
    text = re.split(r"ERROR: |\(0x\w+\): ", str(error))[-1]
    return " ".join(text.split())[:300] or type(error).__name__


def _named(error: Exception, path: Path) -> Exception:
    """Return an error like `error` that names the file. A plain ValueError is taken to be one of ours."""
    if isinstance(error, OSError) and error.errno:
        return OSError(error.errno, error.strerror, error.filename or str(path))
    for kind in (MemoryError, ImportError):
        if isinstance(error, kind):
            return kind(f"{path}: {error_text(error)}")
    if type(error) is ValueError:
        return BadFileError(f"{path}: {' '.join(str(error).split())}")
    return BadFileError(f"{path}: it is damaged, or not what its name says ({_reason(error)})")


@contextmanager
def reading(path: Path, progress: Progress | None = None) -> Iterator[Progress]:
    """Silence warnings and name `path` in errors. Whatever `progress` raises passes untouched."""
    cancelled: list[Exception] = []

    def report(fraction: float) -> None:
        try:
            if progress:
                progress(fraction)
        except Exception as error:
            cancelled.append(error)
            raise

    try:
        with no_warnings():
            yield report
    except Exception as error:
        if cancelled or isinstance(error, BadFileError):
            raise
        raise _named(error, path) from error
