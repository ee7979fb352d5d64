"""The gradients of sampling: against PyTorch's autograd, or else against the forward call."""

import itertools
from typing import get_args

import numpy as np
import pytest

from napari_interp._core import threads
from napari_interp._core.arrays import dtype_named
from napari_interp._kernels.edges import PaddingMode
from napari_interp.functional import (
    affine_grid,
    grid_sample,
    grid_sample_backward,
    interpolate,
    interpolate_backward,
)
from tests.kernels.inputs import BACKENDS, PADDINGS, close, noise, row, same

backends = pytest.mark.parametrize("backend", BACKENDS)


def autograd(name, gradient, *arrays, **options):
    torch = pytest.importorskip("torch")
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    getattr(torch.nn.functional, name)(*tensors, **options).backward(torch.tensor(gradient))
    return [tensor.grad.numpy() for tensor in tensors]


def scattered(*shape, reach=1.6, dtype=float):
    return np.random.default_rng(5).uniform(-reach, reach, shape).astype(dtype)


RESIZES = [
    *({"mode": mode, "rank": rank} for mode in ("nearest", "nearest-exact", "area") for rank in (1, 2, 3)),
    *(
        {"mode": mode, "rank": rank, "align_corners": corners}
        for mode, rank in (("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3))
        for corners in (False, True)
    ),
    *(
        {"mode": mode, "rank": 2, "antialias": True, "align_corners": corners}
        for mode in ("bilinear", "bicubic")
        for corners in (False, True)
    ),
    {"mode": "lanczos", "rank": 2, "antialias": True},
]


@backends
@pytest.mark.parametrize("resize", RESIZES, ids=str)
def test_a_resize_against_pytorch(resize, backend):
    options = dict(resize)
    rank = options.pop("rank")
    source = noise(2, 3, *(5, 7, 26)[-rank:], dtype=float)
    for target in (
        {"size": (11, 3, 64)[-rank:]},
        {"size": (1, 7, 9)[-rank:]},
        {"scale_factor": (0.7, 1.7, 2.3)[-rank:]},
        {"scale_factor": (1.7, 2.0, 0.45)[-rank:], "recompute_scale_factor": True},
    ):
        gradient = noise(*interpolate(source, **target, **options).shape, dtype=float, seed=1)
        (expected,) = autograd("interpolate", gradient, source, **target, **options)
        close(
            interpolate_backward(gradient, source.shape, **target, **options, backend=backend),
            expected,
            1e-11,
        )


@backends
@pytest.mark.parametrize("method", ["gather", "matrix"])
@pytest.mark.parametrize(
    "options",
    [
        {"mode": "tricubic", "padding_mode": "reflection"},
        {"mode": "spline", "align_corners": True},
        {"antialias": True, "padding_mode": "zeros"},
        {"mode": "nearest", "coordinates": "half_pixel", "rounding": "ceil"},
        {"coordinates": "asymmetric", "padding_mode": "circular"},
    ],
    ids=str,
)
def test_a_resizes_backward_is_its_transpose(options, method, backend):
    shape, size = (3, 5, 4), (7, 2, 90)
    impulses = np.eye(60).reshape(60, 1, *shape)
    matrix = interpolate(impulses, size, **options).reshape(60, -1)
    gradient = noise(1, 1, *size, dtype=float)
    result = interpolate_backward(gradient, shape, **options, method=method, backend=backend)
    close(result.ravel(), matrix @ gradient.ravel(), 1e-11)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nearest_breaks_ties_as_pytorchs_backward_does(dtype, mode):
    for length, size in itertools.product((2, 6, 14, 26), range(1, 66, 3)):
        gradient = noise(1, 1, size, dtype=dtype)
        (expected,) = autograd(
            "interpolate", gradient, noise(1, 1, length, dtype=dtype), size=size, mode=mode
        )
        close(interpolate_backward(gradient, [length], mode=mode), expected)


def test_nearest_keeps_its_factor_where_the_size_happens_to_double():
    """PyTorch's backward pass gives 2, 2, 2 here, although its forward pass reads the first voxel thrice."""
    close(interpolate(row([1, 2, 3]), scale_factor=(1, 1, 2.3), mode="nearest").ravel(), [1, 1, 1, 2, 2, 3])
    result = interpolate_backward(row([1] * 6), (1, 1, 3), scale_factor=(1, 1, 2.3), mode="nearest")
    close(result.ravel(), [3, 2, 1])


def test_the_weights_of_a_resize_worked_by_hand():
    same(interpolate_backward(row([1.0, 10, 100, 1000]), (1, 1, 2)).ravel(), np.array([33.5, 1077.5]))


@backends
@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("padding_mode", PADDINGS)
@pytest.mark.parametrize(
    ("mode", "shape"),
    [
        ("bilinear", (4, 5, 7)),
        ("bilinear", (1, 3, 1)),
        ("bilinear", (5, 7)),
        ("nearest", (4, 5, 7)),
        ("nearest", (5, 7)),
        ("bicubic", (5, 7)),
        ("bicubic", (2, 1)),
    ],
)
def test_a_grid_sampler_against_pytorch(mode, shape, padding_mode, corners, backend):
    counts = (2, 3, 139)[-len(shape) :]
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": corners}
    for dtype, reach, tolerance in ((float, 5.5, 1e-11), (np.float32, 1.2, 1e-4)):
        source, gradient = noise(2, 3, *shape, dtype=dtype), noise(2, 3, *counts, dtype=dtype, seed=1)
        grid = scattered(2, *counts, len(shape), reach=reach, dtype=dtype)
        results = grid_sample_backward(gradient, source, grid, **options, backend=backend)
        for result, expected in zip(results, autograd("grid_sample", gradient, source, grid, **options)):
            assert result.dtype == dtype
            close(result, expected, tolerance * max(1, np.abs(expected).max()))


@backends
@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("padding_mode", PADDINGS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_whole_indices_take_pytorchs_slope(dtype, padding_mode, corners, backend):
    """Every position of an identity grid lies on a kink, where its rounding picks the side."""
    source = noise(1, 2, 5, 9 - (not corners), 23, dtype=dtype)
    identity = affine_grid(np.eye(3, 4, dtype=dtype)[None], source.shape, corners)
    outside = identity.copy()
    outside[..., 1] = np.resize(np.arange(-40, 40) / 8, outside.shape[:-1])
    options = {"padding_mode": padding_mode, "align_corners": corners}
    for grid in (identity, outside):
        results = grid_sample_backward(source, source, grid, **options, backend=backend)
        for result, expected in zip(results, autograd("grid_sample", source, source, grid, **options)):
            close(result, expected, 1e-3)


@backends
@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "spline"])
@pytest.mark.parametrize("padding_mode", get_args(PaddingMode))
def test_other_modes_against_the_forward_call(padding_mode, mode, backend):
    source, gradient = noise(2, 2, 4, 5, 6, dtype=float), noise(2, 2, 1, 3, 20, dtype=float, seed=1)
    grid = scattered(2, 1, 3, 20, 3, reach=1.9)
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": mode == "spline"}
    of_input, of_grid = grid_sample_backward(gradient, source, grid, **options, fill=3, backend=backend)
    change = noise(*source.shape, dtype=float, seed=2)
    assert np.vdot(of_input, change) == pytest.approx(np.vdot(gradient, grid_sample(change, grid, **options)))
    for component, step in enumerate(1e-7 * np.eye(3)):
        ahead, behind = (grid_sample(source, grid + sign * step, **options, fill=3) for sign in (1, -1))
        slopes = ((ahead - behind) * gradient).sum(axis=1) / 2e-7
        np.testing.assert_allclose(of_grid[..., component], slopes, rtol=1e-5, atol=1e-5)


@backends
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding_mode", PADDINGS)
def test_a_position_that_is_not_a_number_has_no_gradient(padding_mode, mode, backend):
    grid = np.array([[np.nan, 0.1, 0.2], [0.1, 0.2, np.nan]]).reshape(1, 1, 1, 2, 3)
    results = grid_sample_backward(
        row([1.0, 2]), noise(1, 1, 3, 4, 5), grid, mode, padding_mode, backend=backend
    )
    assert not any(result.any() for result in results)


@backends
def test_a_value_that_is_not_finite_reaches_only_its_own_taps(backend):
    source, gradient = noise(1, 1, 3, 5, 9), np.ones((1, 1, 3, 5, 9), np.float32)
    grid = affine_grid(np.eye(3, 4)[None], source.shape, True)
    gradient[0, 0, 1, 2, 3] = np.inf
    of_input, _ = grid_sample_backward(gradient, source, grid, align_corners=True, backend=backend)
    same(of_input, gradient)
    same(np.isinf(interpolate_backward(gradient, (3, 5, 9), backend=backend)), np.isinf(gradient))
    source[0, 0, 1, 2, 3] = np.nan
    _, of_grid = grid_sample_backward(
        np.ones(source.shape), source, grid, align_corners=True, backend=backend
    )
    spoilt = [[1, 2, 2, 0], [1, 2, 3, 0], [1, 1, 3, 1], [1, 2, 3, 1], [0, 2, 3, 2], [1, 2, 3, 2]]
    assert np.argwhere(np.isnan(of_grid[0])).tolist() == sorted(spoilt)


@backends
def test_the_number_of_threads_changes_no_bit(backend, monkeypatch):
    source, gradient = noise(1, 3, 4, 5, 6), noise(1, 3, 3, 200, 230)
    grid = scattered(1, 3, 200, 230, 3, dtype=np.float32)
    results = []
    for cores in (1, 5):
        monkeypatch.setattr(
            threads.os, "sched_getaffinity", lambda _, cores=cores: range(cores), raising=False
        )
        gradients = grid_sample_backward(gradient, source, grid, backend=backend)
        results.append([*gradients, interpolate_backward(gradient, source.shape, backend=backend)])
    for one, other in zip(*results):
        same(one, other)


@backends
@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_half_types_are_summed_in_float32_and_rounded_once(name, backend):
    half = dtype_named(name)
    source, gradient = noise(1, 2, 3, 4, 5).astype(half), noise(1, 2, 9, 30, 11).astype(half)
    grid = scattered(1, 9, 30, 11, 3).astype(half)

    def gradients(gradient, source, grid):
        resized = interpolate_backward(gradient, source.shape, backend=backend)
        return resized, *grid_sample_backward(gradient, source, grid, backend=backend)

    wide = gradients(*(array.astype(np.float32) for array in (gradient, source, grid)))
    for result, expected in zip(gradients(gradient, source, grid), wide):
        assert result.dtype == half
        same(result.astype(np.float32), expected.astype(half).astype(np.float32))


@backends
def test_arrays_may_be_strided_big_endian_read_only_or_integers(backend):
    source, gradient = (noise(2, 3, 4, 5, 6) * 9).astype(np.int16), noise(2, 3, 2, 3, 19)
    grid = scattered(2, 2, 3, 19, 3, dtype=np.float32)
    expected = grid_sample_backward(gradient, source.astype(np.float32), grid, backend=backend)
    for change in (np.asfortranarray, lambda array: array.astype(array.dtype.newbyteorder())):
        arrays = [change(array) for array in (gradient, source, grid)]
        for array in arrays:
            array.flags.writeable = False
        for result, right in zip(grid_sample_backward(*arrays, backend=backend), expected):
            close(result, right, 1e-4)
        close(interpolate_backward(arrays[0], (4, 5, 6)), interpolate_backward(gradient, (4, 5, 6)), 1e-5)


@pytest.mark.parametrize(("batch", "channels", "width"), [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
def test_empty_arrays_give_gradients_of_zero(batch, channels, width):
    source, grid = noise(batch, channels, 3, 4, 5), np.zeros((batch, 1, 2, width, 3))
    of_input, of_grid = grid_sample_backward(np.ones((batch, channels, 1, 2, width)), source, grid)
    same(of_input, np.zeros_like(source))
    same(of_grid, np.zeros(grid.shape))
    if width:
        assert interpolate_backward(np.ones((batch, channels, width)), [7]).shape == (batch, channels, 7)


@pytest.mark.parametrize(
    ("input_shape", "options", "message"),
    [
        ((1, 2, 3, 4, 5), {"scale_factor": 3}, r"forward call gives \(1, 2, 9, 12, 15\)"),
        ((1, 3, 3, 4, 5), {}, "N and C must be equal"),
        ((4, 5), {}, "give the 5 lengths"),
        (np.ones((1, 2, 3, 4, 5)), {}, "such as input.shape"),
        ((3, 0, 5), {}, "at least 1"),
        ((3, 4, 5), {"mode": "bilinear"}, "does not fit"),
    ],
)
def test_a_resize_that_cannot_have_given_the_gradient_is_refused(input_shape, options, message):
    with pytest.raises(ValueError, match=message):
        interpolate_backward(noise(1, 2, 6, 8, 10), input_shape, **options)


def test_a_gradient_that_does_not_fit_the_grid_is_refused():
    with pytest.raises(ValueError, match=r"forward call gives \(1, 2, 1, 2, 3\)"):
        grid_sample_backward(noise(1, 2, 3, 4, 5), noise(1, 2, 3, 4, 5), np.zeros((1, 1, 2, 3, 3)))


def test_an_input_that_cannot_fit_is_refused_at_once():
    with pytest.raises(MemoryError, match="input_shape"):
        interpolate_backward(noise(1, 1, 2, 2, 2), (9000, 9000, 9000))
