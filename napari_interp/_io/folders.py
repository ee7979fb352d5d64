"""List a folder the way a person sees it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


def is_zarr_store(path: Path) -> bool:
    return any((path / name).is_file() for name in ZARR_MARKS)


def _natural(name: str) -> list[int | str]:
    """Return a key that sorts slice2 before slice10."""
    return [int(part) if part.isdecimal() else part.lower() for part in re.split(r"(\d+)", name)]


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    return sorted(entries, key=lambda entry: _natural(entry.name))


def visible_folders(folder: Path) -> Iterator[Path]:
    """Yield the subfolders that can be searched, in natural order, leaving out links and zarr stores."""
    for entry in visible_entries(folder):
        is_searched = entry.is_dir(follow_symlinks=False) and not entry.name.endswith(".zarr")
        if is_searched and os.access(entry, os.R_OK):
            yield folder / entry.name


def visible_files(folder: Path, *, nested: bool = False) -> Iterator[Path]:
    """Yield files in natural order, leaving out zarr stores and hidden files, such as macOS's forks."""
    yield from (folder / entry.name for entry in visible_entries(folder) if entry.is_file())
    if nested:
        for subfolder in visible_folders(folder):
            yield from visible_files(subfolder, nested=True)
