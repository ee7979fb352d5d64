"""`register`, checked against the known move and, for its transforms, in SimpleITK."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp._io.points import write_points
from napari_interp._recipes import planning
from tests.cli.running import files
from tests.kernels.inputs import close, same
from tests.recipes.bodies import CENTRES, FIRST, MOVE, SECOND, at, centres, found, unswollen, visit

LPS = np.array([-1, -1, 1])
PAIR = "register one.nii.gz two.nii.gz"


@pytest.fixture
def cli(cli):
    for name, (scan, mask) in {"one": FIRST, "two": SECOND}.items():
        ni.write(scan, f"{name}.nii.gz")
        ni.write(mask, f"{name}_mask.nii.gz")
    return cli


@pytest.fixture
def asked(monkeypatch):
    """The arguments of each search, which is answered with the true move."""
    calls = []
    monkeypatch.setattr(planning, "registered", lambda *args, **more: calls.append(more) or found(MOVE))
    return calls


def through(transform, points):
    return np.array([transform.TransformPoint(point) for point in points * LPS]) * LPS


def resampled_by_itk(transform, moving, fixed):
    moving, fixed = (sitk.ReadImage(name, sitk.sitkFloat32) for name in (moving, fixed))
    return sitk.GetArrayFromImage(sitk.Resample(moving, fixed, transform))


def test_a_volumes_name_gets_the_moved_scan_and_itk_agrees_with_the_transform(cli):
    said = cli(f"{PAIR} out.nii.gz --save-transform t.tfm --mask two_mask.nii.gz out_mask.nrrd")
    assert said.startswith("The rigid registration succeeded.") and not cli.err
    assert "out.nii.gz is two.nii.gz on the grid of one.nii.gz." in said
    assert "takes each position in one.nii.gz to the same anatomy in two.nii.gz" in said
    transform, out = sitk.ReadTransform("t.tfm"), ni.read("out.nii.gz")
    assert np.abs(through(transform, CENTRES) - at(MOVE, CENTRES)).max() < 0.5
    close(out.affine, FIRST[0].affine)
    close(out.data, resampled_by_itk(transform, "two.nii.gz", "one.nii.gz"), 0.05)
    assert np.abs(centres(ni.read("out_mask.nrrd")) - CENTRES).max() < 0.7


def change(cli, mask):
    """The organs' changes of volume and of mean, from the first visit to this mask on the second."""
    cli(f"measure one_mask.nii.gz one.nii.gz --follow-up {mask}.nii.gz two.nii.gz --csv {mask}.csv")
    assert not cli.err and "Dice" not in cli.out and "shift" not in cli.out
    rows = list(csv.DictReader(Path(f"{mask}.csv").read_text("utf-8-sig").splitlines()))
    return ([float(row[name]) for row in rows] for name in ("volume_percent", "mean_change"))


def test_two_visits_give_the_organs_known_change(cli):
    scan, truth = visit(MOVE, (34, 38, 33), (-2.7, 2.5, 2.9), growth=1.4, brighter=30)
    ni.write(scan, "two.nii.gz")
    flags = "--kind deformable --save-transform field.nii.gz --save-mismatch left.nrrd"
    cli(f"register two.nii.gz one.nii.gz out.nii.gz --mask one_mask.nii.gz carried.nii.gz {flags}")
    assert not cli.err
    field = sitk.DisplacementFieldTransform(sitk.ReadImage("field.nii.gz", sitk.sitkVectorFloat64))
    close(ni.read("out.nii.gz").data, resampled_by_itk(field, "one.nii.gz", "two.nii.gz"), 0.1)
    mismatch = ni.read("left.nrrd").data
    assert 0 <= mismatch.min() < mismatch.max() <= 1
    ni.write(truth, "drawn.nii.gz")
    volumes, means = change(cli, "drawn")
    # The second ball is squeezed a little by the first.
    near = CENTRES[1] + np.random.default_rng(0).uniform(-14, 14, (200_000, 3))
    before, after = (np.linalg.norm(one - CENTRES[1], axis=1) < 10 for one in (near, unswollen(near, 1.4)))
    true_changes = [40, 100 * (after.sum() / before.sum() - 1)]
    assert (volumes, means) == (pytest.approx(true_changes, abs=3), pytest.approx([30, 0], abs=3))
    volumes, means = change(cli, "carried")
    assert volumes == pytest.approx(true_changes, abs=8) and means == pytest.approx([30, 0], abs=8)
    cli("measure one_mask.nii.gz --after drawn.nii.gz")
    assert "give it as --follow-up" in cli.err


@pytest.mark.parametrize("suffix", ["tfm", "txt", "mat", "h5"])
def test_a_transforms_name_gets_only_the_transform(cli, asked, suffix):
    before = files()
    cli(f"{PAIR} t.{suffix}")
    assert files().keys() - before.keys() == {Path(f"t.{suffix}")}
    close(through(sitk.ReadTransform(f"t.{suffix}"), CENTRES), at(MOVE, CENTRES))


def test_masks_and_a_start_reach_the_search(cli, asked):
    ni.write_transform(ni.Affine(MOVE), "start.tfm")
    cli(f"{PAIR} a.tfm --fixed-mask one_mask.nii.gz --moving-mask two_mask.nii.gz --initial start.tfm")
    same(asked[0]["fixed_mask"].data, FIRST[1].data)
    same(asked[0]["moving_mask"].data, SECOND[1].data)
    close(asked[0]["initial"].matrix, MOVE)
    points = np.vstack([CENTRES, [0, 20, 20]])
    write_points(points, list("abc"), "one.mrk.json")
    write_points(at(MOVE, points)[::-1], list("cba"), "two.mrk.json")
    cli(f"{PAIR} b.tfm --landmark-files one.mrk.json two.mrk.json")
    close(asked[1]["initial"].matrix, MOVE)
    write_points(points[:2], list("ab"), "few.mrk.json")
    cli.refuses(f"{PAIR} c.tfm --landmark-files one.mrk.json few.mrk.json", saying=["'c' has no partner"])


def test_a_failed_registration_writes_nothing_unless_it_is_kept(cli, monkeypatch):
    monkeypatch.setattr(planning, "registered", lambda *args, **more: found(MOVE, "failed"))
    cli.refuses(f"{PAIR} out.nii.gz --save-transform t.tfm", saying=["failed", "Nothing was written"])
    assert cli.status(f"{PAIR} out.tfm --keep-failed") == 1
    assert "failed" in cli.out and Path("out.tfm").exists()


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        ("t.tfm --kind deformable", "--save-transform field.nii.gz"),
        ("out.nii.gz --kind deformable --save-transform t.mat", "needs a field"),
        ("out.nii.gz --save-transform t.mha", "for a linear transform"),
        ("out.nii.gz --save-mismatch m.nii.gz", "add --kind deformable"),
        ("out.nii.gz --kind bendy", "deformable"),
        ("out.doc", "out.doc"),
        ("nowhere/t.tfm", "nowhere"),
        ("out.nii.gz --save-transform out.nii.gz", "two of the results"),
        ("out.nii.gz --save-transform ct.nii.gz", "add --force"),
        ("one.nii.gz --force", "would replace the input"),
        ("out.nii.gz --save-transform two.nii.gz --force", "would replace the input"),
        ("t.tfm --mask two_mask.nii.gz two.nii.gz --force", "would replace the input"),
        ("t.tfm --recipe r.json", "a volume's name"),
    ],
)
def test_an_impossible_request_is_refused_before_the_search(cli, asked, words, saying):
    cli.refuses(f"{PAIR} {words}", saying=[saying])
    assert not asked


def test_the_transform_is_put_back_if_the_scan_cannot_be_written(cli, asked, monkeypatch):
    def full(*args, **more):
        raise OSError("the disk is full")

    Path("t.tfm").write_text("earlier work")
    monkeypatch.setattr("napari_interp._cli.writing.save", full)
    cli.refuses(f"{PAIR} out.nii.gz --save-transform t.tfm --force", saying=["full"])


def test_the_step_is_recorded_with_its_atlas_and_a_later_step_follows(cli, asked):
    said = cli(
        f"{PAIR} a.nii.gz --mask two_mask.nii.gz a_mask.nii.gz --fixed-mask one_mask.nii.gz --recipe r.json"
    )
    assert "Every case will be registered onto one.nii.gz." in said
    cli("crop a.nii.gz b.nii.gz --around a_mask.nii.gz --recipe r.json")
    settings = {"fixed": {"file": "one.nii.gz"}, "kind": "rigid", "fixed_mask": {"file": "one_mask.nii.gz"}}
    assert json.loads(Path("r.json").read_text())["steps"][0]["settings"] == settings
    scan, _ = ni.read_recipe("r.json")("two.nii.gz", "two_mask.nii.gz")
    same(scan.data, ni.read("b.nii.gz").data)
    assert len(asked) == 2


def test_the_fixed_scans_mask_is_not_carried(cli):
    assert cli.status(f"{PAIR} out.nii.gz --mask one_mask.nii.gz carried.nii.gz") == 2
    assert "lies on the grid of FIXED" in cli.err and not Path("out.nii.gz").exists()
