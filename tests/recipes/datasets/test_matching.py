"""Which prediction goes with which reference."""

from pathlib import Path

import pytest

from napari_interp._recipes.datasets.matching import match_folders


@pytest.fixture
def match(tmp_path):
    def matched(predictions, references):
        for folder, names in (("p", predictions), ("r", references)):
            for path in (tmp_path / folder / name for name in names.split()):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
        return match_folders(tmp_path / "p", tmp_path / "r")

    return matched


@pytest.mark.parametrize(
    ("predictions", "references", "expected"),
    [
        ("c1_pred.nii c10_pred.nii", "c10_gt.nrrd c1-seg.mha", "c1=c1-seg.mha c10=c10_gt.nrrd"),
        ("pred_smith.nii", "smith.nii smith_mask.nii jones_mask.nii", "smith=smith_mask.nii"),
        ("a_7.nii", "imagesTr/a_7_0000.nii imagesTr/a_7_0001.nii labelsTr/a_7.nii", "a_7=labelsTr/a_7.nii"),
        ("a_7.nii", "a_7_0000.nii a_7_0001.nii", "a_7=a_7_0000.nii"),
        ("a_7_0000/a_7_0000_seg.nii", "a_7.nii", "a_7_0000=a_7.nii"),
        ("c_0000.nii c_0001.nii", "c_0001.nii c_0000.nii", "c_0000=c_0000.nii c_0001=c_0001.nii"),
        ("case_1.nii", "case_1/imaging.nii case_1/segmentation.nii", "case_1=case_1/segmentation.nii"),
        ("smith/pred.nii", "smith/ct.nii smith/seg.nii", "smith=smith/seg.nii"),
        ("B-01-000.nii", "HGG/B-01-000/B-01-000-t1c.nii HGG/B-01-000/B-01-000-seg.nii", "B-01-000=*-seg.nii"),
        (
            "s1/liver.nii s1/vertebrae_T1.nii s1/vertebrae_T2.nii",
            "s1/ct.nii s1/segmentations/vertebrae_T2.nii s1/segmentations/spleen.nii",
            "s1/vertebrae_T2=s1/segmentations/vertebrae_T2.nii",
        ),
        (
            "sub-1_ses-2_pred.nii",
            "sub-1/ses-2/anat/sub-1_ses-2_T1w.nii derivatives/m/sub-1/ses-1/sub-1_ses-1_desc-a_mask.nii "
            "derivatives/m/sub-1/ses-2/sub-1_ses-2_desc-a_mask.nii",
            "sub-1_ses-2=sub-1_ses-2_desc-a_mask.nii",
        ),
        ("p1.nii", "p1_liver_mask.nii", "p1=p1_liver_mask.nii"),
        ("p1_liver.nii", "p1_spleen.nii", ""),
        ("siteA/c1.nii MR_2.nii c3.nii c4.nii", "siteB/c1.nii CT_2.nii c3b.nii c4_2.nii", ""),
    ],
)
def test_names_pair_in_any_layout(match, predictions, references, expected):
    pairs = match(predictions, references).pairs
    wanted = dict(one.split("=") for one in expected.split())
    assert [pair.name for pair in pairs] == list(wanted)
    assert all(pair.reference.match(wanted[pair.name]) for pair in pairs)


def test_what_is_left_over_is_returned(match):
    matches = match("a1.nii a2.nii", "a2_gt.nii a3_gt.nii a4.nii")
    assert [path.name for path in matches.lone_predictions] == ["a1.nii"]
    assert [path.name for path in matches.lone_references] == ["a3_gt.nii", "a4.nii"]


@pytest.mark.parametrize(
    ("predictions", "references"),
    [("a1.nii", "a1_gt.nii a1_seg.nii"), ("a1.nii a1.nrrd", "a1.nii"), ("a1.nii", "x/a1.nii y/a1.nii")],
)
def test_what_could_go_two_ways_names_the_files(match, predictions, references):
    with pytest.raises(ValueError, match="ambiguous") as raised:
        match(predictions, references)
    assert all(str(Path(name)) in str(raised.value) for name in f"{predictions} {references}".split())
