"""Splines, one interpolation for each axis, and class scores, on the command line."""

import shutil

import nibabel as nib
import numpy as np
import pytest
from scipy.ndimage import zoom

import napari_interp as ni
from tests.cli.running import AFFINE, CT, MASK, SAMPLES, load
from tests.kernels.inputs import close, noise, same


def zoomed(data, factors, order):
    return zoom(data.astype(float), factors, order=order, mode="nearest", grid_mode=True)


@pytest.mark.parametrize("names", ["nearest spline spline", "nearest,spline,spline"])
def test_three_names_may_come_before_the_files(cli, names):
    cli(f"resize --scale 2 --interpolation {names} ct.nii.gz out.nii --mask mask.nii.gz out_mask.nii")
    close(load("out.nii").data, zoomed(CT.repeat(2, axis=0), (1, 2, 2), order=3), 1e-3)


def test_one_name_may_come_before_the_files(cli):
    cli("resize --scale 2 --interpolation spline ct.nii.gz out.nii")
    close(load("out.nii").data, zoomed(CT, 2, order=3), 1e-3)


def test_two_names_or_three_on_a_warp_are_refused(cli):
    cli.refuses("resize ct.nii.gz o.nii --scale 2 --interpolation nearest spline", saying=["three axes"])
    cli.refuses("warp ct.nii.gz o.nii --interpolation nearest spline spline", saying=["choose one of"])


def test_scores_become_a_mask(cli):
    scores = noise(5, *CT.shape)
    nib.save(nib.Nifti1Image(scores.T, AFFINE[:, [2, 1, 0, 3]]), "scores.nii")
    found = cli.result("resize", "--scale 2 --argmax", source="scores.nii")
    same(found.data, zoomed(scores, (1, 2, 2, 2), order=1).argmax(axis=0).astype(np.uint8))
    assert not cli.err
    cli.refuses("resize ct.nii.gz o.nii --scale 2 --argmax", saying=["ct.nii.gz", "two or more classes"])


def test_a_carried_vote_keeps_apart_the_slices_that_the_image_does(cli):
    flags = "--size 9 13 11 --interpolation nearest spline spline --mask-interpolation vote"
    cli(f"resize ct.nii.gz out.nii {flags} --mask mask.nii.gz out_mask.nii")
    in_plane = ni.resize(ni.Volume(MASK, AFFINE, "labels"), size=(6, 13, 11), interpolation="vote")
    same(load("out_mask.nii").data, ni.resize(in_plane, size=(9, 13, 11), interpolation="nearest").data)


def test_nearest_along_a_thin_axis_warns(cli):
    line = "--spacing 1 --input-spacing 1 1 5 --interpolation"
    cli.result("resample", f"{line} nearest spline spline")
    assert "slices of 5 mm are blended" in cli.err
    cli.result("resample", f"{line} spline spline nearest")
    assert "blended" not in cli.err


def test_a_folder_may_have_the_name_of_an_interpolation(cli):
    shutil.copytree(SAMPLES / "phantom_dicom", "linear")
    cli("resize --size 4 --interpolation nearest linear out.nii")
    assert load("out.nii").shape == (4, 4, 4)
