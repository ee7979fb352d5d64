"""assert_matches and check take backward passes, transposed convolutions and PyTorch's own functions."""

from functools import partial

import numpy as np
import pytest

from napari_interp import functional
from napari_interp._cli.main import main
from napari_interp.functional import conv3d_backward, grid_sample_backward, interpolate_backward
from napari_interp.testing import assert_matches, check
from tests.testing import backward_kernels as kernels

torch = pytest.importorskip("torch")
F = torch.nn.functional
QUICK = {"dtypes": ["float32"], "contiguous": True, "axes": 2}
SAMPLING = {"mode": "bilinear", "padding_mode": "reflection", "align_corners": True, **QUICK}


def noise(*shape, dtype="float32"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def findings_of(*args, **kwargs):
    with pytest.raises(AssertionError) as caught:
        assert_matches(*args, **kwargs)
    assert caught.value.causes == caught.value.findings.causes
    return caught.value.findings


def by_autograd(function, grad_output, *arrays, **options):
    tensors = [torch.from_numpy(array).requires_grad_() for array in arrays]
    return torch.autograd.grad(function(*tensors, **options), tensors, torch.from_numpy(grad_output))


G, X, GRID = noise(2, 2, 5, 6), noise(2, 2, 4, 7), noise(2, 5, 6, 2)
VOLUME, WEIGHT = noise(2, 2, 4, 3, 5), noise(2, 2, 2, 1, 3)


@pytest.mark.parametrize(
    ("bug", "cause", "words"),
    [
        ("overwrites", "accumulation", "only the last of its terms"),
        ("not_zeroed", "accumulation", "as if not zeroed"),
        ("other_corners", "align_corners", "align_corners=True"),
        ("weights_swapped", "swapped_weights", "the other's weight"),
        ("last_column_skipped", "unwritten", "stopped after 22 of 23"),
    ],
)
def test_a_resizes_wrong_gradient_is_named(bug, cause, words):
    g, shape = noise(1, 2, 23), (1, 2, 7)
    assert assert_matches(kernels.resize_backward(g, shape), interpolate_backward, g, shape).matched
    findings = findings_of(kernels.resize_backward(g, shape, bug=bug), interpolate_backward, g, shape)
    assert findings.causes[0] == cause and words in findings.instead[0]


def test_the_worst_voxel_lists_the_terms_of_its_sum():
    g = noise(1, 1, 8, 11)
    findings = findings_of(
        kernels.resize_backward_by_fancy_index(g, (1, 1, 5, 7)), interpolate_backward, g, (5, 7)
    )
    assert findings.causes == ("accumulation",) and "an index that repeats" in findings.text
    line = g[:, :, 0]
    worst = findings_of(functional.interpolate(line, 7), interpolate_backward, line, (7,)).worst
    assert sum(tap.value * tap.weight for tap in worst.taps) == pytest.approx(worst.expected)


@pytest.mark.parametrize(
    ("bug", "padding_mode", "gradient", "cause", "words"),
    [
        ("overwrites", "zeros", "grad_input", "accumulation", "wrote where it should add"),
        ("no_factor", "zeros", "grad_grid", "gain", "the factor n / 2"),
        ("other_factor", "zeros", "grad_grid", "align_corners", "its factor is (n - 1) / 2"),
        ("sign_kept", "reflection", "grad_grid", "padding", "the sign is wrong under reflection"),
        ("clip_ignored", "border", "grad_grid", "padding", "a gradient where the border clips"),
        ("last_channel_only", "zeros", "grad_grid", "accumulation", "not summed over the channels"),
        ("zyx", "zeros", "grad_grid", "axis_order", "in the order yx"),
    ],
)
def test_a_samplers_wrong_gradient_is_named(bug, padding_mode, gradient, cause, words):
    output = kernels.sampler_backward(G, X, GRID, padding_mode, bug=bug)
    findings = findings_of(output, grid_sample_backward, G, X, GRID, padding_mode=padding_mode)
    assert findings.causes[0] == cause and words in findings.instead[0]
    assert [name for name, one in findings.gradients.items() if not one.matched] == [gradient]
    assert f"{gradient} is wrong" in findings.text


def test_a_gradient_that_no_mistake_explains_is_unknown():
    of_grid = kernels.sampler_backward(G, X, GRID)[1]
    of_grid[..., 1] **= 2
    assert findings_of(of_grid, grid_sample_backward, G, X, GRID).causes == ("unknown",)


@pytest.mark.parametrize(("padding_mode", "dtype"), [("border", "float64"), ("reflection", "float32")])
def test_either_side_of_a_jump_is_right_and_a_missing_factor_is_not(padding_mode, dtype):
    x, options = noise(1, 2, 5, 7, dtype=dtype), {"padding_mode": padding_mode, "align_corners": True}
    g, grid = np.ones_like(x), functional.affine_grid(np.eye(2, 3, dtype=dtype)[None], x.shape, True)
    right = by_autograd(F.grid_sample, g, x, grid, **options)
    for output in (right, kernels.sampler_backward(g, x, grid, **options)):
        findings = assert_matches(output, grid_sample_backward, g, x, grid, **options)
        assert "at a whole index" in findings.text and "grad_output is constant" in findings.text
    wrong = kernels.sampler_backward(g, x, grid, **options, bug="no_factor")
    assert findings_of(wrong, grid_sample_backward, g, x, grid, **options).causes == ("gain",)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "area"])
def test_pytorchs_gradient_passes_at_ties_that_rounding_decides(mode):
    g, x = noise(1, 1, 22, 46), noise(1, 1, 26, 14)
    output = by_autograd(F.interpolate, g, x, size=(22, 46), mode=mode)
    assert assert_matches(output, interpolate_backward, g, x.shape, mode=mode).matched


@pytest.mark.parametrize(
    ("bug", "gradient", "causes"),
    [
        ("flipped", "grad_input", ("flipped_kernel",)),
        ("overwrites", "grad_input", ("accumulation",)),
        ("padding_dropped", "grad_input", ("padding", "accumulation")),
        ("last_item_only", "grad_weight", ("accumulation",)),
        ("weight_flipped", "grad_weight", ("flipped_kernel",)),
        ("bias_averaged", "grad_bias", ("gain",)),
    ],
)
def test_a_convolutions_wrong_gradient_is_named(bug, gradient, causes):
    g, options = noise(2, 2, 5, 3, 5), {"stride": (1, 2, 1), "padding": 1}
    output = kernels.conv_backward(g, VOLUME, WEIGHT, **options, wraps=True, bug=bug)
    findings = findings_of(output, conv3d_backward, g, VOLUME, WEIGHT, **options, padding_mode="circular")
    assert findings.causes == causes
    assert [name for name, one in findings.gradients.items() if not one.matched] == [gradient]


@pytest.mark.parametrize(
    ("bug", "cause"),
    [
        ("flipped", "flipped_kernel"),
        ("channels_swapped", "channel_order"),
        ("overwrites", "accumulation"),
        ("added_first", "padding_split"),
        ("nothing_added", "padding"),
        ("no_bias", "bias"),
    ],
)
def test_a_wrong_transposed_convolution_is_named(bug, cause):
    args = VOLUME, WEIGHT, noise(2), 2, (0, 0, 1), 1
    assert assert_matches(kernels.transposed(*args), F.conv_transpose3d, *args).matched
    assert findings_of(kernels.transposed(*args, bug=bug), F.conv_transpose3d, *args).causes[0] == cause


def test_a_gradient_may_be_left_out_or_given_alone():
    of_input, of_grid = kernels.sampler_backward(G, X, GRID)
    for output in ([of_input, None], of_input, (of_input, None, None, None)):
        assert (
            "grad_grid, which was not given"
            in assert_matches(output, grid_sample_backward, G, X, GRID).untried
        )
    assert list(assert_matches(of_grid, grid_sample_backward, G, X, GRID).gradients) == ["grad_grid"]
    g = noise(2, 2, 3, 3, 3)
    assert assert_matches(
        by_autograd(F.conv3d, g, VOLUME, WEIGHT), conv3d_backward, g, VOLUME, WEIGHT
    ).matched


@pytest.mark.parametrize(
    ("output", "message"),
    [(G, "does not tell which"), ((None, None), "call backward"), ((X, GRID, X), "has 3 entries")],
)
def test_gradients_that_cannot_be_told_apart_are_refused(output, message):
    with pytest.raises(ValueError, match=message):
        assert_matches(output, grid_sample_backward, G, X, GRID)


def test_pytorchs_function_has_pytorchs_defaults():
    output = F.interpolate(torch.from_numpy(X), (5, 9))
    assert "mode='nearest'" in assert_matches(output, F.interpolate, X, (5, 9)).expected
    report = check(lambda x, size: functional.interpolate(x, size, mode="nearest"), F.interpolate, **QUICK)
    assert report.passed and "Its gradient was not tried" in report.text


def with_backward(backward):
    class Sampler(torch.autograd.Function):
        @staticmethod
        def forward(context, x, grid, padding_mode, align_corners):
            context.arguments = x.detach().numpy(), grid.detach().numpy(), padding_mode, align_corners
            return F.grid_sample(x, grid, "bilinear", padding_mode, align_corners)

        @staticmethod
        def backward(context, g):
            return *map(torch.from_numpy, backward(g.numpy(), *context.arguments)), None, None

    return Sampler.apply


def test_check_tries_the_gradient_of_a_kernel_that_has_autograd():
    kernel = with_backward(partial(kernels.sampler_backward, bug="sign_kept"))
    report = check(kernel, F.grid_sample, batch=1, **SAMPLING)
    assert report.causes == ("padding",) and "Its forward pass is right" in report.text
    assert "grad_output = " in report.failures[0].smallest and "the grad_grid of" in report.text


def test_a_backward_that_crashes_fails_and_one_that_is_missing_does_not():
    def missing(*args):
        raise NotImplementedError

    def through_numpy(x, grid, **options):
        return torch.from_numpy(functional.grid_sample(x.numpy(), grid.numpy(), **options))

    for kernel in (with_backward(missing), through_numpy):
        report = check(kernel, F.grid_sample, **SAMPLING)
        assert report.passed and "Its gradient was not tried" in report.text
    assert "ZeroDivisionError" in check(with_backward(lambda *_: 1 / 0), F.grid_sample, **SAMPLING).text


@pytest.mark.parametrize("function", [F.conv2d, F.conv_transpose3d])
def test_pytorchs_convolutions_pass_with_their_gradients(function):
    report = check(function, function, dtypes=["float64"], contiguous=True, groups=2, dilation=2, padding=1)
    assert report.passed and "Its gradient was tried too" in report.text


def test_check_calls_a_backward_pass_as_ours_is_called():
    def kernel(g, input_shape, align_corners):
        return kernels.resize_backward(g, input_shape, align_corners, "overwrites" if align_corners else None)

    report = check(kernel, interpolate_backward, dtypes=["float32"], axes=1)
    (failure,) = report.failures
    assert failure.causes == ("accumulation",) and "Every failing case has align_corners=True" in report.text
    assert not findings_of(
        kernel(*failure.args, True), interpolate_backward, *failure.args, **failure.kwargs
    ).matched


def test_check_finds_a_result_that_was_not_zeroed():
    def kernel(g, input_shape):
        return np.float32(0.5) + kernels.resize_backward(g, input_shape)

    report = check(kernel, interpolate_backward, dtypes=["float32"], axes=1, size=5, channels=2, batch=1)
    assert report.causes == ("accumulation",) and "did not zero" in report.text


@pytest.mark.parametrize(
    ("arrays", "expected", "code", "words"),
    [
        ((X, WEIGHT[:, :, 0], F.conv2d), "F.conv2d(x, w, stride=2)", 1, "Cause: flipped_kernel"),
        ((VOLUME, WEIGHT, F.conv_transpose3d), "conv_transpose3d(stride=2)", 1, "Cause: flipped_kernel"),
        ((VOLUME, WEIGHT, F.conv3d), "conv3d_backward(stride=2)", 2, "testing.assert_matches"),
    ],
)
def test_the_command_takes_the_new_convolutions(arrays, expected, code, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    x, weight, function = arrays
    output = function(torch.from_numpy(x), torch.from_numpy(weight).flip(-1), stride=2)
    for name, array in {"x": x, "w": weight, "y": output}.items():
        np.save(name, array)
    assert main(["diagnose", "x.npy", "y.npy", "--weight", "w.npy", "--expect", expected]) == code
    assert words in "".join(capsys.readouterr())
