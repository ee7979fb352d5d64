"""`run` accounts for every volume, says every warning aloud, and names no folder above its input."""

from pathlib import Path

import numpy as np
import pydicom
import pytest

import napari_interp as ni
from napari_interp._recipes.datasets.privacy import without_folders
from tests.cli.running import AFFINE, CT, MASK, SAMPLES, write_case, write_recipe
from tests.cli.test_run import RUN, Page, table
from tests.cli.test_run_keeps_work import SMALLER
from tests.io.test_dicom_rtstruct import box, contour, write_structures
from tests.kernels.inputs import same


def write_series(folder, prefix, number, slices=(1, 2, 3), **tags):
    Path(folder).mkdir(exist_ok=True)
    for place in slices:
        image = pydicom.dcmread(SAMPLES / f"phantom_dicom/s1_{place:04}.dcm")
        image.SeriesInstanceUID, image.SeriesNumber = f"1.2.3.{number}", number
        image.SOPInstanceUID = f"1.2.3.{number}.{place}"
        image.update(tags)
        image.save_as(f"{folder}/{prefix}{place}.dcm")


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ('{"operation": "clip", "settings": {"low": 30000}}', "blank"),
        ('{"operation": "resize", "settings": {"scale": 2, "dtype": "uint8"}}', "clipped"),
        (SMALLER, "Cut off: "),
        ('{"operation": "warp", "settings": {"shift": [0, 0, 3]}}', "Cut off or shrunk: "),
    ],
)
def test_a_warning_makes_its_case_stand_out_also_when_it_is_skipped(run, step, said):
    write_recipe(step)
    for _ in range(2):
        assert "1 stands out" in run(RUN) and said in run.err and said in table()["a"]["flags"]
        assert ("section", {"class": "case flagged"}) in Page().tags


def test_the_report_lists_what_changed_for_each_label(run):
    run(RUN)
    cells = [" ".join(line.split()) for line in Page().text.splitlines() if line.strip()]
    volume = f"{(MASK == 3).sum() * abs(np.linalg.det(AFFINE)) / 1000:.2f}"
    assert "label mL before Δ vol. % Dice shift mm Δ mean label 3" in " ".join(cells)
    assert cells[cells.index("label 3") + 1 :][:5] == [volume, "+0.0", "1.000", "0.00", "+0"]


def test_the_notes_of_readers_and_writers_are_told_in_the_terminal(run):
    write_series("cases/gap", "im", 1, (1, 2, 3, 7, 8))
    assert "2 stand out" in run(f"{RUN} --format npy")
    assert "Its result a.npy: " in run.err and "gap: " in run.err


@pytest.mark.filterwarnings("ignore:.*OME-Zarr cannot hold the orientation")
def test_values_that_are_clipped_while_a_lazy_result_is_written_are_told(run):
    write_recipe('{"operation": "resize", "settings": {"scale": 2, "dtype": "uint8"}}')
    write_case("z", mask=None, suffix=".ome.zarr")
    run("run recipe.json cases/z.ome.zarr --out out --format nii")
    assert "clipped" in run.err


def test_a_case_that_is_unlike_the_rest_is_told_in_the_terminal(run):
    write_case("b")
    write_case("c", mask=None)
    run(RUN)
    assert "c.nii.gz: No mask was found" in run.err


def test_every_dicom_series_is_a_case(run):
    write_recipe('{"operation": "clip", "settings": {"low": 0}}')
    write_series("dicom", "x", 1)
    write_series("dicom", "y", 2, (1, 2, 3, 4))
    write_series("dicom/below", "z", 3, (1, 2))
    Path("dicom/old.mnc").write_text("no scan")
    assert "3 cases: 3 done" in run("run recipe.json dicom --out out")
    assert [ni.read(f"out/{name}.nii.gz").shape[0] for name in ("x1", "y1", "below")] == [3, 4, 2]
    assert "old.mnc is left out" in run.err and "old.mnc is left out" in Page().text


@pytest.mark.parametrize("name", ["RS.dcm", "outlines/RS.dcm"])
def test_a_dicom_mask_goes_with_the_series_that_it_names(run, name):
    write_recipe('{"operation": "clip", "settings": {"low": 0}}')
    write_series("dicom", "x", 1)
    write_series("dicom", "y", 2)
    outline = contour(1, box(2, 5, 3, 7), scan=ni.read("dicom/y1.dcm"))
    write_structures("dicom/y1.dcm", Path("dicom", name), {"box": [outline]})
    run("run recipe.json dicom --out out")
    assert {case: row["mask"] for case, row in table().items()} == {"x1": "", "y1": name}


def test_a_file_that_says_it_is_a_mask_is_never_blended(run):
    write_recipe(
        '{"operation": "resize", "settings": {"scale": 3, "interpolation": "linear", "dtype": "float32"}}, '
        '{"operation": "filter", "settings": {"name": "gaussian"}}'
    )
    ni.write(ni.Volume(MASK, AFFINE, "labels"), "organs.nrrd")
    run("run recipe.json organs.nrrd --out out")
    same(ni.read("out/organs.nrrd").data, np.kron(MASK, np.ones((3, 3, 3), np.uint8)))
    assert "says that it is a mask" in run.err


@pytest.mark.parametrize("given", ["DOE_JANE/in", "DOE_JANE/in/a.nii DOE_JANE/in/b.nii DOE_JANE/in/c.mhd"])
def test_no_folder_above_what_was_given_is_stored(run, tmp_path, given):
    Path("DOE_JANE/in").mkdir(parents=True)
    for name in ("a.nii", "c.mhd"):
        ni.write(ni.Volume(CT, AFFINE), f"DOE_JANE/in/{name}")
    Path("DOE_JANE/in/b.nii").write_text("broken")
    Path("DOE_JANE/in/c.raw").unlink()
    assert run.status(f"run recipe.json {given} --out out") == 1
    assert table()["a"]["scan"] == "a.nii" and table()["b"]["error"].startswith("b.nii: ")
    written = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    assert b"DOE_JANE" not in written and tmp_path.name.encode() not in written


def test_paths_in_a_message_are_counted_from_the_folder(tmp_path):
    top = tmp_path / "DOE JANE" / "in"
    text = f"{top / 'a.nii'}: see '{top.parent / 'b.raw'}' in {top}; 1/2 of it"
    assert without_folders(text, [top]) == "a.nii: see 'b.raw' in .; 1/2 of it"
