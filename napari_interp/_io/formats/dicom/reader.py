"""Choose a series, or one part of it, and read it."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_interp._io.contents import Contents, ReadOptions
from napari_interp._io.formats.dicom.doubts import doubts
from napari_interp._io.formats.dicom.headers import DicomFile, find_series, read_file, stands_for_folder
from napari_interp._io.formats.dicom.images import images_of
from napari_interp._io.formats.dicom.parts import Part, identity, parts_of
from napari_interp._io.formats.dicom.pixels import check_pixels
from napari_interp._io.formats.dicom.refusals import check_not_other_object
from napari_interp._io.formats.dicom.repeats import leading_axes
from napari_interp._io.formats.dicom.series import Series, SeveralSeriesError
from napari_interp._io.formats.dicom.stack import plan_stack
from napari_interp._io.formats.dicom.voxels import voxels_of
from napari_interp._spatial.description import Description

_HEADER_SHARE = 0.3
"""The share of the progress bar that reading the headers takes."""
_DOSE_SUMS = ("PLAN", "MULTI_PLAN", "FRACTION", "BEAM", "BRACHY", "CONTROL_POINT", "RECORD")

Groups = dict[str, list[DicomFile]]
"""The files of each series, by its UID."""


def _number(file: DicomFile) -> int | None:
    number = file.tags.get("SeriesNumber")
    return int(number) if isinstance(number, int | float) else None


def _key(part: Part, groups: Groups) -> str:
    """Return what a user passes as `series=`: the number if it is unique, and otherwise the UID."""
    uid = part.files[0].series_uid
    number, counts = _number(groups[uid][0]), Counter(_number(files[0]) for files in groups.values())
    key = str(number) if number is not None and counts[number] == 1 else uid
    return f"{key}/{part.name}" if part.name else key


def _is_volume(part: Part) -> bool:
    try:
        return part.problem is None and len(plan_stack(part.images).images) > 1
    except ValueError:
        return False


def _summary(part: Part, groups: Groups) -> Series:
    first = part.files[0]
    count = len(part.images) if part.name and part.images else sum(file.frame_count for file in part.files)
    summed = first.tags.get("DoseSummationType")
    detail = f"{summed.lower().replace('_', ' ')} dose" if part.name and summed in _DOSE_SUMS else ""
    return Series(
        first.series_uid, _number(first), first.modality, count, _is_volume(part), _key(part, groups), detail
    )


def _summaries(parts: list[Part], groups: Groups) -> list[Series]:
    """Describe each part for a user who must choose one, in order of series number."""
    summaries = (_summary(part, groups) for part in parts)
    return sorted(summaries, key=lambda one: (one.number is None, one.number, one.uid))


def _asked_for(series: str | int, groups: Groups, opened: Path | None) -> list[Part]:
    """Return the parts that the `series` argument may mean."""
    wanted, _, name = str(series).strip().partition("/")
    number = int(wanted) if re.fullmatch(r"-?\d+", wanted) else wanted
    uids = [wanted] if wanted in groups else [uid for uid in groups if _number(groups[uid][0]) == number]
    parts = [part for uid in uids for part in parts_of(groups[uid], opened) if name in ("", part.name)]
    if not parts:
        every = _summaries([part for files in groups.values() for part in parts_of(files)], groups)
        raise ValueError(f"it has no series {series!r}; choose one of: {'; '.join(map(str, every))}")
    return parts


def _choose(path: Path, groups: Groups, named: DicomFile | None, series: str | int | None) -> Part:
    if not groups:
        raise ValueError("it holds no DICOM images or TIFF slices; for another format, give the file itself")
    opened = path if named else None
    if series is not None:
        parts = _asked_for(series, groups, opened)
    elif named:
        parts = parts_of(groups[named.series_uid], opened)
    else:
        parts = [part for files in groups.values() for part in parts_of(files)]
    chosen = [part for part in parts if part.holds(path)] or parts
    if len(chosen) > 1:
        raise SeveralSeriesError(path, _summaries(chosen, groups))
    (part,) = chosen
    if part.name.startswith("acquisition") and series is None:
        others = ", ".join(_key(other, groups) for other in parts if other is not part)
        note = f"only its own acquisition is read; for one that overlaps it, choose as the series: {others}"
        return replace(part, notes=(*part.notes, note))
    return part


def series_uid(path: Path) -> str | None:
    """Return the UID of a file's series, reading no other file, and what sets its volume apart in it."""
    if (file := read_file(path)) is None:
        return None
    if file.modality == "RTDOSE":
        return f"{file.series_uid} {identity(file)}"
    if file.is_colour or not (images := images_of(file)):
        return f"{file.series_uid} unread"
    # The weights keep rounding from deciding between two axes for a stack at 45 degrees.
    normal = np.abs(np.cross(images[0].cosines[:3], images[0].cosines[3:])) * (1, 1.0123, 1.0271)
    return f"{file.series_uid} {images[0].shape} {normal.argmax()}"


def _named_image(path: Path) -> DicomFile | None:
    """Return the image file that `path` names, or None if it stands for a folder."""
    if stands_for_folder(path):
        return None
    if (file := read_file(path)) is None:
        check_not_other_object(path)
    return file


def read(path: Path, options: ReadOptions) -> Contents:
    named = _named_image(path)
    groups = find_series(path, lambda done: options.progress(_HEADER_SHARE * done))
    part = _choose(path, groups, named, options.series)
    for file in part.files:
        if not file.is_colour:
            check_pixels(file)
    if part.problem:
        raise part.problem
    stack = plan_stack(part.images)
    voxels = voxels_of(
        stack,
        lambda done: options.progress(1 - (1 - _HEADER_SHARE) * (1 - done)),
        nearest=options.kind == "labels",
    )
    axes, axis_notes = leading_axes(stack.images)
    first = part.files[0]
    name = (first.modality, "" if _number(first) is None else f"series {_number(first)}", part.name)
    return Contents(
        voxels.data if axes else voxels.data[0],
        stack.frame,
        stack.steps,
        stack.assumed_axes,
        (*part.notes, *stack.notes, *axis_notes, *doubts(part.images), *voxels.notes),
        kind="image",
        name=" ".join(filter(None, name)),
        series=_key(part, groups) or None,
        description=Description(axes, voxels.unit, padding=voxels.padding),
    )
