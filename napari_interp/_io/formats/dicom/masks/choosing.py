"""Name the masks of a folder for a user who must choose one."""

from collections.abc import Iterable
from contextlib import suppress

from napari_interp._io.errors import reading
from napari_interp._io.formats.dicom.headers import DicomFile, Groups
from napari_interp._io.formats.dicom.masks.reference import Reference
from napari_interp._io.formats.dicom.parts import Part, identity
from napari_interp._io.formats.dicom.series import Series

Masks = dict[str, DicomFile]
"""Each mask by what a user passes as `series=`."""


def masks_among(files: Iterable[DicomFile]) -> Masks:
    """Masks get keys of their own, because their series numbers often repeat that of the scan."""
    unique = {identity(file): file for file in files if file.is_mask}
    ordered = sorted(unique.values(), key=lambda file: (file.series_number or 0, identity(file)))
    return {f"mask{place}": file for place, file in enumerate(ordered, 1)}


def is_drawn_on(mask: DicomFile, part: Part, groups: Groups) -> bool:
    """Say whether a mask names this part, or shares its space and names nothing else in the folder.

    A damaged mask is drawn on nothing, so that it cannot keep the scan from being read.
    """
    with suppress(ValueError, OSError), reading(mask.path):
        reference = Reference(mask)
        if any(map(reference.names, part.files)):
            return True
        names_another = any(reference.names(file) for files in groups.values() for file in files)
        return not names_another and any(map(reference.shares_space_with, part.files))
    return False


def mask_summary(key: str, mask: DicomFile) -> Series:
    size = "damaged"
    with suppress(ValueError, OSError), reading(mask.path):
        count = len(mask.tags.get("SegmentSequence") or mask.tags.get("StructureSetROISequence") or ())
        size = "1 segment" if count == 1 else f"{count} segments"
    number = "" if mask.series_number is None else f"series {mask.series_number}"
    return Series(mask.series_uid, mask.series_number, mask.modality, size, "mask", key, number)
