"""Find the volume or the mask that a user means, or else list those that there are to choose from."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

import numpy as np

from napari_interp._core.sizes import format_shape
from napari_interp._io.errors import ChoiceError, reading
from napari_interp._io.formats.dicom.headers import DicomFile, by_series
from napari_interp._io.formats.dicom.masks.reference import Reference
from napari_interp._io.formats.dicom.parts import Part, frame_count, identity, parts_of
from napari_interp._io.formats.dicom.stack import plan_stack

_DOSE_SUMS = ("PLAN", "MULTI_PLAN", "FRACTION", "BEAM", "BRACHY", "CONTROL_POINT", "RECORD")
_Role = IntEnum("_Role", "VOLUME MASK OTHER")
"""What a series holds, in the order in which a user is offered them."""


@dataclass(frozen=True)
class _Offer:
    """One line in a list of choices. It leaves out the series' description, which may name the patient."""

    key: str
    file: DicomFile
    role: _Role
    detail: str
    size: str

    def place(self) -> tuple[_Role, float, str]:
        """Return what the list is sorted by. Series without a number come after the others of their role."""
        number = self.file.series_number
        return self.role, np.inf if number is None else number, self.key

    def __str__(self) -> str:
        facts = ", ".join(filter(None, (self.file.modality, self.detail, self.size)))
        if self.key.partition("/")[0] != self.file.series_uid:
            return f"{self.key}: {facts}"
        # A UID would fill a narrow list, so it comes last.
        number = "" if self.file.series_number is None else f", number {self.file.series_number}"
        return f"{facts}{number}: {self.key}"


def _size_and_role(part: Part) -> tuple[str, _Role]:
    count = len(part.images) if part.name and part.images else frame_count(part.files)
    images = "1 image" if count == 1 else f"{count} images"
    if all(file.is_localiser for file in part.files):
        return f"localiser, {images}", _Role.OTHER
    with suppress(ValueError):
        stack = None if part.problem else plan_stack(part.images)
        if stack and len(stack.images) > 1:
            repeats = [len(stack.images[0])] if len(stack.images[0]) > 1 else []
            shape = format_shape((*repeats, len(stack.places), *part.images[0].shape))
            spacing = np.linalg.norm(stack.frame[:3, :3], axis=0) * stack.steps
            return f"{shape}, {' x '.join(f'{step:.3g}' for step in spacing)} mm", _Role.VOLUME
    return f"{images}, not a volume", _Role.OTHER


def _part_offer(key: str, part: Part) -> _Offer:
    summed = part.files[0].tags.get("DoseSummationType")
    detail = f"{summed.lower().replace('_', ' ')} dose" if part.name and summed in _DOSE_SUMS else ""
    size, role = _size_and_role(part)
    return _Offer(key, part.files[0], role, detail, size)


def _mask_offer(key: str, mask: DicomFile) -> _Offer:
    size = "damaged"
    with suppress(ValueError, OSError), reading(mask.path):
        count = len(mask.tags.get("SegmentSequence") or mask.tags.get("StructureSetROISequence") or ())
        size = "1 segment" if count == 1 else f"{count} segments"
    detail = "" if mask.series_number is None else f"series {mask.series_number}"
    return _Offer(key, mask, _Role.MASK, detail, size)


def _is_called(file: DicomFile, uid_or_number: str) -> bool:
    is_number = re.fullmatch(r"-?\d+", uid_or_number)
    return file.series_uid == uid_or_number or bool(is_number and file.series_number == int(uid_or_number))


class Holdings:
    """The series of images and the masks at a path. A user names one of them by its key, as `series=`."""

    def __init__(self, path: Path, files: Sequence[DicomFile]) -> None:
        self._path, self._groups = path, by_series(files)
        unique = {identity(file): file for file in files if file.is_mask}
        ordered = sorted(unique.values(), key=lambda file: (file.series_number or 0, identity(file)))
        # Masks get keys of their own, because their series numbers often repeat that of the scan.
        self.masks = {f"mask{place}": file for place, file in enumerate(ordered, 1)}

    def key_of(self, part: Part) -> str:
        """Return the series' number if that is unique, else its UID, with any name, as in "3/dose2"."""
        uid = part.files[0].series_uid
        number = self._groups[uid][0].series_number
        numbers = [files[0].series_number for files in self._groups.values()]
        key = str(number) if number is not None and numbers.count(number) == 1 else uid
        return f"{key}/{part.name}" if part.name else key

    def _all_parts(self) -> list[Part]:
        return [part for files in self._groups.values() for part in parts_of(files)]

    def _offers(self, parts: Iterable[Part], masks: Iterable[str]) -> list[_Offer]:
        offers = [_part_offer(self.key_of(part), part) for part in parts]
        offers += [_mask_offer(key, self.masks[key]) for key in masks]
        return sorted(offers, key=_Offer.place)

    def _ambiguity(self, parts: Iterable[Part], masks: Iterable[str]) -> ChoiceError:
        offers = self._offers(parts, masks)
        choices = {offer.key: str(offer) for offer in offers}
        advice = f"choose one as the series: {'; '.join(choices.values())}"
        return ChoiceError(f"{self._path}: it holds {len(offers)} DICOM series; {advice}", choices)

    def chosen_mask(self, series: str | int | None) -> str | None:
        """Return the key of the mask that is meant, if one is. Images come first, unless a mask is named."""
        wanted = str(series).strip()
        if series is None:
            keys = [] if self._groups else list(self.masks)
        elif any(_is_called(files[0], wanted) for files in self._groups.values()):
            keys = []
        else:
            keys = [key for key, mask in self.masks.items() if key == wanted or _is_called(mask, wanted)]
        if len(keys) > 1:
            raise self._ambiguity([], keys)
        return keys[0] if keys else None

    def _parts_called(self, series: str | int, opened: Path | None) -> list[Part]:
        wanted, _, name = str(series).strip().partition("/")
        groups = self._groups
        uids = [wanted] if wanted in groups else [uid for uid in groups if _is_called(groups[uid][0], wanted)]
        parts = [part for uid in uids for part in parts_of(groups[uid], opened) if name in ("", part.name)]
        if not parts:
            every = self._offers(self._all_parts(), self.masks)
            raise ValueError(f"it has no series {series!r}; choose one of: {'; '.join(map(str, every))}")
        return parts

    def chosen_part(self, series: str | int | None, named: DicomFile | None) -> Part:
        """Return the volume that is meant. `named` is the file at the path, unless that means a folder."""
        if not (self._groups or self.masks):
            raise ValueError(
                "it holds no DICOM images or TIFF slices; for another format, give the file itself"
            )
        if series is not None:
            parts = self._parts_called(series, self._path if named else None)
        elif named:
            parts = parts_of(self._groups[named.series_uid], self._path)
        else:
            parts = self._all_parts()
        chosen = [part for part in parts if self._path in (file.path for file in part.files)] or parts
        if len(chosen) > 1:
            raise self._ambiguity(chosen, self.masks if series is None else ())
        (part,) = chosen
        if series is not None or not part.name.startswith("acquisition"):
            return part
        others = ", ".join(self.key_of(other) for other in parts if other is not part)
        note = f"only its own acquisition is read; for one that overlaps it, choose as the series: {others}"
        return replace(part, notes=(*part.notes, note))

    def is_drawn_on(self, mask: DicomFile, part: Part) -> bool:
        """Say whether a mask names this part, or shares its space and names nothing else in the folder.

        A damaged mask is drawn on nothing, so that it cannot keep the scan from being read.
        """
        with suppress(ValueError, OSError), reading(mask.path):
            reference = Reference(mask)
            if any(map(reference.names, part.files)):
                return True
            names_another = any(reference.names(file) for files in self._groups.values() for file in files)
            return not names_another and any(map(reference.shares_space_with, part.files))
        return False
