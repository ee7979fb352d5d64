"""Find the images under a path and read the few tags that place them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.datadict import tag_for_keyword

from napari_interp._io.dicom.series import looks_like_dicom
from napari_interp._io.errors import reading
from napari_interp._io.folders import visible_files
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.threads import Progress

PIXEL_TAGS = (0x7FE00010, 0x7FE00008, 0x7FE00009)

_TIME_KEYWORDS = ("TemporalPositionIdentifier", "AcquisitionNumber", "EchoNumbers", "EchoTime", "TriggerTime")
_TEXT_KEYWORDS = ("AcquisitionDate", "AcquisitionTime", "ImageType")
# Only these are parsed, so no name, ID or description is ever in memory.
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
class File:
    """A file that holds images, or did before it was cut short."""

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
    """One frame of a file, in LPS mm."""

    file: File
    frame: int
    position: Array
    cosines: Array
    """Along a row, then down a column."""
    pixel_mm: Array | None
    """Between rows, then between columns."""

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.file.tags.Rows), int(self.file.tags.Columns)

    def number(self, group: str, keyword: str, default: float) -> float:
        found = _numbers(_frame_value(self.file.tags, self.frame, group, keyword), 1)
        return default if found is None else float(found[0])

    def acquisition(self) -> tuple[Any, ...]:
        """What the tags say to tell apart the images that share a position."""
        tags = self.file.tags
        dimensions = _frame_value(tags, self.frame, "FrameContentSequence", "DimensionIndexValues")
        return (
            self.number("FrameContentSequence", "TemporalPositionIndex", 0),
            *(_listed(tags.get(keyword)) for keyword in _TIME_KEYWORDS),
            *(str(tags.get(keyword) or "") for keyword in _TEXT_KEYWORDS),
            _listed(dimensions),
        )

    def time_order(self) -> tuple[Any, ...]:
        return self.acquisition(), _listed(self.file.tags.get("InstanceNumber")), self.frame


def _listed(value: Any) -> list[float]:
    return [] if value is None or value == "" else np.array(value, dtype=np.float64).ravel().tolist()


def _numbers(value: Any, count: int) -> Array | None:
    found = _listed(value)
    if found and len(found) != count:
        raise ValueError(f"a tag that takes {count} numbers holds {found}, so the header is damaged")
    return np.array(found) if found else None


def _frame_value(tags: Any, frame: int, group: str, keyword: str) -> Any:
    """From the frame's own functional group, else the shared one, else the top level of a classic file."""
    for name, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        if name in tags and len(items := tags[name].value) > index and items[index].get(group):
            return items[index].get(group)[0].get(keyword, tags.get(keyword))
    return tags.get(keyword)


def images_of(file: File) -> Iterator[Image]:
    """The frames that have a place in the patient."""
    tags, count = file.tags, file.frame_count
    offsets = _listed(tags.get("GridFrameOffsetVector"))
    if count > max(1, len(offsets), len(tags.get("PerFrameFunctionalGroupsSequence") or ())):
        return
    for frame in range(count):
        position = _numbers(_frame_value(tags, frame, "PlanePositionSequence", "ImagePositionPatient"), 3)
        cosines = _numbers(
            _frame_value(tags, frame, "PlaneOrientationSequence", "ImageOrientationPatient"), 6
        )
        if position is None or cosines is None or not (tags.get("Rows") and tags.get("Columns")):
            continue
        if offsets:
            position += (offsets[frame] - offsets[0]) * np.cross(cosines[:3], cosines[3:])
        pixel_mm = _numbers(_frame_value(tags, frame, "PixelMeasuresSequence", "PixelSpacing"), 2)
        yield Image(file, frame, position, cosines, pixel_mm)


def read_file(path: Path) -> File | None:
    """None for anything that is not meant to be an image: a report, a directory, a stray file."""
    with reading(path):
        if not looks_like_dicom(path):
            if path.suffix.lower() in (".dcm", ".ima") and path.stat().st_size < 132:
                raise ValueError(
                    "the file is empty or cut short; copy it again, or move it out of the folder"
                )
            return None
        tags = pydicom.dcmread(path, defer_size=256, force=True, specific_tags=_TAGS)
        sop_class = tags.file_meta.get("MediaStorageSOPClassUID")
        is_image = "Image Storage" in getattr(sop_class, "name", "") or any(tag in tags for tag in PIXEL_TAGS)
        if not tags.get("SeriesInstanceUID") and not any(tag in tags for tag in PIXEL_TAGS):
            if is_image or "TransferSyntaxUID" not in tags.file_meta:
                raise ValueError("the file is cut short; copy it again, or move it out of the folder")
            return None
        return File(path, tags) if is_image or ("Rows" in tags and "BitsStored" in tags) else None


def is_directory_file(path: Path) -> bool:
    return path.stem.upper() == "DICOMDIR"


def find_files(path: Path, progress: Progress) -> list[File]:
    """Everything under a folder or beside a DICOMDIR; for one file, the files next to it."""
    folder = path if path.is_dir() else path.parent
    paths = list(visible_files(folder, nested=path.is_dir() or is_directory_file(path)))
    if path.is_file() and path not in paths:
        paths.append(path)
    files = []
    for done, candidate in enumerate(paths):
        progress(done / len(paths))
        if file := read_file(candidate):
            files.append(file)
    return files
