"""Tell masks from scans by their names, pair them, and name their results."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from napari_interp._batch.finding import Found
from napari_interp._io.files import format_by_name, stem_of

MASK_WORDS = ("mask", "seg", "segmentation", "label", "labelmap", "gt")
SCAN_WORDS = ("image", "img", "imaging", "scan", "volume", "vol", "ct", "mr", "mri")
_USUAL_SUFFIX = ".nii.gz"
_NAMED_CLASHES = 3

Key = tuple[str, ...]


@dataclass(frozen=True)
class Member:
    """A scan or a mask, with the name of its result within the results' folder."""

    path: Path
    output: Path


@dataclass(frozen=True)
class Case:
    """It has no scan if it is a mask for which none was found."""

    scan: Member | None
    mask: Member | None = None

    @property
    def members(self) -> list[Member]:
        return [member for member in (self.scan, self.mask) if member]

    @property
    def name(self) -> str:
        return self.members[0].output.as_posix()


def _words(text: str) -> list[str]:
    """Part "labelsTr/Case_07" into labels, tr, case and 07."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _is_among(word: str, words: tuple[str, ...]) -> bool:
    return word in words or word.removesuffix("s") in words


def _is_folder_of_masks(name: str) -> bool:
    """It must be named for masks alone. One called liver_segmentation holds a whole data set."""
    first, *rest = _words(name) or [""]
    return _is_among(first, MASK_WORDS) and rest in ([], ["tr"], ["ts"], ["val"])


def _is_mask(found: Found) -> bool:
    is_named = any(_is_among(word, MASK_WORDS) for word in _words(found.name.name))
    is_among_masks = any(map(_is_folder_of_masks, (found.top, *found.name.parent.parts)))
    return found.is_surely_mask or is_named or is_among_masks


def _exact_key(found: Found) -> Key:
    words = _words(" ".join((*found.name.parent.parts, stem_of(found.name))))
    return tuple(word for word in words if not _is_among(word, MASK_WORDS))


def _plain_key(found: Found) -> Key:
    return tuple(word for word in _exact_key(found) if not _is_among(word, SCAN_WORDS))


def _key_without_channel(found: Found) -> Key:
    """nnU-Net ends a scan's name, and not its mask's, with a channel of four digits."""
    has_channel = not _is_mask(found) and re.search(r"._\d{4}$", stem_of(found.name))
    return _plain_key(found)[:-1] if has_channel else _plain_key(found)


_KEYS: tuple[Callable[[Found], Key], ...] = (_exact_key, _plain_key, _key_without_channel)
"""Ways to compare names, from the strictest. The first under which a mask has any scan decides."""


def _top_key(found: Found) -> Key:
    return tuple(word for word in _words(found.top) if not _is_among(word, (*MASK_WORDS, *SCAN_WORDS)))


def _folder_of_case(scan: Found) -> Path | None:
    """The folder that holds just this case: a series' own, or that of a scan with a name such as ct.nii."""
    is_nameless = all(_is_among(word, SCAN_WORDS) for word in _words(stem_of(scan.name)))
    return scan.path.parent if is_nameless else scan.path if scan.path.is_dir() else None


def _masks_of(scans: list[Found], masks: list[Found]) -> dict[Found, Found]:
    """Return each scan's mask. A pairing that could go two ways is refused."""
    if len(scans) == len(masks) == 1 and masks[0].is_surely_mask:
        return {scans[0]: masks[0]}
    by_key: dict[tuple[int, Key], list[Found]] = defaultdict(list)
    by_folder: dict[Path | None, list[Found]] = defaultdict(list)
    for scan in scans:
        by_folder[_folder_of_case(scan)].append(scan)
        for level, key in enumerate(_KEYS):
            by_key[level, key(scan)].append(scan)
    claims, doubts = defaultdict(list), []
    for mask in masks:
        fitting = next(filter(None, (by_key.get((level, key(mask))) for level, key in enumerate(_KEYS))), [])
        beside = [scan for scan in fitting if _top_key(scan) == _top_key(mask)]
        # A name such as seg.nii says nothing of its case, so its folder must.
        fitting = beside if beside or not _plain_key(mask) else fitting
        fitting = fitting or by_folder[mask.path.parent] or by_folder[mask.path.parent.parent]
        if len(fitting) > 1:
            doubts.append(f"the mask {mask.path} fits the scans {_listed(fitting)}")
        for scan in fitting[:1]:
            claims[scan].append(mask)
    doubts += [
        f"the scan {scan.path} fits the masks {_listed(own)}" for scan, own in claims.items() if len(own) > 1
    ]
    if doubts:
        more = f", and {len(doubts) - 1} more are like it" if len(doubts) > 1 else ""
        raise ValueError(
            f"the pairing is ambiguous: {doubts[0]}{more}; rename them, or give only the files to use"
        )
    return {scan: mask for scan, (mask,) in claims.items()}


def _listed(found: list[Found]) -> str:
    return " and ".join(str(one.path) for one in found[:_NAMED_CLASHES])


def _output_name(found: Found, suffix: str | None) -> Path:
    """A DICOM series, and a format that is only read, become NIfTI."""
    if suffix is None and format_by_name(found.name):
        return found.name
    return found.name.with_name(stem_of(found.name) + (suffix or _USUAL_SUFFIX))


def _members(found: list[Found], suffix: str | None) -> dict[Found, Member]:
    """If two results would have one name, each goes into a folder named as the one that it came from."""
    names = [_output_name(one, suffix) for one in found]
    if _clash(names):
        names = [one.top / name for one, name in zip(found, names)]
    if clash := _clash(names):
        clashing = [one for one, name in zip(found, names) if str(name).casefold() == clash]
        raise ValueError(
            f"the results of {_listed(clashing)} would have the same name; run them apart, or rename one"
        )
    return {one: Member(one.path, name) for one, name in zip(found, names)}


def _clash(names: list[Path]) -> str | None:
    """Some disks do not tell upper case from lower."""
    counts = Counter(str(name).casefold() for name in names)
    return next((name for name, count in counts.items() if count > 1), None)


def cases_of(found: list[Found], *, pairs: bool = True, suffix: str | None = None) -> list[Case]:
    """Without `pairs`, each volume is a case. With no `suffix`, each result has that of its input."""
    # A file that is reached twice counts once, and as a mask if it was given as one.
    found = list({one.path: one for one in sorted(found, key=lambda one: one.is_surely_mask)}.values())
    members = _members(found, suffix)
    masks = [one for one in found if pairs and _is_mask(one)]
    scans = [one for one in found if not (pairs and _is_mask(one))]
    paired = _masks_of(scans, masks)
    taken = set(paired.values())
    cases = [Case(members[scan], members[paired[scan]] if scan in paired else None) for scan in scans]
    return cases + [Case(None, members[mask]) for mask in masks if mask not in taken]
