import nibabel as nib
import numpy as np

import napari_interp as ni
from tests.cli.running import AFFINE, CT, MASK, load


def test_info_shows_the_description(cli):
    description = {"axes": [{"kind": "time", "step": 2.5}], "unit": "Bq/ml", "space": "mni", "padding": -9}
    ni.write(ni.Volume([[[[-9, 3]]], [[[5, 4]]]], AFFINE, description=description), "pet.nii")
    shown = cli("info pet.nii")
    assert all(
        text in shown for text in ("3 to 5 Bq/ml", "time (2 points, 2.5 s apart)", "mni", "-9, left out")
    )


def test_a_carried_mask_keeps_its_names_and_a_blended_one_is_doubted_once(cli):
    labels = [{"value": 3, "name": "liver\x1b[2J"}]
    ni.write(ni.Volume(MASK, AFFINE, "labels", description={"labels": labels}), "named.nrrd")
    cli("resample ct.nii.gz out.nii --spacing 1 --mask named.nrrd carried.nii.gz")
    assert "3 liver [2J" in cli("info carried.nii.gz")
    cli("resample named.nrrd blended.nii --spacing 1")
    assert cli.err.count("warning") == cli.err.count("blended as an image") == 1


def test_rounded_ids_are_a_warning_of_the_command(cli):
    nib.save(nib.Nifti1Image(CT.astype("int32") + 576073732, np.eye(4)), "ids.nii")
    cli.result("resize", "--scale 2 --interpolation nearest", source="ids.nii")
    assert cli.err.startswith("napari-interp: warning: Whole numbers beyond 16777216 were rounded")


def test_the_result_and_its_mask_are_turned_back_to_the_stored_order(cli):
    turned = "--orientation ASR --output-orientation stored --mask mask.nii.gz carried.nii"
    result = cli.result("resize", f"--scale 1 {turned}")
    np.testing.assert_array_equal(result.data, CT)
    np.testing.assert_array_equal(load("carried.nii").data, MASK)
    np.testing.assert_allclose(result.affine, AFFINE, atol=1e-5)
    cli("convert ct.nii.gz las.nii --output-orientation sal")
    assert nib.aff2axcodes(nib.load("las.nii").affine) == ("L", "A", "S")
    cli.refuses(
        "convert ct.nii.gz new.nii --output-orientation RRR", saying=["--output-orientation is 'RRR'"]
    )
