"""Scores, against DeepMind's surface-distance, slow loops and values worked by hand."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

import napari_interp as ni
from napari_interp._bench.scoring import SCORES, peer_scores
from napari_interp._measure import runs
from napari_interp._measure.columns import SCORE_COLUMNS
from napari_interp._measure.distances import distances_to_faces
from napari_interp._measure.scoring import score_table
from napari_interp._measure.surfels import areas_by_code, surfaces_of
from napari_interp._spatial.geometry import map_points, per_axis
from tests.kernels.inputs import LAYOUTS, close, laid_out, noise, tilted

SHAPE = (11, 17, 24)
DISTANCES = ["hd95_mm", "hd_mm", "assd_mm"]


def blobs(seed, shape=SHAPE):
    """Three ragged labels that touch each other and the edges."""
    smooth = ndimage.gaussian_filter(noise(*shape, seed=seed), 1.5)
    return np.digitize(smooth, np.quantile(smooth, [0.6, 0.8, 0.97])).astype(np.uint8)


def mask(data, affine=None, names=None):
    labels = [{"value": value, "name": name} for value, name in (names or {}).items()]
    return ni.Volume(data, np.eye(4) if affine is None else affine, "labels", description={"labels": labels})


def line(values, names=None):
    return mask(np.array([[values]]), names=names)


def corners_of(inside):
    """The corners that have both kinds of voxel around them, by a slow loop."""
    padded = np.pad(inside, 1)
    cubes = np.lib.stride_tricks.sliding_window_view(padded, (2, 2, 2))
    return np.array([at for at in np.ndindex(cubes.shape[:3]) if 0 < cubes[at].sum() < 8])


def test_all_256_areas_are_the_peers():
    tables = pytest.importorskip("surface_distance.lookup_tables")
    spacing = (0.7, 1.3, 2.9)
    # The peer's bits run the other way.
    theirs = [int(f"{code:08b}"[::-1], 2) for code in range(256)]
    expected = tables.create_table_neighbour_code_to_surface_area(spacing)[theirs]
    close(areas_by_code(per_axis(spacing)), expected, 1e-12)


@pytest.mark.parametrize(("seed", "tolerance"), [(0, 0), (1, 1), (2, 2.5), (3, 4)])
def test_scores_are_the_peers_on_a_tilted_grid_in_any_order_of_axes(seed, tolerance):
    pytest.importorskip("surface_distance")
    truth = blobs(seed)
    prediction = np.roll(truth, seed, 2) if seed % 2 else blobs(seed + 9)
    turned = mask(prediction, tilted(seed))
    found = ni.evaluate(ni.reorient(turned, "PIR"), mask(truth, tilted(seed)), tolerance=tolerance)
    close(found[SCORES], peer_scores(prediction, truth, turned.spacing, tolerance), 1e-9)
    assert set(found) == {column.name for column in SCORE_COLUMNS}


@pytest.mark.parametrize("shear", [0.3, 2])
def test_distances_on_a_sheared_grid_are_millimetres(shear):
    affine, both = tilted(1, shear), [blobs(seed) == 3 for seed in (0, 1)]
    both[0][5, 8, 9] = both[1][5, 8, 9] = True
    apart = cdist(*(map_points(affine, corners_of(one)) for one in both))
    found = ni.evaluate(*(mask(one, affine) for one in both))
    close(found["hd_mm"], [max(apart.min(0).max(), apart.min(1).max())], 1e-9)


def test_a_distance_at_the_tolerance_counts_despite_a_float32_header():
    truth = np.zeros((4, 5, 9), np.uint8)
    truth[1:3, 1:4, 1:6] = 1
    affine = (tilted(0) @ per_axis(0.8 / np.linalg.norm(tilted(0)[:3, :3], axis=0))).astype(np.float32)
    masks = mask(np.roll(truth, 3, 2), affine), mask(truth, affine)
    assert ni.evaluate(*masks, tolerance=2.4)["surface_dice"][0] == 1
    assert ni.evaluate(*masks, tolerance=2.399)["surface_dice"][0] < 1


@pytest.mark.parametrize(("specks", "hd95_mm"), [(20, 0), (19, 1)])
def test_exactly_95_percent_of_the_area_is_enough(specks, hd95_mm):
    prediction = [1, 0] * specks
    found = ni.evaluate(line(prediction), line([*prediction[:-2], 0, 0]))
    assert (found["hd95_mm"][0], found["hd_mm"][0]) == (hd95_mm, 2)


def test_a_far_island_shows_and_is_the_worst_point():
    truth = np.zeros((12, 13, 140), np.uint8)
    truth[1:11, 1:12, 2:12] = 1
    prediction, affine = truth.copy(), tilted(2) @ per_axis(2 / np.linalg.norm(tilted(2)[:3, :3], axis=0))
    prediction[5, 6, 132] = 1
    table = score_table(mask(prediction, affine), mask(truth, affine))
    close(table.frame[["dice", "hd95_mm", "hd_mm"]], [[2200 / 2201, 0, 242]])
    close(table.worst_points, [map_points(affine, (5, 6, 132))])


def test_the_worst_point_of_a_hole_is_in_the_hole():
    truth = np.ones((7, 7, 9), np.uint8)
    prediction = truth.copy()
    prediction[3, 3, 4] = 0
    close(score_table(mask(prediction), mask(truth)).worst_points, [(3, 3, 4)])


def test_a_label_that_one_side_lacks_keeps_its_row():
    table = score_table(line([1, 1, 0, 0, 2]), line([1, 1, 7, 0, 0]))
    assert table.frame["label"].tolist() == [1, 2, 7]
    assert table.frame[SCORES].to_numpy()[1:].tolist() == [[0, np.inf, np.inf, np.inf, 0]] * 2
    close(table.frame[["truth_ml", "prediction_ml"]] * 1000, [[2, 2], [0, 1], [1, 0]])
    close(table.worst_points[1:], [(0, 0, 4), (0, 0, 2)])


def test_one_shape_on_a_finer_grid_is_a_perfect_prediction():
    truth, factors = blobs(0), np.array([2, 1, 3])
    finer = mask(
        np.kron(truth, np.ones(factors, np.uint8)), tilted(1) @ per_axis(1 / factors, 0.5 / factors - 0.5)
    )
    found = ni.evaluate(ni.reorient(finer, "LIA"), mask(truth, tilted(1)), tolerance=1e-6)
    close(found[SCORES], [[1, 0, 0, 0, 1]] * 3)


def test_a_shift_of_part_of_a_voxel_is_measured():
    block, grid = np.ones((4, 5, 6), np.uint8), per_axis((3, 2, 1))
    found = ni.evaluate(mask(block, per_axis(1, (0.6, 0, 0)) @ grid), mask(block, grid))
    close(found[["dice", "hd_mm"]], [[0.95, 0.6]])


def test_distances_between_grids_are_to_the_nearest_face():
    inside, spacing = blobs(4, (6, 9, 8)) > 1, np.array([5, 0.8, 1.1])
    points = np.random.default_rng(0).uniform(-2, np.add(inside.shape, 2), (400, 3))
    # From outside a label that is the distance to its nearest voxel, and from inside, to the nearest other.
    padded = np.pad(inside, 3)
    gaps = np.abs(points[:, None] + 2.5 - np.indices(padded.shape).reshape(3, -1).T) - 0.5
    to_voxels = np.linalg.norm(gaps.clip(0) * spacing, axis=2)
    expected = np.maximum(to_voxels[:, padded.ravel()].min(1), to_voxels[:, ~padded.ravel()].min(1))
    surface = surfaces_of(mask(inside), (), None)[1]
    affine = tilted(3) @ per_axis(spacing / np.linalg.norm(tilted(3)[:3, :3], axis=0))
    close(distances_to_faces(points.T, surface, affine), expected, 1e-8)


def test_what_lies_outside_the_other_field_of_view_counts():
    truth, prediction = blobs(0), np.roll(blobs(0), 1, 1)
    cut = mask(prediction[2:, :, 5:20], tilted(0) @ per_axis(1, (2, 0, 5)))
    prediction = np.pad(cut.data, [(2, 0), (0, 0), (5, 4)])
    for order in (1, -1):
        expected = ni.evaluate(*[mask(prediction, tilted(0)), mask(truth, tilted(0))][::order])
        close(ni.evaluate(*[cut, mask(truth, tilted(0))][::order])[SCORES], expected[SCORES], 1e-9)


def test_dice_between_oblique_grids_is_that_of_measure_change():
    truth = mask(blobs(0), tilted(0))
    prediction = mask(
        blobs(0), tilted(0) @ np.array([[1, 0.1, 0, 0], [-0.1, 1, 0, 0], [0, 0, 1.1, 0], [0, 0, 0, 1]])
    )
    assert (
        ni.evaluate(prediction, truth)["dice"].tolist()
        == ni.measure_change(truth, prediction)["dice"].tolist()
    )


def test_storage_changes_no_score(monkeypatch):
    prediction, truth = blobs(0), mask(blobs(1))
    expected = ni.evaluate(mask(prediction), truth)[SCORES]
    stored = [laid_out(prediction.astype(np.int16), layout) for layout in LAYOUTS]
    monkeypatch.setattr(runs, "_BLOCK_VOXELS", 2000)
    for data in (*stored, prediction.astype(np.float32), da.from_array(prediction, 12)):
        close(ni.evaluate(ni.Volume(data, np.eye(4)), truth)[SCORES], expected, 1e-12)


@pytest.mark.parametrize(
    ("predicted", "true", "expected"),
    [
        ({2: "Kidney Left", 1: "LIVER"}, {1: "kidney_left", 2: "liver"}, [(1, 2), (2, 1)]),
        ({2: "left kidney", 1: "GallBladder"}, {1: "kidney-left", 2: "gall bladder"}, [(1, 2), (2, 1)]),
        ({}, {1: "spleen", 2: "liver"}, [(1, 1), (2, 2)]),
        ({1: "Segment_7", 2: "liver"}, {1: "spleen"}, [(1, 1), (2, 2)]),
        ({1: "lesion", 2: "lesion"}, {1: "lesion", 2: "lesion"}, [(1, 1), (2, 2)]),
        # A name takes its partner first, even one that has no voxel.
        ({2: "liver"}, {1: "liver"}, [(1, 2), (None, 1), (2, None)]),
        ({9: "liver"}, {1: "liver"}, [(1, None), (None, 1), (2, 2)]),
        ({1: "Leber"}, {1: "liver"}, [(1, None), (None, 1), (2, 2)]),
    ],
)
def test_labels_are_matched_by_name_and_then_by_value(predicted, true, expected):
    table = score_table(line([2, 2, 1], predicted), line([1, 1, 2], true))
    pairs = [(row.truth and row.truth.value, row.prediction and row.prediction.value) for row in table.rows]
    assert pairs == expected
    assert table.frame["dice"].tolist() == [pair in [(1, 2), (2, 1)] for pair in expected]


def test_one_value_with_two_names_is_pointed_out():
    with pytest.warns(UserWarning, match="liver in the truth, Leber in the prediction"):
        ni.evaluate(line([1, 2], {1: "Leber"}), line([1, 2], {1: "liver"}))


@pytest.mark.parametrize(("predicted", "true"), [(True, 5), (255, 1)])
def test_a_mask_of_one_thing_needs_no_agreed_value(predicted, true):
    prediction = np.array([[[1, 1, 0]]], bool) * predicted
    close(
        ni.evaluate(ni.Volume(prediction, np.eye(4)), line([true, 0, 0]))[["label", "dice"]], [[true, 2 / 3]]
    )


def test_overlapping_segments_are_each_scored_whole():
    layers = [{"value": 1, "name": "liver", "layer": 0}, {"value": 1, "name": "lesion", "layer": 1}]
    data = np.uint8([[[[1, 1, 1, 1]]], [[[0, 1, 0, 0]]]])
    truth = ni.Volume(data, np.eye(4), "labels", description={"labels": layers})
    found = ni.evaluate(line([300, -4, 300, 300], {300: "liver", -4: "lesion"}), truth)
    assert found["name"].tolist() == ["liver", "lesion"]
    close(found["dice"], [6 / 7, 1])


def test_series_are_scored_in_step():
    axes = {"axes": [{"kind": "time"}]}
    truth = ni.Volume(np.uint8([[[[1, 1, 0]]], [[[0, 1, 1]]]]), np.eye(4), "labels", description=axes)
    found = ni.evaluate(replace(truth, data=truth.data[[0, 0]]), truth)
    close(found[["time", "dice", "hd_mm"]], [[0, 1, 0], [1, 0.5, 1]])


def test_a_prediction_that_misses_on_the_same_grid_has_true_distances():
    with pytest.warns(UserWarning, match="No label overlaps"):
        close(ni.evaluate(line([1, 0, 0, 0]), line([0, 0, 0, 1]))[["dice", "hd_mm"]], [[0, 3]])


@pytest.mark.parametrize(
    ("wrong", "saying"),
    [
        (mask(np.zeros(SHAPE, np.uint8)), "the {} is empty"),
        (mask(blobs(0), per_axis(1, 500)), "do not overlap"),
        (ni.Volume(noise(*SHAPE, dtype=np.uint8), np.eye(4)), "the {} is an image"),
        (mask(noise(*SHAPE, dtype=np.int16)), "the {} is an image"),
        (ni.Volume(blobs(0) / 4, np.eye(4)), "the {} holds .* threshold it"),
        (mask(np.stack([blobs(0)] * 2)), "argmax"),
    ],
)
def test_what_cannot_be_scored_is_refused(wrong, saying):
    with pytest.raises(ValueError, match=saying.format("prediction")):
        ni.evaluate(wrong, mask(blobs(0)))
    with pytest.raises(ValueError, match=saying.format("truth")):
        ni.evaluate(mask(blobs(0)), wrong)


@pytest.mark.parametrize("tolerance", [-1, np.nan])
def test_a_tolerance_is_a_distance(tolerance):
    with pytest.raises(ValueError, match="tolerance is"):
        ni.evaluate(line([1]), line([1]), tolerance=tolerance)
