"""Choose a series, one part of it, or a mask, and read it."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_interp._core.sizes import format_shape
from napari_interp._core.threads import Progress
from napari_interp._io.contents import Contents, ReadOptions
from napari_interp._io.formats.dicom.doubts import doubts
from napari_interp._io.formats.dicom.headers import (
    DicomFile,
    Groups,
    by_series,
    find_files,
    read_file,
    stands_for_folder,
)
from napari_interp._io.formats.dicom.images import images_of
from napari_interp._io.formats.dicom.masks import segmentation, structures
from napari_interp._io.formats.dicom.masks.choosing import Masks, is_drawn_on, mask_summary, masks_among
from napari_interp._io.formats.dicom.parts import Part, identity, parts_of
from napari_interp._io.formats.dicom.pixels import check_pixels
from napari_interp._io.formats.dicom.refusals import check_not_other_object
from napari_interp._io.formats.dicom.repeats import leading_axes
from napari_interp._io.formats.dicom.series import Role, Series, SeveralSeriesError, in_offered_order
from napari_interp._io.formats.dicom.stack import plan_stack
from napari_interp._io.formats.dicom.units import RESCALE_GROUP
from napari_interp._io.formats.dicom.voxels import voxels_of
from napari_interp._spatial.description import Description

_HEADER_SHARE = 0.3
"""The share of the progress bar that reading the headers takes."""
_MOST_MASKS_OPENED = 4
"""With more masks than this, the viewer opens the scan alone and offers them."""
_DOSE_SUMS = ("PLAN", "MULTI_PLAN", "FRACTION", "BEAM", "BRACHY", "CONTROL_POINT", "RECORD")


def _key(part: Part, groups: Groups) -> str:
    """Return what a user passes as `series=`: the number if it is unique, and otherwise the UID."""
    uid = part.files[0].series_uid
    number, counts = (
        groups[uid][0].series_number,
        Counter(files[0].series_number for files in groups.values()),
    )
    key = str(number) if number is not None and counts[number] == 1 else uid
    return f"{key}/{part.name}" if part.name else key


def _size_and_role(part: Part) -> tuple[str, Role]:
    count = len(part.images) if part.name and part.images else sum(file.frame_count for file in part.files)
    images = "1 image" if count == 1 else f"{count} images"
    if all(file.is_localiser for file in part.files):
        return f"localiser, {images}", "other"
    with suppress(ValueError):
        if part.problem is None and len((stack := plan_stack(part.images)).images) > 1:
            repeats = [len(stack.images[0])] if len(stack.images[0]) > 1 else []
            shape = format_shape((*repeats, len(stack.places), *part.images[0].shape))
            spacing = np.linalg.norm(stack.frame[:3, :3], axis=0) * stack.steps
            return f"{shape}, {' x '.join(f'{step:.3g}' for step in spacing)} mm", "volume"
    return f"{images}, not a volume", "other"


def _summary(part: Part, groups: Groups) -> Series:
    first = part.files[0]
    summed = first.tags.get("DoseSummationType")
    detail = f"{summed.lower().replace('_', ' ')} dose" if part.name and summed in _DOSE_SUMS else ""
    size, role = _size_and_role(part)
    return Series(
        first.series_uid, first.series_number, first.modality, size, role, _key(part, groups), detail
    )


def _summaries(parts: list[Part], groups: Groups, masks: Masks) -> list[Series]:
    """Describe each part and mask for a user who must choose one."""
    summaries = [_summary(part, groups) for part in parts]
    return in_offered_order([*summaries, *(mask_summary(key, mask) for key, mask in masks.items())])


def _is_called(file: DicomFile, uid_or_number: str) -> bool:
    is_number = re.fullmatch(r"-?\d+", uid_or_number)
    return file.series_uid == uid_or_number or bool(is_number and file.series_number == int(uid_or_number))


def _asked_for(series: str | int, groups: Groups, masks: Masks, opened: Path | None) -> list[Part]:
    """Return the parts that the `series` argument may mean."""
    wanted, _, name = str(series).strip().partition("/")
    uids = [wanted] if wanted in groups else [uid for uid in groups if _is_called(groups[uid][0], wanted)]
    parts = [part for uid in uids for part in parts_of(groups[uid], opened) if name in ("", part.name)]
    if not parts:
        every = _summaries([part for files in groups.values() for part in parts_of(files)], groups, masks)
        raise ValueError(f"it has no series {series!r}; choose one of: {'; '.join(map(str, every))}")
    return parts


def _chosen_mask(path: Path, groups: Groups, masks: Masks, series: str | int | None) -> str | None:
    """Return the key of the mask that is meant, if one is. Images come first, unless a mask is asked for."""
    wanted = str(series).strip()
    if series is None:
        chosen = {} if groups else masks
    elif any(_is_called(files[0], wanted) for files in groups.values()):
        chosen = {}
    else:
        chosen = {key: mask for key, mask in masks.items() if key == wanted or _is_called(mask, wanted)}
    if len(chosen) > 1:
        raise SeveralSeriesError(path, _summaries([], groups, chosen))
    return next(iter(chosen), None)


def _choose(
    path: Path, groups: Groups, masks: Masks, named: DicomFile | None, series: str | int | None
) -> Part:
    if not (groups or masks):
        raise ValueError("it holds no DICOM images or TIFF slices; for another format, give the file itself")
    opened = path if named else None
    if series is not None:
        parts = _asked_for(series, groups, masks, opened)
    elif named:
        parts = parts_of(groups[named.series_uid], opened)
    else:
        parts = [part for files in groups.values() for part in parts_of(files)]
    chosen = [part for part in parts if part.holds(path)] or parts
    if len(chosen) > 1:
        raise SeveralSeriesError(path, _summaries(chosen, groups, masks if series is None else {}))
    (part,) = chosen
    if part.name.startswith("acquisition") and series is None:
        others = ", ".join(_key(other, groups) for other in parts if other is not part)
        note = f"only its own acquisition is read; for one that overlaps it, choose as the series: {others}"
        return replace(part, notes=(*part.notes, note))
    return part


def volume_key(path: Path) -> str | None:
    """Return the UID of a file's series, reading no other file, and what sets its volume apart in it."""
    if (file := read_file(path)) is None:
        return None
    if file.modality == "RTDOSE" or file.is_mask:
        return f"{file.series_uid} {identity(file)}"
    if file.is_colour or not (images := images_of(file)):
        return f"{file.series_uid} unread"
    # The weights keep rounding from deciding between two axes for a stack at 45 degrees.
    normal = np.abs(np.cross(images[0].cosines[:3], images[0].cosines[3:])) * (1, 1.0123, 1.0271)
    return f"{file.series_uid} {images[0].shape} {normal.argmax()} {file.is_localiser}"


def _named_file(path: Path) -> DicomFile | None:
    """Return the image or the mask that `path` names, or None if it stands for a folder."""
    if stands_for_folder(path):
        return None
    if (file := read_file(path)) is None:
        check_not_other_object(path)
    return file


def _read_part(part: Part, options: ReadOptions) -> Contents:
    for file in part.files:
        if not file.is_colour:
            check_pixels(file)
    if part.problem:
        raise part.problem
    stack = plan_stack(part.images)
    voxels = voxels_of(stack, options.progress, nearest=options.kind == "labels")
    axes, axis_notes = leading_axes(stack.images)
    return Contents(
        voxels.data if axes else voxels.data[0],
        stack.frame,
        stack.steps,
        stack.assumed_axes,
        (*part.notes, *stack.notes, *axis_notes, *doubts(part.images), *voxels.notes),
        kind="image",
        value_step=abs(part.images[0].number(RESCALE_GROUP, "RescaleSlope", 1)),
        name=f"{part.files[0].series_name} {part.name}".strip(),
        description=Description(axes, voxels.unit, padding=voxels.padding),
    )


def _read_mask(mask: DicomFile, files: list[DicomFile], progress: Progress) -> Contents:
    contents = (segmentation if mask.modality == "SEG" else structures).read(mask, files, progress)
    return replace(contents, name=mask.series_name)


def read(path: Path, options: ReadOptions) -> Contents:
    def after_headers(done: float) -> None:
        options.progress(1 - (1 - _HEADER_SHARE) * (1 - done))

    named = _named_file(path)
    files = find_files(path, lambda done: options.progress(_HEADER_SHARE * done))
    if named and named.is_mask and options.series is None:
        return _read_mask(named, files, after_headers)
    groups, masks = by_series(files), masks_among(files)
    if key := _chosen_mask(path, groups, masks, options.series):
        return replace(_read_mask(masks[key], files, after_headers), series=key)
    part = _choose(path, groups, masks, named, options.series)
    contents = _read_part(part, replace(options, progress=after_headers))
    # A file stands for its own volume alone, and a folder also for the masks of that volume.
    own = () if named else tuple(key for key in masks if is_drawn_on(masks[key], part, groups))
    return replace(
        contents,
        series=_key(part, groups) or None,
        others=tuple(masks) if not named and options.series is None else own,
        masks=own if len(own) <= _MOST_MASKS_OPENED else (),
    )
