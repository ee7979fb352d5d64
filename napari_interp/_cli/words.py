"""Tell the files of a command from the values of a flag that takes several."""

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from napari_interp._cli.flags import names_argument
from napari_interp._spatial.interpolations import Interpolation


@dataclass
class _Flag:
    """A flag as it was typed, with the places of its values among the command's words."""

    word: str
    action: argparse.Action | None
    places: list[int] = field(default_factory=list)

    @property
    def takes_names(self) -> bool:
        return self.action is not None and self.action.type is names_argument

    @property
    def takes_numbers(self) -> bool:
        return self.action is not None and self.action.type in (int, float)

    @property
    def takes_several(self) -> bool:
        return self.takes_names or (self.action is not None and self.action.nargs == "+")

    @property
    def wants_more(self) -> bool:
        if self.action is None or self.takes_several:
            return self.takes_several
        return len(self.places) < (1 if self.action.nargs is None else int(self.action.nargs))

    def could_take(self, word: str) -> bool:
        if self.takes_names:
            return word in get_args(Interpolation)
        # A recipe is never one of a list of masks or transforms.
        return _is_number(word) if self.takes_numbers else not word.lower().endswith(".json")

    def spare_places(self, words: list[str]) -> list[int]:
        """Return the places of its last values that could be files. A folder may be named 3, or linear."""
        spare: list[int] = []
        for place in reversed(self.places[1:]):
            if (self.takes_names or self.takes_numbers) and not Path(words[place]).exists():
                break
            spare.insert(0, place)
        return spare


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _split(words: list[str], actions: list[argparse.Action]) -> tuple[list[_Flag], list[int]]:
    """Return the flags, each with all the values that argparse would give it, and the other words' places."""
    by_flag = {flag: action for action in actions for flag in action.option_strings}
    flags: list[_Flag] = []
    loose: list[int] = []
    for place, word in enumerate(words):
        if word in by_flag or word.startswith("--"):
            flags.append(_Flag(word, by_flag.get(word)))
        elif flags and flags[-1].wants_more:
            flags[-1].places.append(place)
        else:
            loose.append(place)
    return flags, loose


def with_files_first(words: list[str], actions: list[argparse.Action]) -> list[str]:
    """Turn `--spacing 3 IN OUT` into `IN OUT --spacing 3`, where argparse would take IN for a spacing.

    A flag gives up words only if the command lacks a file without them.
    """
    end = words.index("--") if "--" in words else len(words)
    flags, files = _split(words[:end], actions)
    positionals = [action for action in actions if not action.option_strings]
    lists = [flag for flag in flags if flag.takes_several]
    wanted = sum(action.nargs != "?" for action in positionals)
    if lists and len(files) + len(words[end + 1 :]) < wanted:
        for flag in lists:
            foreign = [place for place in flag.places[1:] if not flag.could_take(words[place])]
            files += [place for place in flag.places if foreign and place >= foreign[0]]
            flag.places = [place for place in flag.places if place not in files]
        if (lacking := len(positionals) - len(files)) > 0:
            most_spare = max((flag.spare_places(words) for flag in reversed(lists)), key=len)
            files += most_spare[-lacking:]
    ordered = [words[place] for place in sorted(files)]
    for flag in flags:
        values = [words[place] for place in flag.places if place not in files]
        ordered += [flag.word, *([",".join(values)] if flag.takes_names and values else values)]
    return ordered + words[end:]
