"""Warps that are carried out as asked, but are unlikely to be what was meant."""

import itertools

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp.functional import grid_sample
from tests.kernels.inputs import close, noise, tilted
from tests.spatial.test_warping import SCAN, field_on, shifting


def test_a_transform_in_microns_is_named_as_the_cause(tmp_path):
    specimen = ni.Volume(noise(8, 9, 10), np.diag([0.004, 0.002, 0.002, 1]))
    sitk.WriteTransform(sitk.TranslationTransform(3, (3, 2, 1)), tmp_path / "a.tfm")
    with pytest.warns(UserWarning, match=r"do not overlap.*2 µm.*ITK ignores"):
        ni.warp(specimen, ni.read_transform(tmp_path / "a.tfm"))


@pytest.mark.parametrize(
    "transform",
    [
        shifting(0, 40, 0),
        lambda points: points * np.nan,
        [shifting(0, 1, 0), lambda p: p - 40],
        noise(2, 3, 4, 3) + 50,
    ],
)
def test_a_warp_that_misses_its_source_warns(transform):
    with pytest.warns(UserWarning, match="do not overlap"):
        assert (ni.warp(SCAN, transform, fill=7).data == 7).all()


def test_a_field_that_lies_elsewhere_warns():
    elsewhere = ni.Volume(SCAN.data, shifting(300, 0, 0).matrix @ SCAN.affine)
    with pytest.warns(UserWarning, match=r"field or spline.*does not overlap"):
        ni.warp(SCAN, field_on(elsewhere, (1, 0, 0)))
    assert ni.warp(SCAN, [shifting(300, 0, 0), field_on(elsewhere, (-300, 0, 0))]).data.std() > 0


def test_a_small_source_in_a_large_grid_and_a_last_sliver_are_no_mistakes():
    dot = ni.Volume(np.ones((1, 1, 1)), shifting(3, 3, 3).matrix)
    assert (
        ni.warp(dot, shifting(0, 0, 0), like=ni.Volume(np.zeros((99, 99, 9)), np.eye(4)), fill=0).data.sum()
        == 1
    )
    line = ni.Volume(np.ones((200, 1, 1)), np.eye(4))
    assert ni.warp(line, shifting(199, 0, 0), fill=0).data.sum() == 1


@pytest.mark.parametrize("seed", range(6))
def test_a_grid_made_for_the_array_of_nibabel(tmp_path, seed):
    random = np.random.default_rng(seed)
    order = list(itertools.permutations(range(3)))[seed]
    affine = tilted(seed) @ np.diag([*random.choice([-1, 1], 3), 1])[:, [*order, 3]]
    array, grid = noise(9, 7, 5), random.uniform(-1, 1, (9, 7, 5, 3))
    nib.save(nib.Nifti1Image(array, affine), tmp_path / "a.nii")
    volume, expected = ni.read(tmp_path / "a.nii"), grid_sample(array[None, None], grid[None])[0, 0]
    with pytest.warns(UserWarning, match=r"reverse order.*grid_orientation") as caught:
        ni.warp(volume, grid)
    own = str(caught[0].message)[-5:-2]
    assert ni.warp(volume, grid, grid_orientation=own).shape == grid.shape[:3]
    for turned in (volume, ni.reorient(volume)):
        result = ni.warp(turned, grid, fill=0, grid_orientation=own[::-1])
        close(result.affine, turned.affine)
        close(ni.reorient(result, own).data.T, expected)


def test_only_a_grid_in_the_reversed_proportions_is_doubted():
    volume = ni.Volume(noise(20, 12, 8), np.eye(4))
    assert ni.warp(volume, noise(10, 6, 4, 3)).shape == (10, 6, 4)
    assert ni.warp(volume, noise(6, 6, 6, 3)).shape == (6, 6, 6)
    with pytest.warns(UserWarning, match="reverse order"):
        ni.warp(volume, noise(4, 6, 10, 3))
    with pytest.raises(ValueError, match=r"must be equal.*reverse order"):
        ni.warp(volume, noise(8, 12, 20, 3), like=volume)
    with pytest.raises(ValueError, match="grid_orientation is 'XYZ'"):
        ni.warp(volume, noise(4, 6, 10, 3), grid_orientation="XYZ")
    with pytest.raises(ValueError, match="leave it out"):
        ni.warp(volume, shifting(0, 0, 0), grid_orientation="RAS")
