"""Every type is read where it lies, and gives what its values give in float64."""

from functools import partial

import numpy as np
import pytest

import napari_interp as ni
from tests.kernels.inputs import BACKENDS, HALVES, noise, same, tilted


def calls(volume, **options):
    turn = ni.make_transform(volume, rotate=(10, -20, 30))
    yield ni.resize(volume, size=(14, 7, 41), **options).data
    yield ni.warp(volume, turn, fill=0, **options).data


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["linear", "cubic"])
@pytest.mark.parametrize("dtype", [*HALVES, np.int64])
def test_a_result_in_the_inputs_type_is_the_exact_one_rounded(dtype, name, backend):
    data = (noise(9, 12, 22) * 30).astype(dtype)
    exact = calls(ni.Volume(data.astype(float), tilted(1)), interpolation=name, backend="numpy")
    found = calls(ni.Volume(data, tilted(1)), interpolation=name, dtype=dtype, backend=backend)
    for ours, expected in zip(found, exact):
        step = 1 if dtype is np.int64 else np.spacing(np.abs(expected).astype(dtype)).astype(float)
        assert ours.dtype == dtype
        assert (np.abs(ours.astype(float) - expected) <= step / 2 + 1e-4).all()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_float_is_read_and_written_as_numpy_does(dtype, backend):
    """Each pair of neighbouring bit patterns is averaged, which makes every tie that rounding can meet."""
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        wide = values.astype(np.float32)
        kept = values[np.abs(wide) < 1e38].reshape(1, 1, -1)
        wide = kept.astype(float).ravel()
        expected = np.interp(np.arange(2 * len(wide) - 1) / 2, np.arange(len(wide)), wide).astype(dtype)
    options = {"align_corners": True, "dtype": dtype, "backend": backend}
    found = ni.resize(ni.Volume(kept, np.eye(4)), size=(1, 1, len(expected)), **options).data
    same(found.ravel().astype(float), expected.astype(float))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("dtype", "first"), [(np.uint8, 250), (np.int64, 2**62), (np.float32, -2)])
def test_a_vote_is_the_same_in_any_type_and_keeps_large_ids(dtype, first, backend):
    small = noise(9, 12, 22, dtype=np.uint8) % 5
    ids = np.arange(5, dtype=dtype) + first
    options = {"interpolation": "vote", "padding_mode": "border"}
    expected = calls(ni.Volume(small, tilted(1), "labels"), backend="numpy", **options)
    for ours, plain in zip(
        calls(ni.Volume(ids[small], tilted(1), "labels"), backend=backend, **options), expected
    ):
        same(ours, ids[plain])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("fill", [0, 0.5, -7e4, 7e4, np.nan])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16])
@pytest.mark.filterwarnings("ignore:Some values do not fit")
def test_short_integers_are_the_float_result_rounded_and_clipped(dtype, fill, backend):
    limits = np.iinfo(dtype)
    data = np.random.default_rng(0).choice([limits.min, 1, limits.max // 3, limits.max], (9, 12, 40))
    volume = ni.Volume(data.astype(dtype), tilted(1))
    turn, options = ni.make_transform(volume, rotate=(3, -5, 8)), {"fill": fill, "backend": backend}
    for call in partial(ni.warp, volume, turn), partial(ni.resize, volume, scale=1.7):
        expected = np.clip(np.rint(np.nan_to_num(call(**options).data)), limits.min, limits.max)
        same(call(dtype=dtype, **options).data, expected.astype(dtype))


@pytest.mark.filterwarnings("ignore:Whole numbers beyond")
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.filterwarnings("ignore:Some values do not fit")
def test_wide_integers_at_their_limits_do_not_wrap(dtype, backend):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    volume = ni.Volume(np.array([[[low, low, 4, 12, high, high] * 6]], dtype), np.eye(4))
    found = ni.resize(volume, scale=(1, 1, 2), dtype=dtype, backend=backend).data.ravel().tolist()
    assert (found[1], found[5:7]) == (low, [6, 10])
    # A float64 has 53 bits, so the limit of a 64-bit type comes back within 2^10 of itself.
    assert 0 <= high - found[9] <= high >> 53
