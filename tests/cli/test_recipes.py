"""`--recipe` writes what `run` repeats, and a bad recipe is refused before any case."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._recipes.saving import as_json, read_recipe
from napari_interp._recipes.trial import checked_by_trial
from tests.cli.running import AFFINE, CT, MASK, load
from tests.io.flirt_files import PULL, flirt_matrix
from tests.kernels.inputs import close, same

CARRIED = "--mask {mask} {new_mask}"
CHAINS = {
    "prepare": [
        f"crop --around {{mask}} --label 7 3 --margin 1 {CARRIED}",
        "resample --spacing 0.7 0.9 1.1 --interpolation nearest spline spline "
        f"{CARRIED} --mask-interpolation vote",
        "filter --name median --size 1 3 3",
        "clip --low -200 --high 300",
        "normalise --within {mask} --label 7",
    ],
    "turned": [
        f"resize --size 5 12 7 --orientation LIA {CARRIED}",
        f"crop --box 1 4 0 6 2 9 --orientation RAS --output-orientation stored {CARRIED}",
        "filter --kernel '1 2 5' --dtype int16",
    ],
    "onto an atlas": [
        f"warp --transform shift.tfm --rotate 0 0 5 --like atlas.nrrd --fill -inf {CARRIED}",
        f"warp --landmarks '0 0 0 1 0 0; 9 0 0 9 1 0; 0 9 0 1 9 0; 0 0 9 1 0 9' --fit spline {CARRIED}",
    ],
}


@pytest.mark.parametrize("commands", CHAINS.values(), ids=CHAINS)
def test_run_repeats_the_recorded_commands_exactly(cli, commands):
    ni.write(ni.reorient(ni.resize(ni.Volume(CT, AFFINE), scale=1.5), "AIL"), "atlas.nrrd")
    ni.write_transform(ni.make_transform(ni.Volume(CT, AFFINE), shift=(1, -0.5, 0.5)), "shift.tfm")
    scan, mask = "ct.nii.gz", "mask.nii.gz"
    for number, command in enumerate(commands, 1):
        name, flags = command.format(mask=mask, new_mask=f"mask{number}.nii").split(" ", 1)
        said = cli(f"{name} {scan} scan{number}.nii {flags} --recipe recipe.json")
        assert said.startswith(f"Added step {number} to recipe.json: {name}")
        scan, mask = f"scan{number}.nii", f"mask{number}.nii" if "--mask " in flags else mask
    # The recipe moves with the files that it names, and holds no name of a case.
    text = Path("recipe.json").read_text()
    assert "ct.nii" not in text and "mask.nii" not in text and len(text) < 1500
    assert as_json(read_recipe("recipe.json"), Path()) == text
    Path("moved").mkdir()
    for name in ("recipe.json", "atlas.nrrd", "shift.tfm"):
        shutil.move(name, "moved")
    cli("run moved/recipe.json ct.nii.gz mask.nii.gz --out out")
    for made, expected in (("out/ct.nii.gz", scan), ("out/mask.nii.gz", mask)):
        close(load(made).data, load(expected).data, 1e-4)
        assert load(made).data.dtype == load(expected).data.dtype
        close(load(made).affine, load(expected).affine, 1e-4)


def test_settings_for_each_axis_keep_their_patient_axes_in_a_case_of_another_order(cli):
    ni.write(ni.reorient(ni.read("ct.nii.gz"), "SAR"), "ct.nii.gz")
    said = cli("resample ct.nii.gz tuned.nii --spacing 3 1 0.5 --recipe recipe.json")
    assert "spacing 3 1 0.5 (along S-I, A-P, R-L)" in said
    ni.write(ni.reorient(ni.read("ct.nii.gz"), "PLI"), "other.nrrd")
    cli("run recipe.json other.nrrd --out out")
    made, expected = ni.read("out/other.nrrd"), ni.reorient(ni.read("tuned.nii"), "PLI")
    same(made.data, expected.data)
    close(made.affine, expected.affine)


def test_a_recipe_made_on_a_mask_reads_its_cases_as_masks(cli):
    cli("resize mask.nii.gz tuned.nii --labels --scale 1.5 --interpolation vote --recipe recipe.json")
    cli("run recipe.json mask.nii.gz --out out")
    same(load("out/mask.nii.gz").data, load("tuned.nii").data)
    cli.refuses("clip ct.nii.gz a.nii --low 0 --recipe recipe.json", saying=["its steps give labels"])


def test_a_command_that_fails_or_a_file_that_is_no_recipe_changes_nothing(cli):
    Path("notes.json").write_text('{"mine": 1}')
    cli.refuses("clip ct.nii.gz a.nii --low 0 --recipe notes.json", saying=["notes.json: it is not a recipe"])
    cli.refuses("clip ct.nii.gz a.nii --low 0 --recipe ct.nii.gz", saying=["it is not a recipe"])
    cli.refuses("clip ct.nii.gz a.nii --low 0 --recipe a.nii", saying=["would replace the result"])
    cli.refuses("clip ct.nii.gz a.nii --low 0 --recipe gone/a.json", saying=["folder does not exist"])
    cli.refuses("clip ct.nii.gz a.nii --low 9 --high 1 --recipe a.json", saying=["low must be below"])


def recipe_of(*steps, **more):
    first = {"operation": "resize", "settings": {"scale": 2}}
    return json.dumps({"format": "napari-interp recipe", "version": 1, "steps": [first, *steps], **more})


@pytest.mark.parametrize(
    ("operation", "settings", "cause"),
    [
        ("os.system", {}, "step 2: operation is 'os.system'; choose one of resize"),
        ("resize", {"sclae": 2}, "step 2 (resize): settings has no place for 'sclae'"),
        ("resize", {"scale": [1, 2]}, "step 2 (resize): scale is (1.0, 2.0)"),
        ("resize", {"scale": "2"}, "step 2 (resize): scale holds '2'; give numbers"),
        ("resize", {"scale": True}, "step 2 (resize): scale holds 'True'"),
        ("resize", {"scale": 2, "antialias": "no"}, "give true or false"),
        ("resize", {"scale": 2, "interpolation": "vote"}, "step 2 (resize)"),
        ("resize", {}, "step 2 (resize)"),
        ("resample", {"spacing": -1}, "step 2 (resample): spacing is -1.0"),
        ("resample", {"like": "atlas.nii"}, 'give "input"'),
        ("resample", {"like": {"file": "gone.nii"}}, "step 2 (resample)"),
        ("warp", {"transform": ["gone.tfm"]}, "gone.tfm: No such file"),
        ("warp", {"landmarks": "1 2 3 4 5 6"}, "step 2 (warp): there are too few pairs"),
        ("filter", {"name": "median", "size": 4}, "step 2 (filter): size is 4"),
        ("filter", {"kernel": "__import__('os')"}, "is not a finite number"),
        ("crop", {"box": 3}, "a list of 6 numbers"),
        ("crop", {"around": "mask", "label": 0}, "step 2 (crop): label is [0]"),
        ("clip", {"low": 5, "high": 1}, "step 2 (clip): low is 5.0"),
        ("normalise", {"mean": 5}, "step 2 (normalise): the numbers given are mean"),
    ],
)
def test_a_bad_step_is_named_before_any_case_runs(cli, operation, settings, cause):
    Path("recipe.json").write_text(recipe_of({"operation": operation, "settings": settings}))
    cli.refuses("run recipe.json ct.nii.gz --out out", saying=["recipe.json: step 2", cause])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (recipe_of(version=3), "a later one may have written it"),
        (recipe_of(steps=[]), "from 1 to 100 steps"),
        (recipe_of(*[{"operation": "normalise"}] * 100), "this one has 101"),
        (recipe_of(7), "step 2: a step is 7"),
        (recipe_of({"operation": "normalise", "orientation": "XYZ"}), "orientation is 'XYZ'"),
        (recipe_of().replace('"scale": 2', '"scale": 2, "scale": 3'), "gives 'scale' twice"),
        (recipe_of().replace("]", ",]"), "JSON is broken"),
        ("[" * 100_000, "recipe.json"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(cli, text, cause):
    Path("recipe.json").write_text(text)
    cli.refuses("run recipe.json ct.nii.gz --out out", saying=[cause])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "step",
    [
        {"operation": "crop", "settings": {"box": [100, 300, 0, 512, 7, 400]}},
        {"operation": "crop", "settings": {"around": "mask", "label": [117, 5], "size": 96}},
        {"operation": "resize", "settings": {"scale": 0.01}},
        {"operation": "resample", "settings": {"spacing": 1e-6}},
        {"operation": "resample", "settings": {"like": "input", "argmax": True}},
        {"operation": "filter", "settings": {"name": "mean", "size": 99, "padding": "valid"}},
        {"operation": "filter", "settings": {"sigma": 1000}},
        {"operation": "normalise", "settings": {"within": "mask", "label": 12, "by": "range"}},
    ],
    ids=range(8),
)
def test_a_step_that_suits_some_cases_passes_however_the_file_was_saved(step, encoding, tmp_path):
    (tmp_path / "a.json").write_text(recipe_of(step), encoding, newline="\r\n")
    recipe = read_recipe(tmp_path / "a.json")
    assert checked_by_trial(recipe) == {} and recipe.steps[1].operation.name == step["operation"]


def test_a_transform_from_fsl_takes_the_input_and_like_as_its_images(cli):
    ni.write(fixed := ni.reorient(ni.Volume(MASK, np.linalg.inv(PULL.matrix) @ AFFINE), "RAS"), "ref.nii")
    flirt_matrix({"moving": "ct.nii.gz", "fixed": "ref.nii"}, "a.mat")
    cli.refuses("warp ct.nii.gz a.nii --transform a.mat --like ref.nii", saying=["give the convention"])
    cli.refuses("warp ct.nii.gz a.nii --transform a.mat --convention fsl", saying=["-ref image as --like"])
    for said in ("--convention fsl", "--moving ct.nii.gz"):
        made = cli.result("warp", f"--transform a.mat --like ref.nii {said} --orientation RAS")
        close(made.data, ni.warp(ni.Volume(CT, AFFINE), PULL, like=fixed).data, 0.02)


def test_a_bare_matrix_is_taken_as_its_convention_says_and_can_be_inverted(cli):
    step = np.eye(4)
    step[:3, 3] = AFFINE[:3, 2]
    np.savetxt("a.mat", step)
    flags = "--transform a.mat --convention ras"
    close(cli.result("warp", flags).data[..., :-1], CT[..., 1:], 0.02)
    cli(f"warp {flags} --invert 1 ct.nii.gz back.nii --recipe recipe.json")
    cli("run recipe.json ct.nii.gz --out out")
    for name in ("back.nii", "out/ct.nii.gz"):
        close(load(name).data[..., 1:], CT[..., :-1], 0.02)


VERSION_1 = """{"format": "napari-interp recipe", "version": 1, "steps": [
    {"operation": "resample", "settings": {"spacing": [3, 1, 1]}, "orientation": "IPL",
     "mask_interpolation": "vote"},
    {"operation": "crop", "settings": {"around": "mask", "label": [7], "margin": 1},
     "output_orientation": "RAS"},
    {"operation": "clip", "settings": {"low": -160, "high": 240}},
    {"operation": "resample", "settings": {"like": "input", "fill": "nan"}}
]}"""
"""Users have saved files like this one, so it must keep working as it stands."""


def test_a_recipe_of_version_1_means_what_it_did(cli):
    Path("recipe.json").write_text(VERSION_1)
    cli("run recipe.json ct.nii.gz mask.nii.gz --out out")
    scan, mask = ni.reorient(ni.Volume(CT, AFFINE)), ni.reorient(ni.Volume(MASK, AFFINE, "labels"))
    even, even_mask = (
        ni.resample(scan, spacing=(3, 1, 1)),
        ni.resample(mask, spacing=(3, 1, 1), interpolation="vote"),
    )
    clipped = ni.clip(ni.crop(even, around=even_mask, label=7, margin=1), low=-160, high=240)
    close(
        load("out/ct.nii.gz").data,
        ni.reorient(ni.resample_like(clipped, scan, fill=np.nan), "RAS").data,
        1e-4,
    )


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("auto", "nearest"),
        ("vote", "vote"),
        (["nearest", "auto", "auto"], "nearest"),
        (["auto", "vote", "vote"], ("nearest", "vote", "vote")),
    ],
)
def test_auto_is_nearest_along_any_axis_of_a_mask_in_version_1(then, now, tmp_path):
    steps = [{"operation": "resample", "settings": {"spacing": 0.7, "interpolation": then}}]
    path, mask = tmp_path / "a.json", ni.Volume(MASK, AFFINE, "labels")
    stored = {"format": "napari-interp recipe", "version": 1, "kind": "labels", "steps": steps}
    path.write_text(json.dumps(stored))
    same(ni.read_recipe(path)(mask).data, ni.resample(mask, spacing=0.7, interpolation=now).data)


@pytest.mark.parametrize(
    ("operation", "then", "now"),
    [
        (
            "warp",
            {"rotate": 5, "shift": [1], "shear": 2},
            {"rotate": (5,) * 3, "shift": (1,) * 3, "shear": (2,) * 3},
        ),
        ("warp", {"twist": 5, "convention": "ras"}, {"twist": 5}),
        ("filter", {"name": "mean", "size": 5, "sigma": 9, "axis": 1}, {"name": "mean", "size": 5}),
        ("filter", {"sigma": 1, "amount": 3, "bias": 2}, {"sigma": 1, "bias": 2}),
    ],
)
def test_what_version_1_let_through_is_migrated_and_version_2_refuses_it(operation, then, now, tmp_path):
    step, path = {"operation": operation, "settings": then}, tmp_path / "a.json"
    path.write_text(recipe_of(step))
    assert read_recipe(path).steps[1].settings == now
    checked_by_trial(read_recipe(path))
    path.write_text(recipe_of(step, version=2))
    with pytest.raises(ValueError, match="step 2"):
        checked_by_trial(read_recipe(path))
