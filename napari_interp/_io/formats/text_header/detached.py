"""Write a header and its data file as a pair, without touching data that belongs to anything else."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path

from napari_interp._core.arrays import Array
from napari_interp._io.atomic import (
    check_writable,
    hidden_sibling,
    partial_beside,
    real_path,
    remove_debris_in,
)
from napari_interp._io.formats.text_header.data_files import data_names, is_list
from napari_interp._io.formats.text_header.folder_lock import locked
from napari_interp._io.formats.text_header.lines import header_bytes, header_lines

_HEADER_SUFFIXES = (".nhdr", ".mhd", ".nrrd", ".mha")
_ENTRY = re.compile(r"(?:(?i:data ?file): |ElementDataFile\s*[=:])\s*(.*)")
_MOST_NUMBERED = 10_000
_REPLACED = ".replaced-"


def _named_by(header: Path) -> list[Path]:
    """Return the data files that a header in either format names, whether or not they exist."""
    is_nrrd = header.suffix.lower() in (".nhdr", ".nrrd")

    def is_last(line: str) -> bool:
        return bool(_ENTRY.match(line)) or "\0" in line or (is_nrrd and not line)

    try:
        lines = header_lines(header, is_last)[0]
        if not (lines and (entry := _ENTRY.match(lines[-1]))):
            return []
        following = header_lines(header)[0][len(lines) :] if is_list(entry[1]) else []
        names = islice(data_names(entry[1], following, _MOST_NUMBERED)[0], len(following) + _MOST_NUMBERED)
        return [header.parent / name for name in names if "\0" not in name]
    except (OSError, ValueError):
        return []


def _identity(path: Path) -> str:
    """Return what two names of one file share, also where the file system ignores case."""
    return os.path.realpath(path).casefold()


def _named_by_others(header: Path) -> set[str]:
    """Return the identities of the data files that the folder's other headers name."""
    own, named = os.path.realpath(header), set[str]()
    for path in header.parent.glob("*"):
        is_header = path.suffix.lower() in _HEADER_SUFFIXES and not path.name.startswith(".partial-")
        if is_header and path.is_file() and os.path.realpath(path) != own:
            named.update(map(_identity, _named_by(path)))
    return named


def _data_paths(header: Path) -> Iterator[Path]:
    """Yield the names that we give to a header's data, best first."""
    if header.suffix.lower() != ".raw":  # A link may lead to a header of any name.
        yield header.with_suffix(".raw")
    yield header.with_name(f"{header.name}.raw")
    yield from (header.with_name(f"{header.name}.{number}.raw") for number in count(2))


def _owned_data(header: Path, taken: set[str]) -> Path | None:
    """Return the data file of the header that is there, if it has a name of ours and no other use.

    A link is never ours, as we write none.
    """
    ours = re.compile(rf"({re.escape(header.stem)}|{re.escape(header.name)}(\.\d+)?)\.raw")
    for path in _named_by(header):
        is_ours = path.parent == header.parent and ours.fullmatch(path.name) and _identity(path) not in taken
        if is_ours and path.is_file() and not path.is_symlink() and os.access(path, os.W_OK):
            return path
    return None


def _add_pair(new_header: Path, header: Path, new_data: Path, data: Path) -> None:
    """Put the data under a free name, and then the header that names it. After an error, undo it."""
    try:
        new_data.replace(data)
        new_header.replace(header)
    except BaseException:
        if new_header.exists() and not new_data.exists():
            data.unlink()
        raise


def _replace_pair(new_header: Path, header: Path, new_data: Path, data: Path) -> None:
    """Replace a header and the data that it names. After an error, undo it.

    Two files cannot be swapped at once. The data is absent while the header changes, so that being killed in
    between cannot pair old with new.
    """
    old_data = hidden_sibling(data, _REPLACED)
    with partial_beside(header) as old_header:
        shutil.copy(header, old_header)
        try:
            data.replace(old_data)
            new_header.replace(header)
            new_data.replace(data)
        finally:
            if new_data.exists() and not new_header.exists():
                old_header.replace(header)
            if not os.path.lexists(data):
                old_data.replace(data)
            old_data.unlink(missing_ok=True)


def _entry(name: str) -> str:
    """Return a file's name in a form that a header cannot take for a list."""
    return f"./{name}" if name.startswith(("LIST", " ", "=", ":")) else name


def write_detached(path: Path, lines: Sequence[str], entry_key: str, runs: Iterable[Array]) -> None:
    """Write the header to `path`. Its last line is `entry_key` and the name of the data file beside it."""
    check_writable(path)
    header = real_path(path)
    if "%" in header.name or not header.name.isprintable():
        raise ValueError(
            f"{path}: a detached header cannot name {header.stem + '.raw'!r}; choose a name without % or "
            "line breaks"
        )
    remove_debris_in(header.parent)
    with partial_beside(header) as new_header, partial_beside(header.with_suffix(".raw")) as new_data:
        with new_data.open("wb") as file:
            file.writelines(run.data for run in runs)
        with locked(header.parent):
            taken = _named_by_others(header)
            owned = _owned_data(header, taken)
            data = next(
                choice
                for choice in _data_paths(header)
                if choice == owned or not (os.path.lexists(choice) or _identity(choice) in taken)
            )
            new_header.write_bytes(header_bytes([*lines, entry_key + _entry(data.name)]))
            for old, new in [(header, new_header), (owned, new_data)]:
                if old and old.exists():
                    shutil.copymode(old, new)
            if data == owned:
                _replace_pair(new_header, header, new_data, data)
            else:
                _add_pair(new_header, header, new_data, data)
                if owned:
                    owned.unlink()
