"""What changed between two masks, against SimpleITK and hand-worked values."""

import dask.array as da
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import ConvexHull, HalfspaceIntersection

import napari_interp as ni
from napari_interp._measure.change import change_of, change_table
from napari_interp._measure.marks import format_dice
from napari_interp._spatial.cropping import plan_crop
from napari_interp._spatial.description import Label
from napari_interp._spatial.geometry import map_points, per_axis
from napari_interp._spatial.resizing import plan_resample
from napari_interp._spatial.warping import plan_warp
from tests.kernels.inputs import close, noise, tilted

MASK = np.random.default_rng(2).integers(0, 6, (4, 5, 6), np.uint8).repeat(3, 0).repeat(3, 1).repeat(3, 2)
COLUMNS = ["label", "name", "volume_percent", "dice", "shift_mm"]
VOLUMES = ["volume_before_ml", "volume_after_ml"]


def labels(data, affine=None, **description):
    return ni.Volume(data, tilted(1) if affine is None else affine, "labels", description=description)


def test_it_agrees_with_simpleitk(tmp_path):
    before = labels(MASK)
    after = ni.resize(ni.resize(before, size=(5, 7, 11)), size=(24, 45, 18))
    for name, volume in (("before", before), ("after", after)):
        ni.write(volume, tmp_path / f"{name}.mha")
    old, new = (sitk.ReadImage(tmp_path / f"{name}.mha") for name in ("before", "after"))
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(new, sitk.Resample(old, new, sitk.Transform(), sitk.sitkNearestNeighbor))
    old_shapes, new_shapes = sitk.LabelShapeStatisticsImageFilter(), sitk.LabelShapeStatisticsImageFilter()
    old_shapes.Execute(old)
    new_shapes.Execute(new)
    table = ni.measure_change(before, after)
    assert list(table) == COLUMNS + VOLUMES and table.label.tolist() == [1, 2, 3, 4, 5]
    for label, _, percent, dice, shift, *volumes in table.itertuples(index=False):
        close(volumes, [shapes.GetPhysicalSize(label) / 1000 for shapes in (old_shapes, new_shapes)])
        close(percent, 100 * new_shapes.GetPhysicalSize(label) / old_shapes.GetPhysicalSize(label) - 100)
        close(dice, overlap.GetDiceCoefficient(label))
        close(
            shift, np.linalg.norm(np.subtract(new_shapes.GetCentroid(label), old_shapes.GetCentroid(label)))
        )


def dice_both_ways(one, other):
    there, back = (change_table(*pair).frame.sort_values("label") for pair in ((one, other), (other, one)))
    assert there.dice.tolist() == back.dice.tolist()
    assert (there.dice <= 2 * there[VOLUMES].min(axis=1) / there[VOLUMES].sum(axis=1)).all()
    return there.dice


def test_what_lies_beyond_the_other_grid_counts():
    short, long = labels(np.ones((2, 2, 2), bool)), labels(np.ones((2, 2, 20), bool))
    close(dice_both_ways(short, long), [2 * 8 / 88])
    for affine in (tilted(1) @ per_axis(1, (0, 0, -20)), tilted(2) @ per_axis(1, 99)):
        assert dice_both_ways(short, labels(long.data, affine)).tolist() == [0]


def test_what_a_finer_grid_wore_off_counts():
    # The worn label still holds the centre of each coarse voxel.
    worn = np.ones((3, 3, 6), bool)
    worn[0, 0] = False
    coarse = labels(np.ones((1, 1, 2), bool), tilted(1) @ per_axis(3, 1))
    close(dice_both_ways(coarse, labels(worn)), [2 * 48 / (54 + 48)])


@pytest.mark.parametrize("is_lazy", [False, True])
def test_each_grid_may_be_the_finer_on_some_axis(is_lazy):
    # On a common grid, the voxels are 2 x 3 x 1 and 3 x 1 x 4, and the second mask starts at (1, 2, 3).
    one, other, frame = (
        noise(7, 5, 20, dtype=np.uint8) % 3,
        noise(5, 14, 4, dtype=np.int16) % 3,
        tilted(1, 0.3),
    )
    first, second = np.zeros((2, 16, 16, 20))
    first[:14, :15], second[1:, 2:, 3:19] = (
        np.kron(one, np.ones((2, 3, 1))),
        np.kron(other, np.ones((3, 1, 4))),
    )
    expected = [
        2 * ((first == n) & (second == n)).sum() / ((first == n).sum() + (second == n).sum()) for n in (1, 2)
    ]
    before = labels(da.from_array(one, 4) if is_lazy else one, frame @ per_axis((2, 3, 1), (0.5, 1, 0)))
    after = ni.reorient(labels(other, frame @ per_axis((3, 1, 4), (2, 2, 4.5))), "ILA")
    close(dice_both_ways(before, after), expected, 1e-10)


def _faces(box):
    """The six half spaces of a volume's extent, as SciPy takes them."""
    to_index = np.linalg.inv(box.affine)[:3]
    lower, upper = -to_index, to_index.copy()
    lower[:, 3] -= 0.5
    upper[:, 3] -= np.subtract(box.shape, 0.5)
    return np.vstack([lower, upper])


@pytest.mark.parametrize(
    ("shape", "affine"),
    [
        ((2, 3, 4), tilted(2)),
        ((30, 3, 9), tilted(3, 0.3) @ per_axis((0.2, 3, 0.7))),
        ((1, 1, 1), tilted(2) @ per_axis(0.3)),
        ((3, 4, 5), tilted(1) @ (np.eye(4) + 0.4 * np.eye(4, k=1) * [0, 1, 0, 0])),
    ],
)
def test_oblique_boxes_share_their_intersection(shape, affine):
    one, affine = labels(np.ones((3, 4, 5), bool)), affine.copy()
    inside = map_points(one.affine, (1.2, 1.5, 2.5))
    affine[:3, 3] = inside - affine[:3, :3] @ np.subtract(shape, 1) / 2
    other = labels(np.ones(shape, bool), affine)
    corners = HalfspaceIntersection(np.vstack([_faces(one), _faces(other)]), inside).intersections
    both = sum(box.data.size * abs(np.linalg.det(box.affine)) for box in (one, other))
    dice = dice_both_ways(one, other)
    np.testing.assert_allclose(dice, [2 * ConvexHull(corners).volume / both], rtol=0, atol=0.003)
    close(dice_both_ways(ni.reorient(one, "LIA"), ni.reorient(other, "SPR")), dice, 1e-10)


def test_padding_changes_nothing():
    table = change_table(labels(MASK), labels(np.pad(MASK, 2), tilted(1) @ per_axis(1, -2)))
    close(table.frame.dice, [1] * 5, 1e-12)
    assert not table.any_marked


def test_lost_and_new_labels():
    before = labels([[[2, 2, 5, 0, 7]]], labels=[Label(5, "node")])
    after = labels([[[2, 2, 0, 1, 7]]], labels=[Label(1, "cyst"), Label(7, "rib")])
    table = change_table(before, after)
    assert table.frame.label.tolist() == [2, 5, 7, 1]
    assert table.frame.name.tolist() == ["", "node", "", "cyst"]
    close(table.frame[COLUMNS[2:]], [[0, 1, 0], [-100, 0, np.nan], [0, 1, 0], [np.inf, 0, np.nan]])
    assert table.marks == ("", "lost", "", "changed") and table.any_marked
    assert table.summary.startswith("Of 4 labels, 1 was lost and 1 changed much. Namely: node (lost, ")
    assert table.summary.endswith("mL); cyst (new).")


def test_the_table_and_its_summary_put_the_gravest_first():
    before = labels([[[1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 5]]])
    after = labels([[[1, 1, 2, 2, 2, 0, 3, 0, 0, 0, 4, 0]]])
    table = change_table(before, after)
    assert table.frame.label[list(table.gravest_first)].tolist() == [5, 3, 2, 1, 4]
    assert table.summary.index("label 5") < table.summary.index("label 3") < table.summary.index("label 2")


@pytest.mark.parametrize("order", ["RAS", "SLP"])
def test_growth_into_the_margin_of_a_coarser_grid_is_explained(order):
    # Seven voxels of 1 mm become three of 3 mm, which overhang each end by 1 mm.
    before = labels(np.tile([1, 1, 2, 2, 2, 3, 3], (3, 3, 1)), per_axis(1))
    table = change_table(before, ni.reorient(ni.resample(before, spacing=3), order))
    close(table.frame.volume_percent, [50, 0, 50])
    assert table.at_edge == (True, False, True)
    assert table.summary.endswith("overhang the scan's edge, which adds to label 1 and label 3.")
    assert not any(change_table(before, ni.resize(before, size=3)).at_edge)


def test_a_dice_just_under_the_threshold_is_not_rounded_up_to_it():
    assert [format_dice(dice) for dice in (0.794, 0.797, 0.8)] == ["0.79", "0.797", "0.80"]


def test_empty_masks():
    empty = labels(MASK * 0)
    with pytest.warns(UserWarning, match="The mask is empty"):
        table = ni.measure_change(empty, empty, images=(empty, empty))
    assert table.empty and list(table) == [*COLUMNS, "mean_change", *VOLUMES]
    assert change_table(labels(MASK), empty).marks == ("lost",) * 5
    assert not change_table(empty, empty).any_marked


@pytest.mark.parametrize("side", [0.5, -0.5])
def test_a_tie_counts_half_for_each_side(side):
    # Four voxels, half a voxel off, share three and a half.
    data = [[[0, 1, 1, 1, 1, 0]]]
    table = ni.measure_change(labels(data), labels(data, tilted(1) @ per_axis(1, (0, 0, side))))
    close(table.dice, [3.5 / 4])


@pytest.mark.parametrize("orders", [("RAS", "LPI"), ("SPL", "ARS"), ("PIR", "PIR")])
def test_the_stored_order_does_not_matter(orders):
    before = labels(MASK, per_axis((3, 3, 2)))
    after = ni.resample_like(before, ni.Volume(np.zeros((7, 9, 10)), per_axis((6, 6, 4))))
    images = [ni.Volume(noise(*mask.shape), mask.affine) for mask in (after, before)]
    expected = change_table(before, after, images).frame
    turned = (ni.reorient(mask, order) for mask, order in zip((before, after), orders))
    table = change_table(*turned, [ni.reorient(image, orders[0]) for image in images]).frame
    close(table.iloc[:, 2:], expected.iloc[:, 2:], 1e-10)


@pytest.mark.parametrize(
    ("mean", "std", "after", "is_marked"),
    [(254, 84, 172, True), (254, 84, 235, False), (2, 25, -2, False), (2, 25, -12, True), (0, 0, 0, False)],
)
def test_a_change_of_mean_is_marked(mean, std, after, is_marked):
    mask = labels([[[1, 1]]], labels=[Label(1, "rib\x1b[2J")])
    old = ni.Volume([[[mean - std, mean + std]]], mask.affine, description={"unit": "HU"})
    table = change_table(mask, mask, (old, ni.Volume([[[after, after]]], mask.affine)))
    assert table.frame.mean_change[0] == after - mean
    assert table.tripped == (("mean_change",) if is_marked else (),)
    told = f"Of 1 label, 1 changed much. Namely: rib [2J (mean {mean} to {after} HU)."
    assert table.summary == (told if is_marked else "No label was lost, cut or changed much.")


@pytest.mark.parametrize(
    ("kept", "tripped"), [(90, ()), (89, ("volume_percent",)), (66, ("volume_percent", "dice"))]
)
def test_the_thresholds_of_volume_and_dice(kept, tripped):
    before, after = np.ones((1, 1, 100), bool), np.arange(100).reshape(1, 1, 100) < kept
    assert change_table(labels(before), labels(after)).tripped == (tripped,)


def test_layers_and_series_are_matched_volume_by_volume():
    names = [Label(1, "liver", layer=0), Label(1, "tumour", layer=1)]
    before = labels([[[[1, 1, 1, 1]]], [[[0, 1, 1, 0]]]], labels=names)
    after = labels([[[[1, 1, 1, 1]]], [[[0, 1, 0, 0]]]], labels=names)
    series = ni.Volume([[[[0, 2, 4, 0]]], [[[0, 20, 40, 0]]]], before.affine)
    table = change_table(before, after, (series, series))
    assert table.frame.name.tolist() == ["liver", "liver", "tumour", "tumour"]
    expected = [[0, 1, 0, 0], [0, 1, 0, 1], [-50, 2 / 3, -1, 0], [-50, 2 / 3, -10, 1]]
    close(table.frame[["volume_percent", "dice", "mean_change", "axis_0"]], expected)
    assert table.summary.startswith("Of 2 labels, 1 changed much.")


def test_bad_pairs_are_refused_or_doubted():
    mask = labels(MASK, labels=[Label(1, "liver")])
    with pytest.raises(ValueError, match="only their last three axes may differ"):
        ni.measure_change(mask, labels(np.stack([MASK, MASK])))
    with pytest.raises(ValueError, match="after is an image"):
        ni.measure_change(mask, ni.Volume(MASK, mask.affine))
    with pytest.raises(TypeError, match="give two Volumes"):
        ni.measure_change(mask, mask, images=mask)
    with pytest.warns(UserWarning, match="other names for liver"):
        ni.measure_change(mask, labels(MASK, labels=[Label(1, "spleen")]))


def test_a_crop_cuts_and_a_resample_does_not():
    mask = labels([[[1, 1, 2, 2, 3, 3, 4, 4]]])
    plan = plan_crop(mask, box=((0, 1), (0, 1), (3, 6)))
    table = change_of(plan, plan.run())
    assert table.marks == ("lost", "cut", "", "lost") and list(table.frame) == COLUMNS + VOLUMES
    assert "label 2 (cut, volume -50.0%, Dice 0.67)" in table.summary
    plan = plan_resample(labels(MASK), spacing=2.5, straighten=True)
    assert "cut" not in change_of(plan, plan.run()).marks


def _bend(points, sign=1):
    """A shift along z that grows with x, so that its inverse is known."""
    return points + sign * np.outer(4 + 6 * np.sin(points[:, 0] / 12), (0, 0, 1))


@pytest.mark.parametrize("kind", ["matrix", "function", "grid"])
def test_a_warp_cuts_what_it_takes_outside(kind):
    # Each label is a block, with a speck of itself somewhere else.
    rng = np.random.default_rng(5)
    data = np.arange(1, 121).reshape(4, 5, 6).repeat(8, 0).repeat(7, 1).repeat(6, 2)
    data.flat[rng.choice(data.size, 120, replace=False)] = np.arange(1, 121)
    mask = labels(data)
    to_index = np.linalg.inv(mask.affine)
    world = map_points(mask.affine, np.argwhere(data))
    if kind == "matrix":
        transform = ni.make_transform(mask, rotate=(0, 10, 20), scale=1.1)
        pushed = map_points(np.linalg.inv(transform.matrix), world)
    else:
        transform, pushed = _bend, _bend(world, -1)
    if kind == "grid":
        read = map_points(to_index, _bend(world)).reshape(*data.shape, 3)
        transform = ((2 * read + 1) / data.shape - 1)[..., ::-1]
    plan = plan_warp(mask, transform)
    table = change_of(plan, plan.run())
    assert list(table.frame) == ["label", "name", "volume_percent", *VOLUMES]
    sides = np.array(data.shape)
    beyond = (np.abs(map_points(to_index, pushed) - (sides - 1) / 2) - sides / 2).max(axis=1)
    furthest = np.array([beyond[data.ravel() == label].max() for label in range(1, 121)])
    is_cut = np.isin(table.marks, ["cut", "lost"])
    surely = 0.002 if kind == "matrix" else 0.6
    assert is_cut[furthest > surely].all() and not is_cut[furthest <= 0].any()
    assert is_cut.any() and (furthest <= 0).any()


def test_a_follow_up_compares_no_places_and_names_the_labels_whose_change_is_in_doubt():
    first, second = np.zeros((6, 7, 9), np.uint8), np.zeros((5, 8, 7), np.uint8)
    first[1:3, 1:3, 1:3], second[1:4, 1:3, 1:3] = 1, 1
    elsewhere = np.diag([-1.0, 1, 2, 1]) + 200 * np.eye(4, k=3)
    before, after = ni.Volume(first, np.eye(4), "labels"), ni.Volume(second, elsewhere, "labels")
    images = ni.Volume(40.0 * first, np.eye(4)), ni.Volume(55.0 * second, elsewhere)
    frame = ni.measure_change(before, after, images=images, follow_up=True)
    assert {"dice", "shift_mm"}.isdisjoint(frame)
    assert frame.loc[0, ["volume_percent", "mean_change"]].tolist() == pytest.approx([200, 15])

    first[4, 4, 4], second[4, 4, 4], first[4, 5, 6] = 2, 2, 3
    with pytest.warns(UserWarning) as caught:
        ni.measure_change(before, after, follow_up=True)
    assert [str(one.message) for one in caught] == [
        "These labels reach the edge of a scan, so their change may be that of the field of view: label 2.",
        "These labels are in only one of the masks: label 3.",
    ]
