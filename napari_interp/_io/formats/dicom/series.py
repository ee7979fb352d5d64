"""What the rest of the package needs to know about DICOM without loading pydicom."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_interp._io.errors import ChoiceError


@dataclass(frozen=True)
class Series:
    """A summary of one DICOM series, or of one dose or acquisition in it, to choose it by.

    It has no description, as that may name the patient.
    """

    uid: str
    number: int | None
    modality: str
    images: int
    is_volume: bool
    key: str
    """What to pass as `series=`: the number, or the UID where several series share the number.

    The name of a dose or an acquisition follows a slash, as in "3/acquisition2".
    """
    detail: str = ""

    def __str__(self) -> str:
        count = "1 image" if self.images == 1 else f"{self.images} images"
        hides_number = self.number is not None and self.key.partition("/")[0] == self.uid
        number = f"number {self.number}" if hides_number else ""
        facts = (self.modality, number, self.detail, count, "" if self.is_volume else "not a volume")
        return f"{self.key}: {', '.join(filter(None, facts))}"


class SeveralSeriesError(ChoiceError):
    """The folder holds several series, and one must be chosen from `series`."""

    def __init__(self, path: Path, series: Sequence[Series]) -> None:
        self.path, self.series = path, list(series)
        choices = {one.key: str(one) for one in sorted(series, key=lambda one: not one.is_volume)}
        listed = "; ".join(choices.values())
        message = f"{path}: it holds {len(series)} DICOM series; choose one as the series: {listed}"
        super().__init__(message, choices)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.series)


def looks_like_dicom(path: Path) -> bool:
    """Look for the mark after the preamble or, as old files have none, a first tag of group 2 or 8."""
    with path.open("rb") as file:
        start = file.read(132)
    bare = start[:2] in (b"\x02\x00", b"\x08\x00") and len(start) == 132 and start[2] < 0x20 and not start[3]
    return start[128:] == b"DICM" or (bare and b"1.2." in start)
