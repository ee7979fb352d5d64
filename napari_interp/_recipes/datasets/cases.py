"""The cases of a run: each patient's scans and masks, with the names of their results."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from napari_interp._core.errors import EXPECTED, first_few
from napari_interp._io.quiet import no_warnings
from napari_interp._io.recognition import format_by_name, stem_of
from napari_interp._recipes.datasets.finding import Found
from napari_interp._recipes.datasets.grouping import grouped
from napari_interp._recipes.datasets.named import Named
from napari_interp._recipes.roles import CaseInput, opened

_USUAL_SUFFIX = ".nii.gz"


@dataclass(frozen=True)
class Member:
    """A scan or a mask, with the name of its result within the results' folder."""

    path: Path
    top: Path
    """The folder from which the report names it."""
    role: Literal["scan", "mask"]
    """What it is expected to be. Its voxels have the last word when the case is run."""
    why: str = ""
    is_settled: bool = False
    leads: bool = False
    has_channel: bool = False
    """Whether its name ends in nnU-Net's number of a channel."""
    output: Path = Path()

    @property
    def name(self) -> str:
        return self.output.as_posix()

    @property
    def source_name(self) -> str:
        return self.path.relative_to(self.top).as_posix()

    def source(self) -> CaseInput:
        return CaseInput(self.source_name, self.path, self.role, self.is_settled, self.leads)


@dataclass(frozen=True)
class Case:
    """The files of one patient at one visit, with the scans first."""

    members: tuple[Member, ...]
    origin: "Case | None" = None
    """If the one member is a prediction, the case that it goes back to."""
    error: str = ""
    """Why it cannot be run, if that is known from the start."""
    flag: str = ""
    """Why it stands out, if that is known from the start."""
    patient: str = ""
    visit: str = ""
    """What a CSV of cases calls its patient and its visit."""
    first_visit: "Case | None" = None
    """The case onto which the recipe registers this one."""

    @property
    def name(self) -> str:
        return self.members[0].name

    @property
    def inputs(self) -> tuple[Member, ...]:
        return self.members + tuple(
            one for case in (self.origin, self.first_visit) if case for one in case.inputs
        )

    def with_role(self, role: str) -> list[Member]:
        return [member for member in self.members if member.role == role]


NO_SCAN = (
    "It is named as a mask, and no scan has its name. Name them alike, such as case7.nii.gz and "
    "case7_mask.nii.gz, list them in a CSV of cases, or make the recipe on a mask"
)


def cases_of(found: list[Found], *, are_masks: bool = False) -> list[Case]:
    """Make the cases. For a recipe that was made on a mask, each volume is one."""
    # A file that is reached twice counts once, and as a mask if it was given as one.
    found = list({one.path: one for one in sorted(found, key=lambda one: one.is_given_as_mask)}.values())
    if are_masks:
        return [Case((Member(one.path, one.top, "mask", "the recipe is for masks", True),)) for one in found]
    groups, lone = grouped(found, _look)
    places = {one: place for place, one in enumerate(found)}
    for group in groups:
        for files in (group.scans, group.masks):
            files.sort(key=lambda one: ("derivatives" in one.found.name.parts, places[one.found]))
    groups.sort(key=lambda group: places[group.scans[0].found])
    cases = [Case(tuple(map(_member, group.scans + group.masks))) for group in groups]
    return cases + [Case((_member(mask),), error=NO_SCAN) for mask in lone]


def _look(path: Path, is_named_as_mask: bool) -> str:
    """Say why a file is not what its name says, if it is not. One that is damaged fails with its case."""
    with suppress(*EXPECTED), no_warnings():
        return opened(CaseInput(path.name, path, "mask" if is_named_as_mask else "scan")).why
    return ""


def _member(one: Named) -> Member:
    found = one.found
    if one.why_mask:
        return Member(found.path, found.top, "mask", one.why_mask, found.is_given_as_mask)
    if one.has_channel:
        why = f"its name ends in channel {one.name.channel[0]}"
        return Member(found.path, found.top, "scan", why, has_channel=True)
    return Member(found.path, found.top, "scan", "nothing marks it as a mask")


def with_outputs(cases: list[Case], suffix: str | None, unfit: tuple[str, ...] = ()) -> list[Case]:
    """Name all results as their inputs. If two would clash, each goes into a folder named as its own top."""
    members = [member for case in cases for member in case.members]
    names = [_output_name(Path(member.source_name), suffix, unfit) for member in members]
    if first_clash(names):
        names = [member.top.name / name for member, name in zip(members, names)]
    if clash := first_clash(names):
        paths = [str(member.path) for member, name in zip(members, names) if str(name).casefold() == clash]
        raise ValueError(
            f"the results of {first_few(paths, 3)} would have the same name; run them apart, or rename one"
        )
    named = iter(replace(member, output=name) for member, name in zip(members, names))
    return [replace(case, members=tuple(next(named) for _ in case.members)) for case in cases]


def _output_name(name: Path, suffix: str | None, unfit: tuple[str, ...]) -> Path:
    """With no `suffix` a result keeps its format, unless that is `unfit` or is only read, as DICOM is."""
    if suffix is None and format_by_name(name) and name.suffix.lower() not in unfit:
        return name
    return name.with_name(stem_of(name) + (suffix or _USUAL_SUFFIX))


def first_clash(names: list[Path]) -> str | None:
    """Return a name that occurs twice, ignoring upper and lower case as some disks do."""
    counts = Counter(str(name).casefold() for name in names)
    return next((name for name, count in counts.items() if count > 1), None)
