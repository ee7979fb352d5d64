"""The label table, against SimpleITK, voxel-by-voxel sums and hand-worked values."""

import tracemalloc

import dask.array as da
import ml_dtypes
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import distance_transform_edt

import napari_interp as ni
from napari_interp._measure import runs
from napari_interp._measure.inside import point_inside
from napari_interp._measure.table import label_table
from napari_interp._spatial.description import Label
from napari_interp._spatial.geometry import map_points, per_axis
from tests.kernels.inputs import LAYOUTS, close, laid_out, noise, same, tilted
from tests.kernels.stores import Recording

SIZES = ["voxels", "volume_ml", "x", "y", "z"]
VALUES = ["mean", "std", "min", "max"]
MASK = np.random.default_rng(1).integers(0, 6, (5, 6, 6), np.uint8).repeat(2, 0).repeat(2, 1).repeat(3, 2)
CT = noise(*MASK.shape, dtype=np.int16)
AFFINE = tilted(1, shear=0.3)


@pytest.fixture
def small_pieces(monkeypatch):
    """Several blocks of several pieces, which cut through rows too."""
    monkeypatch.setattr(runs, "_BLOCK_VOXELS", 500)
    monkeypatch.setattr(runs, "_PIECE_VOXELS", 15)


def labels(data=MASK, affine=AFFINE, **description):
    return ni.Volume(data, affine, "labels", description=description)


def statistics(values):
    values = np.asarray(values, float)
    return [values.mean(), values.std(), values.min(), values.max()]


def by_voxel(mask, image, affine=AFFINE):
    rows = []
    for value in np.unique(mask[mask != 0]):
        index = np.argwhere(mask == value)
        centroid = affine[:3] @ [*index.mean(axis=0), 1]
        volume = len(index) * abs(np.linalg.det(affine)) / 1000
        rows.append([len(index), volume, *centroid, *statistics(image[mask == value])])
    return rows


def test_it_agrees_with_simpleitk(tmp_path):
    mask, image = labels(affine=tilted(1)), ni.Volume(CT, tilted(1))
    ni.write(mask, tmp_path / "mask.mha")
    ni.write(image, tmp_path / "ct.mha")
    shapes, values = sitk.LabelShapeStatisticsImageFilter(), sitk.LabelStatisticsImageFilter()
    shapes.Execute(sitk.ReadImage(tmp_path / "mask.mha"))
    values.Execute(sitk.ReadImage(tmp_path / "ct.mha"), sitk.ReadImage(tmp_path / "mask.mha"))
    table = ni.measure(mask, image)
    assert list(table) == ["label", "name", *SIZES, *VALUES]
    assert list(ni.measure(mask)) == ["label", "name", *SIZES]
    assert tuple(table.label) == shapes.GetLabels()
    for row in table.itertuples():
        label, count = row.label, shapes.GetNumberOfPixels(row.label)
        assert row.voxels == count
        close(row.volume_ml, shapes.GetPhysicalSize(label) / 1000, 1e-9)
        close([-row.x, -row.y, row.z], shapes.GetCentroid(label), 1e-9)
        # ITK divides by n - 1.
        sigma = values.GetSigma(label) * np.sqrt((count - 1) / count)
        expected = values.GetMean(label), sigma, values.GetMinimum(label), values.GetMaximum(label)
        close([row.mean, row.std, row.min, row.max], expected, 1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sheared_grid_in_any_layout(layout, small_pieces):
    mask, image = labels(laid_out(MASK.astype(np.int16), layout)), ni.Volume(laid_out(CT, layout), AFFINE)
    close(ni.measure(mask, image)[SIZES + VALUES], by_voxel(MASK, CT), 1e-10)


def test_mapped_and_turned_arrays(tmp_path):
    np.save(tmp_path / "mask.npy", np.asfortranarray(MASK))
    mask = ni.reorient(labels(np.load(tmp_path / "mask.npy", mmap_mode="r")), "SLA")
    image = ni.reorient(ni.Volume(CT, AFFINE), "PRI")
    close(ni.measure(mask, image)[SIZES + VALUES], by_voxel(MASK, CT), 1e-10)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (np.int64, [-(2**62), -3, 2**62, 2**62 + 1]),
        (np.uint64, [70_000, 2**64 - 2, 2**64 - 1]),
        (np.int8, [-128, 127]),
        (bool, [1]),
        (np.float32, [-2, 2**30]),
        (ml_dtypes.bfloat16, [3, 256]),
    ],
)
def test_labels_of_any_type_and_size_stay_exact(dtype, values):
    mask = labels(np.array([[[0, *values, values[-1]]]], dtype))
    table = ni.measure(mask, ni.Volume(np.ones(mask.shape, dtype), AFFINE))
    assert table.label.tolist() == values and table.label.dtype.kind in "iu"
    assert table.voxels.tolist() == [1] * (len(values) - 1) + [2]
    assert table["mean"].tolist() == [1] * len(values)
    change = ni.measure_change(mask, mask)
    assert change.label.tolist() == values and change.dice.tolist() == [1] * len(values)


def test_a_large_mean_does_not_cancel_the_deviation(small_pieces):
    table = ni.measure(labels(), ni.Volume(CT / 1024 + 2.0**30, AFFINE))
    np.testing.assert_allclose(table["std"], [CT[label == MASK].std() / 1024 for label in range(1, 6)], 1e-5)


def test_padding_and_nan_are_left_out():
    mask = labels([[[1, 1, 1, 1, 1, 2, 2, 3]]], labels=[{"value": 1, "name": "liver"}])
    data = [[[10, np.nan, -2000, 30, np.inf, -2000, np.nan, 5]]]
    table = label_table(mask, ni.Volume(data, AFFINE, description={"padding": -2000}))
    close(table.frame[VALUES], [[20, 10, 10, 30], [np.nan] * 4, [5, 0, 5, 5]])
    assert table.frame.voxels.tolist() == [5, 2, 1]
    assert "left out of the intensities of liver." in table.notes[0]
    assert "no intensities for label 2:" in table.notes[1]


@pytest.mark.parametrize("frame", [np.eye(4), AFFINE])
def test_a_coarse_dose_counts_by_its_overlap_with_the_label(frame):
    # The structure spans 7.5 to 11.5 mm, of which 2.5 mm get 18 Gy and 1.5 mm get 22.
    dose = ni.Volume(np.tile(10.0 + 4 * np.arange(6), (3, 2, 1)), frame @ per_axis(4))
    mask = labels(np.tile((np.arange(20) >= 8) & (np.arange(20) <= 11), (5, 4, 1)), frame)
    close(ni.measure(mask, dose)[VALUES], [statistics([18] * 5 + [22] * 3)], 1e-10)
    finer = ni.Volume(np.tile(10.0 + np.arange(20), (5, 4, 1)), frame)
    close(ni.measure_change(mask, mask, images=(dose, ni.reorient(finer, "ILA"))).mean_change, [0], 1e-10)


def test_each_grid_may_be_the_finer_on_some_axis(small_pieces):
    # In halves of the mask's voxels, the image's are 1, 3 and 5 long, and start at 1, 3 and -2.
    data, inner = noise(9, 4, 5), MASK[:6, :8, :10]
    data[4, 2, 2] = np.nan
    image = ni.Volume(data, AFFINE @ per_axis((0.5, 1.5, 2.5), (0.25, 1.75, -0.25)))
    values = np.kron(data, np.ones((1, 3, 5)))[:, :, 2:22]
    under = np.kron(inner, np.ones((2, 2, 2)))[1:10, 3:15] * ~np.isnan(values)
    with pytest.warns(UserWarning) as caught:
        table = ni.measure(labels(inner), ni.reorient(image, "PSR"))
    assert "label 1, label 2, label 3 and 2 more lies outside the image" in str(caught[0].message)
    assert caught[0].filename == __file__
    close(table[VALUES], [statistics(values[under == n]) for n in range(1, 6)], 1e-9)
    close(table[SIZES], np.array(by_voxel(inner, inner))[:, :5], 1e-9)


@pytest.mark.parametrize("spacing", [4, 0.6, (0.7, 1.1, 5)])
def test_an_oblique_image_counts_by_its_overlap_too(spacing):
    inner = np.pad(MASK[:4, :4, :6], 1)
    inner[0, 0, 0] = 9
    affine = tilted(4) @ per_axis(spacing)
    affine[:3, 3] = map_points(AFFINE, (2.5, 2.5, 3.5)) - affine[:3, :3] @ (20, 20, 20)
    # The image ends within the mask, and a fill of 0 would show beside its values.
    data = 50 + noise(41, 41, 21)
    index = (np.argwhere(np.kron(inner, np.ones((24, 24, 24), bool))) + 0.5) / 24 - 0.5
    under = inner[tuple(np.rint(index).astype(int).T)]
    voxel = np.rint(map_points(np.linalg.inv(affine) @ AFFINE, index)).astype(int)
    under, values = under[voxel[:, 2] <= 20], data[tuple(voxel[voxel[:, 2] <= 20].T)]
    table = label_table(labels(inner), ni.Volume(data, affine)).frame.dropna()
    assert table.label.tolist() == np.unique(under).tolist()
    expected = np.array([statistics(values[under == n]) for n in table.label])
    np.testing.assert_allclose(table[["mean", "std"]], expected[:, :2], rtol=0, atol=0.005)
    assert (table["min"] >= data.min()).all()
    turned = label_table(ni.reorient(labels(inner), "LIA"), ni.Volume(da.from_array(data, 9), affine))
    close(turned.frame.dropna()[VALUES], table[VALUES], 1e-9)


def test_no_oblique_voxel_within_a_large_label_is_missed_and_none_outside_counts():
    mask, affine = labels(np.ones((30, 34, 36), bool), per_axis(1)), tilted(4) @ per_axis(0.8)
    affine[:3, 3] = (15, 17, 18) - affine[:3, :3] @ (30, 30, 30)
    centres = map_points(affine, np.moveaxis(np.indices((60, 60, 60)), 0, -1))
    depth = (np.array(mask.shape) / 2 - np.abs(centres - (14.5, 16.5, 17.5))).min(axis=-1)
    for hot in np.random.default_rng(0).choice(np.argwhere(depth > 2), 4):
        data = np.where(depth < -1.5, -1, 0)
        data[tuple(hot)] = 7
        assert label_table(mask, ni.Volume(data, affine)).frame[["min", "max"]].to_numpy().tolist() == [
            [0, 7]
        ]


def test_a_headers_rounding_lets_no_neighbour_in():
    mask = labels([[[1, 1]]], AFFINE @ per_axis(1, (0, 0.004, 1.004)))
    close(ni.measure(mask, ni.Volume([[[0, 10, 20, 900], [900] * 4]], AFFINE))[VALUES], [[15, 5, 10, 20]])


def test_a_microscopic_image_within_one_voxel_of_the_mask():
    image = ni.Volume(CT, AFFINE @ per_axis(1e-4, (3, 4, 5)))
    table = label_table(labels(MASK + 1), image).frame.dropna()
    assert table.label.tolist() == [MASK[3, 4, 5] + 1]
    close(table[VALUES], [statistics(CT)], 1e-6)


@pytest.mark.parametrize("order", ["RAS", "ILP"])
def test_a_voxel_on_a_face_of_the_mask_counts_half(order):
    mask = ni.reorient(labels([[[0, 1, 1, 0]]], per_axis(1, (0, 0, 0.5))), order)
    table = ni.measure(mask, ni.Volume([[[0, 10, 20, 70, 0]]], np.eye(4)))
    close(table["mean"], [(10 / 2 + 20 + 70 / 2) / 2])


def test_an_empty_mask_and_no_overlap_get_a_plain_message():
    with pytest.warns(UserWarning, match="The mask is empty"):
        table = ni.measure(labels(MASK * 0), ni.Volume(CT, AFFINE))
    assert table.empty and list(table) == ["label", "name", *SIZES, *VALUES]
    with pytest.warns(UserWarning, match="No label overlaps the image"):
        table = ni.measure(labels(), ni.Volume(CT, per_axis(1, 900) @ AFFINE))
    assert len(table) == 5 and table[VALUES].isna().all(axis=None)


def test_overlapping_labels_can_share_a_value():
    names = [Label(1, "liver", "#aa0000", 0), Label(1, "tumour", "#00bb00", 1), Label(9, "unused", None, 1)]
    mask = labels([[[[1, 1, 1, 2]]], [[[0, 1, 0, 0]]]], labels=names)
    table = label_table(mask, ni.Volume([[[3, 9, 6, 1]]], AFFINE))
    assert list(table.frame) == ["label", "name", *SIZES, *VALUES]
    assert table.labels == (names[0], Label(2, layer=0), names[1])
    expected = [[1, "liver", 3, 6], [2, "", 1, 1], [1, "tumour", 1, 9]]
    assert table.frame[["label", "name", "voxels", "mean"]].to_numpy().tolist() == expected
    close(point_inside(mask, table.labels[2]), map_points(AFFINE, (0, 0, 1)))


def test_a_series_has_a_row_for_each_volume():
    time = {"axes": [{"kind": "time"}]}
    series = ni.Volume([[[[1, 2]]], [[[30, 40]]]], AFFINE, description=time)
    moving = labels([[[[7, 0]]], [[[0, 7]]]], labels=[{"value": 7, "name": "heart"}], **time)
    for mask, image, means in [
        (labels([[[7, 7]]]), series, [1.5, 35]),
        (moving, series, [1, 40]),
        (moving, ni.Volume([[[[5, 6]]]], AFFINE), [5, 6]),
    ]:
        table = ni.measure(mask, image)
        assert list(table)[-2:] == ["max", "time"]
        assert table[["time", "mean"]].to_numpy().T.tolist() == [[0, 1], means]
    assert table.name.tolist() == ["heart"] * 2
    with pytest.raises(ValueError, match=r"leading axes are \(2,\) but the image's are \(3,\)"):
        ni.measure(moving, ni.Volume(np.zeros((3, 1, 1, 2)), AFFINE))


def test_lazy_volumes_are_read_in_whole_chunks_and_only_under_labels(small_pieces):
    data = MASK.copy()
    data[4:] = 0
    mask, image = Recording(data), Recording(CT)
    close(ni.measure(labels(mask), ni.Volume(image, AFFINE))[SIZES + VALUES], by_voxel(data, CT), 1e-10)
    assert max(map(np.prod, mask.reads)) <= 500 and sum(map(np.prod, image.reads)) == CT[:4].size
    turned = ni.reorient(labels(da.from_array(MASK, 5)), "SLA")
    close(ni.measure(turned, ni.Volume(CT, AFFINE))[SIZES + VALUES], by_voxel(MASK, CT), 1e-10)


def test_memory_does_not_grow_with_the_volume():
    shape = (200, 500, 500)
    mask, image = (da.full(shape, 3, dtype=dtype, chunks=100) for dtype in (np.uint8, np.int16))
    tracemalloc.start()
    try:
        table = ni.measure(labels(mask), ni.Volume(image, AFFINE))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert table.voxels[0] == np.prod(shape) and peak < image.nbytes / 2


def test_progress_grows_and_can_cancel(small_pieces):
    shares = []
    label_table(labels(), ni.Volume(CT, AFFINE), shares.append)
    assert shares == sorted(shares) and shares[-1] == 1
    with pytest.raises(ZeroDivisionError):
        label_table(labels(), None, lambda share: 1 / 0)


@pytest.mark.parametrize(
    ("mask", "error", "message"),
    [
        (MASK, TypeError, "labels is a ndarray; give a Volume"),
        (ni.Volume(CT, AFFINE), ValueError, "labels is an image"),
        (labels(noise(20, 50, 50) * 500 // 1), ValueError, "looks like an image"),
        (labels([[[1, 1.5]]]), ValueError, "holds 1.5, but labels are whole"),
        (labels([[[1, np.nan]]]), ValueError, "holds nan"),
        (labels(np.arange(101_000).repeat(2).reshape(2, 101, 1000)), ValueError, "over 100000 labels"),
    ],
)
def test_what_is_no_mask_is_refused(mask, error, message):
    with pytest.raises(error, match=message):
        ni.measure(mask)


@pytest.mark.parametrize("shape", ["ring", "lobes and a speck", "sheet", "ball"])
def test_a_point_inside_is_deep_in_its_label(shape):
    z, y, x = np.ogrid[-10:11, -30:31, -70:71]
    inside = {
        "ring": np.hypot(np.hypot(y, x) - 24, z) < 4,
        "lobes and a speck": (z**2 + y**2 + (np.abs(x) - 55) ** 2 < 64) | (z**2 + y**2 + x**2 == 0),
        "sheet": (x == y**2 // 16) & (np.abs(z) < 5),
        "ball": z**2 + y**2 + x**2 < 81,
    }[shape]
    mask = labels(np.where(inside, 4, 9), tilted(3))
    index = map_points(np.linalg.inv(mask.affine), point_inside(ni.reorient(mask, "ASL"), Label(4)))
    close(index, np.rint(index), 1e-9)
    voxel = tuple(np.rint(index).astype(int))
    depth = distance_transform_edt(inside, sampling=mask.spacing)
    assert depth[voxel] > 0.5 * depth.max()
    if shape == "ball":
        same(voxel, (10, 30, 70))
    with pytest.raises(ValueError, match="label 5 has no voxel"):
        point_inside(mask, Label(5))
