"""Which cases are one patient's visits, and which came first."""

from pathlib import Path

import pytest

from napari_interp._recipes.datasets.cases import Case, Member
from napari_interp._recipes.datasets.listing import listed_cases
from napari_interp._recipes.datasets.visits import with_first_visits


def named(names):
    return [Case((Member(Path("top", f"{name}.nii.gz"), Path("top"), "scan"),)) for name in names.split()]


def firsts(cases):
    """For each case, the place of its first visit, or None."""
    return [case.first_visit and cases.index(case.first_visit) for case in with_first_visits(cases)]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("p1_visit10 p1_visit2 p2_visit1 p2_visit3", [1, None, None, 2]),
        ("visit1 visit2", [None, 0]),
        ("baseline/7 baseline/8 followup/7 followup/8", [None, None, 0, 1]),
        ("ann_follow-up2 ann_follow-up1 bob_post bob_pre", [1, None, 3, None]),
        ("p1_month1 p1_week2 p1_year1", [1, None, 1]),
        ("p1/2021-03-04/ct p1/2020-11-30/ct p2/20200101/ct", [1, None, None]),
        ("p1_followup p1 p11_followup", [1, None, None]),
        ("siteA/p1_tp1 siteB/p1_tp2 siteB/p1_tp3", [None, None, 1]),
        (
            "sub-1/ses-M12/anat/sub-1_ses-M12_T1w sub-1/ses-M06/anat/sub-1_ses-M06_T1w sub-2_ses-M00_T1w",
            [1, None, None],
        ),
        ("sub-1_ses-postop_T1w sub-1_ses-preop_T1w", [1, None]),
    ],
)
def test_names_tell_the_visits(names, expected):
    assert firsts(named(names)) == expected


@pytest.mark.parametrize("names", ["p1 p2", "study1 study2", "20200101 20200102", "p1_visit1 p2_visit2"])
def test_what_may_be_two_people_is_never_one_patient(names):
    with pytest.raises(ValueError, match="no patient has two"):
        with_first_visits(named(names))


def test_visits_whose_order_is_unknown_fail():
    cases = with_first_visits(named("sub-1_ses-spring_T1w sub-1_ses-autumn_T1w"))
    assert all("may be the first visit" in case.error for case in cases)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("patient,visit,scan\nAnn,2,a.nii\nBob,1,b.nii\nAnn,1,c.nii", [2, None, None]),
        (
            "id,patient,visit,scan,mask\n1,Ann,spring,a.nii,\n2,Ann,autumn,b.nii,\n3,Bob,spring,c.nii,",
            [None, 0, None],
        ),
        ("case,session,scan\nAnn,05/01/2020,a.nii\nAnn,01/02/2020,b.nii", [None, 0]),
    ],
)
def test_a_csv_tells_the_visits_by_their_numbers_or_else_by_its_order(tmp_path, text, expected):
    for name in "abc":
        (tmp_path / f"{name}.nii").touch()
    (tmp_path / "cases.csv").write_text(text)
    assert firsts(listed_cases(tmp_path / "cases.csv")) == expected
