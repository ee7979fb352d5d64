"""Which files are cases, which masks belong to them, and what their results are called."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_interp._recipes.datasets import cases
from napari_interp._recipes.datasets.finding import find_volumes

DICOM = bytes(128) + b"DICM"
STRUCTURES = DICOM + b"1.2.840.10008.5.1.4.1.1.481.3\0"


@pytest.fixture
def pairs(tmp_path, monkeypatch):
    """Makes the files, and gives each case's results as "scan,scan+mask,mask".

    A name that ends in ! has voxels of the other kind than it says.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        cases, "_look", lambda path, _: "voxels" * (path.is_file() and path.read_bytes() == b"!")
    )

    def find(files, given="d", masks=""):
        for name in files.split():
            path = Path(name.removesuffix("!"))
            path.parent.mkdir(parents=True, exist_ok=True)
            dicom = STRUCTURES if path.name == "RS.dcm" else DICOM
            path.write_bytes(dicom if path.suffix in ("", ".dcm") else name[-1].encode())
        found = find_volumes([*map(Path, given.split())])
        found += find_volumes([*map(Path, masks.split())], as_masks=True)
        names = [
            [",".join(member.name for member in case.with_role(role)) for role in ("scan", "mask")]
            for case in cases.with_outputs(cases.cases_of(found), None)
        ]
        return " ".join("+".join(pair).removesuffix("+") for pair in names)

    return find


LAYOUTS = {
    "nnU-Net": "imagesTr/a_#_0000,imagesTr/a_#_0001+labelsTr/a_# imagesTs/b_#_0000,imagesTs/b_#_0001",
    "nnU-Net with names": "imagesTr/smith_0000,imagesTr/smith_0001+labelsTr/smith",
    "animals called T1 and T2": "imagesTr/T1_0000+labelsTr/T1 imagesTr/T2_0000+labelsTr/T2",
    "Decathlon": "Task05/imagesTr/prostate_0#+Task05/labelsTr/prostate_0# Task05/imagesTs/prostate_1#",
    "BraTS 2020": "HGG/B_00#/B_00#_flair,HGG/B_00#/B_00#_t1,HGG/B_00#/B_00#_t1ce+HGG/B_00#/B_00#_seg",
    "BraTS 2023": "B-0#-000/B-0#-000-t1c,B-0#-000/B-0#-000-t2f+B-0#-000/B-0#-000-seg B-0#-001/B-0#-001-t1c",
    "TotalSegmentator": "s000#/ct+s000#/segmentations/portal_vein,s000#/segmentations/rib_left_1,"
    "s000#/segmentations/vertebrae_S1,s000#/segmentations/vertebrae_T1",
    "organs beside the scan": "s000#/ct+s000#/liver!,s000#/rib_left_12!,s000#/vertebrae_T2!",
    "BIDS": "sub-#/ses-a/anat/sub-#_ses-a_run-1_T1w,sub-#/ses-a/dwi/sub-#_ses-a_dwi"
    "+derivatives/m/sub-#/ses-a/anat/sub-#_ses-a_label-lesion_mask sub-#/ses-b/anat/sub-#_ses-b_T1w "
    "sub-#/ses-a/func/sub-#_ses-a_task-rest_bold derivatives/n/sub-#/ses-a/sub-#_ses-a_space-MNI_T1w",
    "VerSe": "rawdata/sub-v#/sub-v#_split-v7_ct+derivatives/sub-v#/sub-v#_split-v7_seg-vert_msk "
    "rawdata/sub-v#/sub-v#_split-v8_ct+derivatives/sub-v#/sub-v#_split-v8_seg-vert_msk",
    "KiTS": "case_0000#/imaging+case_0000#/segmentation,case_0000#/instances/kidney_instance-1_annotation-2",
    "LiTS": "volume_pt1/volume-#+segmentations/segmentation-#",
    "LiTS in batches": "Batch_1/volume-#+Batch_1/segmentation-#",
    "AMOS": "imagesTr/amos_000#+labelsTr/amos_000# imagesTr/amos_001#+labelsTr/amos_001# imagesTs/amos_002#",
    "ACDC": "patient00#/patient00#_4d,patient00#/patient00#_frame01,patient00#/patient00#_frame12"
    "+patient00#/patient00#_frame01_gt,patient00#/patient00#_frame12_gt",
    "BTCV": "training-images/DET0#_avg+training-labels/DET0#_avg_seg",
    "autoPET": "PETCT_0a#f/1-2-PET-CT-77/CT,PETCT_0a#f/1-2-PET-CT-77/SUV+PETCT_0a#f/1-2-PET-CT-77/SEG "
    "PETCT_0a#f/3-4-PET-CT-88/CT+PETCT_0a#f/3-4-PET-CT-88/SEG",
    "HECKTOR": "imagesTr/CHUM-00#__CT,imagesTr/CHUM-00#__PT+labelsTr/CHUM-00# CHGJ#_ct,CHGJ#_pt+CHGJ#_gtvt!",
    "CHAOS": "CT/#/image+CT/#/label MR/#/T1DUAL,MR/#/T2SPIR+MR/#/label",
    "numbers alone": "data/PANCREAS_000#+labels/label000# p1#/image_0,p1#/image_1+p1#/label",
    "BIDS with odd endings": "sub-#/anat/sub-#_T1w,sub-#/perf/sub-#_m0scan+derivatives/m/sub-#/sub-#_lesion!",
    "SynthRAD": "1BA00#/ct,1BA00#/mr+1BA00#/mask",
    "raters": "images/p#+rater1/p#,rater2/p# c#+c#_mask1,c#_mask2,c#_r1! #+annotator_1/#",
    "a folder for each modality": "ADC/p#,T2/p#+liver/p#!,masks/p# CT/q#,MR/q#+labels/q#",
    "unknown kinds of scan": "x#/bar,x#/foo+x#/seg y#_bar,y#_foo+y#_mask z#,z#_foo+z#_mask",
    "visits with their own masks": "c#_post+c#_post_mask c#_pre+c#_pre_mask c#_ct+c#_ct_seg c#_mr+c#_mr_seg",
    "a scan with a mask's name": "c#_seg_input!+c#_seg a#/spin_label!",
    "other patients": "site#/jones site#/smith c#a c#b CT_# MR_# phase#/p1 study#_jones study#_smith "
    "e_000# scanner1_000# lone9#!",
}
"""The cases of each layout, with # for a patient's number."""


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layouts_of_public_data_sets(pairs, layout):
    def parted(text):
        return sorted([sorted(side.split(",")) for side in case.split("+")] for case in text.split())

    expected = " ".join({LAYOUTS[layout].replace("#", number) for number in "012"})
    expected = re.sub(r"([^ ,+!]+)", r"\1.nii", expected)
    files = " ".join(f"d/{name}" for name in re.split("[ ,+]", expected))
    assert parted(pairs(files)) == parted(expected.replace("!", ""))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            "d/c1.nii d/c1_mask.nii d/c10.nii d/c10-Seg.nrrd d/c2.mha",
            "c1.nii+c1_mask.nii c2.mha c10.nii+c10-Seg.nrrd",
        ),
        ("d/volume-3.nii d/segmentation-3.nii", "volume-3.nii+segmentation-3.nii"),
        ("d/img/img0001.nii d/label/label0001.nii", "img/img0001.nii+label/label0001.nii"),
        (
            "d/imagesTr/a_7_0000.nii d/labelsTr/a_7.nii d/imagesTs/a_7_0000.nii",
            "imagesTr/a_7_0000.nii+labelsTr/a_7.nii imagesTs/a_7_0000.nii",
        ),
        ("d/c_0000.nii d/c_0001.nii d/c_0001_gt.nii", "c_0000.nii c_0001.nii+c_0001_gt.nii"),
        (
            "d/1/imaging.nii d/1/segmentation.nii d/2/imaging.nii",
            "1/imaging.nii+1/segmentation.nii 2/imaging.nii",
        ),
        ("d/a_ct.nii d/a_mr.nii d/a_mr.seg.nrrd", "a_ct.nii a_mr.nii+a_mr.seg.nrrd"),
        ("d/p1/IM1 d/p1/IM2 d/p1_mask.nii d/p2/1.dcm d/DICOMDIR", "p1.nii.gz+p1_mask.nii p2.nii.gz"),
        (
            "d/a.hdr d/a.img d/b.mhd d/b.raw d/c.mgz d/._c.mgz d/notes.txt",
            "a.nii.gz b.mhd c.nii.gz",
        ),
        ("d/a.ome.zarr/zarr.json", "a.ome.zarr"),
        ("d/p1/IM1 d/p1/RS.dcm d/p2/ct/IM1 d/p2/RS.dcm", "p1.nii.gz+p1/RS.nii.gz p2/ct.nii.gz+p2/RS.nii.gz"),
        ("d/plan.dcm d/p1/IM1", "plan.nii.gz p1.nii.gz"),
        (
            "d/1/ct.nii d/1/masks/liver.nii d/2/x.nii d/2/y_mask.nii",
            "1/ct.nii+1/masks/liver.nii 2/x.nii +2/y_mask.nii",
        ),
        ("d/segment.nii d/a.nii d/a_liver_mask.nii", "a.nii+a_liver_mask.nii segment.nii"),
        ("d/CT_1.nii d/MR_1.nii d/1_mri_seg.nii", "CT_1.nii MR_1.nii+1_mri_seg.nii"),
        ("d/p7/ct.nii d/p7/p7_liver_mask.nii", "p7/ct.nii+p7/p7_liver_mask.nii"),
    ],
)
def test_the_usual_layouts(pairs, files, expected):
    assert pairs(files) == expected


def test_folders_that_are_given_apart(pairs):
    assert pairs("images/a.nii labels/a.nii", "images labels") == "images/a.nii+labels/a.nii"
    assert pairs("drawn/a.nii", "images", masks="drawn") == "images/a.nii+drawn/a.nii"
    assert (
        pairs("liver_segmentation/a.nii", "liver_segmentation images/a.nii")
        == "liver_segmentation/a.nii images/a.nii"
    )
    assert pairs("x.nii y.nii", "x.nii", masks="y.nii") == "x.nii+y.nii"
    assert pairs("1/ct.nii 1/seg.nii 2/seg.nii", "1 2") == "1/ct.nii+1/seg.nii +2/seg.nii"
    assert pairs("", "images images/a.nii gone.nii") == "a.nii gone.nii"


@pytest.mark.parametrize(
    ("files", "given", "masks"),
    [
        ("d/MR_01.nii d/CT_01_mask.nii", "d", ""),
        ("d/mr/a1.nii d/ct/a1_mask.nii", "d", ""),
        ("MR/a1.nii CT/a1_mask.nii", "MR CT", ""),
        ("d/mr.nii d/ct_seg.nii", "d", ""),
        ("d/ct.nii d/patient2/seg.nii", "d", ""),
        ("ct.nii patient2/seg.nii", "ct.nii patient2/seg.nii", ""),
        ("d/p1/ct.nii d/p1/p2_seg.nii", "d", ""),
        ("d/ct.nii d/patientB_seg.nii", "d", ""),
        ("d/ct.nii d/jones.nii d/masks/smith.nii", "d", ""),
        ("d/p1/IM1 d/p1/p2/seg.nii", "d", ""),
        ("d/p1/IM1 d/p2/RS.dcm", "d", ""),
        ("d/a_2019.nii d/a_mask.nii", "d", ""),
        ("d/siteA/case1.nii d/siteB/case1_mask.nii", "d", ""),
        ("siteA/case1.nii siteB/case1_mask.nii", "siteA siteB", ""),
        ("siteA/images/case1.nii siteB/labels/case1.nii", "siteA/images siteB/labels", ""),
        ("scans/case1.nii drawn/case2.nii", "scans", "drawn"),
    ],
)
def test_names_that_disagree_never_pair(pairs, files, given, masks):
    *scans, mask = pairs(files, given, masks).split()
    assert mask.startswith("+") and scans and not any("+" in scan for scan in scans)


def test_masks_that_are_given_need_only_their_scans_number(pairs):
    files = "d/P_0001.nii d/P_0002.nii labels-2017/label0001.nii labels-2017/label0002.nii"
    assert pairs(files, "d", "labels-2017") == "P_0001.nii+label0001.nii P_0002.nii+label0002.nii"


def test_one_mask_does_not_join_the_people_of_a_site(pairs):
    with pytest.raises(ValueError, match="ambiguous"):
        pairs(" ".join(f"d/site_{site}/{name}.nii" for site in "ab" for name in ("Anna", "Ben", "mask")))


def test_what_may_hold_a_volume_and_is_no_case_is_named(pairs):
    others = "d/b.mnc d/c.raw d/.d.nii d/e.zip d/png/1.png d/png/2.png d/png/3.png"
    assert pairs(f"d/a.nii d/a.json d/._a.nii d/m/f.mhd d/m/f.raw {others}") == "a.nii m/f.mhd"
    Path("d/gone").symlink_to("nowhere")
    find_volumes([Path("d")], notes=(notes := []))
    reasons = dict(note.split(" is left out: ") for note in notes)
    assert sorted(reasons) == [".d.nii", "b.mnc", "c.raw", "e.zip", "gone", "png/1.png"]
    assert "MINC" in reasons["b.mnc"] and "2 more" in reasons["png/1.png"]


def test_a_link_back_up_and_a_folder_of_slices(pairs):
    Path("d/stack").mkdir(parents=True)
    Path("d/again").symlink_to(Path("d").absolute())
    for name, shape in {"stack/1": (4, 5), "stack/2": (4, 5), "a": (2, 5, 6), "b": (2, 5, 6)}.items():
        tifffile.imwrite(f"d/{name}.tif", np.zeros(shape, np.uint8))
    assert pairs("") == "a.tif b.tif stack.nii.gz"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            "d/a.nii d/a.nrrd d/a_mask.nii",
            r"ambiguous: the mask .*a_mask.nii fits the scans .*a.nrrd; .* CSV",
        ),
        ("d/site1/jones.nii d/site1/smith.nii d/site1/mask.nii", "ambiguous"),
        ("d/sub-1_ses-1_T1w.nii d/sub-1_ses-2_T1w.nii d/sub-1_mask.nii", "ambiguous"),
        ("d/a.mgz d/a.nii.gz", "would have the same name"),
    ],
)
def test_what_could_go_two_ways_is_refused(pairs, files, cause):
    with pytest.raises(ValueError, match=cause):
        pairs(files)
