"""The frames of a file: where each lies in the patient, and what its tags say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._io.formats.dicom.headers import DicomFile

FRAME_CONTENT = "FrameContentSequence"
RESCALE_GROUP = "PixelValueTransformationSequence"
_MOST_UNLISTED_SLICES = 4096
"""How many frames a file with one position may claim without a Slice Vector to bear them out."""
_FRAME_TIMES = {0x00181063, 0x00181065}
"""The tags by which a Frame Increment Pointer says that the frames are a loop in time."""


@dataclass(frozen=True, eq=False)
class DicomImage:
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

    @property
    def thickness_mm(self) -> float:
        """The slice's thickness, or 0 if the file does not give it."""
        return abs(self.number("PixelMeasuresSequence", "SliceThickness", 0))

    @property
    def stated_gap_mm(self) -> float:
        """The Spacing Between Slices, or 0 if the file does not give it."""
        return abs(self.number("PixelMeasuresSequence", "SpacingBetweenSlices", 0))

    @property
    def rescale_slope(self) -> float:
        return self.number(RESCALE_GROUP, "RescaleSlope", 1)

    @property
    def is_localiser(self) -> bool:
        groups = ("CTImageFrameTypeSequence", "MRImageFrameTypeSequence")
        own_types = [self.value(group, "FrameType") or () for group in groups]
        return self.file.is_localiser or any("LOCALIZER" in own for own in own_types)


ByPosition = list[list[DicomImage]]
"""The images at each position of a stack, from the lowest along their normal."""


def listed(value: Any) -> list[float]:
    """Return the numbers in a tag's value, which may be absent, empty, single or several."""
    return [] if value is None or value == "" else np.array(value, dtype=np.float64).ravel().tolist()


def first_listed(value: Any) -> float:
    """Return the first number in a tag's value, or 0 if it has none."""
    return next(iter(listed(value)), 0.0)


def _numbers(value: Any, count: int) -> Array | None:
    numbers = listed(value)
    if numbers and len(numbers) != count:
        raise ValueError(f"a tag that takes {count} numbers holds {numbers}, so the header is damaged")
    return np.array(numbers) if numbers else None


def normal_of(cosines: Array) -> Array:
    return np.cross(cosines[:3], cosines[3:])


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
    return file.has_type("RECON TOMO") or file.has_type("RECON GATED TOMO")


def _offsets(file: DicomFile, height: float) -> Array | None:
    """Return how far along the normal each frame lies from the first, whose own height is given."""
    tags, count = file.tags, file.frame_count
    locations = np.array(listed(tags.get("SliceLocationVector")))
    if len(locations) == count and np.ptp(locations):
        # Locations have no agreed sign, but the first shows if they run against the normal.
        is_reversed = abs(locations[0] + height) < 0.1 < abs(locations[0] - height)
        return locations[0] - locations if is_reversed else locations - locations[0]
    slices = listed(tags.get("SliceVector")) or range(1, min(count, _MOST_UNLISTED_SLICES) + 1)
    spacing = _numbers(_frame_value(tags, 0, "PixelMeasuresSequence", "SpacingBetweenSlices"), 1)
    is_loop = _FRAME_TIMES.intersection(listed(tags.get("FrameIncrementPointer")))
    if len(slices) != count or spacing is None or not spacing.any() or is_loop:
        return None
    return (np.array(slices) - 1) * spacing


def _stacked_images(file: DicomFile) -> Iterator[DicomImage]:
    """Yield the slices of a file that places only its first, as old multi-frame files and SPECT do.

    The others follow along its normal, or against it if the spacing is negative.
    """
    tags, value_of = file.tags, partial(_frame_value, file.tags, 0)
    if tags.get("PerFrameFunctionalGroupsSequence") or (file.modality == "NM" and not is_spect_volume(file)):
        return
    stated = {
        (*listed(item.get("ImagePositionPatient")), *listed(item.get("ImageOrientationPatient")))
        for item in tags.get("DetectorInformationSequence") or ()
    }
    own = listed(value_of("PlanePositionSequence", "ImagePositionPatient"))
    own += listed(value_of("PlaneOrientationSequence", "ImageOrientationPatient"))
    places = [np.array(place) for place in stated if len(place) == 9] or [np.array(own)]
    if len(places) != 1 or len(places[0]) != 9:
        return
    first, cosines = places[0][:3], places[0][3:]
    normal = normal_of(cosines)
    pixel_mm = _numbers(value_of("PixelMeasuresSequence", "PixelSpacing"), 2)
    if (offsets := _offsets(file, first @ normal)) is not None:
        for frame, offset in enumerate(offsets):
            yield DicomImage(file, frame, first + offset * normal, cosines, pixel_mm)


def _positioned_images(file: DicomFile) -> Iterator[DicomImage]:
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
            position += (offsets[frame] - offsets[0]) * normal_of(cosines)
        pixel_mm = _numbers(value_of("PixelMeasuresSequence", "PixelSpacing"), 2)
        yield DicomImage(file, frame, position, cosines, pixel_mm)


def images_of(file: DicomFile) -> list[DicomImage]:
    """Return the frames that have a place in the patient."""
    if not (file.tags.get("Rows") and file.tags.get("Columns")):
        return []
    return list(_positioned_images(file)) or list(_stacked_images(file))
