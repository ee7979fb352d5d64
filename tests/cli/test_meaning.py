import nibabel as nib
import numpy as np
import pytest

import napari_interp as ni
from tests import references
from tests.cli.running import AFFINE, CT, MASK, load
from tests.kernels.inputs import close, same


def test_info_shows_the_description(cli):
    description = {"axes": [{"kind": "time", "step": 2.5}], "unit": "Bq/ml", "space": "mni", "padding": -9}
    ni.write(ni.Volume([[[[-9, 3]]], [[[5, 4]]]], AFFINE, description=description), "pet.nii")
    shown = cli("info pet.nii")
    assert all(
        text in shown for text in ("3 to 5 Bq/ml", "time (2 points, 2.5 s apart)", "mni", "-9, left out")
    )


def test_a_carried_mask_keeps_its_names(cli):
    labels = [{"value": 3, "name": "liver\x1b[2J"}]
    ni.write(ni.Volume(MASK, AFFINE, "labels", description={"labels": labels}), "named.nrrd")
    cli("resample ct.nii.gz out.nii --spacing 1 --mask named.nrrd carried.nii.gz")
    assert "3 liver [2J" in cli("info carried.nii.gz")


def test_a_file_that_says_it_is_a_mask_is_one_unless_told_otherwise(cli):
    ni.write(ni.Volume(MASK, AFFINE, "labels"), "said.nrrd")
    same(
        cli.result("resize", "--scale 2", source="said.nrrd").data,
        ni.resize(ni.read("said.nrrd"), scale=2).data,
    )
    blended = cli.result("resize", "--scale 2 --image", source="said.nrrd")
    close(blended.data, references.resize(MASK, (12, 18, 16)), 1e-3)
    cli.result("resize", "--size 1", source="said.nrrd")
    assert "lost" in cli.err
    cli.refuses("resize said.nrrd a.nii --scale 2 --image --labels", saying=["not allowed with"])


def test_a_mask_is_converted_to_a_narrower_type_that_holds_its_labels(cli):
    ni.write(ni.Volume(MASK.astype("int32"), AFFINE, "labels"), "said.nrrd")
    same(cli.result("convert", "--dtype uint8", source="said.nrrd").data, MASK)
    assert ni.read("out.nii").kind == "labels"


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


def test_padding_that_is_clipped_is_no_longer_padding(cli):
    ni.write(ni.Volume(np.int16([[[-1500, 0, 7]]]), AFFINE, description={"padding": -1500}), "padded.nii")
    cli("convert padded.nii a.nii --dtype uint16")
    cli("convert padded.nii b.nii --dtype int32")
    assert [ni.read(name).description.padding for name in ("a.nii", "b.nii")] == [None, (-1500, -1500)]


@pytest.mark.parametrize("command", ["convert", "resize --scale 2", "filter --name mean"])
@pytest.mark.parametrize("output", ["b.nii", "b.ome.zarr"])
@pytest.mark.parametrize(("value", "warnings"), [(-1, 1), (256, 1), (np.nan, 1), (-0.4, 0), (255.4, 0)])
def test_values_that_an_integer_type_cannot_hold_are_a_warning(cli, command, output, value, warnings):
    ni.write(ni.Volume(np.full((4, 5, 6), value, np.float32), AFFINE), "a.nii")
    name, _, flags = command.partition(" ")
    cli(f"{name} a.nii {output} {flags} --dtype uint8")
    assert cli.err.count("do not fit in uint8. They were clipped to 0 or 255") == warnings
