"""Find the image files under a path, and read the tags that place them and give their values a meaning."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydicom
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from napari_interp._core.threads import Progress
from napari_interp._io.errors import COPY_OR_MOVE, reading
from napari_interp._io.folders import visible_files
from napari_interp._io.formats.dicom import deflated
from napari_interp._io.formats.dicom.series import looks_like_dicom
from napari_interp._io.formats.dicom.tags import Converted, Tags

PIXEL_TAGS = (0x7FE00010, 0x7FE00008, 0x7FE00009)
PHILIPS_SCALE = (0x2005, 0x0E, "Philips MR Imaging DD 001")
"""A private tag, given as its group, its place in its block, and the block's creator."""
B_VALUES = (
    (0x0019, 0x0C, "SIEMENS MR HEADER"),
    (0x0043, 0x39, "GEMS_PARM_01"),
    (0x2001, 0x03, "Philips Imaging DD 001"),
)

ORDER_KEYWORDS = ("TemporalPositionIdentifier", "AcquisitionNumber", "EchoNumbers", "EchoTime", "TriggerTime")
_PRIMARIES = ("Red", "Green", "Blue")
# Only these are parsed, so that no patient's name, ID or description can reach a layer or a message.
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
    *("AcquisitionDate", "AcquisitionTime", "ContentDate", "ContentTime", "ImageType", "ImageIndex"),
    *("StudyInstanceUID", "ManufacturerModelName", "FrameIncrementPointer", "SliceLocationVector"),
    *("NominalPercentageOfCardiacPhase", "DiffusionBValue", "InversionTime", "FlipAngle", "KVP"),
    *("SegmentSequence", "SegmentationType", "MaximumFractionalValue", "ReferencedSeriesSequence"),
    *("StructureSetROISequence", "ROIContourSequence", "ReferencedFrameOfReferenceSequence"),
    *(f"{colour}PaletteColorLookupTable{part}" for colour in _PRIMARIES for part in ("Descriptor", "Data")),
    *(f"Segmented{colour}PaletteColorLookupTableData" for colour in _PRIMARIES),
    *ORDER_KEYWORDS,
)
_TAGS = [*map(Tag, _KEYWORDS), *map(Tag, PIXEL_TAGS)]
for _group, _place, _ in (PHILIPS_SCALE, *B_VALUES):
    # Makers put each of these in the first block of its group, whose creator is element 0x10.
    _TAGS += [Tag(_group, 0x10), Tag(_group, 0x1000 + _place)]


@dataclass(frozen=True, eq=False)
class DicomFile:
    """A file that holds images or contours, or did before it was cut short, with the tags that we read."""

    path: Path
    tags: Any

    @property
    def series_uid(self) -> str:
        return str(self.tags.get("SeriesInstanceUID") or "")

    @property
    def instance_uid(self) -> str:
        return str(self.tags.get("SOPInstanceUID") or "")

    @property
    def frame_of_reference(self) -> str:
        return str(self.tags.get("FrameOfReferenceUID") or "")

    @property
    def modality(self) -> str:
        """The code, such as CT, or "DICOM" if the tag holds anything else."""
        code = str(self.tags.get("Modality"))
        return code if re.fullmatch(r"[A-Z0-9]{2,10}", code) else "DICOM"

    @property
    def series_number(self) -> int | None:
        number = self.tags.get("SeriesNumber")
        return int(number) if isinstance(number, int | float) else None

    @property
    def series_name(self) -> str:
        """A name for a layer, which cannot identify the patient."""
        return self.modality + ("" if self.series_number is None else f" series {self.series_number}")

    @property
    def is_mask(self) -> bool:
        return self.modality in ("SEG", "RTSTRUCT")

    def has_type(self, image_type: str) -> bool:
        return image_type in (self.tags.get("ImageType") or ())

    @property
    def is_localiser(self) -> bool:
        return self.has_type("LOCALIZER")

    @property
    def is_colour(self) -> bool:
        return self.tags.get("SamplesPerPixel", 1) != 1 or self.photometric == "PALETTE COLOR"

    @property
    def photometric(self) -> str:
        return str(self.tags.get("PhotometricInterpretation"))

    @property
    def frame_count(self) -> int:
        return int(self.tags.get("NumberOfFrames") or 1)


def text_of(value: Any) -> str:
    """Return a tag's text as it was typed. pydicom splits it at any backslash."""
    return "\\".join(value) if isinstance(value, MultiValue) else str(value or "")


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


def read_file(path: Path, converted: Converted | None = None) -> DicomFile | None:
    """Read a file's tags, or return None if it is not meant to be an image or a mask, as with a report."""
    with reading(path):
        if not looks_like_dicom(path):
            if path.suffix.lower() in (".dcm", ".ima") and path.stat().st_size < 132:
                raise ValueError(f"the file is empty or cut short; {COPY_OR_MOVE}")
            return None
        tags = Tags(read_tags(path), {} if converted is None else converted)
        sop_class = tags.file_meta.get("MediaStorageSOPClassUID")
        has_pixels = any(tag in tags for tag in PIXEL_TAGS)
        is_image = has_pixels or "Image Storage" in getattr(sop_class, "name", "")
        if tags.get("Modality") == "RTSTRUCT":
            return DicomFile(path, tags)
        if not tags.get("SeriesInstanceUID") and not has_pixels:
            if is_image or "TransferSyntaxUID" not in tags.file_meta:
                raise ValueError(f"the file is cut short; {COPY_OR_MOVE}")
            return None
        return DicomFile(path, tags) if is_image or ("Rows" in tags and "BitsStored" in tags) else None


def stands_for_folder(path: Path) -> bool:
    """Say whether `path` means a whole folder, as a DICOMDIR does, and not one series."""
    return path.is_dir() or path.stem.upper() == "DICOMDIR"


def read_files(paths: Sequence[Path], progress: Progress) -> list[DicomFile]:
    files = []
    converted: Converted = {}
    for done, path in enumerate(paths):
        progress(done / len(paths))
        if file := read_file(path, converted):
            files.append(file)
    return files


def find_files(path: Path, progress: Progress) -> list[DicomFile]:
    """Return everything under a folder or a DICOMDIR, or the files next to any other file."""
    folder = path if path.is_dir() else path.parent
    paths = list(visible_files(folder, nested=stands_for_folder(path)))
    if path.is_file() and path not in paths:
        paths.append(path)
    return read_files(paths, progress)


def by_series(files: Iterable[DicomFile]) -> dict[str, list[DicomFile]]:
    """Group the images by the UID of their series. A mask is no part of one, whatever its UID."""
    groups: dict[str, list[DicomFile]] = {}
    for file in files:
        if not file.is_mask:
            groups.setdefault(file.series_uid, []).append(file)
    return groups
