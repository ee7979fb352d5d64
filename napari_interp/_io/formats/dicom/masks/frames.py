"""Place the frames of a segmentation object: on the pixels of its series, or on a grid of their own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._io.formats.dicom.headers import DicomFile
from napari_interp._io.formats.dicom.images import DicomImage, images_of, listed
from napari_interp._io.formats.dicom.masks.packing import Planes
from napari_interp._io.formats.dicom.masks.reference import items_at, referenced_slices
from napari_interp._io.formats.dicom.masks.slices import SeriesSlices
from napari_interp._io.formats.dicom.parts import parallel_groups
from napari_interp._io.formats.dicom.stack import (
    ROUNDING_MM,
    by_position,
    is_even_stack,
    plan_sparse_stack,
    unit_axes,
)

Segment = dict[DicomImage, Array]
"""The pixels of one segment, as a bool array for each of its frames."""


@dataclass(frozen=True, eq=False)
class _Place:
    """Where a frame lies in a series: its height, and the matrix from (row, column, 1) to the series' own."""

    height: float
    to_pixels: Array


def _source(file: DicomFile, groups: Any, images: dict[tuple[str, int], DicomImage]) -> DicomImage | None:
    """Return the image that the frame with these functional groups was derived from, pixel for pixel."""
    named = items_at(groups, "DerivationImageSequence", "SourceImageSequence")
    if len(named) != 1 or named[0].get("SpatialLocationsPreserved") in ("NO", "REORIENTED_ONLY"):
        return None
    number, *others = listed(named[0].get("ReferencedFrameNumber")) or [1]
    image = images.get((str(named[0].get("ReferencedSOPInstanceUID")), int(number) - 1))
    return image if image and not others and image.shape == (file.tags.Rows, file.tags.Columns) else None


def _frames(file: DicomFile, slices: SeriesSlices | None) -> list[DicomImage]:
    """Return a file's frames. One that lacks a place or a pixel size takes those of its source image."""
    frames = {image.frame: image for image in images_of(file)}
    sources = {(image.file.instance_uid, image.frame): image for image in slices.images} if slices else {}
    for frame, groups in enumerate(items_at(file.tags, "PerFrameFunctionalGroupsSequence")):
        own = frames.get(frame)
        if (own is None or own.pixel_mm is None) and (source := _source(file, groups, sources)):
            placed = own or source
            frames[frame] = DicomImage(file, frame, placed.position, placed.cosines, source.pixel_mm)
    if not np.isfinite([image.position for image in frames.values()]).all():
        raise ValueError("the position of a frame holds NaN or infinity; export it again")
    return list(frames.values())


def _is_coarser(frames: Sequence[DicomImage], slices: SeriesSlices) -> bool:
    """Say whether frames stand for the slices between them too, as they may on every second slice."""
    depth = frames[0].stated_gap_mm
    if not depth:
        heights = [repeats[0].position @ slices.normal for repeats in by_position(frames)]
        depth = min([frames[0].thickness_mm, *np.abs(np.diff(heights))])
        # The series' own thickness says nothing of the mask, as its slices may overlap.
        if depth <= slices.widths_mm.max() + ROUNDING_MM:
            return False
    widest_gap = np.diff(slices.heights).max(initial=slices.step_mm)
    return bool(depth > 1.5 * min(slices.widths_mm.max(), widest_gap))


def _places(frames: Sequence[DicomImage], slices: SeriesSlices) -> dict[DicomImage, _Place]:
    """Return where each frame lies in a series, or nothing unless each stands for just one of its slices."""
    if not frames or _is_coarser(frames, slices):
        return {}
    places = {}
    for frame in frames:
        if frame.pixel_mm is None:
            return {}
        corners = np.eye(3, 2) * frame.shape * frame.pixel_mm  # Bottom left, top right and top left.
        points = frame.position + corners @ np.array(unit_axes(frame)[1:])
        place = slices.locate(points)
        if place is None or not all(map(slices.is_centred, points @ slices.normal)):
            return {}
        height, pixels = place
        steps = (pixels[:2] - pixels[2]) / np.array(frame.shape)[:, None]
        places[frame] = _Place(height, np.vstack([steps, pixels[2]]))
    return places


def _on_pixels(places: dict[DicomImage, _Place], slices: SeriesSlices) -> bool:
    """Say whether every frame is some of the series' pixels, be it cropped, flipped or transposed."""
    for frame, place in places.items():
        whole = np.rint(place.to_pixels)
        corners = np.array([(0, 0, 1), (frame.shape[0] - 1, frame.shape[1] - 1, 1)])
        ends = corners @ whole
        is_same_size = (np.abs(whole[:2]).sum(axis=1) == 1).all()
        is_inside = ((ends >= 0) & (ends < slices.first.shape)).all()
        if not (is_same_size and is_inside and np.abs(corners @ place.to_pixels - ends).max() <= 0.1):
            return False
    return bool(places)


class FrameLayout:
    """The grid of a segmentation object, and where its `frames` lie on it."""

    def __init__(self, file: DicomFile, known: Sequence[DicomFile], progress: Progress) -> None:
        def fit(slices: SeriesSlices) -> int:
            return int(_on_pixels(_places(_frames(file, slices), slices), slices))

        slices = None
        # The frames say where they lie, so a series that cannot be read is no worse than one that is missing.
        with suppress(ValueError, OSError):
            slices = referenced_slices(file, known, fit, progress)
        self.frames = _frames(file, slices)
        if len(self.frames) != file.frame_count or len(parallel_groups(self.frames)) > 1:
            raise ValueError(
                "its frames are not parallel slices with a place in the patient, as when it was drawn on a "
                "radiograph or a slide; put its series beside it, or read it with highdicom"
            )
        self._places = _places(self.frames, slices) if slices else {}
        self._slices = slices if slices and _on_pixels(self._places, slices) else None
        if self._slices:
            self.stack, self.plane_shape = self._slices.stack, self._slices.first.shape
        else:
            series_step = 0.0
            if slices and self._places and is_even_stack(slices.stack.images):
                series_step = slices.step_mm
            self.stack, self.plane_shape = (
                plan_sparse_stack(self.frames, series_step),
                self.frames[0].shape,
            )
        self._indices = {image: at for at, images in enumerate(self.stack.images) for image in images}

    def _pasted(self, inside: Array, place: _Place) -> Array:
        """Return a frame's pixels as a whole slice of the series."""
        whole = np.rint(place.to_pixels).astype(int)
        if inside.shape == self.plane_shape and np.array_equal(whole, np.eye(3, 2)):
            return inside
        plane = np.zeros(self.plane_shape, bool)
        plane[tuple((np.argwhere(inside) @ whole[:2] + whole[2]).T)] = True
        return plane

    def planes(self, segment: Segment) -> tuple[Planes, bool]:
        """Put a segment on the grid, and say whether any piece of it had to be moved."""
        if self._slices is None:
            return {self._indices[frame]: inside for frame, inside in segment.items()}, False
        places = self._places
        pasted = {places[frame].height: self._pasted(segment[frame], places[frame]) for frame in segment}
        return self._slices.evened(pasted)
