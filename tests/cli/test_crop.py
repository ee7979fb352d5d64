"""`crop`, and what every operation's command shares: a mask carried along, and the library's warnings."""

import nibabel as nib
import numpy as np
import pytest

import napari_interp as ni
from tests.cli.running import AFFINE, CT, MASK, load
from tests.kernels.inputs import close, same


def test_to_a_label_with_its_mask_and_back(cli):
    result = cli.result("crop", "--around mask.nii.gz --label 200 --mask mask.nii.gz part.nii")
    expected = nib.load("ct.nii.gz").slicer[0:4, 0:5, 3:6]
    same(result.data, CT[3:6, 0:5, 0:4])
    assert result.data.dtype == np.int16
    close(result.affine, expected.affine[:, [2, 1, 0, 3]])
    assert (load("part.nii").data == 200).all()
    close(load("part.nii").affine, result.affine)
    back = cli.result("resample", "--labels --like ct.nii.gz", source="part.nii")
    same(back.data, np.where(MASK == 200, MASK, 0))


def test_a_new_spacing_reaches_the_files_on_the_scans_grid_and_no_others(cli):
    ni.write(ni.reorient(ni.Volume(MASK, AFFINE, "labels"), "PRI"), "turned.nii")
    flags = "--around turned.nii --label 200 --mask mask.nii.gz part.nii --input-spacing 5 3 2"
    same(cli.result("crop", flags).data, CT[3:6, 0:5, 0:4])
    same(load("part.nii").data, MASK[3:6, 0:5, 0:4])
    close(np.linalg.norm(load("part.nii").affine[:3, :3], axis=0), [5, 3, 2])
    ni.write(ni.Volume(CT[1:], AFFINE), "atlas.nii")
    close(cli.result("resample", "--like atlas.nii --input-spacing 5 3 2").affine, AFFINE)


def test_several_labels_and_a_scan_given_as_the_mask(cli):
    same(cli.result("crop", "--around mask.nii.gz --label 200 3").data, CT[:, :5])
    assert not cli.err
    for flags in ("--around ct.nii.gz", "--size 4 --mask ct.nii.gz m.nii"):
        cli.result("crop", flags, source="mask.nii.gz")
        assert "ct.nii.gz: it is read as a mask, but looks like an image" in cli.err


def test_a_mask_that_is_cut_to_and_carried_is_read_and_doubted_once(cli):
    cli.result("crop", "--around ct.nii.gz --mask ct.nii.gz m.nii", source="mask.nii.gz")
    assert cli.err.count("looks like an image") == 1


def test_a_carried_mask_that_misses_the_scan_is_named(cli):
    ni.write(ni.Volume(MASK, AFFINE + 500 * np.eye(4, k=3), "labels"), "far.nii")
    cli.result("crop", "--size 4 --mask far.nii m.nii")
    assert "far.nii: This volume and the grid that it is put on barely overlap (0%)" in cli.err


def test_to_a_box_and_to_a_size(cli):
    same(cli.result("crop", "--box 1 4 0 9 2 3").data, CT[1:4, :, 2:3])
    same(cli.result("crop", "--size 8 9 4 --fill -5").data, np.pad(CT, 1, constant_values=-5)[:, 1:-1, 3:7])
    assert not cli.err


@pytest.mark.parametrize(
    ("command", "flags"),
    [("resize", "--scale 1.5 --interpolation cubic"), ("warp", "--rotate 0 0 20 --fill -99 --dtype int16")],
)
def test_a_mask_on_another_grid_goes_through_the_same_positions(cli, command, flags):
    ni.write(ni.reorient(ni.Volume(MASK, AFFINE, "labels"), "PRI"), "turned.nii")
    image = cli.result(command, f"{flags} --mask turned.nii carried.nii")
    alone = cli.result(command, f"--labels {flags.split(' --')[0]}", source="mask.nii.gz")
    same(load("carried.nii").data, alone.data)
    close(load("carried.nii").affine, image.affine)


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ("", ["nothing to crop to"]),
        ("--around empty.nii", ["ct.nii.gz with empty.nii: the mask is empty"]),
        ("--around mask.nii.gz --label 4", ["no label 4; it holds 3, 7, 200"]),
        ("--box 0 6 0 9 9 12", ["9 to 12 on axis 2, outside the volume, which is 6 x 9 x 8"]),
        ("--box 0 6 0 9", ["six numbers"]),
        ("--size 4 --mask mask.nii.gz o.nii", ["give the mask another name"]),
        ("--size 4 --mask mask.nii.gz mask.nii.gz", ["mask.nii.gz exists"]),
        ("--size 4 --mask absent.nii m.nii", ["absent.nii"]),
    ],
)
def test_refusals(cli, flags, saying):
    ni.write(ni.Volume(MASK * 0, AFFINE, "labels"), "empty.nii")
    cli.refuses(f"crop ct.nii.gz o.nii {flags}", saying=saying)


def test_a_scan_and_its_mask_replace_themselves_but_not_each_other(cli):
    cli.refuses(
        "crop ct.nii.gz o.nii --size 4 --mask mask.nii.gz ./ct.nii.gz --force", saying=["replace the image"]
    )
    cli.refuses(
        "crop ct.nii.gz mask.nii.gz --size 4 --mask mask.nii.gz m.nii --force", saying=["replace the mask"]
    )
    np.testing.assert_array_equal(ni.read("ct.nii.gz").data, CT)
    np.testing.assert_array_equal(ni.read("mask.nii.gz").data, MASK)
    cli("crop ct.nii.gz ct.nii.gz --size 4 --mask mask.nii.gz mask.nii.gz --force")
    assert ni.read("ct.nii.gz").shape == ni.read("mask.nii.gz").shape == (4, 4, 4)


def test_what_python_refuses_is_refused_here(cli):
    cli.refuses("warp ct.nii.gz o.nii --rotate 15", saying=["rotate is 15.0", "three numbers"])
    cli.refuses("filter ct.nii.gz o.nii --name mean --sigma 9", saying=["the filter mean does not use it"])


def test_a_warning_about_the_scan_is_not_repeated_for_its_mask_or_its_second_use(cli):
    cli.result("crop", "--around mask.nii.gz --size 2 --mask mask.nii.gz m.nii")
    assert cli.err.count("cuts off part of the region") == 1
    np.save("a.npy", CT)
    cli.result("resample", "--like a.npy", source="a.npy")
    assert cli.err.count("is assumed") == 1
