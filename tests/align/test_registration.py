from dataclasses import replace
from functools import partial

import dask.array as da
import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp._align.registration.deformation import BentSpace, least_volumes
from napari_interp._align.registration.registering import registered
from napari_interp._core import threads
from napari_interp._kernels import backend
from napari_interp._spatial.geometry import Geometry
from tests.recipes.bodies import CENTRES, FIRST, MOVE, at, pose, unrelated, unswollen, visit

FIXED, ORGANS = FIRST
OTHER_GRID = (34, 38, 33), (-2.7, 2.5, 2.9)
VOXEL = 2.6
"""About how many mm a voxel measures."""
INSIDE = np.random.default_rng(1).uniform(-20, 20, (300, 3))
GROWN = visit(MOVE, *OTHER_GRID, growth=1.5)[0]


def error(transform, truth=MOVE):
    return np.linalg.norm(transform(INSIDE) - at(truth, INSIDE), axis=1).mean()


def error_after_growth(transform, body=INSIDE):
    """For a transform from the grown body to the first one."""
    return np.linalg.norm(transform(at(MOVE, body)) - unswollen(body, 1.5), axis=1).mean()


def other_modality(growth=1.0):
    """Give the tissues other values in another order, with uneven brightness and noise."""
    tissues = partial(np.interp, xp=[200, 330, 470, 600], fp=[700, 900, 300, 100])
    scan, _ = visit(MOVE, *OTHER_GRID, growth=growth, tissues=tissues)
    shading = np.linspace(0.7, 1.3, scan.shape[1])[:, None]
    return ni.Volume(scan.data * shading + np.random.default_rng(0).normal(0, 10, scan.shape), scan.affine)


def part(scan, *box):
    start = np.eye(4)
    start[: len(box), 3] = [piece.start for piece in box]
    return ni.Volume(scan.data[box], scan.affine @ start)


@pytest.fixture(scope="module")
def bent():
    return ni.register(GROWN, FIXED, "deformable")


@pytest.mark.parametrize("degrees", [(0, 0, 0), (25, -30, 20), (0, 0, 178), (70, 120, -40)])
def test_a_rigid_move_is_found_from_far_away(degrees):
    truth = pose(degrees, (150, -120, 90))
    found = ni.register(FIXED, visit(truth, *OTHER_GRID)[0])
    assert isinstance(found, ni.Affine) and error(found, truth) < 0.15
    np.testing.assert_allclose(found.matrix[:3, :3] @ found.matrix[:3, :3].T, np.eye(3), atol=1e-12)
    report = found.report
    assert (report.verdict, report.similarity_before, report.folded_voxels) == ("good", 0, 0)
    assert report.similarity_after > 0.9 and report.inverse_consistency_mm < 0.3
    corners = at(FIXED.affine, np.argwhere(np.ones((2, 2, 2))) * (np.array(FIXED.shape) - 1))
    moves = np.linalg.norm(at(truth, corners) - corners, axis=1)
    assert report.largest_move_mm == pytest.approx(moves.max(), abs=1)


def test_another_modality_in_thick_slices_and_another_order_of_axes():
    thick = ni.resample(other_modality(), spacing=(6, 2.5, 2.9))
    assert error(ni.register(FIXED, ni.reorient(thick, "PLI"))) < 0.6


@pytest.mark.parametrize("is_fixed", [True, False])
def test_a_slab_is_found_in_the_whole(is_fixed):
    slab = part(visit(MOVE, *OTHER_GRID)[0], slice(17, 27))
    found = ni.invert(ni.register(slab, FIXED)) if is_fixed else ni.register(FIXED, slab)
    assert error(found) < 0.3


def test_two_scans_that_share_only_half_of_themselves():
    found = ni.register(part(FIXED, slice(0, 20)), part(visit(MOVE)[0], slice(10, 30)))
    assert error(found) < 0.3 and found.report.overlap == pytest.approx(0.5, abs=0.1)


def test_a_stripped_scan_is_not_drawn_to_the_whole_ones_outline():
    scan, _ = visit(MOVE, *OTHER_GRID)
    body = at(np.linalg.inv(MOVE) @ scan.affine, np.moveaxis(np.indices(scan.shape), 0, -1))
    is_kept = np.linalg.norm((body - (3, -2, 2)) / (34, 28, 30), axis=-1) < 1
    assert error(ni.register(FIXED, replace(scan, data=scan.data * is_kept))) < 0.1 * VOXEL


def test_the_order_of_axes_makes_no_difference(bent):
    turned = ni.register(ni.reorient(GROWN, "RIA"), ni.reorient(FIXED, "ALS"), "deformable")
    np.testing.assert_allclose(turned(at(MOVE, INSIDE)), bent(at(MOVE, INSIDE)), atol=1e-3)


def test_an_affine_move():
    truth = MOVE @ [[1.12, 0.08, 0, 0], [0, 0.9, 0, 0], [0.05, 0, 1.05, 0], [0, 0, 0, 1]]
    assert error(ni.register(FIXED, visit(truth, (38, 38, 38), OTHER_GRID[1])[0], "affine"), truth) < 0.2


@pytest.mark.parametrize(
    ("value", "description"),
    [(np.nan, {}), (-np.inf, {}), (-3024, {}), (32767, {}), (777, {"padding": (777, 777)})],
)
def test_padding_that_stays_with_the_scanner_is_left_out(value, description):
    def padded(scan):
        _, y, x = np.indices(scan.shape)
        is_outside = np.hypot(y - 17, x - 19) > 11
        return ni.Volume(np.where(is_outside, value, scan.data), scan.affine, description=description)

    truth = pose((3, 0, 5), (4, 5, 0))
    moved = ni.warp(FIXED, ni.Affine(np.linalg.inv(truth)), interpolation="spline")
    found = ni.register(padded(FIXED), padded(moved))
    assert error(found, truth) < 0.1 * VOXEL and found.report.similarity_after > 0.9


def test_sizes_and_values_have_no_unit():
    small = np.diag([1e-3, 1e-3, 1e-3, 1])
    scans = (ni.Volume(scan.data * 1e20, small @ scan.affine) for scan in (FIXED, visit(MOVE)[0]))
    assert error(ni.Affine(np.linalg.inv(small) @ ni.register(*scans).matrix @ small)) < 0.15


def test_a_scan_on_itself_stays_though_other_turns_fit_as_well():
    radius = np.linalg.norm(np.indices((30, 30, 30)) - 14.5, axis=0)
    ball = ni.Volume(np.cos(radius) * (radius < 11), np.eye(4))
    assert error(ni.register(ball, ball), np.eye(4)) < 0.01


def test_a_deformation_is_found_and_reported(bent):
    assert error_after_growth(ni.invert(ni.Affine(MOVE))) > 1 and error_after_growth(bent) < 0.15 * VOXEL
    assert ni.jacobian(bent, GROWN).data.min() > 0.3
    report = bent.report
    assert (report.kind, report.verdict, report.folded_voxels) == ("deformable", "good", 0)
    assert report.similarity_after > 0.95 and report.inverse_consistency_mm < 0.5 * VOXEL
    assert repr(report).startswith("The deformable registration succeeded. The similarity went from 0.")


def test_a_deformation_between_two_modalities():
    assert error_after_growth(ni.register(other_modality(1.5), FIXED, "deformable")) < 0.5 * VOXEL


def test_a_deformation_inverts_and_simpleitk_reads_it(bent, tmp_path):
    points = at(MOVE, INSIDE)
    np.testing.assert_allclose(ni.invert(bent, FIXED)(bent(points)), points, atol=0.1 * VOXEL)
    ni.write_transform(bent, tmp_path / "field.nii.gz")
    field = sitk.DisplacementFieldTransform(sitk.ReadImage(tmp_path / "field.nii.gz", sitk.sitkVectorFloat64))
    corners = at(GROWN.affine, np.argwhere(np.ones((2, 2, 2))) * (np.array(GROWN.shape) - 1))
    points, lps = np.vstack([points, corners]), np.array([-1, -1, 1])
    np.testing.assert_allclose(
        [field.TransformPoint(one) for one in points * lps] * lps, bent(points), atol=1e-3
    )


def test_the_inverse_of_a_coarse_field_on_a_large_grid_is_coarse_too(bent):
    fine = ni.Volume(np.broadcast_to(0, (180, 216, 240)), FIXED.affine @ np.diag([1 / 6] * 3 + [1]))
    inverse, points = ni.invert(bent, fine), at(MOVE, INSIDE)
    assert inverse.field.vectors.size < 3 * 40**3
    np.testing.assert_allclose(inverse(bent(points)), points, atol=0.1 * VOXEL)


def test_the_mismatch_marks_a_new_lesion_and_little_else():
    where = np.moveaxis(np.indices(FIXED.shape), 0, -1)
    is_lesion = np.linalg.norm(at(FIXED.affine, where) - (10, 14, 14), axis=-1) < 7
    noise = np.random.default_rng(0).normal(0, 8, (2, *FIXED.shape))
    later, earlier = (
        ni.Volume(FIXED.data + one, FIXED.affine) for one in (noise[0] - 200 * is_lesion, noise[1])
    )
    mismatch = ni.register(later, earlier, "deformable").report.mismatch
    apart = np.linalg.norm(
        at(mismatch.affine, np.moveaxis(np.indices(mismatch.shape), 0, -1)) - (10, 14, 14), axis=-1
    )
    assert mismatch.data[apart < 9].mean() > 0.4 and np.quantile(mismatch.data[apart > 20], 0.99) < 0.25


def test_every_run_gives_the_same_bytes_on_any_threads_and_from_a_lazy_scan(bent, monkeypatch):
    for count, data in ((1, GROWN.data), (5, da.from_array(GROWN.data, 13))):
        monkeypatch.setattr(
            threads.os, "sched_getaffinity", lambda _, count=count: range(count), raising=False
        )
        again = ni.register(replace(GROWN, data=data), FIXED, "deformable")
        assert again.steps[0].vectors.tobytes() == bent.steps[0].vectors.tobytes()
        assert again.steps[1].matrix.tobytes() == bent.steps[1].matrix.tobytes()
        assert repr(again.report) == repr(bent.report)


def test_numpy_alone_finds_the_same(bent, monkeypatch):
    monkeypatch.setattr(backend, "why_missing", lambda: "there is no compiler")
    monkeypatch.setattr(backend, "slowness", lambda: None)
    points = at(MOVE, INSIDE)
    np.testing.assert_allclose(ni.register(GROWN, FIXED, "deformable")(points), bent(points), atol=0.05)


def test_a_mask_chooses_which_of_two_moves_is_found():
    moves = pose((0, 0, 6), (3, 0, 0)), pose((0, 0, -6), (-4, 3, 0))
    lower, upper = (ni.warp(FIXED, ni.Affine(np.linalg.inv(move)), interpolation="spline") for move in moves)
    slices = np.indices(FIXED.shape)[0]
    moving = ni.Volume(np.where(slices < 15, lower.data, upper.data), FIXED.affine)
    for truth, wanted in zip(moves, (slices < 12, slices > 17)):
        mask = ni.reorient(ni.Volume(wanted.astype(np.uint8), FIXED.affine, "labels"), "LAI")
        assert error(ni.register(FIXED, moving, fixed_mask=mask), truth) < 0.3
        assert error(ni.register(FIXED, moving, moving_mask=mask), truth) < 0.3


def test_a_tight_mask_does_not_throw_the_rest_of_a_deformation_off():
    found = ni.register(GROWN, FIXED, "deformable", moving_mask=replace(ORGANS, data=ORGANS.data == 2))
    assert error_after_growth(found, CENTRES[1:]) < 0.5 and error_after_growth(found) < 2


def test_a_start_chooses_between_twins_and_a_useless_one_is_dropped():
    twins = ni.Volume(np.concatenate([FIXED.data, FIXED.data]), FIXED.affine)
    second = pose(shift=30 * FIXED.affine[:3, 0])
    for truth in (np.eye(4), second):
        start = ni.Affine(truth @ pose((6, 0, 4), (5, -3, 2)))
        assert error(ni.register(FIXED, twins, initial=start), truth) < 0.1
    assert error(ni.register(FIXED, visit(MOVE)[0], initial=ni.Affine(pose(shift=(900, 0, 0))))) < 0.15


def test_a_deformation_starts_from_a_spline_through_landmarks():
    spline = ni.fit_transform(at(MOVE, 1.5 * INSIDE[:40]), unswollen(1.5 * INSIDE[:40], 1.5), "spline")
    found = ni.register(GROWN, FIXED, "deformable", initial=spline)
    assert error_after_growth(found) < 0.15 * VOXEL and found.report.similarity_before > 0.9


def _blobs(seed):
    return ni.gaussian(unrelated(seed), sigma=5)


def test_unrelated_scans_are_refused():
    # These two have one outline, and nothing else in common.
    look_alikes = [replace(FIXED, data=(FIXED.data > 0) * (_blobs(seed).data - 280)) for seed in (1, 2)]
    for fixed, moving, kind in (
        (_blobs(1), _blobs(2), "affine"),
        (*look_alikes, "rigid"),
        (*look_alikes, "deformable"),
    ):
        with pytest.raises(ValueError, match=r"registration failed\. No position was found"):
            ni.register(fixed, moving, kind)


def test_a_failure_can_be_kept():
    with pytest.warns(UserWarning, match="registration failed"):
        assert ni.register(FIXED, unrelated(), keep_failed=True).report.verdict == "failed"


def test_swapped_left_and_right_are_noticed():
    with pytest.warns(UserWarning, match="doubtful.*mirrored"):
        ni.register(FIXED, replace(FIXED, affine=np.diag([-1, 1, 1, 1]) @ FIXED.affine))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"moving": replace(FIXED, data=np.full(FIXED.shape, 7))}, "moving is blank"),
        ({"fixed": replace(FIXED, data=np.full(FIXED.shape, np.nan))}, "fixed is blank"),
        ({"fixed": replace(FIXED, data=FIXED.data[:3])}, "at least 4 along each axis"),
        ({"moving": replace(FIXED, data=np.stack([FIXED.data] * 2))}, "choose a time point or a channel"),
        ({"fixed_mask": replace(ORGANS, data=0 * ORGANS.data)}, "fixed_mask is empty"),
        ({"moving_mask": replace(ORGANS, affine=pose(shift=(500, 0, 0)))}, "moving_mask lies outside moving"),
        ({"initial": ni.Affine(np.diag([1, 1, 0, 1]))}, "initial flattens"),
        ({"moving": replace(FIXED, data=np.where(unrelated().data > 480, FIXED.data, np.nan))}, "too little"),
        ({"kind": "elastic"}, "kind is 'elastic'"),
        ({"fixed": FIXED.data}, "fixed is a ndarray"),
        ({"fixed_mask": ORGANS.data}, "fixed_mask is a ndarray"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ni.register(**{"fixed": FIXED, "moving": FIXED} | arguments)


def test_the_search_can_be_watched_and_cancelled():
    shares, stages = [], []
    registered(
        GROWN, FIXED, "deformable", progress=shares.append, watch=lambda stage, _: stages.append(stage)
    )
    assert shares == sorted(shares) and shares[-1] == 1
    assert list(dict.fromkeys(stages)) == ["search", "affine", "deformable"]

    def cancel(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        registered(GROWN, FIXED, "deformable", progress=cancel)


def test_folds_are_smoothed_away_where_they_are():
    grid, field = (
        Geometry((14, 15, 30), pose((10, 20, 30)) @ np.diag([2, -3, 4, 1])),
        np.zeros((3, 14, 15, 30), "f4"),
    )
    field[:, 4:9, 4:9, 3:8] = np.random.default_rng(0).normal(0, 1.5, (3, 5, 5, 5))
    field[0, :, :, 25:] = 0.3
    assert least_volumes(field).min() < 0
    unfolded = BentSpace(field, grid, np.eye(4)).unfolded()
    fine = ni.Volume(np.zeros((53, 57, 117)), grid.affine @ np.diag([0.25, 0.25, 0.25, 1]))
    assert ni.jacobian(unfolded.as_chain(), fine).data.min() > 0
    np.testing.assert_array_equal(unfolded.field[..., 22:], field[..., 22:])
