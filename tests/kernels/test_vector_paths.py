"""The compiled paths that only long rows or many channels reach."""

import numpy as np
import pytest
from scipy import ndimage, signal

import napari_interp as ni
from napari_interp import functional
from napari_interp._spatial.warping import plan_warp

SCIPY_MODES = {"zeros": "grid-constant", "border": "nearest", "reflection": "reflect"}


def _sliding_matrix(random):
    """Nearly the identity, so that blocks of eight lie inside, outside, and along every face."""
    matrix = np.eye(4)
    matrix[:3] += random.normal(0, 0.06, (3, 4))
    matrix[:3, :3] *= 1.5
    matrix[:3, 3] -= (1.5, 2.5, 14)
    return matrix


@pytest.mark.parametrize("padding_mode", SCIPY_MODES)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "uint8"])
@pytest.mark.parametrize("backend", ["numpy", "compiled"])
def test_long_rows_of_a_warp(padding_mode, dtype, backend):
    random = np.random.default_rng(0)
    stored = random.uniform(0, 250, (7, 13, 70)).astype(dtype)
    for data in (stored, stored[::-1, 1:-1, 3:-2], stored[:, ::-1], stored[:1], stored[:, :1]):
        matrix = _sliding_matrix(random)
        options = {"padding_mode": padding_mode, "fill": -7, "backend": backend}
        plan = plan_warp(ni.Volume(data, np.eye(4)), ni.Affine(matrix), **options)
        got = plan.run().data
        expected = ndimage.affine_transform(
            data, matrix, order=1, output=float, mode=SCIPY_MODES[padding_mode], cval=-7
        )
        np.testing.assert_allclose(got, expected, atol=2e-4)
        narrow = (slice(0, len(data)), slice(0, data.shape[1]), slice(29, 34))
        np.testing.assert_array_equal(plan.compute(narrow), got[narrow])


@pytest.mark.parametrize("backend", ["numpy", "compiled"])
def test_identity_keeps_non_finite_voxels_to_themselves(backend):
    data = np.random.default_rng(1).random((4, 5, 40), np.float32)
    data[1, 2, 9], data[2, 0, 0], data[3, 4, 39], data[0, 3, 17] = np.nan, np.inf, -np.inf, np.nan
    got = ni.warp(ni.Volume(data, np.eye(4)), ni.Affine(np.eye(4)), backend=backend).data
    np.testing.assert_array_equal(got, data)


@pytest.mark.parametrize("size", [(9, 23, 211), (11, 14, 70), (3, 5, 83), (5, 9, 17), (2, 30, 150)])
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_a_linear_resize_in_one_sweep(size, dtype):
    data = np.random.default_rng(2).uniform(-1000, 1000, (2, 5, 11, 150)).astype(dtype)
    zoom = np.divide(size, data.shape[1:])
    expected = [ndimage.zoom(item, zoom, float, order=1, mode="nearest", grid_mode=True) for item in data]
    np.testing.assert_allclose(
        functional.interpolate(data[None], size, backend="compiled")[0], expected, atol=3e-4
    )


@pytest.mark.parametrize(("groups", "width", "padding"), [(1, 24, 1), (2, 61, 1), (1, 50, 0)])
def test_channels_that_share_their_loads(groups, width, padding):
    random = np.random.default_rng(3)
    data = random.standard_normal((2, 3 * groups, 6, 7, width + 1), np.float32)[..., 1:]
    weight = random.standard_normal((8, 3, 2, 3, 3), np.float32)
    got = functional.conv3d(
        data, weight, None, (2, 1, 1), padding, groups=groups, method="direct", backend="compiled"
    )
    padded = np.pad(data, [(0, 0)] * 2 + [(padding, padding)] * 3).astype(float)
    for item, channel in np.ndindex(got.shape[:2]):
        first = 3 * (channel * groups // 8)
        expected = signal.correlate(padded[item, first : first + 3], weight[channel], "valid", "direct")[
            0, ::2
        ]
        np.testing.assert_allclose(got[item, channel], expected, atol=2e-5)


@pytest.mark.parametrize("operation", [ni.resize, ni.warp])
def test_nearest_gives_wide_integers_back_exactly(operation):
    volume = ni.Volume(np.arange(24, dtype=np.int32).reshape(2, 3, 4) + 2**30, np.eye(4))
    arguments = {"scale": 1} if operation is ni.resize else {"transform": ni.Affine(np.eye(4))}
    got = operation(volume, interpolation="nearest", dtype="int32", **arguments)
    np.testing.assert_array_equal(got.data, volume.data)
