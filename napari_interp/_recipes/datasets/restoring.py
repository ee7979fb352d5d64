"""Make a case of each prediction, which goes back to the scans that it was made for."""

from collections.abc import Callable
from pathlib import Path

from napari_interp._core.errors import first_few
from napari_interp._recipes.datasets.cases import Case, Member
from napari_interp._recipes.datasets.finding import Found
from napari_interp._recipes.datasets.named import Named
from napari_interp._recipes.datasets.names import name_of, without_first_channel
from napari_interp._recipes.datasets.owners import Group, Owners
from napari_interp._recipes.datasets.words import PREDICTION_WORDS

Spelling = Callable[[Member], Path]
_NO_CASE = (
    "No scan has its name. Name it as its scan is named, such as case7.nii.gz for case7_0000.nii.gz, "
    "and give the predictions before the cases"
)


def prediction_cases(predictions: list[Found], cases: list[Case], notes: list[str]) -> list[Case]:
    """Find each prediction's case. Several may have the same, as with a file for each organ."""
    cases = [case for case in cases if not case.error]
    ways: list[Spelling] = [lambda scan: Path(scan.source_name), _from_own_folder]
    if len(cases) == 1:
        # The folder that was given may be the case's own.
        ways.append(lambda scan: Path(scan.top.name, scan.source_name))
    indexes = [_Index(cases, way) for way in ways]
    restored = []
    for found in predictions:
        names = found.name, without_first_channel(found.name)
        fitting = next(filter(None, (index.fitting(found, name) for name in names for index in indexes)), [])
        restored.append(_case(found, cases if found.is_given_outright and len(cases) == 1 else fitting))
    used = {case.origin for case in restored}
    if missed := [case.members[0].source_name for case in cases if case not in used]:
        notes.append(f"There is no prediction for {first_few(missed, 3)}.")
    return restored


def _case(found: Found, fitting: list[Case]) -> Case:
    if len(fitting) > 1:
        scans = first_few([case.members[0].source_name for case in fitting], 3)
        raise ValueError(f"the pairing is ambiguous: {found.path} fits the scans {scans}; give only its own")
    member = Member(found.path, found.top, "mask", "it is a prediction", is_settled=True)
    return Case((member,), fitting[0]) if fitting else Case((member,), error=_NO_CASE)


def _from_own_folder(scan: Member) -> Path:
    """Return a scan's name without the folders above its case, such as imagesTs, which predictions lack."""
    parts = Path(scan.source_name).parts
    last = len(parts) - 1 if name_of(Path(parts[-1])).key else max(len(parts) - 2, 0)
    first = next((place for place in range(last) if name_of(Path(parts[place], "ct")).identity), last)
    return Path(*parts[first:])


class _Index:
    """The cases under one spelling of their scans' names. A prediction finds its own as a mask would."""

    def __init__(self, cases: list[Case], spelling: Spelling) -> None:
        def named(scan: Member) -> Named:
            return Named(
                Found(scan.path, scan.top), name_of(spelling(scan), has_channel=scan.has_channel), ""
            )

        self._cases = {Group([*map(named, case.with_role("scan") or case.members)]): case for case in cases}
        self._owners = Owners(list(self._cases))

    def fitting(self, found: Found, name: Path) -> list[Case]:
        prediction = Named(found, name_of(name, ignored=PREDICTION_WORDS), "it is a prediction")
        return [self._cases[group] for group in self._owners.of(prediction)]
