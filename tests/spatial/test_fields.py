"""Warps through a displacement field, alone or between matrices, against SimpleITK."""

import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.transforms import DisplacementField
from tests.kernels.inputs import BACKENDS, close, noise, tilted

SCAN = ni.Volume(noise(11, 14, 23), tilted(1))
GRIDS = {
    "the scan's": Geometry(SCAN.shape, SCAN.affine),
    "coarser, flipped and too small": Geometry(
        (4, 5, 7), SCAN.affine @ [[2.1, 0, 0, 1.03], [0, -2.3, 0, 11.9], [0, 0, 2.7, 3.11], [0, 0, 0, 1]]
    ),
    "turned": Geometry(
        (9, 10, 12), ni.make_transform(SCAN, rotate=(10, 20, 30), scale=0.6).matrix @ SCAN.affine
    ),
}
ITK = {"linear": sitk.sitkLinear, "nearest": sitk.sitkNearestNeighbor, "spline": sitk.sitkBSpline}


def image_of(data, affine, **options):
    """Both sides use the same world, so it does not matter that ITK would call it LPS."""
    image, steps = sitk.GetImageFromArray(data.astype(float), **options), affine[:3, 2::-1]
    spacing = np.linalg.norm(steps, axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((steps / spacing).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    return image


def in_itk(step):
    if isinstance(step, ni.Affine):
        return sitk.AffineTransform(step.matrix[:3, :3].ravel().tolist(), step.matrix[:3, 3].tolist())
    vectors = np.moveaxis(step.vectors, 0, -1)
    return sitk.DisplacementFieldTransform(image_of(vectors, step.geometry.affine, isVector=True))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ITK)
@pytest.mark.parametrize("grid", GRIDS)
def test_against_simpleitk(grid, name, backend):
    field = DisplacementField(noise(3, *GRIDS[grid].shape), GRIDS[grid])
    turn, image = (
        ni.make_transform(SCAN, rotate=(5, -8, 11), shift=(1, 0, -1)),
        image_of(SCAN.data, SCAN.affine),
    )
    for steps in [field], [field, turn], [turn, field, turn], [field, field]:
        # ITK applies the transform that was added last first.
        chain = sitk.CompositeTransform([in_itk(step) for step in reversed(steps)])
        expected = sitk.GetArrayFromImage(sitk.Resample(image, chain, ITK[name], -3))
        found = ni.warp(SCAN, steps, interpolation=name, padding_mode="itk", fill=-3, backend=backend)
        close(found.data, expected, 2e-5)
