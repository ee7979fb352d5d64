"""The `measure` command, and the operations' warnings about labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_interp as ni
from napari_interp._measure import change
from tests.cli.running import AFFINE, CT, MASK, load
from tests.kernels.inputs import close, noise, same


def test_the_table_has_units_and_harmless_names(cli):
    names = [{"value": 1, "name": "肝\x1b[2J\nx"}, {"value": 2, "name": "=rib"}]
    grid = np.diag([10, 10, 10, 1])
    ni.write(ni.Volume(np.uint8([[[1, 1, 2]]]), grid, "labels", description={"labels": names}), "m.nrrd")
    ni.write(ni.Volume(np.int16([[[-40, -60, 300]]]), grid, description={"unit": "HU"}), "i.nrrd")
    assert cli("measure m.nrrd i.nrrd --csv t.csv").splitlines() == [
        "label  name      voxels  volume mL  R mm  A mm   S mm  mean HU  SD HU  min HU  max HU",
        "    1  肝 [2J x       2       2.00  0.00  0.00   5.00   -50.00  10.00  -60.00  -40.00",
        "    2  =rib           1       1.00  0.00  0.00  20.00   300.00   0.00  300.00  300.00",
    ]
    assert pd.read_csv("t.csv").name.tolist() == [names[0]["name"], "'=rib"]


def test_the_csv_is_unrounded_and_replaces_nothing_unasked(cli):
    cli("measure mask.nii.gz ct.nii.gz --csv t.csv")
    table = pd.read_csv("t.csv")
    close(table["mean"], [CT[label == MASK].mean() for label in (3, 7, 200)], 1e-12)
    cli.refuses("measure mask.nii.gz --csv t.csv", saying=["t.csv exists", "--force"])
    cli("measure mask.nii.gz --csv t.csv --force")
    assert "mean" not in pd.read_csv("t.csv")


def test_before_and_after(cli):
    cli("crop ct.nii.gz c.nii --box 0 3 0 9 0 8 --mask mask.nii.gz m.nii")
    (warning,) = cli.err.splitlines()
    lines = cli("measure mask.nii.gz ct.nii.gz --after m.nii c.nii --csv t.csv").splitlines()
    assert lines[0].endswith("mL before  mL after  mark")
    assert lines[3].split() == ["200", "-100.0", "0.00", "-", "-", "0.14", "0.00", "lost"]
    assert lines[-1].startswith("Of 3 labels, 1 was lost and 2 were cut.")
    assert warning == f"napari-interp: warning: m.nii: {lines[-1]}"
    table = pd.read_csv("t.csv")
    assert table.mark.tolist() == ["cut", "cut", "lost"]
    voxels = np.array([[(one == label).sum() for one in (MASK, MASK[:3])] for label in (3, 7, 200)])
    close(table[["volume_before_ml", "volume_after_ml"]], voxels * abs(np.linalg.det(AFFINE)) / 1000)
    close(table.dice, 2 * voxels[:, 1] / voxels.sum(axis=1))
    close(table.mean_change[0], CT[:3][MASK[:3] == 3].mean() - CT[MASK == 3].mean())


def test_an_empty_mask(cli):
    ni.write(ni.Volume(MASK * 0, AFFINE, "labels"), "empty.nii")
    assert len(cli("measure empty.nii ct.nii.gz").splitlines()) == 1
    assert "The mask is empty" in cli.err


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("measure mask.nii.gz ct.nii.gz --after mask.nii.gz", "then the image after"),
        ("measure mask.nii.gz --after mask.nii.gz ct.nii.gz", "there is no IMAGE"),
        ("measure mask.nii.gz --series 2", "--mask-series"),
        ("measure mask.nii.gz --csv ct.nii.gz --force", "end its name in .csv"),
        ("measure mask.nii.gz --csv missing/t.csv", "does not exist"),
        ("resize mask.nii.gz o.nii --labels --scale 2 --mask-interpolation vote", "use --interpolation"),
    ],
)
def test_refusals(cli, line, saying):
    cli.refuses(line, saying=[saying])


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("resize mask.nii.gz o.nii --labels --scale 2", ""),
        ("resize ct.nii.gz o.nii --scale 2 --interpolation nearest --mask mask.nii.gz m.nii", ""),
        ("resize mask.nii.gz o.nii --labels --size 1", "o.nii: Of 3 labels, 2 were lost"),
        ("warp mask.nii.gz o.nii --labels --scale 1.5", "o.nii: Of 3 labels, 3 were cut"),
        ("resample ct.nii.gz o.nii --spacing 99 --antialias --mask mask.nii.gz m.nii", "m.nii: Of 3 labels"),
    ],
)
def test_operations_warn_only_of_labels_that_suffered(cli, line, warning):
    cli(line)
    assert warning in cli.err and len(cli.err.splitlines()) == bool(warning)


def test_a_mask_that_reaches_beyond_its_image_is_cut(cli):
    cli("crop ct.nii.gz part.nii --box 0 6 0 9 0 6")
    cli("resize part.nii o.nii --scale 1 --mask mask.nii.gz m.nii")
    assert "2 were cut" in cli.err


def test_a_streamed_mask_is_not_checked(cli, monkeypatch):
    pytest.importorskip("zarr")
    monkeypatch.delattr(change, "change_of")
    cli("resize mask.nii.gz o.ome.zarr --labels --size 1")
    assert "lost" not in cli.err


def test_labels_that_cannot_be_checked_are_still_written(cli):
    ni.write(ni.Volume((noise(20, 50, 50) * 500).astype(np.int16), AFFINE), "ids.nii")
    cli("resize ids.nii o.nii --labels --scale 1")
    assert "not checked, because the mask looks like an image" in cli.err and Path("o.nii").exists()


def test_a_vote_carries_the_mask(cli):
    line = "resize ct.nii.gz o.nii --size 4 6 12 --force --mask mask.nii.gz m.nii"
    for flag, name in (("", "nearest"), ("--mask-interpolation vote", "vote")):
        cli(f"{line} {flag}")
        expected = ni.resize(ni.Volume(MASK, AFFINE, "labels"), size=(4, 6, 12), interpolation=name)
        same(load("m.nii").data, expected.data)
