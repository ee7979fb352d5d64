"""Name the unit of an image's values. Only codes are used, as free text may name the patient."""

import re
from typing import Any

from napari_interp._io.formats.dicom.images import DicomImage

RESCALE_GROUP = "PixelValueTransformationSequence"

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


def coded_unit(codes: Any) -> str | None:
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


def rescaled_unit(image: DicomImage) -> str | None:
    """Return the unit of the values that the rescaling, the dose scaling or the lookup table gives."""
    tags = image.file.tags
    if unit := _DOSE_UNITS.get(str(tags.get("DoseUnits"))) or _PET_UNITS.get(str(tags.get("Units"))):
        return unit
    tables = tags.get("ModalityLUTSequence")
    stated = tables[0].get("ModalityLUTType") if tables else image.value(RESCALE_GROUP, "RescaleType")
    if not stated and image.file.modality == "CT" and not image.file.is_localiser:
        return "HU"
    return "HU" if str(stated).upper().startswith("HOUNS") else _RESCALE_TYPES.get(str(stated).upper())
