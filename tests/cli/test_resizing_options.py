"""Splines, one interpolation for each axis, and class scores, on the command line."""

import nibabel as nib
import numpy as np
import pytest
from scipy.ndimage import zoom

from tests.cli.running import AFFINE, CT, load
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
