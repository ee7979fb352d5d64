"""Every function takes every name of an edge rule, and a name means the same in each."""

from functools import partial
from typing import get_args

import numpy as np
import pytest

import napari_interp as ni
from napari_interp import functional
from napari_interp._kernels.edges import PaddingMode

RANDOM = np.random.default_rng(0)
DATA = RANDOM.random((4, 5, 7))
VOLUME = ni.Volume(DATA, np.diag([2.0, -1, 1.5, 1]))
WIDER = ni.Volume(np.zeros((7, 9, 12)), np.diag([2.0, -1, 1.5, 1]))
KERNEL = RANDOM.random((3, 13, 5))
NUMPY_MODES = {
    "zeros": "constant",
    "border": "edge",
    "replicate": "edge",
    "mirror": "reflect",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "reflection": "symmetric",
    "circular": "wrap",
}
CALLS = {
    "resize": partial(ni.resize, VOLUME, scale=2, interpolation="cubic"),
    "resample": partial(ni.resample, VOLUME, spacing=0.7),
    "resample_like": partial(ni.resample_like, VOLUME, WIDER),
    "warp": partial(ni.warp, VOLUME, ni.make_transform(VOLUME, rotate=(10, 20, 30))),
    "gaussian": partial(ni.gaussian, VOLUME, sigma=2),
    "convolve": partial(ni.convolve, VOLUME, KERNEL),
    "median": partial(ni.apply_filter, VOLUME, "median", size=9),
    "interpolate": partial(functional.interpolate, DATA[None, None], scale_factor=2),
    "resample_axis": partial(functional.resample_axis, DATA, -1, 16),
    "grid_sample": partial(functional.grid_sample, DATA[None, None], RANDOM.uniform(-2, 2, (1, 3, 4, 5, 3))),
    "conv3d": partial(functional.conv3d, DATA[None, None], KERNEL[None, None], padding="same"),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_two_names_of_a_rule_give_one_result(call):
    result = {name: np.asarray(call(padding_mode=name)) for name in NUMPY_MODES}
    np.testing.assert_array_equal(result["replicate"], result["border"])
    np.testing.assert_array_equal(result["reflect"], result["mirror"])
    np.testing.assert_array_equal(result["reflection"], result["symmetric"])
    assert not np.allclose(result["mirror"], result["border"])


@pytest.mark.parametrize("method", ["direct", "matrix", "fft"])
@pytest.mark.parametrize("name", NUMPY_MODES)
def test_a_convolution_pads_as_numpy_does(name, method, each_backend):
    padded = np.pad(DATA, [(1, 1), (6, 6), (2, 2)], NUMPY_MODES[name])
    windows = np.lib.stride_tricks.sliding_window_view(padded, KERNEL.shape)
    result = CALLS["conv3d"](padding_mode=name, method=method)
    np.testing.assert_allclose(result[0, 0], np.tensordot(windows, KERNEL, 3), atol=1e-10)


def test_a_filter_refuses_a_rule_that_is_about_positions():
    with pytest.raises(ValueError, match="padding_mode is 'itk'; choose one of zeros, border"):
        CALLS["gaussian"](padding_mode="itk")


@pytest.mark.parametrize("name", get_args(PaddingMode))
def test_what_a_grid_that_is_not_finite_gives(name, each_backend):
    """NaN gives the fill. So does an infinity, unless the rule keeps to the edge voxel."""
    grid = np.array([[[[np.nan, -1, -1], [np.inf, -1, -1], [-1, -1, -1]]]])
    expected = [-7, DATA[0, 0, -1] if name in ("border", "replicate", "exclude") else -7, DATA[0, 0, 0]]
    options = {"padding_mode": name, "align_corners": True, "fill": -7}
    assert functional.grid_sample(DATA[None, None], grid[None], **options).ravel().tolist() == expected
    assert ni.warp(VOLUME, grid, **options).data.ravel().tolist() == expected
