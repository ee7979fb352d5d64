"""Read the frames of a segmentation object, which come in any order and leave out empty slices."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydicom.pixels.processing import apply_color_lut
from skimage.color import lab2rgb

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._io.contents import Contents
from napari_interp._io.formats.dicom.headers import DicomFile, text_of
from napari_interp._io.formats.dicom.images import DicomImage, listed
from napari_interp._io.formats.dicom.masks.frames import FrameLayout, Segment
from napari_interp._io.formats.dicom.masks.packing import Planes, Remarks, label_values, packed
from napari_interp._io.formats.dicom.masks.record import recorded, stand_in_name
from napari_interp._io.formats.dicom.masks.slices import MOVED
from napari_interp._io.formats.dicom.pixels import check_pixels, decoder
from napari_interp._io.formats.dicom.stack import by_position
from napari_interp._spatial.description import Label, colour_from

_TYPES = ("BINARY", "FRACTIONAL", "LABELMAP")
_FramesByNumber = dict[int, list[DicomImage]]


def _colour(segment: Any, file: DicomFile) -> str | None:
    if len(stored := listed(segment.get("RecommendedDisplayCIELabValue"))) == 3:
        # The standard's white point is D50, but DCMTK and highdicom write for D65, which is the default here.
        lab = np.array(stored) / 65535 * (100, 255, 255) - (0, 128, 128)
        return colour_from(lab2rgb(lab).tolist())
    if file.photometric == "PALETTE COLOR":
        rgb = apply_color_lut(np.array([segment.SegmentNumber], np.uint16), file.tags)[0]
        return colour_from((rgb / np.iinfo(rgb.dtype).max).tolist())
    return None


def _check_one_per_slice(frames: Sequence[DicomImage], what: str) -> None:
    if frames and len(by_position(frames)) < len(frames):
        raise ValueError(
            f"{what} has several frames on one slice, as in a time series; export a file for each time"
        )


def _by_segment(frames: Sequence[DicomImage], numbers: Sequence[int]) -> _FramesByNumber:
    """Return the frames of each segment. They need not name theirs if the file lists only one."""
    segments: _FramesByNumber = {number: [] for number in numbers}
    for frame in frames:
        number = frame.value("SegmentIdentificationSequence", "ReferencedSegmentNumber")
        if number is None and len(numbers) > 1:
            raise ValueError("a frame does not say which of the segments it is of; export it again")
        segments.setdefault(numbers[0] if number is None else int(number), []).append(frame)
    for number, own in segments.items():
        _check_one_per_slice(own, f"its segment {number}")
    return segments


def _by_value(maps: dict[DicomImage, Array], numbers: Sequence[int], background: int) -> _FramesByNumber:
    """Return the frames of a label map that hold each segment."""
    _check_one_per_slice(list(maps), "it")
    segments: _FramesByNumber = {number: [] for number in numbers}
    for frame, values in maps.items():
        for number in np.flatnonzero(np.bincount(values.ravel())).tolist():
            segments.setdefault(number, []).append(frame)
    segments.pop(background, None)
    return segments


def _label(value: int, item: Any, file: DicomFile) -> Label:
    """Describe a segment by its item of the Segment Sequence. One that the file does not list has no name."""
    return Label(value, text_of(item.get("SegmentLabel")), _colour(item, file)) if item else Label(value)


def _as_written(label: Label, value: int, layer: int) -> Label:
    return Label(value, "" if label.name == stand_in_name(value) else label.name, label.colour, layer)


def read(file: DicomFile, known: Sequence[DicomFile], progress: Progress) -> Contents:
    tags = file.tags
    kind = tags.get("SegmentationType") or ("BINARY" if tags.get("BitsAllocated") == 1 else None)
    if kind not in _TYPES or not tags.get("SegmentSequence"):
        raise ValueError(
            f"it is a segmentation object with no segments of the types {', '.join(_TYPES)}; "
            "export it as one of those"
        )
    check_pixels(file)
    items = {int(item.SegmentNumber): item for item in tags.SegmentSequence}
    layout, stored_values, remarks = FrameLayout(file, known, progress), decoder(), Remarks()
    if kind == "LABELMAP":
        maps = {frame: stored_values(frame) for frame in layout.frames}
        background = tags.get("PixelPaddingValue") or 0
        frames = _by_value(maps, list(items), background)
        # Our background is 0, so a segment of that number takes the value that this frees.
        values = {number: number or background for number in frames}
    else:
        frames = _by_segment(layout.frames, list(items))
        values = label_values(frames)
    labels = {number: _label(value, items.get(number), file) for number, value in values.items()}
    if kind == "BINARY" and (places := recorded({number: items.get(number) for number in labels})):
        labels = {number: _as_written(label, *places[number]) for number, label in labels.items()}
    full = (tags.get("MaximumFractionalValue") or 255) if kind == "FRACTIONAL" else 1

    def pixels_of(number: int) -> Segment:
        if kind == "LABELMAP":
            return {frame: maps[frame] == number for frame in frames[number]}
        stored = {frame: stored_values(frame) for frame in frames[number]}
        if full > 1 and any(((plane > 0) & (plane < full)).any() for plane in stored.values()):
            remarks.add(f"fractions count as inside from half of their maximum, {full}, in", labels[number])
        return {frame: plane >= full / 2 for frame, plane in stored.items()}

    def segments() -> Iterator[Planes]:
        for number, label in labels.items():
            planes, has_moved = layout.planes(pixels_of(number))
            if has_moved:
                remarks.add(MOVED, label)
            if number not in items:
                remarks.add("it has pixels but no name for the segment", label)
            yield planes

    contents = packed(list(labels.values()), segments(), layout.stack, layout.plane_shape, progress)
    return contents.noting(*remarks.notes())
