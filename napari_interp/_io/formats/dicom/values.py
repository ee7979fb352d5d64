"""Turn stored values into real ones, by a real-world value mapping, a lookup table or a rescaling."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydicom.pixels.processing import apply_modality_lut

from napari_interp._core.arrays import Array
from napari_interp._io.formats.dicom.images import DicomImage, listed
from napari_interp._io.formats.dicom.units import RESCALE_GROUP, coded_unit, rescaled_unit
from napari_interp._io.formats.planes import rescaled


@dataclass(frozen=True, eq=False)
class _Mapping:
    """A line or a table that gives the real values of the stored ones from `first` to `last`."""

    first: float
    last: float
    line: list[float]
    table: list[float]
    unit: str | None

    def continues(self, other: "_Mapping") -> bool:
        return self.unit == other.unit and (self.first > other.last or self.last < other.first)

    def __call__(self, stored: Array) -> Array:
        if self.line:
            return rescaled(stored, *self.line)
        index = np.clip(stored.astype(np.int64) - int(self.first), 0, len(self.table) - 1)
        return np.array(self.table, np.float32)[index]


def pixel_value(value: Any, image: DicomImage) -> int:
    """Return a tag's 16 bits with the signedness of the pixels, whichever they were saved with."""
    bits = (int.from_bytes(value[:2], "little") if isinstance(value, bytes) else int(value)) % 2**16
    return bits - 2**16 if image.file.tags.get("PixelRepresentation") == 1 and bits >= 2**15 else bits


def _mapped_end(item: Any, end: str, image: DicomImage, default: float) -> float:
    if precise := listed(item.get(f"DoubleFloatRealWorldValue{end}ValueMapped")):
        return precise[0]
    value = item.get(f"RealWorldValue{end}ValueMapped")
    return default if value is None else pixel_value(value, image)


def _mapping(item: Any, image: DicomImage) -> _Mapping | None:
    """Return an item of a Real World Value Mapping Sequence, or None if it gives no values."""
    first, last = _mapped_end(item, "First", image, -math.inf), _mapped_end(item, "Last", image, math.inf)
    # A last value of 65535 for signed pixels means all of them.
    last = math.inf if last < first else last
    unit = coded_unit(item.get("MeasurementUnitsCodeSequence"))
    if (table := listed(item.get("RealWorldValueLUTData"))) and math.isfinite(first):
        return _Mapping(first, min(last, first + len(table) - 1), [], table, unit)
    line = (listed(item.get("RealWorldValueSlope")) or [0.0])[:1]
    line += (listed(item.get("RealWorldValueIntercept")) or [0.0])[:1]
    return _Mapping(first, last, line, [], unit) if line[0] and np.isfinite(line).all() else None


class RealValues:
    """What the stored values of one image stand for.

    The first usable mapping applies, with any others that continue it over other stored values.
    """

    def __init__(self, image: DicomImage) -> None:
        keyword = "RealWorldValueMappingSequence"
        self._image = image
        self._pieces: list[_Mapping] = []
        self.unused: list[str] = []
        """A few words on each mapping that is not applied."""
        for item in image.group(keyword) or image.file.tags.get(keyword) or ():
            if (new := _mapping(item, image)) is None:
                self.unused.append("one with no slope or table")
            elif all(map(new.continues, self._pieces)):
                self._pieces.append(new)
            else:
                self.unused.append(f"one to {new.unit or 'no known unit'}")
        self._pieces.sort(key=lambda piece: piece.first)

    @property
    def unit(self) -> str | None:
        return self._pieces[0].unit if self._pieces else rescaled_unit(self._image)

    @property
    def is_mapped(self) -> bool:
        return bool(self._pieces)

    def unmapped(self, stored: Array) -> Array:
        """Mark the stored values that lie outside the range of every mapping."""
        outside = np.ones(stored.shape, bool)
        for piece in self._pieces:
            outside &= (stored < piece.first) | (stored > piece.last)
        return outside

    def of(self, stored: Array) -> Array:
        if not self._pieces:
            return self._rescaled(stored)
        real = self._pieces[0](stored)
        for piece in self._pieces[1:]:
            real = np.where(stored >= piece.first, piece(stored), real)
        return real

    def _rescaled(self, stored: Array) -> Array:
        image, tags = self._image, self._image.file.tags
        if tags.get("ModalityLUTSequence"):
            # pydicom works out the index in the type that it is given, where it can overflow.
            return apply_modality_lut(stored.astype(np.int64), tags)
        slope = float(tags.get("DoseGridScaling") or image.number(RESCALE_GROUP, "RescaleSlope", 1))
        return rescaled(stored, slope, image.number(RESCALE_GROUP, "RescaleIntercept", 0))
