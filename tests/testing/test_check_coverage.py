"""check tries all that a kernel's signature takes, and says what it did not try."""

import numpy as np
import pytest

from napari_interp import diagnose
from napari_interp.functional import conv3d, grid_sample, interpolate
from napari_interp.testing import assert_matches, check, identify
from tests.diagnose.peers import onnx_resize
from tests.testing.cases import KERNELS

torch = pytest.importorskip("torch")
F = torch.nn.functional
FLOAT32 = {"dtypes": ["float32"]}
TENSORS = {"device": "cpu", **FLOAT32}


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def from_pointer(array):
    """What C code reads that is given only an array's address and shape."""
    if isinstance(array, torch.Tensor):
        return array.as_strided((array.numel(),), (1,)).view(array.shape)
    return np.lib.stride_tricks.as_strided(array, (array.size,), (array.itemsize,)).reshape(array.shape)


def untried(report):
    return report.notes[-1].removeprefix("Not tried: ").split("; ")


@pytest.mark.parametrize(
    ("kernel", "function", "options", "array"),
    [
        (lambda x, size: KERNELS["interpolate"](from_pointer(x), size), interpolate, FLOAT32, "input"),
        (lambda x, grid: KERNELS["grid_sample"](x, from_pointer(grid)), grid_sample, FLOAT32, "grid"),
        (lambda x, weight: F.conv3d(x, from_pointer(weight)), conv3d, TENSORS, "weight"),
    ],
)
def test_a_kernel_that_ignores_strides_fails(kernel, function, options, array):
    report = check(kernel, function, **options)
    (failure,) = report.failures
    assert report.causes == ("strides",) and f"right with a contiguous {array}" in report.text
    with pytest.raises(AssertionError, match=f"ignored the strides of its {array}") as caught:
        assert_matches(kernel(*failure.args, **failure.kwargs), function, *failure.args, **failure.kwargs)
    assert caught.value.causes[0] == "strides"
    narrowed = check(kernel, function, contiguous=True, **options)
    assert narrowed.passed and f"a strided {array}" in untried(narrowed)


def without_antialias(x, size, antialias=False):
    return F.interpolate(x, size, mode="bilinear")


def without_recompute(x, scale_factor, recompute_scale_factor=None):
    return F.interpolate(x, scale_factor=scale_factor, mode="bilinear")


def without_bicubic(x, size, mode):
    return F.interpolate(x, size, mode="bilinear" if mode == "bicubic" else mode)


def sampler_without_bicubic(x, grid, mode):
    return F.grid_sample(x, grid, "nearest" if mode == "nearest" else "bilinear", align_corners=False)


def sampler_without_fill(x, grid, fill=0.0):
    return F.grid_sample(x, grid, align_corners=False)


def always_zeros(x, weight, padding, padding_mode="zeros"):
    return F.conv3d(x, weight, padding=padding)


@pytest.mark.parametrize(
    ("kernel", "function", "cause", "ignored"),
    [
        (without_antialias, interpolate, "kernel", "antialias=True"),
        (without_recompute, interpolate, "scale", "recompute_scale_factor=True"),
        (without_bicubic, interpolate, "kernel", "mode='bicubic'"),
        (sampler_without_bicubic, grid_sample, "kernel", "mode='bicubic'"),
        (sampler_without_fill, grid_sample, "padding", "fill=-1.5"),
        (always_zeros, conv3d, "padding", "padding_mode="),
    ],
)
def test_an_option_that_is_taken_and_ignored_fails(kernel, function, cause, ignored):
    report = check(kernel, function, axes=3 if function is conv3d else 2, **TENSORS)
    assert not report.passed and report.causes[0] == cause and ignored in report.failures[0].smallest


@pytest.mark.parametrize("function", [interpolate, grid_sample])
def test_pytorch_passes_on_images_where_it_has_every_mode(function):
    report = check(getattr(F, function.__name__), function, axes=2, **TENSORS)
    assert report.passed and not any("=" in entry for entry in untried(report))


def test_pytorchs_layer_passes_in_each_padding_mode():
    def layer(x, weight, padding, padding_mode="zeros"):
        module = torch.nn.Conv3d(
            1, 1, weight.shape[2:], padding=padding, padding_mode=padding_mode, bias=False
        )
        module.weight = torch.nn.Parameter(weight)
        return module(x)

    report = check(layer, conv3d, **TENSORS)
    assert report.passed and not any("padding" in entry for entry in untried(report))


def test_a_pass_lists_what_the_kernel_lacks_or_refuses():
    def kernel(x, size, mode):
        assert x.flags.c_contiguous
        return KERNELS["interpolate"](x, size, mode=mode)

    report = check(kernel, interpolate, **FLOAT32)
    lacking = {"align_corners=True", "antialias=True", "a scale factor", "float16"}
    refused = {"mode='tricubic'", "mode='area'", "a strided input"}
    assert report.passed and lacking | refused <= set(untried(report))
    assert not {"mode='nearest'", "float32", "a size"} & set(untried(report))


def test_a_crash_on_some_cases_of_a_rare_mode_is_no_refusal():
    def kernel(x, size, mode):
        if mode == "area" and x.shape[-1] == 1:
            raise IndexError
        return F.interpolate(x, size, mode=mode)

    report = check(kernel, interpolate, **TENSORS)
    assert not report.passed and "It raised IndexError" in report.text


def onnx_nearest(x, size):
    rules = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    return onnx_resize(size, mode="nearest", **rules)(x)


def test_positions_divided_in_float32_are_named_alike_by_every_route():
    words, x, size = "positions divided in float32", noise(1, 1, 3, 4, 26), (3, 4, 64)
    assert words in diagnose(x, onnx_nearest(x, size))[0].words
    report = check(onnx_nearest, interpolate, mode="nearest", **FLOAT32)
    (failure,) = report.failures
    assert words in failure.findings.instead[0] and "held in" not in report.text
    for args in ((x, size), (failure.args[0], failure.kwargs["size"])):
        with pytest.raises(AssertionError, match=words) as caught:
            assert_matches(onnx_nearest(*args), interpolate, *args, mode="nearest")
        assert caught.value.causes[0] == "rounding" and "bfloat16" not in str(caught.value)


@pytest.mark.parametrize("dtype", ["int32", "float16"])
def test_a_less_exact_result_fails(dtype):
    def kernel(x, size):
        return interpolate(x, size).astype(dtype)

    report = check(kernel, interpolate, dtypes=["float32"], axes=1)
    assert not report.passed and f"It returned {dtype}, where float32 is due" in report.text


def test_a_pass_gives_its_sizes_and_the_error_that_it_took_for_a_refusal():
    def kernel(x, size, mode):
        return interpolate(x, size, mode=mode) if mode not in ("area", "lanczos") else [][0]

    report = check(kernel, interpolate, dtypes=["float32"], axes=1)
    assert report.passed and "It raised IndexError" in report.text
    assert "inputs that are longer than 3 x 35 x 300 on any axis" in report.text


def test_a_match_says_what_its_data_did_not_try():
    x = np.random.default_rng(0).random((1, 1, 3, 4, 5), np.float32)
    inside, on_a_tie_outside = (np.full((1, 1, 1, 1, 3), at, np.float32) for at in (0.1, 1.5))

    def untried(grid, dtype="float32"):
        output = grid_sample(x, grid, "nearest").astype(dtype)
        return assert_matches(output, grid_sample, x, grid, "nearest").text.partition("Not tried: ")[2]

    assert "the padding" in untried(inside) and "ties" in untried(inside)
    assert not untried(on_a_tie_outside)
    assert untried(on_a_tie_outside, "float16").startswith("digits that float16 lacks")
    with pytest.warns(UserWarning, match="compared only with the rounded result"):
        assert_matches(np.zeros((1, 1, 4, 4, 4), "int32"), interpolate, x / 3, 4)


def test_identify_doubts_a_z_score_whose_clip_its_probe_did_not_reach():
    def z_score(x):
        return (x - x.mean()) / x.std()

    assert not identify(z_score, (12, 14, 16)).notes
    text = identify(lambda x: np.clip(z_score(x), -5, 5), (12, 14, 16)).text
    assert text.index("data with outliers") < text.index("In ")
