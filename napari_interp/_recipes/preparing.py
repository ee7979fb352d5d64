"""Take all the scans and masks of one case through a recipe, onto one grid.

One scan leads: it takes the steps first, and so decides each grid and transform. The others follow one at a
time, so that a case with a file for each organ is never all in memory. Under a recipe that registers
onto the first scan, each of the others is first laid on that, and takes its own masks along.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_interp._core.errors import EXPECTED, error_text, first_few
from napari_interp._core.threads import Progress
from napari_interp._measure.outside import labels_outside, outside_grid
from napari_interp._recipes.following import followed, is_on, losses_on
from napari_interp._recipes.guiding import meant_among, union_of
from napari_interp._recipes.owning import owner_of
from napari_interp._recipes.replay import Made, Replayed, Shared, replay
from napari_interp._recipes.roles import BY_VOXELS, CaseInput, OpenInput, opened
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.stored_settings import FIRST_SCAN, FIRST_VISIT
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.volume import Volume, geometry_of

FEW_FILES = 6
"""A case with no more files than this holds them in memory. A larger one reads a file again if it must."""
_FINER = 0.99
_TREATED = {
    "mask": "was sampled as a mask, and not filtered, clipped or normalised",
    "scan": "was treated as a scan",
    "probabilities": "was blended as probabilities, and not filtered, clipped or normalised",
}


@dataclass(frozen=True, eq=False)
class Prepared:
    before: OpenInput
    after: Volume


class Preparation:
    """One case, whose leading scan is chosen when it is made. `flags` gathers what the user should know.

    `first_visit` holds the files of the patient's first visit, unless this case is that visit.
    """

    def __init__(
        self,
        recipe: SavedRecipe,
        shared: Shared,
        sources: Sequence[CaseInput],
        progress: Progress,
        first_visit: Sequence[CaseInput] = (),
    ) -> None:
        self.flags: list[str] = []
        self._shared, self._sources, self._progress = shared, sources, progress
        self._held: dict[CaseInput, OpenInput] = {}
        self._masks = [source for source in sources if source.role == "mask"]
        self._told: dict[str, CaseInput] = {}
        self._course: Replayed | None = None
        self._first_visit, self._onto_lead = first_visit, recipe.registration_onto(FIRST_SCAN)
        self._grids: dict[CaseInput, Geometry] = {}
        self._laid: dict[CaseInput, Replayed] = {}
        self.lead = self._leading()
        if recipe.registers and self.lead.volume.kind != recipe.kind:
            raise ValueError(f"{self.lead.source.name} is a mask, and the case has no scan to register")
        self.recipe = recipe if self.lead.volume.kind == recipe.kind else recipe.for_masks()
        self.grid = geometry_of(self.lead.volume)

    @property
    def mask_count(self) -> int:
        return len(self._masks)

    @property
    def notes(self) -> list[str]:
        """What the steps have said. A lazy result tells of its losses only once it is computed."""
        own = self.course.notes
        whose = "Its mask" if len(self._sources) == 2 and self._masks else ""
        return [
            *(note for note in own if note not in self.flags),
            *(f"{whose or one.name}: {note}" for note, one in self._told.items() if note not in own),
        ]

    def outcomes(self) -> Iterator[Prepared]:
        """Yield the result of each file, and that of the leading scan first."""
        yield Prepared(self.lead, self.course.scan.volume)
        for source in self._sources:
            if source is not self.lead.source:
                one = self.opened(source)
                yield Prepared(one, self._followed(one))

    def opened(self, source: CaseInput) -> OpenInput:
        one = self._held.get(source) or opened(source, self._progress)
        if len(self._sources) <= FEW_FILES:
            self._held[source] = one
        return one

    def _flag(self, text: str) -> None:
        if text not in self.flags:
            self.flags.append(text)

    def _flag_role(self, one: OpenInput) -> None:
        if one.why:
            self._flag(f"{one.source.name} {_TREATED[one.role]}, because {one.why}.")

    def _leading(self) -> OpenInput:
        """Open the scans, and return the one that leads."""
        expected = [source for source in self._sources if source.role == "scan"]
        # Where none of those is a scan, the names may be the wrong way round.
        grids = self._scans_among(expected) or self._scans_among(self._masks)
        if not grids and len(expected) < len(self._sources):
            grids = self._as_phantoms(expected)
        lead = self.opened(self._finest(grids) if grids else (expected or self._sources)[0])
        self._grids = {lead.source: geometry_of(lead.volume)} | grids
        if lead.role == "probabilities":
            raise ValueError(f"{lead.source.name} is no mask, because {lead.why}, and the case has no scan")
        self._held[lead.source] = lead
        self._flag_role(lead)
        return lead

    def _as_phantoms(self, expected: list[CaseInput]) -> dict[CaseInput, Geometry]:
        """Take what stands as the scans of some masks for scans, if only their flat voxels say otherwise."""
        for source in expected:
            if self.opened(source).why == BY_VOXELS:
                self._held[source] = replace(opened(replace(source, is_settled=True)), source=source)
                self._masks.remove(source)
        return self._scans_among(expected)

    def _scans_among(self, sources: list[CaseInput]) -> dict[CaseInput, Geometry]:
        grids = {}
        for one in map(self.opened, list(sources)):
            if one.role == "scan":
                self._held = self._held or {one.source: one}
                grids[one.source] = geometry_of(one.volume)
            elif one.role == "mask" and one.source not in self._masks:
                self._masks.append(one.source)
        return grids

    def _finest(self, grids: dict[CaseInput, Geometry]) -> CaseInput:
        """Choose the scan with the smallest voxels among those that hold every label, or the user's own."""
        first = min(grids, key=lambda source: not source.leads)
        if first.leads or self._onto_lead or all(grid.same_as(grids[first]) for grid in grids.values()):
            return first
        whole = dict(grids)
        for mask in map(self.opened, self._masks):
            if mask.role == "mask":
                whole = {
                    source: grid for source, grid in whole.items() if not reaches_outside(mask.volume, grid)
                }
        choices = whole or grids
        least = min(grid.voxel_mm3 for grid in choices.values())
        return next(source for source, grid in choices.items() if _FINER * grid.voxel_mm3 <= least)

    @property
    def course(self) -> Replayed:
        """The leading scan after the recipe, with the steps that it took."""
        # Python 3.11's cached_property has one lock for all instances, so cases would wait for each other.
        self._course = self._course or self._led()
        return self._course

    def _led(self) -> Replayed:
        meant = self._meant() if self.recipe.needs_mask else []
        only = next(self._masks_among(meant), None) if len(meant) == 1 else None
        mask = None if only is None or only is self.lead else self._on_lead(only)
        gather = partial(self._union, meant) if len(meant) > 1 else None
        order = self.grid.orientation
        itself = Replayed(self.lead.made, None)
        firsts = {
            FIRST_SCAN: itself,
            FIRST_VISIT: self._opened_first_visit() if self._first_visit else itself,
        }
        try:
            course = replay(
                self.recipe, self.lead.made, mask, self._shared, order, self._progress, gather, firsts
            )
        except ValueError as error:
            # A mask that is off its scan is often the true cause.
            raise ValueError(" ".join([f"{str(error).rstrip('.')}.", *self.flags])) from error
        for report in course.reports:
            if report.verdict != "good":
                self._flag(repr(report))
        if self._onto_lead and len(self._grids) == 1:
            self._flag("The case has only one scan, so there is none to register onto it.")
        return course

    def _opened_first_visit(self) -> Replayed:
        """Return the first visit's leading scan, with its mask if the registration reads that."""
        step = self.recipe.registration_onto(FIRST_VISIT)
        try:
            visit = Preparation(self.recipe, self._shared, self._first_visit, self._progress)
            scan = Replayed(visit.lead.made, None)
            meant = visit._meant() if step and isinstance(step.settings.get("fixed_mask"), str) else []
            return replace(scan, mask=visit._union(meant, scan)) if meant else scan
        except EXPECTED as error:
            raise ValueError(f"its first visit, {self._first_visit[0].name}: {error_text(error)}") from error

    def _owner(self, one: OpenInput) -> CaseInput:
        """Return the scan with which a file moves."""
        if not self._onto_lead:
            return self.lead.source
        return one.source if one.source in self._grids else owner_of(one, self._grids)

    def _laid_on_lead(self, scan: CaseInput) -> Replayed:
        """Register a further scan onto the leading one. Only the step is kept, and none of the voxels."""
        if scan not in self._laid:
            assert self._onto_lead
            recipe, firsts = SavedRecipe((self._onto_lead,)), {FIRST_SCAN: Replayed(self.lead.made, None)}
            made, order = self.opened(scan).made, self.grid.orientation
            try:
                laid = replay(recipe, made, None, self._shared, order, self._progress, None, firsts)
            except ValueError as error:
                raise ValueError(f"{scan.name} onto {self.lead.source.name}: {error}") from error
            self._laid[scan] = replace(laid, scan=laid.taken[-1].grid_after)
            for note in laid.notes:
                self._flag(f"{scan.name}: {note}")
        return self._laid[scan]

    def _on_lead(self, one: OpenInput) -> Made:
        """Return a file's volume after its own scan's registration onto the leading one, if there is any."""
        if (owner := self._owner(one)) is self.lead.source:
            return one.made
        laid, tell = self._laid_on_lead(owner), partial(self._tell, one.source)
        return replace(one.made, volume=followed(laid, one.made, one.role, tell, self._progress))

    def registered(self) -> dict[CaseInput, tuple[Replayed, ...]]:
        """Return each scan that is registered by itself, with the steps that it takes, in their order."""
        further = list(self._grids)[1:] if self._onto_lead else []
        own = {self.lead.source: (self.course,)} if self.course.reports else {}
        return own | {scan: (self._laid_on_lead(scan), self.course) for scan in further}

    def _meant(self) -> list[CaseInput]:
        """Return the masks that the steps read."""
        names = meant_among(self.recipe, [source.name for source in self._masks])
        meant = [source for source in self._masks if source.name in names]
        if self._masks and not meant:
            wanted, held = " or ".join(self.recipe.masks), first_few([one.name for one in self._masks], 3)
            raise ValueError(f"the recipe needs the mask {wanted}, and the case has {held}")
        return meant

    def _masks_among(self, sources: list[CaseInput]) -> Iterator[OpenInput]:
        return (self._checked(one) for one in map(self.opened, sources) if one.role == "mask")

    def _union(self, sources: list[CaseInput], so_far: Replayed) -> Made:
        """Join masks once each has taken the steps so far. A resampled union can reach elsewhere."""
        masks = (
            (
                one.source.name,
                followed(so_far, self._on_lead(one), "mask", partial(self._tell, one.source), self._progress),
            )
            for one in self._masks_among(sources)
        )
        return union_of(masks, self.recipe, geometry_of(so_far.scan.volume))

    def _checked(self, one: OpenInput) -> OpenInput:
        """Flag what a volume loses on the leading scan's grid."""
        self._flag_role(one)
        grid = self._grids[self._owner(one)]
        if one.role != "mask":
            self._check_scan(one, grid)
        elif not is_on(grid, one.volume):
            mask = "The mask" if len(self._masks) == 1 else "A mask"
            if reaches_outside(one.volume, grid):
                self._flag(f"{mask} is off its scan: some of its labels lie outside, and were cut.")
            else:
                self._flag(f"{mask} is off its scan's grid. It was put on that by position in the patient.")
        return one

    def _check_scan(self, one: OpenInput, grid: Geometry) -> None:
        name, lead = one.source.name, self.lead.source.name
        try:
            losses = losses_on(grid, self.course, one.volume)
        except ValueError as error:
            raise ValueError(
                f"{name} cannot go on the grid of {lead}: {error}; align them first or, if they are two "
                "cases, list them in a CSV of cases"
            ) from None
        if losses:
            self._flag(f"{name} was put on the grid of {lead}: {', and '.join(losses)}.")

    def _followed(self, one: OpenInput) -> Volume:
        self._checked(one)
        if self.course.mask and self._masks == [one.source]:
            return self.course.mask.volume
        made = self._on_lead(one)
        try:
            return followed(self.course, made, one.role, partial(self._tell, one.source), self._progress)
        except (ValueError, TypeError, MemoryError) as error:
            raise ValueError(f"{one.source.name}: {error_text(error)}") from error

    def _tell(self, source: CaseInput, note: str) -> None:
        self._told.setdefault(note, source)


def reaches_outside(mask: Volume, grid: Geometry) -> bool:
    is_outside = outside_grid(grid, mask)
    return any(labels_outside(mask, item, is_outside, None) for item in np.ndindex(mask.shape[:-3]))
