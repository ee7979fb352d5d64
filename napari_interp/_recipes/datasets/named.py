"""Read the names of all the volumes of a run together, since each tells how the others are meant."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from napari_interp._io.recognition import stem_of
from napari_interp._recipes.datasets.finding import Found
from napari_interp._recipes.datasets.names import (
    Name,
    is_folder_of_masks,
    name_of,
    split_channel,
    why_named_as_mask,
)
from napari_interp._recipes.datasets.words import is_mask_word, is_number, words_of

_MOST_CHANNELS = 8
"""With no mask to say so, more numbers than this in a row count patients and not channels."""


@dataclass(frozen=True, eq=False)
class Named:
    found: Found
    name: Name
    """Its path from the folder that holds all that was given."""
    why_mask: str
    """What says that it is a mask, if anything does."""
    has_channel: bool = False

    @property
    def own_name(self) -> Name:
        """Its path from the folder that was given for it."""
        return name_of(self.found.name, has_channel=self.has_channel)

    @property
    def is_counted(self) -> bool:
        """Whether it ends as mask_2 does."""
        *_, word, number = ["", "", *words_of(stem_of(self.found.path))]
        return is_mask_word(word) and number.isdecimal() and len(number) <= 2


def named(found: list[Found]) -> list[Named]:
    paths = _paths(found)
    whys = [_why_mask(one) for one in found]
    masks = {name_of(path).stem for path, why in zip(paths, whys) if why}
    channels = _channels([path for path, why in zip(paths, whys) if not why], masks)
    return [
        Named(one, name_of(path, has_channel=path in channels), why, path in channels)
        for one, path, why in zip(found, paths, whys)
    ]


def _why_mask(found: Found) -> str:
    if found.is_given_as_mask:
        return "it is given after --masks"
    if found.is_dicom_mask:
        return "it is a DICOM SEG or RTSTRUCT"
    in_top = f"it is in {found.top.name}" if is_folder_of_masks(found.top.name) else ""
    return why_named_as_mask(found.name) or in_top


def _paths(found: list[Found]) -> list[Path]:
    """Count each path from the folder that holds them all. That folder counts too if it is one case's."""
    if not found:
        return []
    top = Path(os.path.commonpath([one.top for one in found]))
    key = name_of(Path(top.name or ".", "x")).folder
    paths = [one.path.relative_to(top) for one in found]
    is_repeated = any(name_of(path).key[: len(key)] == key for path in paths)
    is_of_a_case = any(map(is_number, key)) and (
        is_repeated or name_of(Path(top.name, "ct")).is_of_one_person
    )
    return [top.name / path for path in paths] if is_of_a_case else paths


def _channels(scans: list[Path], masks: set[tuple[str, ...]]) -> set[Path]:
    """Return the scans that end in nnU-Net's number of a channel. In amos_0001, it is that of a patient."""
    folders: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in scans:
        case, number = split_channel(stem_of(path))
        if number:
            folders[path.parent][case].append(path)
    channels = set()
    for folder, cases in folders.items():
        for case, paths in cases.items():
            numbers = sorted(int(split_channel(stem_of(path))[1]) for path in paths)
            if any(name_of(path).stem in masks for path in paths):
                continue
            name = name_of(Path(case))
            has_mask = name.stem in masks and (numbers[0] == 0 or bool(name.identity))
            if has_mask or _look_like_channels(folder, name, numbers, len(cases)):
                channels.update(paths)
    return channels


def _look_like_channels(folder: Path, case: Name, numbers: list[int], case_count: int) -> bool:
    if numbers != list(range(len(numbers))) or len(numbers) > _MOST_CHANNELS or case.is_of_a_group:
        return False
    signs = [bool(re.fullmatch("images(Tr|Ts|Val?)", folder.name)), bool(case.identity), case_count > 1]
    return sum(signs) >= 2
