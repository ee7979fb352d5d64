"""Recognise DICOM files without loading pydicom."""

import re
from pathlib import Path

_MASK_CLASSES = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(66\.[47]|481\.3)(?![\d.])")


def looks_like_dicom_mask(path: Path) -> bool:
    """Look among a DICOM file's first tags for the class of a segmentation or of a structure set."""
    with path.open("rb") as file:
        return bool(_MASK_CLASSES.search(file.read(256)))


def looks_like_dicom(path: Path) -> bool:
    """Look for the mark after the preamble or, as old files have none, an early tag of group 2 or 8."""
    with path.open("rb") as file:
        start = file.read(132)
    if start[128:] == b"DICM":
        return True
    group, element = (int.from_bytes(start[at : at + 2], "little") for at in (0, 2))
    return len(start) == 132 and group in (2, 8) and element < 0x20 and b"1.2." in start
