"""Read, make, write and review one case. It runs on a thread, or on a cluster's worker."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_interp._batch.ledger import Entry, digest_of, key_of, vouches_for
from napari_interp._batch.pairing import Case, Member
from napari_interp._batch.pictures import three_planes
from napari_interp._batch.review import Review
from napari_interp._batch.rows import Row, Status, facts_of
from napari_interp._io.contents import no_progress
from napari_interp._io.errors import existing_path, told
from napari_interp._io.files import load, save
from napari_interp._io.quiet import no_warnings
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.replay import Made, Shared, replay
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.steps import FromFile
from napari_interp._spatial.volume import Kind, Volume, geometry_of, is_lazy

_NO_SCAN = (
    "It is named as a mask, and no scan has its name. Name them alike, such as case7.nii.gz and "
    "case7_mask.nii.gz, or make the recipe on a mask."
)
_OLDER = " A result of an earlier run is still in the folder."


@dataclass(frozen=True)
class Work:
    """What all cases of a run share."""

    recipe: SavedRecipe
    shared: Shared
    recipe_key: str
    out: Path
    redoes: bool = False
    """Whether a case that is complete is made again all the same."""

    def __call__(self, case: Case, progress: Progress = no_progress) -> Row:
        """Whatever goes wrong becomes the case's row, so that the other cases go on."""
        try:
            with no_warnings():
                return self._row(case, progress)
        except Exception as error:
            return self.failure(case, error)

    def failure(self, case: Case, error: BaseException) -> Row:
        is_stale = bool(Entry(self.out, case.name).read()) and (self.out / case.name).exists()
        message = told(error).rstrip(".") + "." + (_OLDER if is_stale else "")
        return replace(_blank_row(case), error=message)

    def _row(self, case: Case, progress: Progress) -> Row:
        if case.scan is None:
            raise ValueError(_NO_SCAN)
        entry, outputs = Entry(self.out, case.name), [self.out / member.output for member in case.members]
        key = key_of(self.recipe_key, *(digest_of(existing_path(member.path)) for member in case.members))
        earlier = entry.read()
        if not self.redoes and vouches_for(earlier, key, outputs):
            return self._stored_row(case, "skipped", earlier)
        made = self._make(case.scan, case.mask, progress)
        if earlier.get("scan", str(case.scan.path)) != str(case.scan.path) and earlier["key"] != key:
            made["row"]["flags"].append(f"It replaced the result of another scan, {earlier['scan']}.")
        masks = [*earlier.get("masks", []), *([case.mask.output.as_posix()] if case.mask else [])]
        made |= {"scan": str(case.scan.path), "masks": sorted(set(masks))}
        entry.write(key, outputs, made)
        return self._stored_row(case, "done", made)

    def _stored_row(self, case: Case, status: Status, stored: dict[str, Any]) -> Row:
        row = replace(_blank_row(case), status=status, **stored["row"])
        stale = [name for name in stored["masks"] if name != row.mask_output and (self.out / name).exists()]
        flags = [f"The mask {name} is left from an earlier run, and may not fit." for name in stale]
        return replace(row, flags=row.flags + flags)

    def _make(self, scan_file: Member, mask_file: Member | None, progress: Progress) -> dict[str, Any]:
        """Write the results, and return all that the report will say of them."""
        review = Review()
        scan = _read(scan_file, self.recipe.kind, review, progress)
        mask = _read(mask_file, "labels", review, progress) if mask_file else None
        review.check_inputs(scan.volume, mask.volume if mask else None)
        try:
            result = replay(
                self.recipe, scan, mask, self.shared, geometry_of(scan.volume).orientation, progress
            )
        except ValueError as error:
            # A mask that is off its scan is often the true cause.
            raise ValueError(" ".join([f"{error}.", *review.flags])) from error
        review.warnings += result.notes
        after, mask_after = self._written(result.scan.volume, scan_file, review, progress), None
        if result.mask and mask_file:
            mask_after = self._written(result.mask.volume, mask_file, review, progress)
        if self.recipe.kind == "labels":
            review.check_labels(scan.volume, after, None, result.was_moved, self.recipe.wanted_labels)
        elif mask and mask_after:
            images = (scan.volume, after) if self.recipe.only_samples else None
            review.check_labels(mask.volume, mask_after, images, result.was_moved, self.recipe.wanted_labels)
        row = {
            "flags": review.flags,
            "warnings": list(dict.fromkeys(review.warnings)),
            "labels": review.summary,
            "before": facts_of(scan.volume),
            "after": facts_of(after),
        }
        return {"row": row, "labels": review.labels, "pictures": three_planes(after, mask_after)}

    def _written(self, volume: Volume, member: Member, review: Review, progress: Progress) -> Volume:
        """A lazy result is read back, so that looking at it does not compute it again."""
        output = self.out / member.output
        output.parent.mkdir(parents=True, exist_ok=True)
        Entry(self.out, member.output.as_posix()).path.touch()
        review.warnings += [f"Its result {output.name}: {note}." for note in save(volume, output, progress)]
        return load(output, kind=volume.kind).volume if is_lazy(volume.data) else volume


def _blank_row(case: Case) -> Row:
    scan, mask = (str(member.path) if member else "" for member in (case.scan, case.mask))
    return Row(case.name, "failed", scan, mask, case.mask.output.as_posix() if case.mask else "")


def _read(member: Member, kind: Kind, review: Review, progress: Progress) -> Made:
    scan = load(member.path, kind=kind, progress=progress)
    review.warnings += [f"{member.path.name}: {note}." for note in scan.own_notes]
    return Made(FromFile(member.path, kind, orientation=None), scan.volume)
