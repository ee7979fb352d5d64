"""What the path of a volume says: whose it is, and which of their scans or masks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from napari_interp._io.recognition import has_volume_suffix, stem_of
from napari_interp._recipes.datasets import words
from napari_interp._recipes.datasets.words import is_among, is_number, words_of

Key = tuple[str, ...]

_BIDS = re.compile(r"sub-[^\W_]+(_[a-zA-Z]+-[^\W_]+)*(_[a-zA-Z][^\W_]*(?:[_-][a-zA-Z]+)*)?")
_BIDS_APART = ("ses", "split", "chunk", "task", "space")
"""The entities whose files lie in another place, or at another time, than the subject's others."""
_OWN_SPACES = ("t1w", "t2w", "orig", "native", "individual", "scanner", "anat")
_CHANNEL = re.compile(r"(.+)_(00\d\d)")


@dataclass(frozen=True)
class Name:
    """A path in words. Of `p7/p7_liver_T1_mask.nii`, the key is p, 7 and liver, and the channel is t1."""

    key: Key
    """The words that may tell one case from another."""
    channel: Key
    """The words that tell the scans of one case apart."""
    identity: Key
    """The key up to its last number. What follows may be an organ, a kind of scan, or a person."""
    folder: Key
    """The part of the key that the folders give."""
    stem: Key
    """The part of the key that the file's own name gives."""
    is_bids: bool = False
    channel_leads: bool = False
    """Whether the kind of scan comes before the case, so that each kind may count its own patients."""

    @property
    def scanners(self) -> set[str]:
        return set(filter(None, map(words.scanner_of, self.channel)))

    @property
    def is_of_one_person(self) -> bool:
        """Whether its last number follows a word such as patient."""
        return len(self.identity) > 1 and is_among(self.identity[-2], words.CASE_WORDS)

    @property
    def is_of_a_group(self) -> bool:
        """Whether its last number follows a word such as site."""
        return len(self.identity) > 1 and is_among(self.identity[-2], words.GROUP_WORDS)


def split_channel(stem: str) -> tuple[str, str]:
    """Part a name from the four digits with which nnU-Net ends a scan's name. They may be a case's number."""
    match = _CHANNEL.fullmatch(stem)
    return (match[1], match[2]) if match else (stem, "")


def without_first_channel(path: Path) -> Path:
    """Take nnU-Net's _0000 out of a name. Many tools name a prediction after that file, and add to it."""
    return Path(re.sub(r"(?<=\w)_0000(?!\d)", "", path.as_posix()))


def name_of(path: Path, *, has_channel: bool = False, ignored: frozenset[str] = frozenset()) -> Name:
    """Read a relative path. `has_channel` says that it ends in nnU-Net's number of a channel."""
    stem, number = split_channel(stem_of(path)) if has_channel else (stem_of(path), "")
    channel = [number] if number else []
    if _is_bids(path.parent.parts, stem):
        return _bids_name(path.parent.parts, stem, channel, ignored)
    parts = _parts([*path.parent.parts, stem], channel, ignored)
    key = _joined(parts)
    last = max((place for place, word in enumerate(key) if is_number(word)), default=-1)
    said = [word for word in words_of(f"{path.parent} {stem}") if word in channel or word in key[-1:]]
    leads = bool(key and said and said[0] != key[-1])
    return Name(key, tuple(channel), key[: last + 1], _joined(parts[:-1]), parts[-1], channel_leads=leads)


def _parts(names: Sequence[str], channel: list[str], ignored: frozenset[str]) -> list[Key]:
    """Return the telling words of each folder and of the file, and add those of a channel to `channel`."""
    parts, has_number = [], False
    for name in names:
        part: list[str] = []
        for word in words_of(name):
            if words.scanner_of(word) is not None:
                channel.append(word)
            elif has_number and is_number(word) and part and part[-1] in words.COUNTER_WORDS:
                channel.append(part.pop() + word)
            elif not (words.is_generic(word) or is_among(word, ignored)):
                part.append(word)
                has_number = has_number or is_number(word)
        parts.append(tuple(part))
    return parts


def _joined(parts: Sequence[Key]) -> Key:
    """Join the words of a path. What a file repeats of its folders, as in p7/p7_ct, counts once."""
    key: Key = ()
    starts: list[int] = []
    for part in parts:
        starts.append(len(key))
        start = next(start for start in starts if key[start:] == part[: len(key) - start])
        key = key[:start] + part
    return key


def _is_bids(folders: Sequence[str], stem: str) -> bool:
    """Say whether a name is one of BIDS. Out of its folders, an ending with a number may count visits."""
    match = _BIDS.fullmatch(stem)
    is_in_place = len(folders) > 1 and stem.partition("_")[0] in folders[:-1]
    return match is not None and (is_in_place or not any(map(is_number, words_of(match[2] or ""))))


def _bids_name(folders: Sequence[str], stem: str, channel: list[str], ignored: frozenset[str]) -> Name:
    """A case is a subject's session, wherever in the data set or in its derivatives its files lie."""
    depth = next(
        (n for n, name in enumerate(folders) if name == "derivatives" or name.startswith("sub-")),
        len(folders),
    )
    above = _joined(_parts(folders[:depth], channel, ignored))
    pieces = [*(name for name in folders if name.startswith("ses-")), *stem.split("_")]
    entities = dict(piece.split("-", 1) for piece in pieces if "-" in piece)
    if entities.get("space", "").lower() in _OWN_SPACES:
        del entities["space"]
    if "fmap" in folders:
        entities["task"] = "fmap"
    subject = ("sub", *words_of(entities["sub"]))
    apart = [word for name in _BIDS_APART if name in entities for word in (name, *words_of(entities[name]))]
    rest = [piece for piece in stem.split("_") if piece.partition("-")[0] not in ("sub", *_BIDS_APART)]
    channel += [word for word in words_of(" ".join(rest)) if not is_among(word, ignored)]
    own = (*subject, *apart)
    return Name((*above, *own), tuple(channel), (*above, *subject), above, own, is_bids=True)


def extra_words(inner: Key, outer: Key) -> list[Key] | None:
    """Return the runs of words that `outer` adds to `inner`, or None if it lacks a word of that."""
    runs: list[Key] = [()]
    wanted = list(inner)
    for word in outer:
        if wanted and word == wanted[0]:
            del wanted[0]
            runs.append(())
        else:
            runs[-1] += (word,)
    return None if wanted else [run for run in runs if run]


def may_name_another(run: Key, key: Key) -> bool:
    """Say whether words that a name adds to `key` may mean another person or visit, unlike rib_left_7."""
    apart = (
        words.CASE_WORDS | words.GROUP_WORDS | words.SPLIT_WORDS | words.VISIT_WORDS | set(_BIDS_APART[:3])
    )
    numbered = {word for word, after in pairwise(key) if is_number(after)}
    has_long_number = any(is_number(word) and len(word) > 2 for word in run)
    counts_again = run[0] in numbered and any(map(is_number, run))
    is_apart = any(is_among(word, apart) for word in run) or run[0] == "space"
    return is_number(run[0]) or has_long_number or counts_again or is_apart


def is_folder_of_masks(name: str) -> bool:
    """Say whether a folder is named for masks alone. One called liver_segmentation may hold a data set."""
    telling = [word for word in words_of(name) if word not in words.SPLIT_WORDS and word != "ground"]
    if telling and is_among(telling[0], words.RATER_WORDS):
        return len(telling) <= 2
    return len(telling) == 1 and words.is_mask_word(telling[0])


def why_named_as_mask(path: Path) -> str:
    """Return what in a relative path says that it is a mask, or nothing."""
    if word := next(filter(words.is_mask_word, words_of(path.name)), ""):
        return f"its name has '{word}'"
    folder = next(filter(is_folder_of_masks, path.parent.parts), "")
    return f"it is in {folder}" if folder else ""


def organ_of(mask: Path) -> tuple[str, ...]:
    """Return the name of a file such as s1/segmentations/liver.nii.gz, which is one organ's of s1/ct.nii.gz.

    Of any other mask it returns nothing, since that name may be a patient's.
    """
    folder = mask.absolute().parent
    if not (is_folder_of_masks(folder.name) and name_of(Path(mask.name)).key):
        return ()
    beside = (Path(path.name) for path in folder.parent.glob("*.*") if has_volume_suffix(path))
    return (stem_of(mask),) if any(not name_of(scan).key for scan in beside) else ()
