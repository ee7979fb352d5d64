"""With no option named, an operation gives the right answer in the patient."""

import warnings

import dask.array as da
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import napari_interp as ni
from napari_interp._spatial.resizing import plan_resample_like
from napari_interp._spatial.warping import plan_warp

FLIPPED = np.array([[0, 0, -0.8, 12], [0, 1.2, 0, -30], [-3, 0, 0, 7], [0, 0, 0, 1]])


def turned(affine, degrees=(20, -15, 30)):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    return turn @ affine


def ct(affine=FLIPPED, shape=(6, 9, 11)):
    """Soft tissue up to every face, around one voxel of air."""
    data = np.random.default_rng(0).integers(100, 130, shape).astype("int16")
    data[tuple(np.array(shape) // 2)] = -1200
    return ni.Volume(data, affine)


def blank(shape, affine):
    return ni.Volume(np.zeros(shape, "uint8"), affine)


def lazily(volume, chunks=4):
    return ni.Volume(da.from_array(volume.data, chunks), volume.affine, description=volume.description)


def indices_in(source, target):
    matrix = np.linalg.inv(source.affine) @ target.affine
    return np.moveaxis(np.indices(target.shape[-3:]), 0, -1) @ matrix[:3, :3].T + matrix[:3, 3]


def is_within(source, target):
    index = indices_in(source, target)
    return ((index > -0.5) & (index < np.array(source.shape[-3:]) - 0.5)).all(axis=-1)


@pytest.mark.parametrize("shift", [1, -1])
def test_a_small_shift_leaves_the_end_slice_free_of_air(shift, each_backend):
    scan = ct()
    move = ni.make_transform(scan, shift=(0, 0, shift))
    end = -1 if shift > 0 else 0
    np.testing.assert_allclose(ni.warp(scan, move).data[end], scan.data[end])
    old = ni.warp(scan, move, padding_mode="zeros").data[end]
    np.testing.assert_allclose(old, scan.data[end] * 2 / 3 - 1200 / 3, rtol=1e-5)


def test_a_warp_equals_simpleitks_up_to_the_edge(each_backend):
    scan = ct(np.diag([3, 1.2, 0.8, 1]))
    pull = ni.make_transform(scan, rotate=(8, -5, 12), shift=(1, 0.4, -0.3))
    image = sitk.GetImageFromArray(scan.data.T.astype("float32"))
    image.SetSpacing(scan.spacing)
    transform = sitk.AffineTransform(pull.matrix[:3, :3].ravel().tolist(), pull.matrix[:3, 3].tolist())
    expected = sitk.GetArrayFromImage(sitk.Resample(image, transform, sitk.sitkLinear, -1200)).T
    np.testing.assert_allclose(ni.warp(scan, pull).data, expected, atol=1e-2)


def test_a_normalised_grid_and_a_comparison_keep_pytorchs_edge():
    row = ni.Volume(np.full((1, 1, 4), 100.0), np.eye(4))
    assert ni.warp(row, np.array([[[[0.875, 0, 0]]]])).data.item() == 75
    layers = ni.compare(
        ni.warp, row, ni.Affine(np.eye(4) + np.eye(4, k=3)[[3, 3, 0, 3]] / 4), view="precision"
    )
    assert layers["exact grid"].data.ravel().tolist() == [100, 100, 100, 75]


@pytest.mark.parametrize("interpolation", ["auto", "cubic", "spline"])
@pytest.mark.parametrize("spacing", [0.7, 4])
def test_resample_like_equals_the_resample_whose_grid_it_takes(spacing, interpolation):
    scan = ct(turned(FLIPPED))
    direct = ni.resample(scan, spacing=spacing, interpolation=interpolation)
    np.testing.assert_allclose(
        ni.resample_like(scan, direct, interpolation=interpolation).data, direct.data, atol=1e-3
    )


@pytest.mark.parametrize("spacing", [0.9, 2.5])
def test_straightening_gives_tissue_within_the_scan_and_air_outside(spacing):
    data = np.full((16, 19, 23), 117, "int16")
    data[8, 9, 11] = -1200
    scan = ni.Volume(data, turned(np.diag([-1, 1.2, 0.8, 1])))
    straight = ni.resample(scan, spacing=spacing, straighten=True)
    inside = is_within(scan, straight)
    is_far_from_the_air = np.linalg.norm(indices_in(scan, straight) - (8, 9, 11), axis=-1) > 7
    np.testing.assert_allclose(straight.data[inside & is_far_from_the_air], 117, rtol=1e-5)
    assert (straight.data[~inside] == -1200).all()


@pytest.mark.parametrize("load", [lambda volume: volume, lazily])
def test_probabilities_are_0_outside_their_patch(load):
    scan = ct()
    grid = ni.crop(scan, box=((1, 4), (2, 6), (3, 8)))
    patch = load(ni.Volume(np.linspace(0.6, 1, 60, dtype="float32").reshape(3, 4, 5), grid.affine))
    expected = np.zeros(scan.shape, "float32")
    expected[1:4, 2:6, 3:8] = patch.data
    np.testing.assert_allclose(ni.resample_like(patch, scan), expected, atol=1e-6)
    assert np.asarray(ni.crop(patch, size=9))[0, 0, 0] == 0


OUTSIDE = {
    "turned": lambda volume: ni.warp(volume, ni.make_transform(volume, rotate=(0, 0, 45))),
    "spline": lambda volume: ni.warp(
        volume, ni.make_transform(volume, rotate=(0, 0, 45)), interpolation="spline"
    ),
    "padded": lambda volume: ni.crop(volume, size=14),
    "straightened": lambda volume: ni.resample(volume, spacing=2.5, straighten=True),
    "filtered": lambda volume: ni.convolve(volume, [1, 0, 0], padding_mode="zeros"),
}


@pytest.mark.parametrize(
    "load", [lambda volume: volume, lazily, lambda volume: lazily(volume, (1, 6, 5, 11))]
)
@pytest.mark.parametrize("operation", OUTSIDE)
def test_each_channel_has_its_own_fill(operation, load):
    scan = ct(turned(FLIPPED))
    channels = [scan.data.astype("float32"), np.ones(scan.shape, "float32"), scan.data / np.float32(4)]
    result = np.asarray(OUTSIDE[operation](load(ni.Volume(np.stack(channels), scan.affine))))
    is_outside = result[1] == 0
    assert (
        is_outside.any() and (result[0, is_outside] == -1200).all() and (result[2, is_outside] == -300).all()
    )
    for together, alone in zip(result, channels):
        np.testing.assert_allclose(together, OUTSIDE[operation](ni.Volume(alone, scan.affine)), atol=1e-2)


@pytest.mark.parametrize("load", [lambda volume: volume, lazily])
def test_time_points_share_the_fill_of_their_channel(load):
    data = np.ones((2, 3, 2, 3, 4), "float32")
    data[0, 1, 0, 0, 0], data[1, 1, 0, 0, 0], data[1, 2, 1, 1, 1] = -5, -9, -2
    series = ni.Volume(data, FLIPPED, description={"axes": [{"kind": "time"}, {"kind": "channel"}]})
    assert np.asarray(ni.crop(load(series), size=6))[..., 0, 0, 0].tolist() == [[0, -9, -2]] * 2


def test_the_probe_and_a_preview_use_the_channels_own_fill():
    scan = ct()
    stacked = ni.Volume(np.stack([np.ones(scan.shape, "int16"), scan.data]), scan.affine)
    plan = plan_warp(stacked, ni.make_transform(scan, rotate=(0, 0, 45)))
    assert [plan.job.explain((channel, 0, 0, 0)).total for channel in (0, 1)] == [0, -1200]
    assert plan.compute((slice(1, 2), *[slice(0, 1)] * 3)).item() == -1200


@pytest.mark.parametrize("load", [lambda volume: volume, lazily])
def test_each_channel_is_normalised_by_itself(load):
    scan = ct()
    data = np.stack([scan.data, np.ones(scan.shape), scan.data[::-1] ** 2.0])
    stacked = load(ni.Volume(data, scan.affine))
    with pytest.warns(UserWarning, match="Nothing says whether"):
        result = np.asarray(ni.normalise(stacked))
    described = ni.Volume(stacked.data, scan.affine, description={"axes": [{"kind": "channel"}]})
    np.testing.assert_array_equal(ni.normalise(described), result)
    for channel in (0, 2):
        np.testing.assert_allclose(
            result[channel], (data[channel] - data[channel].mean()) / data[channel].std()
        )
    assert not result[1].any()
    together = (data - data.mean()) / data.std()
    np.testing.assert_allclose(ni.normalise(stacked, share_scale=True), together)
    series = load(ni.Volume(data, scan.affine, description={"axes": [{"kind": "time"}]}))
    np.testing.assert_allclose(ni.normalise(series), together)


def plane_at(index, axis=0, affine=None):
    data = np.zeros((21, 24, 27), "int16")
    np.moveaxis(data, axis, 0)[index] = 1000
    return ni.Volume(data, np.eye(4) if affine is None else affine)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("index", [9, 10, 11])
def test_a_thin_plane_keeps_its_mass_when_shrunk(index, axis):
    scan = plane_at(index, axis)
    coarse = ni.resample(scan, spacing=3)
    assert coarse.data.sum() * 27 == pytest.approx(scan.data.sum(), rel=1e-5)
    other_order = ni.reorient(coarse, "PSL")
    np.testing.assert_allclose(ni.resample_like(scan, other_order).data, other_order.data, atol=1e-3)


def test_a_named_interpolation_and_resize_stay_plain():
    scan = plane_at(9)
    assert not ni.resample(scan, spacing=3, interpolation="linear").data.any()
    assert not ni.resample(scan, spacing=3, antialias=False).data.any()
    assert not ni.resize(scan, size=(7, 8, 9)).data.any()


def test_only_the_axes_that_would_skip_voxels_are_antialiased():
    scan = ct(np.eye(4), (12, 9, 15))
    thinned = ni.resample(scan, spacing=(3, 1, 1), antialias=True)
    expected = ni.resample(thinned, spacing=(3, 1.5, 0.8), interpolation="linear")
    np.testing.assert_allclose(ni.resample(scan, spacing=(3, 1.5, 0.8)).data, expected.data, atol=1e-3)


def thick_slices(scan, degrees):
    """Slices 4 mm apart, turned about the scan's centre."""
    affine = turned(np.diag([4, 1, 1, 1.0]), degrees)
    shape = (3, 5, 6)
    affine[:3, 3] = (np.array(scan.shape) - 1) / 2 - affine[:3, :3] @ (np.array(shape) - 1) / 2
    return blank(shape, affine)


@pytest.mark.parametrize("index", [8, 9, 10, 11])
def test_a_thin_plane_survives_on_a_tilted_grid(index, each_backend):
    scan = plane_at(index)
    coarse = ni.resample_like(scan, thick_slices(scan, (0, 3, -2)))
    np.testing.assert_allclose(coarse.data.sum(axis=0) * 4, 1000, rtol=0.03)


def test_antialiasing_on_a_tilted_grid_averages_across_its_slices_alone():
    scan = ct(np.eye(4), (21, 24, 27))
    target = thick_slices(scan, (25, 40, -10))
    expected = np.zeros(target.shape)
    for offset in range(-3, 4):
        moved = blank(target.shape, target.affine @ (np.eye(4) + np.eye(4, k=3) * offset / 4))
        expected += (4 - abs(offset)) / 16 * ni.resample_like(scan, moved, interpolation="linear").data
    np.testing.assert_allclose(ni.resample_like(scan, target).data, expected, atol=1e-2)
    np.testing.assert_allclose(ni.resample_like(lazily(scan, 8), target), expected, atol=1e-2)
    assert plan_resample_like(scan, target).job.explain((1, 2, 3)).total == pytest.approx(expected[1, 2, 3])


def test_a_volume_is_an_array_of_its_voxels():
    scan = ct()
    assert np.asarray(scan) is scan.data
    assert not np.shares_memory(np.array(scan), scan.data)
    np.testing.assert_array_equal(
        np.asarray(lazily(scan), "float64"), scan.data.astype("float64"), strict=True
    )


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_volume_takes_a_tensor_with_a_gradient(dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.arange(24, dtype=getattr(torch, dtype)).reshape(2, 3, 4).requires_grad_()
    volume = ni.Volume(tensor, torch.eye(4, requires_grad=True))
    assert volume.data.dtype.name == dtype
    assert volume.data.ravel().tolist() == list(range(24))


def said_by(operation, *args, **keywords):
    with warnings.catch_warnings(record=True, action="always") as caught:
        np.asarray(operation(*args, **keywords))
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("load", [lambda volume: volume, lambda volume: lazily(volume, -1)])
def test_python_is_told_of_clipping(load):
    assert "clipped to 0 or 255" in said_by(ni.resample, load(ct()), spacing=1, dtype="uint8")[0]
    assert not said_by(ni.resample, load(ct()), spacing=1, dtype="int16")


def organs():
    data = np.zeros((9, 12, 15), "uint8")
    data[2:7, 2:9, 3:8], data[2:7, 2:9, 8:12], data[0, 0, 0] = 1, 5, 9
    return data


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_python_is_told_of_blending_what_looks_like_a_mask(dtype):
    image = ni.Volume(organs().astype(dtype), FLIPPED)
    (said,) = said_by(ni.resample, image, spacing=1)
    assert "looks like a mask" in said
    assert not said_by(ni.resample, image, spacing=1, interpolation="linear")


def test_python_is_told_of_labels_that_shrinking_loses():
    mask = ni.Volume(organs(), np.eye(4), "labels")
    (said,) = said_by(ni.resample, mask, spacing=(3, 1, 1))
    assert said.endswith("are lost: 9.")
    assert not said_by(ni.crop, mask, box=((2, 7), (2, 9), (3, 8)))
