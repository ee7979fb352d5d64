"""Turn the contours of an RT structure set into segments on the series that they were drawn on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_interp._io.contents import Contents
from napari_interp._io.formats.dicom.headers import DicomFile, text_of
from napari_interp._io.formats.dicom.images import listed
from napari_interp._io.formats.dicom.masks.filling import filled
from napari_interp._io.formats.dicom.masks.packing import Planes, mask_contents, packed
from napari_interp._io.formats.dicom.masks.reference import reference_of, referenced_part
from napari_interp._io.formats.dicom.masks.slices import Slices
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.description import Label, colour_from

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_MOST_NAMED = 8


@dataclass(eq=False)
class _Structure:
    """One region of interest. Its closed contours are (n, 3) positions in LPS mm."""

    label: Label
    frame_of_reference: str
    contours: list[Array] = field(default_factory=list)
    has_open_contours: bool = False


def _points(contour: Any) -> Array:
    """Parse the stored text directly, as pydicom takes many seconds over the numbers of a large set."""
    text = getattr(contour.get_item("ContourData"), "value", None) or b""
    numbers = np.array(text.strip(b" \0").split(b"\\") if text else [], np.float64)
    if len(numbers) != 3 * int(contour.get("NumberOfContourPoints") or len(numbers) // 3):
        raise ValueError("a contour does not hold the points that it says, so it is damaged; export it again")
    if not np.isfinite(numbers).all():
        raise ValueError("a contour holds NaN or infinity; export it again")
    return numbers.reshape(-1, 3)


def _check_whole(file: DicomFile) -> None:
    """pydicom would make do with the contours that are left in a file that is cut short."""
    stored = file.tags.get_item("ROIContourSequence", keep_deferred=True)
    is_unread = stored is not None and stored.value is None
    if is_unread and stored.value_tell + stored.length > file.path.stat().st_size:
        raise ValueError("the file is cut short; copy it again")


def _structures(file: DicomFile) -> list[_Structure]:
    regions = {int(item.ROINumber): item for item in file.tags.get("StructureSetROISequence", ())}
    # A region may be numbered 0, which in a mask is the background.
    keeps_numbers = all(0 < number < 2**16 for number in regions)
    values = {number: number if keeps_numbers else place for place, number in enumerate(regions, 1)}
    structures: dict[int, _Structure] = {}
    for item in file.tags.get("ROIContourSequence", ()):
        if (number := int(item.ReferencedROINumber)) not in regions:
            raise ValueError(
                f"it has contours of a structure {number} that it does not list; export it again"
            )
        region, rgb = regions[number], listed(item.get("ROIDisplayColor"))
        colour = colour_from([part / 255 for part in rgb]) if len(rgb) == 3 else None
        label = Label(values[number], text_of(region.get("ROIName")), colour)
        frame = str(region.get("ReferencedFrameOfReferenceUID"))
        structure = structures.setdefault(number, _Structure(label, frame))
        for contour in item.get("ContourSequence", ()):
            if contour.get("ContourGeometricType") not in _CLOSED:
                structure.has_open_contours = True
            elif len(points := _points(contour)):
                structure.contours.append(points)
    return list(structures.values())


class _Painter:
    """Fills structures on the slices of a series, and remembers what it had to leave out."""

    def __init__(self, slices: Slices) -> None:
        self._slices = slices
        self.has_placed_any = False
        self._left_out: dict[str, dict[str, None]] = {}

    def report(self, what: str, structure: _Structure) -> None:
        name = repr(structure.label.name) if structure.label.name else str(structure.label.value)
        self._left_out.setdefault(what, {})[name] = None

    def planes(self, structure: _Structure) -> Planes:
        shape = self._slices.shape[1:]
        by_slice: dict[int, dict[bytes, Array]] = {}
        for contour in structure.contours:
            if (place := self._slices.locate(contour)) is None:
                self.report("contours that lie on no slice of the series are left out of", structure)
                continue
            index, pixels = place
            if (pixels < -1).any() or (pixels > shape).any():
                self.report("what lies beyond the edge of the images is cut from", structure)
            # A contour that is stored twice would cancel itself.
            by_slice.setdefault(index, {})[pixels.tobytes()] = pixels
            self.has_placed_any = True
        planes = {index: filled(list(contours.values()), shape) for index, contours in by_slice.items()}
        if planes and not any(plane.any() for plane in planes.values()):
            self.report("no voxel's centre lies inside", structure)
        return planes

    def notes(self) -> Iterator[str]:
        for what, names in self._left_out.items():
            more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
            yield f"{what} {', '.join(list(names)[:_MOST_NAMED])}{more}"


def _slices_for(file: DicomFile, known: Sequence[DicomFile], progress: Progress) -> Slices:
    if part := referenced_part(file, known, progress):
        return Slices(part)
    uid = "".join(f" ({uid})" for uid in reference_of(file).series[:1])
    raise ValueError(
        f"it is an RT structure set, and the series that it was drawn on{uid} is not in its folder or a "
        "neighbouring one; put that series beside it"
    )


def read(file: DicomFile, known: Sequence[DicomFile], progress: Progress) -> Contents:
    _check_whole(file)
    structures = _structures(file)
    if not any(structure.contours for structure in structures):
        raise ValueError("it is an RT structure set with no closed contours, so it gives no mask")
    slices = _slices_for(file, known, progress)
    painter, drawn = _Painter(slices), []
    own_frame = str(slices.stack.images[0][0].file.tags.get("FrameOfReferenceUID"))
    # Some anonymisers break these UIDs, so they count only where they tell the structures apart.
    has_several_frames = len({structure.frame_of_reference for structure in structures}) > 1
    for structure in structures:
        if structure.has_open_contours:
            painter.report("points and open contours enclose nothing, and are left out of", structure)
        if has_several_frames and structure.frame_of_reference != own_frame:
            painter.report("contours in another frame of reference are left out of", structure)
        elif structure.contours:
            drawn.append(structure)
    volumes, labels = packed([one.label for one in drawn], map(painter.planes, drawn), slices.shape, progress)
    if not painter.has_placed_any:
        raise ValueError(
            "none of its contours lies on a slice of the series that it references; export the two together"
        )
    return mask_contents(volumes, labels, slices.stack).noting(*painter.notes())
