"""Decide whether the padding that a series declares can be told from its real values."""

import math
from dataclasses import dataclass

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.padding import Padding, is_padding
from napari_interp._io.formats.dicom.images import DicomImage, listed
from napari_interp._io.formats.dicom.values import RealValues, pixel_value


def _stored_value(value: int | bytes, image: DicomImage) -> int:
    number, tags = pixel_value(value, image), image.file.tags
    bits = int(tags.get("BitsStored") or 16)
    lacks_its_sign = tags.get("PixelRepresentation") == 1 and 2 ** (bits - 1) <= number < 2**bits
    return number - 2**bits if lacks_its_sign else number


def declared_padding(image: DicomImage) -> Padding | None:
    """Return the range of stored values that the tags call padding."""
    tags = image.file.tags
    for form in ("Float", "DoubleFloat"):
        if ends := listed(tags.get(f"{form}PixelPaddingValue")):
            ends += listed(tags.get(f"{form}PixelPaddingRangeLimit"))
            return (min(ends), max(ends)) if np.isfinite(ends).all() else None
    given = [tags.get("PixelPaddingValue"), tags.get("PixelPaddingRangeLimit")]
    if not isinstance(given[0], int | bytes):
        return None
    ends = [_stored_value(value, image) for value in given if isinstance(value, int | bytes)]
    return min(ends), max(ends)


@dataclass
class _Extremes:
    """The lowest and the highest of the values seen so far."""

    low: float = math.inf
    high: float = -math.inf

    def include(self, values: Array) -> None:
        if values.size:
            self.low = min(self.low, float(np.fmin.reduce(values, axis=None)))
            self.high = max(self.high, float(np.fmax.reduce(values, axis=None)))

    def gap_to(self, other: "_Extremes") -> float:
        """Return the distance between two ranges: 0 or less if they meet, and infinite if one is empty."""
        return max(self.low - other.high, other.low - self.high)


class PaddingSurvey:
    """The ranges of the padding and of the other voxels, gathered plane by plane."""

    def __init__(self) -> None:
        self._padding, self._rest = _Extremes(), _Extremes()
        self._stored_padding, self._stored_rest = _Extremes(), _Extremes()
        self._stored_step = 1

    def add(self, stored: Array, real: Array, declared: Padding | None, values: RealValues) -> None:
        padded = is_padding(stored, declared)
        self._rest.include(real[~padded])
        self._stored_rest.include(stored[~padded])
        if declared is None or not padded.any():
            return
        ends = np.array(declared, np.float64)
        if stored.dtype.kind == "f":
            self._stored_step = 0
        else:
            ends = ends.clip(np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max)
        self._padding.include(values.of(ends.astype(stored.dtype)))
        self._padding.include(real[padded])
        self._stored_padding.include(stored[padded])

    def padding(self) -> Padding | None:
        """Return the padding in real values, if some voxels hold it and it lies clear of all the others."""
        is_clear = 0 < self._padding.gap_to(self._rest) < math.inf
        # A value next to the real ones is just the image's floor, as 0 is in MR.
        is_floor = 0 <= self._stored_padding.gap_to(self._stored_rest) <= self._stored_step
        return (self._padding.low, self._padding.high) if is_clear and not is_floor else None
