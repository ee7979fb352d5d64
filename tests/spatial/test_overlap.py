"""The share of one grid in another, against areas worked by hand."""

import numpy as np
import pytest

from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.overlap import overlap


def grid(shape, spacing=(1, 1, 1), centre=(0, 0, 0), degrees=0):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    affine = np.eye(4)
    affine[:3, :3] = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) * spacing
    affine[:3, 3] = centre - affine[:3, :3] @ (np.array(shape) - 1) / 2
    return Geometry(shape, affine)


@pytest.mark.parametrize(
    ("other", "share"),
    [
        (grid((5, 20, 10), (2, -1, 2)), 1),
        (grid((2, 3, 4), centre=(1, 2, 3), degrees=20), 1),
        (grid((10, 20, 20), centre=(5, 2, 0)), 0.45),
        (grid((10, 20, 20), centre=(9.9, 0, 0)), 0.01),
        (grid((10, 20, 20), centre=(0, 21, 0)), 0),
        # Two squares at 45 degrees share an octagon, and the boxes around them can meet where they do not.
        (grid((10, 20, 20), degrees=45), 2 * (np.sqrt(2) - 1)),
        (grid((10, 20, 20), centre=(0, 20, 20), degrees=45), 0),
    ],
)
def test_overlap(other, share):
    first = grid((10, 20, 20))
    assert overlap(first, other) == overlap(other, first) == pytest.approx(share, rel=0.025)
