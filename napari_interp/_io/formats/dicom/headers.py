"""Find the image files under a path, and read the tags that place them and give their values a meaning."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydicom
from pydicom.datadict import tag_for_keyword

from napari_interp._io.errors import reading
from napari_interp._io.folders import visible_files
from napari_interp._io.formats.dicom import deflated
from napari_interp._io.formats.dicom.series import looks_like_dicom
from napari_interp._kernels.threads import Progress

PIXEL_TAGS = (0x7FE00010, 0x7FE00008, 0x7FE00009)
PHILIPS_SCALE = (0x2005, 0x0E, "Philips MR Imaging DD 001")
"""A private tag is given as its group, its place in its block, and the block's creator."""
B_VALUES = (
    (0x0019, 0x0C, "SIEMENS MR HEADER"),
    (0x0043, 0x39, "GEMS_PARM_01"),
    (0x2001, 0x03, "Philips Imaging DD 001"),
)

ORDER_KEYWORDS = ("TemporalPositionIdentifier", "AcquisitionNumber", "EchoNumbers", "EchoTime", "TriggerTime")
TEXT_ORDER_KEYWORDS = ("AcquisitionDate", "AcquisitionTime", "ImageType")
# Only these are parsed, so that no name, ID or description can reach a layer or a message.
_KEYWORDS = (
    *("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "SeriesNumber", "Modality", "InstanceNumber"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness"),
    *("FrameOfReferenceUID", "AnatomicalOrientationType", "ImagerPixelSpacing", "NominalScannedPixelSpacing"),
    *("PixelAspectRatio", "DetectorInformationSequence", "SpacingBetweenSlices", "SliceVector"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence", "GridFrameOffsetVector"),
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "PhotometricInterpretation"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PlanarConfiguration"),
    *("RescaleSlope", "RescaleIntercept", "RescaleType", "ModalityLUTSequence"),
    *("RealWorldValueMappingSequence", "Units", "DoseGridScaling", "DoseUnits", "DoseSummationType"),
    *("PixelPaddingValue", "PixelPaddingRangeLimit", "FloatPixelPaddingValue", "FloatPixelPaddingRangeLimit"),
    *("DoubleFloatPixelPaddingValue", "DoubleFloatPixelPaddingRangeLimit"),
    *("FrameReferenceTime", "AcquisitionDateTime", "TemporalResolution", "TimeSlotVector"),
    *("DiffusionBValue", "InversionTime", "FlipAngle", "KVP"),
    *ORDER_KEYWORDS,
    *TEXT_ORDER_KEYWORDS,
)
_TAGS: list[Any] = [*map(tag_for_keyword, _KEYWORDS), *PIXEL_TAGS]
# Makers put each of these in the first block of its group.
_TAGS += [(group, at) for group, place, _ in (PHILIPS_SCALE, *B_VALUES) for at in (0x10, 0x1000 + place)]


@dataclass(frozen=True, eq=False)
class DicomFile:
    """A file that holds images, or did before it was cut short, with the tags that we read from it."""

    path: Path
    tags: Any

    @property
    def series_uid(self) -> str:
        return str(self.tags.get("SeriesInstanceUID") or "")

    @property
    def modality(self) -> str:
        """The code, such as CT, or "DICOM" if the tag holds anything else."""
        code = str(self.tags.get("Modality"))
        return code if re.fullmatch(r"[A-Z0-9]{2,10}", code) else "DICOM"

    @property
    def is_colour(self) -> bool:
        return self.tags.get("SamplesPerPixel", 1) != 1 or self.photometric == "PALETTE COLOR"

    @property
    def photometric(self) -> str:
        return str(self.tags.get("PhotometricInterpretation"))

    @property
    def frame_count(self) -> int:
        return int(self.tags.get("NumberOfFrames") or 1)


def private_value(tags: Any, tag: tuple[int, int, str]) -> Any:
    """Return what a private tag holds, or None if it is absent or another maker's."""
    try:
        return tags.get_private_item(*tag).value
    except KeyError:
        return None


def read_tags(path: Path) -> Any:
    if deflated.is_deflated(path):
        return deflated.read_tags(path, _TAGS, PIXEL_TAGS)
    return pydicom.dcmread(path, defer_size=256, force=True, specific_tags=_TAGS)


def read_file(path: Path) -> DicomFile | None:
    """Read a file's tags, or return None if it is not meant to be an image, as with a report."""
    with reading(path):
        if not looks_like_dicom(path):
            if path.suffix.lower() in (".dcm", ".ima") and path.stat().st_size < 132:
                raise ValueError(
                    "the file is empty or cut short; copy it again, or move it out of the folder"
                )
            return None
        tags = read_tags(path)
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
