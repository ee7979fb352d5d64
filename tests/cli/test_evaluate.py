"""`evaluate`, on two files and on two folders."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_interp as ni

GRID = np.diag([2, 2, 2, 1])
TRUTH = np.zeros((6, 7, 40), np.uint8)
TRUTH[1:5, 1:6, 1:6], TRUTH[1:5, 1:6, 8:12] = 1, 2
ISLAND = TRUTH.copy()
ISLAND[2, 3, 35] = 1


def save(name, data, names=()):
    """Save a mask as a network does, with nothing to say that it is one, unless it has names."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    labels = [{"value": value, "name": text} for value, text in enumerate(names, 1)]
    ni.write(ni.Volume(data, GRID, "labels" if names else "image", description={"labels": labels}), name)


def test_two_files_give_a_table_and_the_worst_point(cli):
    save("a.nii.gz", ISLAND * (ISLAND == 1))
    save("b.nii.gz", TRUTH, ["spleen", "liver"])
    lines = cli("evaluate a.nii.gz b.nii.gz --tolerance 60 --csv s.csv").splitlines()
    assert lines[1].split()[:2] == ["1", "spleen"] and lines[1].split()[-3::2] == ["60.00", "1.000"]
    assert lines[2].split()[-5:] == ["0.000", "inf", "inf", "inf", "0.000"]
    assert "worst point is of liver" in lines[-1]
    assert pd.read_csv("s.csv")["hd_mm"].tolist() == [60, np.inf]


def test_bad_files_are_refused_and_nothing_is_written(cli):
    save("empty.nii.gz", TRUTH * 0)
    save("folder/a.nii.gz", TRUTH * 0)
    save("truth/a.nii.gz", TRUTH)
    cli.refuses("evaluate empty.nii.gz truth/a.nii.gz --csv s.csv", saying=["empty.nii.gz", "is empty"])
    cli.refuses("evaluate ct.nii.gz mask.nii.gz --csv s.csv", saying=["the prediction is an image"])
    cli.refuses("evaluate folder mask.nii.gz", saying=["two masks, or two folders"])
    cli.refuses("evaluate folder truth", saying=["nothing could be scored", "1 failed"])
    cli.refuses("evaluate folder truth --out mask.nii.gz/scores", saying=["is a file"])


def test_folders_give_the_worst_cases_first_and_drop_none(cli):
    predictions = {1: TRUTH, 2: np.roll(TRUTH, 1, 2), 3: ISLAND, 4: TRUTH * 0, 6: TRUTH}
    for number, data in predictions.items():
        save(f"Jane Doe/net/case_{number}.nii.gz", data)
    for number in range(1, 6):
        save(f"Jane Doe/labelsTs/case_{number}.nii.gz", TRUTH, ["spleen", "<b>liver"])
    words = "evaluate", Path("Jane Doe/net").absolute(), "Jane Doe/labelsTs"
    assert cli.status("", *words) == 1
    assert "no prediction for labelsTs/case_5" in cli.err and "no truth for net/case_6" in cli.err

    scores = pd.read_csv("net_scores/scores.csv")
    assert [re.search(r"\d", name)[0] for name in scores["case"].unique()] == list("456321")
    assert scores.query("case == 'case_3'")["hd_mm"].tolist() == [60, 0]
    # The empty prediction counts as 0 among four cases.
    spleen = next(line for line in cli.out.splitlines() if "spleen" in line).split()
    assert spleen[2:4] == ["4", "1"] and float(spleen[4]) == pytest.approx((2.8 - 1 / 201) / 4, abs=1e-3)

    page = Path("net_scores/report.html").read_text(encoding="utf-8")
    assert re.findall(r"<h2>case_(\d)", page) == list("4321")
    assert "case_5" in page and "case_6" in page and page.count("<img") == 6
    assert "<b>liver" not in page and "Jane" not in page + scores.to_csv()
    cli.refuses("", *words, saying=["scores.csv exists", "--force"])


def test_a_file_for_each_organ_is_summed_up_by_organ(cli):
    for side in ("net", "truth"):
        for patient in ("s01", "s02"):
            for value, organ in enumerate(["spleen", "liver", "brain"], 1):
                save(f"{side}/{patient}/{organ}.nii.gz", np.uint8(value == TRUTH))
    lines = cli("evaluate net truth --out a/b --csv a/b/s.csv").splitlines()
    assert sorted(line.split()[1:3] for line in lines[1:3]) == [["liver", "2"], ["spleen", "2"]]
    assert "4 scored, 2 empty on both sides" in lines[4]
    assert Path("a/b/report.html").exists() and len(pd.read_csv("a/b/s.csv")) == 6
