"""Find out whether a recipe's steps can work, before any case is read."""

from pathlib import Path

import numpy as np

from napari_interp._core.errors import EXPECTED
from napari_interp._io.quiet import no_warnings
from napari_interp._recipes.replay import STAYS, Made, Replayed, Shared, bound, of_step, read_shared
from napari_interp._recipes.saved import SavedRecipe, SavedStep
from napari_interp._recipes.steps import FromFile
from napari_interp._recipes.stored_settings import CASE_INPUT, FIRST_SCAN, FIRST_VISIT, FSL_IMAGES
from napari_interp._spatial.geometry import per_axis
from napari_interp._spatial.volume import Kind, Volume

_STAND_INS = (
    ((7, 9, 11), (1.0, 0.8, 0.8)),
    ((2, 20, 30, 24), (900.0, 700.0, 500.0)),
    ((6, 4, 5), (1e-4,) * 3),
)
"""Shapes and spacings that have nothing in common."""


def checked_by_trial(recipe: SavedRecipe) -> Shared:
    """Plan each step on stand-ins, and return the volumes that the recipe names.

    The library's checks need a volume. A step that each stand-in refuses in the very same words is wrong
    whatever the case, but a box that is too large for them, say, is not.
    """
    shared = read_shared(recipe)
    for number, step in enumerate(recipe.steps, 1):
        if CASE_INPUT in map(step.settings.get, FSL_IMAGES):
            continue  # Its transform is read with the case's own file, which no stand-in has.
        kind = SavedRecipe(recipe.steps[: number - 1], recipe.kind).kind_of_result
        errors = (_error(step, kind, shared, *stand_in) for stand_in in _STAND_INS)
        if (first := next(errors)) and all(str(error) == str(first) for error in errors):
            raise of_step(number, step, first) from first
    return shared


def _error(
    saved: SavedStep, kind: Kind, shared: Shared, shape: tuple[int, ...], spacing: tuple[float, ...]
) -> Exception | None:
    """Plan a step on one stand-in, and return the error that it raises, if any."""
    values = np.arange(np.prod(shape)).reshape(shape)
    labels = np.resize(np.array(saved.settings.get("label") or [1], np.float64), shape[-3:])
    scan = Volume(np.resize(labels, shape) if kind == "labels" else values, per_axis(spacing), kind)
    made = Made(FromFile(Path("scan"), kind), scan)
    mask = Made(FromFile(Path("mask"), "labels"), Volume(labels, scan.affine, "labels"))
    try:
        with no_warnings():
            case = Replayed(made, mask)
            step, in_hand = bound(saved, case, case, shared, {FIRST_SCAN: case, FIRST_VISIT: case})
            if step.operation.registers:
                step = step.with_found(STAYS)
            # A mask that all cases share would lie somewhere else.
            step.plan(in_hand | {file: mask.volume for file in shared if file.kind == "labels"})
    except EXPECTED as error:
        return error
    return None
