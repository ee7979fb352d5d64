"""Find the images under a path and read the few tags that place them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.datadict import tag_for_keyword

from napari_interp._io.errors import reading
from napari_interp._io.folders import visible_files
from napari_interp._io.formats.dicom.series import looks_like_dicom
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.threads import Progress

PIXEL_TAGS = (0x7FE00010, 0x7FE00008, 0x7FE00009)

_TIME_KEYWORDS = ("TemporalPositionIdentifier", "AcquisitionNumber", "EchoNumbers", "EchoTime", "TriggerTime")
_TEXT_KEYWORDS = ("AcquisitionDate", "AcquisitionTime", "ImageType")
# Only these are parsed, so that no name, ID or description can reach a layer or a message.
_KEYWORDS = (
    *("SOPInstanceUID", "SeriesInstanceUID", "SeriesNumber", "Modality", "InstanceNumber"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence", "GridFrameOffsetVector"),
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "PhotometricInterpretation"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PlanarConfiguration"),
    *("RescaleSlope", "RescaleIntercept", "DoseGridScaling", "ModalityLUTSequence"),
    *_TIME_KEYWORDS,
    *_TEXT_KEYWORDS,
)
_TAGS: list[Any] = [*map(tag_for_keyword, _KEYWORDS), *PIXEL_TAGS]


@dataclass(frozen=True, eq=False)
class DicomFile:
    """A file that holds images, or did before it was cut short, with the tags that we read from it."""

    path: Path
    tags: Any

    @property
    def series_uid(self) -> str:
        return str(self.tags.get("SeriesInstanceUID") or "")

    @property
    def is_colour(self) -> bool:
        return self.tags.get("SamplesPerPixel", 1) != 1 or self.photometric == "PALETTE COLOR"

    @property
    def photometric(self) -> str:
        return str(self.tags.get("PhotometricInterpretation"))

    @property
    def frame_count(self) -> int:
        return int(self.tags.get("NumberOfFrames") or 1)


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

    def number(self, group: str, keyword: str, default: float) -> float:
        """Return the one number that a tag holds for this frame, or `default` if it is absent."""
        numbers = _numbers(_frame_value(self.file.tags, self.frame, group, keyword), 1)
        return default if numbers is None else float(numbers[0])

    def acquisition(self) -> tuple[Any, ...]:
        """Return what the tags say to tell apart the images that share a position."""
        tags = self.file.tags
        dimensions = _frame_value(tags, self.frame, "FrameContentSequence", "DimensionIndexValues")
        return (
            self.number("FrameContentSequence", "TemporalPositionIndex", 0),
            *(_listed(tags.get(keyword)) for keyword in _TIME_KEYWORDS),
            *(str(tags.get(keyword) or "") for keyword in _TEXT_KEYWORDS),
            _listed(dimensions),
        )

    def time_order(self) -> tuple[Any, ...]:
        """Return the key by which images that share a position are sorted."""
        return self.acquisition(), _listed(self.file.tags.get("InstanceNumber")), self.frame


def _listed(value: Any) -> list[float]:
    """Return the numbers in a tag's value, which may be absent, empty, single or several."""
    return [] if value is None or value == "" else np.array(value, dtype=np.float64).ravel().tolist()


def _numbers(value: Any, count: int) -> Array | None:
    numbers = _listed(value)
    if numbers and len(numbers) != count:
        raise ValueError(f"a tag that takes {count} numbers holds {numbers}, so the header is damaged")
    return np.array(numbers) if numbers else None


def _frame_value(tags: Any, frame: int, group: str, keyword: str) -> Any:
    """Look a tag up in the frame's own functional group, else the shared one, else at the top level."""
    for name, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        items = tags.get(name) or ()
        if len(items) > index and items[index].get(group):
            return items[index].get(group)[0].get(keyword, tags.get(keyword))
    return tags.get(keyword)


def images_of(file: DicomFile) -> Iterator[Image]:
    """Yield the frames that have a place in the patient."""
    tags, count = file.tags, file.frame_count
    offsets = _listed(tags.get("GridFrameOffsetVector"))
    if count > max(1, len(offsets), len(tags.get("PerFrameFunctionalGroupsSequence") or ())):
        return
    for frame in range(count):
        value_of = partial(_frame_value, tags, frame)
        position = _numbers(value_of("PlanePositionSequence", "ImagePositionPatient"), 3)
        cosines = _numbers(value_of("PlaneOrientationSequence", "ImageOrientationPatient"), 6)
        if position is None or cosines is None or not (tags.get("Rows") and tags.get("Columns")):
            continue
        if offsets:
            position += (offsets[frame] - offsets[0]) * np.cross(cosines[:3], cosines[3:])
        pixel_mm = _numbers(value_of("PixelMeasuresSequence", "PixelSpacing"), 2)
        yield Image(file, frame, position, cosines, pixel_mm)


def read_file(path: Path) -> DicomFile | None:
    """Read a file's tags, or return None if it is not meant to be an image, as with a report."""
    with reading(path):
        if not looks_like_dicom(path):
            if path.suffix.lower() in (".dcm", ".ima") and path.stat().st_size < 132:
                raise ValueError(
                    "the file is empty or cut short; copy it again, or move it out of the folder"
                )
            return None
        tags = pydicom.dcmread(path, defer_size=256, force=True, specific_tags=_TAGS)
        sop_class = tags.file_meta.get("MediaStorageSOPClassUID")
        has_pixels = any(tag in tags for tag in PIXEL_TAGS)
        is_image = has_pixels or "Image Storage" in getattr(sop_class, "name", "")
        if not tags.get("SeriesInstanceUID") and not has_pixels:
            if is_image or "TransferSyntaxUID" not in tags.file_meta:
                raise ValueError("the file is cut short; copy it again, or move it out of the folder")
            return None
        return DicomFile(path, tags) if is_image or ("Rows" in tags and "BitsStored" in tags) else None


def stands_for_folder(path: Path) -> bool:
    """Say whether `path` means a whole folder, as a DICOMDIR does, and not one series."""
    return path.is_dir() or path.stem.upper() == "DICOMDIR"


def find_series(path: Path, progress: Progress) -> dict[str, list[DicomFile]]:
    """Group by series UID everything under a folder or a DICOMDIR, or the files next to any other file."""
    folder = path if path.is_dir() else path.parent
    paths = list(visible_files(folder, nested=stands_for_folder(path)))
    if path.is_file() and path not in paths:
        paths.append(path)
    groups: dict[str, list[DicomFile]] = {}
    for done, candidate in enumerate(paths):
        progress(done / len(paths))
        if file := read_file(candidate):
            groups.setdefault(file.series_uid, []).append(file)
    return groups
