"""Have highdicom describe a segmentation object: its segments, its frames, and what it was drawn on.

highdicom is given plain stand-ins for the slices, of a few pixels each. So it needs no array of every segment
on every slice, and it takes any series that we read, whatever an anonymiser has left of its headers.
"""

import math
from collections.abc import Sequence
from copy import deepcopy
from importlib.metadata import version
from typing import Any

import highdicom
import numpy as np
import pydicom
from pydicom import DataElement, Dataset, config, uid
from pydicom.sr.coding import Code
from pydicom.valuerep import format_number_as_ds

from napari_interp._core.arrays import Array
from napari_interp._io.contents import LPS_TO_RAS, Notes
from napari_interp._io.errors import reading
from napari_interp._io.formats.dicom.images import DicomImage
from napari_interp._io.formats.dicom.masks.record import record, stand_in_name
from napari_interp._io.formats.dicom.writing.source import SourceSeries, own_uid
from napari_interp._spatial.description import Label
from napari_interp._spatial.geometry import map_points

_TISSUE = Code("85756007", "SCT", "Tissue")
"""Each segment needs a coded category and type, and a label's name gives neither."""
_LONGEST_NAME = 64
_STAND_IN_PIXELS = 8
_BLANK = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
)


def stored_name(label: Label) -> str:
    """Return as much of a name as DICOM can hold: 64 bytes, with no backslash or control character."""
    name = "".join(letter if letter.isprintable() else " " for letter in label.name).replace("\\", "/")
    return name.encode()[:_LONGEST_NAME].decode(errors="ignore").strip() or stand_in_name(label.value)


def described(
    labels: Sequence[Label], has_frame: Array, source: SourceSeries
) -> tuple[Any, list[tuple[int, int]]]:
    """Return all but the pixels, and the segment and the slice of each frame, counted from 0.

    `has_frame` says for each slice of the source's grid and each label whether there is a frame.
    """
    seg = highdicom.seg.Segmentation(
        _stand_ins(source),
        np.repeat(has_frame[:, None, None], _STAND_IN_PIXELS, axis=2),
        "BINARY",
        [_segment(number, label) for number, label in enumerate(labels, 1)],
        series_instance_uid=uid.generate_uid(None),
        series_number=1000,
        sop_instance_uid=uid.generate_uid(None),
        instance_number=1,
        manufacturer="napari-interp",
        manufacturer_model_name="napari-interp",
        software_versions=version("napari-interp"),
        device_serial_number="0",
        content_label="SEGMENTATION",
        series_description="Segmentation",
        specific_character_set="ISO_IR 192",
    )
    seg.Rows, seg.Columns = source.grid.shape[1:]
    return seg, _refer_to_slices(seg, source)


def _decimals(numbers: Array) -> list[str]:
    return [format_number_as_ds(round(number, 10) + 0.0) for number in numbers.tolist()]


def _stand_ins(source: SourceSeries) -> list[Dataset]:
    """Return an image for each slice of the grid. Its UID ends in its index."""
    grid, stack = source.grid, source.stack
    shared = Dataset()
    for keyword in _BLANK:
        setattr(shared, keyword, "")
    shared.SOPClassUID, shared.Modality = uid.CTImageStorage, "CT"
    shared.StudyInstanceUID, shared.SeriesInstanceUID = uid.generate_uid(None), uid.generate_uid(None)
    shared.FrameOfReferenceUID = uid.generate_uid(None)
    shared.Rows, shared.Columns = 1, _STAND_IN_PIXELS
    shared.ImageOrientationPatient = _decimals(stack.images[0][0].cosines)
    shared.SliceThickness, *shared.PixelSpacing = _decimals(np.array(stack.steps))
    shared.SpacingBetweenSlices = shared.SliceThickness
    images = [deepcopy(shared) for _ in stack.places]
    for index, image in enumerate(images):
        on_grid = map_points(LPS_TO_RAS @ grid.affine, (index, 0, 0))
        image.ImagePositionPatient = _decimals(stack.images[index][0].position if source.is_even else on_grid)
        image.SOPInstanceUID = f"2.25.{index}"
    return images


def _segment(number: int, label: Label) -> Any:
    colour = highdicom.color.CIELabColor.from_string(label.colour) if label.colour else None
    segment = highdicom.seg.SegmentDescription(
        number, stored_name(label), _TISSUE, _TISSUE, "MANUAL", display_color=colour
    )
    # We do not know how the mask was made, and this claims the least.
    segment.SegmentAlgorithmType, segment.SegmentAlgorithmName = "SEMIAUTOMATIC", "unknown"
    record(label, segment)
    return segment


def _set_uid(item: Dataset, keyword: str, value: str) -> None:
    """Store another file's UID as it is, even if it breaks the rules."""
    item[keyword] = DataElement(keyword, "UI", value, validation_mode=config.IGNORE)


def _pointed_at(item: Dataset, image: DicomImage) -> Dataset:
    for keyword in ("SOPClassUID", "SOPInstanceUID"):
        _set_uid(item, f"Referenced{keyword}", own_uid(image.file, keyword))
    return item


def _sources_of(stand_in: Dataset, place: float, source: SourceSeries) -> list[Dataset]:
    """Refer to the image that a slice of the grid is, or to the two that it lies between."""
    items = []
    for index in sorted({math.floor(place), math.ceil(place)}):
        image = source.stack.images[index][0]
        items.append(item := _pointed_at(deepcopy(stand_in), image))
        item.SpatialLocationsPreserved = "NO" if place % 1 else "YES"
        if image.file.frame_count > 1:
            item.ReferencedFrameNumber = image.frame + 1
    return items


def _refer_to_slices(seg: Any, source: SourceSeries) -> list[tuple[int, int]]:
    """Put the true images in the place of the stand-ins, and return each frame's segment and slice."""
    frames, sources = [], {}
    for groups in seg.PerFrameFunctionalGroupsSequence:
        derivation = groups.DerivationImageSequence[0]
        stand_in = derivation.SourceImageSequence[0]
        index = int(stand_in.ReferencedSOPInstanceUID.rpartition(".")[2])
        if index not in sources:
            sources[index] = _sources_of(stand_in, source.stack.places[index], source)
        derivation.SourceImageSequence = sources[index]
        # Some readers do not look for a sole segment's number among the shared groups.
        if "SegmentIdentificationSequence" not in groups:
            groups.add(seg.SharedFunctionalGroupsSequence[0]["SegmentIdentificationSequence"])
        frames.append((groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1, index))
    seg.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None)
    images = {own_uid(repeats[0].file, "SOPInstanceUID"): repeats[0] for repeats in source.stack.images}
    seg.SourceImageSequence = [_pointed_at(Dataset(), image) for image in images.values()]
    (series,) = seg.ReferencedSeriesSequence
    series.ReferencedInstanceSequence = list(seg.SourceImageSequence)
    _set_uid(series, "SeriesInstanceUID", source.first_file.series_uid or series.SeriesInstanceUID)
    return frames


def copy_identity(seg: Any, source: SourceSeries) -> Notes:
    """Give a segmentation the patient, the study and the frame of reference of its source."""
    path = source.first_file.path
    with reading(path):
        scan = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        scan.decode()
        missing = [name for name in ("StudyInstanceUID", "FrameOfReferenceUID") if not scan.get(name)]
        for name in missing:
            scan[name] = seg[name]
        # highdicom chooses what to copy by the class of image, and does not know every maker's own.
        scan.SOPClassUID, scan.SOPInstanceUID = uid.CTImageStorage, seg.SOPInstanceUID
        seg.copy_patient_and_study_information(scan)
        for keyword in ("FrameOfReferenceUID", "PositionReferenceIndicator", "LossyImageCompression"):
            if scan.get(keyword):
                seg[keyword] = scan[keyword]
    note = f"the series has no {' or '.join(missing)}, so one is made up, and a viewer may not pair the two"
    return (note,) if missing else ()
