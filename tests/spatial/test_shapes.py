"""Shape-based interpolation of labels, against a slow version on SciPy's distances, and true shapes."""

import itertools
from typing import get_args

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from napari_interp._core.arrays import whole
from napari_interp._explain.probe.line import profile
from napari_interp._explain.probe.text import sum_text
from napari_interp._kernels.edges import NUMPY_PADDINGS, PaddingMode
from napari_interp._spatial.resizing import plan_resample, plan_resize
from tests.kernels.inputs import LAYOUTS, laid_out, tilted

pytestmark = pytest.mark.filterwarnings("ignore:These labels are too small")
BACKENDS = ("numpy", "compiled")
PAD = 14


def blobs(shape=(9, 14, 23), count=5, seed=0):
    scores = np.random.default_rng(seed).normal(size=(count, *shape))
    return ndimage.gaussian_filter(scores, (0, 0.8, 1.6, 1.6)).argmax(axis=0).astype(np.uint8)


def mask(data, spacing=(2.5, 1, 1.5)):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    affine = np.eye(4)
    affine[:3] = np.column_stack([turn * spacing, (4, -7, 30)])
    return ni.Volume(data, affine, "labels")


def mitchell(distance, b, c=0.75):
    x = np.abs(distance)
    near = (12 - 9 * b - 6 * c) * x**3 + (-18 + 12 * b + 6 * c) * x**2 + 6 - 2 * b
    far = (-b - 6 * c) * x**3 + (6 * b + 30 * c) * x**2 - (12 * b + 48 * c) * x + 8 * b + 24 * c
    return np.where(x < 1, near, far) / 6


def slowly(data, spacing, positions, padding):
    """Label each of (n, 3) positions, one at a time, as the manual describes."""
    padded, steps = np.pad(data, PAD, padding), np.divide(spacing, min(spacing))
    clip = np.sqrt(round((6 * steps.max() + 2.4) ** 2)) / 6
    fields = {}
    for label in np.unique(padded):
        inside, outside = (
            ndimage.distance_transform_edt(side, steps) for side in (padded == label, padded != label)
        )
        squares = (6 * np.where(inside, inside, -outside).clip(-clip, clip)) ** 2
        sides, squares = np.where(inside, 1, -1), squares.round()
        deepened = squares
        for axis in np.flatnonzero(steps >= 2**0.5):
            lesser = np.minimum(np.roll(squares, 1, axis), np.roll(squares, -1, axis))
            agree = np.roll(sides, 1, axis) == np.roll(sides, -1, axis)
            deepened = np.maximum(deepened, lesser // 3 * (agree & (lesser >= (6 * steps[axis]) ** 2)))
        fields[label] = sides * (np.sqrt(deepened) / 6 - 0.5)
    found = []
    for position in positions + PAD:
        near = [[v for v in range(int(at) - 1, int(at) + 3) if abs(v - at) < 2] for at in position]
        corners = [[v for v in line if abs(v - at) < 1] for line, at in zip(near, position)]
        rivals = np.unique(padded[np.ix_(*corners)])
        if len(rivals) > 1:
            rivals = np.unique(padded[np.ix_(*near)])
        weights = [mitchell(line - at, (0.8 / s - 0.6) / s) for line, at, s in zip(near, position, steps)]
        depths = [np.einsum("ijk,i,j,k", fields[label][np.ix_(*near)], *weights) for label in rivals]
        found.append(rivals[np.argmax(np.round(depths, 6))])
    return found


def positions_of(result, source):
    index = np.indices(result.shape).reshape(3, -1).T
    matrix = np.linalg.inv(source.affine) @ result.affine
    return (index @ matrix[:3, :3].T + matrix[:3, 3]).round(9)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 1, 1.5), (0.5, 3, 0.5), (1, 1, 3)])
def test_a_resize_equals_the_slow_version(spacing):
    source = mask(blobs((6, 7, 17)), spacing)
    results = [ni.resize(source, size=(9, 13, 11), backend=backend) for backend in BACKENDS]
    positions = positions_of(results[0], source).clip(0, np.subtract(source.shape, 1))
    expected = slowly(source.data, spacing, positions, "edge")
    for result in results:
        assert result.data.ravel().tolist() == expected


@pytest.mark.parametrize("edge", ["zeros", "mirror", "circular"])
def test_a_warp_equals_the_slow_version_on_a_padded_mask(edge):
    source = mask(blobs((6, 7, 17)))
    index = np.random.default_rng(1).uniform(-3, np.add(source.shape, 2), (900, 3))
    grid = ((2 * index + 1) / source.shape - 1)[None, None, :, ::-1]
    expected = slowly(source.data, source.spacing, index, NUMPY_PADDINGS[edge])
    for backend in BACKENDS:
        assert ni.warp(source, grid, padding_mode=edge, backend=backend).data.ravel().tolist() == expected


@pytest.mark.parametrize("edge", get_args(PaddingMode))
def test_back_ends_and_chunks_agree_under_every_edge_rule(edge):
    source = mask(blobs() + 1)
    lazy = ni.Volume(da.from_array(source.data, 7), source.affine, "labels")
    move = ni.make_transform(source, rotate=(10, -20, 30), scale=0.7)
    for call in (
        lambda volume, **options: ni.warp(volume, move, **options),
        lambda volume, **options: ni.resample(volume, spacing=(1.7, 3, 0.9), **options),
    ):
        expected = call(source, padding_mode=edge, fill=9, backend="numpy").data
        assert np.array_equal(call(source, padding_mode=edge, fill=9).data, expected)
        assert np.array_equal(call(lazy, padding_mode=edge, fill=9).data.compute(), expected)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("spacing", [(1, 1, 1), (5, 0.7, 0.7), (1, 40, 40), (1, 3, 9)])
def test_a_voxel_keeps_its_label_at_its_own_centre(spacing, backend):
    noise = np.random.default_rng(0).integers(0, 3, (6, 9, 12))
    sparse = np.where(np.random.default_rng(1).random(noise.shape) < 0.05, noise, 1)
    for data in (noise, sparse, sparse.repeat(6, axis=0), sparse.repeat(6, axis=2)):
        size = [2 * n - 1 for n in data.shape]
        finer = ni.resize(mask(data, spacing), size=size, align_corners=True, backend=backend)
        assert np.array_equal(finer.data[::2, ::2, ::2], data)


@pytest.mark.parametrize("spacing", [0.5, (1.25, 0.5, 0.75), (5, 2, 3), 1.3])
def test_the_order_and_direction_of_the_axes_play_no_part(spacing):
    source = mask(blobs((8, 14, 22)))
    target = ni.resample(source, spacing=spacing)
    for order, flips in zip(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)):
        letters = [("RL", "AP", "SI")[axis][flip < 0] for axis, flip in zip(order, flips)]
        turned = ni.reorient(source, "".join(letters))
        assert np.array_equal(ni.resample_like(turned, target).data, target.data)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", ">u2", "i4", "u8", "f2", "f4", "f8"])
def test_every_type_and_layout_gives_the_same_labels(dtype):
    data = blobs((5, 9, 40), count=2 if dtype == "?" else 5)
    expected = ni.resize(mask(data), scale=1.5, backend="numpy").data
    for layout in LAYOUTS:
        found = ni.resize(mask(laid_out(data.astype(dtype), layout)), scale=1.5).data
        assert found.dtype == np.dtype(dtype).newbyteorder("=") and np.array_equal(found, expected)


def test_a_series_is_resized_volume_by_volume_and_gains_no_label():
    values = np.array([0, -3, 7, 2**40 + 1, 2**62 + 1])
    series = values[np.stack([blobs(seed=seed) for seed in range(3)])]
    together = ni.resize(mask(series), scale=1.4).data
    assert set(np.unique(together)) == set(values)
    assert np.array_equal(together, [ni.resize(mask(one), scale=1.4).data for one in series])


def test_minus_zero_is_the_background():
    data = blobs().astype(np.float32)
    signed = np.where((data == 0) & (np.arange(23) % 2 == 0), np.float32(-0.0), data)
    assert np.array_equal(*(ni.resize(mask(one), scale=1.4).data for one in (data, signed)))


def ellipsoid(grid):
    world = np.indices(grid.shape).T @ grid.affine[:3, :3].T + grid.affine[:3, 3]
    centre = grid.affine[:3] @ (*np.subtract(grid.shape, 1) / 2, 1) + (0.3, -0.4, 0.2)
    return (np.linalg.norm((world - centre) / (17, 11, 14), axis=-1) < 1).T


@pytest.mark.parametrize(("spacing", "most", "change"), [((3, 3, 3), 0.65, 0.015), ((5, 1, 1), 0.5, 0.03)])
def test_a_smooth_shape_comes_back_far_closer_than_by_nearest(spacing, most, change):
    """Across thick slices its two ends taper, which costs more volume."""
    grid = mask(np.zeros(np.floor_divide(45, spacing), bool), spacing)
    coarse = ni.Volume(ellipsoid(grid), grid.affine, "labels")
    by_shape, by_nearest = (
        ni.resample(coarse, spacing=1, interpolation=name) for name in ("auto", "nearest")
    )
    truth = ellipsoid(by_shape)
    assert (by_shape.data != truth).sum() < most * (by_nearest.data != truth).sum()
    assert by_shape.data.sum() == pytest.approx(coarse.data.sum() * np.prod(spacing), rel=change)


@pytest.mark.parametrize("radius", [0.5, 1.5, 3, 8])
@pytest.mark.parametrize("orientation", ["RAS", "ASR", "SRA"])
def test_a_lesion_in_one_thick_slice_keeps_its_volume(radius, orientation):
    data = np.zeros((5, 21, 23), np.uint8)
    data[2] = np.hypot(*np.ogrid[-10:11, -11:12]) <= radius
    source = ni.reorient(ni.Volume(data, np.diag([5, 0.8, 0.8, 1]), "labels"), orientation)
    finer = ni.resize(source, scale=np.divide(source.spacing, 0.4).round())
    kept = finer.data.sum() / finer.data.size / data.mean()
    assert kept > (0.5 if radius < 1 else 0.8) and ni.resize(source, scale=2).data.any()


def test_grids_that_differ_by_a_files_rounding_are_copied():
    source = mask(np.random.default_rng(0).integers(0, 2, (6, 9, 12)), (9, 0.6, 0.6))
    rounded = ni.Volume(source.data, source.affine.astype(np.float32))
    grid = (2 * np.moveaxis(np.indices(source.shape), 0, -1) + 1) / source.shape - 1
    assert np.array_equal(ni.resample_like(source, rounded), source.data)
    assert np.array_equal(ni.warp(source, grid[..., ::-1].astype(np.float32)), source.data)


def test_an_axis_that_is_nearest_keeps_its_slices_apart():
    source = mask(blobs())
    found = ni.resize(source, scale=(2.5, 2, 2), interpolation=("nearest", "shape", "shape")).data
    slices = ni.resize(source, scale=(2.5, 1, 1), interpolation="nearest").data
    # Alone in its volume, and as fine as the finest axis, a slice has no neighbour to follow.
    alone = [ni.resize(mask(one[None], (1, 1, 1.5)), scale=(1, 2, 2)).data[0] for one in slices]
    assert np.array_equal(found, alone)


def test_a_label_that_is_lost_is_named_even_if_the_mask_is_enlarged():
    data = np.zeros((3, 3, 3), np.uint8)
    data[1, 1, 1] = 7
    with pytest.warns(UserWarning, match="are lost: 7"):
        assert not ni.resize(mask(data, (1, 1, 1)), size=4).data.any()


def test_auto_beside_vote_is_nearest():
    found, expected = (
        ni.resize(mask(blobs()), scale=1.7, interpolation=(first, "vote", "vote"))
        for first in ("auto", "nearest")
    )
    assert np.array_equal(found, expected)


def test_a_rounding_asks_for_nearest():
    source, options = mask(blobs()), {"scale": 1.7, "coordinates": "asymmetric", "rounding": "floor"}
    assert np.array_equal(ni.resize(source, **options), ni.resize(source, interpolation="nearest", **options))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("image", {"interpolation": "shape"}, "does not suit kind 'image'; read a mask as labels"),
        ("labels", {"interpolation": ("vote", "shape", "shape")}, "mix nearest with either shape or vote"),
        ("labels", {"antialias": True}, "antialias blends voxels, so it needs an image"),
    ],
)
def test_what_cannot_follow_shapes_is_refused(kind, options, message):
    with pytest.raises(ValueError, match=message):
        ni.resize(ni.Volume(blobs(), tilted(1), kind), scale=2, **options)


def test_the_probe_gives_each_rivals_depth():
    # A flat face lies halfway between voxels 2 and 3, which are 2 mm apart. Output 5 reads at 2.25.
    step = mask(np.array([[[4, 4, 4, 7, 7, 7]]], np.uint8), (2, 2, 2))
    plan = plan_resize(step, scale=(1, 1, 2))
    explained = plan.job.explain((0, 0, 5))
    distances = np.array([1.8, 1, -1, -1.8])
    depth = distances @ mitchell(np.arange(1, 5) - 2.25, 0.2)
    assert explained.total == 4 and explained.depths == pytest.approx({4: depth, 7: -depth}, abs=0.01)
    assert f"deepest in label 4: {explained.depths[4]:+.3g} mm for 4, -" in sum_text(explained, 4, 64, None)
    line = profile(plan, (0, 0, 5), explained, 2)
    assert np.interp(2.5, line.curve_positions, line.curve) == pytest.approx(0, abs=1e-6)
    assert "all hold label 4" in sum_text(plan.job.explain((0, 0, 1)), 4, 64, None)


def test_the_probes_deepest_label_is_the_result():
    plan = plan_resample(mask(blobs((5, 6, 7))), spacing=(2.2, 1.6, 1.9))
    result = plan.compute(whole(plan.shape))
    for voxel in np.ndindex(plan.shape):
        depths = plan.job.explain(voxel).depths
        assert max(depths, key=depths.get) == result[voxel]
