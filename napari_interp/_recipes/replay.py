"""Repeat a saved recipe on a scan, and take its mask along."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_interp._align.registration.report import RegistrationReport
from napari_interp._core.errors import EXPECTED, error_text
from napari_interp._core.threads import Progress
from napari_interp._io.files import Scan, load
from napari_interp._recipes.options import SAMPLING
from napari_interp._recipes.planning import Planning
from napari_interp._recipes.saved import SavedRecipe, SavedStep
from napari_interp._recipes.steps import FromFile, Recipe, Step
from napari_interp._recipes.stored_settings import CASE_INPUT, CASE_MASK, FSL_IMAGES, INPUT_MASK
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.transforms import Affine, Transform, is_identity
from napari_interp._spatial.volume import Volume, geometry_of

Shared = Mapping[FromFile, Scan]
"""The volumes that a recipe names, as their files hold them. They are read once for all cases."""
Tell = Callable[[str], object]
STAYS = Affine(np.eye(4))
_SCAN_SHARE = 0.8
"""The share of a step's progress that goes to the scan. The rest is for its mask."""


@dataclass(frozen=True, eq=False)
class Made:
    """A volume, with how it came to be."""

    recipe: Recipe
    volume: Volume


@dataclass(frozen=True, eq=False)
class Taken:
    """A step that a scan has taken, with all that the case's other volumes need to take it too."""

    step: Step
    in_hand: Mapping[Recipe, Volume]
    """The masks that it read, and the bare grids of its other volumes."""
    grid_after: Made
    moves: bool
    """Whether it moved the anatomy."""
    transform: Transform | None

    @property
    def report(self) -> RegistrationReport | None:
        """How well its registration went, if it made one."""
        return getattr(self.step.settings.get("found"), "report", None)

    @property
    def grid_before(self) -> Made:
        return Made(self.step.source, self.in_hand[self.step.source])


@dataclass(frozen=True, eq=False)
class Replayed:
    """A scan and its mask, after some or all of a recipe's steps."""

    scan: Made
    mask: Made | None
    said: list[str] = field(default_factory=list)
    taken: tuple[Taken, ...] = ()

    @property
    def was_moved(self) -> bool:
        """Whether a warp has moved the anatomy, so that places before and after cannot be compared."""
        return any(taken.moves for taken in self.taken)

    @property
    def reports(self) -> list[RegistrationReport]:
        return [taken.report for taken in self.taken if taken.report]

    @property
    def notes(self) -> tuple[str, ...]:
        """All that the library has said. A lazy result tells of its losses only once it is computed."""
        return tuple(dict.fromkeys(self.said))

    def tell_of_mask(self, note: str) -> None:
        if note not in self.said:
            self.said.append(f"Its mask: {note}")


Firsts = Mapping[str, Replayed]
"""The scans that FIRST_SCAN and FIRST_VISIT stand for, with their masks, where a case has them."""


def only_grid(volume: Volume) -> Volume:
    """Return the same grid, with no voxels to hold in memory."""
    nothing = np.broadcast_to(np.uint8(0), volume.shape[-3:])
    return Volume(nothing, volume.affine, description={"space": volume.description.space})


def read_shared(recipe: SavedRecipe) -> Shared:
    shared = {}
    for number, step in enumerate(recipe.steps, 1):
        for file in SavedRecipe((step,)).shared_volumes:
            try:
                scan = load(file.path, kind=file.kind, **file.options)
            except EXPECTED as error:
                raise of_step(number, step, error) from error
            is_read = file.kind == "labels" or step.operation.registers
            shared[file] = scan if is_read else replace(scan, volume=only_grid(scan.volume), levels=())
    return shared


def of_step(number: int, step: SavedStep, error: Exception) -> ValueError:
    """The error again, with the step that it came from."""
    return ValueError(f"step {number} ({step.operation.name}): {error_text(error)}")


def bound(
    saved: SavedStep, now: Replayed, start: Replayed, shared: Shared, firsts: Firsts
) -> tuple[Step, dict[Recipe, Volume]]:
    """Return the step for this case, and the volumes that it reads."""
    in_hand = {one.recipe: one.volume for one in (start.scan, start.mask, now.mask, now.scan) if one}
    settings = dict(saved.settings)
    if saved.operation.registers and isinstance(settings["fixed"], str):
        settings = _onto_first(settings, firsts, now, start, in_hand)
    for name, value in list(settings.items()):
        if value is not saved.settings.get(name):
            continue  # It has just been given the first scan, or that scan's mask.
        if isinstance(value, FromFile):
            volume = shared[value].volume
            in_hand[value] = reorient(volume, value.orientation) if value.orientation else volume
        elif saved.operation.options[name].is_mask:
            case = start if value == INPUT_MASK else now
            if case.mask is None and case.scan.volume.kind != "labels":
                raise ValueError(f"it needs the case's mask as {name}, and this case has none")
            settings[name] = (case.mask or case.scan).recipe
        elif saved.operation.options[name].kind is Volume:
            settings[name] = start.scan.recipe
        elif name in FSL_IMAGES and value == CASE_INPUT:
            if not isinstance(start.scan.recipe, FromFile):
                raise ValueError("a transform from FSL needs the scan's file; save the layer, and open that")
            settings[name] = start.scan.recipe.path
    orientation = saved.orientation or geometry_of(now.scan.volume).orientation
    return Step(saved.operation, now.scan.recipe, settings, orientation, saved.mask_interpolation), in_hand


def _onto_first(
    settings: dict[str, Any], firsts: Firsts, now: Replayed, start: Replayed, in_hand: dict[Recipe, Volume]
) -> dict[str, Any]:
    """Put the first scan and its mask in place of their roles, and take them in hand."""
    if settings["fixed"] not in firsts:
        raise ValueError(
            f'it registers onto "{settings["fixed"]}", which needs a data set; run it on a folder'
        )
    first = firsts[settings["fixed"]]
    in_hand |= {one.recipe: one.volume for one in (first.scan, first.mask) if one}
    if first.scan.recipe is start.scan.recipe and not now.was_moved:
        # The first scan itself stays where it is, and only gets the type of voxel that the others get.
        sampling = {name: value for name, value in settings.items() if name in SAMPLING}
        return sampling | {"fixed": first.scan.recipe, "found": STAYS}
    if not isinstance(settings.get("fixed_mask"), str):
        return settings | {"fixed": first.scan.recipe}
    if first.mask is None:
        raise ValueError("it needs the first visit's mask as fixed_mask, and that visit has none")
    return settings | {"fixed": first.scan.recipe, "fixed_mask": first.mask.recipe}


def replay(
    recipe: SavedRecipe,
    scan: Made,
    mask: Made | None,
    shared: Shared,
    order: str,
    progress: Progress,
    gather: Callable[[Replayed], Made] | None = None,
    firsts: Firsts | None = None,
) -> Replayed:
    """Return the scan, and the mask on its grid, with their axes in the order in which to write them.

    `order` is that of the axes in the scan's file. No volume between the first and the latest is held.
    For a case with several masks, `gather` gives their union after the steps so far, if a step reads it.
    """
    notes = [f"{file.path.name}: {note}." for file, one in shared.items() for note in one.own_notes]
    state = start = Replayed(_turned(scan, order), mask, notes)
    for number, saved in enumerate(recipe.steps, 1):

        def report(share: float, done: int = number - 1) -> None:
            progress((done + share) / len(recipe.steps))

        try:
            if gather:
                start = replace(start, mask=gather(start) if INPUT_MASK in saved.case_masks else None)
                state = replace(state, mask=gather(state) if CASE_MASK in saved.case_masks else None)
            state = _after(*bound(saved, state, start, shared, firsts or {}), state, report)
        except (ValueError, TypeError, MemoryError) as error:
            raise of_step(number, saved, error) from error
        if isinstance(like := saved.settings.get(saved.operation.grid_option), FromFile):
            order = geometry_of(shared[like].volume).orientation
        elif saved.operation.registers:
            order = geometry_of(state.scan.volume).orientation
        order = saved.output_orientation or order
    # The mask has had to follow no filter, though one with a stride changes the grid.
    mask = state.mask and _turned(on_grid_of(state.scan, state.mask, state.tell_of_mask), order)
    return replace(state, scan=_turned(state.scan, order), mask=mask)


def _turned(made: Made, orientation: str) -> Made:
    return replace(made, volume=reorient(made.volume, orientation))


def computed(plan: Plan, tell: Tell, progress: Progress | None = None) -> Volume:
    for alert in plan.alerts:
        tell(alert)
    return replace(plan, on_loss=tell).result(progress)


def on_grid_of(scan: Made, mask: Made, tell: Tell) -> Made:
    """Put a mask on its scan's grid, by position in the patient."""
    recipe = Step.onto_grid(mask.recipe, scan.recipe)
    turned = reorient(mask.volume, geometry_of(scan.volume).orientation)
    if geometry_of(turned).same_as(geometry_of(scan.volume)):
        is_alike = turned is mask.volume
        return Made(mask.recipe if is_alike else recipe, replace(turned, affine=scan.volume.affine))
    return Made(recipe, computed(recipe.plan({mask.recipe: mask.volume, scan.recipe: scan.volume}), tell))


def planned_for_mask(
    step: Step, scan: Made, mask: Made, in_hand: Mapping[Recipe, Volume], tell: Tell
) -> tuple[Step, Plan]:
    """Return the step that takes a mask along with its scan, and the plan of that step."""
    placed = on_grid_of(scan, mask, tell)
    in_hand = {**in_hand, placed.recipe: placed.volume}
    mask_step = step.for_mask(placed.recipe, in_hand)
    return mask_step, mask_step.plan(in_hand)


def _after(step: Step, in_hand: Mapping[Recipe, Volume], state: Replayed, progress: Progress) -> Replayed:
    """Take a scan and its mask through one step."""

    def mask_progress(share: float) -> None:
        progress(_SCAN_SHARE + (1 - _SCAN_SHARE) * share)

    def scan_progress(share: float) -> None:
        progress(_SCAN_SHARE * (1 if step.operation.registers else share))

    step = step.registered(in_hand, Planning(state.said, lambda share: progress(_SCAN_SHARE * share)))
    plan: Plan = step.plan(in_hand)
    scan = Made(step, computed(plan, state.said.append, scan_progress))
    mask = state.mask
    if mask is not None and step.operation.takes_labels:
        mask_step, mask_plan = planned_for_mask(step, state.scan, mask, in_hand, state.tell_of_mask)
        mask = Made(mask_step, computed(mask_plan, state.tell_of_mask, mask_progress))
    stays = is_identity(plan.transform)
    masks = [recipe for name, recipe in step.references.items() if step.operation.options[name].is_mask]
    kept = {recipe: one if recipe in masks else only_grid(one) for recipe, one in in_hand.items()}
    grid = Made(step, only_grid(scan.volume))
    taken = Taken(step, kept, grid, step.operation.moves and not stays, plan.transform)
    if taken.report and taken.report.verdict != "good":
        state.said.append(repr(taken.report))
    return Replayed(scan, mask, state.said, (*state.taken, taken))
