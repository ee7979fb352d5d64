"""Turn stored values into real ones, by a real-world value mapping, a lookup table or a rescaling.

Their unit is taken from codes only, as free text may name the patient.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydicom.pixels.processing import apply_modality_lut

from napari_interp._core.arrays import Array
from napari_interp._io.formats.dicom.images import RESCALE_GROUP, DicomImage, first_listed, listed
from napari_interp._io.formats.planes import rescaled

_DOSE_UNITS = {"GY": "Gy", "RELATIVE": "relative"}
_PET_UNITS = {
    "BQML": "Bq/ml",
    "CNTS": "counts",
    "CPS": "counts/s",
    "PROPCNTS": "proportional to counts",
    "PROPCPS": "proportional to counts/s",
    "GML": "g/ml",
    "CM2": "cm2",
    "CM2ML": "cm2/ml",
    "1CM": "1/cm",
    "PCNT": "%",
    "MGMINML": "mg/min/ml",
    "UMOLMINML": "umol/min/ml",
    "UMOLML": "umol/ml",
    "MLMING": "ml/min/g",
    "MLMINML": "ml/min/ml",
    "MLG": "ml/g",
    "MLML": "ml/ml",
    "STDDEV": "standard deviations",
}
_RESCALE_TYPES = {
    "HU": "HU",
    "HU_MOD": "modified HU",
    "MGML": "mg/ml",
    "PCT": "%",
    "Z_EFF": "effective Z",
    "ED": "1e23 electrons/ml",
    "EDW": "relative electron density",
    "MS": "ms",
    "CM/SEC": "cm/s",
    "MILLIRADIALS": "mrad",
    "MM^2/S": "mm2/s",
}


def _coded_unit(codes: Any) -> str | None:
    """Return the unit that a Measurement Units Code Sequence gives in UCUM."""
    if not codes or (codes[0].get("CodingSchemeDesignator") or "UCUM") != "UCUM":
        return None
    code = str(codes[0].get("CodeValue") or codes[0].get("LongCodeValue") or "")
    code = code.replace("[hnsf'U]", "HU").replace("{counts}", "counts")
    suv = re.search(r"\{(SUV(bw|lbm|bsa|ibw))", code)
    # UCUM allows any remark in braces.
    bare = re.sub(r"\{.*?\}", "", code)
    if bare == "1" or not re.fullmatch(r"[A-Za-z0-9%/.*+()\[\]-]{1,24}", bare):
        return None
    return f"{bare} ({suv[1]})" if suv else bare


def _rescaled_unit(image: DicomImage) -> str | None:
    """Return the unit of the values that the rescaling, the dose scaling or the lookup table gives."""
    tags = image.file.tags
    if unit := _DOSE_UNITS.get(str(tags.get("DoseUnits"))) or _PET_UNITS.get(str(tags.get("Units"))):
        return unit
    tables = tags.get("ModalityLUTSequence")
    stated = tables[0].get("ModalityLUTType") if tables else image.value(RESCALE_GROUP, "RescaleType")
    if not stated and image.file.modality == "CT" and not image.file.is_localiser:
        return "HU"
    return "HU" if str(stated).upper().startswith("HOUNS") else _RESCALE_TYPES.get(str(stated).upper())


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
    bits = int.from_bytes(value[:2], "little") if isinstance(value, bytes) else int(value) % 2**16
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
    unit = _coded_unit(item.get("MeasurementUnitsCodeSequence"))
    if (table := listed(item.get("RealWorldValueLUTData"))) and math.isfinite(first):
        return _Mapping(first, min(last, first + len(table) - 1), [], table, unit)
    slope = first_listed(item.get("RealWorldValueSlope"))
    line = [slope, first_listed(item.get("RealWorldValueIntercept"))]
    return _Mapping(first, last, line, [], unit) if slope and np.isfinite(line).all() else None


class RealValues:
    """What the stored values of one image stand for.

    The first usable mapping applies, with any others that continue it over other stored values.
    """

    def __init__(self, image: DicomImage) -> None:
        keyword = "RealWorldValueMappingSequence"
        self._image = image
        self.mappings: list[_Mapping] = []
        self.unused: list[str] = []
        """A few words on each mapping that is not applied."""
        for item in image.group(keyword) or image.file.tags.get(keyword) or ():
            if (new := _mapping(item, image)) is None:
                self.unused.append("one with no slope or table")
            elif all(map(new.continues, self.mappings)):
                self.mappings.append(new)
            else:
                self.unused.append(f"one to {new.unit or 'no known unit'}")
        self.mappings.sort(key=lambda mapping: mapping.first)

    @property
    def unit(self) -> str | None:
        return self.mappings[0].unit if self.mappings else _rescaled_unit(self._image)

    def unmapped(self, stored: Array) -> Array:
        """Mark the stored values that lie outside the range of every mapping."""
        outside = np.ones(stored.shape, bool)
        for mapping in self.mappings:
            outside &= (stored < mapping.first) | (stored > mapping.last)
        return outside

    def of(self, stored: Array) -> Array:
        if not self.mappings:
            return self._rescaled(stored)
        real = self.mappings[0](stored)
        for mapping in self.mappings[1:]:
            real = np.where(stored >= mapping.first, mapping(stored), real)
        return real

    def _rescaled(self, stored: Array) -> Array:
        image, tags = self._image, self._image.file.tags
        if tags.get("ModalityLUTSequence"):
            # pydicom works out the index in the type that it is given, where it can overflow.
            return apply_modality_lut(stored.astype(np.int64), tags)
        slope = float(tags.get("DoseGridScaling") or image.rescale_slope)
        return rescaled(stored, slope, image.number(RESCALE_GROUP, "RescaleIntercept", 0))
