"""Turn the contours of an RT structure set into segments on the series that they were drawn on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._io.contents import Contents
from napari_interp._io.formats.dicom.headers import DicomFile
from napari_interp._io.formats.dicom.masks import rt_utils
from napari_interp._io.formats.dicom.masks.contours import Contour, Structure, structures_of
from napari_interp._io.formats.dicom.masks.filling import filled, united
from napari_interp._io.formats.dicom.masks.packing import Planes, Remarks, packed
from napari_interp._io.formats.dicom.masks.reference import Reference, items_at, referenced_slices, uids_in
from napari_interp._io.formats.dicom.masks.slices import MOVED, SeriesSlices

_Outlines = dict[float, list[Array]]
"""The rows and columns of contours, by the height of their plane."""


def _in_frame(file: DicomFile, structures: Sequence[Structure], slices: SeriesSlices) -> list[Structure]:
    """Return the structures whose positions are in the series' frame of reference."""
    frames = items_at(file.tags, "ReferencedFrameOfReferenceSequence")
    used = {structure.frame_of_reference for structure in structures} - {""}
    # Some anonymisers break these UIDs, so they count only where they tell the structures apart.
    if len(used) <= 1 and len(frames) <= 1:
        return list(structures)
    own = {"", slices.first.file.frame_of_reference}
    for frame in frames:
        series = items_at(frame, "RTReferencedStudySequence", "RTReferencedSeriesSequence")
        if slices.first.file.series_uid in uids_in(series, "SeriesInstanceUID"):
            own |= uids_in([frame], "FrameOfReferenceUID")
    return [
        structure
        for structure in structures
        if structure.frame_of_reference in own
        or any(contour.image_uid in slices.index_by_uid for contour in structure.contours)
    ]


def _outlines(contours: Sequence[Contour], slices: SeriesSlices) -> _Outlines:
    """Gather the contours that share a plane, leaving out those that lie within no slice."""
    places = filter(None, (slices.locate(contour.points, contour.image_uid) for contour in contours))
    outlines: _Outlines = {}
    plane = -np.inf
    for height, pixels in sorted(places, key=lambda place: place[0]):
        if height - plane > min(0.2, 0.25 * slices.step_mm):
            plane = height
        outlines.setdefault(plane, []).append(pixels)
    return outlines


def _slice_indices(outlines: _Outlines, slices: SeriesSlices) -> list[int]:
    return [index for index in map(slices.slice_at, outlines) if index is not None]


def _skips_slices(indices: Sequence[int]) -> bool:
    """Say whether three or more planes, on these slices, leave out equally many between each two."""
    gaps = np.diff(indices)
    return len(gaps) >= 2 and bool(gaps.min() == gaps.max() > 1)


def _fit(file: DicomFile, structures: Sequence[Structure], slices: SeriesSlices) -> int:
    """Count the planes of contours within the slices, and twice those on their centres.

    Planes that are finer or coarser than the slices were drawn on some other series.
    """
    contours = [replace(contour) for one in _in_frame(file, structures, slices) for contour in one.contours]
    if rt_utils.wrote(file):
        rt_utils.mend_positions(contours, slices)
    outlines = _outlines(contours, slices)
    indices = _slice_indices(outlines, slices)
    if len(set(indices)) < len(indices) or _skips_slices(indices):
        return 0
    return len(indices) + sum(map(slices.is_centred, outlines))


def _planes(structure: Structure, slices: SeriesSlices, is_traced: bool, remarks: Remarks) -> Planes:
    label, shape = structure.label, slices.first.shape
    outlines = _outlines(structure.contours, slices)
    placed = [pixels for plane in outlines.values() for pixels in plane]
    if len(placed) < len(structure.contours):
        remarks.add("contours that lie on no slice of the series are left out of", label)
    if any((pixels < -1).any() or (pixels > shape).any() for pixels in placed):
        remarks.add("what lies beyond the edge of the images is cut from", label)
    if _skips_slices(_slice_indices(outlines, slices)) and not is_traced:
        remarks.add("contours skip slices at a regular interval, and those stay empty in", label)
    fill = filled if any(contour.is_xor for contour in structure.contours) else united
    if is_traced:
        fill = rt_utils.filled_with_rims
    planes = {}
    for height, plane in outlines.items():
        unique = {pixels.tobytes(): pixels for pixels in plane}  # A contour stored twice would cancel itself.
        planes[height] = fill(list(unique.values()), shape)
    if planes and not any(plane.any() for plane in planes.values()):
        remarks.add("no voxel's centre lies inside", label)
    even, has_moved = slices.evened(planes)
    if has_moved:
        remarks.add(MOVED, label)
    return even


def read(file: DicomFile, known: Sequence[DicomFile], progress: Progress) -> Contents:
    structures, reference, remarks = structures_of(file), Reference(file), Remarks()
    if not any(structure.contours for structure in structures):
        raise ValueError("it is an RT structure set with no closed contours, so it gives no mask")
    slices = referenced_slices(file, known, lambda slices: _fit(file, structures, slices), progress)
    if slices is None:
        uid = f" ({min(reference.series)})" if reference.series else ""
        raise ValueError(
            f"it is an RT structure set, and the series that it was drawn on{uid} is not in its folder or a "
            "neighbouring one; put that series beside it"
        )
    own = _in_frame(file, structures, slices)
    for structure in structures:
        if structure.has_open_contours:
            remarks.add("points and open contours enclose nothing, and are left out of", structure.label)
        if structure.contours and structure not in own:
            remarks.add("contours in another frame of reference are left out of", structure.label)
    drawn = [structure for structure in own if structure.contours]
    if not drawn:
        raise ValueError(
            "its contours lie in another frame of reference than the series that is found; put the series "
            "that they were drawn on beside it"
        )
    contours = [contour for structure in drawn for contour in structure.contours]
    if is_traced := rt_utils.wrote(file):
        rt_utils.mend_positions(contours, slices)
    if not any(slices.locate(contour.points) for contour in contours):
        raise ValueError(
            "none of its contours lies on a slice of the series that it references; export the two together"
        )
    segments = (_planes(structure, slices, is_traced, remarks) for structure in drawn)
    contents = packed([one.label for one in drawn], segments, slices.stack, slices.first.shape, progress)
    if not (reference.names_nothing or any(reference.names(image.file) for image in slices.images)):
        contents = contents.noting(
            f"the series that it names is not found, so it has the grid of {slices.first.file.series_name}, "
            "which shares its coordinates and its slices"
        )
    return contents.noting(*remarks.notes())
