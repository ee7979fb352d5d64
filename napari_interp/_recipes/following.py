"""Take a further volume of a case through the steps that its leading scan has taken, and onto that grid."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from napari_interp._core.threads import Progress
from napari_interp._recipes.operation import Operation
from napari_interp._recipes.replay import Made, Replayed, Taken, Tell, computed, on_grid_of, planned_for_mask
from napari_interp._recipes.roles import Role
from napari_interp._recipes.steps import Step
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.orientation import reoriented
from napari_interp._spatial.overlap import LEAST_OVERLAP, overlap
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

_SAMPLING = ("interpolation", "antialias", "dtype", "fill", "padding_mode", "argmax", "backend")
"""The settings of a resize or a resampling that mean the same on any grid."""
_COARSER = 1.5
_NEARLY_ALL = 0.99


def is_on(grid: Geometry, volume: Volume) -> bool:
    """Say whether a volume has a grid's voxels, in any order of axes."""
    return reoriented(geometry_of(volume), grid.orientation).same_as(grid)


def followed(lead: Replayed, made: Made, role: Role, tell: Tell, progress: Progress) -> Volume:
    volume, grid = made.volume, lead.scan.volume
    if role == "mask" and not is_lazy(volume.data) and not volume.data.any():
        # Many of the files for single organs are empty.
        nothing = np.zeros(volume.shape[:-3] + grid.shape[-3:], volume.data.dtype)
        return replace(volume, data=nothing, affine=grid.affine)
    steps = [taken for taken in lead.taken if role == "scan" or taken.step.operation.takes_labels]
    if role == "scan" and steps and not is_on(geometry_of(steps[0].grid_before.volume), volume):
        made, steps = _joined(steps, made, tell, progress)
    for taken in steps:
        made = _after(taken, made, role, tell, progress)
    return on_grid_of(lead.scan, made, tell).volume


def _after(taken: Taken, made: Made, role: Role, tell: Tell, progress: Progress) -> Made:
    step = taken.step
    if role == "mask":
        step, plan = planned_for_mask(step, taken.grid_before, made, taken.in_hand, tell)
        return Made(step, computed(plan, tell, progress))
    if role == "probabilities":
        step = replace(step, settings=step.operation.mask_settings(step.settings, "auto"))
    return _stepped(step, taken, on_grid_of(taken.grid_before, made, tell), tell, progress)


def _stepped(step: Step, taken: Taken, made: Made, tell: Tell, progress: Progress) -> Made:
    step = replace(step, source=made.recipe)
    in_hand = {**taken.in_hand, taken.grid_after.recipe: taken.grid_after.volume, made.recipe: made.volume}
    return Made(step, computed(step.plan(in_hand), tell, progress))


def _regrids(operation: Operation) -> bool:
    return operation.takes_labels and not (operation.cuts or operation.moves)


def _first_new_grid(steps: Sequence[Taken]) -> int | None:
    """The place of the step that a scan on another grid can go straight to, if there is one.

    The steps before it must all be crops, which that grid implies, or must all change only the values.
    """
    operations = [taken.step.operation for taken in steps]
    before = list(takewhile(lambda operation: not _regrids(operation), operations))
    can_wait = all(one.cuts for one in before) or not any(one.takes_labels for one in before)
    return len(before) if can_wait and len(before) < len(steps) else None


def _joined(steps: list[Taken], made: Made, tell: Tell, progress: Progress) -> tuple[Made, list[Taken]]:
    """Sample a scan from its own grid onto the recipe's, only once. Return it and the steps left."""
    place = _first_new_grid(steps)
    if place is None:
        return made, steps
    for taken in steps[:place]:
        if not taken.step.operation.cuts:
            made = _stepped(taken.step, taken, made, tell, progress)
    taken = steps[place]
    settings = {name: value for name, value in taken.step.settings.items() if name in _SAMPLING}
    step = Step.onto_grid(made.recipe, taken.grid_after.recipe)
    step = replace(step, settings={**settings, **step.settings}, orientation=taken.step.orientation)
    return _stepped(step, taken, made, tell, progress), steps[place + 1 :]


def losses_on(grid: Geometry, lead: Replayed, volume: Volume) -> list[str]:
    """Say what a scan loses by its move to the leading scan's `grid`. One that lies elsewhere is refused."""
    own = geometry_of(volume)
    if is_on(grid, volume):
        return []
    shared = overlap(own, grid)
    if shared < LEAST_OVERLAP:
        raise ValueError(f"they barely overlap ({shared:.0%})")
    own_mm3, grid_mm3 = (np.prod(one.shape) * one.voxel_mm3 for one in (own, grid))
    inside = shared * min(1, grid_mm3 / own_mm3)
    losses = [f"{1 - inside:.0%} of it lies outside, and was cut"] if inside < _NEARLY_ALL else []
    coarser = np.linalg.norm((own.world_to_index @ grid.affine)[:3, :3], axis=0).max()
    if coarser > _COARSER and _first_new_grid(lead.taken) is None:
        losses.append(f"the voxels there are {coarser:.1f} times as long along one axis")
    return losses
