"""Fits to landmarks, against SimpleITK and SciPy."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.interpolate import RBFInterpolator
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import napari_interp as ni
from tests.kernels.inputs import close, noise, same, tilted

FIXED = noise(9, 3, dtype=float) * (80, 40, 20) + (30, -200, 1200)
MOVING = ni.Affine(tilted(2, shear=0.2))(FIXED) + 3 * noise(9, 3, dtype=float, seed=1)
ELSEWHERE = noise(20, 3, dtype=float) * 60 + FIXED.mean(axis=0)
KINDS = ["rigid", "similarity", "affine", "spline"]
poor_on_purpose = pytest.mark.filterwarnings("ignore:.*(far apart|mirror would fit)")


@poor_on_purpose
@pytest.mark.parametrize(
    ("kind", "theirs"), [("rigid", sitk.VersorRigid3DTransform()), ("affine", sitk.AffineTransform(3))]
)
def test_a_linear_fit_is_simpleitks(kind, theirs):
    fitted = sitk.LandmarkBasedTransformInitializer(theirs, FIXED.ravel().tolist(), MOVING.ravel().tolist())
    expected = [fitted.TransformPoint(point) for point in ELSEWHERE.tolist()]
    close(ni.fit_transform(FIXED, MOVING, kind)(ELSEWHERE), expected, 1e-4)


@poor_on_purpose
def test_a_similarity_has_the_least_squares():
    def moved(numbers, points):
        return (
            numbers[6] * Rotation.from_rotvec(numbers[:3]).apply(points - FIXED.mean(axis=0)) + numbers[3:6]
        )

    start = [0, 0, 0, *MOVING.mean(axis=0), 1]
    best = least_squares(lambda numbers: (moved(numbers, FIXED) - MOVING).ravel(), start, ftol=1e-14).x
    close(ni.fit_transform(FIXED, MOVING, "similarity")(ELSEWHERE), moved(best, ELSEWHERE), 1e-4)


def test_a_spline_is_scipys_and_passes_through_every_pair():
    spline = ni.fit_transform(FIXED, MOVING, "spline")
    close(spline(FIXED), MOVING, 1e-9)
    close(spline(ELSEWHERE), RBFInterpolator(FIXED, MOVING, kernel="linear", degree=1)(ELSEWHERE), 1e-8)
    same(spline(ELSEWHERE[3]), spline(ELSEWHERE)[3])


@poor_on_purpose
@pytest.mark.parametrize("kind", ["rigid", "similarity"])
@pytest.mark.parametrize("count", [3, 4, 9])
def test_mirrored_points_give_no_mirror(kind, count):
    slope = ni.fit_transform(FIXED[:count], FIXED[:count] * (-1, 1, 1), kind).matrix[:3, :3]
    assert np.linalg.det(slope) > 0
    close(slope.T @ slope, np.eye(3) * np.linalg.det(slope) ** (2 / 3))


@pytest.mark.parametrize("kind", KINDS)
def test_the_fit_lays_a_moved_scan_back_on_the_fixed_one(kind):
    fixed = ni.Volume(noise(6, 9, 8), tilted(1))
    move = ni.make_transform(fixed, rotate=(10, 40, -120), shift=(5, -60, 7))
    moving = ni.Volume(fixed.data, move.matrix @ fixed.affine)
    fitted = ni.fit_transform(FIXED, move(FIXED), kind)
    close(ni.warp(moving, fitted, like=fixed, padding_mode="border").data, fixed.data, 1e-4)


@pytest.mark.parametrize("radius_mm", [0.05, 50, 500])
def test_a_fit_that_leaves_its_landmarks_far_apart_says_so(radius_mm):
    corners = radius_mm * np.vstack([np.eye(3), -np.eye(3)])
    stretch = 1.05 if radius_mm == 500 else 1.2
    ni.fit_transform(corners, corners * 1.01)
    ni.fit_transform(corners, corners * stretch, "similarity")
    with pytest.warns(UserWarning, match=f"rigid fit .* far apart: {radius_mm * (stretch - 1):g} mm"):
        ni.fit_transform(corners, corners * stretch)


def test_mirrored_points_and_thin_ones_are_named():
    with pytest.warns(UserWarning, match="left and right swapped"):
        ni.fit_transform(FIXED, FIXED * (-1, 1, 1), "affine")
    with pytest.warns(UserWarning, match="nearly on one line or in one plane"):
        ni.fit_transform(thin := FIXED * (1, 1, 0.1), thin + 2, "affine")


LINE = np.outer([0, 1, 2.5, 7], [1, -2, 3]).astype(np.float32) + np.float32(100.1)
PLANE = FIXED[:5] * (1, 1, 0) @ Rotation.from_rotvec([1, 2, 3]).as_matrix()


@pytest.mark.parametrize(
    ("fixed", "moving", "kinds", "cause"),
    [
        ([], [], KINDS, "too few pairs of points: 0"),
        (FIXED[:2], MOVING[:2], KINDS[:2], "at least 3"),
        (FIXED[:3], MOVING[:3], KINDS[2:], "at least 4"),
        (FIXED, MOVING[:5], KINDS, "9 fixed points and 5 moving"),
        (FIXED[[0, 1, 2, 3, 1]], MOVING[:5], KINDS, "fixed points 2 and 5 are the same point repeated"),
        (FIXED[:5], [*MOVING[:4], MOVING[2] + 1e-9], KINDS, "moving points 3 and 5 are the same"),
        (np.zeros((4, 3)), MOVING[:4], KINDS, "fixed points 1 and 2 are the same"),
        ([[0, 0, 0], [50, 0, 0.1], [100, 0.1, 0]], MOVING[:3], KINDS[:2], "fixed points lie on one line"),
        (FIXED[:4], LINE, KINDS, "moving points lie on one line"),
        (PLANE, MOVING[:5], KINDS[2:], "fixed points lie in one plane"),
        (FIXED[:4], [*MOVING[:3], [0, np.nan, 0]], KINDS, "moving point 4 .* finite"),
        (FIXED.T, MOVING.T, KINDS, r"shape \(3, 9\)"),
        (noise(2001, 3), noise(2001, 3), ["spline"], "a spline takes 2000"),
        (FIXED, MOVING, ["tps"], "choose one of rigid"),
    ],
)
def test_points_that_decide_nothing_get_a_plain_error(fixed, moving, kinds, cause):
    for kind in kinds:
        with pytest.raises(ValueError, match=cause):
            ni.fit_transform(fixed, moving, kind)
