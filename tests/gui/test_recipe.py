"""Recipes that are saved from the viewer, replayed in it, and run on a folder from it."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._cli.main import main
from napari_interp._recipes.datasets.planning import RunRequest
from napari_interp._recipes.datasets.running import Run
from tests.gui.driving import assert_same_volume, clipboard, organs, scan, volume_of


@pytest.fixture
def case(gui, tmp_path, monkeypatch):
    """The viewer, with a scan and its mask from files whose axes are not in the viewer's order."""
    monkeypatch.chdir(tmp_path)
    Path("cases").mkdir()
    for name, volume in (("a", scan()), ("a_mask", organs())):
        ni.write(ni.reorient(volume, "RSA"), f"cases/{name}.nii")
        gui.open(tmp_path / f"cases/{name}.nii")
    return gui


def test_a_saved_recipe_gives_the_viewers_result_on_replay_and_on_a_folder(case):
    recipe = case["Recipe"]
    assert "no step has made this layer" in case.press("Recipe", "Save recipe…")
    case["Resize"].mask_interpolation.value = "vote"
    case.apply("Resize", "spacing", spacing=(1.7, 1, 0.9))
    cropped = case.apply("Crop", "a mask", margin=2)
    mask = case.layers[-1]
    assert case["Filter"].source.value is cropped
    case.apply("Filter", "clip to a window", low="0", high="150")
    result = case.apply("Filter", "normalise by a mask")
    assert recipe.steps.value.splitlines()[2] == "3. clip: low 0, high 150"
    recipe.save(Path("prep.json").absolute())
    assert "cases" not in Path("prep.json").read_text()

    recipe.source.value = case.layers["a"]
    recipe.load(Path("prep.json").absolute())
    case.wait()
    Path("cases/b.nii").write_text("broken")
    recipe.cases.value, recipe.out.value = "cases", "out"
    assert case.press("Recipe", "Run on the folder").startswith("2 cases: 1 done, 1 failed.")
    assert Path("out/report.html").exists()
    for layer, name in ((result, "a"), (mask, "a_mask")):
        assert_same_volume(volume_of(case.layers[f"{name}, after prep"]), volume_of(layer), 1e-5)
        assert_same_volume(ni.read(f"out/{name}.nii"), volume_of(layer), 1e-5)
    assert ni.read("out/a.nii").shape == ni.reorient(volume_of(result), "RSA").shape


def test_a_run_from_the_widget_is_refused_beside_another_and_shows_what_stands_out(case):
    assert main(shlex.split("clip cases/a.nii a.nii --low 30000 --recipe blank.json")) == 0
    recipe = case["Recipe"]
    recipe.file.value, recipe.cases.value, recipe.out.value = "blank.json", "cases", "out"
    with Run.begun(RunRequest(Path("blank.json"), [Path("cases")]), Path("out")):
        assert "another run is writing" in case.press("Recipe", "Run on the folder")
    assert "a.nii: done. The result is blank" in case.press("Recipe", "Run on the folder")


def test_steps_after_a_replayed_command_are_saved_and_copied_with_it(case):
    assert main(shlex.split("resize cases/a.nii a.nii --size 7 5 9 --recipe first.json")) == 0
    recipe = case["Recipe"]
    recipe.load(Path("first.json").absolute())
    case.wait()
    assert_same_volume(volume_of(case.layers["a, after first"]), ni.read("a.nii"))
    case["Measure"].show_change(case.layers["a_mask, after first"])
    case.wait()
    assert "dice" in case["Measure"].sheet.saved
    case["Crop"].mask.value = None
    result = volume_of(case.apply("Crop", "a size", size=(3, 4, 6)))
    recipe.save(Path("both.json"))
    assert [step["orientation"] for step in json.loads(Path("both.json").read_text())["steps"]] == [
        "RSA",
        "IPL",
    ]
    assert main(shlex.split("run both.json cases/a.nii --out out")) == 0
    case.press("Crop", "Copy as Python")
    exec(clipboard(), scope := {})
    case.press("Crop", "Copy as command")
    assert [main(shlex.split(line)[1:]) for line in clipboard().split(" &&\n")] == [0, 0]
    for other in (ni.read("out/a.nii"), scope["result"], ni.read("result.nii.gz")):
        assert_same_volume(other, result, 1e-4)


def test_a_grid_that_no_file_holds_cannot_be_saved_but_the_inputs_own_can(gui, tmp_path):
    source, other = gui.add(scan()), gui.add(scan((3, 4, 5)), "other")
    gui["Resize"].source.value = source
    small = gui.apply("Resize", "scale", scale=0.5)
    for like in (other, source):
        gui["Resize"].source.value = small
        gui.apply("Resize", "match another layer", like=like)
        if like is other:
            assert "no file holds" in gui.press("Recipe", "Save recipe…")
    assert gui["Recipe"].steps.value.endswith("2. resample: like input")


def test_a_mean_of_0_is_a_setting(gui):
    gui.add(scan())
    result = gui.apply("Filter", "normalise by a mean and std", mean="0", std="4")
    np.testing.assert_array_equal(result.data, scan().data / 4)
