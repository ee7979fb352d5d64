"""List a folder the way a person sees it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


def is_zarr_store(path: Path) -> bool:
    return any((path / name).is_file() for name in ZARR_MARKS)


def _natural(name: str) -> list[tuple[int, str]]:
    """Return a key that sorts slice2 before slice10."""
    return [(int(part), "") if part.isdecimal() else (-1, part.lower()) for part in re.split(r"(\d+)", name)]


def visible_files(folder: Path, *, nested: bool = False) -> Iterator[Path]:
    """Yield files in natural order, leaving out zarr stores and hidden files, such as macOS's forks."""
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    entries.sort(key=lambda entry: _natural(entry.name))
    yield from (folder / entry.name for entry in entries if entry.is_file())
    for entry in entries:
        is_searched = nested and entry.is_dir(follow_symlinks=False) and not entry.name.endswith(".zarr")
        if is_searched and os.access(entry, os.R_OK):
            yield from visible_files(folder / entry.name, nested=True)
