"""What the names of files and folders say: whether one is a mask, and whether two can be of one case."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from napari_interp._io.recognition import stem_of
from napari_interp._recipes.datasets.finding import Found

MASK_WORDS = ("mask", "seg", "segmentation", "label", "labelmap", "gt")
SCAN_WORDS = ("image", "img", "imaging", "scan", "volume", "vol", "ct", "mr", "mri")
_MODALITIES = {"ct": "CT", "mr": "MR", "mri": "MR"}
_CASE_WORDS = ("case", "patient", "subject", "sub")

Key = tuple[str, ...]


def _words(*names: str) -> list[str]:
    """Part "labelsTr/Case_07" into labels, tr, case and 07."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(names)).lower())


def _is_among(word: str, words: tuple[str, ...]) -> bool:
    return word in words or word.removesuffix("s") in words


def _without(words: Iterable[str], unwanted: tuple[str, ...]) -> Key:
    return tuple(word for word in words if not _is_among(word, unwanted))


def is_folder_of_masks(name: str) -> bool:
    """Say whether a folder is named for masks alone. One called liver_segmentation holds a whole data set."""
    first, *rest = _words(name) or [""]
    return _is_among(first, MASK_WORDS) and rest in ([], ["tr"], ["ts"], ["val"])


def is_mask(found: Found) -> bool:
    is_named = any(_is_among(word, MASK_WORDS) for word in _words(found.path.name))
    is_among_masks = any(map(is_folder_of_masks, (found.top.name, *found.name.parent.parts)))
    return found.is_given_as_mask or found.is_dicom_mask or is_named or is_among_masks


def has_bare_name(scan: Found) -> bool:
    """Say whether a scan's name, such as ct.nii, says nothing of its case."""
    return not _without(_words(stem_of(scan.path)), SCAN_WORDS)


def _exact_key(found: Found) -> Key:
    return _without(_words(*found.name.parent.parts, stem_of(found.path)), MASK_WORDS)


def plain_key(found: Found) -> Key:
    return _without(_exact_key(found), SCAN_WORDS)


def _key_without_channel(found: Found) -> Key:
    """Return the key less the four digits with which nnU-Net ends a scan's name, but not its mask's."""
    has_channel = not is_mask(found) and re.search(r"._00\d\d$", stem_of(found.path))
    return plain_key(found)[:-1] if has_channel else plain_key(found)


KEYS: tuple[Callable[[Found], Key], ...] = (_exact_key, plain_key, _key_without_channel)
"""Ways to compare names, from the strictest."""


def _words_apart(one: Path, other: Path) -> tuple[list[str], list[str]]:
    """The words of two paths, from where they part."""
    shared = len({one, *one.parents} & {other, *other.parents})
    return _words(*one.parts[shared:]), _words(*other.parts[shared:])


def top_keys(scan: Found, mask: Found) -> tuple[Key, Key]:
    """What sets apart the folders that were given for the two, besides words such as images and labels."""
    of_scan, of_mask = _words_apart(scan.top, mask.top)
    return _without(of_scan, MASK_WORDS + SCAN_WORDS), _without(of_mask, MASK_WORDS + SCAN_WORDS)


def names_another_modality(mask: Found, scan: Found) -> bool:
    of_mask, of_scan = (
        {_MODALITIES[word] for word in words if word in _MODALITIES}
        for words in _words_apart(mask.path, scan.path)
    )
    return bool(of_mask and of_scan and of_mask != of_scan)


def names_another_case(mask: Found, scan: Found) -> bool:
    """Say whether a mask has a number, or a word such as patient, that its scan's name and folder lack."""
    if mask.is_dicom_mask:
        return False  # Its name is mostly a UID.
    own = _without(_words(stem_of(mask.path)), MASK_WORDS + SCAN_WORDS)
    known = _words(scan.top.name, *scan.name.parts)
    has_number = any(word.isdecimal() and word not in known for word in own)
    return has_number or (any(word in _CASE_WORDS for word in own) and not set(own) <= set(known))
