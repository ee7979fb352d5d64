"""Other tools' transform files, through the command, a recorded recipe and the copied snippets."""

import shlex
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.snippets import as_command, as_python
from napari_interp._recipes.steps import FromFile, Step
from tests.cli.running import AFFINE, CT, load
from tests.io.flirt_files import flirt_matrix
from tests.io.test_other_tools_transforms import fnirt_field
from tests.kernels.inputs import close, noise, tilted

SCAN = ni.Volume(CT, AFFINE)
TURN = ni.make_transform(SCAN, rotate=(4, -7, 12), shift=(1, -0.5, 0.7))
BACK = ni.Affine(np.linalg.inv(TURN.matrix))
SHIFT = ni.Affine(np.eye(4) + 0.6 * np.eye(4, k=3))
AROUND = ni.Volume(np.zeros((4, 4, 4)), AFFINE @ np.diag([9, 9, 9, 1]) @ (np.eye(4) - np.eye(4, k=3) / 9))
CORNERS = 20 * np.vstack([np.eye(3), -np.eye(3)])
FAR_APART = str(np.hstack([CORNERS, 1.5 * CORNERS]).tolist())


def assert_warped_by(found, *transforms, like=None):
    close(found.data, ni.warp(SCAN, transforms, like=like, padding_mode="border").data, 0.05)


def warped(cli, flags):
    return cli.result("warp", f"{flags} --padding-mode border")


def planned(**settings):
    source = FromFile(Path("ct.nii.gz"), "auto", orientation=None)
    return Step(OPERATIONS["warp"], source, settings).plan({})


def run_recipe(cli):
    cli("run steps.json ct.nii.gz --out results")
    return load("results/ct.nii.gz")


def test_the_convention_of_a_bare_matrix_is_asked_for_and_obeyed(cli):
    np.savetxt("greedy.mat", TURN.matrix)
    line = "warp ct.nii.gz out.nii --transform greedy.mat --like ct.nii.gz"
    cli.refuses(line, saying=["bare matrix", "give the convention", "greedy", "FLIRT"])
    assert_warped_by(warped(cli, "--transform greedy.mat --convention ras --recipe steps.json"), TURN)
    assert_warped_by(run_recipe(cli), TURN)


@pytest.mark.parametrize("flags", ["--convention fsl", "--moving ct.nii.gz --fixed ref.nii"])
def test_a_bare_matrix_is_flirts_if_that_is_said(cli, flags):
    ni.write(fixed := ni.reorient(SCAN, "RAS"), "ref.nii")
    flirt_matrix({"moving": "ct.nii.gz", "fixed": "ref.nii"}, "a.mat", TURN)
    assert_warped_by(warped(cli, f"--transform a.mat --like ref.nii {flags}"), TURN, like=fixed)


def test_a_convention_serves_the_files_of_a_chain_that_need_one(cli):
    np.savetxt("greedy.mat", TURN.matrix)
    ni.write_transform(SHIFT, "warp.nrrd", like=AROUND)
    ni.write_transform(TURN, "ants.mat")
    found = warped(cli, "--transform warp.nrrd greedy.mat ants.mat --convention ras")
    assert_warped_by(found, ni.read_transform("warp.nrrd"), TURN, TURN)
    assert "warning" not in cli.err


def test_a_convention_that_serves_no_file_is_never_ignored_in_silence(cli):
    ni.write_transform(TURN, "ants.mat")
    assert_warped_by(warped(cli, "--transform ants.mat --convention ras"), TURN)
    assert "the convention 'ras' is not used" in cli.err
    cli.refuses("warp ct.nii.gz a.nii --shift 1 2 3 --convention ras", saying=["for transform files"])


@pytest.mark.parametrize("invert", [[], [1, 2]])
@pytest.mark.parametrize("second", ["b.mat", "b.nii"])
def test_fsls_files_follow_each_other_through_an_image_that_is_not_given(cli, second, invert):
    for name, shape, seed in (("between", (5, 8, 11), 0), ("ref", (7, 6, 9), 2)):
        ni.write(ni.Volume(noise(*shape), tilted(seed)), f"{name}.nii")
    first_images = {"moving": "between.nii", "fixed": "ref.nii"}
    second_images = {"moving": "ct.nii.gz", "fixed": "between.nii"}
    flirt_matrix(first_images, "a.mat", SHIFT)
    fnirt_field(second_images, "b.nii", np.loadtxt(flirt_matrix(second_images, "b.mat", TURN)), True)
    order = -1 if invert else 1
    files = [Path("a.mat"), Path(second)][::order]
    images = {"moving": Path("ct.nii.gz"), "fixed": Path("ref.nii")}
    like = FromFile(Path("between.nii"), "auto")
    transform = planned(transform=files, invert=invert, like=like, **images).transform
    start = ni.Affine(tilted(0))([[2, 4, 5]]) - (0.6, 0, 0)
    given, expected = (start, TURN(SHIFT(start)))[::order]
    close(transform(given), expected, 0.01)


def test_one_file_of_a_chain_is_applied_inverted_by_every_route(cli):
    ni.write_transform(TURN, "affine.mat")
    ni.write_transform(SHIFT, "shift.tfm")
    found = warped(cli, "--transform shift.tfm affine.mat --invert 2 --recipe steps.json")
    assert_warped_by(found, SHIFT, BACK)
    assert_warped_by(run_recipe(cli), SHIFT, BACK)
    settings = {"transform": [Path("shift.tfm"), Path("affine.mat")], "invert": [2], "padding_mode": "border"}
    step = Step(OPERATIONS["warp"], FromFile(Path("ct.nii.gz"), "auto", orientation=None), settings)
    exec(as_python(step), scope := {})
    assert_warped_by(scope["result"], SHIFT, BACK)
    cli("", *shlex.split(as_command(step)[0])[1:])
    assert_warped_by(load("result.nii.gz"), SHIFT, BACK)


@pytest.mark.parametrize("typed", ["[x.tfm,0] '[a b.mat,1]'", "[x.tfm] --transform [ 'a b.mat' , 1 ]"])
def test_an_inverse_can_be_typed_as_for_ants(cli, typed):
    ni.write_transform(TURN, "a b.mat")
    ni.write_transform(SHIFT, "x.tfm")
    assert_warped_by(warped(cli, f"--transform {typed} --recipe steps.json"), SHIFT, BACK)
    assert_warped_by(run_recipe(cli), SHIFT, BACK)


def test_an_inverted_flirt_matrix_takes_its_reference_back(cli):
    ni.write(moving := ni.reorient(SCAN, "RAS"), "in.nii")
    flirt_matrix({"moving": "in.nii", "fixed": "ct.nii.gz"}, "a.mat", TURN)
    assert_warped_by(warped(cli, "--transform [a.mat,1] --convention fsl --like in.nii"), BACK, like=moving)


@pytest.mark.parametrize("numbers", ["0 1", "1 1", "3"])
def test_a_file_to_invert_must_be_one_of_the_chain(cli, numbers):
    ni.write_transform(TURN, "a.mat")
    cli.refuses(f"warp ct.nii.gz out.nii --transform a.mat a.mat --invert {numbers}", saying=["from 1"])


def test_a_doubtful_inverse_is_an_alert_of_the_plan(cli):
    def folding(points):
        return points + 3 * np.sin(points)

    ni.write_transform(folding, "warp.nrrd", like=SCAN)
    assert any("folds in" in alert for alert in planned(transform=[Path("warp.nrrd")], invert=[1]).alerts)
    field = sitk.ReadImage("warp.nrrd")
    field.SetMetaData("displacement field type", "modeling")
    sitk.WriteImage(field, "modeling.nrrd")
    warped(cli, "--transform modeling.nrrd")
    assert "folds in" in cli.err


def test_a_poor_fit_is_said_by_the_command_a_run_and_a_comparison(cli):
    said = "leaves its landmarks far apart: 10 mm"
    cli.result("warp", "--recipe steps.json --landmarks", FAR_APART)
    assert cli.err.count(said) == 1
    cli.status("run steps.json ct.nii.gz --out results")
    assert said in cli.out + cli.err
    cli("compare ct.nii.gz sheet.png --landmarks", FAR_APART)
    assert said in cli.err
