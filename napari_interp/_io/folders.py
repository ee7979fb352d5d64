"""List a folder the way a person sees it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path


def _natural(name: str) -> list[tuple[int, str]]:
    """Sorts slice2 before slice10."""
    return [(int(part), "") if part.isdecimal() else (-1, part.lower()) for part in re.split(r"(\d+)", name)]


def visible_files(folder: Path, *, nested: bool = False) -> Iterator[Path]:
    """In natural order, without hidden files, zarr stores, or the resource forks that macOS leaves."""
    with os.scandir(folder) as listing:
        entries = sorted((e for e in listing if not e.name.startswith(".")), key=lambda e: _natural(e.name))
    yield from (folder / entry.name for entry in entries if entry.is_file())
    for entry in entries if nested else ():
        if (
            entry.is_dir(follow_symlinks=False)
            and not entry.name.endswith(".zarr")
            and os.access(entry, os.R_OK)
        ):
            yield from visible_files(folder / entry.name, nested=True)
