"""Decide which label of a prediction answers which label of the truth."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from napari_interp._spatial.description import Label

Match = tuple[Label | None, Label | None]
"""A label of the truth and its label in the prediction. One of them is None if there is no partner."""
Key = Callable[[Label], Hashable]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\s_-]+", name.casefold())


def name_key(name: str) -> str:
    """Return a text that is the same for "Kidney_Left", "kidney left" and "KidneyLeft"."""
    return "".join(_words(name))


def is_named(label: Label) -> bool:
    """Whether a label has a name of its own, and not one such as "Segment_1" that a program made up."""
    return not re.fullmatch(r"((segment|label|class)\d*|\d*)", name_key(label.name))


def _place(label: Label) -> tuple[int, int]:
    return label.layer or 0, label.value


_BY_NAME: tuple[Key, ...] = (
    lambda label: label.name,
    lambda label: name_key(label.name),
    lambda label: tuple(sorted(_words(label.name))),
    # Several labels of one mask may have the same name, as lesions do.
    lambda label: (name_key(label.name), _place(label)),
)
_BY_VALUE: tuple[Key, ...] = (_place, lambda label: label.value)


def matched(truth: Sequence[Label], prediction: Sequence[Label]) -> list[Match]:
    """Pair labels by name, and then the rest by value. Labels with different names are never paired."""
    partners: dict[Label, Label] = {}

    def candidates(key: Key, is_eligible: Callable[[Label], bool]) -> list[tuple[Label, Label]]:
        taken = set(partners.values())
        ours = _sole([label for label in truth if label not in partners and is_eligible(label)], key)
        theirs = _sole([label for label in prediction if label not in taken and is_eligible(label)], key)
        return [(label, theirs[shared]) for shared, label in ours.items() if shared in theirs]

    for key in _BY_NAME:
        partners.update(candidates(key, lambda label: bool(name_key(label.name))))
    for key in _BY_VALUE:
        partners.update(pair for pair in candidates(key, lambda _: True) if not all(map(is_named, pair)))
    taken = set(partners.values())
    unmatched = [(None, label) for label in prediction if label not in taken]
    return [*((label, partners.get(label)) for label in truth), *unmatched]


def _sole(labels: list[Label], key: Key) -> dict[Hashable, Label]:
    """Return the labels by their keys, without those that share one."""
    groups = defaultdict(list)
    for label in labels:
        groups[key(label)].append(label)
    return {shared: group[0] for shared, group in groups.items() if len(group) == 1}
