"""Kernels as newcomers write them: right ones pass with no option, and wrong ones are not missed."""

import numpy as np
import pytest

import napari_interp as ni
from napari_interp.functional import conv3d, grid_sample, grid_sample_backward, interpolate
from napari_interp.testing import assert_matches, check

QUICK = {"dtypes": ["float32"], "contiguous": True}


def test_a_convolution_need_not_take_padding_as_a_word():
    report = check(lambda x, w, padding=0: conv3d(x, w, padding=np.add(padding, 0).tolist()), conv3d, **QUICK)
    assert report.passed and "padding='same'" in report.notes[-1]


def test_a_kernel_with_no_mode_is_held_to_the_one_that_it_has():
    pytorchs = pytest.importorskip("torch").nn.functional.interpolate
    assert check(lambda x, size: interpolate(x, size), pytorchs, **QUICK)
    assert check(lambda x, size: interpolate(x, size, mode="nearest"), pytorchs, **QUICK)
    assert check(lambda x, size: interpolate(x, size, mode="nearest-exact"), pytorchs, **QUICK).failures


def test_a_kernel_that_takes_no_case_is_told_how_it_was_called():
    report = check(lambda x, grid: grid_sample(x[:, :, :, :, None][0, 0], grid), grid_sample, **QUICK)
    assert "kernel(<1 x 2 x 5 x 7 x 9>, <1 x 4 x 5 x 6 x 3>). If it takes images, add axes=2." in report.text


def test_limits_that_small_cases_would_miss_are_found():
    def one_block(x, grid):
        out = grid_sample(x, grid)
        out.reshape(*out.shape[:2], -1)[..., 1024:] = 0
        return out

    def three_planes(x, weight):
        return conv3d(x, weight * (np.arange(weight.shape[2]) < 3)[:, None, None])

    assert check(one_block, grid_sample, axes=2, **QUICK).causes == ("unwritten",)
    assert "50 of the kernel's 125 taps" in check(three_planes, conv3d, **QUICK).text


@pytest.mark.parametrize(
    ("bug", "words"), [("None", "0 everywhere"), ("in place", "changed its grad_output")]
)
def test_a_backward_pass_must_give_each_gradient_and_keep_grad_output(bug, words):
    torch = pytest.importorskip("torch")

    class Sampler(torch.autograd.Function):
        @staticmethod
        def forward(context, x, grid):
            context.save_for_backward(x, grid)
            return torch.from_numpy(grid_sample(x, grid))

        @staticmethod
        def backward(context, g):
            of_input, of_grid = map(torch.from_numpy, grid_sample_backward(g, *context.saved_tensors))
            if bug == "None":
                return of_input, None
            g.zero_()
            return of_input, of_grid

    report = check(Sampler.apply, grid_sample, axes=2, **QUICK)
    assert not report.passed and words in report.text
    if bug == "None":
        assert check(lambda x, grid: Sampler.apply(x, grid.detach()), grid_sample, axes=2, **QUICK)


def test_an_output_that_is_all_nan_is_not_called_unwritten():
    x = np.random.default_rng(0).random((1, 1, 4, 5, 6))
    with pytest.raises(AssertionError, match="all hold nan") as caught:
        assert_matches(np.full((1, 1, 1, 7, 9), np.nan), interpolate, x, (1, 7, 9))
    assert caught.value.causes == ("unknown",)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: interpolate(x, 3, align_corners="False"),
        lambda x: interpolate(x, 3, antialias="False"),
        lambda x: grid_sample(x, x, align_corners="False"),
        lambda x: grid_sample_backward(x[..., 0][:, None], x, x, align_corners="False"),
        lambda x: assert_matches(x, interpolate, x, (2, 2, 3), align_corners="False"),
        lambda x: ni.resize(ni.Volume(x[0, 0], np.eye(4)), scale=2, align_corners="False"),
    ],
)
def test_a_switch_that_is_given_as_text_is_refused(call):
    with pytest.raises(TypeError, match="is the text 'False'"):
        call(np.zeros((1, 1, 2, 2, 3)))
