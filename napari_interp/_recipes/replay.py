"""Repeat a saved recipe on a scan, and take its mask along."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from napari_interp._io.errors import EXPECTED, told
from napari_interp._io.files import load
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.saved import SavedRecipe, SavedStep
from napari_interp._recipes.steps import FromFile, Recipe, Step
from napari_interp._recipes.stored_settings import CASE_INPUT
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume, geometry_of

Shared = Mapping[FromFile, Volume]
"""The volumes that a recipe names, as their files hold them. They are read once for all cases."""


@dataclass(frozen=True, eq=False)
class Made:
    """A volume, with how it came to be."""

    recipe: Recipe
    volume: Volume


@dataclass(frozen=True, eq=False)
class Replayed:
    """The mask is on the scan's grid, and both have their axes in the order in which to write them."""

    scan: Made
    mask: Made | None
    notes: tuple[str, ...] = ()
    was_moved: bool = False
    """Whether a warp has moved the anatomy, so that places before and after cannot be compared."""


def _only_grid(volume: Volume) -> Volume:
    """The same grid, with no voxels to hold in memory."""
    nothing = np.broadcast_to(np.uint8(0), volume.shape[-3:])
    return Volume(nothing, volume.affine, description={"space": volume.description.space})


def read_shared(recipe: SavedRecipe) -> Shared:
    shared = {}
    for number, step in enumerate(recipe.steps, 1):
        for file in SavedRecipe((step,)).shared_volumes:
            try:
                volume = load(file.path, kind=file.kind, **file.options).volume
            except EXPECTED as error:
                raise of_step(number, step, error) from error
            shared[file] = volume if file.kind == "labels" else _only_grid(volume)
    return shared


def of_step(number: int, step: SavedStep, error: Exception) -> ValueError:
    """The error again, with the step that it came from."""
    return ValueError(f"step {number} ({step.operation.name}): {told(error)}")


def bound(
    saved: SavedStep, scan: Made, mask: Made | None, first: Made, shared: Shared
) -> tuple[Step, dict[Recipe, Volume]]:
    """Return the step for this case, and the volumes that it reads."""
    in_hand: dict[Recipe, Volume] = {one.recipe: one.volume for one in (first, mask, scan) if one}
    settings = dict(saved.settings)
    for name, value in saved.settings.items():
        if isinstance(value, FromFile):
            in_hand[value] = (
                reorient(shared[value], value.orientation) if value.orientation else shared[value]
            )
        elif saved.operation.options[name].kind is not Volume:
            continue
        elif value == CASE_INPUT:
            settings[name] = first.recipe
        elif mask is not None or scan.volume.kind == "labels":
            settings[name] = (mask or scan).recipe
        else:
            raise ValueError(f"it needs the case's mask as {name}, and this case has none")
    orientation = saved.orientation or geometry_of(scan.volume).orientation
    return Step(saved.operation, scan.recipe, settings, orientation, saved.mask_interpolation), in_hand


def replay(
    recipe: SavedRecipe, scan: Made, mask: Made | None, shared: Shared, order: str, progress: Progress
) -> Replayed:
    """`order` is that of the axes in the scan's file. Only the latest volumes are held."""
    scan = _turned(scan, order)
    first, state = Made(scan.recipe, _only_grid(scan.volume)), Replayed(scan, _on_grid_of(scan, mask))
    for number, saved in enumerate(recipe.steps, 1):

        def report(share: float, done: int = number - 1) -> None:
            progress((done + share) / len(recipe.steps))

        try:
            state = _after(saved, state, first, shared, report)
        except (ValueError, TypeError, MemoryError) as error:
            raise of_step(number, saved, error) from error
        if isinstance(like := saved.settings.get("like"), FromFile):
            order = geometry_of(shared[like]).orientation
        order = saved.output_orientation or order
    return replace(state, scan=_turned(state.scan, order), mask=state.mask and _turned(state.mask, order))


def _turned(made: Made, orientation: str) -> Made:
    return replace(made, volume=reorient(made.volume, orientation))


def _on_grid_of(scan: Made, mask: Made | None) -> Made | None:
    if mask is None:
        return None
    recipe = Step.onto_grid(mask.recipe, scan.recipe)
    turned = reorient(mask.volume, geometry_of(scan.volume).orientation)
    if geometry_of(turned).same_as(geometry_of(scan.volume)):
        is_alike = turned is mask.volume
        return Made(mask.recipe if is_alike else recipe, replace(turned, affine=scan.volume.affine))
    return Made(recipe, recipe.plan({mask.recipe: mask.volume, scan.recipe: scan.volume}).result())


def _after(saved: SavedStep, state: Replayed, first: Made, shared: Shared, progress: Progress) -> Replayed:
    step, in_hand = bound(saved, state.scan, state.mask, first, shared)
    plan: Plan = step.plan(in_hand)
    notes = [*plan.alerts, *plan.hints]
    scan = Made(step, replace(plan, on_loss=notes.append).result(lambda share: progress(0.8 * share)))
    mask = state.mask
    if mask is not None and step.operation.takes_labels:
        mask_step = step.for_mask(mask.recipe, in_hand)
        mask = Made(mask_step, mask_step.plan(in_hand).result(lambda share: progress(0.8 + 0.2 * share)))
    stays = isinstance(plan.transform, Affine) and np.allclose(plan.transform.matrix, np.eye(4))
    return Replayed(
        scan,
        # A filter with a stride changes the grid too.
        _on_grid_of(scan, mask),
        tuple(dict.fromkeys((*state.notes, *notes))),
        state.was_moved or (step.operation.name == "warp" and not stays),
    )
