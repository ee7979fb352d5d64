"""Read, make, write and review one case. The work runs on a thread, or on a cluster's worker."""

from dataclasses import dataclass, replace
from pathlib import Path

from napari_interp._core.errors import error_text
from napari_interp._core.threads import Progress
from napari_interp._io.contents import AskedKind, no_progress
from napari_interp._io.files import load
from napari_interp._io.folders import is_zarr_store
from napari_interp._io.quiet import no_warnings
from napari_interp._recipes.datasets.digests import key_of
from napari_interp._recipes.datasets.ledger import Entry, Stored, is_from_elsewhere, source_of
from napari_interp._recipes.datasets.pairing import Case, Member
from napari_interp._recipes.datasets.pictures import three_planes
from napari_interp._recipes.datasets.privacy import without_folders
from napari_interp._recipes.datasets.results import Results
from napari_interp._recipes.datasets.review import Review
from napari_interp._recipes.datasets.rows import CaseRow, Status, facts_of
from napari_interp._recipes.replay import Made, Replayed, Shared, replay
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.steps import FromFile
from napari_interp._spatial.volume import geometry_of, is_lazy

_NO_SCAN = (
    "It is named as a mask, and no scan has its name. Name them alike, such as case7.nii.gz and "
    "case7_mask.nii.gz, give it after --masks, or make the recipe on a mask."
)
_OLDER = " A result of an earlier run is still in the folder."
_STATED_MASK = (
    "Its file says that it is a mask, so it was sampled as one, and not filtered, clipped or normalised. "
    "To pair it with a scan, give it after --masks."
)


@dataclass(frozen=True)
class Work:
    """What all cases of a run share."""

    recipe: SavedRecipe
    shared: Shared
    recipe_key: str
    out: Path
    force: bool = False
    """Whether every case is made again, whatever is in the folder."""

    def __call__(self, case: Case, progress: Progress = no_progress) -> CaseRow:
        """Run one case. Whatever goes wrong becomes its row, so that the other cases go on."""
        try:
            with no_warnings():
                return self._row(case, progress)
        except Exception as error:
            return self.failure(case, error)

    def failure(self, case: Case, error: BaseException) -> CaseRow:
        is_stale = Entry(self.out, case.name).exists and (self.out / case.name).exists()
        message = self._shareable(error_text(error), case).rstrip(".") + "." + (_OLDER if is_stale else "")
        return replace(_blank_row(case), error=message)

    def _shareable(self, text: str, case: Case) -> str:
        """The text with each path counted from what was given."""
        linked = [member.path.resolve().parent for member in case.members if member.path.is_symlink()]
        tops = [member.top for member in case.members]
        return without_folders(text, [*tops, *linked, self.out, *(file.parent for file in self.recipe.files)])

    def _row(self, case: Case, progress: Progress) -> CaseRow:
        if case.scan is None:
            raise ValueError(_NO_SCAN)
        entry = Entry(self.out, case.name)
        names = [member.name for member in case.members]
        results = Results(entry, entry.read())
        sources = {member.name: source_of(member.path) for member in case.members}
        key = key_of(self.recipe_key, *names, *(source["content"] for source in sources.values()))
        stored = results.stored
        sources = stored["sources"] | sources
        if not self.force and stored.get("key") == key and all(map(results.exists, names)):
            if stored["sources"] != sources:
                # The inputs have moved, and may be mended in their new place.
                entry.write(stored | {"sources": sources})
            return self._stored_row(case, "skipped", stored, results.changed(names))
        made, kept = self._make(case, results, sources, progress)
        stored = {"key": key, "left": stored["left"], "sources": sources, **made}
        entry.write(stored)
        return self._stored_row(case, "done", stored, kept)

    def _stored_row(self, case: Case, status: Status, stored: Stored, kept: list[str]) -> CaseRow:
        row = replace(_blank_row(case), status="kept" if kept else status, **stored["row"])
        flags = [f"{name} is not as the run left it, and is kept; --force would replace it." for name in kept]
        flags += [
            f"The mask {name} is left from an earlier run, and may not fit."
            for name in stored["left"]
            if name not in (row.name, row.mask_output) and (self.out / name).exists()
        ]
        return replace(row, flags=flags + row.flags)

    def _make(
        self, case: Case, results: Results, sources: Stored, progress: Progress
    ) -> tuple[Stored, list[str]]:
        """Write the results. Return all that the report will say of them, and the edited ones that stay."""
        review = Review()
        kinds: tuple[AskedKind, ...] = ("labels" if self.recipe.kind == "labels" else "auto", "labels")
        scan, *masks = (_read(member, kind, review, progress) for member, kind in zip(case.members, kinds))
        mask = masks[0] if masks else None
        result = self._replayed(scan, mask, review, progress)
        new = {
            member.name: one.volume for member, one in zip(case.members, (result.scan, result.mask)) if one
        }
        kept = [] if self.force else results.to_keep(new, progress)
        for member in case.members:
            if results.exists(member.name) and is_from_elsewhere(results.stored, member.name, member.path):
                review.flags.append(f"{member.name} replaced the result of another input.")
        for name in new:
            if name in kept:
                continue
            notes = results.write(name, new[name], sources, progress)
            review.warnings += [f"Its result {Path(name).name}: {note}." for note in notes]
            if is_lazy(new[name].data):
                # The result is read back, so that looking at it does not compute it again.
                new[name] = load(self.out / name, kind=new[name].kind).volume
        # A lazy result tells of clipped values only as it is written.
        review.warnings += result.notes
        after = new[case.name]
        mask_after = new[case.mask.name] if case.mask else None
        mask_before = mask.volume if mask else None
        review.check_results(self.recipe, (scan.volume, after), (mask_before, mask_after), result.was_moved)
        row = {
            "flags": review.flags,
            "warnings": [self._shareable(warning, case) for warning in dict.fromkeys(review.warnings)],
            "labels": review.summary,
            "before": facts_of(scan.volume),
            "after": facts_of(after),
        }
        return {"row": row, "labels": review.labels, "pictures": three_planes(after, mask_after)}, kept

    def _replayed(self, scan: Made, mask: Made | None, review: Review, progress: Progress) -> Replayed:
        recipe, order = self.recipe, geometry_of(scan.volume).orientation
        if scan.volume.kind != recipe.kind:
            recipe = _for_masks(recipe)
            review.flags.append(_STATED_MASK)
        if mask:
            review.check_mask(scan.volume, mask.volume)
        try:
            return replay(recipe, scan, mask, self.shared, order, progress)
        except ValueError as error:
            # A mask that is off its scan is often the true cause.
            raise ValueError(" ".join([f"{error}.", *review.flags])) from error


def _for_masks(recipe: SavedRecipe) -> SavedRecipe:
    """The steps that a recipe for scans takes a mask through."""
    steps = []
    for step in recipe.steps:
        if step.operation.takes_labels:
            settings = step.operation.mask_settings(step.settings, step.mask_interpolation)
            steps.append(replace(step, settings=settings))
    return replace(recipe, steps=tuple(steps), kind="labels")


def _blank_row(case: Case) -> CaseRow:
    scan, mask = (one.source_name if one else "" for one in (case.scan, case.mask))
    return CaseRow(case.name, "failed", scan, mask, case.mask.name if case.mask else "")


def _read(member: Member, kind: AskedKind, review: Review, progress: Progress) -> Made:
    scan = load(member.path, kind=kind, progress=progress)
    notes = list(scan.own_notes)
    # The other volumes of a DICOM folder are cases of their own.
    if scan.others and is_zarr_store(member.path):
        notes.append(f"it also holds {', '.join(scan.others)}, which the run leaves out")
    review.warnings += [f"{member.path.name}: {note}." for note in notes]
    return Made(FromFile(member.path, scan.volume.kind, orientation=None), scan.volume)
