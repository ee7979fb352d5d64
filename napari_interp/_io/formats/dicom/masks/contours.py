"""Parse the structures of an RT structure set, and their contours."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._io.formats.dicom.headers import DicomFile, text_of
from napari_interp._io.formats.dicom.images import listed
from napari_interp._io.formats.dicom.masks.packing import label_values
from napari_interp._io.formats.dicom.masks.reference import items_at, uids_in
from napari_interp._spatial.description import Label, colour_from


@dataclass(eq=False)
class Contour:
    """A closed outline, as (n, 3) positions in LPS mm, with the image that it names, if any."""

    points: Array
    image_uid: str
    is_xor: bool


@dataclass(eq=False)
class Structure:
    """One region of interest."""

    label: Label
    frame_of_reference: str
    contours: list[Contour] = field(default_factory=list)
    has_open_contours: bool = False


def _points(contour: Any) -> Array:
    """Parse a contour's stored text directly, as pydicom takes many seconds over a large set's numbers."""
    text = getattr(contour.get_item("ContourData"), "value", None) or b""
    numbers = np.array(text.strip(b" \0").split(b"\\") if text else [], np.float64)
    said = int(contour.get("NumberOfContourPoints") or 0)
    # A count that includes a return to the first point, or that is of the numbers, hides no loss.
    if len(numbers) % 3 or (said > len(numbers) // 3 + 1 and said != len(numbers)):
        raise ValueError("a contour does not hold the points that it says, so it is damaged; export it again")
    if not np.isfinite(numbers).all():
        raise ValueError("a contour holds NaN or infinity; export it again")
    return numbers.reshape(-1, 3)


def _is_closed(kind: str, points: Array) -> bool:
    """Say whether a contour encloses an area. Its points decide where its type does not say that it does."""
    if kind.startswith("CLOSED"):
        return True
    if kind.startswith(("OPEN", "POINT")):
        return len(points) > 3 and np.allclose(points[0], points[-1], rtol=0, atol=1e-3)
    return len(points) >= 3


def _check_whole(file: DicomFile) -> None:
    """Refuse a file that is cut short, where pydicom would make do with the contours that are left."""
    stored = file.tags.get_item("ROIContourSequence", keep_deferred=True)
    is_unread = stored is not None and stored.value is None
    if is_unread and stored.value_tell + stored.length > file.path.stat().st_size:
        raise ValueError("the file is cut short; copy it again")


def structures_of(file: DicomFile) -> list[Structure]:
    """Return the structures that have contours. One that the set forgets to list has no name."""
    _check_whole(file)
    regions = {int(item.ROINumber): item for item in items_at(file.tags, "StructureSetROISequence")}
    drawn = items_at(file.tags, "ROIContourSequence")
    values = label_values([*regions, *(int(item.ReferencedROINumber) for item in drawn)])
    structures: dict[int, Structure] = {}
    for item in drawn:
        number, rgb = int(item.ReferencedROINumber), listed(item.get("ROIDisplayColor"))
        region = regions.get(number, {})
        colour = colour_from([part / 255 for part in rgb]) if len(rgb) == 3 else None
        label = Label(values[number], text_of(region.get("ROIName")), colour)
        frame = text_of(region.get("ReferencedFrameOfReferenceUID"))
        structure = structures.setdefault(number, Structure(label, frame))
        for contour in items_at(item, "ContourSequence"):
            kind, points = text_of(contour.get("ContourGeometricType")).upper(), _points(contour)
            if not _is_closed(kind, points):
                structure.has_open_contours = True
            elif len(points):
                named = uids_in(items_at(contour, "ContourImageSequence"), "ReferencedSOPInstanceUID")
                structure.contours.append(Contour(points, min(named, default=""), kind.endswith("XOR")))
    return list(structures.values())
