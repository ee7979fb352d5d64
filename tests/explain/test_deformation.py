import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp._explain.deformation import deformation_of, pytorch_grid, slice_lines, transform_of
from napari_interp._io.transforms.writing import write_field
from napari_interp._spatial.warping import plan_warp
from tests import references
from tests.kernels.inputs import PADDINGS, close, noise, tilted

VOLUME = ni.Volume(noise(5, 7, 6), tilted(1))
BEND = ni.make_transform(VOLUME, rotate=(0, 10, 20), twist=30, scale=0.8)


def ignore(share):
    pass


def test_folds_are_counted():
    def fold(points):
        """x = 0 to 7 reads 0 1 2 3 2 1 2 3, whose slopes are 1 1 1 0 -1 0 1 1."""
        return np.column_stack([np.interp(points[:, 0], range(8), [0, 1, 2, 3, 2, 1, 2, 3]), points[:, 1:]])

    shares = []
    found = deformation_of(plan_warp(ni.Volume(noise(8, 2, 3), np.eye(4)), fold), shares.append)
    close(found.jacobian[:, 1, 1], [1, 1, 1, 0, -1, 0, 1, 1])
    close(found.magnitude_mm[:, 0, 0], [0, 0, 0, 0, 2, 4, 4, 4])
    assert found.folded[:, 0, 2].tolist() == [0, 0, 0, 1, 1, 1, 0, 0]
    assert found.summary == (
        "18 voxels are folded (37.50%). The Jacobian runs from -1 to 1, and displacements reach 4 mm."
    )
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_shift_folds_nothing_and_draws_equal_arrows():
    step = VOLUME.affine[:3, :3] @ (0.5, 1, -2)
    found = deformation_of(plan_warp(VOLUME, ni.make_transform(VOLUME, shift=-step)), ignore)
    assert found.summary.startswith("No voxel is folded. The Jacobian runs from 1 to 1")
    close(found.magnitude_mm, np.full(VOLUME.shape, np.linalg.norm(step)))
    lines, arrows = slice_lines(found, 0, 3)
    close(arrows[:, 1], np.broadcast_to((0, 1, -2), (len(arrows), 3)))
    close([lines[:, 0].min(axis=0), lines.sum(axis=1).max(axis=0)], [(3, 1, -2), (3, 7, 3)])


def test_a_transform_with_nothing_to_read():
    plan = plan_warp(VOLUME, lambda points: points * np.nan, fill=0)
    found = deformation_of(plan, ignore)
    assert "nothing to read" in found.summary
    assert [len(part) for part in slice_lines(found, 1, 0)] == [0, 0]
    assert not references.grid_sample(VOLUME.data[None, None], pytorch_grid(plan, ignore)).any()


@pytest.mark.parametrize("padding_mode", PADDINGS)
@pytest.mark.parametrize("aligned", [False, True])
def test_a_saved_grid_gives_the_same_picture_in_pytorch(padding_mode, aligned):
    torch = pytest.importorskip("torch")
    like = ni.resize(VOLUME, size=(4, 9, 3))
    plan = plan_warp(VOLUME, BEND, like=like, padding_mode=padding_mode, align_corners=aligned, fill=0)
    source, grid = torch.tensor(VOLUME.data[None, None]), torch.tensor(pytorch_grid(plan, ignore))
    theirs = torch.nn.functional.grid_sample(source, grid, "bilinear", padding_mode, aligned)
    close(theirs[0, 0].numpy(), plan.run().data)


@pytest.mark.parametrize("transform", [BEND, np.random.default_rng(0).uniform(-0.7, 0.7, (5, 7, 6, 3))])
def test_a_saved_field_gives_the_same_picture_in_itk(tmp_path, transform):
    plan = plan_warp(VOLUME, transform, padding_mode="itk", fill=0)
    write_field(transform_of(plan), plan.geometry, tmp_path / "field.nii.gz")
    ni.write(VOLUME, tmp_path / "moving.nii.gz")
    field = sitk.DisplacementFieldTransform(sitk.ReadImage(tmp_path / "field.nii.gz", sitk.sitkVectorFloat64))
    theirs = sitk.Resample(sitk.ReadImage(tmp_path / "moving.nii.gz"), field)
    close(sitk.GetArrayFromImage(theirs), plan.run().data, 1e-4)
