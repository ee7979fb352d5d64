"""Right kernels pass, and wrong ones get their cause."""

import pickle

import numpy as np
import pytest

import napari_interp as ni
from napari_interp import functional
from napari_interp.functional import conv3d, grid_sample, interpolate
from napari_interp.testing import assert_matches
from tests.diagnose.peers import onnx_resize
from tests.testing.cases import CASES, KERNELS, arguments

torch = pytest.importorskip("torch")
F = torch.nn.functional


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def failure(*args, **kwargs):
    with pytest.raises(AssertionError) as caught:
        assert_matches(*args, **kwargs)
    return caught.value


X, SIZE = noise(2, 3, 5, 7, 24), (6, 9, 40)
RIGHT = interpolate(X, SIZE)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.function}-{case.bug}-{case.dtype}")
def test_a_kernels_mistake_is_named_and_its_absence_passes(case):
    (args, kwargs), kernel, function = (
        arguments(case),
        KERNELS[case.function],
        getattr(functional, case.function),
    )
    assert assert_matches(kernel(*args, **kwargs), function, *args, **kwargs).matched
    error = failure(kernel(*args, **kwargs, bug=case.bug), function, *args, **kwargs)
    assert error.causes[0] == case.cause and len(error.causes) <= 2
    assert f"Cause: {case.cause}" in str(error)


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize(("length", "count"), [(300, 701), (701, 300), (511, 513), (3001, 4507)])
def test_pytorchs_float32_passes_on_a_long_axis_and_half_sums_do_not(length, count, corners):
    for values in (noise(1, 1, 3, 4, length), 1000 * np.sign(noise(1, 1, 3, 4, length)) + 40):
        x, options = (
            torch.from_numpy(values),
            {"size": (4, 5, count), "mode": "trilinear", "align_corners": corners},
        )
        output = F.interpolate(x, **options)
        assert assert_matches(output, interpolate, x, **options).matched
        assert failure(output.half().float(), interpolate, x, **options).causes == ("precision",)
        grid = torch.from_numpy(1.5 * noise(1, 4, 5, count, 3))
        for padding in ("zeros", "border", "reflection"):
            options = {"padding_mode": padding, "align_corners": corners}
            assert assert_matches(F.grid_sample(x, grid, **options), grid_sample, x, grid, **options).matched


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((1, 2, 14, 9, 2), {"size": (46, 20, 82), "mode": "nearest"}),
        ((1, 2, 20, 31, 40), {"size": (3, 7, 11), "mode": "area"}),
        ((1, 2, 40, 61), {"size": (9, 13), "mode": "bicubic", "antialias": True}),
        ((1, 2, 40, 61), {"scale_factor": 1.7, "mode": "bicubic", "recompute_scale_factor": True}),
        ((2, 2, 33), {"size": 71, "mode": "linear"}),
    ],
)
def test_pytorch_passes_in_other_modes_and_a_fault_in_them_is_located(shape, options):
    x = noise(*shape)
    output = F.interpolate(torch.from_numpy(x), **options).numpy()
    assert assert_matches(output, interpolate, x, **options).matched
    output[..., -3:] = 0
    error = failure(output, interpolate, x, **options)
    assert error.causes == ("unwritten",) and len(error.findings.worst.index) == len(shape)


def test_a_tie_that_rounding_decides_may_go_either_way_but_an_exact_one_may_not():
    line = noise(1, 1, 14)
    exact = line[..., np.arange(46) * 14 // 46]
    assert not np.array_equal(exact, interpolate(line, 46, mode="nearest"))
    assert assert_matches(exact, interpolate, line, 46, mode="nearest").matched
    ramp, grid = (
        np.float32([10, 20, 30, 40]).reshape(1, 1, 1, 4),
        np.float32([[[[-0.5, 0], [0, 0], [0.5, 0]]]]),
    )
    assert failure(ramp[..., 1:], grid_sample, ramp, grid, "nearest").causes[0] == "rounding"


def test_a_deep_convolution_passes_in_float32_and_fails_in_tf32():
    x, weight = np.abs(noise(1, 96, 4, 5, 6)), np.abs(noise(3, 96, 3, 3, 3, seed=1))
    products = (
        np.lib.stride_tricks.sliding_window_view(x, (3, 3, 3), (2, 3, 4))[:, None]
        * weight[:, :, None, None, None]
    )
    in_order = (
        np.moveaxis(products, 2, 5).reshape(1, 3, 2, 3, 4, -1).cumsum(axis=-1, dtype=np.float32)[..., -1]
    )
    assert assert_matches(in_order, conv3d, x, weight).matched
    cut = ((array.view(np.uint32) & 0xFFFFE000).view(np.float32) for array in (x, weight))
    error = failure(F.conv3d(*map(torch.from_numpy, cut)), conv3d, x, weight)
    assert error.causes == ("precision",) and "TF32" in str(error)


def test_the_message_and_its_fields():
    line = np.float32([0, 10, 40, 20, 50, 30, 90, 60]).reshape(1, 1, 8)
    output = interpolate(line, 16)
    output[..., 5] += 3
    error = failure(output, interpolate, line, 16)
    findings, worst = error.findings, error.findings.worst
    assert (error.causes, findings.wrong, findings.voxels, findings.max_error) == (("unknown",), 1, 16, 3)
    assert (worst.index, worst.value, worst.expected, worst.position[-1]) == ((0, 0, 5), 38, 35, 2.25)
    assert [(tap.value, tap.weight) for tap in worst.taps] == [(40, 0.75), (20, 0.25)]
    assert "not interpolate(input, size=16, mode='linear', align_corners=False)" in str(error)
    assert "(0, 0, 5) is 38, and should be 35" in str(error) and "40 x 0.75" in str(error)
    assert pickle.loads(pickle.dumps(error)).causes == error.causes


def spoilt(place, values):
    output = RIGHT.copy()
    output[place] = values(output[place]) if callable(values) else values
    return output


@pytest.mark.parametrize(
    ("output", "causes", "where"),
    [
        (spoilt(np.s_[..., 32:], 0), ("unwritten",), {"axes": "W", "side": "high", "value": 0}),
        (spoilt(np.s_[..., -1], 0), ("unwritten",), {"axes": "W", "side": "high"}),
        (spoilt(np.s_[..., -1:, :], np.nan), ("unwritten",), {"axes": "H", "side": "high"}),
        (spoilt(np.s_[1, 1, 2:4, 4:8, 16:32], -7), ("unwritten",), {"channels": (1,), "value": -7}),
        (spoilt(np.s_[:, 2], 0), ("unwritten", "channel_tail"), {"axes": "C", "channels": (2,)}),
        (spoilt(np.s_[..., 32:], lambda old: noise(*old.shape, seed=3)), ("unwritten",), {"axes": "W"}),
        (spoilt(np.s_[..., [15, 31]], lambda old: old + 0.3), ("seam",), {"axes": "W", "period": 16}),
        (spoilt(np.s_[..., 2::3, :], lambda old: 1.1 * old), ("seam",), {"axes": "H", "period": 3}),
        (spoilt(np.s_[..., [0, -1]], lambda old: old**2), ("padding",), {"axes": "W", "side": "both"}),
        (spoilt(np.s_[..., [7, 29]], lambda old: old + 0.3), ("unknown",), {"period": None}),
        (spoilt(np.s_[..., 32:], lambda old: old + noise(*old.shape)), ("unknown",), {"side": "high"}),
        (RIGHT + 1e-3 * noise(*RIGHT.shape, seed=1), ("unknown",), {"axes": ""}),
        (noise(*RIGHT.shape, seed=1), ("unknown",), {}),
        (np.tanh(RIGHT), ("unknown",), {}),
    ],
)
def test_a_region_names_only_the_cause_that_it_proves(output, causes, where):
    error = failure(output, interpolate, X, SIZE)
    assert error.causes == causes
    assert {name: getattr(error.findings.region, name) for name in where} == where


def test_two_mistakes_at_once():
    output = interpolate(X, SIZE, align_corners=True)
    assert set(failure(2 * output, interpolate, X, SIZE).causes) == {"align_corners", "gain"}
    output[..., 32:] = 0
    assert failure(output, interpolate, X, SIZE).causes == ("align_corners", "unwritten")


def test_a_wrong_shape_is_a_failure_with_its_cause():
    assert failure(RIGHT.swapaxes(3, 4), interpolate, X, SIZE).causes == ("axis_order",)
    error = failure(RIGHT[0], interpolate, X, SIZE)
    assert error.causes == ("unknown",) and "(3, 6, 9, 40), and should be (2, 3, 6, 9, 40)" in str(error)
    error = failure(RIGHT[..., :-1], interpolate, X, SIZE)
    assert error.causes == ("unknown",) and "right as far as they go" in str(error)
    weight = noise(2, 3, 2, 3, 3)
    assert failure(conv3d(X, weight), conv3d, X, weight, dilation=2).causes == ("dilation",)
    rounded_up = onnx_resize((8, 11, 36), mode="linear")(X)
    assert failure(rounded_up, interpolate, X, scale_factor=1.5).causes == ("rounding",)


def test_a_sum_that_restarts_for_each_block_of_channels():
    x, weight = noise(1, 6, 5, 7, 9), noise(3, 6, 1, 1, 1)
    output = F.conv3d(torch.from_numpy(x[:, 4:]), torch.from_numpy(weight[:, 4:]), padding=1)
    findings = failure(output, conv3d, x, weight, padding=1).findings
    assert findings.causes == ("channel_tail",) and "only the last 2" in findings.instead[0]


def test_outputs_that_read_only_padding_do_not_prove_the_rest_unwritten():
    x, weight = noise(1, 2, 5, 7, 9), noise(1, 2, 1, 1, 1)
    output = conv3d(np.sin(1000 * x), weight, padding=2)
    assert failure(output, conv3d, x, weight, padding=2).causes == ("unknown",)


def test_a_bounds_check_that_leaves_out_the_first_voxel():
    x, grid = noise(1, 2, 5, 7, 9), noise(1, 4, 6, 8, 3) / 2
    inside = np.pad(x[:, :, 1:, 1:, 1:], [(0, 0)] * 2 + [(1, 0)] * 3)
    findings = failure(grid_sample(inside, grid), grid_sample, x, grid).findings
    assert findings.causes == ("padding",) and "bounds check" in findings.instead[0]


def test_newcomers_mistakes_get_advice():
    x = noise(5, 7, 9)
    with pytest.raises(ValueError, match=r"array\[None, None\]"):
        assert_matches(x, interpolate, x, size=(5, 7, 9), mode="trilinear")
    with pytest.raises(TypeError, match="no tolerance to set"):
        assert_matches(X, interpolate, X, 4, atol=1e-3)
    with pytest.raises(TypeError, match="output is a function; give the array"):
        assert_matches(lambda: x, interpolate, X, 4)


def test_a_step_from_the_scale_factor_where_a_size_was_meant():
    x = noise(1, 1, 7, 9, 13)
    output = F.interpolate(torch.from_numpy(x), scale_factor=1.7, mode="trilinear")
    (instead,) = failure(output, interpolate, x, tuple(output.shape[2:])).findings.instead
    assert "scale_factor=1.7, and not from the sizes" in instead


def test_half_results_that_are_cut_and_not_rounded():
    x = X.astype("bfloat16")
    cut = (interpolate(x.astype(np.float32), SIZE).view(np.uint32) & 0xFFFF0000).view(np.float32)
    assert failure(cut.astype("bfloat16"), interpolate, x, SIZE).causes == ("rounding", "precision")


def test_tensors_volumes_thetas_and_channel_first_grids():
    x = torch.from_numpy(X).bfloat16().requires_grad_()
    theta = (torch.eye(3, 4) + 0.2 * torch.from_numpy(noise(2, 3, 4))).requires_grad_()
    grid = F.affine_grid(theta, (2, 3, *SIZE), align_corners=False)
    output = F.grid_sample(x.float(), grid, align_corners=False).bfloat16()
    for given in (grid, grid.permute(0, 4, 1, 2, 3), theta):
        assert assert_matches(output, grid_sample, x, given).matched
    volume = ni.Volume(X[0, 0], np.diag([2, -1, 1, 1]))
    assert assert_matches(ni.resize(volume, size=SIZE), interpolate, volume, torch.Size(SIZE)).matched
    weight = noise(2, 3, 1, 3, 3)
    assert failure(-conv3d(X[0], weight), conv3d, X[0], weight).causes == ("gain",)


def test_non_finite_values_may_spread_only_from_where_they_are():
    x = X.copy()
    x[0, 0, 2, 3, 4] = np.nan
    output = F.interpolate(torch.from_numpy(x), SIZE, mode="trilinear").numpy()
    assert assert_matches(output, interpolate, x, SIZE).matched
    output[1, 2, 3, 4, 5] = np.inf
    assert failure(output, interpolate, x, SIZE).findings.worst.index == (1, 2, 3, 4, 5)


def test_a_constant_input_says_that_it_cannot_decide():
    flat = np.ones_like(X)
    with pytest.warns(UserWarning, match="constant, so this data cannot decide"):
        assert_matches(np.ones_like(RIGHT), interpolate, flat, SIZE)
    assert "cannot decide" in str(failure(2 * np.ones_like(RIGHT), interpolate, flat, SIZE))


def test_an_empty_batch_passes():
    assert assert_matches(RIGHT[:0], interpolate, X[:0], SIZE).matched


@pytest.mark.parametrize(
    ("args", "kind", "message"),
    [
        ((F.pad, X, SIZE), ValueError, "torch.nn.functional.pad.*napari_interp.functional"),
        (("interpolate", X, SIZE), ValueError, "give interpolate, grid_sample, "),
        ((grid_sample, X), TypeError, "grid_sample.*missing"),
        ((interpolate, X), ValueError, "exactly one of size and scale_factor"),
        ((interpolate, X.astype(complex), SIZE), TypeError, "complex"),
    ],
)
def test_a_bad_call_is_no_assertion_error(args, kind, message):
    with pytest.raises(kind, match=message):
        assert_matches(RIGHT, *args)
