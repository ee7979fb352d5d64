"""Make a case of each prediction, which goes back to the scans that it was made for."""

from pathlib import Path

from napari_interp._core.errors import first_few
from napari_interp._io.recognition import stem_of
from napari_interp._recipes.datasets.cases import Case, Member
from napari_interp._recipes.datasets.finding import Found
from napari_interp._recipes.datasets.named import Named
from napari_interp._recipes.datasets.names import name_of, split_channel
from napari_interp._recipes.datasets.owners import Group, Owners
from napari_interp._recipes.datasets.words import PREDICTION_WORDS

_NO_CASE = "No scan has its name. Name it as its scan is named, such as case7.nii.gz for case7_0000.nii.gz"


def prediction_cases(predictions: list[Found], cases: list[Case], notes: list[str]) -> list[Case]:
    """Find each prediction's case. Several may have the same, as with a file for each organ."""
    cases = [case for case in cases if not case.error]
    groups = {_group(case, Path()): case for case in cases}
    if len(cases) == 1:
        # The folder that was given may be the case's own.
        groups[_group(cases[0], Path(cases[0].members[0].top.name))] = cases[0]
    owners, restored = Owners(list(groups)), []
    for found in predictions:
        fitting = list(dict.fromkeys(groups[group] for group in _owners_of(found, owners)))
        if found.is_given_outright and len(cases) == 1:
            fitting = cases
        if len(fitting) > 1:
            scans = first_few([case.members[0].source_name for case in fitting], 3)
            raise ValueError(
                f"the pairing is ambiguous: {found.path} fits the scans {scans}; give only its own"
            )
        member = Member(found.path, found.top, "mask", "it is a prediction", is_settled=True)
        restored.append(Case((member,), fitting[0]) if fitting else Case((member,), error=_NO_CASE))
    used = {case.origin for case in restored}
    if missed := [case.members[0].source_name for case in cases if case not in used]:
        notes.append(f"There is no prediction for {first_few(missed, 3)}.")
    return restored


def _group(case: Case, folder: Path) -> Group:
    scans = case.with_role("scan") or case.members
    names = [name_of(folder / scan.source_name, has_channel=scan.has_channel) for scan in scans]
    return Group([Named(Found(scan.path, scan.top), name, "") for scan, name in zip(scans, names)])


def _owners_of(found: Found, owners: Owners) -> list[Group]:
    def fitting(has_channel: bool) -> list[Group]:
        name = name_of(found.name, has_channel=has_channel, ignored=PREDICTION_WORDS)
        return owners.of(Named(found, name, "it is a prediction"))

    return fitting(False) or (fitting(True) if split_channel(stem_of(found.path))[1] == "0000" else [])
