"""Inverses, against ones that are known in closed form, and transforms written for SimpleITK."""

import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp._spatial.transforms import DisplacementField
from napari_interp._spatial.volume import geometry_of
from tests.kernels.inputs import close, noise, tilted

SCAN = ni.Volume(noise(17, 22, 26), tilted(1))
GRID = geometry_of(SCAN)
VOXELS = ni.Affine(SCAN.affine)(np.indices(SCAN.shape).reshape(3, -1).T)
INSIDE = ni.Affine(SCAN.affine)(np.random.default_rng(0).uniform(3, np.array(SCAN.shape) - 4, (200, 3)))
FLIP = np.array([-1, -1, 1])


def as_field(transform):
    return DisplacementField((transform(VOXELS) - VOXELS).T.reshape(3, *SCAN.shape), GRID)


def test_a_chain_of_matrices_is_inverted_exactly():
    first, second = ni.Affine(tilted(1, shear=0.3)), ni.Affine(tilted(2))
    close(ni.invert([first, second])(second(first(INSIDE))), INSIDE, 1e-12)
    with pytest.raises(ValueError, match="singular"):
        ni.invert(ni.Affine(np.diag([1, 0, 1, 1])))


def test_a_twist_is_undone_by_the_opposite_twist_and_the_error_is_told_truly():
    twist, back = (ni.make_transform(SCAN, twist=degrees) for degrees in (70, -70))
    inverse = ni.invert(twist, SCAN)
    assert np.abs(inverse(VOXELS) - back(VOXELS)).max() < 2e-3
    errors = np.linalg.norm(twist(inverse(INSIDE)) - INSIDE, axis=1)
    assert errors.max() <= inverse.max_error_mm < 0.05 and errors.mean() <= inverse.mean_error_mm
    assert (inverse.folded_voxels, inverse.missed_voxels) == (0, 0) and "no folds" in repr(inverse)
    beyond = INSIDE + np.array([60, 0, 0])
    assert np.abs(inverse(beyond) - back(beyond)).max() < 0.01
    assert ni.invert(inverse) is twist


@pytest.mark.parametrize("seed", [2, 3])
def test_a_field_before_a_large_turn_or_a_mirror_is_inverted_on_the_moving_grid(seed):
    field, affine = as_field(ni.make_transform(SCAN, elastic=0.4, shift=(1, 0, -2))), ni.Affine(tilted(seed))
    inverse = ni.invert([field, affine], ni.Volume(SCAN.data, affine.matrix @ SCAN.affine))
    assert np.abs(inverse(affine(field(INSIDE))) - INSIDE).max() < 0.3
    assert (inverse.folded_voxels, inverse.missed_voxels) == (0, 0)


def test_a_field_has_its_own_grid_and_beyond_its_reach_is_the_identity():
    shift = ni.make_transform(SCAN, shift=(2, -1, 3))
    inverse = ni.invert(as_field(shift))
    close(shift(inverse(VOXELS)), VOXELS, 1e-4)
    close(inverse(INSIDE + 500), INSIDE + 500, 1e-5)
    with pytest.raises(ValueError, match="give like"):
        ni.invert(ni.make_transform(SCAN, twist=5))


def test_folds_are_counted_and_warned_of():
    field = as_field(ni.make_transform(SCAN, elastic=3))
    with pytest.warns(UserWarning, match=r"folds in \d+ voxels"):
        inverse = ni.invert(field, SCAN)
    assert inverse.folded_voxels == (ni.jacobian(field, SCAN).data <= 0).sum() > 0
    assert inverse.max_error_mm > 0.5 and np.isfinite(inverse(VOXELS)).all()


def test_voxels_that_nothing_reaches_are_counted():
    def tear(points):
        return points + np.sign(points - GRID.centre) * (3, 0, 0)

    with pytest.warns(UserWarning, match="No position was found"):
        inverse = ni.invert(tear, SCAN)
    in_gap = np.abs(VOXELS[:, 0] - GRID.centre[0]) < 2.9
    assert inverse.missed_voxels >= in_gap.sum() > 0


def test_a_spline_and_its_inverse_bring_a_scan_back():
    ramp = ni.Volume((VOXELS @ [1, 2, -3]).reshape(SCAN.shape), SCAN.affine)
    spline = ni.fit_transform(INSIDE[:8], INSIDE[:8] + 0.3 * noise(8, 3), "spline")
    back = ni.warp(ni.warp(ramp, spline), ni.invert(spline, SCAN))
    assert np.abs(back.data - ramp.data)[4:-4, 4:-4, 4:-4].max() < 0.3


@pytest.mark.parametrize("name", ["a.tfm", "ä b.txt", "a.mat", "a.h5"])
def test_simpleitk_reads_a_written_matrix(name, tmp_path):
    chain = [ni.Affine(tilted(1, shear=0.3)), ni.Affine(tilted(2))]
    ni.write_transform(chain, tmp_path / name)
    theirs, expected = sitk.ReadTransform(str(tmp_path / name)), chain[1](chain[0](INSIDE))
    close([theirs.TransformPoint(point) for point in (INSIDE * FLIP).tolist()] * FLIP, expected, 1e-12)
    close(ni.read_transform(tmp_path / name)(INSIDE), expected, 1e-12)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_simpleitk_reads_a_written_inverse(tmp_path):
    inverse = ni.invert(ni.make_transform(SCAN, bulge=0.3), SCAN)
    ni.write_transform(inverse, tmp_path / "a.nii.gz")
    theirs = sitk.DisplacementFieldTransform(sitk.ReadImage(tmp_path / "a.nii.gz", sitk.sitkVectorFloat64))
    close([theirs.TransformPoint(point) for point in (INSIDE * FLIP).tolist()] * FLIP, inverse(INSIDE), 1e-4)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.tfm", "not linear"), ("a.nii", "give like"), ("a.lta", "end the name in one of .tfm")],
)
def test_a_name_that_cannot_hold_the_transform_is_refused_and_its_file_kept(name, cause, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=cause):
        ni.write_transform(ni.make_transform(SCAN, twist=5), tmp_path / name)
    assert (tmp_path / name).read_text() == "old"
