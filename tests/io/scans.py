"""Small volumes on awkward grids, and checks of them by position."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from napari_interp import Volume

FLIP = np.array([-1.0, -1.0, 1.0])


def tilted(shear=0.0):
    affine = np.eye(4)
    axes = np.array([[2.5, 0, 0], [shear, -0.8, 0], [0, 0, 1.25]])
    affine[:3, :3] = Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix() @ axes
    affine[:3, 3] = (11.5, -40.25, 7)
    return affine


def noise(shape=(5, 6, 7), dtype="int16", affine=None, kind="image"):
    data = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 120, shape).astype(dtype)
    return Volume(data, tilted() if affine is None else affine, kind)


def position(volume, index):
    return (volume.affine @ (*index, 1))[:3]


def spacing_assumed(scan):
    return any("set the spacing" in note for note in scan.notes)


def assert_same(found, expected):
    np.testing.assert_array_equal(
        np.asarray(found.data, float), np.asarray(expected.data, float), strict=True
    )
    np.testing.assert_allclose(found.affine, expected.affine, atol=2e-5)


def assert_matches_itk(volume, image):
    np.testing.assert_array_equal(volume.data, sitk.GetArrayFromImage(image))
    for index in [(0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 3)]:
        lps = image.TransformIndexToPhysicalPoint(index[::-1])
        np.testing.assert_allclose(position(volume, index), lps * FLIP, atol=1e-4)


def itk_image(data, *, vector=False):
    image = sitk.GetImageFromArray(data, isVector=vector)
    image.SetSpacing((0.7, 1.1, 2.5))
    image.SetOrigin((5, -3, 12))
    image.SetDirection((Rotation.from_euler("xz", (25, 100), degrees=True).as_matrix() * (1, -1, 1)).ravel())
    return image
