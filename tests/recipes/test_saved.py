"""The steps behind a layer are saved so that they give that layer again, and a replay tells all."""

from dataclasses import replace
from pathlib import Path

import dask.array as da
import numpy as np
import pytest

import napari_interp as ni
from napari_interp._io.contents import no_progress
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.replay import Made, replay
from napari_interp._recipes.saved import SavedRecipe, SavedStep, recipe_behind
from napari_interp._recipes.steps import FromFile, FromLayer
from tests.cli.running import AFFINE, CT, MASK
from tests.kernels.inputs import close
from tests.recipes.building import step

SCAN, ORGANS = FromFile(Path("ct.nii"), "image"), FromFile(Path("mask.nii"), "labels")
PAINTED = FromLayer("painted", "labels", AFFINE.tolist(), "IPL")
IN_HAND = {SCAN: ni.reorient(ni.Volume(CT, AFFINE)), ORGANS: ni.reorient(ni.Volume(MASK, AFFINE, "labels"))}
COARSE = step("resample", SCAN, {"spacing": 5.0})
TURNED = step("warp", SCAN, {"rotate": (0.0, 0.0, 30.0)})


def replayed(recipe, scan=IN_HAND[SCAN], mask=IN_HAND[ORGANS]):
    return replay(recipe, Made(SCAN, scan), Made(ORGANS, mask), {}, "IPL", no_progress)


@pytest.mark.parametrize(
    ("mask", "role"), [(ORGANS, "input_mask"), (COARSE.for_mask(ORGANS, IN_HAND), "mask")]
)
def test_a_mask_is_taken_as_it_was_read_or_as_it_went_along(mask, role):
    result = step("crop", step("clip", COARSE, {"low": 0.0}), {"around": mask, "label": [200]})
    recipe = recipe_behind(result)
    assert recipe.steps[2].settings["around"] == role
    again = replayed(recipe).scan
    close(again.volume.data, result.plan(IN_HAND).result().data)
    assert recipe_behind(again.recipe).steps[2].settings["around"] == role


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (step("crop", COARSE, {"around": step("resample", ORGANS, {"spacing": 2.0})}), "other steps"),
        (step("crop", TURNED, {"around": PAINTED}), "has been edited"),
        (step("normalise", step("crop", SCAN, {"around": ORGANS}), {"within": PAINTED}), "a second mask"),
        (step("resample", TURNED, {"like": COARSE}), "no file holds"),
        (step("resample", COARSE, {"like": ORGANS}), "the grid of a mask"),
        (step("clip", replace(SCAN, options={"spacing": (2, 1, 1)}), {"low": 0.0}), "another spacing"),
    ],
)
def test_what_a_recipe_would_not_repeat_is_not_saved(result, cause):
    with pytest.raises(ValueError, match=cause):
        recipe_behind(result)


def test_a_replay_tells_of_the_mask_and_of_a_lazy_results_losses():
    recipe = SavedRecipe((SavedStep(OPERATIONS["resize"], {"scale": 2.0, "dtype": "uint8"}),))
    far = ni.Volume(MASK, AFFINE + 500 * np.eye(4, k=3), "labels")
    result = replayed(recipe, replace(IN_HAND[SCAN], data=da.from_array(IN_HAND[SCAN].data)), far)
    result.scan.volume.data.compute()
    of_mask, loss = result.notes
    assert of_mask.startswith("Its mask: ") and "overlap" in of_mask
    assert "do not fit in uint8" in loss
