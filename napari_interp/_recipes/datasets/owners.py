"""Find the scans that a mask can belong to, by the words that their names share."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from napari_interp._recipes.datasets import words
from napari_interp._recipes.datasets.named import Named
from napari_interp._recipes.datasets.names import Key, Name, extra_words, may_name_another, name_of

_VERTEBRAE = ("t1", "t2")


@dataclass(eq=False)
class Group:
    """Scans whose names agree, and the masks that have been found for them."""

    scans: list[Named]
    masks: list[Named] = field(default_factory=list)

    @property
    def name(self) -> Name:
        return self.scans[0].name

    @property
    def home(self) -> Key:
        """The words that surely say whose scans they are."""
        return self.name.identity or self.name.folder

    @property
    def tail(self) -> Key:
        """The words that follow those. They may name a kind of scan that we do not know, or a person."""
        return self.name.key[len(self.home) :]


def _own_parts(name: Name) -> set[Key]:
    ends = {name.key[start:] for start in range(1, min(len(name.folder) + 1, len(name.key) - 1))}
    numbers = tuple(filter(words.is_number, name.key))
    return ends | {numbers} if len(numbers) == 1 and not name.is_of_a_group else ends


class Owners:
    """The groups of a run, to be looked up for a mask. `are_scans` is False while some may yet be masks."""

    def __init__(self, groups: list[Group], *, are_scans: bool = True) -> None:
        self._groups, self._are_scans = groups, are_scans
        self._tails = Counter(tail for _, tail in {(group.home, group.tail) for group in groups})
        self._shared_folders = {group.name.folder for group in groups if group.name.stem}
        counts = Counter(word for group in groups for word in set(group.name.key))
        # A mask has all the words of its scan's home, so the rarest of them finds that scan among few others.
        self._by_word: dict[str, list[Group]] = defaultdict(list)
        self._by_folder: dict[Key, list[Group]] = defaultdict(list)
        self._by_stem: dict[Key, list[Group]] = defaultdict(list)
        self._by_own_part: dict[Key, list[Group]] = defaultdict(list)
        for group in groups:
            rarest = min(group.name.identity or group.name.key, key=counts.__getitem__, default="")
            self._by_word[rarest].append(group)
            self._by_folder[group.name.folder].append(group)
            self._by_stem[group.name.stem].append(group)
            for part in _own_parts(group.name):
                self._by_own_part[part].append(group)

    @cached_property
    def _by_own_name(self) -> dict[Key, list[Group]]:
        groups = defaultdict(list)
        for group in self._groups:
            groups[group.scans[0].own_name.key].append(group)
        return groups

    def of(self, mask: Named) -> list[Group]:
        """Return the groups that fit a mask, by the strictest rule that finds any."""
        for fitting in self._by_each_rule(mask):
            agreeing = [
                one for one in fitting if mask not in one.scans and not _is_of_another_scan(mask, one)
            ]
            if agreeing:
                longest = max(len(one.home) for one in agreeing)
                return [one for one in agreeing if len(one.home) == longest]
        if mask.found.is_dicom_mask and mask.name.stem:
            # Its own name is mostly a UID.
            return self.of(replace(mask, name=replace(mask.name, key=mask.name.folder, stem=())))
        return []

    def _by_each_rule(self, mask: Named) -> Iterator[list[Group]]:
        name = mask.name
        near = [group for word in dict.fromkeys(("", *name.key)) for group in self._by_word.get(word, ())]
        holding = [group for group in near if mask not in group.scans and self._holds(mask, group)]
        longest = max((len(group.name.key) for group in holding), default=0)
        yield [group for group in holding if len(group.name.key) == longest]
        if mask.found.is_given_as_mask and mask.own_name.key:
            yield self._by_own_name.get(mask.own_name.key, [])
        yield [group for group in near if group.name.identity and self._is_at_home(mask, group)]
        yield self._by_folder.get(name.key, []) if name.key else []
        if name.stem and not name.is_bids:
            alike = self._by_stem.get(name.stem, [])
            yield [group for group in alike if extra_words(name.folder, group.name.folder) is not None]
        if name.identity:
            # It may lack the folders above its scan's own, such as train, or all but its scan's one number.
            yield self._by_own_part.get(name.key, [])
        if mask.found.is_given_as_mask and mask.own_name.identity:
            yield self._by_own_part.get(mask.own_name.key, [])

    def _holds(self, mask: Named, group: Group) -> bool:
        """Say whether a mask has the name of a group's scans, with nothing more than an organ or a rater."""
        name, own = mask.name, group.name
        if name.key == own.key:
            return True
        if not own.identity:
            # With no number, a word more may be another person, unless it follows all of the scan's name.
            is_alone = not (self._are_scans and own.folder in self._shared_folders)
            if own.stem:
                fits = name.stem == own.stem or name.key[: len(own.key)] == own.key
            else:
                fits = name.folder == own.folder and is_alone
            if not fits:
                return False
        return _adds_little(mask, own.key, own)

    def _is_at_home(self, mask: Named, group: Group) -> bool:
        """Say whether a mask is of the person of a group whose name goes on, as p7_native does."""
        name, home = mask.name, group.home
        if name.key == home:
            return True
        is_of_another = self._are_scans and name.key[len(home) :] in self._tails
        return self.is_kind_of_scan(group) and not is_of_another and _adds_little(mask, home, group.name)

    def is_kind_of_scan(self, group: Group) -> bool:
        """Say whether the words after a group's home tell a kind of scan, and not a person or a visit."""
        name, tail = group.name, group.tail
        if not tail:
            return True
        if name.is_bids or name.is_of_a_group or not group.home or may_name_another(tail, group.home):
            return False
        if not name.identity and _is_in_a_groups_folder(name):
            return False
        is_in_own_folder = name.folder[: len(group.home)] == group.home
        is_repeated = name.stem[: len(name.folder)] == name.folder
        return self._tails[tail] > 1 or (is_in_own_folder and (name.is_of_one_person or is_repeated))

    def is_numbered_scan(self, group: Group, mask: Named) -> bool:
        """Say whether a scan is such as p7/image_2 beside p7/mask, with the same name in other folders."""
        name = group.name
        is_short_number = len(name.stem) == 1 and len(name.stem[0]) == 1 and words.is_number(name.stem[0])
        is_usual = len({other.name.folder for other in self._by_stem[name.stem]}) > 1
        return (
            is_short_number and is_usual and name.folder == mask.name.key and not _is_in_a_groups_folder(name)
        )


def _is_in_a_groups_folder(name: Name) -> bool:
    return any(words.is_among(word, words.GROUP_WORDS) for word in name.folder[-2:])


def _adds_little(mask: Named, key: Key, scan: Name) -> bool:
    outer = mask.name.key
    if mask.is_counted and scan.identity and not scan.is_of_a_group and outer[:-1] == key:
        return True
    backwards = extra_words(key[::-1], outer[::-1])
    if backwards is None:
        return False
    ways = extra_words(key, outer) or [], [run[::-1] for run in backwards]
    return any(not any(may_name_another(run, key) for run in runs) for runs in ways)


def kinds_named(mask: Named, group: Group) -> set[str]:
    """The kinds of scan, such as ct or flair, that a mask's name has. T1 and T2 are vertebrae too."""
    kinds = {word for word in mask.name.channel if words.scanner_of(word) is not None or word[-1].isdigit()}
    own = name_of(Path(mask.found.path.name))
    is_bare = not own.key and not any(map(words.is_mask_word, words.words_of(mask.found.path.name)))
    return kinds - set(_VERTEBRAE) if is_bare or len(mask.name.key) > len(group.name.key) else kinds


def _is_of_another_scan(mask: Named, group: Group) -> bool:
    """Say whether a mask names a scanner, or a sequence, that none of a group's scans has."""
    said = {word for word in kinds_named(mask, group) if words.scanner_of(word)}
    held = {word for scan in group.scans for word in scan.name.channel if words.scanner_of(word)}
    if not (said and held) or said & held:
        return False
    if not set(map(words.scanner_of, said)) & set(map(words.scanner_of, held)):
        return True
    sequences = [{word for word in one if word.startswith(_VERTEBRAE)} for one in (said, held)]
    return bool(sequences[0] and sequences[1] and not {w[:2] for w in sequences[0]} & {w[:2] for w in held})
