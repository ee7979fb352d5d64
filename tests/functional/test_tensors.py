"""What every array call promises about types, memory layouts and bad input."""

from functools import partial

import numpy as np
import pytest

from napari_interp.functional import affine_grid, conv3d, grid_sample, interpolate
from tests.kernels.inputs import BACKENDS, HALVES, INTEGERS, LAYOUTS, close, laid_out, noise, same

SHAPE = (2, 2, 4, 5, 19)
GRID, WEIGHT = noise(2, 3, 4, 5, 3), np.einsum("ci,j,k->cijk", noise(2, 2), [1, 2], [1, 0, -1])[:, None]


def sampling(source, **options):
    return grid_sample(source, GRID[: len(source)], **options)


CALLS = {
    **{f"grid {mode}": partial(sampling, mode=mode) for mode in ("bilinear", "nearest", "bicubic")},
    "resize nearest": partial(interpolate, size=(7, 3, 30), mode="nearest"),
    **{f"resize {m}": partial(interpolate, size=(7, 3, 30), method=m) for m in ("gather", "matrix")},
    **{f"depth {m}": partial(interpolate, size=(7, 5, 19), method=m) for m in ("gather", "matrix")},
    "unpadded matrix": partial(conv3d, weight=WEIGHT, groups=2, method="matrix"),
    **{
        f"conv {method}": partial(conv3d, weight=WEIGHT, groups=2, padding=1, method=method)
        for method in ("direct", "matrix", "separable", "fft")
    },
}


@pytest.fixture(params=[(name, backend) for name in CALLS for backend in BACKENDS], ids="-".join)
def call(request):
    name, backend = request.param
    return partial(CALLS[name], backend=backend)


def test_half_types_are_rounded_once(call):
    for dtype in HALVES:
        source = noise(*SHAPE, dtype=dtype)
        found, exact = call(source), call(source.astype(np.float32))
        assert found.dtype == dtype
        # Only a value within float32's own error of a tie may round the other way.
        nearest = np.abs(exact.astype(dtype).astype(float) - exact)
        assert (np.abs(found.astype(float) - exact) <= nearest + 2e-6).all()


def test_float64_stays(call):
    source = noise(*SHAPE)
    found = call(source.astype(float))
    assert (found.dtype, call(source).dtype) == (np.float64, np.float32)
    close(call(source), found)


def test_integers_give_float32_unless_they_are_only_copied(call):
    for dtype in INTEGERS:
        source = noise(*SHAPE, dtype=dtype)
        found = call(source)
        assert found.dtype == (dtype if call.keywords.get("mode") == "nearest" else np.float32)
        close(found, call(source.astype(float)), 2e-4)


def test_any_memory_layout(call):
    source = noise(*SHAPE)
    for layout in LAYOUTS:
        view = laid_out(source, layout)
        found = call(view)
        assert found.dtype == np.float32
        close(found, call(source))
        assert (view == source).all()
        assert not np.shares_memory(found, view)


def test_zero_strides(call):
    for axis in range(5):
        source = np.broadcast_to(noise(*SHAPE).take([0], axis), SHAPE)
        close(call(source), call(source.copy()))


def test_an_empty_batch(call):
    same(call(noise(*SHAPE)[:0]), call(noise(*SHAPE))[:0])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_of_grid_and_weight(layout, backend):
    source = noise(*SHAPE)
    close(grid_sample(source, laid_out(GRID, layout), backend=backend), grid_sample(source, GRID))
    found = conv3d(source, laid_out(WEIGHT, layout), groups=2, backend=backend)
    close(found, conv3d(source, WEIGHT, groups=2))


def test_an_empty_grid_and_no_channels():
    assert grid_sample(noise(*SHAPE), GRID[:, :0]).shape == (2, 2, 0, 4, 5)
    assert grid_sample(noise(*SHAPE)[:, :0], GRID).shape == (2, 0, 3, 4, 5)
    assert interpolate(noise(*SHAPE)[:, :0], 3).shape == (2, 0, 3, 3, 3)


X, K = noise(*SHAPE), noise(2, 2, 3, 3, 3)


@pytest.mark.parametrize(
    ("error", "message", "attempt"),
    [
        (ValueError, r"array\[None, None\]", partial(grid_sample, X[0, 0], GRID)),
        (TypeError, "complex64", partial(grid_sample, X * 1j, GRID)),
        (ValueError, "at least one voxel", partial(grid_sample, X[:, :, :0], GRID)),
        (ValueError, r"needs \(N, Do, Ho, Wo, 3\)", partial(grid_sample, X, GRID[..., :2])),
        (ValueError, "batch of 2", partial(grid_sample, X, GRID[:1])),
        (ValueError, "mode is 'linaer'", partial(grid_sample, X, GRID, "linaer")),
        (ValueError, "padding_mode is 'edge'", partial(grid_sample, X, GRID, padding_mode="edge")),
        (ValueError, "backend is 'cuda'", partial(grid_sample, X, GRID, backend="cuda")),
        (ValueError, "fill is -1", partial(grid_sample, X.astype(bool), GRID, "nearest", fill=-1)),
        (TypeError, "fill is 'air'", partial(grid_sample, X, GRID, fill="air")),
        (ValueError, "theta has shape", partial(affine_grid, np.eye(4)[None], (1, 1, 2, 2, 2))),
        (MemoryError, "the grid", partial(affine_grid, np.eye(3, 4)[None], (1, 1, 10**4, 10**4, 10**4))),
        (ValueError, "exactly one", partial(interpolate, X)),
        (ValueError, "exactly one", partial(interpolate, X, 2, 2)),
        (ValueError, "size is 0", partial(interpolate, X, 0)),
        (ValueError, "size is 2.5", partial(interpolate, X, 2.5)),
        (ValueError, "one number or 3", partial(interpolate, X, (2, 2))),
        (ValueError, "finite", partial(interpolate, X, 10**400)),
        (ValueError, "finite", partial(interpolate, X, scale_factor=np.nan)),
        (ValueError, "larger factor", partial(interpolate, X, scale_factor=0.01)),
        (ValueError, "does not fit", partial(interpolate, X, 2, mode="bilinear")),
        (ValueError, "no meaning", partial(interpolate, X, 2, mode="nearest", align_corners=True)),
        (ValueError, "method is 'fft'", partial(interpolate, X, 2, method="fft")),
        (MemoryError, "is free", partial(interpolate, X, 10**4)),
        (MemoryError, "limit", partial(interpolate, X, 2**24)),
        (MemoryError, "limit", partial(interpolate, X, scale_factor=1e308)),
        (ValueError, "weight has shape", partial(conv3d, X, K[0])),
        (ValueError, "input has 2 channels", partial(conv3d, X, K[:, :1])),
        (ValueError, "3 groups", partial(conv3d, X, K, groups=3)),
        (ValueError, "bias has shape", partial(conv3d, X, K, [1.0])),
        (ValueError, "stride is 0", partial(conv3d, X, K, stride=0)),
        (ValueError, "padding is -1", partial(conv3d, X, K, padding=-1)),
        (ValueError, "padding is 'full'", partial(conv3d, X, K, padding="full")),
        (ValueError, "kernel spans 5 x 5 x 5", partial(conv3d, X, K, dilation=2)),
        (MemoryError, "limit", partial(conv3d, X, K, padding=10**6)),
    ],
)
def test_bad_input_is_named(error, message, attempt):
    with pytest.raises(error, match=message):
        attempt()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_networks_own_tensors_are_taken(dtype):
    torch = pytest.importorskip("torch")
    arrays = X, K, noise(2), GRID, noise(2, 3, 4)
    x, weight, bias, grid, theta = (
        torch.tensor(one).to(getattr(torch, dtype)).requires_grad_() for one in arrays
    )
    for function, arguments in [
        (interpolate, (x, 3, None, "trilinear")),
        (conv3d, (x, weight, bias)),
        (grid_sample, (x, grid, "bilinear", "zeros", False)),
        (affine_grid, (theta, SHAPE, False)),
    ]:
        exact = (one.detach().float() if torch.is_tensor(one) else one for one in arguments)
        expected, found = getattr(torch.nn.functional, function.__name__)(*exact), function(*arguments)
        assert found.dtype.name == dtype
        np.testing.assert_allclose(found.astype(float), expected, 2**-8 if dtype == "bfloat16" else 0, 1e-5)
