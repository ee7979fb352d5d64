"""Which voxels the brush covers, and how mistakes are coloured."""

from dataclasses import replace

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._render.planes.brush import Brush, voxels_under
from napari_interp._render.planes.crosshair import UPRIGHT
from napari_interp._render.planes.mistakes import paint_mistakes
from napari_interp._render.planes.painting import blank
from napari_interp._render.planes.sampling import sample_plane
from napari_interp._spatial.geometry import Geometry

SHAPE = (30, 90, 110)
GRIDS = {
    "flipped": [[0, 0, -0.7], [0, 0.9, 0], [-3, 0, 0]],
    "gantry tilt": [[0, 0, -0.7], [0, -0.85, 0], [3, -0.3, 0]],
    "oblique": [[1.8, 0.4, 0.47], [0, 0.75, -0.39], [-2.4, 0.3, 0.35]],
}


def centred(name):
    affine = np.eye(4)
    affine[:3, :3] = GRIDS[name]
    affine[:3, 3] = -affine[:3, :3] @ (np.array(SHAPE) / 2 + 0.21)
    return Geometry(SHAPE, affine)


def painted(brush, grid, plane, start, end):
    data = np.zeros(SHAPE, np.uint8)
    data[tuple(voxels_under(brush, grid, plane, start, end).T)] = 1
    return data


@pytest.mark.parametrize("pane", UPRIGHT)
@pytest.mark.parametrize("name", GRIDS)
def test_a_stroke_shows_in_its_pane_as_a_band_with_round_ends(name, pane):
    grid, plane = centred(name), replace(UPRIGHT[pane], mm_per_pixel=0.2, size=(260, 160))
    data = painted(Brush(20), grid, plane, -12 * plane.right, 12 * plane.right)
    seen = sample_plane(ni.Volume(data, grid.affine, "labels"), (), plane) > 0
    down, across = (np.indices(seen.shape) + 0.5 - np.array([80, 130])[:, None, None]) * 0.2
    mm_from_path = np.hypot(np.maximum(np.abs(across) - 12, 0), down)
    half_a_voxel = np.linalg.norm(grid.spacing) / 2
    assert seen[mm_from_path < 10 - half_a_voxel].all() and not seen[mm_from_path > 10 + half_a_voxel].any()
    assert seen.sum() * 0.04 == pytest.approx(20 * 24 + np.pi * 100, rel=0.1)
    corners = np.argwhere(data)[:, None] + np.array(list(np.ndindex(2, 2, 2))) - 0.5
    depths = (corners @ grid.affine[:3, :3].T + grid.affine[:3, 3]) @ plane.normal
    assert (depths.min(axis=1) < 1e-3).all() and (depths.max(axis=1) > -1e-3).all()


def test_a_ball_holds_the_voxels_within_its_radius():
    grid, centre = centred("oblique"), np.array([20.0, 3, 0])
    points = np.moveaxis(np.indices(SHAPE), 0, -1) @ grid.affine[:3, :3].T + grid.affine[:3, 3]
    found = painted(Brush(50, is_ball=True), grid, UPRIGHT["axial"], centre, centre)
    np.testing.assert_array_equal(found, np.linalg.norm(points - centre, axis=-1) <= 25)


def test_a_label_in_anothers_place_is_added_unless_the_other_is_chosen():
    truth = [(np.array([[0, 1, 1, 1, 0]]), {1: 0})]
    prediction = [(np.array([[0, 8, 0, 9, 9]]), {8: 0, 9: 1})]
    for chosen, expected in ((None, [0, 0, -1, 1, 1]), (0, [0, 0, -1, -1, 1])):
        paint_mistakes(picture := blank(5, 1), truth, prediction, chosen)
        assert np.sign(picture[0, :, 0].astype(int) - picture[0, :, 2]).tolist() == expected
