"""A recorded recipe, run on its own input, gives the recorded result, or recording is refused."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from tests.cli.running import AFFINE, CT, MASK, load
from tests.io.flirt_files import flirt_matrix
from tests.kernels.inputs import close, same

OTHER = ni.Volume(CT[:5, 1:], AFFINE + 2 * np.eye(4, k=3))
CARRIED = "--mask mask.nii.gz m.nii"


def record(cli, *lines):
    for line in lines:
        cli(f"{line} --recipe r.json")
    return [step["settings"] for step in json.loads(Path("r.json").read_text())["steps"]]


def assert_repeats(cli, result, scan="ct.nii.gz", mask="mask.nii.gz"):
    cli(f"run r.json {scan} {mask} --out out")
    made, expected = load(f"out/{scan}"), load(result)
    assert made.shape == expected.shape
    close(made.data, expected.data, 0.02)
    close(made.affine, expected.affine, 1e-4)


@pytest.mark.parametrize("like", ["ct.nii.gz", "copy.nrrd", "mask.nii.gz"])
def test_the_first_inputs_grid_stands_for_each_cases_own(cli, like):
    cli("convert ct.nii.gz copy.nrrd")
    steps = record(cli, "resample ct.nii.gz x.nii --spacing 0.7", f"resample x.nii y.nii --like {like}")
    assert steps[1] == {"like": "input"}
    assert_repeats(cli, "y.nii")
    ni.write(OTHER, "other.nii")
    cli("run r.json other.nii --out other")
    assert load("other/other.nii").shape == OTHER.shape
    close(load("other/other.nii").affine, OTHER.affine)


@pytest.mark.parametrize(
    "lines",
    [
        ["resample ct.nii.gz x.nii --spacing 5", "crop x.nii y.nii --around mask.nii.gz --label 200"],
        ["resample ct.nii.gz x.nii --spacing 5", "normalise x.nii y.nii --within mask.nii.gz --label 3"],
        ["crop ct.nii.gz y.nii --around coarse.nii --label 200"],
        ["resize ct.nii.gz x.nii --scale 2 --orientation PIR", "resample x.nii y.nii --like ct.nii.gz"],
        ["resample ct.nii.gz y.nii --like other.nii --orientation PIR"],
        ["resample ct.nii.gz y.nii --like other.nii --output-orientation stored"],
        [
            "clip ct.nii.gz x.nii --low 0",
            "resize x.nii z.ome.zarr --scale 2",
            "resample z.ome.zarr y.nii --like x.nii",
        ],
    ],
    ids=range(7),
)
def test_a_run_on_its_own_input_gives_the_recorded_result(cli, lines):
    ni.write(ni.reorient(OTHER, "LSA"), "other.nii")
    ni.write(ni.resample(ni.Volume(MASK, AFFINE, "labels"), spacing=2.9), "coarse.nii")
    record(cli, *lines)
    assert_repeats(cli, "y.nii", mask=f"--masks {'coarse.nii' if 'coarse' in lines[0] else 'mask.nii.gz'}")


def test_a_mask_that_says_what_it_is_makes_a_recipe_for_masks(cli):
    ni.write(ni.Volume(MASK, AFFINE, "labels"), "said.nii")
    cli.refuses("resize said.nii x.nii --scale 2 --image --recipe r.json", saying=["with --image first"])
    record(cli, "resize said.nii x.nii --scale 2", "crop x.nii y.nii --around x.nii --label 200")
    assert json.loads(Path("r.json").read_text())["kind"] == "labels"
    cli("run r.json said.nii --out out")
    same(load("out/said.nii").data, np.full((6, 10, 8), 200, np.uint8))


def test_a_new_try_replaces_the_step_that_it_repeats(cli):
    tries = "resample ct.nii.gz x.nii --spacing 8", "resample ct.nii.gz y.nii --spacing 1"
    assert record(cli, *tries) == [{"spacing": 1}]
    assert cli.out.startswith("Replaced step 1 of r.json")
    assert_repeats(cli, "y.nii")
    record(cli, "clip y.nii z.nii --low 0")
    cli.refuses("resample ct.nii.gz w.nii --spacing 2 --recipe r.json", saying=["tries step 1", "--force"])
    assert record(cli, "resample ct.nii.gz w.nii --spacing 2 --force") == [{"spacing": 2}]
    assert "Dropped step 2: clip" in cli.out


def test_a_step_that_changed_nothing_is_followed_or_replaced_by_the_name_of_in(cli):
    tries = "clip ct.nii.gz x.nii --low -30000", "clip ct.nii.gz y.nii --low -20000"
    assert record(cli, *tries, "clip y.nii z.nii --high 9") == [{"low": -20000}, {"high": 9}]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("filter ct.nii.gz y.nii", "not the result of step 1"),
        ("filter edited.nii y.nii", "not the result of step 1"),
        ("filter lossy.npy y.nii", "not the result of step 1"),
        ("filter x.nii y.nii --input-spacing 2", "--input-spacing"),
        ("resample x.nii y.nii --like x.nii", "belongs to this one case"),
        ("resample x.nii y.nii --like m.nii", "belongs to this one case"),
        ("crop x.nii y.nii --around edited_mask.nii", "another mask"),
        ("crop x.nii y.nii --size 3 --mask mask.nii.gz n.nii", "has not been through the earlier steps"),
    ],
)
def test_what_a_run_would_not_repeat_is_refused(cli, line, cause):
    record(cli, f"resample ct.nii.gz x.nii --spacing 0.7 {CARRIED}")
    for name, new in (("x.nii", "edited.nii"), ("m.nii", "edited_mask.nii")):
        data = np.array((volume := ni.read(name)).data)
        data[1, 2, 3] += 1
        ni.write(replace(volume, data=data), new)
    np.save("lossy.npy", ni.read("x.nii").data)
    cli.refuses(f"{line} --recipe r.json", saying=["cannot be recorded", cause])


@pytest.mark.parametrize("step", ["resize {} --scale 2", "warp {} --rotate 0 0 30"])
def test_a_mask_that_took_the_steps_by_itself_is_refused(cli, step):
    record(cli, step.format("ct.nii.gz x.nii"))
    cli(step.format("mask.nii.gz m.nii --labels"))
    cli.refuses("crop x.nii y.nii --around m.nii --recipe r.json", saying=["did not make m.nii", "--mask"])


def test_a_recipe_whose_result_is_unknown_gains_no_step(cli):
    record(cli, "resample ct.nii.gz x.nii --spacing 2")
    Path("r.json").write_text(Path("r.json").read_text().replace('"spacing": 2', '"spacing": 3'))
    cli.refuses("filter x.nii y.nii --recipe r.json", saying=["has been edited"])
    Path(".r.json.recording").write_text("[]")
    cli.refuses("filter x.nii y.nii --recipe r.json", saying=["was not recorded here"])


def test_fsls_moving_image_is_each_case_itself(cli):
    ni.write(ni.resize(ni.Volume(CT, AFFINE), scale=1.5), "ref.nii")
    ni.write(OTHER, "other.nii")
    flirt_matrix({"moving": "ct.nii.gz", "fixed": "ref.nii"}, "a.mat", ni.Affine(np.eye(4)))
    flags = "--transform a.mat --convention fsl --like ref.nii"
    (settings,) = record(cli, f"warp ct.nii.gz x.nii {flags}")
    assert (settings["moving"], settings["fixed"]) == ("input", "ref.nii")
    cli(f"warp other.nii y.nii {flags}")
    assert_repeats(cli, "y.nii", "other.nii", "")
    cli.refuses(f"warp x.nii z.nii {flags} --recipe r.json", saying=["x.nii belongs to this one case"])


def test_no_folder_above_the_recipe_is_named(cli, tmp_path):
    for folder in ("DOE_JANE/work", "DOE_JANE/atlases"):
        Path(folder).mkdir(parents=True)
    ni.write(OTHER, atlas := tmp_path / "DOE_JANE/atlases/mni.nii")
    cli("resample ct.nii.gz x.nii --recipe DOE_JANE/work/r.json --like", atlas)
    texts = {path.name: path.read_text() for path in Path("DOE_JANE/work").iterdir()}
    assert '"../atlases/mni.nii"' in texts["r.json"]
    assert not any("DOE_JANE" in text or "ct.nii" in text for text in texts.values())
    cli("run DOE_JANE/work/r.json ct.nii.gz --out out")
    same(load("out/ct.nii.gz").data, load("x.nii").data)
