"""Read the frames of a segmentation object, which come in any order and leave out empty slices."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from pydicom.pixels.processing import apply_color_lut
from skimage.color import lab2rgb

from napari_interp._io.contents import Contents
from napari_interp._io.formats.dicom.headers import DicomFile, text_of
from napari_interp._io.formats.dicom.images import Image, images_of, listed
from napari_interp._io.formats.dicom.masks.packing import Planes, blank, mask_contents, packed
from napari_interp._io.formats.dicom.masks.reference import referenced_part
from napari_interp._io.formats.dicom.masks.slices import Slices
from napari_interp._io.formats.dicom.parts import parallel_groups
from napari_interp._io.formats.dicom.pixels import check_pixels, decoder
from napari_interp._io.formats.dicom.stack import Stack, plan_sparse_stack, unit_axes
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.description import Label, colour_from

_TYPES = ("BINARY", "FRACTIONAL", "LABELMAP")


def _colour(segment: Any, file: DicomFile) -> str | None:
    if len(stored := listed(segment.get("RecommendedDisplayCIELabValue"))) == 3:
        # The standard's white point is D50, but DCMTK and highdicom write for D65, which is the default here.
        lab = np.array(stored) / 65535 * (100, 255, 255) - (0, 128, 128)
        return colour_from(lab2rgb(lab).tolist())
    if file.photometric == "PALETTE COLOR":
        rgb = apply_color_lut(np.array([segment.SegmentNumber], np.uint16), file.tags)[0]
        return colour_from((rgb / np.iinfo(rgb.dtype).max).tolist())
    return None


def _frames(file: DicomFile) -> list[Image]:
    frames = images_of(file)
    if len(frames) < file.frame_count or len(parallel_groups(frames)) > 1:
        raise ValueError(
            "its frames are not parallel slices with a place in the patient, as when it was drawn on a "
            "radiograph or a slide; read it with highdicom"
        )
    if not np.isfinite([frame.position for frame in frames]).all():
        raise ValueError("the position of a frame holds NaN or infinity; export it again")
    return frames


def _on_series(frames: Sequence[Image], slices: Slices) -> Stack | None:
    """Return the series' stack with the frames in place of its images, if they have the same pixels."""
    first = frames[0]
    own_step = abs(first.number("PixelMeasuresSequence", "SpacingBetweenSlices", 0))
    # The frames of a coarser mask may lie on every second slice, and yet stand for the slices between too.
    is_coarser = own_step > 1.5 * np.diff(slices.heights_mm).max(initial=slices.stack.steps[0])
    if first.shape != slices.shape[1:] or first.pixel_mm is None or is_coarser:
        return None
    corners = np.array([(0, 0), (first.shape[0], 0), (0, first.shape[1])])
    corners_mm = (corners * first.pixel_mm) @ np.array(unit_axes(first)[1:])
    images: list[list[Image]] = [[] for _ in slices.stack.images]
    for frame in frames:
        place = slices.locate(frame.position + corners_mm)
        if place is None or np.abs(place[1] - corners).max() > 0.1:
            return None
        images[place[0]].append(frame)
    return replace(slices.stack, images=images)


def _stack(file: DicomFile, known: Sequence[DicomFile], progress: Progress) -> Stack:
    frames = _frames(file)
    # The frames say where they lie, so a series that cannot be read is no worse than one that is missing.
    with suppress(ValueError, OSError):
        if (part := referenced_part(file, known, progress)) and (stack := _on_series(frames, Slices(part))):
            return stack
    return plan_sparse_stack(frames)


def _by_segment(stack: Stack, labels: Sequence[Label]) -> dict[int, dict[int, Image]]:
    """Return the frames by the number of their segment, and then by slice."""
    segments: dict[int, dict[int, Image]] = {label.value: {} for label in labels}
    for index, frames in enumerate(stack.images):
        for frame in frames:
            number = frame.value("SegmentIdentificationSequence", "ReferencedSegmentNumber")
            if not number or number not in segments:
                raise ValueError(
                    f"a frame is of the segment {number}, which it does not list; export it again"
                )
            if index in segments[number]:
                raise ValueError(
                    f"its segment {number} has several frames on one slice, as in a time series; export a "
                    "file for each time"
                )
            segments[number][index] = frame
    return segments


def _segments(stack: Stack, labels: Sequence[Label], least_inside: float) -> Iterator[Planes]:
    stored_values = decoder()
    for frames in _by_segment(stack, labels).values():
        yield {index: stored_values(frame) >= least_inside for index, frame in frames.items()}


def _label_map(file: DicomFile, stack: Stack, labels: Sequence[Label], progress: Progress) -> Contents:
    stored_values, tags = decoder(), file.tags
    volume = blank((len(stack.images), tags.Rows, tags.Columns), "u1" if tags.BitsAllocated <= 8 else "u2")
    # Slices that it leaves out are background, which need not be 0.
    volume[:] = background = tags.get("PixelPaddingValue") or 0
    for index, frames in enumerate(stack.images):
        if len(frames) > 1:
            raise ValueError(
                "it has several frames on one slice, as in a time series; export a file for each time"
            )
        for frame in frames:
            volume[index] = stored_values(frame)
        progress((index + 1) / len(volume))
    contents = mask_contents([volume], labels, stack)
    note = f"its background has the value {background}, but operations and tables take 0 for the background"
    return contents.noting(note) if background else contents


def read(file: DicomFile, known: Sequence[DicomFile], progress: Progress) -> Contents:
    tags, kind = file.tags, file.tags.get("SegmentationType")
    if kind not in _TYPES or not tags.get("SegmentSequence"):
        raise ValueError(
            f"it is a segmentation object with no segments of the types {', '.join(_TYPES)}; "
            "export it as one of those"
        )
    check_pixels(file)
    labels = [
        Label(segment.SegmentNumber, text_of(segment.get("SegmentLabel")), _colour(segment, file))
        for segment in tags.SegmentSequence
    ]
    stack = _stack(file, known, progress)
    if kind == "LABELMAP":
        return _label_map(file, stack, labels, progress)
    full = (tags.get("MaximumFractionalValue") or 255) if kind == "FRACTIONAL" else 1
    shape = (len(stack.images), tags.Rows, tags.Columns)
    contents = mask_contents(*packed(labels, _segments(stack, labels, full / 2), shape, progress), stack)
    note = (
        f"its segments are fractional, and a voxel is taken to be inside from half of their maximum, {full}"
    )
    return contents.noting(note) if kind == "FRACTIONAL" else contents
