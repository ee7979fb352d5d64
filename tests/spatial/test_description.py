import dataclasses
import pickle

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from napari_interp._render.display import contrast_of
from napari_interp._spatial.description import Axis
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.summary import describe
from tests.kernels.inputs import BACKENDS, close, noise, same, tilted

TIME = {"kind": "time", "step": 2.5}
SERIES = ni.Volume(noise(2, 4, 5, 6), tilted(1), description={"axes": [TIME], "unit": "HU", "space": "mni"})
OPERATIONS = {
    "resize": lambda volume, **options: ni.resize(volume, scale=1.5, **options),
    "cubic": lambda volume, **options: ni.resample(volume, spacing=0.9, interpolation="cubic", **options),
    "straighten": lambda volume, **options: ni.resample(volume, spacing=1, straighten=True, **options),
    "twist": lambda volume, **options: ni.warp(volume, ni.make_transform(volume, twist=30), **options),
    "gaussian": lambda volume, **options: ni.gaussian(volume, sigma=1, **options),
    "sharpen": lambda volume, **options: ni.apply_filter(volume, "sharpen", padding_mode="zeros", **options),
    "convolve": lambda volume, **options: ni.convolve(volume, [[0.5, 0.1], [0.1, 0.3]], **options),
}
each_operation = pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)


def lazily(volume):
    return dataclasses.replace(volume, data=da.from_array(volume.data, 3))


def padded_ct():
    """A CT whose corners are padding, and the same with air there."""
    in_air = np.random.default_rng(0).integers(-1000, 900, (5, 8, 7)).astype("int16")
    in_air[:, :3, :2] = in_air[2, 5, 5] = -1024
    stored = in_air.copy()
    stored[:, :3, :2] = -3024
    return ni.Volume(stored, tilted(1), description={"padding": -3024}), ni.Volume(in_air, tilted(1))


@each_operation
def test_every_operation_carries_the_description(operation):
    for volume in (SERIES, lazily(SERIES), pickle.loads(pickle.dumps(SERIES))):
        assert operation(volume).description == SERIES.description


def test_a_filter_says_what_became_of_the_unit_and_the_axes():
    units = {name: ni.apply_filter(SERIES, name).description.unit for name in ("mean", "sobel", "laplacian")}
    assert units == {"mean": "HU", "sobel": "HU/mm", "laplacian": "HU/mm²"}
    assert ni.convolve(SERIES, [1, 1]).description.unit is None
    assert ni.convolve(SERIES, noise(3, 1, 1, 2)).description.axes == (Axis(**TIME), Axis("channel"))
    assert ni.convolve(SERIES, noise(3, 2, 1, 1, 2)).description.axes == (Axis("channel"),)


def test_a_result_lies_in_the_space_of_its_grid():
    own = ni.Volume(SERIES.data[0], SERIES.affine)
    assert ni.warp(own, ni.Affine(np.eye(4)), like=SERIES).description.space == "mni"
    assert ni.warp(SERIES, ni.Affine(np.eye(4)), like=own).description.space == "scanner"
    assert (
        ni.resample_like(own, SERIES).description.space
        == ni.resample_like(SERIES, own).description.space
        == "mni"
    )
    for like in (SERIES, lazily(SERIES)):
        assert ni.jacobian(ni.Affine(np.eye(4)), like).description.as_plain() == {"space": "mni"}


@each_operation
@pytest.mark.parametrize("backend", BACKENDS)
def test_padding_is_blended_as_the_lowest_real_value(operation, backend):
    padded, in_air = padded_ct()
    expected = operation(in_air, backend=backend).data
    for volume in (padded, lazily(padded)):
        result = operation(volume, backend=backend)
        close(np.asarray(result.data), expected)
        assert result.description.padding is None
    assert padded.data.min() == -3024


def test_padding_counts_as_a_fill_that_is_given():
    padded, _ = padded_ct()
    for fill in (-3024, 0.5):
        expected = ndimage.uniform_filter(
            np.where(padded.data == -3024, float(fill), padded.data), mode="nearest"
        )
        close(ni.apply_filter(padded, "mean", fill=fill).data, expected)


def test_copied_padding_stays_and_is_left_out_of_the_fill_the_window_and_the_range():
    padded, _ = padded_ct()
    for volume in (padded, lazily(padded)):
        wider = ni.crop(volume, size=(5, 8, 9))
        same(np.asarray(wider.data)[:, :, 1:-1], padded.data)
        assert (np.asarray(wider.data)[:, :, 0] == -1024).all() and wider.description.padding == (
            -3024,
            -3024,
        )
    assert describe(padded)["range"].startswith("-1024 to ")
    bright = ni.Volume([[[-500, 7, 20]]], np.eye(4), description={"padding": (-600, -400)})
    assert contrast_of(plan_resize(bright, scale=1), bright.data) == (7, 20)


def test_the_probe_explains_padding_as_it_was_blended():
    plan = plan_resize(padded_ct()[0], scale=2)
    assert plan.job.explain((3, 5, 3)).total == pytest.approx(plan.run().data[3, 5, 3], rel=1e-6)


def test_a_field_is_filled_with_no_shift():
    axes = [{"kind": "vector", "vectors": "itk"}]
    field = ni.Volume(np.full((3, 1, 1, 2), -5.0), np.eye(4), description={"axes": axes})
    assert ni.crop(field, size=(1, 1, 4)).data[0].ravel().tolist() == [0, -5, -5, 0]


def test_a_named_mask_that_is_blended_unasked_warns_and_loses_its_names():
    mask = ni.Volume([[[0, 4]]], np.eye(4), description={"labels": [{"value": 4, "name": "liver"}]})
    with pytest.warns(UserWarning, match="blended as an image"):
        assert not ni.resize(mask, scale=2).description.labels
    assert not ni.resize(mask, scale=2, interpolation="linear").description.labels
    assert ni.resize(mask, scale=2, interpolation="nearest").description == mask.description


def test_a_description_may_follow_a_part_of_its_data():
    first = dataclasses.replace(SERIES, data=SERIES.data[0])
    assert first.description.as_plain() == {"unit": "HU", "space": "mni"}


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("HU", "give a dict"),
        ({"units": "HU"}, "keys from axes, unit"),
        ({"axes": [TIME, TIME]}, "describe each axis"),
        ({"axes": [{"kind": "vector", "vectors": "itk"}]}, "three components"),
        ({"axes": [{"kind": "time", "step": -1}]}, "above 0"),
        ({"axes": [{"kind": "channel", "step": 1}]}, "only time"),
        ({"space": "MNI152"}, "choose one of"),
        ({"padding": np.nan}, "finite"),
        ({"labels": {1: "liver"}}, "a list with a dict"),
        ({"labels": [{"value": 1.5}]}, "whole number"),
        ({"labels": [{"value": 1, "colour": "red"}]}, "#rrggbb"),
    ],
)
def test_a_bad_description_is_refused(description, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ni.Volume(SERIES.data, SERIES.affine, description=description)


@each_operation
@pytest.mark.parametrize("backend", BACKENDS)
def test_wide_integers_keep_their_digits_in_float64(operation, backend):
    values = np.full((4, 5, 6), 16777217, "int32")
    result = operation(ni.Volume(values, tilted(1)), fill=16777217, dtype="float64", backend=backend)
    np.testing.assert_allclose(result.data, 16777217, rtol=1e-13)


@pytest.mark.parametrize(
    ("value", "dtype"), [(576073732, None), (-576073732, "float32"), (2**53 + 1, "int64")]
)
def test_ids_that_floats_round_warn(value, dtype):
    ids = ni.Volume(np.full((1, 1, 2), value), np.eye(4))
    for volume in (ids, lazily(ids)):
        with pytest.warns(UserWarning, match="were rounded"):
            np.asarray(ni.resize(volume, scale=2, dtype=dtype).data)
    assert ni.resize(ids, scale=2, interpolation="nearest", dtype="int64").data.flat[0] == value
    assert ni.resize(dataclasses.replace(ids, kind="labels"), scale=2).data.flat[0] == value


def test_the_derivative_of_a_field_is_no_field():
    field = ni.Volume(
        noise(3, 4, 5, 6), tilted(1), description={"axes": [{"kind": "vector", "vectors": "itk"}]}
    )
    assert ni.apply_filter(field, "sobel").description.axes == (Axis("channel"),)
    assert ni.gaussian(field, sigma=1).description == field.description


def ants_field(mark):
    vectors = noise(3, 9, 12, 14).astype("float32")
    vectors[:, :2, :3] = mark
    return ni.Volume(vectors, tilted(1), description={"axes": [{"kind": "vector", "vectors": "itk"}]})


@each_operation
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.filterwarnings("ignore:The field's vectors are moved")
def test_the_marks_of_ants_are_not_blended_as_displacements(operation, backend):
    marked = ants_field(np.finfo("float32").max)
    low, high = (operation(ants_field(mark), backend=backend).data for mark in (0, 1e20))
    for volume in (marked, lazily(marked)):
        found = np.asarray(operation(volume, backend=backend).data)
        is_defined = ~np.isnan(found)
        assert 0.3 < is_defined.mean() < 1
        # Whatever is left does not depend on the marked voxels.
        close(found[is_defined], low[is_defined])
        close(found[is_defined], high[is_defined])


def test_the_marks_of_ants_are_copied_and_left_out_of_the_range():
    marked = ants_field(np.finfo("float32").max)
    same(ni.resize(marked, scale=1, interpolation="nearest").data, marked.data)
    assert describe(marked)["range"] == describe(ants_field(0))["range"]


def test_a_warped_field_warns_that_its_vectors_are_not_turned():
    with pytest.warns(UserWarning, match="not turned"):
        OPERATIONS["twist"](ants_field(0))


def test_a_vote_on_an_image_says_how_to_get_one():
    with pytest.raises(ValueError, match="read a mask as labels"):
        ni.resize(SERIES, scale=2, interpolation="vote")
