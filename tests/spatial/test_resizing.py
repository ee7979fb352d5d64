from contextlib import nullcontext

import numpy as np
import pytest

from napari_interp import Volume, reorient, resample, resample_like, resize
from tests import references
from tests.kernels.inputs import BACKENDS, close, noise, same, tilted
from tests.references import index_of, world

backends = pytest.mark.parametrize("backend", BACKENDS)


def line(values, spacing=1, kind="image"):
    return Volume(np.reshape(values, (1, 1, -1)), np.diag([1, 1, spacing, 1]), kind)


@pytest.mark.parametrize(
    ("length", "options", "values", "spacing", "origin"),
    [
        (4, {"size": (1, 1, 8)}, [0, 0.25, 0.75, 1.25, 1.75, 2.25, 2.75, 3], 1, -0.5),
        (4, {"size": (1, 1, 8), "align_corners": True}, np.linspace(0, 3, 8), 6 / 7, 0),
        (5, {"scale": (1, 1, 0.5)}, [0.5, 2.5], 4, 1),
        (5, {"size": (1, 1, 2)}, [0.75, 3.25], 5, 1.5),
        (3, {"scale": 1.3}, [0, 1, 2], 2, 0),
        (10, {"size": 1}, [4.5], 20, 9),
        (1, {"size": (1, 1, 2), "align_corners": True}, [0, 0], 1, -0.5),
    ],
)
def test_the_affine_follows_the_samples(length, options, values, spacing, origin):
    found = resize(line(np.arange(float(length)), 2), **options)
    close(found.data.ravel(), values)
    close(found.affine, np.diag([1, 1, spacing, 1]) + origin * np.outer(np.eye(4)[2], np.eye(4)[3]))


@pytest.mark.filterwarnings("ignore:These labels are too small")
@pytest.mark.parametrize("interpolation", ["auto", "vote"])
def test_labels_stay_on_their_image_and_gain_no_value(interpolation):
    for values, expected in (range(6), [1, 4]), ([0, 4], [0, 0, 4, 4]):
        found = resize(line(values, kind="labels"), size=(1, 1, len(expected)), interpolation=interpolation)
        assert found.data.ravel().tolist() == expected


def test_area_and_antialias_keep_what_linear_skips():
    spikes, size = line([900.0, 0, 0, 0, 900, 0]), (1, 1, 2)
    close(resize(spikes, size=size).data.ravel(), [0, 900])
    close(resize(spikes, size=size, interpolation="area").data.ravel(), [300, 300])
    close(resize(line([0.0, 10, 50]), size=size, interpolation="area").data.ravel(), [10 / 3, 110 / 3])
    close(resize(spikes, size=size, antialias=True).data.ravel(), [300, 300])


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("uint8", [0, 0, 0, 1, 2, 2, 255, 255, 0]),
        ("int16", [-32768, -3, 0, 1, 2, 2, 300, 32767, 0]),
        ("int32", [-(2**31), -3, 0, 1, 2, 2, 300, 2**31 - 1, 0]),
        ("uint64", [0, 0, 0, 1, 2, 2, 300, 2**64 - 1, 0]),
        ("bool", [0, 0, 0, 1, 1, 1, 1, 1, 0]),
    ],
)
@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
def test_integer_results_are_rounded_and_clipped(interpolation, dtype, expected):
    values = line(np.array([-np.inf, -2.6, 0.4, 0.6, 1.5, 2.5, 300, 1e30, np.nan], np.float32))
    with nullcontext() if dtype == "bool" else pytest.warns(UserWarning, match="clipped"):
        found = resize(values, scale=1, dtype=dtype, interpolation=interpolation)
    same(found.data.ravel(), np.array(expected, dtype))


def test_resample_covers_the_extent_about_the_same_centre():
    volume = Volume(noise(4, 5, 6), tilted(1) / np.append(np.linalg.norm(tilted(1)[:3, :3], axis=0), 1))
    found = resample(volume, spacing=(0.5, 2, 0.7), interpolation="linear")
    assert found.shape == (8, 3, 9)
    close(found.affine[:3, :3], volume.affine[:3, :3] * (0.5, 2, 0.7), 1e-12)
    close(world(found).mean(axis=(0, 1, 2)), world(volume).mean(axis=(0, 1, 2)), 1e-12)
    close(found.data, references.sample(volume.data, index_of(world(found), volume), padding_mode="border"))


def test_a_float32_spacing_costs_no_extra_slice():
    assert resample(line(np.zeros(10), np.float32(0.1)), spacing=(1, 1, 0.1)).shape == (1, 1, 10)


@pytest.mark.parametrize("seed", range(3))
def test_straighten_gives_patient_axes_and_loses_no_voxel(seed):
    volume = Volume(noise(4, 5, 6), tilted(seed, shear=0.3))
    found = resample(volume, spacing=1.5, straighten=True, interpolation="linear", padding_mode="zeros")
    close(np.sort(np.abs(found.affine[:3, :3]), axis=0), [[0] * 3, [0] * 3, [1.5] * 3])
    index = index_of(world(volume), found)
    assert ((index > -0.5) & (index < np.array(found.shape) - 0.5)).all()
    close(found.data, references.sample(volume.data, index_of(world(found), volume), fill=volume.data.min()))


@backends
@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
@pytest.mark.parametrize("parallel", [False, True])
def test_resample_like_against_simpleitk(parallel, interpolation, backend):
    import SimpleITK as sitk

    def image(volume):
        found = sitk.GetImageFromArray(volume.data.T)
        found.SetSpacing(volume.spacing)
        found.SetOrigin(volume.affine[:3, 3].tolist())
        found.SetDirection((volume.affine[:3, :3] / volume.spacing).ravel().tolist())
        return found

    volume = Volume(noise(9, 10, 11), tilted(1))
    affine = volume.affine @ np.diag([0.73, -1.1, 0.61, 1]) if parallel else tilted(2)
    affine[:3, 3] = world(volume)[4, 5, 5] - affine[:3, :3] @ (3.1, 3.3, 3.9)
    reference = Volume(noise(7, 8, 9), affine)
    kernel = sitk.sitkLinear if interpolation == "linear" else sitk.sitkNearestNeighbor
    expected = sitk.GetArrayFromImage(sitk.Resample(image(volume), image(reference), interpolator=kernel)).T
    found = resample_like(volume, reference, interpolation=interpolation, backend=backend)
    index = index_of(world(reference), volume)
    inside = ((index >= 0) & (index <= np.array(volume.shape) - 1)).all(axis=-1)
    assert inside.mean() > 0.5
    close(found.data[inside], expected[inside])
    same(found.affine, reference.affine)


@pytest.mark.parametrize(
    "options", [{"antialias": True}, {"interpolation": "area"}, {"interpolation": "linear"}]
)
def test_resample_like_a_reference_stored_in_another_order(options):
    volume = Volume(noise(8, 9, 10), tilted(3))
    small = resize(volume, size=(3, 4, 7), **options)
    for orientation in ("RAS", "IPL", "ALS"):
        found = resample_like(volume, reorient(small, orientation), padding_mode="border", **options)
        close(found.data, reorient(small, orientation).data)


@pytest.mark.parametrize("interpolation", ["linear", "nearest", "cubic", "area"])
def test_volumes_that_do_not_overlap_warn_and_give_the_fill(interpolation):
    volume = Volume(noise(3, 4, 5), np.eye(4))
    far = Volume(noise(4, 4, 4), np.eye(4) + 500 * np.eye(4, k=3))
    with pytest.warns(UserWarning, match="barely overlap"):
        found = resample_like(volume, far, interpolation=interpolation)
    close(found.data, np.full(far.shape, volume.data.min()))


def test_reorient_moves_no_voxel_and_agrees_with_nibabel():
    from nibabel import aff2axcodes

    volume = Volume(noise(2, 3, 4, 5), tilted(5, shear=0.1))
    for orientation in ("RAS", "IPL", "ALS", "SRP", "PIR"):
        found = reorient(volume, orientation)
        assert "".join(aff2axcodes(found.affine)) == orientation
        assert np.shares_memory(found.data, volume.data)
        index = index_of(world(found), volume)
        close(index, index.round(), 1e-9)
        same(found.data, volume.data[(slice(None), *np.moveaxis(index.round().astype(int), -1, 0))])
