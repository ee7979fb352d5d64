"""The frames of a file: where each lies in the patient, and what its tags say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from napari_interp._io.formats.dicom.headers import ORDER_KEYWORDS, TEXT_ORDER_KEYWORDS, DicomFile
from napari_interp._kernels.arrays import Array

FRAME_CONTENT = "FrameContentSequence"
_MOST_UNLISTED_SLICES = 4096
"""How many frames a SPECT file may claim without a Slice Vector to bear them out."""


@dataclass(frozen=True, eq=False)
class Image:
    """One frame of a file, with its place in the patient in LPS mm."""

    file: DicomFile
    frame: int
    position: Array
    cosines: Array
    """The unit vector along a row, and then the one down a column."""
    pixel_mm: Array | None
    """The distance between rows, and then that between columns, if the file gives them."""

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.file.tags.Rows), int(self.file.tags.Columns)

    def group(self, name: str | int) -> Sequence[Any]:
        """Return the items of one of this frame's functional groups."""
        return _group(self.file.tags, self.frame, name)

    def value(self, group: str, keyword: str) -> Any:
        """Return what a tag holds for this frame, or None if it is absent."""
        return _frame_value(self.file.tags, self.frame, group, keyword)

    def number(self, group: str, keyword: str, default: float) -> float:
        """Return the one number that a tag holds for this frame, or `default` if it is absent."""
        numbers = _numbers(self.value(group, keyword), 1)
        return float(default if numbers is None else numbers[0])

    def acquisition(self) -> tuple[Any, ...]:
        """Return what the tags say to tell apart the images that share a position."""
        tags = self.file.tags
        return (
            self.number(FRAME_CONTENT, "TemporalPositionIndex", 0),
            *(listed(tags.get(keyword)) for keyword in ORDER_KEYWORDS),
            *(str(tags.get(keyword) or "") for keyword in TEXT_ORDER_KEYWORDS),
            listed(self.value(FRAME_CONTENT, "DimensionIndexValues")),
            listed(tags.get("FrameReferenceTime")),
            listed(tags.get("TimeSlotVector"))[self.frame : self.frame + 1],
        )

    def time_order(self) -> tuple[Any, ...]:
        """Return the key by which images that share a position are sorted."""
        return self.acquisition(), listed(self.file.tags.get("InstanceNumber")), self.frame


def listed(value: Any) -> list[float]:
    """Return the numbers in a tag's value, which may be absent, empty, single or several."""
    return [] if value is None or value == "" else np.array(value, dtype=np.float64).ravel().tolist()


def _numbers(value: Any, count: int) -> Array | None:
    numbers = listed(value)
    if numbers and len(numbers) != count:
        raise ValueError(f"a tag that takes {count} numbers holds {numbers}, so the header is damaged")
    return np.array(numbers) if numbers else None


def _group(tags: Any, frame: int, name: str | int) -> Sequence[Any]:
    """Return the items of the frame's own functional group, else those of the shared one."""
    for holder, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        items = tags.get(holder) or ()
        if len(items) > index and name in items[index] and items[index][name].value:
            return items[index][name].value
    return ()


def _frame_value(tags: Any, frame: int, group: str, keyword: str) -> Any:
    """Look a tag up in the frame's functional group, else at the top level."""
    items = _group(tags, frame, group)
    return items[0].get(keyword, tags.get(keyword)) if items else tags.get(keyword)


def is_spect_volume(file: DicomFile) -> bool:
    return any(kind in (file.tags.get("ImageType") or ()) for kind in ("RECON TOMO", "RECON GATED TOMO"))


def _spect_images(file: DicomFile) -> Iterator[Image]:
    """Yield the slices of a reconstruction, if the tags place them in one way only.

    The detector gives the first slice's place. The others follow along its normal, or against it if the
    spacing is negative.
    """
    tags, count = file.tags, file.frame_count
    stated = {
        (*listed(item.get("ImagePositionPatient")), *listed(item.get("ImageOrientationPatient")))
        for item in tags.get("DetectorInformationSequence") or ()
    }
    places = [np.array(place) for place in stated if len(place) == 9]
    slices = listed(tags.get("SliceVector")) or range(1, min(count, _MOST_UNLISTED_SLICES) + 1)
    spacing = _numbers(tags.get("SpacingBetweenSlices"), 1)
    if len(places) != 1 or len(slices) != count or spacing is None or not spacing.any():
        return
    first, cosines, pixel_mm = places[0][:3], places[0][3:], _numbers(tags.get("PixelSpacing"), 2)
    step = spacing * np.cross(cosines[:3], cosines[3:])
    for frame, number in enumerate(slices):
        yield Image(file, frame, first + (number - 1) * step, cosines, pixel_mm)


def _positioned_images(file: DicomFile) -> Iterator[Image]:
    tags, count = file.tags, file.frame_count
    offsets = listed(tags.get("GridFrameOffsetVector"))
    if count > max(1, len(offsets), len(tags.get("PerFrameFunctionalGroupsSequence") or ())):
        return
    for frame in range(count):
        value_of = partial(_frame_value, tags, frame)
        position = _numbers(value_of("PlanePositionSequence", "ImagePositionPatient"), 3)
        cosines = _numbers(value_of("PlaneOrientationSequence", "ImageOrientationPatient"), 6)
        if position is None or cosines is None:
            continue
        if offsets:
            position += (offsets[frame] - offsets[0]) * np.cross(cosines[:3], cosines[3:])
        pixel_mm = _numbers(value_of("PixelMeasuresSequence", "PixelSpacing"), 2)
        yield Image(file, frame, position, cosines, pixel_mm)


def images_of(file: DicomFile) -> list[Image]:
    """Return the frames that have a place in the patient."""
    if not (file.tags.get("Rows") and file.tags.get("Columns")):
        return []
    return list(_positioned_images(file)) or (list(_spect_images(file)) if is_spect_volume(file) else [])
