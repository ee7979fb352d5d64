import itertools

import dask.array as da
import numpy as np
import pytest
from ml_dtypes import bfloat16
from scipy import ndimage

from napari_interp import Volume, crop, reorient, resample, resample_like
from napari_interp._spatial.cropping import plan_crop
from tests import references
from tests.kernels.inputs import close, noise, same, tilted
from tests.kernels.stores import Recording

SHAPE = (7, 12, 17)
PLAIN = np.diag([3, -0.8, 1.25, 1])


def scan(affine=PLAIN, dtype=np.int16, leading=()):
    return Volume(noise(*leading, *SHAPE, dtype=dtype), affine)


def mask(affine=PLAIN):
    labels = np.zeros(SHAPE, np.uint8)
    labels[2:4, 3:9, 5:7], labels[3, 4, 11], labels[6, 10:, :2] = 5, 5, 9
    return Volume(labels, affine, "labels")


def assert_is_box(result, source, box):
    """Its voxels are those of the box, and each lies where it lay."""
    same(result.data, source.data[(..., *box)])
    assert (result.data.dtype, result.kind) == (source.data.dtype, source.kind)
    close(references.world(result), references.world(source)[box], 1e-9)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("label", [None, 5, 9, (9, 5)])
def test_the_box_is_scipys_on_any_affine(seed, label):
    affine = tilted(seed, shear=0.2 * (seed % 2))
    labels = mask(affine.astype(np.float32))
    (box,) = ndimage.find_objects(np.int8(np.isin(labels.data, label) if label else labels.data > 0))
    for volume in (scan(affine), scan(affine, leading=(2,)), mask(affine)):
        assert_is_box(crop(volume, around=labels, label=label), volume, box)


@pytest.mark.parametrize(
    ("margin", "box"),
    [
        (2.5, np.s_[1:5, 0:12, 3:14]),
        (2.4, np.s_[1:5, 0:12, 3:14]),
        ((0, 0.8, 2.6), np.s_[2:4, 2:10, 2:15]),
        (1e300, np.s_[:, :, :]),
    ],
)
def test_a_margin_is_at_least_that_many_mm_and_stops_at_the_edge(margin, box):
    assert_is_box(crop(scan(), around=mask(), label=5, margin=margin), scan(), box)
    assert_is_box(crop(scan(), box=[(2, 4), (3, 9), (5, 12)], margin=margin), scan(), box)


def test_a_margin_holds_every_voxel_within_that_distance_on_a_sheared_grid():
    affine = np.eye(4)
    affine[1, 0] = 2
    volume = Volume(np.arange(11 * 31 * 11).reshape(11, 31, 11), affine)
    world = references.world(volume)
    near = np.linalg.norm(world - world[5, 15, 5], axis=-1) <= 3
    assert set(volume.data[near]) <= set(crop(volume, box=[(5, 6), (15, 16), (5, 6)], margin=3).data.flat)


@pytest.mark.parametrize("seed", range(6))
def test_a_mask_on_another_grid_against_the_corners_of_its_voxels(seed):
    volume = Volume(noise(40, 44, 48), np.diag([1.0, 0.9, 0.8, 1]))
    affine = tilted(seed, shear=0.1)
    affine[:3, 3] = (20, 20, 20) - affine[:3, :3] @ (2, 2, 2)
    labels = Volume(np.random.default_rng(seed).random((4, 5, 4)) < 0.2, affine, "labels")
    corners = np.argwhere(labels.data)[:, None] + list(itertools.product((-0.5, 0.5), repeat=3))
    index = references.index_of(corners.reshape(-1, 3) @ affine[:3, :3].T + affine[:3, 3], volume)
    box = tuple(slice(round(low), round(high) + 1) for low, high in zip(index.min(0), index.max(0)))
    assert_is_box(crop(volume, around=labels), volume, box)


def test_the_order_and_fineness_of_the_masks_axes_do_not_matter():
    for labels in (
        reorient(mask(), "SLA"),
        resample(mask(), spacing=(1.5, 0.4, 0.625), interpolation="nearest"),
    ):
        assert_is_box(crop(scan(), around=labels, label=5), scan(), np.s_[2:4, 3:9, 5:12])


def test_a_size_crops_and_pads_about_the_centre():
    volume = scan(tilted(2))
    padded = crop(volume, size=(10, 5, 21))
    lowest = volume.data.min()
    same(padded.data, np.pad(volume.data[:, 3:8], [(1, 2), (0, 0), (2, 2)], constant_values=lowest))
    close(references.world(padded)[1:8, :, 2:19], references.world(volume)[:, 3:8], 1e-9)
    assert crop(volume, size=30, fill=-7).data[0, 0, 0] == -7
    assert crop(Volume(volume.data, PLAIN, "labels"), size=30).data[0, 0, 0] == 0


@pytest.mark.parametrize("size", [(8, 13, 18), (9, 20, 17), (4, 5, 6)])
def test_going_to_a_size_and_back_leaves_every_voxel_in_its_place(size):
    close(crop(crop(scan(), size=size), size=SHAPE).affine, PLAIN, 1e-12)


def test_a_size_about_a_mask_is_centred_on_it():
    result = crop(scan(), around=mask(), label=9, size=(3, 4, 4), fill=0)
    same(result.data, np.pad(scan().data, 1)[6:9, 10:14, 0:4])


def test_a_size_that_cuts_off_part_of_the_region_warns_its_caller():
    with pytest.warns(UserWarning, match="2 x 6 x 7 voxels would hold") as caught:
        assert crop(scan(), around=mask(), label=5, size=3).shape == (3, 3, 3)
    assert caught[0].filename == __file__
    assert not plan_crop(scan(), around=mask(), label=5, size=(2, 6, 7)).alerts
    assert not plan_crop(scan(), size=3).alerts


@pytest.mark.parametrize("dtype", [bool, "u1", ">i2", "i8", "u8", "f2", bfloat16, "f8"])
def test_voxels_are_copied_bit_for_bit(dtype):
    bits = np.random.default_rng(0).integers(0, 2 if dtype is bool else 256, 60 * np.dtype(dtype).itemsize)
    data = bits.astype(np.uint8).view(dtype).reshape(3, 4, 5)
    result = crop(Volume(data, np.eye(4)), size=(5, 4, 3), fill=1).data
    assert result[1:4].astype(dtype).tobytes() == data[:, :, 1:4].tobytes()
    assert not np.shares_memory(crop(Volume(data, np.eye(4)), size=(3, 4, 5)).data, data)


@pytest.mark.parametrize("seed", range(4))
def test_resample_like_puts_a_prediction_back(seed):
    volume, labels = scan(tilted(seed)), mask(tilted(seed))
    for options in ({"margin": 2}, {"size": (9, 14, 20)}):
        back = resample_like(crop(labels, around=labels, label=5, **options), volume)
        same(back.data == 5, labels.data == 5)


def test_a_lazy_volume_stays_lazy_and_only_its_box_is_read():
    store = Recording(scan().data)
    result = crop(
        Volume(store, PLAIN), around=Volume(da.from_array(mask().data, 4), PLAIN, "labels"), label=5
    )
    assert store.reads == []
    same(result.data.compute(), scan().data[2:4, 3:9, 5:12])
    assert sum(map(np.prod, store.reads)) == result.data.size
    padded = crop(Volume(da.from_array(scan().data, 5), PLAIN), size=(9, 5, 30))
    same(padded.data.compute(), crop(scan(), size=(9, 5, 30)).data)


def test_a_lazy_mask_is_read_once_for_several_labels():
    store = Recording(mask().data)
    result = crop(scan(), around=Volume(store, PLAIN, "labels"), label=(5, 9))
    assert_is_box(result, scan(), np.s_[2:7, 3:12, 0:12])
    assert store.reads == [SHAPE]


def test_a_mask_that_overhangs_the_volume_is_cut_and_said_to_be():
    part = crop(scan(), box=[(0, 7), (0, 12), (0, 8)])
    plan = plan_crop(part, around=mask(), label=5)
    assert_is_box(plan.run(), part, np.s_[2:4, 3:9, 5:8])
    assert plan.alerts == ("Part of the mask lies outside the volume.",)


FAR = np.diag([3, -0.8, 1.25, 1]) + 500 * np.eye(4, k=3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "nothing to crop to"),
        ({"around": Volume(np.zeros(SHAPE, "u1"), PLAIN, "labels")}, ValueError, "the mask is empty"),
        ({"around": mask(), "label": 4}, ValueError, "no label 4; it holds 5, 9"),
        ({"around": mask(), "label": 5000}, ValueError, "no label 5000"),
        ({"around": mask(), "label": "liver"}, ValueError, "label is 'liver'"),
        ({"around": mask(), "label": 0}, ValueError, "the background"),
        ({"around": mask(), "label": (5, 4)}, ValueError, "no label 4"),
        ({"box": [(0, 7), (0, 3), (2, -1)]}, ValueError, "outside the volume"),
        ({"around": mask(FAR)}, ValueError, "the mask lies outside the volume"),
        ({"around": scan()}, ValueError, "around is an image"),
        ({"around": mask().data}, TypeError, "around is a ndarray"),
        ({"around": mask(), "box": [(0, 1)] * 3}, ValueError, "only one of them"),
        ({"around": mask(), "margin": -1}, ValueError, "cannot be negative"),
        ({"size": 4, "label": 5}, ValueError, "around is not given"),
        ({"size": 4, "margin": 5}, ValueError, "nothing to put it around"),
        ({"size": 0}, ValueError, "size is 0"),
        ({"size": 2**20}, MemoryError, "the limit"),
        ({"size": 20, "fill": 0.5}, ValueError, "result of int16 cannot hold"),
        ({"box": [(0, 7), (20, 30), (0, 5)]}, ValueError, "20 to 30 on axis 1, outside.* 0 to 12"),
        ({"box": [(-1, 7), (0, 3), (0, 5)]}, ValueError, "outside the volume"),
        ({"box": [(0, 7), (0, 3), (5, 5)]}, ValueError, "axis 2, so it is empty"),
        ({"box": [(0, 0, 0), (2, 3, 4)]}, ValueError, r"a \(start, stop\) pair"),
        ({"box": [(0, 1.5), (0, 3), (0, 5)]}, ValueError, "whole numbers"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        crop(scan(), **options)
