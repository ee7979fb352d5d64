"""Make, write and review one case, unless it is complete. This runs on a thread or a cluster's worker."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from napari_interp._align.registration.report import RegistrationReport
from napari_interp._core.errors import error_text
from napari_interp._core.threads import Progress
from napari_interp._io.contents import no_progress
from napari_interp._io.files import load
from napari_interp._io.quiet import no_warnings
from napari_interp._recipes.datasets.cases import Case, Member
from napari_interp._recipes.datasets.digests import key_of
from napari_interp._recipes.datasets.ledger import Entry, Stored, is_from_elsewhere, source_of
from napari_interp._recipes.datasets.making import CaseResult, ScanRegistered, maker_for
from napari_interp._recipes.datasets.privacy import without_folders
from napari_interp._recipes.datasets.results import Results
from napari_interp._recipes.datasets.review import Review
from napari_interp._recipes.datasets.rows import CaseRow, Status, figures_of
from napari_interp._recipes.datasets.transforms import (
    name_for,
    remove_transforms,
    transform_names,
    write_transform_of,
)
from napari_interp._recipes.planning import RegistrationFailedError
from napari_interp._recipes.preparing import FEW_FILES
from napari_interp._recipes.replay import Shared
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._spatial.statistics import is_blank
from napari_interp._spatial.volume import is_lazy

_OLDER = " A result of an earlier run is still in the folder."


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
        report = _failed_registration(error)
        registrations = [figures_of(report, case.members[0].source_name)] if report else []
        return replace(_blank_row(case), error=message, registrations=registrations)

    def _shareable(self, text: str, case: Case) -> str:
        """The text with each path counted from what was given."""
        linked = [member.path.resolve().parent for member in case.inputs if member.path.is_symlink()]
        tops = {member.top for member in case.inputs}
        return without_folders(text, [*tops, *linked, self.out, *(file.parent for file in self.recipe.files)])

    def _row(self, case: Case, progress: Progress) -> CaseRow:
        if case.error:
            raise ValueError(case.error)
        names = [member.name for member in case.members]
        results = Results.of(self.out, names)
        read = [source_of(member.path) for member in case.inputs]
        roles = [f"{member.role} {member.is_settled} {member.leads}" for member in case.inputs]
        key = key_of(self.recipe_key, *names, *roles, *(source["content"] for source in read))
        sources, stored = dict(zip(names, read)), results.stored
        is_current = not self.force and stored.get("key") == key
        transforms = replace(_blank_row(case), **stored["row"]).transforms if is_current else []
        if is_current and all(map(results.exists, names + transforms)):
            if not sources.items() <= stored["sources"].items():
                # The inputs have moved, and may be mended in their new place.
                results.finish(stored, sources)
            return self._stored_row(case, "skipped", stored, list(filter(results.is_changed, names)))
        made, kept = self._make(case, results, sources, progress)
        results.finish({"key": key, **made}, sources)
        return self._stored_row(case, "done", stored | made, kept)

    def _stored_row(self, case: Case, status: Status, stored: Stored, kept: list[str]) -> CaseRow:
        row = replace(_blank_row(case), status="kept" if kept else status, **stored["row"])
        flags = [f"{name} is not as the run left it, and is kept; --force would replace it." for name in kept]
        names = {member.name for member in case.members}
        flags += [
            f"The file {name} is left from an earlier run, and may not fit."
            for name in stored["left"]
            if name not in names
            and (self.out / name).exists()
            and not Entry(self.out, name).read().get("key")
        ]
        return replace(row, flags=[*flags, *filter(None, [case.flag]), *row.flags])

    def _make(
        self, case: Case, results: Results, sources: Stored, progress: Progress
    ) -> tuple[Stored, list[str]]:
        """Write the results. Return all that the report will say of them, and the edited ones that stay."""
        maker = maker_for(case, self.recipe, self.shared, progress)
        registered = maker.registered()
        # A large case is made twice where it must be checked first, since it cannot be held.
        held = list(maker.results()) if len(case.members) <= FEW_FILES else None
        new = [name for name in results.names if not results.exists(name)]
        must_check = not self.force and len(new) < len(results.names)
        kept = _to_keep(held or maker.results(), results, progress) if must_check else []
        review = maker.new_review()
        transforms = {name_for(one.member.name, one.transform) for one in registered if one.transform}
        results.begin()
        try:
            for one in registered:
                if one.transform:
                    write_transform_of(self.out, one.member.name, one.transform, one.grid, force=self.force)
            for result in held or maker.results():
                self._write(result, results, sources, result.member.name in kept, review, progress)
        except (ValueError, TypeError, OSError, MemoryError):
            for name in new:
                results.withdraw(name)
            remove_transforms(self.out, transforms)
            raise
        earlier = {name for result in results.names for name in transform_names(result)}
        remove_transforms(self.out, earlier - transforms)
        # A lazy result tells of clipped values only as it is written.
        flags, warnings = maker.said()
        review.flags[:0] = flags
        review.warnings = [self._shareable(warning, case) for warning in review.warnings + warnings]
        made = review.stored()
        made["row"]["registrations"] = [figures for one in registered for figures in _figures(one)]
        return made, kept

    def _write(
        self,
        result: CaseResult,
        results: Results,
        sources: Stored,
        is_kept: bool,
        review: Review,
        progress: Progress,
    ) -> None:
        name, after = result.member.name, result.after
        review.warnings += result.notes
        if results.exists(name) and is_from_elsewhere(results.stored, name, result.member.path):
            review.flags.append(f"{name} replaced the result of another input.")
        if not is_kept:
            notes = results.write(name, after, sources[name], progress)
            review.warnings += [f"Its result {Path(name).name}: {note}." for note in notes]
            if is_lazy(after.data):
                # The result is read back, so that looking at it does not compute it again.
                after = load(self.out / name, kind=after.kind).volume
        review.add(name, result.role, result.before, after)


def _figures(scan: ScanRegistered) -> list[Stored]:
    transform = name_for(scan.member.name, scan.transform) if scan.transform else ""
    return [figures_of(report, scan.member.source_name, transform) for report in scan.reports]


def _failed_registration(error: BaseException | None) -> RegistrationReport | None:
    """Return the report of the registration that an error goes back to, if it does."""
    while error is not None and not isinstance(error, RegistrationFailedError):
        error = error.__cause__
    return error.report if error else None


def _to_keep(made: Iterable[CaseResult], results: Results, progress: Progress) -> list[str]:
    """Return the edited results that stay, or raise if to write the others would lose work."""
    kept, blanked, has_labels = [], [], False
    for result in made:
        name, is_mask = result.member.name, result.role == "mask"
        if results.must_keep(name, result.after, progress):
            kept.append(name)
        elif results.would_blank(name, result.after):
            blanked.append((name, is_mask))
        has_labels = has_labels or (is_mask and not is_blank(result.after))
    # A crop leaves the files of many organs empty.
    if lost := [name for name, is_mask in blanked if not (is_mask and has_labels)]:
        raise FileExistsError(
            f"the new {lost[0]} would be blank, so the earlier results are kept; check the recipe and the "
            "input, or add --force"
        )
    return kept


def _blank_row(case: Case) -> CaseRow:
    def names(members: Iterable[Member]) -> list[str]:
        return [member.source_name for member in members]

    scans, masks = (case.origin or case).with_role("scan"), case.with_role("mask")
    of_scans, of_masks = ([member.name for member in case.with_role(role)] for role in ("scan", "mask"))
    return CaseRow(case.name, "failed", names(scans), names(masks), of_scans, of_masks)
