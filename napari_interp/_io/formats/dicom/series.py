"""What the rest of the package needs to know about DICOM without loading pydicom."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from napari_interp._io.errors import ChoiceError

Role = Literal["volume", "mask", "other"]
"""What a series holds, in the order in which a user is offered them."""


@dataclass(frozen=True)
class Series:
    """A summary of one DICOM series, or of one dose, acquisition or mask in it, to choose it by.

    It has no description, as that may name the patient.
    """

    uid: str
    number: int | None
    modality: str
    size: str
    """The shape and the spacing of a volume, or else a count of the images or the segments."""
    role: Role
    key: str
    """What to pass as `series=`: the number, or the UID where several series share the number.

    The name of a dose or an acquisition follows a slash, as in "3/acquisition2". A mask is "mask1".
    """
    detail: str = ""

    def __str__(self) -> str:
        facts = ", ".join(filter(None, (self.modality, self.detail, self.size)))
        if self.key.partition("/")[0] != self.uid:
            return f"{self.key}: {facts}"
        # A UID would fill a narrow list, so it comes last.
        number = "" if self.number is None else f", number {self.number}"
        return f"{facts}{number}: {self.key}"


def in_offered_order(series: Iterable[Series]) -> list[Series]:
    roles = get_args(Role)
    return sorted(series, key=lambda one: (roles.index(one.role), one.number is None, one.number, one.key))


class SeveralSeriesError(ChoiceError):
    """The folder holds several series, and one must be chosen from `series`."""

    def __init__(self, path: Path, series: Sequence[Series]) -> None:
        self.path, self.series = path, list(series)
        choices = {one.key: str(one) for one in series}
        listed = "; ".join(choices.values())
        message = f"{path}: it holds {len(series)} DICOM series; choose one as the series: {listed}"
        super().__init__(message, choices)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.series)


def looks_like_dicom_mask(path: Path) -> bool:
    """Look among a DICOM file's first tags for the class of a segmentation or of a structure set."""
    with path.open("rb") as file:
        return bool(
            re.search(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(66\.[47]|481\.3)(?![\d.])", file.read(256))
        )


def looks_like_dicom(path: Path) -> bool:
    """Look for the mark after the preamble or, as old files have none, a first tag of group 2 or 8."""
    with path.open("rb") as file:
        start = file.read(132)
    bare = start[:2] in (b"\x02\x00", b"\x08\x00") and len(start) == 132 and start[2] < 0x20 and not start[3]
    return start[128:] == b"DICM" or (bare and b"1.2." in start)
