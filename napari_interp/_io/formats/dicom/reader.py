"""Read the series, the part of one, or the mask that is meant."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_interp._core.threads import Progress
from napari_interp._io.contents import Contents, ReadOptions
from napari_interp._io.formats.dicom.choosing import Holdings
from napari_interp._io.formats.dicom.doubts import doubts
from napari_interp._io.formats.dicom.headers import DicomFile, find_files, read_file, stands_for_folder
from napari_interp._io.formats.dicom.images import images_of, normal_of
from napari_interp._io.formats.dicom.masks import segmentation, structures
from napari_interp._io.formats.dicom.parts import Part, identity
from napari_interp._io.formats.dicom.pixels import check_pixels
from napari_interp._io.formats.dicom.refusals import check_not_other_object
from napari_interp._io.formats.dicom.repeats import leading_axes
from napari_interp._io.formats.dicom.stack import plan_stack
from napari_interp._io.formats.dicom.voxels import voxels_of

_HEADER_SHARE = 0.3
"""The share of the progress bar that reading the headers takes."""
_MOST_MASKS_OPENED = 4
"""The most masks that the viewer opens with a scan. If there are more, it offers them."""


def volume_key(path: Path) -> str | None:
    """Return what a file shares with the others of its volume, without reading any of those."""
    if (file := read_file(path)) is None:
        return None
    if file.modality == "RTDOSE" or file.is_mask:
        return f"{file.series_uid} {identity(file)}"
    if file.is_colour or not (images := images_of(file)):
        return f"{file.series_uid} unread"
    # The weights keep rounding from deciding between two axes for a stack at 45 degrees.
    normal = np.abs(normal_of(images[0].cosines)) * (1, 1.0123, 1.0271)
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
    return replace(
        voxels.described(axes=axes),
        notes=(*part.notes, *stack.notes, *axis_notes, *doubts(part.images), *voxels.notes),
        value_step=abs(part.images[0].rescale_slope),
        name=f"{part.files[0].series_name} {part.name}".strip(),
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
    holdings = Holdings(path, files)
    masks = holdings.masks
    if key := holdings.chosen_mask(options.series):
        return replace(_read_mask(masks[key], files, after_headers), series=key)
    part = holdings.chosen_part(options.series, named)
    contents = _read_part(part, replace(options, progress=after_headers))
    # A file stands for its own volume alone, and a folder also for the masks of that volume.
    own = () if named else tuple(key for key in masks if holdings.is_drawn_on(masks[key], part))
    return replace(
        contents,
        series=holdings.key_of(part) or None,
        others=tuple(masks) if not named and options.series is None else own,
        masks=own if len(own) <= _MOST_MASKS_OPENED else (),
    )
