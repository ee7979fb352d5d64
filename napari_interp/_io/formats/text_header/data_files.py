"""Find the files that a detached header names, whether as one name, a LIST or a numbered pattern."""

import errno
import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from napari_interp._core.arrays import Shape
from napari_interp._io.atomic import real_path
from napari_interp._io.errors import NOT_UTF_8
from napari_interp._io.formats.text_header.lines import MOST_AXES, bad_field, quoted, readable

_LONGEST_NAME = 4096
_LIST = re.compile(r"LIST(?:\s+(\d{1,2})D?)?")
# A name with one number in it, then the first and the last number, the step, and the axes in each file.
_PATTERN = re.compile(r"([^%]*%\d{0,2}d[^%\s]*)" + r"(?:\s+(-?\d{1,9}))?" * 4)


def is_list(entry: str) -> bool:
    return bool(_LIST.fullmatch(entry))


def data_names(entry: str, following: Sequence[str], slices: int) -> tuple[Iterable[str], int | None]:
    """Return the names, and how many axes each file holds if the entry says so.

    `following` are the lines after the entry. A pattern that gives no last number names `slices` files.
    """
    if listed := _LIST.fullmatch(entry):
        return filter(None, following), int(listed[1] or 0) or None
    if not (numbered := _PATTERN.fullmatch(entry)):
        return [entry], MOST_AXES
    first, step = int(numbered[2] or 1), int(numbered[4] or 1)
    last = int(numbered[3] or first + slices - 1)
    if step == 0:
        raise bad_field("its data files", entry, "a pattern with a step other than 0")
    indices = range(first, last + (1 if step > 0 else -1), step)
    return (numbered[1] % index for index in indices), int(numbered[5] or 0) or None


def data_files(header: Path, entry: str, following: Sequence[str], sizes: Shape) -> list[Path]:
    """Return the files, each of which holds an equal share of the voxels. `sizes` start with the fastest."""
    names, axes = data_names(entry, following, sizes[-1])
    # A header that is a link has its data beside its target. In git-annex or DVC both files are links, to
    # objects with other names, and then the data is beside the link.
    folders = real_path(header).absolute().parent, header.absolute().parent
    if axes is not None and axes >= len(sizes):
        # Each file holds a slab of the slowest axis.
        files = [_located(header, folders, name) for name in islice(names, sizes[-1])]
        needed = len(files) if files and sizes[-1] % len(files) == 0 else sizes[-1]
    else:
        needed = math.prod(sizes[axes or -1 :])
        files = [_located(header, folders, name) for _, name in zip(range(needed), names)]
    if len(files) != needed:
        raise ValueError(
            f"its header names {len(files)} data files, but its sizes need {needed}; mend the header"
        )
    return files


def _located(header: Path, folders: Sequence[Path], name: str) -> Path:
    """Return the path of a data file, which must exist in the header's folder or below it."""
    if len(name) > _LONGEST_NAME or "\0" in name:
        raise bad_field("a data file", name, "a file name")
    if ".." in Path(name).parts or not any((folder / name).is_relative_to(folder) for folder in folders):
        raise ValueError(
            f"its data file {quoted(name)} lies outside its folder; put it beside the header, and name it so"
        )
    choices = [folder / name for folder in folders]
    if path := next(filter(Path.is_file, choices), None):
        return path
    if readable(name) != name:
        raise ValueError(f"the name of its data file, {quoted(name)}, {NOT_UTF_8}")
    raise FileNotFoundError(errno.ENOENT, f"The data file of {header.name} is missing", str(choices[0]))
