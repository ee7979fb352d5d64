"""`run` never loses what a person or another run has made."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._recipes.datasets import results
from napari_interp._recipes.datasets.planning import RunRequest
from napari_interp._recipes.datasets.running import Run
from tests.cli.running import AFFINE, CT, MASK, SCAN, files, write_case, write_recipe
from tests.cli.test_run import RUN, statuses, table
from tests.kernels.inputs import same
from tests.promises.pin import RELEASES

pytestmark = pytest.mark.filterwarnings("ignore:.*OME-Zarr cannot hold the orientation")


SMALLER = '{"operation": "crop", "settings": {"size": [4, 5, 6]}}'
CLIPPED = '{"operation": "clip", "settings": {"low": 0}}'


def edit(path):
    volume = ni.read(path)
    data = np.array(volume.data)
    data[1, 2, 3] = 42
    ni.write(ni.Volume(data, volume.affine, volume.kind), path)


def is_edited(path):
    return ni.read(path).data[1, 2, 3] == 42


@pytest.mark.parametrize("name", ["b.nii.gz", "b_mask.nii.gz", "b_mask.mhd", "b.ome.zarr"])
def test_a_corrected_result_is_kept_and_named(run, name):
    write_case("b", suffix="." + name.partition(".")[2])
    run(RUN)
    edit(f"out/{name}")
    write_case("c", mask=None)
    assert "1 done, 1 skipped as complete, 1 kept as edited" in run(RUN)
    assert f"{name} is not as the run left it" in run.err and is_edited(f"out/{name}")
    before = {path: held for path, held in files().items() if path.as_posix().startswith("out/b")}
    write_recipe(SMALLER)
    assert run.status(RUN) == 1 and statuses() == {"b": "failed", "a": "done", "c": "done"}
    assert name in table()["b"]["error"] and before.items() <= files().items()
    run(f"{RUN} --force")
    same(np.asarray(ni.read(f"out/{name}").data), (MASK if "mask" in name else CT)[1:5, 2:7, 1:7])


def test_a_corrected_mask_stays_while_its_scan_is_made_anew(run):
    run(RUN)
    edit("out/a_mask.nii.gz")
    write_case("a", ni.Volume(CT + 1, AFFINE), None)
    assert "1 kept as edited" in run(RUN) and is_edited("out/a_mask.nii.gz")
    same(ni.read("out/a.nii.gz").data, CT + 1)
    write_recipe(CLIPPED)
    assert "1 kept as edited" in run(RUN) and is_edited("out/a_mask.nii.gz")
    same(ni.read("out/a.nii.gz").data, np.maximum(CT + 1, 0))


def test_a_comment_in_a_header_is_an_edit(run):
    run(f"{RUN} --format nhdr")
    header = Path("out/a.nhdr")
    header.write_text(header.read_text().replace("\n", "\n# Checked.\n", 1))
    write_recipe(SMALLER)
    assert run.status(f"{RUN} --format nhdr") == 1 and "# Checked." in header.read_text()


@pytest.mark.parametrize("edits", [False, True])
def test_a_run_that_died_before_it_entered_a_result(run, monkeypatch, edits):
    with monkeypatch.context() as patch:
        patch.setattr(results, "state_of", lambda out, name: 1 / 0)
        assert run.status(RUN) == 1
    if edits:
        edit("out/a.nii.gz")
    assert run.status(RUN) == int(edits) and is_edited("out/a.nii.gz") == edits
    assert Path("out/a_mask.nii.gz").exists() != edits


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_file_that_a_result_now_links_to_is_never_written(run, link):
    run(RUN)
    Path("out/a.nii.gz").unlink()
    link(Path("mask.nii.gz").absolute(), "out/a.nii.gz")
    assert "kept as edited" in run(RUN)
    write_recipe(SMALLER)
    assert run.status(RUN) == 1 and Path("out/a.nii.gz").samefile("mask.nii.gz")
    run(f"{RUN} --force")
    assert ni.read("out/a.nii.gz").shape == (4, 5, 6)
    same(ni.read("mask.nii.gz").data, MASK)


def test_a_folder_of_results_that_is_now_a_link_is_not_written_through(run):
    Path("cases/site").mkdir()
    write_case("site/b")
    run(RUN)
    Path("out/site").symlink_to(Path("out/site").rename("archive").absolute())
    write_recipe(SMALLER)
    assert run.status(RUN) == 1 and "site/b.nii.gz is not as a run left it" in run.err
    same(ni.read("archive/b.nii.gz").data, CT)


def test_an_edited_report_is_kept_and_the_new_one_goes_beside_it(run):
    run(RUN)
    Path("out/report.html").write_text("Seen, and good.")
    for _ in range(2):
        assert "report-2.html" in run(RUN) and "report.html is not as the run left it" in run.err
    assert sorted(path.name for path in Path("out").glob("report*")) == [
        "report-2.html",
        "report.csv",
        "report.html",
    ]
    assert Path("out/report.html").read_text() == "Seen, and good."


def test_another_patients_result_is_not_replaced_but_inputs_can_be_mended_and_moved(run):
    for folder, data in (("p1", CT), ("p2", CT + 1)):
        Path(folder).mkdir()
        ni.write(ni.Volume(data, AFFINE), f"{folder}/ct.nii.gz")
    run("run recipe.json p1 --out out")
    run.refuses("run recipe.json p2 --out out", saying=["ct.nii.gz is the result of another input"])
    Path("p1").rename("moved")
    run.refuses("run recipe.json p2 --out out", saying=["another input"])
    assert "1 skipped" in run("run recipe.json moved --out out")
    ni.write(ni.Volume(CT + 2, AFFINE), "moved/ct.nii.gz")
    assert "1 done" in run("run recipe.json moved --out out")
    same(ni.read("out/ct.nii.gz").data, CT + 2)
    run("run recipe.json p2 --out out --force")
    assert "replaced the result of another input" in run.err
    same(ni.read("out/ct.nii.gz").data, CT + 1)


def test_swapped_folders_never_replace_the_scans(run):
    run(RUN)
    run.refuses("run recipe.json out --out cases --force", saying=["are the two folders swapped?"])


def test_a_blank_result_does_not_replace_a_good_one(run):
    run(RUN)
    write_case("a", mask=ni.Volume(0 * MASK, AFFINE, "labels"))
    assert run.status(RUN) == 1 and "a_mask.nii.gz would be blank" in run.err
    same(ni.read("out/a_mask.nii.gz").data, MASK)
    run(f"{RUN} --force")
    assert not ni.read("out/a_mask.nii.gz").data.any()


def test_a_second_run_at_once_is_refused(run):
    with Run.begun(RunRequest(Path("recipe.json"), [Path("cases")]), Path("out")):
        run.refuses(f"{RUN} --force", saying=["another run is writing"])
    assert "1 done" in run(RUN)


def test_only_our_own_debris_is_removed(run):
    run(RUN)
    Path("out/.partial-0123456789ab.zarr/0").mkdir(parents=True)
    for name in (".partial-ba9876543210.gz", ".napari-interp/.partial-0123456789ab.json", ".partial-notes"):
        Path("out", name).touch()
    run(RUN)
    assert [path.name for path in Path("out").rglob(".partial*")] == [".partial-notes"]


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without a signal")
def test_sigterm_lets_the_cases_clean_up_before_the_end(run, monkeypatch):
    save, left_at_the_end = results.save, []

    def terminated(volume, path, progress):
        def while_writing(share):
            assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
            os.kill(os.getpid(), signal.SIGTERM)
            while True:
                progress(share)

        return save(volume, path, while_writing)

    monkeypatch.setattr(results, "save", terminated)
    monkeypatch.setattr(signal, "raise_signal", lambda number: left_at_the_end.extend(Path("out").iterdir()))
    assert run.status(RUN) == 128 + signal.SIGTERM
    assert left_at_the_end == [Path("out/.napari-interp")]


def test_after_an_upgrade_only_unedited_results_are_made_anew(cli, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASES / "e7f10e3" / "work", Path("work").absolute()))
    write_recipe()
    Path("turn/report.csv").write_text("Perhaps edited.")
    edit("prepare/a_mask.nrrd")
    assert cli.status("run recipe.json cases --out prepare") == 1 and is_edited("prepare/a_mask.nrrd")
    assert "1 done" in cli("run recipe.json cases --out turn") and ni.read("turn/a.nrrd").shape == (6, 9, 8)
    assert Path("turn/report-earlier.csv").read_text() == "Perhaps edited."
    ni.write(SCAN, "a.nrrd")
    cli.refuses("run recipe.json a.nrrd --out flirt", saying=["another input"])
