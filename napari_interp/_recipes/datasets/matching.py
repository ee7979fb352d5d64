"""Pair a folder of predictions with a folder of true masks, by name. No voxel is read."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_interp._core.errors import first_few
from napari_interp._io.errors import existing_path
from napari_interp._io.recognition import stem_of
from napari_interp._recipes.datasets import words
from napari_interp._recipes.datasets.finding import Found, find_volumes
from napari_interp._recipes.datasets.names import (
    Key,
    Name,
    extra_words,
    may_name_another,
    name_of,
    why_named_as_mask,
    without_first_channel,
)

_NAMED_FILES = 4


@dataclass(frozen=True)
class PairedFiles:
    name: str
    """A short name, such as case7 or s0001/liver. No other pair has it."""
    prediction: Path
    reference: Path


@dataclass(frozen=True)
class Matches:
    pairs: list[PairedFiles]
    lone_predictions: list[Path]
    lone_references: list[Path]
    notes: list[str]
    """Sentences on the files that are left out, because they hold no volume that is read."""


def match_folders(predictions: Path, references: Path) -> Matches:
    """Pair each prediction with its reference. Names that could pair in two ways raise ValueError.

    Either folder may be a whole data set. Where its names tell masks from scans, only its masks count.
    """
    notes: list[str] = []
    ours, theirs = (_volumes(folder, notes) for folder in (predictions, references))
    # One folder may lie inside the other.
    if predictions.resolve() in references.resolve().parents:
        ours = _without(ours, theirs)
    elif references.resolve() in predictions.resolve().parents:
        theirs = _without(theirs, ours)
    ours, theirs = _masks_among(ours), _masks_among(theirs)
    matched = _match_names([one.name for one in ours], [one.name for one in theirs])
    paired = {ours[place]: theirs[other] for place, other in sorted(matched.items())}
    names = _short_names([one.name for one in paired])
    pairs = [PairedFiles(name, one.path, other.path) for name, (one, other) in zip(names, paired.items())]
    lone = _without(ours, list(paired)), _without(theirs, list(paired.values()))
    return Matches(pairs, [one.path for one in lone[0]], [one.path for one in lone[1]], notes)


def _volumes(folder: Path, notes: list[str]) -> list[Found]:
    found = find_volumes([existing_path(folder)], notes=notes)
    if not found:
        raise ValueError(f"there is no volume in {folder}; give a folder of masks")
    return found


def _without(found: list[Found], others: list[Found]) -> list[Found]:
    paths = {one.path.parent.resolve() / one.path.name for one in others}
    return [one for one in found if one.path.parent.resolve() / one.path.name not in paths]


def _masks_among(found: list[Found]) -> list[Found]:
    """Leave out the scans of a folder that holds masks too. An odd name among masks is kept."""
    masks = {one for one in found if one.is_dicom_mask or why_named_as_mask(one.name) or _is_predicted(one)}
    if not masks:
        return [one for one in found if not _is_bare_scan(one)] or found
    names = {one: _name(one.name) for one in found}
    masked = {names[one].identity or names[one].key for one in masks}
    return [
        one
        for one in found
        if one in masks or not (_is_named_as_scan(one) or names[one].key in masked or one.path.is_dir())
    ]


def _is_predicted(found: Found) -> bool:
    return any(words.is_among(word, words.PREDICTION_WORDS) for word in words.words_of(str(found.name)))


def _is_bare_scan(found: Found) -> bool:
    """Say whether a file is called just ct or image, as the scan is beside a file for each organ."""
    return not _name(Path(found.path.name)).key and not re.fullmatch("(?i)t[12]", stem_of(found.path))


def _is_named_as_scan(found: Found) -> bool:
    said = words.words_of(found.name.with_name(stem_of(found.path)).as_posix())
    return any(words.is_generic(word) or words.scanner_of(word) is not None for word in said)


def _name(path: Path) -> Name:
    return name_of(path, ignored=words.PREDICTION_WORDS)


def _loose(path: Path, others: set[Key]) -> Name:
    """A name without nnU-Net's channel, if that is what it takes to find it among `others`."""
    name = _name(path)
    return name if name.stem in others else _name(without_first_channel(path))


def _told(name: Name) -> Key:
    return tuple(word for word in name.channel if not words.is_generic(word))


_KEYS: tuple[Callable[[Name], Hashable], ...] = (
    lambda name: (name.key, _told(name)),
    lambda name: name.key,
    lambda name: (name.stem, _told(name)) if name.stem else None,
    lambda name: name.identity[-2:] or name.key[:1] or None,
)
"""Ways to find the names that may fit, from the strictest."""


def _match_names(predictions: Sequence[Path], references: Sequence[Path]) -> dict[int, int]:
    """Return the place of each prediction's reference, for paths that are counted from their folders."""
    stems = [{_name(path).stem for path in paths} for paths in (predictions, references)]
    ours = {place: _loose(path, stems[1]) for place, path in enumerate(predictions)}
    theirs = {place: _loose(path, stems[0]) for place, path in enumerate(references)}
    matched = {}
    for key in _KEYS:
        fitting = _fitting(ours, theirs, key)
        _refuse_doubts(fitting, predictions, references)
        for place, (other,) in fitting.items():
            matched[place] = other
            del ours[place], theirs[other]
    return matched


def _fitting(
    ours: dict[int, Name], theirs: dict[int, Name], key: Callable[[Name], Hashable]
) -> dict[int, list[int]]:
    by_key = defaultdict(list)
    for place, name in theirs.items():
        if key(name) is not None:
            by_key[key(name)].append(place)
    fitting = {
        place: [other for other in by_key[key(name)] if _agree(name, theirs[other])]
        for place, name in ours.items()
    }
    return {place: others for place, others in fitting.items() if others}


def _agree(one: Name, other: Name) -> bool:
    """Say whether one name only adds folders or words, such as an organ's, to the other."""
    if one.scanners and other.scanners and one.scanners.isdisjoint(other.scanners):
        return False
    told = {*_told(one)}, {*_told(other)}
    if not (told[0] <= told[1] or told[1] <= told[0]):
        return False
    shorter, longer = sorted((one, other), key=lambda name: len(name.key))
    # The folders above a case, such as HGG or imagesTs, are seldom repeated among the predictions.
    for start in range(len(longer.key) - len(longer.stem) + 1 if shorter.key else 1):
        if longer.key[start : start + len(shorter.key)] == shorter.key:
            rest = longer.key[start + len(shorter.key) :]
            return not (rest and may_name_another(rest, shorter.key))
    runs = extra_words(shorter.key, longer.key)
    return runs is not None and not any(may_name_another(run, shorter.key) for run in runs)


def _refuse_doubts(
    fitting: dict[int, list[int]], predictions: Sequence[Path], references: Sequence[Path]
) -> None:
    claims = Counter(other for others in fitting.values() for other in others)
    for others in fitting.values():
        if len(others) > 1 or claims[others[0]] > 1:
            rivals = [predictions[place] for place, own in fitting.items() if others[0] in own]
            raise ValueError(
                f"the pairing is ambiguous: {_listed(rivals)} among the predictions could go with "
                f"{_listed([references[other] for other in others])}; rename them, or give folders that "
                "hold only the files to pair"
            )


def _listed(paths: list[Path]) -> str:
    return first_few([path.as_posix() for path in paths], _NAMED_FILES)


def _short_names(paths: list[Path]) -> list[str]:
    """Name each path without words such as pred or labels, unless two would then be alike."""
    names = [_short_name(path) for path in paths]
    counts = Counter(names)
    return [name if counts[name] == 1 else path.as_posix() for name, path in zip(names, paths)]


def _short_name(path: Path) -> str:
    def is_telling(piece: str) -> bool:
        said = words.words_of(piece)
        return not all(words.is_generic(one) or words.is_among(one, words.PREDICTION_WORDS) for one in said)

    pieces = re.findall(r"[\W_]*[^\W_]+", stem_of(path))
    stem = "".join(filter(is_telling, pieces)).lstrip("_-. ")
    folders = [folder for folder in path.parent.parts if is_telling(folder) and folder not in stem]
    if _name(path).is_bids:
        folders = []
    return "/".join(filter(None, [*folders, stem])) or stem_of(path)
