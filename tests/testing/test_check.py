"""check finds faults on cases of its own, within what a kernel supports, and shrinks them."""

from functools import partial

import numpy as np
import pytest

from napari_interp import functional
from napari_interp.functional import conv3d, grid_sample, interpolate
from napari_interp.testing import assert_matches, check
from tests.testing.cases import KERNELS

torch = pytest.importorskip("torch")
FLOAT32 = {"dtypes": ["float32"]}


@pytest.mark.parametrize("name", KERNELS)
def test_pytorch_passes(name):
    report = check(getattr(torch.nn.functional, name), getattr(functional, name), device="cpu")
    assert report and report.passed and report.cases > 100 and report.causes == ()
    assert ("In float16 it holds" in report.text) == (name != "conv3d")


def test_a_half_type_that_is_named_is_held_to_float32_sums():
    options = {"dtypes": [torch.float16, "bfloat16"], "mode": "trilinear", "align_corners": False}
    assert check(KERNELS["interpolate"], interpolate, **options).passed
    assert check(torch.nn.functional.interpolate, interpolate, device="cpu", **options).causes == (
        "precision",
    )


@pytest.mark.parametrize(
    ("name", "bug", "cause", "most_values"),
    [
        ("interpolate", "edge_wraps", "padding", 2),
        ("interpolate", "exact_ignored", "rounding", 8),
        ("grid_sample", "mirrors_about_centres", "padding", 8),
        ("grid_sample", "last_lane_not_loaded", "seam", 8),
        ("conv3d", "odd_voxel_first", "padding_split", 24),
        ("conv3d", "groups_interleaved", "channel_order", 3),
    ],
)
def test_a_fault_is_named_and_its_smallest_case_still_fails(name, bug, cause, most_values):
    kernel, function = partial(KERNELS[name], bug=bug), getattr(functional, name)
    report = check(kernel, function, **FLOAT32)
    failure = report.failures[0]
    assert not report and report.causes[0] == cause and 0 < report.failed < report.cases
    assert failure.args[0].size <= most_values and "The smallest case that fails" in repr(report)
    with pytest.raises(AssertionError) as caught:
        assert_matches(kernel(*failure.args, **failure.kwargs), function, *failure.args, **failure.kwargs)
    # A few voxels cannot show a seam, but they must not point to another cause.
    assert caught.value.causes == (("unknown",) if cause == "seam" else failure.causes)


def test_ties_are_among_the_cases():
    def ties_go_up(x, grid, align_corners):
        return grid_sample(x, grid, "nearest", align_corners=align_corners, rounding="round_prefer_ceil")

    report = check(ties_go_up, grid_sample, mode="nearest", axes=2, **FLOAT32)
    assert report.causes == ("rounding",) and "ties going up" in report.text


def test_a_crash_is_a_finding_with_its_smallest_case():
    def divides_by_zero(x, size, align_corners):
        steps = [(n - 1) / (m - 1) for n, m in zip(x.shape[2:], size) if align_corners]
        return interpolate(x, size, align_corners=bool(steps))

    report = check(divides_by_zero, interpolate)
    (failure,) = report.failures
    assert "ZeroDivisionError" in failure.problem and "divides_by_zero" not in failure.smallest
    assert failure.args[0].size == 1 and failure.kwargs == {"size": (1, 1, 1), "align_corners": True}
    assert "Every failing case has align_corners=True" in report.text


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda x, size: interpolate(x, size)[..., :-1], "and should be (1, 2, 8, 11, 20)"),
        (lambda x, size: None, "It returned a NoneType"),
        (lambda x, size: (interpolate(x, size), x.fill(0))[0], "It changed its input"),
    ],
)
def test_other_findings(kernel, words):
    report = check(kernel, interpolate, **FLOAT32)
    assert not report.passed and words in report.text


def test_only_what_is_supported_is_tried_and_the_cases_are_seeded():
    seen = []

    def kernel(x, weight, **options):
        seen.append(
            (x.shape[:2], weight.shape[2:], options["stride"], options["padding"], x.dtype.name, x.sum())
        )
        return conv3d(x, weight, **options)

    said = {"stride": [1, (1, 2, 2)], "padding": 1, "groups": 1, "bias": None, "batch": 1, "channels": 16}
    assert check(kernel, conv3d, kernel_size=3, **said, **FLOAT32).passed
    assert {call[:5] for call in seen} == {
        ((1, 16), (3, 3, 3), stride, 1, "float32") for stride in said["stride"]
    }
    first = seen[:]
    check(kernel, conv3d, kernel_size=3, **said, **FLOAT32)
    assert seen == 2 * first


def test_cases_that_are_not_implemented_are_left_out_but_cannot_make_a_pass():
    def images_only(x, grid, mode):
        if mode != "bilinear" or x.ndim != 4:
            raise NotImplementedError
        return grid_sample(x, grid)

    report = check(images_only, grid_sample, axes=2)
    assert report.passed and report.skipped and "Not tried: mode='nearest'; " in report.text
    assert not check(images_only, grid_sample).passed


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"modes": ["nearest"]}, TypeError, "got 'modes'"),
        ({"mode": "trilnear"}, ValueError, "mode is 'trilnear'"),
        ({"mode": []}, ValueError, "at least one value"),
        ({"dtypes": [np.int16]}, ValueError, "give float types"),
        ({"dtypes": ["half precision"]}, ValueError, "no type"),
        ({"axes": 4}, ValueError, "axes is 4"),
    ],
)
def test_a_mistake_in_the_call_is_not_blamed_on_the_kernel(options, kind, message):
    with pytest.raises(kind, match=message):
        check(interpolate, interpolate, **options)
