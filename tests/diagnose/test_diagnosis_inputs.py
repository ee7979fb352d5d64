"""Diagnose on convolutions, flows, thetas and tensors, and the calls that it prints."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage, signal, special

import napari_interp as ni
from napari_interp._diagnose.code import running
from tests.diagnose.answers import assert_code_gives
from tests.diagnose.peers import itk_resample, onnx_grid, onnx_resize, scipy_map, scipy_zoom, torch_resize

torch = pytest.importorskip("torch")
F = torch.nn.functional


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


X = noise(1, 1, 9, 12, 15)


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        ((3, 3, 3), {"padding": 1}),
        ((3, 2, 5), {"stride": (1, 2, 3), "padding": (2, 0, 1), "dilation": (2, 3, 1), "groups": 2}),
        ((1, 3, 3), {"stride": 2, "padding": (0, 1, 1), "padding_mode": "reflect"}),
        ((3, 3, 1), {"padding": (1, 2, 0), "dilation": (1, 2, 1), "padding_mode": "circular", "groups": 4}),
    ],
)
def test_a_convolutions_settings_are_found(kernel, options):
    layer = torch.nn.Conv3d(4, 8, kernel, **options)
    x = torch.from_numpy(noise(2, 4, 9, 12, 15)).requires_grad_()
    best = ni.diagnose(x, layer(x), weight=layer.weight, bias=layer.bias)[0]
    assert best.matches
    for name in ("stride", "dilation", "groups"):
        assert best.settings[name] == getattr(layer, name)
    assert best.settings["before"] == layer.padding
    arrays = {name: getattr(layer, name).detach().numpy() for name in ("weight", "bias")}
    assert_code_gives(best, layer(x).detach(), x=x.detach().numpy(), **arrays)
    np.testing.assert_allclose(best.apply(x[:1, :, 1:]), layer(x[:1, :, 1:]).detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("tool", "words"),
    [
        (lambda v, k: signal.convolve(v, k, "same"), "flipped along D, H and W"),
        (ndimage.correlate, "(1, 1, 2) before and (0, 1, 1) after, reflection about the outer faces"),
        (lambda v, k: ndimage.convolve(v, k, mode="constant", cval=-2), "constant padding with fill -2"),
    ],
)
def test_scipys_convolutions(tool, words):
    kernel = noise(2, 3, 4, seed=1)
    output = tool(X[0, 0], kernel).astype(np.float32)[None, None]
    best = ni.diagnose(X, output, weight=kernel)[0]
    assert best.matches and words in best.words
    assert_code_gives(best, output, x=X, weight=kernel)


def test_a_wrong_convolution_gets_its_cause():
    x, weight, bias = (
        torch.from_numpy(noise(*shape)) for shape in ((1, 20, 5, 6, 7), (3, 20, 3, 3, 3), (3,))
    )
    without_bias = ni.diagnose(x, F.conv3d(x, weight, padding=1), weight=weight, bias=bias)
    assert without_bias.matched and "without the bias" in without_bias[0].words
    short = ni.diagnose(x, F.conv3d(x[:, :16], weight[:, :16], bias, padding=1), weight=weight, bias=bias)
    assert not short.matched and short.causes == ("channel_tail",) and "first 16 input channels" in short.text
    assert not ni.diagnose(x, noise(1, 3, 5, 6, 7, seed=3), weight=weight).matched


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": np.ones((2, 1, 3, 3, 3))}, "a channel for each"),
        ({"weight": np.ones((1, 2, 3, 3, 3))}, "no number of groups"),
        ({"weight": np.ones((3, 3))}, "weight has shape"),
        ({"weight": np.ones((3, 3, 3)), "bias": np.ones(2)}, "bias has shape"),
        ({"bias": np.ones(1)}, "a convolution has a weight"),
    ],
)
def test_a_weight_that_does_not_suit(options, message):
    with pytest.raises(ValueError, match=message):
        ni.diagnose(X, X, **options)


@pytest.mark.parametrize(("built", "sampled"), [(False, False), (True, True), (True, False)])
def test_a_theta(built, sampled):
    theta = torch.tensor([[[0.9, -0.3, 0.1, 0.1], [0.3, 1.1, 0, -0.2], [0, 0.1, 0.8, 0]]], requires_grad=True)
    output = F.grid_sample(
        torch.from_numpy(X), F.affine_grid(theta, (1, 1, 7, 8, 11), built), align_corners=sampled
    )
    best = ni.diagnose(X, output, grid=theta)[0]
    assert best.matches and f"made into a grid with align_corners={built}" in best.words
    assert best.settings["align_corners"] is sampled and "PyTorch" in best.code
    assert_code_gives(best, output.detach(), x=X, grid=theta.detach().numpy())


def test_a_flow_in_voxels_with_its_components_first():
    flow = 2 * noise(1, 3, 9, 12, 15, seed=1)
    places = np.moveaxis(flow + np.indices(X.shape[2:]), 1, -1)
    output = scipy_map(order=1, mode="grid-constant")(X, places)
    best = ni.diagnose(X, output, grid=flow)[0]
    assert best.matches and (best.settings["is_flow"], best.settings["components"]) == (True, "zyx")
    np.testing.assert_allclose(best.apply(X, flow), output, atol=1e-5)
    assert_code_gives(best, output, x=X, grid=flow)


def test_a_normalised_flow_on_a_grid_of_the_other_convention():
    flow = 0.2 * noise(1, 9, 12, 15, 3, seed=1)
    identity = F.affine_grid(torch.eye(3, 4)[None], X.shape, align_corners=True).numpy()
    output = onnx_grid(padding_mode="border")(X, identity + flow)
    best = ni.diagnose(X, output, grid=flow)[0]
    assert best.matches and "align_corners=False, grid added as a flow" in best.words
    assert_code_gives(best, output, x=X, grid=flow)


def test_a_bfloat16_tensor():
    x = torch.from_numpy(X).bfloat16()
    diagnosis = ni.diagnose(x, F.interpolate(x.float(), (7, 20, 11), mode="trilinear").bfloat16())
    assert diagnosis.matched and diagnosis.causes == () and diagnosis[0].apply(x).dtype == "bfloat16"
    assert set(diagnosis[0].code) >= {"napari-interp", "PyTorch"}


def test_a_kernel_that_computes_in_a_half_type_is_not_called_a_match():
    x = X.astype(np.float16)
    diagnosis = ni.diagnose(x, torch_resize(size=(7, 20, 11), mode="trilinear")(x))
    assert diagnosis.causes == ("precision",) and "Match" not in diagnosis.text
    assert not diagnosis.matched and not any(candidate.matches for candidate in diagnosis)


@pytest.mark.parametrize("factor", [1 / 3, 2 / 3, 1 / 1.5, 0.7])
def test_a_printed_factor_keeps_every_slice(factor):
    x = noise(1, 1, 9, 10, 32)
    output = torch_resize(scale_factor=factor, mode="trilinear")(x)
    best = ni.diagnose(x, output)[0]
    assert {"napari-interp", "PyTorch"} <= set(best.code)
    assert_code_gives(best, output, x=x)


def test_no_call_is_printed_for_a_tool_that_would_floor_a_rounded_size():
    output = itk_resample((13, 17, 21), (0.7, 0.7, 0.7), sitk.sitkLinear)(X)
    matches = [candidate for candidate in ni.diagnose(X, output) if candidate.matches]
    assert matches and not any("ONNX Runtime" in candidate.code for candidate in matches)
    assert_code_gives(matches[0], output, x=X)


def test_the_code_for_a_large_volume_is_run_on_thin_ones(monkeypatch):
    monkeypatch.setattr(running, "_SMALL", 10)
    output = torch_resize(scale_factor=(1 / 3, 1.3, 0.7), mode="trilinear")(X)
    best = ni.diagnose(X, output)[0]
    assert list(best.code) == ["napari-interp", "PyTorch", "ONNX Runtime"]
    assert_code_gives(best, output, x=X)


def test_a_tool_that_is_not_installed_gets_no_code(monkeypatch):
    monkeypatch.setattr(running, "find_spec", lambda name: name != "torch")
    code = ni.diagnose(X, onnx_resize((7, 20, 11), mode="linear")(X))[0].code
    assert "PyTorch" not in code and "ONNX Runtime" in code


def test_pytorchs_bicubic_on_bytes_that_overshoot():
    x = np.random.default_rng(0).integers(0, 256, (1, 1, 23, 31), np.uint8)
    for options in ({"size": (40, 50)}, {"size": (15, 44), "antialias": True}):
        output = torch_resize(mode="bicubic", **options)(x)
        best = ni.diagnose(x, output)[0]
        assert best.matches and "stored as bytes after each axis" in best.words
        assert np.abs(best.apply(x).astype(int) - output).max() <= 1


def test_a_blur_before_aligned_corners_gets_code_that_runs():
    # As in MONAI, the ratio of the sizes sets the blur, and not the step between the aligned corners.
    sigma = (15 / 4 - 1) / 2
    faces = np.arange(-6, 8) - 0.5
    kernel = np.diff(special.erf(faces / sigma / np.sqrt(2))) / 2
    blurred = ndimage.correlate1d(X, kernel, mode="constant")
    output = torch_resize(size=(9, 12, 4), mode="trilinear", align_corners=True)(blurred)
    best = ni.diagnose(X, output)[0]
    assert best.matches and "align_corners coordinates, antialiased by a Gaussian blur" in best.words
    assert_code_gives(best, output, x=X)


def test_pytorchs_area_in_float16():
    x = noise(1, 1, 21, 25, 30).astype(np.float16)
    best = ni.diagnose(x, torch_resize(size=(4, 5, 7), mode="area")(x))[0]
    assert best.words.startswith("area") and best.words.endswith("computed in float16")


@pytest.mark.parametrize("step", [0.7, 0.9, 1.1])
def test_itks_nearest_where_rounding_errors_break_the_ties(step):
    x, tool = noise(1, 1, 19, 24, 41), itk_resample((15, 20, 36), (step,) * 3, sitk.sitkNearestNeighbor)
    best = ni.diagnose(x, tool(x))[0]
    assert best.matches
    assert_code_gives(best, tool(x), x=x)


def test_a_fractional_fill_behind_an_integer_output():
    x, tool = (
        (300 * X).astype(np.int16),
        scipy_zoom(2, order=1, mode="grid-constant", cval=-30.3, grid_mode=True),
    )
    best = ni.diagnose(x, tool(x))[0]
    assert best.matches and best.settings["fill"] == pytest.approx(-30.3, abs=0.1)


@pytest.mark.parametrize(
    "options", [{"cubic_coeff_a": -0.333}, {"cubic_coeff_a": -1.0, "exclude_outside": 1, "antialias": 1}]
)
def test_an_unusual_onnx_cubic(options):
    x, tool = noise(1, 2, 23, 31), onnx_resize(scales=(0.62, 1.45), mode="cubic", **options)
    best = ni.diagnose(x, tool(x))[0]
    assert best.matches
    assert_code_gives(best, tool(x), x=x)
