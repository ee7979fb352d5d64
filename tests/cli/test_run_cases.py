"""`run` on cases of several scans and masks: their layouts, sidecars, dry run and CSV."""

import json
import weakref
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

import napari_interp as ni
from napari_interp._recipes import roles
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.saved import recipe_behind
from napari_interp._recipes.saving import read_recipe
from napari_interp._recipes.steps import FromFile, Step
from tests.cli.running import AFFINE, CT, MASK, ORGANS, SCAN, files, load, write_recipe
from tests.cli.test_run import Page, table
from tests.cli.test_run_keeps_work import SMALLER, edit, is_edited
from tests.cli.test_run_tells import write_series
from tests.io.test_dicom_rtstruct import box, contour, write_structures
from tests.kernels.inputs import close, same

RUN = "run recipe.json data --out out"
FINER = '{"operation": "resize", "settings": {"scale": 2}}, {"operation": "normalise"}'
AROUND = '{"operation": "crop", "settings": {"around": "mask"}}'


def put(name, volume):
    Path("data", name).parent.mkdir(parents=True, exist_ok=True)
    ni.write(volume, f"data/{name}")


def put_floats(name, data):
    """A file that does not say that it is a mask."""
    put(name, ni.Volume(np.float32(data), AFFINE))


@pytest.fixture
def nnunet(cli):
    write_recipe(FINER)
    for case in ("imagesTr/a_1", "imagesTr/a_2", "imagesTs/a_3"):
        put(f"{case}_0000.nii", ni.resize(SCAN, size=(3, 3, 4)))
        put(f"{case}_0001.nii", SCAN)
    for case in ("a_1", "a_2"):
        put(f"labelsTr/{case}.nii", ORGANS)
    described = {"channel_names": {"0": "PET", "1": "CT"}, "numTraining": 2, "file_ending": ".nii"}
    Path("data/dataset.json").write_text(json.dumps(described))
    Path("data/participants.tsv").write_text("Jane Doe")
    return cli


@pytest.fixture
def organs(cli):
    """A scan, and a file for each of seven organs, of which four are empty."""
    write_recipe(AROUND)
    put("s1/ct.nii", SCAN)
    for number in range(7):
        data = np.zeros(CT.shape, np.uint8)
        data[number : number + 1, 2:5, 1 + number] = number < 3
        put(f"s1/segmentations/rib_{number}.nii", ni.Volume(data, AFFINE))
    return cli


def test_nnunets_channels_end_on_the_finest_grid_and_the_folder_stays_usable(nnunet):
    assert "3 cases: 3 done. See" in nnunet(f"{RUN} --format nii.gz")
    pet, ct, mask = map(
        load, ["out/imagesTr/a_2_0000.nii.gz", "out/imagesTr/a_2_0001.nii.gz", "out/labelsTr/a_2.nii.gz"]
    )
    same(ct.data, ni.normalise(ni.resize(SCAN, scale=2)).data)
    same(mask.data, ni.resize(ORGANS, scale=2, interpolation="nearest").data)
    assert (
        pet.shape == ct.shape and np.array_equal(pet.affine, ct.affine) and pet.data.std() == pytest.approx(1)
    )
    scans, _ = ni.read_recipe("recipe.json")(
        [f"data/imagesTr/a_2_000{n}.nii" for n in "01"], "data/labelsTr/a_2.nii"
    )
    same(scans[0].data, pet.data)
    assert json.loads(Path("out/dataset.json").read_text())["file_ending"] == ".nii.gz"
    assert "participants.tsv" in nnunet.err and not Path("out/participants.tsv").exists()
    assert table()["imagesTr/a_1_0000"]["scan"] == "imagesTr/a_1_0000.nii; imagesTr/a_1_0001.nii"


def test_a_sidecar_counts_only_what_was_made_and_an_edited_one_is_kept(nnunet):
    Path("data/labelsTr/a_1.nii").write_text("broken")
    assert nnunet.status(RUN) == 1 and json.loads(Path("out/dataset.json").read_text())["numTraining"] == 1
    Path("out/dataset.json").write_text("mine")
    nnunet.status(RUN)
    assert Path("out/dataset.json").read_text() == "mine" and "dataset.json is not as a run" in nnunet.err


@pytest.mark.parametrize("units", [("mm", "sec"), ("mm", "unknown")])
def test_the_decathlons_fourth_axis_is_channels(cli, units):
    write_recipe('{"operation": "normalise"}')
    put("labelsTr/a_1.nii", ORGANS)
    Path("data/imagesTr").mkdir()
    image = nib.Nifti1Image(np.stack([CT, 50.0 * CT]).T, AFFINE[:, [2, 1, 0, 3]])
    image.header.set_xyzt_units(*units)
    nib.save(image, "data/imagesTr/a_1.nii")
    assert "1 done. See" in cli(RUN)
    close(load("out/imagesTr/a_1.nii").data, np.stack([(CT - CT.mean()) / CT.std()] * 2), 1e-4)


def test_a_dry_run_gives_each_files_role_and_writes_nothing(nnunet):
    put_floats("imagesTs/a_3_0002.nii", MASK)
    before = files()
    printed = nnunet("run recipe.json data --dry-run")
    assert files() == before and "3 cases." in printed
    assert "mask labelsTr/a_1.nii -> OUT/labelsTr/a_1.nii (it is in labelsTr)" in printed
    assert "a_1_0001.nii (its name ends in channel 0001; the case takes its grid)" in printed
    assert "mask imagesTs/a_3_0002.nii -> OUT/imagesTs/a_3_0002.nii (its voxels" in printed
    nnunet.refuses("run recipe.json data", saying=["--out", "--dry-run"])


def test_a_file_for_each_organ_is_cut_to_their_union_one_at_a_time(organs, monkeypatch):
    held, counts, read = weakref.WeakValueDictionary(), [], roles.load

    def watched(path, **options):
        scan = read(path, **options)
        held[path] = scan.volume.data
        counts.append(len(held))
        return scan

    monkeypatch.setattr(roles, "load", watched)
    assert "1 case: 1 done. See" in organs(RUN) and max(counts) <= 3
    same(load("out/s1/ct.nii").data, CT[0:3, 2:5, 1:4])
    for number in range(7):
        name = f"s1/segmentations/rib_{number}.nii"
        same(load(f"out/{name}").data, load(f"data/{name}").data[0:3, 2:5, 1:4])
    assert "7 masks, of which 4 are empty" in Page().text


def test_a_crop_that_is_recorded_around_one_organ_means_that_organ(organs):
    scan, rib = Path("data/s1/ct.nii"), Path("data/s1/segmentations/rib_1.nii")
    organs(f"crop {scan} one.nii --around {rib} --recipe crop.json")
    in_viewer = Step(OPERATIONS["crop"], FromFile(scan, "image"), {"around": FromFile(rib, "labels")})
    assert recipe_behind(in_viewer).masks == read_recipe("crop.json").masks == ("rib_1",)
    organs("run crop.json data --out out")
    same(load("out/s1/ct.nii").data, load("one.nii").data)


def test_a_large_case_is_made_whole_or_not_at_all(organs):
    write_recipe()
    last = Path("data/s1/segmentations/rib_6.nii")
    sound = last.read_bytes()
    last.write_text("broken")
    assert organs.status(RUN) == 1 and not list(Path("out").rglob("*.nii"))
    last.write_bytes(sound)
    organs(RUN)
    edit("out/s1/segmentations/rib_6.nii")
    assert "1 kept as edited" in organs(RUN)
    write_recipe(SMALLER)
    assert organs.status(RUN) == 1 and load("out/s1/ct.nii").shape == CT.shape
    assert is_edited("out/s1/segmentations/rib_6.nii")


def test_results_stay_a_runs_own_when_a_case_gains_a_scan(cli):
    write_recipe()
    put("p1/t2.nii", SCAN)
    put("p1/seg.nii", ORGANS)
    cli(RUN)
    put("p1/flair.nii", SCAN)
    write_recipe(SMALLER)
    assert "1 case: 1 done" in cli(RUN) and load("out/p1/t2.nii").shape == (4, 5, 6)


def test_the_voxels_overrule_innocent_and_misleading_names(cli):
    write_recipe(FINER)
    speck = np.zeros(CT.shape)
    speck[2, 3, 4] = 1
    put("p1/ct.nii", SCAN)
    put("p1/seg_input.nii", SCAN)
    put("spin_label.nii", SCAN)
    for name, data in {"liver": MASK, "tumor": speck, "spleen": 0 * MASK, "probseg": MASK / 200}.items():
        put_floats(f"p1/{name}.nii", data)
    assert "2 cases: 2 done. 1 stands out" in cli(RUN)
    for name, data in {"liver": MASK, "tumor": speck, "spleen": 0 * MASK}.items():
        same(
            load(f"out/p1/{name}.nii").data,
            np.kron(data, np.ones((2, 2, 2))).astype(np.uint8),
        )
    for name in ("p1/seg_input", "spin_label"):
        same(load(f"out/{name}.nii").data, load("out/p1/ct.nii").data)
    same(load("out/p1/probseg.nii").data, ni.resize(ni.read("data/p1/probseg.nii"), scale=2).data)
    assert "seg_input.nii was treated as a scan" in cli.err and "probabilities" in cli.err


def test_a_dicom_studys_pet_ct_and_outlines_are_one_case(cli):
    write_recipe('{"operation": "clip", "settings": {"low": 0}}')
    Path("data/9.9").mkdir(parents=True)
    write_series("data/1.7", "x", 1)
    write_series("data/2.8", "x", 2, Modality="PT")
    outline = contour(1, box(2, 5, 3, 7), scan=ni.read("data/2.8"))
    write_structures("data/2.8/x1.dcm", Path("data/9.9/1-1.dcm"), {"box": [outline]})
    assert "1 case: 1 done" in cli(RUN) and table()["1"]["mask"] == "9.9/1-1.dcm"


@pytest.mark.parametrize(
    "text",
    [
        "scan,scan2,mask\nmy scans/x.nii,z.nii,y.nii\nw.nii,,\n",
        "\ufeffOur study;;;;\r\nCase;Age;CT;PET;Label\r\n1;60; my scans\\x.nii ;z.nii;y.nii\r\n"
        ";;;;\r\n2;7;w.nii\r\n",
        'patient\tfile\trole\nA\t"my scans/x.nii"\tscan\nB\tw.nii\timage\nA\ty.nii\tMask\nA\t./z.nii\tscan',
    ],
)
def test_a_csv_settles_any_layout(cli, text):
    write_recipe()
    for name, volume in {"my scans/x.nii": SCAN, "y.nii": ORGANS, "z.nii": SCAN, "w.nii": SCAN}.items():
        put(name, volume)
    Path("data/cases.csv").write_bytes(text.encode())
    assert "2 cases: 2 done. See" in cli("run recipe.json data/cases.csv --out out")
    rows = {name: (row["scan"], row["mask"]) for name, row in table().items()}
    assert rows == {"my scans/x": ("my scans/x.nii; z.nii", "y.nii"), "w": ("w.nii", "")}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"ct.nii.gz,mask.nii.gz", "must name the columns"),
        (b"scan,mask\nct.nii.gz,gone.nii", "line 2 names gone.nii, which is missing"),
        (b"scan,mask\nct.nii.gz,mask.nii.gz\nct.nii.gz,", "another case has"),
        (b"scan\nct.nii.gz,mask.nii.gz", "more cells"),
        (b"scan\nM\xfcller.nii", "CSV UTF-8"),
        (b"scan,mask\n", "lists no file"),
        (b"scan,drawn\nct.nii.gz,./mask", "line 2 names ./mask, which is missing"),
    ],
)
def test_a_csv_that_could_be_misread_is_refused(cli, text, cause):
    write_recipe()
    Path("cases.csv").write_bytes(text)
    cli.refuses("run recipe.json cases.csv --out out", saying=["cases.csv", cause])


@pytest.mark.parametrize(
    "text", ["patient,scan,mask\n1,x.nii,y.nii\n1,z.nii,", "case,visit,scan\n1,a,x.nii\n1,b,z.nii"]
)
def test_a_csv_keeps_a_patients_visits_apart(cli, text):
    write_recipe()
    for name, volume in {"x.nii": SCAN, "y.nii": ORGANS, "z.nii": SCAN}.items():
        put(name, volume)
    Path("data/cases.csv").write_text(text)
    assert "2 cases. Nothing was written" in cli("run recipe.json data/cases.csv --dry-run")


@pytest.mark.parametrize(("title", "shape"), [("pet", CT.shape), ("lead", (3, 3, 4))])
def test_the_finest_scan_in_a_csv_leads_unless_a_column_does(nnunet, title, shape):
    write_recipe('{"operation": "clip", "settings": {"low": 0}}')
    Path("data/cases.csv").write_text(f"{title},ct\nimagesTr/a_1_0000.nii,imagesTr/a_1_0001.nii")
    nnunet("run recipe.json data/cases.csv --out out")
    assert load("out/imagesTr/a_1_0001.nii").shape == shape
