"""Place the planes of a mask on the slices of a series, and then on that series' even grid."""

import math

import numpy as np
from scipy import ndimage

from napari_interp._core.arrays import Array
from napari_interp._io.formats.dicom.masks.packing import Planes
from napari_interp._io.formats.dicom.parts import Part
from napari_interp._io.formats.dicom.stack import ROUNDING_MM, plan_stack, unit_axes

MOVED = "where it lies between the slices of the result and would be lost, the nearest slice takes"
"""The start of a note that names segments."""


class SeriesSlices:
    """The slices of a series as they are stored. A height is a distance in mm along their normal."""

    def __init__(self, part: Part) -> None:
        if part.problem:
            raise ValueError(f"the series that it was drawn on cannot be read: {part.problem}")
        self.stack, self.images = plan_stack(part.images), part.images
        self.first = first = self.stack.images[0][0]
        if first.pixel_mm is None or not (first.pixel_mm > 0).all():
            raise ValueError("the series that it was drawn on gives no pixel size; export that series again")
        self.step_mm = self.stack.steps[0]
        self.normal, down, along = unit_axes(first)
        self.pixels_to_mm = np.array([down, along]) * first.pixel_mm[:, None]
        self._mm_to_pixels = np.linalg.pinv(self.pixels_to_mm)
        self.origins = np.array([repeats[0].position for repeats in self.stack.images])
        self.heights = self.origins @ self.normal
        self.index_by_uid = {
            image.file.instance_uid: index
            for index, repeats in enumerate(self.stack.images)
            for image in repeats
            if image.file.frame_count == 1 and image.file.instance_uid
        }
        self.widths_mm = self._widths()
        self._grid_heights = self.heights[0] + self.step_mm * np.arange(len(self.stack.places))
        self._is_covered = [self.slice_at(height) is not None for height in self._grid_heights]

    def _widths(self) -> Array:
        """Return the depth that each slice stands for. The larger gap beside it may be a missing slice."""
        gaps = np.pad(np.diff(self.heights), 1, "reflect") if len(self.heights) > 1 else np.zeros(2)
        thicknesses = [repeats[0].thickness_mm for repeats in self.stack.images]
        return np.fmax(np.minimum(gaps[:-1], gaps[1:]), thicknesses).clip(min=self.step_mm)

    def slice_at(self, height: float) -> int | None:
        """Return the nearest of the stored slices that this height lies within, or None."""
        distances = np.abs(self.heights - height)
        distances[distances > self.widths_mm / 2 + min(ROUNDING_MM, 0.1 * self.step_mm)] = np.inf
        return int(distances.argmin()) if np.isfinite(distances).any() else None

    def _grid_index(self, height: float) -> int:
        return int(np.abs(self._grid_heights - height).argmin())

    def _centre(self, height: float) -> float:
        """Return the height of the slice that holds a plane. Where none is stored, the grid supplies one."""
        index = self.slice_at(height)
        return float(self._grid_heights[self._grid_index(height)] if index is None else self.heights[index])

    def is_centred(self, height: float) -> bool:
        return abs(height - self._centre(height)) <= max(0.1 * self.step_mm, ROUNDING_MM)

    def locate(self, points_lps: Array, image_uid: str = "") -> tuple[float, Array] | None:
        """Return the height of some points and their fractional rows and columns, if one slice holds them.

        Points halfway between two slices go to the image that they name, or else to the lower.
        """
        heights = points_lps @ self.normal
        height, nudge = float(heights.mean()), min(0.02, 0.05 * self.step_mm)
        height += nudge if self.heights[self.index_by_uid.get(image_uid, 0)] > height else -nudge
        is_within = self.heights[0] < height < self.heights[-1] or self.slice_at(height) is not None
        if not is_within or np.ptp(heights) > self.step_mm:
            return None
        centre = self._centre(height)
        origin = [np.interp(centre, self.heights, coordinates) for coordinates in self.origins.T]
        return height, (points_lps - origin) @ self._mm_to_pixels

    def _nearest_planes(self, planes: dict[float, Array]) -> Planes:
        """Give each slice of the even grid the plane that stands for it."""
        offsets = {height: abs(height - self._centre(height)) for height in planes}
        is_finer = len(set(map(self._centre, planes))) < len(planes)
        # A plane of a finer mask stands only for the depth between it and the next.
        reach = np.median(np.diff(sorted(planes))) / 2 + ROUNDING_MM if is_finer else np.inf
        stored: Planes = {}
        even: Planes = {}
        for height in sorted(planes, key=lambda height: offsets[height]):
            if (index := self.slice_at(height)) is None:
                even.setdefault(self._grid_index(height), planes[height])
            elif offsets[height] <= reach:
                stored.setdefault(index, planes[height])
        for index, place in enumerate(self.stack.places):
            # A segment is continued into a gap in the series only if it goes on at the other side.
            is_bridged = math.floor(place) in stored and math.ceil(place) in stored
            if round(place) in stored and (self._is_covered[index] or is_bridged):
                even.setdefault(index, stored[round(place)])
        return even

    def evened(self, planes: dict[float, Array]) -> tuple[Planes, bool]:
        """Put a segment's planes, by height, on the even grid, and say whether any piece had to be moved.

        The grid may pass a plane by. A piece of it that touches nothing on either side is then moved to the
        nearest slice, as it would otherwise vanish.
        """
        even, has_moved = self._nearest_planes(planes), False
        used = {id(plane) for plane in even.values()}
        for height, plane in planes.items():
            if id(plane) in used:
                continue
            above = int(np.searchsorted(self._grid_heights, height))
            beside = even.get(above - 1, False) | even.get(above, False)
            pieces = ndimage.label(plane)[0]
            lost = plane & ~np.isin(pieces, pieces[plane & beside])
            if lost.any():
                index, has_moved = self._grid_index(height), True
                even[index] = lost | even.get(index, False)
        return even, has_moved
