"""`run` on a folder: what it makes, skips, refuses and reports."""

import base64
import csv
import gc
import io
import os
import shutil
import threading
import weakref
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import napari_interp as ni
from napari_interp._recipes import roles
from napari_interp._spatial.geometry import per_axis
from tests.cli.running import AFFINE, CT, MASK, ORGANS, SAMPLES, SCAN, files, write_case
from tests.io.elastix_files import CHAINS, write_chain
from tests.kernels.inputs import close, same

RUN = "run recipe.json cases --out out"


@pytest.fixture
def run(cli):
    Path("cases").mkdir()
    cli("resample ct.nii.gz tuned.nii --spacing 2.5 --recipe recipe.json")
    for name in "abc":
        write_case(name)
    return cli


def table():
    with Path("out/report.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["case"].partition(".")[0]: row for row in csv.DictReader(file)}


def statuses():
    return {name: row["status"] for name, row in table().items()}


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path("out/report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += f"{text}\n"


def test_a_broken_case_is_reported_and_the_rest_go_on(run):
    Path("cases/b.nii.gz").write_bytes(Path("cases/b.nii.gz").read_bytes()[:400])
    Path("cases/empty.nii").touch()
    ni.write(ORGANS, "cases/lonely_seg.nii")
    assert run.status(f"{RUN} --jobs 3") == 1
    assert "5 cases: 2 done, 3 failed" in run.out and run.err.count("/5] ") == 5
    assert list(statuses().items()) == [
        *((name, "failed") for name in ("b", "empty", "lonely_seg")),
        ("a", "done"),
        ("c", "done"),
    ]
    assert "no scan has its name" in table()["lonely_seg"]["error"]
    assert sorted(path.name for path in Path("out").glob("*.gz")) == [
        "a.nii.gz",
        "a_mask.nii.gz",
        "c.nii.gz",
        "c_mask.nii.gz",
    ]
    same(ni.read("out/c.nii.gz").data, ni.read("tuned.nii").data)


def test_a_mask_on_another_grid_or_after_a_stride_ends_on_its_scans(run):
    write_case("a", mask=ni.reorient(ORGANS, "LIA"))
    write_case("b", mask=ni.crop(ni.resize(ORGANS, scale=3), box=((0, 18), (3, 27), (0, 24))))
    run("filter tuned.nii half.nii --name mean --stride 2 --recipe recipe.json")
    run(RUN)
    for name in "abc":
        scan, mask = ni.read(f"out/{name}.nii.gz"), ni.read(f"out/{name}_mask.nii.gz", kind="labels")
        assert (
            scan.shape == mask.shape
            and mask.data.dtype == np.uint8
            and set(np.unique(mask.data)) <= {0, 3, 7, 200}
        )
        close(mask.affine, scan.affine)
    same(ni.read("out/a_mask.nii.gz").data, ni.read("out/c_mask.nii.gz").data)
    assert [name for name, row in table().items() if "off its scan" in row["flags"]] == ["b"]


def test_a_second_run_skips_only_what_is_whole_and_unchanged(run):
    for name in "defg":
        write_case(name, suffix=".nii")
    write_case("h", suffix=".mhd")
    run(RUN)
    first, untouched = Page().tags, Path("out/a.nii.gz").stat().st_mtime_ns
    os.utime("cases/a.nii.gz")
    Path("out/b_mask.nii.gz").unlink()
    Path("out/c.nii.gz").unlink()
    stamp = Path("cases/d.nii").stat()
    write_case("d", ni.Volume(CT + 1, AFFINE), None, ".nii")
    os.utime("cases/d.nii", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    ni.write(ni.Volume(MASK[::-1], AFFINE, "labels"), "cases/e_mask.nii")
    Path("cases/f_mask.nii").unlink()
    Path("cases/h.raw").write_bytes((CT + 1).tobytes())
    run(RUN)
    assert sorted(name for name, status in statuses().items() if status == "skipped") == ["a", "g"]
    assert Path("out/a.nii.gz").stat().st_mtime_ns == untouched
    assert sum(tag == "img" for tag, _ in Page().tags) == sum(tag == "img" for tag, _ in first) == 24
    Path("recipe.json").write_text(Path("recipe.json").read_text().replace("\n", ""))
    assert "8 skipped" in run(RUN) and "8 done" in run(f"{RUN} --force")
    run("clip tuned.nii clipped.nii --low 0 --recipe recipe.json")
    assert "8 done" in run(RUN)


def test_a_changed_file_of_a_transform_counts_as_a_changed_recipe(run):
    (shift,) = CHAINS["translation"]
    last = write_chain(Path(), [shift, shift])
    run(f"warp tuned.nii moved.nii --transform {last} --recipe recipe.json")
    run(RUN)
    write_chain(Path(), [shift | {"TransformParameters": [-1, -2, 3]}])
    assert "3 done" in run(RUN)
    close(ni.read("out/a.nii.gz").data, ni.read("tuned.nii").data, 1e-3)


def test_an_old_result_of_a_case_that_now_fails_is_kept_and_named(run):
    run(RUN)
    Path("cases/a.nii.gz").write_text("broken")
    assert run.status(RUN) == 1
    assert "earlier run is still in the folder" in table()["a"]["error"] and Path("out/a.nii.gz").exists()


def test_no_input_and_no_strangers_file_is_replaced(run):
    run.refuses("run recipe.json cases --out cases --force", saying=["would replace the input"])
    Path("link").symlink_to("cases")
    run.refuses("run recipe.json cases/b.nii.gz --out link --force", saying=["would replace the input"])
    Path("out").mkdir()
    Path("out/b.nii.gz").symlink_to(Path("cases/c.nii.gz").absolute())
    run.refuses(f"{RUN} --force", saying=["would replace the input", "c.nii.gz"])
    Path("out/b.nii.gz").unlink()
    Path("out/b.nii.gz").write_text("mine")
    run.refuses(RUN, saying=["no run made it", "--force"])
    shutil.copytree(SAMPLES / "phantom_dicom", "series")
    run.refuses("run recipe.json series --out series/out", saying=["would lie inside the input"])
    write_case("a", mask=None, suffix=".nrrd")
    run.refuses(f"{RUN} --force", saying=["the pairing is ambiguous"])


def test_only_a_runs_own_files_are_replaced_or_left_out(run):
    Path("data/raw").mkdir(parents=True)
    ni.write(SCAN, "data/raw/b.nii.gz")
    run("run recipe.json cases/a.nii.gz --out data/raw")
    run.refuses(
        "run recipe.json cases/b.nii.gz --out data/raw", saying=["b.nii.gz exists, and no run made it"]
    )
    assert "1 case: 1 done" in run("run recipe.json data --out out") and list(table()) == ["raw/b"]


def test_a_mask_that_is_left_over_or_far_off_is_named_as_the_trouble(run):
    run(RUN)
    Path("cases/a_mask.nii.gz").unlink()
    for _ in range(2):
        run(RUN)
        assert "a_mask.nii.gz is left from an earlier run" in table()["a"]["flags"]
    write_case("b", mask=ni.Volume(MASK, per_axis(1, 500) @ AFFINE, "labels"))
    run("crop ct.nii.gz cut.nii --around mask.nii.gz --label 200 --recipe crop.json")
    assert run.status("run crop.json cases --out out") == 1
    assert "mask is off its scan" in table()["b"]["error"] and not table()["c"]["flags"]


def test_results_inside_the_folder_of_cases_are_not_taken_for_cases(run):
    run("run recipe.json cases --out cases/out --format nrrd")
    assert "3 cases: 3 skipped" in run("run recipe.json cases --out cases/out --format .nrrd")
    same(ni.read("cases/out/a.nrrd").data, ni.read("tuned.nii").data)


@pytest.mark.filterwarnings("ignore:.*OME-Zarr cannot hold the orientation")
def test_dicom_and_lazy_cases(run):
    series = sorted((SAMPLES / "phantom_dicom").iterdir())
    write_case("z", suffix=".ome.zarr")
    assert "2 cases: 2 done" in run(
        "run recipe.json cases/z.ome.zarr cases/z_mask.ome.zarr", *series, "--out", "out"
    )
    close(np.asarray(ni.read("out/z.ome.zarr").data), ni.read("tuned.nii").data, 1e-4)
    assert ni.read("out/s1_0001.nii.gz").spacing == (2.5,) * 3 and table()["z"]["labels"]


def test_outliers_come_first_with_their_reasons(run):
    for name in "def":
        write_case(name)
    thick = ni.resize(SCAN, scale=(0.5, 1, 1))
    write_case("thick", thick, ni.resample_like(ORGANS, thick))
    write_case("turned", ni.reorient(SCAN, "LIA"))
    write_case("off", mask=ni.Volume(MASK, per_axis(1, 500) @ AFFINE, "labels"))
    write_case("bare", mask=None)
    write_case("blank", mask=ni.Volume(0 * MASK, AFFINE, "labels"))
    speck = MASK.copy()
    speck[0, 0, 0] = 99
    write_case(
        "speck",
        mask=ni.Volume(speck, AFFINE, "labels", description={"labels": [{"value": 99, "name": "node"}]}),
    )
    run(RUN)
    reasons = {
        "thick": "Odd spacing",
        "turned": "Odd orientation: LIA",
        "off": "off its scan",
        "bare": "No mask",
    }
    reasons |= {"blank": "is empty", "speck": "Lost: node"}
    rows, text = table(), Page().text
    assert set(list(rows)[:6]) == reasons.keys() and not any(row["flags"] for row in list(rows.values())[6:])
    assert all(reason in rows[name]["flags"] for name, reason in reasons.items())
    assert sorted(rows, key=lambda name: text.index(f"\n{name}.nii.gz")) == list(rows)
    assert rows["a"]["spacing_after"] == "2.5 x 2.5 x 2.5 mm" and rows["a"]["shape_before"].startswith(
        "6 x 9 x 8"
    )


def test_names_stay_text_and_the_page_needs_no_other_file(run):
    name, label = "=1+<script>'&\"", "<img src=x onerror=alert(1)>"
    write_case(
        name, mask=ni.Volume(MASK, AFFINE, "labels", description={"labels": [{"value": 7, "name": label}]})
    )
    Path("cases/<u>.nii").write_text("broken")
    run.status(RUN)
    page = Page()
    assert name in page.text and label in page.text and "<u>.nii" in page.text and f"'{name}" in table()
    assert not {tag for tag, _ in page.tags} & {"script", "u", "link", "a"}
    assert all(attributes["src"].startswith("data:") for tag, attributes in page.tags if tag == "img")


def test_the_pictures_show_the_mask_on_the_patients_right_side(run):
    data = np.zeros((30, 40, 50), np.uint8)
    data[18:26, 25:35, 20:30] = 1
    red = {"labels": [{"value": 1, "colour": "#ff0000"}]}
    write_case(
        "a", ni.Volume(np.zeros(data.shape), np.eye(4)), ni.Volume(data, np.eye(4), "labels", description=red)
    )
    run("run recipe.json cases/a.nii.gz cases/a_mask.nii.gz --out out")
    (source,) = [
        attributes["src"] for tag, attributes in Page().tags if attributes.get("alt") == "axial plane"
    ]
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))), int)
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 1] > 100)
    # Right and anterior are at the top left, and an outline leaves its middle free.
    assert 0 < columns.max() < 110 and rows.max() < 110
    assert pixels[round(rows.mean()), round(columns.mean())].max() < 50


def test_cases_overlap_and_only_those_under_way_are_in_memory(run, monkeypatch, request):
    for name in "defgh":
        write_case(name)
    run("crop tuned.nii cut.nii --around mask.nii.gz --recipe recipe.json")
    run("normalise cut.nii scaled.nii --within mask.nii.gz --recipe recipe.json")
    both_reading, held, counts, load = (
        threading.Barrier(2, timeout=30),
        weakref.WeakValueDictionary(),
        [],
        roles.load,
    )

    def watched(path, **options):
        if path.name in ("a.nii.gz", "b.nii.gz"):
            both_reading.wait()
        scan = load(path, **options)
        held[path] = scan.volume.data
        counts.append(len(held))
        return scan

    monkeypatch.setattr(roles, "load", watched)
    # Large arrays do not set the collector off, so they must not need it.
    gc.disable()
    request.addfinalizer(gc.enable)
    assert "8 done" in run(f"{RUN} --jobs 2")
    assert max(counts) <= 4


def test_an_interrupted_run_leaves_no_partial_file_and_goes_on_later(run, monkeypatch):
    def interrupted(rows, count):
        next(iter(rows))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("napari_interp._cli.run._with_progress", interrupted)
        assert run.status(f"{RUN} --jobs 1") == 130
    assert not [path for path in files() if "partial" in path.name]
    assert "2 done, 1 skipped" in run(RUN)
