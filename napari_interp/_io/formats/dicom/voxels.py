"""Put the images of a stack together as one array of real values, on its even grid."""

import math
from collections.abc import Iterator

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.padding import Padding, is_padding
from napari_interp._core.threads import Progress
from napari_interp._io.contents import Contents
from napari_interp._io.errors import reading
from napari_interp._io.formats.dicom.images import DicomImage
from napari_interp._io.formats.dicom.padding import PaddingSurvey, declared_padding
from napari_interp._io.formats.dicom.pixels import decoder
from napari_interp._io.formats.dicom.stack import Stack
from napari_interp._io.formats.dicom.values import RealValues
from napari_interp._io.formats.planes import check_fits, stacked


class _Planes:
    """A decoder of images into real values, which remembers what they held."""

    def __init__(self, images: list[DicomImage]) -> None:
        self._stored_values = decoder()
        self._any_padding = any(map(declared_padding, images))
        self._unused: dict[str, None] = {}
        self._unmapped = 0
        self.units: set[str | None] = set()
        self.survey = PaddingSurvey()

    def of(self, image: DicomImage) -> Array:
        with reading(image.file.path):
            stored, values, declared = self._stored_values(image), RealValues(image), declared_padding(image)
            real = values.of(stored)
            if self._any_padding:
                self.survey.add(stored, real, declared, values)
            if values.mappings:
                self._unmapped += int((values.unmapped(stored) & ~is_padding(stored, declared)).sum())
            self._unused |= dict.fromkeys(values.unused)
            self.units.add(values.unit)
            return real

    def notes(self) -> Iterator[str]:
        if len(self.units) > 1:
            names = ", ".join(sorted(unit or "none" for unit in self.units))
            yield f"its images differ in unit ({names}), so their values cannot be compared"
        if self._unused:
            yield (
                "only the first usable real-world value mapping is applied, which leaves out "
                + " and ".join(list(self._unused)[:8])
            )
        if self._unmapped:
            yield (
                f"{self._unmapped} of its voxels lie outside the range of its real-world value mapping; they "
                "get the continuation of its line, or the end of its table"
            )


def _blended(low: Array, high: Array, weight: float, padding: Padding | None) -> Array:
    """Blend two slices, but take the nearer one wherever either holds padding."""
    mixed = low * np.float64(1 - weight) + high * np.float64(weight)
    mixed = (mixed if low.dtype.kind == "f" else np.rint(mixed)).astype(low.dtype)
    is_padded = is_padding(low, padding) | is_padding(high, padding)
    return np.where(is_padded, low if weight < 0.5 else high, mixed)


def _even_planes(data: Array, places: Array, padding: Padding | None) -> Iterator[Array]:
    for volume in data:
        for place in places:
            low, high = volume[math.floor(place)], volume[math.ceil(place)]
            yield _blended(low, high, place % 1, padding) if place % 1 else low


def voxels_of(stack: Stack, progress: Progress, *, nearest: bool) -> Contents:
    """Return the real values with their unit and padding. They have a leading axis if positions repeat."""
    images = [image for volume in zip(*stack.images) for image in volume]
    times, plane_shape = len(stack.images[0]), images[0].shape
    even_shape = (times, len(stack.places), *plane_shape)
    narrowest = "u1" if images[0].file.tags.get("BitsAllocated") == 8 else "i2"
    check_fits(even_shape, np.dtype(narrowest))
    planes = _Planes(images)
    data = stacked(map(planes.of, images), (times, len(stack.images), *plane_shape), progress)
    # Whether there is padding is known only once every slice has been seen.
    padding = planes.survey.padding()
    notes = list(planes.notes())
    if not np.array_equal(stack.places, np.arange(len(stack.images))):
        places = np.rint(stack.places) if nearest else stack.places
        stored, data = data, stacked(_even_planes(data, places, padding), even_shape, lambda _: progress(1.0))
        lost = np.setdiff1d(np.delete(stored, places.astype(int), axis=1), data) if nearest else ()
        if len(lost):
            names = ", ".join(f"{value:g}" for value in lost[:8])
            notes.append(f"{len(lost)} of its labels lie only on slices that the even grid skips: {names}")
    unit = next(iter(planes.units)) if len(planes.units) == 1 else None
    contents = stack.placed(data if times > 1 else data[0]).described(unit=unit, padding=padding)
    return contents.as_image().noting(*notes)
