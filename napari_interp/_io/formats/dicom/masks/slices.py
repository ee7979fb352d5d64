"""Say on which stored slice of a series some points lie, and where on it."""

import numpy as np

from napari_interp._io.formats.dicom.parts import Part
from napari_interp._io.formats.dicom.stack import ROUNDING_MM, plan_stack, unit_axes
from napari_interp._kernels.arrays import Array


class Slices:
    """The slices of a series as they are stored, before any uneven gaps are evened out."""

    def __init__(self, part: Part) -> None:
        if part.problem:
            raise ValueError(f"the series that it was drawn on cannot be read: {part.problem}")
        self.stack = plan_stack(part.images)
        first = part.images[0]
        if first.pixel_mm is None or not (first.pixel_mm > 0).all():
            raise ValueError("the series that it was drawn on gives no pixel size; export that series again")
        self.shape = (len(self.stack.images), *first.shape)
        self._normal, down, along = unit_axes(first)
        self._mm_to_pixels = np.linalg.pinv(np.array([down, along]) * first.pixel_mm[:, None])
        self._origins = np.array([repeats[0].position for repeats in self.stack.images])
        self.heights_mm = self._origins @ self._normal

    def locate(self, points_lps: Array) -> tuple[int, Array] | None:
        """Return the slice that holds all the points, and their fractional rows and columns, or None."""
        heights = points_lps @ self._normal
        index = int(np.abs(self.heights_mm - heights.mean()).argmin())
        if np.abs(heights - self.heights_mm[index]).max() > max(0.1 * self.stack.steps[0], ROUNDING_MM):
            return None
        return index, (points_lps - self._origins[index]) @ self._mm_to_pixels
