"""The two things that a run makes of a case: its files through the recipe, or a prediction back again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from napari_interp._align.registration.report import RegistrationReport
from napari_interp._core.threads import Progress
from napari_interp._io.files import Scan
from napari_interp._io.folders import is_zarr_store
from napari_interp._recipes.datasets.cases import Case, Member
from napari_interp._recipes.datasets.ledger import Entry
from napari_interp._recipes.datasets.review import Review
from napari_interp._recipes.preparing import Preparation
from napari_interp._recipes.replay import Replayed, Shared
from napari_interp._recipes.roles import CaseInput, Role
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.undoing import placed, read_prediction, restored
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.transforms import Transform, chained
from napari_interp._spatial.volume import Volume, geometry_of


@dataclass(frozen=True, eq=False)
class CaseResult:
    member: Member
    role: Role
    before: Volume
    after: Volume
    notes: list[str]
    """What its reader has said."""


@dataclass(frozen=True, eq=False)
class ScanRegistered:
    """A scan that was registered by itself."""

    member: Member
    reports: list[RegistrationReport]
    transform: Transform | None
    """All its moves together, from its result to its input, unless one of them was by a normalised grid."""
    grid: Geometry
    """The grid of its result."""


class CaseMaker(Protocol):
    def registered(self) -> list[ScanRegistered]: ...

    def results(self) -> Iterator[CaseResult]:
        """Yield the case's results, which are made anew at each call."""

    def new_review(self) -> Review: ...

    def said(self) -> tuple[list[str], list[str]]:
        """Return the flags and the warnings so far."""


def maker_for(case: Case, recipe: SavedRecipe, shared: Shared, progress: Progress) -> CaseMaker:
    members = {member.source(): member for member in (case.origin or case).members}
    first_visit = (case.origin or case).first_visit
    first = [member.source() for member in first_visit.members] if first_visit else []
    preparation = Preparation(recipe, shared, list(members), progress, first)
    if case.origin:
        _check_is_original(members[preparation.lead.source], preparation)
        return _Restorer(preparation, case.members[0], progress)
    return _Preparer(preparation, members)


def _check_is_original(scan: Member, case: Preparation) -> None:
    regrids = case.recipe.carries_mask and not case.course.was_moved
    is_unchanged = regrids and geometry_of(case.course.scan.volume).same_as(case.grid)
    if is_unchanged and Entry(scan.top, scan.source_name).exists:
        raise ValueError(
            f"{scan.source_name} has been prepared already; give the folder of the original scans"
        )


def _notes(member: Member, scan: Scan) -> list[str]:
    notes = list(scan.own_notes)
    # The other volumes of a DICOM folder are cases of their own.
    if scan.others and is_zarr_store(member.path):
        notes.append(f"it also holds {', '.join(scan.others)}, which the run leaves out")
    return [f"{member.path.name}: {note}." for note in notes]


def _all_moves(courses: tuple[Replayed, ...]) -> Transform | None:
    moves = [taken.transform for course in courses for taken in course.taken if taken.moves]
    # A position in the result goes through the last step first.
    known = [move for move in reversed(moves) if move is not None]
    return chained(known) if len(known) == len(moves) else None


@dataclass(frozen=True)
class _Preparer:
    case: Preparation
    members: dict[CaseInput, Member]

    def registered(self) -> list[ScanRegistered]:
        grid = geometry_of(self.case.course.scan.volume)
        return [
            ScanRegistered(self.members[scan], courses[0].reports, _all_moves(courses), grid)
            for scan, courses in self.case.registered().items()
        ]

    def results(self) -> Iterator[CaseResult]:
        for outcome in self.case.outcomes():
            before = outcome.before
            member = self.members[before.source]
            yield CaseResult(member, before.role, before.volume, outcome.after, _notes(member, before.scan))

    def new_review(self) -> Review:
        was_moved = self.case.course.was_moved or bool(self.case.registered())
        return Review(self.case.recipe, was_moved, self.case.mask_count)

    def said(self) -> tuple[list[str], list[str]]:
        return self.case.flags, self.case.notes


class _Restorer:
    def __init__(self, case: Preparation, member: Member, progress: Progress) -> None:
        self._case, self._member, self._progress = case, member, progress
        self._said: list[str] = []

    def registered(self) -> list[ScanRegistered]:
        """A transform is saved when the scan is prepared, and not when it is undone."""
        reports = self._case.course.reports
        return [ScanRegistered(self._member, reports, None, self._case.grid)] if reports else []

    def results(self) -> Iterator[CaseResult]:
        scan = read_prediction(self._member.path, self._progress)
        before = placed(scan.volume, self._case, self._said.append)
        after = restored(before, self._case, self._said.append, self._progress)
        # What a reader assumes of the geometry does not hold for a prediction that has been given another.
        is_as_read = (before.affine == scan.volume.affine).all()
        yield CaseResult(
            self._member, "mask", before, after, _notes(self._member, scan) if is_as_read else []
        )

    def new_review(self) -> Review:
        recipe = SavedRecipe(tuple(step for step in self._case.recipe.steps if step.operation.registers))
        return Review(recipe, self._case.course.was_moved, 1, backdrop=self._case.lead.volume)

    def said(self) -> tuple[list[str], list[str]]:
        doubts = [repr(report) for report in self._case.course.reports if report.verdict != "good"]
        return doubts, self._said
