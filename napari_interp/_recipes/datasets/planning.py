"""Settle the cases of a run, and the names of their results. Nothing is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_interp._io.errors import existing_path, reading
from napari_interp._io.recognition import has_volume_suffix
from napari_interp._io.transforms.reading import files_behind
from napari_interp._recipes.datasets.cases import Case, cases_of, first_clash, with_outputs
from napari_interp._recipes.datasets.digests import digest_of, file_digest, key_of
from napari_interp._recipes.datasets.finding import Found, find_volumes
from napari_interp._recipes.datasets.listing import is_listing, listed_cases
from napari_interp._recipes.datasets.restoring import prediction_cases
from napari_interp._recipes.datasets.sidecars import sidecars_beside
from napari_interp._recipes.datasets.transforms import transform_names
from napari_interp._recipes.datasets.visits import with_first_visits
from napari_interp._recipes.replay import Shared
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.saving import as_json, read_recipe
from napari_interp._recipes.stored_settings import FIRST_VISIT
from napari_interp._recipes.trial import checked_by_trial


@dataclass(frozen=True)
class RunRequest:
    """What the user has asked for."""

    recipe: Path
    given: Sequence[Path]
    masks: Sequence[Path] = ()
    suffix: str | None = None
    predictions: Path | None = None
    """The predictions to put back on the cases, in place of preparing those."""


@dataclass(frozen=True)
class Planned:
    recipe: SavedRecipe
    shared: Shared
    recipe_key: str
    cases: list[Case] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sidecars: list[Path] = field(default_factory=list)


def planned(request: RunRequest) -> Planned:
    recipe = read_recipe(request.recipe)
    with reading(request.recipe):
        plan = Planned(recipe, checked_by_trial(recipe), _recipe_key(recipe, request.recipe.parent))
    predictions = _predictions(request.predictions, plan.notes) if request.predictions else []
    cases = _cases(request, plan, {one.path.resolve() for one in predictions})
    if recipe.registration_onto(FIRST_VISIT):
        cases = with_first_visits(cases)
    if predictions:
        plan.sidecars.clear()
        cases = prediction_cases(predictions, cases, plan.notes)
    # A .npy file could not hold the geometry that a prediction has just been given.
    plan.cases.extend(with_outputs(cases, request.suffix, (".npy",) if predictions else ()))
    if recipe.registers and not predictions:
        _check_names_of_transforms(plan.cases)
    return plan


def _check_names_of_transforms(cases: list[Case]) -> None:
    members = [member for case in cases for member in case.members]
    names = [name for member in members if member.role == "scan" for name in transform_names(member.name)]
    if clash := first_clash([*(member.output for member in members), *map(Path, names)]):
        raise ValueError(f"two results would be called {clash}; run their cases apart, or rename one")


def _recipe_key(recipe: SavedRecipe, folder: Path) -> str:
    """Return a checksum of the steps and of the files that they name, but not of the JSON's layout."""
    files = [file for path in recipe.files for file in files_behind(path)]
    digests = [
        digest_of(file) if file.is_dir() or has_volume_suffix(file) else file_digest(file) for file in files
    ]
    return key_of(as_json(recipe, folder), *digests)


def _predictions(given: Path, notes: list[str]) -> list[Found]:
    found = find_volumes([existing_path(given)], notes=notes)
    if not found:
        refusal = f"there is no volume in {given}; give the folder of predictions"
        raise ValueError(". ".join([refusal, *notes[:1]]))
    return found


def _cases(request: RunRequest, plan: Planned, unwanted: set[Path]) -> list[Case]:
    recipe, given = plan.recipe, [path for path in request.given if not is_listing(path)]
    found = find_volumes(given, notes=plan.notes, sidecars=plan.sidecars)
    found += find_volumes(list(request.masks), as_masks=True, notes=plan.notes)
    found = [one for one in found if not (unwanted and one.path.resolve() in unwanted)]
    cases = cases_of(found, are_masks=recipe.kind == "labels")
    for listing in filter(is_listing, request.given):
        listed = listed_cases(listing, are_masks=recipe.kind == "labels")
        plan.sidecars.extend(sidecars_beside(listed))
        cases += listed
    plan.sidecars[:] = [path for path in plan.sidecars if path != request.recipe.absolute()]
    if not cases:
        refusal = f"there is no volume in {', '.join(map(str, request.given))}; give scans, or their folder"
        raise ValueError(". ".join([refusal, *plan.notes[:1]]))
    if recipe.needs_mask and recipe.kind == "image" and all(len(case.members) == 1 for case in cases):
        raise ValueError(
            "the recipe needs each case's mask, and no scan has one; name them as case7.nii.gz and "
            "case7_mask.nii.gz, give their folder as --masks, or list them in a CSV of cases"
        )
    return cases
