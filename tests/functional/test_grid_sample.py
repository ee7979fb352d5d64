import numpy as np
import pytest
from ml_dtypes import bfloat16

from napari_interp.functional import affine_grid, grid_sample
from tests import references
from tests.kernels.inputs import BACKENDS, PADDINGS, close, noise, row, same, spoilt

backends = pytest.mark.parametrize("backend", BACKENDS)
paddings = pytest.mark.parametrize("padding_mode", PADDINGS)
corners = pytest.mark.parametrize("align_corners", [False, True])
RAMP = [10, 20, 30, 40]


def along_w(xs):
    return np.array([(x, 0, 0) for x in xs], float).reshape(1, 1, 1, -1, 3)


@backends
@pytest.mark.parametrize(
    ("values", "xs", "options", "expected"),
    [
        (RAMP, [-0.5, 0, 0.5], {"mode": "nearest"}, [10, 30, 30]),
        (RAMP, [-0.5, 0, 0.5], {"mode": "nearest", "rounding": "round_prefer_ceil"}, [20, 30, 40]),
        (RAMP, [-0.5, 0, 0.5], {"mode": "nearest", "rounding": "round_prefer_floor"}, [10, 20, 30]),
        ([-1000] * 4, [1, 1.25], {}, [-500, 0]),
        (RAMP, np.linspace(-1, 1, 4), {}, [5, 55 / 3, 95 / 3, 20]),
        ([100] * 4, [0.875, 1.125], {}, [75, 25]),
        (RAMP, [-5 / 3, -7 / 3], {"padding_mode": "reflection", "align_corners": True}, [20, 30]),
        (RAMP, [-1.25, -1.75], {"padding_mode": "reflection"}, [10, 20]),
    ],
)
def test_hand_worked_rows(values, xs, options, expected, backend):
    close(grid_sample(row(values), along_w(xs), backend=backend, **options).ravel(), expected, 1e-12)


@backends
def test_the_ascend_example(backend):
    grid = np.array([-1.0, -1, 0, -1, 1, -1, -1, 0, 0, 0, 1, 0]).reshape(1, 1, 2, 2, 3)
    found = grid_sample(np.arange(1.0, 10).reshape(1, 1, 1, 3, 3), grid, backend=backend)
    assert found.ravel().tolist() == [0.25, 0.875, 2, 4]


@backends
def test_x_runs_along_w(backend):
    source, grid = np.arange(24.0).reshape(1, 1, 2, 3, 4), row([1, -1, -1])
    assert grid_sample(source, grid, align_corners=True, backend=backend).item() == 3


@pytest.mark.parametrize(
    ("dtype", "length", "error"), [(np.float16, 300, 0.036), (bfloat16, 300, 0.29), (np.float16, 512, 0)]
)
def test_a_half_precision_grid_is_read_as_it_was_rounded(dtype, length, error):
    ramp = row(range(length))
    grid = affine_grid(np.eye(3, 4, dtype=dtype)[None], ramp.shape)
    assert grid.dtype == dtype
    assert np.abs(grid_sample(ramp, grid, padding_mode="border") - ramp).max() == pytest.approx(
        error, rel=0.03
    )


@backends
@paddings
@corners
@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("shape", [(3, 4, 5), (1, 4, 1), (1, 1, 1)])
def test_against_the_slow_loop(shape, mode, align_corners, padding_mode, backend):
    source, grid = noise(2, 2, *shape, dtype=float), 1.5 * noise(2, 2, 3, 7, 3, dtype=float)
    arguments = source, grid, mode, padding_mode, align_corners
    close(grid_sample(*arguments, fill=-7, backend=backend), references.grid_sample(*arguments, -7), 1e-12)


@backends
@paddings
@corners
@pytest.mark.parametrize(
    ("mode", "axes"), [("bilinear", 3), ("nearest", 3), ("bilinear", 2), ("nearest", 2), ("bicubic", 2)]
)
def test_against_pytorch(mode, axes, align_corners, padding_mode, backend):
    torch = pytest.importorskip("torch")
    source, grid = noise(2, 3, *(5, 6, 7)[-axes:]), noise(2, *(4, 9, 11)[-axes:], axes)
    options = mode, padding_mode, align_corners
    expected = torch.nn.functional.grid_sample(torch.tensor(source), torch.tensor(grid), *options)
    close(grid_sample(source, grid, *options, backend=backend), expected.numpy())


@backends
@paddings
@corners
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nearest_breaks_near_ties_as_pytorch_does(dtype, align_corners, padding_mode, backend):
    torch = pytest.importorskip("torch")
    halves, options = np.arange(-40, 60) / 2, ("nearest", padding_mode, align_corners)
    for n in range(2, 14):
        xs = 2 * halves / (n - 1) - 1 if align_corners else (2 * halves + 1) / n - 1
        source, grid = row(range(1, n + 1), dtype), along_w(xs).astype(dtype)
        expected = torch.nn.functional.grid_sample(torch.tensor(source), torch.tensor(grid), *options)
        same(grid_sample(source, grid, *options, backend=backend), expected.numpy())


@backends
@paddings
@corners
def test_cubic_against_onnx(align_corners, padding_mode, backend):
    onnx = pytest.importorskip("onnx")
    from onnx.reference import ReferenceEvaluator

    source, grid = noise(1, 1, 4, 5, 6), 0.9 * noise(1, 2, 3, 8, 3)
    node = onnx.helper.make_node(
        "GridSample", ["x", "g"], ["y"], mode="cubic", padding_mode=padding_mode, align_corners=align_corners
    )
    (expected,) = ReferenceEvaluator(node).run(None, {"x": source, "g": grid})
    close(grid_sample(source, grid, "bicubic", padding_mode, align_corners, backend=backend), expected)


@backends
@paddings
@corners
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wild_coordinates(dtype, mode, align_corners, padding_mode, backend):
    top = np.finfo(dtype).max
    source = np.broadcast_to(np.array(RAMP, dtype), (1, 1, 4, 4, 4))
    grid = along_w([np.nan, -np.inf, np.inf, -1e30, 1e30, -(2.0**32), 2.0**32, -top, top]).astype(dtype)
    for axis in range(3):
        turned = np.moveaxis(source, -1, -1 - axis), np.roll(grid, axis, -1)
        found = grid_sample(*turned, mode, padding_mode, align_corners, fill=-7, backend=backend).ravel()
        if padding_mode == "reflection":
            close(found[:3], [-7] * 3)
            assert ((found[3:7] > 5) & (found[3:7] < 45)).all()
        else:
            close(found, [-7] + ([10, 40] if padding_mode == "border" else [-7, -7]) * 4)


@backends
@paddings
@corners
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padded_axis", range(3))
def test_an_infinite_coordinate_on_an_axis_of_one_voxel(
    padded_axis, mode, align_corners, padding_mode, backend
):
    grid = np.roll(along_w([-np.inf, np.inf, np.nan]), padded_axis, -1)
    found = grid_sample(row([5]), grid, mode, padding_mode, align_corners, fill=-7, backend=backend)
    close(found.ravel(), [5, 5, -7] if padding_mode == "border" else [-7] * 3)


@backends
@paddings
@pytest.mark.parametrize("fill", [0, np.nan, np.inf])
def test_a_non_finite_value_reaches_only_its_taps(fill, padding_mode, backend):
    source = spoilt(noise(1, 2, 4, 4, 8))
    # Sixteenths put many positions exactly on a voxel centre, where the neighbour has weight 0.
    grid = np.random.default_rng(0).integers(-20, 21, (1, 6, 10, 10, 3)).astype(np.float32) / 16
    found = grid_sample(source, grid, padding_mode=padding_mode, fill=fill, backend=backend)
    close(found, references.grid_sample(source, grid, padding_mode=padding_mode, fill=fill))


@backends
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_the_identity_keeps_non_finite_voxels_in_place(mode, backend):
    source = spoilt(noise(1, 1, 2, 4, 8))
    same(grid_sample(source, affine_grid(np.eye(3, 4)[None], source.shape), mode, backend=backend), source)


@backends
def test_nearest_keeps_wide_integers(backend):
    source = row([2**64 - 1, 2**63 + 1], np.uint64)
    found = grid_sample(source, along_w([-0.5, 0.5, 3]), "nearest", fill=2**63 + 3, backend=backend)
    assert found.ravel().tolist() == [2**64 - 1, 2**63 + 1, 2**63 + 3]


@corners
@pytest.mark.parametrize("size", [(2, 1, 3, 4, 5), (2, 3, 4, 5)])
def test_affine_grid_against_pytorch(size, align_corners):
    torch = pytest.importorskip("torch")
    theta = noise(2, len(size) - 2, len(size) - 1)
    expected = torch.nn.functional.affine_grid(torch.tensor(theta), size, align_corners)
    close(affine_grid(theta, size, align_corners), expected.numpy())


def test_align_corners_none_is_false_as_in_pytorch():
    theta, size = np.eye(3, 4)[None], (1, 1, 2, 3, 4)
    np.testing.assert_array_equal(affine_grid(theta, size, None), affine_grid(theta, size, False))
