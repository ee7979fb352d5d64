"""`run`, `restore` and `read_recipe` with a step that registers."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp._recipes import planning
from napari_interp._spatial.volume import geometry_of
from tests.cli.test_register import through
from tests.kernels.inputs import close, same
from tests.recipes.bodies import CENTRES, FIRST, MOVE, SECOND, at, centres, found, unrelated

RUN = "run r.json cases --out out"
ATLAS = {"file": "atlas.nii.gz"}


@pytest.fixture
def cli(cli):
    ni.write(FIRST[0], "atlas.nii.gz")
    Path("cases").mkdir()
    return cli


@pytest.fixture
def answers(monkeypatch):
    """Answer each search with the true move, and with the next of these verdicts and similarities."""
    waiting = []

    def search(fixed, moving, kind, **more):
        is_second = [geometry_of(one).centre[0] > 30 for one in (fixed, moving)]
        matrix = np.linalg.matrix_power(MOVE, int(is_second[1]) - int(is_second[0]))
        return found(matrix, *(waiting.pop(0) if waiting else ()))

    monkeypatch.setattr(planning, "registered", search)
    return waiting


def recipe(*steps):
    entries = [one if "operation" in one else {"operation": "register", "settings": one} for one in steps]
    Path("r.json").write_text(json.dumps({"format": "napari-interp recipe", "version": 2, "steps": entries}))


def case(name, scan, mask=None):
    Path("cases", name).parent.mkdir(parents=True, exist_ok=True)
    ni.write(scan, f"cases/{name}.nii.gz")
    if mask:
        ni.write(mask, f"cases/{name}_mask.nii.gz")


def table(folder="out"):
    rows = csv.DictReader(Path(folder, "report.csv").read_text("utf-8-sig").splitlines())
    return {row["case"].removesuffix(".nii.gz"): row for row in rows}


def is_in_place(name, truth=CENTRES):
    return np.abs(centres(ni.read(name)) - truth).max() < 0.7


def test_each_case_goes_onto_an_atlas_and_an_unrelated_one_fails(cli):
    recipe({"fixed": ATLAS})
    case("p1", *SECOND)
    case("p2", unrelated())
    assert cli.status(RUN) == 1
    rows = table()
    assert [(row["status"], row["verdict"]) for row in rows.values()] == [
        ("failed", "failed"),
        ("done", "good"),
    ]
    assert not list(Path("out").rglob("p2*"))
    assert rows["p1"]["transform"] == "transforms/p1.tfm" and not rows["p1"]["flags"]
    assert float(rows["p1"]["similarity_after"]) > float(rows["p2"]["similarity_after"])
    assert "transforms/p1.tfm" in Path("out/report.html").read_text()
    close(ni.read("out/p1.nii.gz").affine, FIRST[0].affine)
    assert is_in_place("out/p1_mask.nii.gz")
    assert (
        np.abs(through(sitk.ReadTransform("out/transforms/p1.tfm"), CENTRES) - at(MOVE, CENTRES)).max() < 0.5
    )
    for made, name in zip(ni.read_recipe("r.json")(*SECOND), ("p1", "p1_mask")):
        same(made.data, ni.read(f"out/{name}.nii.gz").data)


def test_a_prediction_goes_back_through_a_deformation_whose_field_is_no_case(cli):
    recipe({"fixed": ATLAS, "kind": "deformable"})
    case("p1", *SECOND)
    cli(RUN)
    field = sitk.ReadImage("out/transforms/p1.nii.gz", sitk.sitkVectorFloat64)
    assert np.abs(through(sitk.DisplacementFieldTransform(field), CENTRES) - at(MOVE, CENTRES)).max() < 1
    assert "1 case. Nothing" in cli("run r.json out --dry-run")
    ni.write(FIRST[1], "p1.nii.gz")
    cli("restore r.json p1.nii.gz cases --out back")
    close(ni.read("back/p1.nii.gz").affine, SECOND[0].affine)
    assert is_in_place("back/p1.nii.gz", at(MOVE, CENTRES))
    assert table("back")["p1"]["verdict"] == "good"


def test_doubtful_and_poor_cases_stand_out_also_when_they_are_skipped(cli, answers):
    recipe({"fixed": ATLAS})
    for number in range(4):
        case(f"p{number}", SECOND[0])
    answers += [("good", 0.9), ("doubtful", 0.8), ("good", 0.4), ("good", 0.85)]
    for status in ("4 done", "4 skipped as complete"):
        assert f"{status}. 2 stand out." in cli(f"{RUN} --jobs 1")
        rows = table()
        assert list(rows)[:2] == ["p1", "p2"]
        assert rows["p1"]["flags"].count("is doubtful. Its reason.") == 1
        assert rows["p2"]["flags"].startswith("Poor registration: the similarity is 0.40")


def test_a_label_that_an_affine_step_shrinks_is_no_fault_but_one_that_it_cuts_is(cli, monkeypatch):
    matrices = [np.diag([1.3, 1.3, 1.3, 1]), np.eye(4) - 28 * np.eye(4, k=3)]
    monkeypatch.setattr(planning, "registered", lambda *args, **more: found(matrices.pop(0)))
    recipe({"fixed": ATLAS, "kind": "affine"})
    case("p1", *FIRST)
    case("p2", *FIRST)
    cli(f"{RUN} --jobs 1")
    assert {name: row["flags"] for name, row in table().items()} == {"p1": "", "p2": "Cut off: label 2."}


def test_a_changed_atlas_or_a_lost_transform_is_made_anew_and_an_edited_one_is_kept(cli, answers):
    recipe({"fixed": ATLAS})
    case("p1", SECOND[0])
    saved = Path("out/transforms/p1.tfm")
    cli(RUN)
    saved.unlink()
    assert "1 done" in cli(RUN) and saved.exists()
    ni.write(ni.Volume(FIRST[0].data + 1, FIRST[0].affine), "atlas.nii.gz")
    assert "1 done" in cli(RUN)
    saved.write_text("my own")
    recipe({"fixed": ATLAS, "dtype": "int16"})
    assert cli.status(RUN) == 1 and saved.read_text() == "my own"
    cli(f"{RUN} --force")
    close(ni.read_transform(saved).matrix, MOVE)
    recipe({"operation": "resample", "settings": {"spacing": 5}})
    cli(RUN)
    assert not saved.exists() and "verdict" not in table()["p1"]


def test_further_scans_go_onto_the_first_and_take_their_own_masks(cli, answers):
    shift = {"operation": "warp", "settings": {"shift": [0, 4, 0]}}
    recipe({"fixed": "first_scan"}, shift, {"operation": "crop", "settings": {"around": "mask", "margin": 6}})
    case("p1_t1", FIRST[0])
    case("p1_t2", *SECOND)
    cli(RUN)
    t1, t2 = ni.read("out/p1_t1.nii.gz"), ni.read("out/p1_t2.nii.gz")
    assert t1.shape == t2.shape != FIRST[0].shape and np.abs(t1.data - t2.data).mean() < 8
    assert is_in_place("out/p1_t2_mask.nii.gz", np.add(CENTRES, (0, 4, 0)))
    assert table()["p1_t1"]["transform"] == "transforms/p1_t2.tfm" and not table()["p1_t1"]["flags"]
    close(ni.read_transform("out/transforms/p1_t2.tfm")(np.add(CENTRES, (0, 4, 0))), at(MOVE, CENTRES))


def test_on_one_grid_a_masks_name_says_which_scan_it_follows(cli, monkeypatch):
    monkeypatch.setattr(planning, "registered", lambda *args, **more: found(np.eye(4) + 5 * np.eye(4, k=3)))
    recipe({"fixed": "first_scan"})
    case("p1_t1", *FIRST)
    case("p1_t2", *FIRST)
    cli(RUN)
    same(ni.read("out/p1_t1.nii.gz").data, FIRST[0].data.astype(np.float32))
    same(ni.read("out/p1_t1_mask.nii.gz").data, FIRST[1].data)
    assert is_in_place("out/p1_t2_mask.nii.gz", CENTRES - (5, 0, 0))


def test_later_visits_go_onto_the_first_and_are_made_anew_when_that_changes(cli, answers):
    recipe({"fixed": "first_visit", "fixed_mask": "mask"})
    case("p1_visit2", *FIRST)
    case("p1_visit10", *SECOND)
    case("p2_visit1", *FIRST)
    cli(RUN)
    rows = table()
    assert [name for name, row in rows.items() if row["verdict"]] == ["p1_visit10"]
    assert "No other visit" in rows["p2_visit1"]["flags"]
    same(ni.read("out/p1_visit2_mask.nii.gz").data, FIRST[1].data)
    assert is_in_place("out/p1_visit10_mask.nii.gz")
    prepare = ni.read_recipe("r.json")
    same(prepare(SECOND[0], first_visit=FIRST).data, ni.read("out/p1_visit10.nii.gz").data)
    with pytest.raises(ValueError, match="give that scan as first_visit"):
        prepare(SECOND[0])
    ni.write(FIRST[1], "p1_visit10.nii.gz")
    cli("restore r.json p1_visit10.nii.gz cases --out back")
    assert is_in_place("back/p1_visit10.nii.gz", at(MOVE, CENTRES))
    case("p1_visit2", ni.Volume(FIRST[0].data + 1, FIRST[0].affine))
    assert "2 done, 1 skipped" in cli(RUN)


@pytest.mark.parametrize(
    ("steps", "saying"),
    [
        ([{}], "give fixed"),
        ([{"fixed": "atlas.nii.gz"}], '"first_scan", "first_visit", or {"file": NAME}'),
        ([{"fixed": {"file": "gone.nii.gz"}}], "gone.nii.gz"),
        ([{"fixed": ATLAS, "fixed_mask": "mask"}], "all cases share"),
        ([{"fixed": ATLAS, "moving": "input"}], "leave it out"),
        ([{"fixed": ATLAS, "found": 1}], "found"),
        ([{"fixed": ATLAS}, {"fixed": "first_scan"}], "must be the first step"),
        ([{"fixed": "first_scan", "moving_mask": "mask"}], "compares whole scans"),
        ([{"fixed": "first_visit"}], "no patient has two"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_before_any_case(cli, steps, saying):
    recipe(*steps)
    case("p1", *FIRST)
    cli.refuses(RUN, saying=[saying])
