"""A registration as a step: it is made once, and copied code and commands repeat it."""

from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._recipes import planning
from napari_interp._recipes.saved import recipe_behind
from napari_interp._recipes.saving import as_json
from napari_interp._recipes.snippets import as_command, as_python
from napari_interp._recipes.steps import FromFile, FromLayer
from napari_interp._spatial.plan import finished
from tests.kernels.inputs import close, same
from tests.recipes.bodies import CENTRES, FIRST, MOVE, SECOND, at, centres, found
from tests.recipes.building import step
from tests.recipes.test_snippets import run_commands

FIXED, MOVING = FromFile(Path("fixed.nrrd"), "image"), FromFile(Path("moving.nrrd"), "image")
MASK = FromFile(Path("mask.nrrd"), "labels")
IN_HAND = dict(zip((FIXED, MOVING, MASK), map(ni.reorient, (FIRST[0], *SECOND))))
DRAG = "1 0 0 3; 0 1 0 0; 0 0 1 0"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file, volume in zip(IN_HAND, (FIRST[0], *SECOND)):
        ni.write(volume, file.path)


def scan_and_mask(**settings):
    scan = step("register", MOVING, {"fixed": FIXED, "kind": "rigid", **settings})
    return scan, scan.for_mask(MASK, IN_HAND)


def test_a_transform_in_hand_serves_scan_and_mask_with_no_search(monkeypatch):
    monkeypatch.setattr(planning, "registered", None)
    scan, mask = (finished(one.plan(IN_HAND)) for one in scan_and_mask(found=found(MOVE)))
    close(scan.affine, IN_HAND[FIXED].affine)
    assert np.abs(scan.data - IN_HAND[FIXED].data).mean() < 5
    assert np.abs(centres(mask) - CENTRES).max() < 0.5


def test_copied_code_and_commands_register_once_and_give_the_layers():
    scan, _ = scan_and_mask(matrix=DRAG)
    scan = scan.registered(IN_HAND, planning.Planning())
    steps = scan, scan.for_mask(MASK, IN_HAND)
    code = as_python(*steps)
    assert (code.count("ni.register("), code.count("ni.warp(")) == (1, 2)
    exec(code, scope := {})
    assert as_command(*steps)[0].count("napari-interp") == 1
    run_commands(*steps)
    for one, name, file in zip(steps, ("result", "mask"), ("result.nii.gz", "result_mask.nii.gz")):
        made = finished(one.plan(IN_HAND))
        same(scope[name].data, made.data)
        same(ni.read(file).data, made.data)
    assert np.abs(centres(made) - (CENTRES - (3, 0, 0))).max() < 0.7


def test_a_mask_alone_goes_back_through_the_inverse():
    ni.write(FIRST[1], "organs.nrrd")
    settings = {"fixed": MOVING, "moving": FIXED, "kind": "rigid", "backwards": True}
    back = step(
        "register", FromFile(Path("organs.nrrd"), "labels"), settings | {"matrix_before_inverse": DRAG}
    )
    exec(as_python(back), scope := {})
    run_commands(back)
    assert np.abs(scope["transform"].matrix - MOVE).max() < 0.5
    for mask in (scope["result"], ni.read("result.nii.gz")):
        assert np.abs(centres(mask) - at(MOVE, np.add(CENTRES, (3, 0, 0)))).max() < 0.7


def test_a_recipe_keeps_the_atlas_and_not_the_transform(tmp_path):
    scan, mask = scan_and_mask(found=found(MOVE), moving_mask=MASK)
    recipe = recipe_behind(step("crop", scan, {"around": mask}))
    assert [str(one) for one in recipe.steps] == [
        "register: fixed fixed.nrrd, kind rigid, moving mask mask",
        "crop: around mask",
    ]
    assert "found" not in as_json(recipe, tmp_path)


@pytest.mark.parametrize(
    ("result", "saying"),
    [
        (scan_and_mask(initial_matrix=DRAG)[0], "misplace any other case"),
        (scan_and_mask(fixed=FromLayer("a", "image", np.eye(4).tolist(), "IPL"))[0], "no file holds"),
        (scan_and_mask()[1], "choose that scan's result"),
    ],
)
def test_what_suits_one_pair_only_is_no_recipe(result, saying):
    with pytest.raises(ValueError, match=saying):
        recipe_behind(result)
