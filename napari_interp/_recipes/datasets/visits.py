"""Tell which cases are the visits of one patient, and which of those came first."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from napari_interp._core.errors import first_few
from napari_interp._recipes.datasets.cases import Case
from napari_interp._recipes.datasets.names import Key, name_of
from napari_interp._recipes.datasets.words import words_of

_BEFORE = "baseline|bl|pre|preop|screening"
_AFTER = "followup|follow up|fu|post|postop"
_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_COUNTED = "|".join(["ses", "session", "visit", "timepoint", "time point", "tp", *_DAYS])
_DATE = r"(?:19|20)\d\d ?(?:0[1-9]|1[0-2]) ?[0-3]\d"
_VISIT = re.compile(
    # In followup/7 the number is the patient's, and a study may be one of another patient.
    rf"\b(?:(?:{_COUNTED}) (?:{_DATE}|\d+[a-z]?)|(?<= )study \d+|(?<= )(?:{_AFTER}) \d+|(?<= ){_DATE}"
    rf"|{_BEFORE}|{_AFTER})\b"
)
_SESSION = re.compile(r"(?<![^\W_])ses-([^\W_]+)")
_REMEDY = (
    "name the visits as p7_visit1 and p7_visit2, or as sub-7/ses-1 and sub-7/ses-2, or list them in a CSV of "
    "cases with the columns patient, visit and scan"
)


def with_first_visits(cases: list[Case]) -> list[Case]:
    """Give each later visit the case of its patient's first one."""
    patients: dict[Key, dict[Case, str]] = defaultdict(dict)
    for case in cases:
        if not case.error:
            patient, visit = (("listed", case.patient), case.visit) if case.patient else _from_name(case)
            patients[patient][case] = visit
    if all(len(visits) == 1 for visits in patients.values()):
        raise ValueError(f"the recipe registers onto each first visit, and no patient has two; {_REMEDY}")
    linked = {case: new for visits in patients.values() for case, new in _linked(visits).items()}
    return [linked.get(case, case) for case in cases]


def _linked(visits: dict[Case, str]) -> dict[Case, Case]:
    ranks = {case: _rank(visit) for case, visit in visits.items()}
    first, *tied = (case for case in visits if ranks[case] == min(ranks.values()))
    if len(visits) == 1:
        return {
            first: replace(first, flag="No other visit of its patient was found, so it is not registered.")
        }
    # The order of a CSV's rows is the user's word, but that of names is not.
    if tied and not first.patient:
        names = first_few([case.members[0].source_name for case in (first, *tied)], 3)
        return {
            case: replace(case, error=f"Any of {names} may be the first visit; {_REMEDY}") for case in visits
        }
    return {case: replace(case, first_visit=first) for case in visits if case is not first}


def _from_name(case: Case) -> tuple[Key, str]:
    """Part the name of a case's first scan into the patient and the visit."""
    scan = case.members[0]
    name = name_of(Path(scan.source_name), has_channel=scan.has_channel)
    text = " ".join(name.key)
    if name.is_bids and (session := _SESSION.search(scan.source_name)):
        visit = " ".join(words_of(session[1]))
        return tuple(text.replace(f" ses {visit}", "", 1).split()), visit
    return tuple(_VISIT.sub("", text).split()), " ".join(_VISIT.findall(text))


def _rank(visit: str) -> tuple[int, ...]:
    """Return numbers by which visits sort in time. Visits whose names do not tell have the same."""
    text = " ".join(words_of(visit))
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if re.search(rf"\b({_AFTER})\b", text):
        return 2, *numbers
    if not text or re.search(rf"\b({_BEFORE})\b", text):
        return 0, *numbers
    if len(numbers) > 1 and numbers[-1] > 1900:
        return (1,)  # Such a date may start with the day or with the month.
    days = next((days for word, days in _DAYS.items() if word in text), 1)
    return 1, *(days * number for number in numbers)
